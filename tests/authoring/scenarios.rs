//! `pack test`.

use serde_json::{Value, json};

use crate::scripted::{first, misbehaving, second};
use crate::support::{Project, reply, repository, text};

const TEST: &str = "pack test --component c.wasm";
const FILE: &str = "scenarios/a.yaml";

fn folder(component: Vec<u8>, scenario: &str) -> Project {
    let project = Project::empty();
    project.write("c.wasm", component);
    project.write(FILE, scenario);
    project
}

fn failed(project: &Project, line: &str) -> Value {
    project.refused(line, "check_failed")["scenarios"][0].take()
}

#[test]
fn the_built_in_packs_pass_their_scenarios() {
    for pack in ["ml_experiment", "document_delivery"] {
        let mut command = Project::empty();
        command.root = repository().join("packs").join(pack);
        let report = command.ok(&format!("pack test --pack {pack}"));
        let call = &report["scenarios"][0]["calls"][0];
        assert!(
            call["fuel"].as_u64() > Some(0) && call["memory_bytes"].as_u64() > Some(0),
            "{report}"
        );
    }
}

/// docs/reference/metric-files.md promises 100 MB on the default 20 billion, and how the pack is
/// compiled can break that.
#[test]
fn the_ml_pack_reads_a_table_of_short_rows_for_under_200_fuel_a_byte() {
    let rows: String = (1_000_000..1_050_000)
        .map(|step| format!("{step},0.{:04}\n", step % 9973))
        .collect();
    let table = format!("step,auc\n{rows}");
    let arguments = json!({"file": "log.csv", "metric": "auc", "direction": "higher_is_better"});
    let call = json!({"command": "metrics", "arguments": arguments, "expect": {"output": {"metric": {"count": 50_000}}}});
    let project = Project::empty();
    project.write(
        FILE,
        json!({"files": {"log.csv": table}, "calls": [call]}).to_string(),
    );
    let fuel = project.ok("pack test --pack ml_experiment")["scenarios"][0]["calls"][0]["fuel"]
        .as_u64()
        .unwrap();
    assert!(
        fuel < 200 * table.len() as u64,
        "{} a byte",
        fuel / table.len() as u64
    );
}

