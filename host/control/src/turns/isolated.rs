//! An isolated turn's change set: where it starts, and how it is collected and applied.

use std::path::PathBuf;

use loopx_kernel::turn::{ChangeState, Changes, Turn, first_few};
use loopx_kernel::{Result, TurnId};
use loopx_store::Tx;
use loopx_workspace::{ChangeSet, FileView, Obstacle, Seed, Workspace, WriteScope, remove_tree};

use super::driver::Driver;
use crate::change_sets::begin_move;

/// The work of one turn that can be applied to the project as it is now.
#[derive(Default)]
pub(super) struct UsableWork {
    pub turn_id: TurnId,
    pub seed: Seed,
    /// The paths that are left out, because the project has changed them.
    pub conflicts: Vec<String>,
}

impl UsableWork {
    fn has_changes(&self) -> bool {
        self.seed
            .work
            .as_ref()
            .is_some_and(|work| !work.changes().is_empty())
    }

    /// What the next executor is told about it.
    pub fn describe(&self) -> Option<String> {
        let id = &self.turn_id;
        let included = self.has_changes().then(|| {
            format!("The files include the work of turn {id}, which was not applied yet.")
        });
        let conflicts = first_few(&self.conflicts).join(", ");
        let left_out = (!conflicts.is_empty()).then(|| {
            format!(
                "The edits of turn {id} to these were left out, as the project changed them: \
                 {conflicts}."
            )
        });
        Some(Vec::from_iter(included.into_iter().chain(left_out)).join(" "))
            .filter(|text| !text.is_empty())
    }
}

