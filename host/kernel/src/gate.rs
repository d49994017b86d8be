//! Gates: questions that wait for the owner. An approved gate can carry a grant.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::actor::Owner;
use crate::intent::Content;
use crate::names::name_of;
use crate::provider::{Bounds, Operation};
use crate::record::Record;
use crate::registry::Registry;
use crate::todo::Board;
use crate::{Code, Error, GateId, GoalId, Result, Time, TodoId, digest};

/// Whether the owner has decided a gate, and how.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum GateStatus {
    Open,
    Approved,
    Rejected,
}

/// A question for the owner, which blocks a todo or a goal until it is decided.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Gate {
    pub gate_id: GateId,
    pub goal_id: GoalId,
    pub status: GateStatus,
    pub question: String,
    /// The todo that it blocks, and the only one whose turns can use its grant. If absent, it
    /// blocks the whole goal, unless a pack opened it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub todo_id: Option<TodoId>,
    /// An agent's id, `operator`, or `pack:NAME`.
    pub opened_by: String,
    pub opened_at: Time,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pack: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub key: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub grant: Option<Grant>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub decided_at: Option<Time>,
    /// The owner's comment on the decision.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
}

/// Permission for a pack to make a limited number of writes through one provider.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Grant {
    pub provider: String,
    pub operations: Vec<Operation>,
    pub target: String,
    pub params: BTreeMap<String, Bounds>,
    pub uses: u32,
    pub used: u32,
    pub valid_seconds: u64,
    /// Set on approval.
    pub expires_at: Option<Time>,
    pub content: Option<Content>,
    /// The digest of the pack's registry entry and pin when the gate was opened.
    pub pack_digest: String,
    /// The digest of the provider's entry when the gate was opened.
    pub provider_digest: String,
    /// Why it has ended for good: the owner revoked it, or an entry changed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ended: Option<String>,
}

/// A gate as its pack sees it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct PackGate {
    #[serde(flatten)]
    pub gate: Gate,
    /// Why its grant is unusable: expired, used up, its todo ended, or a registry entry changed.
    pub void: Option<String>,
}

impl Gate {
    /// Whether it applies to the whole goal: it names no todo, and no pack opened it.
    pub fn covers_goal(&self) -> bool {
        self.todo_id.is_none() && self.pack.is_none()
    }

    /// Whether it is open and applies to this todo.
    pub fn blocks(&self, todo_id: &TodoId) -> bool {
        self.status == GateStatus::Open
            && (self.covers_goal() || self.todo_id.as_ref() == Some(todo_id))
    }

    /// The error that says `subject` is waiting for this gate.
    pub fn refusal(&self, subject: &str) -> Error {
        let id = &self.gate_id;
        Error::new(
            Code::OwnerGateRequired,
            format!("{subject} waits for the owner at {id}: {}", self.question),
            format!(
                "The owner can run `loopx gate approve --gate-id {id}`.{}",
                self.terms().map_or(String::new(), |terms| format!(
                    " Approval grants this: {terms}"
                ))
            ),
        )
        .with("gate_id", id)
    }

    /// Records the owner's decision. A grant's validity period starts on approval.
    pub fn decide(
        &mut self,
        _: Owner,
        approve: bool,
        note: Option<String>,
        now: Time,
    ) -> Result<()> {
        if self.status != GateStatus::Open {
            return Err(Error::new(
                Code::IllegalTransition,
                format!("{} is already {}", self.gate_id, name_of(&self.status)),
                "A decided gate has no moves. Open another with `loopx gate open`.",
            ));
        }
        self.status = if approve {
            GateStatus::Approved
        } else {
            GateStatus::Rejected
        };
        (self.decided_at, self.note) = (Some(now), note);
        if let Some(grant) = self.grant.as_mut().filter(|_| approve) {
            grant.expires_at = Some(now.plus_seconds(grant.valid_seconds));
        }
        Ok(())
    }

    /// Ends the grant that the owner approved here.
    pub fn revoke(&mut self, _: Owner) -> Result<()> {
        let id = &self.gate_id;
        let (why, hint) = match (&mut self.grant, self.status) {
            (
                Some(Grant {
                    ended: ended @ None,
                    ..
                }),
                GateStatus::Approved,
            ) => {
                *ended = Some("the owner revoked it".into());
                return Ok(());
            }
            (_, GateStatus::Open) => ("is still open", "Say no with `loopx gate reject`."),
            (Some(_), GateStatus::Approved) => {
                ("has a grant that has ended", "It allows nothing more.")
            }
            _ => (
                "granted nothing",
                "`loopx gate list` shows each gate's grant.",
            ),
        };
        Err(Error::new(
            Code::IllegalTransition,
            format!("{id} {why}"),
            hint,
        ))
    }

