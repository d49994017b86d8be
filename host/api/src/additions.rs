//! What adding a pack changes.

use schemars::JsonSchema;
use serde::Serialize;

use crate::{RowChanges, Setup};

/// A Markdown list under a title. Empty if there are no items.
pub(crate) fn titled_list(title: &str, items: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let lines: String = items
        .into_iter()
        .map(|it| format!("- {}\n", it.as_ref()))
        .collect();
    if lines.is_empty() {
        lines
    } else {
        format!("{title}:\n{lines}")
    }
}

/// A pack that was added, or would be.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct AddedPack {
    #[serde(flatten)]
    pub addition: Addition,
    /// Given when another component has had the pack's rows.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rows: Option<RowChanges>,
    #[serde(flatten)]
    pub setup: Setup,
    pub dry_run: bool,
    /// The command line that reaches its commands.
    pub run_as: String,
}

impl AddedPack {
    /// The lines that the owner consents to, below a heading.
    pub fn terms(&self) -> String {
        let rows = self.rows.as_ref().map(RowChanges::to_markdown);
        self.addition.terms() + &rows.unwrap_or_default() + &self.setup.to_markdown()
    }
}

/// How a component relates to what was pinned before.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum AdditionStatus {
    Added,
    Upgraded,
    /// The same bytes were pinned already. Their kept copy is written anew.
    Restored,
    RolledBack,
}

/// A component, and what the owner agrees to by pinning it.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Addition {
    pub status: AdditionStatus,
    pub pack: String,
    pub version: String,
    pub sha256: String,
    /// Whether any entry has it switched on afterwards.
    pub enabled: bool,
    /// The powers that it has and the pinned component lacks; all of them, if this machine has no
    /// copy of the pinned one.
    pub newly_asks_for: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub upgrade: Option<Upgrade>,
}

impl Addition {
    /// What it allows, and how the registry changes, in lines for the owner.
    pub fn terms(&self) -> String {
        let mut text = String::new();
        let mut list = |title: &str, items: &[String]| text += &titled_list(title, items);
        list("It newly asks for", &self.newly_asks_for);
        if let Some(upgrade) = &self.upgrade {
            list("Already allowed, and now wider", &upgrade.widened_actions);
            list("Commands added", &upgrade.commands_added);
            list("Commands removed", &upgrade.commands_removed);
            list(
                "No longer declared, so taken out of the registry",
                &upgrade.dropped,
            );
            list("Put back in the registry", &upgrade.put_back);
            if self.newly_asks_for.is_empty() {
                text += "It asks for nothing new.\n";
            }
            text += "Grants that were approved for the old component are void with this one.\n";
        }
        if self.enabled {
            text += "The registry has it enabled, and it stays so.\n";
        }
        text
    }
}

/// How a component differs from the one that it replaces.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Upgrade {
    /// None if the pinned component does not load. All that the new one asks for then counts as
    /// new.
    pub from_version: Option<String>,
    /// Actions that an entry allows already, and that can do more from now on.
    pub widened_actions: Vec<String>,
    pub commands_added: Vec<String>,
    pub commands_removed: Vec<String>,
    /// Allowed actions and settings that the new component lacks.
    pub dropped: Vec<String>,
    /// For a rollback: the allowed actions and settings that an upgrade had dropped.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub put_back: Vec<String>,
}
