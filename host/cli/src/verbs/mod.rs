//! The host's own commands. Each module lists a group's requests, and draws their replies.

mod authoring;
mod conversation;
mod distribution;
mod gate;
mod goal;
mod inbox;
mod job;
mod overview;
mod pack;
mod project;
mod provider;
mod registry;
mod state;
mod todo;
mod turn;

use clap::{Args, Subcommand};
use loopx_api::{
    DetectPacks, GetHandoff, GetHints, GetStatus, Init, RunDoctor, RunWorker, ShowLog,
};

// clap builds a nested `Subcommand` at once, and `Args` only when they are needed. A doc comment
// here would become each group's help.
#[derive(Args)]
pub struct Group<V: Subcommand> {
    #[command(subcommand)]
    pub verb: V,
}

#[derive(Subcommand)]
#[command(defer = true)]
pub enum Verb {
    /// Create .loopx/registry.yaml in this folder.
    Init(Init),
    /// Watch loopx at work, in a temporary project.
    Demo,
    /// Say what happened, what is blocked, what is next and what the owner must do.
    Status(GetStatus),
    /// Suggest packs that might help a goal. It enables nothing.
    Detect(DetectPacks),
    /// Print what a person or an agent needs in order to take over.
    Handoff(GetHandoff),
    /// Rank the runnable todos from past results. It overrides nothing.
    Hints(GetHints),
    /// Show the journal, newest last.
    Log(ShowLog),
    /// Add, list, pause, resume and close goals.
    Goal(Group<goal::GoalVerb>),
    /// Add, list and move todos.
    Todo(Group<todo::TodoVerb>),
    /// Ask the owner, and decide as the owner.
    Gate(Group<gate::GateVerb>),
    /// See the slots, and whether to run.
    Quota(Group<overview::QuotaVerb>),
    /// Work on a todo, under quota and validation.
    Turn(Group<turn::TurnVerb>),
    /// Run turns, polls, conversations' queues and notifications until stopped.
    #[command(alias = "loopx-work")]
    Work(RunWorker),
    /// See and steer what packs have started or sent.
    Job(Group<job::JobVerb>),
    /// Manage packs, and write your own.
    Pack(Group<pack::PackVerb>),
    /// Manage providers, executors and validators.
    Provider(Group<provider::ProviderVerb>),
    /// Set up Claude Code, Codex or Gemini CLI as an executor.
    #[command(alias = "loopx-executor")]
    Executor(Group<provider::ExecutorVerb>),
    /// Check the registry, compare it, and accept what is held.
    #[command(alias = "loopx-registry")]
    Registry(Group<registry::RegistryVerb>),
    /// List, import and export stored state.
    State(Group<state::StateVerb>),
    /// Let agents ask an existing conversation for help, and talk to it yourself.
    Conversation(Group<conversation::ConversationVerb>),
    /// Ask a conversation or another agent for help, and answer what you are asked.
    Inbox(Group<inbox::InboxVerb>),
    /// Check the registry, store, pins, providers, cache and projections.
    Doctor(RunDoctor),
    /// Serve the console on this machine.
    Serve {
        /// The port on 127.0.0.1; 0 picks a free one.
        #[arg(long, value_name = "N", default_value_t = 0)]
        port: u16,
    },
    /// Serve an agent's verbs and the packs' commands over MCP, on stdio.
    Mcp {
        /// Print the settings that make Codex start this server, and exit.
        #[arg(long)]
        codex_config: bool,
    },
    /// Print the JSON Schema of a public format, or list them.
    Schema {
        /// The format [default: list them].
        name: Option<String>,
    },
    /// Print a shell's completions, with the commands of this project's packs.
    Completions {
        /// The shell.
        shell: clap_complete::Shell,
    },
}
