//! Gathers the facts for the kernel's check of a route.

use loopx_kernel::collaboration::{
    Address, Conversation, Member, Recipient, Request, RouteFacts, SourceGrant,
};
use loopx_kernel::goal::GoalState;
use loopx_kernel::{Code, Error, Result};
use loopx_store::Store;

use crate::Project;

/// How many requests may stand above one.
const MAX_ANCESTORS: usize = 8;

impl Project {
    /// The caller, as an agent that a goal lists. With no goal named, the only goal that lists it.
    pub(super) fn member(&self, goal_id: Option<&str>) -> Result<Member> {
        let (agent_id, registry) = (self.calling_agent()?, self.registry()?);
        let mut listing = Member::all(&registry).filter(|member| member.agent_id == agent_id);
        if let (None, Some(only), None) = (goal_id, listing.next(), listing.next()) {
            return Ok(only);
        }
        let member = Member {
            goal_id: self.goal(goal_id)?.id,
            agent_id,
        };
        member.check_registered(&registry).map(|()| member)
    }

    fn calling_agent(&self) -> Result<String> {
        self.actor().agent_id().map(Into::into).ok_or_else(|| {
            let hint = "Add --agent-id. The owner uses `loopx conversation say` and `loopx conversation show`.";
            Error::new(Code::Usage, "an inbox belongs to an agent, and none was named", hint)
        })
    }

    /// Whether the caller is this agent, on the goal named, if one is.
    pub(super) fn is_caller(&self, member: &Member, goal_id: Option<&str>) -> Result<bool> {
        if self.calling_agent()? != member.agent_id
            || goal_id.is_some_and(|named| named != member.goal_id)
        {
            return Ok(false);
        }
        member.check_registered(&*self.registry()?).map(|()| true)
    }

    pub(super) fn resolve(&self, store: &Store, recipient: &Recipient) -> Result<Address> {
        recipient.resolve(&*self.registry()?, &store.live(Conversation::SCOPE)?)
    }

    /// Refuses a recipient that could not be given a request now.
    pub(super) fn check_available(&self, store: &Store, recipient: &Recipient) -> Result<()> {
        match recipient {
            Recipient::Agent(member) => member.check_registered(&*self.registry()?),
            Recipient::Conversation(name) => {
                self.resuming(&store.get("conversation", name)?).map(drop)
            }
        }
    }

    pub(super) fn check_route(&self, store: &Store, from: &Member, to: &Address) -> Result<()> {
        let grant = store.find(&SourceGrant::key(from, &to.recipient))?;
        let facts = RouteFacts {
            registry: &*self.registry()?,
            conversations: &store.live(Conversation::SCOPE)?,
            source_goal: store
                .find::<GoalState>(&from.goal_id)?
                .map(|goal| goal.status)
                .unwrap_or_default(),
            grant: grant.as_ref(),
        };
        facts.check(from, to)
    }

    /// A request stands while it, and each request that led to it, is not cancelled and has an open route.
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
            Err(Error::new(
                Code::LimitExceeded,
                message,
                "Answer the request that you received.",
            ))
        })
    }

    /// Why a request that stands has to wait, if it does. A failing store is an error, not a reason.
    pub(super) fn hold_on(&self, store: &Store, request: &Request) -> Result<Option<Error>> {
        match self.check_standing(store, request) {
            Err(error) if error.code == Code::StoreFailed => Err(error),
            checked => Ok(checked.err()),
        }
    }
}

pub(super) fn find_request(store: &Store, request_id: &str) -> Result<Request> {
    store.find(request_id)?.ok_or_else(|| not_yours(request_id))
}

/// Says the same of another's request as of none.
pub(super) fn not_yours(request_id: &str) -> Error {
    let message = format!(
        "you have no such request as `{}`",
        loopx_kernel::safety::scrub(request_id, 60)
    );
    let hint = "`loopx inbox list` shows yours. Its sender revises or cancels a request, and its receiver answers it.";
    Error::new(Code::NotFound, message, hint)
}
