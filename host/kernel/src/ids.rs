//! One type for each kind of id, so that the compiler refuses a todo's id in place of a goal's.
//!
//! An id is any text. Use [`crate::names::check_id`] before a caller's id names something new.

use std::borrow::Borrow;
use std::fmt;
use std::ops::Deref;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

macro_rules! ids {
    ($($(#[$doc:meta])* $name:ident,)*) => {$(
        #[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(Serialize, Deserialize, JsonSchema)]
        #[serde(transparent)]
        #[schemars(inline, description = "")]
        $(#[$doc])*
        pub struct $name(String);

        impl $name {
            /// The id as text.
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl Deref for $name {
            type Target = str;

            fn deref(&self) -> &str {
                &self.0
            }
        }

        impl AsRef<str> for $name {
            fn as_ref(&self) -> &str {
                self
            }
        }

        impl Borrow<str> for $name {
            fn borrow(&self) -> &str {
                self
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.fmt(f)
            }
        }

        impl From<String> for $name {
            fn from(id: String) -> Self {
                Self(id)
            }
        }

        impl From<&str> for $name {
            fn from(id: &str) -> Self {
                Self(id.into())
            }
        }

        impl PartialEq<&str> for $name {
            fn eq(&self, other: &&str) -> bool {
                self.0 == *other
            }
        }
    )*};
}

ids! {
    /// A goal, as the registry names it.
    GoalId,
    /// A todo, such as `todo-1`.
    TodoId,
    /// A gate, such as `gate-1`.
    GateId,
    /// A turn. Its caller may choose the id, to make the call safe to repeat.
    TurnId,
    /// Whoever holds a claim or runs a turn: an agent, or `operator`.
    AgentId,
    /// One write to a provider. It is also the id of the job that the write started.
    EffectRef,
    /// A result event, such as `result-1`.
    EventId,
    /// A request from an agent, such as `request-1`.
    RequestId,
    /// A message in a recipient's queue.
    MessageId,
    /// A conversation, as the owner named it.
    ConversationId,
}
