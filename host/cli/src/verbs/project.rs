//! `init`, `doctor` and `log`.

use loopx_api::{DoctorCheck, DoctorReport, Initialized, LogReply, fields_of};
use loopx_kernel::names::name_of;
use loopx_kernel::safety;

use crate::draw::{Draw, table};

impl Draw for Initialized {
    fn draw(&self) -> String {
        let registry = &self.registry;
        if !self.created {
            return format!("{registry} exists already, and was left as it is.\n");
        }
        let next = "loopx goal add --goal-id ID --objective TEXT --write-scope 'out/**'";
        format!("Created {registry}. Next: `{next}`.\n")
    }
}

impl Draw for DoctorReport {
    const DRAWN_ON_FAILURE: bool = true;

    fn draw(&self) -> String {
        self.checks.iter().map(check_text).collect()
    }
}

fn check_text(check: &DoctorCheck) -> String {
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

impl Draw for LogReply {
    fn draw(&self) -> String {
        match self {
            Self::Entries { detailed: true, .. } => loopx_render::object(&fields_of(self)),
            Self::Entries { entries, .. } => table(
                entries,
                &["seq", "recorded_at", "actor", "kind", "summary"],
                "The journal has no such entry.",
            ),
            Self::Results { results } => table(
                results,
                &[
                    "event_id",
                    "todo_id",
                    "pack",
                    "terminal_state",
                    "validation_status",
                    "summary",
                ],
                "There are no results yet.",
            ),
        }
    }
}
