//! A pack's card.

use loopx_kernel::markdown::inline;
use loopx_kernel::pack::view::{Block, Card, Fact};

use crate::{intervals, lines, table};

/// Its headings lie below the host's, so that a pack cannot open a section of its own.
pub fn card(card: &Card) -> String {
    let parts = [heading("###", &card.title)]
        .into_iter()
        .chain(card.blocks.iter().flat_map(block));
    parts
        .filter(|part| !part.trim().is_empty())
        .collect::<Vec<_>>()
        .join("\n")
}

/// The block's heading and its body.
fn block(block: &Block) -> [String; 2] {
    let fact = |fact: &Fact| format!("- {}\n", inline(&format!("{}: {}", fact.label, fact.value)));
    let (title, body) = match block {
        Block::Text { text } => ("", Some(inline(text) + "\n")),
        Block::Facts { facts } => ("", Some(facts.iter().map(fact).collect())),
        Block::Table {
            title,
            columns,
            rows,
        } => {
            let columns: Vec<&str> = columns.iter().map(String::as_str).collect();
            (
                title.as_str(),
                (!rows.is_empty()).then(|| table(&columns, rows)),
            )
        }
        Block::Intervals {
            title,
            intervals,
            marks,
        } => (
            title.as_str(),
            intervals::plot(intervals, marks).map(fenced),
        ),
        Block::Lines {
            title,
            x_label,
            y_label,
            series,
        } => (
            title.as_str(),
            lines::plot(x_label, y_label, series).map(fenced),
        ),
        Block::Unknown => return Default::default(),
    };
    [
        heading("####", title),
        body.unwrap_or_else(|| "No data.\n".into()),
    ]
}

fn heading(level: &str, title: &str) -> String {
    let title = inline(title);
    if title.is_empty() {
        title
    } else {
        format!("{level} {title}\n")
    }
}

/// Labels lose their backticks, so that none can close the fence.
fn fenced(lines: Vec<String>) -> String {
    let body: String = lines
        .iter()
        .map(|line| line.trim_end().replace('`', "'") + "\n")
        .collect();
    format!("```text\n{body}```\n")
}
