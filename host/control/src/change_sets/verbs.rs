//! `turn diff`, `turn undo` and `turn apply`.

use loopx_api::{ApplyTurn, ChangedFile, DiffTurn, MovedChanges, Standing, TurnDiff, UndoTurn};
use loopx_kernel::actor::Owner;
use loopx_kernel::names::name_of;
use loopx_kernel::record::Record;
use loopx_kernel::todo::Todo;
use loopx_kernel::turn::{ChangeState, Turn, first_few};
use loopx_kernel::{Code, Error, GoalId, Result, TurnId};
use loopx_workspace::{ChangeSet, Fate, FileDiff, Obstacle, WriteScope};

use super::{ChangeSets, MoveLock, begin_move};
use crate::context::RequestContext;
use crate::crash;
use crate::goals::Goals;
use crate::storage::Storage;
use crate::turns::history::TurnHistory;

/// The largest patch that is shown.
const MAX_PATCH_BYTES: usize = 64 << 20;

/// Carries out the verbs on a turn's changes.
pub struct ChangeSetVerbs<'a> {
    pub(crate) context: &'a RequestContext<'a>,
    pub(crate) storage: &'a Storage<'a>,
    pub(crate) goals: &'a Goals<'a>,
    pub(crate) history: &'a TurnHistory<'a>,
    pub(crate) change_sets: &'a ChangeSets<'a>,
}

handles!(ChangeSetVerbs: DiffTurn => diff, UndoTurn => undo, ApplyTurn => apply);

fn refusal(obstacle: Obstacle, turn_id: &TurnId) -> Error {
    match obstacle {
        Obstacle::Conflict(paths) => {
            let message = format!(
                "nothing was changed, because these have changed since turn {turn_id}: {}",
                first_few(&paths).join(", ")
            );
            let hint = format!(
                "Undo the later turns first, or take what you need from `loopx turn diff \
                 --turn-id {turn_id}`."
            );
            Error::new(Code::Conflict, message, hint)
        }
        Obstacle::Failed(error) => Error {
            message: format!("nothing was changed: {error}"),
            ..error
        },
    }
}

