//! Links, modes, special files and unusual paths: each is applied rightly, or refused whole.

use std::os::unix::fs::MetadataExt;

use super::*;

/// Checks that a script leaves the project as it leaves a plain folder, and that an undo reverts
/// it.
#[track_caller]
pub(super) fn assert_applies_like_plain_folder(project: &Project, setup: &str, bodies: &[&str]) {
    let plain = project_refusing(None);
    [project, &plain]
        .iter()
        .for_each(|it| drop(it.shell(setup)));
    let before = project.files();
    let todo = project.add_todo(PASSES);
    // All but the last fail, so that each starts from the work of the one before.
    for (index, body) in bodies.iter().enumerate() {
        plain.shell(body);
        let (id, kind, end) = if index + 1 == bodies.len() {
            ("last".into(), "validated_completion", 0)
        } else {
            (format!("t{index}"), "host_failure", 1)
        };
        assert_eq!(project.files(), before);
        project.ends_in(
            kind,
            &format!(
                "turn run --todo-id {todo} --turn-id {id} -- sh -ec {}",
                quote(&format!("{body}\nexit {end}"))
            ),
        );
    }
    assert_eq!(project.files(), plain.files(), "{setup}\n{bodies:?}");
    if project.files() != before {
        project.ok("turn undo --turn-id last --as-owner");
        assert_eq!(project.files(), before, "{setup}\n{bodies:?}");
    }
}

#[test]
fn each_kind_of_entry_is_applied_and_undone() {
    let setup = "mkdir -p out/folder/deep out/empty out/moved; echo a > out/folder/deep/a; echo b > out/moved/b; ln -s folder out/link; ln -s folder out/link2; echo f > out/file";
    let body = r#"
        cd out; rm -r folder; echo now a file > folder
        rm file; mkdir -p file/inner; echo x > file/inner/x
        rm link; mkdir link; echo y > link/deep
        rmdir empty; mkdir new-empty; mv moved elsewhere
        chmod 755 old.txt; mkdir locked; echo z > locked/z; chmod 400 locked/z; chmod 500 locked
        ln -s /etc/passwd away; ln -s ../README.md up; ln -s nowhere broken; ln -sfn file link2
        echo odd > "$(printf 'caf\351')"; echo odd > 'a, b: 我 %41'"#;
    for bodies in [&[body][..], &[body, "true"]] {
        in_each_workspace(|project| assert_applies_like_plain_folder(&project, setup, bodies));
    }
}

#[test]
fn a_link_is_no_way_out_of_the_scope() {
    in_each_workspace(|project| {
        project.shell(r#"ln -s ../README.md out/found; ln -s "$PWD" out/absolute; ln -s "../../${PWD##*/}" out/around"#);
        let before = project.files();
        for (id, body) in [
            ("t1", "echo x > out/found"),
            ("t2", "echo x > out/absolute/README.md"),
            ("t3", "ln -s .. out/made; rm out/made/README.md"),
            ("t4", "echo x > out/around/README.md"),
        ] {
            says(
                &project.work("repair_required", id, body)["summary"],
                "README.md",
            );
        }
        assert_eq!(project.files(), before);
    });
}

#[test]
fn work_is_not_applied_through_a_link_that_has_replaced_its_folder() {
    in_each_workspace(|project| {
        project.shell("mkdir out/sub ../elsewhere");
        project.ends_in(
            "validation_failed",
            &project.turn_line("t1", "echo x > out/sub/file", "false"),
        );
        project.shell("rmdir out/sub; ln -s ../../elsewhere out/sub");
        project.refused("turn apply --turn-id t1 --as-owner", "conflict");
        assert!(!project.has("../elsewhere/file"));
    });
}

#[test]
fn hard_links_stay_among_new_files_and_never_change_an_old_one() {
    in_each_workspace(|project| {
        project.shell("ln README.md out/twin");
        project.work(
            "validated_completion",
            "t1",
            "echo more >> out/twin; echo a > out/a; ln out/a out/b",
        );
        let inode = |path: &str| project.root.join(path).metadata().unwrap().ino();
        assert_eq!(
            (project.read("README.md").as_str(), inode("out/a")),
            ("hello\n", inode("out/b"))
        );
    });
}

#[test]
fn a_new_fifo_is_refused_whole_and_an_old_one_hangs_nothing() {
    in_each_workspace(|project| {
        project.shell("mkfifo out/pipe .gitignore");
        says(
            &project.work("repair_required", "t1", "touch out/a; mkfifo out/new")["summary"],
            "out/new (a FIFO",
        );
        project.ok("turn diff --turn-id t1");
        assert!(!project.has("out/a"));
        project.work("validated_completion", "t2", "touch out/a");
        assert!(project.has("out/pipe"));
    });
}

#[test]
fn the_projects_path_may_have_any_character() {
    in_each_workspace(|mut project| {
        let odd = project.root.with_file_name("a,b:c \\ \"项目\" %2c");
        fs::rename(&project.root, &odd).unwrap();
        project.root = odd;
        let turn = project.work("validated_completion", "t1", r#"loopx todo list > out/a; echo "{\"result_kind\": \"validated_completion\", \"evidence\": \"out/a\"}""#);
        assert_eq!(
            turn["changes"]["workspace"] == "overlay",
            *HAS_OVERLAY && project.refuse.is_none()
        );
        assert!(project.read("out/a").contains("todo-1"));
    });
}

/// Runs a script as root of a new user namespace, with a small file system mounted at `folder`.
fn with_small_disk(project: &Project, folder: &str, body: &str) -> String {
    let body = format!("mkdir -p {folder}; mount -t tmpfs -o size=64k small {folder}; {body}");
    project.shell(&format!(
        "unshare --map-root-user --mount sh -ec {}",
        quote(&body)
    ))
}

#[test]
#[ignore = "needs unshare and user namespaces"]
fn a_mount_inside_the_project_is_read_written_and_restored() {
    let project = project_refusing(None);
    let line = project.turn_line(
        "t1",
        "cat out/disk/a > out/seen; echo new > out/disk/a",
        "true",
    );
    let body = format!(
        "echo old > out/disk/a; $LOOPX {line} >&2; cat out/seen out/disk/a; $LOOPX turn undo --turn-id t1 --as-owner >&2; cat out/disk/a"
    );
    assert_eq!(
        with_small_disk(&project, "out/disk", &body),
        "old\nnew\nold\n"
    );
}

#[test]
#[ignore = "needs unshare and user namespaces"]
fn a_disk_that_fills_while_applying_leaves_the_project_as_it_was() {
    let project = project_refusing(None);
    let line = project.turn_line(
        "t1",
        "echo new > out/a; rm out/old.txt; head -c 1000000 /dev/zero > out/disk/large",
        "true",
    );
    let said = with_small_disk(
        &project,
        "out/disk",
        &format!("$LOOPX {line} 2>&1 || true; echo left: $(ls -A out out/disk)"),
    );
    assert!(
        said.contains("host_failure: nothing was applied") && said.contains("Free some disk space"),
        "{said}"
    );
    assert!(
        said.ends_with("left: out: disk old.txt out/disk:\n"),
        "{said}"
    );
    assert_eq!(
        (project.status_of("todo-1").as_str(), project.slots()),
        ("open", (0, 0))
    );
    project.ends_in("validated_completion", "turn run -- true");
    assert_eq!(project.read("out/disk/large").len(), 1_000_000);
}
