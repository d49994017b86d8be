//! A goal on one screen, in ordinary words.

use clap::Args;
use loopx_kernel::goal::GoalStatus;
use loopx_kernel::pack::view::View;
use loopx_kernel::quota::QuotaUse;
use loopx_kernel::safety::clip;
use loopx_kernel::{EffectRef, GateId, GoalId, TodoId};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Activity, Columns, GoalSummary, TimeLimit};

verbs! {
    "status": GetStatus -> StatusReply, Anyone;
}

/// Say what happened, what is blocked, what is next and what the owner must do.
#[derive(Clone, Debug, Args, Deserialize, JsonSchema)]
pub struct GetStatus {
    /// The goal [default: the only one].
    #[arg(long, value_name = "ID")]
    pub goal_id: Option<GoalId>,
    /// Also say what was done, what it cost and what failed in this time, such as 12h.
    #[arg(long, value_name = "LENGTH")]
    pub since: Option<TimeLimit>,
}

/// One goal's status. With several goals and none named, a few lines on each.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(untagged)]
pub enum StatusReply {
    /// Its JSON is shortened to fit an agent's budget.
    One(#[serde(serialize_with = "serialize_within_budget")] Box<Status>),
    /// In the registry's order.
    Several { goals: Vec<GoalStanding> },
}

fn serialize_within_budget<S: serde::Serializer>(
    status: &Status,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    status.within_budget().serialize(serializer)
}

/// A goal as `goal list` gives it, and where it stands.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct GoalStanding {
    #[serde(flatten)]
    pub goal: GoalSummary,
    pub happened: String,
    pub blocked: String,
    pub next: String,
    pub owner_actions: Vec<OwnerAction>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub inbox: Option<InboxNotice>,
    pub worker_alive: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub activity: Option<Activity>,
    /// The status that these lines come from, for drawing.
    #[serde(skip)]
    pub status: Status,
}

/// How many entries of a list fit on one screen.
pub const STATUS_LIST_LENGTH: usize = 5;

/// 2,000 bytes, less the reply's envelope.
const JSON_BYTES: usize = 1_980;

const BYTES_A_CARD: usize = 200;

/// A goal's state, board and quota, short enough for one screen.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Status {
    /// Always `status_frontstage_plain_language_projection`.
    pub schema_version: &'static str,
    pub goal_id: GoalId,
    pub objective: String,
    pub goal_status: GoalStatus,
    pub happened: String,
    pub blocked: String,
    pub next: String,
    /// The first few things that wait for the owner.
    pub owner_actions: Vec<OwnerAction>,
    pub quota: QuotaUse,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub inbox: Option<InboxNotice>,
    /// Whether a `loopx work` is running for this goal.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub worker_alive: Option<bool>,
    /// With `since`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub activity: Option<Activity>,
    pub counts: Columns<usize>,
    /// The first few todos of each column.
    pub board: Columns<Vec<TodoCard>>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub packs: Vec<PackView>,
    /// Packs that might help, and are not enabled.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub suggestions: Vec<String>,
}

/// A todo as the status lists it.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct TodoCard {
    pub todo_id: TodoId,
    pub text: String,
    /// What holds it up, or who holds it. For a done todo, `validated` or `attested`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
}

/// Something that waits for the owner, and the command that does it.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct OwnerAction {
    pub what: String,
    /// What approving would grant, in the host's words.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub terms: Option<String>,
    pub command: String,
    /// For a face that offers more than the command.
    #[serde(skip)]
    pub subject: Subject,
}

/// What an owner's action is about.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Subject {
    HeldAuthority,
    /// A pin has changed, and its pack's rows are still to be migrated.
    PendingUpgrade,
    SuspendedExecutor(String),
    WriteInDoubt(EffectRef),
    Gate(GateId),
    PausedGoal,
    Other,
    Review(TodoId),
    Draft(TodoId),
}

impl OwnerAction {
    /// An action that grants nothing.
    pub fn new(what: String, command: String) -> Self {
        Self {
            what,
            terms: None,
            command,
            subject: Subject::Other,
        }
    }

    /// The same action, with what it is about.
    #[must_use]
    pub fn about(self, subject: Subject) -> Self {
        Self { subject, ..self }
    }
}

/// Shortens a text to about `bytes` bytes, for replies with a size budget.
pub fn clip_bytes(text: &str, bytes: usize) -> String {
    let fitting = text
        .char_indices()
        .take_while(|(at, _)| *at < bytes)
        .count();
    clip(text, fitting.max(2))
}

impl Status {
    /// Shortens the texts until the JSON is under 2 KB, for five todos and without packs' cards.
    #[must_use]
    pub fn within_budget(&self) -> Self {
        if self.activity.is_some() {
            return self.clone();
        }
        let cards: usize = self
            .board
            .named()
            .iter()
            .map(|(_, cards)| cards.len())
            .sum();
        let budget = JSON_BYTES + BYTES_A_CARD * cards.saturating_sub(STATUS_LIST_LENGTH);
        let mut status = Self {
            packs: Vec::new(),
            ..self.clone()
        };
        for bytes in [96, 72, 56, 44, 32, 24, 16, 8] {
            if serde_json::to_vec(&status).is_ok_and(|json| json.len() <= budget) {
                break;
            }
            let Columns {
                runnable,
                waiting,
                monitoring,
                review,
                done,
            } = &mut status.board;
            let cards = [runnable, waiting, monitoring, review, done]
                .into_iter()
                .flatten();
            let texts = cards
                .flat_map(|card| card.note.iter_mut().chain([&mut card.text]))
                .chain(
                    status
                        .owner_actions
                        .iter_mut()
                        .map(|action| &mut action.what),
                )
                .chain([&mut status.objective, &mut status.happened]);
            texts.for_each(|text| *text = clip_bytes(text, bytes));
        }
        Self {
            packs: self.packs.clone(),
            ..status
        }
    }
}

/// Counts of the requests and answers that need attention.
#[derive(Clone, Debug, Default, PartialEq, Serialize, JsonSchema)]
pub struct InboxNotice {
    /// The requests that the calling agent is to answer; for anyone else, all to or from the
    /// goal's agents.
    pub unanswered_count: usize,
    /// The answers that the calling agent has not read.
    pub unread_count: usize,
    /// The calling agent's requests that wait for `conversation run`.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub queued_count: usize,
    /// The calling agent's requests that are held.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub held_count: usize,
    /// The calling agent's requests that have failed.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub failed_count: usize,
    /// The command that shows them.
    pub next: String,
}

pub(crate) fn is_zero(count: &usize) -> bool {
    *count == 0
}

impl InboxNotice {
    /// The counts that are not zero, each with its words.
    pub fn counts(&self) -> impl Iterator<Item = (usize, &'static str)> {
        let counts = [
            (self.unanswered_count, "request(s) not answered"),
            (self.unread_count, "answer(s) not read"),
            (self.queued_count, "of yours queued"),
            (self.held_count, "of yours held"),
            (self.failed_count, "of yours failed"),
        ];
        counts.into_iter().filter(|(count, _)| *count > 0)
    }

    /// The counts and the next command, as one line.
    pub fn text(&self) -> String {
        let said: Vec<String> = self
            .counts()
            .map(|(count, what)| format!("{count} {what}"))
            .collect();
        format!("{}. See `{}`.", said.join(", "), self.next)
    }
}

/// One enabled pack's words about a goal.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct PackView {
    pub pack: String,
    #[serde(flatten)]
    pub view: View,
    /// Why there is no view. A failing pack costs only its own card.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
}
