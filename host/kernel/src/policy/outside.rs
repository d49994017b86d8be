//! The policy for provider calls.

use super::authority::Need;
use super::grants::no_grant;
use super::state::{check_body, check_key, malformed};
use super::{Call, Change, Cleared, Evaluator, Facts, Proposer};
use crate::gate::{Gate, GateStatus, Grant};
use crate::intent::{Content, Intent, IntentState, Job, Receipt, effect_ref};
use crate::names::suggestion;
use crate::pack::proposal::ProviderCall;
use crate::provider::{Operation, ProviderEntry, ProviderState, check_params};
use crate::safety::clip;
use crate::{Code, EffectRef, Error, Result, TodoId, digest};

/// Rechecks a stored write just before dispatch. Its grant use is already reserved.
pub fn authorise(proposer: Proposer<'_>, facts: &Facts, intent: &Intent) -> Result<Cleared> {
    let receipt = &intent.receipt;
    proposer.registry.goal(&intent.goal_id)?;
    let evaluator = Evaluator::new(proposer, facts);
    evaluator.authority.check(
        proposer.manifest,
        &Need {
            autonomy: receipt.operation.autonomy(),
            actions: vec![&intent.action],
        },
    )?;
    evaluator.check_ready(&receipt.provider)?;
    evaluator.check_may_write(receipt.todo_id.as_ref())?;
    let grant = facts
        .gates
        .iter()
        .find(|gate| gate.gate_id == receipt.gate_id)
        .and_then(approved_grant);
    let provider_digest = proposer.registry.provider_digest(&receipt.provider);
    let lapsed = |grant: &Grant| {
        grant.lapsed(
            &evaluator.authority.digest(),
            provider_digest.as_deref(),
            facts.board.now,
        )
    };
    match grant.map_or(Some("it is gone".into()), lapsed) {
        Some(why) => Err(no_grant(format!(
            "the grant of {} no longer holds: {why}",
            receipt.gate_id
        ))),
        None => Ok(Cleared(intent.call())),
    }
}

/// The error for a write that the provider's preflight check refused.
pub fn preflight_failed(intent: &Intent, why: &str) -> Error {
    let (provider, operation) = (&intent.receipt.provider, intent.receipt.operation);
    Error::new(
        Code::PreflightFailed,
        format!("provider `{provider}` cannot {operation}: {why}"),
        "Mend the cause and try again; nothing was sent.",
    )
    .with("registry_field", format!("providers.{provider}"))
}

fn approved_grant(gate: &Gate) -> Option<&Grant> {
    gate.grant
        .as_ref()
        .filter(|_| gate.status == GateStatus::Approved)
}

pub(super) fn out_of_scope(provider: &str, key: &str, message: String) -> Error {
    let field = format!("providers.{provider}.{key}");
    Error::new(
        Code::OutOfScope,
        format!("provider `{provider}`: {message}"),
        format!("The owner can widen `{field}`."),
    )
    .with("registry_field", field)
}

impl Intent {
    /// The provider call that performs this write.
    pub fn call(&self) -> Call {
        let receipt = &self.receipt;
        Call {
            provider: receipt.provider.clone(),
            operation: receipt.operation,
            effect_ref: receipt.effect_ref.clone(),
            params: receipt.params.clone(),
            target: Some(receipt.target.clone()),
            job: self.subject.clone(),
            artifact: None,
            content: self.content.clone(),
        }
    }
}

