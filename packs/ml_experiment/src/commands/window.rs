//! `window`: what data windows cover, and whether a comparison over them is fair.

use loopx_sdk::prelude::*;

use crate::board::Board;
use crate::compact::{object, reply};
use crate::window::{SCHEMA, Window, Windows};

#[derive(Deserialize, JsonSchema)]
pub struct Arguments {
    /// The candidate's training data, as dates or a label.
    train_window: Option<Text>,
    /// The candidate's evaluation data.
    eval_window: Text,
    /// Hours or days that are missing from it.
    missing_hours: Vec<Text>,
    /// The baseline's training data; the candidate's unless given.
    baseline_train_window: Option<Text>,
    /// The baseline's evaluation data; the candidate's unless given.
    baseline_eval_window: Option<Text>,
    /// Hours or days that are missing from it.
    baseline_missing_hours: Vec<Text>,
}

pub fn run(given: &Arguments, board: Option<&Board>) -> Result<Reply> {
    let optional = |flag, label: &Option<Text>| {
        label
            .as_ref()
            .map(|label| Window::of_flag(flag, label))
            .transpose()
    };
    let train = optional("train-window", &given.train_window)?;
    let baseline_train = optional("baseline-train-window", &given.baseline_train_window)?;
    let eval = with_gaps("eval-window", &given.eval_window, &given.missing_hours)?;
    let own_baseline =
        given.baseline_eval_window.is_some() || !given.baseline_missing_hours.is_empty();
    let label = given
        .baseline_eval_window
        .as_ref()
        .unwrap_or(&given.eval_window);
    let baseline_eval = own_baseline
        .then(|| with_gaps("baseline-eval-window", label, &given.baseline_missing_hours))
        .transpose()?;

    let candidate = Windows {
        train: train.clone(),
        eval: Some(eval.clone()),
    };
    let baseline = Windows {
        train: baseline_train.clone().or_else(|| train.clone()),
        eval: baseline_eval.clone().or_else(|| Some(eval.clone())),
    };
    let fairness = baseline.fairness_to(&candidate);
    let eligible =
        fairness.allows_conclusion(board.is_some_and(|board| board.train_windows_may_differ));

    let mut contract = object! { "schema_version": SCHEMA };
    let mut card = Card::new("Windows");
    for (name, window) in [
        ("train", train.as_ref()),
        ("eval", Some(&eval)),
        ("baseline_train", baseline_train.as_ref()),
        ("baseline_eval", baseline_eval.as_ref()),
    ] {
        if let Some(window) = window {
            contract[name] = window.describe();
            card = card.fact(name, in_words(&contract[name]));
        }
    }
    for (name, other) in [
        ("intersection", &baseline_eval),
        ("train_eval_overlap", &train),
    ] {
        if let Some(other) = other {
            contract[name] = eval.intersection(other);
            card = card.fact(name, in_words(&contract[name]));
        }
    }
    if train
        .as_ref()
        .is_some_and(|train| eval.starts_before(train))
    {
        contract["eval_starts_before_train"] = true.into();
        card = card.fact(
            "Note",
            "the evaluation starts before the training does, so the model may know its future",
        );
    }
    contract["fairness"] = fairness.name().into();
    contract["conclusion_eligible"] = eligible.into();
    let overlap_is_unknown = train.is_some() && contract["train_eval_overlap"].is_null();
    let answer = match (eligible, overlap_is_unknown) {
        (false, _) => "no",
        (true, true) => "yes, if the two labels name separate data",
        (true, false) => "yes",
    };
    let card = card
        .fact("Fairness", fairness.name())
        .fact("Can conclude", answer);
    Ok(reply(object! { "window": contract }, card))
}

fn with_gaps(flag: &str, label: &str, missing: &[Text]) -> Result<Window> {
    let mut window = Window::of_flag(flag, label)?;
    for gap in missing {
        let hint =
            "Name hours inside the window, such as 2026-05-03T04 or 2026-05-03T04..2026-05-03T07.";
        window.remove(gap).map_err(|why| {
            Failure::invalid(
                format!("the missing hours do not fit --{flag}: {why}"),
                hint,
            )
        })?;
    }
    Ok(window)
}

fn in_words(span: &Value) -> String {
    match (
        span["hours"].as_i64(),
        span["ranges"].as_str(),
        span["missing_hours"].as_i64(),
    ) {
        (Some(0), ..) => "none".into(),
        (Some(hours), Some(ranges), Some(missing @ 1..)) => {
            format!("{ranges} ({hours} hours, {missing} missing)")
        }
        (Some(hours), Some(ranges), _) => format!("{ranges} ({hours} hours)"),
        _ => span["label"].as_str().map_or_else(
            || "unknown: a label has no dates".into(),
            |label| format!("{label} (no dates)"),
        ),
    }
}
