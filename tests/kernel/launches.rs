//! Each launch happens exactly once, whatever becomes of the host or of the provider's answer.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::process::Stdio;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use serde_json::{Value, json};

use crate::common::{answer, says};
use crate::support::{Project, eventually, together};
use crate::yard::{RUN, YARD, granted};

const FIVE: &str = "--input jobs=5";

#[test]
fn a_crash_anywhere_in_five_launches_ends_with_exactly_five_jobs() {
    for (point, before, recovery) in [
        ("intents_stored", 0, "turn resume"),
        ("after_receipt#3", 3, RUN),
        ("before_send#4", 3, "turn run --until-idle"),
        ("before_receipt#4", 4, "turn resume --turn-id launch"),
        ("before_receipt#5", 5, "job poll"),
        ("validation", 5, "turn resume"),
    ] {
        let project = granted(YARD, FIVE);
        project.crash(point, RUN);
        assert_eq!(project.launched(), before, "{point}");
        together(2, |_| project.ok(recovery));
        project.ends_in("validated_completion", RUN);
        assert_eq!(
            (project.launched(), project.slots()),
            (5, (1, 0)),
            "{point}"
        );
        assert_eq!(project.receipts("state"), ["done"; 5], "{point}");
        assert_eq!(
            project.ok("gate list")["gates"][0]["grant"]["used"],
            5,
            "{point}"
        );
    }
}

#[test]
fn real_processes_are_started_once_too() {
    let provider = "{kind: process, operations: {launch: {command: [sh, job.sh]}}}";
    for point in ["after_receipt#3", "before_receipt#4"] {
        let project = granted(provider, FIVE);
        project.write(
            "job.sh",
            "mkdir -p ../yard; echo $LOOPX_JOB_ID >> ../yard/jobs",
        );
        project.crash(point, RUN);
        project.ends_in("validated_completion", RUN);
        eventually("the jobs ended", || {
            project.ok("job poll")["jobs"][0].is_null()
        });
        assert_eq!(
            (project.launched(), project.receipts("job_state")),
            (5, vec!["succeeded".to_owned(); 5]),
            "{point}"
        );
    }
}

#[test]
fn ctrl_c_leaves_the_remaining_launches_for_the_resumed_turn() {
    let project = granted(YARD, "--input jobs=3");
    project.yard_on("write", "launch; sleep 100");
    project.yard_on("look_up", "sleep 100");
    let host = project.start("turn run --until-idle");
    eventually("the first launch", || project.launched() == 1);
    project.interrupt(&host);
    assert_eq!(answer(host)["error_code"], "interrupted");
    assert_eq!(
        project.receipts("state"),
        ["dispatching", "pending", "pending"]
    );
    project.yard_on("look_up", "");
    project.yard_on("write", "");
    project.ok("turn resume");
    assert_eq!(
        (project.launched(), project.status_of("todo-1")),
        (3, "done".into())
    );
}

#[test]
fn what_is_revoked_between_admission_and_dispatch_is_not_sent() {
    let revocations: [&[&str]; 6] = [
        &["pack disable misbehaving --goal-id g"],
        &["pack enable misbehaving --goal-id g --autonomy advisory"],
        &["provider disable yard"],
        &["goal pause"],
        &["gate open --question Stop"],
        &[
            "gate open --question Stop --todo-id todo-1",
            "gate reject --gate-id gate-2",
        ],
    ];
    for lines in revocations {
        let project = granted(YARD, "--input jobs=2");
        project.crash("before_receipt", RUN);
        lines
            .iter()
            .for_each(|line| drop(project.ok(&format!("{line} --as-owner"))));
        project.ok("job poll");
        assert_eq!(
            project.receipts("state"),
            ["done", "cancelled"],
            "{lines:?}"
        );
        project.call("turn resume");
        // After a rejection the turn ends without a failure, so it pays for its one launch.
        let slots = u64::from(lines.len() == 2);
        assert_eq!(
            (project.launched(), project.spent()),
            (1, slots),
            "{lines:?}"
        );
    }
}

#[test]
fn a_hand_edit_during_one_launch_stops_the_next() {
    let project = granted(YARD, "--input jobs=3");
    project.write(
        "../advisory.yaml",
        project.registry().replace("delivery", "advisory"),
    );
    project.yard_on("write", "cp ../advisory.yaml .loopx/registry.yaml");
    project.ends_in("repair_required", RUN);
    assert_eq!(
        project.receipts("state"),
        ["done", "cancelled", "cancelled"]
    );
    assert_eq!(project.ok("gate list")["gates"][0]["grant"]["used"], 1);
}

