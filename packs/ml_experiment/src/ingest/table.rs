//! The arms and seeds of a table that holds several runs.

use std::collections::BTreeMap;

use loopx_sdk::prelude::*;

use super::{naming, values::AMBIGUOUS};
use crate::metrics::{Group, Grouping, hash, names};

pub const MAX_ARM_NAME: usize = 64;

fn fits_arm_name(letter: char) -> bool {
    letter.is_ascii_alphanumeric() || "_.:-".contains(letter)
}

pub fn is_arm_name(name: &str) -> bool {
    name.starts_with(|first: char| first.is_ascii_alphanumeric())
        && name.chars().all(fits_arm_name)
        && name.len() <= MAX_ARM_NAME
}

/// The values joined, each number after its column's name if there are several: `resnet_lr0.1`.
/// What an arm's name cannot hold becomes `_`, or a hash where too little would be left.
fn arm_name(values: &[(String, String)]) -> String {
    let part = |(column, value): &(String, String)| {
        let is_bare =
            value.parse::<f64>().is_ok() || names::is_in(&value.to_lowercase(), "true false none");
        let column = names::parameter(column).unwrap_or(column);
        format!(
            "{}{value}",
            if is_bare && values.len() > 1 {
                column
            } else {
                ""
            }
        )
    };
    let parts: Vec<String> = values
        .iter()
        .filter(|it| !it.1.is_empty())
        .map(part)
        .collect();
    let written = parts.join("_");
    if is_arm_name(&written) {
        return written;
    }
    let spelled = written.replace('+', " plus ");
    let words = spelled
        .split(|letter| !fits_arm_name(letter))
        .filter(|word| !word.is_empty());
    let mut name = words.collect::<Vec<_>>().join("_");
    if written.is_ascii() && is_arm_name(&name) {
        return name;
    }
    name.truncate(MAX_ARM_NAME - 13);
    let start = if is_arm_name(&name) { "" } else { "arm" };
    format!("{start}{name}-{:08x}", hash(0, written.as_bytes()) >> 32)
}

/// Each group's arm, where columns name it.
pub fn arms(groups: &[Group]) -> Result<Vec<Option<String>>> {
    let mut owners: BTreeMap<String, usize> = BTreeMap::new();
    let mut arms = Vec::new();
    for (position, group) in groups.iter().enumerate() {
        let name = arm_name(&group.arm);
        let owner = &groups[*owners
            .entry(name.trim_end_matches('.').to_ascii_lowercase())
            .or_insert(position)];
        if owner.arm != group.arm {
            let (file, lines) = (&group.file.name, [owner.line, group.line]);
            let message = format!(
                "{file}: lines {} and {} spell arm `{name}` in two ways",
                lines[0], lines[1]
            );
            return Err(Failure::new(
                AMBIGUOUS,
                message,
                "Spell them alike, or rename one.",
            ));
        }
        arms.push((!group.arm.is_empty()).then_some(name));
    }
    Ok(arms)
}

/// Each group's seed, where a column holds it. Runs that have names and no numbers get a hash of
/// the name, so that only runs of one name are paired.
pub fn seeds(groups: &[Group]) -> Result<Vec<Option<i64>>> {
    let number = |text: &str| {
        let whole = text
            .parse::<f64>()
            .ok()
            .filter(|it| it.fract() == 0.0 && it.abs() < 9e15);
        let labelled = || {
            ["seed", "fold"]
                .iter()
                .find_map(|word| naming::take_number(text, word))
        };
        (text.parse().ok())
            .or(whole.map(|it| it as i64))
            .or_else(|| Some(labelled()?.0))
    };
    let cells = || groups.iter().filter_map(|group| group.seed.as_ref());
    let are_numbers = cells().filter(|it| number(&it.1).is_some()).count() * 2 > groups.len();
    let seed = |group: &Group| {
        let Some((column, text)) = &group.seed else {
            return Ok(None);
        };
        let is_name = !are_numbers && text.parse::<f64>().is_err();
        let seed = number(text).or(is_name.then(|| (hash(0, text.as_bytes()) >> 34) as i64));
        seed.map(Some).ok_or_else(|| {
            let (file, line) = (&group.file.name, group.line);
            let message = format!(
                "{file}: line {line} has `{text}` for `{column}`, which is no whole number"
            );
            Failure::new(
                AMBIGUOUS,
                message,
                "Mend the cell, or choose the rows to read with --where.",
            )
        })
    };
    groups.iter().map(seed).collect()
}

/// The flags that ask for this grouping, as a shell takes them.
pub fn flags(grouping: &Grouping) -> String {
    let arms = grouping
        .arm_columns
        .iter()
        .map(|name| ("arm-column", name.clone()));
    let seed = grouping
        .seed_column
        .iter()
        .map(|name| ("seed-column", name.clone()));
    let filters = grouping
        .filters
        .iter()
        .map(|(name, value)| ("where", format!("{name}={value}")));
    let flag = |(flag, value): (&str, String)| format!(" --{flag} {}", quoted(&value));
    arms.chain(seed).chain(filters).map(flag).collect()
}

/// One word of a shell command.
pub fn quoted(word: &str) -> String {
    if word
        .chars()
        .all(|letter| fits_arm_name(letter) || "/=".contains(letter))
    {
        return word.into();
    }
    format!("'{}'", word.replace('\'', r"'\''"))
}
