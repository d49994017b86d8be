//! The data that a pack can display. The host renders it; a pack never supplies markup.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Object;

/// The reply of the `view` export: what a pack shows about a goal.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct View {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub lanes: Vec<Lane>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub card: Option<Card>,
    /// Fields for the handoff packet.
    #[serde(skip_serializing_if = "Object::is_empty")]
    pub handoff: Object,
}

/// A named group of items, such as the runs in one state.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Lane {
    pub name: String,
    /// How many are in the lane; `items` may name only the first.
    pub count: u64,
    #[serde(default)]
    pub items: Vec<String>,
}

/// A titled list of blocks for people to read.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Card {
    pub title: String,
    #[serde(default)]
    pub blocks: Vec<Block>,
}

/// One element of a card: text, facts, a table or a plot.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Block {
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
    /// Intervals on one axis, with reference marks.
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
    /// A block from a newer SDK. It is left out.
    #[serde(other)]
    Unknown,
}

/// A labelled value.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Fact {
    pub label: String,
    pub value: String,
}

/// An estimate with its lower and upper bounds.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Interval {
    pub label: String,
    pub estimate: f64,
    pub low: f64,
    pub high: f64,
    #[serde(default)]
    pub note: String,
}

/// A labelled reference value on an axis.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Mark {
    pub label: String,
    pub value: f64,
}

/// One labelled curve in a line plot.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Series {
    pub label: String,
    /// `[x, y]` pairs.
    pub points: Vec<[f64; 2]>,
}
