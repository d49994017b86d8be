//! After a crash and its recovery, a change set is in the project whole or not at all.

use super::*;

const SETUP: &str = "mkdir out/folder; echo a > out/folder/a; echo f > out/file";
const BODY: &str = "rm -r out/folder out/file; echo now > out/folder; mkdir out/file; echo x > out/file/x; echo new > out/old.txt";
/// Five paths change, and a move takes four steps for each.
const STEPS: usize = 20;

fn prepared() -> Project {
    let project = project_refusing(None);
    project.shell(SETUP);
    project
}

fn finished_files() -> BTreeMap<PathBuf, String> {
    let plain = prepared();
    plain.shell(BODY);
    plain.files()
}

/// The steps in which files move, and the points around them.
fn crash_points(first: &str) -> Vec<String> {
    let steps = (STEPS / 4..STEPS * 3 / 4).map(|step| format!("file_moved#{}", step + 1));
    [first.into(), "files_moved".into()]
        .into_iter()
        .chain(steps)
        .collect()
}

#[test]
fn a_crash_while_applying_is_finished_by_a_resume_or_by_any_other_turn() {
    for (index, point) in crash_points("durable_writeback").iter().enumerate() {
        let project = prepared();
        let (line, next) = (
            project.turn_line("t1", BODY, "true"),
            project.turn_line("t2", "test -s out/file/x", "true"),
        );
        project.crash(point, &line);
        project.ends_in(
            "validated_completion",
            if index % 2 == 0 {
                "turn resume --turn-id t1"
            } else {
                &next
            },
        );
        assert_eq!(
            (project.files(), project.status_of("todo-1")),
            (finished_files(), "done".into()),
            "{point}"
        );
        project.ok("turn undo --turn-id t1 --as-owner");
        assert_eq!(project.files(), prepared().files(), "{point}");
    }
}

#[test]
fn a_crash_while_undoing_is_finished_too() {
    for point in crash_points("move_stored") {
        let project = prepared();
        project.work("validated_completion", "t1", BODY);
        project.crash(&point, "turn undo --turn-id t1 --as-owner");
        says(
            &project.refused("doctor", "check_failed"),
            "half in the project",
        );
        project.ok("turn resume");
        assert_eq!(
            (project.files(), project.status_of("todo-1")),
            (prepared().files(), "open".into()),
            "{point}"
        );
    }
}

#[test]
fn an_edit_after_a_crash_takes_the_half_applied_change_set_back() {
    let project = prepared();
    project.crash("file_moved#13", &project.turn_line("t1", BODY, "true"));
    assert!(project.has("out/file/x"));
    let expected = prepared();
    [&project, &expected]
        .iter()
        .for_each(|it| drop(it.shell("echo owner > out/old.txt")));
    assert_eq!(
        project.call("turn resume --turn-id t1")["turn"]["result_kind"],
        "conflict"
    );
    assert_eq!(
        (
            project.files(),
            project.status_of("todo-1"),
            project.slots()
        ),
        (expected.files(), "open".into(), (0, 0))
    );
}

#[test]
fn the_work_of_an_executor_that_was_cut_off_is_kept() {
    in_each_workspace(|project| {
        let (mut host, lifeline) = Lifeline::around(
            &project,
            &project.turn_line(
                "t1",
                &format!("echo half > out/a; {}", Lifeline::HANG),
                "test -s out/a",
            ),
        );
        host.kill().unwrap();
        host.wait().unwrap();
        lifeline.assert_cut();
        assert!(!project.has("out/a"));
        project.ends_in("validated_completion", "turn run --agent-id a1 -- true");
        assert_eq!(project.read("out/a"), "half\n");
        assert_eq!(
            fs::read_dir(project.root.join(".loopx/local/workspaces"))
                .unwrap()
                .count(),
            0
        );
    });
}

#[test]
fn a_turn_whose_change_set_is_lost_does_not_complete_its_todo() {
    for point in ["typed_result", "validation", "durable_writeback"] {
        let project = prepared();
        project.crash(point, &project.turn_line("t1", BODY, "true"));
        project.shell("rm -r .loopx/local/changes");
        says(
            &project.ends_in("host_failure", "turn resume --turn-id t1")["summary"],
            "no longer kept",
        );
        assert_eq!(
            (project.status_of("todo-1"), project.spent()),
            ("open".into(), 0)
        );
    }
}
