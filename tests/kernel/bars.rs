//! An agent cannot lower a bar that it did not set, and evidence must exist.

use serde_json::json;

use crate::common::{PASSES, printing, says, script};
use crate::support::{PLAIN, Project};

/// `todo-2` waits for `todo-1`, whose check fails.
fn owners_plan() -> Project {
    let project = Project::with(PLAIN);
    project.add_todo("--validation-command false");
    project.add_todo(PASSES);
    project.ok("todo defer --todo-id todo-2 --until-todo todo-1");
    project
}

fn statuses<const N: usize>(project: &Project, numbers: [u32; N]) -> [String; N] {
    numbers.map(|number| project.status_of(&format!("todo-{number}")))
}

#[test]
fn a_replacement_that_is_checked_otherwise_is_a_draft() {
    let swap = "todo supersede --todo-id todo-1 --validation-command true";
    let ways: [&dyn Fn(&Project); 5] = [
        &|project| drop(project.ok(&format!("{swap} --agent-id a1"))),
        &|project| drop(project.call_with("LOOPX_TURN_ID", "t", &format!("{swap} --as-owner"))),
        &|project| {
            project.add_todo(&format!("{PASSES} --agent-id a1"));
            project.ok("todo supersede --todo-id todo-1 --successor todo-3 --agent-id a1");
        },
        // In two steps, through a copy of the agent's own.
        &|project| {
            project.add_todo("--validation-command false --agent-id a1");
            project.ok("todo supersede --todo-id todo-1 --successor todo-3 --agent-id a1");
            project.ok(&format!(
                "{} --agent-id a1",
                swap.replace("todo-1", "todo-3")
            ));
        },
        &|project| {
            project.add_todo(PASSES);
            project.ok("turn begin --todo-id todo-3");
            project.ok(swap);
        },
    ];
    for (way, number) in ways.iter().zip([3, 3, 3, 4, 4]) {
        let project = owners_plan();
        way(&project);
        assert_eq!(statuses(&project, [2, number]), ["deferred", "draft"]);
        project.ok(&format!("todo accept --todo-id todo-{number} --as-owner"));
        project.ok(&format!("todo complete --todo-id todo-{number}"));
        assert_eq!(project.status_of("todo-2"), "open");
    }
}

#[test]
fn an_agent_rewords_any_todo_and_changes_the_checks_of_its_own() {
    let project = owners_plan();
    project.ok("todo supersede --todo-id todo-1 --text Clearer --agent-id a1");
    project.add_todo("--validation-command false --agent-id a1");
    project.ok(&format!(
        "todo supersede --todo-id todo-4 {PASSES} --agent-id a1"
    ));
    assert_eq!(statuses(&project, [3, 5]), ["open", "open"]);
    project.ok("todo supersede --todo-id todo-5 --validation document_scan --agent-id a2");
    assert_eq!(project.status_of("todo-6"), "draft");
}

#[test]
fn a_todo_that_is_done_already_replaces_nothing() {
    let project = owners_plan();
    project.add_todo(PASSES);
    project.ok("todo complete --todo-id todo-3");
    project.refused(
        "todo supersede --todo-id todo-1 --successor todo-3 --agent-id a1",
        "owner_only",
    );
}

#[test]
fn those_that_waited_for_a_dropped_todo_go_to_review() {
    let project = owners_plan();
    says(
        &project.ok("todo supersede --todo-id todo-1 --agent-id a1")["warnings"],
        "todo-2",
    );
    assert_eq!(project.status_of("todo-2"), "review");
    project.ok("todo supersede --todo-id todo-2 --text 'The same, reworded' --agent-id a1");
    assert_eq!(project.status_of("todo-3"), "draft");

    let project = owners_plan();
    project.ok("todo supersede --todo-id todo-1");
    assert_eq!(project.status_of("todo-2"), "open");
}

