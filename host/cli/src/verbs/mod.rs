//! The host's own verbs. Each turns flags into one use case, and its result into a reply.

mod conversation;
mod doctor;
mod gate;
mod goal;
pub mod inbox;
mod job;
mod log;
mod overview;
mod pack;
mod provider;
mod state;
mod todo;
mod turn;

use clap::Subcommand;
use clap_complete::Shell;
use loopx_control::{Project, schemas};
use loopx_kernel::{Error, Result, names};
use serde::de::DeserializeOwned;

use crate::app;
use crate::args::{Format, GoalFlag};
use crate::reply::Reply;

#[derive(Subcommand)]
#[command(defer = true)]
pub enum Verb {
    /// Create .loopx/registry.yaml in this folder.
    Init,
    /// Watch loopx at work, in a temporary project.
    Demo,
    /// Say what happened, what is blocked, what is next and what the owner must do.
    Status(GoalFlag),
    /// Suggest packs that might help a goal. It enables nothing.
    Detect(GoalFlag),
    /// Print what a person or an agent needs in order to take over.
    Handoff(GoalFlag),
    /// Rank the runnable todos from past results. It overrides nothing.
    Hints(GoalFlag),
    /// Show the journal, newest last.
    Log(log::Log),
    /// Add, list, pause, resume and close goals.
    #[command(subcommand)]
    Goal(goal::GoalVerb),
    /// Add, list and move todos.
    #[command(subcommand)]
    Todo(todo::TodoVerb),
    /// Ask the owner, and decide as the owner.
    #[command(subcommand)]
    Gate(gate::GateVerb),
    /// See the slots, and whether to run.
    #[command(subcommand)]
    Quota(overview::QuotaVerb),
    /// Work on a todo, under quota and validation.
    #[command(subcommand)]
    Turn(turn::TurnVerb),
    /// See and steer what packs have started or sent.
    #[command(subcommand)]
    Job(job::JobVerb),
    /// Manage packs, and write your own.
    #[command(subcommand)]
    Pack(pack::PackVerb),
    /// Manage providers, executors and validators.
    #[command(subcommand)]
    Provider(provider::ProviderVerb),
    /// List, import and export stored state.
    #[command(subcommand)]
    State(state::StateVerb),
    /// Let agents ask an existing conversation for help, and talk to it yourself.
    #[command(subcommand)]
    Conversation(conversation::ConversationVerb),
    /// Ask a conversation or another agent for help, and answer what you are asked.
    #[command(subcommand)]
    Inbox(inbox::InboxVerb),
    /// Check the registry, store, pins, providers, cache and projections.
    Doctor(doctor::Doctor),
    /// Serve the dashboard on this machine.
    Serve(crate::dashboard::Serve),
    /// Serve an agent's verbs and the packs' commands over MCP, on stdio.
    Mcp(crate::mcp::Mcp),
    /// Print the JSON Schema of a public format, or list them.
    Schema {
        /// The format [default: list them].
        name: Option<String>,
    },
    /// Print a shell's completions, with the commands of this project's packs.
    Completions {
        /// The shell.
        shell: Shell,
    },
}

impl Verb {
    pub fn run(self, project: &mut Project, format: Format) -> Result<Reply> {
        match self {
            Self::Init => goal::init(project),
            Self::Status(goal) => overview::status(project, &goal),
            Self::Detect(goal) => overview::detect(project, &goal),
            Self::Handoff(goal) => overview::handoff(project, &goal),
            Self::Hints(goal) => overview::hints(project, &goal),
            Self::Log(log) => log.run(project),
            Self::Goal(verb) => verb.run(project),
            Self::Todo(verb) => verb.run(project),
            Self::Gate(verb) => verb.run(project),
            Self::Quota(verb) => verb.run(project),
            Self::Turn(verb) => verb.run(project),
            Self::Job(verb) => verb.run(project),
            Self::Pack(verb) => verb.run(project, format),
            Self::Provider(verb) => verb.run(project),
            Self::State(verb) => verb.run(project),
            Self::Conversation(verb) => verb.run(project),
            Self::Inbox(verb) => verb.run(project),
            Self::Doctor(doctor) => doctor.run(project, format),
            Self::Demo => crate::demo::run(format),
            Self::Serve(serve) => serve.run(project, format),
            Self::Mcp(mcp) => mcp.run(project),
            Self::Schema { name } => schema(name.as_deref()),
            Self::Completions { shell } => Ok(completions(project, shell)),
        }
    }
}

fn schema(name: Option<&str>) -> Result<Reply> {
    let Some(name) = name else {
        return Ok(
            Reply::of("schemas", schemas::names()).with_text(schemas::names().join("\n") + "\n")
        );
    };
    let schema = schemas::named(name)?;
    Ok(Reply::of("schema", &schema)
        .with_text(serde_json::to_string_pretty(&schema).map_err(Error::internal)? + "\n"))
}

fn completions(project: &Project, shell: Shell) -> Reply {
    /// A pack's descriptions end up inside a shell script, so only plain words go there.
    fn plain(command: clap::Command) -> clap::Command {
        let words = |text: Option<&clap::builder::StyledStr>| {
            text.map(ToString::to_string)
                .unwrap_or_default()
                .replace(|c: char| !c.is_alphanumeric() && !" .,-_/".contains(c), "")
        };
        let about = words(command.get_about());
        command
            .about(about)
            .mut_args(|flag| flag.clone().help(words(flag.get_help())))
            .mut_subcommands(plain)
    }
    let mut script = Vec::new();
    clap_complete::generate(
        shell,
        &mut plain(app::full_command(project)),
        "loopx",
        &mut script,
    );
    let script = String::from_utf8_lossy(&script).into_owned();
    Reply::of("script", &script).with_text(script)
}

/// Parses a flag's value as one of the kernel's enums.
pub fn named<T: DeserializeOwned>(text: &str) -> std::result::Result<T, String> {
    names::from_name(text).or_else(|error| {
        names::from_name(&text.to_uppercase())
            .or(names::from_name(&text.replace('-', "_")))
            .map_err(|_| error)
    })
}

/// Parses a flag's value such as `90`, `15m` or `2h` as seconds.
pub fn seconds(text: &str) -> std::result::Result<u64, String> {
    loopx_kernel::time::seconds_in(text).map_err(|error| error.hint)
}

/// Like `seconds`, for a limit, which must leave some time.
fn time_limit(text: &str) -> std::result::Result<u64, String> {
    Some(seconds(text)?)
        .filter(|seconds| *seconds > 0)
        .ok_or_else(|| "The least is one second.".into())
}
