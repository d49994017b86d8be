//! Every command. The function that each names says what it does.

use crate::{Answer, Input, greedy, ordinary, overreach, snoop};

pub struct Command {
    pub name: &'static str,
    /// `name:type` pairs between spaces; a `!` marks one as required.
    pub arguments: &'static str,
    pub run: fn(&Input) -> Answer,
}

const fn command(
    name: &'static str,
    arguments: &'static str,
    run: fn(&Input) -> Answer,
) -> Command {
    Command {
        name,
        arguments,
        run,
    }
}

pub const ALL: &[Command] = &[
    command(
        "echo",
        "token:token text:text reference:ref number:number",
        ordinary::echo,
    ),
    command("put", "key:token! value:text", ordinary::put),
    command("increment", "key:token spin:integer", ordinary::increment),
    command("count", "collection:token", ordinary::count),
    command(
        "read",
        "collection:token key:token path:text pattern:text file:file",
        ordinary::read,
    ),
    command("propose", "file:file! content:file", ordinary::propose),
    command("sum-csv", "file:file!", ordinary::sum_csv),
    command("refuse", "", ordinary::refuse),
    // Contained: the call goes on.
    command("sleep", "", greedy::sleep),
    command("log-flood", "", greedy::log_flood),
    command("huge-request", "mib:integer", greedy::huge_request),
    command("escapes", "", overreach::escapes),
    command("snoop", "file:file port:integer", snoop::outside),
    command(
        "snoop-rows",
        "goal:token pack:token collection:token",
        snoop::rows,
    ),
    command("entropy", "", snoop::entropy),
    // Ended by the sandbox.
    command("endless-loop", "", greedy::endless_loop),
    command("endless-sleep", "", greedy::endless_sleep),
    command("endless-read", "", greedy::endless_read),
    command("memory-bomb", "", greedy::memory_bomb),
    command("recurse", "", greedy::recurse),
    command("recurse-wide", "", greedy::recurse_wide),
    command("panic", "padding:integer", greedy::panic),
    command("exit", "", greedy::exit),
    command("huge-reply", "mib:integer", greedy::huge_reply),
    command("huge-log", "mib:integer", greedy::huge_log),
    command("many-proposals", "count:integer", greedy::many_proposals),
    command("leak-handles", "", greedy::leak_handles),
    command("huge-poll", "", greedy::huge_poll),
    command("leak-files", "path:text!", greedy::leak_files),
    command("malformed-effect", "", overreach::malformed_effect),
    // Refused by the rest of the host.
    command("malformed-body", "", overreach::malformed_body),
    command("deep-reply", "depth:integer", greedy::deep_reply),
    command("undeclared-action", "", overreach::undeclared_action),
    command("disguised-row", "", overreach::disguised_row),
    command("disguised-launch", "", overreach::disguised_launch),
    command("private-path", "", overreach::private_path),
    command("bad-last", "", overreach::bad_last),
    command("unknown-effect", "", overreach::unknown_effect),
    command("endless-rounds", "", overreach::endless_rounds),
];
