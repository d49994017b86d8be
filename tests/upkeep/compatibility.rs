//! What earlier versions wrote still opens and runs. tests/fixtures/README.md says how it was made.

use super::*;

/// Shortly after the fixtures were made, so that their leases and quota windows still hold.
const THEN: &str = "2026-01-01T00:01:00Z";

fn restored(format: &str, backup: &str) -> Project {
    let project = Project::empty();
    for name in [backup, "issue_fix.wasm"] {
        project.write(
            name,
            fs::read(repository().join("tests/fixtures").join(format).join(name)).unwrap(),
        );
    }
    project.ok(&format!("state import --file {backup} --as-owner"));
    project
}

#[track_caller]
fn ok_then(project: &Project, line: &str) -> Value {
    let reply = reply(
        &project
            .command(line)
            .env("LOOPX_TEST_NOW", THEN)
            .output()
            .unwrap(),
    );
    assert_eq!(reply["ok"], true, "`{line}` gave {reply}");
    reply
}

fn column<'a>(list: &'a Value, field: &str) -> Vec<&'a str> {
    list.as_array()
        .unwrap()
        .iter()
        .map(|item| text(&item[field]))
        .collect()
}

#[test]
fn a_store_of_format_1_opens_and_its_work_goes_on() {
    let project = restored("format-1", "project.backup");
    let run = |line| ok_then(&project, line);
    assert_eq!(
        column(&run("gate list")["gates"], "status"),
        ["open", "approved"]
    );
    let delivery = &run("job list")["jobs"][0];
    assert_eq!(
        (text(&delivery["key"]), text(&delivery["state"])),
        ("todo-1/attempt1", "done")
    );
    assert_eq!(run("quota status")["quota"]["spent_slots"], 2);

    run("turn resume");
    run("gate approve --gate-id gate-2 --as-owner");
    run("turn run --todo-id todo-2 -- true");
    assert_eq!(column(&run("todo list")["todos"], "status"), ["done"; 3]);
    assert_eq!(run("quota status")["quota"]["spent_slots"], 4);
    let added = run("todo add --text More")["todo"]["todo_id"].take();
    assert!(
        text(&added)["todo-".len()..].parse::<u64>().unwrap() > 1_003,
        "{added}"
    );
    assert!(
        run("document-delivery list --goal-id weekly")
            .to_string()
            .contains("out/report.md")
    );
    assert!(column(&run("log --limit 200")["entries"], "kind").contains(&"delivery"));
    project.install("outbox");
    run("doctor");
}

#[test]
fn a_store_of_format_2_or_3_keeps_its_tickets_and_an_unapplied_change_set() {
    ["format-2", "format-3"]
        .into_iter()
        .for_each(go_on_with_tickets);
}

#[test]
fn a_store_of_format_1_replays_its_rows_history_and_lists_its_pack() {
    let project = restored("format-1", "project.backup");
    let replay = ok_then(&project, "pack replay issue_fix");
    assert_eq!(
        (&replay["total"], &replay["identical"]),
        (&3.into(), &3.into())
    );
    let history = ok_then(&project, "pack history issue_fix");
    assert_eq!(column(&history["versions"], "change"), ["found"]);
}

#[test]
fn a_store_of_format_3_rolls_its_pack_back_for_another_user() {
    let project = restored("format-3", "upgrade.backup");
    let ids = || {
        let rows = ok_then(&project, "state list --pack audit --rows 9")["rows"].take();
        Vec::from_iter(
            rows.as_array()
                .unwrap()
                .iter()
                .map(|row| row["id"].as_u64().unwrap()),
        )
    };
    assert_eq!(ids(), [12, 11, 1]);
    assert_eq!(
        ok_then(&project, "pack rollback audit --as-owner")["rows"]["left_behind"],
        2
    );
    assert_eq!(ids(), [1]);
    ok_then(&project, "doctor");
}

fn go_on_with_tickets(format: &str) {
    let project = restored(format, "project.backup");
    let run = |line| ok_then(&project, line);
    let ticket = run("todo show --todo-id todo-4");
    assert_eq!(
        ticket["todo"]["text"],
        "Read the ticket\nSee https://example.org/7"
    );
    assert_eq!(
        column(&ticket["waits_for"], "todo_id"),
        ["todo-2", "todo-3"]
    );

    run("turn resume");
    assert_eq!(project.read("out/late.md"), "Late\n");
    run("gate approve --gate-id gate-2 --as-owner");
    assert_eq!(
        column(&run("turn run --until-idle -- true")["turns"], "todo_id"),
        ["todo-2", "todo-4"]
    );
    project.install("outbox");
    // The backup has a pin, and not its component.
    run("registry accept --as-owner");
    run("doctor");
}

