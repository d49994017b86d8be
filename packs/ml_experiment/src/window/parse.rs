//! The spellings of a window: moments, ranges and lists of them, with words before and after.

use super::hours::Hours;
use super::moment::{self, Moment, Unit};

const UP_TO: &[&str] = &[
    "-", "--", "..", "...", "/", "~", ":", "", "to", "until", "–", "—", "->", "→", "至", "到",
];
const THROUGH: &[&str] = &["..=", "through", "thru"];
const AND: &[&str] = &[",", ";", "+", "and", "，"];
/// Words that say what a window is for, and not which data it holds.
#[rustfmt::skip]
const ROLES: &[&str] = &[
    "train", "training", "eval", "evaluation", "test", "val", "valid", "validation", "holdout",
    "window", "from", "date", "dt", "ds", "day", "days", "week", "weeks", "hour", "hours",
    "inclusive", "between",
];
/// With one of these a date is one end of a window whose other end is unknown.
const OPEN_ENDED: &[&str] = &[
    "before", "after", "since", "until", "till", "to", "upto", "through", "pre", "post", "onward",
    "onwards", "last",
];

pub struct Dates {
    pub hours: Hours,
    /// The finest unit that the text uses.
    pub unit: Unit,
    /// The other words, such as a region. Windows match only if these do.
    pub slice: String,
}

/// None for a label that holds no dates, or none that can be read with confidence.
pub fn dates(text: &str) -> Result<Option<Dates>, String> {
    let Some((prefix, first, mut rest)) = next_moment(text, None) else {
        return Ok(None);
    };
    let mut moments = vec![("and", first?)];
    while let Some((gap, next, after)) = next_moment(rest, moments.last().map(|(_, moment)| moment))
    {
        moments.push((gap.trim_matches([' ', '_']), next?));
        rest = after;
    }
    let around = format!("{prefix} {rest}");
    let words: Vec<&str> = around
        .split(|c: char| !c.is_alphanumeric())
        .filter(|word| !word.is_empty())
        .collect();
    if let Some(typo) = words.iter().find(|word| is_broken_date(word)) {
        return Err(format!("`{typo}` is not a date"));
    }
    let cut_short = rest
        .trim_start_matches(|c: char| !c.is_alphanumeric())
        .starts_with(|c: char| c.is_ascii_digit());
    let open = rest.trim_start().starts_with("..")
        || prefix.trim_end().ends_with("..")
        || around.contains(['<', '>']);
    let between = words.contains(&"between");
    let lone_start = moments.len() == 1 && (between || words.contains(&"from"));
    if cut_short || open || lone_start || words.iter().any(|word| OPEN_ENDED.contains(word)) {
        return Ok(None);
    }

    let (opening, closed) = (
        prefix.trim_end().chars().next_back(),
        rest.trim_start().starts_with(']'),
    );
    let is_pair = moments.len() == 2;
    let is_listed = moments.get(1).is_some_and(|(gap, _)| AND.contains(gap));
    let lacks_start = is_pair && closed && matches!(opening, Some('(' | ']'));
    let bracketed = lacks_start || (is_pair && opening == Some('['));
    // `(A, B)` is an open interval, a tuple of bounds, or two days.
    if is_listed
        && if between {
            !is_pair
        } else {
            is_pair && !bracketed && matches!(opening, Some('(' | ']'))
        }
    {
        return Err("it could be a range or a list".into());
    }
    // As in SQL, `between A and B` holds both ends.
    let inclusive = words.contains(&"inclusive") || (bracketed && closed) || (between && is_listed);
    let mut hours = Hours::default();
    let mut queue = moments.iter().peekable();
    while let Some((gap, start)) = queue.next() {
        if !AND.contains(gap) {
            return Ok(None);
        }
        let end =
            match queue.next_if(|(gap, _)| bracketed || (between && is_listed) || is_range(gap)) {
                None => start.hours.end,
                Some((gap, end)) if inclusive || THROUGH.contains(gap) => end.hours.end,
                Some((_, end)) => end.hours.start,
            };
        let start = if lacks_start {
            start.hours.end
        } else {
            start.hours.start
        };
        if end <= start {
            let fault = if end == start {
                "is empty, as a range excludes its end"
            } else {
                "runs backwards"
            };
            return Err(format!("it {fault}"));
        }
        hours.add(start..end);
    }
    let unit = moments
        .iter()
        .map(|(_, moment)| moment.unit)
        .min()
        .unwrap_or(Unit::Day);
    let slice: Vec<&str> = words
        .into_iter()
        .filter(|word| !ROLES.contains(word))
        .collect();
    Ok(Some(Dates {
        hours,
        unit,
        slice: slice.join(" "),
    }))
}

fn is_range(gap: &str) -> bool {
    UP_TO.contains(&gap) || UP_TO.contains(&gap.trim_matches('-')) || THROUGH.contains(&gap)
}

/// A compact date with a digit too few or too many.
fn is_broken_date(word: &str) -> bool {
    matches!(word.len(), 7 | 9)
        && word.starts_with("20")
        && word.bytes().all(|byte| byte.is_ascii_digit())
}

type Found<'a> = (&'a str, Result<Moment, String>, &'a str);

/// The text before the next moment, the moment, and the text after it.
fn next_moment<'a>(text: &'a str, previous: Option<&Moment>) -> Option<Found<'a>> {
    let week = previous
        .filter(|moment| moment.unit == Unit::Week)
        .map(|moment| moment.hours.start);
    text.char_indices().find_map(|(position, _)| {
        let (before, here) = text.split_at(position);
        if before.ends_with(|last: char| last.is_ascii_digit()) {
            return None;
        }
        let (moment, rest) = moment::read(here).or_else(|| moment::read_week_after(week?, here))?;
        Some((before, moment, rest))
    })
}
