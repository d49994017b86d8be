//! Files that change during a turn, outside its `write_scope`.

use crate::common::{PASSES, WORK, says, script, with_todo};
use crate::support::{PLAIN, Project};

#[test]
fn every_kind_of_change_outside_the_scope_needs_repair() {
    let project = with_todo();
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
    let project = with_todo();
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
        "{PLAIN}  - {{id: h, write_scope: [site/**, out/runs]}}\n"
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
        let project = with_todo();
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
    let project = with_todo();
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
    let project = Project::with(&format!("{PLAIN}  - {{id: h, write_scope: ['**']}}\n"));
    for goal in ["g", "h"] {
        project.add_todo(&format!("--goal-id {goal} {PASSES}"));
    }
    project.crash("validation", "turn run --goal-id h -- true");
    project.ends_in(
        "repair_required",
        &format!("turn run --goal-id g {}", script("touch main.c")),
    );
}
