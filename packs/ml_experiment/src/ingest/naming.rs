//! The arm, seed and split that a file's path states. Every reading of it is passed on.

use crate::metrics::names::is_in;

/// Names that say nothing about which arm a file belongs to.
const GENERIC: &str = "run runs result results all out output outputs log logs metric metrics \
                       history summary trainer state eval evaluation train training val test \
                       holdout lightning version checkpoint checkpoints wandb files latest dvclive \
                       tensorboard tb cv trials scores experiment experiments data artifacts csv \
                       progress scalars validation mlruns";
/// Folders that tools make inside a run's own, without the number at their end.
const TOOL_FOLDERS: &str = "version_ checkpoint- lightning_logs csv csv_logs tb_logs dvclive eval \
                            wandb files latest-run vis_data";
const EXTENSIONS: &[&str] = &[
    "csv", "tsv", "json", "jsonl", "ndjson", "txt", "log", "md", "out",
];

#[derive(Debug, Default, PartialEq, Eq)]
pub struct PathFacts {
    /// Every name that could be the arm.
    pub arms: Vec<String>,
    /// Every distinct seed.
    pub seeds: Vec<i64>,
    pub fold: Option<i64>,
    pub holdout: bool,
}

/// Looks at the part that names the seed, at what follows it, and at the nearest folder before it.
pub fn read(path: &str, experiment_id: &str) -> PathFacts {
    let mut parts: Vec<&str> = path.split(['/', '\\']).collect();
    if let Some(file) = parts.last_mut() {
        *file = stem(file);
    }
    let mut facts = PathFacts::default();
    let mut anchor = None;
    let mut names = Vec::new();
    for (position, part) in parts.iter().enumerate() {
        let mut name = (*part).to_owned();
        if let Some(rest) = take_holdout(&name) {
            facts.holdout = true;
            name = rest;
        }
        if let Some((fold, rest)) = take_number(&name, "fold") {
            (facts.fold, name) = (Some(fold), rest);
            anchor = anchor.or(Some(position));
        }
        while let Some((seed, rest)) = take_number(&name, "seed") {
            facts
                .seeds
                .extend((!facts.seeds.contains(&seed)).then_some(seed));
            anchor = anchor.or(Some(position));
            name = rest;
        }
        names.push(name);
    }
    if let Some(arm) = names.iter().find_map(|name| name.strip_prefix("arm=")) {
        facts.arms.push(arm.into());
        return facts;
    }
    let (before, after) = names.split_at(anchor.unwrap_or(names.len().saturating_sub(1)));
    let says_nothing = |name: &&String| name.is_empty() || is_detail(name);
    let folder = before.iter().rev().find(|name| !says_nothing(name));
    for name in folder.into_iter().chain(after) {
        if !is_generic(name) && name != experiment_id && !facts.arms.contains(name) {
            facts.arms.push(name.clone());
        }
    }
    facts
}

/// Matches a pattern such as `runs/{arm}/*-s{seed}.csv` against the end of the path.
pub fn read_by_pattern(path: &str, pattern: &str) -> Option<PathFacts> {
    let (parts, patterns): (Vec<&str>, Vec<&str>) =
        (path.rsplit('/').collect(), pattern.rsplit('/').collect());
    let plain = read(path, "");
    let mut facts = PathFacts {
        holdout: plain.holdout,
        fold: plain.fold,
        ..PathFacts::default()
    };
    let fits = parts.len() >= patterns.len()
        && parts
            .iter()
            .zip(patterns)
            .all(|(part, it)| matches(part, it, &mut facts));
    facts.arms.dedup();
    facts.seeds.dedup();
    fits.then_some(facts)
}

/// The most placeholders in a pattern, which bounds the search.
pub const MAX_PLACEHOLDERS: usize = 4;

