//! Who is asking.

use crate::names::check_id;
use crate::{Code, Error, Result};

/// The name under which a person at the command line holds claims.
pub const OPERATOR: &str = "operator";
/// The owner's name in the journal.
pub const OWNER: &str = "owner";

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Actor {
    /// A person who has confirmed that they speak as the owner.
    Owner,
    /// A caller that named no agent and confirmed nothing.
    Operator,
    Agent(String),
}

/// Proof that the owner is asking.
#[derive(Clone, Copy, Debug)]
pub struct Owner(());

impl Actor {
    /// Refuses an id under which the agent's acts would read as the owner's.
    pub fn agent(id: String) -> Result<Self> {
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
    pub fn name(&self) -> &str {
        match self {
            Self::Owner | Self::Operator => OPERATOR,
            Self::Agent(id) => id,
        }
    }

    pub fn agent_id(&self) -> Option<&str> {
        match self {
            Self::Agent(id) => Some(id),
            _ => None,
        }
    }

    /// The name under which an agent's validations and deferrals are its own. Every executor that
    /// names no agent is `operator`, so nothing is that agent's own.
    pub fn as_author(&self) -> Option<String> {
        self.agent_id().filter(|id| *id != OPERATOR).map(Into::into)
    }

    /// `verb` is the command, such as "gate approve".
    pub fn owner(&self, verb: &str) -> Result<Owner> {
        let hint = match self {
            Self::Owner => return Ok(Owner(())),
            Self::Operator => {
                "If you are the owner, run it on a terminal or add --as-owner.".into()
            }
            Self::Agent(id) => {
                format!("Agent `{id}` cannot speak for the owner. Ask the owner to run it.")
            }
        };
        Err(Error::new(
            Code::OwnerOnly,
            format!("only the owner may run `{verb}`"),
            hint,
        ))
    }
}
