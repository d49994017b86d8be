//! Finds waiting and failed messages, and the command for each.

use loopx_api::OwnerAction;
use loopx_kernel::collaboration::{Conversation, Message, MessageState, Outstanding, Request};
use loopx_kernel::record::Record;
use loopx_kernel::{ConversationId, GoalId, Result};
use loopx_store::Store;

use super::mailbox::Mailbox;
use super::routes::Routes;
use crate::storage::Storage;

/// `scope` is the conversation as a recipient.
pub(super) fn run_command(scope: &str) -> String {
    format!(
        "loopx conversation run --conversation-id {}",
        scope.trim_start_matches("conversation:")
    )
}

pub(super) fn retry_command(scope: &str, message_id: &str) -> String {
    format!("{} --retry {message_id}", run_command(scope))
}

pub(super) fn awaiting_run(scope: &str) -> String {
    format!(
        "it waits for a worker, or until someone runs `{}`.",
        run_command(scope)
    )
}

/// Why the message failed, and how to send it again.
pub(super) fn failure(message: &Message) -> Option<String> {
    let fault = message.fault.as_ref()?;
    let retry = retry_command(message.scope(), &message.message_id);
    let revise = message.request_id().map_or(String::new(), |id| {
        format!(", or its sender `loopx inbox revise --request-id {id} --operation-id NEW`")
    });
    Some(format!(
        "{fault}. To send it again, the owner runs `{retry}`{revise}."
    ))
}

/// Finds the queues that need someone to act.
pub struct UnattendedQueues<'a> {
    pub(crate) storage: &'a Storage<'a>,
    pub(crate) mailbox: &'a Mailbox<'a>,
    pub(crate) routes: &'a Routes<'a>,
}

impl UnattendedQueues<'_> {
    /// The owner's actions for this goal's requests and the owner's own messages. Agents see them,
    /// so they hold only ids.
    pub(crate) fn conversation_actions(&self, goal_id: &GoalId) -> Result<Vec<OwnerAction>> {
        let (store, mut actions) = (self.storage.store()?, Vec::new());
        for conversation in store.live::<Conversation>(Conversation::SCOPE)? {
            let scope = conversation.recipient().to_string();
            let (failed, is_unattended) = self.backlog(store, &scope, goal_id)?;
            actions.extend(failed.iter().map(|id| {
                OwnerAction::new(
                    format!("Send {id} to {scope} again: it failed."),
                    retry_command(&scope, id),
                )
            }));
            actions.extend(is_unattended.then(|| {
                OwnerAction::new(
                    format!("Run the queue of {scope}: messages wait in it."),
                    run_command(&scope),
                )
            }));
        }
        Ok(actions)
    }

    /// The conversations with a message to handle, or a request that has none yet.
    pub(crate) fn queues_with_work(&self) -> Result<Vec<ConversationId>> {
        let (store, mut found) = (self.storage.store()?, Vec::new());
        for conversation in store.live::<Conversation>(Conversation::SCOPE)? {
            let scope = conversation.recipient().to_string();
            let mut has_work = !store.live::<Message>(&scope)?.is_empty();
            for request in store.live::<Request>(&scope)? {
                has_work = has_work || store.find::<Message>(&request.message_id())?.is_none();
            }
            found.extend(has_work.then_some(conversation.conversation_id));
        }
        Ok(found)
    }

    /// The failed messages, and whether others wait with nobody running the queue.
    fn backlog(&self, store: &Store, scope: &str, goal_id: &GoalId) -> Result<(Vec<String>, bool)> {
        let queue = store.live::<Message>(scope)?;
        let mut failed: Vec<String> = store
            .live(scope)?
            .into_iter()
            .map(|Outstanding { id, .. }| id)
            .collect();
        let mut waits = queue.iter().any(|message| message.request_id().is_none());
        for request in store.live::<Request>(scope)? {
            if request.from.goal_id == *goal_id
                && self.routes.reason_held(store, &request)?.is_none()
            {
                match store.find::<Message>(&request.message_id())? {
                    Some(Message {
                        state: MessageState::Failed,
                        message_id,
                        ..
                    }) => failed.push(message_id.to_string()),
                    _ => waits = true,
                }
            }
        }
        // Probe the messages' locks: probing the queue's could make a runner think that it is busy.
        let is_being_run = |message: &Message| {
            message.state == MessageState::Running && self.mailbox.is_being_handled(message)
        };
        Ok((failed, waits && !queue.iter().any(is_being_run)))
    }
}
