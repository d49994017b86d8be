//! The owner accepts or drops todos, many at once.

use std::collections::BTreeSet;

use loopx_api::{AcceptTodos, DecidedTodos, DropTodos, TodoSelection};
use loopx_kernel::names::name_of;
use loopx_kernel::todo::{Move, Todo, TodoStatus};
use loopx_kernel::{Code, Error, Result};

use super::records::current;
use crate::context::RequestContext;
use crate::goals::Goals;
use crate::storage::Storage;
use crate::texts::whole_text;
use crate::turns::recovery::Recovery;

/// Carries out `todo accept` and `todo drop`.
pub struct TodoDecisions<'a> {
    pub(crate) context: &'a RequestContext<'a>,
    pub(crate) storage: &'a Storage<'a>,
    pub(crate) goals: &'a Goals<'a>,
    pub(crate) recovery: &'a Recovery<'a>,
}

handles!(TodoDecisions: AcceptTodos => accept, DropTodos => drop_todos);

impl TodoDecisions<'_> {
    fn accept(&self, request: AcceptTodos) -> Result<DecidedTodos> {
        self.decide(request.selection, &Move::Accept)
    }

    fn drop_todos(&self, request: DropTodos) -> Result<DecidedTodos> {
        self.decide(request.selection, &Move::Supersede { successor: None })
    }

    fn decide(
        &self,
        TodoSelection {
            mut todo_id,
            all_drafts,
            goal_id,
        }: TodoSelection,
        step: &Move,
    ) -> Result<DecidedTodos> {
        let mut seen = BTreeSet::new();
        todo_id.retain(|id| seen.insert(id.clone()));
        let goal = match todo_id.first() {
            Some(first) => self.goals.todo_and_goal(first, goal_id.as_ref())?.1,
            None => self.goals.goal(goal_id.as_ref())?,
        };
        todo_id
            .iter()
            .try_for_each(|id| self.goals.todo_and_goal(id, Some(&goal.id)).map(drop))?;
        self.recovery.close_abandoned_turns(&goal)?;
        self.storage.write(|tx| {
            let board = tx.board(&goal.id, self.context.now())?;
            let drafts = board.todos.iter().filter(|todo| {
                all_drafts && todo.status == TodoStatus::Draft && !seen.contains(&todo.todo_id)
            });
            let chosen = todo_id
                .iter()
                .map(|id| current(tx, &board, id))
                .chain(drafts.cloned().map(Ok))
                .collect::<Result<Vec<Todo>>>()?;
            let terms = |todo: &Todo| {
                let (id, note) = (
                    &todo.todo_id,
                    todo.note
                        .as_ref()
                        .map_or(String::new(), |note| format!("\nNote: {note}")),
                );
                let decision = if *step == Move::Accept {
                    format!("Let {id} run")
                } else {
                    format!("Drop {id}")
                };
                Ok(format!("{decision}: {}{note}", whole_text(tx, todo)?))
            };
            let terms = chosen
                .iter()
                .map(terms)
                .collect::<Result<Vec<_>>>()?
                .join("\n");
            match &chosen[..] {
                [] => {
                    return Err(Error::new(
                        Code::NotFound,
                        format!("goal `{}` has no draft", goal.id),
                        "`loopx todo list` shows its todos.",
                    ));
                }
                [only] => self.context.confirm_about(&terms, only)?,
                several => self.context.confirm_about(&terms, &several)?,
            };
            let mut todos = Vec::new();
            for todo in &chosen {
                let todo = board.moved(todo, step.clone(), self.context.actor(), None)?;
                tx.put(&todo)?;
                tx.log(&self.context.entry(
                    Some(&goal.id),
                    "todo",
                    format!("{} is {}", todo.todo_id, name_of(&todo.status)),
                ))?;
                todos.push(todo);
            }
            Ok(DecidedTodos {
                todo: todos.first().cloned().unwrap_or_default(),
                todos,
            })
        })
    }
}