    /// Ends its grant for good if the registry has changed under it, and says whether it did.
    pub fn end_grant_if_changed(&mut self, registry: &Registry) -> bool {
        let (Some(pack), Some(grant)) = (&self.pack, &mut self.grant) else {
            return false;
        };
        if grant.ended.is_some() || self.status == GateStatus::Rejected {
            return false;
        }
        let pack_digest = registry.authority(pack, Some(&self.goal_id)).digest();
        grant.ended = grant.changed(
            &pack_digest,
            registry.provider_digest(&grant.provider).as_deref(),
        );
        grant.ended.is_some()
    }

    /// Why its grant admits no more writes, if so. `board` is the board of the gate's goal.
    pub fn void(
        &self,
        pack_digest: &str,
        provider_digest: Option<&str>,
        board: &Board,
    ) -> Option<String> {
        let grant = self.grant.as_ref()?;
        let ended = self.todo_id.as_ref().filter(|id| board.todo(id).is_none());
        grant
            .void(pack_digest, provider_digest, board.now)
            .or_else(|| ended.map(|id| format!("{id} has ended")))
    }

    /// A description of what approving would allow, written by the host and not by the pack.
    pub fn terms(&self) -> Option<String> {
        let (grant, pack) = (self.grant.as_ref()?, self.pack.as_deref()?);
        let operations: Vec<String> = grant.operations.iter().map(Operation::to_string).collect();
        let times = if grant.uses == 1 {
            "once".into()
        } else {
            format!("up to {} times", grant.uses)
        };
        let until = grant.expires_at.map_or_else(
            || format!("within {} of approval", span(grant.valid_seconds)),
            |at| format!("until {at}"),
        );
        let only = self
            .todo_id
            .as_ref()
            .map_or(String::new(), |id| format!(", for {id} only"));
        let mut terms = format!(
            "Pack {pack} may {} through provider {} for target {} in goal {}, {times}, \
             {until}{only}.",
            operations.join(", "),
            grant.provider,
            grant.target,
            self.goal_id
        );
        for (name, bounds) in &grant.params {
            terms += &format!(" {name}: {}.", bounds.describe());
        }
        if let Some(Content { name, size, digest }) = &grant.content {
            // The pack may have chosen the name, so one that could read as words is quoted.
            let is_plain = name.split('/').all(crate::names::is_id);
            let name = if is_plain {
                name.clone()
            } else {
                format!("{name:?}")
            };
            terms += &format!(
                " Only these bytes are sent: {name}, {size} bytes, SHA-256 {}.",
                digest::short(digest)
            );
        }
        Some(terms)
    }
}

fn span(seconds: u64) -> String {
    let (count, unit) = [(86_400, "day"), (3_600, "hour"), (60, "minute")]
        .into_iter()
        .find(|(length, _)| seconds.is_multiple_of(*length))
        .map_or((seconds, "second"), |(length, unit)| {
            (seconds / length, unit)
        });
    format!("{count} {unit}{}", if count == 1 { "" } else { "s" })
}

impl Grant {
    /// Why the grant no longer holds at all, whatever uses it has left.
    pub fn lapsed(
        &self,
        pack_digest: &str,
        provider_digest: Option<&str>,
        now: Time,
    ) -> Option<String> {
        let expired = || {
            self.expires_at
                .filter(|at| *at <= now)
                .map(|at| format!("it expired at {at}"))
        };
        self.ended
            .clone()
            .or_else(|| self.changed(pack_digest, provider_digest))
            .or_else(expired)
    }

    fn changed(&self, pack_digest: &str, provider_digest: Option<&str>) -> Option<String> {
        if self.pack_digest != pack_digest {
            return Some("the pack's registry entry changed".into());
        }
        let differs = provider_digest != Some(&self.provider_digest);
        differs.then(|| format!("the entry of provider `{}` changed", self.provider))
    }

    /// Why the grant admits no more writes: it has lapsed or is used up.
    pub fn void(
        &self,
        pack_digest: &str,
        provider_digest: Option<&str>,
        now: Time,
    ) -> Option<String> {
        self.lapsed(pack_digest, provider_digest, now)
            .or_else(|| (self.used >= self.uses).then(|| "it is used up".into()))
    }
}

impl Record for Gate {
    type Id = GateId;

    const KIND: &'static str = "gate";

    fn id(&self) -> &GateId {
        &self.gate_id
    }

    fn scope(&self) -> &str {
        &self.goal_id
    }

    fn is_live(&self) -> bool {
        self.status == GateStatus::Open
    }
}
