//! `conversation`.

use clap::{Args, Subcommand};
use loopx_control::Project;
use loopx_control::collaboration::{
    ConversationDetail, ConversationSpec, GrantView, Handled, MessageView, QueueReport,
};
use loopx_kernel::Result;
use loopx_kernel::markdown::inline;
use loopx_kernel::names::name_of;

use super::inbox::{quoted, request_text};
use crate::reply::Reply;

#[derive(Subcommand)]
pub enum ConversationVerb {
    /// Bind a name to an agent's existing thread, and to the executor that resumes it (owner).
    Add {
        #[command(flatten)]
        which: Which,
        /// The thread's id in the agent's own program.
        #[arg(long, value_name = "ID")]
        thread_id: String,
        /// One of the registry's executors. Its argument {thread_id} becomes the thread's id.
        #[arg(long, value_name = "NAME")]
        executor: String,
        /// What it can help with. Every listed agent can see this.
        #[arg(long, value_name = "TEXT")]
        topic: Option<String>,
        /// Replace its binding. It gets a new address, which no earlier grant covers, and your queued messages fail.
        #[arg(long)]
        rebind: bool,
    },
    /// List the conversations, and whether each is available.
    List,
    /// Queue a message of your own (owner).
    Say {
        #[command(flatten)]
        which: Which,
        /// Your words.
        #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
        text: String,
    },
    /// Let one agent send requests to one recipient (owner).
    Grant(Route),
    /// Take a grant back. Its unanswered requests are held (owner).
    Revoke(Route),
    /// Give the executor what is queued, in order, and publish its answers.
    Run {
        #[command(flatten)]
        which: Which,
        /// First queue this failed message again (owner).
        #[arg(long, value_name = "MESSAGE_ID")]
        retry: Option<String>,
    },
    /// Show a conversation's grants, requests and messages (owner).
    Show {
        /// The conversation [default: the grants and requests of every recipient, agents too].
        #[arg(long, value_name = "ID")]
        conversation_id: Option<String>,
        /// How many requests and messages.
        #[arg(long, value_name = "N", default_value_t = 10)]
        limit: usize,
    },
}

#[derive(Args)]
pub struct Which {
    /// The conversation.
    #[arg(long, value_name = "ID")]
    conversation_id: String,
}

#[derive(Args)]
pub struct Route {
    /// The source.
    #[arg(long, value_name = "GOAL/AGENT")]
    from: String,
    /// conversation:NAME or agent:GOAL/AGENT.
    #[arg(long, value_name = "RECIPIENT")]
    to: String,
}

impl ConversationVerb {
    pub fn run(self, project: &Project) -> Result<Reply> {
        let granted = |grant: GrantView| Reply::of("grant", &grant).with_text(grant_text(&grant));
        match self {
            Self::Add { which, thread_id, executor, topic, rebind } => {
                let (conversation_id, topic) = (&which.conversation_id, topic.as_deref());
                let spec =
                    ConversationSpec { conversation_id, thread_id: &thread_id, executor: &executor, topic, rebind };
                Ok(Reply::of("conversation", project.add_conversation(&spec)?))
            }
            Self::List => Ok(Reply::of("conversations", project.list_conversations()?).tabulated(
                "conversations",
                &["address", "topic", "executor", "available", "waiting_count", "reason"],
                "There are no conversations. The owner can add one with `loopx conversation add`.",
            )),
            Self::Say { which: Which { conversation_id }, text } => {
                let message = project.say(&conversation_id, &text)?;
                let next = format!("loopx conversation run --conversation-id {conversation_id}");
                Ok(Reply::of("message", &message)
                    .with_text(format!("{} is queued. Next: {next}\n", message.message_id)))
            }
            Self::Grant(Route { from, to }) => project.grant_source(&from, &to).map(granted),
            Self::Revoke(Route { from, to }) => project.revoke_source(&from, &to).map(granted),
            Self::Run { which, retry } => {
                let report = project.run_conversation(&which.conversation_id, retry.as_deref())?;
                Ok(Reply::of("queue", &report).with_text(queue_text(&report)))
            }
            Self::Show { conversation_id: Some(id), limit } => {
                let detail = project.show_conversation(&id, limit)?;
                Ok(Reply::flat(&detail).with_text(detail_text(&detail)))
            }
            Self::Show { conversation_id: None, limit } => {
                project.owner("conversation show", "You are about to read every request.")?;
                Ok(Reply::flat(project.collaboration(limit)?))
            }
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
    let line = |message: &Handled, state: &str| {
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

fn message_text(
    MessageView {
        message_id,
        role,
        state,
        text,
        reply,
        reason,
        ..
    }: &MessageView,
) -> String {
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

fn detail_text(
    ConversationDetail {
        recipient,
        thread_id,
        messages,
    }: &ConversationDetail,
) -> String {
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
