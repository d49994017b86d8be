//! Text measured in terminal columns, of which a Chinese character takes two.

use loopx_kernel::safety::clip;
use unicode_width::UnicodeWidthStr;

pub fn width(text: &str) -> usize {
    text.width()
}

pub fn pad(text: &str, columns: usize) -> String {
    format!("{text}{}", " ".repeat(columns.saturating_sub(width(text))))
}

/// One printable line of at most `columns`, with an ellipsis if it was cut.
pub fn fit(text: &str, columns: usize) -> String {
    let mut attempts = (0..=columns).rev().map(|chars| clip(text, chars));
    attempts
        .find(|line| width(line) <= columns)
        .unwrap_or_default()
}
