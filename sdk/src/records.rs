//! The host's records of a pack's own todos and gates. A pack reads them, and changes them only by
//! proposing.

use std::collections::BTreeMap;
use std::marker::PhantomData;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::json::decode;
use crate::provider::{Bounds, Operation};
use crate::rows::Pages;
use crate::{Items, Object, Result, Value, host, json};

/// A query over the pack's todos, gates or receipts, oldest first.
///
/// ```
/// # use loopx_sdk::prelude::*;
/// # #[derive(Deserialize, JsonSchema)]
/// # struct Chores;
/// # impl Pack for Chores {
/// #     const NAME: &str = "chores";
/// #     const VERSION: &str = "1.0.0";
/// #     type Command = ();
/// # }
/// # let mut host = loopx_sdk::testing::Harness::<Chores>::new();
/// # let todo_id = host.add_todo("Tidy up", json!({}));
/// # host.inspect(|cx| {
/// assert_eq!(cx.todos().all()?.len(), 1);
/// assert!(cx.gates().of_todo(&todo_id).key_prefix("approve/").last()?.is_none());
/// # Ok::<(), Failure>(())
/// # })?;
/// # Ok::<(), Failure>(())
/// ```
#[derive(Debug)]
#[must_use]
pub struct Records<T> {
    kind: &'static str,
    query: Value,
    record: PhantomData<T>,
}

impl<T: DeserializeOwned> Records<T> {
    pub(crate) fn new(kind: &'static str) -> Self {
        Self {
            kind,
            query: json!({}),
            record: PhantomData,
        }
    }

    /// Keeps those whose key starts with `prefix`.
    pub fn key_prefix(mut self, prefix: &str) -> Self {
        self.query["key_prefix"] = prefix.into();
        self
    }

    /// Keeps those of one todo.
    pub fn of_todo(mut self, todo_id: &str) -> Self {
        self.query["todo_id"] = todo_id.into();
        self
    }

    /// The matching records, fetched a page at a time.
    pub fn iter(&self) -> Items<T> {
        Items {
            pages: Pages::new(
                host::list_records,
                self.kind,
                self.query.clone(),
                usize::MAX,
            ),
            decode: |record| Ok(decode(&record)?),
        }
    }

    /// All the matching records.
    pub fn all(&self) -> Result<Vec<T>> {
        self.iter().collect()
    }

    /// The newest matching record.
    pub fn last(&self) -> Result<Option<T>> {
        self.iter().try_fold(None, |_, record| record.map(Some))
    }
}

/// A unit of work that is assigned to the pack.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Todo {
    /// Its id, which the host gives it.
    pub todo_id: String,
    /// What is to be done.
    pub text: String,
    /// Its status.
    pub status: TodoStatus,
    /// How soon it runs.
    pub priority: Priority,
    /// When it was added, in RFC 3339 and UTC.
    pub created_at: String,
    /// The key under which the pack drafted it.
    pub key: Option<String>,
    /// The draft's input, or the strings of `todo add --input key=value`.
    pub input: Object,
    /// Why it is in its status, or how far it got.
    pub note: Option<String>,
    /// Where to see the work.
    pub evidence: Option<String>,
    /// Once it has ended: the todo that follows it, or `none`.
    pub successor: Option<String>,
}

impl Todo {
    /// The input of this name, if it is a string.
    pub fn input_str(&self, name: &str) -> Option<&str> {
        self.input.get(name)?.as_str()
    }
}

/// The status of a [`Todo`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum TodoStatus {
    /// Proposed by the pack; not runnable until the owner accepts it.
    Draft,
    /// Runnable, unless a gate blocks it.
    #[default]
    Open,
    /// Waiting for its resume condition.
    Deferred,
    /// Waiting for work elsewhere to end.
    Monitoring,
    /// Stopped until the owner accepts it again, or someone supersedes it.
    Review,
    /// Completed.
    Done,
    /// Replaced or dropped.
    Superseded,
    /// A status from a newer host.
    #[serde(other)]
    Unknown,
}

/// How soon a [`Todo`] runs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Priority {
    /// First.
    P0,
    /// Soon.
    P1,
    /// The default.
    #[default]
    P2,
    /// Later.
    P3,
    /// Last.
    P4,
    /// A priority from a newer host.
    #[serde(other)]
    Unknown,
}

/// A question that the pack put to the owner.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Gate {
    /// Its id, which the host gives it.
    pub gate_id: String,
    /// As in its request. A key can be asked again once its gate is decided.
    pub key: String,
    /// The owner's answer so far.
    pub status: GateStatus,
    /// What was asked.
    pub question: String,
    /// The todo that it blocks while it is open.
    pub todo_id: Option<String>,
    /// What approving allows.
    pub grant: Option<Grant>,
    /// Why its grant can no longer be used: it expired or is used up, its todo has ended, or a
    /// registry entry changed.
    pub void: Option<String>,
    /// When it was opened, in RFC 3339 and UTC.
    pub opened_at: String,
    /// When the owner decided, in RFC 3339 and UTC.
    pub decided_at: Option<String>,
    /// The note that the owner gave with the decision.
    pub note: Option<String>,
}

impl Gate {
    /// The grant, if the gate is approved and a write can use it now.
    pub fn usable_grant(&self) -> Option<&Grant> {
        self.grant
            .as_ref()
            .filter(|_| self.status == GateStatus::Approved && self.void.is_none())
    }
}

/// The owner's answer to a [`Gate`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum GateStatus {
    /// None yet.
    #[default]
    Open,
    /// Yes.
    Approved,
    /// No. The gate's todo is in review until the owner accepts it again.
    Rejected,
    /// A status from a newer host.
    #[serde(other)]
    Unknown,
}

/// The provider writes that an approved [`Gate`] allows.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Grant {
    /// Through which provider.
    pub provider: String,
    /// Which of its operations.
    pub operations: Vec<Operation>,
    /// For which target.
    pub target: String,
    /// Narrower bounds than the provider's own.
    pub params: BTreeMap<String, Bounds>,
    /// How many writes it allows.
    pub uses: u32,
    /// How many have been admitted.
    pub used: u32,
    /// Set on approval, in RFC 3339 and UTC.
    pub expires_at: Option<String>,
    /// The only bytes that may be sent.
    pub content: Option<Content>,
}

/// The file that a [`Grant`] is bound to.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Content {
    /// As [`File::name`](crate::File::name).
    pub name: String,
    /// Its size in bytes.
    pub size: u64,
    /// As [`File::digest`](crate::File::digest).
    pub digest: String,
}
