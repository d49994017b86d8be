//! Works through a conversation's queue, one message at a time.
//!
//! A message is marked as running before its executor starts, and the output is saved before anything is made of it.
//! So a running message is finished from its saved output or fails, and never runs again unless the owner says so.

use std::fs;
use std::io::ErrorKind;
use std::path::PathBuf;

use loopx_kernel::collaboration::{
    Body, Conversation, Message, MessageState, Outstanding, Request, prose,
};
use loopx_kernel::record::Record;
use loopx_kernel::{Code, Error, Result};
use loopx_providers::command::End;
use loopx_store::files::{self, Durability, Lock};
use loopx_store::restore::MESSAGES;
use loopx_store::{Store, Tx};
use serde::Serialize;

use super::ReceiverInput;
use super::input::answer_in;
use super::routes::find_request;
use super::views::in_words;
use crate::checks::{Run, Runnable};
use crate::{Project, crash, os};

/// Anyone may run a queue, so this holds none of what was said, and for an agent only its own requests.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct QueueReport {
    pub conversation_id: String,
    pub handled: Vec<Handled>,
    /// What stays in the queue, and why.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub held: Vec<Handled>,
    /// Another process is running the queue, and will go on to its end.
    pub busy: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Handled {
    pub message_id: String,
    pub state: MessageState,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}

struct Queue<'a> {
    project: &'a Project,
    name: &'a str,
}

impl QueueReport {
    /// A failed message is an error that carries the report.
    fn or_failure(self) -> Result<Self> {
        let Some(failed) = self
            .handled
            .iter()
            .find(|handled| handled.state == MessageState::Failed)
        else {
            return Ok(self);
        };
        let Handled {
            message_id, reason, ..
        } = failed;
        let hint = format!(
            "Nothing is lost. The owner can add `--retry {message_id}` to call the executor again, and a request's sender can use `loopx inbox revise`."
        );
        let message = format!(
            "{message_id} failed: {}",
            reason.as_deref().unwrap_or_default()
        );
        Err(Error::new(Code::TurnFailed, message, hint).with("queue", self))
    }
}

impl Project {
    /// Returns when nothing in the queue can go on. `retry` names a failed message to queue again first.
    pub fn run_conversation(
        &self,
        conversation_id: &str,
        retry: Option<&str>,
    ) -> Result<QueueReport> {
        let conversation: Conversation = self.store()?.get("conversation", conversation_id)?;
        let (queue, scope) = (
            Queue {
                project: self,
                name: conversation_id,
            },
            conversation.recipient().to_string(),
        );
        retry
            .map(|message_id| queue.retry(&scope, message_id))
            .transpose()?;
        self.write(|tx| {
            tx.live(&scope)?
                .iter()
                .try_for_each(|request| self.enqueue(tx, request).map(drop))
        })?;
        let mut report = QueueReport {
            conversation_id: conversation_id.into(),
            ..QueueReport::default()
        };
        // The queue is looked at with its lock free, so what arrived while another runner gave way is not missed.
        while let Some(next) = queue.next(&scope, &mut report.held)? {
            let Some(_runner) =
                Lock::attempt(&self.local().0.join("conversations").join(conversation_id))?
            else {
                report.busy = true;
                break;
            };
            let _handling = Lock::wait(&self.message_file(&next, "lock"))?;
            let message = queue.handle(&next)?;
            if !message.is_live() && queue.may_report(self.store()?, &message)? {
                report.handled.push(Handled {
                    message_id: next,
                    state: message.state,
                    reason: message.fault,
                });
            }
            if os::interrupted() {
                let hint = "Run it again to go on with the queue.";
                return Err(
                    Error::new(Code::Interrupted, "the queue was interrupted", hint)
                        .with("queue", report),
                );
            }
        }
        if !report.held.is_empty() {
            self.resuming(&queue.conversation(self.store()?)?)
                .map_err(|error| error.with("queue", &report))?;
        }
        report.or_failure()
    }

    /// The messages that a runner left halfway, and that the next one would finish or fail.
    pub(crate) fn stopped_messages(&self, conversation: &Conversation) -> Result<Vec<Message>> {
        let (store, queue) = (
            self.store()?,
            Queue {
                project: self,
                name: &conversation.conversation_id,
            },
        );
        let mut stopped = Vec::new();
        for seen in store.live::<Message>(&conversation.recipient().to_string())? {
            let Some(_idle) = Lock::attempt(&self.message_file(&seen.message_id, "lock"))? else {
                continue;
            };
            // Its lock is also free if it has just ended.
            let message: Message = store.get("message", &seen.message_id)?;
            if message.state == MessageState::Running && queue.hold_on(store, &message)?.is_none() {
                stopped.push(message);
            }
        }
        Ok(stopped)
    }

