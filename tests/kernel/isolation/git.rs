//! Turns in a git repository.

use super::*;

fn commit_all(project: &Project) {
    project.write(".loopx/.gitignore", "*\n!.gitignore\n!registry.yaml\n");
    ["init -q", "add -A", "commit -qm start"]
        .iter()
        .for_each(|line| project.git(line));
}

#[test]
#[ignore = "needs git"]
fn a_careless_git_command_reaches_neither_the_history_nor_the_files() {
    in_each_workspace(|project| {
        commit_all(&project);
        let head = project.shell("git rev-parse HEAD");
        let body = "echo x > out/a; git add -A; git -c user.name=a -c user.email=a@example.org commit -qm mine; git stash; git clean -fdx || true";
        assert_eq!(
            project.work("validated_completion", "t1", body)["changes"]["not_applied"][0],
            ".git"
        );
        project.work("validated_completion", "t2", "rm -rf .git");
        assert_eq!(
            project.shell("git rev-parse HEAD; git fsck; git status --short"),
            head + "?? out/a\n"
        );
    });
}

#[test]
#[ignore = "needs git"]
fn each_applied_change_set_is_one_commit_that_takes_nothing_else() {
    in_each_workspace(|project| {
        project.set_registry(&format!("{PLAIN}    commit: true\n"));
        project.write(".gitignore", "*.log\n");
        commit_all(&project);
        project.shell("echo staged >> README.md; git add README.md; printf '#!/bin/sh\ntouch hooked' > .git/hooks/reference-transaction; chmod +x .git/hooks/*");
        let body = r#"rm out/old.txt; mkdir out/old.txt; echo x > 'out/old.txt/[a] *'; touch out/run.log; echo '{"result_kind": "validated_completion", "summary": "--amend it"}'"#;
        project.crash("files_moved", &project.turn_line("t1", body, "true"));
        project.ends_in("validated_completion", "turn resume --turn-id t1");
        assert_eq!(
            project.shell(
                "git log --format=%s; git show --format=%b --name-status; git status --short"
            ),
            "Write the report\nstart\n--amend it\n\nLoopx-Todo: todo-1\nLoopx-Turn: t1\n\n\nD\tout/old.txt\nA\tout/old.txt/[a] *\nM  README.md\n"
        );

        project.ok("turn undo --turn-id t1 --as-owner");
        assert_eq!(
            project.shell("git log -1 --format=%s; git diff HEAD~2 HEAD; git status --short"),
            "Undo: Write the report\nM  README.md\n"
        );
        let turn = project.work("validated_completion", "t2", "touch out/b");
        assert_eq!(
            text(&turn["changes"]["commit"]),
            project.shell("git rev-parse HEAD").trim()
        );
    });
}

#[test]
#[ignore = "needs git"]
fn the_patch_is_one_that_git_applies() {
    let project = project_refusing(None);
    project.shell(
        r"printf 'a\r\nb\rc\r\n' > out/crlf; printf 'no end' > 'out/with space'; echo x > out/swap",
    );
    commit_all(&project);
    let body = r"printf 'z\r\n' >> out/crlf; printf ' still' >> 'out/with space'; chmod +x out/old.txt; ln -sf crlf out/swap; touch out/empty 'out/我'";
    project.work("validated_completion", "t1", body);
    let applied = project.shell("git add -A; git write-tree; git reset -q --hard");
    project.write(
        "../patch",
        text(&project.ok("turn diff --turn-id t1")["patch"]),
    );
    assert_eq!(
        project.shell("git apply ../patch; git add -A; git write-tree"),
        applied
    );
}

#[test]
#[ignore = "needs git"]
fn a_tracked_file_is_watched_and_the_same_bytes_are_no_change() {
    in_each_workspace(|project| {
        project.write(".gitignore", "*.cfg\nbuild/\n");
        project.write("app.cfg", "safe\n");
        project.write("build/make.sh", "safe\n");
        ["init -q", "add -f app.cfg build"]
            .iter()
            .for_each(|line| project.git(line));
        says(
            &project.work("repair_required", "t1", "echo unsafe > app.cfg")["summary"],
            "app.cfg",
        );
        says(
            &project.work("repair_required", "t2", "rm -r build")["summary"],
            "build/make.sh",
        );
        assert_eq!(
            project.work(
                "validated_completion",
                "t3",
                "rm README.md; echo hello > README.md"
            )["changes"]["path_count"],
            0
        );
    });
}

