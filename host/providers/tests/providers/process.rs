use std::os::unix::fs::symlink;
use std::process::Command;
use std::time::Duration;
use std::{fs, thread};

use loopx_kernel::policy::Call;
use loopx_kernel::provider::{JobState, Operation};
use loopx_providers::{Lookup, Reading};
use serde_json::{Value, json};

use crate::jobs::{self, ended, grandchild, launch};
use crate::support::{Project, eventually, is_alive, pid_in, says, signal};

fn project() -> Project {
    jobs::project(json!({"kind": "process"}))
}

fn running(command: Value) -> (Project, Call) {
    let entry = json!({"kind": "process", "credential": {"file": "secret"}, "path": "work", "max_mib": 1,
        "artifacts": {"out": "deep/out"}, "operations": {"launch": {"command": command}}});
    let project = Project::new(entry);
    let call = project.call(Operation::Launch, "one", Value::Null);
    (project, call)
}

#[test]
fn runs_once_and_reports() {
    jobs::runs_once_and_reports(&project());
}

#[test]
fn stops_and_restarts() {
    jobs::stops_and_restarts(&project());
}

#[test]
fn jobs_outlive_a_host_killed_at_any_instant_and_run_once() {
    jobs::survives_crashes(&project(), 40, Duration::from_micros(150));
}

#[test]
fn racing_launches_start_one_job() {
    let project = project();
    let call = launch(&project, "race", "0");
    let jobs = thread::scope(|scope| {
        [(); 8]
            .map(|()| scope.spawn(|| project.start(&call)))
            .map(|it| it.join().unwrap())
    });
    ended(&project, &jobs[0]);
    assert_eq!(
        fs::read_to_string(project.path("runs")).unwrap(),
        format!("{}\n", call.effect_ref)
    );
}

#[test]
fn a_job_that_ignores_sigterm_in_a_group_of_its_own_is_still_stopped() {
    let (project, call) = running(json!([
        "timeout",
        "600",
        "sh",
        "-c",
        "trap '' TERM; echo $$ >pid; sleep 600"
    ]));
    let job = project.start(&call);
    let pid = pid_in(&project.path("pid"));
    project.done(&project.call_on(Operation::Stop, &job));
    eventually(|| !is_alive(&pid));
}

/// No pid is kept, so there is none to signal after the system has reused it.
#[test]
fn a_job_whose_supervisor_is_killed_ends_as_unknown_and_leaves_no_pid_behind() {
    let (project, call) = running(json!([
        "sh",
        "-c",
        "echo $PPID >supervisor; echo $$ >pid; sleep 600"
    ]));
    let job = project.start(&call);
    let (pid, supervisor) = (
        pid_in(&project.path("pid")),
        pid_in(&project.path("supervisor")),
    );
    // The supervisor has two children once its watcher runs.
    let children = format!("/proc/{supervisor}/task/{supervisor}/children");
    eventually(|| {
        fs::read_to_string(&children).map_or(true, |pids| pids.split_whitespace().count() == 2)
    });
    signal("KILL", &supervisor);
    assert_eq!(ended(&project, &job).state, JobState::Unknown);
    eventually(|| !is_alive(&pid));
    project.done(&project.call_on(Operation::Stop, &job));
    for file in fs::read_dir(
        project
            .environment
            .local
            .join("effects")
            .join(job.job_id.as_str()),
    )
    .unwrap()
    {
        assert_eq!(fs::read_to_string(file.unwrap().path()).unwrap().trim(), "");
    }
}

#[test]
fn a_lost_record_is_neither_absent_nor_stopped() {
    let project = project();
    let call = launch(&project, "long", "wait");
    let job = project.start(&call);
    let child = grandchild(&project, &job);
    fs::remove_dir_all(project.environment.local.join("effects")).unwrap();
    says(project.look_up(&call), &["Done"]);
    assert_eq!(project.poll(&job).state, JobState::Unknown);
    says(
        project.write(&project.call_on(Operation::Stop, &job)),
        &["Failed", "no record"],
    );
    signal("KILL", &child);
}

