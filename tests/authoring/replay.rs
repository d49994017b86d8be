//! `pack replay`.

use serde_json::{Value, json};

use crate::scripted::{component, fingerprint, first, manifest, misbehaving, project_with, second};
use crate::support::{Project, text};

fn counts(replay: &Value) -> [u64; 3] {
    let counts =
        ["identical", "changed", "not_replayable"].map(|count| replay[count].as_u64().unwrap());
    assert_eq!(replay["total"], counts.iter().sum::<u64>());
    counts
}

fn checked() -> Project {
    let project = project_with("checker", first());
    for name in ["search", "slow-login", "export", "search"] {
        project.ok(&format!("checker check --goal-id g --name {name}"));
    }
    project
}

#[test]
fn an_upgrade_that_changes_one_verdict_shows_as_exactly_that() {
    let project = checked();
    project.write("second.wasm", component(&manifest(), "lo\""));
    let before = fingerprint(&project.root);
    assert_eq!(counts(&project.ok("pack replay")), [4, 0, 0]);
    let replay = project.ok("pack replay --with second.wasm");
    assert_eq!(counts(&replay), [3, 1, 0]);
    let only =
        json!([{"pointer": "/proposals/0/put_row/row/verdict", "before": "fail", "after": "pass"}]);
    assert_eq!(replay["changes"][0]["differences"], only);
    assert_eq!(
        counts(&project.ok("pack replay --with second.wasm --limit 2")),
        [2, 0, 0]
    );
    assert_eq!(fingerprint(&project.root), before);

    project.ok("pack add second.wasm --as-owner");
    project.ok("checker check --goal-id g --name slow-login");
    project.ok("pack remove checker --as-owner");
    assert_eq!(counts(&project.ok("pack replay checker")), [5, 0, 0]);
    project.refused("pack replay chekcer", "not_found");
}

#[test]
fn an_upgrade_that_needs_a_new_argument_would_refuse_old_calls() {
    let project = checked();
    let arguments = json!([{"name": "name", "type": "token"}, {"name": "unit", "type": "token", "required": true}]);
    project.write(
        "second.wasm",
        second(|it| it["commands"][0]["arguments"] = arguments),
    );
    let replay = project.ok("pack replay --with second.wasm");
    assert_eq!(counts(&replay), [0, 4, 0]);
    assert_eq!(replay["changes"][0]["error"], "`check` needs `unit`");
}

#[test]
fn an_upgrade_that_drops_arguments_would_refuse_the_calls_that_gave_one() {
    let arguments = json!([
        {"name": "loud", "type": "flag"}, {"name": "name", "type": "token"}, {"name": "unit", "type": "token"},
    ]);
    let project = project_with(
        "checker",
        second(|it| it["commands"][0]["arguments"] = arguments),
    );
    project.ok("checker check --goal-id g --name search");
    project.ok("checker check --goal-id g --name login --unit ms");
    project.write("smaller.wasm", first());
    let replay = project.ok("pack replay --with smaller.wasm --limit 1");
    assert_eq!(
        replay["changes"][0]["error"],
        "`check` has no argument `unit`"
    );
    assert!(
        project.ok("pack replay --with smaller.wasm")["changes"][0]
            .get("error")
            .is_none()
    );
}

