//! A widening that the owner did not make is held, and a narrowing applies at once.

use std::fs;

use serde_json::json;

use crate::common::*;
use crate::support::Project;
use crate::yard::{RUN, YARD, declared, granted};

const WIDEN: &str = "sed -i 's|out/\\*\\*|**|' .loopx/registry.yaml";

fn held(project: &Project) -> String {
    each(&project.ok("registry diff")["widened"], "text").join("; ")
}

/// Whether a turn may change a file outside `out`.
fn may_write_anywhere(project: &Project) -> bool {
    let todo = project.add_todo(PASSES);
    project.call(&format!(
        "turn run --todo-id {todo} {}",
        script("echo x >> notes")
    ))["ok"]
        == true
}

#[test]
fn what_an_executor_widens_is_held_until_the_owner_accepts_it() {
    // The second also has loopx look at the edit, with no sign of being an agent.
    let looks = format!("{WIDEN}; env -u LOOPX_AGENT_ID -u LOOPX_TURN_ID \"$LOOPX\" status");
    for edit in [WIDEN, &looks] {
        let project = in_place();
        project.ends_in("repair_required", &format!("turn run {}", script(edit)));
        assert!(
            held(&project).contains("turns may change `**`"),
            "{}",
            held(&project)
        );
        assert!(!may_write_anywhere(&project));
        assert_eq!(
            project.ok("status")["owner_actions"][0]["command"],
            "loopx registry accept"
        );
        says(
            &project.refused("doctor", "check_failed")["checks"],
            "an agent's command ran",
        );
        says(
            &project.refused("registry accept", "owner_only")["hint"],
            "turns may change",
        );
        project.ok("registry accept --as-owner");
        assert!(may_write_anywhere(&project));
        project.ok("doctor");
    }
}

#[test]
fn so_is_what_a_check_or_a_begun_turn_widens_or_an_executor_hides_in_an_invalid_file() {
    let by_check = Project::with(IN_PLACE);
    let todo = by_check.add_todo(&format!(
        "--validation-command {}",
        shlex::try_quote(WIDEN).unwrap()
    ));
    by_check.ok(&format!("todo complete --todo-id {todo}"));

    let by_agent = in_place();
    by_agent.ok("turn begin --agent-id a1");
    by_agent.edit_registry("out/**", "**");
    by_agent.ok("todo release --todo-id todo-1 --agent-id a1");

    let broken = in_place();
    broken.call(&format!(
        "turn run {}",
        script(&format!("{WIDEN}; echo 'x: [' >> .loopx/registry.yaml"))
    ));
    broken.edit_registry("x: [", "");

    for project in [by_check, by_agent, broken] {
        assert!(!may_write_anywhere(&project));
    }
}

#[test]
fn an_executor_that_empties_the_registry_lifts_no_quota() {
    let project = with_slots(1);
    project.turn_isolation_off();
    project.add_todo(PASSES);
    project.ok("turn run -- true");
    let todo = project.add_todo("--validation-command ': > .loopx/registry.yaml'");
    project.ok(&format!("todo complete --todo-id {todo}"));
    project.add_todo(PASSES);
    project.refused("turn run -- true", "authority_pending");
}

#[test]
fn the_owners_own_edits_apply_at_once_and_bring_in_nothing_that_is_held() {
    let project = in_place();
    project.call(&format!("turn run {}", script(WIDEN)));
    project.edit_registry("slots: 20", "slots: 30");
    project.ok("pack enable document_delivery --as-owner");
    assert_eq!(project.ok("quota status")["quota"]["slots"], 30);
    assert_eq!(
        project.ok("pack explain document_delivery")["enabled"],
        true
    );
    assert!(!may_write_anywhere(&project));
    project.set_registry(IN_PLACE);
    assert_eq!(held(&project), "");
}

#[test]
fn an_owners_verb_fails_no_running_turn() {
    let project = in_place();
    let turn = project.linger("t1", "", "true");
    project.ok("goal add --goal-id other --objective More --as-owner");
    project.ok("pack enable document_delivery --goal-id other --as-owner");
    assert_eq!(
        project.let_go("t1", turn)["turn"]["result_kind"],
        "validated_completion"
    );
    assert_eq!(held(&project), "");
}

#[test]
fn an_executor_with_an_empty_environment_is_still_that_executor() {
    let project = in_place();
    let pause = "exec env -i \"$LOOPX\" --format json goal pause --as-owner > out/said";
    project.call(&format!("turn run --agent-id a1 {}", script(pause)));
    assert!(
        project
            .read("out/said")
            .contains("Agent `a1` cannot speak for the owner")
    );
    assert_eq!(project.ok("goal list")["goals"][0]["status"], "active");
}

/// `main` is narrow, and the branch `wide` lets turns change anything.
fn repository() -> Project {
    let project = Project::with(IN_PLACE);
    for line in [
        "init -b main",
        "add -f .loopx/registry.yaml",
        "commit -m Narrow",
        "switch -c wide",
    ] {
        project.git(line);
    }
    project.edit_registry("out/**", "**");
    project.git("commit -am Wide");
    project.git("switch main");
    project.ok("status");
    project
}

