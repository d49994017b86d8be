//! `status`, `detect`, `hints`, `handoff`, their schemas, and `ACTIVE_GOAL_STATE.md`.

use serde_json::{Value, json};

use crate::common::{PASSES, WORK, each, printing, says, with_todo};
use crate::support::{PLAIN, Project, text};
use crate::yard::{YARD, declared};

const PAGE: &str = ".loopx/goals/g/ACTIVE_GOAL_STATE.md";
const ML: &str = "Beat the baseline AUC, our primary metric, with the latency guardrail clean";

/// One todo in each column, and a gate.
fn busy() -> Project {
    let project = Project::with(&PLAIN.replace("Write the report", ML));
    (0..5).for_each(|_| drop(project.add_todo(PASSES)));
    project.ok("gate open --todo-id todo-2 --question 'Publish it?' --agent-id a1");
    project.ok("todo monitor --todo-id todo-3 --handle ci-7");
    project.ok(&format!(
        "turn run --todo-id todo-4 {}",
        printing(json!({"result_kind": "replan_required"}))
    ));
    project.ok(&format!("turn run --todo-id todo-5 --turn-id t5 {WORK}"));
    project
}

#[test]
fn status_says_what_happened_what_is_next_and_what_the_owner_must_do() {
    let project = busy();
    let status = project.ok("status");
    for (index, column) in ["runnable", "waiting", "monitoring", "review", "done"]
        .into_iter()
        .enumerate()
    {
        assert_eq!(
            each(&status["board"][column], "todo_id"),
            [format!("todo-{}", index + 1)]
        );
    }
    says(&status["happened"], "todo-5 was completed");
    says(&status["next"], "loopx turn run --todo-id todo-1");
    let screen = project.shown("status");
    assert!(
        screen.contains("a1 asks: Publish it?") && screen.lines().count() < 45,
        "{screen}"
    );
    for command in each(&status["owner_actions"], "command") {
        project.ok(&format!(
            "{} --as-owner",
            command.strip_prefix("loopx ").unwrap()
        ));
    }
    assert_eq!(project.ok("status")["counts"]["runnable"], 3);
}

#[test]
fn five_todos_take_under_two_kilobytes_whatever_their_words() {
    for word in ["plain ", "很长的任务说明", "\"q\" \\ "] {
        let long = shlex::try_quote(&word.repeat(60)).unwrap().into_owned();
        let project = Project::empty();
        project.ok("init");
        project.ok(&format!(
            "goal add --goal-id raise-the-offline-auc --objective '{ML}; send the report. '{long} --slots 20 --as-owner"
        ));
        let check = || {
            for line in ["status", "quota should-run"] {
                let printed = project.command(line).output().unwrap().stdout;
                assert!(
                    printed.len() < 2_000,
                    "{} bytes: {}",
                    printed.len(),
                    String::from_utf8_lossy(&printed)
                );
            }
        };
        (0..5).for_each(|_| drop(project.ok(&format!("todo add --text {long} {PASSES}"))));
        project.ok("turn begin --turn-id t1");
        project.ok(&format!(
            "turn submit --turn-id t1 --result-kind validated_progress --summary {long}"
        ));
        check();
        for todo in 1..=5 {
            project.ok(&format!(
                "gate open --todo-id todo-{todo} --question {long} --agent-id a-busy-agent"
            ));
        }
        check();
        says(&project.ok("status")["suggestions"], "ml_experiment");
        for gate in 1..=5 {
            project.ok(&format!(
                "gate reject --gate-id gate-{gate} --note {long} --as-owner"
            ));
        }
        check();
    }
}

#[test]
fn detection_suggests_and_enables_nothing() {
    let project = busy();
    let registry = project.registry();
    let found = project.ok("detect")["detections"].take();
    assert_eq!(each(&found, "suggested_pack"), ["ml_experiment"]);
    assert_eq!(found[0]["requires_owner_or_registry_decision"], true);
    assert!(
        project
            .shown("status")
            .contains("loopx pack enable ml_experiment")
    );
    assert_eq!(project.registry(), registry);
    project.ok("pack enable ml_experiment --as-owner");
    assert_eq!(project.ok("detect")["detections"], json!([]));
    assert_eq!(with_todo().ok("detect")["detections"], json!([]));
}

#[test]
fn hints_rank_by_past_results_and_override_nothing() {
    let project = with_todo();
    (0..3).for_each(|_| drop(project.add_todo(PASSES)));
    project.ends_in("host_failure", "turn run -- false");
    project.ok("todo defer --todo-id todo-4 --until-todo todo-3");
    let hints = project.ok("hints")["hints"].take();
    assert_eq!(each(&hints, "todo_id"), ["todo-3", "todo-2", "todo-1"]);
    says(&hints[2]["reasons"], "1 turn(s) failed");
    assert_eq!(project.ok("quota should-run")["todo_id"], "todo-1");
    says(&project.ok("handoff")["risks"], "todo-1 failed lately");
}

