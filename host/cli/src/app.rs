//! Parses the command line, with the commands of whichever packs it needs, and runs it.

use std::ffi::OsString;
use std::sync::Arc;

use clap::error::ErrorKind;
use clap::{ArgMatches, Command, CommandFactory, FromArgMatches};
use loopx_control::{Host, Location, Project};
use loopx_kernel::actor::Actor;
use loopx_kernel::{Code, Error, Result, safety};

use crate::args::{Cli, Glance, Globals, check_value_counts};
use crate::reply::{Answer, Reply};
use crate::verbs::Verb;
use crate::{pack_commands, terminal};

pub fn run(host: &Arc<Host>, argv: &[OsString], glance: &Glance) -> Answer {
    // `init` makes a project here, even inside another.
    let here = (glance.words == ["init"] && glance.registry.is_none()).then_some(".".as_ref());
    let location = match Location::find(
        glance.project.as_deref().or(here),
        glance.registry.as_deref(),
    ) {
        Ok(location) => location,
        Err(error) => return Err(error).into(),
    };
    // A mistyped --registry must not read as "everything is off".
    if glance.registry.is_some() && glance.words != ["init"] && !location.registry.exists() {
        let message = format!(
            "there is no registry at {}",
            location.show(&location.registry)
        );
        return Err(Error::new(
            Code::NotFound,
            message,
            "Check --registry, or create the file with `loopx init`.",
        ))
        .into();
    }
    let mut project = Project::new(host.clone(), location, Actor::Operator);
    let result = parse_and_run(&mut project, argv, glance);
    Answer::of(&project, result)
}

/// The whole command line: the host's verbs, and the commands of every pack that loads.
pub fn full_command(project: &Project) -> Command {
    let names = project.pack_names().unwrap_or_else(|_| {
        project
            .host
            .built_in
            .iter()
            .map(|pack| pack.name.into())
            .collect()
    });
    let packs = names.iter().filter_map(|name| project.pack(name).ok());
    packs.fold(Cli::command(), |command, pack| {
        let mounted = pack_commands::of(&pack.manifest, None);
        if is_host_verb(mounted.get_name()) {
            command
        } else {
            command.subcommand(mounted)
        }
    })
}

pub fn is_host_verb(word: &str) -> bool {
    word == "help" || <Verb as clap::Subcommand>::has_subcommand(word)
}

fn parse_and_run(project: &mut Project, argv: &[OsString], glance: &Glance) -> Result<Reply> {
    let words: Vec<&str> = glance.words.iter().map(String::as_str).collect();
    // A pack loads only for its own commands, so a broken one fails nothing else.
    let (command, pack) = match words.as_slice() {
        ["pack", "run", name, ..] => {
            let pack = project.pack(name)?;
            let under = |name, inner| {
                Command::new(name)
                    .subcommand_required(true)
                    .subcommand(inner)
            };
            let run = under(
                "run",
                pack_commands::of(&pack.manifest, words.get(3).copied()),
            );
            (
                Cli::command().mut_subcommand("pack", |_| under("pack", run)),
                Some(pack),
            )
        }
        [] if glance.asks_version => (Cli::command(), None),
        ["help", verb, ..] if is_host_verb(verb) => (Cli::command(), None),
        [] | ["help", ..] => (full_command(project), None),
        [verb, ..] if is_host_verb(verb) => (Cli::command(), None),
        [name, ..] => match project.pack(name) {
            Ok(pack) => (
                Cli::command().subcommand(pack_commands::of(&pack.manifest, words.get(1).copied())),
                Some(pack),
            ),
            Err(error)
                if project
                    .pack_names()
                    .map_or(true, |names| names.contains(&name.replace('-', "_"))) =>
            {
                return Err(error);
            }
            Err(_) => (full_command(project), None),
        },
    };
    let matches = match command.try_get_matches_from(argv) {
        Ok(matches) => matches,
        Err(error) => return usage(&error),
    };
    let parsed = |error: clap::Error| Error::new(Code::Usage, error.to_string(), "See --help.");
    let globals = Globals::from_arg_matches(&matches).map_err(parsed)?;
    glance.check_against(&globals)?;
    let (name, own) = innermost(&matches, "");
    check_value_counts(own)?;
    let declared = pack.as_ref().and_then(|pack| pack.manifest.command(name));
    if let Some(flag) = glance
        .repeated
        .filter(|_| !declared.is_some_and(|command| command.last_flag_wins))
    {
        return Err(Error::new(
            Code::Usage,
            format!("{flag} was given two values"),
            "Give it once.",
        ));
    }
    project.act_as(globals.actor()?);
    project.confirm = Some(terminal::confirm);
    match pack {
        Some(pack) => pack_commands::run(project, &pack.manifest, (name, own)),
        None => Cli::from_arg_matches(&matches)
            .map_err(parsed)?
            .verb
            .run(project, glance.format),
    }
}

fn innermost<'a>(matches: &'a ArgMatches, name: &'a str) -> (&'a str, &'a ArgMatches) {
    matches
        .subcommand()
        .map_or((name, matches), |(name, inner)| innermost(inner, name))
}

fn usage(error: &clap::Error) -> Result<Reply> {
    let text = safety::printable(&error.render().to_string());
    match error.kind() {
        ErrorKind::DisplayHelp => return Ok(Reply::of("help", &text).with_text(text)),
        ErrorKind::DisplayVersion => {
            return Ok(Reply::of("version", env!("CARGO_PKG_VERSION")).with_text(text));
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
    Err(Error::new(
        Code::Usage,
        safety::scrub(message, 600),
        safety::scrub(&hint, 600),
    ))
}
