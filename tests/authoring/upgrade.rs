//! `pack add` over a pack that is pinned already.

use std::io::Write;
use std::process::Stdio;

use serde_json::{Value, json};

use crate::scripted::{first, project_with, second};
use crate::support::{Project, text};

const CHECK: &str = "checker check --goal-id g --name search";
const ADD: &str = "pack add second.wasm --as-owner";

fn with_setting(project: &Project, line: &str) {
    let registry = project.registry();
    let indent = registry
        .lines()
        .find_map(|line| line.strip_suffix("enabled: true"))
        .unwrap();
    project.set_registry(
        &registry.replace("enabled: true", &format!("enabled: true\n{indent}{line}")),
    );
}

#[test]
fn an_upgrade_shows_what_it_newly_asks_for_and_needs_consent() {
    let project = project_with("checker", first());
    project.write(
        "second.wasm",
        second(|it| it["actions"][0]["effects"] = json!(["put_row", "open_gate"])),
    );
    let before = project.registry();
    let asked = project.refused("pack add second.wasm", "owner_only")["addition"].take();
    assert_eq!(asked["newly_asks_for"], json!(["record: ask the owner"]));
    assert_eq!(asked["upgrade"]["widened_actions"], json!(["record"]));
    assert_eq!(project.registry(), before);
    assert_eq!(project.ok(ADD)["upgrade"]["from_version"], "1.0.0");
    assert_eq!(project.ok("pack inspect checker")["version"], "2.0.0");
    project.ok(CHECK);
}

/// util-linux's `script` gives the command a real terminal.
#[test]
#[ignore = "needs util-linux's script"]
fn on_a_terminal_the_owner_reads_an_upgrades_terms_and_decides() {
    let project = project_with("checker", first());
    project.write(
        "second.wasm",
        second(|it| it["actions"][0]["effects"] = json!(["put_row", "open_gate"])),
    );
    let before = project.registry();
    let answer = |typed: &str| {
        let mut script = project.program("script");
        script.args(["-qec", "\"$LOOPX\" pack add second.wasm", "/dev/null"]);
        let mut script = script
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let mut keyboard = script.stdin.take().unwrap();
        keyboard.write_all(typed.as_bytes()).unwrap();
        let output = script.wait_with_output().unwrap();
        let screen = String::from_utf8_lossy(&output.stdout);
        let (terms, _) = screen
            .split_once("[y/N]")
            .unwrap_or_else(|| panic!("nothing was asked: {screen}"));
        for words in [
            "checker 2.0.0",
            "record: ask the owner",
            "now wider",
            "are void",
            "stays so",
        ] {
            assert!(terms.contains(words), "{words}: {screen}");
        }
        output.status.success()
    };
    assert!(!answer("\n") && !answer("no\n"));
    assert_eq!(project.registry(), before);
    assert!(answer("y\n"));
    assert_eq!(
        project.ok("pack add second.wasm --dry-run")["status"],
        "restored"
    );
}

#[test]
fn what_an_upgrade_no_longer_declares_leaves_the_registry() {
    let project = project_with("checker", first());
    with_setting(&project, "limit: 3");
    let smaller =
        |it: &mut Value| (it["settings"], it["actions"]) = (json!(null), json!([it["actions"][0]]));
    project.write("second.wasm", second(smaller));
    let dropped = project.ok(ADD)["upgrade"]["dropped"].to_string();
    assert!(
        dropped.contains("action advise") && dropped.contains("setting limit"),
        "{dropped}"
    );
    assert!(!project.registry().contains("advise") && !project.registry().contains("limit"));
    project.ok(CHECK);
}

#[test]
fn a_setting_that_an_upgrade_needs_can_be_written_first() {
    let project = project_with("checker", first());
    let settings =
        json!({"type": "object", "required": ["unit"], "properties": {"unit": {"type": "string"}}});
    project.write("second.wasm", second(|it| it["settings"] = settings));
    assert!(text(&project.refused(ADD, "registry_invalid")["error"]).contains("unit"));
    project.ok(CHECK);
    with_setting(&project, "unit: 10");
    project.ok(ADD);
    project.ok(CHECK);
}

#[test]
fn an_upgrade_must_read_the_stored_rows() {
    let project = project_with("checker", first());
    project.ok(CHECK);
    let before = project.registry();
    for (field, value, why) in [
        (
            "id",
            json!("check_v1"),
            "does not declare the schema `check_v0`",
        ),
        (
            "schema",
            json!({"type": "object", "required": ["unit"]}),
            "unit",
        ),
        (
            "key",
            json!([{"name": "name", "pointer": "/verdict"}]),
            "other key fields",
        ),
    ] {
        project.write(
            "second.wasm",
            second(|it| it["collections"][0]["schemas"][0][field] = value),
        );
        let refusal = project.refused(ADD, "pack_incompatible");
        assert!(text(&refusal["error"]).contains(why), "{refusal}");
        assert_eq!(project.registry(), before);
    }
    let narrower = json!({"type": "object", "required": ["verdict"]});
    project.write(
        "second.wasm",
        second(|it| it["collections"][0]["schemas"][0]["schema"] = narrower),
    );
    project.ok(ADD);
}

/// As a pull would.
fn move_pin(project: &Project, component: Vec<u8>) {
    let pins = [first(), component.clone()].map(loopx_kernel::digest::of_bytes);
    project.write("second.wasm", component);
    project.set_registry(
        &project
            .registry()
            .replace(&pins[0], &pins[1])
            .replace("first.wasm", "second.wasm"),
    );
}

#[test]
fn a_pin_that_was_pulled_shows_all_that_it_asks_for_once() {
    let project = project_with("checker", first());
    move_pin(
        &project,
        second(|it| it["actions"][0]["effects"] = json!(["put_row", "open_gate"])),
    );
    assert!(
        project.ok(ADD)["newly_asks_for"]
            .to_string()
            .contains("record: ask the owner")
    );
    assert_eq!(project.ok(ADD)["newly_asks_for"], json!([]));
}

#[test]
fn a_pin_that_was_pulled_must_read_the_stored_rows() {
    let project = project_with("checker", first());
    project.ok(CHECK);
    move_pin(
        &project,
        second(|it| it["collections"][0]["schemas"][0]["schema"] = json!({"required": ["unit"]})),
    );
    project.refused(ADD, "pack_incompatible");
    let refusal = project.refused("registry accept --as-owner", "pack_incompatible");
    assert!(
        refusal
            .to_string()
            .contains("cannot read the rows of `checks`")
    );
    project.ok(CHECK);
}

#[test]
fn another_pack_cannot_take_the_name() {
    let project = project_with("checker", first());
    let stranger = |it: &mut Value| {
        ["commands", "collections", "actions"]
            .iter()
            .for_each(|key| it[key] = json!([]))
    };
    project.write("second.wasm", second(stranger));
    assert!(text(&project.refused(ADD, "conflict")["hint"]).contains("pack remove checker"));
}
