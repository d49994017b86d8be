//! Opening gates, and the owner's decisions on them.

use loopx_api::{
    ApproveGate, GateList, GateReply, GateView, ListGates, OpenGate, RejectGate, RevokeGate,
};
use loopx_kernel::gate::Gate;
use loopx_kernel::intent::{Intent, IntentState, Receipt};
use loopx_kernel::names::name_of;
use loopx_kernel::private_text::Slot;
use loopx_kernel::{GateId, GoalId, Result};

use crate::context::RequestContext;
use crate::goals::Goals;
use crate::outside::dispatch::Dispatcher;
use crate::registry::source::RegistrySource;
use crate::storage::Storage;
use crate::texts::whole_gate;
use crate::todos::records::ask_owner;

/// Carries out the `gate` verbs.
pub struct Gates<'a> {
    pub(crate) context: &'a RequestContext<'a>,
    pub(crate) registry: &'a RegistrySource<'a>,
    pub(crate) storage: &'a Storage<'a>,
    pub(crate) goals: &'a Goals<'a>,
    pub(crate) dispatcher: &'a Dispatcher<'a>,
}

handles!(Gates: OpenGate => open, ListGates => list, ApproveGate => approve, RejectGate => reject,
    RevokeGate => revoke);

impl Gates<'_> {
    fn open(&self, request: OpenGate) -> Result<GateReply> {
        let OpenGate {
            todo_id, goal_id, ..
        } = &request;
        let question = self.registry.private_text("question", &request.question)?;
        let goal = match todo_id {
            Some(todo_id) => self.goals.todo_and_goal(todo_id, goal_id.as_ref())?.1,
            None => self.goals.goal(goal_id.as_ref())?,
        };
        let gate = self.storage.write(|tx| {
            let board = tx.front(&goal.id, self.context.now(), todo_id.as_ref())?;
            ask_owner(
                self.context,
                tx,
                &board,
                todo_id.as_ref(),
                &question,
                &self.context.actor().name(),
            )
        })?;
        self.gate_view(gate).map(|gate| GateReply { gate })
    }

    fn list(&self, ListGates { goal_id, decided }: ListGates) -> Result<GateList> {
        let (goal, store) = (self.goals.goal(goal_id.as_ref())?, self.storage.store()?);
        let gates = [store.live(&goal.id)?, store.ended(&goal.id, decided)?].concat();
        let gates = gates
            .into_iter()
            .map(|gate| self.gate_view(gate))
            .collect::<Result<_>>()?;
        Ok(GateList { gates })
    }

    fn approve(&self, request: ApproveGate) -> Result<GateReply> {
        self.decide(&request.gate_id, request.goal_id, true, request.note)
    }

    fn reject(&self, request: RejectGate) -> Result<GateReply> {
        self.decide(&request.gate_id, request.goal_id, false, request.note)
    }

    fn revoke(&self, RevokeGate { gate_id, goal_id }: RevokeGate) -> Result<GateReply> {
        self.goals.goal_of(
            &self.storage.store()?.get::<Gate>(&gate_id)?,
            goal_id.as_ref(),
        )?;
        let gate = self.storage.write(|tx| {
            let mut gate: Gate = tx.get(&gate_id)?;
            let terms = gate.terms().unwrap_or_default();
            gate.revoke(
                self.context
                    .confirm(&format!("End the grant of {gate_id} for good. {terms}"))?,
            )?;
            self.storage.store_ended_grant(tx, &gate)?;
            tx.log(&self.context.entry(
                Some(&gate.goal_id),
                "gate",
                format!("{gate_id} was revoked"),
            ))?;
            for mut write in tx.live::<Intent>(&gate.goal_id)? {
                let Receipt {
                    effect_ref,
                    state,
                    job_state,
                    ..
                } = write.receipt.clone();
                match state {
                    _ if write.receipt.gate_id != gate_id => {}
                    IntentState::Pending => {
                        self.dispatcher
                            .cancel(tx, &mut write, "the owner revoked its grant")?
                    }
                    _ if job_state.is_some() => self.context.warn(format!(
                        "job {effect_ref} goes on; `loopx job stop --job-id {effect_ref}` ends it"
                    )),
                    _ => self
                        .context
                        .warn(format!("{effect_ref} may have left already")),
                }
            }
            tx.get(&gate_id)
        })?;
        self.gate_view(gate).map(|gate| GateReply { gate })
    }

    /// The gate, with its grant's terms and whether they still hold.
    pub fn gate_view(&self, gate: Gate) -> Result<GateView> {
        Ok(GateView {
            terms: gate.terms(),
            void: self.why_void(&gate)?,
            gate: whole_gate(self.storage.store()?, gate)?,
        })
    }

    fn why_void(&self, gate: &Gate) -> Result<Option<String>> {
        let (Some(grant), Some(pack), registry) =
            (&gate.grant, &gate.pack, self.registry.current()?)
        else {
            return Ok(None);
        };
        let pack_digest = registry.authority(pack, Some(&gate.goal_id)).digest();
        let provider_digest = registry.provider_digest(&grant.provider);
        Ok(gate.void(
            &pack_digest,
            provider_digest.as_deref(),
            &self.storage.front(&gate.goal_id, gate.todo_id.as_ref())?,
        ))
    }

    fn decide(
        &self,
        gate_id: &GateId,
        goal_id: Option<GoalId>,
        approve: bool,
        note: Option<String>,
    ) -> Result<GateReply> {
        self.goals.goal_of(
            &self.storage.store()?.get::<Gate>(gate_id)?,
            goal_id.as_ref(),
        )?;
        let note = note
            .map(|note| self.registry.private_text("note", &note))
            .transpose()?;
        let gate = self.storage.write(|tx| {
            let mut gate: Gate = tx.get(gate_id)?;
            let verb = if approve { "approve" } else { "reject" };
            let grants = gate.terms().map_or(String::new(), |terms| {
                format!("\nApproval grants this: {terms}")
            });
            let shown = whole_gate(tx, gate.clone())?;
            let terms = format!(
                "You are about to {verb} {gate_id}. {} asks: {}{grants}",
                shown.opened_by, shown.question
            );
            let owner = self.context.confirm_about(&terms, &shown)?;
            gate.decide(
                owner,
                approve,
                note.as_ref().map(|note| note.title.clone()),
                self.context.now(),
            )?;
            if let Some(why) = self.why_void(&gate)?.filter(|_| approve) {
                self.context.warn(format!(
                    "{gate_id} grants nothing, because {why}; the pack has to ask again"
                ));
            }
            let board = tx.front(&gate.goal_id, self.context.now(), None)?;
            board
                .goal_after(&gate)
                .iter()
                .try_for_each(|goal| tx.put(goal))?;
            let todos = board.todos_after(&gate);
            todos.iter().try_for_each(|todo| tx.put(todo))?;
            if let Some(note) = &note {
                let mut slots = todos
                    .iter()
                    .map(|todo| Slot::Note(&todo.todo_id))
                    .chain([Slot::Decision(gate_id)]);
                slots.try_for_each(|slot| tx.put(&note.in_slot(slot)))?;
            }
            tx.put(&gate)?;
            let summary = format!(
                "{gate_id} was {}{}",
                name_of(&gate.status),
                grants.replace('\n', ". ")
            );
            tx.log(&self.context.entry(Some(&gate.goal_id), "gate", summary))?;
            Ok(gate)
        })?;
        self.gate_view(gate).map(|gate| GateReply { gate })
    }
}
