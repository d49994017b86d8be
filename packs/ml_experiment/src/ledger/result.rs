//! `volc-result-ledger`: the verdict on one task.

use loopx_sdk::prelude::*;

use super::delta::{Delta, Sign};
use super::task::{self, State};
use super::{NO_ACTIONS, NO_RAW_LOGS, NO_RAW_METRICS, ONE_RUN, PROVIDER, ResultRow};
use super::{contract, denying, resting_on_one_run, with_ok};
use crate::actions::CLASSIFY;
use crate::board::{Board, Direction};
use crate::compact::{moved, object, reply};
use crate::verdict::GuardrailStatus;
use crate::words::name_of;

pub const PROMOTE: &str = "promote_to_larger_window_or_handoff";
pub const MONITOR: &str = "monitor_until_aligned_eval";
pub(super) const EVALUATE_AGAIN: &str = "evaluate_on_data_outside_the_train_window";
const RETIRE: &str = "retire_candidate_and_avoid_near_neighbor_retry";

#[derive(Deserialize, JsonSchema)]
pub struct Arguments {
    /// The experiment.
    experiment_id: Token,
    #[serde(flatten)]
    task: task::Arguments,
    /// The baseline's result. Give both values or neither.
    baseline_value: Option<f64>,
    /// The candidate's result.
    candidate_value: Option<f64>,
    /// Which way is better; as the board says, or else higher.
    direction: Option<Switch<Direction>>,
    /// How the guardrails did; unknown unless given.
    guardrail_status: Option<GuardrailStatus>,
    /// The task that gave the baseline's result.
    baseline_task_id: Option<Token>,
    /// A finding in the candidate's favour.
    positive_evidence: Vec<Text>,
    /// A finding against it.
    negative_evidence: Vec<Text>,
    /// Why the task failed.
    failure_label: Vec<Text>,
}

pub fn run(mut given: Arguments, board: Option<&Board>, cx: &Context) -> Result<Reply> {
    if given.baseline_value.is_some() != given.candidate_value.is_some() {
        let hint = "Give both --baseline-value and --candidate-value, \
                    or neither while the task has no result.";
        return Err(Failure::invalid("one of the two values is missing", hint));
    }
    given.task.source_task_id = given
        .task
        .source_task_id
        .or_else(|| given.baseline_task_id.clone());
    let task = &given.task;
    let delta = Delta::new(
        given.baseline_value.zip(given.candidate_value),
        task.primary_metric(),
        given.direction,
        board,
    )?;
    let guardrails = given.guardrail_status.unwrap_or(GuardrailStatus::Unknown);
    let (mut task_packet, overlaps) = task.packet("", cx)?;
    let (outcome, advice) = decide(
        task.state,
        !given.failure_label.is_empty(),
        delta.sign(),
        guardrails,
        overlaps,
    );
    let (outcome, advice) = board
        .and_then(|board| board_objection(board, task.primary_metric()))
        .filter(|_| outcome == PROMOTE)
        .unwrap_or((outcome, advice));
    let next_action = task.next_action.as_deref().unwrap_or(advice);
    task_packet["recommended_next_action"] = next_action.into();
    let evidence =
        object! { "positive": given.positive_evidence, "negative": given.negative_evidence };
    let row = object! {
        "schema_version": ResultRow::SCHEMA,
        "provider": PROVIDER,
        "pack": moved(contract(cx)),
        "mode": "default_off_external_result_ledger",
        "experiment_id": given.experiment_id,
        "task_packet": moved(with_ok(task_packet)),
        "comparison": object! {
            "baseline_task_id": given.baseline_task_id,
            "primary_metric": task.primary_metric(),
            "primary_metric_delta": delta.to_json(),
            "guardrail_status": guardrails,
            "guardrail_metrics": task.guardrail_metric,
            "same_window_required": true,
            "aligned_eval_required_for_conclusion": true,
            "train_metrics_are_guardrails_only": true,
        },
        "evidence": denying(evidence, NO_RAW_METRICS),
        "failure_attribution": denying(object! { "labels": given.failure_label }, NO_RAW_LOGS),
        "decision": object! {
            "outcome": outcome,
            "promotion_eligible": outcome == PROMOTE,
            "requires_owner_or_registry_gate": outcome == PROMOTE,
            "avoid_near_neighbor_retry": advice == RETIRE,
            "recommended_next_action": next_action,
        },
    };
    let row = resting_on_one_run(denying(row, NO_ACTIONS));
    let card = task
        .card()
        .fact(task.primary_metric(), delta.in_words())
        .fact("Guardrails", name_of(guardrails));
    let card = given
        .failure_label
        .iter()
        .fold(card, |card, label| card.fact("Failure", label));
    let card = card
        .fact("Outcome", outcome)
        .fact("Next", next_action)
        .text(ONE_RUN);
    Ok(reply(row.clone(), card).with(CLASSIFY.put(&ResultRow(with_ok(row)))?))
}

/// The outcome and the next action, where a board that names `metric` lets no single gain promote.
fn board_objection(board: &Board, metric: &str) -> Option<(&'static str, &'static str)> {
    let is_guardrail = !board.is_primary(metric) && board.direction_of(metric).is_some();
    if is_guardrail || board.is_train_only(metric) {
        Some((
            "no_promote_not_primary_metric",
            "judge_by_the_primary_metric",
        ))
    } else if board.is_primary(metric) && board.min_seeds > 1 {
        Some(("no_promote_too_few_seeds", "ingest_more_seeds_and_compare"))
    } else {
        None
    }
}

/// The outcome and the next action.
fn decide(
    state: State,
    failed: bool,
    sign: Sign,
    guardrails: GuardrailStatus,
    overlaps: bool,
) -> (&'static str, &'static str) {
    if failed || matches!(state, State::Failed | State::Stopped) {
        return (
            "needs_repair_before_conclusion",
            "repair_startup_or_eval_path_before_retry",
        );
    }
    if sign == Sign::Pending || !matches!(state, State::Completed | State::Unknown) {
        return (MONITOR, "poll_until_terminal_aligned_eval");
    }
    match (sign, guardrails) {
        (_, GuardrailStatus::Failed) => ("no_promote_guardrail_failed", RETIRE),
        (Sign::Regressed, _) => ("no_promote_metric_regressed", RETIRE),
        (Sign::Improved, GuardrailStatus::Clean) if overlaps => {
            ("no_promote_eval_overlaps_train", EVALUATE_AGAIN)
        }
        (Sign::Improved, GuardrailStatus::Clean) => {
            (PROMOTE, "promote_after_owner_or_registry_gate")
        }
        (Sign::Improved, _) => (
            "inconclusive_guardrail_review",
            "collect_guardrail_evidence_before_decision",
        ),
        _ => (
            "retire_or_replan",
            "retire_candidate_or_design_distinct_mechanism",
        ),
    }
}
