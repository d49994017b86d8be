//! The sender's side: discovering, asking, correcting and cancelling.

use loopx_api::{
    Accepted, CancelRequest, Destination, DestinationList, DiscoverRecipients, RequestReply,
    ReviseRequest, SendRequest,
};
use loopx_kernel::collaboration::{
    Address, Conversation, Member, MessageState, Operation, Request, Revision, SourceGrant, prose,
};
use loopx_kernel::names::check_id;
use loopx_kernel::record::Record;
use loopx_kernel::{Code, Error, GoalId, RequestId, Result, digest};
use loopx_store::{Store, Tx};
use serde::Serialize;

use super::mailbox::{Mailbox, close_continuation};
use super::routes::{Routes, find_request, not_yours};
use super::views::RequestViews;
use crate::context::RequestContext;
use crate::crash;
use crate::registry::source::RegistrySource;
use crate::storage::Storage;

const MAX_PURPOSE: usize = 200;
/// Unanswered requests from one source to one recipient.
const MAX_OPEN: usize = 20;

/// What a repeated `inbox request` must match. The digests of these two structs are stored.
#[derive(Serialize)]
struct NewRequest<'a> {
    to: &'a str,
    purpose: &'a str,
    brief: &'a str,
    parent_request_id: Option<&'a RequestId>,
}

/// What a repeated `inbox revise` must match.
#[derive(Serialize)]
struct Correction<'a> {
    request_id: &'a RequestId,
    to: Option<&'a str>,
    purpose: Option<&'a str>,
    brief: Option<&'a str>,
}

/// Carries out a sender's `inbox` verbs.
pub struct Senders<'a> {
    pub(crate) context: &'a RequestContext<'a>,
    pub(crate) registry: &'a RegistrySource<'a>,
    pub(crate) storage: &'a Storage<'a>,
    pub(crate) mailbox: &'a Mailbox<'a>,
    pub(crate) routes: &'a Routes<'a>,
    pub(crate) request_views: &'a RequestViews<'a>,
}

handles!(Senders: DiscoverRecipients => discover, SendRequest => send_request,
    ReviseRequest => revise, CancelRequest => cancel_request);

