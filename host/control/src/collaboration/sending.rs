//! The sender's side: discovering, asking, correcting and cancelling.

use loopx_kernel::collaboration::{
    Address, Conversation, Member, Message, MessageState, Operation, Outstanding, Request,
    Revision, SourceGrant, prose,
};
use loopx_kernel::names::check_id;
use loopx_kernel::record::Record;
use loopx_kernel::{Code, Error, Result, digest};
use loopx_store::{Store, Tx};
use serde::Serialize;

use super::RequestSummary;
use super::routes::{find_request, not_yours};
use crate::{Project, crash};

const MAX_PURPOSE: usize = 200;
/// Unanswered requests from one source to one recipient.
const MAX_OPEN: usize = 20;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Destination {
    pub address: Address,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub topic: String,
    pub available: bool,
    /// Whether the owner has granted the caller this address.
    pub granted: bool,
}

#[derive(Serialize)]
pub struct NewRequest<'a> {
    pub to: &'a str,
    pub purpose: &'a str,
    pub brief: &'a str,
    /// A request that the caller received and is working on.
    pub parent_request_id: Option<&'a str>,
}

/// What is not given stays as it was.
#[derive(Serialize)]
pub struct Correction<'a> {
    pub request_id: &'a str,
    pub to: Option<&'a str>,
    pub purpose: Option<&'a str>,
    pub brief: Option<&'a str>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Accepted {
    pub request: RequestSummary,
    /// True when the operation had been accepted before.
    pub replayed: bool,
}

impl Project {
    /// Grants nothing and writes nothing.
    pub fn discover(&self, goal_id: Option<&str>) -> Result<Vec<Destination>> {
        let (me, store, registry) = (self.member(goal_id)?, self.store()?, self.registry()?);
        let conversations = store
            .live::<Conversation>(Conversation::SCOPE)?
            .into_iter()
            .map(|conversation| {
                (
                    conversation.address(),
                    self.resuming(&conversation).is_ok(),
                    conversation.topic,
                )
            });
        let agents = Member::all(&registry)
            .filter(|other| *other != me)
            .map(|other| (other.address(), true, String::new()));
        let destination = |(address, available, topic): (Address, bool, String)| {
            let grant = store.find(&SourceGrant::key(&me, &address.recipient))?;
            let granted =
                grant.is_some_and(|grant: SourceGrant| grant.is_live() && grant.to == address);
            Ok(Destination {
                address,
                topic,
                available,
                granted,
            })
        };
        conversations.chain(agents).map(destination).collect()
    }

    pub fn send_request(
        &self,
        goal_id: Option<&str>,
        operation_id: &str,
        new: &NewRequest<'_>,
    ) -> Result<Accepted> {
        let (from, to): (_, Address) = (self.member(goal_id)?, new.to.parse()?);
        self.credentials().secrets.check("brief", new.brief)?;
        let (purpose, brief) = (
            self.public_text("purpose", new.purpose, MAX_PURPOSE)?,
            prose::checked("brief", new.brief)?,
        );
        self.operate(&from, operation_id, new, |tx| {
            if let Some(parent) = new.parent_request_id
                && find_request(tx, parent)?.current.to != from.address()
            {
                return Err(not_yours(parent));
            }
            let first = Revision::new(1, to, purpose, brief, self.now());
            Ok(Request::new(
                tx.new_id("request")?,
                from.clone(),
                new.parent_request_id.map(Into::into),
                first,
            ))
        })
    }

    pub fn revise_request(
        &self,
        goal_id: Option<&str>,
        operation_id: &str,
        new: &Correction<'_>,
    ) -> Result<Accepted> {
        let from = self.sent(self.store()?, goal_id, new.request_id)?.from;
        let to = new.to.map(str::parse).transpose()?;
        self.credentials()
            .secrets
            .check("brief", new.brief.unwrap_or_default())?;
        let purpose = new
            .purpose
            .map(|purpose| self.public_text("purpose", purpose, MAX_PURPOSE))
            .transpose()?;
        let brief = new
            .brief
            .map(|brief| prose::checked("brief", brief))
            .transpose()?;
        self.operate(&from, operation_id, new, |tx| {
            let mut request = find_request(tx, new.request_id)?;
            close_continuation(tx, &request, MessageState::Superseded)?;
            request.revise(to, purpose, brief, self.now())?;
            Ok(request)
        })
    }

    /// Needs no grant. An executor that is at work on any of its revisions is interrupted.
    pub fn cancel_request(
        &self,
        goal_id: Option<&str>,
        request_id: &str,
    ) -> Result<RequestSummary> {
        self.write(|tx| {
            let mut request = self.sent(tx, goal_id, request_id)?;
            if request.cancelled_at.is_none() {
                request.cancel(self.now())?;
                close_continuation(tx, &request, MessageState::Cancelled)?;
                self.put_request(tx, &request, "was cancelled")?;
            }
            self.request_summary(tx, &request)
        })
    }

    fn sent(&self, store: &Store, goal_id: Option<&str>, request_id: &str) -> Result<Request> {
        let request = find_request(store, request_id)?;
        if self.is_caller(&request.from, goal_id)? {
            Ok(request)
        } else {
            Err(not_yours(request_id))
        }
    }

    /// Stores what `change` makes together with its operation id, unless that is stored already; then queues it.
    fn operate(
        &self,
        from: &Member,
        operation_id: &str,
        arguments: &impl Serialize,
        change: impl FnOnce(&Tx<'_>) -> Result<Request>,
    ) -> Result<Accepted> {
        check_id("operation id", operation_id)?;
        let (key, digest) = (
            digest::of_json(&(from, operation_id)),
            digest::of_json(arguments),
        );
        let (request_id, replayed) = self.write(|tx| match tx.find::<Operation>(&key)? {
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
                self.put_request(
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
            self.write(|tx| {
                let request = find_request(tx, &request_id)?;
                self.enqueue(tx, &request)?;
                self.request_summary(tx, &request)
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
        self.check_standing(store, request)?;
        let to = &request.current.to.recipient;
        self.check_available(store, to)?;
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
        Err(Error::new(
            Code::LimitExceeded,
            message,
            "Wait for answers, or cancel some.",
        ))
    }

    /// The current revision's continuation, which is queued now if it never was. None if it needs none.
    pub(super) fn enqueue(&self, tx: &Tx<'_>, request: &Request) -> Result<Option<Message>> {
        match tx.find(&request.message_id())? {
            None if request.is_live() => {
                let message = Message::continuing(request, self.now());
                tx.put(&message).map(|()| Some(message))
            }
            known => Ok(known),
        }
    }

    /// The journal is open to every agent, so it gets ids and no words.
    pub(super) fn put_request(&self, tx: &Tx<'_>, request: &Request, happened: &str) -> Result<()> {
        tx.put(request)?;
        tx.put(&Outstanding::request(request))?;
        let summary = format!(
            "revision {} of {} {happened}",
            request.current.number, request.request_id
        );
        tx.log(&self.entry(Some(&request.from.goal_id), "request", summary))
            .map(drop)
    }
}

/// Takes the current revision's continuation out of the queue, unless it is done.
pub(super) fn close_continuation(
    tx: &Tx<'_>,
    request: &Request,
    state: MessageState,
) -> Result<()> {
    let open = tx
        .find::<Message>(&request.message_id())?
        .filter(|message| message.state != MessageState::Done);
    open.map_or(Ok(()), |message| tx.put(&message.moved(state, None)))
}