impl Driver<'_> {
    fn scope(&self) -> Result<WriteScope> {
        WriteScope::new(&self.goal().write_scope)
    }

    pub fn workspace_folder(&self) -> PathBuf {
        self.engine
            .context
            .local()
            .workspaces()
            .join(self.turn.turn_id.as_str())
    }

    /// Whether the turn has a change set that is not in the project.
    pub fn has_unapplied_work(&self) -> bool {
        self.turn.change_state() == Some(ChangeState::Kept)
    }

    /// Whether its changes outside the scope may be someone else's.
    pub fn are_faults_stale(&self) -> Result<bool> {
        let (scope, set) = (
            self.scope()?,
            self.engine.change_sets.of(&self.turn).ok().flatten(),
        );
        Ok(self.has_unapplied_work() && set.is_some_and(|set| set.are_faults_stale(&scope)))
    }

    pub fn usable_work_of(&self, turn: &Turn) -> Result<UsableWork> {
        let (scope, set) = (self.scope()?, self.engine.change_sets.of(turn)?);
        let is_whole = set
            .as_ref()
            .is_none_or(|set| set.tree() == self.tree && set.faults(&scope).is_empty());
        let (work, conflicts) = set.map(|set| set.applicable(&self.tree, &scope)).unzip();
        let conflicts = conflicts.unwrap_or_default();
        // Output that was built from a change which is left out would be stale.
        let build = self
            .engine
            .change_sets
            .build_output_of(&turn.turn_id)
            .filter(|_| is_whole && conflicts.is_empty());
        Ok(UsableWork {
            turn_id: turn.turn_id.clone(),
            seed: Seed { work, build },
            conflicts,
        })
    }

    /// The todo's earlier work, from which this turn starts.
    pub fn earlier_work(&self) -> Result<UsableWork> {
        let starts_from_it = !self.progress.fresh && self.goal().isolation.is_none();
        let Some(turn) = self
            .engine
            .change_sets
            .unapplied_turn(&self.turn.todo_id)?
            .filter(|_| starts_from_it)
        else {
            return Ok(UsableWork::default());
        };
        Ok(self.usable_work_of(&turn).unwrap_or_else(|error| {
            self.engine
                .context
                .warn(format!("the turn starts afresh, because {error}"));
            UsableWork::default()
        }))
    }

    /// The files as the turn's pack and its evidence are to see them.
    pub fn view(&self) -> Result<FileView> {
        let usable = match self.has_unapplied_work() {
            true => self.usable_work_of(&self.turn)?,
            false if self.turn.completed_phases.is_empty() => self.earlier_work()?,
            false => UsableWork::default(),
        };
        Ok(usable.seed.work.map_or_else(
            || FileView::of(&self.tree),
            |work| FileView::with_changes(&work),
        ))
    }

    /// Makes the todo's earlier work this turn's own, when its pack took the step.
    pub fn carry_earlier_work(&mut self) -> Result<()> {
        let earlier = self.earlier_work()?;
        if let Some(work) = earlier.seed.work.as_ref().filter(|_| earlier.has_changes()) {
            work.copy_to(&self.engine.context.local().change_set(&self.turn.turn_id))?;
            self.turn.changes = Some(Changes::new(None, work.changes().len()));
        }
        Ok(())
    }

    /// Turns what the executor wrote into the turn's change set. Says whether it could.
    pub fn collect_changes(
        &mut self,
        workspace: &Workspace,
        left_running: &[String],
    ) -> Result<bool> {
        let (context, id, scope) = (self.engine.context, &self.turn.turn_id, self.scope()?);
        let (work, build) = (
            context.local().change_set(id),
            context.local().build_output(id),
        );
        let work = match workspace.collect(
            &context.location.root,
            &scope,
            &self.deleted_meanwhile()?,
            Some(&work),
            &build,
        ) {
            Ok(collected) => collected.work,
            Err(error) => {
                let kept = context.location.show(&self.workspace_folder());
                self.fail(&format!(
                    "its changes could not be read, and are still in {kept}: {}",
                    error.with_hint()
                ));
                return Ok(false);
            }
        };
        let named = |list: fn(&ChangeSet, &WriteScope) -> Vec<String>| {
            first_few(
                &work
                    .as_ref()
                    .map(|work| list(work, &scope))
                    .unwrap_or_default(),
            )
        };
        self.progress.out_of_scope_files = named(ChangeSet::faults);
        let changes = Changes::new(
            Some(workspace.kind()),
            work.as_ref().map_or(0, |work| work.changes().len()),
        );
        self.turn.changes = Some(Changes {
            not_applied: named(ChangeSet::skipped),
            ended_processes: first_few(left_running),
            ..changes
        });
        Ok(true)
    }

    /// An overlay cannot tell a file that another turn deleted from one that never existed.
    fn deleted_meanwhile(&self) -> Result<Vec<PathBuf>> {
        let turns = self.turns_meanwhile()?.into_iter();
        let applied = turns.filter(|turn| {
            turn.change_state() == Some(ChangeState::Applied)
                && turn.finished_at.is_none_or(|at| at >= self.turn.started_at)
        });
        let sets = applied
            .filter_map(|turn| self.engine.change_sets.of(&turn).ok().flatten())
            .filter(|set| set.tree() == self.tree);
        Ok(sets.flat_map(|set| set.staged_deletions()).collect())
    }

    /// Deletes the workspace and the earlier turn's build output, which the change set now holds.
    pub fn remove_workspace(&self, earlier: Option<&Turn>) {
        // Housekeeping takes what stays.
        Workspace::remove(&self.workspace_folder()).ok();
        earlier.map(|turn| remove_tree(&self.engine.context.local().build_output(&turn.turn_id)));
    }

    /// Readies validated work for the project, and keeps other turns from changing that meanwhile.
    pub fn stage_changes(&mut self) -> Result<Result<(), Obstacle>> {
        if !self.has_unapplied_work() || !self.turn.verdict().result_kind.is_validated() {
            return Ok(Ok(()));
        }
        let (lock, scope) = (self.engine.change_sets.lock()?, self.scope()?);
        let staged = self
            .engine
            .change_sets
            .of(&self.turn)
            .map_err(Obstacle::from)
            .and_then(|set| match set {
                Some(set) if !set.faults(&scope).is_empty() => {
                    Err(scope_narrowed(&set.faults(&scope)).into())
                }
                Some(mut set) => set.stage(&scope),
                None => Ok(0),
            });
        Ok(staged.map(|count| self.staged = Some((lock, count))))
    }

    /// Stores the intent to apply the staged changes, with the verdict.
    pub fn intend_to_apply(&self, tx: &Tx<'_>, turn: &mut Turn) -> Result<()> {
        match self
            .staged
            .as_ref()
            .filter(|_| turn.verdict().result_kind.is_validated())
        {
            Some((_, 0)) => turn.set_change_state(ChangeState::Applied),
            Some((lock, _)) => begin_move(lock, tx, turn, ChangeState::Applying)?,
            None => {}
        }
        Ok(())
    }

    /// Moves the files whose verdict is stored into the project, and then the build output.
    pub fn apply_changes(&mut self) -> Result<()> {
        let (change_sets, id) = (self.engine.change_sets, self.turn.turn_id.clone());
        let mut lock = self.staged.take().map(|(lock, _)| lock);
        if self.turn.change_state() == Some(ChangeState::Applying) {
            let held = lock.take().map_or_else(|| change_sets.lock(), Ok)?;
            // If it fails, the stored turn has that as its result.
            change_sets.finish_move(lock.insert(held), &id)?.ok();
            self.turn = self.engine.storage.store()?.get(&id)?;
        }
        if let Some(build) = change_sets
            .build_output_of(&id)
            .filter(|_| self.turn.change_state() == Some(ChangeState::Applied))
        {
            let _lock = lock.map_or_else(|| change_sets.lock(), Ok)?;
            build.merge().unwrap_or_else(|error| {
                self.engine
                    .context
                    .warn(format!("some build output was not kept: {error}"))
            });
        }
        Ok(())
    }
}

fn scope_narrowed(paths: &[String]) -> loopx_kernel::Error {
    let message = format!(
        "`write_scope` no longer covers {}",
        first_few(paths).join(", ")
    );
    loopx_kernel::Error::new(
        loopx_kernel::Code::OutOfScope,
        message,
        "Run a new turn, which starts from the rest.",
    )
}
