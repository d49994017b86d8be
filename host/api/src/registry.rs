//! Checking the registry, comparing it with another, and accepting what it asks for.

use std::collections::BTreeMap;

use clap::Args;
use loopx_kernel::registry::Widening;
use loopx_kernel::{Code, Error};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::RowChanges;

verbs! {
    "registry check": CheckRegistry -> RegistryReport, Shell, fails by RegistryReport::failure;
    "registry diff": DiffRegistry -> RegistryDiff, Shell;
    "registry accept": AcceptRegistry -> RegistryAccepted, Owner;
}

/// List every mistake in the registry. It needs no installs, and changes nothing.
#[derive(Clone, Debug, Args, Deserialize, JsonSchema)]
pub struct CheckRegistry {}

/// Say what the registry would allow that is not allowed now, and the reverse.
#[derive(Clone, Debug, Args, Deserialize, JsonSchema)]
pub struct DiffRegistry {
    /// Compare with this file or git revision [default: what the owner has accepted].
    #[arg(long, value_name = "FILE|REVISION")]
    pub against: Option<String>,
}

/// Put into force what is held: the registry's widenings, its packs and the store (owner).
#[derive(Clone, Debug, Args, Deserialize, JsonSchema)]
pub struct AcceptRegistry {}

/// What `registry check` found.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct RegistryReport {
    /// The registry's path.
    pub file: String,
    /// By line.
    pub problems: Vec<RegistryProblem>,
}

/// One mistake in the registry.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct RegistryProblem {
    pub line: usize,
    pub message: String,
    pub hint: String,
}

impl RegistryReport {
    fn failure(&self) -> Option<Error> {
        let (first, count) = (self.problems.first()?, self.problems.len());
        let message = format!(
            "{} has {count} mistake(s), the first on line {}",
            self.file, first.line
        );
        Some(
            Error::new(Code::RegistryInvalid, message, "Follow the hint of each.")
                .with("line", first.line),
        )
    }
}

/// How the registry differs from another in what it allows.
#[derive(Clone, Debug, Default, PartialEq, Serialize, JsonSchema)]
pub struct RegistryDiff {
    /// What it allows, and the other does not.
    pub widened: Vec<Widening>,
    /// What the other allows, and it does not.
    pub narrowed: Vec<Widening>,
    /// The commands and grants in a store that this user neither made nor accepted.
    pub inherited: Vec<String>,
    /// Why something is held, if anything is.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub held_because: Option<String>,
}

impl RegistryDiff {
    /// The differences as Markdown lists. Empty if there are none.
    pub fn to_markdown(&self) -> String {
        let line = |change: &Widening| format!("{} ({})", change.text, change.field);
        let sections = [
            ("Newly allowed", self.widened.iter().map(line).collect()),
            (
                "No longer allowed",
                self.narrowed.iter().map(line).collect(),
            ),
            ("In a store that you did not make", self.inherited.clone()),
        ];
        let mut parts = Vec::from_iter(
            self.held_because
                .iter()
                .map(|why| format!("Held, because {why}.\n")),
        );
        for (title, lines) in sections.into_iter().filter(|(_, lines)| !lines.is_empty()) {
            let items: String = lines
                .iter()
                .map(|line| format!("- {}\n", loopx_kernel::markdown::inline(line)))
                .collect();
            parts.push(format!("{title}:\n\n{items}"));
        }
        parts.join("\n")
    }
}

/// What the owner accepted.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct RegistryAccepted {
    pub accepted: RegistryDiff,
    /// By pack: what its changed pin did to its rows.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub rows: BTreeMap<String, RowChanges>,
}

impl RegistryAccepted {
    /// All of it as Markdown. Empty if nothing was held.
    pub fn to_markdown(&self) -> String {
        let of_pack = |(pack, rows): (&String, &RowChanges)| {
            format!(
                "\nPack {pack} changes its component.\n{}",
                rows.to_markdown()
            )
        };
        self.accepted.to_markdown() + &self.rows.iter().map(of_pack).collect::<String>()
    }
}
