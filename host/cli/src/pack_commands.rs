//! A pack's commands on the command line, built from its manifest.

use std::path::PathBuf;

use clap::builder::PossibleValuesParser;
use clap::{Arg, ArgAction, ArgGroup, ArgMatches, Command, ValueHint, value_parser};
use loopx_api::{
    CommandReply, ProposalsOutcome, RunPackCommand, Verdict, YIELDING_COMMANDS, fields_of,
};
use loopx_kernel::markdown::inline;
use loopx_kernel::pack::manifest::{self, Argument, ArgumentKind, Manifest};
use serde_json::Value;

use crate::draw::Draw;

/// If the pack has the command `wanted`, the others are left out, as building them slows every
/// start.
pub fn of(manifest: &Manifest, wanted: Option<&str>) -> Command {
    let commands = wanted
        .and_then(|name| manifest.command(name))
        .map_or(&manifest.commands[..], std::slice::from_ref);
    Command::new(manifest.name.replace('_', "-"))
        .aliases(manifest.name.contains('_').then(|| manifest.name.clone()))
        .about(format!("Pack: {}", manifest.description))
        .display_order(1_000)
        .subcommand_required(true)
        .arg_required_else_help(true)
        .subcommands(commands.iter().map(command))
}

/// A pack may have a `--verbose` of its own, or the name of a newer command of the host's. The
/// host's then takes the prefix `loopx-`.
pub fn yield_names(mut root: Command, manifest: &Manifest) -> Command {
    if YIELDING_COMMANDS.contains(&manifest.name.as_str()) {
        root = root.mut_subcommand(&manifest.name, |own| {
            own.name(format!("loopx-{}", manifest.name)).alias(None)
        });
    }
    let mut arguments = manifest
        .commands
        .iter()
        .flat_map(|command| &command.arguments);
    let has = |names: &[String]| names.iter().any(|name| name == "verbose");
    if !arguments.any(|argument| {
        argument.name == "verbose"
            || (argument.kind == ArgumentKind::Switch && has(&argument.flags()))
    }) {
        return root;
    }
    root.mut_arg("verbose", |flag| flag.long("loopx-verbose"))
}

fn command(declared: &manifest::Command) -> Command {
    let host_flags = [
        Arg::new("goal-id")
            .value_name("ID")
            .help("Write to this goal, if the registry allows it. Without it nothing is written"),
        Arg::new("ledger-path")
            .value_name("FILE")
            .value_parser(value_parser!(PathBuf))
            .help("Write rows to this file of yours instead"),
        Arg::new("dry-run")
            .action(ArgAction::SetTrue)
            .help("Judge the proposals, and write nothing"),
    ];
    let command = Command::new(declared.name.clone())
        .about(declared.description.clone())
        .args_override_self(declared.last_flag_wins);
    let command = declared
        .arguments
        .iter()
        .fold(command, |command, argument| match argument.kind {
            ArgumentKind::Switch => {
                let flag = |name: String| {
                    Arg::new(id(&name))
                        .long(name)
                        .action(ArgAction::SetTrue)
                        .help(help(argument))
                };
                let group = ArgGroup::new(format!("group:{}", argument.name))
                    .args(argument.flags().iter().map(|name| id(name)));
                command
                    .args(argument.flags().into_iter().map(flag))
                    .group(group.required(argument.required && argument.default.is_none()))
            }
            _ => command.arg(option(argument)),
        });
    command
        .next_help_heading("Writing")
        .args(host_flags.map(|flag| flag.clone().long(flag.get_id().to_string())))
}

/// Keeps a pack's names apart from the host's.
fn id(flag: &str) -> String {
    format!("pack:{flag}")
}

fn help(argument: &Argument) -> String {
    let shown = argument
        .default
        .as_ref()
        .filter(|value| !matches!(value, Value::Null | Value::Bool(false) | Value::Array(_)));
    let default = shown.map_or(String::new(), |value| {
        format!(
            " [default: {}]",
            value.as_str().map_or_else(|| value.to_string(), Into::into)
        )
    });
    format!(
        "{}{}{default}",
        argument.description.trim_end_matches('.'),
        if argument.many { " (repeatable)" } else { "" }
    )
}

