//! Works through a conversation's queue, one message at a time.
//!
//! A message is marked as running before its executor starts, and the output is saved before
//! anything is made of it. So a running message is finished from its saved output or fails, and
//! never runs again unless the owner says so.

use std::fs;
use std::io::ErrorKind;

use loopx_api::{QueueReply, QueueReport, QueuedMessage, ReceiverInput, RunConversation};
use loopx_kernel::collaboration::{Body, Conversation, Message, MessageState, Request, prose};
use loopx_kernel::record::Record;
use loopx_kernel::{Code, ConversationId, Error, MessageId, RequestId, Result};
use loopx_providers::command::End;
use loopx_store::files::{self, Durability, Lock};
use loopx_store::{Store, Tx};

use super::input::{answer_in, collaborators_input, owners_input};
use super::mailbox::Mailbox;
use super::routes::{Routes, find_request};
use crate::backup::sent::SentLog;
use crate::commands::{Commands, Run, Runnable};
use crate::context::RequestContext;
use crate::crash;
use crate::registry::source::RegistrySource;
use crate::storage::Storage;

struct Queue<'a> {
    queues: &'a Queues<'a>,
    name: &'a ConversationId,
}

/// Carries out `conversation run`.
pub struct Queues<'a> {
    pub(crate) context: &'a RequestContext<'a>,
    pub(crate) registry: &'a RegistrySource<'a>,
    pub(crate) sent_log: &'a SentLog<'a>,
    pub(crate) storage: &'a Storage<'a>,
    pub(crate) commands: &'a Commands<'a>,
    pub(crate) mailbox: &'a Mailbox<'a>,
    pub(crate) routes: &'a Routes<'a>,
}

handles!(Queues: RunConversation => run_conversation);

impl Queues<'_> {
    /// Returns when nothing in the queue can go on.
    fn run_conversation(&self, request: RunConversation) -> Result<QueueReply> {
        let (conversation_id, retry) = (&request.conversation_id, request.retry.as_ref());
        let conversation: Conversation = self.storage.store()?.get(conversation_id)?;
        let (queue, scope) = (
            Queue {
                queues: self,
                name: conversation_id,
            },
            conversation.recipient().to_string(),
        );
        retry
            .map(|message_id| queue.retry(&scope, message_id))
            .transpose()?;
        self.storage.write(|tx| {
            tx.live(&scope)?
                .iter()
                .try_for_each(|request| self.mailbox.enqueue(tx, request).map(drop))
        })?;
        let mut report = QueueReport {
            conversation_id: conversation_id.clone(),
            ..QueueReport::default()
        };
        // Read the queue with its lock released, so that a message is not missed if its own runner
        // found the lock taken and left.
        while let Some(next) = queue.next(&scope, &mut report.held)? {
            let locks = self.context.local().0.join("conversations");
            let Some(_runner) = Lock::attempt(&locks.join(conversation_id.as_str()))? else {
                report.busy = true;
                break;
            };
            let _handling = Lock::wait(&self.mailbox.message_file(&next, "lock"))?;
            let message = queue.handle(&next)?;
            if !message.is_live() && queue.may_report(self.storage.store()?, &message)? {
                report.handled.push(QueuedMessage {
                    message_id: next,
                    state: message.state,
                    reason: message.fault,
                });
            }
            if self.context.envelope.cancellation.is_cancelled() {
                let hint = "Run it again to go on with the queue.";
                return Err(
                    Error::new(Code::Interrupted, "the queue was interrupted", hint)
                        .with("queue", report),
                );
            }
        }
        if !report.held.is_empty() {
            self.routes
                .resume_command(&queue.conversation(self.storage.store()?)?)
                .map_err(|error| error.with("queue", &report))?;
        }
        Ok(QueueReply { queue: report })
    }

    /// The messages that a runner left halfway, and that the next one would finish or fail.
    pub(crate) fn stopped_messages(&self, conversation: &Conversation) -> Result<Vec<Message>> {
        let (store, queue) = (
            self.storage.store()?,
            Queue {
                queues: self,
                name: &conversation.conversation_id,
            },
        );
        let mut stopped = Vec::new();
        for seen in store.live::<Message>(&conversation.recipient().to_string())? {
            let Some(_idle) = Lock::attempt(&self.mailbox.message_file(&seen.message_id, "lock"))?
            else {
                continue;
            };
            // Its lock is also free if it has just ended.
            let message: Message = store.get(&seen.message_id)?;
            if message.state == MessageState::Running
                && queue.reason_held(store, &message)?.is_none()
            {
                stopped.push(message);
            }
        }
        Ok(stopped)
    }
}