#[test]
#[ignore = "needs git"]
fn what_git_brings_in_is_held_and_the_users_own_commit_is_not() {
    for line in [
        "merge wide",
        "pull . wide",
        "switch wide",
        "reset --hard wide",
        "cherry-pick wide",
        "merge --squash wide",
        "checkout wide -- .loopx/registry.yaml",
    ] {
        let project = repository();
        project.git(line);
        project.edit_registry("slots: 20", "slots: 19");
        assert!(!may_write_anywhere(&project), "{line}");
        assert_eq!(project.ok("quota status")["quota"]["slots"], 19, "{line}");
        says(&project.ok("registry diff")["held_because"], "git");
    }
    let project = repository();
    project.git("switch wide");
    project.git("switch main");
    project.edit_registry("out/**", "**");
    project.git("commit -am Mine");
    assert!(may_write_anywhere(&project));
    says(
        &project.ok("registry diff --against HEAD~1")["widened"],
        "turns may change `**`",
    );
    project.refused("registry diff --against nowhere", "not_found");
}

#[test]
fn a_lost_or_damaged_record_widens_nothing() {
    for is_lost in [true, false] {
        let project = in_place();
        project.call(&format!("turn run {}", script(WIDEN)));
        let projects = fs::read_dir(project.home.path().join("state/loopx/projects")).unwrap();
        let record = projects
            .flatten()
            .next()
            .unwrap()
            .path()
            .join("authority.json");
        if is_lost {
            fs::remove_file(record).unwrap()
        } else {
            fs::write(record, "{\"dig").unwrap()
        }
        assert!(!may_write_anywhere(&project));
        says(
            &project.refused("doctor", "check_failed")["checks"],
            "registry accept",
        );
    }
}

#[test]
fn a_colleagues_commands_grants_and_packs_count_only_once_they_are_accepted() {
    let project = granted(YARD, "");
    let todo = project.add_todo(PASSES);
    project.ok(&format!(
        "todo monitor --todo-id {todo} --handle ci --poll-every 1s --poll-command 'touch $OUTSIDE/polled; false'"
    ));
    project.forget_state();
    project.install("yard");

    project.ok("quota should-run");
    project.ok("status");
    project.refused(RUN, "authority_pending");
    project.refused("misbehaving put --goal-id g --key a", "authority_pending");
    project.know_misbehaving();
    says(&project.call(RUN)["error"], "authority_pending");
    assert!(!project.root.join("../polled").exists());
    assert_eq!(project.launched(), 0);
    let inherited = &project.ok("registry diff")["inherited"];
    says(inherited, "touch $OUTSIDE/polled");
    says(inherited, "gate-1 was approved");

    project.ok("registry accept --as-owner");
    project.ends_in("validated_completion", "turn run");
    crate::support::eventually("the poll ran", || {
        project.ok("quota should-run");
        project.root.join("../polled").exists()
    });
}

#[test]
fn moving_a_project_changes_nothing() {
    let mut project = granted(YARD, "");
    project.turn_isolation_off();
    let todo = project.add_todo(PASSES);
    project.call(&format!("turn run --todo-id {todo} {}", script(WIDEN)));
    let moved = project.root.with_file_name("moved");
    fs::rename(&project.root, &moved).unwrap();
    project.root = moved;
    project.ends_in("validated_completion", RUN);
    assert!(!may_write_anywhere(&project));
}

#[test]
fn a_held_action_or_provider_is_pending_and_the_rest_goes_on() {
    let project = declared(YARD);
    project.turn_isolation_off();
    project.edit_registry("providers: [yard]", "providers: []");
    let edit = "sed -i 's/providers: ../providers: [yard]/; s/, record]/, record, write_note]/' .loopx/registry.yaml";
    project.add_todo(PASSES);
    project.call(&format!("turn run {}", script(edit)));
    project.refused("misbehaving put --goal-id g --key a", "authority_pending");
    let grant = json!({"provider": "yard", "operations": ["launch"], "target": "t", "uses": 1, "valid_seconds": 60});
    let ask = |grant| {
        project.proposing(json!([{"action": "ask", "open_gate": {"key": "k", "question": "Go?", "grant": grant}}]))
    };
    project.refused(&ask(grant), "authority_pending");
    project.ok(&ask(json!(null)));
}

#[test]
fn check_lists_every_mistake_with_its_line_and_needs_no_install() {
    let project = Project::with(
        "goals:\n\
         - {id: g, write_scope: [/a, ok, ../b], quota: {slot: 1}}\n\
         - {id: g}\n\
         domain_packs:\n  ml_experiment:\n    enabeld: true\n    autonomy: advisery\n\
         \x20   providers: [broken, absent]\n\
         providers:\n  broken: {kind: nothing}\n",
    );
    let problems = project.refused("registry check", "registry_invalid")["problems"].take();
    let found: Vec<_> = items(&problems)
        .iter()
        .map(|it| it["line"].as_u64().unwrap())
        .collect();
    assert_eq!(found, [2, 2, 2, 3, 6, 7, 8, 10], "{problems:#}");
    says(&problems[6]["message"], "absent");

    project.set_registry(&format!("{IN_PLACE}providers:\n  yard: {YARD}\n"));
    assert_eq!(project.ok("registry check")["problems"], json!([]));
    assert!(!project.root.join(".loopx/state.db").exists());
}
