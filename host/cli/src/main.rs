//! The `loopx` binary: the command line, which also starts the MCP server and the dashboard.

mod app;
mod args;
mod client;
mod completions;
mod demo;
mod draw;
#[cfg(test)]
mod manifest_fuzz;
mod output;
mod pack_commands;
mod schemas;
mod servers;
mod terminal;
mod trace;
mod verbs;

use std::process::ExitCode;

use loopx_api::Response;
use loopx_control::{BuiltIn, COMPILER_FLAG, Host, run_compiler};
use loopx_kernel::Error;
use loopx_kernel::safety::Secrets;

const BUILT_IN: &[BuiltIn] = include!(concat!(env!("OUT_DIR"), "/built_in.rs"));

fn main() -> ExitCode {
    loopx_os::survive_file_size_limit();
    let mut arguments = std::env::args_os().skip(1);
    if arguments.next().is_some_and(|first| first == COMPILER_FLAG) {
        return run_compiler(
            &arguments
                .filter_map(|it| it.to_str()?.parse().ok())
                .collect::<Vec<_>>(),
        );
    }
    trace::start_from_environment();
    let argv = args::join_dashed_texts(std::env::args_os());
    let preparsed = args::Preparsed::from_argv(&argv);
    let run = || app::run(Host::new(BUILT_IN), &argv, &preparsed);
    let ended =
        std::panic::catch_unwind(run).unwrap_or_else(|_| Err(Error::internal("loopx panicked")));
    ended.unwrap_or_else(|error| {
        output::print(
            &Response::<()>::from(Err(error)),
            preparsed.format,
            &Secrets::default(),
        )
    })
}