#[test]
fn an_agent_shortens_only_its_own_deferral() {
    let project = Project::with(PLAIN);
    let defer =
        |line: &str| project.ok(&format!("todo defer --todo-id {line}"))["todo"]["status"].take();
    for _ in 0..3 {
        project.add_todo(PASSES);
    }
    defer("todo-1 --until 2d --agent-id a1");
    assert_eq!(defer("todo-1 --until 1h --agent-id a1"), "deferred");

    defer("todo-2 --until 2d");
    assert_eq!(defer("todo-2 --until 3d --agent-id a1"), "deferred");
    assert_eq!(defer("todo-2 --until 1h --agent-id a1"), "draft");
    assert_eq!(
        project.ok("todo accept --todo-id todo-2 --as-owner")["todo"]["status"],
        "deferred"
    );

    defer("todo-3 --until 2d");
    project.ok("todo supersede --todo-id todo-3 --text Reworded --agent-id a1");
    assert_eq!(project.status_of("todo-4"), "deferred");
}

#[test]
fn evidence_must_exist_and_keeps_its_digest() {
    let project = Project::with(PLAIN);
    project.add_todo("--validation document_scan");
    project.add_todo(PASSES);
    let absolute = project.root.join("out/report.md");
    let claim = printing(json!({"result_kind": "validated_completion", "evidence": absolute}));
    says(
        &project.ends_in("validation_failed", &format!("turn run {claim}")),
        "`out/report.md` does not exist",
    );
    project.refused(
        "todo complete --todo-id todo-2 --evidence 'see out/report.md'",
        "validation_failed",
    );
    assert_eq!(project.spent(), 0);

    project.write("out/report.md", "Sales rose.");
    project.ends_in(
        "validated_completion",
        &format!("turn run --turn-id t {claim}"),
    );
    let files =
        json!([{"path": "out/report.md", "sha256": loopx_kernel::digest::of_bytes("Sales rose.")}]);
    assert_eq!(project.todo("todo-1")["evidence_files"], files);
    assert_eq!(
        project.ok("turn show --turn-id t")["results"][0]["evidence_files"],
        files
    );
    says(&project.ok("status")["happened"], "attested");

    project.ok("todo complete --todo-id todo-2 --evidence ci:4411");
    let done = project.ok("status")["board"]["done"].take();
    assert_eq!(
        [&done[0]["note"], &done[1]["note"]],
        ["validated", "attested"]
    );
}

#[test]
fn a_question_is_not_lost_in_a_long_log_or_a_loggers_pipe() {
    let ask = format!(
        "echo '{}'",
        json!({"result_kind": "user_action_required", "summary": "Which?"})
    );
    for body in [
        format!("{ask}; seq 900000"),
        format!("{ask} | (sleep 0.5; cat) & true"),
    ] {
        let project = Project::with(PLAIN);
        project.add_todo(PASSES);
        project.ends_in(
            "user_action_required",
            &format!("turn run --turn-id t {}", script(&body)),
        );
        assert!(!project.root.join(".loopx/local/turns/t/stdout").exists());
    }
}

#[test]
#[ignore = "needs script(1)"]
fn a_prompt_on_the_terminal_fails_at_once() {
    let project = Project::with(PLAIN);
    project.add_todo(PASSES);
    let line = r#""$LOOPX" turn run --timeout 20 -- sh -c 'read answer </dev/tty'"#;
    project
        .program("script")
        .args(["-qec", line, "/dev/null"])
        .output()
        .unwrap();
    says(
        &project.ok("turn list")["turns"][0]["summary"],
        "exited with status",
    );
}

#[test]
fn a_flag_that_takes_one_value_refuses_two() {
    let project = owners_plan();
    for line in [
        "todo claim --todo-id todo-1 --todo-id todo-2",
        "todo add --text a --text b",
        "todo add --text a --input k=1 --input k=2",
        "--agent-id a1 todo list --agent-id a2",
        "ml-experiment metrics --file a --metric b --metric c",
    ] {
        project.refused(line, "usage");
    }
    project.refused(
        &format!("todo add --text a{}", " --requires=x".repeat(10_001)),
        "limit_exceeded",
    );
}

#[test]
fn a_date_without_a_zone_is_local() {
    let line = "todo defer --todo-id todo-1 --until 2041-01-31";
    let deferred = owners_plan().call_with("TZ", "PST8", line);
    assert_eq!(deferred["todo"]["resume"]["at"], "2041-01-31T08:00:00.000Z");
}
