use std::fs;

use loopx_kernel::provider::{JobState, Operation};
use loopx_providers::{Lookup, Reading};
use serde_json::{Value, json};

use crate::support::{Project, SECRET, SHELL_TEXT, says};

fn scripted(script: &str, timeout_seconds: u64) -> Project {
    Project::new(
        json!({"kind": "exec", "command": ["sh", "-c", script], "credential": {"file": "secret"}, "max_mib": 1,
        "timeout_seconds": timeout_seconds, "operations": {"launch": {}, "deliver": {}}, "targets": {"team": "room 4"}}),
    )
}

#[test]
#[ignore = "needs python3"]
fn the_example_serves_a_job_from_launch_to_fetch() {
    let program = concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/../../examples/exec-provider/spool.py"
    );
    let project = Project::new(
        json!({"kind": "exec", "command": ["python3", program, "queue"], "timeout_seconds": 120,
        "artifacts": {"metrics": "metrics.json"},
        "operations": {"launch": {"command": ["train", "{note}"], "params": {"note": {"type": "text"}}}}}),
    );
    let call = project.call(Operation::Launch, "one", json!({"note": SHELL_TEXT}));
    says(project.provider().missing(), &["lacks `spool_folder`"]);
    says(project.provider().preflight(&call), &["`no_spool_folder`"]);
    fs::create_dir(project.path("queue")).unwrap();
    assert_eq!(project.look_up(&call), Lookup::Absent);

    let first = project.start(&call);
    assert_eq!(project.start(&call), first);
    says(project.look_up(&call), &["Done", &first.job_id]);
    let second = project.start(&project.call_on(Operation::Restart, &first));
    assert_eq!(
        (project.poll(&first).state, project.poll(&second).state),
        (JobState::Stopped, JobState::Queued)
    );
    assert_eq!(fs::read_dir(project.path("queue")).unwrap().count(), 2);

    let folder = project.path("queue").join(second.job_id.as_str());
    let job: Value = serde_json::from_slice(&fs::read(folder.join("job.json")).unwrap()).unwrap();
    assert_eq!(job["command"], json!(["train", SHELL_TEXT]));
    says(project.fetch(&second, "metrics"), &["`no_such_artifact`"]);
    fs::write(folder.join("metrics.json"), "{}").unwrap();
    fs::write(folder.join("exit_code"), "0").unwrap();
    says(project.poll(&second), &["Succeeded", "Some(0)", "metrics"]);
    assert_eq!(
        project.fetch(&second, "metrics"),
        Ok(Reading::Bytes(b"{}".into()))
    );
}

#[test]
fn a_delivery_names_its_content_and_target() {
    let project = scripted(
        r#"cat >request; echo '{"result": "ok", "external_id": "m-1"}'"#,
        120,
    );
    assert_eq!(
        project.done(&project.delivery("a.md", b"text", "team")),
        "m-1"
    );
    let request: Value =
        serde_json::from_slice(&fs::read(project.path("request")).unwrap()).unwrap();
    assert_eq!(request["schema_version"], "loopx_exec_provider_v0");
    assert_eq!(
        (&request["target"], &request["content"]["name"]),
        (&json!("room 4"), &json!("a.md"))
    );
    assert_eq!(
        fs::read(request["content"]["path"].as_str().unwrap()).unwrap(),
        b"text"
    );
}

#[test]
fn only_a_clear_refusal_is_a_failure() {
    for (script, expected) in [
        (
            r#"echo '{"result": "failed", "reason": "queue_full"}'"#,
            ["Failed", "`queue_full`"],
        ),
        (
            r#"echo '{"result": "failed", "reason": "RAW /a/b"}'"#,
            ["Failed", "not given as one word"],
        ),
        (
            r#"echo '{"result": "absent"}'"#,
            ["Unknown", "only `look_up`"],
        ),
        (
            r#"echo "{\"result\": \"ok\", \"external_id\": \"$LOOPX_CREDENTIAL\"}""#,
            ["Done", "fx-"],
        ),
        (
            r#"echo '{"result": "ok"}'; exit 1"#,
            ["Unknown", "status 1"],
        ),
        (
            r#"echo '{"result": "ok", "external_id": 12345}'"#,
            ["Done", "12345"],
        ),
        ("echo RAW", ["Unknown", "not a reply"]),
        ("yes RAW", ["Unknown", "`max_mib`"]),
        ("sleep 600", ["Unknown", "`timeout_seconds`"]),
    ] {
        let project = scripted(script, if script.starts_with("sleep") { 1 } else { 120 });
        says(
            project.write(&project.call(Operation::Launch, "one", Value::Null)),
            &expected,
        );
    }
}

#[test]
fn the_log_has_the_programs_words_without_the_credential() {
    let project = scripted(r#"echo "RAW $LOOPX_CREDENTIAL" >&2; exit 2"#, 120);
    says(
        project.look_up(&project.call(Operation::Launch, "one", Value::Null)),
        &["Unknown"],
    );
    assert!(project.log().contains("RAW [credential]") && !project.log().contains(SECRET));
}

#[test]
fn a_probe_may_print_null_and_its_details_reach_the_log() {
    assert_eq!(
        scripted(r#"echo '{"result": "ok", "missing": null}'"#, 120)
            .provider()
            .missing(),
        [""; 0]
    );
    let project = scripted(
        r#"echo expired >&2; echo '{"result": "ok", "missing": ["login"]}'"#,
        120,
    );
    says(project.provider().missing(), &["login"]);
    assert!(project.log().contains("expired"));
}
