//! The read model. A request's state is always that of its current revision.

use loopx_kernel::actor::Actor;
use loopx_kernel::collaboration::{
    Address, Conclusion, Conversation, Member, Message, MessageState, Recipient, Request, Revision,
    SourceGrant,
};
use loopx_kernel::record::Record;
use loopx_kernel::{Error, Result, Time, digest};
use loopx_store::Store;
use serde::Serialize;

use super::unattended::{awaiting_run, failure, run_command};
use crate::Project;

/// Everything that the owner manages.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Collaboration {
    /// Every conversation, then every agent that is registered or has a grant or a request.
    pub recipients: Vec<RecipientView>,
    /// The agents that a grant can name as its source.
    pub sources: Vec<Member>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct RecipientView {
    pub address: Address,
    pub available: bool,
    /// Why it is not available.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// None for an agent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub conversation: Option<ConversationView>,
    /// Those that are not revoked.
    pub grants: Vec<GrantView>,
    /// The newest, and all that are open; newest first.
    pub requests: Vec<RequestView>,
    /// How many it has received in all.
    pub request_count: usize,
    /// For `Project::seen`, when granting.
    #[serde(skip)]
    pub seen: String,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct ConversationView {
    pub conversation_id: String,
    pub address: Address,
    pub topic: String,
    pub executor: String,
    pub available: bool,
    /// Why it is not available.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// Messages and requests that are queued or running.
    pub waiting_count: usize,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct GrantView {
    pub from: Member,
    pub to: Address,
    pub granted_at: Time,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub revoked_at: Option<Time>,
    /// Why it lets nothing through now, such as a newer binding.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub void: Option<String>,
    /// For `Project::seen`, when revoking.
    #[serde(skip)]
    pub seen: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum RequestState {
    /// Stored, but its place in the queue is not.
    Accepted,
    Queued,
    /// The receiver has it.
    Running,
    /// It waits until `reason` is mended.
    Held,
    Failed,
    /// The sender has not read the conclusion yet.
    Answered,
    Read,
    Cancelled,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct RequestSummary {
    pub request_id: String,
    pub from: Member,
    pub to: Address,
    pub revision: u32,
    pub purpose: String,
    pub state: RequestState,
    /// Why it waits or has failed, and what to do.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct RequestView {
    #[serde(flatten)]
    pub summary: RequestSummary,
    pub brief: String,
    pub accepted_at: Time,
    /// Of the current revision only.
    pub conclusion: Option<Conclusion>,
    /// Oldest first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub earlier_revisions: Vec<RevisionView>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct RevisionView {
    pub revision: u32,
    pub purpose: String,
    /// For the owner only.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub brief: Option<String>,
    /// None if it was superseded first.
    pub conclusion: Option<Conclusion>,
}

pub(super) fn in_words(error: &Error) -> String {
    format!("{error}. {}", error.hint)
}

impl Project {
    /// With the `newest` requests of each recipient. Not for agents.
    pub fn collaboration(&self, newest: usize) -> Result<Collaboration> {
        if let agent @ Actor::Agent(_) = self.actor() {
            agent.owner("conversation show")?;
        }
        let (store, sources): (_, Vec<Member>) =
            (self.store()?, Member::all(&*self.registry()?).collect());
        let _snapshot = store.snapshot()?;
        let mut recipients: Vec<Recipient> = store
            .live(Conversation::SCOPE)?
            .iter()
            .map(Conversation::recipient)
            .collect();
        let stored = store
            .scopes::<SourceGrant>()?
            .into_iter()
            .filter_map(|scope| scope.parse().ok());
        for recipient in sources.iter().cloned().map(Recipient::Agent).chain(stored) {
            if !recipients.contains(&recipient) {
                recipients.push(recipient);
            }
        }
        let recipients = recipients
            .iter()
            .map(|recipient| self.recipient_view(store, recipient, newest));
        Ok(Collaboration {
            recipients: recipients.collect::<Result<_>>()?,
            sources,
        })
    }

    pub(super) fn recipient_view(
        &self,
        store: &Store,
        recipient: &Recipient,
        newest: usize,
    ) -> Result<RecipientView> {
        let (address, conversation) = match recipient {
            Recipient::Agent(member) => (member.address(), None),
            Recipient::Conversation(name) => {
                let found: Conversation = store.get("conversation", name)?;
                (
                    found.address(),
                    Some(self.conversation_view(store, &found)?),
                )
            }
        };
        let reason = self
            .check_available(store, recipient)
            .err()
            .as_ref()
            .map(in_words);
        let scope = recipient.to_string();
        let (mut requests, open) = (
            store.newest::<Request>(&scope, 0, newest)?,
            store.live::<Request>(&scope)?,
        );
        let request_count = open.len() + store.count_ended::<Request>(&scope)?;
        let older: Vec<Request> = open
            .into_iter()
            .rev()
            .filter(|request| !requests.contains(request))
            .collect();
        requests.extend(older);
        Ok(RecipientView {
            seen: digest::of_json(&address),
            grants: store
                .live(&scope)?
                .iter()
                .map(|grant| self.grant_view(store, grant))
                .collect(),
            requests: requests
                .into_iter()
                .map(|request| self.request_view(store, request))
                .collect::<Result<_>>()?,
            address,
            available: reason.is_none(),
            reason,
            conversation,
            request_count,
        })
    }

    pub(super) fn conversation_view(
        &self,
        store: &Store,
        conversation: &Conversation,
    ) -> Result<ConversationView> {
        let reason = self.resuming(conversation).err().as_ref().map(in_words);
        Ok(ConversationView {
            conversation_id: conversation.conversation_id.clone(),
            address: conversation.address(),
            topic: conversation.topic.clone(),
            executor: conversation.binding.executor.clone(),
            available: reason.is_none(),
            reason,
            waiting_count: store
                .live::<Message>(&conversation.recipient().to_string())?
                .len(),
        })
    }

    pub(super) fn grant_view(&self, store: &Store, grant: &SourceGrant) -> GrantView {
        let closed = self
            .check_route(store, &grant.from, &grant.to)
            .err()
            .filter(|_| grant.is_live());
        GrantView {
            from: grant.from.clone(),
            to: grant.to.clone(),
            granted_at: grant.granted_at,
            revoked_at: grant.revoked_at,
            void: closed.map(|error| error.message),
            seen: digest::of_json(grant),
        }
    }

    pub(super) fn request_view(&self, store: &Store, request: Request) -> Result<RequestView> {
        let past = |Revision {
                        number,
                        purpose,
                        brief,
                        conclusion,
                        ..
                    }| RevisionView {
            revision: number,
            purpose,
            brief: Some(brief),
            conclusion,
        };
        Ok(RequestView {
            summary: self.request_summary(store, &request)?,
            brief: request.current.brief,
            accepted_at: request.current.accepted_at,
            conclusion: request.current.conclusion,
            earlier_revisions: request.earlier.into_iter().map(past).collect(),
        })
    }

    pub(super) fn request_summary(
        &self,
        store: &Store,
        request: &Request,
    ) -> Result<RequestSummary> {
        let (state, reason) = match &request.current {
            _ if request.cancelled_at.is_some() => (RequestState::Cancelled, None),
            Revision {
                read_at: Some(_), ..
            } => (RequestState::Read, None),
            Revision {
                conclusion: Some(_),
                ..
            } => (RequestState::Answered, None),
            _ => self.progress(store, request)?,
        };
        Ok(RequestSummary {
            request_id: request.request_id.clone(),
            from: request.from.clone(),
            to: request.current.to.clone(),
            revision: request.current.number,
            purpose: request.current.purpose.clone(),
            state,
            reason,
        })
    }

    /// Where a request stands that is neither answered nor cancelled.
    fn progress(&self, store: &Store, request: &Request) -> Result<(RequestState, Option<String>)> {
        let (message, to) = (
            store.find::<Message>(&request.message_id())?,
            &request.current.to.recipient,
        );
        let held = |hold: Error| (RequestState::Held, Some(in_words(&hold)));
        let read = format!("loopx inbox read --request-id {}", request.request_id);
        Ok(match (message, self.hold_on(store, request)?) {
            (Some(message), _) if message.state == MessageState::Failed => {
                (RequestState::Failed, failure(&message))
            }
            (_, Some(hold)) => held(hold),
            (None, None) => {
                let why =
                    "its place in the queue was not stored. Its sender repeats the operation.";
                (RequestState::Accepted, Some(why.into()))
            }
            (
                Some(Message {
                    state: MessageState::Queued,
                    ..
                }),
                None,
            ) => {
                let why = match to {
                    Recipient::Conversation(_) => {
                        format!(
                            "{} Then `{read}` has the answer.",
                            awaiting_run(request.scope())
                        )
                    }
                    Recipient::Agent(member) => format!("it waits for {member} to run `{read}`."),
                };
                self.check_available(store, to)
                    .map_or_else(held, |()| (RequestState::Queued, Some(why)))
            }
            (Some(message), None)
                if matches!(to, Recipient::Conversation(_)) && !self.is_being_handled(&message) =>
            {
                (
                    RequestState::Held,
                    Some(format!(
                        "its turn was not finished. `{}` finishes it.",
                        run_command(request.scope())
                    )),
                )
            }
            (Some(_), None) => (RequestState::Running, None),
        })
    }
}
