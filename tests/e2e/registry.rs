//! The registry reads as a person means it, and a mistake is named with its line.

use serde_json::json;

use crate::support::{Project, reply, text};
use crate::{ml_project, write};

#[test]
fn reads_a_registry_as_people_save_it() {
    let written = "\
# Shared by both goals.
goals:
  - id: 007
    objective:
    read_scope:
    domain_packs: &packs
      ml_experiment:
        enabled: yes  # for now
        autonomy: advisory
        limits: {fuel: 2e10, memory_mib: 1_024, rounds: }
        board: {primary_metric: 10, direction: higher_is_better, min_effect: 1e-5, step: }
  - {id: g, domain_packs: *packs}
";
    let utf16: Vec<u8> = "\u{feff}"
        .encode_utf16()
        .chain(written.encode_utf16())
        .flat_map(u16::to_le_bytes)
        .collect();
    for bytes in [
        written.into(),
        format!("\u{feff}---\n{written}")
            .replace('\n', "\r\n")
            .into_bytes(),
        utf16,
    ] {
        let project = Project::empty();
        project.write(".loopx/registry.yaml", bytes);
        assert_eq!(project.ok("goal list")["goals"][0]["goal_id"], "007");
        project.ok("pack enable ml_experiment --goal-id g --allow classify_results --as-owner");
        project.ok(&write("t1"));
        assert!(project.registry().contains("# for now"));
        // The alias must not carry the new permission to the goal that holds the anchor.
        project.refused(&crate::result("t1", "--goal-id 007"), "action_not_allowed");
    }
}

#[test]
fn a_key_with_nothing_after_it_is_off() {
    let project = ml_project();
    project.set_registry(&project.registry().replace("enabled: true", "enabled:"));
    project.refused(&write("t1"), "pack_disabled");
    project.ok("pack enable ml_experiment --as-owner");
    project.ok(&write("t1"));
}

#[test]
fn a_mistake_has_its_line_and_the_nearest_spelling() {
    let project = ml_project();
    let good = project.registry();
    for (old, new, line, named) in [
        ("goals:", "gaols:", 1, "`goals`"),
        ("read_scope", "read_scop", 4, "`read_scope`"),
        (
            "out/**\"]\n    quota",
            "../x\"]\n    quota",
            5,
            "inside the project",
        ),
        ("slots: 20", "slots: -1", 6, "0"),
        ("window_hours: 24", "window_hours: 0", 6, "above zero"),
        ("ml_experiment:", "ml_experimnet:", 8, "`ml_experiment`"),
        ("enabled: true", "enabld: true", 9, "`enabled`"),
        ("enabled: true", "enabled: maybe", 9, "maybe"),
        ("advisory", "Advisory", 10, "`advisory`"),
        (
            "advisory",
            "advisory\n        autonomy: delivery",
            11,
            "autonomy",
        ),
        (
            "advisory",
            "advisory\n        limits: {fule: 1}",
            11,
            "`fuel`",
        ),
        (
            "advisory",
            "advisory\n        providers: [nobody]",
            11,
            "nobody",
        ),
        (
            "advisory",
            "advisory\n        primary_metric_authority: any",
            11,
            "explicit_board_only",
        ),
        (
            "classify_results",
            "clasify_results",
            11,
            "`classify_results`",
        ),
        ("results]\n", "results]\n  - id: G\n", 12, "twice"),
        (
            "results]\n",
            "results]\nproviders: {p: {kind: process, operations: {lanch: {}}}}\n",
            12,
            "launch",
        ),
        (
            "results]\n",
            "results]\nexecutors: {e: {command: make test}}\n",
            12,
            "list",
        ),
        (
            "results]\n",
            "results]\nexecutors: {e: {command: [make, {seed}]}}\n",
            12,
            "placeholder in quotes",
        ),
        (
            "results]\n",
            "results]\nexecutors: {e: {command: [make], timeout_seconds: 0}}\n",
            12,
            "1 or more",
        ),
        (
            "results]\n",
            "results]\nvalidators: {v: {command: [make], credential: {env: a-b}}}\n",
            12,
            "the secret is",
        ),
        (
            "results]\n",
            "results]\nexecutors: {e: {command: [make], credential: {file: ./in/key}}}\n",
            12,
            "read_scope",
        ),
        (
            "results]\n",
            "results]\nvalidators: {v: {command: [make], capabilities: [a b]}}\n",
            12,
            "well-formed",
        ),
        (
            "advisory",
            "advisory\n        capability_requirements: [a b]",
            11,
            "well-formed",
        ),
        (
            "{slots: 20, window_hours: 24}",
            "[20, 24]",
            6,
            "must be a map",
        ),
        (
            "results]\n",
            "results]\nexecutors: {e: {command: [make], credential: word}}\n",
            12,
            "the secret is",
        ),
        ("advisory", "advisory\n        autonomi:", 11, "`autonomy`"),
    ] {
        project.set_registry(&good.replace(old, new));
        for command in [write("t1").as_str(), "todo add --text x"] {
            let refusal = project.refused(command, "registry_invalid");
            let words = format!("{} {}", text(&refusal["error"]), text(&refusal["hint"]));
            assert!(
                words.contains(&format!(".loopx/registry.yaml line {line}:"))
                    && words.contains(named),
                "{new}: {words}"
            );
        }
    }
}

