//! Multi-line text: briefs, conclusions and the owner's messages.

use crate::{Code, Error, Result, safety};

/// The most characters in one text.
pub const MAX_CHARS: usize = 16_000;
/// A prefix for the safety filter, which treats any value that starts with `/` as a path.
const LEAD: &str = "> ";

/// Refuses text that is blank or longer than [`MAX_CHARS`].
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

/// Refuses empty, overlong and private text. Use it when the author can fix the text and retry.
pub fn checked(field: &str, text: &str) -> Result<String> {
    check_length(field, text)?;
    safety::text(field, &format!("{LEAD}{text}"), usize::MAX)?;
    let kept = scrubbed(text);
    check_length(field, &kept).map(|()| kept)
}

/// Redacts the private parts and truncates. Use it when the text must not be rejected.
pub fn scrubbed(text: &str) -> String {
    // A secret can span lines, so scrub the text as a whole, then restore its white space.
    let safe = safety::scrub(&format!("{LEAD}{text}"), usize::MAX);
    let layout = safety::printable(
        &text
            .replace("\r\n", "\n")
            .replace(is_control_separator, " "),
    );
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

/// Control characters that separate words. Dropping one would join the words.
fn is_control_separator(c: char) -> bool {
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
