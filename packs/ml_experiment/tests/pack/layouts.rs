//! One study has one verdict in every layout, and no run that is cut short earns a promotion.

use proptest::{collection::vec, prelude::*, sample::Index};

use super::*;

const ARMS: [&str; 2] = ["baseline", "wide"];
const SEEDS: usize = 3;
const EPOCHS: usize = 4;

/// A file is its head, its rows with a separator between them, and its tail. In a row, `@e` is
/// the epoch, `@v` the metric and `@l` a falling loss.
struct Layout {
    metric: &'static str,
    parts: [&'static str; 4],
}

const fn lines(metric: &'static str, head: &'static str, row: &'static str) -> Layout {
    Layout {
        metric,
        parts: [head, row, "\n", "\n"],
    }
}

const LAYOUTS: [Layout; 22] = [
    lines("auc", "epoch,loss,auc\n", "@e,@l,@v"),
    lines("auc", "auc\tstep\n", "@v\t@e00"),
    lines("auc", "loss,auc\n", "@l,@v"),
    lines("auc", ",loss,auc\n", "@e,@l,@v"),
    lines("auc", "\u{feff}Results\r\n\r\nepoch;auc\r\n", "@e;@v\r"),
    lines("auc", "auc,epoch,loss,step\n", ",@e,@l,@e9\n@v,@e,,@e9"),
    lines("auc", "step,tag,value\n", "@e,loss,@l\n@e,auc,@v"),
    lines("auc", "| epoch | auc |\n|---|---|\n", "| @e | @v |"),
    lines("auc", "   epoch     auc\n", "@e      @e  @v"),
    lines("auc", "", r#"{"step": @e, "auc": @v}"#),
    lines("auc/0", "", r#"{"epoch": @e, "auc": [@v, 0.01]}"#),
    lines("auc", "", "170000000000@e @v @e"),
    lines("auc", "", "@e loss @l\n@e auc @v"),
    lines("auc", "", "INFO epoch=@e loss=@l auc=@v"),
    lines("auc", "", "Epoch @e/4\n9/9 - 1s - loss: @l - auc: @v"),
    lines("valid-auc", "", "[@e]\ttrain-auc:0.99\tvalid-auc:@v"),
    lines(
        "valid's auc",
        "[LightGBM] [Info] Total Bins 40\n",
        "[@e]\tvalid's auc: @v",
    ),
    lines(
        "valid_auc",
        "",
        r#"10:00:00 | INFO | valid | {"epoch": @e, "valid_auc": "@v"}"#,
    ),
    Layout {
        metric: "auc",
        parts: ["[", r#"{"epoch": @e, "auc": @v}"#, ",", "]"],
    },
    Layout {
        metric: "history/auc",
        parts: [r#"{"history": {"auc": ["#, "@v", ",", "]}}"],
    },
    Layout {
        metric: "auc",
        parts: [
            r#"{"metrics": ["#,
            r#"{"key": "auc", "value": @v, "step": @e, "timestamp": 1}"#,
            ",",
            "]}",
        ],
    },
    Layout {
        metric: "eval_auc",
        parts: [
            r#"{"log_history": ["#,
            r#"{"step": @e0, "epoch": @e, "eval_auc": @v}"#,
            ",",
            "]}",
        ],
    },
];

/// Rows of a table that holds the whole study. `@a` is the arm and `@s` the seed.
const TABLES: [(&str, &str); 2] = [
    ("config,seed,epoch,auc\n", "@a,@s,@e,@v"),
    ("", r#"{"config": "@a", "seed": @s, "step": @e, "auc": @v}"#),
];

fn rows(row: &str, curve: &[f64]) -> Vec<String> {
    let fill = |(epoch, value): (usize, &f64)| {
        let row = row
            .replace("@e", &epoch.to_string())
            .replace("@v", &format!("{value:.4}"));
        row.replace("@l", &format!("{:.3}", 1.0 / epoch as f64))
    };
    (1..).zip(curve).map(fill).collect()
}

impl Layout {
    fn write(&self, curve: &[f64]) -> String {
        let [head, row, separator, tail] = self.parts;
        format!("{head}{}{tail}", rows(row, curve).join(separator))
    }
}

/// Each run's curve, the baseline's first. Curves rise or fall, so that a cut can help either arm.
fn curves() -> impl Strategy<Value = Vec<Vec<f64>>> {
    let noise = vec(vec(0.0..0.002, EPOCHS), ARMS.len() * SEEDS);
    (noise, -0.04..0.04, -0.01..0.06).prop_map(
        |(mut curves, slope, gain): (Vec<Vec<f64>>, f64, f64)| {
            for (run, curve) in curves.iter_mut().enumerate() {
                for (epoch, value) in curve.iter_mut().enumerate() {
                    let spread = 0.003 * (run * run % 5) as f64;
                    *value += 0.6 + spread + slope * epoch as f64 + gain * (run / SEEDS) as f64;
                }
            }
            curves
        },
    )
}

/// The comparison, or null if the files are refused.
fn verdict(metric: &str, step: &str, files: Vec<(String, Vec<u8>)>, flags: Value) -> Value {
    let mut lab = Lab::new();
    lab.board(json!({"primary_metric": metric, "step": step, "guardrails": []}));
    for (path, bytes) in files {
        lab.host.file(&path, bytes);
    }
    let flags = merged(json!({"experiment_id": "exp", "glob": "runs/**"}), flags);
    match lab.host.command("ingest", flags) {
        Ok(_) => lab.comparison("wide"),
        Err(_) => Value::Null,
    }
}

fn of_files(layout: &Layout, step: &str, texts: Vec<Vec<u8>>) -> Value {
    let name = layout.metric.replace('/', "_");
    let path = |run: usize| format!("runs/{}/seed{}/{name}", ARMS[run / SEEDS], run % SEEDS);
    let files = (0..).map(path).zip(texts).collect();
    verdict(
        layout.metric,
        step,
        files,
        json!({"pattern": "{arm}/seed{seed}/*"}),
    )
}

fn of_table((head, row): (&str, &str), step: &str, curves: &[Vec<f64>]) -> Value {
    let mut text = head.to_owned();
    for (run, curve) in curves.iter().enumerate() {
        let row = row
            .replace("@a", ARMS[run / SEEDS])
            .replace("@s", &(run % SEEDS).to_string());
        text += &(rows(&row, curve).join("\n") + "\n");
    }
    verdict(
        "auc",
        step,
        vec![("runs/all".into(), text.into())],
        json!({"arm_column": "config"}),
    )
}

fn in_every_layout(step: &str, curves: &[Vec<f64>]) -> Vec<Value> {
    let of_layout = |layout: &Layout| {
        of_files(
            layout,
            step,
            curves.iter().map(|it| layout.write(it).into()).collect(),
        )
    };
    let tables = TABLES.map(|table| of_table(table, step, curves));
    LAYOUTS.iter().map(of_layout).chain(tables).collect()
}

fn promotes(verdict: &Value) -> bool {
    verdict["promotion_eligible"] == true
}

fn steps() -> impl Strategy<Value = &'static str> {
    prop_oneof![Just("last"), Just("best")]
}

#[test]
fn a_first_row_that_is_cut_before_its_step_is_no_final_result() {
    for (head, row) in [("auc\tstep\n", "@v\t@e00"), ("auc,epoch\n", "@v,@e")] {
        let layout = lines("auc", head, row);
        let text = |run: usize| {
            let start = 0.6 + 0.003 * (run % SEEDS) as f64 + 0.001 * (run / 4) as f64;
            let mut text = layout.write(&[start, start + 0.05]);
            if run < SEEDS {
                text.truncate(head.len() + "0.6000,".len());
            }
            text.into()
        };
        let verdict = of_files(&layout, "last", (0..2 * SEEDS).map(text).collect());
        assert!(!promotes(&verdict), "{head}: {verdict}");
    }
}

/// A case is some 50 studies, so there are few unless `PROPTEST_CASES` asks for more.
fn config() -> ProptestConfig {
    let mut config = ProptestConfig::default();
    if std::env::var_os("PROPTEST_CASES").is_none() {
        config.cases = 6;
    }
    ProptestConfig {
        max_shrink_iters: 20,
        ..config
    }
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn every_layout_gives_one_verdict(curves in curves(), step in steps()) {
        let fields = ["delta", "p_value", "primary_metric_status", "blockers"];
        let verdicts = in_every_layout(step, &curves);
        prop_assert_eq!(&verdicts[0]["blockers"], &json!([]));
        for (layout, verdict) in verdicts.iter().enumerate() {
            let [own, first] = [verdict, &verdicts[0]].map(|it| fields.map(|field| &it[field]));
            prop_assert_eq!(own, first, "layout {}", layout);
        }
    }

    #[test]
    fn runs_that_were_killed_earn_no_promotion(
        mut curves in curves(),
        step in steps(),
        killed in prop_oneof![Just(0b111), Just(0b11_1000), 1..0b11_1111],
        epochs in 1..EPOCHS,
    ) {
        for (run, curve) in curves.iter_mut().enumerate() {
            curve.truncate(if killed >> run & 1 == 1 { epochs } else { EPOCHS });
        }
        for (layout, verdict) in in_every_layout(step, &curves).iter().enumerate() {
            prop_assert!(!promotes(verdict), "layout {}: {}", layout, verdict);
        }
    }

    #[test]
    fn files_cut_at_any_byte_earn_no_promotion(
        curves in curves(),
        step in steps(),
        arm in 0..ARMS.len(),
        seeds in 1..=SEEDS,
        lost in prop_oneof![1..8_usize, any::<Index>().prop_map(|it| it.index(100))],
    ) {
        for layout in &LAYOUTS {
            let mut texts: Vec<Vec<u8>> = curves.iter().map(|it| layout.write(it).into()).collect();
            let whole = of_files(layout, step, texts.clone());
            for text in texts.iter_mut().skip(arm * SEEDS).take(seeds) {
                text.truncate(text.len().saturating_sub(lost));
            }
            let cut = of_files(layout, step, texts);
            let is_same = cut["delta"] == whole["delta"] && promotes(&whole);
            prop_assert!(!promotes(&cut) || is_same, "{:?}: {}", layout.parts, cut);
        }
    }
}