impl Senders<'_> {
    /// Grants nothing and writes nothing.
    fn discover(&self, request: DiscoverRecipients) -> Result<DestinationList> {
        let me = self.routes.member(request.goal_id.as_ref())?;
        let store = self.storage.store()?;
        let registry = self.registry.current()?;
        let conversations = store
            .live::<Conversation>(Conversation::SCOPE)?
            .into_iter()
            .map(|conversation| {
                (
                    conversation.address(),
                    self.routes.resume_command(&conversation).is_ok(),
                    conversation.topic,
                )
            });
        let agents = Member::all(&registry)
            .filter(|other| *other != me)
            .map(|other| (other.address(), true, String::new()));
        let destination = |(address, available, topic): (Address, bool, String)| {
            let grant = store.find::<SourceGrant>(&SourceGrant::key(&me, &address.recipient))?;
            let granted =
                grant.is_some_and(|grant: SourceGrant| grant.is_live() && grant.to == address);
            Ok(Destination {
                address,
                topic,
                available,
                granted,
            })
        };
        Ok(DestinationList {
            recipients: conversations
                .chain(agents)
                .map(destination)
                .collect::<Result<_>>()?,
        })
    }

    fn send_request(&self, asked: SendRequest) -> Result<Accepted> {
        let (goal_id, operation_id) = (asked.goal_id.as_ref(), &asked.operation_id);
        let new = &NewRequest {
            to: &asked.to,
            purpose: &asked.purpose,
            brief: &asked.brief,
            parent_request_id: asked.parent_request_id.as_ref(),
        };
        let (from, to): (_, Address) = (self.routes.member(goal_id)?, new.to.parse()?);
        self.registry
            .credentials()
            .secrets
            .check("brief", new.brief)?;
        let (purpose, brief) = (
            self.registry
                .public_text("purpose", new.purpose, MAX_PURPOSE)?,
            prose::checked("brief", new.brief)?,
        );
        self.apply_once(&from, operation_id, new, |tx| {
            if let Some(parent) = new.parent_request_id
                && find_request(tx, parent)?.current.to != from.address()
            {
                return Err(not_yours(parent));
            }
            let first = Revision::new(1, to, purpose, brief, self.context.now());
            Ok(Request::new(
                tx.new_id("request")?,
                from.clone(),
                new.parent_request_id.cloned(),
                first,
            ))
        })
    }

    fn revise(&self, asked: ReviseRequest) -> Result<Accepted> {
        let (goal_id, operation_id) = (asked.goal_id.as_ref(), &asked.operation_id);
        let new = &Correction {
            request_id: &asked.request_id,
            to: asked.to.as_deref(),
            purpose: asked.purpose.as_deref(),
            brief: asked.brief.as_deref(),
        };
        let from = self
            .sent(self.storage.store()?, goal_id, new.request_id)?
            .from;
        let to = new.to.map(str::parse).transpose()?;
        self.registry
            .credentials()
            .secrets
            .check("brief", new.brief.unwrap_or_default())?;
        let purpose = new
            .purpose
            .map(|purpose| self.registry.public_text("purpose", purpose, MAX_PURPOSE))
            .transpose()?;
        let brief = new
            .brief
            .map(|brief| prose::checked("brief", brief))
            .transpose()?;
        self.apply_once(&from, operation_id, new, |tx| {
            let mut request = find_request(tx, new.request_id)?;
            close_continuation(tx, &request, MessageState::Superseded)?;
            request.revise(to, purpose, brief, self.context.now())?;
            Ok(request)
        })
    }

    /// Needs no grant. An executor that is at work on any of its revisions is interrupted.
    fn cancel_request(&self, asked: CancelRequest) -> Result<RequestReply> {
        let (goal_id, request_id) = (asked.goal_id.as_ref(), &asked.request_id);
        self.storage.write(|tx| {
            let mut request = self.sent(tx, goal_id, request_id)?;
            if request.cancelled_at.is_none() {
                request.cancel(self.context.now())?;
                close_continuation(tx, &request, MessageState::Cancelled)?;
                self.mailbox.put_request(tx, &request, "was cancelled")?;
            }
            Ok(RequestReply {
                request: self.request_views.request_summary(tx, &request)?,
            })
        })
    }

    fn sent(
        &self,
        store: &Store,
        goal_id: Option<&GoalId>,
        request_id: &RequestId,
    ) -> Result<Request> {
        let request = find_request(store, request_id)?;
        if self.routes.is_caller(&request.from, goal_id)? {
            Ok(request)
        } else {
            Err(not_yours(request_id))
        }
    }

    /// Stores and queues the request that `change` makes, at most once for each operation id.
    fn apply_once(
        &self,
        from: &Member,
        operation_id: &str,
        arguments: &impl Serialize,
        change: impl FnOnce(&Tx<'_>) -> Result<Request>,
    ) -> Result<Accepted> {
        check_id("operation id", operation_id)?;
        let key = digest::of_json(&(from, operation_id));
        let digest = digest::of_json(arguments);
        let (request_id, replayed) =
            self.storage.write(|tx| match tx.find::<Operation>(&key)? {
                Some(same) if same.digest == digest => Ok((same.request_id, true)),
                Some(other) => Err(Error::new(
                    Code::Conflict,
                    format!(
                        "operation `{operation_id}` was used for something else, on {}",
                        other.request_id
                    ),
                    "Repeat it exactly to retry it, or choose a new operation id.",
                )),
                None => {
                    let request = change(tx)?;
                    self.check_acceptable(tx, &request)?;
                    self.mailbox.put_request(
                        tx,
                        &request,
                        &format!("was accepted for {}", request.current.to),
                    )?;
                    tx.put(&Operation {
                        key,
                        source: from.to_string(),
                        digest,
                        request_id: request.request_id.clone(),
                    })?;
                    Ok((request.request_id, false))
                }
            })?;
        let queued = crash::point("request_queue").and_then(|()| {
            self.storage.write(|tx| {
                let request = find_request(tx, &request_id)?;
                self.mailbox.enqueue(tx, &request)?;
                self.request_views.request_summary(tx, &request)
            })
        });
        queued
            .map(|request| Accepted { request, replayed })
            .map_err(|error| {
                let hint = format!(
                    "{} Then repeat operation `{operation_id}`; nothing is done twice.",
                    error.hint
                );
                Error::new(
                    error.code,
                    format!("{request_id} is stored, but was not queued: {error}"),
                    hint,
                )
                .with("request_id", &request_id)
            })
    }

    fn check_acceptable(&self, store: &Store, request: &Request) -> Result<()> {
        self.routes.check_standing(store, request)?;
        let to = &request.current.to.recipient;
        self.routes.check_available(store, to)?;
        let open = store.live::<Request>(request.scope())?;
        if open
            .iter()
            .filter(|other| other.from == request.from && other.id() != request.id())
            .count()
            < MAX_OPEN
        {
            return Ok(());
        }
        let message = format!(
            "{} has {MAX_OPEN} unanswered requests to {to}, which is the most",
            request.from
        );
        let hint = "Wait for answers, or cancel some.";
        Err(Error::new(Code::LimitExceeded, message, hint))
    }
}
