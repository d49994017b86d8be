//! What has left the machine, logged outside the project so that a restore does not send it again.

use std::fs;
use std::path::PathBuf;

use loopx_kernel::collaboration::{Message, MessageState, Outstanding};
use loopx_kernel::error::IoContext;
use loopx_kernel::gate::{Gate, GateStatus};
use loopx_kernel::intent::{Intent, IntentState};
use loopx_kernel::record::Record;
use loopx_kernel::{Error, GateId, Result};
use loopx_os as os;
use loopx_store::files::{self, Durability};
use loopx_store::{Store, Tx};
use serde::{Deserialize, Serialize};

use crate::context::RequestContext;

/// The file with the journal's length when the log began. Earlier sends are not in the log.
const SINCE: &str = "since";
/// The store's note of the grants that may have been used after its backup was made.
const DOUBTED_GRANTS: &str = "doubted_grants";

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Sent {
    /// A provider's write, and the gate that granted it.
    Write(Box<Intent>, Box<Gate>),
    /// A message that went to a conversation's executor.
    Message(Message),
    /// A gate whose grant has ended. It is no effect, but a restore must not undo it either.
    EndedGrant(Box<Gate>),
}

impl Sent {
    fn write(store: &Store, intent: Intent) -> Result<Self> {
        let gate = store.get(&intent.receipt.gate_id)?;
        Ok(Self::Write(intent.into(), Box::new(gate)))
    }

    /// All that the store itself knows to have been sent.
    pub fn all_in(store: &Store) -> Result<Vec<Self>> {
        let intents = store.every::<Intent>()?.into_iter();
        let tried = intents.filter(|intent| intent.receipt.state != IntentState::Pending);
        let mut sent = tried
            .map(|intent| Self::write(store, intent))
            .collect::<Result<Vec<_>>>()?;
        let was_given =
            |message: &Message| matches!(message.state, MessageState::Running | MessageState::Done);
        sent.extend(
            store
                .every()?
                .into_iter()
                .filter(was_given)
                .map(Self::Message),
        );
        let has_ended = |gate: &Gate| {
            gate.grant
                .as_ref()
                .is_some_and(|grant| grant.ended.is_some())
        };
        let ended = store.every()?.into_iter().filter(has_ended);
        sent.extend(ended.map(|gate| Self::EndedGrant(gate.into())));
        Ok(sent)
    }

    /// The numbers of the ids that its key may hold, by prefix.
    pub fn ids_used(&self) -> Vec<(String, i64)> {
        let Self::Write(intent, _) = self else {
            return Vec::new();
        };
        let ids = intent
            .receipt
            .todo_id
            .as_deref()
            .into_iter()
            .chain([intent.receipt.gate_id.as_str()]);
        let split = ids.filter_map(|id| id.split_once('-'));
        split
            .filter_map(|(prefix, number)| Some((prefix.into(), number.parse().ok()?)))
            .collect()
    }

    /// Records this send in a restored store, so that it is not repeated.
    pub fn apply(self, tx: &Tx<'_>) -> Result<()> {
        match self {
            Self::Write(intent, _)
                if tx
                    .find::<Intent>(intent.id())?
                    .is_some_and(|it| it.is_settled()) =>
            {
                Ok(())
            }
            Self::Write(mut intent, gate) => {
                if !intent.is_settled() {
                    intent.receipt.state = IntentState::Unknown;
                    intent.receipt.error =
                        Some("it was on its way before the store was restored".into());
                }
                let used = |gate: &Gate| gate.grant.as_ref().map_or(0, |grant| grant.used);
                let known = tx.find::<Gate>(gate.id())?;
                if known.is_none_or(|known| {
                    known.status == GateStatus::Open || used(&known) < used(&gate)
                }) {
                    tx.put(&*gate)?;
                }
                tx.put(&*intent)
            }
            Self::EndedGrant(ended) => {
                let known = tx
                    .find::<Gate>(ended.id())?
                    .filter(|it| it.opened_at == ended.opened_at);
                known.map_or(Ok(()), |_| tx.put(&*ended))
            }
            Self::Message(sent) => {
                let is_same = |it: &Message| {
                    it.state == MessageState::Queued && it.queued_at == sent.queued_at
                };
                let Some(message) = tx.find(sent.id())?.filter(is_same) else {
                    return Ok(());
                };
                if !message.scope().starts_with("conversation:") {
                    return Ok(());
                }
                let why = "the executor had it before the store was restored";
                let message = message.moved(MessageState::Failed, Some(why.into()));
                if message.request_id().is_none() {
                    tx.put(&Outstanding::owners_message(&message))?;
                }
                tx.put(&message)
            }
        }
    }
}

