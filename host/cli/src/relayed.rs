//! What `loopx` may do when it is called inside a workspace.

use loopx_kernel::actor::Actor;
use loopx_kernel::{Code, Error, Result};
use loopx_workspace::relay::Binding;

use crate::args::{Globals, Preparsed};

/// Whether the command needs no store and writes files or runs programs, and so stays inside.
pub fn runs_inside(preparsed: &Preparsed) -> bool {
    let words: Vec<&str> = preparsed.words.iter().map(String::as_str).collect();
    matches!(
        words[..],
        ["demo", ..] | ["pack", "new" | "build" | "test" | "push", ..]
    )
}

/// The caller of a relayed command, which is the workspace's agent whatever the flags say.
pub fn actor(binding: &Binding, preparsed: &Preparsed, globals: &Globals) -> Result<Actor> {
    let own = &binding.agent_id;
    if let Some(other) = globals
        .agent_id
        .as_ref()
        .filter(|id| !id.is_empty() && *id != own)
    {
        let message =
            format!("this workspace belongs to agent `{own}`, so it cannot act as `{other}`");
        return Err(Error::new(
            Code::OutOfScope,
            message,
            "Leave --agent-id out.",
        ));
    }
    if runs_inside(preparsed)
        || preparsed
            .words
            .starts_with(&["state".into(), "export".into()])
    {
        let message = "this command would write outside the workspace";
        return Err(Error::new(
            Code::OutOfScope,
            message,
            "Run it outside a turn.",
        ));
    }
    Actor::agent(own.clone())
}
