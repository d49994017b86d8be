//! `state export` and `state import` of a whole project.

use super::*;

const RESTORE: &str = "state import --file b.backup --as-owner";

/// What a user can see of the state.
fn state(project: &Project) -> (Vec<Value>, String, String) {
    let listings = [
        "todo list",
        "gate list",
        "turn list",
        "job list",
        "state list",
    ]
    .map(|line| project.ok(line));
    (listings.into(), project.read(NOTES), project.registry())
}

fn copy_backup(from: &Project, to: &Project) {
    fs::copy(from.root.join("b.backup"), to.root.join("b.backup")).unwrap();
}

/// A backup with a true checksum.
fn archive(files: &[(&str, &[u8])]) -> Vec<u8> {
    let mut bytes = b"loopx-backup 1\n".to_vec();
    for (name, content) in files {
        bytes.extend([format!("{} {name}\n", content.len()).as_bytes(), content].concat());
    }
    let end = format!("end {}\n", digest::of_bytes(&bytes));
    [bytes, end.into()].concat()
}

fn replaced(bytes: &[u8], old: &str, new: &str) -> Vec<u8> {
    let mut changed = bytes.to_vec();
    for at in (0..bytes.len()).filter(|at| bytes[*at..].starts_with(old.as_bytes())) {
        changed[at..at + new.len()].copy_from_slice(new.as_bytes());
    }
    changed
}

#[test]
fn a_project_moves_to_an_empty_folder_with_its_unfinished_work_and_without_consent() {
    let (project, elsewhere) = (Project::with_pack(), Project::empty());
    project.put("first");
    project.approve_launch();
    project.crash("before_receipt", "turn run");
    project.launches();
    project.write(".loopx/local/providers/jobs.log", "raw words");
    let exported = project.ok("state export --file b.backup");
    project.refused("state export --file b.backup", "conflict");
    assert!(
        !String::from_utf8_lossy(&fs::read(project.root.join("b.backup")).unwrap())
            .contains("raw words")
    );

    copy_backup(&project, &elsewhere);
    let before = elsewhere.files();
    elsewhere.refused("state import --file b.backup", "owner_only");
    elsewhere.refused("state import --file b.backup --agent-id a1", "owner_only");
    assert_eq!(elsewhere.files(), before);
    let restored = elsewhere.ok(RESTORE);
    assert_eq!(
        (&restored["store_id"], &restored["replaced"]),
        (&exported["store_id"], &Value::Null)
    );
    let outside: Vec<PathBuf> = elsewhere
        .files()
        .into_keys()
        .filter(|path| !path.starts_with(elsewhere.root.join(".loopx")))
        .filter(|path| !path.starts_with(elsewhere.home.path().join("state")))
        .collect();
    assert_eq!(outside, [elsewhere.root.join("b.backup")]);
    assert_eq!(state(&elsewhere), state(&project));
    assert_eq!(
        elsewhere.ok("provider list")["providers"][0]["state"],
        "declared"
    );

    // The provider's record came along, so the job is found and not started again.
    elsewhere.install("jobs");
    elsewhere.ok("turn resume");
    assert_eq!(elsewhere.ok("job list")["jobs"][0]["state"], "done");
    assert_eq!(
        (elsewhere.read("launched"), elsewhere.spent()),
        (String::new(), 1)
    );
    elsewhere.ok("doctor");
}

#[test]
fn an_unfinished_turn_keeps_its_executors_work_and_its_validation_command() {
    let project = Project::with(PLAIN);
    let todo = project.add_todo("--validation-command 'test -f out/report'");
    project.crash(
        "host_execute",
        "turn run -- sh -c 'mkdir out; echo once >> out/report'",
    );
    project.ok("state export --file ../b.backup");
    fs::remove_dir_all(project.root.join(".loopx")).unwrap();
    project.ok("state import --file ../b.backup --as-owner");
    project.ok("turn resume");
    assert_eq!(
        (
            text(&project.todo(&todo)["status"]),
            project.read("out/report").as_str()
        ),
        ("done", "once\n")
    );
}

