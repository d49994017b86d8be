//! Calls that go well.

use std::thread;

use loopx_kernel::pack::context::{FileFacts, Page};
use loopx_kernel::pack::manifest::Manifest;
use loopx_kernel::pack::proposal::{Effect, Proposal};
use loopx_kernel::pack::reply::TurnBody;
use loopx_kernel::pack::view::View;
use loopx_kernel::turn::ResultKind;
use loopx_kernel::{Code, Error};
use loopx_sandbox::{Call, Export, MAX_READ_BYTES, Request, Response, Sandbox, WIT_VERSION};
use serde_json::{Value, from_value, json};

use crate::harness::*;

#[test]
fn every_export_answers() {
    let ask = |export, context| {
        body(&PACK.call(
            &Call {
                context,
                ..call(export)
            },
            &mut nothing(),
        ))
    };
    let manifest = Manifest::parse("misbehaving", &ask(Export::Manifest, "").to_string()).unwrap();
    assert!(manifest.command("propose").is_some());
    assert_eq!(ask(Export::Detect, "{}"), Value::Null);
    assert_eq!(
        ask(Export::Detect, r#"{"goal": {"objective": "misbehave"}}"#)["confidence"],
        "high"
    );
    assert_eq!(
        from_value::<View>(ask(Export::View, "{}"))
            .unwrap()
            .card
            .unwrap()
            .blocks
            .len(),
        5
    );
    let submission = r#"{"candidate": {"data": {"verdict": {"result_kind": "wait"}}}}"#;
    assert_eq!(
        ask(Export::Validate { submission }, "{}")["candidate"]["result_kind"],
        "wait"
    );
    let echoed = ask(
        Export::Command {
            name: "echo",
            arguments: r#"{"text": "实验"}"#,
        },
        r#"{"seed": 3}"#,
    );
    assert_eq!(
        echoed["output"],
        json!({"arguments": {"text": "实验"}, "context": {"seed": 3}})
    );
    assert!(
        PACK.imports()
            .contains(&format!("loopx:pack/host@{WIT_VERSION}")),
        "{:?}",
        PACK.imports()
    );
}

#[test]
fn a_step_asks_and_then_launches() {
    let context =
        r#"{"todo": {"todo_id": "t1", "input": {"jobs": 3}}, "providers": [{"name": "lab"}]}"#;
    let step = |items: Vec<String>| {
        let mut gates = answering(|_| {
            Ok(Response::Page(Page {
                items: items.clone(),
                next: None,
            }))
        });
        PACK.call(
            &Call {
                context,
                ..call(Export::Step)
            },
            &mut gates,
        )
    };
    let asked = step(Vec::new());
    let candidate = from_value::<TurnBody>(body(&asked))
        .unwrap()
        .candidate
        .unwrap();
    assert_eq!(candidate.result_kind, ResultKind::UserActionRequired);
    assert!(matches!(
        &asked.answer.unwrap().proposals[..],
        [Proposal {
            effect: Effect::OpenGate(_),
            ..
        }]
    ));

    let launched = step(vec![r#"{"key": "launch-t1", "status": "approved"}"#.into()])
        .answer
        .unwrap()
        .proposals;
    assert_eq!(launched.len(), 3);
    assert!(launched.iter().all(
        |launch| matches!(&launch.effect, Effect::CallProvider(call) if call.provider == "lab")
    ));
}

#[test]
fn every_effect_arrives_as_it_was_proposed() {
    let listed = json!([
        {"action": "a", "suggest": "Rest."},
        {"action": "b", "put_row": {"collection": "notes", "row": {"value": 0.1 + 0.2, "tiny": 5e-324}}},
        {"action": "c", "record_result":
            {"terminal_state": "done", "outcome_classification": "outcome_progress", "summary": "Done."}},
        {"action": "d", "open_gate": {"key": "k", "question": "May I?"}},
        {"action": "e", "draft_todo": {"key": "k", "text": "Go on."}},
        {"action": "f", "move_todo": {"move": "claim", "todo_id": "t1"}},
        {"action": "g", "call_provider": {"provider": "lab", "operation": "poll", "key": "k"}},
        {"action": "h", "other": {"kind": "teleport"}},
    ]);
    let outcome = PACK.call(
        &command("propose", FILE_ARGUMENT),
        &mut one_file(listed.to_string().as_bytes()),
    );
    assert_eq!(
        outcome.answer.unwrap().proposals,
        from_value::<Vec<Proposal>>(listed).unwrap()
    );
}

#[test]
fn imports_carry_requests_and_responses() {
    let mut imports = answering(|request| {
        let page = |item: &str, next: Option<&str>| Page {
            items: vec![item.into()],
            next: next.map(Into::into),
        };
        Ok(match request {
            Request::GetRow { collection, key } => {
                Response::Row(Some(format!("[{collection:?}, {key}]")))
            }
            Request::CountRows { .. } => Response::Count(2),
            Request::ListRows { query, .. } if query == "{}" => {
                Response::Page(page("1", Some("more")))
            }
            Request::ListRows { query, .. } => Response::Page(page(query, None)),
            Request::ListRecords { kind, .. } => Response::Refused(format!("no {kind}")),
            Request::FindFiles { pattern } => Response::Paths(vec![pattern.replace('*', "a")]),
            Request::OpenFile { path } => Response::File(FileFacts {
                external: false,
                handle: 9,
                name: path.clone(),
                size: 2,
            }),
            Request::ReadFile {
                handle,
                offset,
                length,
            } => {
                assert_eq!(
                    (*handle, *length),
                    (9, MAX_READ_BYTES),
                    "the pack asks for u32::MAX"
                );
                Response::Bytes(b"hi"[*offset as usize..].to_vec())
            }
            Request::DigestFile { handle } => Response::Digest(format!("digest of {handle}")),
        })
    });
    let read = PACK.call(
        &command(
            "read",
            r#"{"key": "k", "pattern": "runs/*", "path": "runs/a"}"#,
        ),
        &mut imports,
    );
    let expected = json!({
        "rows": [1, {"after": "more"}],
        "todos": {"refused": "no todos"},
        "gates": {"refused": "no gates"},
        "receipts": {"refused": "no receipts"},
        "row": ["notes", {"key": "k"}],
        "paths": ["runs/a"],
        "opened": {"name": "runs/a", "size": 2, "text": "hi", "digest": "digest of 9"},
    });
    assert_eq!(output(&read), expected);
    assert_eq!(
        output(&PACK.call(&command("count", "{}"), &mut imports))["rows"],
        2
    );
}

#[test]
fn an_error_from_the_imports_ends_the_call_with_that_error() {
    let error =
        Error::new(Code::StoreFailed, "the disk is gone", "Find it.").with("path", "state.db");
    assert_eq!(
        PACK.call(
            &command("count", "{}"),
            &mut answering(|_| Err(error.clone()))
        )
        .answer,
        Err(error.clone())
    );
    let mismatched = PACK.call(
        &command("count", "{}"),
        &mut answering(|_| Ok(Response::Row(None))),
    );
    assert_eq!(mismatched.answer.unwrap_err().code, Code::Internal);
}

#[test]
fn the_same_input_gives_the_same_answer_for_the_same_fuel() {
    let (first, second) = (run("entropy", "{}"), run("entropy", "{}"));
    assert_eq!(
        (&first.answer, first.fuel, first.memory_bytes),
        (&second.answer, second.fuel, second.memory_bytes)
    );
    assert!(first.fuel > 0 && first.memory_bytes > 0);

    let seen = output(&first);
    assert_eq!(
        seen["clock_nanos"],
        json!([1_800_000_000_123_000_000_u64, 1_800_000_000_123_001_000_u64])
    );
    assert_eq!(seen["nan_bits"], 0x7ff8_0000_0000_0000_u64);
    assert_ne!(seen["random"][0], seen["random"][1]);

    let reseeded = output(&PACK.call(
        &Call {
            seed: 8,
            ..command("entropy", "{}")
        },
        &mut nothing(),
    ));
    assert_ne!(reseeded["order"], seen["order"]);
    assert_ne!(reseeded["random"], seen["random"]);
}

#[test]
fn a_small_stack_inside_tokio_is_no_obstacle() {
    let pack = PACK.clone();
    let inside_tokio = move || {
        tokio::runtime::Builder::new_current_thread()
            .build()
            .unwrap()
            .block_on(async {
                let run = |name| pack.call(&command(name, "{}"), &mut nothing());
                assert_error(run("recurse").answer, Code::PackStackOverflow, "stack");
                assert_eq!(output(&run("sleep"))["slept_seconds"], 60);
                assert!(run("escapes").log.contains("bold"));
            });
    };
    thread::Builder::new()
        .stack_size(256 << 10)
        .spawn(inside_tokio)
        .unwrap()
        .join()
        .unwrap();
}

#[test]
fn a_sandbox_can_be_shared_between_threads() {
    fn shareable<T: Send + Sync>() {}
    shareable::<Sandbox>();
    thread::scope(|scope| {
        for number in 0..8 {
            scope.spawn(move || {
                let mut imports =
                    answering(|_| Ok(Response::Row(Some(json!({"value": number}).to_string()))));
                assert_eq!(
                    output(&PACK.call(&command("increment", "{}"), &mut imports))["value"],
                    number + 1
                );
            });
        }
    });
}

#[test]
fn a_hundred_megabytes_of_csv_fit_the_default_limits() {
    let line = "1048576,0.250000,0.500000,1024.25,0.125000,0.87500\n";
    let lines = 100_000_000 / line.len();
    let outcome = PACK.call(
        &command("sum-csv", FILE_ARGUMENT),
        &mut one_file(line.repeat(lines).as_bytes()),
    );
    assert_eq!(output(&outcome)["sum"], 1_049_602.0 * lines as f64);
}
