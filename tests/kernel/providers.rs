//! A provider's lifecycle, and the capability gate.

use serde_json::Value;

use crate::common::{items, says};
use crate::support::{Project, text};
use crate::yard::{RUN, YARD, declared, granted};

fn state(project: &Project) -> String {
    text(&project.ok("provider list")["providers"][0]["state"]).into()
}

#[test]
fn a_provider_goes_through_its_states_in_order() {
    let project = declared(YARD);
    assert_eq!(state(&project), "declared");
    says(&project.refused("provider install yart --as-owner", "not_found")["hint"], "yard");
    says(&project.refused("provider enable yard --as-owner", "illegal_transition")["hint"], "install");
    for (verb, after) in [("install", "installed"), ("enable", "ready"), ("disable", "installed"), ("enable", "ready")]
    {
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
    assert_eq!(state(&project), "declared", "undoing an edit does not undo a disable");
}

#[test]
fn nothing_is_even_probed_until_the_owner_installs_it_for_this_project() {
    let (project, original) = (declared(YARD), declared(YARD));
    let mut install = original.command("provider install yard --as-owner");
    assert!(install.env("XDG_STATE_HOME", project.home.path().join("state")).output().unwrap().status.success());
    project.add_todo("--pack misbehaving");
    project.add_todo("--validation review_packet --requires external_evidence_poll");
    project.ends_in("user_action_required", "turn run");
    project.approve();
    says(&project.ends_in("host_failure", RUN)["summary"], "capability_not_ready");
    for line in ["provider list", "status", "quota should-run", "handoff", "job poll", "doctor"] {
        project.call(line);
    }
    assert_eq!((state(&project), project.read("../yard/calls")), ("declared".into(), String::new()));
}

#[test]
fn a_missing_credential_is_a_capability_gate_and_a_present_one_is_never_stored() {
    let project = granted(&YARD.replace("kind: exec", "kind: exec, credential: {env: YARD_TOKEN}"), "");
    says(&project.ok("provider list")["providers"][0]["missing"], "YARD_TOKEN");
    says(&project.ends_in("host_failure", "turn run")["summary"], "capability_not_ready");
    assert_eq!((project.launched(), project.spent()), (0, 0));

    project.yard_on("write", "echo $LOOPX_CREDENTIAL | tee ../yard/token >&2; launch; exit 1");
    assert_eq!(project.call_with("YARD_TOKEN", "opensesame42", RUN)["turn"]["result_kind"], "validated_completion");
    assert_eq!(project.read("../yard/token"), "opensesame42\n");
    let found = project.program("grep").args(["-rl", "opensesame42", ".", "../state"]).output().unwrap();
    assert_eq!((found.status.code(), String::from_utf8_lossy(&found.stdout)), (Some(1), "".into()));
}

#[test]
fn a_required_capability_must_be_on_offer() {
    let project = declared(YARD);
    project.edit_registry("providers: [yard]", "providers: [yard]\n        capability_requirements: [gpu]");
    project.install("yard");
    let refusal = project.refused("misbehaving disguised-launch --goal-id g", "capability_not_ready");
    says(&refusal["registry_field"], "capability_requirements");

    project.edit_registry("kind: exec", "kind: exec, capabilities: [gpu]");
    project.install("yard");
    let offered = project.ok("provider list")["providers"][0]["capabilities"].take();
    assert!(["gpu", "external_evidence_poll"].iter().all(|name| items(&offered).contains(&Value::from(*name))));
    project.refused("misbehaving disguised-launch --goal-id g", "owner_gate_required");
}
