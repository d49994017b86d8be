//! Takes a turn through its missing phases. The caller holds the turn's lock.

use std::borrow::Cow;
use std::path::PathBuf;

use loopx_api::TurnReport;
use loopx_kernel::intent::{Intent, IntentState};
use loopx_kernel::names::name_of;
use loopx_kernel::registry::Goal;
use loopx_kernel::todo::{Board, Todo};
use loopx_kernel::turn::{Phase, ResultKind, Slot, Turn};
use loopx_kernel::{Code, Error, Result, safety};
use loopx_store::{Store, Tx};

use super::prerequisites::Prerequisites;
use super::progress::{LISTING_FILE, STARTED_FILE, TurnProgress, WORKTREE_FILE};
use crate::change_sets::{ChangeSets, MoveLock};
use crate::commands::Commands;
use crate::context::RequestContext;
use crate::crash;
use crate::evidence::Evidence;
use crate::housekeeping::Housekeeping;
use crate::outside::providers::Providers;
use crate::packs::invocation::{Invocation, PackRunner};
use crate::registry::source::RegistrySource;
use crate::storage::Storage;
use crate::todos::records::current;

/// All that a turn needs on its way through the phases.
pub struct TurnEngine<'a> {
    pub(crate) context: &'a RequestContext<'a>,
    pub(crate) registry: &'a RegistrySource<'a>,
    pub(crate) storage: &'a Storage<'a>,
    pub(crate) providers: &'a Providers<'a>,
    pub(crate) commands: &'a Commands<'a>,
    pub(crate) evidence: &'a Evidence<'a>,
    pub(crate) prerequisites: &'a Prerequisites<'a>,
    pub(crate) runner: &'a PackRunner<'a>,
    pub(crate) change_sets: &'a ChangeSets<'a>,
    pub(crate) housekeeping: &'a Housekeeping<'a>,
}

impl TurnEngine<'_> {
    /// A driver for a turn whose lock the caller holds.
    pub(super) fn driver(&self, turn: Turn) -> Result<Driver<'_>> {
        let worktree =
            std::fs::read_to_string(self.context.local().turn_file(&turn.turn_id, WORKTREE_FILE));
        let tree = worktree.map_or_else(|_| self.context.location.root.clone(), Into::into);
        Ok(Driver {
            tree,
            staged: None,
            engine: self,
            progress: self.storage.store()?.get(&turn.turn_id)?,
            turn,
            invocation: None,
        })
    }
}

/// One turn on its way through the phases.
pub(super) struct Driver<'a> {
    pub engine: &'a TurnEngine<'a>,
    pub turn: Turn,
    pub progress: TurnProgress,
    /// The pack's last reply, until the writeback commits it. After a crash the pack is asked
    /// again.
    pub invocation: Option<Invocation<'a>>,
    /// The folder that it works on: the project's, or a git worktree of it.
    pub tree: PathBuf,
    /// From just before the writeback until its files are in the project: the lock, and how many
    /// paths are to be moved.
    pub staged: Option<(MoveLock, usize)>,
}

/// Commits a phase as part of `tx`.
pub(super) fn save_phase(
    engine: &TurnEngine<'_>,
    tx: &Tx<'_>,
    turn: &mut Turn,
    progress: &TurnProgress,
) -> Result<()> {
    let Some(phase) = turn.next_phase() else {
        return Ok(());
    };
    crash::point(&format!("before_{}", name_of(&phase)))?;
    turn.complete_phase(engine.context.now());
    if phase <= Phase::Validation {
        tx.put(progress)?;
    }
    tx.put(turn)?;
    let (kind, summary) = match phase {
        Phase::Closeout => {
            let outcome = turn
                .verdict()
                .result_kind
                .with_summary(&safety::clip(&turn.summary, 100));
            ("turn", format!("on {} ended in {outcome}", turn.todo_id))
        }
        _ => ("turn_phase", format!("finished {}", name_of(&phase))),
    };
    let summary = format!("{} {summary}", turn.turn_id);
    tx.log(&engine.context.entry(Some(&turn.goal_id), kind, summary))
        .map(drop)
}

impl<'a> Driver<'a> {
    pub fn board(&self) -> Result<Board> {
        self.engine
            .storage
            .front(&self.turn.goal_id, Some(&self.turn.todo_id))
    }

    /// The turn's goal. If the registry is broken or no longer has it, the one that admitted the
    /// turn, since the turn must still be able to end.
    pub fn goal(&self) -> Goal {
        let (id, registry) = (&self.turn.goal_id, self.engine.registry.reload());
        let listed = registry
            .ok()
            .and_then(|registry| registry.goal(id).ok().map(Cow::into_owned));
        listed.unwrap_or_else(|| Goal {
            id: id.clone(),
            write_scope: self.progress.write_scope.clone(),
            ..Goal::default()
        })
    }

    pub fn todo(&self) -> Result<Todo> {
        current(
            self.engine.storage.store()?,
            &self.board()?,
            &self.turn.todo_id,
        )
    }

    /// The turn's report. If a gate blocks the todo, its recovery hint names the gate.
    fn report(&self, replayed: bool) -> TurnReport {
        let mut report = TurnReport::of(&self.turn, replayed);
        // The turn is settled, so an unreadable board only loses the hint about the gate.
        let board = self.board().unwrap_or_default();
        if let Some(gate) = board
            .todo(&self.turn.todo_id)
            .and_then(|todo| board.blocking_gate(todo))
        {
            report.gate_id = Some(gate.gate_id.clone());
            if !report.failed() {
                let (todo_id, gate_id) = (&report.todo_id, &gate.gate_id);
                let terms = gate
                    .terms()
                    .map_or(String::new(), |it| format!(" Approval grants this: {it}"));
                report.recovery = Some(format!(
                    "{todo_id} waits for the owner, who can read `loopx gate list --goal-id {}` \
                     and run `loopx gate approve --gate-id {gate_id}`.{terms}",
                    gate.goal_id
                ));
            }
        }
        report
    }

