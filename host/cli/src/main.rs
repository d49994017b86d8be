//! The `loopx` binary: the command line, MCP and the dashboard, as thin faces on `loopx-control`.

mod app;
mod args;
mod dashboard;
mod demo;
#[cfg(test)]
mod manifest_fuzz;
mod mcp;
mod pack_commands;
mod render;
mod reply;
mod terminal;
mod verbs;

use std::process::ExitCode;
use std::sync::Arc;

use loopx_control::{BuiltIn, Host, os};
use loopx_kernel::Error;

const BUILT_IN: &[BuiltIn] = include!(concat!(env!("OUT_DIR"), "/built_in.rs"));

fn main() -> ExitCode {
    os::survive_file_size_limit();
    let argv = args::join_dashed_texts(std::env::args_os());
    let glance = args::Glance::at(&argv);
    let run = || {
        app::run(
            &Arc::new(Host::new(BUILT_IN, terminal::progress)),
            &argv,
            &glance,
        )
    };
    let answer = std::panic::catch_unwind(run)
        .unwrap_or_else(|_| Err(Error::internal("loopx panicked")).into());
    answer.print(glance.format)
}
