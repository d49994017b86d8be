//! Truncates a pack's views to a drawable size, and makes them public-safe.

use serde_json::Value;

use super::view::{Block, Card, Fact, Interval, Lane, Mark, Series, View};
use crate::Object;
use crate::safety::{MAX_PROSE, find_in_object, scrub};

/// Lanes in a view.
pub const MAX_LANES: usize = 16;
/// Items named in one lane.
pub const MAX_LANE_ITEMS: usize = 20;
/// Blocks in a card.
pub const MAX_BLOCKS: usize = 24;
/// Facts, table rows or intervals in one block.
pub const MAX_ROWS: usize = 50;
/// Columns in a table.
pub const MAX_COLUMNS: usize = 12;
/// Reference marks in an interval plot.
pub const MAX_MARKS: usize = 8;
/// Curves in a line plot.
pub const MAX_SERIES: usize = 8;
/// Points in one curve.
pub const MAX_POINTS: usize = 500;
/// Characters in a title, a name or a label.
pub const MAX_LABEL: usize = 120;
/// Characters in a cell, fact, note, lane item or handoff string. Text blocks use `MAX_PROSE`.
pub const MAX_CELL: usize = 400;
/// JSON values in a handoff, at all levels together.
pub const MAX_HANDOFF_VALUES: usize = 500;
/// Levels of nesting in a handoff.
pub const MAX_HANDOFF_DEPTH: usize = 6;

impl View {
    /// The view, truncated to the limits and made public-safe.
    #[must_use]
    pub fn capped(self) -> Self {
        let lane = |lane: Lane| Lane {
            name: label(&lane.name),
            count: lane.count,
            items: first(lane.items, MAX_LANE_ITEMS, |item| cell(&item)),
        };
        let mut budget = MAX_HANDOFF_VALUES;
        Self {
            lanes: first(self.lanes, MAX_LANES, lane),
            card: self.card.map(Card::capped),
            handoff: capped_object(self.handoff, MAX_HANDOFF_DEPTH, &mut budget),
        }
    }
}

impl Card {
    /// The card, truncated to the limits and made public-safe.
    #[must_use]
    pub fn capped(self) -> Self {
        Self {
            title: label(&self.title),
            blocks: self
                .blocks
                .into_iter()
                .filter_map(capped_block)
                .take(MAX_BLOCKS)
                .collect(),
        }
    }
}

fn capped_block(block: Block) -> Option<Block> {
    Some(match block {
        Block::Text { text } => Block::Text {
            text: scrub(&text, MAX_PROSE),
        },
        Block::Facts { facts } => {
            let fact = |fact: Fact| Fact {
                label: label(&fact.label),
                value: named_cell(&fact.label, &fact.value),
            };
            Block::Facts {
                facts: first(facts, MAX_ROWS, fact),
            }
        }
        Block::Table {
            title,
            columns,
            mut rows,
        } => {
            let columns = first(columns, MAX_COLUMNS, |column| label(&column));
            if rows.len() > MAX_ROWS {
                let left_out = rows.drain(MAX_ROWS - 1..).count();
                rows.push(vec![format!("… {left_out} more")]);
            }
            let under_columns = |row: Vec<String>| {
                let cells = row.iter().map(String::as_str).chain(std::iter::repeat(""));
                columns
                    .iter()
                    .zip(cells)
                    .map(|(column, text)| named_cell(column, text))
                    .collect()
            };
            Block::Table {
                title: label(&title),
                rows: first(rows, MAX_ROWS, under_columns),
                columns,
            }
        }
        Block::Intervals {
            title,
            mut intervals,
            mut marks,
        } => {
            intervals.retain(|interval| {
                [interval.low, interval.estimate, interval.high]
                    .iter()
                    .all(|end| end.is_finite())
            });
            marks.retain(|mark| mark.value.is_finite());
            let interval = |interval: Interval| Interval {
                label: label(&interval.label),
                note: cell(&interval.note),
                ..interval
            };
            Block::Intervals {
                title: label(&title),
                intervals: first(intervals, MAX_ROWS, interval),
                marks: first(marks, MAX_MARKS, |mark| Mark {
                    label: label(&mark.label),
                    ..mark
                }),
            }
        }
        Block::Lines {
            title,
            x_label,
            y_label,
            series,
        } => Block::Lines {
            title: label(&title),
            x_label: label(&x_label),
            y_label: label(&y_label),
            series: first(series, MAX_SERIES, |series| Series {
                label: label(&series.label),
                points: downsample(series.points),
            }),
        },
        Block::Unknown => return None,
    })
}

/// Downsamples to evenly spaced finite points, keeping the first and the last.
fn downsample(mut points: Vec<[f64; 2]>) -> Vec<[f64; 2]> {
    points.retain(|[x, y]| x.is_finite() && y.is_finite());
    if points.len() <= MAX_POINTS {
        return points;
    }
    (0..MAX_POINTS)
        .filter_map(|step| {
            points
                .get(step * (points.len() - 1) / (MAX_POINTS - 1))
                .copied()
        })
        .collect()
}

