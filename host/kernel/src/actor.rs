//! The identity of a caller.

use crate::names::check_id;
use crate::{AgentId, Code, Error, Result};

/// The name under which a person at the command line holds claims.
pub const OPERATOR: &str = "operator";
/// The owner's name in the journal.
pub const OWNER: &str = "owner";

/// The caller of a command: the owner, an anonymous operator or a named agent.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Actor {
    /// A person who has confirmed that they speak as the owner.
    Owner,
    /// A caller that gave no agent id and did not confirm that it is the owner.
    Operator,
    Agent(AgentId),
}

/// Proof that the caller is the owner. Owner-only operations take one as an argument.
#[derive(Clone, Copy, Debug)]
pub struct Owner(());

impl Actor {
    /// An agent with a well-formed id. Refuses `owner`, which would impersonate the owner.
    pub fn agent(id: AgentId) -> Result<Self> {
        check_id("agent id", &id)?;
        if id.eq_ignore_ascii_case(OWNER) {
            let hint = "Give the agent another id. The owner uses --as-owner, and no --agent-id.";
            return Err(Error::invalid(
                format!("an agent cannot be named `{id}`"),
                hint,
            ));
        }
        Ok(Self::Agent(id))
    }

    /// The name in claims and in the journal.
    pub fn name(&self) -> AgentId {
        self.agent_id().cloned().unwrap_or_else(|| OPERATOR.into())
    }

    /// The agent's id, or `None` for the owner and the operator.
    pub fn agent_id(&self) -> Option<&AgentId> {
        match self {
            Self::Agent(id) => Some(id),
            _ => None,
        }
    }

    /// The id to record as the author of a validation or a deferral. `operator` is shared by all
    /// anonymous executors, so it never counts as an author.
    pub fn as_author(&self) -> Option<AgentId> {
        self.agent_id()
            .filter(|id| id.as_str() != OPERATOR)
            .cloned()
    }

    /// Proof that this is the owner. `verb` is the command, such as "gate approve".
    pub fn owner(&self, verb: &str) -> Result<Owner> {
        if *self == Self::Owner {
            Ok(Owner(()))
        } else {
            Err(self.owner_only_error(verb))
        }
    }

    /// The error for an agent or an operator who tries one of the owner's verbs.
    pub fn owner_only_error(&self, verb: &str) -> Error {
        let hint = match self {
            Self::Agent(id) => {
                format!("Agent `{id}` cannot speak for the owner. Ask the owner to run it.")
            }
            _ => "If you are the owner, run it on a terminal or add --as-owner.".into(),
        };
        Error::new(
            Code::OwnerOnly,
            format!("only the owner may run `{verb}`"),
            hint,
        )
    }
}
