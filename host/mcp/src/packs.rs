//! Packs' commands as tools, built from their manifests.
//!
//! Only an enabled pack's commands are listed. The tool `pack` describes and runs those of any
//! pack.

use std::sync::Arc;

use loopx_api::{EnabledPacks, GetManifest, ListEnabledPacks, ListPacks, RunPackCommand};
use loopx_kernel::names::{not_found, suggestion};
use loopx_kernel::pack::manifest::{Argument, ArgumentKind, Command, Manifest};
use loopx_kernel::{Code, Error, Object, Result, safety};
use rmcp::model::Tool;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::connection::Connection;
use crate::tools::{Reach, given, property, tool};
use crate::verbs;

const ANY_PACK: &str = "pack";
/// Between a pack and its command. A command's name has no underscore.
const SEPARATOR: &str = "__";
/// The longest name that model APIs take. A command with a longer one is left to the tool `pack`.
const MAX_NAME: usize = 64;
const MAX_DESCRIPTION: usize = 300;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct AnyPack {
    pack: Option<String>,
    command: Option<String>,
    arguments: Option<Object>,
}

/// A registry that cannot be read enables nothing.
pub fn enabled(connection: &Connection) -> EnabledPacks {
    connection.ask(ListEnabledPacks {}).unwrap_or_default()
}

fn manifest(connection: &Connection, pack: &str) -> Result<Arc<Manifest>> {
    connection.ask(GetManifest { pack: pack.into() })?.found()
}

pub fn tools(connection: &Connection) -> Vec<Tool> {
    let about = "Any pack, enabled or not. With nothing, lists the packs; with pack, its \
                 commands; with command too, that command's schema; with arguments too, runs it.";
    let fields = [
        ("pack", "string", "The pack's name"),
        ("command", "string", "One of its commands"),
        (
            "arguments",
            "object",
            "The command's arguments, with goal_id and dry_run",
        ),
    ];
    let properties = fields
        .into_iter()
        .map(|(name, kind, about)| (name.into(), property(kind, false, about)))
        .collect();
    let mut tools = vec![tool(
        ANY_PACK.into(),
        "Any pack's commands".into(),
        about.into(),
        Reach::Providers,
        properties,
        &[],
    )];
    // A pack that does not load fails only its own calls.
    for pack in enabled(connection)
        .packs
        .iter()
        .filter_map(|(name, _)| manifest(connection, name).ok())
    {
        let commands = pack.commands.iter().map(|command| tool_of(&pack, command));
        tools.extend(commands.filter(|tool| tool.name.len() <= MAX_NAME));
    }
    tools
}

fn tool_of(manifest: &Manifest, command: &Command) -> Tool {
    let mut properties: Object = command
        .arguments
        .iter()
        .map(|argument| (argument.name.clone(), schema(argument)))
        .collect();
    properties.insert(
        "goal_id".into(),
        property(
            "string",
            false,
            "The goal to record it in. Without it nothing is written",
        ),
    );
    properties.insert(
        "dry_run".into(),
        property("boolean", false, "Judge it, and write nothing"),
    );
    let required = command
        .arguments
        .iter()
        .filter(|argument| argument.required && argument.default.is_none());
    let required: Vec<String> = required.map(|argument| argument.name.clone()).collect();
    let about = safety::clip(&command.description, MAX_DESCRIPTION);
    // A manifest does not say which of its commands takes which action.
    let calls_providers = manifest
        .actions
        .iter()
        .any(|action| !action.operations.is_empty());
    let (pack, reach) = (
        &manifest.name,
        if calls_providers {
            Reach::Providers
        } else {
            Reach::Records
        },
    );
    tool(
        format!("{pack}{SEPARATOR}{}", command.name),
        format!("{pack}: {}", command.name),
        about,
        reach,
        properties,
        &required,
    )
}

fn schema(argument: &Argument) -> Value {
    let kind = match argument.kind {
        ArgumentKind::Integer => "integer",
        ArgumentKind::Number => "number",
        ArgumentKind::Flag => "boolean",
        _ => "string",
    };
    let mut about = safety::clip(argument.description.trim_end_matches('.'), MAX_DESCRIPTION);
    if argument.kind == ArgumentKind::File {
        about += " (a path in read_scope)";
    }
    let mut schema = property(kind, argument.many, &about);
    if !argument.choices.is_empty() {
        let value = if argument.many {
            &mut schema["items"]
        } else {
            &mut schema
        };
        value["enum"] = json!(argument.choices);
    }
    if let Some(default) = &argument.default {
        schema["default"] = default.clone();
    }
    schema
}

pub fn call(connection: &Connection, name: &str, arguments: Object) -> Result<Object> {
    if let Some((pack, command)) = name.rsplit_once(SEPARATOR) {
        return run(connection, pack, command, arguments);
    }
    if name != ANY_PACK {
        let message = format!("there is no tool `{}`", safety::scrub(name, 60));
        let hint = suggestion(name, verbs::names().chain([ANY_PACK.into()]));
        return Err(Error::new(Code::NotFound, message, hint));
    }
    let misused = |cause: &str| {
        let hint =
            "Give pack, then command, then arguments. goal_id and dry_run go inside arguments.";
        Error::new(Code::Usage, safety::scrub(cause, 200), hint)
    };
    let asked: AnyPack =
        serde_json::from_value(arguments.into()).map_err(|cause| misused(&cause.to_string()))?;
    match (asked.pack, asked.command, asked.arguments) {
        (None, None, None) => Ok(connection.send(ListPacks { goal_id: None })),
        (Some(pack), None, None) => {
            let about = |command: &Command| {
                let description = safety::clip(&command.description, MAX_DESCRIPTION);
                json!({"name": command.name, "description": description})
            };
            let commands: Vec<_> = manifest(connection, &pack)?
                .commands
                .iter()
                .map(about)
                .collect();
            Ok(connection.to_json(&Ok(json!({"commands": commands})).into()))
        }
        (Some(pack), Some(command), None) => {
            let pack = manifest(connection, &pack)?;
            let names = pack.commands.iter().map(|command| &command.name);
            let found = pack
                .command(&command)
                .ok_or_else(|| not_found("command", &command, names))?;
            Ok(connection
                .to_json(&Ok(json!({"schema": *tool_of(&pack, found).input_schema})).into()))
        }
        (Some(pack), Some(command), Some(arguments)) => {
            run(connection, &pack, &command, given(arguments))
        }
        _ => Err(misused("`pack` or `command` is missing")),
    }
}

fn run(
    connection: &Connection,
    pack: &str,
    command: &str,
    mut arguments: Object,
) -> Result<Object> {
    let wrong_type = |_| {
        let message = "`goal_id` or `dry_run` has the wrong type";
        let hint = "Give a string and a boolean.";
        Error::new(Code::Usage, message, hint)
    };
    let goal_id = serde_json::from_value(arguments.remove("goal_id").unwrap_or_default())
        .map_err(wrong_type)?;
    let dry_run: Option<bool> =
        serde_json::from_value(arguments.remove("dry_run").unwrap_or_default())
            .map_err(wrong_type)?;
    Ok(connection.send(RunPackCommand {
        pack: pack.into(),
        command: command.into(),
        arguments,
        goal_id,
        ledger_path: None,
        dry_run: dry_run.unwrap_or_default(),
    }))
}
