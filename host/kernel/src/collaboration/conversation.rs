//! A conversation: no goal, one native thread, and one executor that resumes it.

use serde::{Deserialize, Serialize};

use super::{Address, Recipient};
use crate::record::Record;
use crate::registry::{CommandEntry, Registry};
use crate::{Code, Error, Result, Time, digest, safety};

/// The argument of an executor's command that becomes the thread's id.
const THREAD: &str = "{thread_id}";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Conversation {
    pub conversation_id: String,
    /// What it can help with.
    pub topic: String,
    pub binding: Binding,
    /// Counts its bindings.
    pub version: u32,
    pub bound_at: Time,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Binding {
    pub thread_id: String,
    pub executor: String,
    pub executor_digest: String,
}

/// What runs, and as whom. A new time limit leaves it the same executor.
fn identity(entry: &CommandEntry) -> String {
    digest::of_json(&(&entry.command, &entry.credential))
}

impl Binding {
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
            executor_digest: identity(entry),
        })
    }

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
    /// What all conversations are listed under.
    pub const SCOPE: &str = "project";

    pub fn recipient(&self) -> Recipient {
        Recipient::Conversation(self.conversation_id.clone())
    }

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
            Some(entry) if identity(entry) == *executor_digest => return Ok(()),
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
                "The owner can restore `executors.{executor}`, or bind anew with `loopx conversation add --rebind`."
            ),
        ))
    }

    /// Two queues into one thread would interleave their turns.
    pub fn check_sole_owner(&self, all: &[Self]) -> Result<()> {
        let rival = all.iter().find(|other| {
            other.conversation_id != self.conversation_id
                && other
                    .binding
                    .thread_id
                    .eq_ignore_ascii_case(&self.binding.thread_id)
        });
        rival.map_or(Ok(()), |rival| {
            let message = format!(
                "conversation `{}` already owns this thread",
                rival.conversation_id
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
    const KIND: &'static str = "conversation";
    const SCOPE_IS_GOAL: bool = false;

    fn id(&self) -> &str {
        &self.conversation_id
    }

    fn scope(&self) -> &str {
        Self::SCOPE
    }

    fn is_live(&self) -> bool {
        true
    }
}
