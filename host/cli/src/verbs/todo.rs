//! `todo`.

use std::process::ExitCode;

use clap::Subcommand;
use loopx_api::{
    AcceptTodos, AddTodo, ClaimTodo, CompleteTodo, DecidedTodos, DeferTodo, DropTodos, EditTodo,
    ImportTodos, ImportedTodos, ListTodos, MonitorTodo, RelatedTodo, ReleaseTodo, ShowTodo,
    SupersedeTodo, TodoDetail, TodoList, TodoReply,
};
use loopx_kernel::markdown::inline;
use loopx_kernel::names::name_of;
use loopx_kernel::safety;
use loopx_kernel::todo::{Resume, Todo};

use crate::client::Client;
use crate::draw::{Draw, table};
use crate::named_files::{read_text, read_text_file};

/// The largest file that `todo import` reads.
const MAX_IMPORT_BYTES: usize = 64 << 20;

#[derive(Subcommand)]
pub enum TodoVerb {
    Add(AddTodo),
    Import(ImportTodos),
    List(ListTodos),
    Show(ShowTodo),
    Edit(EditTodo),
    Accept(AcceptTodos),
    Drop(DropTodos),
    Claim(ClaimTodo),
    Release(ReleaseTodo),
    Defer(DeferTodo),
    Monitor(MonitorTodo),
    Complete(CompleteTodo),
    Supersede(SupersedeTodo),
}

impl TodoVerb {
    fn read_files(&mut self, client: &Client) -> loopx_kernel::Result<()> {
        match self {
            Self::Add(AddTodo { fields, .. })
            | Self::Edit(EditTodo { fields, .. })
            | Self::Supersede(SupersedeTodo { fields, .. }) => read_text_file(client, fields),
            Self::Import(request) => read_text(client, &request.file, MAX_IMPORT_BYTES)
                .map(|text| request.content = text),
            _ => Ok(()),
        }
    }

    pub fn run(mut self, client: &Client) -> ExitCode {
        if let Err(error) = self.read_files(client) {
            return client.fail(error);
        }
        match self {
            Self::Import(request) => client.send(request),
            Self::Show(request) => client.send(request),
            Self::Edit(request) => client.send(request),
            Self::Drop(request) => client.send(request),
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
        summary(&self.todo)
    }
}

impl Draw for DecidedTodos {
    fn draw(&self) -> String {
        self.todos.iter().map(summary).collect()
    }
}

impl Draw for ImportedTodos {
    fn draw(&self) -> String {
        let range = self
            .added
            .first()
            .zip(self.added.last())
            .map_or(String::new(), |(first, last)| {
                format!(", {first} to {last}")
            });
        format!(
            "Added {} todo(s){range}. Imported before: {}. Ticked, and left out: {}.\n",
            self.added.len(),
            self.known_count,
            self.ticked_count
        )
    }
}

impl Draw for TodoDetail {
    const SANITIZE: fn(&str) -> String = safety::visible;

    fn draw(&self) -> String {
        let Self {
            todo,
            reason,
            check,
            waits_for,
            blocks,
            turns,
            ..
        } = self;
        let related = |todos: &[RelatedTodo]| {
            let names: Vec<_> = todos
                .iter()
                .map(|it| format!("{} ({})", it.todo_id, name_of(&it.status)))
                .collect();
            Some(names.join(", ")).filter(|list| !list.is_empty())
        };
        let facts = [
            ("Priority", Some(name_of(&todo.priority))),
            ("Held up", reason.clone()),
            (
                "Check",
                check
                    .clone()
                    .or_else(|| todo.validation.as_ref().map(|it| name_of(&it.kind))),
            ),
            ("Executor", todo.executor.clone()),
            ("Pack", todo.pack.clone()),
            (
                "Claimed by",
                todo.claim.as_ref().map(|claim| claim.agent_id.to_string()),
            ),
            ("Waits for", related(waits_for)),
            ("Blocks", related(blocks)),
            ("Note", todo.note.clone()),
            ("Evidence", todo.evidence.clone()),
        ];
        let facts: String = facts
            .into_iter()
            .filter_map(|(name, value)| {
                Some(format!("- {name}: {}\n", value?.replace('\n', "\n  ")))
            })
            .collect();
        let turns = table(
            turns,
            &["turn_id", "result_kind", "summary"],
            "No turn has worked on it.",
        );
        // The text comes last, so that nothing in it can pass for one of the facts.
        format!(
            "# {} ({})\n\n{facts}\n{turns}\n## Text\n\n{}\n",
            todo.todo_id,
            name_of(&todo.status),
            todo.text
        )
    }
}

fn summary(todo: &Todo) -> String {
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
            "It names no validation, so no turn can run it. Give it one: `loopx todo edit \
             --todo-id {id} --validation-command ...`.\n"
        ),
        _ => String::new(),
    };
    format!(
        "{id} is {}{detail}: {}\n{unchecked}",
        name_of(&todo.status),
        inline(&todo.text)
    )
}

impl Draw for TodoList {
    fn draw(&self) -> String {
        let empty = "No todo was found. Add one with `loopx todo add`.";
        match self {
            Self::Board {
                todos,
                total,
                next_offset,
            } => {
                let columns = [
                    "todo_id",
                    "priority",
                    "column",
                    "text",
                    "reason",
                    "claim/agent_id",
                ];
                let more = next_offset.map_or(String::new(), |next| {
                    format!("\nThere are {total} in all. Add --offset {next} for more.\n")
                });
                table(todos, &columns, empty) + &more
            }
            Self::Validation(map) => {
                table(&map.surfaces, &["todo_id", "kind", "checked_by"], empty)
            }
        }
    }
}
