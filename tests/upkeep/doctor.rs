//! `doctor` finds each fault, and doing what its hint says mends it.

use super::*;

/// The failed checks, which must all be of this part.
#[track_caller]
fn failures(project: &Project, name: &str) -> Vec<Value> {
    let reply = project.refused("doctor", "check_failed");
    let failed = reply["checks"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|check| check["status"] == "failed");
    failed
        .inspect(|check| assert_eq!(check["name"], name, "{reply}"))
        .cloned()
        .collect()
}

/// Runs, in a shell, each whole command that a hint quotes.
#[track_caller]
fn follow(project: &Project, check: &Value) {
    let quoted = text(&check["hint"]).split('`').skip(1).step_by(2);
    let commands: Vec<&str> = quoted
        .filter(|line| line.starts_with("loopx ") || line.starts_with("rm "))
        .collect();
    assert!(!commands.is_empty(), "{check}");
    for line in commands {
        let line = line
            .strip_prefix("loopx")
            .map_or(line.into(), |rest| format!("\"$LOOPX\" --as-owner{rest}"));
        let output = project.program("sh").args(["-c", &line]).output().unwrap();
        assert!(
            output.status.success(),
            "{line}: {}",
            String::from_utf8_lossy(&output.stderr)
        );
    }
}

#[track_caller]
fn mend(project: &Project, name: &str, saying: &str) {
    for check in failures(project, name) {
        assert!(text(&check["message"]).contains(saying), "{check}");
        follow(project, &check);
    }
    project.ok("doctor");
}

fn statuses(reply: &Value) -> Vec<String> {
    let line = |check: &Value| format!("{} {}", text(&check["name"]), text(&check["status"]));
    reply["checks"]
        .as_array()
        .unwrap()
        .iter()
        .map(line)
        .collect()
}

#[test]
fn a_sound_project_passes_and_a_fresh_clone_gets_no_files() {
    let project = Project::with(PLAIN);
    let in_project = || {
        let mut files = project.files();
        files.retain(|path, _| path.starts_with(&project.root));
        files
    };
    let before = in_project();
    let parts = [
        "cache",
        "registry",
        "store",
        "authority",
        "content",
        "pins",
        "providers",
        "projections",
        "turns",
        "writes",
        "backup",
    ];
    let mut seen = statuses(&project.ok("doctor"));
    // It warns on a system without overlays.
    assert!(seen.remove(7).starts_with("isolation"));
    assert_eq!(seen, parts.map(|part| format!("{part} ok")));
    assert_eq!(in_project(), before);
    mend(&Project::empty(), "registry", "there is no");
}

#[test]
fn a_broken_part_hides_only_those_that_need_it() {
    let project = Project::with(PLAIN);
    project.add_todo("");
    project.set_registry("gaols: []\n");
    let seen = statuses(&project.refused("doctor", "check_failed")).join(", ");
    assert!(
        seen.contains(
            "store ok, authority skipped, content ok, pins skipped, providers skipped, isolation skipped, projections ok"
        ),
        "{seen}"
    );

    project.write(STORE, "not a database, ".repeat(500));
    project.write(".loopx/state.db-wal", "");
    let seen = statuses(&project.refused("doctor", "check_failed")).join(", ");
    assert!(
        seen.starts_with("cache ok, registry failed, store failed")
            && seen.ends_with("writes skipped, backup skipped"),
        "{seen}"
    );
    let shown = project.shown("doctor");
    assert!(
        shown.contains("`goals`") && shown.contains("state import --file"),
        "{shown}"
    );
}

#[test]
fn a_damaged_store_with_no_backup_gives_its_rows_back() {
    let project = Project::with_pack();
    project.put("first");
    project.edit_store(|bytes| {
        bytes
            .iter_mut()
            .rev()
            .take(8_192)
            .for_each(|byte| *byte = 0xff)
    });
    let ledger = project.read(NOTES);
    assert!(text(&failures(&project, "store")[0]["hint"]).contains("move `.loopx/state.db*` away"));
    project.refused("state export --file useless.backup", "store_failed");
    assert!(
        project
            .program("sh")
            .args(["-c", "mkdir away; mv .loopx/state.db* away"])
            .status()
            .unwrap()
            .success()
    );
    project.ok("init");
    mend(&project, "projections", "never seen");
    assert_eq!(
        (
            project.read(NOTES),
            &project.ok("state list")["ledgers"][0]["row_count"]
        ),
        (ledger, &json!(1))
    );
}

