//! Long text that keeps its lines: briefs, conclusions and the owner's messages.

use crate::{Code, Error, Result, safety};

pub const MAX_CHARS: usize = 16_000;

pub fn check_length(field: &str, text: &str) -> Result<()> {
    if text.trim().is_empty() {
        return Err(Error::invalid(format!("{field} is empty"), format!("Give {field} a value.")));
    }
    if text.chars().nth(MAX_CHARS).is_none() {
        return Ok(());
    }
    let message = format!("{field} is longer than {MAX_CHARS} characters");
    Err(Error::new(Code::LimitExceeded, message, "Put the detail in a file of the project, and name the file."))
}

/// For words that their author can mend: refuses empty, overlong and private text.
pub fn checked(field: &str, text: &str) -> Result<String> {
    check_length(field, text)?;
    safety::text(field, text, MAX_CHARS)?;
    Ok(scrubbed(text))
}

/// For words that must not be lost: redacts the private parts, and clips.
pub fn scrubbed(text: &str) -> String {
    let by_line = text.lines().take(MAX_CHARS).map(|line| {
        let folded = safety::scrub(line, MAX_CHARS);
        let indent = line.strip_suffix(line.trim_start_matches([' ', '\t'])).unwrap_or_default();
        let intact = line.split_whitespace().eq(folded.split_whitespace());
        if intact { safety::printable(&spaced(line)) } else { format!("{indent}{folded}") }
    });
    let mut lines = by_line.collect::<Vec<_>>().join("\n").trim_start_matches('\n').trim_end().to_owned();
    // A secret can span lines, so the lines are kept only where they say no more than the text as a whole.
    let whole = safety::scrub(text, usize::MAX);
    if !lines.split_whitespace().eq(whole.split_whitespace()) {
        lines = whole;
    }
    if lines.chars().nth(MAX_CHARS).is_some() {
        lines = lines.chars().take(MAX_CHARS - 1).chain(['…']).collect();
    }
    lines
}

/// A control character that parts two words must not join them by vanishing.
fn spaced(line: &str) -> String {
    line.replace(|c: char| c.is_control() && c != '\t', " ")
}
