//! A declared credential reaches its own entry, and nothing that is stored or shown.

use std::os::unix::fs::symlink;

use serde_json::{Value, json};

use crate::common::{PASSES, each, says};
use crate::support::{PLAIN, Project, eventually, reply};
use crate::yard;

const MAIL: &str = "plum-kettle-river";
const AGENT: &str = "quiet meadow \"seven\"";

fn declared() -> Project {
    let project = Project::with(&format!(
        "{PLAIN}providers:
  mail: {{kind: webhook, url: 'http://127.0.0.1:9/', credential: {{env: MAIL_WORD}}}}
  filed: {{kind: webhook, url: 'http://127.0.0.1:9/', credential: {{file: ../filed}}}}
executors:
  agent: {{command: [sh, agent.sh], credential: {{env: AGENT_WORD}}}}
validators:
  suite: {{command: [sh, -c, 'env > $OUTSIDE/validator.env']}}
"
    ));
    project.write("../filed", "amber-lantern\n");
    project.ok("provider install agent --as-owner");
    project.ok("provider install suite --as-owner");
    project
}

fn call(project: &Project, line: &str) -> Value {
    let words = [
        ("MAIL_WORD", MAIL),
        ("COPY_OF_MAIL_WORD", MAIL),
        ("AGENT_WORD", AGENT),
    ];
    reply(&project.command(line).envs(words).output().unwrap())
}

#[track_caller]
fn assert_kept_nowhere(project: &Project, words: &[&str]) {
    for word in words {
        let found = project
            .program("grep")
            .args(["-rlF", word, ".loopx", "../state"])
            .output()
            .unwrap();
        assert_eq!(
            found.status.code(),
            Some(1),
            "{word} is in {}",
            String::from_utf8_lossy(&found.stdout)
        );
    }
}

#[test]
fn a_command_gets_no_credential_but_its_own() {
    let project = declared();
    project.write("agent.sh", "env > $OUTSIDE/agent.env");
    project.add_todo("--validator suite");
    project.add_todo(PASSES);
    call(&project, "turn run --executor agent");
    call(&project, "turn run -- sh -c 'env > $OUTSIDE/command.env'");
    for (name, gets_its_own) in [("agent", true), ("validator", false), ("command", false)] {
        let seen = project.read(&format!("../{name}.env"));
        assert!(seen.contains("PATH=") && !seen.contains(MAIL), "{name}");
        assert_eq!(seen.contains(AGENT), gets_its_own, "{name}");
    }
}

#[test]
fn what_an_executor_prints_loses_every_declared_value() {
    let project = declared();
    let result =
        json!({"result_kind": "replan_required", "summary": format!("login {AGENT} failed")});
    project.write("../result", format!("{result}\n"));
    project.write(
        "agent.sh",
        "printf amber-; sleep 0.2; echo lantern; echo \"$AGENT_WORD\" >&2; cat ../result",
    );
    project.add_todo(PASSES);
    let turn = call(&project, "turn run --turn-id t --executor agent")["turn"].take();
    assert_eq!(turn["summary"], "login [credential] failed");
    assert_eq!(
        project
            .read(".loopx/local/turns/t/executor.log")
            .matches("[credential]")
            .count(),
        3
    );
    assert_kept_nowhere(&project, &["meadow", "lantern"]);
}

#[test]
fn a_callers_text_is_refused_and_an_older_one_is_not_shown() {
    let project = declared();
    for line in [
        "todo add --text",
        "gate open --question",
        "goal add --goal-id h --as-owner --objective",
    ] {
        assert_eq!(
            call(&project, &format!("{line} 'Use {MAIL}'"))["error_code"],
            "not_public_safe"
        );
    }
    assert_kept_nowhere(&project, &[MAIL]);
    project.ok(&format!("todo add --text 'Use {MAIL}'"));
    for line in ["status", "handoff", "log", "todo list"] {
        says(&call(&project, line), "Use [credential]");
    }
}

#[test]
fn no_pack_opens_a_credential_file_or_repeats_a_credential() {
    let project = declared();
    project.write(
        "in/m.json",
        format!(
            r#"{{"loss": 1, "{MAIL}": 2, "ghp_{}": 3}}"#,
            "a1B2".repeat(9)
        ),
    );
    let shown = call(&project, "ml-experiment metrics --file in/m.json").to_string();
    assert!(
        shown.contains("loss") && !shown.contains(MAIL) && !shown.contains("ghp_"),
        "{shown}"
    );

    symlink("../../filed", project.root.join("in/soft")).unwrap();
    std::fs::hard_link(project.root.join("../filed"), project.root.join("in/hard")).unwrap();
    for path in ["../filed", "in/../../filed", "in/soft", "in/hard"] {
        says(
            &project.refused(
                &format!("ml-experiment metrics --file {path}"),
                "out_of_scope",
            ),
            "credential",
        );
    }
}

#[test]
fn a_job_gets_only_its_own_credential_and_its_log_loses_it() {
    let jobs =
        "{kind: process, credential: {env: AGENT_WORD}, operations: {launch: {command: [env]}}}
  mail: {kind: webhook, url: 'http://127.0.0.1:9/', credential: {env: MAIL_WORD}}";
    let project = yard::declared(jobs);
    project.install("yard");
    project.add_todo("--pack misbehaving");
    call(&project, "turn run");
    project.approve();
    call(&project, "turn run");
    eventually("the job ended", || {
        call(&project, "job poll");
        project.receipts("job_state") == ["succeeded"]
    });
    let log = project.read(&format!(
        ".loopx/local/effects/{}/output.log",
        project.receipts("effect_ref")[0]
    ));
    assert!(
        log.contains("LOOPX_CREDENTIAL=****") && !log.contains("MAIL_WORD"),
        "{log}"
    );
    assert_kept_nowhere(&project, &["meadow"]);
}

#[test]
fn a_credential_does_not_leave_the_machine_unencrypted_unless_the_entry_says_so() {
    let entry = "kind: http, credential: {env: MAIL_WORD}, operations: {poll: {url: 'http://tracker.invalid/'}}";
    let project = Project::with(&format!(
        "providers:\n  a: {{{entry}}}\n  b: {{{entry}, allow_http: true}}\n"
    ));
    project.install("a");
    project.install("b");
    // Behind a proxy, a probe connects to nothing.
    let variables = [
        ("MAIL_WORD", MAIL),
        ("http_proxy", "http://127.0.0.1:9"),
        ("no_proxy", "-"),
    ];
    let listed = reply(
        &project
            .command("provider list")
            .envs(variables)
            .output()
            .unwrap(),
    )["providers"]
        .take();
    assert_eq!(each(&listed, "state"), ["enabled", "ready"]);
    says(&listed[0]["missing"], "allow_http: true");
}
