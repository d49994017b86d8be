//! Editing, replacing and dropping todos. No wait is lost on the way, and an agent cannot weaken
//! a validation or a wait that someone else set.

use super::lifecycle::NO_MOVES;
use super::{Board, Resume, Todo, TodoStatus};
use crate::actor::{Actor, OPERATOR};
use crate::names::name_of;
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

    /// The todo with the definition of `new`. It waits for `new.after` too, and no longer for
    /// `removed`. The board must be whole.
    pub fn edited(&self, old: &Todo, new: Todo, removed: &[TodoId], actor: &Actor) -> Result<Todo> {
        let id = &old.todo_id;
        if !old.is_live() {
            return Err(Error::new(
                Code::IllegalTransition,
                format!("cannot edit {id}: it is {}", name_of(&old.status)),
                NO_MOVES,
            ));
        }
        self.status.check_not_closed(&self.goal_id)?;
        // The owner decides about, and a turn works on, the todo as it was.
        self.blocking_gate(old)
            .filter(|gate| gate.todo_id.is_some())
            .map_or(Ok(()), |gate| Err(gate.refusal(id)))?;
        self.turn_on(id)
            .map_or(Ok(()), |turn| Err(turn.refusal()))?;
        let claim = old
            .claim
            .as_ref()
            .filter(|claim| *actor != Actor::Owner && claim.agent_id != actor.name());
        claim.map_or(Ok(()), |claim| Err(claim.refusal(id)))?;

        let (added, mut todo) = (new.after.clone(), old.clone().with_definition_of(new));
        let refuse = |what: String| {
            let hint = format!(
                "Ask the owner, or propose a replacement with `loopx todo supersede --todo-id \
                 {id}`."
            );
            Err(Error::new(
                Code::OwnerOnly,
                format!(
                    "`{}` did not set {what}, and may not change it",
                    actor.name()
                ),
                hint,
            ))
        };
        if old.validation.is_some()
            && !todo.has_same_validation(old)
            && !self.may_loosen(actor, old.validation_set_by.as_ref())
        {
            return refuse(format!("the validation of {id}"));
        }
        for other in removed {
            let is_deferral = old.resume.as_ref().and_then(Resume::todo) == Some(other);
            if !old.awaited().any(|awaited| awaited == other) {
                return Err(Error::invalid(
                    format!("{id} does not wait for {other}"),
                    format!("See `loopx todo show --todo-id {id}`."),
                ));
            }
            let authors = [
                is_deferral.then_some(&old.deferred_by),
                old.after.contains(other).then_some(&old.after_set_by),
            ];
            if !authors
                .into_iter()
                .flatten()
                .all(|author| self.may_loosen(actor, author.as_ref()))
            {
                return refuse(format!("the wait of {id} for {other}"));
            }
            todo.after.retain(|awaited| awaited != other);
            if is_deferral {
                (todo.resume, todo.deferred_by) = (None, None);
                todo.status = if old.status == TodoStatus::Deferred {
                    TodoStatus::Open
                } else {
                    old.status
                };
            }
        }
        self.check_no_cycle(id, &added)?;
        todo.add_dependencies(&added, actor.as_author().as_ref());
        Ok(todo)
    }

    /// Adjusts `next` to replace `old`, whose waits it takes over. It becomes a draft if it weakens
    /// a validation or deferral that the actor may not weaken. A `next` without an id is a new
    /// todo.
    pub fn replacement(&self, old: &Todo, mut next: Todo, actor: &Actor) -> Result<Todo> {
        let (id, is_new) = (&old.todo_id, next.todo_id.is_empty());
        let mut weakens = None;
        if old.validation.is_some() && !self.may_loosen(actor, old.validation_set_by.as_ref()) {
            if !next.has_same_validation(old) || !next.is_live() {
                weakens = Some("is checked otherwise");
            }
            next.validation_set_by.clone_from(&old.validation_set_by);
        }
        let is_free = next.status == TodoStatus::Open
            && next.claim.is_none()
            && self.turn_on(&next.todo_id).is_none();
        let mut inherited = old.after.clone();
        match (old.status, &old.resume) {
            (TodoStatus::Monitoring, _) if is_free => {
                (next.status, next.handle) = (old.status, old.handle.clone())
            }
            (TodoStatus::Deferred, Some(Resume::Todo(awaited))) if !is_new => {
                inherited.push(awaited.clone())
            }
            (status, Some(_))
                if is_free && (status != TodoStatus::Review || self.is_deferred_in_review(old)) =>
            {
                (next.status, next.resume) = (TodoStatus::Deferred, old.resume.clone());
                next.deferred_by.clone_from(&old.deferred_by);
            }
            (_, Some(_))
                if next.resume != old.resume
                    && !self.may_loosen(actor, old.deferred_by.as_ref()) =>
            {
                weakens = weakens.or(Some("does not wait as that did"));
            }
            _ => {}
        }
        inherited.retain(|awaited| *awaited != next.todo_id);
        next.after.retain(|awaited| awaited != id);
        if next.is_live() {
            self.check_no_cycle(&next.todo_id, &inherited)?;
            let author = old.after_set_by.as_ref().filter(|_| old.resume.is_none());
            next.add_dependencies(&inherited, author);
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

    /// The updated todos that waited for `old`, after it is replaced with `next` or dropped. The
    /// board must be whole.
    pub fn waiters_after(
        &self,
        old: &TodoId,
        next: Option<&Todo>,
        actor: &Actor,
    ) -> Result<Vec<Todo>> {
        let next = next.filter(|next| next.is_live());
        let mut changed = Vec::new();
        for waiter in self
            .waiting_for(old)
            .filter(|waiter| next.is_none_or(|next| next.todo_id != waiter.todo_id))
        {
            let mut waiter = waiter.clone();
            if let Some(next) = next {
                // A new todo is not on the board yet, so its own waits stand for it.
                self.check_no_cycle(&waiter.todo_id, next.awaited().chain([&next.todo_id]))?;
                waiter.after.retain(|id| {
                    *id != next.todo_id || waiter.resume == Some(Resume::Todo(old.clone()))
                });
                let deferral = waiter.resume.iter_mut().filter_map(|resume| {
                    if let Resume::Todo(id) = resume {
                        Some(id)
                    } else {
                        None
                    }
                });
                waiter
                    .after
                    .iter_mut()
                    .chain(deferral)
                    .filter(|id| *id == old)
                    .for_each(|id| id.clone_from(&next.todo_id));
            } else if self.is_executor(actor) && waiter.status != TodoStatus::Draft {
                let note = Some(format!(
                    "it waited for {old}, which `{}` dropped",
                    actor.name()
                ));
                let resume = waiter.resume.take().or(Some(Resume::Todo(old.clone())));
                waiter = Todo {
                    status: TodoStatus::Review,
                    note,
                    resume,
                    claim: None,
                    handle: None,
                    ..waiter
                };
            } else {
                continue;
            }
            changed.push(waiter);
        }
        Ok(changed)
    }
}
