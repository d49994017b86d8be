//! The file as text: its encoding, its lines, and faults that are best named before parsing.

use encoding_rs::{Encoding, UTF_8};

use super::{MAX_BYTES, YamlError};

const BOM: &str = "\u{feff}";

/// Reads UTF-8, or UTF-16 that has a byte order mark. A mark stays in the text, so that an edit
/// keeps it.
pub fn decode(bytes: &[u8]) -> Result<String, YamlError> {
    check_size(bytes.len())?;
    let (encoding, _) = Encoding::for_bom(bytes).unwrap_or((UTF_8, 0));
    let (text, is_malformed) = encoding.decode_without_bom_handling(bytes);
    if !is_malformed {
        return Ok(text.into_owned());
    }
    let at = text.find(char::REPLACEMENT_CHARACTER).unwrap_or_default();
    Err(YamlError::new(
        line_at(&text, at),
        "the file is not UTF-8 text",
        "Save it as UTF-8.",
    ))
}

fn check_size(bytes: usize) -> Result<(), YamlError> {
    if bytes <= MAX_BYTES {
        return Ok(());
    }
    Err(YamlError::new(
        1,
        format!("the file is larger than {} MiB", MAX_BYTES >> 20),
        "Remove what is no longer used.",
    ))
}

pub fn check(text: &str) -> Result<(), YamlError> {
    check_size(text.len())?;
    // The parser may take a NUL for the end of the file, and so miss what follows.
    if let Some(at) = text
        .bytes()
        .position(|byte| byte < b' ' && !matches!(byte, b'\n' | b'\r' | b'\t'))
    {
        let hint = "Remove it, and save the file as UTF-8.";
        return Err(YamlError::new(
            line_at(text, at),
            "the line holds a control character",
            hint,
        ));
    }
    let is_marker = |line: &str| {
        ["<<<<<<<", ">>>>>>>"]
            .iter()
            .any(|marker| line.starts_with(marker))
            || line == "======="
    };
    match text.lines().position(is_marker) {
        Some(index) => Err(YamlError::new(
            index + 1,
            "the file holds an unresolved merge conflict",
            "Keep one side, and delete the marker lines.",
        )),
        None => Ok(()),
    }
}

/// The byte order mark, if any, and the rest.
pub fn split_bom(text: &str) -> (&str, &str) {
    text.strip_prefix(BOM)
        .map_or(("", text), |rest| (BOM, rest))
}

pub fn slice(text: &str, start: usize, end: usize) -> &str {
    text.get(start..end).unwrap_or_default()
}

pub fn rest(text: &str, at: usize) -> &str {
    slice(text, at, text.len())
}

fn line_at(text: &str, at: usize) -> usize {
    1 + slice(text, 0, at).matches('\n').count()
}

pub fn line_start(text: &str, at: usize) -> usize {
    slice(text, 0, at)
        .rfind(['\n', '\r'])
        .map_or(0, |before| before + 1)
}

/// Where the line's break is, or else the end of the text.
pub fn line_end(text: &str, at: usize) -> usize {
    rest(text, at)
        .find(['\n', '\r'])
        .map_or(text.len(), |length| at + length)
}

pub fn next_line(text: &str, at: usize) -> usize {
    let end = line_end(text, at);
    (end + if rest(text, end).starts_with("\r\n") {
        2
    } else {
        1
    })
    .min(text.len())
}

pub fn column(text: &str, at: usize) -> usize {
    slice(text, line_start(text, at), at).chars().count()
}

pub fn starts_line(text: &str, at: usize) -> bool {
    slice(text, line_start(text, at), at)
        .trim_ascii()
        .is_empty()
}

pub fn skip_space(text: &str, at: usize) -> usize {
    text.len() - rest(text, at).trim_ascii_start().len()
}

/// Skips white space and comments.
pub fn skip_trivia(text: &str, mut at: usize) -> usize {
    loop {
        at = skip_space(text, at);
        if !rest(text, at).starts_with('#') {
            return at;
        }
        at = line_end(text, at);
    }
}

/// The place after `sign`, if that is the next thing from `at`.
pub fn after(text: &str, at: usize, sign: char) -> Option<usize> {
    let at = skip_trivia(text, at);
    rest(text, at).starts_with(sign).then_some(at + 1)
}
