//! The host's rules for grants and provider calls, and the receipts of writes.

use super::imports::{State, digest};
use super::policy::{Admission, check_key};
use super::{Answer, denial};
use crate::effects::GrantRequest;
use crate::provider::{Bounds, JobState, Operation, Provider, ProviderCall, Receipt, ReceiptState};
use crate::records::{Content, GateStatus, Grant};
use crate::{Context, Result};

const MAX_GRANT_SECONDS: u64 = 366 * 86_400;

/// The listed provider of this name, if it offers the operation.
fn provider<'a>(cx: &'a Context, name: &str, operation: Operation) -> Result<&'a Provider> {
    let unlisted = || {
        denial(
            "capability_not_ready",
            format!("no provider `{name}` is listed"),
        )
    };
    let provider = cx.provider(name).ok_or_else(unlisted)?;
    if !provider.offers(operation) {
        let message = format!("provider `{name}` does not offer {operation:?}");
        return Err(denial("out_of_scope", message));
    }
    Ok(provider)
}

/// The grant that the owner will be shown.
pub(super) fn grant(asked: &GrantRequest, cx: &Context, state: &State) -> Result<Grant> {
    let lifetime = 1..=MAX_GRANT_SECONDS;
    if asked.operations.is_empty() || asked.uses == 0 || !lifetime.contains(&asked.valid_seconds) {
        let message = "a grant needs an operation, a use, and a lifetime of at most 366 days";
        return Err(denial("schema_invalid", message));
    }
    // A parameter that the pack does not narrow gets the provider's own bounds.
    let mut params = asked.params.clone();
    for operation in &asked.operations {
        for (name, param) in &provider(cx, &asked.provider, *operation)?.operations[operation] {
            params.entry(name.clone()).or_insert_with(|| Bounds {
                min: param.min,
                max: param.max,
                values: param.values.clone(),
            });
        }
    }
    let delivers = asked.operations.contains(&Operation::Deliver);
    Ok(Grant {
        provider: asked.provider.clone(),
        operations: asked.operations.clone(),
        target: asked.target.clone(),
        params,
        uses: asked.uses,
        content: state.content(delivers, asked.content)?,
        ..Grant::default()
    })
}

impl Admission<'_> {
    pub fn call_provider(&mut self, call: &ProviderCall) -> Result<()> {
        check_key(&call.key)?;
        provider(self.cx, &call.provider, call.operation)?;
        let job = call
            .job_id
            .as_deref()
            .map(|id| self.before.job(id))
            .transpose()?;
        if !call.operation.is_write() {
            return Ok(());
        }
        let needs_job = matches!(call.operation, Operation::Stop | Operation::Restart);
        let Some(target) = call.target.clone().filter(|_| job.is_some() == needs_job) else {
            let message = "a write needs a target, and a job if it is a stop or a restart";
            return Err(denial("schema_invalid", message));
        };
        let content = self
            .before
            .content(call.operation == Operation::Deliver, call.content)?;
        let receipt = Receipt {
            key: call.key.clone(),
            provider: call.provider.clone(),
            operation: call.operation,
            state: ReceiptState::Pending,
            target,
            params: call.params.clone(),
            todo_id: self.turn_todo().map(Into::into),
            content_digest: content.map(|content| content.digest),
            job_id: call
                .job_id
                .clone()
                .filter(|_| call.operation == Operation::Stop),
            updated_at: self.cx.now.clone(),
            ..Receipt::default()
        };
        self.write(call, receipt, job)
    }

    fn write(
        &mut self,
        call: &ProviderCall,
        mut new: Receipt,
        job: Option<&Receipt>,
    ) -> Result<()> {
        new.effect_ref = format!("fx-{}", self.after.receipts.len() + 1);
        if let Some(earlier) = self.after.receipt_mut(call) {
            let payload = |it: &Receipt| {
                (
                    it.target.clone(),
                    it.params.clone(),
                    it.content_digest.clone(),
                )
            };
            match earlier.state {
                // A cancelled write never happened, so its key is free again.
                ReceiptState::Cancelled => new.effect_ref = earlier.effect_ref.clone(),
                _ if payload(earlier) == payload(&new) => return Ok(()),
                _ => {
                    return Err(denial(
                        "conflict",
                        format!("`{}` had another payload", call.key),
                    ));
                }
            }
        }
        if let Some(todo_id) = self.turn_todo() {
            self.before.check_unblocked(todo_id)?;
        }
        let restarted = job.filter(|_| call.operation == Operation::Restart);
        new.gate_id = self.covering_gate(&new, restarted)?;
        if self.turn_todo().is_none() && self.cx.remaining_slots == Some(0) {
            return Err(denial("quota_exhausted", "the goal has no free slot"));
        }
        self.after.count_grant_use(&new.gate_id, 1);
        self.wrote = true;
        match self.after.receipt_mut(call) {
            Some(cancelled) => *cancelled = new,
            None => self.after.receipts.push(new),
        }
        Ok(())
    }

    /// The id of the gate whose grant allows the write; or why the newest that names it does not.
    fn covering_gate(&self, write: &Receipt, restarted: Option<&Receipt>) -> Result<String> {
        // A restart runs the parameters of the job that it restarts.
        let params = &restarted.unwrap_or(write).params;
        let mut refusal = ("owner_gate_required", "no grant names it".to_owned());
        for gate in self.after.gates.iter().take(self.before.gates.len()) {
            let Some(grant) = gate.grant.as_ref().filter(|grant| {
                (&grant.provider, &grant.target) == (&write.provider, &write.target)
                    && grant.operations.contains(&write.operation)
            }) else {
                continue;
            };
            let approved_digest = grant.content.as_ref().map(|content| &content.digest);
            let in_bounds = params
                .iter()
                .all(|(name, value)| grant.params.get(name).is_none_or(|it| it.holds(value)));
            let (code, why) = if gate.status != GateStatus::Approved {
                ("owner_gate_required", "is not approved")
            } else if gate.void.is_some() {
                ("owner_gate_required", "is void")
            } else if gate.todo_id.is_some() && gate.todo_id != write.todo_id {
                (
                    "owner_gate_required",
                    "serves only the turns of its own todo",
                )
            } else if approved_digest != write.content_digest.as_ref() {
                ("owner_gate_required", "is for other content")
            } else if !in_bounds {
                ("out_of_scope", "does not allow these parameters")
            } else {
                return Ok(gate.gate_id.clone());
            };
            refusal = (code, format!("the grant of {} {why}", gate.gate_id));
        }
        let (code, why) = refusal;
        Err(denial(
            code,
            format!("`{}` is not allowed: {why}", write.key),
        ))
    }
}

