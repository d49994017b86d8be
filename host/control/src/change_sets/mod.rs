//! Moves turns' change sets into the project and out again, one at a time.
//!
//! One commit stores the intent, the files are moved, and a second commit marks that as done.
//! Whoever next takes the lock finishes a move that a crash cut off.

pub mod verbs;

use loopx_kernel::names::name_of;
use loopx_kernel::record::Record;
use loopx_kernel::result_event::{ResultEvent, ValidationStatus};
use loopx_kernel::todo::Todo;
use loopx_kernel::turn::{Candidate, ChangeState, ResultKind, Turn, first_few};
use loopx_kernel::{Code, Error, Result, TodoId, TurnId, safety};
use loopx_store::Tx;
use loopx_store::files::Lock;
use loopx_workspace::{ChangeSet, Direction, Obstacle};

use crate::context::RequestContext;
use crate::crash;
use crate::registry::source::RegistrySource;
use crate::storage::Storage;

/// The store's note with the turn whose files are being moved. It is empty between moves.
const MOVING: &str = "moving_changes";
/// How far back a todo's kept work is looked for. A turn in which no executor ran has none.
const TURNS_SEARCHED: usize = 200;

/// Stores the intent to move the turn's staged files. The caller holds the [`MoveLock`].
pub(crate) fn begin_move(
    _: &MoveLock,
    tx: &Tx<'_>,
    turn: &mut Turn,
    state: ChangeState,
) -> Result<()> {
    turn.set_change_state(state);
    tx.set_note(MOVING, &turn.turn_id)
}

/// The result of a turn whose validated work could not be applied.
pub(crate) fn not_applied(obstacle: &Obstacle) -> Candidate {
    match obstacle {
        Obstacle::Conflict(paths) => {
            let summary = format!(
                "nothing was applied, because the project changed these meanwhile: {}",
                first_few(paths).join(", ")
            );
            Candidate::new(ResultKind::Conflict, summary)
        }
        Obstacle::Failed(error) => {
            let summary = format!("nothing was applied: {}", error.with_hint());
            Candidate::new(
                ResultKind::HostFailure,
                safety::scrub(&summary, safety::MAX_PROSE),
            )
        }
    }
}

/// The right to move files in the project.
pub(crate) struct MoveLock {
    _lock: Lock,
}

/// Finds and moves change sets.
pub struct ChangeSets<'a> {
    pub(crate) context: &'a RequestContext<'a>,
    pub(crate) registry: &'a RegistrySource<'a>,
    pub(crate) storage: &'a Storage<'a>,
}