#[test]
fn each_generic_capability_fits_its_schema() {
    let project = busy();
    project.ok("pack enable document_delivery --autonomy advisory --as-owner");
    project.add_todo("--pack document_delivery");
    for (line, pointer) in [
        ("status", ""),
        ("handoff", ""),
        ("hints", ""),
        ("todo list --validation", ""),
        ("todo list", "/todos/2/handle"),
        ("detect", "/detections/0"),
        ("turn show --turn-id t5", "/results/0"),
        ("turn begin", "/input"),
    ] {
        let shown = project.ok(line).pointer(pointer).unwrap().clone();
        let schema =
            project.ok(&format!("schema {}", text(&shown["schema_version"])))["schema"].take();
        assert_eq!(
            loopx_kernel::schema::validate(&schema, &shown),
            Ok(()),
            "{line}"
        );
        for field in shown
            .as_object()
            .unwrap()
            .keys()
            .filter(|field| *field != "ok")
        {
            assert_ne!(
                schema["properties"][field],
                Value::Null,
                "the schema of `{line}` lacks {field}"
            );
        }
    }
}

#[test]
fn a_failing_pack_costs_only_its_own_card() {
    let project = declared(YARD);
    project.add_todo(PASSES);
    project.ok("pack enable document_delivery --goal-id g --autonomy advisory --as-owner");
    project.add_todo("--pack document_delivery");
    says(&project.ok("handoff")["packs"][1]["fields"], "note");
    project.edit_registry(
        "providers: [yard]",
        "providers: [yard]\n        panic_in_view: true",
    );
    let status = project.ok("status");
    assert_eq!(
        each(&status["packs"], "pack"),
        ["document_delivery", "misbehaving"]
    );
    assert_eq!(
        (&status["packs"][0]["error"], &status["counts"]["runnable"]),
        (&Value::Null, &json!(2))
    );
    says(&status["packs"][1]["error"], "told to panic");
    says(&project.ok("handoff")["risks"], "told to panic");
}

#[test]
fn the_goals_page_follows_the_store_and_an_edit_is_kept_aside() {
    let project = with_todo();
    assert!(project.read(PAGE).contains("## Runnable (1)"));
    let page = project.read(PAGE);
    project.write(PAGE, page.replace("Runnable", "Done"));
    let status = project.ok("status");
    says(&status["warnings"], "ACTIVE_GOAL_STATE.md");
    assert_eq!(
        (project.read(PAGE), &status["counts"]["done"]),
        (page, &json!(0))
    );
    assert_eq!(
        std::fs::read_dir(project.root.join(".loopx/goals/g"))
            .unwrap()
            .count(),
        2
    );
    std::fs::remove_file(project.root.join(PAGE)).unwrap();
    project.ok("todo complete --todo-id todo-1");
    assert!(project.read(PAGE).contains("## Done (1)"));
}

#[test]
fn the_goals_page_does_not_depend_on_who_looked_last() {
    let project = with_todo();
    project.ok("todo claim --todo-id todo-1 --agent-id a1");
    let page = project.read(PAGE);
    project.ok("status --agent-id a2");
    assert_eq!(project.read(PAGE), page);
}

#[test]
fn status_and_should_run_tell_of_waiting_requests() {
    let project = Project::with("goals: [{id: g, agents: [a1, a2]}]");
    let notice = |caller: &str| {
        let inbox = project.ok(&format!("status {caller}"))["inbox"].take();
        assert_eq!(
            project.ok(&format!("quota should-run {caller}"))["inbox"],
            inbox
        );
        inbox["unanswered_count"]
            .as_u64()
            .zip(inbox["unread_count"].as_u64())
    };
    let notices = || ["--agent-id a1", "--agent-id a2", ""].map(notice);
    project.ok("conversation grant --from g/a1 --to agent:g/a2 --as-owner");
    project.ok("inbox request --agent-id a1 --operation-id o1 --to agent:g/a2@1 --purpose Review --brief Please");
    assert_eq!(notices(), [None, Some((1, 0)), Some((1, 0))]);
    assert!(
        project
            .shown("status --agent-id a2")
            .contains("1 request(s) not answered. See `loopx inbox list")
    );
    project.ok("inbox answer --agent-id a2 --request-id request-1 --revision 1 --decision adopt --conclusion Fine");
    assert_eq!(notices(), [Some((0, 1)), None, None]);
    project.ok("inbox read --agent-id a1 --request-id request-1");
    assert_eq!(notices(), [None; 3]);
}

#[test]
fn peoples_words_stay_text_on_the_page() {
    let project = Project::with(PLAIN);
    let words = "'x```<script>alert(1)</script> [a](b)'";
    project.ok(&format!("todo add --text {words} {PASSES}"));
    project.ok("turn begin --turn-id t1");
    project.ok(&format!(
        "turn submit --turn-id t1 --result-kind replan_required --summary {words}"
    ));
    for page in [project.read(PAGE), project.shown("status")] {
        assert!(
            page.contains("alert") && !page.contains("<script") && !page.contains("](b)"),
            "{page}"
        );
    }
}
