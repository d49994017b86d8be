#![allow(
    missing_docs,
    clippy::unwrap_used,
    clippy::expect_used,
    clippy::panic,
    reason = "a test fails by panicking"
)]

use std::collections::BTreeMap;
use std::io::{Read, Seek, SeekFrom};

use loopx_sdk::prelude::*;
use loopx_sdk::provider::{JobState, ReceiptState};
use loopx_sdk::records::TodoStatus;
use loopx_sdk::testing::{Answer, Harness, digest};
use loopx_sdk::turn::{Executor, ResultKind};
use loopx_sdk::view::{Interval, Mark, Series};

/// A pack for tests,
/// on two lines.
///
/// Not part of the description.
#[derive(Deserialize, JsonSchema)]
struct Lab {
    scale: Option<f64>,
}

#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Pick {
    /// With a doc comment, the schema is a `oneOf`.
    Best,
    #[default]
    Last,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Way {
    GoUp,
    GoDown,
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct Shared {
    link: Option<Ref>,
    #[schemars(inner(length(max = 9)))]
    tags: Vec<Token>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct Echo {
    /// Who it is.
    id: Token,
    #[schemars(length(max = 400))]
    note: Option<Text>,
    seed: Option<u32>,
    #[schemars(length(min = 1))]
    values: Vec<f64>,
    loud: bool,
    #[serde(default)]
    pick: Pick,
    maybe: Option<Pick>,
    way: Option<Switch<Way>>,
    side: Option<Switch<Pick>>,
    #[serde(flatten)]
    shared: Shared,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
enum Command {
    /// Says it back.
    Echo(Echo),
    SaveTwice {
        files: Vec<File>,
    },
    Launch {
        key: Token,
        seed: u32,
    },
    /// Asks for two launches.
    Ask,
    Scale,
}

#[derive(Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Run {
    id: u32,
    score: f64,
}

impl Row for Run {
    const COLLECTION: &str = "ledger";
    const SCHEMA: &str = "run_v0";
    const KEY: &[Key] = &[Key::field("id")];
    const INDEXES: &[Index] = &[Index::new("by_score", &["/score"])];
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct Remark {
    about: BTreeMap<String, u32>,
}

impl Row for Remark {
    const COLLECTION: &str = "ledger";
    const SCHEMA: &str = "remark_v0";
    const KEY: &[Key] = &[Key::at("id", "/about/id")];
}

const SAVE: Action = Action::new("save", "").writes(&["ledger"]);
const RUN: Action = Action::new("run", "")
    .opens_gates()
    .calls(&[Operation::Launch, Operation::Poll]);

impl Pack for Lab {
    const NAME: &str = "lab";
    const VERSION: &str = "1.0.0";
    const ROWS: &[RowType] = &[RowType::of::<Run>(), RowType::of::<Remark>()];
    const ACTIONS: &[Action] = &[SAVE, RUN];
    type Command = Command;

    fn command(&self, command: Command, cx: &Context) -> Result<Reply> {
        let reply = Reply::default();
        match (command, cx.observations.as_slice()) {
            (Command::Echo(echo), _) => Reply::new(&echo),
            (Command::Scale, _) => Reply::new(&json!({"scale": self.scale})),
            (Command::SaveTwice { files }, _) => {
                let run = Run {
                    id: 1,
                    score: files[0].text()?.parse()?,
                };
                Ok(reply.with(SAVE.put(&run)?).with(RUN.put(&run)?))
            }
            (Command::Ask, _) => {
                let seeds = loopx_sdk::provider::Bounds::range(1.0, 3.0);
                let grant = GrantRequest::new("jobs", [Operation::Launch], "sweep")
                    .uses(2)
                    .param("seed", seeds);
                Ok(reply.with(RUN.open_gate(GateRequest::new("sweep", "Launch?").grant(grant))))
            }
            (Command::Launch { key, seed }, []) => {
                let call = ProviderCall::new("jobs", Operation::Launch, key)
                    .target("sweep")
                    .param("seed", seed);
                Ok(reply.with(RUN.call(call)))
            }
            (Command::Launch { .. }, [launch]) => {
                let job_id = launch
                    .receipt
                    .clone()
                    .and_then(|receipt| receipt.job_id)
                    .unwrap();
                Ok(reply
                    .with(RUN.call(ProviderCall::new("jobs", Operation::Poll, "poll").job(job_id))))
            }
            (Command::Launch { .. }, [.., poll]) => {
                Reply::new(&json!({"state": poll.job.as_ref().unwrap().state}))
            }
        }
    }
}

loopx_sdk::export!(Lab);

#[test]
fn every_kind_of_field_becomes_its_argument() {
    let manifest = loopx_sdk::manifest::<Lab>().unwrap();
    assert_eq!(manifest["description"], "A pack for tests, on two lines.");
    let commands = manifest["commands"].as_array().unwrap();
    let command = |name| {
        commands
            .iter()
            .find(|command| command["name"] == name)
            .unwrap()
    };
    assert_eq!(
        (commands.len(), &command("scale")["arguments"]),
        (5, &json!([]))
    );
    assert_eq!(
        (
            &command("ask")["description"],
            &command("echo")["description"]
        ),
        (&json!("Asks for two launches."), &json!("Says it back."))
    );
    assert_eq!(command("save-twice")["arguments"][0]["type"], "file");
    let mut arguments = command("echo")["arguments"].clone();
    for argument in arguments.as_array_mut().unwrap() {
        argument
            .as_object_mut()
            .unwrap()
            .retain(|_, value| *value != false && *value != "");
    }
    let picks = &arguments[5]["choices"];
    assert!(*picks == json!(["best", "last"]) || *picks == json!(["last", "best"]));
    let expected = json!([
        {"name": "id", "type": "token", "description": "Who it is.", "required": true},
        {"name": "note", "type": "text", "max_length": 400},
        {"name": "seed", "type": "integer"},
        {"name": "values", "type": "number", "required": true, "many": true},
        {"name": "loud", "type": "flag"},
        {"name": "pick", "type": "choice", "default": "last", "choices": picks},
        {"name": "maybe", "type": "choice", "choices": picks},
        {"name": "way", "type": "switch", "choices": ["go_up", "go_down"]},
        {"name": "side", "type": "switch", "choices": picks},
        {"name": "link", "type": "ref"},
        {"name": "tags", "type": "token", "many": true, "max_length": 9},
    ]);
    assert_eq!(arguments, expected);
}

#[test]
fn a_field_that_cannot_be_an_argument_is_named() {
    #[derive(Deserialize, JsonSchema)]
    #[serde(rename_all = "kebab-case")]
    #[expect(dead_code, reason = "only its schema is read")]
    enum Command {
        Set { table: BTreeMap<String, u32> },
    }
    #[derive(Deserialize, JsonSchema)]
    struct Broken;
    impl Pack for Broken {
        const NAME: &str = "broken";
        const VERSION: &str = "1.0.0";
        type Command = Command;
    }
    assert!(
        loopx_sdk::manifest::<Broken>()
            .unwrap_err()
            .message
            .contains("`table` in command `set`")
    );
}

#[test]
fn arguments_and_settings_reach_the_pack() {
    let mut host = Harness::<Lab>::new();
    let output = host
        .command("echo", json!({"id": "a", "values": 0.5, "way": "go_up"}))
        .unwrap()
        .output;
    assert_eq!(
        json!([
            output["values"],
            output["loud"],
            output["pick"],
            output["tags"]
        ]),
        json!([[0.5], false, "last", []])
    );
    let failure = host
        .command("echo", json!({"id": "a", "values": [1], "seed": -1}))
        .unwrap_err();
    assert!(
        failure.code == "invalid_argument" && failure.message.starts_with("--seed: "),
        "{failure}"
    );
    assert!(
        host.command("echo", json!({"id": "a"}))
            .unwrap_err()
            .message
            .contains("needs `values`")
    );

    assert_eq!(
        host.settings(json!({"scale": 2.5}))
            .command("scale", json!({}))
            .unwrap()
            .output["scale"],
        2.5
    );
    host.context.contract.enabled = false;
    assert!(host.command("scale", json!({})).unwrap().output["scale"].is_null());
    assert_eq!(
        host.settings(json!({"scael": 1})).view().unwrap_err().code,
        "registry_invalid"
    );
}

#[test]
fn row_types_share_a_collection_and_are_paged_apart() {
    let mut host = Harness::<Lab>::new();
    let score = |id: u32| 1.0 / f64::from(id + 3);
    for id in 0..1_005 {
        host.put(&Run {
            id,
            score: score(id),
        })
        .unwrap();
    }
    host.put(&Remark {
        about: [("id".into(), 7)].into(),
    })
    .unwrap();
    host.inspect(|cx| {
        assert_eq!(
            (
                cx.rows::<Run>().count().unwrap(),
                cx.rows::<Remark>().count().unwrap()
            ),
            (1_004, 1)
        );
        assert!(
            cx.rows::<Run>().get(7).unwrap().is_none()
                && cx.rows::<Remark>().get(7).unwrap().is_some()
        );
        let expected: Vec<_> = (0..1_005)
            .rev()
            .filter(|id| *id != 7)
            .map(|id| Run {
                id,
                score: score(id),
            })
            .collect();
        assert_eq!(cx.rows::<Run>().by("by_score").all().unwrap(), expected);
        assert_eq!(cx.rows::<Run>().limit(1_002).iter().count(), 1_002);
        assert_eq!(
            cx.rows::<Run>()
                .by("by_nothing")
                .iter()
                .map(|row| row.is_err())
                .collect::<Vec<_>>(),
            [true]
        );
    });
    let strict = &loopx_sdk::manifest::<Lab>().unwrap()["collections"][0]["schemas"][0]["schema"];
    assert_eq!(
        strict["properties"]["schema_version"],
        json!({"const": "run_v0"})
    );
}

#[test]
fn a_reply_is_applied_whole_or_not_at_all() {
    let mut host = Harness::<Lab>::new();
    let failure = host
        .file("a.txt", "0.5")
        .command("save-twice", json!({"files": ["a.txt"]}))
        .unwrap_err();
    assert_eq!(
        (failure.code.as_str(), host.collection("ledger").len()),
        ("effect_not_declared", 0)
    );
}

#[test]
fn a_file_reads_across_chunks_and_again() {
    let bytes: Vec<u8> = (0..700_000_u32).map(|index| (index % 251) as u8).collect();
    Harness::<Lab>::new()
        .file("runs/a.bin", &bytes)
        .file("runs/deep/b.bin", "")
        .inspect(|cx| {
            assert_eq!(cx.find_files("runs/*.bin").unwrap(), ["runs/a.bin"]);
            let (mut file, mut few) = (cx.open_file("runs/a.bin").unwrap(), [0; 4]);
            for start in [0, 262_142, 699_996, 5] {
                file.seek(SeekFrom::Start(start as u64)).unwrap();
                file.read_exact(&mut few).unwrap();
                assert_eq!(few, bytes[start..start + 4]);
            }
            assert!(file.seek(SeekFrom::Current(-10)).is_err());
            assert!(file.contents().unwrap() == bytes && file.digest().unwrap() == digest(&bytes));
        });
}

#[test]
fn a_write_needs_a_grant_and_happens_once() {
    let mut host = Harness::<Lab>::new();
    host.provider(json!({"name": "jobs", "operations": {"launch": {}, "poll": {}}}))
        .unwrap();
    host.on_call(|call| {
        if call.operation == Operation::Poll {
            Answer::Job(JobState::Running, vec![])
        } else {
            Answer::Done
        }
    });
    host.command("ask", json!({})).unwrap();
    let launch = |host: &mut Harness<Lab>, key: &str, seed: u32| {
        let reply = host.command("launch", json!({"key": key, "seed": seed}));
        reply.map_or_else(
            |failure| failure.code.into(),
            |reply| reply.output["state"].clone(),
        )
    };
    assert_eq!(launch(&mut host, "a", 1), "owner_gate_required");
    host.approve("gate-1").unwrap();
    let outcomes = [("a", 1), ("a", 1), ("a", 2), ("b", 4), ("b", 2), ("c", 3)]
        .map(|(key, seed)| launch(&mut host, key, seed));
    assert_eq!(
        outcomes,
        [
            "running",
            "running",
            "conflict",
            "out_of_scope",
            "running",
            "owner_gate_required"
        ]
    );
    assert_eq!(host.state.receipts.len(), 2);
}

#[test]
fn what_a_newer_host_adds_is_tolerated() {
    let cx: Context = serde_json::from_value(json!({
        "weather": "fine",
        "contract": {"enabled": true, "autonomy": "total", "allowed_actions": ["save"]},
        "todo": {"status": "paused", "priority": "P9"},
        "providers": [{"kind": "pigeon", "operations": {"fly": {}, "poll": {}}}],
        "observations": [{"operation": "fly", "receipt": {"state": "lost"}}],
    }))
    .unwrap();
    assert_eq!(cx.todo().unwrap().status, TodoStatus::Unknown);
    assert_eq!(
        cx.observations[0].receipt.as_ref().unwrap().state,
        ReceiptState::Unknown
    );
    assert!(cx.providers[0].offers(Operation::Poll) && !cx.allows(SAVE));
    let submission = json!({"candidate": {"result_kind": "new", "resume": {"tide": 1}},
                            "receipt": {"executor": {"robot": []}}});
    let Submission {
        candidate, receipt, ..
    } = serde_json::from_value(submission).unwrap();
    assert_eq!(
        (candidate.result_kind, receipt.executor),
        (ResultKind::Unknown, Executor::Unknown)
    );
}

#[test]
fn a_card_holds_no_number_that_json_lacks() {
    let intervals = [
        Interval::new("a", 1.0, 0.0, 2.0),
        Interval::new("b", 1.0, f64::NEG_INFINITY, f64::NAN),
    ];
    let card = Card::new("")
        .intervals("", intervals, [Mark::new("m", f64::NAN)])
        .lines(
            "",
            "x",
            "y",
            [Series::new("s", [[0.0, 1.0], [1.0, f64::INFINITY]])],
        );
    let card = json!(card);
    assert!(!card.to_string().contains("null"), "{card}");
    assert_eq!(
        card["blocks"][1]["facts"],
        json!([{"label": "b", "value": "1 [-inf, NaN]"}])
    );
}
