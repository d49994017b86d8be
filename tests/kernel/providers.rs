//! A provider's lifecycle, and the capability gate.

use serde_json::Value;

use crate::common::{PASSES, WORK, items, says};
use crate::support::{PLAIN, Project, text};
use crate::yard::{RUN, YARD, declared, granted};

fn state(project: &Project) -> String {
    text(&project.ok("provider list")["providers"][0]["state"]).into()
}

#[test]
fn a_provider_goes_through_its_states_in_order() {
    let project = declared(YARD);
    assert_eq!(state(&project), "declared");
    says(
        &project.refused("provider install yart --as-owner", "not_found")["hint"],
        "yard",
    );
    says(
        &project.refused("provider enable yard --as-owner", "illegal_transition")["hint"],
        "install",
    );
    for (verb, after) in [
        ("install", "installed"),
        ("enable", "ready"),
        ("disable", "installed"),
        ("enable", "ready"),
    ] {
        project.refused(&format!("provider {verb} yard --agent-id a1"), "owner_only");
        project.ok(&format!("provider {verb} yard --as-owner"));
        assert_eq!(state(&project), after);
    }
    project.yard_on("probe", "exit 1");
    assert_eq!(state(&project), "enabled");

    project.edit_registry("kind: exec", "kind: exec, max_mib: 1");
    assert_eq!(state(&project), "declared");
    project.ok("provider disable yard --as-owner");
    project.edit_registry("kind: exec, max_mib: 1", "kind: exec");
    assert_eq!(
        state(&project),
        "declared",
        "undoing an edit does not undo a disable"
    );
}

#[test]
fn nothing_is_even_probed_until_the_owner_installs_it_for_this_project() {
    let (project, original) = (declared(YARD), declared(YARD));
    let mut install = original.command("provider install yard --as-owner");
    assert!(
        install
            .env("XDG_STATE_HOME", project.home.path().join("state"))
            .output()
            .unwrap()
            .status
            .success()
    );
    project.add_todo("--pack misbehaving");
    project.add_todo("--validation review_packet --requires external_evidence_poll");
    project.ends_in("user_action_required", "turn run");
    project.approve();
    says(
        &project.ends_in("host_failure", RUN)["summary"],
        "capability_not_ready",
    );
    for line in [
        "provider list",
        "status",
        "quota should-run",
        "handoff",
        "job poll",
        "doctor",
    ] {
        project.call(line);
    }
    assert_eq!(
        (state(&project), project.read("../yard/calls")),
        ("declared".into(), String::new())
    );
}

#[test]
fn a_missing_credential_is_a_capability_gate_and_a_present_one_is_never_stored() {
    let project = granted(
        &YARD.replace("kind: exec", "kind: exec, credential: {env: YARD_TOKEN}"),
        "",
    );
    says(
        &project.ok("provider list")["providers"][0]["missing"],
        "YARD_TOKEN",
    );
    says(
        &project.ends_in("host_failure", "turn run")["summary"],
        "capability_not_ready",
    );
    assert_eq!((project.launched(), project.spent()), (0, 0));

    project.yard_on(
        "write",
        "echo $LOOPX_CREDENTIAL | tee ../yard/token >&2; launch; exit 1",
    );
    assert_eq!(
        project.call_with("YARD_TOKEN", "opensesame42", RUN)["turn"]["result_kind"],
        "validated_completion"
    );
    assert_eq!(project.read("../yard/token"), "opensesame42\n");
    let found = project
        .program("grep")
        .args(["-rl", "opensesame42", ".", "../state"])
        .output()
        .unwrap();
    assert_eq!(
        (found.status.code(), String::from_utf8_lossy(&found.stdout)),
        (Some(1), "".into())
    );
}

#[test]
fn a_required_capability_must_be_on_offer() {
    let project = declared(YARD);
    project.edit_registry(
        "providers: [yard]",
        "providers: [yard]\n        capability_requirements: [gpu]",
    );
    project.install("yard");
    let refusal = project.refused(
        "misbehaving disguised-launch --goal-id g",
        "capability_not_ready",
    );
    says(&refusal["registry_field"], "capability_requirements");

    project.edit_registry("kind: exec", "kind: exec, capabilities: [gpu]");
    project.install("yard");
    let offered = project.ok("provider list")["providers"][0]["capabilities"].take();
    assert!(
        ["gpu", "external_evidence_poll"]
            .iter()
            .all(|name| items(&offered).contains(&Value::from(*name)))
    );
    project.refused(
        "misbehaving disguised-launch --goal-id g",
        "owner_gate_required",
    );
}

#[test]
fn a_pack_that_polls_for_ever_ends_at_its_limit_of_rounds() {
    let project = declared(&YARD.replace("launch", "poll"));
    project.edit_registry(
        "providers: [yard]",
        "providers: [yard]\n        limits: {rounds: 3}",
    );
    project.install("yard");
    says(
        &project.refused(
            "misbehaving endless-rounds --goal-id g",
            "pack_too_many_rounds",
        )["error"],
        "3 rounds",
    );
    assert_eq!(project.read("../yard/calls").matches("read").count(), 3);
}

fn with_command(section: &str, entry: &str) -> Project {
    let project = Project::with(&format!("{PLAIN}{section}: {{it: {entry}}}\n"));
    project.install("it");
    project
}

#[test]
fn an_executor_and_a_validator_keep_to_the_limits_of_their_entries() {
    for (entry, said) in [
        ("{command: [sleep, 600], timeout_seconds: 1}", "time limit"),
        (
            "{command: [head, -c, 1048577, /dev/zero], max_output_mib: 1}",
            "output limit",
        ),
    ] {
        let project = with_command("executors", entry);
        project.add_todo(PASSES);
        says(
            &project.ends_in("host_failure", "turn run --executor it")["summary"],
            said,
        );
        let project = with_command("validators", entry);
        project.add_todo("--validator it");
        says(
            &project.ends_in("validation_failed", &format!("turn run {WORK}"))["summary"],
            said,
        );
    }
}

#[test]
fn an_executor_or_a_validator_offers_its_capabilities_once_it_has_its_credential() {
    for (section, credential) in [
        ("executors", "{env: IT_KEY}"),
        ("validators", "{file: ../key}"),
    ] {
        let project = with_command(
            section,
            &format!("{{command: [sh], capabilities: [gpu], credential: {credential}}}"),
        );
        project.add_todo(&format!("--requires gpu {PASSES}"));
        assert_eq!(
            project.ok("quota should-run")["reason_code"],
            "capability_not_ready"
        );
        project.write("../key", "word");
        assert_eq!(
            project.call_with("IT_KEY", "word", "quota should-run")["should_run"],
            true
        );
    }
}

#[test]
fn a_named_executor_takes_only_the_todos_that_it_is_able_to_do() {
    let project = with_command(
        "executors",
        "{command: ['true'], capabilities: [big]}, small: {command: ['true']}",
    );
    project.install("small");
    project.add_todo(&format!("--requires big {PASSES}"));
    project.add_todo(PASSES);
    says(
        &project.refused(
            "turn run --todo-id todo-1 --executor small",
            "capability_not_ready",
        )["hint"],
        "it",
    );
    assert_eq!(
        project.ends_in("validated_completion", "turn run --executor small")["todo_id"],
        "todo-2"
    );
    assert_eq!(
        project.ok("turn run --until-idle --executor small")["stopped_by"],
        "idle"
    );
    project.ends_in("validated_completion", "turn run --executor it");
}
