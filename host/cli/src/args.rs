//! The flags that every command takes.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::{ArgMatches, Args, Parser};
use loopx_kernel::actor::{Actor, OPERATOR};
use loopx_kernel::pack::arguments::MAX_VALUES;
use loopx_kernel::{AgentId, Code, Error, Result};

use crate::output::Format;
use crate::verbs::Verb;

/// A control plane for long-running agent goals, with sandboxed domain packs.
#[derive(Parser)]
#[command(
    name = "loopx",
    bin_name = "loopx",
    version,
    after_help = "New here? Run `loopx demo`."
)]
pub struct Cli {
    #[command(flatten)]
    pub globals: Globals,
    #[command(subcommand)]
    pub verb: Verb,
}

#[derive(Args)]
#[command(next_help_heading = "Global options")]
pub struct Globals {
    /// With json, stdout is exactly one object.
    #[arg(
        long,
        global = true,
        value_enum,
        default_value_t,
        overrides_with = "format"
    )]
    pub format: Format,
    /// The project's folder [default: found upward from the working directory].
    #[arg(long, global = true, value_name = "DIR")]
    pub project: Option<PathBuf>,
    /// The registry file [default: .loopx/registry.yaml in the project].
    #[arg(long, global = true, value_name = "FILE")]
    pub registry: Option<PathBuf>,
    /// Act as this agent. An agent can never speak for the owner.
    #[arg(
        long,
        global = true,
        value_name = "ID",
        env = "LOOPX_AGENT_ID",
        hide_env_values = true
    )]
    pub agent_id: Option<AgentId>,
    /// Confirm an owner verb without a terminal.
    #[arg(long, global = true, overrides_with = "as_owner")]
    pub as_owner: bool,
    /// Show each step on stderr, with its time.
    #[arg(long, global = true, overrides_with = "verbose")]
    pub verbose: bool,
}

impl Globals {
    /// `agent_above` finds the agent whose command started this process.
    pub fn actor(&self, agent_above: impl FnOnce() -> Option<AgentId>) -> Result<Actor> {
        // An empty --agent-id does not override LOOPX_AGENT_ID.
        let inherited = || {
            std::env::var("LOOPX_AGENT_ID")
                .ok()
                .filter(|id| !id.is_empty())
        };
        match self
            .agent_id
            .clone()
            .filter(|id| !id.is_empty())
            .or_else(|| inherited().map(Into::into))
            .or_else(agent_above)
        {
            Some(id) => Actor::agent(id),
            // A turn's executor is an agent, even if it has dropped its id.
            None if std::env::var_os("LOOPX_TURN_ID").is_some_and(|id| !id.is_empty()) => {
                Actor::agent(OPERATOR.into())
            }
            None if self.as_owner => Ok(Actor::Owner),
            None => Ok(Actor::Operator),
        }
    }
}

/// Joins a text such as `-0.3% on new users` to the flag before it. No flag has a space in its
/// name.
pub fn join_dashed_texts(argv: impl IntoIterator<Item = OsString>) -> Vec<OsString> {
    let (mut joined, mut rest) = (Vec::<OsString>::new(), argv.into_iter());
    for argument in rest.by_ref() {
        let text = argument.to_string_lossy().into_owned();
        let name = if text.starts_with("--") {
            text.split('=').next().unwrap_or_default()
        } else {
            &text
        };
        let takes_value = |flag: &&mut OsString| {
            flag.to_str()
                .is_some_and(|it| it.starts_with("--") && !it.contains('='))
        };
        match joined.last_mut().filter(takes_value) {
            Some(flag) if name.starts_with('-') && name.contains(char::is_whitespace) => {
                flag.extend(["=".into(), argument])
            }
            _ => joined.push(argument),
        }
        if text == "--" {
            break;
        }
    }
    joined.into_iter().chain(rest).collect()
}

/// Refuses more values for a repeatable flag than any real call has.
pub fn check_value_counts(matches: &ArgMatches) -> Result<()> {
    for id in matches.ids() {
        if matches
            .try_get_raw(id.as_str())
            .ok()
            .flatten()
            .is_some_and(|values| values.len() > MAX_VALUES)
        {
            let flag = id.as_str().trim_start_matches("pack:");
            let message = format!("`{flag}` has more than {MAX_VALUES} values");
            return Err(Error::new(Code::LimitExceeded, message, "Split the call."));
        }
    }
    Ok(())
}

/// What must be known before the command line can be parsed: which pack's commands to mount,
/// where that pack is, and how to report a usage error.
#[derive(Debug, Default)]
pub struct Preparsed {
    pub format: Format,
    pub project: Option<PathBuf>,
    pub registry: Option<PathBuf>,
    /// The arguments that are not flags or the values of global flags.
    pub words: Vec<String>,
    pub asks_version: bool,
    pub asks_help: bool,
    /// A global flag that was given two values. clap misses that when they stand on either side of
    /// a verb.
    pub repeated: Option<&'static str>,
}

impl Preparsed {
    pub fn from_argv(argv: &[OsString]) -> Self {
        let mut preparsed = Self::default();
        let mut rest = argv.iter().skip(1).take_while(|argument| *argument != "--");
        let (mut agent_id, mut repeated) = (None, None);
        let set = |place: &mut Option<PathBuf>, value: Option<OsString>, flag| {
            let earlier = std::mem::replace(place, value.map(Into::into));
            (earlier.is_some() && earlier != *place).then_some(flag)
        };
        while let Some(argument) = rest.next() {
            let text = argument.to_string_lossy();
            let (flag, joined) = text
                .split_once('=')
                .map_or((&*text, None), |(flag, value)| {
                    (flag, Some(OsString::from(value)))
                });
            let value = || joined.or_else(|| rest.next().cloned());
            match flag {
                "--format" => {
                    preparsed.format = if value().is_some_and(|format| format == "json") {
                        Format::Json
                    } else {
                        Format::Markdown
                    }
                }
                "--project" => {
                    repeated = repeated.or(set(&mut preparsed.project, value(), "--project"))
                }
                "--registry" => {
                    repeated = repeated.or(set(&mut preparsed.registry, value(), "--registry"))
                }
                "--agent-id" => repeated = repeated.or(set(&mut agent_id, value(), "--agent-id")),
                "--version" | "-V" => preparsed.asks_version = true,
                "--help" => preparsed.asks_help = true,
                _ if flag.starts_with("--") => {}
                // `-h`, alone or joined to `-V`.
                _ if flag.starts_with('-') => preparsed.asks_help = true,
                _ => preparsed.words.push(text.to_string()),
            }
        }
        Self {
            repeated,
            ..preparsed
        }
    }

    /// Refuses a command line in which preparsing mistook a flag's value for a global flag.
    pub fn check_against(&self, globals: &Globals) -> Result<()> {
        if (self.format, &self.project, &self.registry)
            == (globals.format, &globals.project, &globals.registry)
        {
            return Ok(());
        }
        let message = "a value looks like a global flag";
        let hint = "Join it to its own flag, as in --text=VALUE.";
        Err(Error::new(Code::Usage, message, hint))
    }
}
