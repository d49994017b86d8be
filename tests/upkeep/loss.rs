//! A store that is deleted, swapped or turned back loses nothing in silence, and repeats nothing.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::*;

impl Project {
    #[track_caller]
    fn sh(&self, script: &str) {
        assert!(
            self.program("sh")
                .args(["-c", script])
                .status()
                .unwrap()
                .success(),
            "{script}"
        );
    }
}

fn paused() -> Project {
    let project = Project::with(PLAIN);
    project.add_todo("--validation-command true");
    project.ok("goal pause --as-owner");
    project
}

#[track_caller]
fn assert_whole(project: &Project) {
    assert_eq!(project.ok("goal list")["goals"][0]["status"], "paused");
    assert_eq!(project.todo("todo-1")["status"], "open");
}

#[test]
fn a_store_that_has_gone_comes_back_with_the_command_in_the_hint() {
    for clean_up in [
        "rm .loopx/state.db",
        ": > .loopx/state.db",
        "rm -r .loopx/[!r]*",
        "rm -r .loopx",
    ] {
        let project = paused();
        project.sh(clean_up);
        project.refused("todo add --text More", "store_missing");
        project.refused("doctor", "check_failed");
        project.refused("init --agent-id a1", "owner_only");
        let refusal = project.refused("status", "store_missing");
        let command = text(&refusal["hint"]).split('`').nth(1).unwrap();
        project.ok(&format!(
            "{} --as-owner",
            command.trim_start_matches("loopx ")
        ));
        assert_whole(&project);
        project.ok("doctor");
    }
}

#[test]
fn init_starts_afresh_and_keeps_the_old_backup() {
    let project = paused();
    project.sh("rm .loopx/state.db");
    let warning = project.ok("init")["warnings"][0].take();
    assert_eq!(project.ok("todo list")["todos"], json!([]));
    project.add_todo("");
    project.ok(&format!(
        "state import --as-owner --file {}",
        text(&warning).rsplit(' ').next().unwrap()
    ));
    assert_whole(&project);
}

#[test]
fn a_renamed_project_goes_on_and_its_old_place_is_not_made_again() {
    let mut project = paused();
    let mut server = project.plain("mcp --agent-id a1");
    let mut server = server
        .stdin(std::process::Stdio::piped())
        .stdout(std::process::Stdio::piped())
        .spawn()
        .unwrap();
    let (mut input, mut lines) = (
        server.stdin.take().unwrap(),
        BufReader::new(server.stdout.take().unwrap()).lines(),
    );
    let mut ask = |method: &str, params: Value| {
        writeln!(
            input,
            "{}",
            json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params})
        )
        .unwrap();
        lines.next().unwrap().unwrap()
    };
    let client = json!({"name": "test", "version": "1"});
    ask(
        "initialize",
        json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client}),
    );
    let old = std::mem::replace(&mut project.root, project.home.path().join("renamed"));
    fs::rename(&old, &project.root).unwrap();
    for (name, arguments) in [
        ("status", json!({"goal_id": "g"})),
        ("todo", json!({"action": "add", "text": "x"})),
    ] {
        assert!(
            ask("tools/call", json!({"name": name, "arguments": arguments}))
                .contains("store_missing")
        );
    }
    server.kill().and_then(|()| server.wait()).unwrap();
    assert!(!old.exists());
    assert_whole(&project);
}

#[test]
fn nothing_is_acknowledged_into_a_store_that_was_swapped() {
    let project = Project::with(&format!("{PLAIN}    isolation: none\n"));
    project.add_todo("--validation-command true");
    let swap = "cp -a .loopx ../stash && rm -r .loopx && mv ../stash .loopx";
    let refusal = project.refused(
        &format!("turn run --until-idle -- sh -c '{swap}'"),
        "store_missing",
    );
    assert_eq!((&refusal["turn_count"], project.spent()), (&json!(0), 0));
    project.ok("turn run -- true");
    assert_eq!(project.todo("todo-1")["status"], "done");
}

#[test]
fn the_store_file_alone_holds_all_that_was_acknowledged() {
    let (project, copy) = (paused(), Project::with(PLAIN));
    copy.write(STORE, fs::read(project.root.join(STORE)).unwrap());
    project.sh("rm .loopx/state.db-*");
    assert_whole(&project);
    assert_whole(&copy);
}

#[test]
fn an_older_copy_is_refused_until_the_owner_accepts_it() {
    let project = Project::with(PLAIN);
    project.add_todo("");
    project.sh("cp .loopx/state.db ../older");
    project.add_todo("");
    project.sh("cp ../older .loopx/state.db");
    project.refused("todo list", "store_behind");
    project.refused("doctor", "check_failed");
    project.ok("init");
    assert_ne!(project.add_todo(""), "todo-2");
}

#[test]
fn a_store_that_another_machine_holds_over_a_network_is_refused() {
    let project = paused();
    project.write(
        ".loopx/local/holder",
        json!({"machine": "login2", "on_network": true}).to_string(),
    );
    assert!(text(&project.refused("status", "store_held")["error"]).contains("login2"));
    project.sh("rm .loopx/local/holder");
    assert_whole(&project);
}

