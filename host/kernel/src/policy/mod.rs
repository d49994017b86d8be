//! The policy: one pure function from a pack's proposals to changes, or to one denial.

mod authority;
mod clearance;
mod grants;
mod outside;
mod state;
#[cfg(test)]
mod tests;

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

pub use authority::{ActionVerdict, check_enabled, check_may_work, explain};
pub use clearance::{Call, Cleared};
pub use outside::{authorise, preflight_failed};

use crate::gate::Gate;
use crate::intent::{Content, Intent};
use crate::pack::limits::Limit;
use crate::pack::manifest::{Collection, Manifest};
use crate::pack::proposal::{Effect, Proposal, ResultReport, RowDeletion};
use crate::pack::rows::Row;
use crate::provider::Readiness;
use crate::quota::QuotaUse;
use crate::registry::{Authority, Registry};
use crate::todo::{Board, Todo, TodoStatus};
use crate::{EffectRef, GoalId, Result, TodoId, TurnId, safety};

/// The pack that makes the proposals, and the registry and goal that they are checked against.
#[derive(Clone, Copy)]
pub struct Proposer<'a> {
    pub manifest: &'a Manifest,
    pub registry: &'a Registry,
    /// None when rows go to the caller's own file, under the project-wide entry.
    pub goal_id: Option<&'a GoalId>,
}

/// The state that the policy reads. A missing fact can only cause a denial.
#[derive(Clone, Debug, Default)]
pub struct Facts {
    pub store_id: String,
    pub board: Board,
    pub quota: QuotaUse,
    /// The turn that the proposals belong to. It already holds a slot.
    pub turn_id: Option<TurnId>,
    pub providers: BTreeMap<String, Readiness>,
    /// The pack's gates in this goal.
    pub gates: Vec<Gate>,
    /// By `effect_ref`: earlier writes with the proposed keys, and those that started named jobs.
    pub intents: BTreeMap<EffectRef, Intent>,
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
    Deletion(RowDeletion),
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
    Repeat(EffectRef),
}

/// A whole reply that the policy admitted. Nothing else can construct one.
#[derive(Clone, Debug, PartialEq)]
pub struct Admitted<'a> {
    manifest: &'a Manifest,
    goal_id: Option<&'a GoalId>,
    changes: Vec<Change>,
}

impl<'a> Admitted<'a> {
    /// The name of the pack that replied.
    pub fn pack(&self) -> &'a str {
        &self.manifest.name
    }

    /// The goal, or `None` when rows go to the caller's own file.
    pub fn goal_id(&self) -> Option<&'a GoalId> {
        self.goal_id
    }

    /// The manifest's collection with this name.
    pub fn collection(&self, name: &str) -> Option<&'a Collection> {
        self.manifest.collection(name)
    }

    /// The changes, in the order proposed.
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

impl<'a> Proposer<'a> {
    /// The registry entry that governs this pack in this goal.
    pub fn authority(self) -> Authority<'a> {
        self.registry.authority(&self.manifest.name, self.goal_id)
    }
}

/// Checks a reply against the registry and the manifest alone.
///
/// [`admit`] does this too. Calling it first avoids gathering facts for a reply that will be denied
/// anyway.
pub fn check_authority(proposer: Proposer<'_>, proposals: &[Proposal]) -> Result<()> {
    if let Some(goal_id) = proposer.goal_id {
        proposer.registry.goal(goal_id)?;
    }
    authority::check_all(&proposer.authority(), proposer.manifest, proposals)
}

/// Admits every proposal, or none.
pub fn admit<'a>(
    proposer: Proposer<'a>,
    facts: &Facts,
    proposals: &[Proposal],
) -> Result<Admitted<'a>> {
    check_authority(proposer, proposals)?;
    // Each proposal is checked against the state that the earlier ones would leave.
    let mut evaluator = Evaluator::new(proposer, facts);
    let changes = proposals.iter().map(|proposal| {
        evaluator
            .evaluate(proposal)
            .map_err(|denial| denial.with("action", &proposal.action))
    });
    let changes = changes.collect::<Result<Vec<_>>>()?;
    check_waiting(&proposer.authority(), &facts.board, &changes)?;
    Ok(Admitted {
        manifest: proposer.manifest,
        goal_id: proposer.goal_id,
        changes,
    })
}

/// The answer to each proposal, for someone who wants to see past the first denial. It admits
/// nothing.
pub fn verdicts(proposer: Proposer<'_>, facts: &Facts, proposals: &[Proposal]) -> Vec<Result<()>> {
    let mut evaluator = Evaluator::new(proposer, facts);
    let verdict = |proposal| {
        check_authority(proposer, std::slice::from_ref(proposal))?;
        evaluator.evaluate(proposal).map(drop)
    };
    proposals.iter().map(verdict).collect()
}

/// Refuses changes that would leave more of the pack's gates or drafts waiting than it may have.
fn check_waiting(authority: &Authority<'_>, board: &Board, changes: &[Change]) -> Result<()> {
    let is_own = |pack: &Option<String>| pack.as_deref() == Some(authority.pack);
    let gates = board.gates.iter().filter(|gate| is_own(&gate.pack));
    let drafts = board
        .todos
        .iter()
        .filter(|todo| is_own(&todo.pack) && todo.status == TodoStatus::Draft);
    // A key that is proposed again names the same gate or draft.
    let mut gates: BTreeSet<_> = gates.map(|gate| gate.key.as_deref()).collect();
    let mut drafts: BTreeSet<_> = drafts
        .map(|todo| todo.key.as_deref().unwrap_or(&todo.todo_id))
        .collect();
    let limits = authority.entry.limits;
    for change in changes {
        let limit = match change {
            Change::NewGate(gate)
                if gates.insert(gate.key.as_deref()) && gates.len() as u64 > limits.open_gates =>
            {
                Limit::OpenGates
            }
            Change::NewDraft(todo)
                if drafts.insert(todo.key.as_deref().unwrap_or_default())
                    && drafts.len() as u64 > limits.open_drafts =>
            {
                Limit::OpenDrafts
            }
            _ => continue,
        };
        return Err(authority.overrun(limit));
    }
    Ok(())
}

struct Evaluator<'a> {
    proposer: Proposer<'a>,
    authority: Authority<'a>,
    facts: Cow<'a, Facts>,
    /// The todos on which earlier proposals open a gate. Those gates have no ids yet.
    gated: Vec<TodoId>,
}

impl<'a> Evaluator<'a> {
    fn new(proposer: Proposer<'a>, facts: &'a Facts) -> Self {
        Self {
            proposer,
            authority: proposer.authority(),
            facts: Cow::Borrowed(facts),
            gated: Vec::new(),
        }
    }

    fn evaluate(&mut self, proposal: &Proposal) -> Result<Change> {
        if !matches!(proposal.effect, Effect::Suggest(_)) {
            self.check_goal_is_open(&proposal.effect)?;
        }
        match &proposal.effect {
            Effect::Suggest(text) => Ok(Change::Suggestion(safety::scrub(text, safety::MAX_PROSE))),
            Effect::PutRow { collection, row } => self.row(collection, row),
            Effect::DeleteRow(deletion) => self.deletion(deletion),
            Effect::RecordResult(report) => state::result(report),
            Effect::OpenGate(request) => self.gate(request),
            Effect::DraftTodo(draft) => self.draft(draft),
            Effect::MoveTodo(step) => self.move_todo(step),
            Effect::CallProvider(call) => self.provider_call(&proposal.action, call),
            Effect::Other { kind } => Err(authority::unknown_effect(&self.authority, kind)),
        }
    }
}
