//! The policy: one pure function from a pack's proposals to changes, or to one denial.

mod authority;
mod clearance;
mod grants;
mod outside;
mod state;
#[cfg(test)]
mod tests;

use std::borrow::Cow;
use std::collections::BTreeMap;

pub use authority::{ActionVerdict, check_enabled, check_may_work, explain};
pub use clearance::{Call, Cleared};
pub use outside::{authorise, preflight_failed};

use crate::gate::Gate;
use crate::intent::{Content, Intent};
use crate::pack::manifest::{Collection, Manifest};
use crate::pack::proposal::{Effect, Proposal, ResultReport};
use crate::pack::rows::Row;
use crate::provider::Readiness;
use crate::quota::QuotaUse;
use crate::registry::{Authority, Registry};
use crate::todo::{Board, Todo};
use crate::{Result, safety};

/// Whose proposals are judged, and under which registry.
#[derive(Clone, Copy)]
pub struct Case<'a> {
    pub manifest: &'a Manifest,
    pub registry: &'a Registry,
    /// None when rows go to the caller's own file, under the project-wide entry.
    pub goal_id: Option<&'a str>,
}

/// What the host knows of the world. A fact that is left out can only deny.
#[derive(Clone, Debug, Default)]
pub struct Facts {
    pub store_id: String,
    pub board: Board,
    pub quota: QuotaUse,
    /// The turn that the proposals belong to. It already holds a slot.
    pub turn_id: Option<String>,
    pub providers: BTreeMap<String, Readiness>,
    /// The pack's gates in this goal.
    pub gates: Vec<Gate>,
    /// By `effect_ref`: earlier writes under the proposed keys, and those that started the jobs named.
    pub intents: BTreeMap<String, Intent>,
    /// By file handle.
    pub contents: BTreeMap<u32, Content>,
}

/// One admitted effect. Gates and todos that are new get their ids from the store.
#[derive(Clone, Debug, PartialEq)]
pub enum Change {
    Suggestion(String),
    Row {
        collection: String,
        row: Row,
    },
    Result(ResultReport),
    NewGate(Gate),
    NewDraft(Todo),
    Moved(Todo),
    Read {
        key: String,
        call: Cleared,
    },
    /// Reserves one use of the grant that its receipt names.
    Write(Intent),
    /// A write that was admitted before, by `effect_ref`. It uses up nothing.
    Repeat(String),
}

/// A whole reply that the policy admitted. Nothing else can construct one.
#[derive(Clone, Debug, PartialEq)]
pub struct Admitted<'a> {
    manifest: &'a Manifest,
    goal_id: Option<&'a str>,
    changes: Vec<Change>,
}

impl<'a> Admitted<'a> {
    pub fn pack(&self) -> &'a str {
        &self.manifest.name
    }

    pub fn goal_id(&self) -> Option<&'a str> {
        self.goal_id
    }

    pub fn collection(&self, name: &str) -> Option<&'a Collection> {
        self.manifest.collection(name)
    }

    pub fn changes(&self) -> &[Change] {
        &self.changes
    }

    /// The writes that this reply adds.
    pub fn new_writes(&self) -> impl Iterator<Item = &Intent> {
        self.changes.iter().filter_map(|change| match change {
            Change::Write(intent) => Some(intent),
            _ => None,
        })
    }
}

impl<'a> Case<'a> {
    pub fn authority(self) -> Authority<'a> {
        self.registry.authority(&self.manifest.name, self.goal_id)
    }
}

/// What the registry alone says to a reply. [`admit`] starts with this; a caller that asks first
/// need not gather facts, or probe a provider, for a reply that is bound to be denied.
pub fn check_authority(case: Case<'_>, proposals: &[Proposal]) -> Result<()> {
    if let Some(goal_id) = case.goal_id {
        case.registry.goal(goal_id)?;
    }
    authority::check_all(&case.authority(), case.manifest, proposals)
}

/// Admits every proposal, or none.
pub fn admit<'a>(case: Case<'a>, facts: &Facts, proposals: &[Proposal]) -> Result<Admitted<'a>> {
    check_authority(case, proposals)?;
    // Each proposal is judged on the world as the ones before it would leave it.
    let mut judge = Judge::new(case, facts);
    let changes = proposals.iter().map(|proposal| {
        judge
            .judge(proposal)
            .map_err(|denial| denial.with("action", &proposal.action))
    });
    Ok(Admitted {
        manifest: case.manifest,
        goal_id: case.goal_id,
        changes: changes.collect::<Result<_>>()?,
    })
}

struct Judge<'a> {
    case: Case<'a>,
    authority: Authority<'a>,
    facts: Cow<'a, Facts>,
    /// The todos on which earlier proposals open a gate. Those gates have no ids yet.
    gated: Vec<String>,
}

impl<'a> Judge<'a> {
    fn new(case: Case<'a>, facts: &'a Facts) -> Self {
        Self {
            case,
            authority: case.authority(),
            facts: Cow::Borrowed(facts),
            gated: Vec::new(),
        }
    }

    fn judge(&mut self, proposal: &Proposal) -> Result<Change> {
        if !matches!(proposal.effect, Effect::Suggest(_)) {
            self.check_goal_is_open(&proposal.effect)?;
        }
        match &proposal.effect {
            Effect::Suggest(text) => Ok(Change::Suggestion(safety::scrub(text, safety::MAX_PROSE))),
            Effect::PutRow { collection, row } => self.row(collection, row),
            Effect::RecordResult(report) => state::result(report),
            Effect::OpenGate(request) => self.gate(request),
            Effect::DraftTodo(draft) => self.draft(draft),
            Effect::MoveTodo(step) => self.move_todo(step),
            Effect::CallProvider(call) => self.provider_call(&proposal.action, call),
            Effect::Other { kind } => Err(authority::unknown_effect(&self.authority, kind)),
        }
    }
}
