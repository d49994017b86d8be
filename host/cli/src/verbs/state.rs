//! `state`.

use std::process::ExitCode;

use clap::Subcommand;
use loopx_api::{
    ExportReply, ExportState, ImportReply, ImportState, ListState, StateList, fields_of,
};

use crate::client::Client;
use crate::draw::{Draw, table};

#[derive(Subcommand)]
pub enum StateVerb {
    List(ListState),
    Import(ImportState),
    Export(ExportState),
}

impl StateVerb {
    pub fn run(self, client: &Client) -> ExitCode {
        match self {
            Self::List(request) => client.send(request),
            Self::Import(request) => client.send(request),
            Self::Export(request) => client.send(request),
        }
    }
}

impl Draw for ExportReply {}

impl Draw for StateList {
    fn draw(&self) -> String {
        match self {
            Self::Ledgers { ledgers } => table(
                ledgers,
                &["goal_id", "pack", "collection", "row_count", "path"],
                "No pack has stored a row.",
            ),
            Self::Rows { .. } => loopx_render::object(&fields_of(self)),
        }
    }
}

impl Draw for ImportReply {
    fn draw(&self) -> String {
        match self {
            Self::Ledgers { imported } => table(
                imported,
                &["collection", "inserted", "updated", "unchanged"],
                "No ledger file needs importing.",
            ),
            Self::Backup(backup) => loopx_render::object(&fields_of(backup)),
        }
    }
}
