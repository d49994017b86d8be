//! The `metrics` command's reply.

use loopx_pack_ml_experiment::MlExperiment;
use loopx_sdk::{Result, Value, json, testing::Harness};

fn run(mut arguments: Value) -> Result<Value> {
    let mut host = Harness::<MlExperiment>::new();
    host.file(
        "log.csv",
        "epoch,val_loss,acc\n1,0.75,\n2,0.25,0.5\n3,0.5,\n4,nan,\n",
    );
    arguments["file"] = "log.csv".into();
    Ok(host.command("metrics", arguments)?.output.into())
}

#[test]
fn without_a_metric_it_lists_them() {
    let loss = json!({"name": "val_loss", "count": 3, "last": 0.5, "min": 0.25, "max": 0.75,
        "non_finite": 1, "diverged": true});
    let acc = json!({"name": "acc", "count": 1, "last": 0.5});
    assert_eq!(
        run(json!({})).unwrap(),
        json!({"file": "log.csv", "format": "csv", "metrics": [loss, acc], "notes": []})
    );
}

#[test]
fn best_needs_a_direction() {
    assert_eq!(
        run(json!({"metric": "val_loss"})).unwrap()["metric"].get("best"),
        Some(&Value::Null)
    );
    for (direction, best, step) in [("lower_is_better", 0.25, 2), ("higher_is_better", 0.75, 1)] {
        let reply = run(json!({"metric": "val_loss", "direction": direction})).unwrap();
        assert_eq!(
            (&reply["metric"]["best"], &reply["metric"]["best_step"]),
            (&json!(best), &json!(step))
        );
        assert_eq!(reply["notes"][0]["code"], "diverged");
    }
}

#[test]
fn an_unknown_metric_names_the_nearest_first() {
    let failure = run(json!({"metric": "vall_loss"})).unwrap_err();
    assert_eq!(failure.code, "unknown_metric");
    assert!(
        failure.hint.starts_with("The nearest names: `val_loss`"),
        "{}",
        failure.hint
    );
}
