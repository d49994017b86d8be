#![allow(
    clippy::unwrap_used,
    clippy::expect_used,
    clippy::panic,
    reason = "a test fails by panicking"
)]

use std::cell::Cell;
use std::rc::Rc;

use loopx_pack_document_delivery::{DeliveryCompleted, DocumentDelivery, DraftReady};
use loopx_sdk::Autonomy;
use loopx_sdk::prelude::*;
use loopx_sdk::provider::ReceiptState;
use loopx_sdk::records::TodoStatus;
use loopx_sdk::testing::{Answer, Harness, digest};
use loopx_sdk::turn::{Executor, ResultKind};

const PATH: &str = "out/review.md";
const TEXT: &str = "# Review\n";
const TODO: &str = "todo-1";

type Host = Harness<DocumentDelivery>;

fn channel(name: &str, targets: &[&str]) -> Value {
    json!({"name": name, "kind": "directory", "operations": {"deliver": {}}, "targets": targets})
}

fn new(input: Value) -> Host {
    let mut host = Host::new();
    host.provider(channel("outbox", &["reviewers"]))
        .unwrap()
        .file(PATH, TEXT)
        .add_todo("Send the review", input);
    host
}

fn claim(path: &str, text: &str) -> Candidate {
    Candidate::completion("Wrote it")
        .data("path", path)
        .data("digest", digest(text))
}

fn generate(host: &mut Host, text: &str) {
    assert_eq!(host.step(TODO).unwrap(), TurnReply::pass());
    let reply = host
        .file(PATH, text)
        .validate(TODO, claim(PATH, text))
        .unwrap();
    assert_eq!(reply.result_kind(), Some(ResultKind::ValidatedProgress));
}

fn approved() -> Host {
    let mut host = new(json!({}));
    generate(&mut host, TEXT);
    host.approve("gate-1").unwrap();
    host
}

/// Counts what reaches the channel.
fn answer(host: &mut Host, answer: Answer) -> Rc<Cell<u32>> {
    let sends = Rc::new(Cell::new(0));
    let counter = sends.clone();
    host.on_call(move |_| {
        counter.set(counter.get() + 1);
        answer.clone()
    });
    sends
}

#[track_caller]
fn assert_result(reply: Result<TurnReply>, kind: ResultKind, words: &str) {
    let candidate = reply.unwrap().candidate.unwrap();
    assert_eq!(candidate.result_kind, kind, "{}", candidate.summary);
    assert!(candidate.summary.contains(words), "{}", candidate.summary);
}

#[track_caller]
fn assert_delivers(host: &mut Host, text: &str) -> DeliveryCompleted {
    assert_result(
        host.step(TODO),
        ResultKind::ValidatedCompletion,
        "delivery_completed",
    );
    let done: Vec<_> = host
        .state
        .receipts
        .iter()
        .filter(|receipt| receipt.state == ReceiptState::Done)
        .collect();
    assert_eq!(
        done.iter()
            .map(|it| it.content_digest.clone().unwrap())
            .collect::<Vec<_>>(),
        [digest(text)]
    );
    host.rows().unwrap().remove(0)
}

fn lane(host: &mut Host) -> Value {
    let view = host.view().unwrap();
    let filled: Vec<_> = view["lanes"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|lane| lane["count"] != 0)
        .collect();
    assert_eq!(filled.len(), 1, "{view}");
    assert_eq!(
        view["card"].to_string().contains("Delivered"),
        filled[0]["name"] == "delivered"
    );
    filled[0]["name"].clone()
}

/// The state that a crash leaves between the send's admission and the turn's writeback.
fn crashed(state: ReceiptState) -> Host {
    let (mut finished, mut host) = (approved(), approved());
    finished.step(TODO).unwrap();
    (host.state.gates, host.state.receipts) = (finished.state.gates, finished.state.receipts);
    host.state.receipts[0].state = state;
    host
}

