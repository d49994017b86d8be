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
    project.refused("turn run -- false", "turn_failed");
    project.ok("turn run -- true");
    let page = Server::start(&project, "").page("/goals/g/turns");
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
    let refusal = server
        .post("act=approve&id=%3Cimg%3E&seen=x&note=%3Cimg%3E")
        .body;
    let pages =
        ["/", "/goals/g", "/goals/g/decisions", "/goals/g/todos"].map(|path| server.page(path));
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
fn a_turns_name_takes_no_id_of_the_page() {
    let project = Project::with(PLAIN);
    let names = ["stale", "offline", "gate-1"];
    for name in names {
        project.add_todo("--validation-command true");
        project.ok(&format!("turn run --turn-id {name} -- true"));
    }
    project.ok("gate open --question 'Ship it?'");
    let page = Server::start(&project, "").page("/goals/g");
    assert_eq!(
        names.map(|id| page.matches(&format!(r#" id="{id}""#)).count()),
        [1; 3],
        "{page}"
    );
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
    let page = Server::start(&project, "--as-owner").page("/goals/g/decisions");
    assert!(
        page.contains("Code tests: validator <code>unit</code>") && !page.contains("hidden.txt"),
        "{page}"
    );
    let kept = page
        .split_once("a shell command, kept in <code>")
        .unwrap()
        .1
        .split_once('<')
        .unwrap()
        .0;
    assert!(project.read(kept).contains("test -s hidden.txt"));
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
