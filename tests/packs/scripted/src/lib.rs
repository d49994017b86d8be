//! A tiny pack whose manifest and rule are text in its data. A test writes over that text to get
//! another version.

use loopx::pack::host;
use loopx::pack::types::{Effect, Proposal, Row};

wit_bindgen::generate!({ path: "../../../wit", world: "pack" });

/// Two lines: the manifest, and a word that makes a check fail.
static SCRIPT: [u8; 4096] = [b'~'; 4096];

fn line(index: usize) -> String {
    let script = String::from_utf8_lossy(std::hint::black_box(&SCRIPT));
    script.lines().nth(index).unwrap_or_default().into()
}

struct Pack;

impl Guest for Pack {
    fn manifest() -> String {
        line(0)
    }

    fn command(_: String, arguments: String, _: String) -> Result<Reply, Failure> {
        let verdict = if arguments.contains(&line(1)) {
            "fail"
        } else {
            "pass"
        };
        let value =
            format!(r#"{{"schema_version":"check_v0","given":{arguments},"verdict":"{verdict}"}}"#);
        let effect = Effect::PutRow(Row {
            collection: "checks".into(),
            value,
        });
        let earlier = host::count_rows("checks", "{}").unwrap_or_default();
        let body = format!(r#"{{"output":{{"earlier":{earlier}}}}}"#);
        Ok(Reply {
            body,
            proposals: vec![Proposal {
                action: "record".into(),
                effect,
            }],
        })
    }

    fn detect(_: String) -> Result<Option<String>, Failure> {
        Ok(None)
    }

    fn step(_: String) -> Result<Reply, Failure> {
        Ok(Reply {
            body: "{}".into(),
            proposals: Vec::new(),
        })
    }

    fn validate(_: String, context: String) -> Result<Reply, Failure> {
        Self::step(context)
    }

    fn view(_: String) -> Result<String, Failure> {
        Ok("{}".into())
    }
}

export!(Pack);
