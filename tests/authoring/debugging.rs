//! What an author can see of a real call, and what must not read as a success.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;

use serde_json::json;

use crate::audit::{self, findings};
use crate::support::{Project, text};

const FEED: &str =
    r#"[{"id": 7, "title": "Overflow"}, {"id": 8, "title": "Symlink attack in /tmp/x"}]"#;

/// A project whose provider `feed` is a server that gives this status.
fn with_feed(status: u16) -> Project {
    let (project, server) = (audit::project(), TcpListener::bind("127.0.0.1:0").unwrap());
    let url = format!("http://{}/feed", server.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut stream in server.incoming().flatten() {
            let mut lines = BufReader::new(&stream).lines().map_while(Result::ok);
            lines.find(String::is_empty);
            let head = format!(
                "HTTP/1.1 {status} X\r\nconnection: close\r\ncontent-length: {}",
                FEED.len()
            );
            write!(stream, "{head}\r\n\r\n{FEED}").ok();
        }
    });
    let feed =
        format!("providers:\n  feed: {{kind: http, operations: {{poll: {{url: '{url}'}}}}}}\n");
    project.set_registry(&(project.registry() + &feed));
    project.install("feed");
    project.ok("pack enable audit --provider feed --as-owner");
    project
}

fn trace(project: &Project, line: &str) -> String {
    let output = project
        .command(&format!("--verbose {line}"))
        .output()
        .unwrap();
    serde_json::from_slice::<serde_json::Value>(&output.stdout).unwrap();
    String::from_utf8(output.stderr).unwrap()
}

#[test]
fn verbose_shows_the_log_the_reads_the_cost_and_each_proposals_answer() {
    let project = with_feed(200);
    let shown = trace(&project, "audit scan --goal-id g");
    for words in [
        "log of audit: the feed has 2 advisories",
        &format!("read: read-file 0 at 0 -> {} bytes", FEED.len()),
        " of 20000000000 fuel, and ",
        " of 512 MiB of memory",
    ] {
        assert!(shown.contains(words), "{words}: {shown}");
    }
    let answer = |shown: &str, proposal: &str| {
        let line = shown.lines().find(|line| line.contains(proposal)).unwrap();
        line.rsplit_once(" -> ").unwrap().1.to_owned()
    };
    assert_eq!(answer(&shown, "proposal 1 of 1"), "admitted");
    assert!(answer(&shown, "proposal 1 of 2").starts_with("allowed, but not stored"));
    assert!(answer(&shown, "proposal 2 of 2").starts_with("denied (not_public_safe)"));
    assert!(!shown.contains('\u{1b}'));

    project.ok("pack enable audit --deny plan --as-owner");
    let shown = trace(&project, "audit plan --goal-id g");
    assert!(answer(&shown, "proposal 1 of 2").starts_with("denied (action_not_allowed)"));
    assert!(answer(&shown, "proposal 2 of 2").starts_with("allowed"));
    assert!(answer(&trace(&project, "audit plan"), "proposal 1 of 2").starts_with("dropped"));
    assert!(trace(&project, "audit count").contains("read: count-rows findings {} -> 5"));
    assert!(
        project
            .command("audit count")
            .output()
            .unwrap()
            .stderr
            .is_empty()
    );
}

#[test]
fn a_private_row_is_named_and_the_hosts_filter_lets_it_through() {
    let project = with_feed(200);
    let refusal = project.refused("audit scan --goal-id g", "not_public_safe");
    let message = "the row of `findings` with id=8 holds a private path at `/title`";
    assert_eq!(
        (text(&refusal["error"]), findings(&project).len()),
        (message, 5)
    );
    project.ok("audit scan --goal-id g --redact");
    let stored = findings(&project);
    assert_eq!(stored[5], "7=Overflow");
    assert!(
        stored[6].starts_with("8=Symlink attack in redacted:"),
        "{stored:?}"
    );
}

#[test]
fn a_poll_that_was_not_made_or_failed_is_no_success() {
    let project = with_feed(404);
    let refusal = project.refused("audit scan", "unknown_goal");
    assert!(text(&refusal["error"]).contains("needs a poll through `feed`"));
    assert!(refusal.get("found").is_none());
    let dry = project.ok("audit scan --goal-id g --dry-run");
    assert!(text(&dry["warnings"][0]).contains("none was made"), "{dry}");
    let failed = project.ok("audit scan --goal-id g");
    assert!(
        text(&failed["warnings"][0]).contains("through `feed` failed"),
        "{failed}"
    );
}

#[test]
fn a_repeated_draft_is_not_reported_as_drafted() {
    let project = audit::project();
    assert_eq!(
        project.ok("audit plan --goal-id g")["proposals"]["todo_ids"],
        json!(["todo-1"])
    );
    let again = project.ok("audit plan --goal-id g");
    assert_eq!(again["proposals"]["already_drafted"], json!(["todo-1"]));
    assert!(again["proposals"].get("todo_ids").is_none() && again.get("warnings").is_none());
    project.ok("todo drop --todo-id todo-1 --as-owner");
    let warning = project.ok("audit plan --goal-id g")["warnings"][0].take();
    assert!(text(&warning).contains("todo-1 (superseded)"), "{warning}");
}