#[test]
fn a_lost_slow_or_garbled_answer_is_looked_up_and_not_sent_again() {
    let provider = YARD.replace("kind: exec", "kind: exec, timeout_seconds: 5");
    for (script, state, launched) in [
        ("launch; exit 1", "done", 1),
        ("launch; echo '<html>'; exit", "done", 1),
        ("launch; sleep 100", "done", 1),
        ("exit 1", "failed", 0),
    ] {
        let project = granted(&provider, "");
        project.yard_on("write", script);
        project.call(RUN);
        assert_eq!(
            (project.receipts("state"), project.launched()),
            (vec![state.into()], launched),
            "{script}"
        );
        assert_eq!(
            project.read("../yard/calls").matches("write").count(),
            1,
            "{script}"
        );
    }
}

/// Answers as Ray does, but hangs up on a submission, and has its job only once `arrived` is set.
fn slow_ray(arrived: Arc<AtomicBool>) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let head: String = BufReader::new(&stream)
                .lines()
                .map_while(Result::ok)
                .take_while(|line| !line.is_empty())
                .collect();
            let (status, body) = match head {
                _ if head.starts_with("POST") => continue,
                _ if head.starts_with("GET /api/version") => (200, r#"{"ray_version": "2"}"#),
                _ if arrived.load(Ordering::SeqCst) => (200, r#"{"status": "RUNNING"}"#),
                _ => (404, ""),
            };
            write!(
                stream,
                "HTTP/1.1 {status} X\r\nContent-Length: {}\r\n\r\n{body}",
                body.len()
            )
            .unwrap();
        }
    });
    url
}

#[test]
fn a_request_that_may_still_be_on_its_way_has_not_failed() {
    let arrived = Arc::new(AtomicBool::new(false));
    let url = slow_ray(Arc::clone(&arrived));
    let project = granted(
        &format!("{{kind: ray, url: '{url}', operations: {{launch: {{command: [train]}}}}}}"),
        "",
    );
    project.ends_in("repair_required", RUN);
    assert_eq!(project.receipts("state"), ["unknown"]);
    arrived.store(true, Ordering::SeqCst);
    project.ok("job poll");
    assert_eq!(
        [project.receipts("state"), project.receipts("job_state")],
        [["done"], ["running"]]
    );
}

#[test]
fn a_request_from_before_a_crash_cannot_be_called_back() {
    let arrived = Arc::new(AtomicBool::new(false));
    let url = slow_ray(Arc::clone(&arrived));
    let project = granted(
        &format!("{{kind: ray, url: '{url}', operations: {{launch: {{command: [train]}}}}}}"),
        "",
    );
    project.crash("before_receipt", RUN);
    project.ok("goal pause --as-owner");
    project.ok("job poll");
    assert_eq!(project.receipts("state"), ["unknown"]);
    arrived.store(true, Ordering::SeqCst);
    project.ok("job poll");
    assert_eq!(project.receipts("state"), ["done"]);
}

