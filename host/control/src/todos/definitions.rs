//! What a todo is: adding one, showing it and editing it.

use std::collections::BTreeSet;

use loopx_api::{
    AddTodo, EditTodo, Input, RelatedTodo, ShowTodo, TodoDetail, TodoFields, TodoReply, TurnReport,
};
use loopx_kernel::names::{check_id, not_found};
use loopx_kernel::private_text::PrivateText;
use loopx_kernel::safety::MAX_PROSE;
use loopx_kernel::todo::{Todo, Validation, ValidationKind};
use loopx_kernel::{Code, Error, Result};

use super::records::{current, insert_todo, replacement_of};
use crate::commands::Commands;
use crate::context::RequestContext;
use crate::goals::Goals;
use crate::overview::board::board_item;
use crate::registry::source::RegistrySource;
use crate::storage::Storage;
use crate::texts::{save_text, whole_note, whole_text};
use crate::turns::prerequisites::Prerequisites;
use crate::turns::recovery::Recovery;

const TURNS_SHOWN: usize = 50;

/// A todo that is not stored yet, with its new text if it has one.
pub(crate) struct Composed {
    pub todo: Todo,
    pub text: Option<PrivateText>,
}

/// Carries out `todo add`, `todo show` and `todo edit`.
pub struct TodoDefinitions<'a> {
    pub(crate) context: &'a RequestContext<'a>,
    pub(crate) registry: &'a RegistrySource<'a>,
    pub(crate) storage: &'a Storage<'a>,
    pub(crate) goals: &'a Goals<'a>,
    pub(crate) commands: &'a Commands<'a>,
    pub(crate) prerequisites: &'a Prerequisites<'a>,
    pub(crate) recovery: &'a Recovery<'a>,
}

handles!(TodoDefinitions: AddTodo => add, ShowTodo => show, EditTodo => edit);

