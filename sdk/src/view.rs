//! Lanes and cards. The host draws them in the terminal and the dashboard; they are never markup.
//!
//! ```
//! use loopx_sdk::prelude::*;
//! use loopx_sdk::view::{Interval, Mark};
//!
//! let gain = Interval::new("wide", 0.02, 0.01, 0.03);
//! let card = Card::new("Wide model")
//!     .text("Better than the baseline.")
//!     .fact("Seeds", 5)
//!     .intervals("Gain in AUC", [gain], [Mark::new("no effect", 0.0)]);
//! let lane = Lane::new("holdout", 1).items(["wide"]);
//! let view = View::new().lane(lane).card(card).handoff("best", "wide");
//! assert_eq!(json!(view)["card"]["blocks"][2]["type"], "intervals");
//! ```

use std::fmt::Display;

use serde::Serialize;

use crate::{Object, Value};

/// What a pack shows of a goal.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[must_use]
#[non_exhaustive]
pub struct View {
    /// The stages of the pack's work, in order.
    pub lanes: Vec<Lane>,
    /// What matters most now.
    pub card: Option<Card>,
    /// Fields for the handoff packet.
    pub handoff: Object,
}

impl View {
    /// A view that shows nothing.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a lane.
    #[inline(never)]
    pub fn lane(mut self, lane: Lane) -> Self {
        self.lanes.push(lane);
        self
    }

    /// Sets the card.
    #[inline(never)]
    pub fn card(self, card: Card) -> Self {
        Self {
            card: Some(card),
            ..self
        }
    }

    /// Adds a field to the handoff packet.
    #[inline(never)]
    pub fn handoff(mut self, name: impl Into<String>, value: impl Into<Value>) -> Self {
        self.handoff.insert(name.into(), value.into());
        self
    }
}

/// One stage of a pack's work.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[must_use]
#[non_exhaustive]
pub struct Lane {
    /// The stage.
    pub name: String,
    /// How many things are in it.
    pub count: u64,
    /// The first few of them.
    pub items: Vec<String>,
}

impl Lane {
    /// A lane with `count` things in it.
    pub fn new(name: impl Into<String>, count: u64) -> Self {
        Self {
            name: name.into(),
            count,
            items: Vec::new(),
        }
    }

    /// Names some of them.
    pub fn items(self, items: impl IntoIterator<Item = impl Display>) -> Self {
        Self {
            items: strings(items),
            ..self
        }
    }
}

/// A title and blocks, from top to bottom.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[must_use]
pub struct Card {
    title: String,
    blocks: Vec<Block>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Block {
    Text {
        text: String,
    },
    Facts {
        facts: Vec<Fact>,
    },
    Table {
        title: String,
        columns: Vec<String>,
        rows: Vec<Vec<String>>,
    },
    Intervals {
        title: String,
        intervals: Vec<Interval>,
        marks: Vec<Mark>,
    },
    Lines {
        title: String,
        x_label: String,
        y_label: String,
        series: Vec<Series>,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize)]
struct Fact {
    label: String,
    value: String,
}

impl Card {
    /// A card with no blocks yet.
    #[inline(never)]
    pub fn new(title: impl Into<String>) -> Self {
        Self {
            title: title.into(),
            blocks: Vec::new(),
        }
    }

    /// Adds a paragraph.
    #[inline(never)]
    pub fn text(self, text: impl Into<String>) -> Self {
        self.block(Block::Text { text: text.into() })
    }

    /// Adds a labelled value. Facts in a row form one block.
    pub fn fact(self, label: impl AsRef<str>, value: impl Display) -> Self {
        self.push_fact(label.as_ref(), &value)
    }

    /// Adds a table.
    pub fn table(
        self,
        title: impl Into<String>,
        columns: impl IntoIterator<Item = impl Display>,
        rows: impl IntoIterator<Item = impl IntoIterator<Item = impl Display>>,
    ) -> Self {
        let rows = rows.into_iter().map(strings).collect();
        self.block(Block::Table {
            title: title.into(),
            columns: strings(columns),
            rows,
        })
    }

    /// Draws intervals on one axis, with reference marks. An interval that is not finite cannot be
    /// drawn, and follows as a fact; such a mark is left out.
    pub fn intervals(
        mut self,
        title: impl Into<String>,
        intervals: impl IntoIterator<Item = Interval>,
        marks: impl IntoIterator<Item = Mark>,
    ) -> Self {
        let is_finite = |it: &Interval| {
            [it.estimate, it.low, it.high]
                .iter()
                .all(|number| number.is_finite())
        };
        let (drawn, others): (Vec<_>, Vec<_>) = intervals.into_iter().partition(is_finite);
        let marks: Vec<_> = marks
            .into_iter()
            .filter(|mark| mark.value.is_finite())
            .collect();
        if !drawn.is_empty() {
            self = self.block(Block::Intervals {
                title: title.into(),
                intervals: drawn,
                marks,
            });
        }
        others.into_iter().fold(self, |card, it| {
            let value = format!("{} [{}, {}] {}", it.estimate, it.low, it.high, it.note);
            card.push_fact(&it.label, &value.trim_end())
        })
    }

    /// Draws a line for each series.
    pub fn lines(
        self,
        title: impl Into<String>,
        x_label: &str,
        y_label: &str,
        series: impl IntoIterator<Item = Series>,
    ) -> Self {
        let (title, series) = (title.into(), series.into_iter().collect());
        self.block(Block::Lines {
            title,
            x_label: x_label.into(),
            y_label: y_label.into(),
            series,
        })
    }

    #[inline(never)]
    fn push_fact(mut self, label: &str, value: &dyn Display) -> Self {
        let fact = Fact {
            label: label.into(),
            value: value.to_string(),
        };
        if let Some(Block::Facts { facts }) = self.blocks.last_mut() {
            facts.push(fact);
            return self;
        }
        self.block(Block::Facts { facts: vec![fact] })
    }

    #[inline(never)]
    fn block(mut self, block: Block) -> Self {
        self.blocks.push(block);
        self
    }
}

#[inline(never)]
fn strings(items: impl IntoIterator<Item = impl Display>) -> Vec<String> {
    items.into_iter().map(|item| item.to_string()).collect()
}

/// An estimate and its range, for [`Card::intervals`].
#[derive(Clone, Debug, PartialEq, Serialize)]
#[must_use]
pub struct Interval {
    label: String,
    estimate: f64,
    low: f64,
    high: f64,
    note: String,
}

impl Interval {
    /// An interval from `low` to `high`.
    pub fn new(label: impl Into<String>, estimate: f64, low: f64, high: f64) -> Self {
        Self {
            label: label.into(),
            estimate,
            low,
            high,
            note: String::new(),
        }
    }

    /// Adds a few words beside it.
    pub fn note(self, note: impl Into<String>) -> Self {
        Self {
            note: note.into(),
            ..self
        }
    }
}

/// A reference value, for [`Card::intervals`].
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Mark {
    label: String,
    value: f64,
}

impl Mark {
    /// A mark at `value`.
    pub fn new(label: impl Into<String>, value: f64) -> Self {
        Self {
            label: label.into(),
            value,
        }
    }
}

/// One line, for [`Card::lines`].
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Series {
    label: String,
    points: Vec<[f64; 2]>,
}

impl Series {
    /// A line through `[x, y]` points. Those that are not finite are left out.
    pub fn new(label: impl Into<String>, points: impl IntoIterator<Item = [f64; 2]>) -> Self {
        let points = points
            .into_iter()
            .filter(|[x, y]| x.is_finite() && y.is_finite())
            .collect();
        Self {
            label: label.into(),
            points,
        }
    }
}