#[test]
fn kept_content_that_was_changed_is_named() {
    let project = Project::with(PLAIN);
    project.add_todo("--validation-command true");
    project.ok("doctor");
    let name = digest::of_bytes(PLAIN);
    project.write(&format!(".loopx/local/content/{name}"), "other bytes");
    mend(&project, "content", &name);
}

#[test]
fn kept_content_is_missed_for_as_long_as_something_needs_it() {
    let project = Project::with(PLAIN);
    let name =
        project.ok("todo add --text Work --validation-command true")["todo"]["validation"]["check"]
            ["command"]
            .take();
    fs::remove_file(project.root.join(".loopx/local/content").join(text(&name))).unwrap();
    assert!(text(&failures(&project, "content")[0]["message"]).starts_with("todo-1 needs"));
    project.ok("todo supersede --todo-id todo-1");
    project.ok("doctor");
}

#[test]
fn a_ledger_edit_that_keeps_size_and_time_is_found() {
    let project = Project::with_pack();
    project.put("first");
    let path = project.root.join(NOTES);
    let written = path.metadata().unwrap().modified().unwrap();
    project.write(NOTES, project.read(NOTES).replace("first", "worst"));
    fs::File::options()
        .write(true)
        .open(path)
        .unwrap()
        .set_modified(written)
        .unwrap();
    mend(&project, "projections", "changes made outside loopx");
    assert!(project.read(NOTES).contains("first"));
}

#[test]
fn a_missing_or_changed_component_is_added_again() {
    let project = Project::with_pack();
    let kept = fs::read_dir(project.root.join(".loopx/packs"))
        .unwrap()
        .next()
        .unwrap()
        .unwrap()
        .path();
    fs::write(&kept, "other bytes").unwrap();
    mend(&project, "pins", "is pinned to");
    fs::remove_file(kept).unwrap();
    fs::remove_file(project.root.join("my pack.wasm")).unwrap();
    assert!(text(&failures(&project, "pins")[0]["message"]).contains("not on this machine"));
}

#[test]
fn a_provider_that_a_pack_needs_must_be_ready_and_another_only_warns() {
    let project = Project::with_pack();
    project.set_registry(
        &(project.registry().replace(">> launched", ">> other")
            + "executors: {idle: {command: [sh]}}\n"),
    );
    mend(&project, "providers", "its entry changed");
    project.ok("provider disable jobs --as-owner");
    mend(&project, "providers", "has not enabled");
    assert!(statuses(&project.ok("doctor")).contains(&"providers warning".into()));
}

#[test]
fn a_damaged_or_shared_cache_is_reported() {
    let project = Project::with(PLAIN);
    let entry = format!("my cache/loopx/{}.xxh3", digest::of_bytes("a key"));
    let entry = project.write(&entry, "bytes without their checksum");
    let doctor = || {
        reply(
            &project
                .command("doctor")
                .env("XDG_CACHE_HOME", project.root.join("my cache"))
                .output()
                .unwrap(),
        )
    };
    let chmod = |mode| {
        assert!(
            project
                .program("chmod")
                .args([mode, "my cache/loopx"])
                .status()
                .unwrap()
                .success()
        )
    };
    chmod("700");
    follow(&project, &doctor()["checks"][0]);
    assert!(!entry.exists() && doctor()["ok"] == true);
    chmod("777");
    assert!(text(&doctor()["checks"][0]["message"]).contains("other users can write"));
}