/// Marks every grant as possibly used since the backup.
pub(super) fn doubt_all_grants(tx: &Tx<'_>) -> Result<()> {
    let gates = tx.every::<Gate>()?;
    let ids: Vec<&str> = gates
        .iter()
        .filter(|gate| gate.grant.is_some())
        .map(|gate| gate.gate_id.as_str())
        .collect();
    tx.set_note(DOUBTED_GRANTS, &ids.join(" "))
}

pub(crate) fn is_grant_doubted(store: &Store, gate_id: &GateId) -> Result<bool> {
    Ok(store
        .note(DOUBTED_GRANTS)?
        .is_some_and(|ids| ids.split(' ').any(|id| id == gate_id.as_str())))
}

pub(crate) fn stop_doubting_grant(tx: &Tx<'_>, gate_id: &GateId) -> Result<()> {
    let Some(ids) = tx.note(DOUBTED_GRANTS)? else {
        return Ok(());
    };
    let others: Vec<&str> = ids.split(' ').filter(|id| gate_id != id).collect();
    tx.set_note(DOUBTED_GRANTS, &others.join(" "))
}

/// The log of what has left the machine.
pub struct SentLog<'a> {
    pub(crate) context: &'a RequestContext<'a>,
}

impl SentLog<'_> {
    /// The log's folder. It is named by the store's id, so that a restore finds it from anywhere.
    fn sent_log(&self, store: &Store) -> Result<Option<PathBuf>> {
        let name = loopx_kernel::digest::of_bytes(store.id()?);
        let state_folder = self.context.host.state_folder.as_ref();
        Ok(state_folder.map(|folder| folder.join("sent").join(&name[..32])))
    }

    fn put_in_sent_log(&self, store: &Store, name: &str, content: &impl Serialize) -> Result<()> {
        let Some(folder) = self.sent_log(store)? else {
            return Ok(());
        };
        os::create_private_dir(&folder).doing("create", &folder)?;
        let json = serde_json::to_vec(content).map_err(Error::internal)?;
        files::replace(&folder.join(name), &json, Durability::Synced)
    }

    pub(super) fn begin_sent_log(&self, store: &Store) -> Result<()> {
        match self.sent_log(store)? {
            Some(folder) if !folder.join(SINCE).exists() => {
                self.put_in_sent_log(store, SINCE, &store.last_seq()?)
            }
            _ => Ok(()),
        }
    }

    /// Call it before the write is sent, and again once its outcome is known.
    pub(crate) fn log_sent_write(&self, store: &Store, intent: &Intent) -> Result<()> {
        self.put_in_sent_log(store, intent.id(), &Sent::write(store, intent.clone())?)
    }

    pub(crate) fn log_sent_message(&self, store: &Store, message: &Message) -> Result<()> {
        self.put_in_sent_log(store, message.id(), &Sent::Message(message.clone()))
    }

    pub(crate) fn log_ended_grant(&self, store: &Store, gate: &Gate) -> Result<()> {
        self.put_in_sent_log(store, gate.id(), &Sent::EndedGrant(gate.clone().into()))
    }

    /// What the log has for this store, and whether it covers all that came after the store's last
    /// entry.
    pub(super) fn read_sent_log(&self, store: &Store) -> Result<(Vec<Sent>, bool)> {
        let Some(folder) = self.sent_log(store)? else {
            return Ok((Vec::new(), false));
        };
        let (mut sent, mut since, mut is_whole) = (Vec::new(), None, true);
        for name in files::all_in(&folder)? {
            let json = fs::read(folder.join(&name)).unwrap_or_default();
            match name.to_string_lossy().as_ref() {
                SINCE => since = serde_json::from_slice::<i64>(&json).ok(),
                draft if draft.starts_with('.') => {}
                _ => match serde_json::from_slice(&json) {
                    Ok(entry) => sent.push(entry),
                    Err(_) => is_whole = false,
                },
            }
        }
        let last_seq = store.last_seq()?;
        Ok((
            sent,
            is_whole && since.is_some_and(|since| since <= last_seq),
        ))
    }
}
