//! The `ml_experiment` pack: metric files in, verdicts out.
//!
//! The commands are thin. Their steps are plain functions, which a sweep's turn calls too:
//!
//! | Step | Function |
//! | --- | --- |
//! | load an experiment | `stored::study` |
//! | ingest | `ingest::read_run`, `ingest::record`, `experiment::changes::after_ingest` |
//! | compare, and judge the holdout | `study::Study::standings`, `results::record` |
//! | retire | `study::Study::reviewed_hypotheses` |
//! | replan | `stored::history`, `plan::replan::plan` |
//!
//! `manifest.json` is generated from the types and their doc comments:
//! `LOOPX_REFRESH=1 cargo test --workspace fresh`.

mod actions;
pub mod board;
mod commands;
mod compact;
mod detect;
pub mod experiment;
mod front;
mod hypothesis;
mod idea;
mod ingest;
mod ledger;
pub mod metrics;
mod open_row;
mod plan;
mod report;
mod results;
pub mod run;
pub mod stats;
mod stored;
pub mod study;
mod sweep;
pub mod verdict;
pub mod window;
mod words;

use board::{Board, LaunchRequirement, MetricAuthority};
use loopx_sdk::prelude::*;

/// Reads metric files, tells real gains from noise, and plans the next runs.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct MlExperiment {
    pub primary_metric_authority: MetricAuthority,
    pub auto_launch_requires: LaunchRequirement,
    /// What an experiment is judged by. Without it no candidate is promoted.
    pub board: Option<Board>,
    /// The jobs that a todo of this pack runs, at `delivery`.
    pub sweep: Option<sweep::Sweep>,
}

impl Pack for MlExperiment {
    const NAME: &str = "ml_experiment";
    const VERSION: &str = env!("CARGO_PKG_VERSION");
    const ROWS: &[RowType] = &[
        RowType::of::<ledger::TaskRow>(),
        RowType::of::<ledger::ResultRow>(),
        RowType::of::<run::Run>(),
        RowType::of::<results::StoredResult>(),
        RowType::of::<hypothesis::Hypothesis>(),
        RowType::of::<experiment::Experiment>(),
    ];
    const ACTIONS: &[Action] = actions::ALL;
    const SAVED_MANIFEST: Option<&str> = Some(include_str!("manifest.json"));
    type Command = commands::Command;

    fn command(&self, command: Self::Command, cx: &Context) -> Result<Reply> {
        command.run(self, cx)
    }

    fn step(&self, cx: &Context) -> Result<TurnReply> {
        match plan::drafts::completion(cx)? {
            Some(done) => Ok(done),
            None => sweep::step(self.sweep.as_ref(), self.board.as_ref(), cx),
        }
    }

    fn validate(&self, submission: Submission, cx: &Context) -> Result<TurnReply> {
        match plan::drafts::completion(cx)? {
            Some(done) if submission.candidate.result_kind.is_validated() => Ok(done),
            _ => sweep::validate(self.sweep.as_ref(), &submission, cx),
        }
    }

    fn view(&self, cx: &Context) -> Result<View> {
        front::view(self.board.as_ref(), cx)
    }

    fn detect(cx: &Context) -> Result<Option<Signals>> {
        Ok(cx.goal.as_ref().and_then(detect::signals))
    }
}

loopx_sdk::export!(MlExperiment);
