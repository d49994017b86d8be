//! Parses the command line, with the commands of whichever packs it needs, and runs it.

use std::ffi::OsString;
use std::process::ExitCode;
use std::sync::Arc;

use clap::error::ErrorKind;
use clap::{ArgMatches, Command, CommandFactory, FromArgMatches};
use loopx_api::{
    Caller, GetManifest, ListManifests, ManifestReply, YIELDING_COMMANDS, is_host_command,
};
use loopx_control::{Host, Location, agent_above};
use loopx_kernel::pack::manifest::Manifest;
use loopx_kernel::{Code, Error, Result, safety};
use loopx_workspace::relay::{Address, Binding};
use serde::Serialize;

use crate::args::{Cli, Globals, Preparsed, check_value_counts};
use crate::client::Client;
use crate::draw::Draw;
use crate::verbs::Verb;
use crate::{completions, demo, pack_commands, relayed, schemas, servers, trace};

/// Fails only if the project cannot be found. Any later error is printed, and gives the status.
pub fn run(
    host: Host,
    argv: &[OsString],
    preparsed: &Preparsed,
    relayed: Option<&Binding>,
) -> Result<ExitCode> {
    let location = relayed.map_or_else(
        || find_project(preparsed),
        |binding| Ok(Location::of_relayed(binding)),
    )?;
    if relayed.is_none()
        && let Some(host) =
            Address::find(location.tree()).filter(|_| !relayed::runs_inside(preparsed))
    {
        return host.send(argv.get(1..).unwrap_or_default());
    }
    let mut client = Client::new(host, location, preparsed.format);
    // The system frees the loaded packs sooner than their destructors would.
    std::mem::forget(client.host.clone());
    Ok(parse_and_run(&mut client, argv, preparsed, relayed)
        .unwrap_or_else(|error| client.fail(error)))
}

fn find_project(preparsed: &Preparsed) -> Result<Location> {
    // `init` makes a project here, even inside another.
    let is_init = preparsed.words == ["init"];
    let here = (is_init && preparsed.registry.is_none()).then_some(".".as_ref());
    let location = Location::find(
        preparsed.project.as_deref().or(here),
        preparsed.registry.as_deref(),
    )?;
    // A mistyped --registry must not read as "everything is off".
    if preparsed.registry.is_some() && !is_init && !location.registry.exists() {
        let message = format!(
            "there is no registry at {}",
            location.show(&location.registry)
        );
        let hint = "Check --registry, or create the file with `loopx init`.";
        return Err(Error::new(Code::NotFound, message, hint));
    }
    Ok(location)
}

/// The whole command line: the host's verbs, and the commands of every pack that loads.
fn full_command(client: &Client) -> Result<Command> {
    let manifests = client.ask(ListManifests {})?.manifests;
    let free = manifests
        .iter()
        .filter(|manifest| !is_host_command(&manifest.name.replace('_', "-")));
    Ok(free.fold(Cli::command(), |command, manifest| {
        pack_commands::yield_names(command, manifest).subcommand(pack_commands::of(manifest, None))
    }))
}

/// The parser for these words, and the pack whose command they name, if they name one.
/// A pack loads only for its own commands, so a broken one fails nothing else.
fn parser_for(client: &Client, preparsed: &Preparsed) -> Result<(Command, Option<Arc<Manifest>>)> {
    let words: Vec<&str> = preparsed.words.iter().map(String::as_str).collect();
    let look_up = |name: &str| client.ask(GetManifest { pack: name.into() });
    Ok(match words.as_slice() {
        ["pack", "run", name, ..] => {
            let manifest = look_up(name)?.found()?;
            let under = |name, inner| {
                Command::new(name)
                    .subcommand_required(true)
                    .subcommand(inner)
            };
            let run = under("run", pack_commands::of(&manifest, words.get(3).copied()));
            let root = pack_commands::yield_names(Cli::command(), &manifest);
            (
                root.mut_subcommand("pack", |_| under("pack", run)),
                Some(manifest),
            )
        }
        [] if preparsed.asks_version => (Cli::command(), None),
        ["help", verb, ..] if is_host_command(verb) => (Cli::command(), None),
        [] | ["help", ..] => (full_command(client)?, None),
        [verb, ..] if is_host_command(verb) => (Cli::command(), None),
        [word, ..]
            if word
                .strip_prefix("loopx-")
                .is_some_and(|name| YIELDING_COMMANDS.contains(&name)) =>
        {
            (Cli::command(), None)
        }
        [word, ..] if YIELDING_COMMANDS.contains(word) && !client.project.pins(word) => {
            (Cli::command(), None)
        }
        [name, ..] => match look_up(name)? {
            ManifestReply::Found { manifest } => {
                let commands = pack_commands::of(&manifest, words.get(1).copied());
                (
                    pack_commands::yield_names(Cli::command(), &manifest).subcommand(commands),
                    Some(manifest),
                )
            }
            ManifestReply::Unknown { .. } => (full_command(client)?, None),
        },
    })
}