impl TodoDefinitions<'_> {
    fn add(&self, AddTodo { goal_id, fields }: AddTodo) -> Result<TodoReply> {
        if fields.text.is_none() {
            return Err(Error::new(Code::Usage, "`add` needs `text`", "Add it."));
        }
        let base = Todo {
            goal_id: self.goals.goal(goal_id.as_ref())?.id,
            ..Todo::default()
        };
        let Composed { todo, text } = self.compose(&fields, base)?;
        let todo = self.storage.write(|tx| {
            save_text(tx, text.as_ref()).and_then(|()| insert_todo(self.context, tx, todo))
        })?;
        Ok(TodoReply { todo })
    }

    /// `base` with these fields in place of its own. It waits for `new.after` too.
    pub(crate) fn compose(&self, new: &TodoFields, base: Todo) -> Result<Composed> {
        let (mut todo, actor) = (base.clone(), self.context.actor());
        let text = new
            .text
            .as_deref()
            .map(|text| self.registry.private_text("text", text))
            .transpose()?;
        if let Some(text) = &text {
            (todo.text, todo.text_digest) = (text.title.clone(), text.digest());
        }
        todo.priority = new.priority.unwrap_or(base.priority);
        if !new.requires.is_empty() {
            new.requires
                .iter()
                .try_for_each(|capability| check_id("capability", capability))?;
            todo.requires.clone_from(&new.requires);
        }
        if let Some(name) = &new.pack {
            todo.pack = Some(self.registry.pack(name)?.name().into());
        }
        if let Some(name) = &new.executor {
            let executors = &self.registry.current()?.executors;
            executors
                .get(name)
                .ok_or_else(|| not_found("executor", name, executors.keys()))?;
            todo.executor = Some(name.clone());
        }
        for awaited in &new.after {
            let (awaited, _) = self.goals.todo_and_goal(awaited, Some(&base.goal_id))?;
            let awaited = replacement_of(self.storage.store()?, awaited)?;
            todo.add_dependencies(&[awaited], actor.as_author().as_ref());
        }

        let check = self.commands.check_from(
            new.validation_command.as_deref(),
            new.validation_timeout,
            new.validator.as_deref(),
        )?;
        let check = check.or_else(|| base.check().cloned());
        // A command implies its kind, and a pack judges its own todos.
        let implied = check
            .as_ref()
            .map(|_| ValidationKind::CodeTests)
            .or(todo.pack.as_ref().map(|_| ValidationKind::ExternalEvidence));
        let kind = new
            .validation
            .or(base.validation.as_ref().map(|validation| validation.kind))
            .or(implied);
        todo.validation = kind.map(|kind| Validation { kind, check });
        if !todo.has_same_validation(&base) {
            todo.validation_set_by = actor.as_author();
        }

        let mut keys = BTreeSet::new();
        for Input { key, value } in &new.input {
            check_id("input name", key)?;
            if !keys.insert(key) {
                return Err(Error::new(
                    Code::Usage,
                    format!("--input was given two values for `{key}`"),
                    "Give each key once.",
                ));
            }
            todo.input.insert(
                key.clone(),
                self.registry.public_text(key, value, MAX_PROSE)?.into(),
            );
        }
        Ok(Composed { todo, text })
    }

    fn edit(
        &self,
        EditTodo {
            todo_id,
            goal_id,
            fields,
            not_after,
            seen,
        }: EditTodo,
    ) -> Result<TodoReply> {
        if fields == TodoFields::default() && not_after.is_empty() {
            return Err(Error::new(
                Code::Usage,
                "nothing is given to change",
                "Add a field, such as --text or --after.",
            ));
        }
        let (_, goal) = self.goals.todo_and_goal(&todo_id, goal_id.as_ref())?;
        self.recovery.close_abandoned_turns(&goal)?;
        let todo = self.storage.write(|tx| {
            let board = tx.board(&goal.id, self.context.now())?;
            let old = current(tx, &board, &todo_id)?;
            if seen
                .as_ref()
                .is_some_and(|seen| *seen != EditTodo::digest_of(&old))
            {
                let message = format!("someone has edited {todo_id} since you opened it");
                let hint = "Look at it as it is now. Saving again replaces their edit.";
                return Err(Error::new(Code::Conflict, message, hint));
            }
            let Composed { todo: new, text } = self.compose(&fields, old.follow_up())?;
            let todo = board.edited(&old, new, &not_after, self.context.actor())?;
            let (before, after) = (loopx_api::fields_of(&old), loopx_api::fields_of(&todo));
            let names: BTreeSet<_> = before
                .keys()
                .chain(after.keys())
                .filter(|name| before.get(*name) != after.get(*name))
                .collect();
            let names: BTreeSet<_> = names
                .iter()
                .map(|name| name.trim_end_matches("_digest").trim_end_matches("_set_by"))
                .collect();
            if !names.is_empty() {
                save_text(tx, text.as_ref())?;
                tx.put(&todo)?;
                tx.log(&self.context.entry(
                    Some(&goal.id),
                    "todo",
                    format!("{todo_id} was edited: {}", Vec::from_iter(names).join(", ")),
                ))?;
            }
            Ok(todo)
        })?;
        Ok(TodoReply { todo })
    }

    fn show(&self, ShowTodo { todo_id, goal_id }: ShowTodo) -> Result<TodoDetail> {
        let (_, goal) = self.goals.todo_and_goal(&todo_id, goal_id.as_ref())?;
        let (store, board) = (self.storage.store()?, self.storage.board(&goal.id)?);
        let todo = current(store, &board, &todo_id)?;
        let item = board_item(
            &board,
            &todo,
            &self
                .prerequisites
                .unmet(&self.storage.front(&goal.id, Some(&todo_id))?)?,
        );
        let related = |other: Todo| RelatedTodo {
            todo_id: other.todo_id,
            status: other.status,
            text: other.text,
        };
        Ok(TodoDetail {
            title: todo.text.clone(),
            column: item.column,
            reason: item.reason,
            check: todo.check().and_then(|check| self.commands.describe(check)),
            waits_for: todo
                .awaited()
                .map(|id| current(store, &board, id).map(related))
                .collect::<Result<_>>()?,
            blocks: board.waiting_for(&todo_id).cloned().map(related).collect(),
            turns: store
                .turns_of(&todo_id, TURNS_SHOWN)?
                .iter()
                .map(TurnReport::without_recovery)
                .collect(),
            todo: Todo {
                text: whole_text(store, &todo)?,
                note: whole_note(store, &todo)?,
                ..todo
            },
        })
    }
}
