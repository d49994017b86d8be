//! The record of verdicts: a row for each candidate and split, and an event for each change.

use loopx_sdk::prelude::*;

use crate::actions::CLASSIFY;
use crate::board::Board;
use crate::compact::object;
use crate::open_row::{joined, open_row};
use crate::run::Split;
use crate::study::{Lane, Standing};
use crate::verdict::{self, Code, Verdict};

open_row!(
    /// A verdict as it was at the last `compare`.
    StoredResult,
    ["/experiment_id", "/arm", "/split", "/lane", "/primary_metric_status"]
);

impl Row for StoredResult {
    const COLLECTION: &str = "results";
    const SCHEMA: &str = verdict::SCHEMA;
    const KEY: &[Key] = &[
        Key::field("experiment_id"),
        Key::field("arm"),
        Key::field("split"),
    ];
    const INDEXES: &[Index] = &[Index::new("by_lane", &["/lane", "/split"])];
}

/// One split's verdict, with where the candidate stands.
pub fn describe(
    experiment_id: &str,
    board: &Board,
    standing: &Standing,
    split: Split,
    verdict: &Verdict,
) -> Value {
    let place = object! {
        "experiment_id": experiment_id,
        "baseline_arm": board.baseline(),
        "split": split,
        "lane": standing.lane,
    };
    joined(
        verdict.to_json(board, standing.lane == Lane::PromotionCandidate),
        place,
    )
}

/// Proposes the verdicts that differ from the stored ones. The leader's event comes last.
pub fn record(
    cx: &Context,
    experiment_id: &str,
    board: &Board,
    standings: &[Standing],
) -> Result<Vec<Proposal>> {
    let mut proposals = Vec::new();
    for standing in standings.iter().rev() {
        let holdout = standing
            .holdout
            .as_ref()
            .map(|verdict| (Split::Holdout, verdict));
        for (split, verdict) in [(Split::Eval, &standing.eval)].into_iter().chain(holdout) {
            let result = describe(experiment_id, board, standing, split, verdict);
            let row = StoredResult(joined(result.clone(), object! { "idea": standing.idea }));
            let key =
                object! { "experiment_id": experiment_id, "arm": standing.arm(), "split": split };
            if cx
                .rows::<StoredResult>()
                .get(key)?
                .map(|old| old.to_json())
                .transpose()?
                == Some(row.to_json()?)
            {
                continue;
            }
            proposals.push(CLASSIFY.put(&row)?);
            if split == standing.deciding().0 {
                let pointer = format!(
                    "results:{experiment_id}:{}:{}",
                    standing.arm(),
                    split.name()
                );
                proposals.push(CLASSIFY.record(event(verdict, &result)?.evidence(pointer)));
            }
        }
    }
    Ok(proposals)
}

/// Empties a stored verdict whose runs were corrected. The next `compare` writes the new one.
pub fn withdraw(cx: &Context, id: &str, arm: &str, split: Split) -> Result<Option<Proposal>> {
    let key = object! { "experiment_id": id, "arm": arm, "split": split };
    let old = cx.rows::<StoredResult>().get(key.clone())?;
    let withdrawn = object! {
        "lane": Lane::Evaluation,
        "primary_metric_status": "inconclusive",
        "decision_status": "inconclusive",
        "promotion_eligible": false,
        "withdrawn": true,
    };
    old.map(|_| CLASSIFY.put(&StoredResult(joined(key, withdrawn))))
        .transpose()
}

/// The `result_event_v0` that carries a result.
pub fn event(verdict: &Verdict, result: &Value) -> Result<ResultReport> {
    let (outcome, next_action) = match result["decision_status"].as_str().unwrap_or_default() {
        "promotion_candidate" => (Outcome::Progress, "ask_owner_to_promote"),
        "candidate_not_winner_yet" => (Outcome::Progress, "validate_on_holdout_before_promotion"),
        "needs_replan" | "blocked_by_guardrail" => (Outcome::NoProgress, "propose_replan"),
        _ => (Outcome::Inconclusive, "propose_replan"),
    };
    let state = if verdict.is_blocked_by(Code::UnfinishedRuns) {
        TerminalState::InProgress
    } else {
        TerminalState::Done
    };
    let summary = format!("{}: {}", verdict.arm(), verdict.finding());
    ResultReport::new(state, outcome, summary)
        .next_action(next_action)
        .extension(verdict::SCHEMA, result)
}