#[test]
fn going_back_keeps_the_present_aside_and_repeats_no_job_that_this_machine_knows() {
    let project = Project::with_pack();
    project.approve_launch();
    project.ok("state export --file b.backup");
    let earlier = state(&project);
    project.ok("turn run");
    project.put("later");
    assert_eq!(project.add_todo(""), "todo-2");
    project.set_registry(&(project.registry() + "# A later thought.\n"));
    let later = state(&project);

    assert_eq!(project.ok(RESTORE)["replaced"], ".loopx/replaced-1");
    let (listings, notes, registry) = state(&project);
    assert_eq!(
        (&listings[0], notes, registry),
        (&earlier.0[0], earlier.1, earlier.2)
    );
    assert_eq!(listings[1]["gates"][0]["grant"]["used"], 1);
    project.ok("turn run");
    assert_eq!(
        project.ok("job list")["jobs"][0]["effect_ref"],
        later.0[3]["jobs"][0]["effect_ref"]
    );
    assert_eq!(
        (project.launches(), project.add_todo("").as_str()),
        (1, "todo-3")
    );

    assert_eq!(
        project.ok("state import --file .loopx/replaced-1 --as-owner")["replaced"],
        ".loopx/replaced-2"
    );
    assert_eq!(state(&project), later);
    project.ok("doctor");
}

#[test]
fn a_backup_mends_a_damaged_store_and_a_broken_registry() {
    let project = Project::with(PLAIN);
    project.add_todo("");
    project.ok("state export --file b.backup");
    let sound = state(&project);
    project.set_registry("gaols: [");
    project.ok("state export --file with-a-broken-registry.backup");
    project.write(STORE, "garbage ".repeat(1_000));
    project.write(".loopx/state.db-wal", "");
    project.ok(RESTORE);
    assert_eq!(state(&project), sound);
    assert_eq!(
        project.read(".loopx/replaced-1/state.db"),
        "garbage ".repeat(1_000)
    );
    assert_eq!(project.read(".loopx/replaced-1/registry.yaml"), "gaols: [");
}

#[test]
fn ids_skip_ahead_when_those_used_after_the_backup_are_lost() {
    let project = Project::with(PLAIN);
    let at = |time: &str, line: &str| {
        reply(
            &project
                .command(line)
                .env("LOOPX_TEST_NOW", format!("2030-01-01T{time}Z"))
                .output()
                .unwrap(),
        )
    };
    at("00:00:00", "todo add --text First");
    at("00:00:00", "state export --file b.backup");
    assert_eq!(project.add_todo(""), "todo-2");

    project.write(STORE, "garbage ".repeat(1_000));
    project.write(".loopx/state.db-wal", "");
    assert!(text(&at("00:01:00", RESTORE)["warnings"][0]).contains("skip ahead"));
    assert_eq!(project.add_todo(""), "todo-1063");
    assert_eq!(
        project.ok("gate open --question Ready?")["gate"]["gate_id"],
        "gate-1062"
    );

    assert!(
        project
            .program("sh")
            .args(["-c", "rm .loopx/state.db*"])
            .status()
            .unwrap()
            .success()
    );
    at("00:02:00", RESTORE);
    assert_eq!(project.add_todo(""), "todo-1126");
}

#[test]
fn a_crash_leaves_the_old_state_or_the_new() {
    let project = Project::with(PLAIN);
    project.add_todo("");
    project.ok("state export --file b.backup");
    let backed_up = state(&project);
    // After the decision, the files move one by one.
    let moves = [
        ("state.db-wal", "restoring/old/state.db-wal"),
        ("state.db", "restoring/old/state.db"),
        ("restoring/new/state.db", "state.db"),
    ];
    for done in 0..=moves.len() {
        project.add_todo("");
        project.set_registry(&PLAIN.replace("20", "21"));
        let present = state(&project);
        project.crash("before_restore", RESTORE);
        assert_eq!(state(&project), present);

        project.crash("restore", RESTORE);
        let folder = project.root.join(".loopx");
        fs::create_dir(folder.join("restoring/old")).unwrap();
        moves[..done]
            .iter()
            .for_each(|(from, to)| fs::rename(folder.join(from), folder.join(to)).unwrap());
        together(3, |_| assert_eq!(project.ok("todo list"), backed_up.0[0]));
        assert_eq!(state(&project), backed_up);
        assert!(
            project
                .read(&format!(".loopx/replaced-{}/registry.yaml", done + 1))
                .contains("21")
        );
    }
}

