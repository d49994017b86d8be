//! `compare`: verdicts from recorded runs, or from two lists of values.

use loopx_sdk::prelude::*;

use super::Overrides;
use crate::actions::CLASSIFY;
use crate::board::{Board, Direction};
use crate::compact::{self, object};
use crate::front::plots;
use crate::plan::drafts;
use crate::run::Split;
use crate::stats::Sample;
use crate::study::{Rules, Standing};
use crate::verdict::{self, Blocker, Code, Evidence, GuardrailStatus, Verdict, evidence};
use crate::window::{Window, Windows};
use crate::words::{self, count, number};
use crate::{results, stored};

/// The most other candidates in the reply.
const SHOWN: usize = 20;

#[derive(Deserialize, JsonSchema)]
pub struct Arguments {
    /// The experiment; the latest unless given.
    experiment_id: Option<Token>,
    /// The candidate to report in full; the leader unless given.
    arm: Option<Token>,
    /// The arm to compare with, in place of the board's.
    baseline_arm: Option<Token>,
    /// The metric, in place of the board's.
    metric: Option<Text>,
    /// Which way is better. Needed where no board says.
    direction: Option<Switch<Direction>>,
    /// The smallest difference that matters, in place of the board's.
    min_effect: Option<f64>,
    /// Compare these values, one for each seed, and no recorded runs.
    baseline_values: Vec<f64>,
    /// The candidate's values.
    candidate_values: Vec<f64>,
    /// With values: each position is the same seed in both lists.
    paired: bool,
    /// With values: they are the scores of the same cross-validation folds.
    folds: bool,
    /// With a lone baseline value: its standard error.
    baseline_stderr: Option<f64>,
    /// With a lone candidate value: its standard error.
    candidate_stderr: Option<f64>,
    /// With values: how many candidates this one was picked from.
    candidates: Option<usize>,
    /// With values: how the guardrails did.
    guardrail_status: Option<GuardrailStatus>,
    /// With values: the training data of both arms.
    train_window: Option<Text>,
    /// With values: the evaluation data of both arms.
    eval_window: Option<Text>,
}

pub fn run(given: &Arguments, board: Option<&Board>, cx: &Context) -> Result<Reply> {
    let overrides = Overrides {
        metric: given.metric.as_deref(),
        direction: given.direction.map(|switch| switch.0),
        min_effect: given.min_effect,
        baseline: given.baseline_arm.as_deref(),
    };
    if !given.baseline_values.is_empty() || !given.candidate_values.is_empty() {
        return from_values(given, &overrides.rules(board)?, cx);
    }
    let noise = given.paired
        || given.folds
        || given.baseline_stderr.or(given.candidate_stderr).is_some()
        || given.candidates.is_some();
    if noise
        || given.guardrail_status.is_some()
        || given.train_window.is_some()
        || given.eval_window.is_some()
    {
        let hint = "Recorded runs carry their own seeds, errors, guardrails and windows. \
                    Drop the flag, or give values.";
        return Err(Failure::invalid(
            "a flag applies only with --baseline-values and --candidate-values",
            hint,
        ));
    }
    from_runs(given, &overrides, board, cx)
}

fn from_runs(
    given: &Arguments,
    overrides: &Overrides,
    official: Option<&Board>,
    cx: &Context,
) -> Result<Reply> {
    let mut study = stored::existing_study(cx, given.experiment_id.as_deref())?;
    let rules = super::rules_for(&study, overrides, official)?;
    study.finalise_holdouts(&rules);
    let (id, board) = (&study.experiment_id, &rules.board);
    let standings = study.standings(&rules);
    let chosen = standings.iter().find(|it| {
        given
            .arm
            .as_ref()
            .is_none_or(|arm| arm.as_str() == it.arm())
    });
    let Some(chosen) = chosen else {
        let names: Vec<String> = standings.iter().map(|it| it.arm().into()).collect();
        let arm = given.arm.as_deref().unwrap_or("but the baseline");
        return Err(Failure::new(
            "no_candidate",
            format!("`{id}` has no candidate {arm}"),
            words::choices(arm, &names),
        ));
    };
    let brief = |it: &Standing| {
        let verdict = it.deciding().1;
        object! {
            "arm": it.arm(),
            "lane": it.lane,
            "primary_metric_status": verdict.status,
            "delta": verdict.delta(),
            "p_adjusted": verdict.p_adjusted,
            "promotion_eligible": verdict.promotes(),
            "blockers": verdict.blockers().iter().map(|it| json!(it.code)).collect::<Value>(),
        }
    };
    let mut output =
        object! { "comparison": results::describe(id, board, chosen, Split::Eval, &chosen.eval) };
    if let Some(holdout) = &chosen.holdout {
        output["holdout"] = results::describe(id, board, chosen, Split::Holdout, holdout);
    }
    output["others"] = standings
        .iter()
        .filter(|it| it.arm() != chosen.arm())
        .take(SHOWN)
        .map(brief)
        .collect();
    let card = Card::new(format!(
        "{id}: {} against {}",
        count(standings.len(), "candidate"),
        board.baseline()
    ));
    let card = explain(
        plots::standings(card, board, &standings),
        board,
        chosen.deciding().1,
    );
    let card = plots::guardrails(card, chosen.deciding().1);
    let dropped = study.dropped_labels();
    if !dropped.is_empty() {
        output["withdrawn"] = json!(dropped);
    }
    let card = plots::withdrawn(card, &dropped);
    let proposals = if is_a_side_look(&rules) {
        Vec::new()
    } else {
        let mut proposals = results::record(cx, id, board, &standings)?;
        proposals.extend(stored::save_record(cx, &study, CLASSIFY)?);
        proposals.extend(drafts::withdraw_finished(cx, &study)?);
        proposals
    };
    super::reply(output, card, proposals, cx)
}

