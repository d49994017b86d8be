//! `todo`.

use clap::{ArgGroup, Args, Subcommand};
use jiff::tz::TimeZone;
use loopx_control::todos::{NewTodo, Successor, TodoRef};
use loopx_control::{CheckRequest, Project, Watch};
use loopx_kernel::markdown::inline;
use loopx_kernel::names::name_of;
use loopx_kernel::todo::{DEFAULT_LEASE_SECONDS, Move, Priority, Resume, Todo, ValidationKind};
use loopx_kernel::{Result, Time};

use super::{named, time_limit};
use crate::args::GoalFlag;
use crate::reply::Reply;

#[derive(Subcommand)]
pub enum TodoVerb {
    /// Add a todo. One that names no validation is not runnable.
    #[command(mut_arg("text", |text| text.required(true)))]
    Add {
        #[command(flatten)]
        goal: GoalFlag,
        #[command(flatten)]
        todo: TodoFlags,
    },
    /// List the todos, with what holds each up.
    List {
        #[command(flatten)]
        goal: GoalFlag,
        /// How many ended todos to show after the unfinished ones.
        #[arg(long, value_name = "N", default_value_t = 20)]
        ended: usize,
        /// Show how each is validated instead (validation_surface_map_v0).
        #[arg(long, conflicts_with = "ended")]
        validation: bool,
    },
    /// Let a draft, a todo in review or a deferred todo run (owner).
    Accept(Which),
    /// Take a todo's lease, or renew your own.
    Claim {
        #[command(flatten)]
        which: Which,
        /// How long, such as 90s or 2h [default: 1h].
        #[arg(long, value_name = "LENGTH", value_parser = time_limit)]
        lease: Option<u64>,
    },
    /// Give up a lease, or stop monitoring.
    Release(Which),
    /// Put a todo off until a time, another todo's end or a gate's approval.
    #[command(group = ArgGroup::new("condition").required(true))]
    Defer {
        #[command(flatten)]
        which: Which,
        /// A local date or time, a time with its zone (2027-01-31T09:00Z), or a delay (90m, 2d).
        #[arg(long, value_name = "TIME", group = "condition")]
        until: Option<String>,
        /// Until this todo has ended.
        #[arg(long, value_name = "ID", group = "condition")]
        until_todo: Option<String>,
        /// Until this gate is approved.
        #[arg(long, value_name = "ID", group = "condition")]
        until_gate: Option<String>,
        /// Why.
        #[arg(long, value_name = "TEXT")]
        note: Option<String>,
    },
    /// Wait for long work elsewhere, spending nothing (observable_artifact_handle_v0).
    Monitor {
        #[command(flatten)]
        which: Which,
        #[command(flatten)]
        watch: WatchFlags,
    },
    /// Run the todo's validation, and mark it done.
    Complete {
        #[command(flatten)]
        which: Which,
        /// Where to see the work. Needed when the todo has no validation command.
        #[arg(long, value_name = "REF")]
        evidence: Option<String>,
        /// An existing todo that follows this one [default: none follows].
        #[arg(long, value_name = "ID")]
        successor: Option<String>,
        /// The text of a new todo to follow it, with the same validation.
        #[arg(long, value_name = "TEXT", conflicts_with = "successor")]
        successor_text: Option<String>,
    },
    /// Drop a todo, or replace it: the new one inherits what is not given.
    Supersede {
        #[command(flatten)]
        which: Which,
        /// An existing todo that replaces it.
        #[arg(long, value_name = "ID", conflicts_with = "TodoFlags")]
        successor: Option<String>,
        /// Why.
        #[arg(long, value_name = "TEXT")]
        note: Option<String>,
        #[command(flatten)]
        replacement: Option<TodoFlags>,
    },
}

#[derive(Args)]
pub struct Which {
    /// The todo.
    #[arg(long, value_name = "ID")]
    todo_id: String,
    #[command(flatten)]
    goal: GoalFlag,
}

