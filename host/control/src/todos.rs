//! Adding, listing and moving todos.

use loopx_kernel::actor::Actor;
use loopx_kernel::gate::{Gate, GateStatus};
use loopx_kernel::goal::GoalState;
use loopx_kernel::intent::Intent;
use loopx_kernel::names::{check_id, name_of};
use loopx_kernel::record::Record;
use loopx_kernel::registry::Goal;
use loopx_kernel::safety::{self, MAX_PROSE};
use loopx_kernel::todo::{
    Board, Move, Priority, Resume, Todo, TodoStatus, Validation, ValidationKind,
};
use loopx_kernel::{Code, Error, Object, Result};
use loopx_store::{Store, Tx};

use crate::{CheckRequest, Project};

/// What a caller says of a new todo. For a successor, what is left out is inherited.
#[derive(Clone, Debug, Default)]
pub struct NewTodo {
    pub text: Option<String>,
    pub priority: Option<Priority>,
    pub validation: Option<ValidationKind>,
    pub check: Option<CheckRequest>,
    pub requires: Vec<String>,
    pub pack: Option<String>,
    pub input: Object,
}

/// What follows a todo that ends.
#[derive(Clone, Debug, Default)]
pub enum Successor {
    #[default]
    None,
    Existing(String),
    New(NewTodo),
}

/// The todo that a verb is about.
#[derive(Clone, Copy, Debug)]
pub struct TodoRef<'a> {
    pub todo_id: &'a str,
    pub goal_id: Option<&'a str>,
}

/// The todo as the board has it, with expired leases and deferrals ended.
pub(crate) fn current(store: &Store, board: &Board, todo_id: &str) -> Result<Todo> {
    board
        .todo(todo_id)
        .cloned()
        .map_or_else(|| store.get("todo", todo_id), Ok)
}

/// Refuses to wait for what does not exist in this goal, or will never come.
pub(crate) fn check_resume(store: &Store, goal_id: &str, resume: &Resume) -> Result<()> {
    let in_goal = |scope: &str, id: &str| match scope == goal_id {
        true => Ok(()),
        false => Err(Error::new(
            Code::NotFound,
            format!("{id} is not in goal `{goal_id}`"),
            "Wait for something in the same goal.",
        )),
    };
    match resume {
        Resume::At(_) | Resume::AfterSeconds(_) => Ok(()),
        Resume::Todo(id) => in_goal(store.get::<Todo>("todo", id)?.scope(), id),
        Resume::Gate(id) => match store.get::<Gate>("gate", id)? {
            Gate {
                status: GateStatus::Rejected,
                ..
            } => Err(Error::invalid(
                format!("{id} was rejected"),
                "Open another gate.",
            )),
            gate => in_goal(gate.scope(), id),
        },
        Resume::Jobs(jobs) if jobs.is_empty() => Err(Error::invalid(
            "there are no jobs to wait for",
            "Name at least one.",
        )),
        Resume::Jobs(jobs) => jobs
            .iter()
            .try_for_each(|id| in_goal(store.get::<Intent>("job", id)?.scope(), id)),
    }
}

impl Project {
    pub fn add_todo(&self, goal_id: Option<&str>, new: &NewTodo) -> Result<Todo> {
        let todo = self.compose(
            new,
            Todo {
                goal_id: self.goal(goal_id)?.id,
                ..Todo::default()
            },
        )?;
        self.write(|tx| self.insert_todo(tx, todo))
    }