/// Keeps only the verb that is named, as clap copies the global flags into each.
fn narrowed(root: Command, preparsed: &Preparsed) -> Command {
    let verb = preparsed.words.first();
    match verb.and_then(|verb| root.find_subcommand(verb)) {
        Some(verb) if !preparsed.asks_help && !preparsed.asks_version => Command::new("loopx")
            .bin_name("loopx")
            .args(root.get_arguments().cloned())
            .subcommand_required(true)
            .subcommand(verb.clone()),
        _ => root,
    }
}

fn parse_and_run(
    client: &mut Client,
    argv: &[OsString],
    preparsed: &Preparsed,
    relayed: Option<&Binding>,
) -> Result<ExitCode> {
    let (command, manifest) = parser_for(client, preparsed)?;
    let matches = match narrowed(command, preparsed).try_get_matches_from(argv) {
        Ok(matches) => matches,
        Err(error) => return help_or_usage(&error).map(|help| client.print(&Ok(help).into())),
    };
    let parsed = |error: clap::Error| Error::new(Code::Usage, error.to_string(), "See --help.");
    let globals = Globals::from_arg_matches(&matches).map_err(parsed)?;
    preparsed.check_against(&globals)?;
    let (name, own) = innermost(&matches, "");
    check_value_counts(own)?;
    let declared = manifest
        .as_ref()
        .and_then(|manifest| manifest.command(name));
    if let Some(flag) = preparsed
        .repeated
        .filter(|_| !declared.is_some_and(|command| command.last_flag_wins))
    {
        let message = format!("{flag} was given two values");
        let hint = "Give it once.";
        return Err(Error::new(Code::Usage, message, hint));
    }
    if globals.verbose {
        trace::start_verbose();
    }
    client.envelope.caller = Caller::with_shell(match relayed {
        Some(binding) => relayed::actor(binding, preparsed, &globals)?,
        None => globals.actor(|| agent_above(&client.location))?,
    });
    match manifest {
        Some(manifest) => Ok(client.send(pack_commands::request(&manifest, name, own))),
        None => run_verb(
            client,
            Cli::from_arg_matches(&matches).map_err(parsed)?.verb,
        ),
    }
}

fn run_verb(client: &Client, verb: Verb) -> Result<ExitCode> {
    Ok(match verb {
        Verb::Init(request) => client.send(request),
        Verb::Status(request) => client.send(request),
        Verb::Detect(request) => client.send(request),
        Verb::Handoff(request) => client.send(request),
        Verb::Hints(request) => client.send(request),
        Verb::Log(request) => client.send(request),
        Verb::Doctor(request) => client.send(request),
        Verb::Goal(group) => group.verb.run(client),
        Verb::Todo(group) => group.verb.run(client),
        Verb::Gate(group) => group.verb.run(client),
        Verb::Quota(group) => group.verb.run(client),
        Verb::Turn(group) => group.verb.run(client),
        Verb::Job(group) => group.verb.run(client),
        Verb::Pack(group) => group.verb.run(client),
        Verb::Provider(group) => group.verb.run(client),
        Verb::Registry(group) => group.verb.run(client),
        Verb::State(group) => group.verb.run(client),
        Verb::Conversation(group) => group.verb.run(client),
        Verb::Inbox(group) => group.verb.run(client),
        Verb::Demo => client.print(&demo::run(client.format).into()),
        Verb::Serve { port } => servers::dashboard(client, port).map(|()| ExitCode::SUCCESS)?,
        Verb::Mcp { codex_config } => servers::mcp(client, codex_config)?,
        Verb::Work(request) => client.send(request),
        Verb::Executor(group) => group.verb.run(client),
        Verb::Schema { name } => client.print(&schemas::show(name.as_deref()).into()),
        Verb::Completions { shell } => {
            client.print(&Ok(completions::script(full_command(client)?, shell)).into())
        }
    })
}

fn innermost<'a>(matches: &'a ArgMatches, name: &'a str) -> (&'a str, &'a ArgMatches) {
    matches
        .subcommand()
        .map_or((name, matches), |(name, inner)| innermost(inner, name))
}

/// The answer to `--help` or `--version`.
#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
enum About {
    Help(String),
    Version(&'static str),
}

impl Draw for About {
    fn draw(&self) -> String {
        match self {
            Self::Help(text) => text.clone(),
            Self::Version(number) => format!("loopx {number}\n"),
        }
    }
}

/// clap reports a call for help as an error too.
fn help_or_usage(error: &clap::Error) -> Result<About> {
    let text = safety::printable(&error.render().to_string());
    match error.kind() {
        ErrorKind::DisplayHelp => return Ok(About::Help(text)),
        ErrorKind::DisplayVersion => {
            return Ok(About::Version(env!("CARGO_PKG_VERSION")));
        }
        ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand => {
            return Err(Error::new(Code::Usage, "a command is missing", text));
        }
        _ => {}
    }
    // clap quotes what it could not use, which may be a secret.
    let text = text.trim_start_matches("error: ");
    let (message, hint) = text.split_once("\n\n").unwrap_or((text, "See --help."));
    let hint = hint
        .trim_start()
        .trim_start_matches("tip: ")
        .replace("\n\n", ". ");
    let message = safety::scrub(message, 600);
    let hint = safety::scrub(&hint, 600);
    Err(Error::new(Code::Usage, message, hint))
}