/// A look past the board must not replace the board's verdicts.
fn is_a_side_look(rules: &Rules) -> bool {
    rules
        .caveat
        .as_ref()
        .is_some_and(|caveat| caveat.code == Code::NotTheBoard)
}

fn from_values(given: &Arguments, rules: &Rules, cx: &Context) -> Result<Reply> {
    let board = &rules.board;
    let mut baseline = sample("baseline", &given.baseline_values, given.baseline_stderr)?;
    let mut candidate = sample("candidate", &given.candidate_values, given.candidate_stderr)?;
    if given.folds {
        let k = board.folds_among(baseline.values.len());
        [baseline, candidate] = [baseline, candidate].map(|it| Sample::of_folds(it.values, k));
    }
    let paired = given.paired || given.folds;
    let lengths = (baseline.values.len(), candidate.values.len());
    if paired && lengths.0 != lengths.1 {
        let message = format!(
            "pairs need lists of one length, and these have {} and {} values",
            lengths.0, lengths.1
        );
        return Err(Failure::invalid(
            message,
            "Give both arms the same seeds in the same order, or drop the flag.",
        ));
    }
    let window = |flag, label: &Option<Text>| {
        label
            .as_ref()
            .map(|label| Window::of_flag(flag, label))
            .transpose()
    };
    let windows = Windows {
        train: window("train-window", &given.train_window)?,
        eval: window("eval-window", &given.eval_window)?,
    };
    let fairness = windows.fairness_to(&windows);
    let unstated = if board.guardrails.is_empty() {
        GuardrailStatus::Clean
    } else {
        GuardrailStatus::Unknown
    };
    let guardrails = match given.guardrail_status.unwrap_or(unstated) {
        GuardrailStatus::Clean => None,
        GuardrailStatus::Failed => Some(Blocker::new(Code::GuardrailFailed, "a guardrail failed")),
        _ => Some(Blocker::new(
            Code::GuardrailUnknown,
            "the guardrails are not known to be clean; see --guardrail-status",
        )),
    };
    let evidence = Evidence {
        arm: given.arm.as_deref().unwrap_or("candidate").into(),
        baseline,
        candidate,
        paired,
        fairness,
        blockers: [
            evidence::window_blocker(fairness, board),
            guardrails,
            rules.caveat.clone(),
        ]
        .into_iter()
        .flatten()
        .collect(),
        ..Evidence::default()
    };
    let mut reply = Reply::default();
    for verdict in verdict::judge(board, vec![evidence], given.candidates.unwrap_or(1)) {
        let mut result = verdict.to_json(board, false);
        if let Some(id) = &given.experiment_id {
            result["experiment_id"] = id.as_str().into();
        }
        let card = explain(
            plots::intervals(Card::new("Comparison"), board, "Difference", &[&verdict]),
            board,
            &verdict,
        );
        let event = (cx.writes && !is_a_side_look(rules))
            .then(|| results::event(&verdict, &result))
            .transpose()?;
        reply = compact::reply(object! { "comparison": result }, card)
            .with_all(event.map(|it| CLASSIFY.record(it)));
    }
    Ok(reply)
}

fn sample(arm: &str, values: &[f64], stderr: Option<f64>) -> Result<Sample> {
    if values.is_empty() {
        return Err(Failure::invalid(
            format!("--{arm}-values is missing"),
            "Give the values of both arms, such as 0.71,0.72,0.70.",
        ));
    }
    if stderr.is_some_and(|error| error <= 0.0 || values.len() > 1) {
        let hint = "Give a positive error with one value. Several values show their own noise.";
        return Err(Failure::invalid(
            format!("--{arm}-stderr does not fit the values"),
            hint,
        ));
    }
    Ok(Sample {
        stderr,
        ..Sample::of(values.to_vec())
    })
}

fn explain(card: Card, board: &Board, verdict: &Verdict) -> Card {
    let mut card = card.fact(verdict.arm(), verdict.finding());
    if let Some((test, adjusted)) = verdict.test.zip(verdict.p_adjusted) {
        let corrected = match (verdict.candidates, verdict.evidence.look) {
            (1, 1) => String::new(),
            (all, look) => format!(
                ", {} when corrected for {} and look {look}",
                number(adjusted),
                count(all, "candidate")
            ),
        };
        card = card.fact(
            "Test",
            format!("{}, p = {}{corrected}", test.method.name(), number(test.p)),
        );
    }
    card = card.fact(
        "Promotes",
        verdict
            .obstacle(board)
            .map_or_else(|| "yes".into(), |why| format!("no: {why}")),
    );
    card = verdict
        .blockers()
        .iter()
        .skip(1)
        .fold(card, |card, blocker| card.fact("Also", &blocker.message));
    verdict
        .seeds_for_next_look
        .into_iter()
        .fold(card, |card, more| {
            card.fact(
                "Needs",
                format!("about {} more an arm", count(more, "seed")),
            )
        })
}
