//! Gathers the facts for the kernel's check of a route.

use loopx_kernel::collaboration::{
    Address, Conversation, Member, Recipient, Request, RouteFacts, SourceGrant,
};
use loopx_kernel::goal::GoalState;
use loopx_kernel::{AgentId, Code, Error, GoalId, RequestId, Result};
use loopx_store::Store;

use crate::authority::trust::Trust;
use crate::commands::Runnable;
use crate::context::RequestContext;
use crate::goals::Goals;
use crate::outside::providers::Providers;
use crate::registry::source::RegistrySource;
use crate::storage::Storage;

/// The longest chain of parent requests.
const MAX_ANCESTORS: usize = 8;

/// Checks who may send what to whom.
pub struct Routes<'a> {
    pub(crate) context: &'a RequestContext<'a>,
    pub(crate) registry: &'a RegistrySource<'a>,
    pub(crate) goals: &'a Goals<'a>,
    pub(crate) providers: &'a Providers<'a>,
    pub(crate) trust: &'a Trust<'a>,
    pub(crate) storage: &'a Storage<'a>,
}

impl Routes<'_> {
    /// The caller, as an agent that a goal lists. With no goal named, the only goal that lists it.
    pub(super) fn member(&self, goal_id: Option<&GoalId>) -> Result<Member> {
        let (agent_id, registry) = (self.calling_agent()?, self.registry.current()?);
        let mut listing = Member::all(&registry).filter(|member| member.agent_id == agent_id);
        if let (None, Some(only), None) = (goal_id, listing.next(), listing.next()) {
            return Ok(only);
        }
        let member = Member {
            goal_id: self.goals.goal(goal_id)?.id,
            agent_id,
        };
        member.check_registered(&registry).map(|()| member)
    }

    fn calling_agent(&self) -> Result<AgentId> {
        self.context.actor().agent_id().cloned().ok_or_else(|| {
            let hint = "Add --agent-id. The owner uses `loopx conversation say` and `loopx \
                        conversation show`.";
            let message = "an inbox belongs to an agent, and none was named";
            Error::new(Code::Usage, message, hint)
        })
    }

    /// Whether the caller is this agent, on the goal named, if one is.
    pub(super) fn is_caller(&self, member: &Member, goal_id: Option<&GoalId>) -> Result<bool> {
        if self.calling_agent()? != member.agent_id
            || goal_id.is_some_and(|named| *named != member.goal_id)
        {
            return Ok(false);
        }
        member
            .check_registered(&*self.registry.current()?)
            .map(|()| true)
    }

    pub(super) fn resolve(&self, store: &Store, recipient: &Recipient) -> Result<Address> {
        recipient.resolve(
            &*self.registry.current()?,
            &store.live(Conversation::SCOPE)?,
        )
    }

    /// Refuses a recipient that could not be given a request now.
    pub(super) fn check_available(&self, store: &Store, recipient: &Recipient) -> Result<()> {
        match recipient {
            Recipient::Agent(member) => member.check_registered(&*self.registry.current()?),
            Recipient::Conversation(name) => self.resume_command(&store.get(name)?).map(drop),
        }
    }

    pub(super) fn check_route(&self, store: &Store, from: &Member, to: &Address) -> Result<()> {
        self.trust.check_owns(store, "a grant")?;
        let grant = store.find::<SourceGrant>(&SourceGrant::key(from, &to.recipient))?;
        let facts = RouteFacts {
            registry: &*self.registry.current()?,
            conversations: &store.live(Conversation::SCOPE)?,
            source_goal: store
                .find::<GoalState>(&from.goal_id)?
                .map(|goal| goal.status)
                .unwrap_or_default(),
            grant: grant.as_ref(),
        };
        facts.check(from, to)
    }

    /// Checks that the request and each of its ancestors is not cancelled and has an open route.
    pub(super) fn check_standing(&self, store: &Store, request: &Request) -> Result<()> {
        let check = |request: &Request| {
            request
                .check_not_cancelled()
                .and_then(|()| self.check_route(store, &request.from, &request.current.to))
        };
        check(request)?;
        let mut above = request.parent_request_id.clone();
        for _ in 0..MAX_ANCESTORS {
            let Some(id) = above else { return Ok(()) };
            let parent = find_request(store, &id)?;
            check(&parent).map_err(|error| Error {
                message: format!("it follows from {id}, and {error}"),
                ..error
            })?;
            above = parent.parent_request_id;
        }
        above.map_or(Ok(()), |_| {
            let message = format!("a request is passed on at most {MAX_ANCESTORS} times");
            let hint = "Answer the request that you received.";
            Err(Error::new(Code::LimitExceeded, message, hint))
        })
    }

    /// Why the request cannot go on now, if it cannot. A failing store is an error, not a reason.
    pub(super) fn reason_held(&self, store: &Store, request: &Request) -> Result<Option<Error>> {
        match self.check_standing(store, request) {
            Err(error) if error.is_fatal() => Err(error),
            checked => Ok(checked.err()),
        }
    }

    /// The command that resumes the conversation's thread, if its binding holds and the owner has
    /// installed it.
    pub(super) fn resume_command(&self, conversation: &Conversation) -> Result<Runnable> {
        self.trust
            .check_owns(self.storage.store()?, "a conversation")?;
        conversation.check_bound(&*self.registry.current()?)?;
        let entry = self
            .providers
            .ready_executor(&conversation.binding.executor)?;
        Ok(Runnable {
            argv: conversation.binding.argv(&entry),
            ..entry.into()
        })
    }
}

pub(super) fn find_request(store: &Store, request_id: &RequestId) -> Result<Request> {
    store.find(request_id)?.ok_or_else(|| not_yours(request_id))
}

/// The one error for a missing request and for someone else's, so that ids cannot be probed.
pub(super) fn not_yours(request_id: &RequestId) -> Error {
    let message = format!(
        "you have no such request as `{}`",
        loopx_kernel::safety::scrub(request_id, 60)
    );
    let hint = "`loopx inbox list` shows yours. Its sender revises or cancels a request, and its \
                receiver answers it.";
    Error::new(Code::NotFound, message, hint)
}