fn capped_object(object: Object, depth: usize, budget: &mut usize) -> Object {
    object
        .into_iter()
        .map_while(|(key, value)| Some((label(&key), capped_value(&key, value, depth, budget)?)))
        .collect()
}

/// Returns `None` once `budget`, the budget of values, is used up.
fn capped_value(key: &str, value: Value, depth: usize, budget: &mut usize) -> Option<Value> {
    *budget = budget.checked_sub(1)?;
    Some(match value {
        Value::String(text) => named_cell(key, &text).into(),
        Value::Array(_) | Value::Object(_) if depth == 0 => "…".into(),
        Value::Array(items) => items
            .into_iter()
            .map_while(|item| capped_value(key, item, depth - 1, budget))
            .collect(),
        Value::Object(object) => capped_object(object, depth - 1, budget).into(),
        _ => value,
    })
}

fn first<T>(items: Vec<T>, most: usize, cap: impl FnMut(T) -> T) -> Vec<T> {
    items.into_iter().take(most).map(cap).collect()
}

fn label(text: &str) -> String {
    scrub(text, MAX_LABEL)
}

fn cell(text: &str) -> String {
    scrub(text, MAX_CELL)
}

/// Like `cell`, but also redacts a value that its name marks as a credential.
fn named_cell(name: &str, text: &str) -> String {
    let text = cell(text);
    let pair = Object::from_iter([(label(name), text.as_str().into())]);
    if find_in_object(&pair).is_some() {
        "redacted".into()
    } else {
        text
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;
    use crate::safety::find_in_value;

    /// A view with `text` in every string, and `count` of everything in a block.
    fn filled(text: &str, count: usize) -> View {
        let many = |item: Value| vec![item; count];
        let blocks = json!([
            {"type": "hologram"},
            {"type": "text", "text": text},
            {"type": "facts", "facts": many(json!({"label": text, "value": text}))},
            {"type": "table", "title": text, "columns": many(json!(text)),
                "rows": many(json!([text]))},
            {"type": "intervals", "title": text, "marks": many(json!({"label": text, "value": 0})),
                "intervals": many(json!(
                    {"label": text, "note": text, "low": 0, "estimate": 1, "high": 2}
                ))},
            {"type": "lines", "title": text, "x_label": text, "y_label": text,
                "series": many(json!({"label": text, "points": []}))},
        ]);
        let lanes = many(json!({"name": text, "count": 7, "items": many(json!(text))}));
        let handoff = json!({text: many(json!({"password": "hunter2", text: text}))});
        serde_json::from_value(
            json!({"lanes": lanes, "card": {"title": text, "blocks": blocks}, "handoff": handoff}),
        )
        .unwrap()
    }

    #[test]
    fn counts_are_capped_and_a_cut_table_says_so() {
        let view = filled("a", 200).capped();
        assert_eq!(
            (
                view.lanes.len(),
                view.lanes[0].items.len(),
                view.lanes[0].count
            ),
            (MAX_LANES, MAX_LANE_ITEMS, 7)
        );
        assert_eq!(
            view.handoff["a"].as_array().unwrap().len(),
            MAX_HANDOFF_VALUES.div_ceil(3)
        );
        let card = json!(view.card);
        let count = |pointer: &str| {
            card["blocks"]
                .pointer(pointer)
                .unwrap()
                .as_array()
                .unwrap()
                .len()
        };
        let counts = [
            "",
            "/1/facts",
            "/2/rows",
            "/2/rows/0",
            "/3/intervals",
            "/3/marks",
            "/4/series",
        ]
        .map(count);
        assert_eq!(
            counts,
            [
                5,
                MAX_ROWS,
                MAX_ROWS,
                MAX_COLUMNS,
                MAX_ROWS,
                MAX_MARKS,
                MAX_SERIES
            ]
        );
        assert_eq!(card["blocks"][2]["rows"][MAX_ROWS - 1][0], "… 151 more");
    }

    #[test]
    fn a_long_curve_keeps_its_ends_and_loses_what_is_not_finite() {
        let points = downsample(
            (0..10_000)
                .map(|x| [f64::from(x), 1.0])
                .chain([[1e4, f64::NAN]])
                .collect(),
        );
        assert_eq!(
            (points.len(), points[0], points[MAX_POINTS - 1]),
            (MAX_POINTS, [0.0, 1.0], [9_999.0, 1.0])
        );
    }

    proptest! {
        #[test]
        fn every_string_comes_out_short_and_public_safe(
            text in "(/srv/a|s3://b| |\u{1b}|é|x{150}){0,5}"
        ) {
            let view = json!(filled(&text, 1).capped());
            prop_assert_eq!(find_in_value(&view), None);
            prop_assert!(!view.to_string().contains("\\u001b"));
            prop_assert!(view["card"]["title"].as_str().unwrap().chars().count() <= MAX_LABEL);
        }
    }
}
