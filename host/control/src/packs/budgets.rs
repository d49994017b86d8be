//! The checks of a reply that need more than the registry in force: held changes and budgets.

use loopx_kernel::pack::limits::{Limit, MIB};
use loopx_kernel::pack::proposal::Effect;
use loopx_kernel::pack::rows::WriteStatus;
use loopx_kernel::policy::{Admitted, Change, Proposer};
use loopx_kernel::{Code, Error, Result, policy};
use loopx_store::{Applied, Tx};

use super::invocation::{Invocation, PackReply};
use crate::registry::source::held;

impl Invocation<'_> {
    /// The policy's first check. What only a held change would allow is refused as pending.
    pub(super) fn check_authority(&self, reply: &PackReply) -> Result<()> {
        let proposer = self.proposer(&reply.registry);
        let checked = policy::check_authority(proposer, &reply.proposals);
        if reply.registry.held().is_empty() {
            return checked;
        }
        let file = self.runner.registry.as_written()?;
        let as_written = Proposer {
            registry: &file,
            ..proposer
        };
        let has_held_pin = file
            .packs
            .get(self.pack.name())
            .is_some_and(|pin| pin.sha256 != self.pack.digest);
        checked.map_err(|denial| {
            let would_pass =
                has_held_pin || policy::check_authority(as_written, &reply.proposals).is_ok();
            if would_pass { held(&denial) } else { denial }
        })?;
        let (wanted, allowed) = (as_written.authority().entry, proposer.authority().entry);
        let mut named = reply
            .proposals
            .iter()
            .filter_map(|proposal| match &proposal.effect {
                Effect::CallProvider(call) => Some(&call.provider),
                Effect::OpenGate(gate) => gate.grant.as_ref().map(|grant| &grant.provider),
                _ => None,
            });
        match named
            .find(|name| wanted.providers.contains(name) && !allowed.providers.contains(name))
        {
            Some(name) => Err(Error::pending(format!(
                "the pack's use of provider `{name}` is held"
            ))),
            None => Ok(()),
        }
    }

    /// Counts what a reply used. An error undoes the transaction that stored it.
    pub(super) fn charge_budgets(
        &self,
        tx: &Tx<'_>,
        reply: &PackReply,
        admitted: &Admitted<'_>,
        applied: &Applied,
    ) -> Result<()> {
        let (authority, pack) = (self.proposer(&reply.registry).authority(), self.pack.name());
        let (Some(goal_id), limits) = (&self.goal_id, authority.entry.limits) else {
            return Ok(());
        };
        if admitted.new_writes().next().is_some() {
            self.runner.trust.check_owns(tx, "a grant")?;
            if self.slot_is_used {
                self.needs_new_slot.set(true);
                let message = "the turn's slot paid for the writes from before it was cut off";
                return Err(Error::new(
                    Code::QuotaExhausted,
                    message,
                    "The next turn goes on.",
                ));
            }
        }
        let grew = applied
            .rows
            .iter()
            .any(|row| row.status != WriteStatus::Unchanged);
        if grew && tx.stored_bytes(goal_id, pack)? > limits.stored_mib.saturating_mul(MIB) {
            return Err(authority.overrun(Limit::Stored));
        }
        let polls = admitted
            .changes()
            .iter()
            .filter(|it| matches!(it, Change::Read { .. }))
            .count();
        if polls > 0 {
            let key = format!("polls:{goal_id}:{pack}");
            let minute = format!("{} ", self.runner.context.now().millis() / 60_000);
            let earlier = tx
                .note(&key)?
                .and_then(|note| note.strip_prefix(&minute)?.parse().ok());
            let total = earlier.unwrap_or(0) + polls as u64;
            if total > limits.polls_per_minute {
                return Err(authority.overrun(Limit::Polls));
            }
            tx.set_note(&key, &format!("{minute}{total}"))?;
        }
        Ok(())
    }
}
