//! Tells the owner, through a goal's channel, what waits for them.

use loopx_kernel::intent::{Content, Intent, IntentState};
use loopx_kernel::names::name_of;
use loopx_kernel::notification::{Event, Notice, Notify, Outbox, OutgoingMessage};
use loopx_kernel::policy::Cleared;
use loopx_kernel::provider::ProviderState;
use loopx_kernel::registry::Goal;
use loopx_kernel::safety::{clip, scrub};
use loopx_kernel::todo::{Board, Todo, TodoStatus};
use loopx_kernel::worker::ExecutorHealth;
use loopx_kernel::{Error, GoalId, Result, Time, digest};
use loopx_providers::{Lookup, Outcome};
use loopx_store::files::Lock;
use loopx_store::{Store, Tx};

use crate::authority::trust::Trust;
use crate::context::RequestContext;
use crate::crash;
use crate::outside::providers::Providers;
use crate::registry::source::RegistrySource;
use crate::storage::Storage;

/// The most characters of a user's or a pack's text in a notice.
const MAX_QUOTE: usize = 200;

fn outbox_note(goal_id: &GoalId) -> String {
    format!("outbox:{goal_id}")
}

pub(crate) fn outbox_of(store: &Store, goal_id: &GoalId) -> Result<Outbox> {
    store
        .note(&outbox_note(goal_id))?
        .map_or(Ok(Outbox::default()), |json| {
            serde_json::from_str(&json).map_err(Error::internal)
        })
}

/// Someone's words, set apart from the host's.
fn quote(text: &str) -> String {
    format!("\"{}\"", scrub(text, MAX_QUOTE).replace(['"', '`'], "'"))
}

/// Queues and sends notifications.
pub struct Notifications<'a> {
    pub(crate) context: &'a RequestContext<'a>,
    pub(crate) registry: &'a RegistrySource<'a>,
    pub(crate) storage: &'a Storage<'a>,
    pub(crate) providers: &'a Providers<'a>,
    pub(crate) trust: &'a Trust<'a>,
}