#[test]
fn a_wrong_expectation_shows_a_diff_and_update_renews_only_what_was_named() {
    let scenario = "# Mine.
calls:
  - command: check
    arguments: {name: slow}
    expect:
      proposals: [{put_row: {row: {verdict: pass}}}]
  - command: check
    arguments: {name: quick}
";
    let project = folder(first(), scenario);
    let calls = failed(&project, TEST)["calls"].take();
    let difference =
        json!([{"pointer": "/proposals/0/put_row/row/verdict", "before": "pass", "after": "fail"}]);
    assert_eq!(
        (&calls[0]["differences"], &calls[0]["line"]),
        (&difference, &json!(3))
    );
    assert!(text(&calls[1]["error"]).contains("no `expect`"));
    assert!(
        project
            .shown(TEST)
            .contains(r#"verdict: expected "pass", got "fail""#)
    );
    assert_eq!(project.read(FILE), scenario);

    project.ok(&format!("{TEST} --update"));
    let updated = project.read(FILE);
    assert!(
        updated.starts_with(&scenario.replace("pass", "fail")) && updated.contains("earlier: 1"),
        "{updated}"
    );
    project.ok(TEST);
    assert!(!project.root.join(".loopx").exists());
}

#[test]
fn a_key_that_the_export_ignores_is_refused_and_earlier_updates_are_written() {
    let project = folder(first(), "");
    for (call, key) in [
        ("export: view, arguments: {name: a}", "arguments"),
        ("export: step, command: check", "command"),
        ("export: step, executor: e", "executor"),
        ("command: check, todo_id: todo-1", "todo_id"),
    ] {
        project.write(
            FILE,
            format!("calls:\n  - command: check\n    arguments: {{name: a}}\n  - {{{call}}}\n"),
        );
        let report = failed(&project, &format!("{TEST} --update"));
        assert!(
            text(&report["error"]).starts_with(&format!("line 4: `{key}` has no effect")),
            "{report}"
        );
        assert!(report["calls"][0]["updated"] == true && project.read(FILE).contains("earlier: 0"));
    }
}

#[test]
fn an_output_field_that_the_host_would_drop_fails_and_gets_no_snapshot() {
    let mut component = first();
    let at = component
        .windows(9)
        .position(|window| window == br#""earlier""#)
        .unwrap();
    component[at..at + 9].copy_from_slice(br#"   "hint""#);
    let project = folder(
        component,
        "calls: [{command: check, arguments: {name: a}}]\n",
    );
    let error = failed(&project, &format!("{TEST} --update"))["calls"][0]["error"].take();
    assert!(
        text(&error).contains("the field `hint`, which is the host's"),
        "{error}"
    );
}

#[test]
fn arguments_are_read_by_their_declared_types() {
    let arguments = json!([
        {"name": "name", "type": "token"}, {"name": "ids", "type": "text", "many": true}, {"name": "n", "type": "integer"},
    ]);
    let scenario = "
calls:
  - command: check
    arguments: {name: 1.10, ids: [007, 1e3], n: 1_000}
    expect: {proposals: [{put_row: {row: {given: {name: '1.10', ids: ['007', '1e3'], n: 1000}}}}]}
";
    folder(
        second(|it| it["commands"][0]["arguments"] = arguments),
        scenario,
    )
    .ok(TEST);
}

#[test]
fn a_panic_shows_its_message_and_line_and_is_never_a_snapshot() {
    let project = folder(misbehaving(), "calls: [{command: panic}]\n");
    let error = failed(&project, &format!("{TEST} --update"))["calls"][0]["error"].take();
    assert!(
        text(&error).contains("panicked at greedy.rs:") && text(&error).contains("says: "),
        "{error}"
    );
    assert_eq!(project.read(FILE), "calls: [{command: panic}]\n");
}

#[test]
fn the_real_limits_policy_and_a_fixed_clock_apply() {
    let scenario = "
now: 2031-02-03T04:05:06Z
entry: {limits: {fuel: 50_000_000}, allowed_actions: [write_note]}
calls:
  - {command: endless-loop, expect: {verdict: pack_fuel_exhausted}}
  - {command: private-path, expect: {verdict: not_public_safe}}
  - {command: undeclared-action, expect: {verdict: action_not_declared}}
  - {command: count, expect: {output: {rows: 0}}}
  - {command: entropy, expect: {verdict: admitted}}
  - {command: echo, expect: {output: {context: {now: 2031-02-03T04:05:06.000Z}}}}
";
    folder(misbehaving(), scenario).ok(TEST);
}

#[test]
fn nothing_in_a_scenarios_registry_runs() {
    let project = folder(misbehaving(), "");
    let touch = json!(["touch", project.root.join("ran")]);
    let grant = json!({"provider": "p", "operations": ["launch"], "target": "t", "uses": 1, "valid_seconds": 60});
    let ask =
        json!([{"action": "ask", "open_gate": {"key": "k", "question": "May I?", "grant": grant}}]);
    let call = json!({"provider": "p", "operation": "launch", "key": "k", "target": "t"});
    let launch = json!([{"action": "operate", "call_provider": call}]);
    let entry = json!({"enabled": true, "autonomy": "delivery", "allowed_actions": ["ask", "operate"], "providers": ["p"]});
    let propose = |file, approve, verdict| json!({"command": "propose", "arguments": {"file": file}, "approve": approve, "expect": {"verdict": verdict}});
    let scenario = json!({
        "registry": {
            "goals": [{"id": "g", "domain_packs": {"misbehaving": entry}}],
            "providers": {"p": {"kind": "process", "operations": {"launch": {"command": touch}}}},
            "executors": {"e": {"command": touch}},
        },
        "files": {"ask": ask.to_string(), "launch": launch.to_string()},
        "calls": [
            propose("launch", json!([]), "owner_gate_required"),
            propose("ask", json!([]), "admitted"),
            propose("launch", json!(["gate-1"]), "admitted"),
        ],
    });
    project.write(FILE, scenario.to_string());
    let scratch = project.root.join("scratch");
    std::fs::create_dir(&scratch).unwrap();
    let report = reply(
        &project
            .command(TEST)
            .env("TMPDIR", &scratch)
            .output()
            .unwrap(),
    );
    assert_eq!(report["ok"], true, "{report}");
    assert!(!project.root.join("ran").exists());
    assert_eq!(std::fs::read_dir(scratch).unwrap().count(), 0);
}

#[test]
fn a_bad_scenario_names_its_line_and_writes_nowhere() {
    let project = folder(first(), "");
    let outside = project.root.join("outside");
    for (line, words) in [
        ("filez: {}".into(), "Did you mean `files`?"),
        ("files: {../outside: x}".into(), "not a path inside"),
        (
            "files: {.loopx/registry.yaml: x}".into(),
            "not a path inside",
        ),
        (
            format!("files: {}", json!({outside.to_str().unwrap(): "x"})),
            "not a path inside",
        ),
        ("rows: {check: []}".into(), "Did you mean `checks`?"),
        (
            "rows: {checks: [{schema_version: v9}]}".into(),
            "unknown `schema_version`",
        ),
        ("entry: {limt: 1}".into(), "Did you mean `limit`"),
        (
            "registry: {packs: {other: {source: x, sha256: y}}}".into(),
            "pins packs",
        ),
        ("calls: []".to_owned(), "calls"),
    ] {
        project.write(FILE, format!("calls: [{{command: check}}]\n{line}\n"));
        let error = failed(&project, TEST)["error"].take();
        assert!(
            text(&error).starts_with("line 2: ") && text(&error).contains(words),
            "{line}: {error}"
        );
    }
    assert!(!outside.exists());
    for key in [
        "limit: high",
        "limits: {fule: 1}",
        "allowed_actions: [recrod]",
    ] {
        project.write(
            FILE,
            format!("calls: [{{command: check}}]\nentry:\n  enabled: true\n  {key}\n"),
        );
        let error = failed(&project, TEST)["error"].take();
        assert!(text(&error).starts_with("line 4: "), "{key}: {error}");
    }
    project.refused("pack test elsewhere", "not_found");
}

/// The sandbox leaves a pack no way to vary, so the second run is made to.
#[test]
fn a_call_whose_two_runs_differ_fails_and_gets_no_snapshot() {
    let scenario =
        "calls:\n  - {command: check, arguments: {name: quick}, expect: {verdict: admitted}}\n";
    let project = folder(first(), scenario);
    project.ok(TEST);
    for line in [TEST.to_owned(), format!("{TEST} --update")] {
        let report = reply(
            &project
                .command(&line)
                .env("LOOPX_TEST_FAIL", "second_run")
                .output()
                .unwrap(),
        );
        assert_eq!(
            report["scenarios"][0]["calls"][0]["error"],
            "two runs of this call gave different bytes"
        );
        assert_eq!(
            (&report["error_code"], project.read(FILE).as_str()),
            (&json!("check_failed"), scenario)
        );
    }
}
