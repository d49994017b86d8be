//! Whatever waits, has failed or is unread stays in sight, with its next command.

use serde_json::{Value, json};

use crate::scene::{RUN, ask, revise, scene};
use crate::support::{Project, text};

const SAY: &str = "conversation say --conversation-id design --text Hello --as-owner";

fn each(list: &Value, field: &str) -> Vec<String> {
    list.as_array()
        .unwrap()
        .iter()
        .map(|item| text(&item[field]).replace("loopx ", ""))
        .collect()
}

fn owner_commands(project: &Project) -> Vec<String> {
    each(&project.ok("status")["owner_actions"], "command")
}

fn notice(project: &Project) -> Value {
    project.ok("quota should-run --agent-id a1")["inbox"].take()
}

#[test]
fn a_queued_or_failed_request_is_shown_to_its_sender_and_the_owner() {
    let project = scene().asked();
    assert!(text(&project.read_back()["reason"]).contains(RUN));
    assert_eq!(
        (&notice(&project)["queued_count"], owner_commands(&project)),
        (&json!(1), vec![RUN.into()])
    );

    project.write("answer", "Sure!");
    project.run_with(|| assert_eq!(owner_commands(&project), [""; 0]));
    let (retry, failed) = (format!("{RUN} --retry request-1.1"), project.read_back());
    assert!(
        [&retry, "inbox revise"]
            .iter()
            .all(|next| text(&failed["reason"]).contains(next)),
        "{failed}"
    );
    assert_eq!(
        (&notice(&project)["failed_count"], owner_commands(&project)),
        (&json!(1), vec![retry])
    );

    project.ok("inbox cancel --agent-id a1 --request-id request-1");
    assert_eq!(
        (notice(&project), owner_commands(&project)),
        (Value::Null, vec![])
    );
}

#[test]
fn an_agent_that_runs_the_queue_hears_only_of_its_own_requests() {
    let project = scene();
    project.ok("conversation grant --from g/a2 --to conversation:design --as-owner");
    project.ok(&ask("held", "conversation:design@1").replace("a1", "a2"));
    project.ok("conversation revoke --from g/a2 --to conversation:design --as-owner");
    project.ok(SAY);
    project.ok(&ask("mine", "conversation:design@1"));
    let handled = json!([{"message_id": "request-2.1", "state": "done"}]);
    let queue = project.ok(&format!("{RUN} --agent-id a1"))["queue"].take();
    assert_eq!(
        queue,
        json!({"conversation_id": "design", "handled": handled, "busy": false})
    );

    project.write("resume.sh", "exit 1");
    project.ok(SAY);
    assert_eq!(
        project.ok(&format!("{RUN} --agent-id a1"))["queue"]["handled"],
        json!([])
    );
    assert_eq!(
        owner_commands(&project),
        [format!("{RUN} --retry message-2")]
    );
}

#[test]
fn open_and_unread_requests_are_listed_behind_any_number_of_newer_ones() {
    let project = scene().asked();
    project.ok(RUN);
    project.ok(&ask("open", "conversation:design@1"));
    for number in 3..=23 {
        project.ok(&ask(&format!("o{number}"), "conversation:design@1"));
        project.ok(&format!(
            "inbox cancel --agent-id a1 --request-id request-{number}"
        ));
    }
    let listed = |flags: &str| {
        each(
            &project.ok(&format!("inbox list --agent-id a1 {flags}"))["sent"],
            "request_id",
        )
    };
    assert_eq!(
        (listed("").len(), &notice(&project)["unread_count"]),
        (22, &json!(1))
    );
    assert_eq!(
        listed("--limit 1"),
        ["request-2", "request-1", "request-23"]
    );
    project.read_back();
    assert_eq!(listed("--limit 0"), ["request-2"]);
    project.ok(&revise("second", ""));
    assert_eq!(listed("--limit 0"), ["request-2", "request-1"]);

    project.ok("conversation grant --from g/a1 --to agent:g/a2 --as-owner");
    project.ok(&ask("peer", "agent:g/a2@1"));
    assert_eq!(
        each(
            &project.ok("inbox list --agent-id a2 --limit 0")["received"],
            "request_id"
        ),
        ["request-24"]
    );
}

#[test]
fn the_owners_message_reaches_a_new_thread_only_on_purpose() {
    let project = scene();
    assert!(text(&project.ok(SAY)["message"]["reason"]).contains(RUN));
    project.ok(SAY);
    let retries = [1, 2].map(|number| format!("{RUN} --retry message-{number}"));
    let rebound =
        project.ok("conversation add --conversation-id design --thread-id other --executor resume --rebind --as-owner");
    assert!(
        text(&rebound["warnings"][0]).contains(&retries[0]),
        "{rebound}"
    );
    project.ok(RUN);
    assert_eq!(
        (project.calls().len(), owner_commands(&project)),
        (0, retries.to_vec())
    );

    project.ok(&format!("{} --as-owner", retries[0]));
    assert_eq!(project.read("threads"), "other conversation.design\n");
    assert_eq!(owner_commands(&project), retries[1..]);
    assert!(text(&project.ok(SAY)["warnings"][0]).contains(&retries[1]));
    assert_eq!(owner_commands(&project), [RUN]);
}
