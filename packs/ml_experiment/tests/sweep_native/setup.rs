//! Sweeps that must not start.

use loopx_sdk::Autonomy;
use loopx_sdk::turn::ResultKind::RepairRequired;

use super::*;

#[track_caller]
fn is_refused(lab: &mut Lab, words: &str) {
    let reply = lab.host.step(&lab.todo).unwrap();
    assert_eq!(reply.proposals, []);
    ends(Turn(reply.candidate.unwrap()), RepairRequired, words);
}

#[test]
fn at_advisory_it_says_what_the_owner_must_do() {
    let mut lab = Lab::approved(&["good"]);
    lab.host.context.contract.autonomy = Autonomy::Advisory;
    lab.host
        .context
        .contract
        .allowed_actions
        .retain(|name| name != "launch_training_job");
    is_refused(
        &mut lab,
        "`autonomy: delivery` in the goal's own entry for ml_experiment, \
         and add launch_training_job",
    );
}

#[test]
fn a_sweep_that_does_not_fit_its_board_or_provider_asks_for_nothing() {
    let arms = |arm: Value| json!({"arms": {"baseline": {"model": "a"}, "b": arm}});
    for (section, changes, words) in [
        ("board", Value::Null, "needs a `board`"),
        (
            "board",
            json!({"baseline": "control"}),
            "baseline, `control`",
        ),
        ("board", json!({"train_only": ["auc"]}), "train-only"),
        ("board", json!({"min_seeds": 6}), "asks for 6 seeds"),
        ("sweep", json!({"experiment_id": "a/b"}), "cannot name"),
        ("sweep", json!({"max_seeds": 4}), "less than"),
        ("sweep", json!({"seeds": 100}), "500 runs"),
        ("sweep", json!({"max_seeds": 95}), "`seed` to be 100"),
        (
            "sweep",
            json!({"holdout": {"data": "validation"}}),
            "are the same",
        ),
        ("sweep", json!({"provider": "elsewhere"}), "no `elsewhere`"),
        (
            "sweep",
            json!({"metrics": "metric"}),
            "has no `metric`. Choose from: metrics",
        ),
        ("sweep", json!({"terminal_marker": "end"}), "has no `end`"),
        (
            "sweep",
            json!({"arms": {"baseline": {}, "b": {}}}),
            "gives arm `baseline` no value",
        ),
        (
            "sweep",
            json!({"grid": {"model": vec!["m"; 51]}}),
            "more than 50 arms",
        ),
        (
            "sweep",
            json!({"code": ["trian.py"]}),
            "No file matches `trian.py`",
        ),
        (
            "sweep",
            arms(json!({"model": "b", "lr": 1})),
            "parameter `lr`",
        ),
        ("sweep", arms(json!({"model": "b; rm x"})), "does not allow"),
        (
            "sweep",
            arms(json!({"model": "b", "seed": 1})),
            "gives each job its `seed`",
        ),
        (
            "sweep",
            arms(json!({"model": "b", "data": "test"})),
            "Both arm `b` and `sweep.eval`",
        ),
    ] {
        is_refused(Lab::new(&["good"]).edit(section, changes), words);
    }
}

#[test]
fn runs_of_another_design_are_never_mixed_in() {
    for changes in [
        json!({"arms": {"baseline": {"model": "baseline"}, "good": {"model": "other"}}}),
        json!({"arms": {"baseline": {"model": "baseline"}, "renamed": {"model": "good"}}}),
        json!({"eval": {"data": "other"}}),
        json!({"seeds": 2}),
    ] {
        let mut lab = Lab::approved(&["good"]);
        lab.step();
        is_refused(lab.edit("sweep", changes), "new `experiment_id`");
    }
}
