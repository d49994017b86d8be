//! Each limit admits its last case, and refuses the next.

use crate::scene::{RUN, ask, revise, scene};

#[test]
fn a_request_has_twenty_revisions() {
    let project = scene().asked();
    for number in 2..=20 {
        assert_eq!(
            project.ok(&revise(&format!("r{number}"), ""))["request"]["revision"],
            number
        );
    }
    project.refused(&revise("r21", ""), "limit_exceeded");
    let request = project.read_back();
    assert!(
        request["revision"] == 20 && request["state"] == "queued",
        "{request}"
    );
}

#[test]
fn a_source_has_twenty_unanswered_requests_to_a_recipient() {
    let project = scene();
    let numbered = |number: u32| ask(&format!("o{number}"), "conversation:design@1");
    (1..=20).for_each(|number| drop(project.ok(&numbered(number))));
    project.refused(&numbered(21), "limit_exceeded");

    // A repeat, a correction and another source's request are not one more.
    assert_eq!(project.ok(&numbered(20))["replayed"], true);
    project.ok(&revise("second", ""));
    project.ok("conversation grant --from g/a2 --to conversation:design --as-owner");
    project.ok(&numbered(21).replace("a1", "a2"));
    project.ok("inbox cancel --agent-id a1 --request-id request-1");
    project.ok(&numbered(21));
}

#[test]
fn a_request_is_passed_on_eight_times() {
    let project = scene();
    project.ok("conversation grant --from g/a1 --to agent:g/a2 --as-owner");
    project.ok("conversation grant --from g/a2 --to agent:g/a1 --as-owner");
    project.ok(&ask("first", "agent:g/a2@1"));
    let pass_on = |parent: u32| {
        let (from, to) = if parent % 2 == 1 {
            ("a2", "a1")
        } else {
            ("a1", "a2")
        };
        format!(
            "inbox request --agent-id {from} --to agent:g/{to}@1 --operation-id o{parent} --purpose Review \
             --brief Onward --parent-request-id request-{parent}"
        )
    };
    (1..=8).for_each(|parent| drop(project.ok(&pass_on(parent))));
    project.refused(&pass_on(9), "limit_exceeded");
}

#[test]
fn a_conclusion_of_any_length_is_clipped() {
    let project = scene().asked();
    // As Python's `json.dumps` prints it.
    let answer = format!(
        r#"{{"decision": "adopt", "conclusion": "{}"}}"#,
        r"\u957f".repeat(22_000)
    );
    project.write("answer", format!("{answer}\n{{\"decision\": \"rej"));
    project.refused(RUN, "turn_failed");
    for (index, output) in [answer.clone(), format!("Here:\n```json\n{answer}\n```\n")]
        .into_iter()
        .enumerate()
    {
        project.write("answer", output);
        project.ok(&revise(&format!("again{index}"), ""));
        project.ok(RUN);
        assert_eq!(
            project.read_back()["conclusion"]["text"],
            "长".repeat(15_999) + "…"
        );
    }
}