impl Notifications<'_> {
    /// Stores a notice of each thing that has become the case. Gives the time from which there is
    /// something to send, if there is.
    pub(crate) fn queue(&self, goal: &Goal, board: &Board) -> Result<Option<Time>> {
        let Some(notify) = &goal.notify else {
            return Ok(None);
        };
        let known = outbox_of(self.storage.store()?, &goal.id)?;
        let mut outbox = known.clone();
        outbox.update(self.notices(goal, board, &known)?, notify);
        if outbox == known {
            return Ok(outbox.due_at());
        }
        // Another worker may have been first, so all is read again under the lock.
        self.change_outbox(&goal.id, |tx, outbox| {
            outbox.update(
                self.notices(goal, &tx.front(&goal.id, self.context.now(), None)?, outbox)?,
                notify,
            );
            Ok(outbox.due_at())
        })
    }

    fn change_outbox<T>(
        &self,
        goal_id: &GoalId,
        change: impl FnOnce(&Tx<'_>, &mut Outbox) -> Result<T>,
    ) -> Result<T> {
        self.storage.durable_store()?.write(|tx| {
            let mut outbox = outbox_of(tx, goal_id)?;
            let result = change(tx, &mut outbox)?;
            tx.set_note(
                &outbox_note(goal_id),
                &serde_json::to_string(&outbox).map_err(Error::internal)?,
            )
            .map(|()| result)
        })
    }

    /// All that is the case now.
    fn notices(&self, goal: &Goal, board: &Board, outbox: &Outbox) -> Result<Vec<Notice>> {
        let (store, id, mut notices) = (self.storage.store()?, &goal.id, Vec::new());
        let mut add = |event, key: String, what: String, command: String| {
            notices.push(Notice {
                event,
                key,
                text: format!("{what}\n  loopx {command}"),
            })
        };

        for gate in &board.gates {
            let terms = gate.terms().map_or(String::new(), |terms| {
                format!(" Approval grants this: {}", clip(&terms, 500))
            });
            let what = format!(
                "{} is open. {} asks: {}{terms}",
                gate.gate_id,
                gate.opened_by,
                quote(&gate.question)
            );
            add(
                Event::GateOpened,
                gate.gate_id.to_string(),
                what,
                format!("gate approve --gate-id {}", gate.gate_id),
            );
        }
        for Todo {
            todo_id,
            text,
            note,
            ..
        } in board
            .todos
            .iter()
            .filter(|todo| todo.status == TodoStatus::Review)
        {
            let last_turn = store
                .turns_of(todo_id, 1)?
                .pop()
                .map(|turn| turn.turn_id)
                .unwrap_or_default();
            let what = format!(
                "{todo_id} is in review: {}. Reason: {}",
                quote(text),
                quote(note.as_deref().unwrap_or_default())
            );
            add(
                Event::TodoInReview,
                format!("{todo_id} {last_turn}"),
                what,
                format!("todo accept --todo-id {todo_id}"),
            );
        }
        let held = self.registry.current()?.held().len() + self.trust.inherited(store)?.len();
        if held > 0 {
            let what = format!(
                "{held} change(s) of authority are held. Read `loopx registry diff` first."
            );
            add(
                Event::AuthorityHeld,
                format!("held {}", digest::of_json(&self.registry.current()?.held())),
                what,
                "registry accept".into(),
            );
        }
        for Intent { receipt, .. } in store.live(id)? {
            let (job, provider) = (&receipt.effect_ref, &receipt.provider);
            if receipt.state == IntentState::Unknown {
                let what = format!(
                    "A {} through {provider} may or may not have happened. Add --done or \
                     --not-done.",
                    receipt.operation
                );
                add(
                    Event::WriteInDoubt,
                    job.to_string(),
                    what,
                    format!("job resolve --job-id {job}"),
                );
            } else if let Some(cause) = receipt.job_cause {
                let what = format!("A job on {provider} cannot start: {}.", name_of(&cause));
                add(
                    Event::JobBlocked,
                    format!("{job} blocked"),
                    what,
                    format!("job log --job-id {job}"),
                );
            }
        }
        let is_used = |name: &String| {
            goal.executor.as_ref() == Some(name)
                || board
                    .todos
                    .iter()
                    .any(|todo| todo.executor.as_ref() == Some(name))
        };
        for ExecutorHealth {
            executor,
            suspended_at,
            fault,
            ..
        } in store.live(ExecutorHealth::SCOPE)?
        {
            if let Some(at) = suspended_at.filter(|_| is_used(&executor)) {
                let what = format!(
                    "Executor {executor} fails on every todo, and is suspended. The last failure: \
                     {}",
                    quote(&fault)
                );
                add(
                    Event::ExecutorSuspended,
                    format!("{executor} {at}"),
                    what,
                    format!("provider enable {executor}"),
                );
            }
        }

        // A rolling window runs out again with each slot that comes free, so once a window is
        // enough.
        let quota = self.storage.quota_use(goal)?;
        let window_seconds = (quota.window_hours * 3_600.0) as u64;
        let told_at = outbox
            .known_key("quota ")
            .and_then(|time| time.parse::<Time>().ok());
        let told_at = told_at.filter(|at| board.now < at.plus_seconds(window_seconds));
        let key = format!("quota {}", told_at.unwrap_or(board.now));
        let has_run_out = quota.slots.is_some_and(|slots| quota.spent_slots >= slots)
            && !board.frontier(None, &[]).is_empty();
        if has_run_out || told_at.is_some() {
            let next = quota
                .next_slot_at
                .map_or(String::new(), |at| format!(" A slot comes free at {at}."));
            let what = format!(
                "The quota has run out, and todos are waiting.{next} You can raise \
                 `goals[{id}].quota.slots`."
            );
            add(
                Event::QuotaExhausted,
                key,
                what,
                format!("quota status --goal-id {id}"),
            );
        }
        if board.todos.is_empty()
            && board.turns.is_empty()
            && board.status.check_not_closed(id).is_ok()
            && let ended @ 1.. = store.count_ended::<Todo>(id)?
        {
            add(
                Event::GoalFinished,
                format!("finished {ended}"),
                format!("The goal is finished: all {ended} todo(s) have ended."),
                format!("goal close --goal-id {id}"),
            );
        }
        Ok(notices)
    }

    /// Sends the goal's next message, if one is due and nobody else is sending.
    pub(crate) fn send(&self, goal: &Goal) -> Result<()> {
        let (Some(notify), Some(_lock)) = (
            &goal.notify,
            Lock::attempt(&self.context.local().lock(&format!("notify-{}", goal.id)))?,
        ) else {
            return Ok(());
        };
        let begun = self.change_outbox(&goal.id, |tx, outbox| {
            let is_due = outbox.due_at().is_some_and(|at| at <= self.context.now());
            let Some(message) = outbox
                .next_message(&tx.id()?, &goal.id, self.context.now())
                .filter(|_| is_due)
            else {
                return Ok(None);
            };
            let before = message.clone();
            message.is_being_sent = true;
            Ok(Some(before))
        })?;
        let Some(message) = begun else { return Ok(()) };
        crash::point("before_notification")?;
        let sent = self
            .deliver(goal, notify, &message)
            .unwrap_or_else(|error| Err(error.message));
        crash::point("after_notification")?;

        self.change_outbox(&goal.id, |tx, outbox| {
            let summary = match sent {
                Ok(fate) => outbox.message.take().map(|_| fate.to_owned()),
                Err(why) => {
                    outbox
                        .message
                        .iter_mut()
                        .for_each(|it| it.fail(scrub(&why, 300), self.context.now()));
                    message.fault.is_none().then(|| {
                        format!(
                            "was not sent, and will be tried again: {}",
                            scrub(&why, 300)
                        )
                    })
                }
            };
            let log = |summary| {
                tx.log(&self.context.entry(
                    Some(&goal.id),
                    "notification",
                    format!("a message through {} {summary}", notify.provider),
                ))
            };
            summary.map(log).transpose().map(drop)
        })
    }

    /// What became of the message, or else why it is to be tried again.
    fn deliver(
        &self,
        goal: &Goal,
        notify: &Notify,
        message: &OutgoingMessage,
    ) -> Result<Result<&'static str, String>> {
        let text = self.registry.credentials().secrets.redact(&message.text);
        let content = Content {
            name: format!("{}.txt", goal.id),
            size: text.len() as u64,
            digest: self.context.local().keep(text.as_bytes())?,
        };
        let kind = self
            .registry
            .current()?
            .providers
            .get(&notify.provider)
            .map(|entry| entry.kind);
        let is_mail = kind == Some(loopx_kernel::provider::ProviderKind::Smtp);
        let call = Cleared::notification(notify, &message.id, content);
        self.providers
            .with_provider(&notify.provider, ProviderState::Enabled, |provider| {
                match (message.is_being_sent || message.fault.is_some())
                    .then(|| provider.look_up(&call))
                {
                    Some(Lookup::Done { .. }) => return Ok("was sent"),
                    // A try that a crash cut off has most likely arrived.
                    Some(Lookup::Unknown(_)) if message.is_being_sent => {
                        return Ok("was cut off by a crash, and may not have arrived");
                    }
                    _ => {}
                }
                match provider.write(&call) {
                    Outcome::Done { .. } => Ok("was sent"),
                    // Every other channel can tell a repeat by its id.
                    Outcome::Unknown(_) if is_mail => {
                        Ok("was not confirmed, and may not have arrived")
                    }
                    Outcome::Failed(why) | Outcome::Unknown(why) => Err(why),
                }
            })
    }
}
