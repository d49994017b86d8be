//! `document_delivery`, from the draft to the channel's receipt.

use std::fs;

use serde_json::json;

use crate::common::{PHASES, WORK, each, says};
use crate::support::{PLAIN, Project, text};

const DRAFT: &str = "turn run --turn-id draft --executor writer";
const SEND: &str = "turn run --turn-id send";
const WORDS: &str = "The quarter went well.\n";
const OUTBOX: &str = "{kind: directory, path: outbox, targets: {legal: legal, press: press}}";

fn declared(channel: &str) -> Project {
    let project = Project::with(&format!(
        "{PLAIN}    domain_packs:
      document_delivery:
        enabled: true
        autonomy: delivery
        allowed_actions: [record_draft, request_approval, deliver_document]
        providers: [outbox]
providers:
  outbox: {channel}
  other: {{kind: directory, path: other}}
executors:
  writer: {{command: [sh, write.sh]}}
"
    ));
    project.write_generator("cat ../words > out/review.md", "out/review.md", WORDS);
    project.write("../words", WORDS);
    project
}

fn ready(channel: &str, inputs: &str) -> Project {
    let project = declared(channel);
    project.install("outbox");
    project.ok("provider install writer --as-owner");
    project.add_todo(&format!("--pack document_delivery {inputs}"));
    project
}

fn approved(channel: &str) -> Project {
    let project = ready(channel, "--input target=legal");
    project.ends_in("validated_progress", DRAFT);
    project.approve();
    project
}

impl Project {
    /// A generator that does `work`, and claims that `path` holds `words`.
    fn write_generator(&self, work: &str, path: &str, words: &str) {
        let data = json!({"path": path, "digest": loopx_kernel::digest::of_bytes(words)});
        let candidate = json!({"result_kind": "validated_completion", "data": data});
        self.write(
            "write.sh",
            format!("mkdir -p out; echo ran >> $OUTSIDE/runs; {work}; echo '{candidate}'"),
        );
    }

    /// The content of each file that the channel's target has received.
    fn received(&self) -> Vec<String> {
        let files = fs::read_dir(self.root.join("outbox/legal"))
            .into_iter()
            .flatten();
        files
            .map(|file| fs::read_to_string(file.unwrap().path()).unwrap())
            .collect()
    }

    fn document(&self) -> serde_json::Value {
        self.rows("document_delivery", "documents")
            .pop()
            .unwrap_or_default()
    }

    fn accept(&self) {
        self.ok("todo accept --todo-id todo-1 --as-owner");
    }
}

#[test]
fn only_the_channels_receipt_for_the_approved_bytes_completes_the_todo() {
    let project = ready(OUTBOX, "--input target=legal");
    project.ends_in("validation_failed", &format!("turn run {WORK}"));
    project.ends_in("host_failure", "turn run");
    let drafted = project.ends_in("validated_progress", DRAFT);
    assert_eq!(drafted["gate_id"], "gate-1");
    says(&drafted["recovery"], "loopx gate approve --gate-id gate-1");
    let (draft, digest) = (project.document(), loopx_kernel::digest::of_bytes(WORDS));
    assert_eq!(
        (text(&draft["schema_version"]), text(&draft["digest"])),
        ("draft_ready_v0", digest.as_str())
    );
    assert_eq!(draft["generation_receipt"]["executor"], "writer");
    project.refused(SEND, "owner_gate_required");
    assert_eq!(project.ok("turn run --until-idle")["stopped_by"], "gate");
    assert_eq!((project.received().len(), project.slots()), (0, (1, 0)));

    project.approve();
    project.refused(
        "todo complete --todo-id todo-1 --evidence out/review.md",
        "out_of_scope",
    );
    project.ends_in("validated_completion", SEND);
    let delivered = project.ok("turn show --turn-id send")["results"][0]["domain_extension"].take();
    assert_eq!(
        (text(&delivered["kind"]), text(&delivered["digest"])),
        ("delivery_completed_v0", digest.as_str())
    );
    assert_eq!(
        delivered["target_scope"],
        json!({"channel": "outbox", "target": "legal"})
    );
    assert_eq!(delivered["approval_receipt"]["gate_id"], "gate-1");
    assert_eq!(delivered["message_id"], project.receipts("external_id")[0]);
    assert_eq!(
        (project.received(), project.slots()),
        (vec![WORDS.into()], (2, 0))
    );

    for line in [DRAFT, SEND] {
        assert_eq!(project.ok(line)["turn"]["replayed"], true);
    }
    assert_eq!(
        (project.runs(), project.received().len(), project.spent()),
        (2, 1, 2)
    );
}

