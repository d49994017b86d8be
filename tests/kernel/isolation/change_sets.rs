//! What becomes of each kind of change: applied, refused, kept, shown or undone.

use serde_json::json;

use super::*;

#[test]
fn validated_work_is_applied_shown_and_undone() {
    in_each_workspace(|project| {
        let before = project.files();
        let body = r"echo fresh > out/new.txt; rm out/old.txt; printf '\0\1\2' > out/model.bin";
        let turn = project.ends_in(
            "validated_completion",
            &project.turn_line("t1", body, "test -s out/new.txt && ! test -e out/old.txt"),
        );
        assert_eq!(turn["changes"]["state"], "applied");
        assert_eq!(
            (
                project.read("out/new.txt").as_str(),
                project.has("out/old.txt")
            ),
            ("fresh\n", false)
        );

        let shown = project.shown("turn diff --turn-id t1");
        for line in [
            "+fresh",
            "-old",
            "deleted file mode 100644",
            "Binary files /dev/null and b/out/model.bin differ (0 -> 3 bytes)",
        ] {
            assert!(shown.lines().any(|it| it == line), "{shown}");
        }
        let stat = project.shown("turn diff --turn-id t1 --stat");
        assert!(
            stat.contains(" out/new.txt | +1 -0, new") && !stat.contains("+fresh"),
            "{stat}"
        );

        project.refused("turn undo --turn-id t1 --agent-id a1", "owner_only");
        project.refused("turn apply --turn-id t1 --as-owner", "illegal_transition");
        assert_eq!(
            project.ok("turn undo --turn-id t1 --as-owner")["todo_status"],
            "open"
        );
        assert_eq!(project.files(), before);
        project.refused("turn undo --turn-id t1 --as-owner", "illegal_transition");
        project.ends_in("validation_failed", "turn run -- true");
    });
}

#[test]
fn an_undo_is_refused_whole_if_any_file_has_changed_since() {
    for edit in [
        "echo mine >> out/a",
        "rm out/a",
        "echo mine > out/old.txt",
        "chmod +x out/b",
    ] {
        let project = project_refusing(None);
        project.work(
            "validated_completion",
            "t1",
            "echo a > out/a; echo b > out/b; rm out/old.txt",
        );
        project.shell(edit);
        let edited = project.files();
        says(
            &project.refused("turn undo --turn-id t1 --as-owner", "conflict")["error"],
            edit.rsplit(' ').next().unwrap(),
        );
        assert_eq!(
            (project.files(), project.status_of("todo-1")),
            (edited, "done".into())
        );
    }
}

#[test]
fn refused_work_never_reaches_the_project_until_the_owner_applies_its_scoped_part() {
    in_each_workspace(|project| {
        project.write("check.sh", "false\n");
        let before = project.files();
        for (id, body, named) in [
            ("t1", "echo x > out/new.txt; rm README.md", "README.md"),
            ("t2", "echo true > check.sh", "check.sh"),
            ("t3", "chmod +x README.md", "README.md"),
            (
                "t4",
                "echo '# mine' >> .loopx/registry.yaml",
                "registry.yaml",
            ),
            ("t5", "echo '*' > .gitignore; touch stray", "stray"),
            ("t6", "rm -r out; echo x > out", "out"),
        ] {
            says(&project.work("repair_required", id, body)["summary"], named);
        }
        project.ends_in(
            "validation_failed",
            &project.turn_line("t7", "echo x > out/new.txt", "false"),
        );
        project.work("host_failure", "t8", "echo x > out/new.txt; false");
        assert_eq!(
            (
                project.files(),
                project.registry().as_str(),
                project.spent()
            ),
            (before, PLAIN, 0)
        );

        assert_eq!(
            each(&project.ok("turn diff --turn-id t1")["files"], "standing"),
            ["out_of_scope", "in_scope"]
        );
        project.refused("turn apply --turn-id t1 --agent-id a1", "owner_only");
        project.ok("turn apply --turn-id t1 --as-owner");
        assert_eq!(
            (project.read("out/new.txt"), project.read("README.md")),
            ("x\n".into(), "hello\n".into())
        );
        project.refused("turn apply --turn-id t2 --as-owner", "illegal_transition");
    });
}