#[test]
fn a_document_goes_from_draft_to_delivery_in_two_turns() {
    let mut host = new(json!({"path": PATH}));
    assert_eq!(lane(&mut host), "drafting");
    generate(&mut host, TEXT);
    let draft = host.rows::<DraftReady>().unwrap().remove(0);
    assert_eq!(
        (
            draft.path.as_str(),
            draft.generation_receipt.turn_id.as_str()
        ),
        (PATH, "turn-1")
    );
    let grant = host.state.gates[0].grant.clone().unwrap();
    assert_eq!(
        (grant.uses, grant.operations, grant.content.unwrap().digest),
        (1, vec![Operation::Deliver], digest(TEXT))
    );
    assert_eq!(lane(&mut host), "awaiting_approval");
    assert_eq!(host.step(TODO).unwrap_err().code, "owner_gate_required");

    host.approve("gate-1").unwrap();
    assert_eq!(lane(&mut host), "approved");
    let row = assert_delivers(&mut host, TEXT);
    assert_eq!(
        (
            row.message_id.as_str(),
            row.approval_receipt.gate_id.as_str()
        ),
        ("external-fx-1", "gate-1")
    );
    assert_eq!(
        row.target_scope.to_string(),
        "target reviewers of channel outbox"
    );
    assert_eq!(
        host.state.results[0].domain_extension.as_ref().unwrap()["kind"],
        "delivery_completed_v0"
    );
    assert_eq!(
        (host.state.spent, host.state.todos[0].status),
        (2, TodoStatus::Done)
    );
    assert_eq!(lane(&mut host), "delivered");
    let listed = host
        .command("list", json!({"todo_id": TODO}))
        .unwrap()
        .output;
    assert_eq!(listed["documents"].as_array().unwrap().len(), 1);
    assert_eq!(listed["documents"][0]["digest"], digest(TEXT));
    assert_eq!(
        host.command("list", json!({"todo_id": "todo-9"}))
            .unwrap_err()
            .code,
        "invalid_argument"
    );
}

#[test]
fn a_claim_that_does_not_hold_up_needs_repair() {
    for (candidate, words) in [
        (Candidate::progress("").data("path", PATH), "`data.digest`"),
        (
            Candidate::progress("").data("digest", digest(TEXT)),
            "`data.path`",
        ),
        (claim("../secret.md", TEXT), "read_scope"),
        (claim(PATH, "other bytes"), "not the generator's"),
        (claim("out/other.md", TEXT), "the todo is for"),
        (claim("out/empty.md", ""), "is empty"),
    ] {
        let mut host = new(json!({"path": PATH}));
        host.file("out/other.md", TEXT).file("out/empty.md", "");
        assert_result(
            host.validate(TODO, candidate),
            ResultKind::RepairRequired,
            words,
        );
        assert!(
            host.state.gates.is_empty()
                && host.collection("documents").is_empty()
                && host.state.spent == 0
        );
    }
}

#[test]
fn only_the_generators_success_is_a_draft() {
    let mut host = new(json!({}));
    assert_eq!(
        host.validate(TODO, Candidate::failed("No data")).unwrap(),
        TurnReply::pass()
    );
    host.settings(json!({"generator": "writer"}));
    for executor in [
        Executor::Named("other".into()),
        Executor::Command("writer".into()),
        Executor::Agent("writer".into()),
    ] {
        host.executor.executor = executor;
        assert_result(
            host.validate(TODO, claim(PATH, TEXT)),
            ResultKind::ValidationFailed,
            "--executor writer",
        );
    }
    (host.executor.executor, host.executor.exit_code) = (Executor::Named("writer".into()), Some(1));
    assert_result(
        host.validate(TODO, claim(PATH, TEXT)),
        ResultKind::ValidationFailed,
        "exit",
    );
    host.executor.exit_code = Some(0);
    let spelled =
        claim(PATH, TEXT).data("digest", format!("sha256:{}", digest(TEXT).to_uppercase()));
    assert_result(
        host.validate(TODO, spelled),
        ResultKind::ValidatedProgress,
        "draft_ready",
    );
}