fn option(argument: &Argument) -> Arg {
    let flag = argument.flags().concat();
    let option = Arg::new(id(&flag))
        .long(flag)
        .help(help(argument))
        .required(argument.required && argument.default.is_none());
    let valued = option.clone().action(if argument.many {
        ArgAction::Append
    } else {
        ArgAction::Set
    });
    match argument.kind {
        ArgumentKind::Flag | ArgumentKind::Switch => option.action(ArgAction::SetTrue),
        ArgumentKind::Choice => valued
            .value_name("CHOICE")
            .value_parser(PossibleValuesParser::new(argument.choices.clone())),
        ArgumentKind::Integer | ArgumentKind::Number => {
            valued.value_name("N").allow_hyphen_values(true)
        }
        // A shell's glob gives several names after one flag.
        ArgumentKind::File if argument.many => valued
            .value_name("FILE")
            .value_hint(ValueHint::FilePath)
            .num_args(1..),
        ArgumentKind::File => valued.value_name("FILE").value_hint(ValueHint::FilePath),
        ArgumentKind::Token => valued.value_name("WORD"),
        ArgumentKind::Text | ArgumentKind::Ref => {
            valued.value_name("TEXT").allow_negative_numbers(true)
        }
    }
}

fn given(argument: &Argument, matches: &ArgMatches) -> Option<Value> {
    let flags = argument.flags();
    match argument.kind {
        ArgumentKind::Switch => flags
            .iter()
            .zip(&argument.choices)
            .find(|(flag, _)| matches.get_flag(&id(flag)))
            .map(|(_, choice)| choice.clone().into()),
        ArgumentKind::Flag => matches
            .get_flag(&id(&flags.concat()))
            .then_some(true.into()),
        _ if argument.many => matches
            .get_many::<String>(&id(&flags.concat()))
            .map(|values| values.cloned().collect()),
        _ => matches
            .get_one::<String>(&id(&flags.concat()))
            .map(|value| value.clone().into()),
    }
}

/// The request for the parsed command `name`.
pub fn request(manifest: &Manifest, name: &str, matches: &ArgMatches) -> RunPackCommand {
    let declared = manifest
        .command(name)
        .map_or(&[][..], |command| &command.arguments);
    RunPackCommand {
        pack: manifest.name.clone(),
        command: name.into(),
        arguments: declared
            .iter()
            .filter_map(|argument| Some((argument.name.clone(), given(argument, matches)?)))
            .collect(),
        goal_id: matches
            .get_one::<String>("goal-id")
            .map(|id| id.as_str().into()),
        ledger_path: matches.get_one("ledger-path").cloned(),
        dry_run: matches.get_flag("dry-run"),
    }
}

/// The pack's words come under its name, and the host's after them.
impl Draw for CommandReply {
    fn draw(&self) -> String {
        let Self {
            pack, output, card, ..
        } = self;
        let fields = || (!output.is_empty()).then(|| loopx_render::object(output));
        let words = card.as_ref().map(loopx_render::card).or_else(fields);
        let suggestions = self
            .suggestions
            .iter()
            .map(|text| format!("Suggestion: {}\n", inline(text)));
        let mut parts: Vec<String> = words.into_iter().chain(suggestions).collect();
        let says = if parts.is_empty() {
            "has nothing to say."
        } else {
            "says:"
        };
        parts.insert(0, format!("Pack {pack} {says}\n"));
        // A pack's text cannot open a quotation, so it cannot imitate this line.
        parts.extend(
            self.proposals
                .iter()
                .map(|outcome| format!("> loopx: {}\n", outcome_line(outcome))),
        );
        parts.join("\n")
    }
}

/// What became of the proposals, in one line.
fn outcome_line(outcome: &ProposalsOutcome) -> String {
    let fact = |(name, value): (&String, &Value)| {
        let value = match value {
            Value::Array(names) => names
                .iter()
                .filter_map(Value::as_str)
                .collect::<Vec<_>>()
                .join(", "),
            count => count.to_string(),
        };
        format!("{}: {value}", name.replace('_', " "))
    };
    let facts = fields_of(outcome)
        .iter()
        .filter(|(name, _)| *name != "verdict")
        .map(fact)
        .collect::<Vec<_>>()
        .join("; ");
    let facts = if facts.is_empty() {
        facts
    } else {
        format!(" ({})", inline(&facts))
    };
    match outcome.verdict {
        Verdict::Admitted => format!("Admitted{facts}."),
        Verdict::WouldBeAdmitted => format!("This would be admitted{facts}. Nothing was written."),
        Verdict::NotWritten => "Nothing was written. Add --goal-id to record this.".into(),
    }
}
