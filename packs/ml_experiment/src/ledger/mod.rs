//! The three commands that LoopX also has. They judge one typed number against another.

mod delta;
pub mod preview;
pub mod recent;
pub mod result;
pub mod task;

use loopx_sdk::Autonomy;
use loopx_sdk::prelude::*;

use crate::actions;
use crate::compact::object;
use crate::open_row::{joined, open_row};
use crate::window::{self, Window};

pub const COLLECTION: &str = "ledger";
const PROVIDER: &str = "volc_mlp";
const ONE_RUN: &str =
    "A verdict here rests on one run an arm and may be noise; `compare` tests several.";

open_row!(
    /// The state of one external task.
    TaskRow,
    ["/provider", "/observable_handle/task_id"]
);

open_row!(
    /// The verdict on one external task.
    ResultRow,
    ["/provider", "/experiment_id", "/task_packet/observable_handle/task_id", "/decision/outcome"]
);

const fn key(task_id: &'static str) -> [Key; 4] {
    [
        Key::field("schema_version"),
        Key::field("provider"),
        Key::field("experiment_id"),
        Key::at("task_id", task_id),
    ]
}

impl Row for TaskRow {
    const COLLECTION: &str = COLLECTION;
    const SCHEMA: &str = "volc_mlp_task_packet_v0";
    const KEY: &[Key] = &key("/observable_handle/task_id");
}

impl Row for ResultRow {
    const COLLECTION: &str = COLLECTION;
    const SCHEMA: &str = "volc_mlp_result_ledger_v0";
    const KEY: &[Key] = &key("/task_packet/observable_handle/task_id");
    const INDEXES: &[Index] = &[Index::new(
        "by_dead_end",
        &["/decision/avoid_near_neighbor_retry"],
    )];
}

/// The `pack` block: what the registry allows.
fn contract(cx: &Context) -> Value {
    let disabled = actions::ALL
        .iter()
        .filter(|action| !cx.allows(**action))
        .map(Action::name);
    let disabled: Vec<&str> = disabled
        .chain(["select_primary_metric_without_authority"])
        .collect();
    let authority = |action| match cx.contract.autonomy {
        _ if cx.allows(action) => "owner_grant_required",
        Autonomy::Delivery if cx.contract.enabled => "action_not_allowed",
        _ => "disabled_until_explicit_registry_delivery_mode",
    };
    object! {
        "schema_version": "domain_pack_contract_v0",
        "pack": "ml_experiment",
        "enabled": cx.contract.enabled,
        "autonomy": cx.contract.autonomy,
        "allowed_actions": cx.contract.allowed_actions,
        "disabled_actions": disabled,
        "capability_requirements": cx.contract.capability_requirements,
        "authority_boundary": object! {
            "primary_metric_authority": "explicit_board_only",
            "launch_authority": authority(actions::LAUNCH),
            "production_authority": authority(actions::SYNC),
        },
    }
}

/// The `dataset_window` block, and whether the evaluation saw training data.
fn dataset_window(train: &str, eval: &str, granularity: &str) -> Result<(Value, bool)> {
    let overlaps =
        Window::of_flag("train-window", train)?.overlaps(&Window::of_flag("eval-window", eval)?);
    let eligibility = if overlaps {
        "ineligible_eval_overlaps_train"
    } else {
        "eligible_if_windows_match_and_guardrails_clear"
    };
    let block = object! {
        "schema_version": window::SCHEMA,
        "train_window": train,
        "eval_window": eval,
        "granularity": granularity,
        "intersection_policy": "matched_window_only",
        "missing_window_policy": "mark_inconclusive",
        "conclusion_eligibility": eligibility,
    };
    Ok((block, overlaps))
}

/// Adds the fields that say what a packet neither holds nor can do.
#[inline(never)]
fn denying(mut packet: Value, fields: &[&str]) -> Value {
    fields.iter().for_each(|name| packet[name] = false.into());
    packet
}

const NO_ACTIONS: &[&str] = &["launch_actions_enabled", "production_actions_enabled"];
const NO_RAW_METRICS: &[&str] = &["raw_metrics_recorded", "private_artifacts_recorded"];
const NO_RAW_LOGS: &[&str] = &[
    "raw_logs_recorded",
    "raw_command_recorded",
    "raw_env_recorded",
];

/// A packet as LoopX nests and stores it. At the top of a reply the host adds `ok`.
fn with_ok(packet: Value) -> Value {
    joined(object! { "ok": true }, packet)
}

fn resting_on_one_run(packet: Value) -> Value {
    joined(
        packet,
        object! { "verdict_basis": object! {"runs_per_arm": 1, "note": ONE_RUN} },
    )
}
