//! Todos as real tickets: whole texts, edits, dependencies, imports and searches.

use serde_json::{Value, json};

use crate::common::*;
use crate::support::*;

const TICKET: &str = "Fix the crash in /home/dev/app/src/main.rs\r\n\r\n\
    See https://tracker.example.org/browse/APP-12?focus=3 and ~/notes/crash.txt.\n\
    ```rust\n\tlet token = lexer.next_token();\n\tlet password = form.password.trim();\n\
    \theaders.insert(\"Authorization\", format!(\"Bearer {token}\"));\n```\n\
    Set `API_KEY=$API_KEY` first. It broke in 4b825dc642cb6eb9a060e54bf8d69288fbee4904. 特征  \n";

impl Project {
    fn show(&self, id: &str) -> Value {
        self.ok(&format!("todo show --todo-id {id}"))
    }

    fn listed(&self, flags: &str) -> String {
        each(&self.ok(&format!("todo list {flags}"))["todos"], "todo_id").join(" ")
    }

    fn awaited_by(&self, id: &str) -> String {
        each(&self.show(id)["waits_for"], "todo_id").join(" ")
    }

    fn import(&self, content: &str) -> Value {
        self.write("../backlog", content);
        self.call(&format!("todo import --file ../backlog {PASSES}"))
    }

    /// Runs all that can run, and gives the todos in the order of their turns.
    fn run_all(&self) -> String {
        let report = self.ok("turn run --until-idle -- true");
        each(&report["turns"], "todo_id").join(" ")
    }
}

#[test]
fn a_ticket_reaches_the_executor_whole_and_the_public_pages_as_a_title() {
    let project = Project::with(PLAIN);
    project.write("../ticket.md", TICKET);
    project.ok(&format!("todo add --text-file ../ticket.md {PASSES}"));
    assert_eq!(project.show("todo-1")["todo"]["text"], TICKET);

    let page = project.read(".loopx/goals/g/ACTIVE_GOAL_STATE.md");
    let replies =
        ["status", "handoff", "todo list", "log"].map(|line| project.ok(line).to_string());
    for public in replies.iter().chain([&page]) {
        assert!(
            !["/home/dev", "tracker", "lexer"]
                .iter()
                .any(|it| public.contains(it)),
            "{public}"
        );
    }
    assert!(page.contains("Fix the crash in"), "{page}");

    project.ends_in(
        "validated_completion",
        &format!("turn run {}", script("cat > $OUTSIDE/input")),
    );
    let input: Value = serde_json::from_str(&project.read("../input")).unwrap();
    assert_eq!(
        (text(&input["text"]), text(&input["check"])),
        (TICKET, "true")
    );
}

#[test]
fn a_text_with_a_credential_or_past_the_limit_is_refused() {
    let project = Project::with(PLAIN);
    let key = format!("Rotate the key\n\nIt is ghp_{}", "a1B2".repeat(9));
    let cases = [
        (key, "not_public_safe"),
        ("word ".repeat(60_000), "limit_exceeded"),
        (" \n\n".into(), "invalid_argument"),
    ];
    for (content, code) in cases {
        project.write("../ticket.md", content);
        project.refused("todo add --text-file ../ticket.md", code);
    }
    assert_eq!(project.listed(""), "");
}

#[test]
fn a_gates_question_and_the_owners_note_take_links() {
    let project = with_todo();
    project.ok("gate open --todo-id todo-1 --question 'Merge https://example.org/pull/7?'");
    says(&project.ok("gate list"), "https://example.org/pull/7");
    assert!(!project.ok("status").to_string().contains("example.org"));
    project.ok("gate approve --gate-id gate-1 --note 'Yes, as in /srv/specs/v2.md' --as-owner");
    says(
        &project.ok("turn begin")["input"]["note"],
        "/srv/specs/v2.md",
    );
}

#[test]
fn an_edit_keeps_the_id_the_turns_and_the_waits() {
    let project = with_todo();
    project.add_todo("--validation-command false");
    project.ends_in("validation_failed", "turn run --todo-id todo-2 -- true");
    project.ok("todo edit --todo-id todo-2 --after todo-1");
    project.ok(&format!(
        "todo edit --todo-id todo-2 --text 'Write less' --priority P0 {PASSES}"
    ));
    let shown = project.show("todo-2");
    assert_eq!(
        (
            text(&shown["title"]),
            text(&shown["check"]),
            items(&shown["turns"]).len()
        ),
        ("Write less", "true", 1)
    );
    assert_eq!(
        each(&project.show("todo-1")["blocks"], "todo_id"),
        ["todo-2"]
    );
    assert_eq!(project.run_all(), "todo-1 todo-2");
    project.refused(
        "todo edit --todo-id todo-2 --text Again",
        "illegal_transition",
    );
}

