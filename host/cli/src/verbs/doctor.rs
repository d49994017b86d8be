//! `doctor`.

use clap::Args;
use loopx_control::Project;
use loopx_control::doctor::{Check, Status};
use loopx_kernel::names::name_of;
use loopx_kernel::{Code, Error, Result, safety};

use crate::args::Format;
use crate::reply::{Reply, write_out};

#[derive(Args)]
pub struct Doctor {}

fn lines(check: &Check) -> String {
    let one_line = |text: &str| safety::clip(text, usize::MAX);
    let hint = check.hint.as_ref().map_or(String::new(), |hint| {
        format!("{:21}{}\n", "", one_line(hint))
    });
    format!(
        "{:8} {:11} {}\n{hint}",
        name_of(&check.status),
        check.name,
        one_line(&check.message)
    )
}

impl Doctor {
    pub fn run(self, project: &Project, format: Format) -> Result<Reply> {
        let checks = project.doctor();
        let text: String = checks.iter().map(lines).collect();
        let mut failed: Vec<&str> = checks
            .iter()
            .filter(|check| check.status == Status::Failed)
            .map(|check| check.name)
            .collect();
        failed.dedup();
        if failed.is_empty() {
            return Ok(Reply::of("checks", &checks).with_text(text));
        }
        if matches!(format, Format::Markdown) {
            write_out(&text)?;
        }
        let message = format!("these checks failed: {}", failed.join(", "));
        let hint = "Follow each failed check's hint, then run `loopx doctor` again.";
        Err(Error::new(Code::CheckFailed, message, hint).with("checks", &checks))
    }
}
