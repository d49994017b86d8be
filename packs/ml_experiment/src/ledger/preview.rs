//! `preview`: the shape of the advisory output. It writes nothing.

use loopx_sdk::prelude::*;

use super::delta::{Delta, Sign};
use super::{
    NO_ACTIONS, NO_RAW_METRICS, ONE_RUN, contract, dataset_window, denying, resting_on_one_run,
};
use crate::board::{Board, Direction};
use crate::compact::{object, reply};
use crate::hypothesis::{Hypothesis, Status};
use crate::open_row::joined;
use crate::plan::replan;
use crate::verdict::{self, GuardrailStatus};
use crate::words::name_of;

#[derive(Deserialize, JsonSchema)]
pub struct Arguments {
    /// The experiment.
    experiment_id: Token,
    /// The metric that both values measure.
    primary_metric: Text,
    /// The baseline's result.
    baseline_value: f64,
    /// The candidate's result.
    candidate_value: f64,
    /// Which way is better; as the board says, or else higher.
    direction: Option<Switch<Direction>>,
    /// How the guardrails did; unknown unless given.
    guardrail_status: Option<GuardrailStatus>,
    /// The training data, as dates or a label.
    train_window: Text,
    /// The evaluation data, as dates or a label.
    eval_window: Text,
    /// The windows' unit; daily unless given.
    granularity: Option<Token>,
    /// The hypothesis under test.
    hypothesis_id: Token,
    /// The kind of change that it makes.
    mechanism_family: Text,
    /// The variant that tries it.
    route: Token,
    /// Where it stands; active unless given.
    hypothesis_status: Option<Status>,
    /// A finding in its favour.
    positive_evidence: Vec<Text>,
    /// A finding against it.
    negative_evidence: Vec<Text>,
    /// Something to try next.
    next_candidate: Vec<Text>,
}

pub fn run(given: Arguments, board: Option<&Board>, cx: &Context) -> Result<Reply> {
    let granularity = given.granularity.as_deref().unwrap_or("daily");
    let (window, overlaps) = dataset_window(&given.train_window, &given.eval_window, granularity)?;
    let delta = Delta::new(
        Some((given.baseline_value, given.candidate_value)),
        &given.primary_metric,
        given.direction,
        board,
    )?;
    let guardrails = given.guardrail_status.unwrap_or(GuardrailStatus::Unknown);
    let follow_up = "run_one_followup_or_retire_hypothesis";
    let (decision, recommendation) = match (delta.sign(), guardrails) {
        (_, GuardrailStatus::Failed) => (
            "blocked_by_guardrail",
            "repair_guardrail_before_more_exploration",
        ),
        (Sign::Improved, GuardrailStatus::Clean) if overlaps => {
            ("inconclusive", super::result::EVALUATE_AGAIN)
        }
        (Sign::Improved, GuardrailStatus::Clean) => (
            "candidate_not_winner_yet",
            "validate_on_holdout_before_promotion",
        ),
        (Sign::Regressed, _) => ("needs_replan", follow_up),
        _ => ("inconclusive", follow_up),
    };
    let mut next_candidates = given.next_candidate;
    if next_candidates.is_empty() {
        next_candidates = vec![
            "near_neighbor_ablation".into(),
            "guardrail_holdout_check".into(),
        ];
    }
    let hypothesis = object! {
        "schema_version": Hypothesis::SCHEMA,
        "hypothesis_id": given.hypothesis_id,
        "mechanism_family": given.mechanism_family,
        "route": given.route,
        "status": given.hypothesis_status.unwrap_or_default(),
        "positive_evidence": given.positive_evidence,
        "negative_evidence": given.negative_evidence,
    };
    let subject = object! {
        "schema_version": verdict::SCHEMA,
        "experiment_id": given.experiment_id,
        "primary_metric": given.primary_metric,
    };
    let judgement = object! {
        "guardrail_status": guardrails,
        "decision_status": decision,
        "dataset_window": window,
        "hypothesis": denying(hypothesis, NO_RAW_METRICS),
    };
    let plan = object! {
        "schema_version": replan::SCHEMA,
        "recommendation": recommendation,
        "allocation": "one_followup",
        "next_candidates": next_candidates,
        "requires_explicit_authorization": true,
    };
    let packet = object! {
        "schema_version": "ml_experiment_advisory_packet_v0",
        "pack": contract(cx),
        "mode": "default_off_advisory_preview",
        "result": denying(joined(joined(subject, delta.to_json()), judgement), NO_RAW_METRICS),
        "replan_preview": denying(plan, NO_ACTIONS),
        "recommended_next_action": "owner_or_registry_can_enable_advisory_mode_for_this_goal",
    };
    let card = Card::new(format!("Preview of {}", given.experiment_id))
        .fact(&given.primary_metric, delta.in_words())
        .fact("Guardrails", name_of(guardrails))
        .fact(
            "Hypothesis",
            format!(
                "{} ({}, route {})",
                given.hypothesis_id, given.mechanism_family, given.route
            ),
        )
        .fact("Decision", decision)
        .fact("Next", recommendation)
        .text(ONE_RUN);
    Ok(reply(
        resting_on_one_run(denying(denying(packet, NO_RAW_METRICS), NO_ACTIONS)),
        card,
    ))
}
