//! Moving todos.

use loopx_api::{
    ClaimTodo, CompleteTodo, DeferTodo, MonitorTodo, ReleaseTodo, SupersedeTodo, TodoFields,
    TodoReply,
};
use loopx_kernel::actor::Actor;
use loopx_kernel::names::name_of;
use loopx_kernel::private_text::{PrivateText, Slot};
use loopx_kernel::record::Record;
use loopx_kernel::result_event::ResultEvent;
use loopx_kernel::safety::MAX_PROSE;
use loopx_kernel::todo::{Board, DEFAULT_LEASE_SECONDS, Move, Resume, Todo, TodoStatus};
use loopx_kernel::turn::{Candidate, ResultKind};
use loopx_kernel::{Code, Error, GoalId, Result, Time, TodoId};
use loopx_store::Tx;
use loopx_workspace::FileView;

use super::definitions::TodoDefinitions;
use super::monitors::Monitors;
use super::records::{check_resume, current, insert_todo};
use crate::commands::{CheckPlace, Commands};
use crate::context::RequestContext;
use crate::evidence::{Evidence, relative_evidence};
use crate::goals::Goals;
use crate::registry::source::RegistrySource;
use crate::storage::Storage;
use crate::texts::save_text;
use crate::turns::recovery::Recovery;

/// Carries out the verbs that move todos.
pub struct Todos<'a> {
    pub(crate) context: &'a RequestContext<'a>,
    pub(crate) registry: &'a RegistrySource<'a>,
    pub(crate) storage: &'a Storage<'a>,
    pub(crate) goals: &'a Goals<'a>,
    pub(crate) commands: &'a Commands<'a>,
    pub(crate) evidence: &'a Evidence<'a>,
    pub(crate) monitors: &'a Monitors<'a>,
    pub(crate) recovery: &'a Recovery<'a>,
    pub(crate) definitions: &'a TodoDefinitions<'a>,
}

handles!(Todos:  ClaimTodo => claim, ReleaseTodo => release,
    DeferTodo => defer, MonitorTodo => monitor, CompleteTodo => complete,
    SupersedeTodo => supersede);

/// How much of the board a move must see. One that changes who waits for whom needs all of it.
#[derive(Clone, Copy)]
enum Reach {
    Own,
    Whole,
}

fn usage(message: &str, hint: &str) -> Error {
    Error::new(Code::Usage, message, hint)
}

