//! Adding, listing and moving todos.

use clap::{ArgGroup, Args};
use loopx_kernel::names::from_name;
use loopx_kernel::todo::{Priority, Todo, TodoStatus, ValidationKind};
use loopx_kernel::{AgentId, GateId, GoalId, TodoId};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{BoardItem, Input, TimeLimit, ValidationMap};

verbs! {
    "todo add": AddTodo -> TodoReply, Anyone;
    "todo list": ListTodos -> TodoList, Anyone;

    "todo claim": ClaimTodo -> TodoReply, Anyone;
    "todo release": ReleaseTodo -> TodoReply, Anyone;
    "todo defer": DeferTodo -> TodoReply, Anyone;
    "todo monitor": MonitorTodo -> TodoReply, Anyone;
    "todo complete": CompleteTodo -> TodoReply, Anyone;
    "todo supersede": SupersedeTodo -> TodoReply, Anyone;
}

/// Add a todo. One that names no validation is not runnable.
#[derive(Clone, Debug, Args, Deserialize, JsonSchema)]
#[command(mut_arg("text", |text| text.required_unless_present("text_file")))]
#[schemars(extend("required" = ["text"]))]
pub struct AddTodo {
    /// The goal [default: the only one].
    #[arg(long, value_name = "ID")]
    pub goal_id: Option<GoalId>,
    #[command(flatten)]
    #[serde(flatten)]
    /// What the todo is.
    pub fields: TodoFields,
}

/// List the todos, with what holds each up.
#[derive(Clone, Debug, Default, Args, Deserialize, JsonSchema)]
pub struct ListTodos {
    /// The goal [default: the only one].
    #[arg(long, value_name = "ID")]
    pub goal_id: Option<GoalId>,
    /// Only those whose text has each of these words, in any case.
    #[arg(long, value_name = "WORDS")]
    pub search: Option<String>,
    /// Only draft, open, deferred, monitoring, review, done or superseded ones (repeatable).
    #[arg(long, value_name = "STATUS", value_parser = from_name::<TodoStatus>)]
    #[serde(default)]
    pub status: Vec<TodoStatus>,
    /// Only those that this agent holds or has completed.
    #[arg(long, value_name = "ID")]
    pub agent: Option<AgentId>,
    /// Only those of this priority.
    #[arg(long, value_name = "P", value_parser = from_name::<Priority>)]
    pub priority: Option<Priority>,
    /// The most todos to list [default: all].
    #[arg(long, value_name = "N")]
    pub limit: Option<std::num::NonZeroUsize>,
    /// How many to skip first.
    #[arg(long, value_name = "N", default_value_t = 0)]
    #[serde(default)]
    pub offset: usize,
    /// How many ended todos to consider after the unfinished ones [default: 20, or all with a
    /// filter].
    #[arg(long, value_name = "N")]
    pub ended: Option<usize>,
    /// Search only the titles, for a reader who may not see the rest.
    #[arg(skip)]
    #[serde(skip)]
    pub titles_only: bool,
    /// Show how each is validated instead (validation_surface_map_v0).
    #[arg(long, conflicts_with = "ended")]
    #[serde(default)]
    pub validation: bool,
}

/// Take a todo's lease, or renew your own.
#[derive(Clone, Debug, Args, Deserialize, JsonSchema)]
pub struct ClaimTodo {
    /// The todo.
    #[arg(long, value_name = "ID")]
    pub todo_id: TodoId,
    /// The goal [default: the only one].
    #[arg(long, value_name = "ID")]
    pub goal_id: Option<GoalId>,
    /// How long, such as 90s or 2h [default: 1h].
    #[arg(long, value_name = "LENGTH")]
    pub lease: Option<TimeLimit>,
}

/// Give up a lease, or stop monitoring.
#[derive(Clone, Debug, Args, Deserialize, JsonSchema)]
pub struct ReleaseTodo {
    /// The todo.
    #[arg(long, value_name = "ID")]
    pub todo_id: TodoId,
    /// The goal [default: the only one].
    #[arg(long, value_name = "ID")]
    pub goal_id: Option<GoalId>,
}

/// Put a todo off until a time, another todo's end or a gate's approval.
#[derive(Clone, Debug, Args, Deserialize, JsonSchema)]
#[command(group = ArgGroup::new("condition").required(true))]
pub struct DeferTodo {
    /// The todo.
    #[arg(long, value_name = "ID")]
    pub todo_id: TodoId,
    /// The goal [default: the only one].
    #[arg(long, value_name = "ID")]
    pub goal_id: Option<GoalId>,
    /// A local date or time, a time with its zone (2027-01-31T09:00Z), or a delay (90m, 2d).
    #[arg(long, value_name = "TIME", group = "condition")]
    pub until: Option<String>,
    /// Until this todo has ended.
    #[arg(long, value_name = "ID", group = "condition")]
    pub until_todo: Option<TodoId>,
    /// Until this gate is approved.
    #[arg(long, value_name = "ID", group = "condition")]
    pub until_gate: Option<GateId>,
    /// Why.
    #[arg(long, value_name = "TEXT")]
    pub note: Option<String>,
}

