//! The steps of a turn's life, from admission to closeout.

use super::candidate::Candidate;
use super::changes::{ChangeState, WorkspaceKind};
use super::{Executor, Phase, ResultKind, Slot, Turn};
use crate::todo::Todo;
use crate::{AgentId, Time, TurnId};

impl Turn {
    /// A turn that was just admitted. It holds a reserved slot.
    pub fn new(
        turn_id: TurnId,
        todo: &Todo,
        agent_id: AgentId,
        executor: Executor,
        now: Time,
    ) -> Self {
        Self {
            turn_id,
            goal_id: todo.goal_id.clone(),
            todo_id: todo.todo_id.clone(),
            agent_id,
            executor,
            started_at: now,
            completed_phases: Vec::new(),
            result_kind: None,
            summary: String::new(),
            slot: Slot::Reserved,
            finished_at: None,
            receipt: None,
            candidate: None,
            validation_status: None,
            evidence_files: Vec::new(),
            changes: None,
            next_todo_id: None,
        }
    }

    /// The first phase that is not done, if any.
    pub fn next_phase(&self) -> Option<Phase> {
        Phase::ALL.get(self.completed_phases.len()).copied()
    }

    /// Marks the next phase as done. From the writeback on, the verdict is the turn's result.
    pub fn complete_phase(&mut self, now: Time) {
        let Some(phase) = self.next_phase() else {
            return;
        };
        self.completed_phases.push(phase);
        if phase >= Phase::DurableWriteback {
            self.result_kind = self.candidate.as_ref().map(|verdict| verdict.result_kind);
            self.summary = self.verdict().summary;
        }
        if phase == Phase::Closeout {
            self.finished_at = Some(now);
        }
    }

    /// Records that the next phase failed. The turn keeps its slot and work, and can be resumed.
    ///
    /// Before the writeback phase, this changes nothing and returns false.
    pub fn stall(&mut self, summary: String) -> bool {
        let kind = match self.next_phase() {
            None | Some(Phase::HostExecute | Phase::TypedResult | Phase::Validation) => {
                return false;
            }
            Some(Phase::DurableWriteback) => ResultKind::WritebackFailed,
            Some(Phase::QuotaSpend) => ResultKind::QuotaSpendFailed,
            Some(Phase::SchedulerApply | Phase::SchedulerAck | Phase::Closeout) => {
                ResultKind::TerminalCloseoutFailed
            }
        };
        (self.result_kind, self.summary) = (Some(kind), summary);
        true
    }

    /// Whether its changes are in the project. None if it has no change set.
    pub fn change_state(&self) -> Option<ChangeState> {
        self.changes.as_ref().map(|changes| changes.state)
    }

    /// Whether its executor worked in the project itself.
    pub fn ran_in_place(&self) -> bool {
        self.changes
            .as_ref()
            .is_some_and(|changes| changes.workspace == Some(WorkspaceKind::InPlace))
    }

    /// Records how far its changes have come.
    pub fn set_change_state(&mut self, state: ChangeState) {
        if let Some(changes) = &mut self.changes {
            changes.state = state;
        }
    }

    /// Replaces a verdict that was written back, because its changes could not be applied.
    pub fn withdraw_verdict(&mut self, failure: Candidate) {
        (self.result_kind, self.summary) = (Some(failure.result_kind), failure.summary.clone());
        self.candidate = Some(failure);
    }

    /// Spends or frees the slot. Validated work costs one. So does a turn that did not fail, if it
    /// wrote to a provider.
    pub fn settle_slot(&mut self, wrote_to_provider: bool) {
        let kind = self.verdict().result_kind;
        let spends = kind.is_validated() || (wrote_to_provider && !kind.is_failure());
        self.slot = if spends { Slot::Spent } else { Slot::Released };
    }
}
