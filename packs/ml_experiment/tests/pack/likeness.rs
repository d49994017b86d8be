//! Only like runs are compared.

use loopx_pack_ml_experiment::run::{Extent, Run, Statistic};

use super::*;

/// A gain whose runs have these extents: the baseline's, its seed 3's, and the candidate's.
fn gain_with(board: Value, [baseline, seed3, candidate]: [Extent; 3]) -> Lab {
    let mut lab = Lab::new();
    lab.board(board);
    lab.arm("baseline", 0.8, json!({}))
        .arm("wide", 0.85, json!({}));
    for mut run in lab.host.rows::<Run>().unwrap() {
        run.extent = match (run.arm.as_str(), run.seed) {
            ("baseline", Some(3)) => seed3.clone(),
            ("baseline", _) => baseline.clone(),
            _ => candidate.clone(),
        };
        run.metrics
            .values_mut()
            .for_each(|it| it.step = run.extent.steps);
        lab.host.put(&run).unwrap();
    }
    lab
}

fn steps(steps: u32) -> Extent {
    Extent {
        steps: Some(steps.into()),
        ..Extent::default()
    }
}

#[test]
fn unlike_runs_are_named_and_promote_nothing() {
    let planned = || Extent {
        planned_steps: Some(1000.0),
        ..steps(200)
    };
    let samples = |samples| Extent {
        samples: Some(samples),
        ..steps(8)
    };
    let statistic = |it| Extent {
        statistic: Some(it),
        ..steps(8)
    };
    let epochs = |count| Extent {
        epochs: Some(2.0),
        ..steps(count)
    };
    let vouched = || Extent {
        vouched: true,
        ..steps(8)
    };
    let on_purpose = || json!({"budgets_may_differ": true});
    let (last, best) = (Statistic::Last, Statistic::Best);
    for (board, extents, words) in [
        (
            json!({}),
            [3, 3, 8].map(steps),
            "baseline seed 1 (step 3 of 8)",
        ),
        (json!({}), [8, 8, 3].map(steps), "wide seed 1 (step 3 of 8)"),
        (
            json!({}),
            [100, 99, 100].map(steps),
            "short: baseline seed 3 (step 99 of 100);",
        ),
        (
            json!({}),
            [steps(3), steps(3), vouched()],
            "baseline seed 1",
        ),
        (
            json!({}),
            [300, 250, 300].map(epochs),
            "seed 3 (step 250 of 300);",
        ),
        (
            on_purpose(),
            [4, 3, 8].map(steps),
            "short: baseline seed 3 (step 3 of 4);",
        ),
        (
            on_purpose(),
            [planned(), planned(), planned()],
            "(step 200 of 1000)",
        ),
        (
            on_purpose(),
            [2000, 2000, 20].map(samples),
            "wide seed 1 (20 of 2000)",
        ),
        (
            json!({}),
            [last, last, best].map(statistic),
            "wide seed 1 (best)",
        ),
    ] {
        let comparison = gain_with(board, extents).comparison("wide");
        assert_blocked(&comparison, "unlike_runs");
        says(&comparison["blockers"][0]["message"], words);
        assert_eq!(comparison["lane"], "evaluation");
    }
}

#[test]
fn lengths_may_differ_where_something_explains_it() {
    let early = || Extent {
        stopped_early: true,
        ..steps(3)
    };
    let vouched = || Extent {
        vouched: true,
        ..steps(3)
    };
    let epochs = |count| Extent {
        epochs: Some(2.0),
        ..steps(count)
    };
    for (board, extents) in [
        (json!({}), [early(), early(), steps(8)]),
        (json!({}), [steps(8), vouched(), steps(8)]),
        (json!({"budgets_may_differ": true}), [3, 3, 8].map(steps)),
        (json!({}), [300, 300, 600].map(epochs)),
        (json!({}), [100_000, 99_800, 100_352].map(steps)),
    ] {
        let comparison = gain_with(board, extents).comparison("wide");
        assert_eq!(comparison["promotion_eligible"], true, "{comparison}");
    }
}

#[test]
fn a_crashed_seed_asks_for_a_rerun_and_not_for_more_seeds() {
    for (contents, flags) in [
        ("step,auc,latency\n1,0.5,20\n", json!({})),
        ("step,auc,latency\n1,0.5,20\n", json!({"status": "failed"})),
        ("step,auc,latency\n1,0.5,20\n4,nan,20\n", json!({})),
    ] {
        let mut lab = Lab::new();
        lab.arm("baseline", 0.8, json!({}))
            .arm("wide", 0.85, json!({}));
        lab.ingest("runs/wide/seed2.csv", contents, flags);
        assert_eq!(lab.comparison("wide")["seeds_needed"], Value::Null);
        assert_eq!(
            lab.ok("card", json!({}))["pending_evidence"],
            "a rerun of wide seed 2"
        );
        let work = &lab.ok("replan", json!({}))["replan"]["batch"][0];
        assert_eq!(
            [&work["kind"], &work["seeds"], &work["baseline_seeds"]],
            [&json!("repair"), &json!([2]), &json!([])]
        );
    }
}

#[test]
fn a_seed_that_only_the_baseline_has_changes_no_verdict() {
    for flags in [json!({}), json!({"status": "unfinished"})] {
        let mut lab = Lab::new();
        lab.arm("baseline", 0.8, json!({}))
            .arm("wide", 0.82, json!({}));
        let before = lab.comparison("wide");
        lab.ingest(
            "runs/baseline/seed6.csv",
            "step,auc,latency\n4,0.9,20\n",
            flags,
        );
        assert_eq!(lab.comparison("wide"), before);
    }
}

#[test]
fn folds_that_are_runs_get_the_corrected_test() {
    let width = |are_folds: bool| {
        let mut lab = gain_with(json!({}), [8, 8, 8].map(steps));
        for run in lab.host.rows::<Run>().unwrap() {
            lab.host
                .put(&Run {
                    fold: are_folds,
                    ..run
                })
                .unwrap();
        }
        let comparison = lab.comparison("wide");
        comparison["ci_high"].as_f64().unwrap() - comparison["ci_low"].as_f64().unwrap()
    };
    // The square root of (1/5 + 1/4) / (1/5).
    assert!((width(true) / width(false) - 1.5).abs() < 1e-9);
}
