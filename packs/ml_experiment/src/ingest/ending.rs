//! Whether a run has ended, by its file and by `--status`.

use crate::metrics::{EMPTY_TO_THE_END, MetricFile, RunStatus};
use crate::run::{Run, Status};
use crate::words::name_of;

/// What a file says of its run's end.
#[derive(Clone, Debug, Default)]
pub struct Ending {
    stated: Option<RunStatus>,
    /// It falls short of its plan.
    is_short: bool,
    /// Why the run seems unfinished, though its owner may know better.
    doubt: Option<String>,
}

impl Ending {
    pub fn of(file: &MetricFile, may_be_cut: bool) -> Self {
        let warns = |code| file.warnings.iter().any(|warning| warning.code == code);
        let stated = file.status.filter(|_| file.falls_short.is_none());
        let doubt = if warns(EMPTY_TO_THE_END) {
            Some("it may have diverged".into())
        } else if stated.is_none() && (warns("torn_last_line") || may_be_cut) {
            Some("its file may be cut short".into())
        } else {
            None
        };
        Self {
            stated,
            is_short: file.falls_short.is_some(),
            doubt: file.falls_short.clone().or(doubt),
        }
    }

    /// Whether the file gives no reason to think that the run has not ended well.
    pub fn is_clean(&self) -> bool {
        self.doubt.is_none() && matches!(self.stated, None | Some(RunStatus::Finished))
    }

    /// Whether the file says nothing of its end.
    pub fn is_silent(&self) -> bool {
        self.doubt.is_none() && self.stated.is_none()
    }

    /// Sets the run's status, and gives a note where it is not the one to expect.
    pub fn apply(&self, given: Status, run: &mut Run) -> Option<String> {
        run.status = match (self.stated, given) {
            (Some(RunStatus::Failed), _) | (_, Status::Failed) => Status::Failed,
            (Some(RunStatus::Unfinished), _) => Status::Unfinished,
            (_, Status::Unknown) if self.doubt.is_some() => Status::Unfinished,
            (Some(RunStatus::Finished), Status::Unknown) => Status::Finished,
            _ => given,
        };
        run.extent.vouched = given == Status::Finished && run.status == given;
        if run.extent.vouched && self.is_short {
            run.warnings.push("finished_early".into());
        }
        if given != Status::Unknown && given != run.status {
            let status = name_of(run.status);
            return Some(format!(
                "it says that the run is {status}, which --status cannot change"
            ));
        }
        let is_in_doubt =
            given == Status::Unknown && self.stated.is_none_or(|it| it == RunStatus::Finished);
        let fix = "if it is complete, ingest it with --status finished";
        let doubt = self.doubt.as_ref().filter(|_| is_in_doubt)?;
        Some(format!("{doubt}, so it counts as unfinished; {fix}"))
    }
}
