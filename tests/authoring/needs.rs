//! What a pack says that it needs, and `pack enable --set`.

use serde_json::{Value, json};

use crate::audit::{component, manifest};
use crate::support::{Project, items, text};

const ENABLE: &str = "pack enable audit --autonomy advisory --allow-all --as-owner";

fn project() -> Project {
    let mut manifest = manifest(1);
    manifest["needs"] = json!({
        "providers": [{"name": "feed", "operations": ["poll"], "description": "The advisories."}],
        "paths": [{"glob": "Cargo.lock"}, {"glob": "ignored/*.toml", "optional": true}],
    });
    manifest["settings"] = json!({"required": ["level"], "properties": {
        "level": {"enum": ["low", "high"], "description": "What to report.\u{1b}[2J"},
        "scan": {"type": "object", "properties": {
            "depth": {"type": "integer", "minimum": 1, "default": 3},
            "label": {"type": "string"},
        }},
    }});
    let project = Project::with("goals:\n  - id: g # the only one\n    read_scope: []\n");
    project.write("audit.wasm", component(&manifest, ""));
    project
}

fn missing(reply: &Value) -> Vec<&str> {
    let needs = items(&reply["needs"]).iter();
    needs
        .filter(|it| !it["missing"].is_null())
        .map(|it| text(&it["need"]))
        .collect()
}

#[test]
fn inspect_add_and_explain_show_what_is_missing_and_a_todo_waits_for_it() {
    let project = project();
    let all = [
        "a provider named `feed` that can poll",
        "to read `Cargo.lock`",
        "to read `ignored/*.toml`",
        "the setting `level`",
    ];
    let inspected = project.ok("pack inspect audit.wasm");
    assert_eq!(missing(&inspected), all);
    assert_eq!(inspected["settings"][1]["key"], "scan.depth");
    assert_eq!(inspected["settings"][1]["default"], 3);
    let page = project
        .plain("pack inspect audit.wasm")
        .output()
        .unwrap()
        .stdout;
    let page = String::from_utf8(page).unwrap();
    assert!(
        page.contains("What to report.") && !page.contains('\u{1b}'),
        "{page}"
    );
    assert_eq!(missing(&project.ok("pack add audit.wasm --as-owner")), all);
    assert_eq!(
        missing(&project.ok(&format!("{ENABLE} --set level=low"))),
        all[..3]
    );

    project.add_todo("--pack audit");
    let refusal = project.call("turn run");
    assert!(
        refusal.get("turn").is_none() && refusal.to_string().contains(all[0]),
        "{refusal}"
    );

    let feed = "providers:\n  feed: {kind: process, operations: {launch: {command: [sh]}}}\n";
    let registry = project
        .registry()
        .replace("read_scope: []", "read_scope: ['*.lock']");
    project.set_registry(&(registry + feed));
    let hint = || text(&project.ok("pack explain audit")["needs"][0]["missing"]).to_owned();
    assert!(
        hint().contains("pack enable audit --goal-id g --provider feed"),
        "{}",
        hint()
    );
    project.ok("pack enable audit --provider feed --as-owner");
    assert!(hint().contains("provider install feed"), "{}", hint());
    project.install("feed");
    assert_eq!(missing(&project.ok("pack explain audit")), [all[2]]);
    assert_eq!(
        project.ok("turn run")["turn"]["result_kind"],
        "validated_completion"
    );
}

#[test]
fn a_pack_that_declares_no_needs_shows_those_of_its_actions() {
    let explained = crate::audit::project().ok("pack explain audit");
    assert_eq!(
        missing(&explained),
        [
            "a provider that can poll",
            "a provider that can launch, poll, fetch"
        ]
    );
}

#[test]
fn a_setting_is_checked_and_set_without_disturbing_the_file() {
    let project = project();
    project.ok("pack add audit.wasm --as-owner");
    let before = project.registry();
    for (flags, code, words) in [
        ("", "registry_invalid", "level"),
        ("--set level=lwo", "invalid_argument", "audit.level"),
        (
            "--set level=low --set scan.depth=0",
            "invalid_argument",
            "audit.scan.depth",
        ),
        (
            "--set level=low --set scan.depht=2",
            "not_found",
            "scan.depth",
        ),
        (
            "--set level=low --set level.of=2",
            "invalid_argument",
            "has no keys",
        ),
        ("--set autonomy=delivery", "not_found", "autonomy"),
        (
            "--set scan.label=ghp_0123456789abcdefghijklmnopqrstuvwxyzAB",
            "not_public_safe",
            "--set",
        ),
        ("--set level", "usage", "KEY=VALUE"),
    ] {
        let refusal = project.refused(&format!("{ENABLE} {flags}"), code);
        assert!(refusal.to_string().contains(words), "{refusal}");
        assert_eq!(project.registry(), before);
    }

    project.ok(&format!(
        "{ENABLE} --set level=high --set 'scan.label=no: 007 # 1=1'"
    ));
    let asked = project.refused("pack enable audit --set scan.depth=5", "owner_only");
    assert_eq!(
        project.ok("audit plan")["settings"]["scan"].get("depth"),
        None,
        "{asked}"
    );
    let explained = project.ok("pack enable audit --set scan.depth=5 --as-owner");
    assert_eq!(explained["settings"][1]["value"], 5);
    assert_eq!(
        project.ok("audit plan")["settings"],
        json!({"level": "high", "scan": {"label": "no: 007 # 1=1", "depth": 5}})
    );
    assert!(project.registry().contains("# the only one"));
}
