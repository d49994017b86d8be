//! Adds a backlog from JSON Lines or a Markdown checklist.

use std::collections::{BTreeMap, HashMap};

use loopx_api::{ImportTodos, ImportedTodos, Input, TimeLimit, TodoFields};
use loopx_kernel::todo::{Priority, Todo, ValidationKind};
use loopx_kernel::{Code, Error, GoalId, Result, TodoId, digest, safety};
use loopx_store::Tx;
use serde::Deserialize;

use super::checklist;
use super::definitions::{Composed, TodoDefinitions};
use super::records::insert_todo;
use crate::context::RequestContext;
use crate::goals::Goals;
use crate::storage::Storage;
use crate::texts::save_text;

const MAX_ITEMS: usize = 100_000;

/// One line of JSON.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Line {
    id: Option<Name>,
    text: String,
    #[serde(default)]
    after: Vec<Name>,
    priority: Option<Priority>,
    validation: Option<ValidationKind>,
    validation_command: Option<String>,
    validation_timeout: Option<TimeLimit>,
    validator: Option<String>,
    executor: Option<String>,
    pack: Option<String>,
    #[serde(default)]
    requires: Vec<String>,
    #[serde(default)]
    input: BTreeMap<String, String>,
}

/// A ticket's id in its own tracker.
#[derive(Deserialize)]
#[serde(untagged, expecting = "an id is a string or a whole number")]
enum Name {
    Text(String),
    Number(u64),
}

impl From<Name> for String {
    fn from(name: Name) -> Self {
        match name {
            Name::Text(text) => text,
            Name::Number(number) => number.to_string(),
        }
    }
}

struct Item {
    line: usize,
    /// It recognises the item in a later import.
    key: String,
    /// The keys of the items that it waits for, or todos' ids.
    after: Vec<String>,
    fields: TodoFields,
}

fn at_line(line: usize, error: Error) -> Error {
    Error {
        message: format!("line {line}: {error}. Nothing was imported"),
        ..error
    }
    .with("line", line)
}

fn invalid(line: usize, message: &str, hint: &str) -> Error {
    at_line(
        line,
        Error::new(Code::ImportInvalid, safety::scrub(message, 400), hint),
    )
}

/// Makes the keys of items that have no id. Two with one text are still two.
#[derive(Default)]
struct TextKeys(HashMap<String, usize>);

impl TextKeys {
    fn next(&mut self, text: &str) -> String {
        let digest = digest::of_bytes(text);
        let count = self.0.entry(digest.clone()).or_default();
        *count += 1;
        format!("{digest}#{count}")
    }
}

fn json_items(content: &str, defaults: &TodoFields) -> Result<Vec<Item>> {
    let (mut keys, defaults) = (TextKeys::default(), defaults.clone());
    let item = |(index, text): (usize, &str)| {
        let hint = r#"Write one object a line, such as {"id": "T-2", "text": "Ship it", "after": ["T-1"]}."#;
        let line: Line = serde_json::from_str(text).map_err(|cause| {
            invalid(index + 1, &cause.to_string().replace(" line 1 ", " "), hint)
        })?;
        let has_check = line.validation_command.is_some() || line.validator.is_some();
        let checked_by = if has_check {
            &TodoFields::default()
        } else {
            &defaults
        };
        let own_input = line.input.iter().map(|(key, value)| Input {
            key: key.clone(),
            value: value.clone(),
        });
        let input = defaults
            .input
            .iter()
            .filter(|it| !line.input.contains_key(&it.key))
            .cloned()
            .chain(own_input)
            .collect();
        if line.validation_command.is_some() && line.validator.is_some() {
            return Err(invalid(
                index + 1,
                "it has both a `validation_command` and a `validator`",
                "Leave one out.",
            ));
        }
        Ok(Item {
            line: index + 1,
            key: line.id.map_or_else(|| keys.next(&line.text), Into::into),
            after: line.after.into_iter().map(Into::into).collect(),
            fields: TodoFields {
                text: Some(line.text),
                priority: line.priority.or(defaults.priority),
                validation: line.validation.or(defaults.validation),
                validation_command: line
                    .validation_command
                    .or(checked_by.validation_command.clone()),
                validation_timeout: line.validation_timeout.or(defaults.validation_timeout),
                validator: line.validator.or(checked_by.validator.clone()),
                executor: line.executor.or(defaults.executor.clone()),
                pack: line.pack.or(defaults.pack.clone()),
                requires: [line.requires, defaults.requires.clone()].concat(),
                input,
                ..defaults.clone()
            },
        })
    };
    content
        .lines()
        .enumerate()
        .filter(|(_, text)| !text.trim().is_empty())
        .map(item)
        .collect()
}

