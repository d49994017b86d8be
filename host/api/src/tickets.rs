//! Showing, editing and importing todos, and deciding on drafts.

use std::path::PathBuf;

use clap::{ArgGroup, Args};
use loopx_kernel::todo::{Column, Todo, TodoStatus};
use loopx_kernel::{GoalId, TodoId};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{TodoFields, TodoReply, TurnReport};

verbs! {
    "todo show": ShowTodo -> TodoDetail, Anyone;
    "todo edit": EditTodo -> TodoReply, Anyone;
    "todo import": ImportTodos -> ImportedTodos, Anyone;
    "todo accept": AcceptTodos -> DecidedTodos, Owner;
    "todo drop": DropTodos -> DecidedTodos, Owner;
}

/// Show a todo's whole text, its check, what it waits for and its turns.
#[derive(Clone, Debug, Args, Deserialize, JsonSchema)]
pub struct ShowTodo {
    /// The todo.
    #[arg(long, value_name = "ID")]
    pub todo_id: TodoId,
    /// The goal [default: the only one].
    #[arg(long, value_name = "ID")]
    pub goal_id: Option<GoalId>,
}

/// Change a todo. It keeps its id, its turns and all that is not given.
#[derive(Clone, Debug, Args, Deserialize, JsonSchema)]
pub struct EditTodo {
    /// The todo.
    #[arg(long, value_name = "ID")]
    pub todo_id: TodoId,
    /// The goal [default: the only one].
    #[arg(long, value_name = "ID")]
    pub goal_id: Option<GoalId>,
    #[command(flatten)]
    #[serde(flatten)]
    /// What changes.
    pub fields: TodoFields,
    /// A todo that it is no longer to wait for (repeatable).
    #[arg(long, value_name = "ID")]
    #[serde(default)]
    pub not_after: Vec<TodoId>,
    /// The [`EditTodo::digest_of`] the todo that a form showed. A todo that differs is not edited.
    #[arg(skip)]
    #[serde(skip)]
    pub seen: Option<String>,
}

impl EditTodo {
    /// A digest of the todo's text, priority, validation and dependencies.
    pub fn digest_of(todo: &Todo) -> String {
        let text = todo.text_digest.as_ref().unwrap_or(&todo.text);
        loopx_kernel::digest::of_json(&(text, todo.priority, &todo.validation, &todo.after))
    }
}

/// Add the todos of a JSON Lines file or a Markdown checklist, all or none. Those that were
/// imported before are skipped. The other flags fill in what an item leaves out.
#[derive(Clone, Debug, Args, Deserialize, JsonSchema)]
#[command(mut_arg("text", |text| text.hide(true)), mut_arg("text_file", |file| file.hide(true)))]
#[schemars(extend("required" = ["content"]))]
pub struct ImportTodos {
    /// The file, or - for stdin.
    #[arg(long, value_name = "FILE")]
    #[serde(skip)]
    pub file: PathBuf,
    /// JSON Lines, or a Markdown checklist.
    #[arg(skip)]
    pub content: String,
    /// The goal [default: the only one].
    #[arg(long, value_name = "ID")]
    pub goal_id: Option<GoalId>,
    #[command(flatten)]
    #[serde(flatten)]
    /// What an item leaves out.
    pub defaults: TodoFields,
}

/// The todos that an owner's verb is about.
#[derive(Clone, Debug, Default, Args, Deserialize, JsonSchema)]
#[command(group = ArgGroup::new("which").required(true))]
#[serde(default)]
pub struct TodoSelection {
    /// The todo (repeatable).
    #[arg(long, value_name = "ID", group = "which", num_args = 1..)]
    pub todo_id: Vec<TodoId>,
    /// Every draft of the goal.
    #[arg(long, group = "which")]
    pub all_drafts: bool,
    /// The goal [default: the only one].
    #[arg(long, value_name = "ID")]
    pub goal_id: Option<GoalId>,
}

/// Let drafts, todos in review or deferred todos run, all or none (owner).
#[derive(Clone, Debug, Args, Deserialize, JsonSchema)]
pub struct AcceptTodos {
    #[command(flatten)]
    #[serde(flatten)]
    /// Which todos.
    pub selection: TodoSelection,
}

/// End todos with no successor, all or none (owner).
#[derive(Clone, Debug, Args, Deserialize, JsonSchema)]
pub struct DropTodos {
    #[command(flatten)]
    #[serde(flatten)]
    /// Which todos.
    pub selection: TodoSelection,
}

/// The todos after the owner's decision.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct DecidedTodos {
    /// The first of them.
    pub todo: Todo,
    pub todos: Vec<Todo>,
}

/// All that is known of one todo.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct TodoDetail {
    /// Its `text` and its `note` are whole, as their authors wrote them.
    pub todo: Todo,
    /// What the public pages show of its text.
    pub title: String,
    pub column: Column,
    /// What holds it up.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// The command that checks it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub check: Option<String>,
    /// The todos that it waits for, ended or not.
    pub waits_for: Vec<RelatedTodo>,
    /// The unfinished todos that wait for it.
    pub blocks: Vec<RelatedTodo>,
    /// Its last fifty turns, newest first.
    pub turns: Vec<TurnReport>,
}

/// Another todo, in brief.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct RelatedTodo {
    pub todo_id: TodoId,
    pub status: TodoStatus,
    pub text: String,
}

/// What an import did.
#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
pub struct ImportedTodos {
    /// The new todos, in the file's order.
    pub added: Vec<TodoId>,
    /// How many items had been imported before.
    pub known_count: usize,
    /// How many items of a checklist were ticked, and so left out.
    pub ticked_count: usize,
}
