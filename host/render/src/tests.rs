use loopx_kernel::pack::view::{Block, Card, Interval, Mark, Series};
use proptest::prelude::*;
use serde_json::{Value, json};

use super::width::width;
use super::*;

fn drawn(reply: &Value) -> String {
    object(reply.as_object().unwrap())
}

fn drawn_card(blocks: &Value) -> String {
    card(&serde_json::from_value(json!({"title": "T", "blocks": blocks})).unwrap())
}

#[test]
fn a_reply_becomes_bullets_and_tables() {
    let reply = json!({"none": null, "empty": {"list": []},
        "goal": {"id": "a_b", "scope": ["out/**", "x"]},
        "todos": [{"id": 1, "text": "特征|", "owner": null}, {"id": 2, "tags": ["a", "b"]}],
        "done": false});
    let expected = "\
- goal:
  - id: a_b
  - scope: `out/**`, x
- todos:

  | id  | text   | tags |
  | --- | ------ | ---- |
  | 1   | 特征\\| |      |
  | 2   |        | a, b |

- done: false
";
    assert_eq!(drawn(&reply), expected);
    assert_eq!(drawn(&json!({"todos": []})), "Nothing to show.\n");
}

#[test]
fn wide_or_nested_rows_become_a_numbered_list() {
    let long = "x".repeat(120);
    assert_eq!(
        drawn(&json!({"a": [{"id": 1, "text": long}]})),
        format!("- a:\n  1. id: 1\n     - text: {long}\n")
    );
    assert_eq!(
        drawn(&json!({"a": [{"b": {"c": 1}}, [1, 2]]})),
        "- a:\n  1. item\n     - b:\n       - c: 1\n  2. 1, 2\n"
    );
}

#[test]
fn only_plain_code_spans_survive() {
    let reply =
        json!({"hint": "Run `loopx a_ b` or `c`, *now*.", "error": "no `<b>`", "text": "`a`\n# b"});
    assert_eq!(
        drawn(&reply),
        "- hint: Run `loopx a_ b` or `c`, \\*now\\*.\n- error: no \\`&lt;b>\\`\n- text: `a` # b\n"
    );
}

#[test]
fn ragged_rows_fit_their_columns() {
    let rows = [vec![], vec!["1".into(), "2".into()]];
    assert_eq!(table(&["a"], &rows), "| a   |\n| --- |\n|     |\n| 1   |\n");
    assert_eq!(table(&[], &rows), "");
}

#[test]
fn text_blocks_are_escaped_and_empty_plots_say_so() {
    let blocks = json!([{"type": "text", "text": "# a"}, {"type": "later"},
        {"type": "facts", "facts": [{"label": "b", "value": "<i>"}]},
        {"type": "lines", "title": "L", "x_label": "", "y_label": "",
         "series": [{"label": "s", "points": []}]}]);
    assert_eq!(
        drawn_card(&blocks),
        "### T\n\n\\# a\n\n- b: &lt;i>\n\n#### L\n\nNo data.\n"
    );
}

#[test]
fn intervals_share_an_axis_with_their_marks() {
    let blocks = json!([{"type": "intervals", "title": "",
        "marks": [{"label": "zero", "value": 0}], "intervals": [
        {"label": "特征", "low": -0.01, "estimate": 0.005, "high": 0.01, "note": "unclear"},
        {"label": "b", "low": 0.01, "estimate": 0.020_000_4, "high": 0.03}]}]);
    let expected = "\
### T

```text
特征  [---------+----o----]                      0.005 [-0.01, 0.01]
  unclear
b               |         [---------o---------]  0.02 [0.01, 0.03]
zero            ^                                0
      -0.01                                0.03
```
";
    assert_eq!(drawn_card(&blocks), expected);
}

#[test]
fn a_rising_line_runs_from_corner_to_corner() {
    let series = json!([{"label": "up", "points": [[0, 1_000_000.1], [12_345, 1_000_000.2]]}]);
    let text = drawn_card(&json!([{"type": "lines", "title": "",
            "x_label": "step", "y_label": "score", "series": series}]));
    let rows: Vec<&str> = text.lines().filter(|line| line.contains('|')).collect();
    assert!(
        rows[0].starts_with("1000000.2 | ") && rows[0].ends_with('*') && rows[0].len() == 71,
        "{text}"
    );
    assert!(
        rows[9].starts_with("1000000.1 |*") && rows.iter().all(|row| row.contains('*')),
        "{text}"
    );
    assert!(
        text.ends_with("12345\n           step\n* up\n```\n"),
        "{text}"
    );
}

fn numbers() -> impl Strategy<Value = f64> {
    let edges = vec![
        0.0,
        f64::MAX,
        f64::MIN,
        5e-324,
        f64::NAN,
        f64::INFINITY,
        -1.234_567_890_123_4e-300,
        -1.234_567_890_123_5e-300,
    ];
    prop_oneof![any::<f64>(), -1.0..1.0, prop::sample::select(edges)]
}

const WORDS: &str = "(?s).{0,6}|[`特\n\u{1b}|<a]{0,90}|```";

fn values() -> impl Strategy<Value = Value> {
    prop_oneof![
        Just(Value::Null),
        numbers().prop_map(Value::from),
        WORDS.prop_map(Value::from)
    ]
    .prop_recursive(4, 20, 3, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..3).prop_map(Value::from),
            prop::collection::vec((prop_oneof![WORDS, "hint"], inner), 0..3)
                .prop_map(Value::from_iter),
        ]
    })
}

proptest! {
    #[test]
    fn plots_stay_inside_their_fence_and_width(
        label in WORDS,
        data in prop::collection::vec([numbers(), numbers(), numbers()], 0..3),
    ) {
        let label = || label.clone();
        let intervals = data.iter().map(|&[low, estimate, high]| {
            Interval { label: label(), note: label(), low, estimate, high }
        });
        let marks = data.iter().map(|&[value, ..]| Mark { label: label(), value }).collect();
        let points = data.iter().map(|&[x, y, _]| [x, y]).collect();
        let series = vec![Series { label: label(), points }];
        let blocks = vec![
            Block::Intervals { title: String::new(), intervals: intervals.collect(), marks },
            Block::Lines { title: String::new(), x_label: label(), y_label: label(), series },
        ];
        let text = card(&Card { title: String::new(), blocks });
        let fits = |line: &str| width(line) <= PLOT_WIDTH && !line.contains(char::is_control);
        prop_assert!(text.lines().all(fits), "{}", text);
        prop_assert_eq!(text.matches("```").count(), 2 * (2 - text.matches("No data.").count()));
    }

    #[test]
    fn every_line_of_a_reply_is_the_hosts_own(value in values()) {
        let text = drawn(&json!({"first": 1, "value": value}));
        for line in text.lines().filter(|line| !line.is_empty()) {
            let is_marker = |c: char| c.is_ascii_digit() || "-|".contains(c);
            prop_assert!(line.trim_start().starts_with(is_marker), "{}", line);
            prop_assert!(!line.contains(char::is_control) && !line.contains("<a"), "{}", line);
        }
    }
}