#[test]
fn the_project_is_found_from_below_or_by_flag() {
    let project = ml_project();
    let below = project.write("a/b/c", "").parent().unwrap().to_owned();
    let from = |folder: &std::path::Path, line: &str| {
        reply(&project.command(line).current_dir(folder).output().unwrap())["ok"].clone()
    };
    assert_eq!(from(&below, &write("t1")), true);
    assert_eq!(
        from(
            project.home.path(),
            &format!("{} --project '我的 project'", write("t2"))
        ),
        true
    );
    assert_eq!(
        from(
            project.home.path(),
            &format!(
                "--registry='我的 project/.loopx/registry.yaml' {}",
                write("t3")
            )
        ),
        true
    );
    assert_eq!(project.rows("ml_experiment", "ledger").len(), 3);
    assert!(
        text(&project.refused("status --project missing", "io_failed")["error"])
            .contains("missing")
    );
    assert!(
        text(&project.refused("status --registry missing.yaml", "not_found")["error"])
            .contains("missing.yaml")
    );
}

#[test]
#[ignore = "needs git"]
fn init_is_safe_to_repeat_and_shares_only_the_registry() {
    let project = Project::empty();
    assert!(
        text(&project.refused("todo add --text x", "not_found")["hint"]).contains("loopx init")
    );
    assert_eq!(
        (
            project.ok("init")["created"].take(),
            project.ok("init")["created"].take()
        ),
        (json!(true), json!(false))
    );
    project.ok("goal add --goal-id g --objective Ship --slots 3 --as-owner");
    project.refused(
        "goal add --goal-id g --objective Again --as-owner",
        "conflict",
    );
    project.add_todo("");
    assert!(
        project
            .program("git")
            .arg("init")
            .output()
            .unwrap()
            .status
            .success()
    );
    let untracked = project
        .program("git")
        .args(["ls-files", "--others", "--exclude-standard"])
        .output()
        .unwrap()
        .stdout;
    assert_eq!(
        String::from_utf8(untracked).unwrap(),
        ".loopx/.gitignore\n.loopx/registry.yaml\n"
    );
}

#[test]
fn listing_the_first_goal_hides_no_other() {
    for verb in [
        "pack disable ml_experiment",
        "pack enable ml_experiment",
        "goal add --objective Ship",
    ] {
        let project = Project::with("goals: []\n");
        for goal_id in ["g1", "g2"] {
            project.ok(&format!("todo add --goal-id {goal_id} --text Work"));
        }
        project.ok(&format!("{verb} --goal-id g2 --as-owner"));
        assert_eq!(
            project.ok("todo list --goal-id g1")["todos"][0]["todo_id"],
            "todo-1",
            "{verb}"
        );
        let is_enabled = |goal_id| {
            project.ok(&format!("pack explain ml_experiment --goal-id {goal_id}"))["enabled"]
                == true
        };
        assert_eq!(
            (is_enabled("g1"), is_enabled("g2")),
            (false, verb.contains("enable")),
            "{verb}"
        );
    }
}