    pub fn drive(mut self) -> Result<TurnReport> {
        let replayed = self.turn.next_phase().is_none();
        if self.turn.awaits_submission() {
            let message = format!(
                "turn {} waits for `{}` to submit its result",
                self.turn.turn_id, self.turn.agent_id
            );
            let hint = "Use `loopx turn submit`, or give the turn up with `loopx todo release`.";
            return Err(Error::new(Code::Conflict, message, hint));
        }
        while let Some(phase) = self.turn.next_phase() {
            let (id, name) = (&self.turn.turn_id, name_of(&phase));
            let _span = tracing::info_span!("turn_phase", turn = %id, phase = %name).entered();
            let done = match phase {
                Phase::HostExecute => self.execute(),
                Phase::TypedResult => self.type_result(),
                Phase::Validation => self.validate(),
                Phase::DurableWriteback => self.write_back(),
                Phase::QuotaSpend => self
                    .apply_changes()
                    .and_then(|()| self.phase(Self::settle_slot)),
                Phase::SchedulerApply => self.recompute_frontier(),
                Phase::SchedulerAck => self.phase(Self::give_back_claim),
                Phase::Closeout => self.phase(Self::count_attempt),
            };
            match done {
                Ok(()) => crash::point(&name)?,
                Err(error) => return self.stall(error),
            }
        }
        self.forget_start();
        if !replayed {
            self.engine.housekeeping.run_if_due();
        }
        Ok(self.report(replayed))
    }

    /// Commits the next phase together with `change`. If that fails, the turn is as it was.
    pub fn phase(
        &mut self,
        change: impl FnOnce(&Self, &Tx<'_>, &mut Turn) -> Result<()>,
    ) -> Result<()> {
        let mut turn = self.turn.clone();
        // An executor may have broken the registry, and its turn must still be able to end.
        self.engine.storage.durable_store()?.write(|tx| {
            change(self, tx, &mut turn)
                .and_then(|()| save_phase(self.engine, tx, &mut turn, &self.progress))
        })?;
        self.turn = turn;
        Ok(())
    }

    /// Handles a failure in one of the host's phases. The turn keeps its slot and its work, and can
    /// be resumed.
    fn stall(mut self, error: Error) -> Result<TurnReport> {
        self.engine.storage.store()?.check_not_replaced()?;
        if !self
            .turn
            .stall(safety::scrub(&error.with_hint(), safety::MAX_PROSE))
        {
            return Err(error.with("turn", TurnReport::of(&self.turn, false)));
        }
        // Ignore a failure: if the store is broken, the report still carries the error.
        self.engine
            .storage
            .durable_store()
            .and_then(|store| store.write(|tx| tx.put(&self.turn)))
            .ok();
        Ok(self.report(false))
    }

    /// Whether an executor may have begun to work.
    pub fn has_started(&self) -> bool {
        [STARTED_FILE, LISTING_FILE]
            .iter()
            .any(|name| self.file(name).exists())
    }

    /// One of the turn's local files.
    pub fn file(&self, name: &str) -> PathBuf {
        self.engine
            .context
            .local()
            .turn_file(&self.turn.turn_id, name)
    }

    fn settle_slot(&self, tx: &Tx<'_>, turn: &mut Turn) -> Result<()> {
        turn.settle_slot(self.has_written(tx)?);
        if turn.slot == Slot::Spent {
            tx.spend(&turn.turn_id, &turn.goal_id, self.engine.context.now())?;
        }
        Ok(())
    }

    /// Whether one of this turn's writes has reached a provider, or may have.
    pub fn has_written(&self, store: &Store) -> Result<bool> {
        let intents = store.live_since::<Intent>(&self.turn.goal_id, self.progress.version)?;
        let mut own = intents
            .iter()
            .filter(|it| it.turn_id.as_ref() == Some(&self.turn.turn_id));
        Ok(own.any(|it| matches!(it.receipt.state, IntentState::Done | IntentState::Unknown)))
    }

    fn recompute_frontier(&mut self) -> Result<()> {
        let mut board = self.board()?;
        board.turns.retain(|turn| turn.turn_id != self.turn.turn_id);
        let unmet = self.engine.prerequisites.unmet(&board)?;
        let next = board
            .frontier(Some(&self.turn.agent_id), &unmet)
            .first()
            .map(|todo| todo.todo_id.clone());
        self.phase(|_, _, turn| {
            turn.next_todo_id = next;
            Ok(())
        })
    }

    /// An agent that made progress keeps the todo. Otherwise a claim that the turn took ends with
    /// it.
    fn give_back_claim(&self, tx: &Tx<'_>, turn: &mut Turn) -> Result<()> {
        let board = tx.front(
            &turn.goal_id,
            self.engine.context.now(),
            Some(&turn.todo_id),
        )?;
        let is_held = |todo: &&Todo| {
            todo.claim
                .as_ref()
                .is_some_and(|claim| claim.agent_id == turn.agent_id)
        };
        let Some(todo) = board.todo(&turn.todo_id).filter(is_held) else {
            return Ok(());
        };
        let goes_on = turn.verdict().result_kind == ResultKind::ValidatedProgress
            && board.blocking_gate(todo).is_none();
        if self.progress.took_claim && !goes_on {
            tx.put(&todo.clone().unclaimed())
        } else {
            Ok(())
        }
    }
}