/// Wait for long work elsewhere, spending nothing (observable_artifact_handle_v0).
#[derive(Clone, Debug, Args, Deserialize, JsonSchema)]
pub struct MonitorTodo {
    /// The todo.
    #[arg(long, value_name = "ID")]
    pub todo_id: TodoId,
    /// The goal [default: the only one].
    #[arg(long, value_name = "ID")]
    pub goal_id: Option<GoalId>,
    /// The work's name where it runs, such as a CI run id.
    #[arg(long, value_name = "REF")]
    pub handle: String,
    /// A project file that appears when it has ended (repeatable).
    #[arg(long, value_name = "PATH")]
    #[serde(default)]
    pub terminal_marker: Vec<String>,
    /// A shell command that succeeds once it has ended.
    #[arg(long, value_name = "COMMAND")]
    pub poll_command: Option<String>,
    /// One of the registry's validators, in place of that command.
    #[arg(long, value_name = "NAME", conflicts_with = "poll_command")]
    pub poll_validator: Option<String>,
    /// The least time between polls [default: 30s].
    #[arg(long, value_name = "LENGTH")]
    pub poll_every: Option<TimeLimit>,
    /// Where its results will be (repeatable).
    #[arg(long, value_name = "REF")]
    #[serde(default)]
    pub artifact_ref: Vec<String>,
}

/// Run the todo's validation, and mark it done.
#[derive(Clone, Debug, Args, Deserialize, JsonSchema)]
pub struct CompleteTodo {
    /// The todo.
    #[arg(long, value_name = "ID")]
    pub todo_id: TodoId,
    /// The goal [default: the only one].
    #[arg(long, value_name = "ID")]
    pub goal_id: Option<GoalId>,
    /// Where to see the work. Needed when the todo has no validation command.
    #[arg(long, value_name = "REF")]
    pub evidence: Option<String>,
    /// An existing todo that follows this one [default: none follows].
    #[arg(long, value_name = "ID")]
    pub successor: Option<TodoId>,
    /// The text of a new todo to follow it, with the same validation.
    #[arg(long, value_name = "TEXT", conflicts_with = "successor")]
    pub successor_text: Option<String>,
}

/// Drop a todo, or replace it: the new one inherits what is not given.
#[derive(Clone, Debug, Args, Deserialize, JsonSchema)]
pub struct SupersedeTodo {
    /// The todo.
    #[arg(long, value_name = "ID")]
    pub todo_id: TodoId,
    /// The goal [default: the only one].
    #[arg(long, value_name = "ID")]
    pub goal_id: Option<GoalId>,
    /// An existing todo that replaces it.
    #[arg(long, value_name = "ID", conflicts_with = "TodoFields")]
    pub successor: Option<TodoId>,
    /// Why.
    #[arg(long, value_name = "TEXT")]
    pub note: Option<String>,
    #[command(flatten)]
    #[serde(flatten)]
    /// What the todo is.
    pub fields: TodoFields,
}

/// What a caller says of a new todo. A successor inherits whatever is left out.
#[derive(Clone, Debug, Default, PartialEq, Args, Deserialize, JsonSchema)]
pub struct TodoFields {
    /// What is to be done. Only its first line is public.
    #[arg(long, value_name = "TEXT")]
    pub text: Option<String>,
    /// A file that holds the text, or - for stdin.
    #[arg(long, value_name = "FILE", conflicts_with = "text")]
    #[serde(skip)]
    pub text_file: Option<std::path::PathBuf>,
    /// A todo that must end before this one can run (repeatable).
    #[arg(long, value_name = "ID")]
    #[serde(default)]
    pub after: Vec<TodoId>,
    /// One of the registry's executors, in place of the goal's.
    #[arg(long, value_name = "NAME")]
    pub executor: Option<String>,
    /// P0 (first) to P4. A new todo has P2.
    #[arg(long, value_name = "P", value_parser = from_name::<Priority>)]
    pub priority: Option<Priority>,
    /// code_tests, document_scan, external_evidence, review_packet or blocker_writeback.
    #[arg(long, value_name = "KIND", value_parser = from_name::<ValidationKind>)]
    pub validation: Option<ValidationKind>,
    /// A shell command that succeeds when the work is right.
    #[arg(long, value_name = "COMMAND")]
    pub validation_command: Option<String>,
    /// Its time limit [default: 1h].
    #[arg(long, value_name = "LENGTH", requires = "validation_command")]
    pub validation_timeout: Option<TimeLimit>,
    /// One of the registry's validators, in place of a command.
    #[arg(long, value_name = "NAME", conflicts_with = "validation_command")]
    pub validator: Option<String>,
    /// A capability that a ready provider or executor must offer (repeatable).
    #[arg(long, value_name = "CAPABILITY")]
    #[serde(default)]
    pub requires: Vec<String>,
    /// Assign it to this pack.
    #[arg(long, value_name = "NAME")]
    pub pack: Option<String>,
    /// Data for whoever works on it, as KEY=VALUE (repeatable).
    #[arg(long, value_name = "KEY=VALUE")]
    #[serde(default)]
    pub input: Vec<Input>,
}

/// The todo after the change.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct TodoReply {
    pub todo: Todo,
}

/// A goal's todos, or how each is validated.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(untagged)]
pub enum TodoList {
    /// The unfinished ones by priority, then the last to end.
    Board {
        todos: Vec<BoardItem>,
        /// How many there are on all pages.
        total: usize,
        /// The `offset` of the next page, if there is one.
        #[serde(skip_serializing_if = "Option::is_none")]
        next_offset: Option<usize>,
    },
    /// With `validation`.
    Validation(ValidationMap),
}
