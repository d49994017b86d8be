//! Packs' commands as tools, built from their manifests.
//!
//! Only an enabled pack's commands are listed. The tool `pack` describes and runs those of any pack.

use loopx_control::Project;
use loopx_control::packs::command::CommandRequest;
use loopx_kernel::names::{not_found, suggestion};
use loopx_kernel::pack::manifest::{Argument, ArgumentKind, Command};
use loopx_kernel::{Code, Error, Object, Result, safety};
use rmcp::model::Tool;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{property, tool, verbs};
use crate::pack_commands;
use crate::reply::Reply;

const ANY_PACK: &str = "pack";
/// Between a pack and its command. A command's name has no underscore.
const JOINT: &str = "__";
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

/// Packs' names, each with its pin.
pub type Enabled = Vec<(String, Option<String>)>;

/// The packs that are enabled on a goal of this agent's.
pub fn enabled(project: &Project) -> Enabled {
    let Ok(registry) = project.registry() else {
        return Vec::new();
    };
    let mine = registry
        .goals
        .iter()
        .filter(|goal| goal.check_agent(project.actor().agent_id()).is_ok());
    let goals: Vec<_> = mine
        .map(|goal| Some(goal.id.as_str()))
        .chain(registry.goals.is_empty().then_some(None))
        .collect();
    let names = project.pack_names().unwrap_or_default().into_iter();
    names
        .filter(|name| {
            goals
                .iter()
                .any(|goal_id| registry.authority(name, *goal_id).entry.enabled)
        })
        .map(|name| {
            (
                name.clone(),
                registry.packs.get(&name).map(|pin| pin.sha256.clone()),
            )
        })
        .collect()
}

pub fn tools(project: &Project) -> Vec<Tool> {
    let about = "Any pack, enabled or not. With nothing, lists the packs; with pack, its commands; with command too, \
                 that command's schema; with arguments too, runs it.";
    let fields = [
        ("pack", "string"),
        ("command", "string"),
        ("arguments", "object"),
    ];
    let properties = fields
        .into_iter()
        .map(|(name, kind)| (name.into(), property(kind, false, "")))
        .collect();
    let mut tools = vec![tool(ANY_PACK.into(), about.into(), properties, &[])];
    // A pack that does not load fails only its own calls.
    for pack in enabled(project)
        .iter()
        .filter_map(|(name, _)| project.pack(name).ok())
    {
        let commands = pack
            .manifest
            .commands
            .iter()
            .map(|command| tool_of(pack.name(), command));
        tools.extend(commands.filter(|tool| tool.name.len() <= MAX_NAME));
    }
    tools
}

fn tool_of(pack: &str, command: &Command) -> Tool {
    let mut properties: Object = command
        .arguments
        .iter()
        .map(|argument| (argument.name.clone(), schema(argument)))
        .collect();
    properties.insert(
        "goal_id".into(),
        property("string", false, "Without it nothing is written"),
    );
    properties.insert("dry_run".into(), property("boolean", false, ""));
    let required = command
        .arguments
        .iter()
        .filter(|argument| argument.required && argument.default.is_none());
    let required: Vec<String> = required.map(|argument| argument.name.clone()).collect();
    let about = safety::clip(&command.description, MAX_DESCRIPTION);
    tool(
        format!("{pack}{JOINT}{}", command.name),
        about,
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

pub fn call(project: &Project, name: &str, arguments: Object) -> Result<Reply> {
    if let Some((pack, command)) = name.rsplit_once(JOINT) {
        return run(project, pack, command, arguments);
    }
    if name != ANY_PACK {
        let message = format!("there is no tool `{}`", safety::scrub(name, 60));
        return Err(Error::new(
            Code::NotFound,
            message,
            suggestion(name, verbs::names().chain([ANY_PACK.into()])),
        ));
    }
    let misused = |cause: &str| {
        let hint =
            "Give pack, then command, then arguments. goal_id and dry_run go inside arguments.";
        Error::new(Code::Usage, safety::scrub(cause, 200), hint)
    };
    let asked: AnyPack =
        serde_json::from_value(arguments.into()).map_err(|cause| misused(&cause.to_string()))?;
    match (asked.pack, asked.command, asked.arguments) {
        (None, None, None) => Ok(Reply::of("packs", project.list_packs(None)?)),
        (Some(pack), None, None) => {
            let about = |Command {
                             name, description, ..
                         }: &Command| json!({"name": name, "description": safety::clip(description, MAX_DESCRIPTION)});
            Ok(Reply::of(
                "commands",
                project
                    .pack(&pack)?
                    .manifest
                    .commands
                    .iter()
                    .map(about)
                    .collect::<Vec<_>>(),
            ))
        }
        (Some(pack), Some(command), None) => {
            let pack = project.pack(&pack)?;
            let names = pack.manifest.commands.iter().map(|command| &command.name);
            let found = pack
                .manifest
                .command(&command)
                .ok_or_else(|| not_found("command", &command, names))?;
            Ok(Reply::of(
                "schema",
                &*tool_of(pack.name(), found).input_schema,
            ))
        }
        (Some(pack), Some(command), Some(arguments)) => run(project, &pack, &command, arguments),
        _ => Err(misused("`pack` or `command` is missing")),
    }
}

fn run(project: &Project, pack: &str, command: &str, mut arguments: Object) -> Result<Reply> {
    let wrong_type = |_| {
        Error::new(
            Code::Usage,
            "`goal_id` or `dry_run` has the wrong type",
            "Give a string and a boolean.",
        )
    };
    let goal_id = serde_json::from_value(arguments.remove("goal_id").unwrap_or_default())
        .map_err(wrong_type)?;
    let dry_run: Option<bool> =
        serde_json::from_value(arguments.remove("dry_run").unwrap_or_default())
            .map_err(wrong_type)?;
    let (pack, dry_run) = (
        project.pack(pack)?.name().to_owned(),
        dry_run.unwrap_or_default(),
    );
    let request = CommandRequest {
        pack,
        command: command.into(),
        arguments,
        goal_id,
        ledger_path: None,
        dry_run,
    };
    project
        .run_command(&request)
        .map(|report| pack_commands::reply(&request.pack, report))
}
