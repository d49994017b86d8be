//! A tolerant JSON Lines reader that explains what is wrong with a bad line.

use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::path::Path;

use loopx_kernel::error::IoContext;
use loopx_kernel::pack::rows::MAX_ROW_BYTES;
use loopx_kernel::{Code, Error, Result};
use serde_json::Value;

/// Other writers pad their JSON with spaces.
const MAX_LINE_BYTES: usize = 4 * MAX_ROW_BYTES;
const ONE_ROW_A_LINE: &str = "A ledger has one JSON object on each line.";

pub(super) fn bad_line(path: &Path, number: usize, why: &str, hint: &str) -> Error {
    let message = format!("{} line {number}: {why}", path.display());
    Error::new(
        Code::ImportInvalid,
        message,
        format!("{hint} Nothing was changed."),
    )
}

/// Visits the number, text and value of each line that is not blank.
pub(super) fn each_line(
    path: &Path,
    mut visit: impl FnMut(usize, &str, Value) -> Result<()>,
) -> Result<()> {
    let mut lines = Lines::open(path)?;
    while let Some((text, value)) = lines.next_object()? {
        visit(lines.number, &text, value)?;
    }
    Ok(())
}

/// None for a file that is blank.
pub(super) fn first_value(path: &Path) -> Result<Option<Value>> {
    Ok(Lines::open(path)?.next_object()?.map(|(_, value)| value))
}

struct Lines<'a> {
    path: &'a Path,
    file: BufReader<File>,
    /// The number of the last line read.
    number: usize,
}

impl<'a> Lines<'a> {
    fn open(path: &'a Path) -> Result<Self> {
        Ok(Self {
            path,
            file: BufReader::new(File::open(path).doing("read", path)?),
            number: 0,
        })
    }

    fn next_object(&mut self) -> Result<Option<(String, Value)>> {
        while let Some(bytes) = next_line(&mut self.file).doing("read", self.path)? {
            self.number += 1;
            let bad = |why: &str, hint| bad_line(self.path, self.number, why, hint);
            if bytes.len() > MAX_LINE_BYTES {
                return Err(bad("it is longer than 1 MiB", ONE_ROW_A_LINE));
            }
            let text = str::from_utf8(&bytes)
                .ok()
                .filter(|text| !text.contains('\0'));
            let text =
                text.ok_or_else(|| bad("it is not UTF-8 text", "Save the file as UTF-8."))?;
            let text = text.trim_start_matches('\u{feff}').trim();
            if !text.is_empty() {
                let value = object_in(text).map_err(|(why, hint)| bad(&why, hint))?;
                return Ok(Some((text.into(), value)));
            }
        }
        Ok(None)
    }
}

/// A line without its end, which is LF, CRLF or CR. One that is too long is not read whole.
fn next_line(file: &mut impl BufRead) -> io::Result<Option<Vec<u8>>> {
    let mut line = Vec::new();
    while line.len() <= MAX_LINE_BYTES {
        let buffer = file.fill_buf()?;
        if buffer.is_empty() {
            return Ok(Some(line).filter(|line| !line.is_empty()));
        }
        let end = buffer.iter().position(|byte| matches!(byte, b'\n' | b'\r'));
        let length = end.unwrap_or(buffer.len());
        let at_cr = buffer.get(length) == Some(&b'\r');
        line.extend_from_slice(&buffer[..length]);
        file.consume(length + usize::from(end.is_some()));
        if at_cr && file.fill_buf()?.starts_with(b"\n") {
            file.consume(1);
        }
        if end.is_some() {
            break;
        }
    }
    Ok(Some(line))
}

/// The object that `line` holds, or what is wrong with it and how to mend that.
fn object_in(line: &str) -> Result<Value, (String, &'static str)> {
    if line.starts_with('[') {
        return Err((
            "it begins a JSON array".into(),
            "A ledger has one object on each line; `jq -c '.[]'` writes that.",
        ));
    }
    if line == "{" {
        let hint = "A ledger has each object on one line; `jq -c .` writes that.";
        return Err((
            "it begins an object that goes on over several lines".into(),
            hint,
        ));
    }
    let cause = match serde_json::from_str::<Value>(line) {
        Ok(object @ Value::Object(_)) => return Ok(object),
        Ok(_) => return Err(("it is not a JSON object".into(), ONE_ROW_A_LINE)),
        Err(cause) => cause,
    };
    let (before, rest) = line
        .split_at_checked(cause.column().saturating_sub(1))
        .unwrap_or((line, ""));
    let column = before.chars().count() + 1;
    Err(
        match ["NaN", "Infinity"]
            .into_iter()
            .find(|word| rest.starts_with(word))
        {
            Some(word) => (
                format!(
                    "it has {word} at column {column}, which Python writes but JSON does not allow"
                ),
                "Write null in its place if the value is missing, or else a finite number.",
            ),
            None if cause.is_eof() => (
                "it is not one whole JSON object".into(),
                "Mend or delete that line; a crash may have torn it.",
            ),
            None => {
                let cause = cause.to_string();
                let fault = cause.split(" at line ").next().unwrap_or_default();
                (
                    format!("it is not one JSON object ({fault} at column {column})"),
                    "Mend or delete that line.",
                )
            }
        },
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_kind_of_line_end_counts_once() {
        for capacity in [1, 2, 64] {
            let mut file = BufReader::with_capacity(capacity, &b"a\r\nbc\rd\n\r\ne"[..]);
            let lines: Vec<Vec<u8>> =
                std::iter::from_fn(|| next_line(&mut file).unwrap()).collect();
            assert_eq!(lines, ["a", "bc", "d", "", "e"].map(str::as_bytes));
        }
    }

    #[test]
    fn a_bad_line_is_told_by_its_cause() {
        for (line, cause) in [
            (r#"{"名": NaN}"#, "it has NaN at column 7"),
            (
                r#"{"a": "NaN", "b": Infinity}"#,
                "it has Infinity at column 19",
            ),
            (r#"{"a": [-Infinity]}"#, "it has Infinity at column 9"),
            (r#"{"a": 1e999}"#, "number out of range"),
            (r#"{"a": 1}{"a": 2}"#, "trailing characters at column 9"),
            (r#"{"a": "tor"#, "not one whole JSON object"),
            (r#"[{"a": 1}]"#, "a JSON array"),
            ("{", "several lines"),
            ("7", "not a JSON object"),
        ] {
            let (why, _) = object_in(line).unwrap_err();
            assert!(why.contains(cause), "{line}: {why}");
        }
    }
}