#[test]
fn an_upgrade_takes_the_recorded_arguments_by_its_own_types() {
    let project = checked();
    for (field, value, expected, words) in [
        ("type", json!("text"), [4, 0, 0], ""),
        ("type", json!("integer"), [0, 4, 0], "whole number"),
        ("type", json!("file"), [0, 4, 0], "is now a file"),
        ("max_length", json!(6), [3, 1, 0], "the most is 6"),
        ("many", json!(true), [0, 4, 0], r#""after":["search"]"#),
    ] {
        project.write(
            "second.wasm",
            second(|it| it["commands"][0]["arguments"][0][field] = value),
        );
        let replay = project.ok("pack replay --with second.wasm");
        assert!(
            counts(&replay) == expected && replay["changes"].to_string().contains(words),
            "{replay}"
        );
    }
}

#[test]
fn a_file_or_a_redacted_ref_replays_only_as_what_it_was() {
    let with_type = |kind: &str, version: &str| {
        second(|it| {
            (it["commands"][0]["arguments"][0]["type"], it["version"]) =
                (kind.into(), version.into())
        })
    };
    for (kind, given) in [("file", "notes.txt"), ("ref", "/srv/notes.txt")] {
        let project = project_with("checker", with_type(kind, "2.0.0"));
        project.write("notes.txt", "Notes.");
        project.ok(&format!("checker check --goal-id g --name {given}"));
        for (new_kind, expected) in [(kind, [1, 0, 0]), ("text", [0, 1, 0])] {
            project.write("third.wasm", with_type(new_kind, "3.0.0"));
            assert_eq!(
                counts(&project.ok("pack replay --with third.wasm")),
                expected,
                "{kind} to {new_kind}"
            );
        }
    }
}

#[test]
fn another_registry_brings_the_component_that_it_pins() {
    let (project, other) = (checked(), component(&manifest(), "lo\""));
    let pins = [first(), other.clone()].map(loopx_kernel::digest::of_bytes);
    project.write(
        "pulled.yaml",
        project
            .registry()
            .replace(&pins[0], &pins[1])
            .replace("first.wasm", "other.wasm"),
    );
    assert_eq!(
        counts(&project.ok("pack replay --with-registry pulled.yaml")),
        [0, 0, 4]
    );
    project.write("other.wasm", other);
    assert_eq!(
        counts(&project.ok("pack replay --with-registry pulled.yaml")),
        [3, 1, 0]
    );
    assert_eq!(
        counts(&project.ok("pack replay --with-registry pulled.yaml --with first.wasm")),
        [4, 0, 0]
    );
}

#[test]
fn another_registry_changes_the_policys_verdicts_both_ways() {
    let project = checked();
    project.write("open.yaml", project.registry());
    project.ok("pack enable checker --deny record --as-owner");
    project.refused(
        "checker check --goal-id g --name late",
        "action_not_allowed",
    );
    project.ok("pack disable checker --as-owner");
    project.refused("checker check --goal-id g --name later", "pack_disabled");
    assert_eq!(counts(&project.ok("pack replay")), [6, 0, 0]);

    let opened = project.ok("pack replay --with-registry open.yaml");
    assert_eq!(counts(&opened), [4, 2, 0]);
    let verdict = |before| json!({"pointer": "/verdict", "before": before, "after": "admitted"});
    assert_eq!(
        opened["changes"][0]["differences"],
        json!([verdict("action_not_allowed")])
    );
    let sees_rows = json!({"pointer": "/reply/output/earlier", "before": 0, "after": 3});
    assert_eq!(
        opened["changes"][1]["differences"],
        json!([verdict("pack_disabled"), sees_rows])
    );
    assert_eq!(
        counts(&project.ok("pack replay --with-registry .loopx/registry.yaml")),
        [1, 5, 0]
    );
    project.refused("pack replay --with-registry absent.yaml", "not_found");
}

#[test]
fn a_call_whose_file_has_changed_is_not_replayable() {
    let project = project_with("misbehaving", misbehaving());
    let file = project.write(
        "ask.json",
        r#"[{"action": "plan", "draft_todo": {"key": "k", "text": "Look"}}]"#,
    );
    project.ok("misbehaving propose --goal-id g --file ask.json");
    (0..3).for_each(|_| drop(project.ok("misbehaving increment --goal-id g")));
    assert_eq!(counts(&project.ok("pack replay")), [4, 0, 0]);
    project.write("ask.json", project.read("ask.json").replace("Look", "Leap"));
    let replay = project.ok("pack replay");
    assert_eq!(counts(&replay), [3, 0, 1]);
    assert_eq!(
        replay["skips"][0]["reason"],
        "its input file `ask.json` has changed"
    );
    std::fs::remove_file(file).unwrap();
    assert!(project.shown("pack replay").contains("`ask.json` is gone"));
}

#[test]
fn a_call_whose_glob_now_finds_other_files_is_not_replayable() {
    let project = Project::with(crate::support::PLAIN);
    project.ok("pack enable ml_experiment --autonomy advisory --allow ingest_metrics --as-owner");
    project.write("in/wide/seed1.json", r#"{"auc": 0.7}"#);
    project.ok("ml-experiment ingest --goal-id g --experiment-id e --glob 'in/*/seed*.json'");
    assert_eq!(counts(&project.ok("pack replay")), [1, 0, 0]);
    project.write("in/wide/seed2.json", r#"{"auc": 0.8}"#);
    let replay = project.ok("pack replay");
    assert_eq!(counts(&replay), [0, 0, 1]);
    assert!(text(&replay["skips"][0]["reason"]).contains("looked for"));
}

#[test]
fn turns_and_sends_replay_with_their_grants_and_send_nothing() {
    let project = Project::with(&format!(
        "{}    domain_packs:
      document_delivery:
        enabled: true
        autonomy: delivery
        allowed_actions: [record_draft, request_approval, deliver_document]
        providers: [outbox]
providers:
  outbox: {{kind: directory, path: outbox, targets: {{team: team}}}}
executors:
  writer: {{command: [cat, candidate.json]}}
",
        crate::support::PLAIN
    ));
    project.write("out/memo.md", "A memo.");
    let data = json!({"path": "out/memo.md", "digest": loopx_kernel::digest::of_bytes("A memo.")});
    project.write(
        "candidate.json",
        json!({"result_kind": "validated_progress", "data": data}).to_string(),
    );
    std::fs::create_dir(project.root.join("outbox")).unwrap();
    ["outbox", "writer"]
        .into_iter()
        .for_each(|name| project.install(name));
    project.add_todo("--pack document_delivery");
    project.ok("turn run --executor writer");
    project.ok(&format!(
        "gate approve --gate-id {} --as-owner",
        project.open_gate()
    ));
    assert_eq!(
        project.ok("turn run")["turn"]["result_kind"],
        "validated_completion"
    );

    project.ok("provider disable outbox --as-owner");
    std::fs::remove_dir_all(project.root.join("outbox")).unwrap();
    project.write(
        "advisory.yaml",
        project
            .registry()
            .replace("autonomy: delivery", "autonomy: advisory"),
    );
    let before = fingerprint(&project.root);
    let replay = project.ok("pack replay");
    assert_eq!(counts(&replay), [3, 0, 0], "{replay}");
    assert_eq!(
        counts(&project.ok("pack replay --with-registry .loopx/registry.yaml")),
        [3, 0, 0]
    );
    assert!(
        !project.ok("pack replay --with-registry advisory.yaml")["changes"]
            .as_array()
            .unwrap()
            .is_empty()
    );
    assert_eq!(fingerprint(&project.root), before);
}
