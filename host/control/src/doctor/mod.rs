//! Checks a project, and says how to mend what is wrong. One broken part does not hide the others.

mod content;
mod machine;
mod projections;
mod work;

use loopx_kernel::{Error, Result};
use loopx_store::{FORMAT_VERSION, Store};
use serde::Serialize;

use crate::Project;
use crate::backup::check_sound;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Ok,
    /// Worth knowing, but it keeps nothing from working.
    Warning,
    Failed,
    /// It needs a part that failed.
    Skipped,
}

/// A part that is in order, or one finding in it.
#[derive(Clone, Debug, Serialize)]
pub struct Check {
    pub name: &'static str,
    pub status: Status,
    pub message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hint: Option<String>,
}

/// The findings in one part.
struct Findings {
    name: &'static str,
    checks: Vec<Check>,
}

impl Findings {
    fn add(&mut self, status: Status, message: impl Into<String>, hint: impl Into<String>) {
        self.checks.push(Check {
            name: self.name,
            status,
            message: message.into(),
            hint: Some(hint.into()),
        });
    }

    fn fail(&mut self, error: Error) {
        self.add(Status::Failed, error.message, error.hint);
    }
}

/// Adds what it finds, and gives the words for a part that is in order.
type Examine = fn(&Project, &mut Findings) -> Result<String>;

/// Each part, after the parts that it needs. The cache is first, as loading a pack mends its entry.
const PARTS: [(&str, &[&str], Examine); 10] = [
    ("cache", &[], machine::cache),
    ("registry", &[], registry),
    ("store", &[], store),
    ("content", &[], content::examine),
    ("pins", &["registry"], machine::pins),
    ("providers", &["registry"], machine::providers),
    ("projections", &["store"], projections::examine),
    ("turns", &["store"], work::turns),
    ("writes", &["store"], work::writes),
    ("backup", &["store"], backup),
];

fn registry(project: &Project, _: &mut Findings) -> Result<String> {
    project.require_registry()?;
    Ok(format!(
        "valid, with {} goal(s)",
        project.registry()?.goals.len()
    ))
}

fn store(project: &Project, _: &mut Findings) -> Result<String> {
    let folder = project.location.folder();
    project.check_store_is_not_lost()?;
    if !Store::exists(&folder) {
        return Ok("nothing is stored yet".into());
    }
    // Not the project's own connection, from which files would be rebuilt even if it is damaged.
    check_sound(&project.open_checked_store()?)?;
    Ok(format!("intact, in format {FORMAT_VERSION}"))
}

fn backup(project: &Project, findings: &mut Findings) -> Result<String> {
    if !Store::exists(&project.location.folder()) {
        return Ok("nothing is stored yet".into());
    }
    let kept = project
        .keep_backed_up(project.store()?)
        .unwrap_or_else(|error| {
            let hint = "Set XDG_STATE_HOME to a folder that only you can write to.";
            findings.add(
                Status::Warning,
                format!("no automatic backup is kept: {error}"),
                hint,
            );
            Default::default()
        });
    Ok(format!("a recent one is {}", kept.display()))
}

impl Project {
    /// Changes nothing but the projections, which any command brings up to date.
    pub fn doctor(&self) -> Vec<Check> {
        let mut checks: Vec<Check> = Vec::new();
        for (name, needs, examine) in PARTS {
            let plain = |status, message| Check {
                name,
                status,
                message,
                hint: None,
            };
            if let Some(broken) = checks
                .iter()
                .find(|check| check.status == Status::Failed && needs.contains(&check.name))
            {
                checks.push(plain(
                    Status::Skipped,
                    format!("mend the {} first", broken.name),
                ));
                continue;
            }
            let mut findings = Findings {
                name,
                checks: Vec::new(),
            };
            match examine(self, &mut findings) {
                Ok(summary) if findings.checks.is_empty() => {
                    checks.push(plain(Status::Ok, summary))
                }
                Ok(_) => {}
                Err(error) => findings.fail(error),
            }
            checks.append(&mut findings.checks);
        }
        checks
    }
}

/// A command line that a shell reads back as these words.
fn command<'a>(words: impl IntoIterator<Item = &'a str>) -> String {
    shlex::try_join(words).unwrap_or_default()
}