#[test]
fn neither_generator_nor_channel_works_before_it_is_ready() {
    let project = declared(OUTBOX);
    project.add_todo("--pack document_delivery --input target=legal");
    project.refused(DRAFT, "capability_not_ready");
    project.ok("provider install writer --as-owner");
    project.ends_in("validated_progress", DRAFT);
    project.approve();
    for verb in ["install", "enable"] {
        says(
            &project.ends_in("host_failure", "turn run")["summary"],
            "capability_not_ready",
        );
        project.ok(&format!("provider {verb} outbox --as-owner"));
    }
    project.ends_in("validated_completion", SEND);
    assert_eq!((project.received().len(), project.spent()), (1, 2));
}

#[test]
fn a_crash_at_any_point_of_either_turn_generates_and_sends_once() {
    let in_the_send = [
        "intents_stored",
        "before_send",
        "before_receipt",
        "after_receipt",
    ];
    let points = PHASES[..7]
        .iter()
        .map(|phase| (*phase, *phase))
        .chain(in_the_send.map(|point| ("admission", point)));
    for (drafting, sending) in points {
        let project = ready(OUTBOX, "--input target=legal");
        project.crash(drafting, DRAFT);
        project.ends_in("validated_progress", "turn resume --turn-id draft");
        project.approve();
        project.crash(sending, SEND);
        project.ends_in("validated_completion", "turn resume --turn-id send");
        assert_eq!(
            (project.runs(), project.received(), project.slots()),
            (1, vec![WORDS.into()], (2, 0)),
            "{sending}"
        );
        assert_eq!(
            project.document()["schema_version"],
            "delivery_completed_v0",
            "{sending}"
        );
    }
}

#[test]
fn a_loop_that_names_the_generator_also_resumes_a_send() {
    let project = approved(OUTBOX);
    project.crash("before_receipt", &format!("{SEND} --executor writer"));
    project.ok("turn run --until-idle --executor writer");
    assert_eq!(
        (project.runs(), project.received().len(), project.spent()),
        (1, 1, 2)
    );
    assert_eq!(project.status_of("todo-1"), "done");
}

#[test]
fn a_cancelled_send_keeps_its_approval() {
    let project = approved(OUTBOX);
    project.crash("intents_stored", SEND);
    for line in [
        "goal pause --as-owner",
        "job poll",
        "goal resume --as-owner",
    ] {
        project.ok(line);
    }
    assert_eq!(project.receipts("state"), ["cancelled"]);
    project.ends_in("validated_completion", SEND);
    assert_eq!(project.received(), [WORDS]);
}

#[test]
fn other_bytes_under_the_same_send_are_a_conflict() {
    for point in ["intents_stored", "after_receipt", "validation"] {
        let project = approved(OUTBOX);
        project.crash(point, SEND);
        project.write("out/review.md", "Changed.");
        project.ok("job poll");
        says(
            &project.ends_in("repair_required", SEND)["summary"],
            "conflict",
        );
        project.accept();
        project.ends_in("validated_completion", "turn run");
        assert_eq!(
            (project.received(), project.spent()),
            (vec![WORDS.into()], 2),
            "{point}"
        );
    }
}

#[test]
fn a_tampered_projection_changes_no_fact() {
    let project = ready(OUTBOX, "--input target=legal");
    project.ends_in("validated_progress", DRAFT);
    let ledger = ".loopx/domain-state/g/document_delivery/documents.jsonl";
    let (true_rows, true_status) = (project.read(ledger), project.ok("status"));
    project.write(
        ledger,
        true_rows.replace("draft_ready_v0", "delivery_completed_v0"),
    );
    assert_eq!(project.ok("status")["packs"], true_status["packs"]);
    project.refused(SEND, "owner_gate_required");
    assert_eq!(project.read(ledger), true_rows);
}