#[test]
fn what_is_not_a_whole_backup_changes_nothing() {
    let project = Project::with(&PLAIN.replace("id: g", "id: long-name"));
    project.add_todo("");
    project.edit_store(|_| {});
    let (whole, store) = (
        fs::read(project.root.join("whole.backup")).unwrap(),
        fs::read(project.root.join(STORE)).unwrap(),
    );
    let mut newer = store.clone();
    newer[FORMAT_AT] = 1;
    let with_store = |store: &[u8]| archive(&[("state.db", store)]);
    let beside_store = |name| archive(&[("state.db", &store), (name, b"x")]);
    let cases = [
        ("does not begin", Vec::new()),
        ("does not begin", store.clone()),
        (
            "does not begin",
            b"{\"schema_version\": \"note_v0\"}\n".into(),
        ),
        ("cut short", whole[..whole.len() / 2].into()),
        ("cut short", whole[..whole.len() - 1].into()),
        ("was changed", replaced(&whole, "Write the report", "Wrote")),
        ("was changed", [&whole[..], b"more"].concat()),
        ("was changed", beside_store("state.db")),
        (
            "has format 2",
            replaced(&whole, "loopx-backup 1", "loopx-backup 2"),
        ),
        ("has format 167", with_store(&newer)),
        (
            "did not make it",
            archive(&[("registry.yaml", b"goals: []")]),
        ),
        ("not a database", with_store(&[b'x'; 4_096])),
        (
            "its tables",
            with_store(&replaced(&store, "spends", "spenDs")),
        ),
        (
            "not a well-formed id",
            with_store(&replaced(&store, "long-name", "../../out")),
        ),
        ("it holds", beside_store("../outside")),
        ("it holds", beside_store("local/effects/../../../outside")),
        (
            "it holds",
            beside_store(&project.root.join("outside").to_string_lossy()),
        ),
    ];
    for (why, bytes) in cases {
        project.write("b.backup", bytes);
        let before = project.files();
        let refusal = project.refused(
            RESTORE,
            if why.contains("format") {
                "store_too_new"
            } else {
                "import_invalid"
            },
        );
        assert!(text(&refusal["error"]).contains(why), "{why}: {refusal}");
        assert_eq!(project.files(), before, "{why}");
    }
    project.write("b.backup", with_store(&store));
    project.ok(RESTORE);
}

#[test]
fn a_restore_follows_no_link_out_of_the_folder() {
    let (project, clone) = (Project::with(PLAIN), Project::with(PLAIN));
    project.add_todo("");
    project.ok("state export --file b.backup");
    copy_backup(&project, &clone);
    fs::create_dir_all(clone.root.join(".loopx/local")).unwrap();
    fs::create_dir(clone.root.join("outside")).unwrap();
    std::os::unix::fs::symlink("../../outside", clone.root.join(".loopx/local/content")).unwrap();
    clone.refused(RESTORE, "conflict");
    // Nor does one that a clone only claims to be halfway through.
    clone.write(".loopx/restoring/new/local/content/planted", "x");
    clone.refused("status", "conflict");
    assert_eq!(fs::read_dir(clone.root.join("outside")).unwrap().count(), 0);
}

#[test]
fn a_running_turn_allows_a_backup_and_refuses_a_restore() {
    let project = Project::with(PLAIN);
    let todo = project.add_todo("--validation-command true");
    let script = "touch $OUTSIDE/began; until [ -e $OUTSIDE/go ]; do sleep 0.05; done";
    let mut turn = project.command(&format!("turn run -- sh -c '{script}'"));
    let turn = turn.stdout(std::process::Stdio::piped()).spawn().unwrap();
    crate::support::eventually("the turn began", || project.root.join("../began").exists());
    project.ok("state export --file ../b");
    let refusal = project.call("state import --file ../b --as-owner");
    assert!(
        refusal
            .to_string()
            .contains("another loopx is using this project"),
        "{refusal}"
    );
    project.write("../go", "");
    assert!(turn.wait_with_output().unwrap().status.success());
    assert_eq!(project.todo(&todo)["status"], "done");
}

