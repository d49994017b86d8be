//! `state`.

use std::path::PathBuf;

use clap::{Args, Subcommand};
use loopx_control::Project;
use loopx_control::state::LedgerFilter;
use loopx_kernel::Result;

use crate::reply::Reply;

#[derive(Subcommand)]
pub enum StateVerb {
    /// List the ledgers, or one ledger's newest rows.
    List {
        #[command(flatten)]
        which: Which,
        /// Show this many rows, newest first (at most 1,000).
        #[arg(long, value_name = "N")]
        rows: Option<usize>,
    },
    /// Restore the project from a backup, or with --pack store a ledger file's rows; whole or not at all (owner).
    #[command(mut_arg("goal_id", |goal| goal.requires("pack")), mut_arg("collection", |name| name.requires("pack")))]
    Import {
        #[command(flatten)]
        which: Which,
        /// The backup, or the ledger file [default with --pack: those that the store has never seen].
        #[arg(long, value_name = "FILE", required_unless_present = "pack")]
        file: Option<PathBuf>,
    },
    /// Back up the whole project to a new file, or write the one ledger that the flags choose as JSON Lines.
    Export {
        #[command(flatten)]
        which: Which,
        /// The new file.
        #[arg(long, value_name = "FILE")]
        file: PathBuf,
    },
}

#[derive(Args)]
pub struct Which {
    /// The goal.
    #[arg(long, value_name = "ID")]
    goal_id: Option<String>,
    /// The pack.
    #[arg(long, value_name = "NAME")]
    pack: Option<String>,
    /// One of the pack's collections.
    #[arg(long, value_name = "NAME")]
    collection: Option<String>,
}

impl Which {
    fn filter(&self) -> LedgerFilter<'_> {
        LedgerFilter {
            goal_id: self.goal_id.as_deref(),
            pack: self.pack.as_deref(),
            collection: self.collection.as_deref(),
        }
    }
}

impl StateVerb {
    pub fn run(self, project: &Project) -> Result<Reply> {
        Ok(match self {
            Self::List {
                which,
                rows: Some(limit),
            } => Reply::of("rows", project.newest_rows(which.filter(), limit)?),
            Self::List { which, rows: None } => {
                let columns = ["goal_id", "pack", "collection", "row_count", "path"];
                Reply::of("ledgers", project.list_ledgers(which.filter())?).tabulated(
                    "ledgers",
                    &columns,
                    "No pack has stored a row.",
                )
            }
            Self::Import {
                which: Which { pack: None, .. },
                file: Some(file),
            } => Reply::flat(project.restore(&file)?),
            Self::Export {
                which:
                    Which {
                        goal_id: None,
                        pack: None,
                        collection: None,
                    },
                file,
            } => Reply::flat(project.back_up(&file)?).and("file", file.to_string_lossy()),
            Self::Import { which, file } => Reply::of(
                "imported",
                project.import_ledgers(which.filter(), file.as_deref())?,
            )
            .tabulated(
                "imported",
                &["collection", "inserted", "updated", "unchanged"],
                "No ledger file needs importing.",
            ),
            Self::Export { which, file } => {
                Reply::of("row_count", project.export_ledger(which.filter(), &file)?)
                    .and("file", file.to_string_lossy())
            }
        })
    }
}