impl State {
    /// The receipt of the write that started this job.
    pub(super) fn job(&self, job_id: &str) -> Result<&Receipt> {
        let started = |it: &&Receipt| it.job_id.as_deref() == Some(job_id);
        let unknown = || denial("out_of_scope", format!("the pack started no job {job_id}"));
        self.receipts.iter().find(started).ok_or_else(unknown)
    }

    /// Records a provider's answer to a write, unless the write was tried before.
    pub(super) fn dispatch(
        &mut self,
        call: &ProviderCall,
        answer: impl FnOnce() -> Answer,
    ) -> Option<Receipt> {
        let receipt = self.receipt_mut(call)?;
        if receipt.state != ReceiptState::Pending {
            return Some(receipt.clone());
        }
        (receipt.state, receipt.error) = match answer() {
            Answer::Failed(why) => (ReceiptState::Failed, Some(why)),
            Answer::Unknown => (
                ReceiptState::Unknown,
                Some("the provider cannot say".into()),
            ),
            Answer::Cancelled => (ReceiptState::Cancelled, Some("its grant lapsed".into())),
            Answer::Done | Answer::Job(..) | Answer::File(_) => (ReceiptState::Done, None),
        };
        if receipt.state == ReceiptState::Done {
            receipt.external_id = Some(format!("external-{}", receipt.effect_ref));
            if matches!(
                call.operation,
                Operation::Launch | Operation::Restart | Operation::Sync
            ) {
                receipt.job_id = Some(receipt.effect_ref.clone());
                receipt.job_state = Some(JobState::Queued);
            }
        }
        let receipt = receipt.clone();
        if receipt.state == ReceiptState::Cancelled {
            self.count_grant_use(&receipt.gate_id, -1);
        }
        Some(receipt)
    }

    pub(super) fn receipt_mut(&mut self, call: &ProviderCall) -> Option<&mut Receipt> {
        let name = (&call.provider, call.operation, &call.key);
        self.receipts
            .iter_mut()
            .find(|receipt| (&receipt.provider, receipt.operation, &receipt.key) == name)
    }

    /// A negative `change` gives back the use of a write that never happened.
    fn count_grant_use(&mut self, gate_id: &str, change: i32) {
        for gate in self.gates.iter_mut().filter(|gate| gate.gate_id == gate_id) {
            if let Some(grant) = &mut gate.grant {
                grant.used = grant.used.saturating_add_signed(change);
                gate.void = (grant.used >= grant.uses).then(|| "it is used up".into());
            }
        }
    }

    /// A delivery sends one file, and nothing else sends any.
    fn content(&self, delivers: bool, handle: Option<u32>) -> Result<Option<Content>> {
        match (delivers, handle.map(|handle| self.by_handle(handle))) {
            (false, None) => Ok(None),
            (true, Some(Ok((name, bytes)))) => Ok(Some(Content {
                name: name.clone(),
                size: bytes.len() as u64,
                digest: digest(bytes),
            })),
            _ => {
                let message = "`deliver`, and no other operation, needs an open file as content";
                Err(denial("schema_invalid", message))
            }
        }
    }
}
