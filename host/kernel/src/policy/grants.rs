//! Grants: what a pack may ask the owner for, and which approval covers a write.

use super::outside::{check_target, out_of_scope};
use super::state::{check_key, malformed};
use super::{Call, Evaluator};
use crate::gate::{Gate, GateStatus, Grant};
use crate::pack::proposal::GrantRequest;
use crate::provider::Operation;
use crate::safety::clip;
use crate::{Code, Error, GateId, Result, TodoId, digest};

const MAX_GRANT_SECONDS: u64 = 366 * 86_400;

pub(super) fn no_grant(message: String) -> Error {
    Error::new(
        Code::OwnerGateRequired,
        message,
        "The pack must ask for a grant, and the owner approve it with `loopx gate approve`.",
    )
}

fn is_token(text: &str) -> bool {
    text.chars()
        .all(|c| c.is_ascii_alphanumeric() || "._-:/@+".contains(c))
}

impl Evaluator<'_> {
    pub(super) fn grant(&self, request: &GrantRequest) -> Result<Grant> {
        let name = &request.provider;
        let entry = self.listed_provider(name)?;
        let offered = entry.offered();
        check_key("grant's target", &request.target)?;
        if request.operations.is_empty()
            || request.uses == 0
            || !(1..=MAX_GRANT_SECONDS).contains(&request.valid_seconds)
        {
            return Err(malformed(
                "a grant needs an operation, a use, and a lifetime of at most 366 days".into(),
            ));
        }
        if let Some(operation) = request
            .operations
            .iter()
            .find(|operation| !offered.contains_key(operation))
        {
            return Err(out_of_scope(
                name,
                "operations",
                format!("it does not offer `{operation}`"),
            ));
        }
        let declared: std::collections::BTreeMap<_, _> = request
            .operations
            .iter()
            .filter_map(|operation| offered.get(operation))
            .flatten()
            .collect();
        if let Some(param) = request
            .params
            .keys()
            .find(|param| !declared.contains_key(param))
        {
            return Err(out_of_scope(
                name,
                "operations",
                format!("it has no parameter `{}`", clip(param, 60)),
            ));
        }
        let delivers = request.operations.contains(&Operation::Deliver);
        check_target(name, entry, delivers, &request.target)?;
        // The owner reads the target and the bounds as the host's own words.
        if !entry.target_names().contains(&request.target) && !is_token(&request.target) {
            return Err(malformed(
                "a grant's target must be one word of letters, digits and `._-:/@+`".into(),
            ));
        }
        for (param, bounds) in &request.params {
            let check = |value| {
                declared
                    .get(param)
                    .map_or(Ok(()), |own| own.kind.check(value))
            };
            if let Err(wanted) = bounds.values.iter().try_for_each(check) {
                return Err(malformed(format!(
                    "each value that a grant allows for `{param}` must be {wanted}"
                )));
            }
        }
        // The owner sees a bound for every parameter, the provider's own where the pack gave none.
        let bounds = |(param, own): (&String, &crate::provider::Param)| {
            (
                param.clone(),
                request
                    .params
                    .get(param)
                    .cloned()
                    .unwrap_or_else(|| own.bounds()),
            )
        };
        Ok(Grant {
            provider: name.clone(),
            operations: request.operations.clone(),
            target: request.target.clone(),
            params: declared.into_iter().map(bounds).collect(),
            uses: request.uses,
            used: 0,
            valid_seconds: request.valid_seconds,
            expires_at: None,
            content: self.content(delivers, request.content)?,
            pack_digest: self.authority.digest(),
            provider_digest: digest::of_json(entry),
            ended: None,
        })
    }

    /// Finds the gate whose grant allows this write in a turn on `todo_id`. If there is none, the
    /// error explains why the newest matching grant does not apply.
    pub(super) fn covering_grant(
        &self,
        call: &Call,
        target: &str,
        todo_id: Option<&TodoId>,
    ) -> Result<GateId> {
        let (pack_digest, provider_digest) = (
            self.authority.digest(),
            self.proposer.registry.provider_digest(&call.provider),
        );
        // A restart runs the parameters of the job that it restarts.
        let params = call
            .job
            .as_ref()
            .filter(|_| call.operation == Operation::Restart)
            .map_or(&call.params, |job| &job.params);
        let mut denial = no_grant(format!(
            "no grant lets pack `{}` {} through `{}` for `{}`",
            self.authority.pack,
            call.operation,
            call.provider,
            clip(target, 60)
        ));
        let own = |gate: &&Gate| {
            gate.pack.as_deref() == Some(self.authority.pack)
                && Some(&gate.goal_id) == self.proposer.goal_id
        };
        for gate in self.facts.gates.iter().filter(own) {
            let names_it = |grant: &&Grant| {
                grant.provider == call.provider
                    && grant.operations.contains(&call.operation)
                    && grant.target == target
            };
            let Some(grant) = gate.grant.as_ref().filter(names_it) else {
                continue;
            };
            let outside = params.iter().find(|(name, value)| {
                !grant
                    .params
                    .get(*name)
                    .is_none_or(|bounds| bounds.holds(value))
            });
            let other_bytes = grant.content.as_ref().map(|content| &content.digest)
                != call.content.as_ref().map(|content| &content.digest);
            let (id, other_todo) = (
                &gate.gate_id,
                gate.todo_id.as_ref().filter(|own| Some(*own) != todo_id),
            );
            denial = match (
                gate.status,
                grant.void(
                    &pack_digest,
                    provider_digest.as_deref(),
                    self.facts.board.now,
                ),
                outside,
            ) {
                (GateStatus::Open, ..) => gate.refusal("the write"),
                (GateStatus::Rejected, ..) => no_grant(format!("the owner rejected {id}")),
                (_, Some(why), _) => no_grant(format!("the grant of {id} is void: {why}")),
                _ if let Some(own) = other_todo => {
                    no_grant(format!("the grant of {id} serves only the turns of {own}"))
                }
                _ if other_bytes => no_grant(format!(
                    "the content is not what the owner approved at {id}"
                )),
                (.., Some((name, _))) => Error {
                    code: Code::OutOfScope,
                    ..no_grant(format!("parameter `{name}` lies outside the grant of {id}"))
                },
                (GateStatus::Approved, None, None) => return Ok(id.clone()),
            };
        }
        Err(denial)
    }
}