    fn compose(&self, new: &NewTodo, base: Todo) -> Result<Todo> {
        let inherited = base.clone();
        new.requires
            .iter()
            .try_for_each(|capability| check_id("capability", capability))?;
        let pack = new
            .pack
            .as_ref()
            .map(|name| self.pack(name).map(|pack| pack.name().to_owned()))
            .transpose()?
            .or(base.pack);
        let (inherited_kind, inherited_check) =
            base.validation.map(|it| (it.kind, it.check)).unzip();
        let check = new
            .check
            .as_ref()
            .map(|check| self.check_from(check))
            .transpose()?
            .or(inherited_check.flatten());
        // A command implies its kind, and a pack judges its own todos.
        let implied = check
            .as_ref()
            .map(|_| ValidationKind::CodeTests)
            .or(pack.as_ref().map(|_| ValidationKind::ExternalEvidence));
        let kind = new.validation.or(inherited_kind).or(implied);
        let mut input = base.input;
        for (key, value) in &new.input {
            check_id("input name", key)?;
            let text = value.as_str().map_or_else(|| value.to_string(), Into::into);
            input.insert(key.clone(), self.public_text(key, &text, MAX_PROSE)?.into());
        }
        let mut todo = Todo {
            goal_id: base.goal_id,
            validation_set_by: base.validation_set_by,
            text: self.public_text("text", new.text.as_ref().unwrap_or(&base.text), MAX_PROSE)?,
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
        if !todo.is_checked_like(&inherited) {
            todo.validation_set_by = self.actor().as_author();
        }
        Ok(todo)
    }

    pub(crate) fn insert_todo(&self, tx: &Tx<'_>, todo: Todo) -> Result<Todo> {
        if let Some(goal) = tx.find::<GoalState>(&todo.goal_id)? {
            goal.status.check_not_closed(&goal.goal_id)?;
        }
        let todo = Todo {
            todo_id: tx.new_id("todo")?,
            created_at: self.now(),
            ..todo
        };
        tx.put(&todo)?;
        tx.log(&self.entry(
            Some(&todo.goal_id),
            "todo",
            format!(
                "{} was added: {}",
                todo.todo_id,
                safety::clip(&todo.text, 100)
            ),
        ))?;
        Ok(todo)
    }

    pub(crate) fn todo_and_goal(&self, which: TodoRef<'_>) -> Result<(Todo, Goal)> {
        let todo = self.store()?.get("todo", which.todo_id)?;
        self.goal_of(&todo, which.goal_id).map(|goal| (todo, goal))
    }

    pub fn accept_todo(&self, which: TodoRef<'_>) -> Result<Todo> {
        let (todo, _) = self.todo_and_goal(which)?;
        let note = todo
            .note
            .map_or(String::new(), |note| format!("\nNote: {note}"));
        self.owner(
            "todo accept",
            &format!("Let {} run: {}{note}", todo.todo_id, todo.text),
        )?;
        self.move_todo(which, Move::Accept, None)
    }

    /// Claims, releases, defers or monitors. `note` says why.
    pub fn move_todo(&self, which: TodoRef<'_>, step: Move, note: Option<&str>) -> Result<Todo> {
        let note = note
            .map(|note| self.public_text("note", note, MAX_PROSE))
            .transpose()?;
        self.change_todo(which, note, |tx, _, todo| {
            if let Move::Defer(resume) = &step {
                check_resume(tx, &todo.goal_id, resume)?;
            }
            Ok(step)
        })
    }

    pub fn supersede_todo(
        &self,
        which: TodoRef<'_>,
        successor: &Successor,
        note: Option<&str>,
    ) -> Result<Todo> {
        let note = note
            .map(|note| self.public_text("note", note, MAX_PROSE))
            .transpose()?;
        let (todo, _) = self.todo_and_goal(which)?;
        let mut planned = self.plan_successor(&todo, successor)?;
        if let Some(next) = planned
            .as_ref()
            .filter(|_| todo.status == TodoStatus::Draft)
        {
            self.owner(
                "todo supersede",
                &format!("Replace the draft {} with: {}", todo.todo_id, next.text),
            )?;
        }
        if let Some(next) = planned
            .as_mut()
            .filter(|next| todo.status == TodoStatus::Review && next.todo_id.is_empty())
        {
            self.check_is_replan(&todo, next)?;
            // Why the work was stopped, such as the owner's no, reaches the next turn.
            next.note = todo.note.clone();
        }
        self.change_todo(which, note, |tx, board, todo| {
            let actor = self.actor();
            let now = |next: Todo| {
                if next.todo_id.is_empty() {
                    Ok(next)
                } else {
                    current(tx, board, &next.todo_id)
                }
            };
            let planned = planned
                .map(|next| board.replacement(todo, now(next)?, &actor))
                .transpose()?;
            planned
                .iter()
                .filter(|next| !next.todo_id.is_empty() && next.is_live())
                .try_for_each(|next| tx.put(next))?;
            let successor = self.place_successor(tx, planned)?;
            if let Some(next) = successor
                .as_ref()
                .filter(|next| todo.validation.is_some() && !next.is_checked_like(todo))
            {
                let news = format!(
                    "{} replaces {}, with another validation",
                    next.todo_id, todo.todo_id
                );
                tx.log(&self.entry(Some(&todo.goal_id), "todo", news))?;
            }
            let waiters = board.waiters_after(&todo.todo_id, successor.as_ref(), &actor);
            for changed in waiters
                .iter()
                .chain(&successor)
                .filter(|it| matches!(it.status, TodoStatus::Draft | TodoStatus::Review))
            {
                let why = changed
                    .note
                    .as_deref()
                    .map_or(String::new(), |note| format!(": {note}"));
                self.warn(format!(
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

    /// The same work again would be `todo accept` under another name.
    fn check_is_replan(&self, stopped: &Todo, next: &Todo) -> Result<()> {
        let id = &stopped.todo_id;
        if next.text != stopped.text {
            return Ok(());
        }
        self.owner("todo supersede", &format!("Let a copy of {id} run: {}", next.text)).map(drop).map_err(|refusal| {
            let hint =
                format!("Plan other work with --text, or ask the owner to run `loopx todo accept --todo-id {id}`.");
            Error::new(refusal.code, format!("{id} is in review, and only the owner may run the same work again"), hint)
        })
    }

    /// Runs the todo's validation first. It spends no slot, as no turn ran.
    pub fn complete_todo(
        &self,
        which: TodoRef<'_>,
        evidence: Option<&str>,
        successor: &Successor,
    ) -> Result<Todo> {
        let (todo, goal) = self.todo_and_goal(which)?;
        self.close_abandoned_turns(&goal)?;
        let (board, id) = (self.board(&goal)?, &todo.todo_id);
        // A move that would be refused is not worth a validation's time.
        let trial = Move::Complete {
            evidence: None,
            successor: None,
        };
        board.moved(
            &current(self.store()?, &board, id)?,
            trial,
            &self.actor(),
            None,
        )?;
        if let Some(pack) = &todo.pack {
            self.owner(
                "todo complete",
                &format!("Complete {id} without asking pack {pack}."),
            )
            .map_err(|_| {
                let hint = format!(
                    "Run `loopx turn run --todo-id {id}`; only the owner can complete it by hand."
                );
                Error::new(
                    Code::OutOfScope,
                    format!("pack `{pack}` judges when {id} is complete"),
                    hint,
                )
            })?;
        }
        let secrets = &self.credentials().secrets;
        let evidence = evidence
            .map(|evidence| secrets.reference(&self.relative_evidence(evidence), MAX_PROSE));
        let evidence = evidence.filter(|evidence| !evidence.is_empty());
        let planned = self.plan_successor(&todo, successor)?;
        let attested = evidence.is_some() || self.actor() == Actor::Owner;
        let status = self.validate(
            &todo,
            attested,
            self.actor().name(),
            &self.local().check_log(id),
        )?;
        let status = status.map_err(|why| {
            let hint = if todo.check().is_some() {
                "Mend the work, then try again."
            } else {
                "Add --evidence."
            };
            Error::new(
                Code::ValidationFailed,
                format!("{id} is not complete: {why}"),
                hint,
            )
        })?;
        let files = self
            .check_evidence(&goal, evidence.as_deref().unwrap_or_default())
            .map_err(|why| {
                let hint =
                    "Name a file that exists, or give another kind of reference, such as ci:4411.";
                Error::new(
                    Code::ValidationFailed,
                    format!("{id} is not complete: {why}"),
                    hint,
                )
            })?;
        self.change_todo(which, None, |tx, _, todo| {
            (todo.validation_status, todo.evidence_files) = (Some(status), files);
            self.record_completion(tx, todo, status, evidence.clone())?;
            let successor = self.place_successor(tx, planned)?.map(|next| next.todo_id);
            Ok(Move::Complete {
                evidence,
                successor,
            })
        })
    }

    /// A new successor has no id yet.
    fn plan_successor(&self, before: &Todo, successor: &Successor) -> Result<Option<Todo>> {
        match successor {
            Successor::None => Ok(None),
            Successor::New(new) => self.compose(new, before.follow_up()).map(Some),
            Successor::Existing(id) if *id == before.todo_id => Err(Error::invalid(
                format!("{id} cannot follow itself"),
                "Name another todo.",
            )),
            Successor::Existing(id) => Ok(Some(
                self.todo_and_goal(TodoRef {
                    todo_id: id,
                    goal_id: Some(&before.goal_id),
                })?
                .0,
            )),
        }
    }

    pub(crate) fn place_successor(
        &self,
        tx: &Tx<'_>,
        planned: Option<Todo>,
    ) -> Result<Option<Todo>> {
        let place = |todo: Todo| {
            if todo.todo_id.is_empty() {
                self.insert_todo(tx, todo)
            } else {
                Ok(todo)
            }
        };
        planned.map(place).transpose()
    }

    fn change_todo(
        &self,
        which: TodoRef<'_>,
        note: Option<String>,
        plan: impl FnOnce(&Tx<'_>, &Board, &mut Todo) -> Result<Move>,
    ) -> Result<Todo> {
        let (_, goal) = self.todo_and_goal(which)?;
        self.close_abandoned_turns(&goal)?;
        let todo = self.write(|tx| {
            let board = tx.board(&goal.id, self.now())?;
            let mut before = current(tx, &board, which.todo_id)?;
            self.check_seen(&before)?;
            let step = plan(tx, &board, &mut before)?;
            // An earlier note would pass for the reason of a deferral that gives none.
            if note.is_some() || matches!(step, Move::Defer(_)) {
                before.note = note;
            }
            let todo = board.moved(&before, step, &self.actor(), None)?;
            if let (TodoStatus::Draft, Some(why)) = (todo.status, &todo.note) {
                self.warn(format!(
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
            tx.log(&self.entry(
                Some(&goal.id),
                "todo",
                format!(
                    "{} is {}",
                    todo.todo_id,
                    claimed.unwrap_or_else(|| name_of(&todo.status))
                ),
            ))?;
            Ok(todo)
        })?;
        self.close_abandoned_turns(&goal)?;
        Ok(todo)
    }
}