#[test]
fn a_study_and_its_requests_of_each_format_go_on() {
    ["format-1", "format-2", "format-3"]
        .into_iter()
        .for_each(go_on_with_study);
}

fn go_on_with_study(format: &str) {
    let project = restored(format, "study.backup");
    let run = |line: &str| ok_then(&project, line);
    let ml = |command: &str| run(&format!("ml-experiment {command} --goal-id digits"));
    assert_eq!(ml("runs")["run_count"], 15);
    let verdict = ml("compare")["comparison"].take();
    assert_eq!(
        (text(&verdict["arm"]), &verdict["promotion_eligible"]),
        ("large_forest", &json!(true))
    );
    assert!(ml("hypothesis").to_string().contains("more-trees"));
    assert!(column(&run("todo list")["todos"], "status").contains(&"draft"));

    let states = || column(&run("inbox list --agent-id a1")["sent"], "state").join(" ");
    project.install("resume");
    assert_eq!(states(), "queued queued answered");
    run("conversation run --conversation-id design");
    run(
        "inbox answer --agent-id a2 --request-id request-3 --revision 1 --decision adopt --conclusion Yes",
    );
    assert_eq!(states(), "answered answered answered");
    assert!(
        run("inbox read --agent-id a1 --request-id request-1")
            .to_string()
            .contains("Grow the forest")
    );
    run("doctor");
}

#[test]
fn a_pack_built_for_interface_1_0_reads_its_rows_and_proposes() {
    let project = restored("format-1", "project.backup");
    let run = |line: &str| project.ok(&format!("issue-fix {line} --goal-id weekly"));
    project.write("fix.diff", "@@ -1 +1 @@\n-old\n+new\n");
    assert_eq!(
        run("patch --issue GH-1 --diff fix.diff")["title"],
        "Second title"
    );
    assert_eq!(
        run("check --issue GH-1 --failed --evidence run-7")["stage"],
        "patching"
    );
    project.refused(
        "issue-fix patch --goal-id weekly --issue GH-9 --diff fix.diff",
        "pack_refused",
    );

    assert_eq!(
        column(
            &project.ok("state list --pack issue_fix --rows 9")["rows"],
            "title"
        ),
        ["Größe 特征", "Second title"]
    );
    let status = project.shown("status");
    assert!(
        status.contains("Rework the patch") && status.contains("GH-2"),
        "{status}"
    );
}

/// The store of format 1 in place, as an upgrade finds it: the state folder has at most an install.
#[test]
fn a_project_of_the_last_release_is_its_users_own_if_they_installed_something_in_it() {
    for has_install in [true, false] {
        let project = restored("format-1", "project.backup");
        let name = project.ok("provider list")["providers"][0]["name"].take();
        project.forget_state();
        if has_install {
            let key = loopx_kernel::digest::of_json(&(project.root.to_str(), name));
            let installs = project.home.path().join("state/loopx/installs");
            fs::create_dir_all(&installs).unwrap();
            fs::write(installs.join(key), r#"{"enabled":true,"entry_digest":""}"#).unwrap();
        }
        project.write("fix.diff", "@@ -1 +1 @@\n-old\n+new\n");
        let patch = "issue-fix patch --issue GH-1 --diff fix.diff --goal-id weekly";
        if !has_install {
            project.refused(patch, "authority_pending");
            project.ok("registry accept --as-owner");
        }
        project.ok(patch);
        assert_eq!(
            project.ok("registry diff")["inherited"],
            serde_json::json!([])
        );
    }
}

/// Grants, installs and receipts hold these digests. A new registry key must serialise to nothing
/// until it is set.
#[test]
fn an_unchanged_entry_keeps_its_digest() {
    use loopx_kernel::digest::{of_json, short};
    use loopx_kernel::intent::effect_ref;
    use loopx_kernel::provider::Operation;

    let launch = json!({"command": ["train", "{seed}"], "params": {"seed": {"type": "integer", "min": 1, "max": 9}}});
    let registry: loopx_kernel::registry::Registry = serde_json::from_value(json!({
        "domain_packs": {"p": {"enabled": true, "colour": "red"}},
        "providers": {"jobs": {"kind": "process", "operations": {"launch": launch}}},
        "executors": {"writer": {"command": ["write"], "credential": {"env": "KEY"}}},
    }))
    .unwrap();
    let digests = [
        registry.authority("p", None).digest(),
        registry.provider_digest("jobs").unwrap(),
        of_json(&registry.executors["writer"]),
        effect_ref("store", &"g".into(), "p", "jobs", Operation::Launch, "key").to_string(),
    ];
    assert_eq!(
        digests.each_ref().map(|digest| short(digest)),
        [
            "e73a0d8ca53b",
            "cb233f6bdc9c",
            "39fc2e243803",
            "fx-910bec07a"
        ]
    );
}