/// The items that are not ticked, and how many are. An item waits for those nested in it.
fn checklist_items(content: &str, defaults: &TodoFields) -> (Vec<Item>, usize) {
    let (mut keys, mut items) = (TextKeys::default(), Vec::<Option<Item>>::new());
    for checklist::Item {
        line,
        is_ticked,
        text,
        parent,
    } in checklist::items(content)
    {
        let key = keys.next(&text);
        if let Some(parent) = parent
            .and_then(|index| items[index].as_mut())
            .filter(|_| !is_ticked)
        {
            parent.after.push(key.clone());
        }
        items.push((!is_ticked).then(|| Item {
            line,
            key,
            after: Vec::new(),
            fields: TodoFields {
                text: Some(text),
                ..defaults.clone()
            },
        }));
    }
    let ticked_count = items.iter().filter(|item| item.is_none()).count();
    (items.into_iter().flatten().collect(), ticked_count)
}

/// The store's note with the todo that an item became.
fn import_note(goal_id: &GoalId, key: &str) -> String {
    format!("imported:{goal_id}:{}", digest::of_bytes(key))
}

/// Carries out `todo import`.
pub struct TodoImport<'a> {
    pub(crate) context: &'a RequestContext<'a>,
    pub(crate) storage: &'a Storage<'a>,
    pub(crate) goals: &'a Goals<'a>,
    pub(crate) definitions: &'a TodoDefinitions<'a>,
}

handles!(TodoImport: ImportTodos => import);