#[test]
fn a_fetch_reads_only_a_plain_file_of_the_workspace() {
    for (script, refusal) in [
        (
            r#"mkdir deep; ln -s "$OLDPWD/secret" deep/out"#,
            "symbolic link",
        ),
        (
            "mkdir real; echo 1 >real/out; ln -s real deep",
            "symbolic link",
        ),
        ("mkdir deep; mkfifo deep/out", "not a regular file"),
        ("mkdir -p deep/out", "not a regular file"),
        (
            "mkdir deep; head -c 1048577 /dev/zero >deep/out",
            "`max_mib`",
        ),
        (
            r#"mkdir deep; echo "is $LOOPX_CREDENTIAL" >deep/out"#,
            "holds a declared credential",
        ),
    ] {
        let (project, call) = running(json!([
            "sh",
            "-c",
            format!(r#"cd "$LOOPX_WORKSPACE"; {script}"#)
        ]));
        let job = project.start(&call);
        assert_eq!(ended(&project, &job).state, JobState::Succeeded);
        says(project.fetch(&job, "out"), &[refusal]);
        says(project.fetch(&job, "../out"), &["no such artifact"]);

        let workspace = project.path("work").join(job.job_id.as_str());
        assert!(
            Command::new("rm")
                .arg("-r")
                .arg(workspace.join("deep"))
                .status()
                .unwrap()
                .success()
        );
        fs::create_dir(workspace.join("deep")).unwrap();
        fs::write(workspace.join("deep/out"), "fine").unwrap();
        assert_eq!(
            project.fetch(&job, "out"),
            Ok(Reading::Bytes(b"fine".into()))
        );
    }
}

#[test]
fn the_workspaces_may_lie_behind_a_link_as_scratch_folders_do() {
    let (mut project, call) = running(json!([
        "sh",
        "-c",
        r#"cd "$LOOPX_WORKSPACE"; mkdir deep; echo 1 >deep/out"#
    ]));
    let disk = tempfile::tempdir().unwrap();
    symlink(disk.path(), project.path("scratch")).unwrap();
    project.entry.path = Some(project.path("scratch").to_str().unwrap().into());
    let job = project.start(&call);
    assert_eq!(ended(&project, &job).artifacts, ["out"]);
    assert_eq!(
        project.fetch(&job, "out"),
        Ok(Reading::Bytes(b"1\n".into()))
    );
    assert!(disk.path().join(job.job_id.as_str()).is_dir());
}

#[test]
fn a_bad_call_starts_nothing() {
    let project = project();
    for text in ["two\nlines", "--flag"] {
        let call = project.call(Operation::Launch, text, json!({"text": text, "then": "0"}));
        says(project.write(&call), &["Failed", "parameter `text`"]);
        assert_eq!(project.look_up(&call), Lookup::Absent);
    }
    says(
        project.write(&Call {
            effect_ref: "../up".into(),
            ..launch(&project, "a", "0")
        }),
        &["Failed", "malformed id"],
    );
    says(
        project.write(&project.call(Operation::Deliver, "b", Value::Null)),
        &["Failed", "does not offer"],
    );
    says(
        project.read(&launch(&project, "c", "0")),
        &["does not offer"],
    );
    assert!(!project.environment.local.exists());
}

#[test]
fn readiness_names_what_is_missing() {
    let (project, call) = running(json!(["./train"]));
    says(
        project.provider().missing(),
        &["program `train` is missing"],
    );
    says(
        project.write(&call),
        &["Failed", "program `train` is missing"],
    );
    symlink(std::env::temp_dir(), project.path("work")).unwrap();
    says(project.provider().missing(), &["symbolic link"]);
    fs::remove_file(project.path("secret")).unwrap();
    says(project.provider().missing(), &["credential is missing"]);
}
