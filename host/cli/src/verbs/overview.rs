//! `status`, `detect`, `handoff`, `hints` and `quota`.

use std::process::ExitCode;

use clap::Subcommand;
use loopx_api::{
    AskShouldRun, DetectionList, GetQuota, Handoff, HintPreview, PackView, QuotaReply, ShouldRun,
    StatusReply, WorkerReport,
};
use loopx_control::status_text;
use loopx_kernel::markdown::inline;

use crate::client::Client;
use crate::draw::{Draw, table};

#[derive(Subcommand)]
pub enum QuotaVerb {
    Status(GetQuota),
    ShouldRun(AskShouldRun),
}

impl QuotaVerb {
    pub fn run(self, client: &Client) -> ExitCode {
        match self {
            Self::Status(request) => client.send(request),
            Self::ShouldRun(request) => client.send(request),
        }
    }
}

impl Draw for QuotaReply {}

impl Draw for Handoff {}

impl Draw for WorkerReport {
    fn draw(&self) -> String {
        format!(
            "The worker has stopped, after {} turn(s).\n",
            self.turn_count
        )
    }
}

impl Draw for ShouldRun {
    fn draw(&self) -> String {
        let answer = if self.should_run { "Yes" } else { "No" };
        let reason = inline(&self.reason);
        let inbox = self
            .inbox
            .as_ref()
            .map_or(String::new(), |inbox| format!("Inbox: {}\n", inbox.text()));
        format!("{answer}: {reason}\nNext: {}\n{inbox}", self.next)
    }
}

fn pack_text(shown: &PackView) -> String {
    let lanes = shown
        .view
        .lanes
        .iter()
        .filter(|lane| lane.count > 0 || !lane.items.is_empty())
        .map(|lane| {
            let items = if lane.items.is_empty() {
                String::new()
            } else {
                format!(": {}", inline(&lane.items.join(", ")))
            };
            let more = if (1..lane.count).contains(&(lane.items.len() as u64)) {
                ", …"
            } else {
                ""
            };
            format!("- {} ({}){items}{more}\n", inline(&lane.name), lane.count)
        });
    let parts = [
        shown
            .error
            .as_ref()
            .map(|error| format!("Its card failed: {}\n", inline(error))),
        Some(lanes.collect()),
        shown.view.card.as_ref().map(loopx_render::card),
    ];
    let parts: String = parts
        .into_iter()
        .flatten()
        .filter(|part| !part.is_empty())
        .map(|part| format!("\n{part}"))
        .collect();
    format!("\n## Pack {} says\n{parts}", shown.pack)
}

impl Draw for StatusReply {
    fn draw(&self) -> String {
        match self {
            Self::One(status) => {
                let packs: String = status.packs.iter().map(pack_text).collect();
                let suggestions: String = status
                    .suggestions
                    .iter()
                    .map(|line| format!("\n{line}\n"))
                    .collect();
                status_text(status) + &packs + &suggestions
            }
            Self::Several { goals } => {
                let goals: String = goals
                    .iter()
                    .map(|goal| status_text(&goal.status) + "\n")
                    .collect();
                goals + "Add --goal-id to see a goal's board and its packs' cards.\n"
            }
        }
    }
}

impl Draw for DetectionList {
    fn draw(&self) -> String {
        table(
            &self.detections,
            &["suggested_pack", "confidence", "reason_codes"],
            "No pack that is switched off looks useful for this goal.",
        )
    }
}

impl Draw for HintPreview {
    fn draw(&self) -> String {
        table(
            &self.hints,
            &["todo_id", "score", "text", "reasons"],
            "No todo is runnable.",
        )
    }
}