impl TodoImport<'_> {
    fn import(
        &self,
        ImportTodos {
            content,
            goal_id,
            defaults,
            ..
        }: ImportTodos,
    ) -> Result<ImportedTodos> {
        if defaults.text.is_some() || defaults.text_file.is_some() {
            return Err(Error::new(
                Code::Usage,
                "each item has its own text",
                "Leave the text out.",
            ));
        }
        let goal = self.goals.goal(goal_id.as_ref())?;
        let content = content.replace("\r\n", "\n").replace('\r', "\n");
        let (items, ticked_count) = if content.trim_start().starts_with('{') {
            (json_items(&content, &defaults)?, 0)
        } else {
            if let missed @ [first, ..] = &checklist::near_misses(&content)[..] {
                let count = missed.len();
                self.context.warn(format!(
                    "{count} line(s), from line {first} on, look like items and were left out; \
                     start an item with `- [ ]`"
                ));
            }
            checklist_items(&content, &defaults)
        };
        if items.len() + ticked_count == 0 {
            let hint = "Give one JSON object a line, or a list whose items start with `- [ ]`.";
            return Err(Error::new(
                Code::ImportInvalid,
                "there is no todo in it",
                hint,
            ));
        }
        if items.len() > MAX_ITEMS {
            return Err(Error::new(
                Code::LimitExceeded,
                format!("it has more than {MAX_ITEMS} items"),
                "Split the file.",
            ));
        }
        let mut lines_by_key = HashMap::new();
        let compose = |item: Item| {
            if let Some(earlier) = lines_by_key.insert(item.key.clone(), item.line) {
                return Err(invalid(
                    item.line,
                    &format!("line {earlier} has the same `id`"),
                    "Give each item its own.",
                ));
            }
            let composed = self.definitions.compose(
                &item.fields,
                Todo {
                    goal_id: goal.id.clone(),
                    ..Todo::default()
                },
            );
            Ok((composed.map_err(|error| at_line(item.line, error))?, item))
        };
        let composed = items.into_iter().map(compose).collect::<Result<Vec<_>>>()?;
        let added = self
            .storage
            .write(|tx| self.store_new(tx, &goal.id, &composed))?;
        Ok(ImportedTodos {
            known_count: composed.len() - added.len(),
            added,
            ticked_count,
        })
    }

    fn store_new(
        &self,
        tx: &Tx<'_>,
        goal_id: &GoalId,
        items: &[(Composed, Item)],
    ) -> Result<Vec<TodoId>> {
        let (mut added, mut changed) = (Vec::new(), Vec::new());
        for (Composed { todo, text }, item) in items {
            if let Some(known) = tx.note(&import_note(goal_id, &item.key))? {
                let known: Todo = tx.get(&known.into())?;
                let is_new = |key: &String| tx.note(&import_note(goal_id, key)) == Ok(None);
                let has_new_wait = item
                    .after
                    .iter()
                    .any(|key| is_new(key) && !known.after.contains(&key.as_str().into()));
                if has_new_wait
                    || (&known.text, &known.text_digest) != (&todo.text, &todo.text_digest)
                {
                    changed.push(known.todo_id.to_string());
                }
                continue;
            }
            save_text(tx, text.as_ref())?;
            let todo = insert_todo(self.context, tx, todo.clone())?;
            tx.set_note(&import_note(goal_id, &item.key), &todo.todo_id)?;
            added.push((todo, item));
        }
        if !changed.is_empty() {
            let changed = loopx_kernel::turn::first_few(&changed).join(", ");
            self.context.warn(format!(
                "the file has other text or waits for {changed}; an import changes no todo, and \
                 `todo edit` does"
            ));
        }

        // Now that every item has an id, those that it waits for can be named.
        for (todo, item) in added.iter_mut().filter(|(_, item)| !item.after.is_empty()) {
            let awaited = item
                .after
                .iter()
                .map(|name| self.resolve(tx, goal_id, name, item.line))
                .collect::<Result<Vec<_>>>()?;
            todo.add_dependencies(&awaited, self.context.actor().as_author().as_ref());
            tx.put(todo)?;
        }
        if let Some(cycle) = tx.board(goal_id, self.context.now())?.find_cycle() {
            let line_of = |id: &TodoId| {
                added
                    .iter()
                    .find(|(todo, _)| todo.todo_id == *id)
                    .map(|(_, item)| item.line)
            };
            let lines: Vec<usize> = cycle.iter().take(20).filter_map(line_of).collect();
            let path = lines
                .iter()
                .map(|line| format!("line {line}"))
                .collect::<Vec<_>>()
                .join(" -> ");
            return Err(invalid(
                lines.first().copied().unwrap_or(1),
                &format!("it would wait for itself: {path}"),
                "Take one of these waits away.",
            ));
        }
        Ok(added.into_iter().map(|(todo, _)| todo.todo_id).collect())
    }

    /// The todo that an `after` names: an item of this or an earlier import, or else a todo's id.
    fn resolve(&self, tx: &Tx<'_>, goal_id: &GoalId, name: &str, line: usize) -> Result<TodoId> {
        let id: TodoId = tx
            .note(&import_note(goal_id, name))?
            .unwrap_or_else(|| name.into())
            .into();
        match tx.find::<Todo>(&id)? {
            Some(todo) if todo.goal_id == *goal_id => super::records::replacement_of(tx, todo),
            _ => Err(invalid(
                line,
                &format!(
                    "`after` names `{name}`, which is no item's `id` and no todo of this goal"
                ),
                "Correct it.",
            )),
        }
    }
}
