//! Upgrades that change a row's shape, and deleting rows.

use loopx_kernel::digest;
use serde_json::{Value, json};

use crate::audit::{
    ADD, LEDGER, component, findings, history, manifest, open, project, schema, upgrade,
};
use crate::support::{Project, items, text};

/// The upgrade is refused with these words, and leaves the registry and the rows as they were.
#[track_caller]
fn assert_refused(project: &Project, next: Vec<u8>, code: &str, words: &str) {
    let before = (project.registry(), project.read(LEDGER), open(project));
    project.write("next.wasm", next);
    let refusal = project.refused(ADD, code);
    assert!(text(&refusal["error"]).contains(words), "{refusal}");
    assert_eq!(
        (project.registry(), project.read(LEDGER), open(project)),
        before
    );
}

/// Version 2, which declares both shapes and migrates nothing.
fn side_by_side() -> Value {
    let mut next = manifest(2);
    next["collections"][0]["schemas"] = json!([schema(1), schema(2)]);
    next["collections"][0]["migrates"] = json!([]);
    next
}

/// Pins `next` in place of version 1, as a pull would.
fn pull(project: &Project, next: Vec<u8>) {
    let pins = [component(&manifest(1), ""), next.clone()].map(digest::of_bytes);
    project.write("next.wasm", next);
    let registry = project.registry().replace(&pins[0], &pins[1]);
    project.set_registry(&registry.replace("first.wasm", "next.wasm"));
}

#[test]
fn an_action_that_the_pinned_version_lacks_is_named_with_that_version() {
    let project = project();
    let registry = project.registry();
    project.set_registry(&registry.replace("allowed_actions: [", "allowed_actions: [later, "));
    let refusal = project.refused("status", "registry_invalid");
    let words = "unknown action `later` of audit 1.0.0";
    assert!(text(&refusal["error"]).contains(words), "{refusal}");
}

#[test]
fn the_preview_shows_rows_and_the_card_before_and_after_and_changes_nothing() {
    let project = project();
    let before = (project.registry(), project.read(LEDGER));
    project.write("next.wasm", component(&manifest(2), ""));
    let rows = project.ok("pack add next.wasm --dry-run")["rows"].take();
    let count = |it: &Value| json!([it["schema"], it["before"], it["after"]]);
    let counts: Value = items(&rows["counts"]).iter().map(count).collect();
    assert_eq!(counts, json!([["finding_v0", 5, 0], ["finding_v1", 0, 5]]));
    assert_eq!(rows["examples"][0]["after"]["summary"], "Overflow");
    assert_eq!(
        rows["views"],
        json!([{"goal_id": "g", "before": ["Open: 5"], "after": ["Open: 5"]}])
    );
    let asked = project.refused("pack add next.wasm", "owner_only");
    assert!(
        text(&asked["hint"]).contains("5 row(s) are migrated"),
        "{asked}"
    );
    assert_eq!((project.registry(), project.read(LEDGER)), before);
}

#[test]
fn an_upgrade_takes_every_row_through_each_step_and_keeps_the_order() {
    let project = project();
    let ids: Vec<String> = (6..=450).rev().map(|id| id.to_string()).collect();
    project.ok(&format!("audit add --goal-id g --id {}", ids.join(",")));
    let before = findings(&project);
    assert_eq!(upgrade(&project, 3)["rows"]["migrated"], 450);
    assert_eq!((open(&project), findings(&project)), (450, before));
    assert_eq!(project.read(LEDGER).matches("finding_v2").count(), 450);
    let replay = project.ok("pack replay");
    assert_eq!(
        (&replay["total"], &replay["identical"]),
        (&json!(2), &json!(2))
    );
}

#[test]
fn a_faulty_migration_names_its_row_and_changes_nothing() {
    let project = project();
    project.set_registry(
        &project
            .registry()
            .replace("enabled: true", &with_little_fuel(&project)),
    );
    for (fault, code, words) in [
        ("traps", "pack_panicked", "with id=3: pack `audit` panicked"),
        ("spins", "pack_fuel_exhausted", "with id=3"),
        ("drops", "pack_reply_invalid", "it made 0 row(s) of 1"),
        (
            "merges",
            "pack_incompatible",
            "would both become the row of `findings` with id=2",
        ),
        (
            "malforms",
            "schema_invalid",
            "breaks `finding_v1` at `/summary`",
        ),
        ("leaks", "not_public_safe", "with id=3 holds a private path"),
        (
            "idles",
            "schema_invalid",
            "unknown `schema_version` `finding_v0`",
        ),
    ] {
        assert_refused(&project, component(&manifest(2), fault), code, words);
    }
    assert_eq!(history(&project), ["1.0.0 added"]);
}

fn with_little_fuel(project: &Project) -> String {
    let registry = project.registry();
    let indent = registry
        .lines()
        .find_map(|line| line.strip_suffix("enabled: true"));
    format!(
        "enabled: true\n{}limits: {{fuel: 50000000}}",
        indent.unwrap()
    )
}

#[test]
fn rows_may_take_each_others_keys() {
    let project = project();
    project.write("next.wasm", component(&manifest(2), "renumbers"));
    project.ok(ADD);
    assert_eq!(
        findings(&project),
        [2, 3, 4, 5, 6].map(|id| format!("{id}=Overflow"))
    );
    project.ok("audit add --goal-id g --id 1");
    assert_eq!(project.ok("pack replay")["identical"], 2);
    project.ok("pack rollback audit --as-owner");
    assert_eq!(
        findings(&project),
        [1, 2, 3, 4, 5].map(|id| format!("{id}=Overflow"))
    );
}