#[test]
#[ignore = "needs git"]
fn a_worktree_shares_the_state_and_has_its_own_files() {
    in_each_workspace(|mut project| {
        project.set_registry(&format!("{PLAIN}    commit: true\n"));
        commit_all(&project);
        project.git("worktree add -q ../side -b side");
        let (main, side) = (project.root.clone(), project.root.with_file_name("side"));
        let line = project.turn_line(
            "t1",
            "git status > /dev/null; git branch stray || true; loopx todo list > out/here",
            "test -s out/here",
        );
        project.root = side.join("out");
        project.crash("typed_result", &line);
        project.root = main;
        project.ends_in("validated_completion", "turn resume --turn-id t1");
        assert!(
            project.read("../side/out/here").contains("todo-1")
                && !project.has("out/here")
                && !project.has("../side/.loopx/state.db")
        );
        assert_eq!(
            project.shell(
                "git log -1 --format=%s side; git log -1 --format=%s; git branch --list stray"
            ),
            "Write the report\nstart\n"
        );
        project.ok("turn undo --turn-id t1 --as-owner");
        assert!(!project.has("../side/out/here"));
    });
}

#[test]
#[ignore = "needs git"]
fn a_submodules_files_are_applied_and_its_repository_is_left_alone() {
    in_each_workspace(|project| {
        project.set_registry(&format!("{PLAIN}    commit: true\n"));
        project.shell("git init -q ../lib; echo a > ../lib/a");
        [
            "-C ../lib add a",
            "-C ../lib commit -qm lib",
            "init -q",
            "-c protocol.file.allow=always submodule add -q ../lib out/lib",
        ]
        .iter()
        .for_each(|line| project.git(line));
        commit_all(&project);
        let reply =
            project.ok(&project.turn_line("t1", "cd out/lib; echo b >> a; git add a", "true"));
        says(&reply["warnings"], "out/lib");
        assert_eq!(
            project.shell("git -C out/lib status --short; git ls-files out/lib"),
            " M a\nout/lib\n"
        );
    });
}

#[test]
#[ignore = "needs git"]
fn a_commit_takes_only_the_turns_lines_of_a_file_that_the_owner_is_editing() {
    let project = project_refusing(None);
    project.set_registry(&format!("{PLAIN}    commit: true\n"));
    project.shell("seq 9 | tee out/far > out/near");
    commit_all(&project);
    project.shell("sed -i s/1/staged/ out/far out/near; git add out; sed -i s/5/unstaged/ out/far");
    let line = project.turn_line(
        "t1",
        "sed -i s/9/turn/ out/far; sed -i s/staged/turn/ out/near",
        "true",
    );
    says(
        &project.ok(&line)["warnings"],
        "out/near were not committed",
    );
    let added = |revisions: &str| {
        project.shell(&format!("git diff {revisions} -- out/far | grep '^+[a-z]'"))
    };
    assert_eq!(
        ["HEAD~ HEAD", "--cached", ""].map(added),
        ["+turn\n", "+staged\n", "+unstaged\n"]
    );

    project.ok("turn undo --turn-id t1 --as-owner");
    assert_eq!(project.shell("git diff HEAD~2 HEAD"), "");
}

#[test]
#[ignore = "needs git"]
fn what_the_owner_moves_or_edits_during_a_turn_is_a_conflict() {
    for (turns, owners) in [
        (
            "sed -i s/old/new/ out/old.txt",
            "git mv out/old.txt out/renamed",
        ),
        ("echo more >> out/a/f", "mv out/a out/gone; mv out/b out/a"),
        (
            "cp README.md $OUTSIDE/same; cat $OUTSIDE/same > README.md",
            "echo mine >> README.md",
        ),
    ] {
        in_each_workspace(|project| {
            project.write("out/a/f", "a\n");
            project.write("out/b/f", "b\n");
            commit_all(&project);
            project.add_todo(PASSES);
            let turn = project.linger("t1", "", turns);
            project.shell(owners);
            let before = project.files();
            assert_eq!(
                project.let_go("t1", turn)["turn"]["result_kind"],
                "conflict",
                "{owners}"
            );
            assert_eq!(project.files(), before);
        });
    }
}

#[test]
#[ignore = "needs git"]
fn git_can_be_read_in_an_overlay_of_a_repositorys_subfolder() {
    let project = project_refusing(None);
    project.git("init -q ..");
    project.git("add README.md");
    if *HAS_OVERLAY {
        project.work(
            "validated_completion",
            "t1",
            "git ls-files | grep README.md",
        );
    }
}