#[test]
fn a_draft_that_does_not_hold_up_opens_no_gate() {
    let project = ready(OUTBOX, "--input target=legal");
    project.write("private.md", WORDS);
    for (work, path, words) in [
        ("echo other > out/review.md", "out/review.md", WORDS),
        (": > out/review.md", "out/review.md", ""),
        ("true", "out/absent.md", WORDS),
        ("true", "private.md", WORDS),
        ("true", "out/../private.md", WORDS),
        ("true", "/home/ann/review.md", WORDS),
        ("ln -s ../private.md out/inside.md", "out/inside.md", WORDS),
        ("ln -s ../../words out/outside.md", "out/outside.md", WORDS),
        ("ln -s ../.. out/up", "out/up/words", WORDS),
    ] {
        project.write_generator(work, path, words);
        project.ends_in("repair_required", "turn run --executor writer");
        project.accept();
    }
    assert_eq!(
        (project.ok("gate list")["gates"].take(), project.spent()),
        (json!([]), 0)
    );
}

#[test]
fn a_channel_or_target_that_is_not_listed_gets_nothing() {
    for inputs in ["--input channel=other", "--input target=everyone", ""] {
        let project = ready(OUTBOX, inputs);
        project.install("other");
        project.ends_in("repair_required", DRAFT);
        assert_eq!(project.runs(), 0, "{inputs}");
    }
}

#[test]
fn a_draft_edited_after_approval_needs_a_new_one() {
    let project = approved(OUTBOX);
    project.write("out/review.md", "Changed.");
    says(
        &project.ends_in("repair_required", SEND)["summary"],
        "Nothing was sent",
    );
    project.accept();
    project.ends_in("wait", "turn run");
    says(
        &project.ok("gate list")["gates"][0]["question"],
        "edited after generation",
    );
    assert!(project.received().is_empty());
    project.approve();
    project.ends_in("validated_completion", "turn run");
    assert_eq!(
        (project.received(), project.spent()),
        (vec!["Changed.".into()], 2)
    );
}

#[test]
fn a_void_approval_is_asked_for_again_and_a_rejected_draft_is_made_again() {
    let project = approved(OUTBOX);
    project.edit_registry("press: press", "press: media");
    project.install("outbox");
    project.ends_in("wait", SEND);
    project.at(0, "gate approve --gate-id gate-2 --as-owner");
    assert_eq!(
        project.at(24 * 60, "turn run")["turn"]["result_kind"],
        "wait"
    );
    project.ok("gate reject --gate-id gate-3 --as-owner");
    project.accept();
    project.ends_in("validated_progress", "turn run --executor writer");
    assert_eq!(
        each(&project.ok("gate list")["gates"], "status"),
        ["open", "rejected", "approved", "approved"]
    );
    assert_eq!((project.runs(), project.received().len()), (2, 0));
}

#[test]
fn a_refused_send_needs_a_new_approval_and_one_in_doubt_needs_the_owner() {
    let project = approved(
        "{kind: exec, command: [sh, yard.sh], operations: {deliver: {}}, targets: {legal: legal}}",
    );
    project.write("yard.sh", include_str!("yard.sh"));
    project.yard_on(
        "write",
        r#"echo '{"result": "failed", "reason": "mailbox_full"}'; exit"#,
    );
    project.ends_in("host_failure", SEND);
    project.ends_in("wait", "turn run");
    project.approve();

    project.yard_on("write", "launch; exit 1");
    project.yard_on("look_up", "exit 1");
    assert_eq!(
        project.ends_in("user_action_required", "turn run")["slot"],
        "spent"
    );
    project.ok(&format!(
        "job resolve --job-id {} --done --external-id m-1 --as-owner",
        project.receipts("effect_ref")[1]
    ));
    project.approve();
    project.ends_in("validated_completion", "turn run");
    assert_eq!(
        (project.launched(), project.document()["message_id"].take()),
        (1, json!("m-1"))
    );
}

#[test]
fn an_approval_ends_with_its_todo() {
    let project = approved(OUTBOX);
    project.ok("todo supersede --todo-id todo-1 --priority P1");
    says(
        &project.ok("gate list")["gates"][0]["void"],
        "todo-1 has ended",
    );
    project.ends_in("validated_progress", "turn run --executor writer");
    project.approve();
    project.ends_in("validated_completion", SEND);
    assert_eq!(
        (project.received(), project.receipts("gate_id")),
        (vec![WORDS.to_owned()], vec!["gate-2".to_owned()])
    );
}
