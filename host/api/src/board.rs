//! Todos as they are listed: each with its column, and what holds it up.

use loopx_kernel::TodoId;
use loopx_kernel::result_event::{EvidenceFile, ValidationStatus};
use loopx_kernel::todo::{
    ArtifactHandle, Check, Claim, Column, Priority, Todo, TodoStatus, ValidationKind,
};
use schemars::JsonSchema;
use serde::Serialize;

/// A todo on the board.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct BoardItem {
    pub todo_id: TodoId,
    pub text: String,
    pub priority: Priority,
    pub status: TodoStatus,
    pub column: Column,
    /// What holds it up.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub claim: Option<Claim>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pack: Option<String>,
    /// The todos that must end before it can run.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub after: Vec<TodoId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub handle: Option<ArtifactHandle>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub successor: Option<String>,
    /// For a done todo: `validated` if a check or a pack judged it, `attested` if nothing did.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub validation_status: Option<ValidationStatus>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub evidence_files: Vec<EvidenceFile>,
}

/// One value for each column of the board.
#[derive(Clone, Debug, Default, PartialEq, Serialize, JsonSchema)]
pub struct Columns<T> {
    pub runnable: T,
    pub waiting: T,
    pub monitoring: T,
    pub review: T,
    pub done: T,
}

impl<T> Columns<T> {
    /// Computes each column's value.
    pub fn from_fn(mut of: impl FnMut(Column) -> T) -> Self {
        Self {
            runnable: of(Column::Runnable),
            waiting: of(Column::Waiting),
            monitoring: of(Column::Monitoring),
            review: of(Column::Review),
            done: of(Column::Done),
        }
    }

    /// The values with their columns' names, in the board's order.
    pub fn named(&self) -> [(&'static str, &T); 5] {
        [
            ("runnable", &self.runnable),
            ("waiting", &self.waiting),
            ("monitoring", &self.monitoring),
            ("review", &self.review),
            ("done", &self.done),
        ]
    }
}

/// `validation_surface_map_v0`: how each unfinished todo will be checked.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct ValidationMap {
    /// Always `validation_surface_map_v0`.
    pub schema_version: &'static str,
    pub surfaces: Vec<Surface>,
}

/// How one todo will be checked.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Surface {
    pub todo_id: TodoId,
    /// A todo with none is not runnable.
    pub kind: Option<ValidationKind>,
    /// `command`, `validator NAME`, `pack NAME`, `evidence` or `nothing`.
    pub checked_by: String,
}

impl ValidationMap {
    /// Describes how each of these todos is checked.
    pub fn of<'a>(todos: impl IntoIterator<Item = &'a Todo>) -> Self {
        Self {
            schema_version: "validation_surface_map_v0",
            surfaces: todos.into_iter().map(Surface::of).collect(),
        }
    }
}

impl Surface {
    fn of(todo: &Todo) -> Self {
        let checked_by = match (
            todo.validation.as_ref().map(|validation| &validation.check),
            &todo.pack,
        ) {
            (None, _) => "nothing".into(),
            (Some(Some(Check::Command(_))), _) => "command".into(),
            (Some(Some(Check::Validator(name))), _) => format!("validator {name}"),
            (Some(None), Some(pack)) => format!("pack {pack}"),
            (Some(None), None) => "evidence".into(),
        };
        Self {
            todo_id: todo.todo_id.clone(),
            kind: todo.validation.as_ref().map(|validation| validation.kind),
            checked_by,
        }
    }
}
