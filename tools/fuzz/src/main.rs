//! One fuzzer for every parser; `LOOPX_FUZZ` names which. `tools/fuzz/run` builds and starts it.
#![no_main]

use std::sync::LazyLock;

use loopx_kernel::pack::{arguments, manifest::Manifest, rows::Row};
use loopx_kernel::{Error, safety};
use loopx_pack_ml_experiment::{MlExperiment, metrics};
use loopx_sdk::testing::Harness;
use serde_json::{Value, json};

static PARSER: LazyLock<String> = LazyLock::new(|| std::env::var("LOOPX_FUZZ").unwrap_or_default());

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| match PARSER.as_str() {
    "metrics" => metric_file(bytes),
    "windows" => windows(&String::from_utf8_lossy(bytes)),
    "safety" => safety_filter(&String::from_utf8_lossy(bytes)),
    "manifests" => manifest(&String::from_utf8_lossy(bytes)),
    "candidates" => executor_output(bytes),
    other => panic!("there is no parser `{other}`"),
});

fn metric_file(bytes: &[u8]) {
    let best = metrics::Selection {
        metric: "val_loss".into(),
        higher_is_better: true,
        best: true,
    };
    for select in [None, Some(best)] {
        let Ok(file) = metrics::read(
            bytes,
            "score",
            &metrics::Options {
                select,
                ..Default::default()
            },
        ) else {
            continue;
        };
        for metric in &file.metrics {
            assert_eq!(metric.last.is_some(), metric.count > 0);
            for point in [metric.first, metric.last, metric.selected]
                .into_iter()
                .flatten()
            {
                assert!(point.value.is_finite());
                assert!(
                    (metric.min.unwrap().value..=metric.max.unwrap().value).contains(&point.value)
                );
            }
        }
    }
}

thread_local! {
    static PACK: std::cell::RefCell<Harness<MlExperiment>> = Harness::new().into();
}

/// A window must match itself, whatever it is compared with.
fn windows(text: &str) {
    let (eval, train) = text.split_once('\n').unwrap_or((text, "train"));
    let arguments =
        json!({"eval_window": eval, "baseline_eval_window": eval, "train_window": train});
    if let Ok(reply) = PACK.with_borrow_mut(|pack| pack.command("window", arguments)) {
        let fairness = &reply.output["window"]["fairness"];
        assert!(
            fairness == "matched" || fairness == "eval_overlaps_train",
            "{fairness}"
        );
    }
}

fn safety_filter(text: &str) {
    for most in [40, 2_000] {
        let scrubbed = safety::scrub(text, most);
        assert!(scrubbed.chars().count() <= most && scrubbed == safety::printable(&scrubbed));
        assert_eq!(
            (
                safety::find(&scrubbed),
                safety::find(&safety::reference(text, most))
            ),
            (None, None)
        );
        if let Ok(accepted) = safety::text("text", text, most) {
            assert_eq!(accepted, scrubbed);
        }
    }
}

/// A manifest on the first line, and on the second a value to serve as its row and its arguments.
fn manifest(text: &str) {
    let (manifest, value) = text.split_once('\n').unwrap_or((text, "{}"));
    let Ok(manifest) = Manifest::parse("pack", manifest) else {
        return;
    };
    let Ok(Value::Object(mut fields)) = serde_json::from_str(value) else {
        return;
    };
    for command in &manifest.commands {
        drop(arguments::prepare(command, &fields, &mut |_| {
            Err(Error::internal("no files"))
        }));
    }
    for collection in &manifest.collections {
        for schema in &collection.schemas {
            fields.insert("schema_version".into(), schema.id.as_str().into());
            drop(Row::check(collection, fields.clone().into()));
        }
    }
}

fn executor_output(bytes: &[u8]) {
    if let Ok(Some(found)) = loopx_kernel::turn::Candidate::in_output(bytes) {
        let texts = [
            Some(&found.summary),
            found.evidence.as_ref(),
            found.next_action.as_ref(),
        ];
        assert!(
            texts
                .into_iter()
                .flatten()
                .all(|text| safety::find(text).is_none())
        );
        assert_eq!(safety::find_in_object(&found.data), None);
    }
}
