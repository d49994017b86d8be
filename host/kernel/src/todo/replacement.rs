//! Replacing and dropping todos. An agent cannot weaken a validation or deferral set by others.

use super::{Board, Resume, Todo, TodoStatus};
use crate::actor::{Actor, OPERATOR};
use crate::record::Record;
use crate::{AgentId, Code, Error, Result, TodoId};

impl Board {
    /// Whether the actor is an agent, or an operator while a turn that an operator began is open.
    fn is_executor(&self, actor: &Actor) -> bool {
        let has_turn = || {
            self.turns
                .iter()
                .any(|turn| turn.awaits_submission() && turn.agent_id == OPERATOR)
        };
        actor.agent_id().is_some() || (*actor == Actor::Operator && has_turn())
    }

    /// Whether the actor may loosen a validation or a deferral that `author` set.
    pub(super) fn may_loosen(&self, actor: &Actor, author: Option<&AgentId>) -> bool {
        !self.is_executor(actor) || (author.is_some() && author == actor.as_author().as_ref())
    }

    /// Adjusts `next` to replace `old`. It becomes a draft if it weakens a validation or deferral
    /// that the actor may not weaken. A `next` without an id is a new todo.
    pub fn replacement(&self, old: &Todo, mut next: Todo, actor: &Actor) -> Result<Todo> {
        let (id, is_new) = (&old.todo_id, next.todo_id.is_empty());
        let mut weakens = None;
        if old.validation.is_some() && !self.may_loosen(actor, old.validation_set_by.as_ref()) {
            if !next.has_same_validation(old) || !next.is_live() {
                weakens = Some("is checked otherwise");
            }
            next.validation_set_by.clone_from(&old.validation_set_by);
        }
        if old.resume.is_some() && !self.may_loosen(actor, old.deferred_by.as_ref()) {
            if is_new && old.status == TodoStatus::Deferred {
                (next.status, next.resume) = (TodoStatus::Deferred, old.resume.clone());
            } else if next.status != TodoStatus::Deferred || next.resume != old.resume {
                weakens = weakens.or(Some("does not wait as that did"));
            }
            next.deferred_by.clone_from(&old.deferred_by);
        }
        let Some(how) = weakens else { return Ok(next) };
        if !next.is_live() || self.turn_on(&next.todo_id).is_some() {
            let message = format!(
                "only the owner may replace {id} with {}, which has begun or ended",
                next.todo_id
            );
            return Err(Error::new(
                Code::OwnerOnly,
                message,
                "Give --text instead, or ask the owner.",
            ));
        }
        let note = format!(
            "`{}` proposes it in place of {id}, and it {how}",
            actor.name()
        );
        Ok(Todo {
            status: TodoStatus::Draft,
            note: Some(note),
            claim: None,
            handle: None,
            ..next
        })
    }

    /// The updated todos that waited for `old`, after it is replaced with `next` or dropped.
    pub fn waiters_after(&self, old: &TodoId, next: Option<&Todo>, actor: &Actor) -> Vec<Todo> {
        let next = next.filter(|next| next.is_live());
        let resume = next.map(|next| Resume::Todo(next.todo_id.clone()));
        let moved = |waiter: &Todo| match &resume {
            Some(resume) if self.check_no_cycle(&waiter.todo_id, resume).is_ok() => Some(Todo {
                resume: Some(resume.clone()),
                ..waiter.clone()
            }),
            _ if next.is_some_and(|next| next.todo_id == waiter.todo_id) => None,
            _ if self.is_executor(actor) && waiter.status == TodoStatus::Deferred => {
                let note = format!("it waited for {old}, which `{}` dropped", actor.name());
                Some(Todo {
                    status: TodoStatus::Review,
                    note: Some(note),
                    ..waiter.clone()
                })
            }
            _ => None,
        };
        self.waiting_for(old).filter_map(moved).collect()
    }
}