#[test]
fn an_agent_can_edit_away_only_its_own_bars() {
    let project = with_todo();
    project.add_todo("--validation-command false --after todo-1");
    project.add_todo("--validation-command false --after todo-1 --agent-id a1");
    for change in [PASSES, "--not-after todo-1"] {
        project.refused(
            &format!("todo edit --todo-id todo-2 {change} --agent-id a1"),
            "owner_only",
        );
        project.refused(
            &format!("todo edit --todo-id todo-3 {change} --agent-id a2"),
            "owner_only",
        );
        project.ok(&format!(
            "todo edit --todo-id todo-3 {change} --agent-id a1"
        ));
    }
    project.ok("todo edit --todo-id todo-2 --after todo-3 --agent-id a1");
    project.refused(
        "todo edit --todo-id todo-2 --not-after todo-1 --agent-id a1",
        "owner_only",
    );
}

#[test]
fn a_todo_waits_for_all_and_a_cycle_is_refused_with_its_path() {
    let project = with_todo();
    project.add_todo(PASSES);
    project.add_todo(&format!(
        "{PASSES} --priority P0 --after todo-1 --after todo-2"
    ));
    project.add_todo(&format!("{PASSES} --priority P0 --after todo-3"));
    for line in [
        "todo edit --todo-id todo-1 --after todo-4",
        "todo defer --todo-id todo-1 --until-todo todo-4",
    ] {
        says(
            &project.refused(line, "invalid_argument"),
            "todo-1 -> todo-4 -> todo-3 -> todo-1",
        );
    }
    project.refused("todo add --text More --after todo-9", "not_found");
    project.refused("todo complete --todo-id todo-3", "not_runnable");
    assert_eq!(project.run_all(), "todo-1 todo-2 todo-3 todo-4");
}

#[test]
fn deferring_and_superseding_drop_no_wait() {
    let project = with_todo();
    project.add_todo(PASSES);
    project.add_todo(PASSES);
    project.ok("todo defer --todo-id todo-3 --until-todo todo-1");
    project.ok("todo defer --todo-id todo-3 --until-todo todo-2");
    assert_eq!(project.awaited_by("todo-3"), "todo-2 todo-1");
    project.ok("todo supersede --todo-id todo-3 --text Other --priority P0");
    project.ok("todo supersede --todo-id todo-1 --text First");
    assert_eq!(project.awaited_by("todo-4"), "todo-2 todo-5");
    assert_eq!(project.run_all(), "todo-2 todo-5 todo-4");
}

#[test]
fn the_owner_decides_on_many_drafts_or_on_none() {
    let project = Project::with(PLAIN);
    for _ in 0..4 {
        let id = project.add_todo("--validation-command false");
        project.ok(&format!(
            "todo supersede --todo-id {id} --text Easier {PASSES} --agent-id a1"
        ));
    }
    project.refused("todo accept --all-drafts --agent-id a1", "owner_only");
    project.refused(
        "todo drop --todo-id todo-2 todo-1 --as-owner",
        "illegal_transition",
    );
    assert_eq!(
        project.listed("--status draft"),
        "todo-2 todo-4 todo-6 todo-8"
    );
    project.ok("todo drop --todo-id todo-2 todo-4 --as-owner");
    project.ok("todo accept --all-drafts --as-owner");
    assert_eq!(project.run_all(), "todo-6 todo-8");
}

#[test]
fn the_list_searches_whole_texts_and_pages() {
    let project = Project::with(PLAIN);
    let lines = (1..=30).map(|n| {
        let body = if n % 10 == 0 { "Größe: 100% of Parser_V2" } else { "Parser V2" };
        format!("{}\n", json!({"text": format!("Ticket {n}\n{body}"), "priority": if n == 20 { "P0" } else { "P2" }}))
    });
    assert_eq!(
        items(&project.import(&lines.collect::<String>())["added"]).len(),
        30
    );
    project.ok("todo complete --todo-id todo-30 --agent-id a1");
    project.ok("todo claim --todo-id todo-3 --agent-id a1");

    for search in ["'GRÖßE ticket'", "%", "parser_v2"] {
        assert_eq!(
            project.listed(&format!("--search {search}")),
            "todo-20 todo-10 todo-30"
        );
    }
    assert_eq!(project.listed("--search % --status done"), "todo-30");
    assert_eq!(project.listed("--agent a1"), "todo-3 todo-30");
    assert_eq!(project.listed("--priority P0"), "todo-20");
    let pages = [0, 12, 24].map(|offset| project.listed(&format!("--limit 12 --offset {offset}")));
    assert_eq!(pages.join(" "), project.listed(""));
}

