//! What long text keeps and loses.

use super::prose::{MAX_CHARS, checked, scrubbed};
use crate::safety;

#[test]
fn lines_and_indents_are_kept() {
    assert_eq!(checked("brief", "目标：\r\n\r\n  - a  b\n\tc\n").unwrap(), "目标：\n\n  - a  b\n\tc");
}

#[test]
fn a_secret_that_spans_lines_is_redacted() {
    let text = scrubbed("Send this header:\nAuthorization: Bearer\n  x9Kq2mZ7pL4vB8nR1tY6wC3d");
    assert!(!text.contains("x9Kq2mZ7") && safety::find(&text).is_none(), "{text}");
}

#[test]
fn a_long_answer_is_clipped_by_characters() {
    assert_eq!(scrubbed(&"长 文\n".repeat(MAX_CHARS)).chars().count(), MAX_CHARS);
}
