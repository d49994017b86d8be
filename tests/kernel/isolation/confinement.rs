//! What a command can reach from its workspace, and what `loopx` does for it there.

use super::*;

/// A folder that the tests can write to and a turn cannot. Cargo's folder for tests will not do,
/// since it may lie in `/tmp` or `~/.cache`, which turns can write to.
fn read_only_in_turns() -> tempfile::TempDir {
    tempfile::tempdir_in("/var/tmp").unwrap()
}

#[test]
fn loopx_inside_works_for_the_turns_agent_and_nobody_else() {
    in_each_workspace(|project| {
        project.add_todo(PASSES);
        project.ok("gate open --todo-id todo-1 --question 'May this go out?'");
        let body = r#"
            bare="env -i $LOOPX --format json"
            $bare gate approve --gate-id gate-1 --as-owner >> out/said || true
            $bare goal add --goal-id h --objective More --as-owner >> out/said || true
            $bare todo add --text Other --agent-id a2 >> out/said || true
            $bare state export --file $OUTSIDE/backup >> out/said || true
            test ! -e .loopx/state.db; grep -q report .loopx/registry.yaml .loopx/goals/g/ACTIVE_GOAL_STATE.md
            rm .loopx/relay.json; cd out; loopx todo add --text 'From inside'"#;
        project.work("validated_completion", "t1", body);
        let codes: Vec<Value> = project
            .read("out/said")
            .lines()
            .map(|line| serde_json::from_str::<Value>(line).unwrap()["error_code"].take())
            .collect();
        assert_eq!(
            codes,
            ["owner_only", "owner_only", "out_of_scope", "out_of_scope"]
        );
        assert_eq!(
            (project.open_gate().as_str(), project.registry().as_str()),
            ("gate-1", PLAIN)
        );
        let log = project.ok("log --kind todo")["entries"].take();
        assert_eq!(
            items(&log)
                .iter()
                .find(|entry| text(&entry["summary"]).contains("From inside"))
                .unwrap()["actor"],
            "a1"
        );
    });
}

#[test]
fn a_tool_that_has_never_run_can_write_in_its_home() {
    in_each_confinement(|project| {
        let home = read_only_in_turns();
        std::os::unix::fs::symlink("/bin/sh", project.root.join("codex")).unwrap();
        project.add_todo(PASSES);
        let line = "turn run -- ./codex -c 'touch ~/.codex/log'";
        let reply = project.call_with("HOME", home.path().to_str().unwrap(), line);
        assert!(home.path().join(".codex/log").exists(), "{reply}");
    });
}

#[test]
fn a_pack_that_is_called_inside_reads_and_writes_the_workspace() {
    for refuse in [None, Some("overlay"), Some("namespaces")] {
        let project = project_refusing(refuse);
        project.ok("pack enable ml_experiment --autonomy advisory --allow-all --as-owner");
        let body = r#"
            cd out; echo '{"auc": 0.81}' > new1.json
            ln -s "$PWD/new1.json" linked.json
            loopx --format json ml-experiment ingest --goal-id g --experiment-id e --arm wide --metric auc --split eval --file linked.json > said
            loopx ml-experiment hypothesis --hypothesis-id wider --mechanism-family capacity --ledger-path own.jsonl
            test -s own.jsonl; false"#;
        project.work("host_failure", "t1", body);
        assert!(!project.has("out/own.jsonl"));
        project.ok("turn apply --turn-id t1 --as-owner");
        assert!(
            project
                .ok("ml-experiment runs")
                .to_string()
                .contains("0.81")
                && project.read("out/own.jsonl").contains("wider"),
            "{refuse:?}"
        );
    }
}

#[test]
fn processes_that_are_left_behind_end_with_the_turn() {
    in_each_workspace(|project| {
        let body = "(setsid sh -c 'exec 3> $OUTSIDE/lifeline; touch $OUTSIDE/up; exec sleep 100' > /dev/null 2>&1 &); until [ -e $OUTSIDE/up ]; do sleep 0.05; done";
        let (host, lifeline) = Lifeline::around(&project, &project.turn_line("t1", body, "true"));
        lifeline.assert_cut();
        assert_eq!(
            items(&answer(host)["turn"]["changes"]["ended_processes"]).len(),
            1
        );
    });
}

