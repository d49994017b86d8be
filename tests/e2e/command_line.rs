//! The command line itself: usage errors, help, completions, the demo and the generated reference.

use std::fmt::Write;
use std::fs;

use serde_json::json;

use crate::support::{Project, reply, repository, text};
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

#[test]
fn the_demo_promotes_the_better_model_and_not_the_reseeded_one() {
    let project = Project::empty();
    let demo = reply(
        &project
            .command("demo")
            .env("TMPDIR", &project.root)
            .env("LOOPX_AGENT_ID", "a1")
            .output()
            .unwrap(),
    );
    assert_eq!(demo["steps"][0]["reply"]["error_code"], "pack_disabled");
    let lanes =
        project.ok(&format!("status --project '{}'", text(&demo["project"])))["packs"][0]["lanes"]
            .take();
    let holdout = lanes
        .as_array()
        .unwrap()
        .iter()
        .find(|lane| lane["name"] == "holdout")
        .unwrap();
    assert_eq!(holdout["items"], json!(["large_forest"]));
    assert!(text(&demo["next"]).starts_with("loopx serve"));
}

/// Appends the help of `path`, or of every command below it.
fn describe(project: &Project, path: &str, page: &mut String) {
    let help = project.ok(&format!("{path} -h"))["help"].take();
    let (own, _) = text(&help)
        .split_once("\nGlobal options:")
        .unwrap_or((text(&help), ""));
    let listed = own
        .split_once("Commands:\n")
        .map_or("", |(_, listed)| listed)
        .lines()
        .take_while(|line| !line.is_empty());
    let below: Vec<&str> = listed
        .filter_map(|line| line.split_whitespace().next())
        .filter(|name| *name != "help")
        .collect();
    let kept = text(&help)
        .split("\n\n")
        .filter(|section| path.is_empty() || !section.starts_with("Global options:"));
    let lines: Vec<String> = kept
        .collect::<Vec<_>>()
        .join("\n\n")
        .lines()
        .map(|line| line.trim_end().to_owned())
        .collect();
    if path.is_empty() || below.is_empty() {
        write!(
            page,
            "\n## loopx{path}\n\n```text\n{}\n```\n",
            lines.join("\n").trim_end()
        )
        .unwrap();
    }
    below
        .iter()
        .for_each(|name| describe(project, &format!("{path} {name}"), page));
}

#[test]
fn the_command_reference_is_fresh() {
    let mut page =
        "# Commands\n\nGenerated from `--help`. To refresh it: `LOOPX_REFRESH=1 cargo test --workspace fresh`.\n"
            .to_owned();
    describe(&Project::empty(), "", &mut page);
    let path = repository().join("docs/reference/commands.md");
    if std::env::var_os("LOOPX_REFRESH").is_some() {
        fs::write(&path, &page).unwrap();
    }
    assert!(
        fs::read_to_string(path).unwrap_or_default() == page,
        "docs/reference/commands.md is stale; its first lines say how to refresh it"
    );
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