#[test]
fn projections_are_rebuilt_and_what_was_changed_is_named() {
    let project = Project::with_pack();
    project.put("first");
    project.add_todo("");
    let (page, ledger) = (".loopx/goals/g/ACTIVE_GOAL_STATE.md", project.read(NOTES));
    [NOTES, page]
        .iter()
        .for_each(|path| fs::remove_file(project.root.join(path)).unwrap());
    project.ok("doctor");
    assert!(project.read(NOTES) == ledger && project.read(page).contains("Write the report"));

    [NOTES, page]
        .iter()
        .for_each(|path| drop(project.write(path, "edited\n")));
    assert_eq!(failures(&project, "projections").len(), 2);
    assert_eq!(project.read(&format!("{NOTES}.changed-1")), "edited\n");
    mend(&project, "projections", "changes made outside loopx");

    let stray = project.write(".loopx/domain-state/g/gone/rows.jsonl", "{}\n");
    assert!(text(&failures(&project, "projections")[0]["hint"]).starts_with("No pack here"));
    assert!(stray.exists());
}

#[test]
fn a_projection_that_was_killed_and_then_overtaken_is_no_edit() {
    let project = Project::with_pack();
    project.put("first");
    project.crash(
        "projection",
        "misbehaving put --goal-id g --key first --value second",
    );
    // The file was written, and the store never learnt of it.
    project.write(NOTES, project.read(NOTES).replace("\"v\"", "\"second\""));
    project.ok("misbehaving put --goal-id g --key first --value third");
    project.ok("doctor");
    assert_eq!(project.rows("misbehaving", "notes")[0]["value"], "third");
}

#[test]
fn a_stopped_turn_is_resumed_even_if_its_goal_was_taken_out() {
    let project = Project::with(PLAIN);
    for registry in [PLAIN.to_owned(), PLAIN.replace("id: g", "id: other")] {
        project.add_todo("--validation-command true");
        project.crash("durable_writeback", "turn run -- true");
        project.set_registry(&registry);
        mend(&project, "turns", "stopped without finishing quota_spend");
    }
    assert_eq!(
        project.ok("quota status --goal-id g")["quota"]["spent_slots"],
        2
    );
}

#[test]
fn a_write_that_was_cut_off_is_finished_and_one_in_doubt_is_resolved() {
    for in_doubt in [false, true] {
        let project = Project::with_pack();
        project.approve_launch();
        project.crash("before_receipt", "turn run");
        if in_doubt {
            project.set_registry(
                &project
                    .registry()
                    .replace("kind: process", "kind: process\n    max_mib: 1"),
            );
            project.install("jobs");
            project.ok("job poll");
        }
        let checks = project.refused("doctor", "check_failed")["checks"].take();
        let [.., turn, write, _backup] = checks.as_array().unwrap().as_slice() else {
            panic!("{checks}")
        };
        assert!(
            text(&write["message"]).ends_with(if in_doubt { "have happened" } else { "cut off" }),
            "{write}"
        );
        follow(&project, write);
        follow(&project, turn);
        project.ok("doctor");
        assert_eq!(project.launches(), 1);
    }
}

#[test]
fn a_stopped_conversation_is_finished_from_its_saved_output_even_after_a_restore() {
    let project = Project::with(&format!(
        "{PLAIN}executors: {{chat: {{command: [sh, -c, 'echo once | tee -a heard']}}}}\n"
    ));
    project.install("chat");
    project.ok("conversation add --conversation-id c --thread-id t --executor chat --as-owner");
    project.ok("conversation say --conversation-id c --text Hello --as-owner");
    project.crash(
        "conversation_publish",
        "conversation run --conversation-id c",
    );
    project.ok("state export --file b.backup");
    fs::remove_dir_all(project.root.join(".loopx")).unwrap();
    project.ok("state import --file b.backup --as-owner");
    mend(&project, "turns", "stopped in the middle of message-1");
    let shown = project.ok("conversation show --conversation-id c --as-owner");
    assert_eq!(
        (
            text(&shown["messages"][0]["reply"]),
            project.read("heard").as_str()
        ),
        ("once", "once\n")
    );
}