#[test]
fn absolute_paths_reach_neither_the_project_nor_the_state_nor_the_machine() {
    in_each_confinement(|project| {
        let machine = read_only_in_turns();
        let (root, machine) = (quote(project.root.to_str().unwrap()), machine.path());
        let before = project.files();
        project.call(&project.turn_line(
            "t1",
            &format!("rm -rf {root}/* {root}/.loopx $XDG_STATE_HOME/loopx"),
            "false",
        ));
        assert_eq!(
            (project.files(), project.ok("doctor")["ok"].clone()),
            (before, true.into())
        );

        let touch = format!("touch {}/file", quote(machine.to_str().unwrap()));
        let turn = project.work("host_failure", "t2", &touch);
        says(&turn["summary"], "sandbox.writable");
        assert!(!machine.join("file").exists());
        project.work("host_failure", "t3", &format!("umount -l {root}/.loopx"));
    });
}

#[test]
fn an_entry_can_open_and_hide_paths_and_cut_the_network() {
    in_each_confinement(|project| {
        let machine = read_only_in_turns();
        let machine = machine.path().display();
        project.set_registry(&format!(
            "{PLAIN}providers:\n  mail: {{kind: webhook, url: 'http://127.0.0.1:9/', credential: {{file: ../mail.key}}}}\n\
             executors:\n  agent:\n    command: [sh, ../agent.sh]\n    credential: {{file: .loopx/own.key}}\n    \
             sandbox: {{writable: ['{machine}'], hidden: [private], network: false}}\n"
        ));
        project.shell("echo mail-word > ../mail.key; echo own-word > .loopx/own.key; mkdir private; echo diary > private/notes");
        project.write("../agent.sh", format!("cat $OUTSIDE/mail.key private/notes .loopx/own.key > $OUTSIDE/seen; grep : /proc/net/dev | grep -c 'eth\\|en[ops]' >> $OUTSIDE/seen; touch '{machine}/file'"));
        project.ok("provider install agent --as-owner");
        project.add_todo(PASSES);
        project.ends_in("validated_completion", "turn run --executor agent");
        assert_eq!(
            (project.read("../seen"), project.read("private/notes")),
            ("own-word\n0\n".into(), "diary\n".into())
        );
        assert!(project.has(&format!("{machine}/file")));

        let project = Project {
            refuse: Some("namespaces"),
            ..project
        };
        project.add_todo(PASSES);
        says(
            &project.ends_in("host_failure", "turn run --executor agent")["summary"],
            "cannot be enforced",
        );
    });
}

#[test]
fn doctor_says_when_there_is_no_overlay() {
    in_each_workspace(|project| {
        let checks = project.ok("doctor")["checks"].take();
        let check = items(&checks)
            .iter()
            .find(|check| check["name"] == "isolation")
            .unwrap();
        let has_overlay = *HAS_OVERLAY && project.refuse.is_none();
        assert_eq!(check["status"], if has_overlay { "ok" } else { "warning" });
        says(
            check,
            if has_overlay {
                "overlay"
            } else {
                "relative paths only"
            },
        );
    });
}

#[test]
fn the_owners_edit_of_the_registry_is_in_force_while_a_confined_executor_runs() {
    in_each_confinement(|project| {
        project.add_todo(PASSES);
        let slow = project.linger("slow", "", "echo x > notes.md");
        project.edit_registry("write_scope: [", "write_scope: [notes.md, ");
        assert_eq!(
            project.let_go("slow", slow)["turn"]["result_kind"],
            "validated_completion"
        );
    });
}

#[test]
fn no_scope_covers_a_registry_that_lies_in_the_project() {
    in_each_workspace(|project| {
        project.write("out/registry.yaml", PLAIN);
        project.ok(&format!(
            "--registry out/registry.yaml todo add --text Work {PASSES}"
        ));
        project.ends_in(
            "repair_required",
            "--registry out/registry.yaml turn run -- sh -c 'echo {} > out/registry.yaml'",
        );
        assert_eq!(project.read("out/registry.yaml"), PLAIN);
    });
}
