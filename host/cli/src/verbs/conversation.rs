//! `conversation`.

use std::process::ExitCode;

use clap::Subcommand;
use loopx_api::{
    AddConversation, ConversationDetail, ConversationList, ConversationReply, GrantReply,
    GrantSource, GrantView, ListConversations, MessageReply, MessageView, QueueReply, QueueReport,
    QueuedMessage, RevokeSource, RunConversation, SayToConversation, ShowConversation,
    ShownConversation, fields_of,
};
use loopx_kernel::markdown::inline;
use loopx_kernel::names::name_of;

use super::inbox::{quoted, request_text};
use crate::client::Client;
use crate::draw::{Draw, table};

#[derive(Subcommand)]
pub enum ConversationVerb {
    Add(AddConversation),
    List(ListConversations),
    Say(SayToConversation),
    Grant(GrantSource),
    Revoke(RevokeSource),
    Run(RunConversation),
    Show(ShowConversation),
}

impl ConversationVerb {
    pub fn run(self, client: &Client) -> ExitCode {
        match self {
            Self::Add(request) => client.send(request),
            Self::List(request) => client.send(request),
            Self::Say(request) => client.send(request),
            Self::Grant(request) => client.send(request),
            Self::Revoke(request) => client.send(request),
            Self::Run(request) => client.send(request),
            Self::Show(request) => client.send(request),
        }
    }
}

impl Draw for ConversationReply {}

impl Draw for ConversationList {
    fn draw(&self) -> String {
        table(
            &self.conversations,
            &[
                "address",
                "topic",
                "executor",
                "available",
                "waiting_count",
                "reason",
            ],
            "There are no conversations. The owner can add one with `loopx conversation add`.",
        )
    }
}

impl Draw for MessageReply {
    fn draw(&self) -> String {
        let next = format!(
            "loopx conversation run --conversation-id {}",
            self.conversation_id
        );
        format!("{} is queued. Next: {next}\n", self.message.message_id)
    }
}

impl Draw for GrantReply {
    fn draw(&self) -> String {
        grant_text(&self.grant)
    }
}

impl Draw for QueueReply {
    fn draw(&self) -> String {
        queue_text(&self.queue)
    }
}

impl Draw for ShownConversation {
    fn draw(&self) -> String {
        match self {
            Self::One(detail) => detail_text(detail),
            Self::All(all) => loopx_render::object(&fields_of(all)),
        }
    }
}

fn because(reason: Option<&String>) -> String {
    reason.map_or(String::new(), |reason| format!(": {}", inline(reason)))
}

fn grant_text(grant: &GrantView) -> String {
    let state = match grant {
        GrantView {
            revoked_at: Some(_),
            ..
        } => "revoked",
        GrantView { void: Some(_), .. } => "void",
        _ => "in force",
    };
    format!(
        "The grant from {} to {} is {state}{}.\n",
        grant.from,
        grant.to,
        because(grant.void.as_ref())
    )
}

fn queue_text(report: &QueueReport) -> String {
    let line = |message: &QueuedMessage, state: &str| {
        format!(
            "{} is {state}{}\n",
            message.message_id,
            because(message.reason.as_ref())
        )
    };
    let handled = report
        .handled
        .iter()
        .map(|message| line(message, &name_of(&message.state)));
    let lines: String = handled
        .chain(report.held.iter().map(|message| line(message, "held")))
        .collect();
    match lines {
        lines if report.busy => lines + "Another process is running this queue.\n",
        lines if lines.is_empty() => "The queue has nothing to report.\n".into(),
        lines => lines,
    }
}

fn message_text(message: &MessageView) -> String {
    let MessageView {
        message_id,
        role,
        state,
        text,
        reply,
        reason,
        ..
    } = message;
    let text = text
        .as_ref()
        .map_or(String::new(), |text| format!("\n{}", quoted(text)));
    let reply = reply.as_ref().map_or(String::new(), |reply| {
        format!("\nReply:\n\n{}", quoted(reply))
    });
    format!(
        "\n{message_id} ({role}) is {}{}\n{text}{reply}",
        name_of(state),
        because(reason.as_ref())
    )
}

fn detail_text(detail: &ConversationDetail) -> String {
    let ConversationDetail {
        recipient,
        thread_id,
        messages,
    } = detail;
    let state = recipient
        .reason
        .as_ref()
        .map_or("available.".into(), |why| {
            format!("unavailable: {}", inline(why))
        });
    let sections: [(&str, String); 3] = [
        (
            "Grants",
            recipient
                .grants
                .iter()
                .map(|grant| format!("\n{}", grant_text(grant)))
                .collect(),
        ),
        (
            "Requests",
            recipient
                .requests
                .iter()
                .map(|request| format!("\n{}", request_text(request)))
                .collect(),
        ),
        ("Queue", messages.iter().map(message_text).collect()),
    ];
    let sections = sections.iter().filter(|(_, body)| !body.is_empty());
    let sections: String = sections
        .map(|(title, body)| format!("\n## {title}\n{body}"))
        .collect();
    format!(
        "# {}\n\nThread {thread_id} is {state}\n{sections}",
        recipient.address
    )
}
