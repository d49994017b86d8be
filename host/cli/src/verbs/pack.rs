//! `pack`: what the operator does with packs.

mod author;
mod install;
mod replay;

use std::path::PathBuf;

use clap::{Args, Subcommand};
use loopx_control::Project;
use loopx_control::packs::permissions::{Enablement, Explanation};
use loopx_kernel::markdown::inline;
use loopx_kernel::registry::Autonomy;
use loopx_kernel::{Code, Error, Result};

use super::named;
use crate::args::{Format, GoalFlag};
use crate::reply::Reply;

#[derive(Subcommand)]
pub enum PackVerb {
    /// List the packs, and whether each is enabled.
    List(GoalFlag),
    /// Show a pack's imports, commands and permissions.
    Inspect {
        /// A pack's name, or the path of a component that is not added yet.
        #[arg(value_name = "NAME|FILE")]
        name: String,
    },
    /// Pin a third-party pack, which starts disabled, or upgrade one (owner).
    Add(install::Add),
    /// Take a third-party pack out of the registry; its rows are kept (owner).
    Remove {
        /// The pack.
        name: String,
    },
    /// Switch a pack on, for one goal or for all (owner).
    Enable(Enable),
    /// Switch a pack off, for one goal or everywhere; its rows are kept (owner).
    Disable {
        /// The pack.
        name: String,
        /// Only for this goal.
        #[arg(long, value_name = "ID")]
        goal_id: Option<String>,
    },
    /// Show every action of a pack as allowed or denied, and why.
    Explain {
        /// The pack.
        name: String,
        #[command(flatten)]
        goal: GoalFlag,
    },
    /// Run a pack's command: `pack run NAME COMMAND ...` is the long form of `NAME COMMAND ...`.
    Run,
    /// Write a folder with a working pack and a passing scenario.
    New(author::New),
    /// Build a pack with its ordinary toolchain, and print the component's path and digest.
    Build {
        /// The pack's folder.
        #[arg(default_value = ".")]
        dir: PathBuf,
    },
    /// Build a pack, and run its scenarios under the real limits and policy.
    Test(author::Test),
    /// Run journaled calls again on the state as it was then, and list what would change.
    Replay(replay::ReplayFlags),
}

#[derive(Args)]
pub struct Enable {
    /// The pack.
    name: String,
    /// The goal [default: the only one; with several, the project-wide entry].
    #[arg(long, value_name = "ID")]
    goal_id: Option<String>,
    /// suggest_only, advisory or delivery [default: as it is].
    #[arg(long, value_name = "LEVEL", value_parser = named::<Autonomy>)]
    autonomy: Option<Autonomy>,
    /// Add an action to `allowed_actions` (repeatable).
    #[arg(long, value_name = "ACTION", value_delimiter = ',')]
    allow: Vec<String>,
    /// Add every action that the autonomy is enough for.
    #[arg(long)]
    allow_all: bool,
    /// Remove an action (repeatable).
    #[arg(long, value_name = "ACTION", value_delimiter = ',')]
    deny: Vec<String>,
    /// Let the pack call this provider (repeatable).
    #[arg(long = "provider", value_name = "NAME")]
    providers: Vec<String>,
}

fn explained(explanation: &Explanation) -> Reply {
    let Explanation {
        pack,
        registry_field,
        enabled,
        autonomy,
        actions,
        ..
    } = explanation;
    let state = if *enabled {
        format!("enabled, at autonomy {autonomy}")
    } else {
        "not enabled".into()
    };
    let mut text = format!("Pack {pack} is {state} (`{registry_field}`).\n\n");
    for action in actions {
        let verdict = action
            .error_code
            .map_or("allowed".into(), |code| format!("denied ({code})"));
        text += &format!(
            "- {}: {verdict}. At {} it may {}.\n",
            action.action,
            action.needs,
            inline(&action.powers.join("; "))
        );
    }
    if let Some(denied) = actions.iter().find(|action| !action.allowed) {
        text += &format!(
            "\nTo allow {}: {}\n",
            denied.action,
            denied.hint.as_deref().unwrap_or_default()
        );
    }
    Reply::flat(explanation).with_text(text)
}

impl PackVerb {
    pub fn run(self, project: &Project, format: Format) -> Result<Reply> {
        match self {
            Self::List(goal) => {
                let columns = [
                    "name", "version", "built_in", "enabled", "autonomy", "error",
                ];
                Ok(
                    Reply::of("packs", project.list_packs(goal.id())?).tabulated(
                        "packs",
                        &columns,
                        "There are no packs.",
                    ),
                )
            }
            Self::Inspect { name } => install::inspect(project, &name),
            Self::Add(add) => add.run(project),
            Self::Remove { name } => install::remove(project, &name),
            Self::Enable(Enable {
                name,
                goal_id,
                autonomy,
                allow,
                allow_all,
                deny,
                providers,
            }) => Ok(explained(&project.enable_pack(
                &name,
                goal_id.as_deref(),
                &Enablement {
                    autonomy,
                    allow,
                    allow_all,
                    deny,
                    providers,
                },
            )?)),
            Self::Disable { name, goal_id } => {
                project.disable_pack(&name, goal_id.as_deref())?;
                let place = goal_id.map_or("everywhere".into(), |id| format!("for goal {id}"));
                // The name may have been spelled with dashes.
                let pack = name.replace('-', "_");
                let text = format!("Pack {pack} is switched off {place}. Its rows are kept.\n");
                Ok(Reply::of("pack", pack)
                    .and("enabled", false)
                    .with_text(text))
            }
            Self::Explain { name, goal } => Ok(explained(&project.explain_pack(&name, goal.id())?)),
            Self::New(new) => new.run(project),
            Self::Build { dir } => author::build(&dir),
            Self::Test(test) => test.run(project, format),
            Self::Replay(replay) => replay.run(project),
            Self::Run => Err(Error::new(
                Code::Usage,
                "`pack run` needs a pack and one of its commands",
                "`loopx pack list` shows the packs.",
            )),
        }
    }
}
