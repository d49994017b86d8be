//! Source grants, and the check that a sender may reach a recipient.

use serde::{Deserialize, Serialize};

use super::{Address, Conversation, Member, Recipient};
use crate::goal::GoalStatus;
use crate::names::not_found;
use crate::record::Record;
use crate::registry::Registry;
use crate::{Code, Error, Result, Time};

/// The owner's permission for one agent to send requests to one address.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SourceGrant {
    key: String,
    recipient: String,
    pub from: Member,
    pub to: Address,
    pub granted_at: Time,
    pub revoked_at: Option<Time>,
}

impl SourceGrant {
    /// A grant that takes effect at `now`.
    pub fn new(from: Member, to: Address, now: Time) -> Self {
        let (key, recipient) = (Self::key(&from, &to.recipient), to.recipient.to_string());
        Self {
            key,
            recipient,
            from,
            to,
            granted_at: now,
            revoked_at: None,
        }
    }

    /// The record id of the grant between a sender and a recipient.
    pub fn key(from: &Member, to: &Recipient) -> String {
        format!("{from}>{to}")
    }
}

impl Record for SourceGrant {
    type Id = str;

    const KIND: &'static str = "source_grant";
    const SCOPE_IS_GOAL: bool = false;

    fn id(&self) -> &str {
        &self.key
    }

    fn scope(&self) -> &str {
        &self.recipient
    }

    fn is_live(&self) -> bool {
        self.revoked_at.is_none()
    }
}

/// The current state that decides whether a sender may reach a recipient.
pub struct RouteFacts<'a> {
    pub registry: &'a Registry,
    pub conversations: &'a [Conversation],
    pub source_goal: GoalStatus,
    pub grant: Option<&'a SourceGrant>,
}

impl Recipient {
    /// Its current address. Fails if it does not exist or its binding is stale.
    pub fn resolve(&self, registry: &Registry, conversations: &[Conversation]) -> Result<Address> {
        match self {
            Self::Agent(member) => member.check_registered(registry).map(|()| member.address()),
            Self::Conversation(name) => match conversations
                .iter()
                .find(|known| known.conversation_id == *name)
            {
                Some(found) => found.check_bound(registry).map(|()| found.address()),
                None => Err(not_found(
                    "conversation",
                    name,
                    conversations.iter().map(Record::id),
                )),
            },
        }
    }
}

impl Address {
    /// Fails with `StaleAddress` unless this is the `current` address.
    pub fn check_is(&self, current: &Self) -> Result<()> {
        if self == current {
            return Ok(());
        }
        let hint = format!(
            "Use {current}, which needs a grant of its own. `inbox revise --to` moves a request \
             there."
        );
        Err(Error::new(
            Code::StaleAddress,
            format!("{self} is not the recipient's current binding"),
            hint,
        ))
    }
}

impl RouteFacts<'_> {
    /// Fails unless `from` is registered on an active goal and has a live grant to `to`.
    pub fn check(&self, from: &Member, to: &Address) -> Result<()> {
        from.check_registered(self.registry)?;
        self.source_goal.check_active(&from.goal_id)?;
        to.check_is(&to.recipient.resolve(self.registry, self.conversations)?)?;
        let message = match self
            .grant
            .filter(|grant| grant.from == *from && grant.to == *to)
        {
            Some(grant) if grant.is_live() => return Ok(()),
            Some(_) => format!("the owner has revoked the grant from {from} to {to}"),
            None => format!("{from} has no grant to {to}"),
        };
        let hint = format!("The owner can run `loopx conversation grant --from {from} --to {to}`.");
        Err(Error::new(Code::GrantRequired, message, hint))
    }
}
