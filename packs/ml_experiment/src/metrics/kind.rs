//! Whether rows are the steps of a run or the trials of a search, and what their states say.

use std::mem;

use super::{
    ReadError, RunStatus,
    names::{self, Role},
    row::Row,
    sheet::Sheet,
};

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    /// The first row decides, or with trial numbers the first two.
    Undecided,
    /// Steps, in the file's order.
    Log,
    /// Steps, in the order of their numbers.
    LogByStep,
    Optuna,
    CvResults,
}

impl Kind {
    pub fn is_search(self) -> bool {
        matches!(self, Self::Optuna | Self::CvResults)
    }
}

/// What the rows so far have shown of their trials.
#[derive(Default)]
pub struct Trials {
    /// The first row and its line, until the second shows whether it is of another trial.
    held: Option<(Row, u64)>,
    /// In a search with steps: the hashes of its first and latest trial numbers.
    seen: Option<[u32; 2]>,
    pub left_out: u64,
    pub any_completed: bool,
    pub unknown_state: Option<Vec<u8>>,
}

/// The meaning of a state, in the words of MLflow, Optuna, W&B and plain scripts.
pub fn status(state: &[u8]) -> Option<RunStatus> {
    match &*word(state) {
        b"finished" | b"complete" | b"completed" | b"done" | b"success" | b"succeeded"
        | b"terminated" => Some(RunStatus::Finished),
        b"running" | b"scheduled" | b"waiting" | b"pending" | b"queued" | b"pruned"
        | b"preempted" | b"preempting" | b"paused" | b"interrupted" | b"incomplete"
        | b"in_progress" | b"unfinished" | b"stopped" => Some(RunStatus::Unfinished),
        b"fail" | b"failed" | b"failure" | b"killed" | b"crashed" | b"error" | b"errored"
        | b"cancelled" | b"canceled" | b"aborted" | b"timeout" | b"oom" | b"diverged" => {
            Some(RunStatus::Failed)
        }
        word if is_early_stop(word) => Some(RunStatus::Finished),
        _ => None,
    }
}

fn is_early_stop(word: &[u8]) -> bool {
    word.starts_with(b"early") || word.ends_with(b"early")
}

/// In lower case, and without an enum's name, as in `TrialState.COMPLETE`.
fn word(state: &[u8]) -> Vec<u8> {
    state
        .rsplit(|&byte| byte == b'.')
        .find(|part| !part.is_empty())
        .unwrap_or_default()
        .to_ascii_lowercase()
}

impl Sheet<'_> {
    #[inline(never)]
    pub fn has_role(&self, test: &dyn Fn(Role) -> bool) -> bool {
        self.columns.iter().any(|column| test(column.role))
    }

    /// Decides the kind by the current row. False if that row must wait for the next.
    #[inline(never)]
    pub fn decide(&mut self, line: u64) -> Result<bool, ReadError> {
        if self.trials.held.is_none() && self.row.trial != 0 {
            self.trials.held = Some((mem::replace(&mut self.row, Row::new()), line));
            self.rows += 1;
            return Ok(false);
        }
        self.kind = self.recognise(
            self.trials
                .held
                .as_ref()
                .map(|(first, _)| first.trial == self.row.trial),
        );
        self.release().map(|()| true)
    }

    /// Reads the row that waits, if any.
    pub fn release(&mut self) -> Result<(), ReadError> {
        let Some((first, line)) = self.trials.held.take() else {
            return Ok(());
        };
        if self.kind == Kind::Undecided {
            self.kind = self.recognise(None);
        }
        let next = mem::replace(&mut self.row, first);
        self.rows -= 1;
        self.end_row(line)?;
        self.row = next;
        Ok(())
    }

    /// `same_trial` compares the first two rows, where there are two with trial numbers.
    fn recognise(&mut self, same_trial: Option<bool>) -> Kind {
        let has = |own: Role| self.has_role(&|role| role == own);
        let numbered = self.has_role(&|role| matches!(role, Role::Trial(_)));
        let stepped = self.has_role(&|role| matches!(role, Role::Axis(_)));
        let has_state = has(Role::State);
        let has_keys = has(Role::Key) || (has(Role::Name) && !numbered);
        let has_value =
            !has_keys && self.has(&|name| name == "value" || name.starts_with("values"));
        let has_params =
            self.has(&|name| name.starts_with("params_") || name.starts_with("params/"));
        let is_optuna = match same_trial {
            Some(true) => false,
            _ if stepped => same_trial.is_some() && (has_state || has(Role::Pruned)),
            _ if numbered => {
                let is_named =
                    same_trial.is_some() && self.has(&|name| names::own(name) == "trial_number");
                has_state || has(Role::Pruned) || has_params || is_named
            }
            _ => (has_state && has_value) || (has_params && (has_state || has(Role::Pruned))),
        };
        let begins = |start: &str| {
            self.has(&|name| name.starts_with(start) || names::own(name).starts_with(start))
        };
        let kind = if begins("mean_test_")
            && (begins("param") || begins("rank_test_") || begins("split0_"))
        {
            Kind::CvResults
        } else if is_optuna {
            Kind::Optuna
        } else if stepped && has_keys && has(Role::Value) && has(Role::Clock) {
            // MLflow's metric history, from its API or as its pages export it.
            Kind::LogByStep
        } else {
            Kind::Log
        };
        if stepped {
            self.drop_evidence();
        }
        self.rows_have_states = has_state && (numbered || !stepped);
        self.trials.seen = (stepped && kind == Kind::Optuna).then_some([0; 2]);
        kind
    }

    /// Whether the row is a further step of a trial. Logs that are appended repeat the latest
    /// trial, and logs that are interleaved repeat the first.
    pub fn repeats_a_trial(&mut self) -> bool {
        let trial = self.row.trial;
        let Some(seen) = self.trials.seen.as_mut().filter(|_| trial != 0) else {
            return false;
        };
        let before = *seen;
        *seen = [if before[0] == 0 { trial } else { before[0] }, trial];
        before[0] == trial || before[1] == trial
    }

    /// Whether the row's values count.
    #[inline(never)]
    pub fn read_state(&mut self) -> bool {
        let state = self.row.state.take().unwrap_or_default();
        let status = status(&state);
        if self.kind.is_search() {
            // Optuna's number for COMPLETE, and Hyperopt's word for it.
            let is_complete = (status == Some(RunStatus::Finished)
                && !is_early_stop(&word(&state)))
                || matches!(&*state, b"1" | b"1.0")
                || matches!(&*word(&state), b"ok");
            self.trials.any_completed |= is_complete;
            if status.is_none() && !matches!(&*state, [] | [b'0'..=b'4']) {
                self.trials.unknown_state.get_or_insert(state);
            }
            return is_complete;
        }
        self.file.stopped_early |= is_early_stop(&word(&state));
        // A run that was resumed has several states, and its latest holds.
        self.file.status = status.or(self.file.status);
        !(self.rows_have_states && status == Some(RunStatus::Failed))
    }
}
