//! `inbox`.

use std::process::ExitCode;

use clap::Subcommand;
use loopx_api::{
    Accepted, AnswerRequest, CancelRequest, DestinationList, DiscoverRecipients, Inbox, ListInbox,
    ReadRequest, Reading, RequestReply, RequestSummary, RequestView, ReviseRequest, SendRequest,
};
use loopx_kernel::collaboration::Conclusion;
use loopx_kernel::markdown::inline;
use loopx_kernel::names::name_of;
use serde_json::json;

use crate::client::Client;
use crate::draw::{Draw, table};

#[derive(Subcommand)]
pub enum InboxVerb {
    Discover(DiscoverRecipients),
    Request(SendRequest),
    Revise(ReviseRequest),
    Cancel(CancelRequest),
    List(ListInbox),
    Read(ReadRequest),
    Answer(AnswerRequest),
}

impl InboxVerb {
    pub fn run(self, client: &Client) -> ExitCode {
        match self {
            Self::Discover(request) => client.send(request),
            Self::Request(request) => client.send(request),
            Self::Revise(request) => client.send(request),
            Self::Cancel(request) => client.send(request),
            Self::List(request) => client.send(request),
            Self::Read(request) => client.send(request),
            Self::Answer(request) => client.send(request),
        }
    }
}

impl Draw for DestinationList {
    fn draw(&self) -> String {
        table(
            &self.recipients,
            &["address", "topic", "available", "granted"],
            "There is no conversation, and no other listed agent.",
        )
    }
}

impl Draw for Accepted {
    fn draw(&self) -> String {
        line(&self.request)
    }
}

impl Draw for RequestReply {
    fn draw(&self) -> String {
        line(&self.request)
    }
}

impl Draw for Inbox {
    fn draw(&self) -> String {
        let lines = self
            .received
            .iter()
            .chain(&self.sent)
            .map(|request| format!("- {}", line(request)));
        lines
            .reduce(|all, line| all + &line)
            .unwrap_or_else(|| "The inbox is empty.\n".into())
    }
}

impl Draw for Reading {
    fn draw(&self) -> String {
        match self {
            Self::Request(request) => request_text(request),
            Self::Input(input) => format!("{:#}\n", json!(input)),
        }
    }
}

fn line(request: &RequestSummary) -> String {
    let RequestSummary {
        request_id,
        from,
        to,
        revision,
        purpose,
        state,
        reason,
    } = request;
    let reason = reason
        .as_ref()
        .map_or(String::new(), |reason| format!(" ({})", inline(reason)));
    format!(
        "{request_id} from {from} to {to}, revision {revision}, is {}{reason}: {}\n",
        name_of(state),
        inline(purpose)
    )
}

/// Someone else's words, indented so that they stay text and cannot pass for the host's.
pub(super) fn quoted(text: &str) -> String {
    text.lines().flat_map(|line| ["    ", line, "\n"]).collect()
}

pub(super) fn request_text(request: &RequestView) -> String {
    let concluded = |title: &str, conclusion: &Conclusion| {
        format!(
            "\n{title} ({}):\n\n{}",
            name_of(&conclusion.decision),
            quoted(&conclusion.text)
        )
    };
    let current = request
        .conclusion
        .iter()
        .map(|conclusion| concluded("Conclusion", conclusion));
    let earlier = request.earlier_revisions.iter().rev().filter_map(|past| {
        Some(concluded(
            &format!("History: the conclusion of revision {}", past.revision),
            past.conclusion.as_ref()?,
        ))
    });
    format!(
        "{}\n{}{}",
        line(&request.summary),
        quoted(&request.brief),
        current.chain(earlier).collect::<String>()
    )
}