impl ChangeSets<'_> {
    /// The turn's change set. None if it changed nothing; an error if its files are gone.
    pub(crate) fn of(&self, turn: &Turn) -> Result<Option<ChangeSet>> {
        if turn
            .changes
            .as_ref()
            .is_none_or(|changes| changes.path_count == 0)
        {
            return Ok(None);
        }
        let set = ChangeSet::open(
            &self.context.local().change_set(&turn.turn_id),
            &self.context.location.root,
        );
        set.map(Some).ok_or_else(|| {
            let message = format!("the changes of turn {} are no longer kept", turn.turn_id);
            Error::new(
                Code::NotFound,
                message,
                "A finished todo's are kept for 14 days, and a backup has only those of \
                 unfinished turns.",
            )
        })
    }

    pub(crate) fn build_output_of(&self, turn_id: &TurnId) -> Option<ChangeSet> {
        ChangeSet::open(
            &self.context.local().build_output(turn_id),
            &self.context.location.root,
        )
    }

    /// The last turn in which an executor worked on the todo, if that work is not applied.
    pub(crate) fn unapplied_turn(&self, todo_id: &TodoId) -> Result<Option<Turn>> {
        let last = self
            .storage
            .store()?
            .turns_of(todo_id, TURNS_SEARCHED)?
            .into_iter()
            .find(|turn| turn.changes.is_some());
        Ok(last.filter(|turn| turn.change_state() == Some(ChangeState::Kept)))
    }

    /// The turn whose files are being moved, or were when loopx died.
    pub(crate) fn pending_move(&self) -> Result<Option<TurnId>> {
        Ok(self
            .storage
            .store()?
            .note(MOVING)?
            .filter(|id| !id.is_empty())
            .map(Into::into))
    }

    /// Waits for a move that is under way, or finishes one that was cut off.
    pub(crate) fn finish_pending_move(&self) -> Result<()> {
        self.pending_move()?
            .map_or(Ok(()), |_| self.lock().map(drop))
    }

    pub(crate) fn lock_file(&self) -> std::path::PathBuf {
        self.context.local().lock("moving-changes")
    }

    pub(crate) fn lock(&self) -> Result<MoveLock> {
        let lock = MoveLock {
            _lock: Lock::wait(&self.lock_file())?,
        };
        if let Some(turn_id) = self.pending_move()?
            && let Err(obstacle) = self.finish_move(&lock, &turn_id)?
        {
            self.context.warn(format!(
                "a move of the files of turn {turn_id} was cut off, and {}",
                not_applied(&obstacle).summary
            ));
        }
        Ok(lock)
    }

    /// Moves the files as the turn's stored intent says. After the inner error, the project and the
    /// turn's changes are as they were before that intent.
    #[tracing::instrument(name = "move_changes", skip_all, fields(turn = %turn_id))]
    pub(crate) fn finish_move(
        &self,
        _: &MoveLock,
        turn_id: &TurnId,
    ) -> Result<Result<(), Obstacle>> {
        let store = self.storage.durable_store()?;
        let turn: Turn = store.get(turn_id)?;
        let direction = match turn.change_state() {
            Some(ChangeState::Applying) => Direction::Apply,
            Some(ChangeState::Undoing) => Direction::Undo,
            _ => return store.write(|tx| tx.set_note(MOVING, "")).map(Ok),
        };
        let (moved, commit) = match self.of(&turn) {
            Ok(Some(set)) => match set.transfer(direction, &|| crash::point("file_moved"))? {
                Ok(()) => (Ok(()), self.commit(&set, &turn, direction)),
                stopped => (stopped, None),
            },
            Ok(None) => (Ok(()), None),
            Err(error) => (Err(error.into()), None),
        };
        crash::point("files_moved")?;
        store.write(|tx| {
            let mut turn: Turn = tx.get(turn_id)?;
            if let Some(changes) = &mut turn.changes {
                changes.state = changes.state.after_move(moved.is_ok());
                changes.commit = commit.or(changes.commit.take());
            }
            self.settle_todo(tx, &mut turn, direction, &moved)?;
            tx.put(&turn)?;
            tx.set_note(MOVING, "")
        })?;
        Ok(moved)
    }

    /// Reopens the turn's todo if the work that completed it is not in the project.
    fn settle_todo(
        &self,
        tx: &Tx<'_>,
        turn: &mut Turn,
        direction: Direction,
        moved: &Result<(), Obstacle>,
    ) -> Result<()> {
        let (todo, id) = (tx.get::<Todo>(&turn.todo_id)?, turn.turn_id.clone());
        match (direction, moved) {
            (Direction::Undo, Ok(())) => {
                tx.put(&todo.reopened(format!("the owner undid turn {id}")))?
            }
            (Direction::Apply, Err(obstacle)) if turn.is_live() => {
                let failure = not_applied(obstacle);
                let todo = todo.reopened(failure.summary.clone());
                let event = ResultEvent::of_verdict(
                    tx.new_id("result")?,
                    &todo,
                    &failure,
                    ValidationStatus::NotValidated,
                    self.context.now(),
                );
                tx.put(&ResultEvent {
                    turn_id: Some(id.clone()),
                    ..event
                })?;
                tx.put(&todo)?;
                turn.withdraw_verdict(failure);
            }
            _ => {}
        }
        let summary = format!(
            "the changes of {id} are {}",
            turn.change_state()
                .as_ref()
                .map(name_of)
                .unwrap_or_default()
        );
        tx.log(&self.context.entry(Some(&turn.goal_id), "changes", summary))
            .map(drop)
    }

    /// Makes the git commit that the goal asks for. The files are moved already, so a failure is
    /// only a warning.
    fn commit(&self, set: &ChangeSet, turn: &Turn, direction: Direction) -> Option<String> {
        self.registry
            .current()
            .ok()?
            .listed_goal(&turn.goal_id)
            .filter(|goal| goal.commit)?;
        let Turn {
            turn_id,
            todo_id,
            summary,
            ..
        } = turn;
        let title = self
            .storage
            .store()
            .and_then(|store| store.get::<Todo>(todo_id))
            .map(|todo| todo.text)
            .unwrap_or_default();
        let subject = if direction == Direction::Undo {
            format!("Undo: {title}")
        } else {
            title
        };
        let summary = if turn.is_live() {
            summary
        } else {
            "The owner decided this, and nothing checked it."
        };
        let message = format!(
            "{}\n\n{summary}\n\nLoopx-Todo: {todo_id}\nLoopx-Turn: {turn_id}\n",
            safety::clip(&subject, 72)
        );
        let committed = set
            .commit(
                direction,
                &self.registry.credentials().secrets.redact(&message),
            )
            .inspect_err(|why| {
                self.context.warn(format!(
                    "the files of turn {turn_id} were moved, and not committed: {}",
                    safety::clip(why, 400)
                ));
            });
        let committed = committed.ok()?;
        for (path, why) in committed.left_out {
            self.context.warn(format!(
                "the changes in {} were not committed, as {why}",
                path.display()
            ));
        }
        committed.id
    }
}