#[derive(Args)]
pub struct TodoFlags {
    /// What is to be done.
    #[arg(long, value_name = "TEXT")]
    text: Option<String>,
    /// P0 (first) to P4 [default: P2].
    #[arg(long, value_name = "P", value_parser = named::<Priority>)]
    priority: Option<Priority>,
    /// code_tests, document_scan, external_evidence, review_packet or blocker_writeback.
    #[arg(long, value_name = "KIND", value_parser = named::<ValidationKind>)]
    validation: Option<ValidationKind>,
    /// A shell command that succeeds when the work is right.
    #[arg(long, value_name = "COMMAND")]
    validation_command: Option<String>,
    /// Its time limit [default: 1h].
    #[arg(long, value_name = "LENGTH", value_parser = time_limit, requires = "validation_command")]
    validation_timeout: Option<u64>,
    /// One of the registry's validators, in place of a command.
    #[arg(long, value_name = "NAME", conflicts_with = "validation_command")]
    validator: Option<String>,
    /// A capability that a ready provider or executor must offer (repeatable).
    #[arg(long, value_name = "CAPABILITY")]
    requires: Vec<String>,
    /// Assign it to this pack.
    #[arg(long, value_name = "NAME")]
    pack: Option<String>,
    /// Data for whoever works on it (repeatable).
    #[arg(long, value_name = "KEY=VALUE", value_parser = pair)]
    input: Vec<(String, String)>,
}

#[derive(Args)]
pub struct WatchFlags {
    /// The work's name where it runs, such as a CI run id.
    #[arg(long, value_name = "REF")]
    handle: String,
    /// A project file that appears when it has ended (repeatable).
    #[arg(long, value_name = "PATH")]
    terminal_marker: Vec<String>,
    /// A shell command that succeeds once it has ended.
    #[arg(long, value_name = "COMMAND")]
    poll_command: Option<String>,
    /// One of the registry's validators, in place of that command.
    #[arg(long, value_name = "NAME", conflicts_with = "poll_command")]
    poll_validator: Option<String>,
    /// The least time between polls [default: 30s].
    #[arg(long, value_name = "LENGTH", value_parser = time_limit)]
    poll_every: Option<u64>,
    /// Where its results will be (repeatable).
    #[arg(long, value_name = "REF")]
    artifact_ref: Vec<String>,
}

fn pair(text: &str) -> std::result::Result<(String, String), &'static str> {
    text.split_once('=')
        .map(|(key, value)| (key.into(), value.into()))
        .ok_or("write KEY=VALUE")
}

fn check(
    script: Option<String>,
    timeout_seconds: Option<u64>,
    validator: Option<String>,
) -> Option<CheckRequest> {
    script
        .map(|script| CheckRequest::Shell {
            script,
            timeout_seconds,
        })
        .or(validator.map(CheckRequest::Validator))
}

impl Which {
    fn todo(&self) -> TodoRef<'_> {
        TodoRef {
            todo_id: &self.todo_id,
            goal_id: self.goal.id(),
        }
    }
}

impl From<TodoFlags> for NewTodo {
    fn from(flags: TodoFlags) -> Self {
        let TodoFlags {
            text,
            priority,
            validation,
            requires,
            pack,
            ..
        } = flags;
        let input = flags
            .input
            .into_iter()
            .map(|(key, value)| (key, value.into()))
            .collect();
        Self {
            text,
            priority,
            validation,
            check: check(
                flags.validation_command,
                flags.validation_timeout,
                flags.validator,
            ),
            requires,
            pack,
            input,
        }
    }
}

impl From<WatchFlags> for Watch {
    fn from(flags: WatchFlags) -> Self {
        Self {
            handle: flags.handle,
            poll: check(flags.poll_command, None, flags.poll_validator),
            poll_seconds: flags.poll_every,
            terminal_markers: flags.terminal_marker,
            artifact_refs: flags.artifact_ref,
        }
    }
}