impl Queue<'_> {
    fn conversation(&self, store: &Store) -> Result<Conversation> {
        store.get(self.name)
    }

    fn retry(&self, scope: &str, message_id: &MessageId) -> Result<()> {
        self.queues
            .context
            .confirm("You are about to give the executor a message again.")?;
        self.queues.storage.write(|tx| {
            let message: Message = tx.get(message_id)?;
            if message.scope() != scope || message.state != MessageState::Failed {
                let why = format!("{message_id} is not a failed message of {scope}");
                return Err(Error::new(
                    Code::IllegalTransition,
                    why,
                    "`loopx conversation show` lists its messages.",
                ));
            }
            self.queues.mailbox.put_message(
                tx,
                message.moved(MessageState::Queued, None),
                "was queued again",
            )
        })
    }

    /// The first message that can go on. One that is held keeps its place and stops nothing behind
    /// it.
    fn next(&self, scope: &str, held: &mut Vec<QueuedMessage>) -> Result<Option<MessageId>> {
        self.queues.registry.reload()?;
        let store = self.queues.storage.store()?;
        let _snapshot = store.snapshot()?;
        held.clear();
        for message in store.live::<Message>(scope)? {
            let Some(hold) = self.reason_held(store, &message)? else {
                return Ok(Some(message.message_id));
            };
            if self.may_report(store, &message)? {
                held.push(QueuedMessage {
                    message_id: message.message_id,
                    state: message.state,
                    reason: Some(hold.with_hint()),
                });
            }
        }
        Ok(None)
    }

    fn may_report(&self, store: &Store, message: &Message) -> Result<bool> {
        Ok(
            match (self.queues.context.actor().agent_id(), message.request_id()) {
                (None, _) => true,
                (Some(_), None) => false,
                (Some(agent_id), Some(request_id)) => {
                    find_request(store, request_id)?.from.agent_id == *agent_id
                }
            },
        )
    }

    /// Why the message cannot go on, if it cannot. Checked before it runs and before it is
    /// published.
    fn reason_held(&self, store: &Store, message: &Message) -> Result<Option<Error>> {
        if let Some(request_id) = message.request_id() {
            let request = find_request(store, request_id)?;
            if Message::continuing(&request, message.queued_at).body != message.body {
                let why = format!(
                    "{} does not continue the current revision of {request_id}",
                    message.message_id
                );
                return Ok(Some(Error::new(
                    Code::Conflict,
                    why,
                    "Its sender can revise or cancel the request.",
                )));
            }
            if let Some(hold) = self.queues.routes.reason_held(store, &request)? {
                return Ok(Some(hold));
            }
        }
        let not_ready = self
            .queues
            .routes
            .resume_command(&self.conversation(store)?)
            .err();
        Ok(match (&message.body, message.state) {
            (Body::Owner { digest, .. }, MessageState::Queued) => {
                not_ready.or(self.queues.context.local().kept(digest).err())
            }
            (_, MessageState::Queued) => not_ready,
            _ => None,
        })
    }

    /// Does `work` in one transaction with the check, if the message is still in `state` and is not
    /// held.
    fn advance<T>(
        &self,
        (message_id, state): (&MessageId, MessageState),
        work: impl FnOnce(&Tx<'_>, Message) -> Result<T>,
    ) -> Result<Option<T>> {
        self.queues.storage.write(|tx| {
            let message: Message = tx.get(message_id)?;
            let clear = message.state == state && self.reason_held(tx, &message)?.is_none();
            clear.then(|| work(tx, message)).transpose()
        })
    }

    fn handle(&self, message_id: &MessageId) -> Result<Message> {
        let started = self.advance((message_id, MessageState::Queued), |tx, message| {
            self.start(tx, message)
        })?;
        if let Some((command, input, request_id)) = started {
            self.execute(message_id, &command, &input, request_id.as_ref())?;
        }
        self.advance((message_id, MessageState::Running), |tx, message| {
            self.finish(tx, message)
        })?;
        self.queues.storage.store()?.get(message_id)
    }

    fn start(
        &self,
        tx: &Tx<'_>,
        message: Message,
    ) -> Result<(Runnable, ReceiverInput, Option<RequestId>)> {
        let (conversation, request_id) = (self.conversation(tx)?, message.request_id().cloned());
        let input = match &message.body {
            Body::Owner { digest, .. } => {
                let text = String::from_utf8_lossy(&self.queues.context.local().kept(digest)?)
                    .into_owned();
                owners_input(&message.message_id, text)
            }
            Body::Collaborator { request_id, .. } => {
                collaborators_input(&find_request(tx, request_id)?)
            }
        };
        let earlier_output = self
            .queues
            .mailbox
            .message_file(&message.message_id, "stdout");
        if let Err(cause) = fs::remove_file(&earlier_output)
            && cause.kind() != ErrorKind::NotFound
        {
            return Err(Error::io("remove", &earlier_output, cause));
        }
        self.queues.sent_log.log_sent_message(tx, &message)?;
        self.queues.mailbox.put_message(
            tx,
            message.moved(MessageState::Running, None),
            "went to the executor",
        )?;
        Ok((
            self.queues.routes.resume_command(&conversation)?,
            ReceiverInput {
                thread_id: Some(conversation.binding.thread_id),
                ..input
            },
            request_id,
        ))
    }

    /// Saves the executor's output, or fails the message.
    fn execute(
        &self,
        id: &MessageId,
        command: &Runnable,
        input: &ReceiverInput,
        request_id: Option<&RequestId>,
    ) -> Result<()> {
        let store = self.queues.storage.store()?;
        let log = self.queues.mailbox.message_file(id, "executor.log");
        let stdin = serde_json::to_string(input).map_err(Error::internal)? + "\n";
        let cancelled = || {
            let request =
                request_id.and_then(|request_id| store.find::<Request>(request_id).ok()?);
            request.is_some_and(|request| request.cancelled_at.is_some())
        };
        // The executor gets its own agent id, so that it can act as neither the owner nor the
        // sender.
        let agent_id = format!("conversation.{}", self.name).into();
        let mut stdout = Vec::new();
        let run = Run {
            agent_id: &agent_id,
            env: &[],
            stdin: stdin.as_bytes(),
            stdout: Some(&mut |chunk| stdout.extend_from_slice(chunk)),
            log: &log,
            cancelled: &cancelled,
        };
        // The thread is the owner's own and belongs to no goal, so no scope could admit its work.
        let ran =
            self.queues
                .commands
                .run_in_place(command, run, &self.queues.context.location.root);
        let ran = ran.map(|completed| completed.finished);
        crash::point("conversation_executed")?;
        let fault = match ran {
            Ok(finished) if finished.end == End::Exited(0) => {
                let stdout = self
                    .queues
                    .registry
                    .credentials()
                    .secrets
                    .redact_bytes(&stdout);
                return files::replace(
                    &self.queues.mailbox.message_file(id, "stdout"),
                    &stdout,
                    Durability::Synced,
                );
            }
            Ok(finished) => format!(
                "the executor {}; see {}",
                finished.end,
                self.queues.context.location.show(&log)
            ),
            Err(error) => format!(
                "the executor did not start: {}",
                prose::scrubbed(&error.message)
            ),
        };
        self.queues
            .storage
            .write(|tx| match tx.get::<Message>(id)? {
                message if message.is_live() => {
                    self.queues.mailbox.fail_message(tx, message, fault)
                }
                _ => Ok(()),
            })
    }

    /// Publishes the saved output.
    fn finish(&self, tx: &Tx<'_>, mut message: Message) -> Result<()> {
        let path = self
            .queues
            .mailbox
            .message_file(&message.message_id, "stdout");
        let stdout = match fs::read(&path) {
            Ok(stdout) => stdout,
            Err(cause) if cause.kind() == ErrorKind::NotFound => {
                let fault = "loopx was stopped while the executor ran, so the thread may have had \
                             the input";
                return self.queues.mailbox.fail_message(tx, message, fault.into());
            }
            Err(cause) => return Err(Error::io("read", &path, cause)),
        };
        crash::point("conversation_publish")?;
        match &mut message.body {
            Body::Owner { reply, .. } => {
                *reply = Some(prose::scrubbed(&String::from_utf8_lossy(&stdout)));
                self.queues.mailbox.put_message(
                    tx,
                    message.moved(MessageState::Done, None),
                    "was answered",
                )
            }
            Body::Collaborator {
                request_id,
                revision,
                ..
            } => match answer_in(&stdout) {
                Ok(answer) => self.queues.mailbox.publish(
                    tx,
                    &mut find_request(tx, request_id)?,
                    *revision,
                    answer,
                ),
                Err(why) => {
                    let saved = self.queues.context.location.show(&path);
                    self.queues.mailbox.fail_message(
                        tx,
                        message,
                        format!("the executor's answer is not usable: {why}; see {saved}"),
                    )
                }
            },
        }
    }
}
