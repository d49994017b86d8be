//! Binding conversations, and the owner's own messages to them.

use loopx_api::{
    AddConversation, ConversationDetail, ConversationList, ConversationReply, ListConversations,
    MessageReply, MessageView, SayToConversation, ShowConversation, ShownConversation,
};
use loopx_kernel::collaboration::{
    Binding, Body, Conversation, Message, MessageState, Outstanding, prose,
};
use loopx_kernel::names::{check_id, not_found};
use loopx_kernel::record::Record;
use loopx_kernel::{Code, Error, Result, safety};
use loopx_store::Tx;

use super::mailbox::Mailbox;
use super::unattended::{awaiting_run, failure, retry_command};
use super::views::RequestViews;
use crate::context::RequestContext;
use crate::registry::source::RegistrySource;
use crate::storage::Storage;

/// Leaves room in an agent id for the name under which the executor runs.
const MAX_NAME: usize = 64;

fn message_view(message: Message) -> MessageView {
    let waiting = (message.state == MessageState::Queued).then(|| awaiting_run(message.scope()));
    let reason = failure(&message).or(waiting);
    let Message {
        message_id,
        body,
        state,
        queued_at,
        ..
    } = message;
    let (role, text, reply) = match body {
        Body::Owner { text, reply, .. } => ("owner", Some(text), reply),
        Body::Collaborator { .. } => ("collaborator", None, None),
    };
    MessageView {
        message_id,
        role,
        state,
        queued_at,
        text,
        reply,
        reason,
    }
}

/// Adds, lists and shows conversations, and queues messages to them.
pub struct Conversations<'a> {
    pub(crate) context: &'a RequestContext<'a>,
    pub(crate) registry: &'a RegistrySource<'a>,
    pub(crate) storage: &'a Storage<'a>,
    pub(crate) mailbox: &'a Mailbox<'a>,
    pub(crate) request_views: &'a RequestViews<'a>,
}

handles!(Conversations: AddConversation => add, ListConversations => list, SayToConversation => say,
    ShowConversation => show);

