//! Adding and moving todos.

use crate::commands::CheckPlace;
use crate::evidence::relative_evidence;
use loopx_workspace::FileView;
use std::collections::BTreeSet;

use loopx_api::{
    AcceptTodo, AddTodo, ClaimTodo, CompleteTodo, DeferTodo, Input, MonitorTodo, ReleaseTodo,
    SupersedeTodo, TodoFields, TodoReply,
};
use loopx_kernel::actor::Actor;
use loopx_kernel::names::{check_id, name_of};
use loopx_kernel::record::Record;
use loopx_kernel::result_event::ResultEvent;
use loopx_kernel::safety::MAX_PROSE;
use loopx_kernel::todo::{
    Board, DEFAULT_LEASE_SECONDS, Move, Resume, Todo, TodoStatus, Validation, ValidationKind,
};
use loopx_kernel::turn::{Candidate, ResultKind};
use loopx_kernel::{Code, Error, GoalId, Result, Time, TodoId};
use loopx_store::Tx;

use super::monitors::Monitors;
use super::records::{check_resume, current, insert_todo};
use crate::commands::Commands;
use crate::context::RequestContext;
use crate::evidence::Evidence;
use crate::goals::Goals;
use crate::registry::source::RegistrySource;
use crate::storage::Storage;
use crate::turns::recovery::Recovery;

/// Carries out the verbs that add and move todos.
pub struct Todos<'a> {
    pub(crate) context: &'a RequestContext<'a>,
    pub(crate) registry: &'a RegistrySource<'a>,
    pub(crate) storage: &'a Storage<'a>,
    pub(crate) goals: &'a Goals<'a>,
    pub(crate) commands: &'a Commands<'a>,
    pub(crate) evidence: &'a Evidence<'a>,
    pub(crate) monitors: &'a Monitors<'a>,
    pub(crate) recovery: &'a Recovery<'a>,
}

handles!(Todos: AddTodo => add, AcceptTodo => accept, ClaimTodo => claim, ReleaseTodo => release,
    DeferTodo => defer, MonitorTodo => monitor, CompleteTodo => complete,
    SupersedeTodo => supersede);

fn usage(message: &str, hint: &str) -> Error {
    Error::new(Code::Usage, message, hint)
}

