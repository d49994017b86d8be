//! What long text keeps and loses.

use super::prose::{MAX_CHARS, checked, scrubbed};
use crate::safety;

#[test]
fn lines_and_indents_are_kept() {
    assert_eq!(
        checked("brief", "目标：\r\n\r\n  - a  b\n\tc\n").unwrap(),
        "目标：\n\n  - a  b\n\tc"
    );
}

#[test]
fn a_secret_that_spans_lines_is_redacted() {
    let text = scrubbed("Send this header:\nAuthorization: Bearer\n  x9Kq2mZ7pL4vB8nR1tY6wC3d");
    assert!(
        !text.contains("x9Kq2mZ7") && safety::find(&text).is_none(),
        "{text}"
    );
}

#[test]
fn a_long_answer_is_clipped_by_characters() {
    assert_eq!(
        scrubbed(&"长 文\n".repeat(MAX_CHARS)).chars().count(),
        MAX_CHARS
    );
}

#[test]
fn a_line_may_open_with_a_slash() {
    for text in [
        "fn f() {\n    // add one\n    /* */\n}\n/review",
        "// add one\nx + 1",
        "/review\n\nplease",
    ] {
        assert_eq!(checked("brief", text).unwrap(), text);
    }
    assert!(checked("brief", "/home/me/notes.md\nsee this").is_err());
    assert!(checked("brief", "\u{1c}").is_err());
}

#[test]
fn a_redaction_or_a_colour_costs_no_line_break() {
    let text = scrubbed(
        "/home/me/a.txt\n// see\n\t(/home/me/My Notes/b.txt)\nAuthorization: Bearer\n  \
         x9Kq2mZ7pL4vB8nR1tY6wC3d\na\u{1b}[0m\rb\n\nend",
    );
    assert!(
        !text.contains("/me") && !text.contains("Notes") && !text.contains("x9Kq2mZ7"),
        "{text}"
    );
    let openings: Vec<&str> = text
        .lines()
        .map(|line| line.split(':').next().unwrap())
        .collect();
    assert_eq!(
        openings,
        [
            "redacted",
            "// see",
            "\t(redacted",
            "Authorization",
            "  redacted",
            "a[0m b",
            "",
            "end"
        ]
    );
}