impl TodoVerb {
    pub fn run(self, project: &Project) -> Result<Reply> {
        if let Self::Add { todo: flags, .. }
        | Self::Supersede {
            replacement: Some(flags),
            ..
        } = &self
        {
            let mut keys = std::collections::BTreeSet::new();
            if let Some((key, _)) = flags.input.iter().find(|(key, _)| !keys.insert(key)) {
                let message = format!(
                    "--input was given two values for `{}`",
                    loopx_kernel::safety::scrub(key, 60)
                );
                return Err(loopx_kernel::Error::new(
                    loopx_kernel::Code::Usage,
                    message,
                    "Give each key once.",
                ));
            }
        }
        let todo = match self {
            Self::List {
                goal,
                ended,
                validation,
            } => return list(project, &goal, ended, validation),
            Self::Add { goal, todo } => project.add_todo(goal.id(), &todo.into()),
            Self::Accept(which) => project.accept_todo(which.todo()),
            Self::Claim { which, lease } => project.move_todo(
                which.todo(),
                Move::Claim {
                    lease_seconds: lease.unwrap_or(DEFAULT_LEASE_SECONDS),
                },
                None,
            ),
            Self::Release(which) => project.move_todo(which.todo(), Move::Release, None),
            Self::Defer {
                which,
                until,
                until_todo,
                until_gate,
                note,
            } => {
                let time = || {
                    Time::parse_from(
                        project.now(),
                        &TimeZone::system(),
                        until.as_deref().unwrap_or_default(),
                    )
                    .map(Resume::At)
                };
                let resume = until_todo
                    .map(Resume::Todo)
                    .or(until_gate.map(Resume::Gate))
                    .map_or_else(time, Ok)?;
                project.move_todo(which.todo(), Move::Defer(resume), note.as_deref())
            }
            Self::Monitor { which, watch } => project.monitor_todo(which.todo(), &watch.into()),
            Self::Complete {
                which,
                evidence,
                successor,
                successor_text,
            } => {
                let new = successor_text.map(|text| {
                    Successor::New(NewTodo {
                        text: Some(text),
                        ..NewTodo::default()
                    })
                });
                project.complete_todo(
                    which.todo(),
                    evidence.as_deref(),
                    &successor
                        .map(Successor::Existing)
                        .or(new)
                        .unwrap_or_default(),
                )
            }
            Self::Supersede {
                which,
                successor,
                note,
                replacement,
            } => {
                let new = replacement.map(|flags| Successor::New(flags.into()));
                project.supersede_todo(
                    which.todo(),
                    &successor
                        .map(Successor::Existing)
                        .or(new)
                        .unwrap_or_default(),
                    note.as_deref(),
                )
            }
        };
        todo.map(|todo| Reply::of("todo", &todo).with_text(describe(&todo)))
    }
}

fn describe(todo: &Todo) -> String {
    let id = &todo.todo_id;
    let detail = match (&todo.successor, &todo.claim, &todo.resume) {
        (Some(next), ..) => format!(" (successor: {next})"),
        (_, Some(claim), _) => format!(
            " (claimed by {} until {})",
            claim.agent_id, claim.expires_at
        ),
        (.., Some(Resume::At(at))) => format!(" (until {at})"),
        (.., Some(Resume::Todo(awaited) | Resume::Gate(awaited))) => format!(" (until {awaited})"),
        _ => String::new(),
    };
    let unchecked = match (&todo.validation, &todo.successor) {
        (None, None) => format!(
            "It names no validation, so no turn can run it. Give it one: `loopx todo supersede --todo-id {id} --validation-command ...`.\n"
        ),
        _ => String::new(),
    };
    format!(
        "{id} is {}{detail}: {}\n{unchecked}",
        name_of(&todo.status),
        inline(&todo.text)
    )
}

fn list(project: &Project, goal: &GoalFlag, ended: usize, validation: bool) -> Result<Reply> {
    let (goal, empty) = (
        project.goal(goal.id())?,
        "There are no todos. Add one with `loopx todo add`.",
    );
    if validation {
        return Ok(Reply::flat(project.validation_map(&goal)?).tabulated(
            "surfaces",
            &["todo_id", "kind", "checked_by"],
            empty,
        ));
    }
    let todos = Reply::of("todos", project.board_items(&project.board(&goal)?, ended)?);
    Ok(todos.tabulated(
        "todos",
        &[
            "todo_id",
            "priority",
            "column",
            "text",
            "reason",
            "claim/agent_id",
        ],
        empty,
    ))
}