#[test]
fn the_store_and_the_local_files_are_closed_to_other_users() {
    let project = paused();
    let modes = || {
        ["state.db", "state.db-wal", "local"].map(|name| {
            project
                .root
                .join(".loopx")
                .join(name)
                .metadata()
                .unwrap()
                .permissions()
                .mode()
                & 0o777
        })
    };
    assert_eq!(modes(), [0o600, 0o600, 0o700]);
    project.sh("chmod -R a+rX .loopx");
    project.ok("todo list");
    assert_eq!(modes(), [0o600, 0o600, 0o700]);
}

#[test]
fn an_export_that_is_cut_off_leaves_no_file() {
    let project = paused();
    fs::create_dir(project.root.join("copies")).unwrap();
    // The export waits on the pipe, with its copies open.
    project.sh("rm .loopx/registry.yaml; mkfifo .loopx/registry.yaml");
    let mut export = project
        .command("state export --file copies/b")
        .spawn()
        .unwrap();
    let _pipe = fs::File::create(project.root.join(".loopx/registry.yaml")).unwrap();
    export.kill().and_then(|()| export.wait()).unwrap();
    assert_eq!(
        fs::read_dir(project.root.join("copies")).unwrap().count(),
        0
    );
}

/// A project with an approved mail and a backup of it, and the count of mails that its server took.
fn with_approved_mail() -> (Project, Arc<AtomicUsize>) {
    let (listener, mails) = (
        TcpListener::bind("127.0.0.1:0").unwrap(),
        Arc::new(AtomicUsize::new(0)),
    );
    let (port, count) = (listener.local_addr().unwrap().port(), mails.clone());
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let (lines, mut in_text) = (BufReader::new(stream.try_clone().unwrap()).lines(), false);
            stream.write_all(b"220 hello\r\n").ok();
            for line in lines.map_while(Result::ok) {
                if in_text && line != "." {
                    continue;
                }
                count.fetch_add(in_text.into(), Ordering::SeqCst);
                in_text = line == "DATA";
                stream
                    .write_all(if in_text {
                        b"354 go\r\n"
                    } else {
                        b"250 ok\r\n"
                    })
                    .ok();
            }
        }
    });
    let project = Project::with(&format!(
        "{PLAIN}    domain_packs:
      document_delivery:
        enabled: true
        autonomy: delivery
        allowed_actions: [record_draft, request_approval, deliver_document]
        providers: [mail]
providers:
  mail: {{kind: smtp, url: 'smtp://127.0.0.1:{port}', from: a@example.com, targets: {{b: b@example.com}}}}
executors:
  writer: {{command: [cat, result.json]}}
"
    ));
    approve_document(&project, "March");
    project.ok("state export --file ../b.backup");
    (project, mails)
}

fn approve_document(project: &Project, words: &str) {
    let data = json!({"path": "out/doc.md", "digest": digest::of_bytes(words)});
    project.write("out/doc.md", words);
    project.write(
        "result.json",
        json!({"result_kind": "validated_progress", "data": data}).to_string(),
    );
    project.install("mail");
    project.install("writer");
    project.add_todo("--pack document_delivery");
    project.ok("turn run --executor writer");
    project.ok(&format!(
        "gate approve --gate-id {} --as-owner",
        project.open_gate()
    ));
}

fn restore_into_an_empty_folder(project: &mut Project, name: &str) {
    project.root = project.root.with_file_name(name);
    project.write("out/doc.md", "March");
    project.ok("state import --file ../b.backup --as-owner");
    project.install("mail");
}

#[test]
fn a_restore_sends_no_mail_twice_and_reuses_no_key() {
    let (mut project, mails) = with_approved_mail();
    project.ok("turn run");
    approve_document(&project, "April");
    project.ok("turn run");
    for (name, sent) in [("second", 2), ("third", 3)] {
        restore_into_an_empty_folder(&mut project, name);
        project.ok("turn run");
        assert_eq!(
            (
                text(&project.todo("todo-1")["status"]),
                mails.load(Ordering::SeqCst)
            ),
            ("done", sent)
        );
        approve_document(&project, name);
        project.ok("turn run");
        assert_eq!(mails.load(Ordering::SeqCst), sent + 1);
    }
}

#[test]
fn on_another_machine_an_approved_mail_waits_for_the_owner() {
    let (mut project, mails) = with_approved_mail();
    project.sh("rm -r ../state");
    restore_into_an_empty_folder(&mut project, "second");
    assert_eq!(
        project.ok("turn run")["turn"]["result_kind"],
        "user_action_required"
    );
    let job = project.ok("job list")["jobs"][0].take();
    assert_eq!(
        (text(&job["state"]), mails.load(Ordering::SeqCst)),
        ("unknown", 0)
    );
    project.ok(&format!(
        "job resolve --job-id {} --not-done --as-owner",
        text(&job["effect_ref"])
    ));
    project.ok(&format!(
        "gate approve --gate-id {} --as-owner",
        project.open_gate()
    ));
    project.ok("turn run");
    assert_eq!(mails.load(Ordering::SeqCst), 1);
}
