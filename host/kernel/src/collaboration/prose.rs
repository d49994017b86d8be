//! Long text that keeps its lines: briefs, conclusions and the owner's messages.

use crate::{Code, Error, Result, safety};

pub const MAX_CHARS: usize = 16_000;
/// The filter takes any value that opens with `/` for a path. Behind this, a first line is judged like the others.
const LEAD: &str = "> ";

pub fn check_length(field: &str, text: &str) -> Result<()> {
    if text.trim().is_empty() {
        return Err(Error::invalid(
            format!("{field} is empty"),
            format!("Give {field} a value."),
        ));
    }
    if text.chars().nth(MAX_CHARS).is_none() {
        return Ok(());
    }
    let message = format!("{field} is longer than {MAX_CHARS} characters");
    Err(Error::new(
        Code::LimitExceeded,
        message,
        "Put the detail in a file of the project, and name the file.",
    ))
}

/// For words that their author can mend: refuses empty, overlong and private text.
pub fn checked(field: &str, text: &str) -> Result<String> {
    check_length(field, text)?;
    safety::text(field, &format!("{LEAD}{text}"), usize::MAX)?;
    let kept = scrubbed(text);
    check_length(field, &kept).map(|()| kept)
}

/// For words that must not be lost: redacts the private parts, and clips.
pub fn scrubbed(text: &str) -> String {
    // A secret can span lines, so the text is judged as a whole, and only its white space is put back.
    let safe = safety::scrub(&format!("{LEAD}{text}"), usize::MAX);
    let layout = safety::printable(&text.replace("\r\n", "\n").replace(is_other_gap, " "));
    let (mut places, mut lines) = (words_after_gaps(&layout), String::new());
    for word in safe
        .strip_prefix(LEAD.trim_end())
        .unwrap_or(&safe)
        .split_whitespace()
        .take(MAX_CHARS)
    {
        let before_redaction = word.split_once("redacted:").map(|(head, _)| head);
        let gap = places.find_map(|(gap, old)| {
            let is_here = before_redaction.map_or(old == word, |head| old.starts_with(head));
            // One redaction can take the place of several words, and of lines.
            lines.extend(gap.matches('\n').filter(|_| !is_here));
            is_here.then_some(gap)
        });
        lines.extend([gap.unwrap_or(" "), word]);
    }
    let lines = lines.trim_start_matches('\n');
    if lines.chars().nth(MAX_CHARS).is_some() {
        lines.chars().take(MAX_CHARS - 1).chain(['…']).collect()
    } else {
        lines.into()
    }
}

/// A control character that parts two words must not join them by vanishing.
fn is_other_gap(c: char) -> bool {
    matches!(c, '\u{b}'..='\r' | '\u{1c}'..='\u{1f}' | '\u{85}')
}

/// Each word, with the white space before it.
fn words_after_gaps(mut rest: &str) -> impl Iterator<Item = (&str, &str)> {
    std::iter::from_fn(move || {
        let (gap, words) = rest.split_at(rest.find(|c: char| !c.is_whitespace())?);
        let (word, after) = words.split_at(words.find(char::is_whitespace).unwrap_or(words.len()));
        rest = after;
        Some((gap, word))
    })
}
