//! What an owner can allow this pack to do.

use loopx_sdk::prelude::*;

use crate::experiment::Experiment;
use crate::hypothesis::Hypothesis;
use crate::ledger;
use crate::results::StoredResult;
use crate::run::Run;

pub const OBSERVE: Action = Action::new(
    "observe_external_jobs",
    "Poll training jobs and record their state",
)
.writes(&[ledger::COLLECTION])
.calls(&[Operation::Poll]);

pub const INGEST: Action = Action::new(
    "ingest_metrics",
    "Fetch metric files and record compact runs",
)
.writes(&[Run::COLLECTION, Experiment::COLLECTION])
.calls(&[Operation::Fetch]);

pub const CLASSIFY: Action = Action::new(
    "classify_results",
    "Record verdicts on candidates, and ask the owner to decide",
)
.writes(&[
    ledger::COLLECTION,
    StoredResult::COLLECTION,
    Experiment::COLLECTION,
])
.records_results()
.opens_gates();

pub const WRITE_HYPOTHESES: Action = Action::new(
    "write_hypothesis_ledger",
    "Record hypotheses, their evidence and their retirement",
)
.writes(&[Hypothesis::COLLECTION, Experiment::COLLECTION]);

pub const REPLAN: Action = Action::new(
    "propose_replan",
    "Draft the next runs for the owner to accept",
)
.writes(&[Experiment::COLLECTION])
.drafts_todos()
.moves_todos();

pub const LAUNCH: Action = Action::new("launch_training_job", "Start training jobs under a grant")
    .opens_gates()
    .calls(&[Operation::Launch]);

pub const STOP: Action = Action::new("stop_training_job", "Stop training jobs under a grant")
    .opens_gates()
    .calls(&[Operation::Stop]);

pub const RESTART: Action = Action::new(
    "restart_training_job",
    "Restart training jobs under a grant",
)
.opens_gates()
.calls(&[Operation::Restart]);

pub const SYNC: Action = Action::new(
    "sync_to_production",
    "Publish a candidate that passed its holdout, under a grant",
)
.opens_gates()
.calls(&[Operation::Sync]);

pub const ALL: &[Action] = &[
    OBSERVE,
    INGEST,
    CLASSIFY,
    WRITE_HYPOTHESES,
    REPLAN,
    LAUNCH,
    STOP,
    RESTART,
    SYNC,
];
