//! Builds the views of recipients, grants and requests. A request's state is its current
//! revision's.

use loopx_api::{
    Collaboration, ConversationView, GrantView, RecipientView, RequestState, RequestSummary,
    RequestView, RevisionView,
};
use loopx_kernel::collaboration::{
    Conversation, Member, Message, MessageState, Recipient, Request, Revision, SourceGrant,
};
use loopx_kernel::record::Record;
use loopx_kernel::{Error, Result};
use loopx_store::Store;

use super::mailbox::Mailbox;
use super::routes::Routes;
use super::unattended::{awaiting_run, failure, run_command};
use crate::registry::source::RegistrySource;
use crate::storage::Storage;

/// Describes recipients, grants and requests.
pub struct RequestViews<'a> {
    pub(crate) registry: &'a RegistrySource<'a>,
    pub(crate) storage: &'a Storage<'a>,
    pub(crate) mailbox: &'a Mailbox<'a>,
    pub(crate) routes: &'a Routes<'a>,
}

impl RequestViews<'_> {
    /// Every recipient, each with its `newest` requests and all its open ones.
    pub fn collaboration(&self, newest: usize) -> Result<Collaboration> {
        let (store, sources): (_, Vec<Member>) = (
            self.storage.store()?,
            Member::all(&*self.registry.current()?).collect(),
        );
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
                let found: Conversation = store.get(name)?;
                (
                    found.address(),
                    Some(self.conversation_view(store, &found)?),
                )
            }
        };
        let reason = self
            .routes
            .check_available(store, recipient)
            .err()
            .as_ref()
            .map(Error::with_hint);
        let scope = recipient.to_string();
        let mut requests = store.newest::<Request>(&scope, 0, newest)?;
        let open = store.live::<Request>(&scope)?;
        let request_count = open.len() + store.count_ended::<Request>(&scope)?;
        let older: Vec<Request> = open
            .into_iter()
            .rev()
            .filter(|request| !requests.contains(request))
            .collect();
        requests.extend(older);
        Ok(RecipientView {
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
        let reason = self
            .routes
            .resume_command(conversation)
            .err()
            .as_ref()
            .map(Error::with_hint);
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
            .routes
            .check_route(store, &grant.from, &grant.to)
            .err()
            .filter(|_| grant.is_live());
        GrantView {
            from: grant.from.clone(),
            to: grant.to.clone(),
            granted_at: grant.granted_at,
            revoked_at: grant.revoked_at,
            void: closed.map(|error| error.message),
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
        let message = store.find::<Message>(&request.message_id())?;
        let to = &request.current.to.recipient;
        let held = |hold: Error| (RequestState::Held, Some(hold.with_hint()));
        let read = format!("loopx inbox read --request-id {}", request.request_id);
        Ok(match (message, self.routes.reason_held(store, request)?) {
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
                self.routes
                    .check_available(store, to)
                    .map_or_else(held, |()| (RequestState::Queued, Some(why)))
            }
            (Some(message), None)
                if matches!(to, Recipient::Conversation(_))
                    && !self.mailbox.is_being_handled(&message) =>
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