impl Evaluator<'_> {
    pub(super) fn listed_provider(&self, name: &str) -> Result<&ProviderEntry> {
        let listed = self
            .authority
            .entry
            .providers
            .iter()
            .any(|listed| listed == name);
        self.proposer
            .registry
            .providers
            .get(name)
            .filter(|_| listed)
            .ok_or_else(|| {
                let (field, name) = (&self.authority.field, clip(name, 60));
                let hint = format!(
                    "The owner can declare it under `providers`, and list it in \
                     `{field}.providers`."
                );
                self.authority.denial(
                    Code::CapabilityNotReady,
                    "providers",
                    format!("`{field}.providers` does not list `{name}`"),
                    hint,
                )
            })
    }

    fn is_ready(&self, name: &str) -> bool {
        self.facts
            .providers
            .get(name)
            .is_some_and(|readiness| readiness.state == ProviderState::Ready)
    }

    fn check_ready(&self, name: &str) -> Result<&ProviderEntry> {
        let entry = self.listed_provider(name)?;
        if !self.is_ready(name) {
            let readiness = self.facts.providers.get(name).cloned().unwrap_or_default();
            return Err(readiness.refusal("provider", name));
        }
        let listed = &self.authority.entry.providers;
        let ready = self
            .proposer
            .registry
            .providers
            .iter()
            .filter(|(name, _)| listed.contains(name) && self.is_ready(name));
        let offered: Vec<String> = ready
            .flat_map(|(_, entry)| entry.all_capabilities())
            .collect();
        match self
            .authority
            .entry
            .capability_requirements
            .iter()
            .find(|needed| !offered.contains(needed))
        {
            Some(needed) => Err(self.authority.denial(
                Code::CapabilityNotReady,
                "capability_requirements",
                format!(
                    "no ready provider of pack `{}` offers `{needed}`",
                    self.authority.pack
                ),
                "Run `loopx provider list` to see what each offers and lacks.".into(),
            )),
            None => Ok(entry),
        }
    }

    fn check_may_write(&self, todo_id: Option<&TodoId>) -> Result<()> {
        let board = &self.facts.board;
        board.status.check_active(&board.goal_id)?;
        let gate = board
            .gates
            .iter()
            .find(|gate| todo_id.map_or(gate.covers_goal(), |id| gate.blocks(id)));
        gate.map_or(Ok(()), |gate| {
            Err(gate.refusal(todo_id.unwrap_or(&"the goal".into())))
        })
    }

    /// The job, and the write that started it.
    pub(super) fn own_job(&self, job_id: &EffectRef) -> Result<(Job, &Intent)> {
        let own = |intent: &&Intent| {
            intent.pack == self.authority.pack && Some(&intent.goal_id) == self.proposer.goal_id
        };
        self.facts
            .intents
            .get(job_id)
            .filter(own)
            .and_then(|intent| Some((intent.job()?, intent)))
            .ok_or_else(|| {
                let message = format!(
                    "`{}` is not a job that pack `{}` started in this goal",
                    clip(job_id, 60),
                    self.authority.pack
                );
                Error::new(
                    Code::OutOfScope,
                    message,
                    "`loopx job list` shows the goal's jobs.",
                )
            })
    }

    /// Resolves the file to send. `deliver` requires one, and other operations must have none.
    pub(super) fn content(&self, delivers: bool, handle: Option<u32>) -> Result<Option<Content>> {
        match (
            delivers,
            handle.and_then(|handle| self.facts.contents.get(&handle)),
        ) {
            (true, Some(content)) => Ok(Some(content.clone())),
            (false, _) if handle.is_none() => Ok(None),
            _ => Err(malformed(
                "`deliver`, and no other operation, needs the handle of an open file as its \
                 `content`"
                    .into(),
            )),
        }
    }

    pub(super) fn provider_call(
        &mut self,
        action: &str,
        proposed: &ProviderCall,
    ) -> Result<Change> {
        check_body("provider call", proposed)?;
        check_key("provider call's key", &proposed.key)?;
        let call = self.resolve(proposed)?;
        if proposed.operation.is_write() {
            return self.write(action, &proposed.key, call);
        }
        self.check_ready(&call.provider)?;
        Ok(Change::Read {
            key: proposed.key.clone(),
            call: Cleared(call),
        })
    }

    /// Checks a call against the provider's entry, and resolves its handles and job id.
    fn resolve(&self, proposed: &ProviderCall) -> Result<Call> {
        let (name, operation) = (&proposed.provider, proposed.operation);
        let entry = self.listed_provider(name)?;
        let offered = entry.offered();
        let params = offered.get(&operation).ok_or_else(|| {
            out_of_scope(
                name,
                "operations",
                format!("it does not offer `{operation}`"),
            )
        })?;
        check_params(params, &proposed.params)
            .map_err(|why| out_of_scope(name, &format!("operations.{operation}.params"), why))?;
        let job = proposed
            .job_id
            .as_ref()
            .map(|id| self.own_job(id))
            .transpose()?;
        let needs_job = matches!(operation, Operation::Stop | Operation::Restart);
        if job.is_some() != needs_job && operation.is_write() {
            return Err(malformed(
                "`stop` and `restart`, and no other write, need a `job_id`".into(),
            ));
        }
        if let Some((_, started)) = job {
            let elsewhere =
                operation.is_write() && proposed.target.as_ref() != Some(&started.receipt.target);
            if started.receipt.provider != *name || elsewhere {
                return Err(malformed(format!(
                    "job {} belongs to another provider or target",
                    started.receipt.effect_ref
                )));
            }
        }
        if let Some(artifact) = proposed
            .artifact
            .as_ref()
            .filter(|artifact| !entry.artifacts.contains_key(*artifact))
        {
            return Err(out_of_scope(
                name,
                "artifacts",
                format!(
                    "it has no artifact `{}`. {}",
                    clip(artifact, 60),
                    suggestion(artifact, entry.artifacts.keys())
                ),
            ));
        }
        Ok(Call {
            provider: name.clone(),
            operation,
            effect_ref: EffectRef::default(),
            params: proposed.params.clone(),
            target: proposed.target.clone(),
            job: job.map(|(job, _)| job),
            artifact: proposed.artifact.clone(),
            content: self.content(operation == Operation::Deliver, proposed.content)?,
        })
    }

    fn write(&mut self, action: &str, key: &str, call: Call) -> Result<Change> {
        let (facts, pack) = (&*self.facts, self.authority.pack);
        let target = call
            .target
            .clone()
            .ok_or_else(|| malformed(format!("`{}` needs a `target`", call.operation)))?;
        let effect_ref = effect_ref(
            &facts.store_id,
            &facts.board.goal_id,
            pack,
            &call.provider,
            call.operation,
            key,
        );
        let content_digest = call.content.as_ref().map(|content| content.digest.clone());
        let subject_id = call.job.as_ref().map(|job| job.job_id.clone());
        let payload_digest =
            digest::of_json(&(&target, &call.params, &subject_id, &content_digest));
        // A cancelled write never happened, so its key is free again.
        match facts
            .intents
            .get(&effect_ref)
            .filter(|earlier| earlier.receipt.state != IntentState::Cancelled)
        {
            Some(earlier) if earlier.payload_digest == payload_digest => {
                return Ok(Change::Repeat(effect_ref));
            }
            Some(_) => {
                let message = format!(
                    "`{key}` was already used to {} something else",
                    call.operation
                );
                return Err(Error::new(
                    Code::Conflict,
                    message,
                    "Nothing was sent. New work needs a new todo or key.",
                )
                .with("effect_ref", effect_ref));
            }
            None => {}
        }
        let entry = self.check_ready(&call.provider)?;
        check_target(
            &call.provider,
            entry,
            call.operation == Operation::Deliver,
            &target,
        )?;
        let todo_id = facts
            .board
            .turns
            .iter()
            .find(|turn| Some(&turn.turn_id) == facts.turn_id.as_ref())
            .map(|turn| turn.todo_id.clone());
        self.check_may_write(todo_id.as_ref())?;
        let gate_id = self.covering_grant(&call, &target, todo_id.as_ref())?;
        if todo_id.is_none() {
            facts.quota.check_free(&facts.board.goal_id)?;
        }
        let intent = Intent {
            receipt: Receipt {
                effect_ref: effect_ref.clone(),
                key: key.into(),
                provider: call.provider,
                operation: call.operation,
                state: IntentState::Pending,
                target,
                params: call.params,
                gate_id: gate_id.clone(),
                todo_id,
                content_digest,
                job_id: subject_id.filter(|_| call.operation == Operation::Stop),
                job_state: None,
                job_cause: None,
                external_id: None,
                error: None,
                updated_at: facts.board.now,
            },
            goal_id: facts.board.goal_id.clone(),
            pack: pack.into(),
            action: action.into(),
            turn_id: facts.turn_id.clone(),
            payload_digest,
            subject: call.job,
            content: call.content,
            created_at: facts.board.now,
        };
        let facts = self.facts.to_mut();
        facts
            .gates
            .iter_mut()
            .filter(|gate| gate.gate_id == gate_id)
            .flat_map(|gate| &mut gate.grant)
            .for_each(|grant| grant.used += 1);
        facts.intents.insert(effect_ref, intent.clone());
        Ok(Change::Write(intent))
    }
}

pub(super) fn check_target(
    provider: &str,
    entry: &ProviderEntry,
    delivers: bool,
    target: &str,
) -> Result<()> {
    let targets = entry.target_names();
    if (delivers || !entry.targets.is_empty()) && !targets.iter().any(|known| known == target) {
        return Err(out_of_scope(
            provider,
            "targets",
            format!(
                "it has no target `{}`. {}",
                clip(target, 60),
                suggestion(target, targets)
            ),
        ));
    }
    Ok(())
}
