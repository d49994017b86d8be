//! Stores requests and messages, each with its journal entry.

use std::path::PathBuf;

use loopx_kernel::collaboration::{
    Conclusion, Decision, Message, MessageState, Outstanding, Request,
};
use loopx_kernel::names::name_of;
use loopx_kernel::record::Record;
use loopx_kernel::{MessageId, Result};
use loopx_store::Tx;
use loopx_store::files::Lock;
use loopx_store::restore::MESSAGES;

use crate::context::RequestContext;

/// Takes the current revision's message out of the queue, unless it is done.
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

/// Writes requests and messages.
pub struct Mailbox<'a> {
    pub(crate) context: &'a RequestContext<'a>,
}

impl Mailbox<'_> {
    /// The message for the request's current revision, which is queued now if it never was. None if
    /// the request needs none.
    pub(super) fn enqueue(&self, tx: &Tx<'_>, request: &Request) -> Result<Option<Message>> {
        match tx.find(&request.message_id())? {
            None if request.is_live() => {
                let message = Message::continuing(request, self.context.now());
                tx.put(&message).map(|()| Some(message))
            }
            known => Ok(known),
        }
    }

    /// Stores a request. Every agent can read the journal, so the entry has ids and no text.
    pub(super) fn put_request(&self, tx: &Tx<'_>, request: &Request, happened: &str) -> Result<()> {
        tx.put(request)?;
        tx.put(&Outstanding::request(request))?;
        let summary = format!(
            "revision {} of {} {happened}",
            request.current.number, request.request_id
        );
        let entry = self
            .context
            .entry(Some(&request.from.goal_id), "request", summary);
        tx.log(&entry).map(drop)
    }

    /// Stores the answer. The caller must have checked the request's route in this transaction.
    pub(super) fn publish(
        &self,
        tx: &Tx<'_>,
        request: &mut Request,
        revision: u32,
        (decision, text): (Decision, String),
    ) -> Result<()> {
        request.conclude(
            revision,
            Conclusion {
                decision,
                text,
                concluded_at: self.context.now(),
            },
        )?;
        close_continuation(tx, request, MessageState::Done)?;
        self.put_request(
            tx,
            request,
            &format!("was answered: {}", name_of(&decision)),
        )
    }

    /// Whether a process holds the message's lock. False if its runner died.
    pub(super) fn is_being_handled(&self, message: &Message) -> bool {
        !matches!(
            Lock::attempt(&self.message_file(&message.message_id, "lock")),
            Ok(Some(_))
        )
    }

    pub(super) fn fail_message(&self, tx: &Tx<'_>, message: Message, fault: String) -> Result<()> {
        let happened = format!("failed: {fault}");
        self.put_message(
            tx,
            message.moved(MessageState::Failed, Some(fault)),
            &happened,
        )
    }

    pub(super) fn put_message(&self, tx: &Tx<'_>, message: Message, happened: &str) -> Result<()> {
        tx.put(&message)?;
        if message.request_id().is_none() {
            tx.put(&Outstanding::owners_message(&message))?;
        }
        let summary = format!("{} for {} {happened}", message.message_id, message.scope());
        tx.log(&self.context.entry(None, "conversation", summary))
            .map(drop)
    }

    /// A message's local file. It is not among the turns' files, since a turn can have any id.
    pub(super) fn message_file(&self, message_id: &MessageId, name: &str) -> PathBuf {
        self.context
            .location
            .folder()
            .join(MESSAGES)
            .join(message_id.as_str())
            .join(name)
    }
}