impl Todos<'_> {
    fn claim(&self, request: ClaimTodo) -> Result<TodoReply> {
        let lease_seconds = request.lease.map_or(DEFAULT_LEASE_SECONDS, |it| it.seconds);
        self.change_todo(
            &request.todo_id,
            request.goal_id,
            None,
            Reach::Own,
            |_, _, _| Ok(Move::Claim { lease_seconds }),
        )
    }

    fn release(&self, ReleaseTodo { todo_id, goal_id }: ReleaseTodo) -> Result<TodoReply> {
        self.change_todo(&todo_id, goal_id, None, Reach::Own, |_, _, _| {
            Ok(Move::Release)
        })
    }

    fn defer(&self, request: DeferTodo) -> Result<TodoReply> {
        let resume = match (request.until, request.until_todo, request.until_gate) {
            (Some(time), None, None) => Resume::At(Time::parse_from(
                self.context.now(),
                &jiff::tz::TimeZone::system(),
                &time,
            )?),
            (None, Some(todo_id), None) => Resume::Todo(todo_id),
            (None, None, Some(gate_id)) => Resume::Gate(gate_id),
            _ => {
                return Err(usage(
                    "a deferral needs exactly one condition",
                    "Give `until`, `until_todo` or `until_gate`.",
                ));
            }
        };
        self.change_todo(
            &request.todo_id,
            request.goal_id,
            request.note,
            Reach::Whole,
            |tx, _, todo| check_resume(tx, &todo.goal_id, &resume).map(|()| Move::Defer(resume)),
        )
    }

    fn monitor(&self, request: MonitorTodo) -> Result<TodoReply> {
        let (_, goal) = self
            .goals
            .todo_and_goal(&request.todo_id, request.goal_id.as_ref())?;
        let handle = self.monitors.handle_for(goal, &request)?;
        self.change_todo(
            &request.todo_id,
            request.goal_id,
            None,
            Reach::Own,
            |_, _, _| Ok(Move::Monitor(handle)),
        )
    }

    fn supersede(&self, request: SupersedeTodo) -> Result<TodoReply> {
        let SupersedeTodo {
            todo_id,
            goal_id,
            successor,
            note,
            fields,
        } = request;
        let (todo, _) = self.goals.todo_and_goal(&todo_id, goal_id.as_ref())?;
        let (mut planned, text) = self.plan_successor(&todo, successor, &fields)?;
        if let Some(next) = planned
            .as_ref()
            .filter(|_| todo.status == TodoStatus::Draft)
        {
            self.context.confirm(&format!(
                "Replace the draft {} with: {}",
                todo.todo_id, next.text
            ))?;
        }
        if let Some(next) = planned
            .as_mut()
            .filter(|next| todo.status == TodoStatus::Review && next.todo_id.is_empty())
        {
            self.check_is_replan(&todo, next)?;
            // Pass on why the work was stopped, such as the owner's rejection.
            next.note = todo.note.clone();
        }
        self.change_todo(&todo_id, goal_id, note, Reach::Whole, |tx, board, todo| {
            save_text(tx, text.as_ref())?;
            let actor = self.context.actor();
            let now = |next: Todo| {
                if next.todo_id.is_empty() {
                    Ok(next)
                } else {
                    current(tx, board, &next.todo_id)
                }
            };
            let planned = planned
                .map(|next| board.replacement(todo, now(next)?, actor))
                .transpose()?;
            planned
                .iter()
                .filter(|next| !next.todo_id.is_empty() && next.is_live())
                .try_for_each(|next| tx.put(next))?;
            let successor = planned
                .map(|next| insert_todo(self.context, tx, next))
                .transpose()?;
            if let Some(next) = successor
                .as_ref()
                .filter(|next| todo.validation.is_some() && !next.has_same_validation(todo))
            {
                let summary = format!(
                    "{} replaces {}, with another validation",
                    next.todo_id, todo.todo_id
                );
                tx.log(&self.context.entry(Some(&todo.goal_id), "todo", summary))?;
            }
            let waiters = board.waiters_after(&todo.todo_id, successor.as_ref(), actor)?;
            for changed in waiters
                .iter()
                .chain(&successor)
                .filter(|it| matches!(it.status, TodoStatus::Draft | TodoStatus::Review))
            {
                let why = changed
                    .note
                    .as_deref()
                    .map_or(String::new(), |note| format!(": {note}"));
                self.context.warn(format!(
                    "{} waits for the owner's `todo accept`{why}",
                    changed.todo_id
                ));
            }
            waiters.iter().try_for_each(|waiter| tx.put(waiter))?;
            Ok(Move::Supersede {
                successor: successor.map(|next| next.todo_id),
            })
        })
    }

    /// Replacing a todo in review with the same work has the effect of `todo accept`, so it too
    /// needs the owner.
    fn check_is_replan(&self, stopped: &Todo, next: &Todo) -> Result<()> {
        let id = &stopped.todo_id;
        if (&next.text, &next.text_digest) != (&stopped.text, &stopped.text_digest) {
            return Ok(());
        }
        self.context
            .confirm(&format!("Let a copy of {id} run: {}", next.text))
            .map(drop)
            .map_err(|refusal| {
                let hint = format!(
                    "Plan other work with --text, or ask the owner to run `loopx todo accept \
                     --todo-id {id}`."
                );
                Error::new(
                    refusal.code,
                    format!("{id} is in review, and only the owner may run the same work again"),
                    hint,
                )
            })
    }

    /// Runs the todo's validation first. It spends no slot, as no turn ran.
    fn complete(&self, request: CompleteTodo) -> Result<TodoReply> {
        let CompleteTodo {
            todo_id,
            goal_id,
            evidence,
            successor,
            successor_text,
        } = request;
        let (todo, goal) = self.goals.todo_and_goal(&todo_id, goal_id.as_ref())?;
        self.recovery.close_abandoned_turns(&goal)?;
        let (store, id) = (self.storage.store()?, &todo.todo_id);
        let board = store.board_around(&goal.id, self.context.now(), id)?;
        // Try the move first, so that no validation runs for one that would be refused.
        let trial = Move::Complete {
            evidence: None,
            successor: None,
        };
        board.moved(
            &current(store, &board, id)?,
            trial,
            self.context.actor(),
            None,
        )?;
        if let Some(pack) = &todo.pack {
            self.context
                .confirm(&format!("Complete {id} without asking pack {pack}."))
                .map_err(|_| {
                    let hint = format!(
                        "Run `loopx turn run --todo-id {id}`; only the owner can complete it by \
                         hand."
                    );
                    let message = format!("pack `{pack}` judges when {id} is complete");
                    Error::new(Code::OutOfScope, message, hint)
                })?;
        }
        let secrets = &self.registry.credentials().secrets;
        let evidence = evidence.map(|evidence| {
            secrets.reference(
                &relative_evidence(&evidence, self.context.location.tree()),
                MAX_PROSE,
            )
        });
        let evidence = evidence.filter(|evidence| !evidence.is_empty());
        let fields = TodoFields {
            text: successor_text,
            ..TodoFields::default()
        };
        let (planned, text) = self.plan_successor(&todo, successor, &fields)?;
        let attested = evidence.is_some() || self.context.actor() == &Actor::Owner;
        let place = CheckPlace {
            goal: &goal,
            tree: self.context.location.tree(),
            turn: None,
        };
        let status = self.commands.validate(
            &todo,
            attested,
            &place,
            &self.context.actor().name(),
            &self.context.local().check_log(id),
        )?;
        let status = status.map_err(|why| {
            let hint = if todo.check().is_some() {
                "Mend the work, then try again."
            } else {
                "Add --evidence."
            };
            let message = format!("{id} is not complete: {why}");
            Error::new(Code::ValidationFailed, message, hint)
        })?;
        let files = self
            .evidence
            .check_evidence(
                &FileView::of(place.tree),
                &goal,
                evidence.as_deref().unwrap_or_default(),
            )
            .map_err(|why| {
                let hint =
                    "Name a file that exists, or give another kind of reference, such as ci:4411.";
                let message = format!("{id} is not complete: {why}");
                Error::new(Code::ValidationFailed, message, hint)
            })?;
        self.change_todo(id, goal_id, None, Reach::Own, |tx, _, checked| {
            if !checked.has_same_validation(&todo) {
                return Err(Error::new(
                    Code::Conflict,
                    format!("{id} was edited while its check ran"),
                    "Run the command again.",
                ));
            }
            save_text(tx, text.as_ref())?;
            let todo = checked;
            (todo.validation_status, todo.evidence_files) = (Some(status), files);
            let summary = format!("{} marked it done", self.context.actor().name());
            let verdict = Candidate {
                evidence: evidence.clone(),
                ..Candidate::new(ResultKind::ValidatedCompletion, summary)
            };
            tx.put(&ResultEvent::of_verdict(
                tx.new_id("result")?,
                todo,
                &verdict,
                status,
                self.context.now(),
            ))?;
            let successor = planned
                .map(|next| insert_todo(self.context, tx, next))
                .transpose()?
                .map(|next| next.todo_id);
            Ok(Move::Complete {
                evidence,
                successor,
            })
        })
    }

    /// The todo that follows `before`: an existing one, or a new one, which has no id yet.
    fn plan_successor(
        &self,
        before: &Todo,
        existing: Option<TodoId>,
        new: &TodoFields,
    ) -> Result<(Option<Todo>, Option<PrivateText>)> {
        match (existing, *new != TodoFields::default()) {
            (None, false) => Ok((None, None)),
            (None, true) => self
                .definitions
                .compose(new, before.follow_up())
                .map(|it| (Some(it.todo), it.text)),
            (Some(_), true) => Err(usage(
                "`successor` names an existing todo, and a new one is described too",
                "Leave one of them out.",
            )),
            (Some(id), false) if id == before.todo_id => Err(Error::invalid(
                format!("{id} cannot follow itself"),
                "Name another todo.",
            )),
            (Some(id), false) => Ok((
                Some(self.goals.todo_and_goal(&id, Some(&before.goal_id))?.0),
                None,
            )),
        }
    }

    /// Makes the move that `plan` chooses for the todo as it is inside the transaction.
    fn change_todo(
        &self,
        todo_id: &TodoId,
        goal_id: Option<GoalId>,
        note: Option<String>,
        reach: Reach,
        plan: impl FnOnce(&Tx<'_>, &Board, &mut Todo) -> Result<Move>,
    ) -> Result<TodoReply> {
        let note = note
            .map(|note| self.registry.private_text("note", &note))
            .transpose()?;
        let (_, goal) = self.goals.todo_and_goal(todo_id, goal_id.as_ref())?;
        self.recovery.close_abandoned_turns(&goal)?;
        let todo = self.storage.write(|tx| {
            let board = match reach {
                Reach::Own => tx.board_around(&goal.id, self.context.now(), todo_id)?,
                Reach::Whole => tx.board(&goal.id, self.context.now())?,
            };
            let mut before = current(tx, &board, todo_id)?;
            let step = plan(tx, &board, &mut before)?;
            // A deferral always replaces the note, or an old one would be shown as its reason.
            if note.is_some() || matches!(step, Move::Defer(_)) {
                before.note = note.as_ref().map(|note| note.title.clone());
            }
            note.map_or(Ok(()), |note| tx.put(&note.in_slot(Slot::Note(todo_id))))?;
            let todo = board.moved(&before, step, self.context.actor(), None)?;
            if let (TodoStatus::Draft, Some(why)) = (todo.status, &todo.note) {
                self.context.warn(format!(
                    "{} waits for the owner's `todo accept`: {why}",
                    todo.todo_id
                ));
            }
            let claimed = todo
                .claim
                .as_ref()
                .filter(|_| todo.is_live())
                .map(|claim| format!("claimed by {}", claim.agent_id));
            tx.put(&todo)?;
            let summary = format!(
                "{} is {}",
                todo.todo_id,
                claimed.unwrap_or_else(|| name_of(&todo.status))
            );
            tx.log(&self.context.entry(Some(&goal.id), "todo", summary))?;
            Ok(todo)
        })?;
        // Giving a turn up has its files compared, which may send the todo to review.
        let mut failed = self.recovery.close_abandoned_turns(&goal)?.into_iter();
        let Some(turn) = failed.find(|turn| {
            turn.todo_id == *todo_id && turn.result_kind == Some(ResultKind::RepairRequired)
        }) else {
            return Ok(TodoReply { todo });
        };
        self.context
            .warn(format!("turn {} ended in {}", turn.turn_id, turn.outcome()));
        Ok(TodoReply {
            todo: self.storage.store()?.get(todo_id)?,
        })
    }
}
