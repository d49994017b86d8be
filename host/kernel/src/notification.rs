//! Telling the owner what waits for them: which events, and the queue in which they wait.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::provider::DEFAULT_TARGET;
use crate::{GoalId, Time, digest};

/// The most events in one message. So many of the longest still fit in one of Slack's.
const MAX_BATCH: usize = 20;
/// The longest wait before a channel that is down is tried again.
const MAX_RETRY_SECONDS: u64 = 300;

/// Where a goal's notifications go.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Notify {
    /// A provider that can deliver: `webhook`, `smtp`, `directory` or `exec`.
    pub provider: String,
    /// One of its `targets`, if it lists any.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub target: Option<String>,
    /// All of them, unless given.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub events: Option<Vec<Event>>,
}

/// Something of which the owner can be told.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Event {
    GateOpened,
    TodoInReview,
    AuthorityHeld,
    WriteInDoubt,
    JobBlocked,
    QuotaExhausted,
    ExecutorSuspended,
    GoalFinished,
}

impl Notify {
    /// The name of the target.
    pub fn target(&self) -> &str {
        self.target.as_deref().unwrap_or(DEFAULT_TARGET)
    }

    /// Whether the owner wants to hear of this.
    pub fn wants(&self, event: Event) -> bool {
        self.events
            .as_ref()
            .is_none_or(|events| events.contains(&event))
    }

    /// Whether it sends nothing that `other` does not, and to the same place.
    pub fn is_within(&self, other: &Self) -> bool {
        let has_no_more = self.events.as_ref().map_or(other.events.is_none(), |own| {
            own.iter().all(|event| other.wants(*event))
        });
        self.provider == other.provider && self.target() == other.target() && has_no_more
    }
}

/// One thing that is the case now, and that the owner may want to hear of.
pub struct Notice {
    pub event: Event,
    /// The same for as long as it is the same case.
    pub key: String,
    /// Public-safe words, with the command that decides it.
    pub text: String,
}

/// A goal's notifications.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Outbox {
    /// The keys of the notices that were queued, and are still the case.
    known: BTreeSet<String>,
    /// The texts that are in no message yet, oldest first.
    queued: Vec<String>,
    /// How many messages have been made.
    message_count: u64,
    pub message: Option<OutgoingMessage>,
}

/// A batch of notices. It keeps its id and its words until it is sent.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct OutgoingMessage {
    pub id: String,
    pub text: String,
    /// A try has begun, and its end is not stored.
    pub is_being_sent: bool,
    failures: u32,
    retry_at: Time,
    /// Why the last try failed.
    pub fault: Option<String>,
}

impl Outbox {
    /// Queues the notices that are new. One that stops being the case can be new again later.
    pub fn update(&mut self, notices: Vec<Notice>, notify: &Notify) {
        let earlier = std::mem::take(&mut self.known);
        for Notice { event, key, text } in notices {
            self.queued
                .extend((!earlier.contains(&key) && notify.wants(event)).then_some(text));
            self.known.insert(key);
        }
    }

    /// The rest of a key that starts so, if its notice was still the case at the last update.
    pub fn known_key(&self, prefix: &str) -> Option<&str> {
        self.known.iter().find_map(|key| key.strip_prefix(prefix))
    }

    /// The time from which there is something to send, if there is.
    pub fn due_at(&self) -> Option<Time> {
        self.message
            .as_ref()
            .map(|message| message.retry_at)
            .or((!self.queued.is_empty()).then(Time::default))
    }

    /// The message to send next. If there is none yet, it is made from the queue.
    pub fn next_message(
        &mut self,
        store_id: &str,
        goal_id: &GoalId,
        now: Time,
    ) -> Option<&mut OutgoingMessage> {
        if self.message.is_none() && !self.queued.is_empty() {
            let notices: Vec<String> = self
                .queued
                .drain(..self.queued.len().min(MAX_BATCH))
                .collect();
            let text = format!(
                "loopx: {} update(s) on goal {goal_id}\n\n{}\n",
                notices.len(),
                notices.join("\n\n")
            );
            self.message_count += 1;
            let id = format!(
                "{:.24}",
                digest::of_json(&(store_id, self.message_count, &text))
            );
            self.message = Some(OutgoingMessage {
                id,
                text,
                is_being_sent: false,
                failures: 0,
                retry_at: now,
                fault: None,
            });
        }
        self.message.as_mut()
    }
}

impl OutgoingMessage {
    /// Records a try that failed, and when the next is due.
    pub fn fail(&mut self, why: String, now: Time) {
        self.failures = self.failures.saturating_add(1);
        let delay = (1 << self.failures.min(10)).min(MAX_RETRY_SECONDS);
        (self.is_being_sent, self.retry_at, self.fault) =
            (false, now.plus_seconds(delay), Some(why));
    }
}
