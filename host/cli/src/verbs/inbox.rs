//! `inbox`.

use clap::{Args, Subcommand};
use loopx_control::Project;
use loopx_control::collaboration::{
    Accepted, Correction, NewRequest, Reading, RequestSummary, RequestView,
};
use loopx_kernel::Result;
use loopx_kernel::collaboration::{Conclusion, Decision};
use loopx_kernel::markdown::inline;
use loopx_kernel::names::name_of;

use super::named;
use crate::args::GoalFlag;
use crate::reply::Reply;

#[derive(Subcommand)]
pub enum InboxVerb {
    /// List the addresses that can be asked. It grants nothing.
    Discover(GoalFlag),
    /// Ask a conversation or another agent for help.
    Request {
        /// An address from discover.
        #[arg(long, value_name = "ADDRESS")]
        to: String,
        /// What you need, in one line.
        #[arg(long, value_name = "TEXT")]
        purpose: String,
        /// All that the receiver needs to know, with no links, private paths or secrets.
        #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
        brief: String,
        /// The request that you received, if this one serves it.
        #[arg(long, value_name = "ID")]
        parent_request_id: Option<String>,
        #[command(flatten)]
        operation: Operation,
        #[command(flatten)]
        goal: GoalFlag,
    },
    /// Correct a request, answered or not. What is not given stays.
    Revise {
        #[command(flatten)]
        which: Which,
        /// The recipient's new address, after its binding changed.
        #[arg(long, value_name = "ADDRESS")]
        to: Option<String>,
        /// The new purpose.
        #[arg(long, value_name = "TEXT")]
        purpose: Option<String>,
        /// The new brief, whole.
        #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
        brief: Option<String>,
        #[command(flatten)]
        operation: Operation,
    },
    /// Withdraw an unanswered request, and interrupt the work on it.
    Cancel(Which),
    /// List what you have sent, and what waits for your answer.
    List {
        #[command(flatten)]
        goal: GoalFlag,
        /// How many finished requests. Open and unread ones are always listed.
        #[arg(long, value_name = "N", default_value_t = 20)]
        limit: usize,
    },
    /// Read the conclusions of a request that you sent, or a request that you received.
    Read(Which),
    /// Answer a request that you received.
    Answer {
        #[command(flatten)]
        which: Which,
        /// The revision that you read.
        #[arg(long, value_name = "N")]
        revision: u32,
        /// adopt, defer, reject or no_change.
        #[arg(long, value_parser = named::<Decision>)]
        decision: Decision,
        /// What the sender should know.
        #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
        conclusion: String,
    },
}

#[derive(Args)]
pub struct Which {
    /// The request.
    #[arg(long, value_name = "ID")]
    request_id: String,
    #[command(flatten)]
    goal: GoalFlag,
}

#[derive(Args)]
pub struct Operation {
    /// A new name of your choice. Repeating the call with it does nothing twice.
    #[arg(long, value_name = "ID")]
    operation_id: String,
}

impl InboxVerb {
    pub fn run(self, project: &Project) -> Result<Reply> {
        let accepted =
            |accepted: Accepted| Reply::flat(&accepted).with_text(line(&accepted.request));
        let changed =
            |request: RequestSummary| Reply::of("request", &request).with_text(line(&request));
        match self {
            Self::Discover(goal) => Ok(Reply::of("recipients", project.discover(goal.id())?)
                .tabulated(
                    "recipients",
                    &["address", "topic", "available", "granted"],
                    "There is no conversation, and no other listed agent.",
                )),
            Self::Request {
                to,
                purpose,
                brief,
                parent_request_id,
                operation,
                goal,
            } => {
                let parent_request_id = parent_request_id.as_deref();
                let new = NewRequest {
                    to: &to,
                    purpose: &purpose,
                    brief: &brief,
                    parent_request_id,
                };
                project
                    .send_request(goal.id(), &operation.operation_id, &new)
                    .map(accepted)
            }
            Self::Revise {
                which,
                to,
                purpose,
                brief,
                operation,
            } => {
                let (to, purpose, brief) = (to.as_deref(), purpose.as_deref(), brief.as_deref());
                let correction = Correction {
                    request_id: &which.request_id,
                    to,
                    purpose,
                    brief,
                };
                project
                    .revise_request(which.goal.id(), &operation.operation_id, &correction)
                    .map(accepted)
            }
            Self::Cancel(which) => project
                .cancel_request(which.goal.id(), &which.request_id)
                .map(changed),
            Self::List { goal, limit } => {
                let inbox = project.inbox(goal.id(), limit)?;
                let lines = inbox
                    .received
                    .iter()
                    .chain(&inbox.sent)
                    .map(|request| format!("- {}", line(request)));
                let text = lines
                    .reduce(|all, line| all + &line)
                    .unwrap_or_else(|| "The inbox is empty.\n".into());
                Ok(Reply::flat(inbox).with_text(text))
            }
            Self::Read(which) => Ok(
                match project.read_request(which.goal.id(), &which.request_id)? {
                    Reading::Request(request) => {
                        Reply::of("request", &request).with_text(request_text(&request))
                    }
                    Reading::Input(input) => {
                        let json = serde_json::to_string_pretty(&input).unwrap_or_default();
                        Reply::of("input", input).with_text(json + "\n")
                    }
                },
            ),
            Self::Answer {
                which,
                revision,
                decision,
                conclusion,
            } => project
                .answer_request(
                    which.goal.id(),
                    (&which.request_id, revision),
                    decision,
                    &conclusion,
                )
                .map(changed),
        }
    }
}

fn line(
    RequestSummary {
        request_id,
        from,
        to,
        revision,
        purpose,
        state,
        reason,
    }: &RequestSummary,
) -> String {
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
