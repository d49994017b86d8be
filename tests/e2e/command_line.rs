//! The command line itself: usage errors, help, completions and the demo.

use std::fs;
use std::path::PathBuf;

use serde_json::{Value, json};

use crate::support::{Project, reply, text};
use crate::{misbehaving_project, ml_project, result, write};

#[test]
fn a_usage_error_is_one_json_object_and_exit_2() {
    let project = Project::empty();
    for (line, named) in [
        ("", "Usage"),
        ("stauts", "status"),
        ("ml-experimnet preview", "ml-experiment"),
        ("ml-experiment preview", "--experiment-id"),
        ("todo add --text x --priority P9", "P4"),
        ("pack run", "pack list"),
        (
            &result("t", "--lower-is-better --higher-is-better"),
            "--lower-is-better",
        ),
    ] {
        assert!(
            project.refused(line, "usage").to_string().contains(named),
            "{line}"
        );
    }
    let secret = format!("ghp_{}", "x9Y8".repeat(9));
    assert!(
        !project
            .refused(&result("t", &format!("--state {secret}")), "usage")
            .to_string()
            .contains(&secret)
    );
    assert_eq!(
        reply(
            &project
                .plain("todo list --bogus --format=json")
                .output()
                .unwrap()
        )["error_code"],
        "usage"
    );
}

#[test]
fn a_text_is_not_taken_for_a_global_flag() {
    let project = Project::with("goals: [{id: g, agents: [a1]}]");
    let ask = "inbox request --agent-id a1 --operation-id o1 --to agent:g/a1@1 --purpose p --brief --project=..";
    assert_eq!(
        project.refused(ask, "usage")["error"],
        "a value looks like a global flag"
    );
}

#[test]
fn the_version_and_a_verbs_help_compile_no_pack() {
    let project = Project::empty();
    let on_cold_cache = |line| {
        project
            .plain(line)
            .env("XDG_CACHE_HOME", project.home.path())
            .output()
            .unwrap()
    };
    for output in ["--version", "help todo"].map(on_cold_cache) {
        assert!(
            output.status.success() && output.stderr.is_empty(),
            "{output:?}"
        );
    }
}

#[test]
fn people_get_the_fate_of_a_packs_proposals_in_one_line() {
    let project = ml_project();
    let last_line = |line: &str| {
        let printed = project.plain(line).output().unwrap().stdout;
        String::from_utf8_lossy(&printed)
            .lines()
            .last()
            .unwrap()
            .to_owned()
    };
    assert_eq!(
        last_line(&result("a", "")),
        "> loopx: Nothing was written. Add --goal-id to record this."
    );
    assert!(
        last_line(&format!("{} --dry-run", write("a")))
            .starts_with("> loopx: This would be admitted (actions: ")
    );
    assert!(last_line(&write("a")).starts_with("> loopx: Admitted (rows inserted: 1"));
}

#[test]
fn the_long_form_and_negative_numbers_work() {
    let project = Project::empty();
    let flags =
        "--baseline-value -2 --candidate-value -2.5e0 --lower-is-better --source-task-id ''";
    let (short, long) = (
        project.ok(&result("t", flags)),
        project.ok(&format!("pack run {}", result("t", flags))),
    );
    assert_eq!(
        (&short["decision"]["promotion_eligible"], &short),
        (&json!(true), &long)
    );
}

#[test]
fn help_and_completions_come_from_manifests() {
    let project = misbehaving_project("");
    assert!(
        project.shown("--help").contains("misbehaving")
            && project.shown("misbehaving put --help").contains("--key")
    );
    for shell in ["bash", "zsh", "fish"] {
        let script = project.shown(&format!("completions {shell}"));
        assert!(
            script.contains("volc-result-ledger") && script.contains("snoop-rows"),
            "{shell}"
        );
    }
    project.write("completions.bash", project.shown("completions bash"));
    let complete = "source completions.bash; COMP_WORDS=(loopx ml-experiment prev); COMP_CWORD=2; _loopx loopx prev ml-experiment; echo $COMPREPLY";
    assert_eq!(
        project
            .program("bash")
            .args(["-c", complete])
            .output()
            .unwrap()
            .stdout,
        b"preview\n"
    );
}

/// Runs the demo. Gives its reply and its project's folder.
fn demo(project: &Project) -> (Value, PathBuf) {
    let mut command = project.command("demo");
    command
        .env("TMPDIR", &project.root)
        .env("LOOPX_AGENT_ID", "a1");
    let demo = reply(&command.output().unwrap());
    let root = PathBuf::from(text(&demo["project"]));
    (demo, root)
}

#[test]
fn the_demo_promotes_the_better_model_and_not_the_reseeded_one() {
    let project = Project::empty();
    let (demo, root) = demo(&project);
    let lanes =
        project.ok(&format!("status --project '{}'", root.display()))["packs"][0]["lanes"].take();
    let holdout = lanes
        .as_array()
        .unwrap()
        .iter()
        .find(|lane| lane["name"] == "holdout")
        .unwrap();
    assert_eq!(holdout["items"], json!(["large_forest"]));
    assert!(text(&demo["next"]).starts_with("loopx serve"));
}

#[test]
fn the_demo_refuses_a_careless_agent_and_a_pack_with_or_without_namespaces() {
    for refuse in [None, Some("namespaces")] {
        let mut project = Project::empty();
        project.refuse = refuse;
        let (demo, root) = demo(&project);
        let steps = demo["steps"].as_array().unwrap().iter();
        let refusals: Vec<&Value> = steps
            .map(|step| &step["reply"])
            .filter(|reply| reply["ok"] == false)
            .collect();
        let codes: Vec<&str> = refusals.iter().map(|r| text(&r["error_code"])).collect();
        assert_eq!(
            codes,
            ["turn_failed", "pack_disabled", "owner_gate_required"]
        );
        assert_eq!(refusals[0]["turn"]["result_kind"], "repair_required");
        assert!(text(&refusals[0]["error"]).contains("runs/baseline/seed1.json"));
        assert_eq!(fs::read_dir(root.join("runs/baseline")).unwrap().count(), 5);
        assert_eq!(
            fs::read_to_string(root.join("out/note.md")).unwrap(),
            "Use 100 trees.\n"
        );
    }
}

#[test]
fn a_text_may_begin_with_a_dash() {
    let project = crate::ml_project();
    for words in [
        "-0.3% AUC on new users",
        "--lr 3e-4 again",
        "- a list's item",
    ] {
        let quoted = shlex::try_quote(words).unwrap();
        assert!(
            project
                .ok(&format!(
                    "{} --negative-evidence {quoted}",
                    crate::write("a")
                ))
                .to_string()
                .contains(words)
        );
        assert_eq!(
            project.ok(&format!("gate open --question {quoted}"))["gate"]["question"],
            words
        );
        project.ok(&format!(
            "gate approve --gate-id {} --as-owner",
            project.open_gate()
        ));
    }
}

#[test]
fn help_is_whole_wherever_it_is_asked_for() {
    let project = Project::empty();
    for line in ["--help status", "-h status", "-hV status"] {
        assert!(project.shown(line).contains("Add, list and move todos"));
    }
    assert!(project.shown("-Vh status").starts_with("loopx 0."));
    for line in ["gate --help", "gate help", "help gate"] {
        assert!(project.shown(line).contains("List the open gates"));
    }
}