fn matches(text: &str, pattern: &str, facts: &mut PathFacts) -> bool {
    let holes = ["{arm}", "{seed}", "*"]
        .into_iter()
        .filter_map(|hole| Some((hole, pattern.split_once(hole)?)));
    let Some((hole, (literal, pattern))) = holes.min_by_key(|(_, (literal, _))| literal.len())
    else {
        return text == pattern;
    };
    let Some(text) = text.strip_prefix(literal) else {
        return false;
    };
    // A seed takes all the digits that it can; the others leave them to it.
    let mut cuts: Vec<(&str, &str)> = (0..=text.len())
        .filter_map(|end| text.split_at_checked(end))
        .collect();
    if hole == "{seed}" {
        cuts.reverse();
    }
    cuts.into_iter().any(|(taken, rest)| {
        let seed = taken.parse::<u32>().ok();
        let fits = (hole == "*" || !taken.is_empty())
            && (hole != "{seed}" || seed.is_some())
            && matches(rest, pattern, facts);
        match hole {
            "{arm}" if fits => facts.arms.push(taken.into()),
            "{seed}" if fits => facts.seeds.extend(seed.map(i64::from)),
            _ => {}
        }
        fits
    })
}

fn stem(file: &str) -> &str {
    if file.contains("tfevents") {
        return "";
    }
    let known = |(_, extension): &(&str, &str)| {
        EXTENSIONS.contains(&extension.to_ascii_lowercase().as_str())
    };
    let stem = file
        .rsplit_once('.')
        .filter(known)
        .map_or(file, |(stem, _)| stem);
    // As in `wide.metrics.csv`.
    stem.rsplit_once('.')
        .filter(|(_, kind)| kind.contains(char::is_alphabetic) && is_generic(kind))
        .map_or(stem, |(name, _)| name)
}

const JOINERS: [char; 6] = ['_', '-', '.', ' ', ',', '='];

/// Where `word` stands in `name` with no letter before it.
fn find_word(name: &str, word: &str) -> Vec<usize> {
    let lower = name.to_ascii_lowercase();
    let starts = lower.match_indices(word).map(|(start, _)| start);
    starts
        .filter(|start| !name[..*start].ends_with(char::is_alphabetic))
        .collect()
}

fn without(name: &str, start: usize, end: usize) -> String {
    let sides = [
        name[..start].trim_end_matches(JOINERS),
        name[end..].trim_start_matches(JOINERS),
    ];
    let kept: Vec<&str> = sides.into_iter().filter(|side| !is_generic(side)).collect();
    kept.join("_")
}

/// The number after `word`, as in `seed3`, and the name without both.
pub fn take_number(name: &str, word: &str) -> Option<(i64, String)> {
    find_word(name, word).into_iter().find_map(|start| {
        let after = &name[start + word.len()..];
        let number = after.strip_prefix(JOINERS).unwrap_or(after);
        let digits = number.bytes().take_while(u8::is_ascii_digit).count();
        Some((
            number[..digits].parse().ok()?,
            without(name, start, name.len() - number.len() + digits),
        ))
    })
}

fn take_holdout(name: &str) -> Option<String> {
    let whole_word = |start: &usize| !name[start + 7..].starts_with(char::is_alphabetic);
    find_word(name, "holdout")
        .into_iter()
        .find(whole_word)
        .map(|start| without(name, start, start + 7))
}

/// Such as `all_results` or `version_0`. Numbers alone, and `run1`, can tell arms apart.
fn is_generic(name: &str) -> bool {
    let lower = name.to_ascii_lowercase();
    is_detail(name)
        || lower
            .split(JOINERS)
            .all(|word| word.is_empty() || is_in(word, GENERIC))
}

/// A name that a tool makes up inside a run's own folder.
fn is_detail(name: &str) -> bool {
    is_in(
        name.trim_end_matches(|c: char| c.is_ascii_digit()),
        TOOL_FOLDERS,
    ) || is_stamped(name)
}

