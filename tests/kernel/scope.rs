//! Files that change outside the `write_scope` of a turn that works in place.

use crate::common::*;
use crate::support::*;

#[test]
fn every_kind_of_change_outside_the_scope_needs_repair() {
    let project = in_place();
    for name in ["src/edited", "src/removed", "src/moved", "src/masked"] {
        project.write(name, "old");
    }
    for (body, named) in [
        ("echo new > src/edited", "src/edited"),
        ("rm src/removed", "src/removed"),
        ("mv src/moved out/", "src/moved"),
        ("touch .hidden '新 file'", "新 file"),
        ("ln -s out link", "link"),
        (
            "cp -p src/masked out/m; printf new > src/masked; touch -r out/m src/masked",
            "src/masked",
        ),
        (
            "ln -s ../src out/door; echo x > out/door/through",
            "src/through",
        ),
        ("touch failed; exit 1", "failed"),
        (
            "echo '# more' >> .loopx/registry.yaml",
            ".loopx/registry.yaml",
        ),
        ("echo sneaky > .gitignore; touch sneaky", ".gitignore"),
    ] {
        says(
            &project.ends_in("repair_required", &format!("turn run {}", script(body)))["summary"],
            named,
        );
        project.ok("todo accept --todo-id todo-1 --as-owner");
    }
    assert_eq!(project.slots(), (0, 0));
}

#[test]
fn ignored_files_folders_and_the_hosts_own_state_do_not_count() {
    let project = in_place();
    project.write(".gitignore", "target/\n*.pyc\n");
    project.write("src/lib.py", "x");
    let body = "mkdir -p target empty .git; touch target/a src/lib.pyc .git/index .loopx/registry.yaml; \
                cat src/lib.py; \"$LOOPX\" todo add --text More";
    project.ends_in(
        "validated_completion",
        &format!("turn run {}", script(body)),
    );
}

#[test]
fn a_turn_is_not_blamed_for_the_scope_of_one_that_ran_beside_it() {
    let project = Project::with(&format!(
        "{PLAIN}    isolation: none\n  - {{id: h, isolation: none, write_scope: [site/**, out/runs]}}\n"
    ));
    for goal in ["g", "h", "g"] {
        project.add_todo(&format!("--goal-id {goal} {PASSES}"));
    }
    let slow = project.linger("slow", "--todo-id todo-1", "true");
    project.ends_in(
        "validated_completion",
        &format!(
            "turn run --goal-id h {}",
            script("mkdir site; touch site/a")
        ),
    );
    assert_eq!(
        project.let_go("slow", slow)["turn"]["result_kind"],
        "validated_completion"
    );
    project.ends_in(
        "repair_required",
        &format!("turn run --goal-id g {}", script("touch site/b")),
    );
}

#[test]
fn an_executor_gains_nothing_by_rewriting_the_registry() {
    let widen =
        "echo 'goals: [{id: g, write_scope: [\"**\"]}]' > .loopx/registry.yaml; touch stray";
    for body in [
        widen,
        "echo 'goals: [' > .loopx/registry.yaml",
        "rm .loopx/registry.yaml",
    ] {
        let project = in_place();
        let turn = project.ends_in("repair_required", &format!("turn run {}", script(body)));
        says(
            &turn["summary"],
            if body == widen {
                "registry.yaml, stray"
            } else {
                "registry.yaml"
            },
        );
        assert_eq!(turn["finished"], true);
        project.set_registry(PLAIN);
        assert_eq!(
            (project.status_of("todo-1"), project.slots()),
            ("review".into(), (0, 0))
        );
    }
}

#[test]
fn a_gate_does_not_hide_a_violation() {
    let project = in_place();
    let body = "touch stray; \"$LOOPX\" gate open --todo-id todo-1 --question 'Fine?'";
    project.ends_in(
        "repair_required",
        &format!("turn run --agent-id a1 {}", script(body)),
    );
    project.approve();
    says(
        &project.refused(&format!("turn run {WORK}"), "not_runnable")["error"],
        "stray; the owner approved gate-1",
    );
}

#[test]
fn the_scope_of_a_turn_that_has_stopped_excuses_nothing() {
    let project = Project::with(&format!(
        "{PLAIN}    isolation: none\n  - {{id: h, isolation: none, write_scope: ['**']}}\n"
    ));
    for goal in ["g", "h"] {
        project.add_todo(&format!("--goal-id {goal} {PASSES}"));
    }
    project.crash("validation", "turn run --goal-id h -- true");
    project.ends_in(
        "repair_required",
        &format!("turn run --goal-id g {}", script("touch main.c")),
    );
}
#[test]
fn a_turn_that_is_released_lapses_or_is_cut_off_is_compared_too() {
    let begin = "turn begin --turn-id t1 --agent-id a1 --lease 10m";
    let endings: [fn(&Project); 3] = [
        |project| {
            says(
                &project.at(1, "todo release --todo-id todo-1 --agent-id a1")["todo"]["status"],
                "review",
            )
        },
        |project| drop(project.at(11, "quota should-run")),
        |project| drop(project.ok("turn resume")),
    ];
    for (index, end) in endings.into_iter().enumerate() {
        let project = in_place();
        project.write("check.sh", "false");
        if index < 2 {
            project.at(0, begin);
            project.write("check.sh", "true");
        } else {
            project.crash(
                "executor_ended",
                &format!("turn run --turn-id t1 {}", script("echo true > check.sh")),
            );
        }
        end(&project);
        let turn = project.ok("turn show --turn-id t1")["turn"].take();
        assert_eq!(
            (text(&turn["result_kind"]), project.status_of("todo-1")),
            ("repair_required", "review".into()),
            "{index}"
        );
        says(&turn["summary"], "check.sh");
    }
}

#[test]
fn the_same_bytes_written_again_are_no_change() {
    let project = in_place();
    project.write("notes.txt", "one\n");
    project.ends_in(
        "validated_completion",
        &format!("turn run {}", script("rm notes.txt; echo one > notes.txt")),
    );
}

#[test]
#[ignore = "needs git"]
fn a_tracked_file_is_watched_although_a_rule_ignores_it() {
    let project = in_place();
    project.write(".gitignore", "*.cfg\n");
    project.write("app.cfg", "safe\n");
    ["init -q", "add -f app.cfg"]
        .iter()
        .for_each(|line| project.git(line));
    project.ends_in(
        "repair_required",
        &format!("turn run --turn-id t1 {}", script("echo unsafe > app.cfg")),
    );
    says(
        &project.ok("turn diff --turn-id t1")["patch"],
        r"-safe\n+unsafe",
    );
    says(
        &project.refused("turn undo --turn-id t1 --as-owner", "illegal_transition")["error"],
        "project itself",
    );
}
