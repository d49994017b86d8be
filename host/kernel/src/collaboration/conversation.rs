//! Conversations: named agent threads, outside any goal, that an executor resumes.

use serde::{Deserialize, Serialize};

use super::{Address, Recipient};
use crate::record::Record;
use crate::registry::{CommandEntry, Registry};
use crate::{Code, ConversationId, Error, Result, Time, digest, safety};

/// The argument of an executor's command that becomes the thread's id.
const THREAD: &str = "{thread_id}";

/// A named agent thread that can receive messages and requests.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Conversation {
    pub conversation_id: ConversationId,
    /// What it can help with.
    pub topic: String,
    pub binding: Binding,
    /// Starts at 1 and increases with each rebinding.
    pub version: u32,
    pub bound_at: Time,
}

/// The thread behind a conversation, and the executor that resumes it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Binding {
    pub thread_id: String,
    pub executor: String,
    pub executor_digest: String,
}

/// A digest of the command and the credential. Changing a limit does not break a binding.
fn executor_digest_of(entry: &CommandEntry) -> String {
    digest::of_json(&(&entry.command, &entry.credential))
}

impl Binding {
    /// Binds a thread to an executor. `{thread_id}` must be a whole argument of its command.
    pub fn new(thread_id: &str, executor: &str, entry: &CommandEntry) -> Result<Self> {
        if entry
            .command
            .iter()
            .any(|argument| argument != THREAD && argument.contains(THREAD))
        {
            return Err(Error::invalid(
                format!("executor `{executor}` has {THREAD} inside a longer argument"),
                format!(
                    "Make \"{THREAD}\" an argument of its own in `executors.{executor}.command`."
                ),
            ));
        }
        let thread_id = safety::token("thread id", thread_id, 200)?;
        Ok(Self {
            thread_id,
            executor: executor.into(),
            executor_digest: executor_digest_of(entry),
        })
    }

    /// The executor's command, with `{thread_id}` filled in.
    pub fn argv(&self, entry: &CommandEntry) -> Vec<String> {
        entry
            .command
            .iter()
            .map(|argument| {
                if argument == THREAD {
                    &self.thread_id
                } else {
                    argument
                }
            })
            .cloned()
            .collect()
    }
}

impl Conversation {
    /// The record scope of every conversation.
    pub const SCOPE: &str = "project";

    /// This conversation as a recipient.
    pub fn recipient(&self) -> Recipient {
        Recipient::Conversation(self.conversation_id.clone())
    }

    /// The address of the current binding.
    pub fn address(&self) -> Address {
        Address {
            recipient: self.recipient(),
            version: self.version,
        }
    }

    /// Refuses a conversation whose executor is no longer the one that it was bound to.
    pub fn check_bound(&self, registry: &Registry) -> Result<()> {
        let Binding {
            executor,
            executor_digest,
            ..
        } = &self.binding;
        let change = match registry.executors.get(executor) {
            Some(entry) if executor_digest_of(entry) == *executor_digest => return Ok(()),
            Some(_) => "has changed",
            None => "has left the registry",
        };
        Err(Error::new(
            Code::StaleAddress,
            format!(
                "executor `{executor}` {change} since {} was bound to it",
                self.address()
            ),
            format!(
                "The owner can restore `executors.{executor}`, or bind anew with `loopx \
                 conversation add --rebind`."
            ),
        ))
    }

    /// Fails if another conversation uses the same thread, as their turns would interleave.
    pub fn check_thread_unused(&self, all: &[Self]) -> Result<()> {
        let existing = all.iter().find(|other| {
            other.conversation_id != self.conversation_id
                && other
                    .binding
                    .thread_id
                    .eq_ignore_ascii_case(&self.binding.thread_id)
        });
        existing.map_or(Ok(()), |existing| {
            let message = format!(
                "conversation `{}` already owns this thread",
                existing.conversation_id
            );
            Err(Error::new(
                Code::Conflict,
                message,
                "Use that conversation, or give another thread.",
            ))
        })
    }
}

impl Record for Conversation {
    type Id = ConversationId;

    const KIND: &'static str = "conversation";
    const SCOPE_IS_GOAL: bool = false;

    fn id(&self) -> &ConversationId {
        &self.conversation_id
    }

    fn scope(&self) -> &str {
        Self::SCOPE
    }

    fn is_live(&self) -> bool {
        true
    }
}
