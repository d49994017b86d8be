//! The store is the record; ledger files are made from it, and never lose anyone's lines.

use std::fs;

use serde_json::{Value, json};

use crate::support::{Project, text, together};
use crate::{ml_project, result, write};

const LEDGER: &str = ".loopx/domain-state/g/ml_experiment/ledger.jsonl";

fn tasks(project: &Project) -> Vec<Value> {
    project
        .rows("ml_experiment", "ledger")
        .iter()
        .map(|row| row["domain_state_key"]["task_id"].clone())
        .collect()
}

#[test]
fn a_key_has_one_line_and_keeps_its_place() {
    let project = ml_project();
    let lines = [
        write("a"),
        write("b"),
        result("a", "--goal-id g --candidate-value 0.30000000000000004"),
        write("b"),
    ];
    assert_eq!(
        lines.map(|line| project.ok(&line)["ledger_write"]["status"].take()),
        ["inserted", "inserted", "updated", "unchanged"]
    );
    assert_eq!(tasks(&project), ["a", "b"]);
    assert!(project.read(LEDGER).contains("0.30000000000000004"));

    // Two changed lines and a new one, projected at once, give what a fresh export gives.
    project.ok(&write("c"));
    project.ok(&write("d"));
    for task in ["d", "b", "e"] {
        project.crash(
            "projection",
            &result(task, "--goal-id g --candidate-value 0.75"),
        );
    }
    project.ok("state list");
    project.ok("state export --pack ml_experiment --file fresh.jsonl");
    assert_eq!(
        (project.read(LEDGER), tasks(&project).len()),
        (project.read("fresh.jsonl"), 5)
    );
}

#[test]
fn racing_writers_all_land_in_the_store_and_in_their_own_file() {
    let project = ml_project();
    together(12, |n| {
        project.ok(&result(
            &format!("t{}", n / 2),
            if n % 2 == 0 {
                "--goal-id g"
            } else {
                "--ledger-path own/l.jsonl"
            },
        ))
    });
    assert_eq!(
        (
            tasks(&project).len(),
            project.read("own/l.jsonl").lines().count()
        ),
        (6, 6)
    );
}

#[test]
fn a_changed_projection_is_kept_aside_and_rebuilt() {
    let project = ml_project();
    project.ok(&write("a"));
    project.ok(&write("b"));
    let truth = project.read(LEDGER);
    let first_line = truth.split_inclusive('\n').next().unwrap().to_owned();
    for (number, edited) in (1..).zip([
        truth.replace("0.6", "0.9"),
        first_line,
        truth.clone() + "{}\n",
    ]) {
        project.write(LEDGER, &edited);
        assert!(text(&project.ok("state list")["warnings"][0]).contains("kept"));
        assert_eq!(
            (
                project.read(LEDGER),
                project.read(&format!("{LEDGER}.changed-{number}"))
            ),
            (truth.clone(), edited)
        );
    }
    // A copy, or a deleted file, holds nobody's edit.
    project.write(LEDGER, &truth);
    assert!(project.ok(&write("c")).get("warnings").is_none());
    fs::remove_file(project.root.join(LEDGER)).unwrap();
    assert!(project.ok("state list").get("warnings").is_none());
    assert_eq!(tasks(&project), ["a", "b", "c"]);
}

#[test]
fn a_crash_before_the_projection_heals_on_the_next_command() {
    let project = ml_project();
    project.ok(&write("a"));
    project.crash("projection", &write("b"));
    assert_eq!(tasks(&project), ["a"]);
    project.write(
        LEDGER,
        project.read(LEDGER) + "{\"domain_state_key\":{\"exp",
    );
    assert!(project.ok("todo list").get("warnings").is_none());
    assert_eq!(tasks(&project), ["a", "b"]);
}

