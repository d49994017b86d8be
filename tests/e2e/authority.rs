//! Only the registry lets a pack write, and only the owner changes the registry.

use serde_json::json;

use crate::support::{PLAIN, Project, reply, text, together};
use crate::{ml_project, result, write};

#[test]
fn following_each_hint_leads_from_nothing_to_an_admitted_row() {
    let project = Project::empty();
    let hint = project.refused(&write("t1"), "pack_disabled")["hint"].take();
    assert!(
        project.root.read_dir().unwrap().next().is_none(),
        "a refusal left files behind"
    );
    let command = text(&hint)
        .split('`')
        .nth(1)
        .unwrap()
        .strip_prefix("loopx ")
        .unwrap();
    project.refused(command, "owner_only");
    project.ok(&format!("{command} --as-owner"));
    assert_eq!(
        project.ok(&write("t1"))["ledger_write"]["status"],
        "inserted"
    );
}

#[test]
fn each_setting_denies_alone_and_names_itself() {
    let project = ml_project();
    let allowed = project.registry();
    for (old, new, code, key) in [
        ("true", "false", "pack_disabled", "enabled"),
        ("advisory", "suggest_only", "autonomy_too_low", "autonomy"),
        (
            ", classify_results",
            "",
            "action_not_allowed",
            "allowed_actions",
        ),
    ] {
        project.set_registry(&allowed.replace(old, new));
        for line in [
            write("t1"),
            result("t1", "--goal-id g --dry-run"),
            result("t1", "--ledger-path own.jsonl"),
        ] {
            assert_eq!(
                project.refused(&line, code)["registry_field"],
                format!("goals[g].domain_packs.ml_experiment.{key}")
            );
        }
        let explained = project.ok("pack explain ml_experiment")["actions"].take();
        let verdict = explained
            .as_array()
            .unwrap()
            .iter()
            .find(|verdict| verdict["action"] == "classify_results")
            .unwrap();
        assert_eq!(verdict["error_code"], code);
    }
    assert!(
        project.rows("ml_experiment", "ledger").is_empty() && project.read("own.jsonl").is_empty()
    );
}

#[test]
fn a_goals_entry_replaces_the_project_wide_one() {
    let everywhere = "domain_packs:\n  ml_experiment: {enabled: true, autonomy: advisory, allowed_actions: [classify_results]}\n";
    let project = Project::with(&format!(
        "{everywhere}{PLAIN}    domain_packs: {{ml_experiment: {{enabled: true}}}}\n  - id: other\n"
    ));
    project.refused(&write("t1"), "autonomy_too_low");
    project.ok(&result("t1", "--goal-id other"));
    assert!(
        text(&project.refused(&result("t1", "--goal-id othr"), "unknown_goal")["hint"])
            .contains("`other`")
    );

    project
        .ok("pack enable ml_experiment --goal-id other --allow observe_external_jobs --as-owner");
    assert_eq!(
        project.ok(&result("t2", "--goal-id other"))["pack"]["allowed_actions"],
        json!(["classify_results", "observe_external_jobs"])
    );
    assert!(project.registry().starts_with(everywhere));
    project.ok("pack disable ml_experiment --as-owner");
    project.refused(&result("t3", "--goal-id other"), "pack_disabled");
}

#[test]
fn rendering_and_dry_runs_write_nothing() {
    let project = ml_project();
    assert_eq!(
        project.ok(&result("t1", ""))["proposals"]["verdict"],
        "not_written"
    );
    assert_eq!(
        project.ok(&result("t1", "--goal-id g --dry-run"))["proposals"]["verdict"],
        "would_be_admitted"
    );
    assert_eq!(project.root.join(".loopx").read_dir().unwrap().count(), 1);

    project.set_registry("goals: [");
    assert!(text(&project.ok(&result("t1", ""))["warnings"][0]).contains("registry"));
}

#[test]
fn no_agent_speaks_for_the_owner() {
    let project = ml_project();
    let before = project.registry();
    for verb in [
        "pack enable ml_experiment",
        "pack disable ml_experiment",
        "goal add --goal-id x --objective y",
        "state import --pack ml_experiment",
    ] {
        project.refused(verb, "owner_only");
        project.refused(&format!("{verb} --as-owner --agent-id a1"), "owner_only");
        for flags in ["--as-owner", "--as-owner --agent-id ''"] {
            let output = project
                .command(&format!("{verb} {flags}"))
                .env("LOOPX_AGENT_ID", "a1")
                .output()
                .unwrap();
            assert_eq!(reply(&output)["error_code"], "owner_only");
        }
    }
    assert_eq!(project.registry(), before);
}

#[test]
fn only_listed_agents_act_on_a_goal() {
    let project = ml_project();
    project.set_registry(
        &project
            .registry()
            .replace("    quota", "    agents: [a1]\n    quota"),
    );
    project.refused(&format!("{} --agent-id a2", write("t1")), "unknown_agent");
    project.ok(&format!("{} --agent-id a1", write("t1")));
}

#[test]
fn the_journal_has_every_change_of_authority() {
    let project = ml_project();
    project.ok(&write("t1"));
    project.ok("pack enable ml_experiment --deny classify_results --as-owner");
    project.set_registry(&project.registry().replace("advisory", "delivery"));
    let entries = project.ok("log --kind authority --detail")["entries"].take();
    let field = |key| format!("goals[g].domain_packs.ml_experiment.{key}");
    assert_eq!(
        (
            &entries[1]["actor"],
            &entries[1]["detail"][field("allowed_actions")]["to"]
        ),
        (&json!("owner"), &json!(["observe_external_jobs"]))
    );
    assert_eq!(
        (&entries[2]["actor"], &entries[2]["detail"]),
        (
            &json!("file"),
            &json!({field("autonomy"): {"from": "advisory", "to": "delivery"}})
        )
    );
}

#[test]
fn racing_edits_keep_each_other_and_the_comments() {
    let project = Project::with(&format!("# first\n{PLAIN}    # last\n"));
    together(8, |n| match n {
        0 => project.ok("pack enable ml_experiment --goal-id g --as-owner"),
        _ => project.ok(&format!(
            "goal add --goal-id g{n} --objective 'Say: \"#{n}\"' --as-owner"
        )),
    });
    let goals = project.ok("goal list")["goals"].take();
    assert_eq!(goals.as_array().unwrap().len(), 8);
    assert!(
        goals
            .as_array()
            .unwrap()
            .iter()
            .any(|goal| goal["objective"] == "Say: \"#3\"")
    );
    assert_eq!(
        project.ok("pack explain ml_experiment --goal-id g")["enabled"],
        true
    );
    assert!(
        project.registry().starts_with(&format!("# first\n{PLAIN}"))
            && project.registry().contains("# last")
    );
}

#[test]
fn what_is_taken_from_all_goals_is_taken_from_a_goals_own_entry() {
    for (flags, code) in [
        ("--deny classify_results", "action_not_allowed"),
        ("--autonomy suggest_only", "autonomy_too_low"),
    ] {
        let project = Project::with("goals: [{id: g}, {id: h}]");
        project
            .ok("pack enable ml_experiment --goal-id g --autonomy advisory --allow-all --as-owner");
        project.ok(&write("a"));
        let enabled = project.ok(&format!("pack enable ml_experiment {flags} --as-owner"));
        assert!(
            text(&enabled["warnings"][0]).ends_with("voids their grants: g"),
            "{enabled}"
        );
        project.refused(&write("b"), code);
    }
}