    /// False for a running message that was left behind.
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

    fn put_message(&self, tx: &Tx<'_>, message: Message, happened: &str) -> Result<()> {
        tx.put(&message)?;
        if message.request_id().is_none() {
            tx.put(&Outstanding::owners_message(&message))?;
        }
        let summary = format!("{} for {} {happened}", message.message_id, message.scope());
        tx.log(&self.entry(None, "conversation", summary)).map(drop)
    }

    /// Apart from the turns' files, since a caller may give a turn any id.
    fn message_file(&self, message_id: &str, name: &str) -> PathBuf {
        self.location
            .folder()
            .join(MESSAGES)
            .join(message_id)
            .join(name)
    }
}

impl Queue<'_> {
    fn conversation(&self, store: &Store) -> Result<Conversation> {
        store.get("conversation", self.name)
    }

    fn retry(&self, scope: &str, message_id: &str) -> Result<()> {
        self.project.owner(
            "conversation run --retry",
            "You are about to give the executor a message again.",
        )?;
        self.project.write(|tx| {
            let message: Message = tx.get("message", message_id)?;
            if message.scope() != scope || message.state != MessageState::Failed {
                let why = format!("{message_id} is not a failed message of {scope}");
                return Err(Error::new(
                    Code::IllegalTransition,
                    why,
                    "`loopx conversation show` lists its messages.",
                ));
            }
            self.project.put_message(
                tx,
                message.moved(MessageState::Queued, None),
                "was queued again",
            )
        })
    }

    /// The first message that can go on. One that is held keeps its place and stops nothing behind it.
    fn next(&self, scope: &str, held: &mut Vec<Handled>) -> Result<Option<String>> {
        self.project.reload_registry()?;
        let store = self.project.store()?;
        let _snapshot = store.snapshot()?;
        held.clear();
        for message in store.live::<Message>(scope)? {
            let Some(hold) = self.hold_on(store, &message)? else {
                return Ok(Some(message.message_id));
            };
            if self.may_report(store, &message)? {
                held.push(Handled {
                    message_id: message.message_id,
                    state: message.state,
                    reason: Some(in_words(&hold)),
                });
            }
        }
        Ok(None)
    }

    fn may_report(&self, store: &Store, message: &Message) -> Result<bool> {
        Ok(
            match (self.project.actor().agent_id(), message.request_id()) {
                (None, _) => true,
                (Some(_), None) => false,
                (Some(agent_id), Some(request_id)) => {
                    find_request(store, request_id)?.from.agent_id == agent_id
                }
            },
        )
    }

    /// The check before input, and before publication.
    fn hold_on(&self, store: &Store, message: &Message) -> Result<Option<Error>> {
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
            if let Some(hold) = self.project.hold_on(store, &request)? {
                return Ok(Some(hold));
            }
        }
        let not_ready = self.project.resuming(&self.conversation(store)?).err();
        Ok(match (&message.body, message.state) {
            (Body::Owner { digest, .. }, MessageState::Queued) => {
                not_ready.or(self.project.local().kept(digest).err())
            }
            (_, MessageState::Queued) => not_ready,
            _ => None,
        })
    }

    /// Does `work` in one transaction with the check, if the message is still in `state` and is not held.
    fn advance<T>(
        &self,
        (message_id, state): (&str, MessageState),
        work: impl FnOnce(&Tx<'_>, Message) -> Result<T>,
    ) -> Result<Option<T>> {
        self.project.write(|tx| {
            let message: Message = tx.get("message", message_id)?;
            let clear = message.state == state && self.hold_on(tx, &message)?.is_none();
            clear.then(|| work(tx, message)).transpose()
        })
    }

    fn handle(&self, message_id: &str) -> Result<Message> {
        let started = self.advance((message_id, MessageState::Queued), |tx, message| {
            self.start(tx, message)
        })?;
        if let Some((command, input, request_id)) = started {
            self.execute(message_id, &command, &input, request_id.as_deref())?;
        }
        self.advance((message_id, MessageState::Running), |tx, message| {
            self.finish(tx, message)
        })?;
        self.project.store()?.get("message", message_id)
    }

    fn start(
        &self,
        tx: &Tx<'_>,
        message: Message,
    ) -> Result<(Runnable, ReceiverInput, Option<String>)> {
        let (conversation, request_id) =
            (self.conversation(tx)?, message.request_id().map(Into::into));
        let input = match &message.body {
            Body::Owner { digest, .. } => {
                let text =
                    String::from_utf8_lossy(&self.project.local().kept(digest)?).into_owned();
                ReceiverInput::from_owner(&message.message_id, text)
            }
            Body::Collaborator { request_id, .. } => {
                ReceiverInput::from_collaborator(&find_request(tx, request_id)?)
            }
        };
        let earlier_output = self.project.message_file(&message.message_id, "stdout");
        if let Err(cause) = fs::remove_file(&earlier_output)
            && cause.kind() != ErrorKind::NotFound
        {
            return Err(Error::io("remove", &earlier_output, &cause));
        }
        self.project.log_sent_message(tx, &message)?;
        self.project.put_message(
            tx,
            message.moved(MessageState::Running, None),
            "went to the executor",
        )?;
        Ok((
            self.project.resuming(&conversation)?,
            input.on(&conversation),
            request_id,
        ))
    }

    /// Saves the executor's output, or fails the message.
    fn execute(
        &self,
        id: &str,
        command: &Runnable,
        input: &ReceiverInput,
        request_id: Option<&str>,
    ) -> Result<()> {
        let (store, log) = (
            self.project.store()?,
            self.project.message_file(id, "executor.log"),
        );
        let stdin = serde_json::to_string(input).map_err(Error::internal)? + "\n";
        let cancelled = || {
            let request =
                request_id.and_then(|request_id| store.find::<Request>(request_id).ok()?);
            request.is_some_and(|request| request.cancelled_at.is_some())
        };
        // Under an agent's id it cannot speak for the owner, and it never gets the sender's.
        let agent_id = format!("conversation.{}", self.name);
        let mut stdout = Vec::new();
        let run = Run {
            env: &[("LOOPX_AGENT_ID", &agent_id)],
            stdin: stdin.as_bytes(),
            stdout: Some(&mut |chunk| stdout.extend_from_slice(chunk)),
            log: &log,
            cancelled: &cancelled,
        };
        let ran = self.project.run(command, run);
        crash::point("conversation_executed")?;
        let fault = match ran {
            Ok(finished) if finished.end == End::Exited(0) => {
                let stdout = self.project.credentials().secrets.redact_bytes(&stdout);
                return files::replace(
                    &self.project.message_file(id, "stdout"),
                    &stdout,
                    Durability::Synced,
                );
            }
            Ok(finished) => format!(
                "the executor {}; see {}",
                finished.end,
                self.project.location.show(&log)
            ),
            Err(error) => format!(
                "the executor did not start: {}",
                prose::scrubbed(&error.message)
            ),
        };
        self.project
            .write(|tx| match tx.get::<Message>("message", id)? {
                message if message.is_live() => self.project.fail_message(tx, message, fault),
                _ => Ok(()),
            })
    }

    /// Publishes the saved output.
    fn finish(&self, tx: &Tx<'_>, mut message: Message) -> Result<()> {
        let path = self.project.message_file(&message.message_id, "stdout");
        let stdout = match fs::read(&path) {
            Ok(stdout) => stdout,
            Err(cause) if cause.kind() == ErrorKind::NotFound => {
                let fault = "loopx was stopped while the executor ran, so the thread may have had the input";
                return self.project.fail_message(tx, message, fault.into());
            }
            Err(cause) => return Err(Error::io("read", &path, &cause)),
        };
        crash::point("conversation_publish")?;
        match &mut message.body {
            Body::Owner { reply, .. } => {
                *reply = Some(prose::scrubbed(&String::from_utf8_lossy(&stdout)));
                self.project.put_message(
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
                Ok(answer) => {
                    self.project
                        .publish(tx, &mut find_request(tx, request_id)?, *revision, answer)
                }
                Err(why) => {
                    let saved = self.project.location.show(&path);
                    self.project.fail_message(
                        tx,
                        message,
                        format!("the executor's answer is not usable: {why}; see {saved}"),
                    )
                }
            },
        }
    }
}
