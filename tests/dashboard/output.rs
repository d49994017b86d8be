//! A turn's logs and changes, and why a pack was denied.

use crate::client::Server;
use crate::support::{PLAIN, Project, packs, text};

fn after_turn(script: &str, check: &str) -> (Project, Server) {
    let project = Project::with(PLAIN);
    project.write("work.sh", script);
    project.add_todo(&format!("--validation-command '{check}'"));
    project.call("turn run --turn-id t1 -- sh work.sh");
    let server = Server::start(&project, "--as-owner");
    (project, server)
}

#[test]
fn a_failed_turn_shows_both_logs_and_its_diff_as_text() {
    let script =
        r"mkdir -p out; printf '<b>\342\200\256\n' >out/a; printf '\033[31m<i>red\033[0m\n'";
    let (_project, server) = after_turn(script, "echo 3 tests failed; false");
    let page = server.page("/turns/t1");
    for shown in [
        "\n&lt;i&gt;red\n",
        "3 tests failed",
        "<ins>+&lt;b&gt;<mark>U+202E</mark>\n",
    ] {
        assert!(page.contains(shown), "{shown}: {page}");
    }
}

#[test]
fn a_read_only_link_shows_nothing_private() {
    let script = "mkdir -p out; echo private-file >out/a; echo private-log";
    let (project, owners) = after_turn(script, "echo private-check; false");
    project.ok("todo add --text 'Title\nprivate-body'");
    project.ok("gate open --question 'May I?\nprivate-question'");
    let paths = [
        "/turns/t1",
        "/todos/todo-1",
        "/todos/todo-2",
        "/",
        "/goals/g/decisions",
    ];
    let seen_by = |server: &Server| paths.map(|path| server.page(path)).concat();
    let (by_owner, by_others) = (seen_by(&owners), seen_by(&Server::start(&project, "")));
    for what in ["file", "log", "check", "body", "question"] {
        let words = format!("private-{what}");
        assert!(
            by_owner.contains(&words) && !by_others.contains(&words),
            "{words}"
        );
    }
}

#[test]
fn a_long_log_shows_its_end_and_a_long_diff_its_start_and_both_say_so() {
    let script = "mkdir -p out; seq -f 'line %g.' 30000 | tee out/a";
    let (_project, server) = after_turn(script, "true");
    let page = server.page("/turns/t1");
    assert_eq!(page.matches("Only a part is shown").count(), 2);
    assert!(page.contains("\nline 30000.") && !page.contains("\nline 1."));
    assert!(page.contains("+line 1.") && !page.contains("+line 30000."));
    assert!(server.page("/turns/t1?executor=0").contains("\nline 1."));
    assert!(
        server
            .page("/turns/t1?diff=330000")
            .contains("+line 30000.")
    );
    server.page(&format!("/turns/t1?diff={0}&executor={0}", usize::MAX));
}

#[test]
fn a_denial_names_its_setting_and_what_would_allow_it() {
    let project = Project::with(PLAIN);
    std::fs::copy(
        packs::component("misbehaving"),
        project.root.join("pack.wasm"),
    )
    .unwrap();
    project.ok("pack add pack.wasm --as-owner");
    project.ok("pack enable misbehaving --goal-id g --autonomy advisory --as-owner");
    let denial = project.refused("misbehaving put --goal-id g --key k", "action_not_allowed");
    let page = Server::start(&project, "").page("/goals/g/authority");
    let (_, proposals) = page.split_once("Recent proposals").unwrap();
    let command = text(&denial["hint"]).split('`').nth(1).unwrap();
    for shown in [text(&denial["registry_field"]), command] {
        assert!(
            proposals.contains(&format!("<code>{shown}</code>")),
            "{proposals}"
        );
    }
}

#[test]
fn a_credential_is_hidden_though_a_page_would_escape_it() {
    let (project, _) = after_turn("mkdir -p out; echo 'plum&<quince' | tee out/a", "true");
    let provider =
        "{kind: process, credential: {env: WORD}, operations: {launch: {command: [env]}}}";
    let page = || {
        let mut serve = project.command("serve --as-owner");
        serve.env("WORD", "plum&<quince");
        Server::run(serve).page("/turns/t1")
    };
    assert_eq!(page().matches("quince").count(), 2);
    project.set_registry(&format!("{PLAIN}providers:\n  runner: {provider}\n"));
    assert_eq!(page().matches("quince").count(), 0);
}

#[test]
fn only_the_owner_searches_a_tickets_body() {
    let project = Project::with(PLAIN);
    project.ok("todo add --text 'Okapi\nzebra'");
    let finds = |flags: &str, word: &str| {
        let page = Server::start(&project, flags).page(&format!("/goals/g/todos?q={word}"));
        page.contains("todo-1")
    };
    assert!(finds("--as-owner", "zebra") && finds("", "okapi"));
    assert!(!finds("", "zebra"));
}
