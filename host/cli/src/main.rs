//! The `loopx` binary: the command line, which also starts the MCP server and the dashboard.

mod app;
mod args;
mod client;
mod completions;
mod demo;
mod draw;
#[cfg(test)]
mod manifest_fuzz;
mod named_files;
mod output;
mod pack_commands;
mod relayed;
mod schemas;
mod servers;
mod terminal;
mod trace;
mod verbs;

use std::ffi::OsString;
use std::process::ExitCode;

use loopx_api::Response;
use loopx_control::{BuiltIn, COMPILER_FLAG, Host, run_compiler};
use loopx_kernel::Error;
use loopx_kernel::safety::Secrets;
use loopx_workspace::relay::{Binding, RELAYED_FLAG};
use loopx_workspace::{LAUNCHER_FLAG, run_launcher};

const BUILT_IN: &[BuiltIn] = include!(concat!(env!("OUT_DIR"), "/built_in.rs"));

fn main() -> ExitCode {
    let mut argv: Vec<OsString> = std::env::args_os().collect();
    let rest = argv.get(2..).unwrap_or_default();
    // loopx starts itself again for these three jobs.
    let relayed = match argv.get(1).and_then(|first| first.to_str()) {
        Some(LAUNCHER_FLAG) => return run_launcher(rest),
        Some(COMPILER_FLAG) => {
            loopx_os::survive_file_size_limit();
            return run_compiler(
                &rest
                    .iter()
                    .filter_map(|it| it.to_str()?.parse().ok())
                    .collect::<Vec<_>>(),
            );
        }
        Some(RELAYED_FLAG) => rest
            .first()
            .and_then(|json| serde_json::from_slice::<Binding>(json.as_encoded_bytes()).ok()),
        _ => None,
    };
    argv.drain(..if relayed.is_some() { 2 } else { 0 });

    loopx_os::survive_file_size_limit();
    trace::start_from_environment();
    let argv = args::join_dashed_texts(argv);
    let preparsed = args::Preparsed::from_argv(&argv);
    let run = || app::run(Host::new(BUILT_IN), &argv, &preparsed, relayed.as_ref());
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