impl ChangeSetVerbs<'_> {
    fn scope_of(&self, turn: &Turn) -> Result<WriteScope> {
        WriteScope::new(&self.goals.goal_of(turn, None)?.write_scope)
    }

    fn diff(&self, request: DiffTurn) -> Result<TurnDiff> {
        let turn = self
            .history
            .turn(request.goal_id.as_ref(), &request.turn_id)?;
        let (set, scope) = (self.change_sets.of(&turn)?, self.scope_of(&turn)?);
        if turn.changes.is_none() && turn.is_live() {
            self.context.warn(
                "the turn has not ended, so its changes are not known yet; if it has stopped, run \
                 `loopx turn resume`",
            );
        }
        let was_applied = !turn.ran_in_place() && turn.change_state() != Some(ChangeState::Kept);
        let (mut files, mut patch) = (Vec::new(), String::new());
        for FileDiff {
            change,
            is_staged,
            sizes,
            lines,
            patch: text,
        } in set.iter().flat_map(ChangeSet::diffs)
        {
            let standing = match change.fate(&scope) {
                _ if was_applied && is_staged => Standing::InScope,
                Fate::Apply => Standing::InScope,
                Fate::Fault => Standing::OutOfScope,
                Fate::Skip => Standing::Skipped,
            };
            patch += if standing == Standing::Skipped || request.stat {
                ""
            } else {
                &text
            };
            if patch.len() > MAX_PATCH_BYTES {
                return Err(Error::new(
                    Code::LimitExceeded,
                    "the patch is larger than 64 MiB",
                    "Add --stat, which also says where the files are.",
                ));
            }
            let (path, (lines_added, lines_removed)) =
                (change.path().to_string_lossy().into(), lines.unzip());
            files.push(ChangedFile {
                path,
                standing,
                bytes_before: sizes.0,
                bytes_after: sizes.1,
                lines_added,
                lines_removed,
            });
        }
        let kept_in = set.map(|set| self.context.location.show(&set.new_files()));
        Ok(TurnDiff {
            turn_id: turn.turn_id,
            changes: turn.changes,
            kept_in,
            files,
            patch: (!request.stat).then_some(patch),
        })
    }

    fn undo(&self, UndoTurn { turn_id, goal_id }: UndoTurn) -> Result<MovedChanges> {
        let lock = self.change_sets.lock()?;
        let (turn, set) = self.movable(goal_id, &turn_id, "undo", &[ChangeState::Applied])?;
        let todo: Todo = self.storage.store()?.get(&turn.todo_id)?;
        self.storage
            .board(&turn.goal_id)?
            .check_no_cycle(&todo.todo_id, &todo.after)?;
        let changed = set.changed_since_applied();
        if !changed.is_empty() {
            return Err(refusal(Obstacle::Conflict(changed), &turn_id));
        }
        let terms = format!(
            "Take back the changes of turn {turn_id}, and reopen {}: {}",
            turn.todo_id,
            first_few(&set.staged_files()).join(", ")
        );
        self.move_files(
            self.context.confirm(&terms)?,
            &lock,
            turn,
            ChangeState::Undoing,
        )
    }

    fn apply(&self, ApplyTurn { turn_id, goal_id }: ApplyTurn) -> Result<MovedChanges> {
        let lock = self.change_sets.lock()?;
        let (turn, mut set) = self.movable(
            goal_id,
            &turn_id,
            "apply",
            &[ChangeState::Kept, ChangeState::Undone],
        )?;
        let scope = self.scope_of(&turn)?;
        let (part, conflicts) = set.applicable(set.tree(), &scope);
        if !conflicts.is_empty() {
            return Err(refusal(Obstacle::Conflict(conflicts), &turn_id));
        }
        let paths: Vec<_> = part
            .changes()
            .iter()
            .map(|change| change.describe())
            .collect();
        if paths.is_empty() {
            let message =
                format!("turn {turn_id} has no change inside `write_scope` that the project lacks");
            return Err(Error::new(
                Code::IllegalTransition,
                message,
                format!("See `loopx turn diff --turn-id {turn_id} --stat`."),
            ));
        }
        let owner = self.context.confirm(&format!(
            "Apply these changes of turn {turn_id}, with no validation: {}",
            first_few(&paths).join(", ")
        ))?;
        set.stage(&scope)
            .map_err(|obstacle| refusal(obstacle, &turn_id))?;
        self.move_files(owner, &lock, turn, ChangeState::Applying)
    }

    /// A finished turn with its change set, if that is in one of these states.
    fn movable(
        &self,
        goal_id: Option<GoalId>,
        id: &TurnId,
        verb: &str,
        states: &[ChangeState],
    ) -> Result<(Turn, ChangeSet)> {
        let turn = self.history.turn(goal_id.as_ref(), id)?;
        let refuse = |why: &str, hint: &str| {
            Err(Error::new(
                Code::IllegalTransition,
                format!("cannot {verb} turn {id}: {why}"),
                hint,
            ))
        };
        let see_diff = &format!("See `loopx turn diff --turn-id {id}`.");
        match turn.change_state() {
            _ if turn.is_live() => refuse(
                "it has not finished",
                &format!("If it has stopped, run `loopx turn resume --turn-id {id}`."),
            ),
            _ if turn.ran_in_place() => refuse(
                "it worked in the project itself, so nothing that it replaced was kept",
                see_diff,
            ),
            Some(state) if !states.contains(&state) => {
                refuse(&format!("its changes are {}", name_of(&state)), see_diff)
            }
            _ => match self.change_sets.of(&turn)? {
                Some(set) => Ok((turn, set)),
                None => refuse(
                    "it changed no file",
                    "`loopx turn list` shows the other turns.",
                ),
            },
        }
    }

    fn move_files(
        &self,
        _: Owner,
        lock: &MoveLock,
        mut turn: Turn,
        state: ChangeState,
    ) -> Result<MovedChanges> {
        self.storage
            .write(|tx| begin_move(lock, tx, &mut turn, state).and_then(|()| tx.put(&turn)))?;
        crash::point("move_stored")?;
        self.change_sets
            .finish_move(lock, &turn.turn_id)?
            .map_err(|obstacle| refusal(obstacle, &turn.turn_id))?;
        let turn: Turn = self.storage.store()?.get(&turn.turn_id)?;
        let todo: Todo = self.storage.store()?.get(&turn.todo_id)?;
        Ok(MovedChanges {
            turn_id: turn.turn_id,
            changes: turn.changes,
            todo_id: todo.todo_id,
            todo_status: todo.status,
        })
    }
}
