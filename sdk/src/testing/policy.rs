//! The host's policy: admits a whole reply, or denies it.

use super::imports::State;
use super::{denial, writes};
use crate::action::Effect;
use crate::effects::GateRequest;
use crate::records::{Gate, GateStatus};
use crate::{Action, Autonomy, Context, Contract, Proposal, Result};

/// The state after a reply's proposals. `cx` is what the pack was told.
pub(super) fn admit(
    before: &State,
    cx: &Context,
    actions: &[Action],
    proposals: &[Proposal],
) -> Result<State> {
    check_authority(&cx.contract, actions, proposals)?;
    let mut admission = Admission {
        cx,
        before,
        after: before.clone(),
        wrote: false,
    };
    for (index, proposal) in proposals.iter().enumerate() {
        admission.apply(&proposal.effect, &proposals[..index])?;
    }
    let mut state = admission.after;
    // A turn pays for its own writes when it ends.
    state.spent += u32::from(admission.wrote && cx.todo.is_none());
    state.end_waits();
    Ok(state)
}

/// Refuses a pack that is off, or whose autonomy is below `needed`.
pub(super) fn check_autonomy(contract: &Contract, needed: Autonomy) -> Result<()> {
    if !contract.enabled {
        return Err(denial("pack_disabled", "the pack is not enabled"));
    }
    if contract.autonomy < needed {
        let message = format!("the pack needs the autonomy {needed:?} for this");
        return Err(denial("autonomy_too_low", message));
    }
    Ok(())
}

fn check_authority(contract: &Contract, actions: &[Action], proposals: &[Proposal]) -> Result<()> {
    let autonomy = |proposal: &Proposal| match &proposal.effect {
        Effect::Suggest(_) => None,
        Effect::CallProvider(call) if call.operation.is_write() => Some(Autonomy::Delivery),
        _ => Some(Autonomy::Advisory),
    };
    if let Some(needed) = proposals.iter().filter_map(autonomy).max() {
        check_autonomy(contract, needed)?;
    }
    for proposal in proposals.iter().filter(|it| autonomy(it).is_some()) {
        let name = proposal.action;
        let (code, why) = match actions.iter().find(|action| action.name() == name) {
            None => ("action_not_declared", "is not in `Pack::ACTIONS`"),
            Some(_) if !contract.allowed_actions.iter().any(|it| it == name) => {
                ("action_not_allowed", "is not in `allowed_actions`")
            }
            Some(action) if !action.declares(&proposal.effect) => {
                ("effect_not_declared", "does not declare this effect")
            }
            Some(_) => continue,
        };
        return Err(denial(code, format!("action `{name}` {why}")));
    }
    Ok(())
}

/// The gates that these proposals ask for.
pub(super) fn gate_requests(proposals: &[Proposal]) -> impl Iterator<Item = &GateRequest> {
    proposals
        .iter()
        .filter_map(|proposal| match &proposal.effect {
            Effect::OpenGate(request) => Some(request),
            _ => None,
        })
}

/// One reply on its way in.
pub(super) struct Admission<'a> {
    pub cx: &'a Context,
    /// A proposal can name only the todos, gates and jobs that existed before its reply.
    pub before: &'a State,
    pub after: State,
    /// Whether the reply has a provider write that is no repeat.
    pub wrote: bool,
}

impl Admission<'_> {
    fn apply(&mut self, effect: &Effect, earlier: &[Proposal]) -> Result<()> {
        match effect {
            Effect::Suggest(_) => {}
            Effect::PutRow(collection, row) => self.after.put_row(collection, row.clone())?,
            Effect::DeleteRow(collection, key) => self.after.delete_row(collection, key)?,
            Effect::RecordResult(report) => self.after.results.push(report.clone()),
            Effect::OpenGate(request) => self.open_gate(request)?,
            Effect::DraftTodo(draft) => self.draft_todo(draft)?,
            Effect::MoveTodo(proposed) => self.move_todo(proposed, earlier)?,
            Effect::CallProvider(call) => self.call_provider(call)?,
        }
        Ok(())
    }

    /// The todo of the turn that the reply belongs to.
    pub fn turn_todo(&self) -> Option<&str> {
        self.cx.todo.as_ref().map(|todo| todo.todo_id.as_str())
    }

    fn open_gate(&mut self, request: &GateRequest) -> Result<()> {
        check_key(&request.key)?;
        if let Some(todo_id) = &request.todo_id {
            self.unfinished_todo(todo_id)?;
        }
        let grant = request.grant.as_ref();
        let grant = grant
            .map(|asked| writes::grant(asked, self.cx, self.before))
            .transpose()?;
        let is_same = |gate: &Gate| gate.key == request.key && gate.status == GateStatus::Open;
        if !self.after.gates.iter().any(is_same) {
            let gate = Gate {
                key: request.key.clone(),
                question: request.question.clone(),
                todo_id: request.todo_id.clone(),
                grant,
                ..Gate::default()
            };
            self.after.add_gate(gate, &self.cx.now);
        }
        Ok(())
    }
}

/// Refuses a key that the host would not store.
pub(super) fn check_key(key: &str) -> Result<()> {
    if (1..=200).contains(&key.chars().count()) && !key.contains(char::is_control) {
        return Ok(());
    }
    let message = format!("the key {key:?} is not one line of 1 to 200 characters");
    Err(denial("schema_invalid", message))
}