#[test]
fn the_route_is_never_guessed() {
    let scene = |input, settings| {
        let mut host = new(input);
        host.provider(channel("mail", &["board", "team"]))
            .unwrap()
            .settings(settings);
        host
    };
    for (input, words) in [
        (json!({}), "No channel is named"),
        (json!({"channel": "chat"}), "`chat` is not listed"),
        (json!({"channel": "mail"}), "one of board, team"),
        (
            json!({"channel": "mail", "target": "press"}),
            "`press` is not listed",
        ),
    ] {
        assert_result(
            scene(input, json!({})).step(TODO),
            ResultKind::RepairRequired,
            words,
        );
    }
    for (input, target) in [
        (json!({}), "team"),
        (json!({"target": "board"}), "board"),
        (json!({"channel": "outbox"}), "reviewers"),
    ] {
        let mut host = scene(input, json!({"channel": "mail", "target": "team"}));
        generate(&mut host, TEXT);
        assert_eq!(host.state.gates[0].grant.as_ref().unwrap().target, target);
    }
}

#[test]
fn an_edit_after_approval_needs_the_owner_and_a_new_approval() {
    let mut host = approved();
    assert_result(
        host.file(PATH, "edited").step(TODO),
        ResultKind::RepairRequired,
        "Nothing was sent",
    );
    assert_eq!(lane(&mut host), "in_review");
    assert_result(
        host.accept(TODO).unwrap().step(TODO),
        ResultKind::Wait,
        "approval",
    );
    assert!(
        host.state.receipts.is_empty()
            && host.state.gates[1]
                .question
                .contains("edited after generation")
    );
    let row = assert_delivers(host.approve("gate-2").unwrap(), "edited");
    assert_eq!(
        (row.generation_receipt.digest, host.state.spent),
        (digest(TEXT), 2)
    );
}

#[test]
fn a_restored_draft_keeps_its_approval_and_a_lost_one_is_generated_again() {
    let mut host = approved();
    host.file(PATH, "edited").step(TODO).unwrap();
    assert_delivers(host.file(PATH, TEXT).accept(TODO).unwrap(), TEXT);

    let mut host = approved();
    assert_result(
        host.remove_file(PATH).step(TODO),
        ResultKind::RepairRequired,
        "cannot be read",
    );
    generate(host.accept(TODO).unwrap(), "again");
    assert_delivers(host.approve("gate-2").unwrap(), "again");
}

#[test]
fn a_rejected_draft_is_generated_again() {
    let mut host = new(json!({}));
    generate(&mut host, TEXT);
    generate(
        host.reject("gate-1").unwrap().accept(TODO).unwrap(),
        "better",
    );
    assert_delivers(host.approve("gate-2").unwrap(), "better");
}

#[test]
fn a_void_grant_is_asked_for_again_at_no_cost() {
    let mut host = approved();
    host.state.gates[0].void = Some("it expired".into());
    assert_result(host.step(TODO), ResultKind::Wait, "approval");
    assert!(host.state.gates[1].question.contains("it expired") && host.state.spent == 1);
    assert_delivers(host.approve("gate-2").unwrap(), TEXT);
}

#[test]
fn a_cancelled_send_is_tried_again_while_its_approval_holds() {
    let mut host = approved();
    answer(&mut host, Answer::Cancelled);
    assert_result(host.step(TODO), ResultKind::HostFailure, "was not sent");
    answer(&mut host, Answer::Done);
    assert_eq!(
        assert_delivers(&mut host, TEXT).approval_receipt.gate_id,
        "gate-1"
    );
}

