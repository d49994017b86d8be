//! Binding conversations, and the owner's own messages to them.

use loopx_kernel::collaboration::{
    Binding, Body, Conversation, Message, MessageState, Outstanding, prose,
};
use loopx_kernel::names::{check_id, not_found};
use loopx_kernel::record::Record;
use loopx_kernel::{Code, Error, Result, Time, safety};
use loopx_store::Tx;
use serde::Serialize;

use super::unattended::{awaiting_run, failure, retry_command};
use super::{ConversationView, RecipientView};
use crate::Project;
use crate::checks::Runnable;

/// Leaves room in an agent id for the name under which the executor runs.
const MAX_NAME: usize = 64;

pub struct ConversationSpec<'a> {
    pub conversation_id: &'a str,
    pub thread_id: &'a str,
    pub executor: &'a str,
    pub topic: Option<&'a str>,
    /// Allows a new binding for an existing conversation.
    pub rebind: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct ConversationDetail {
    #[serde(flatten)]
    pub recipient: RecipientView,
    pub thread_id: String,
    /// The end of its queue, oldest first.
    pub messages: Vec<MessageView>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct MessageView {
    pub message_id: String,
    /// `owner` or `collaborator`.
    pub role: &'static str,
    pub state: MessageState,
    pub queued_at: Time,
    /// The owner's words. A collaborator's are with its request.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub text: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reply: Option<String>,
    /// Why it waits or has failed, and what to do.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}

impl From<Message> for MessageView {
    fn from(message: Message) -> Self {
        let waiting =
            (message.state == MessageState::Queued).then(|| awaiting_run(message.scope()));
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
        Self {
            message_id,
            role,
            state,
            queued_at,
            text,
            reply,
            reason,
        }
    }
}

impl Project {
    pub fn add_conversation(&self, spec: &ConversationSpec<'_>) -> Result<ConversationView> {
        let ConversationSpec {
            conversation_id: name,
            thread_id,
            executor,
            ..
        } = *spec;
        check_id("conversation id", name)?;
        let what = format!(
            "You are about to bind conversation `{name}` to thread {thread_id} and executor `{executor}`."
        );
        self.owner("conversation add", &what)?;
        safety::token("conversation id", name, MAX_NAME)?;
        let topic = spec
            .topic
            .map(|topic| self.public_text("topic", topic, 200))
            .transpose()?;
        self.write(|tx| {
            let executors = &self.registry()?.executors;
            let entry = executors.get(executor).ok_or_else(|| not_found("executor", executor, executors.keys()))?;
            let (binding, old) = (Binding::new(thread_id, executor, entry)?, tx.find::<Conversation>(name)?);
            let (version, bound_at) = match &old {
                None => (1, self.now()),
                Some(old) if old.binding == binding => (old.version, old.bound_at),
                Some(old) if spec.rebind => (old.version.saturating_add(1), self.now()),
                Some(_) => {
                    let message = format!("conversation `{name}` has another thread or executor");
                    let hint = "Add --rebind to replace them. It gets a new address, which no earlier grant covers.";
                    return Err(Error::new(Code::Conflict, message, hint));
                }
            };
            let topic = topic.or_else(|| Some(old.as_ref()?.topic.clone())).unwrap_or_default();
            let conversation = Conversation { conversation_id: name.into(), topic, binding, version, bound_at };
            conversation.check_sole_owner(&tx.live(Conversation::SCOPE)?)?;
            if old.as_ref() != Some(&conversation) {
                tx.put(&conversation)?;
                let summary = format!("{} is bound to executor `{executor}`", conversation.address());
                tx.log(&self.entry(None, "conversation", summary))?;
            }
            if old.is_some_and(|old| old.version != version) {
                self.fail_owners_messages(tx, &conversation)?;
            }
            self.conversation_view(tx, &conversation)
        })
    }

    /// They were written for the earlier binding. A request needs no such care, as its address holds it.
    fn fail_owners_messages(&self, tx: &Tx<'_>, conversation: &Conversation) -> Result<()> {
        let (scope, address) = (conversation.recipient().to_string(), conversation.address());
        for message in tx.live::<Message>(&scope)? {
            if message.state == MessageState::Queued && message.request_id().is_none() {
                let (id, retry) = (
                    &message.message_id,
                    retry_command(&scope, &message.message_id),
                );
                self.warn(format!(
                    "{id} was queued for the earlier binding, and is not sent. `{retry}` sends it to {address}."
                ));
                self.fail_message(
                    tx,
                    message,
                    "the conversation was bound anew before it was sent".into(),
                )?;
            }
        }
        Ok(())
    }

    pub fn list_conversations(&self) -> Result<Vec<ConversationView>> {
        self.require_registry()?;
        let store = self.store()?;
        store
            .live(Conversation::SCOPE)?
            .iter()
            .map(|conversation| self.conversation_view(store, conversation))
            .collect()
    }

    /// Queues the owner's message behind whatever waits already. Their failed ones then leave the owner's actions.
    pub fn say(&self, conversation_id: &str, text: &str) -> Result<MessageView> {
        let conversation: Conversation = self.store()?.get("conversation", conversation_id)?;
        let what = format!(
            "You are about to tell `{conversation_id}`, as the owner: {}",
            safety::clip(text, 500)
        );
        self.owner("conversation say", &what)?;
        prose::check_length("text", text)?;
        let digest = self.local().keep(text.as_bytes())?;
        let text = prose::scrubbed(&self.credentials().secrets.redact(text));
        let body = Body::Owner {
            text,
            digest,
            reply: None,
        };
        self.write(|tx| {
            let scope = conversation.recipient().to_string();
            for mut failed in tx.live::<Outstanding>(&scope)? {
                self.warn(format!(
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
                self.now(),
            );
            tx.put(&message)?;
            let summary = format!(
                "{} was queued for {}",
                message.message_id,
                conversation.recipient()
            );
            tx.log(&self.entry(None, "conversation", summary))?;
            Ok(message.into())
        })
    }

    /// With its `newest` messages and requests.
    pub fn show_conversation(
        &self,
        conversation_id: &str,
        newest: usize,
    ) -> Result<ConversationDetail> {
        self.owner(
            "conversation show",
            "You are about to read a private conversation.",
        )?;
        let store = self.store()?;
        let _snapshot = store.snapshot()?;
        let conversation: Conversation = store.get("conversation", conversation_id)?;
        let messages = store.newest::<Message>(&conversation.recipient().to_string(), 0, newest)?;
        Ok(ConversationDetail {
            recipient: self.recipient_view(store, &conversation.recipient(), newest)?,
            thread_id: conversation.binding.thread_id,
            messages: messages.into_iter().rev().map(Into::into).collect(),
        })
    }

    /// The command that resumes the conversation's thread, if its binding holds and the owner has installed it.
    pub(super) fn resuming(&self, conversation: &Conversation) -> Result<Runnable> {
        conversation.check_bound(&*self.registry()?)?;
        let entry = self.ready_executor(&conversation.binding.executor)?;
        Ok(Runnable {
            argv: conversation.binding.argv(&entry),
            ..entry.into()
        })
    }
}
