use super::*;

fn study() -> Lab {
    let mut lab = Lab::new();
    let params = |width: &str| json!({"param": ["lr=0.1", format!("width={width}")]});
    lab.arm("baseline", 0.8, params("64"))
        .arm("wide_1", 0.85, params("256"))
        .arm("narrow", 0.7, params("a|b"));
    lab
}

fn document(lab: &mut Lab, format: &str) -> Vec<String> {
    serde_json::from_value(lab.ok("report", json!({"as": format}))["document"].take()).unwrap()
}

#[test]
fn the_report_has_the_numbers_of_compare() {
    let mut lab = study();
    let report = lab.ok("report", json!({}));
    let arms = &report["arms"];
    assert_eq!(column(arms, "arm"), json!(["baseline", "wide_1", "narrow"]));
    assert_eq!(
        column(arms, "verdict"),
        json!(["baseline", "improved, not confirmed", "regressed, retired"])
    );
    let comparison = lab.comparison("wide_1");
    for field in ["delta", "ci_low", "ci_high", "p_adjusted", "guardrails"] {
        assert_eq!(arms[1][field], comparison[field], "{field}");
    }
    for field in ["n", "mean", "sd"] {
        assert_eq!(arms[0][field], comparison["baseline"][field], "{field}");
        assert_eq!(arms[1][field], comparison["candidate"][field], "{field}");
    }
    says(
        &report["retired"][0]["reason"],
        "worse than the baseline: regressed, -0.1",
    );
    says(&report["method"], "paired by seed");

    lab.arm("baseline", 0.8, json!({"experiment_id": "next"}));
    let all = lab.ok("report", json!({"all": true}));
    assert_eq!(
        column(&all["experiments"], "experiment_id"),
        json!(["exp", "next"])
    );
    assert_eq!(all["arms"].as_array().unwrap().len(), 4);
}

#[test]
fn each_format_has_a_row_for_each_arm() {
    let mut lab = study();
    for (format, row) in [
        (
            "markdown",
            r"| narrow | width=a\|b | 5 | 0.7 ± 0.003082 | -0.1 | -0.105 to -0.09496 |",
        ),
        (
            "csv",
            r#""exp","eval","wide_1","auc","lr=0.1, width=256","latency 20 to 20 (clean)""#,
        ),
        (
            "latex",
            r"wide\_1 & 5 & 0.85 $\pm$ 0.003082 & +0.05 & +0.04496 to +0.05504 &",
        ),
    ] {
        let lines = document(&mut lab, format);
        assert!(lines.iter().any(|line| line.starts_with(row)), "{lines:#?}");
    }
    assert_eq!(document(&mut lab, "csv").len(), 4);
}

#[test]
fn the_card_draws_each_arms_mean_curve() {
    let mut lab = study();
    for mut run in lab
        .host
        .rows::<loopx_pack_ml_experiment::run::Run>()
        .unwrap()
    {
        run.curve = vec![[1.0, 0.5], [4.0, run.seed.unwrap() as f64]];
        lab.host.put(&run).unwrap();
    }
    let view = lab.host.view().unwrap();
    let plot = view["card"]["blocks"].as_array().unwrap().last().unwrap();
    assert_eq!(
        column(&plot["series"], "label"),
        json!(["baseline", "wide_1", "narrow"])
    );
    assert_eq!(plot["series"][1]["points"], json!([[1.0, 0.5], [4.0, 3.0]]));
}

#[test]
fn a_table_gives_a_report_in_one_command_and_promotes_nothing_without_a_board() {
    let mut lab = Lab::without_board();
    let row =
        |(seed, noise): (usize, f64)| format!("small,{seed},0.7\nlarge,{seed},{}\n", 0.8 + noise);
    let rows: String = NOISE.into_iter().enumerate().map(row).collect();
    lab.host
        .file("results.csv", format!("config,seed,acc\n{rows}"));
    let flags = json!({"file": "results.csv", "arm_column": "config", "seed_column": "seed",
        "metric": "acc", "direction": "higher_is_better", "baseline_arm": "small"});
    let report = lab.ok("report", flags);
    assert_eq!(
        column(&report["arms"], "verdict"),
        json!(["baseline", "improved, not confirmed"])
    );
    says(&report["conclusion"], "There is no winner: no board");
    assert_eq!(lab.host.collection("runs").len(), 10);
}