#[test]
fn a_send_that_did_not_happen_is_tried_again_only_after_a_new_approval() {
    for first in [Answer::Failed("refused".into()), Answer::Cancelled] {
        let mut host = approved();
        let sends = answer(&mut host, first);
        assert_result(host.step(TODO), ResultKind::HostFailure, "was not sent");
        // A cancelled send gives its use back, so here the grant must have lapsed.
        host.state.gates[0].void.get_or_insert("it expired".into());
        assert_result(host.step(TODO), ResultKind::Wait, "approval");
        assert!(
            host.state.gates[1].question.contains("sent nothing")
                && (sends.get(), host.state.spent) == (1, 1)
        );
        answer(&mut host, Answer::Done);
        assert_eq!(
            assert_delivers(host.approve("gate-2").unwrap(), TEXT)
                .approval_receipt
                .gate_id,
            "gate-2"
        );
    }
}

#[test]
fn an_unknown_send_waits_for_the_owner_and_is_never_repeated() {
    let mut host = approved();
    let sends = answer(&mut host, Answer::Unknown);
    assert_result(
        host.step(TODO),
        ResultKind::UserActionRequired,
        "job resolve",
    );
    assert_eq!(lane(&mut host), "unconfirmed");
    assert_result(
        host.approve("gate-2").unwrap().step(TODO),
        ResultKind::UserActionRequired,
        "job resolve",
    );
    host.state.receipts[0].state = ReceiptState::Done;
    assert_result(
        host.approve("gate-3").unwrap().step(TODO),
        ResultKind::RepairRequired,
        "message id",
    );
    host.state.receipts[0].external_id = Some("m-1".into());
    assert_eq!(
        assert_delivers(host.accept(TODO).unwrap(), TEXT).message_id,
        "m-1"
    );
    assert_eq!(sends.get(), 1);
}

#[test]
fn a_rerun_after_a_crash_sends_only_what_was_not_sent() {
    for (state, expected) in [(ReceiptState::Pending, 1), (ReceiptState::Done, 0)] {
        let mut host = crashed(state);
        let sends = answer(&mut host, Answer::Done);
        assert_delivers(&mut host, TEXT);
        assert_eq!(sends.get(), expected);
    }
    assert_result(
        crashed(ReceiptState::Dispatching).step(TODO),
        ResultKind::Wait,
        "on its way",
    );
    assert_delivers(crashed(ReceiptState::Done).remove_file(PATH), TEXT);
}

#[test]
fn other_bytes_under_the_same_todo_are_a_conflict() {
    let mut host = crashed(ReceiptState::Done);
    let sends = answer(&mut host, Answer::Done);
    host.file(PATH, "other");
    assert_result(
        host.validate(TODO, claim(PATH, "other")),
        ResultKind::ValidationFailed,
        "conflict",
    );
    assert_result(host.step(TODO), ResultKind::RepairRequired, "conflict");
    assert_eq!(
        assert_delivers(host.accept(TODO).unwrap(), TEXT).digest,
        digest(TEXT)
    );
    assert_eq!(sends.get(), 0);
}

#[test]
fn a_recorded_delivery_completes_again_without_proposals() {
    let mut host = approved();
    host.step(TODO).unwrap();
    host.todo(TODO).unwrap().status = TodoStatus::Open;
    let again = host.step(TODO).unwrap();
    assert_eq!(
        (again.result_kind(), again.proposals),
        (Some(ResultKind::ValidatedCompletion), vec![])
    );
}

#[test]
fn at_advisory_nothing_is_sent() {
    let mut host = approved();
    host.context.contract.autonomy = Autonomy::Advisory;
    assert_eq!(host.step(TODO).unwrap_err().code, "autonomy_too_low");
    assert!(host.state.receipts.is_empty());
}

#[test]
fn detection_needs_a_document_and_a_verb() {
    let detect = |objective: &str| {
        let mut host = Host::new();
        host.context.goal.as_mut().unwrap().objective = objective.into();
        host.detect().unwrap().map(|signals| signals.confidence)
    };
    assert_eq!(
        detect("Send the weekly Reports to the board"),
        Some(Confidence::Low)
    );
    assert_eq!(detect("Report the AUC"), None);
    assert_eq!(detect("Deliver a faster parser"), None);
}
