//! `pack inspect`, `pack add` and `pack remove`.

use std::path::Path;

use clap::Args;
use loopx_control::Project;
use loopx_control::authoring::{Addition, AdditionStatus};
use loopx_kernel::Result;
use loopx_kernel::names::is_snake_case;
use serde_json::json;

use crate::app::is_host_verb;
use crate::reply::Reply;

#[derive(Args)]
pub struct Add {
    /// A component's path or URL.
    source: String,
    /// The digest that the component must have. A URL needs one.
    #[arg(long, value_name = "HEX")]
    sha256: Option<String>,
    /// Show what it asks for and what would change, and add nothing.
    #[arg(long)]
    dry_run: bool,
}

/// How a pack's commands are reached.
pub fn invocation(pack: &str) -> String {
    let word = pack.replace('_', "-");
    if is_host_verb(&word) {
        format!("loopx pack run {word}")
    } else {
        format!("loopx {word}")
    }
}

impl Add {
    pub fn run(self, project: &Project) -> Result<Reply> {
        let addition = project.add_pack(&self.source, self.sha256.as_deref(), self.dry_run)?;
        let Addition {
            pack,
            version,
            sha256,
            ..
        } = &addition;
        let (done, planned) = match addition.status {
            AdditionStatus::Added => ("Added", "Would add"),
            AdditionStatus::Upgraded => ("Upgraded to", "Would upgrade to"),
            AdditionStatus::Restored => ("Restored", "Would restore"),
        };
        let (verb, run) = (if self.dry_run { planned } else { done }, invocation(pack));
        let mut text = format!(
            "{verb} {pack} {version} (sha256 {sha256}).\n{}",
            addition.terms()
        );
        if !addition.enabled && !self.dry_run {
            text +=
                &format!("It is disabled. Next: `loopx pack enable {pack}`, and `{run} --help`.\n");
        }
        Ok(Reply::flat(&addition)
            .and("dry_run", self.dry_run)
            .and("run_as", run)
            .with_text(text))
    }
}

pub fn remove(project: &Project, name: &str) -> Result<Reply> {
    let name = project.remove_pack(name)?;
    Ok(Reply::of("pack", &name)
        .and("removed", true)
        .with_text(format!("Removed {name}. Its rows are kept.\n")))
}

pub fn inspect(project: &Project, subject: &str) -> Result<Reply> {
    let path = Path::new(subject);
    let pack = match is_snake_case(&subject.replace('-', "_")).then(|| project.pack(subject)) {
        Some(Ok(pack)) => pack,
        Some(Err(error)) if !path.is_file() => return Err(error),
        _ => project.open_component(path)?,
    };
    let manifest = &pack.manifest;
    let commands = manifest
        .commands
        .iter()
        .map(|command| json!({"name": command.name, "description": command.description}));
    let actions = manifest
        .actions
        .iter()
        .map(|action| json!({"action": action.name, "needs": action.autonomy(), "powers": action.powers()}));
    Ok(Reply::of("pack", &manifest.name)
        .and("version", &manifest.version)
        .and("description", &manifest.description)
        .and("sha256", &pack.digest)
        .and("imports", pack.component(&project.host)?.imports())
        .and("commands", commands.collect::<Vec<_>>())
        .and(
            "collections",
            manifest
                .collections
                .iter()
                .map(|collection| &collection.name)
                .collect::<Vec<_>>(),
        )
        .and("actions", actions.collect::<Vec<_>>()))
}
