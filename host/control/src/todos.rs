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

/// A todo that starts where `before` ended.
pub(crate) fn heir(before: &Todo) -> Todo {
    let Todo {
        goal_id,
        text,
        priority,
        validation,
        requires,
        pack,
        input,
        ..
    } = before.clone();
    Todo {
        goal_id,
        text,
        priority,
        validation,
        requires,
        pack,
        input,
        ..Todo::default()
    }
}

/// Those who waited for a superseded todo now wait for the one that replaces it.
fn pass_waiters_on(tx: &Tx<'_>, board: &Board, superseded: &str, successor: &str) -> Result<()> {
    let resume = Resume::Todo(successor.into());
    board
        .waiting_for(superseded)
        .filter(|todo| board.check_no_cycle(&todo.todo_id, &resume).is_ok())
        .try_for_each(|todo| {
            tx.put(&Todo {
                resume: Some(resume.clone()),
                ..todo.clone()
            })
        })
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
            input.insert(key.clone(), safety::text(key, &text, MAX_PROSE)?.into());
        }
        Ok(Todo {
            goal_id: base.goal_id,
            text: safety::text("text", new.text.as_ref().unwrap_or(&base.text), MAX_PROSE)?,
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
        })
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
        self.owner(
            "todo accept",
            &format!("Let {} run: {}", todo.todo_id, todo.text),
        )?;
        self.move_todo(which, Move::Accept, None)
    }

    /// Claims, releases, defers or monitors. `note` says why.
    pub fn move_todo(&self, which: TodoRef<'_>, step: Move, note: Option<&str>) -> Result<Todo> {
        let note = note
            .map(|note| safety::text("note", note, MAX_PROSE))
            .transpose()?;
        self.change_todo(which, note, |tx, todo| {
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
            .map(|note| safety::text("note", note, MAX_PROSE))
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
        let is_checked_otherwise =
            |next: &Todo| (&next.validation, &next.pack) != (&todo.validation, &todo.pack);
        let swaps_check =
            todo.validation.is_some() && planned.as_ref().is_some_and(is_checked_otherwise);
        self.change_todo(which, note, |tx, _| {
            let successor = self.place_successor(tx, planned)?;
            if let Some(next) = successor.as_ref().filter(|_| swaps_check) {
                let news = format!("{next} replaces {}, with another validation", todo.todo_id);
                tx.log(&self.entry(Some(&todo.goal_id), "todo", news))?;
            }
            Ok(Move::Supersede { successor })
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
        let evidence = evidence
            .map(|evidence| safety::reference(evidence, MAX_PROSE))
            .filter(|evidence| !evidence.is_empty());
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
        self.change_todo(which, None, |tx, todo| {
            self.record_completion(tx, todo, status, evidence.clone())?;
            Ok(Move::Complete {
                evidence,
                successor: self.place_successor(tx, planned)?,
            })
        })
    }

    /// A new successor has no id yet.
    fn plan_successor(&self, before: &Todo, successor: &Successor) -> Result<Option<Todo>> {
        match successor {
            Successor::None => Ok(None),
            Successor::New(new) => self.compose(new, heir(before)).map(Some),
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
    ) -> Result<Option<String>> {
        let place = |todo: Todo| {
            if todo.todo_id.is_empty() {
                self.insert_todo(tx, todo)
            } else {
                Ok(todo)
            }
        };
        Ok(planned.map(place).transpose()?.map(|todo| todo.todo_id))
    }

    fn change_todo(
        &self,
        which: TodoRef<'_>,
        note: Option<String>,
        plan: impl FnOnce(&Tx<'_>, &Todo) -> Result<Move>,
    ) -> Result<Todo> {
        let (_, goal) = self.todo_and_goal(which)?;
        self.close_abandoned_turns(&goal)?;
        let todo = self.write(|tx| {
            let board = tx.board(&goal.id, self.now())?;
            let before = current(tx, &board, which.todo_id)?;
            self.check_seen(&before)?;
            let step = plan(tx, &before)?;
            if let Move::Supersede {
                successor: Some(next),
            } = &step
            {
                pass_waiters_on(tx, &board, which.todo_id, next)?;
            }
            // An earlier note would pass for the reason of a deferral that gives none.
            let note = if matches!(step, Move::Defer(_)) {
                note
            } else {
                note.or(before.note.clone())
            };
            let todo = Todo {
                note,
                ..board.moved(&before, step, &self.actor(), None)?
            };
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