#[test]
fn an_upgrade_that_would_hide_rows_is_refused() {
    let project = project();
    let blind = component(&side_by_side(), "blind");
    assert_refused(
        &project,
        blind.clone(),
        "pack_incompatible",
        "would hide 5 row(s)",
    );
    // Under another key, only the two views tell that the new rows take the old ones' place.
    let mut rekeyed = side_by_side();
    rekeyed["collections"][0]["schemas"][1]["key"] = json!([{"name": "n", "pointer": "/id"}]);
    assert_refused(
        &project,
        component(&rekeyed, "blind"),
        "pack_incompatible",
        "would hide 5",
    );

    project.write("next.wasm", component(&side_by_side(), ""));
    assert_eq!(
        project.ok("pack add next.wasm --dry-run")["rows"]["migrated"],
        0
    );
    project.write("next.wasm", blind);
    project.ok(&format!("{ADD} --keep-old-rows"));
    assert_eq!((open(&project), findings(&project).len()), (0, 5));
}

#[test]
fn an_upgrade_whose_view_panics_is_refused() {
    let next = component(&manifest(2), "view_panics");
    assert_refused(&project(), next, "pack_panicked", "the card is broken");
}

#[test]
fn a_manifest_cannot_list_migrations_that_its_component_lacks() {
    let project = project();
    let next = crate::scripted::component(&manifest(2), "");
    assert_refused(&project, next, "pack_invalid", "has no export `migrate`");
    let mut both = manifest(2);
    both["collections"][0]["migrates"] = json!(["finding_v1"]);
    assert_refused(
        &project,
        component(&both, ""),
        "pack_invalid",
        "both migrated and declared",
    );
}

#[test]
fn a_kill_halfway_changes_nothing() {
    let project = project();
    let ids: Vec<String> = (6..=300).map(|id| id.to_string()).collect();
    project.ok(&format!("audit add --goal-id g --id {}", ids.join(",")));
    project.write("next.wasm", component(&manifest(2), ""));
    let before = (project.registry(), findings(&project), project.read(LEDGER));
    for point in ["rows_migrated", "rows_migrated#3", "rows_adopted"] {
        project.crash(point, ADD);
        assert_eq!(open(&project), 300, "{point}");
        assert_eq!(
            (project.registry(), findings(&project), project.read(LEDGER)),
            before
        );
    }
}

#[test]
fn after_a_kill_between_the_pin_and_the_rows_the_pack_waits_for_the_owner() {
    let project = project();
    project.write("next.wasm", component(&manifest(2), ""));
    project.crash("file_replaced", ADD);
    let refusal = project.refused("audit add --goal-id g --id 6", "pack_incompatible");
    assert!(text(&refusal["hint"]).contains("registry accept"));
    project.refused("doctor", "check_failed");
    project.ok("registry accept --as-owner");
    assert_eq!((open(&project), findings(&project).len()), (5, 5));
}

#[test]
fn a_pulled_pin_is_migrated_when_the_owner_accepts_it() {
    let project = project();
    pull(&project, component(&manifest(2), ""));
    project.ok("audit add --goal-id g --id 6");
    assert!(!project.read(LEDGER).contains("finding_v1"));
    assert_eq!(
        project.ok("registry accept --as-owner")["rows"]["audit"]["migrated"],
        6
    );
    assert_eq!(open(&project), 6);
    assert_eq!(history(&project), ["1.0.0 added", "2.0.0 accepted"]);
}

#[test]
fn a_pulled_pin_that_this_user_knows_still_hides_no_rows() {
    let project = project();
    let blind = component(&side_by_side(), "blind");
    project.write("next.wasm", blind.clone());
    project.ok(&format!("{ADD} --keep-old-rows"));
    project.ok("pack rollback audit --as-owner");
    project.add_todo("--pack audit");

    pull(&project, blind);
    project.refused("audit count --goal-id g", "pack_incompatible");
    assert!(
        project
            .ok("status --goal-id g")
            .to_string()
            .contains("another version's")
    );
    assert!(project.call("turn run").get("turn").is_none());
    project.refused("registry accept --as-owner", "pack_incompatible");
}

#[test]
fn a_pulled_pin_that_this_user_knows_is_listed_for_the_owner() {
    let project = project();
    upgrade(&project, 2);
    project.ok("pack rollback audit --as-owner");
    let for_owner = || project.ok("status --goal-id g")["owner_actions"].take();
    assert_eq!(for_owner(), json!([]));
    pull(&project, component(&manifest(2), ""));
    assert_eq!(for_owner()[0]["command"], "loopx registry accept");
    project.ok("registry accept --as-owner");
    assert_eq!((for_owner(), open(&project)), (json!([]), 5));
}

#[test]
fn a_pack_deletes_its_own_rows_under_an_action() {
    let project = project();
    project.ok("pack enable audit --deny close --as-owner");
    project.refused("audit close --goal-id g --id 2", "action_not_allowed");
    project.ok("pack enable audit --allow close --as-owner");
    project.refused("audit close --id 2 --ledger-path own.jsonl", "usage");

    let outcome = project.ok("audit close --goal-id g --id 2,5,9")["proposals"].take();
    assert_eq!(
        outcome,
        json!({"verdict": "admitted", "rows_deleted": 2, "rows_not_found": 1})
    );
    project.ok("audit add --goal-id g --id 4,2 --title Again");
    assert_eq!(
        findings(&project),
        ["1=Overflow", "3=Overflow", "4=Again", "2=Again"]
    );
    assert_eq!(
        (open(&project), &project.ok("audit count")["count"]),
        (4, &json!(4))
    );
    assert_eq!(project.ok("pack replay")["changes"], json!([]));

    project.ok("audit close --goal-id g --id 1,2,3,4");
    assert_eq!((open(&project), project.read(LEDGER)), (0, String::new()));
}