#[test]
fn an_import_is_whole_or_nothing_and_adds_an_item_once() {
    let project = Project::with(PLAIN);
    let (first, second) = (
        r#"{"id": 7, "text": "Ship", "after": ["T-1"]}"#,
        r#"{"id": "T-1", "text": "Build"}"#,
    );
    for (last, cause) in [
        (r#"{"text": "Cut"#, "line 3"),
        (r#"{"text": "Test", "afer": []}"#, "afer"),
        (r#"{"text": "Test", "after": ["T-9"]}"#, "T-9"),
        (r#"{"id": "7", "text": "Test"}"#, "same `id`"),
        (
            r#"{"id": "me", "text": "Test", "after": ["me"]}"#,
            "wait for itself",
        ),
    ] {
        let reply = project.import(&[first, second, last].join("\n"));
        assert_eq!(
            (text(&reply["error_code"]), project.listed("")),
            ("import_invalid", String::new())
        );
        says(&reply["error"], cause);
    }
    assert_eq!(
        project.import(&format!("\u{feff}{first}\r\n\r\n{second}\r\n"))["added"],
        json!(["todo-1", "todo-2"])
    );
    assert_eq!(project.run_all(), "todo-2 todo-1");
    let again = project.import(&[first, second, r#"{"text": "Tell", "after": [7]}"#].join("\n"));
    assert_eq!(
        (&again["added"], &again["known_count"]),
        (&json!(["todo-3"]), &json!(2))
    );
}

#[test]
fn a_checklists_item_waits_for_those_nested_in_it() {
    let project = Project::with(PLAIN);
    let list = "# Plan\n\n- [ ] Ship\n  to https://example.org\n  - [x] Design\n  - [ ] Build\n- [ ] Tell\n";
    let first = project.import(&format!("{list}- [] Ask\n").replace('\n', "\r"));
    assert_eq!(first["ticked_count"], 1);
    says(&first["warnings"], "from line 8");
    assert_eq!(
        project.import(&list.replace("[ ] Tell", "[x] Tell"))["added"],
        json!([])
    );
    assert_eq!(
        project.show("todo-1")["todo"]["text"],
        "Ship\nto https://example.org"
    );
    assert_eq!(project.run_all(), "todo-2 todo-1 todo-3");
    assert_eq!(
        project.import("# Only a heading\n")["error_code"],
        "import_invalid"
    );
}

#[test]
fn a_failed_checks_output_reaches_the_log_and_the_next_turn() {
    let project = Project::with(PLAIN);
    project
        .add_todo("--validation-command 'seq 5000; echo expected 4 at /srv/app/sum.py >&2; false'");
    project.ends_in(
        "validation_failed",
        &format!("turn run --turn-id t {}", script("echo thinking")),
    );
    let log = project.ok("turn log --turn-id t");
    assert_eq!(log["executor"], "thinking\n");
    assert!(text(&log["check"]).contains("1\n2\n"));
    let input = project.ok("turn begin")["input"].take();
    let end = text(&input["last_check_output"]);
    assert!(
        end.len() <= 4_096 && end.contains("expected 4 at /srv/app/sum.py"),
        "{end}"
    );
}

#[test]
fn the_log_follows_a_running_turn_to_its_end() {
    let project = Project::with(PLAIN);
    project.add_todo("--validation-command 'echo checked'");
    let turn = project.linger("t", "", "echo working");
    let seen = std::fs::File::create(project.root.join("../seen")).unwrap();
    let mut follower = project
        .plain("turn log --turn-id t --follow")
        .stdout(seen)
        .spawn()
        .unwrap();
    eventually("the log came", || {
        project.read("../seen").contains("working")
    });
    assert!(follower.try_wait().unwrap().is_none());
    project.let_go("t", turn);
    assert!(follower.wait().unwrap().success());
    assert!(project.read("../seen").contains("checked"));
}

#[test]
fn a_poll_that_cannot_run_shows_in_status_until_it_can() {
    let project = with_todo();
    project.ok("todo monitor --todo-id todo-1 --handle ci-7 --poll-command 'sh -c $OUTSIDE/poll'");
    project.at(0, "quota should-run");
    says(
        &project.at(0, "status")["owner_actions"],
        "The poll of todo-1",
    );
    std::os::unix::fs::symlink("/bin/false", project.root.join("../poll")).unwrap();
    project.at(1, "quota should-run");
    assert!(!project.at(1, "status").to_string().contains("The poll of"));
}

#[test]
fn an_agent_program_gets_a_prompt_and_must_give_a_result() {
    let agent = "executors:\n  agent: {input: prompt, command: [sh, -c, 'cat > $OUTSIDE/prompt; cat $OUTSIDE/answer']}\n";
    let project = Project::with(&format!("{PLAIN}{agent}"));
    project.install("agent");
    project.write("../ticket.md", TICKET);
    project.ok("todo add --text-file ../ticket.md --validation-command 'test -d .'");
    project.write("../answer", "I need permission to run programs.\n");
    project.ends_in("host_failure", "turn run --executor agent");
    let prompt = project.read("../prompt");
    for part in [
        &format!("````\n{TICKET}\n````"),
        "out/**",
        "test -d .",
        "result_kind",
    ] {
        assert!(prompt.contains(part), "no `{part}` in {prompt}");
    }
    project.write(
        "../answer",
        "Done.\n{\"result_kind\": \"validated_completion\", \"summary\": \"Fixed\"}\n",
    );
    project.ends_in("validated_completion", "turn run --executor agent");
}

#[test]
fn a_turns_question_and_successor_have_private_bodies_too() {
    let project = with_todo();
    let body = "\\n\\nA body with /srv/app/x.py";
    let run = |kind: &str, field: &str| {
        project.write(
            "../result",
            format!(r#"{{"result_kind": "{kind}", "{field}": "Title{body}"}}"#),
        );
        project.ends_in(kind, "turn run -- sh -c 'cat $OUTSIDE/result'");
        for line in ["status", "handoff", "todo list", "log"] {
            assert!(!project.ok(line).to_string().contains("A body"), "{line}");
        }
    };
    run("user_action_required", "summary");
    says(&project.ok("gate list"), body);
    project.approve();
    run("validated_completion", "successor_text");
    says(&project.show("todo-2")["todo"]["text"], body);
}

#[test]
fn a_deferral_outlasts_a_review() {
    let project = with_todo();
    project.add_todo(&format!("{PASSES} --after todo-1"));
    project.add_todo(PASSES);
    project.ok("todo defer --todo-id todo-2 --until 30d");
    project.ok("todo defer --todo-id todo-3 --until-todo todo-2");
    project.ok("todo supersede --todo-id todo-1 --agent-id a1");
    project.ok("gate open --todo-id todo-3 --question 'Sure?'");
    project.ok("gate reject --gate-id gate-1 --as-owner");
    project.ok("todo accept --todo-id todo-2 todo-3 --as-owner");
    assert_eq!(project.listed("--status deferred"), "todo-2 todo-3");
}

#[test]
fn a_new_wait_for_a_replaced_todo_is_one_for_its_replacement() {
    let project = Project::with(PLAIN);
    project.import(r#"{"id": "A", "text": "One"}"#);
    project.ok("todo supersede --todo-id todo-1 --text Again");
    project.import(r#"{"text": "Two", "after": ["A"]}"#);
    project.add_todo("--after todo-1");
    assert_eq!(
        ["todo-3", "todo-4"].map(|id| project.awaited_by(id)),
        ["todo-2"; 2]
    );
}

#[test]
fn an_undo_makes_no_cycle() {
    let project = with_todo();
    project.add_todo(&format!("{PASSES} --after todo-1"));
    project.add_todo(&format!("{PASSES} --after todo-2"));
    for id in ["t1", "t2"] {
        project.ok(&format!(
            "turn run --turn-id {id} -- sh -c 'mkdir -p out; touch out/{id}'"
        ));
    }
    project.ok("turn undo --turn-id t1 --as-owner");
    project.ok("todo edit --todo-id todo-1 --after todo-3");
    says(
        &project.refused("turn undo --turn-id t2 --as-owner", "invalid_argument"),
        "todo-2 -> todo-1 -> todo-3 -> todo-2",
    );
}