/// Such as `results_2026-01-02T10-00-00`, W&B's `run-20260102_100000-ab12cd34`, or TensorBoard's
/// `Jan02_10-00-00_host`. A date alone can tell arms apart.
fn is_stamped(name: &str) -> bool {
    let shape = name.replace(|c: char| c.is_ascii_digit(), "0");
    let is_time = |word: &&str| word.chars().all(|c| "0T:Z".contains(c));
    let (times, words): (Vec<&str>, Vec<&str>) = shape.split(JOINERS).partition(is_time);
    let digits = times.concat().matches('0').count();
    let is_plain = words
        .iter()
        .all(|word| is_in(&word.to_ascii_lowercase(), GENERIC));
    shape
        .trim_start_matches("offline-")
        .starts_with("run-00000000_000000-")
        || shape
            .get(3..)
            .is_some_and(|rest| rest.starts_with("00_00-00-00"))
        || (is_plain && digits >= if words.is_empty() { 12 } else { 8 })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn facts(arms: &[&str], seeds: &[i64], holdout: bool) -> PathFacts {
        PathFacts {
            arms: arms.iter().map(|arm| arm.to_string()).collect(),
            seeds: seeds.to_vec(),
            fold: None,
            holdout,
        }
    }

    #[test]
    fn usual_layouts_name_one_arm() {
        for (path, arm, seeds, holdout) in [
            ("study/runs/wide/seed3.csv", "wide", &[3][..], false),
            ("runs/lr_0.01/Seed-07/metrics.csv", "lr_0.01", &[7], false),
            (
                "runs/wide/seed=3/lightning_logs/version_0/metrics.csv",
                "wide",
                &[3],
                false,
            ),
            (
                "out/wide_seed3/checkpoint-500/trainer_state.json",
                "wide",
                &[3],
                false,
            ),
            ("runs/wide/metrics_seed3.csv", "wide", &[3], false),
            ("results/wide.seed3.history.csv", "wide", &[3], false),
            ("runs/seed3/wide.json", "wide", &[3], false),
            ("runs/digits/wide_seed3.csv", "wide", &[3], false),
            (
                "big/arm=wide/x/seed3/events.out.tfevents.1.box",
                "wide",
                &[3],
                false,
            ),
            ("runs/wide/all_results.json", "wide", &[], false),
            (
                "runs/wide/results_2026-01-02T10-00-00.123456.json",
                "wide",
                &[],
                false,
            ),
            (
                "runs/wide/wandb/offline-run-20260102_100000-ab12cd34/files/wandb-summary.json",
                "wide",
                &[],
                false,
            ),
            (
                "runs/wide/seed2/csv/version_0/metrics.csv",
                "wide",
                &[2],
                false,
            ),
            (
                "out/wide/seed2/runs/Jan02_10-00-00_box/events.out.tfevents.1",
                "wide",
                &[2],
                false,
            ),
            ("runs/2026-01-02/seed2.csv", "2026-01-02", &[2], false),
            ("runs/reseed2/seed1.csv", "reseed2", &[1], false),
            ("runs/wide/holdout/seed3.csv", "wide", &[3], true),
            ("holdout/wide/seed3.csv", "wide", &[3], true),
            ("runs/wide/holdout_seed3.csv", "wide", &[3], true),
        ] {
            assert_eq!(
                read(path, "digits"),
                facts(&[arm], seeds, holdout),
                "{path}"
            );
        }
    }

    #[test]
    fn doubt_is_passed_on() {
        assert_eq!(
            read("runs/wide/resnet_seed1.csv", "e"),
            facts(&["wide", "resnet"], &[1], false)
        );
        assert_eq!(
            read("project/runs/seed1/seed2.csv", "e"),
            facts(&[], &[1, 2], false)
        );
    }

    #[test]
    fn a_pattern_settles_it() {
        assert_eq!(
            read_by_pattern("a/wide/net-v2-12.csv", "{arm}/*-{seed}.csv"),
            Some(facts(&["wide"], &[12], false))
        );
        assert_eq!(
            read_by_pattern("wide12.csv", "{arm}{seed}.csv"),
            Some(facts(&["wide"], &[12], false))
        );
        assert_eq!(read_by_pattern("wide.csv", "{arm}-{seed}.csv"), None);
    }

    proptest::proptest! {
        #[test]
        fn no_path_panics(path in "(seed|holdout|arm=|[0-9]{1,22}|[/._é种 -]|csv|\\PC){0,12}") {
            let found = read(&path, "e");
            proptest::prop_assert!(found.seeds.iter().all(|seed| *seed >= 0));
            read_by_pattern(&path, "{arm}*{seed}");
        }
    }
}