#[test]
fn an_agent_cannot_copy_a_goal_that_does_not_list_it() {
    let project = Project::with(&format!("{PLAIN}  - {{id: private, agents: [a2]}}\n"));
    project.refused(
        "state export --file b.backup --agent-id a1",
        "unknown_agent",
    );
    project.ok("state export --file b.backup --agent-id a2");
}

#[test]
fn an_agent_cannot_copy_the_requests_of_others() {
    let project = Project::with("goals: [{id: g, agents: [a1, a2, a3]}]");
    project.ok("conversation grant --from g/a1 --to agent:g/a2 --as-owner");
    project.ok("inbox request --agent-id a1 --to agent:g/a2@1 --operation-id o --purpose Review --brief Private");
    project.refused("state export --file b.backup --agent-id a3", "owner_only");
    project.ok("state export --file b.backup");
}

#[test]
fn a_newer_store_is_refused_untouched() {
    let project = Project::with_pack();
    project.put("first");
    project.edit_store(|bytes| bytes[FORMAT_AT + 3] += 1);
    let before = project.files();
    for line in [
        "init",
        "status",
        "log",
        "todo add --text more",
        "turn run -- true",
        "goal add --goal-id more --objective more --as-owner",
        "misbehaving put --goal-id g --key more",
        "state export --file b.backup",
        "state import --file whole.backup --as-owner",
    ] {
        project.refused(line, "store_too_new");
    }
    assert!(
        text(&project.refused("doctor", "check_failed")["checks"][2]["hint"])
            .contains("Upgrade loopx")
    );
    assert_eq!(project.files(), before);
}

#[test]
fn a_restore_in_a_subfolder_leaves_the_project_above_alone() {
    let project = Project::with(PLAIN);
    project.ok("state export --file b.backup");
    project.add_todo("");
    let (folder, present) = (
        project.write("try/empty", "").with_file_name(""),
        state(&project),
    );
    let restore = |more: &str| {
        let mut command = project.command(&format!(
            "state import --file ../b.backup --as-owner {more}"
        ));
        reply(&command.current_dir(&folder).output().unwrap())
    };
    assert_eq!(restore("")["error_code"], "usage");
    assert_eq!(restore("--project .")["ok"], true);
    assert_eq!(
        (
            state(&project),
            project.read("try/.loopx/registry.yaml").as_str()
        ),
        (present, PLAIN)
    );
}

#[test]
fn a_damaged_file_does_not_come_back_over_a_sound_one() {
    let project = Project::with(PLAIN);
    project.add_todo("");
    let kept = format!(".loopx/local/content/{}", digest::of_bytes(PLAIN));
    project.write(&kept, "junk");
    assert!(text(&project.ok("state export --file b.backup")["warnings"][0]).contains("left out"));
    project.write(&kept, PLAIN);
    project.ok(RESTORE);
    project.ok("doctor");
}

#[test]
fn a_store_that_lost_one_of_its_files_does_not_become_a_new_one() {
    let project = Project::with(PLAIN);
    project.add_todo("");
    let (id, store) = (
        project.ok("state export --file a")["store_id"].take(),
        fs::read(project.root.join(STORE)).unwrap(),
    );
    project.write(STORE, "");
    let before = project.files();
    project.refused("todo list", "store_missing");
    assert_eq!(project.files(), before);
    project.write(STORE, store);
    fs::remove_file(project.root.join(".loopx/state.db-wal")).unwrap();
    assert_eq!(project.ok("state export --file b")["store_id"], id);
}

#[test]
fn a_ledger_is_not_imported_from_a_pipe() {
    let project = Project::with_pack();
    project.put("first");
    let line = format!(
        "cat {NOTES} | \"$LOOPX\" --format json state import --pack misbehaving --file /dev/stdin --as-owner"
    );
    assert_eq!(
        reply(&project.program("sh").args(["-c", &line]).output().unwrap())["error_code"],
        "import_invalid"
    );
}
