//! Quota: slots in a rolling window.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Code, Error, GoalId, Result, Time};

/// How many slots a goal may spend in a rolling window.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Quota {
    pub slots: u32,
    #[serde(default = "one_day")]
    pub window_hours: f64,
}

fn one_day() -> f64 {
    24.0
}

fn window_millis(quota: Option<Quota>) -> i64 {
    (quota.map_or(one_day(), |quota| quota.window_hours) * 3_600_000.0) as i64
}

/// The start of the window that ends at `now`. Only slots spent after it count.
pub fn window_start(quota: Option<Quota>, now: Time) -> Time {
    Time::from_millis(now.millis().saturating_sub(window_millis(quota)))
}

/// A slot that was spent after this instant was spent under a wrong clock, and does not count.
pub fn latest_believable(now: Time) -> Time {
    now.plus_seconds(86_400)
}

/// How much of a goal's quota is used in the current window.
#[derive(Clone, Debug, Default, PartialEq, Serialize, JsonSchema)]
pub struct QuotaUse {
    /// Null when the goal has no quota.
    pub slots: Option<u32>,
    pub window_hours: f64,
    pub spent_slots: u32,
    /// Held by turns that have not finished.
    pub reserved_slots: u32,
    pub remaining_slots: Option<u32>,
    /// When none remains: the time at which one comes free.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next_slot_at: Option<Time>,
}

impl QuotaUse {
    /// Computes the use from `spends`, the times of the spends in the window, oldest first.
    pub fn new(quota: Option<Quota>, spends: &[Time], reserved_slots: u32) -> Self {
        let spent_slots = u32::try_from(spends.len()).unwrap_or(u32::MAX);
        let used = spent_slots.saturating_add(reserved_slots);
        let slots = quota.map(|quota| quota.slots);
        let frees_a_slot = slots.and_then(|slots| spends.get(used.checked_sub(slots)? as usize));
        Self {
            slots,
            window_hours: quota.map_or(one_day(), |quota| quota.window_hours),
            spent_slots,
            reserved_slots,
            remaining_slots: slots.map(|slots| slots.saturating_sub(used)),
            next_slot_at: frees_a_slot
                .map(|at| Time::from_millis(at.millis().saturating_add(window_millis(quota)))),
        }
    }

    /// Fails with `QuotaExhausted` if no slot remains.
    pub fn check_free(&self, goal_id: &GoalId) -> Result<()> {
        let (Some(0), Some(slots)) = (self.remaining_slots, self.slots) else {
            return Ok(());
        };
        let field = format!("goals[{goal_id}].quota.slots");
        let wait = self
            .next_slot_at
            .map_or(String::new(), |at| format!("A slot comes free at {at}. "));
        let message = format!(
            "goal `{goal_id}` has no free slot: {} spent and {} reserved, of {slots} in {} hours",
            self.spent_slots, self.reserved_slots, self.window_hours
        );
        Err(Error::new(
            Code::QuotaExhausted,
            message,
            format!("{wait}The owner can raise `{field}`."),
        )
        .with("registry_field", field))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lowered_quota_frees_a_slot_only_when_enough_spends_have_aged() {
        let spends = [1_000, 2_000, 3_000].map(Time::from_millis);
        let used = QuotaUse::new(
            Some(Quota {
                slots: 2,
                window_hours: 1.0,
            }),
            &spends,
            0,
        );
        assert_eq!(used.next_slot_at, Some(Time::from_millis(3_602_000)));
        assert_eq!(
            used.check_free(&"g".into()).unwrap_err().code,
            Code::QuotaExhausted
        );
    }

    #[test]
    fn reserved_slots_count() {
        let quota = Some(Quota {
            slots: 2,
            window_hours: 1.0,
        });
        assert_eq!(QuotaUse::new(quota, &[], 1).remaining_slots, Some(1));
        assert!(
            QuotaUse::new(quota, &[], 2)
                .check_free(&"g".into())
                .is_err()
        );
        assert!(QuotaUse::new(None, &[], 9).check_free(&"g".into()).is_ok());
    }
}