#[test]
fn the_next_turn_starts_from_work_that_failed_waited_or_asked() {
    in_each_workspace(|project| {
        project.add_todo(
            "--validation-command 'test $(wc -l < out/lines) = 4 && ! test -e out/old.txt'",
        );
        let run = |flags: &str, then: &str| {
            format!(
                "turn run {flags} -- sh -c {}",
                quote(&format!(
                    "cat > $OUTSIDE/input; echo x >> out/lines; {then}"
                ))
            )
        };
        project.ends_in("validation_failed", &run("", "echo lost >> out/lines"));
        project.ends_in(
            "validation_failed",
            &run("--fresh --turn-id t1", "rm out/old.txt"),
        );
        project.ends_in(
            "wait",
            &run(
                "",
                r#"echo '{"result_kind": "wait", "resume": {"after_seconds": 0}}'"#,
            ),
        );
        assert!(
            project
                .read("../input")
                .contains("include the work of turn t1")
        );
        project.ends_in(
            "user_action_required",
            &run("", r#"echo '{"result_kind": "user_action_required"}'"#),
        );
        assert!(!project.has("out/lines") && project.has("out/old.txt"));
        project.approve();
        project.ends_in("validated_completion", &run("", "true"));
        assert_eq!(
            (project.read("out/lines"), project.has("out/old.txt")),
            ("x\n".repeat(4), false)
        );
    });
}

#[test]
fn kept_work_does_not_overwrite_or_delete_what_the_owner_has_written_since() {
    in_each_workspace(|project| {
        project.write("out/folder/a", "a");
        project.ends_in(
            "validation_failed",
            &project.turn_line(
                "t1",
                "echo agent > out/old.txt; echo x > out/new; rm -r out/folder",
                "test -e out/done",
            ),
        );
        project.shell("echo owner > out/old.txt; echo b > out/folder/b");
        project.refused("turn apply --turn-id t1 --as-owner", "conflict");
        project.ends_in("validated_completion", "turn run -- sh -c 'cat > out/done'");
        assert!(
            project
                .read("out/done")
                .contains("left out, as the project changed them: out/old.txt")
        );
        let read = ["out/old.txt", "out/new", "out/folder/a", "out/folder/b"]
            .map(|path| project.read(path));
        assert_eq!(read, ["owner\n", "x\n", "", "b\n"]);
    });
}

#[test]
fn ignored_data_survives_and_build_output_is_kept() {
    in_each_workspace(|project| {
        project.write(".gitignore", "data/\ntarget/\n*.log\n");
        for path in ["data/train.csv", "data/build/part", "target/old.o"] {
            project.write(path, "precious\n");
        }
        let body = "cat data/train.csv > out/seen; touch data/CACHEDIR.TAG; rm -r data/build data/train.csv; echo x > run.log; \
                    echo new > target/new.o; rm target/old.o; mkdir -p src/__pycache__; touch src/__pycache__/a.pyc";
        let check = "test -e data/train.csv && test -e target/new.o && touch target/checked out/by-check README.md.bak && \
                     mkdir .cache && echo '*' > .cache/.gitignore && touch .cache/CACHEDIR.TAG";
        let turn = project.ends_in(
            "validated_completion",
            &project.turn_line("t1", body, check),
        );
        assert_eq!(
            turn["changes"]["not_applied"],
            json!([
                "data/CACHEDIR.TAG",
                "data/build",
                "data/train.csv",
                "run.log",
                "src"
            ])
        );
        let present = [
            "data/train.csv",
            "data/build/part",
            "out/seen",
            "target/new.o",
            "target/checked",
            "src/__pycache__/a.pyc",
            ".cache/CACHEDIR.TAG",
        ];
        assert_eq!(present.map(|path| project.has(path)), [true; 7]);
        assert_eq!(
            ["target/old.o", "run.log", "out/by-check", "README.md.bak"]
                .map(|path| project.has(path)),
            [false; 4]
        );
        assert_eq!(
            project.read(&format!(
                "{}/run.log",
                text(&project.ok("turn diff --turn-id t1")["kept_in"])
            )),
            "x\n"
        );

        project.ok("turn undo --turn-id t1 --as-owner");
        assert!(project.has("target/new.o") && !project.has("out/seen"));
    });
}

#[test]
fn a_check_or_a_poll_outside_a_turn_leaves_only_build_output() {
    in_each_workspace(|project| {
        project.write(".gitignore", "dist\n");
        let careless = "'rm README.md; mkdir -p dist; echo x >> dist/runs'";
        project.add_todo(&format!("--validation-command {careless}"));
        project.ok(&format!(
            "todo monitor --todo-id todo-1 --handle ci --poll-command {careless}"
        ));
        assert_eq!(project.ok("quota should-run")["should_run"], true);
        project.ok("todo complete --todo-id todo-1");
        assert_eq!(
            (project.read("README.md"), project.read("dist/runs")),
            ("hello\n".into(), "x\nx\n".into())
        );
    });
}

#[test]
fn a_change_to_a_large_ignored_folder_fails_a_turn_in_a_copy() {
    let project = project_refusing(Some("namespaces"));
    project.write(".gitignore", "data/\n");
    fs::File::create(project.write("data/huge", ""))
        .unwrap()
        .set_len(65 << 20)
        .unwrap();
    project.work(
        "validated_completion",
        "t1",
        "test -L data; test -s data/huge",
    );
    says(
        &project.work("repair_required", "t2", "touch data/more")["summary"],
        "data (too large",
    );
}

#[test]
fn of_two_edits_to_one_file_the_second_is_a_conflict_and_neither_is_lost() {
    for (first, second, kept) in [
        (
            "echo one >> out/old.txt",
            "echo two >> out/old.txt",
            "old\none\ntwo\n",
        ),
        (
            "rm out/old.txt",
            "touch out/old.txt; cat out/old.txt > out/t; echo two >> out/t; mv out/t out/old.txt",
            "two\n",
        ),
    ] {
        in_each_workspace(|project| {
            (0..3).for_each(|_| drop(project.add_todo(PASSES)));
            let slow = project.linger("slow", "--todo-id todo-1 --agent-id a1", second);
            let careless =
                project.linger("careless", "--todo-id todo-2 --agent-id a2", "rm README.md");
            project.ends_in(
                "validated_completion",
                &format!("turn run --agent-id a3 {}", script(first)),
            );
            assert_eq!(
                project.let_go("careless", careless)["turn"]["result_kind"],
                "repair_required"
            );
            let turn = project.let_go("slow", slow)["turn"].take();
            assert_eq!(
                (text(&turn["result_kind"]), project.spent()),
                ("conflict", 1),
                "{turn}"
            );
            says(&project.ok("turn diff --turn-id slow")["patch"], "+two");
            project.ends_in(
                "validated_completion",
                &format!("turn run --todo-id todo-1 {}", script(second)),
            );
            assert_eq!(project.read("out/old.txt"), kept);
        });
    }
}

#[test]
fn an_edit_during_the_validation_is_a_conflict_too() {
    let project = project_refusing(None);
    let host = project.start(&project.turn_line(
        "t1",
        "echo agent > out/old.txt; touch out/other",
        "touch $OUTSIDE/checking; until [ -e $OUTSIDE/go ]; do sleep 0.05; done",
    ));
    eventually("the check began", || project.has("../checking"));
    project.shell("echo owner > out/old.txt; touch ../go");
    assert_eq!(answer(host)["turn"]["result_kind"], "conflict");
    assert_eq!(
        (
            project.read("out/old.txt").as_str(),
            project.has("out/other"),
            project.status_of("todo-1").as_str()
        ),
        ("owner\n", false, "open")
    );
}

#[test]
fn parallel_turns_that_add_to_one_new_folder_all_succeed() {
    in_each_workspace(|project| {
        let lines: Vec<_> = (0..6)
            .map(|n| {
                project.turn_line(
                    &format!("t{n}"),
                    &format!("mkdir -p out/new; echo {n} > out/new/{n}; echo same > out/same"),
                    "true",
                )
            })
            .collect();
        together(6, |n| project.ends_in("validated_completion", &lines[n]));
        assert_eq!(project.shell("cat out/new/*"), "0\n1\n2\n3\n4\n5\n");
    });
}

#[test]
fn only_the_change_sets_of_finished_todos_are_pruned() {
    let project = project_refusing(None);
    project.at(0, &project.turn_line("done", "touch out/a", "true"));
    project.at(0, &project.turn_line("failed", "touch out/b", "false"));
    project.at(
        13 * 1_440,
        &project.turn_line("later", "touch out/c", "true"),
    );
    project.ok("turn diff --turn-id done");
    project.at(15 * 1_440, &project.turn_line("last", "true", "true"));
    says(
        &project.refused("turn undo --turn-id done --as-owner", "not_found")["hint"],
        "14 days",
    );
    for kept in ["failed", "later"] {
        assert_eq!(
            items(&project.ok(&format!("turn diff --turn-id {kept}"))["files"]).len(),
            1
        );
    }
}

#[test]
fn a_patch_cannot_steer_the_terminal() {
    let project = project_refusing(None);
    project.work(
        "validated_completion",
        "t1",
        r#"printf 'a\033[2Jb\r\n' > "out/$(printf 'x\033y')""#,
    );
    let shown = project.shown("turn diff --turn-id t1");
    assert!(
        shown.contains("+a<U+001B>[2Jb\r\n")
            && shown.contains(r#""b/out/x\033y""#)
            && !shown.contains('\x1b'),
        "{shown}"
    );
}

#[test]
fn a_rule_for_dotfiles_makes_no_folder_a_build_folder() {
    in_each_workspace(|project| {
        project.write(".gitignore", ".*\n");
        project.write("tools/build/draft.sh", "mine\n");
        project.work("repair_required", "t1", "rm tools/build/draft.sh");
        assert!(project.has("tools/build/draft.sh"));
    });
}

#[test]
fn a_check_sees_a_build_folder_that_was_made_afresh() {
    in_each_workspace(|project| {
        project.write(".gitignore", "target/\n");
        project.write("target/app", "old\n");
        project.write("target/deep/stale", "");
        let (body, check) = (
            "rm -r target; mkdir target; echo new > target/app",
            "grep new target/app && ! test -e target/deep",
        );
        project.ends_in(
            "validated_completion",
            &project.turn_line("t1", body, check),
        );
        project.shell(check);
    });
}

#[test]
fn moving_a_folder_that_holds_a_build_folder_leaves_no_link() {
    in_each_workspace(|project| {
        project.write(".gitignore", "node_modules/\n");
        project.write("out/web/page", "");
        project.write("out/web/node_modules/lib", "");
        project.work("validated_completion", "t1", "mv out/web out/app");
        assert!(
            project.has("out/app/page") && !project.root.join("out/app/node_modules").is_symlink()
        );
    });
}
