//! Why a metric file was refused.

use std::fmt;

/// A refusal. The message names the file and, where there is one, the line.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ReadError {
    pub code: &'static str,
    pub message: String,
    pub hint: String,
}

impl ReadError {
    pub(super) fn new(
        code: &'static str,
        message: impl Into<String>,
        hint: impl Into<String>,
    ) -> Self {
        Self {
            code,
            message: message.into(),
            hint: hint.into(),
        }
    }

    pub(super) fn too_large(what: &str) -> Self {
        let hint = "Save the metrics that you need in a file of their own, as CSV or JSON Lines.";
        Self::new(
            "metric_file_too_large",
            format!("it has {what}, which is past the limit"),
            hint,
        )
    }

    pub(super) fn conflict(line: u64) -> Self {
        Self::new(
            "conflict_markers",
            format!("line {line} is a merge conflict marker, so the file mixes two versions"),
            "Resolve the conflict: keep one side and delete the marker lines.",
        )
    }

    pub(super) fn malformed(message: String, hint: &str) -> Self {
        Self::new("malformed_metric_file", message, hint)
    }

    pub(super) fn in_file(mut self, name: &str) -> Self {
        self.message = format!("{name}: {}", self.message);
        self
    }
}

impl fmt::Display for ReadError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for ReadError {}

/// A short, printable quotation of a file's text.
pub fn quote(text: &[u8]) -> String {
    let text = String::from_utf8_lossy(&text[..text.len().min(400)]);
    let mut shown: String = text
        .chars()
        .take(80)
        .map(|c| if c.is_control() { ' ' } else { c })
        .collect();
    if text.chars().nth(80).is_some() {
        shown.push('…');
    }
    format!("`{shown}`")
}
