//! What the pages show.

use crate::client::Server;
use crate::support::{PLAIN, Project, packs};

#[test]
fn goals_that_need_the_owner_come_first() {
    let project = Project::with("goals:\n  - {id: calm}\n  - {id: urgent}\n");
    project.ok("gate open --goal-id urgent --question 'Ship it?'");
    let page = Server::start(&project, "").page("/");
    assert!(page.find("/goals/urgent").unwrap() < page.find("/goals/calm").unwrap());
}

#[test]
fn what_is_next_is_said_without_a_command() {
    let project = Project::with(PLAIN);
    project.add_todo("--validation review_packet");
    let urgent = project.add_todo("--validation review_packet --priority P0");
    let server = Server::start(&project, "--as-owner");
    assert!(server.page("/goals/g").contains(&format!(
        "<dd>{urgent} is first in line: Write the report</dd>"
    )));
    project.ok("gate open --question 'Ship it?'");
    assert!(
        server
            .page("/goals/g")
            .contains("<dd>Nothing can run now. Waiting for the owner: 1 decision.</dd>")
    );
}

#[test]
fn a_failed_turn_is_not_drawn_as_validated_and_charged() {
    let project = Project::with(PLAIN);
    project.add_todo("--validation-command true");
    project.refused("turn run --turn-id t1 -- false", "turn_failed");
    project.ok("turn run --turn-id t2 -- true");
    let server = Server::start(&project, "");
    let page = server.page("/turns/t1") + &server.page("/turns/t2");
    for phase in ["Validation", "Quota spend"] {
        let drawn = [
            format!("<li>{phase}: none<"),
            format!(r#"<li class="passed">{phase}<"#),
        ];
        assert_eq!(
            drawn.map(|item| page.matches(&item).count()),
            [1, 1],
            "{page}"
        );
    }
}

#[test]
fn markup_stays_text() {
    let markup = r#"<img src=x onerror="alert(1)">"#;
    let project = Project::with(&format!("goals:\n  - id: g\n    objective: '{markup}'\n"));
    project.ok(&format!("todo add --text '{markup}'"));
    project.ok(&format!("gate open --question '{markup}'"));
    let server = Server::start(&project, "--as-owner");
    let reject = server.decision("reject_gate", "gate-1");
    let refusal = server
        .post(&reject.with("note", "</textarea><img> password=hunter22"))
        .body;
    let pages = [
        "/",
        "/goals/g",
        "/goals/g/decisions",
        "/goals/g/todos",
        "/goals/g/todos?q=%22%3E%3Cimg%3E",
        "/goals/g?done=drop_todo&about=%3Cimg%3E",
        "/todos/todo-1",
        "/todos/todo-1/edit",
        &reject.path,
    ]
    .map(|path| server.page(path));
    for page in pages.iter().chain([&refusal]) {
        assert!(page.contains("&lt;img") && !page.contains("<img"), "{page}");
    }
}

#[test]
fn a_long_list_is_paged_with_nothing_lost_or_repeated() {
    let project = Project::with(PLAIN);
    let ids: Vec<String> = (0..23)
        .map(|_| project.add_todo("--validation review_packet"))
        .collect();
    ids.iter()
        .take(5)
        .for_each(|id| drop(project.ok(&format!("todo supersede --todo-id {id}"))));
    let server = Server::start(&project, "");
    let [first, second] = [1, 2].map(|page| server.page(&format!("/goals/g/todos?page={page}")));
    assert_eq!(
        [&first, &second].map(|page| page.matches("<article").count()),
        [20, 3]
    );
    assert_eq!(
        [&first, &second].map(|page| page.contains(r#"rel="next""#)),
        [true, false]
    );
    assert!(ids.iter().all(|id| {
        [&first, &second]
            .iter()
            .any(|page| page.contains(&format!("<span>{id}</span>")))
    }));
    assert!(
        server
            .page("/goals/g/todos?page=4294967295")
            .contains("The list ends before")
    );
    assert_eq!(server.get("/goals/g/todos?page=-1").status, 400);
}

#[test]
fn empty_pages_say_what_to_do_and_reading_writes_nothing() {
    let project = Project::empty();
    let server = Server::start(&project, "--as-owner");
    assert!(server.page("/").contains("loopx init"));
    assert!(!project.root.join(".loopx").exists());
    project.set_registry("goals: []\n");
    assert!(server.page("/").contains("loopx goal add"));
    project.set_registry(PLAIN);
    assert!(server.page("/goals/g").contains("loopx todo add"));
    assert!(
        server
            .page("/goals/g/turns")
            .contains("loopx quota should-run")
    );
    assert!(
        server
            .page("/collaboration")
            .contains("loopx conversation add")
    );
    for missing in [
        "/goals/h",
        "/goals/g/nothing",
        "/goals/..",
        "/collaboration/conversation/x",
        "/gates/x/draft",
        "/todos/x",
        "/turns/x",
        "/jobs/x",
    ] {
        assert_eq!(server.get(missing).status, 404, "{missing}");
    }
}

#[test]
fn a_failing_pack_costs_only_its_card() {
    let bytes = std::fs::read(packs::component("misbehaving")).unwrap();
    let pin = format!(
        "{{source: pack.wasm, sha256: '{}'}}",
        loopx_kernel::digest::of_bytes(&bytes)
    );
    let entry = "{enabled: true, panic_in_view: true}";
    let project = Project::with(&format!(
        "{PLAIN}domain_packs: {{misbehaving: {entry}}}\npacks: {{misbehaving: {pin}}}\n"
    ));
    project.write("pack.wasm", bytes);
    let page = Server::start(&project, "").page("/goals/g");
    assert!(
        page.contains("Pack misbehaving has no card") && page.contains("0 of 20 slots"),
        "{page}"
    );
}

#[test]
fn a_broken_registry_is_an_error_page_until_it_is_mended() {
    let project = Project::with(&PLAIN.replace("objective", "objectiv"));
    let server = Server::start(&project, "--as-owner");
    let (broken, stamp) = (server.get("/goals/g"), server.page("/stamp"));
    assert!(
        broken.status == 500 && broken.body.contains("registry.yaml line 3"),
        "{}",
        broken.body
    );
    assert!(
        broken.body.contains("<code>objective</code>"),
        "{}",
        broken.body
    );
    project.set_registry(PLAIN);
    assert_ne!(server.page("/stamp"), stamp);
    assert!(server.page("/goals/g").contains("Write the report"));
}

#[test]
fn a_gate_in_one_goal_comes_before_the_todos_in_review_of_another() {
    let project = Project::with("goals: [{id: g}, {id: h}]\n");
    project.ok("todo add --goal-id g --text Stopped --validation review_packet");
    project.ok("gate open --todo-id todo-1 --question May?");
    project.ok("gate reject --gate-id gate-1 --as-owner");
    project.ok("gate open --goal-id h --question 'Ship it?'");
    let page = Server::start(&project, "").page("/");
    assert!(page.contains("Waiting for the owner: 2 decisions."));
    assert!(page.find("Ship it?").unwrap() < page.find("Stopped").unwrap());
}

#[test]
fn decisions_and_decided_gates_are_paged_as_one_list() {
    let project = Project::with(PLAIN);
    for number in 1..=23 {
        project.ok(&format!("gate open --question Q{number}?"));
        if number <= 6 {
            project.ok(&format!("gate approve --gate-id gate-{number} --as-owner"));
        }
    }
    let server = Server::start(&project, "");
    let pages = [1, 2].map(|page| server.page(&format!("/goals/g/decisions?page={page}")));
    assert_eq!(
        pages
            .each_ref()
            .map(|page| page.matches("<article").count()),
        [20, 3]
    );
    assert!((1..=23).all(|number| pages.concat().contains(&format!(">Q{number}?<"))));
}

#[test]
fn a_todo_to_accept_says_what_checks_it() {
    let project = Project::with(&format!(
        "{PLAIN}validators: {{unit: {{command: ['true']}}}}\n"
    ));
    for check in [
        "--validator unit",
        "--validation-command 'test -s hidden.txt'",
    ] {
        let id = project.add_todo(&format!("--validation code_tests {check}"));
        project.ok(&format!(
            "gate open --todo-id {id} --question 'May it run?'"
        ));
        project.ok(&format!(
            "gate reject --gate-id {} --as-owner",
            project.open_gate()
        ));
    }
    let server = Server::start(&project, "--as-owner");
    let page = |id| server.page(&format!("/decide?act=accept_todo&id={id}"));
    assert!(page("todo-1").contains("Code tests: validator <code>unit</code>"));
    assert!(page("todo-2").contains("test -s hidden.txt"));
}

#[test]
fn a_conversation_that_waits_or_has_failed_needs_the_owner_once() {
    let project =
        Project::with("goals: [{id: g}, {id: h}]\nexecutors: {chat: {command: ['false']}}\n");
    project.install("chat");
    project
        .ok("conversation add --conversation-id design --thread-id t1 --executor chat --as-owner");
    project.ok("conversation say --conversation-id design --text Hello --as-owner");
    let (server, run) = (
        Server::start(&project, ""),
        "conversation run --conversation-id design",
    );
    assert!(
        server
            .page("/")
            .contains("Waiting for the owner: 1 decision.")
    );
    project.refused(run, "turn_failed");
    assert!(
        server
            .page("/goals/g/decisions")
            .contains(&format!("{run} --retry message-1"))
    );
}