#[test]
fn a_foreign_ledger_is_imported_whole_or_not_at_all() {
    let project = ml_project();
    let line = |task| project.ok(&result(task, "")).to_string();
    let whole = format!("\u{feff}{}\r\n\r\n{}\r\n", line("a"), line("b"));
    for (bad, code) in [
        (line("c")[..50].to_owned(), "import_invalid"),
        (line("c").replace("wide", "/home/x/wide"), "not_public_safe"),
        ("{}".into(), "schema_invalid"),
    ] {
        project.write(LEDGER, whole.clone() + &bad);
        project.refused(&write("z"), "ledger_needs_import");
        project.refused(&result("z", "--goal-id g --dry-run"), "ledger_needs_import");
        assert!(
            text(&project.refused("state import --pack ml_experiment --as-owner", code)["error"])
                .contains("line 4")
        );
        assert_eq!(
            (
                project.read(LEDGER),
                project.ok("state list")["ledgers"].take()
            ),
            (whole.clone() + &bad, json!([]))
        );
    }
    project.write(LEDGER, &whole);
    assert_eq!(
        project.ok("state import --pack ml_experiment --as-owner")["imported"][0]["inserted"],
        2
    );
    assert_eq!(project.read(&format!("{LEDGER}.imported-1")), whole);
    assert_eq!(project.ok(&write("a"))["ledger_write"]["row_count"], 2);
}

#[test]
fn an_exported_ledger_imports_elsewhere() {
    let (here, there) = (ml_project(), ml_project());
    here.ok(&write("a"));
    here.ok("state export --pack ml_experiment --file out.jsonl");
    here.refused(
        "state export --pack ml_experiment --file out.jsonl",
        "conflict",
    );
    there.write("in.jsonl", here.read("out.jsonl"));
    there.ok("state import --pack ml_experiment --file in.jsonl --as-owner");
    assert_eq!(there.read(LEDGER), here.read(LEDGER));
}

#[test]
fn the_callers_own_file_keeps_its_other_lines() {
    let project = ml_project();
    let other = "{\"mine\":  1}\n";
    project.write(
        "own.jsonl",
        format!("{other}{}", project.ok(&result("a", ""))),
    );
    let updated = project.ok(&result(
        "a",
        "--ledger-path own.jsonl --candidate-value 0.7",
    ))["ledger_write"]
        .take();
    assert_eq!(
        (&updated["status"], &updated["row_count"]),
        (&json!("updated"), &json!(2))
    );
    assert!(project.read("own.jsonl").starts_with(other) && tasks(&project).is_empty());

    project.write("own.jsonl", "{\"torn");
    project.refused(&result("a", "--ledger-path own.jsonl"), "import_invalid");
    assert_eq!(project.read("own.jsonl"), "{\"torn");
    std::os::unix::fs::symlink(".loopx", project.root.join("link")).unwrap();
    for inside in [".loopx/registry.yaml", "link/new.jsonl"] {
        project.refused(
            &result("a", &format!("--ledger-path {inside}")),
            "out_of_scope",
        );
    }
}

#[test]
fn an_own_ledger_is_a_regular_file_outside_the_hosts_folder_in_a_dry_run_too() {
    let project = ml_project();
    assert!(
        project
            .program("mkfifo")
            .arg("pipe")
            .status()
            .unwrap()
            .success()
    );
    std::os::unix::fs::symlink(".loopx", project.root.join("link")).unwrap();
    for (path, code) in [
        ("pipe", "invalid_argument"),
        (".", "invalid_argument"),
        ("absent/../link/x.jsonl", "invalid_argument"),
        ("link/x.jsonl", "out_of_scope"),
    ] {
        for flag in ["", "--dry-run"] {
            project.refused(&result("a", &format!("--ledger-path {path} {flag}")), code);
        }
    }
    assert!(!project.root.join(".loopx/x.jsonl").exists());

    project.write(LEDGER, "{}\n");
    project.refused(&result("a", "--goal-id g --dry-run"), "ledger_needs_import");
    project.ok(&result(
        "a",
        "--goal-id g --ledger-path ../own.jsonl --dry-run",
    ));
}

#[test]
fn a_malformed_reply_leaves_an_own_ledger_unwritten() {
    let project = crate::misbehaving_project("");
    project.refused(
        "misbehaving malformed-body --goal-id g --ledger-path own.jsonl",
        "pack_reply_invalid",
    );
    assert!(!project.root.join("own.jsonl").exists());
}