impl Todos<'_> {
    fn add(&self, AddTodo { goal_id, fields }: AddTodo) -> Result<TodoReply> {
        if fields.text.is_none() {
            return Err(usage("`add` needs `text`", "Add it."));
        }
        let base = Todo {
            goal_id: self.goals.goal(goal_id.as_ref())?.id,
            ..Todo::default()
        };
        let todo = self.compose(&fields, base)?;
        self.storage
            .write(|tx| insert_todo(self.context, tx, todo))
            .map(|todo| TodoReply { todo })
    }

    /// A todo with these fields, and those of `base` where they are left out. It has no id yet.
    fn compose(&self, new: &TodoFields, base: Todo) -> Result<Todo> {
        let inherited = base.clone();
        new.requires
            .iter()
            .try_for_each(|capability| check_id("capability", capability))?;
        let pack = new
            .pack
            .as_ref()
            .map(|name| self.registry.pack(name).map(|pack| pack.name().to_owned()))
            .transpose()?
            .or(base.pack);
        let (inherited_kind, inherited_check) =
            base.validation.map(|it| (it.kind, it.check)).unzip();
        let check = self
            .commands
            .check_from(
                new.validation_command.as_deref(),
                new.validation_timeout,
                new.validator.as_deref(),
            )?
            .or(inherited_check.flatten());
        // A command implies its kind, and a pack judges its own todos.
        let implied = check
            .as_ref()
            .map(|_| ValidationKind::CodeTests)
            .or(pack.as_ref().map(|_| ValidationKind::ExternalEvidence));
        let kind = new.validation.or(inherited_kind).or(implied);
        let mut input = base.input;
        let mut keys = BTreeSet::new();
        for Input { key, value } in &new.input {
            check_id("input name", key)?;
            if !keys.insert(key) {
                let message = format!("--input was given two values for `{key}`");
                return Err(usage(&message, "Give each key once."));
            }
            input.insert(
                key.clone(),
                self.registry.public_text(key, value, MAX_PROSE)?.into(),
            );
        }
        let mut todo = Todo {
            goal_id: base.goal_id,
            validation_set_by: base.validation_set_by,
            text: self.registry.public_text(
                "text",
                new.text.as_ref().unwrap_or(&base.text),
                MAX_PROSE,
            )?,
            priority: new.priority.unwrap_or(base.priority),
            validation: kind.map(|kind| Validation { kind, check }),
            requires: if new.requires.is_empty() {
                base.requires
            } else {
                new.requires.clone()
            },
            pack,
            input,
            ..Todo::default()
        };
        if !todo.has_same_validation(&inherited) {
            todo.validation_set_by = self.context.actor().as_author();
        }
        Ok(todo)
    }

    fn accept(&self, AcceptTodo { todo_id, goal_id }: AcceptTodo) -> Result<TodoReply> {
        self.change_todo(&todo_id, goal_id, None, |_, _, todo| {
            let note = todo
                .note
                .as_ref()
                .map_or(String::new(), |note| format!("\nNote: {note}"));
            let terms = format!("Let {todo_id} run: {}{note}", todo.text);
            self.context
                .confirm_about(&terms, todo)
                .map(|_| Move::Accept)
        })
    }

    fn claim(&self, request: ClaimTodo) -> Result<TodoReply> {
        let lease_seconds = request.lease.map_or(DEFAULT_LEASE_SECONDS, |it| it.seconds);
        self.change_todo(&request.todo_id, request.goal_id, None, |_, _, _| {
            Ok(Move::Claim { lease_seconds })
        })
    }

    fn release(&self, ReleaseTodo { todo_id, goal_id }: ReleaseTodo) -> Result<TodoReply> {
        self.change_todo(&todo_id, goal_id, None, |_, _, _| Ok(Move::Release))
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
            |tx, _, todo| check_resume(tx, &todo.goal_id, &resume).map(|()| Move::Defer(resume)),
        )
    }

    fn monitor(&self, request: MonitorTodo) -> Result<TodoReply> {
        let (_, goal) = self
            .goals
            .todo_and_goal(&request.todo_id, request.goal_id.as_ref())?;
        let handle = self.monitors.handle_for(goal, &request)?;
        self.change_todo(&request.todo_id, request.goal_id, None, |_, _, _| {
            Ok(Move::Monitor(handle))
        })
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
        let mut planned = self.plan_successor(&todo, successor, &fields)?;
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
        self.change_todo(&todo_id, goal_id, note, |tx, board, todo| {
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
            let waiters = board.waiters_after(&todo.todo_id, successor.as_ref(), actor);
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
        if next.text != stopped.text {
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
        let (board, id) = (self.storage.board(&goal.id)?, &todo.todo_id);
        // Try the move first, so that no validation runs for one that would be refused.
        let trial = Move::Complete {
            evidence: None,
            successor: None,
        };
        board.moved(
            &current(self.storage.store()?, &board, id)?,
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
        let planned = self.plan_successor(&todo, successor, &fields)?;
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
        self.change_todo(id, goal_id, None, |tx, _, todo| {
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
    ) -> Result<Option<Todo>> {
        match (existing, *new != TodoFields::default()) {
            (None, false) => Ok(None),
            (None, true) => self.compose(new, before.follow_up()).map(Some),
            (Some(_), true) => Err(usage(
                "`successor` names an existing todo, and a new one is described too",
                "Leave one of them out.",
            )),
            (Some(id), false) if id == before.todo_id => Err(Error::invalid(
                format!("{id} cannot follow itself"),
                "Name another todo.",
            )),
            (Some(id), false) => Ok(Some(
                self.goals.todo_and_goal(&id, Some(&before.goal_id))?.0,
            )),
        }
    }

    /// Makes the move that `plan` chooses for the todo as it is inside the transaction.
    fn change_todo(
        &self,
        todo_id: &TodoId,
        goal_id: Option<GoalId>,
        note: Option<String>,
        plan: impl FnOnce(&Tx<'_>, &Board, &mut Todo) -> Result<Move>,
    ) -> Result<TodoReply> {
        let note = note
            .map(|note| self.registry.public_text("note", &note, MAX_PROSE))
            .transpose()?;
        let (_, goal) = self.goals.todo_and_goal(todo_id, goal_id.as_ref())?;
        self.recovery.close_abandoned_turns(&goal)?;
        let todo = self.storage.write(|tx| {
            let board = tx.board(&goal.id, self.context.now())?;
            let mut before = current(tx, &board, todo_id)?;
            let step = plan(tx, &board, &mut before)?;
            // A deferral always replaces the note, or an old one would be shown as its reason.
            if note.is_some() || matches!(step, Move::Defer(_)) {
                before.note = note;
            }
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
