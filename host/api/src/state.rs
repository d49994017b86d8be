//! Listing, importing and exporting ledgers, and backups.

use std::path::PathBuf;

use clap::Args;
use loopx_kernel::GoalId;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

verbs! {
    "state list": ListState -> StateList, Anyone;
    "state import": ImportState -> ImportReply, Owner;
    "state export": ExportState -> ExportReply, Shell;
}

/// List the ledgers, or one ledger's newest rows.
#[derive(Clone, Debug, Args, Deserialize, JsonSchema)]
pub struct ListState {
    /// The goal.
    #[arg(long, value_name = "ID")]
    pub goal_id: Option<GoalId>,
    /// The pack.
    #[arg(long, value_name = "NAME")]
    pub pack: Option<String>,
    /// One of the pack's collections.
    #[arg(long, value_name = "NAME")]
    pub collection: Option<String>,
    /// Show this many rows, newest first (at most 1,000).
    #[arg(long, value_name = "N")]
    pub rows: Option<usize>,
}

/// Restore the project from a backup, or with --pack store a ledger file's rows; whole or not at
/// all (owner).
#[derive(Clone, Debug, Args, Deserialize, JsonSchema)]
#[command(mut_arg("goal_id", |goal| goal.requires("pack")))]
#[command(mut_arg("collection", |name| name.requires("pack")))]
pub struct ImportState {
    /// The goal.
    #[arg(long, value_name = "ID")]
    pub goal_id: Option<GoalId>,
    /// The pack.
    #[arg(long, value_name = "NAME")]
    pub pack: Option<String>,
    /// One of the pack's collections.
    #[arg(long, value_name = "NAME")]
    pub collection: Option<String>,
    /// The backup, or the ledger file [default with --pack: those that the store has never seen].
    #[arg(long, value_name = "FILE", required_unless_present = "pack")]
    pub file: Option<PathBuf>,
}

/// Back up the whole project to a new file, or write the one ledger that the flags choose as JSON
/// Lines.
#[derive(Clone, Debug, Args, Deserialize, JsonSchema)]
pub struct ExportState {
    /// The goal.
    #[arg(long, value_name = "ID")]
    pub goal_id: Option<GoalId>,
    /// The pack.
    #[arg(long, value_name = "NAME")]
    pub pack: Option<String>,
    /// One of the pack's collections.
    #[arg(long, value_name = "NAME")]
    pub collection: Option<String>,
    /// The new file.
    #[arg(long, value_name = "FILE")]
    pub file: PathBuf,
}

/// The ledgers, or one ledger's rows.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(untagged)]
pub enum StateList {
    /// Those that match.
    Ledgers { ledgers: Vec<LedgerSummary> },
    /// Newest first.
    Rows { rows: Vec<Value> },
}

/// What was imported.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(untagged)]
pub enum ImportReply {
    /// The whole project was restored.
    Backup(Backup),
    /// One entry for each ledger file.
    Ledgers { imported: Vec<Imported> },
}

/// What was exported, and to which file.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(untagged)]
pub enum ExportReply {
    /// The whole project.
    Backup {
        #[serde(flatten)]
        backup: Backup,
        file: String,
    },
    /// One ledger.
    Ledger { row_count: u32, file: String },
}

/// One pack's collection in one goal.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct LedgerSummary {
    pub goal_id: GoalId,
    pub pack: String,
    pub collection: String,
    pub row_count: u32,
    pub path: String,
}

/// What importing one ledger file did.
#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
pub struct Imported {
    pub collection: String,
    pub inserted: u64,
    pub updated: u64,
    pub unchanged: u64,
}

/// A backup that was written or restored.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Backup {
    pub store_id: String,
    pub file_count: usize,
    /// After a restore: the folder that holds what was replaced.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub replaced: Option<String>,
}
