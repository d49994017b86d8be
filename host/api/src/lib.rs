//! Every verb of loopx as a request type and a reply type, with who may send it.
//!
//! A request's doc comments are also its help on the command line and its description over MCP.

#[macro_use]
mod verb;

mod additions;
mod advice;
mod authoring;
mod board;
mod caller;
mod change_sets;
mod conversations;
mod dashboard;
mod distribution;
mod executors;
mod gates;
mod goals;
mod inbox;
mod jobs;
mod pack_commands;
mod pack_setup;
mod packs;
mod project;
mod providers;
mod recipients;
mod registry;
mod response;
mod state;
mod status;
mod tickets;
mod todos;
mod turn_reports;
mod turns;
mod upgrades;
mod values;
mod worker;

pub use additions::*;
pub use advice::*;
pub use authoring::*;
pub use board::*;
pub use caller::*;
pub use change_sets::*;
pub use conversations::*;
pub use dashboard::*;
pub use distribution::*;
pub use executors::*;
pub use gates::*;
pub use goals::*;
pub use inbox::*;
pub use jobs::*;
pub use pack_commands::*;
pub use pack_setup::*;
pub use packs::*;
pub use project::*;
pub use providers::*;
pub use recipients::*;
pub use registry::*;
pub use response::*;
pub use state::*;
pub use status::*;
pub use tickets::*;
pub use todos::*;
pub use turn_reports::*;
pub use turns::*;
pub use upgrades::*;
pub use values::*;
pub use verb::*;
pub use worker::*;

/// The commands that a front end serves itself, with no request.
const FACE_COMMANDS: [&str; 5] = ["completions", "demo", "help", "mcp", "schema"];

/// Every verb.
pub fn verbs() -> impl Iterator<Item = &'static Verb> {
    [
        project::VERBS,
        goals::VERBS,
        status::VERBS,
        advice::VERBS,
        todos::VERBS,
        tickets::VERBS,
        executors::VERBS,
        worker::VERBS,
        gates::VERBS,
        turns::VERBS,
        change_sets::VERBS,
        jobs::VERBS,
        packs::VERBS,
        pack_commands::VERBS,
        authoring::VERBS,
        distribution::VERBS,
        providers::VERBS,
        registry::VERBS,
        state::VERBS,
        conversations::VERBS,
        inbox::VERBS,
        dashboard::VERBS,
    ]
    .into_iter()
    .flatten()
}

/// The host's commands that came after packs could take their names. An installed pack of such a
/// name keeps it, and the host's command is then `loopx-NAME`.
pub const YIELDING_COMMANDS: [&str; 3] = ["executor", "registry", "work"];

/// Whether `loopx WORD` is the host's own command, whatever packs are installed.
pub fn is_host_command(word: &str) -> bool {
    if YIELDING_COMMANDS.contains(&word) {
        return false;
    }
    FACE_COMMANDS.contains(&word) || verbs().any(|verb| verb.name.split(' ').next() == Some(word))
}

/// The command line that reaches a pack's commands.
pub fn pack_command_line(pack: &str) -> String {
    let word = pack.replace('_', "-");
    if is_host_command(&word) {
        format!("loopx pack run {word}")
    } else {
        format!("loopx {word}")
    }
}