#[test]
fn a_programs_own_id_comes_back_to_it_whatever_its_shape() {
    for id in ["projects/p/jobs/123", "gpu01.corp.internal:4412"] {
        let project = granted(YARD, "");
        project.yard_on(
            "write",
            &format!(r#"echo '{{"result": "ok", "external_id": "{id}"}}'; exit"#),
        );
        project.yard_on("read", "field external_id; echo $value > ../yard/asked");
        project.ends_in("validated_completion", RUN);
        assert!(!project.ok("job poll").to_string().contains(id));
        assert_eq!(project.read("../yard/asked").trim(), id);
    }
}

const SLURM: &str = "{kind: slurm, operations: {launch: {command: [train]}}}";

/// Writes stand-ins for Slurm's programs, and returns a `PATH` that has them.
fn fake_slurm(project: &Project, squeue: &str, sacct: &str) -> String {
    for (name, script) in [
        ("sbatch", "echo 7"),
        ("squeue", squeue),
        ("scancel", ":"),
        ("sacct", sacct),
    ] {
        project.write(&format!("../bin/{name}"), format!("#!/bin/sh\n{script}\n"));
    }
    let chmod = project
        .program("chmod")
        .args(["-R", "+x", "../bin"])
        .status();
    assert!(chmod.unwrap().success());
    let bin = project.home.path().join("bin");
    format!("{}:{}", bin.display(), std::env::var("PATH").unwrap())
}

#[test]
fn slurm_is_asked_once_for_all_jobs_and_ever_less_often() {
    let project = granted(SLURM, FIVE);
    let path = fake_slurm(&project, "echo >>../asked; cat ../queue", "exit 1");
    project.write("../queue", "");
    assert_eq!(project.call_with("PATH", &path, RUN)["ok"], true);
    let jobs = project.receipts("job_id");
    let list = |row: &str| {
        let rows: Vec<_> = jobs.iter().map(|job| format!("{job}|7|{row}\n")).collect();
        project.write(
            "../queue",
            rows.concat() + "an array|8_[1-9]|PENDING|None\n",
        );
    };
    let poll = || project.call_with("PATH", &path, "job poll");
    let asked = || project.read("../asked").len() as u64;

    list("PENDING|Priority");
    let (before, started) = (asked(), Instant::now());
    together(4, |_| assert_eq!(poll()["jobs"][4]["job_state"], "queued"));
    let most = 1 + started.elapsed().as_secs() / 5;
    assert!((1..=most).contains(&(asked() - before)));

    // Makes the last answer old, polls, and gives the reply and the seconds until the next ask.
    let file = ".loopx/local/providers/yard.squeue";
    let snapshot = || serde_json::from_str::<Value>(&project.read(file)).unwrap();
    let poll_later = || {
        let mut old = snapshot();
        old["taken_at"]["secs_since_epoch"] = 1.into();
        project.write(file, old.to_string());
        (poll(), snapshot()["interval"]["secs"].take())
    };
    list("PENDING|PartitionTimeLimit");
    let (reply, interval) = poll_later();
    says(&reply["warnings"][0], "is queued (unschedulable)");
    assert_eq!(interval, 5);
    assert_eq!([0; 5].map(|_| poll_later().1), [10, 20, 40, 60, 60]);

    project.write("../queue", "garbage");
    says(&poll_later().0["warnings"][0], "cannot be read");
    assert_eq!(poll_later().1, 10);

    list("OUT_OF_MEMORY|OutOfMemory");
    poll_later();
    assert_eq!(project.receipts("job_cause"), ["out_of_memory"; 5]);
    says(
        &project.ok(&format!("job log --job-id {}", jobs[0]))["message"],
        "Slurm job 7 is OUT_OF_MEMORY",
    );
}

#[test]
fn job_log_follows_a_job_to_its_end() {
    let project = granted(
        "{kind: process, operations: {launch: {command: [sh, job.sh]}}}",
        "",
    );
    let script = r"echo first; until [ -e go ]; do sleep 0.05; done
        printf '\033[2Jlast\r\n' >&2; exit 3";
    project.write("job.sh", script);
    project.ends_in("validated_completion", RUN);
    let log = format!("job log --job-id {}", project.receipts("job_id")[0]);
    let mut follower = project.plain(&format!("{log} --follow"));
    follower.stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut follower = follower.spawn().unwrap();
    let mut lines = BufReader::new(follower.stdout.take().unwrap()).lines();
    assert_eq!(lines.next().unwrap().unwrap(), "first");
    let page = project.ok(&log);
    assert_eq!([&page["text"], &page["job_state"]], ["first\n", "running"]);

    project.write("go", "");
    assert_eq!(lines.map(Result::unwrap).collect::<Vec<_>>(), ["[2Jlast"]);
    let end = follower.wait_with_output().unwrap();
    assert!(
        end.status.success() && end.stderr.ends_with(b"is failed.\n"),
        "{end:?}"
    );

    project.edit_registry("job.sh", "other.sh");
    let rest = project.ok(&format!("{log} --offset {}", page["next_offset"]));
    assert_eq!(rest["text"], "\u{1b}[2Jlast\r\n");
    project.refused("job log --job-id fx-0", "not_found");
    project.refused(&format!("{log} --follow"), "usage");
}

#[test]
fn an_exec_program_can_give_a_cause_but_no_output() {
    for (word, cause) in [("preempted", Some("preempted")), ("/a/path", None)] {
        let project = granted(YARD, "");
        project.ends_in("validated_completion", RUN);
        let reply = json!({"result": "ok", "state": "failed", "cause": word});
        project.yard_on("read", &format!("echo '{reply}'; exit"));
        let job = project.ok("job poll")["jobs"][0].take();
        assert_eq!(
            (&job["job_state"], job["job_cause"].as_str()),
            (&json!("failed"), cause)
        );
        let log = format!("job log --job-id {}", project.receipts("job_id")[0]);
        says(&project.call(&log)["error"], "does not get the output");
    }
}

/// The controller has forgotten the job, and accounting gives `row`.
#[test]
fn a_stale_accounting_row_or_a_late_file_decides_no_job() {
    // The third is a file of the job's record that then holds 0: its exit status, or when it was
    // first seen ended.
    for (row, seen, file, later) in [
        ("7|RUNNING", "unknown", "exit", "succeeded"),
        ("7|COMPLETED", "running", "exit", "succeeded"),
        ("7|COMPLETED", "running", "seen_ended", "succeeded"),
        ("7|TIMEOUT", "failed", "exit", "failed"),
    ] {
        let project = granted(SLURM, "");
        let path = fake_slurm(&project, ":", &format!("echo '{row}'"));
        assert_eq!(project.call_with("PATH", &path, RUN)["ok"], true);
        let job = &project.receipts("job_id")[0];
        let poll = || {
            project.call_with("PATH", &path, &format!("job poll --job-id {job}"))["jobs"][0]["job_state"].take()
        };
        assert_eq!(poll(), seen, "{row}");
        project.write(&format!(".loopx/local/effects/{job}/{file}"), "0");
        assert_eq!(poll(), later, "{row}");
    }
}

#[test]
fn a_stop_that_finds_no_such_job_is_no_success() {
    let project = granted(YARD, "");
    project.ends_in("validated_completion", RUN);
    project.yard_on(
        "read",
        r#"echo '{"result": "ok", "state": "unknown"}'; exit"#,
    );
    let stop = format!(
        "job stop --job-id {} --as-owner",
        project.receipts("job_id")[0]
    );
    says(
        &project.refused(&stop, "provider_failed")["error"],
        "may still run",
    );
}

#[test]
fn a_failed_preflight_stores_and_sends_nothing() {
    let project = granted(YARD, FIVE);
    project.yard_on(
        "preflight",
        r#"echo '{"result": "failed", "reason": "queue_full"}'; exit"#,
    );
    says(
        &project.ends_in("host_failure", RUN)["summary"],
        "queue_full",
    );
    assert_eq!(
        (
            project.receipts("state").len(),
            project.launched(),
            project.spent()
        ),
        (0, 0, 0)
    );
}

#[test]
fn a_write_whose_fate_is_unknown_waits_for_the_owner() {
    for (fate, script, sends) in [
        ("--done --external-id j-9", "launch; exit 1", 1),
        ("--not-done", "exit 1", 2),
    ] {
        let project = granted(YARD, "");
        project.yard_on("write", script);
        project.yard_on("look_up", "exit 1");
        project.ends_in("repair_required", RUN);
        project.yard_on("write", "");
        project.yard_on("look_up", r#"echo '{"result": "absent"}'; exit"#);
        project.ok("todo accept --todo-id todo-1 --as-owner");
        project.ends_in("repair_required", "turn run");
        assert_eq!(project.receipts("state"), ["unknown"]);

        let resolve = format!("job resolve --job-id {}", project.receipts("effect_ref")[0]);
        assert_eq!(
            project.ok("status")["owner_actions"][0]["command"],
            format!("loopx {resolve}")
        );
        project.refused(&resolve, "usage");
        project.refused(&format!("{resolve} {fate} --agent-id a1"), "owner_only");
        project.ok(&format!("{resolve} {fate} --as-owner"));
        project.refused(
            &format!("{resolve} {fate} --as-owner"),
            "illegal_transition",
        );
        project.ok("todo accept --todo-id todo-1 --as-owner");
        project.ends_in("validated_completion", "turn run");
        assert_eq!(
            (
                project.launched(),
                project.read("../yard/calls").matches("write").count()
            ),
            (1, sends)
        );
    }
}

#[test]
fn the_owner_stops_a_job_without_pack_grant_or_quota() {
    let project = granted(YARD, "");
    project.ends_in("validated_completion", RUN);
    assert_eq!(project.ok("job poll")["jobs"][0]["job_state"], "running");
    let job = format!("--job-id {}", project.receipts("job_id")[0]);
    project.refused("job poll --job-id fx-0", "not_found");
    project.yard_on("read", "echo garbage; exit");
    project.refused(&format!("job poll {job}"), "provider_failed");
    project.yard_on("read", "");

    project.edit_registry("enabled: true", "enabled: false");
    project.edit_registry("slots: 20", "slots: 1");
    project.ok("provider disable yard --as-owner");
    project.refused(&format!("job stop {job} --agent-id a1"), "owner_only");
    project.ok(&format!("job stop {job} --as-owner"));
    assert_eq!(project.read("../yard/state"), "stopped\n");
    assert_eq!(project.receipts("job_state"), ["stopped"]);
    project.refused(&format!("job stop {job} --as-owner"), "illegal_transition");
}
