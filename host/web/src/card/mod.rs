//! Draws a pack's card. The pack gives words and numbers; every element and attribute is the
//! host's.

mod intervals;
mod lines;
mod scale;

use loopx_kernel::pack::view::{Block, Card};
use maud::{Markup, html};

use super::parts::{facts, plain};

pub fn draw(pack: &str, card: &Card) -> Markup {
    html! {
        section.box.card {
            header.section { h2 { (card.title) } span.meta { "in the words of pack " (pack) } }
            div.blocks { @for it in &card.blocks { (block(it)) } }
        }
    }
}

fn block(block: &Block) -> Markup {
    match block {
        Block::Text { text } => html! { p { (text) } },
        Block::Facts { facts: list } => facts(
            list.iter()
                .map(|fact| (fact.label.as_str(), plain(&fact.value))),
        ),
        Block::Table {
            title,
            columns,
            rows,
        } => figure("half", title, Some(table(title, columns, rows))),
        Block::Intervals {
            title,
            intervals,
            marks,
        } => figure("wide", title, intervals::plot(intervals, marks)),
        Block::Lines {
            title,
            x_label,
            y_label,
            series,
        } => figure("half", title, lines::plot(x_label, y_label, series)),
        Block::Unknown => Markup::default(),
    }
}

fn figure(width: &str, title: &str, content: Option<Markup>) -> Markup {
    html! {
        figure class=(width) {
            figcaption { (title) }
            (content.unwrap_or_else(|| html! { p.quiet { "There is nothing to plot yet." } }))
        }
    }
}

fn table(title: &str, columns: &[String], rows: &[Vec<String>]) -> Markup {
    let holds_numbers = |column: usize| {
        rows.iter()
            .any(|row| row.get(column).is_some_and(|it| it.parse::<f64>().is_ok()))
    };
    let numeric: Vec<bool> = (0..columns.len()).map(holds_numbers).collect();
    html! {
        div.scrolls tabindex="0" role="group" aria-label=(title) {
            table {
                thead {
                    tr {
                        @for (column, numeric) in columns.iter().zip(&numeric) {
                            th.number[*numeric] { (column) }
                        }
                    }
                }
                tbody {
                    @for row in rows {
                        tr {
                            @for (index, (cell, column)) in row.iter().zip(columns).enumerate() {
                                td.number[numeric[index]] data-column=(column) { (cell) }
                            }
                        }
                    }
                }
            }
        }
    }
}

/// The short line by which a legend names the `index`th mark or series. `kind` is its class.
fn swatch(kind: &str, index: usize) -> Markup {
    html! {
        svg.swatch width="26" height="12" aria-hidden="true" {
            line class={ (kind) " n" (index) } x2="26" y1="6" y2="6" {}
        }
    }
}
