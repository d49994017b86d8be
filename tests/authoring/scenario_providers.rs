//! Scenarios that answer providers, copy files, reject gates and run alone.

use serde_json::{Value, json};

use crate::audit::{component, manifest};
use crate::support::{Project, items, text};

const TEST: &str = "pack test p --component audit.wasm";
const REGISTRY: &str = "
registry:
  goals:
    - id: g
      read_scope: ['**']
      domain_packs:
        audit: {enabled: true, autonomy: delivery, allowed_actions: [record, feed, jobs], providers: [feed, jobs]}
  providers:
    feed: {kind: http, operations: {poll: {url: 'http://127.0.0.1:9/'}}}
    jobs: {kind: process, artifacts: {report: report.json}, operations: {launch: {command: [touch, launched]}}}
";

fn project(scenario: &str) -> Project {
    let project = Project::empty();
    project.write("audit.wasm", component(&manifest(2), ""));
    project.write("p/scenarios/s.yaml", format!("{REGISTRY}{scenario}"));
    project.write(
        "p/scenarios/data/feed.json",
        r#"[{"id": 1, "title": "A"}, {"id": 2, "title": "B"}]"#,
    );
    project.write("p/scenarios/data/deep/bytes.bin", [0xff, 0, 7]);
    project
}

#[track_caller]
fn fault(scenario: &str) -> String {
    let report = project(scenario).refused(TEST, "check_failed");
    text(&report["scenarios"][0]["error"]).into()
}

#[test]
fn a_scenario_gives_a_providers_reply() {
    let report = project(
        "rows: {findings: [{schema_version: finding_v0, id: 9, title: Old}]}
calls:
  - {command: scan, expect: {output: {found: 0}}}
  - command: scan
    replies: {feed: {body: {from: data/feed.json}}}
    expect:
      output: {found: 2}
      proposals: [{action: feed}, {put_row: {row: {summary: A}}}, {put_row: {row: {summary: B}}}]
  - {command: scan, replies: {poll: {json: [{id: 3, title: C}]}}, expect: {output: {found: 1}}}
  - {command: scan, replies: {poll: {body: '[]'}}, expect: {output: {found: 0}}}
  - {command: scan, replies: {poll: {error: it is down}}, expect: {output: {found: 0}}}
  - {export: view, expect: {output: {card: {blocks: [{facts: [{value: '4'}]}]}}}}",
    )
    .ok(TEST);
    let unanswered = |index: usize| report["scenarios"][0]["calls"][index].get("unanswered");
    assert_eq!(
        (unanswered(0), unanswered(1)),
        (Some(&json!(["poll"])), None)
    );
}

#[test]
fn a_scenario_goes_past_a_launch_to_its_end() {
    project(
        "calls:
  - {command: rebuild, expect: {proposals: [{open_gate: {key: rebuild}}]}}
  - {command: rebuild, approve: [gate-1], replies: {}, expect: {output: {write: done, job: queued}}}
  - {command: rebuild, jobs: {launch: {state: running}}, expect: {output: {job: running}}}
  - command: rebuild
    jobs: {launch: {state: succeeded, artifacts: [report]}}
    replies: {fetch: {json: {fixed: 2}}}
    expect: {output: {job: succeeded, report: {fixed: 2}}}",
    )
    .ok(TEST);
}

#[test]
fn a_gate_can_be_rejected_and_a_write_can_fail() {
    let asked = "calls:\n  - {command: rebuild, expect: {verdict: admitted}}\n";
    for call in [
        "  - {command: rebuild, reject: [gate-1], expect: {output: {gate: rejected}}}",
        "  - {command: rebuild, approve: [gate-1], replies: {jobs: {error: full}}, expect: {output: {write: failed}}}",
    ] {
        project(&format!("{asked}{call}")).ok(TEST);
    }
}

#[test]
fn a_reply_that_is_missing_or_unused_is_a_fault_in_the_scenario() {
    for (call, words) in [
        (
            "{command: scan, replies: {}}",
            "the poll `poll` through `feed` needs one answer",
        ),
        (
            "{command: count, replies: {fead: {body: x}}}",
            "no provider call got the reply `fead`",
        ),
        (
            "{command: count, jobs: {build: {state: failed}}}",
            "`build`",
        ),
        (
            "{command: scan, replies: {feed: {body: {from: none.json}}}}",
            "none.json",
        ),
    ] {
        let error = fault(&format!("calls: [{call}]"));
        assert!(error.contains(words), "{error}");
    }
}

#[test]
fn a_scenario_uses_files_beside_it_and_none_outside_its_pack() {
    project(
        "files: {in: {from: data}, one.bin: {from: data/deep/bytes.bin}}
calls:
  - {command: read, arguments: {title: in/deep/bytes.bin}, expect: {output: {bytes: [255, 0, 7]}}}
  - {command: read, arguments: {title: one.bin}, expect: {output: {bytes: [255, 0, 7]}}}
  - {command: read, arguments: {title: one.bin}, files: {one.bin: 12}, expect: {output: {bytes: [49, 50]}}}",
    )
    .ok(TEST);
    let error = fault("files: {a: {from: ../../audit.wasm}}\ncalls: [{command: count}]");
    assert!(error.contains("in the pack's folder"), "{error}");

    let linked = project("files: {a: {from: data}}\ncalls: [{command: count}]");
    linked.shell("ln -s \"$PWD/audit.wasm\" p/scenarios/data/link");
    assert!(
        linked
            .refused(TEST, "check_failed")
            .to_string()
            .contains("in the pack's folder")
    );
}

#[test]
fn a_scenario_runs_alone() {
    let project = project("calls: [{command: count, expect: {output: {count: 0}}}]");
    project.write("p/scenarios/broken.yaml", "calls: 7");
    let names = |reply: Value| {
        items(&reply["scenarios"])
            .iter()
            .map(|it| it["file"].clone())
            .collect::<Value>()
    };
    project.refused(TEST, "check_failed");
    for line in [
        &format!("{TEST} --scenario s"),
        "pack test p/scenarios/s.yaml --component audit.wasm",
    ] {
        assert_eq!(names(project.ok(line)), json!(["s.yaml"]));
    }
    let refusal = project.refused(&format!("{TEST} --scenario borken"), "not_found");
    assert!(text(&refusal["hint"]).contains("broken"));
}