impl Conversations<'_> {
    fn add(&self, request: AddConversation) -> Result<ConversationReply> {
        let AddConversation {
            conversation_id: name,
            thread_id,
            executor,
            topic,
            rebind,
        } = &request;
        check_id("conversation id", name)?;
        let terms = format!(
            "You are about to bind conversation `{name}` to thread {thread_id} and executor \
             `{executor}`."
        );
        self.context.confirm(&terms)?;
        safety::token("conversation id", name, MAX_NAME)?;
        let topic = topic
            .as_ref()
            .map(|topic| self.registry.public_text("topic", topic, 200))
            .transpose()?;
        self.storage.write(|tx| {
            let executors = &self.registry.current()?.executors;
            let entry = executors
                .get(executor)
                .ok_or_else(|| not_found("executor", executor, executors.keys()))?;
            let binding = Binding::new(thread_id, executor, entry)?;
            let old = tx.find::<Conversation>(name)?;
            let (version, bound_at) = match &old {
                None => (1, self.context.now()),
                Some(old) if old.binding == binding => (old.version, old.bound_at),
                Some(old) if *rebind => (old.version.saturating_add(1), self.context.now()),
                Some(_) => {
                    let message = format!("conversation `{name}` has another thread or executor");
                    let hint = "Add --rebind to replace them. It gets a new address, which no \
                                earlier grant covers.";
                    return Err(Error::new(Code::Conflict, message, hint));
                }
            };
            let topic = topic
                .or_else(|| Some(old.as_ref()?.topic.clone()))
                .unwrap_or_default();
            let conversation = Conversation {
                conversation_id: name.clone(),
                topic,
                binding,
                version,
                bound_at,
            };
            conversation.check_thread_unused(&tx.live(Conversation::SCOPE)?)?;
            if old.as_ref() != Some(&conversation) {
                tx.put(&conversation)?;
                let summary = format!(
                    "{} is bound to executor `{executor}`",
                    conversation.address()
                );
                tx.log(&self.context.entry(None, "conversation", summary))?;
            }
            if old.is_some_and(|old| old.version != version) {
                self.fail_owners_messages(tx, &conversation)?;
            }
            Ok(ConversationReply {
                conversation: self.request_views.conversation_view(tx, &conversation)?,
            })
        })
    }

    /// Fails the owner's queued messages, which were meant for the earlier binding. Requests are
    /// held anyway, since their address names that binding.
    fn fail_owners_messages(&self, tx: &Tx<'_>, conversation: &Conversation) -> Result<()> {
        let (scope, address) = (conversation.recipient().to_string(), conversation.address());
        for message in tx.live::<Message>(&scope)? {
            if message.state == MessageState::Queued && message.request_id().is_none() {
                let id = &message.message_id;
                let retry = retry_command(&scope, &message.message_id);
                self.context.warn(format!(
                    "{id} was queued for the earlier binding, and is not sent. `{retry}` sends it \
                     to {address}."
                ));
                self.mailbox.fail_message(
                    tx,
                    message,
                    "the conversation was bound anew before it was sent".into(),
                )?;
            }
        }
        Ok(())
    }

    fn list(&self, _: ListConversations) -> Result<ConversationList> {
        self.storage.require_registry()?;
        let store = self.storage.store()?;
        let all = store.live(Conversation::SCOPE)?;
        let views = all
            .iter()
            .map(|conversation| self.request_views.conversation_view(store, conversation));
        Ok(ConversationList {
            conversations: views.collect::<Result<_>>()?,
        })
    }

    /// Queues the owner's message, and removes their failed ones from the owner's actions.
    fn say(&self, request: SayToConversation) -> Result<MessageReply> {
        let SayToConversation {
            conversation_id,
            text,
        } = &request;
        let conversation: Conversation = self.storage.store()?.get(conversation_id)?;
        let terms = format!(
            "You are about to tell `{conversation_id}`, as the owner: {}",
            safety::clip(text, 500)
        );
        self.context.confirm(&terms)?;
        prose::check_length("text", text)?;
        let digest = self.context.local().keep(text.as_bytes())?;
        let text = prose::scrubbed(&self.registry.credentials().secrets.redact(text));
        let body = Body::Owner {
            text,
            digest,
            reply: None,
        };
        self.storage.write(|tx| {
            let scope = conversation.recipient().to_string();
            for mut failed in tx.live::<Outstanding>(&scope)? {
                self.context.warn(format!(
                    "{} failed earlier. `{}` sends it again.",
                    failed.id,
                    retry_command(&scope, &failed.id)
                ));
                failed.settled = true;
                tx.put(&failed)?;
            }
            let message = Message::new(
                tx.new_id("message")?,
                &conversation.recipient(),
                body,
                self.context.now(),
            );
            tx.put(&message)?;
            let summary = format!(
                "{} was queued for {}",
                message.message_id,
                conversation.recipient()
            );
            tx.log(&self.context.entry(None, "conversation", summary))?;
            Ok(MessageReply {
                message: message_view(message),
                conversation_id: conversation_id.clone(),
            })
        })
    }

    fn show(&self, request: ShowConversation) -> Result<ShownConversation> {
        let newest = request.limit;
        let Some(conversation_id) = &request.conversation_id else {
            self.context
                .confirm("You are about to read every request.")?;
            return self
                .request_views
                .collaboration(newest)
                .map(ShownConversation::All);
        };
        self.context
            .confirm("You are about to read a private conversation.")?;
        let store = self.storage.store()?;
        let _snapshot = store.snapshot()?;
        let conversation: Conversation = store.get(conversation_id)?;
        let messages = store.newest::<Message>(&conversation.recipient().to_string(), 0, newest)?;
        Ok(ShownConversation::One(Box::new(ConversationDetail {
            recipient: self.request_views.recipient_view(
                store,
                &conversation.recipient(),
                newest,
            )?,
            thread_id: conversation.binding.thread_id,
            messages: messages.into_iter().rev().map(message_view).collect(),
        })))
    }
}
