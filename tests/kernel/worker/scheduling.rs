//! What a worker runs, when it sleeps, and how it stops.

use super::*;

#[test]
fn it_sleeps_through_a_gate_a_pause_a_deferral_and_an_empty_quota() {
    let site = Site::with(
        &REGISTRY.replace(
            "    executor:",
            "    quota: {slots: 3, window_hours: 24}\n    executor:",
        ),
        "",
    );
    site.add_todos(4);
    site.ok("gate open --todo-id todo-1 --question 'This too?'");
    site.ok("todo defer --todo-id todo-2 --until 2h");
    site.ok("todo defer --todo-id todo-3 --until 3h");
    assert_ne!(site.ok("status")["worker_alive"], true);
    let worker = site.work("");
    eventually("the free todo was done", || site.count("done") == 1);
    assert_eq!(site.ok("status")["worker_alive"], true);

    site.ok("goal pause --as-owner");
    site.approve();
    site.ok("goal resume --as-owner");
    eventually("the gated todo was done", || site.count("done") == 2);
    site.pass(4 * 3_600);
    eventually("the quota ran out", || {
        site.mentions("quota has run out") == 1 && site.count("done") == 3
    });
    site.pass(DAY);
    eventually("the goal was finished", || {
        site.mentions("goal is finished") == 1
    });
    assert_eq!(site.read("../runs"), "todo-4\ntodo-1\ntodo-2\ntodo-3\n");
    worker.stop();
    assert_ne!(site.ok("status")["worker_alive"], true);
}

#[test]
fn two_workers_with_parallel_turns_run_each_todo_once() {
    let site = Site::new(&format!("mkdir -p out; touch out/$LOOPX_TODO_ID; {STAY}"));
    site.add_todos(12);
    let _workers = [site.work("--parallel 2"), site.work("--parallel 2")];
    eventually("four turns ran at once", || site.runs() == 4);
    site.write("../go", "");
    eventually("all were done", || site.count("done") == 12);
    assert_eq!(
        (
            site.runs(),
            fs::read_dir(site.root.join("out")).unwrap().count()
        ),
        (12, 12)
    );
}

#[test]
fn a_todos_own_executor_comes_before_the_goals() {
    let other = "executors:\n  other: {command: [sh, -c, 'echo other >> $OUTSIDE/runs']}";
    let site = Site::with(&REGISTRY.replace("executors:", other), "");
    site.install("other");
    site.add_todo(&format!("{PASSES} --executor other"));
    site.add_todo(PASSES);
    let _worker = site.work("");
    eventually("both were done", || site.count("done") == 2);
    assert_eq!(site.read("../runs"), "other\ntodo-2\n");
}

#[test]
fn the_first_signal_lets_a_turn_finish_and_the_second_ends_it() {
    for is_patient in [true, false] {
        let site = Site::new(STAY);
        site.add_todos(2);
        let mut worker = site.work("");
        eventually("a turn began", || site.runs() == 1);
        worker.terminate();
        eventually("it heard", || {
            site.read("../worker.log").contains("Stopping")
        });
        if is_patient {
            drop(site.write("../go", ""))
        } else {
            worker.terminate()
        }
        assert!(worker.0.wait().unwrap().success());
        assert_eq!(
            (site.runs(), site.count("done"), site.slots().1),
            (1, usize::from(is_patient), 0)
        );
        assert_eq!(
            site.ok("todo show --todo-id todo-1")["todo"]["retry"],
            Value::Null
        );
    }
}

#[test]
fn a_todo_that_keeps_failing_goes_to_review_across_restarts() {
    let site = Site::new("");
    site.add_todo("--validation-command false");
    for attempt in 1..=5 {
        let worker = site.work("");
        eventually("it was tried", || site.runs() == attempt);
        worker.stop();
        assert_eq!(site.count("review"), usize::from(attempt == 5));
        site.pass(1 << (attempt - 1));
    }
    let _worker = site.work("");
    eventually("the owner heard", || {
        site.mentions("todo accept --todo-id todo-1") == 1
    });
    let activity = site.activity("1h");
    assert_eq!(
        (
            &activity["failing"][0]["failure_count"],
            &activity["waiting_count"]
        ),
        (&5.into(), &1.into())
    );
}

#[test]
fn an_executor_that_fails_on_every_todo_is_suspended_and_no_todo_is_blamed() {
    let site = Site::new("echo Please log in >&2; exit 1");
    site.add_todos(8);
    let _worker = site.work("");
    eventually("the owner heard", || {
        site.mentions("provider enable agent") == 1
    });
    says(&site.ok("status")["owner_actions"], "agent");
    assert_eq!((site.runs(), site.count("open")), (5, 8));

    site.write("../agent", "");
    site.ok("provider enable agent --as-owner");
    site.pass(2);
    eventually("all were done", || site.count("done") == 8);
}

#[test]
fn slow_polls_run_side_by_side_and_hold_up_no_turn() {
    let site = Site::new("");
    site.add_todos(4);
    for n in 1..=3 {
        site.ok(&format!("todo monitor --todo-id todo-{n} --handle ci-{n} --poll-command 'echo >> $OUTSIDE/polls; {STAY}'"));
    }
    let _worker = site.work("");
    eventually("three polls hung", || {
        site.read("../polls").len() == 3 && site.count("done") == 1
    });
    site.write("../go", "");
    eventually("all were done", || site.count("done") == 4);
}

#[test]
fn it_finishes_what_a_crash_left_and_outlives_a_broken_registry() {
    let site = Site::new("");
    site.add_todos(1);
    site.crash("validation", "turn run");
    let (_worker, registry) = (site.work(""), site.registry());
    eventually("the turn was finished", || site.count("done") == 1);
    site.set_registry("goals: [");
    eventually("it complained", || {
        site.read("../worker.log").contains("registry")
    });
    site.set_registry(&registry);
    site.add_todo(PASSES);
    eventually("it went on", || site.count("done") == 2);
    assert_eq!(site.runs(), 2);
}

#[test]
fn it_runs_a_conversations_queue() {
    let chat = r#"executors:
  chat: {command: [echo, '{"decision":"adopt","conclusion":"Ship it"}']}"#;
    let site = Site::with(
        &REGISTRY
            .replace("executors:", chat)
            .replace("    executor:", "    agents: [a1]\n    executor:"),
        "",
    );
    site.install("chat");
    site.ok("conversation add --conversation-id design --thread-id t1 --executor chat --as-owner");
    site.ok("conversation grant --from g/a1 --to conversation:design --as-owner");
    let _worker = site.work("");
    site.ok("inbox request --agent-id a1 --to conversation:design@1 --operation-id o --purpose Review --brief Please");
    eventually("the answer came", || {
        site.ok("inbox list --agent-id a1")["sent"][0]["state"] == "answered"
    });
}

#[test]
fn status_since_counts_only_that_time() {
    let site = Site::new("");
    site.add_todos(3);
    site.ok("turn run");
    site.pass(DAY);
    site.ok("turn run");
    site.ends_in("host_failure", "turn run -- false");
    let night = site.activity("12h");
    assert_eq!(
        (
            each(&night["completed"], "todo_id"),
            each(&night["failing"], "todo_id")
        ),
        (vec!["todo-2"], vec!["todo-3"])
    );
    assert_eq!(
        [
            &night["turn_count"],
            &night["spent_slots"],
            &site.activity("2d")["spent_slots"]
        ],
        [2, 1, 2]
    );
}
