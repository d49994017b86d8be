//! Addresses of senders and recipients. Each is written as one word, without wildcards.

use std::fmt;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::names::is_id;
use crate::registry::Registry;
use crate::safety::scrub;
use crate::{AgentId, Code, ConversationId, Error, GoalId, Result};

/// An agent on a goal: `GOAL/AGENT`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(into = "String", try_from = "String")]
pub struct Member {
    pub goal_id: GoalId,
    pub agent_id: AgentId,
}

/// `conversation:NAME` or `agent:GOAL/AGENT`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(into = "String", try_from = "String")]
pub enum Recipient {
    Conversation(ConversationId),
    Agent(Member),
}

/// A recipient and the version of its binding: `conversation:NAME@2`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(into = "String", try_from = "String")]
pub struct Address {
    pub recipient: Recipient,
    pub version: u32,
}

impl Member {
    /// Every agent that a goal lists.
    pub fn all(registry: &Registry) -> impl Iterator<Item = Self> {
        registry.goals.iter().flat_map(|goal| {
            goal.agents.iter().map(|agent_id| Self {
                goal_id: goal.id.clone(),
                agent_id: agent_id.clone(),
            })
        })
    }

    /// Fails unless the goal lists this agent, even if the goal's `agents` list is empty.
    pub fn check_registered(&self, registry: &Registry) -> Result<()> {
        let Self { goal_id, agent_id } = self;
        if registry.goal(goal_id)?.agents.contains(agent_id) {
            return Ok(());
        }
        Err(Error::new(
            Code::UnknownAgent,
            format!(
                "goal `{goal_id}` does not list agent `{agent_id}`, and only listed agents \
                 exchange requests"
            ),
            format!("The owner can add it to `goals[{goal_id}].agents`."),
        ))
    }

    /// The agent's address. Its version is always 1, because an agent has no binding.
    pub fn address(&self) -> Address {
        Address {
            recipient: Recipient::Agent(self.clone()),
            version: 1,
        }
    }
}

fn malformed(text: &str, what: &str, hint: &str) -> Error {
    Error::invalid(format!("`{}` is not {what}", scrub(text, 80)), hint)
}

impl FromStr for Member {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text.split_once('/') {
            Some((goal, agent)) if is_id(goal) && is_id(agent) => Ok(Self {
                goal_id: goal.into(),
                agent_id: agent.into(),
            }),
            _ => Err(malformed(
                text,
                "one agent on one goal",
                "Write GOAL/AGENT. There are no wildcards.",
            )),
        }
    }
}

impl FromStr for Recipient {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let recipient = match text.split_once(':') {
            Some(("conversation", name)) if is_id(name) => Some(Self::Conversation(name.into())),
            Some(("agent", member)) => member.parse().ok().map(Self::Agent),
            _ => None,
        };
        let hint = "Write conversation:NAME or agent:GOAL/AGENT. There are no wildcards.";
        recipient.ok_or_else(|| malformed(text, "one recipient", hint))
    }
}

impl FromStr for Address {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let parse = |(recipient, version): (&str, &str)| {
            Some(Self {
                recipient: recipient.parse().ok()?,
                version: version.parse().ok()?,
            })
        };
        let hint = "Copy an address, such as conversation:design@1, from `loopx inbox discover`.";
        text.split_once('@')
            .and_then(parse)
            .ok_or_else(|| malformed(text, "a versioned address", hint))
    }
}

impl fmt::Display for Member {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.goal_id, self.agent_id)
    }
}

impl fmt::Display for Recipient {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Conversation(name) => write!(f, "conversation:{name}"),
            Self::Agent(member) => write!(f, "agent:{member}"),
        }
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}@{}", self.recipient, self.version)
    }
}

macro_rules! stored_as_text {
    ($($word:ty),*) => {$(
        impl From<$word> for String {
            fn from(word: $word) -> Self {
                word.to_string()
            }
        }

        impl TryFrom<String> for $word {
            type Error = Error;

            fn try_from(text: String) -> Result<Self> {
                text.parse()
            }
        }
    )*};
}

stored_as_text!(Member, Recipient, Address);
