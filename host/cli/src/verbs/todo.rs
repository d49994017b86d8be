//! `todo`.

use std::process::ExitCode;

use clap::Subcommand;
use loopx_api::{
    AcceptTodo, AddTodo, ClaimTodo, CompleteTodo, DeferTodo, ListTodos, MonitorTodo, ReleaseTodo,
    SupersedeTodo, TodoList, TodoReply,
};
use loopx_kernel::markdown::inline;
use loopx_kernel::names::name_of;
use loopx_kernel::todo::Resume;

use crate::client::Client;
use crate::draw::{Draw, table};

#[derive(Subcommand)]
pub enum TodoVerb {
    Add(AddTodo),
    List(ListTodos),
    Accept(AcceptTodo),
    Claim(ClaimTodo),
    Release(ReleaseTodo),
    Defer(DeferTodo),
    Monitor(MonitorTodo),
    Complete(CompleteTodo),
    Supersede(SupersedeTodo),
}

impl TodoVerb {
    pub fn run(self, client: &Client) -> ExitCode {
        match self {
            Self::Add(request) => client.send(request),
            Self::List(request) => client.send(request),
            Self::Accept(request) => client.send(request),
            Self::Claim(request) => client.send(request),
            Self::Release(request) => client.send(request),
            Self::Defer(request) => client.send(request),
            Self::Monitor(request) => client.send(request),
            Self::Complete(request) => client.send(request),
            Self::Supersede(request) => client.send(request),
        }
    }
}

impl Draw for TodoReply {
    fn draw(&self) -> String {
        let todo = &self.todo;
        let id = &todo.todo_id;
        let detail = match (&todo.successor, &todo.claim, &todo.resume) {
            (Some(next), ..) => format!(" (successor: {next})"),
            (_, Some(claim), _) => format!(
                " (claimed by {} until {})",
                claim.agent_id, claim.expires_at
            ),
            (.., Some(Resume::At(at))) => format!(" (until {at})"),
            (.., Some(Resume::Todo(awaited))) => format!(" (until {awaited})"),
            (.., Some(Resume::Gate(awaited))) => format!(" (until {awaited})"),
            _ => String::new(),
        };
        let unchecked = match (&todo.validation, &todo.successor) {
            (None, None) => format!(
                "It names no validation, so no turn can run it. Give it one: `loopx todo \
                 supersede --todo-id {id} --validation-command ...`.\n"
            ),
            _ => String::new(),
        };
        format!(
            "{id} is {}{detail}: {}\n{unchecked}",
            name_of(&todo.status),
            inline(&todo.text)
        )
    }
}

impl Draw for TodoList {
    fn draw(&self) -> String {
        let empty = "There are no todos. Add one with `loopx todo add`.";
        match self {
            Self::Board { todos } => table(
                todos,
                &[
                    "todo_id",
                    "priority",
                    "column",
                    "text",
                    "reason",
                    "claim/agent_id",
                ],
                empty,
            ),
            Self::Validation(map) => {
                table(&map.surfaces, &["todo_id", "kind", "checked_by"], empty)
            }
        }
    }
}
