//! `pack history` and `pack rollback`.

use loopx_kernel::digest;
use serde_json::json;

use crate::audit::{
    ADD, LEDGER, ROLLBACK, component, findings, history, manifest, open, project, schema, upgrade,
};
use crate::scripted::project_with;
use crate::support::text;

#[test]
fn a_pack_goes_from_version_1_to_2_works_on_and_comes_back() {
    let project = project();
    let first = (project.registry(), project.read(LEDGER));
    assert_eq!(open(&project), 5);

    upgrade(&project, 2);
    assert_eq!(open(&project), 5);
    project.ok("audit add --goal-id g --id 3,6,7 --title Later");
    project.ok("audit close --goal-id g --id 5");
    assert_eq!(open(&project), 6);
    let later = findings(&project);

    let preview = project.ok("pack rollback audit --dry-run")["rows"].take();
    assert_eq!(
        preview["views"],
        json!([{"goal_id": "g", "before": ["Open: 6"], "after": ["Open: 4"]}])
    );
    assert_eq!(
        preview["left_behind_rows"],
        json!([
            "the row of `findings` with id=3, in goal g: its later changes",
            "the row of `findings` with id=6, in goal g: the whole row",
            "the row of `findings` with id=7, in goal g: the whole row",
        ])
    );
    let asked = project.refused("pack rollback audit", "owner_only");
    assert!(
        text(&asked["hint"]).contains("cannot come along"),
        "{asked}"
    );
    project.refused("pack rollback audit --agent-id a1", "owner_only");
    assert_eq!(open(&project), 6);

    assert_eq!(project.ok(ROLLBACK)["status"], "rolled_back");
    assert_eq!(open(&project), 4);
    let without_the_deleted: String = first.1.split_inclusive('\n').take(4).collect();
    assert_eq!(
        (project.registry(), project.read(LEDGER)),
        (first.0, without_the_deleted)
    );

    // What was left behind is still there, and what version 1 does now comes along.
    project.ok("audit add --goal-id g --id 8 --title Since");
    project.ok("pack rollback audit --to 2.0.0 --as-owner");
    assert_eq!(findings(&project), [later, vec!["8=Since".into()]].concat());
    assert_eq!(open(&project), 7);
    assert_eq!(
        history(&project),
        [
            "1.0.0 added",
            "2.0.0 added",
            "1.0.0 rolled_back",
            "2.0.0 rolled_back"
        ]
    );
    assert_eq!(project.ok("pack replay")["changes"], json!([]));
}

#[test]
fn work_that_was_left_behind_comes_back_by_either_way_forward() {
    let mut side_by_side = manifest(2);
    side_by_side["collections"][0]["schemas"] = json!([schema(1), schema(2)]);
    side_by_side["collections"][0]["migrates"] = json!([]);
    let add = format!("{ADD} --keep-old-rows");
    for next in [manifest(2), side_by_side] {
        for forward in [&add, &format!("{ROLLBACK} --to 2.0.0")] {
            let project = project();
            project.write("next.wasm", component(&next, ""));
            project.ok(&add);
            project.ok("audit add --goal-id g --id 2,6 --title Later");
            let later = findings(&project);
            assert_eq!(project.ok(ROLLBACK)["rows"]["left_behind"], 2);
            project.ok(forward);
            assert_eq!(findings(&project), later, "{forward}");
        }
    }
}

#[test]
fn going_forward_over_a_migration_that_changes_keys_loses_no_row() {
    let project = project();
    project.write("next.wasm", component(&manifest(2), "renumbers"));
    project.ok(ADD);
    let renumbered = findings(&project);
    project.ok(ROLLBACK);
    project.ok("audit add --goal-id g --id 6 --title Since");
    project.ok(&format!("{ROLLBACK} --to 2.0.0"));
    assert_eq!(
        findings(&project),
        [renumbered, vec!["7=Since".into()]].concat()
    );
}

#[test]
fn each_rollback_goes_further_back() {
    let project = project();
    upgrade(&project, 2);
    upgrade(&project, 3);
    assert_eq!(project.ok(ROLLBACK)["version"], "2.0.0");
    assert_eq!(project.ok(ROLLBACK)["version"], "1.0.0");
    project.refused(ROLLBACK, "not_found");
}

#[test]
fn later_rows_come_along_where_the_shape_is_the_same() {
    let project = project();
    let mut next = manifest(1);
    next["version"] = "1.1.0".into();
    project.write("next.wasm", component(&next, ""));
    project.ok(ADD);
    project.ok("audit add --goal-id g --id 1,6 --title Later");
    let before = findings(&project);
    assert_eq!(project.ok(ROLLBACK)["rows"]["left_behind"], 0);
    assert_eq!(findings(&project), before);
}

#[test]
fn a_version_is_named_by_its_number_or_its_digest() {
    let project = project();
    project.refused(ROLLBACK, "not_found");
    project.refused("pack history ml_experiment", "invalid_argument");
    project.refused("pack history audti", "not_found");
    let rebuilt = component(&manifest(1), "rebuilt");
    project.write("next.wasm", rebuilt.clone());
    project.ok(ADD);
    upgrade(&project, 2);
    upgrade(&project, 3);
    project.refused(&format!("{ROLLBACK} --to 9.0.0"), "not_found");
    project.refused(&format!("{ROLLBACK} --to 1.0.0"), "invalid_argument");

    let digest = digest::of_bytes(rebuilt);
    assert_eq!(
        project.ok("pack history audit")["versions"][1]["sha256"],
        *digest
    );
    assert_eq!(
        project.ok(&format!("{ROLLBACK} --to {}", &digest[..8]))["sha256"],
        *digest
    );
    assert_eq!(project.read(LEDGER).matches("finding_v0").count(), 5);
}

#[test]
fn a_rollback_puts_back_what_the_upgrade_dropped() {
    let mut first = manifest(1);
    first["settings"] = json!({"required": ["level"], "properties": {"level": {"type": "string"}}});
    let project = project_with("checker", crate::scripted::first());
    project.write("audit.wasm", component(&first, ""));
    project.ok("pack add audit.wasm --as-owner");
    project.ok("pack enable audit --autonomy advisory --allow-all --set level=007 --as-owner");
    let mut next = manifest(2);
    next["actions"]
        .as_array_mut()
        .unwrap()
        .retain(|action| action["name"] != "plan");
    project.write("next.wasm", component(&next, ""));
    project.ok(ADD);
    assert!(!project.registry().contains("007"));

    let put_back = project.ok(ROLLBACK)["upgrade"]["put_back"].take();
    assert_eq!(
        put_back,
        json!([
            "the action plan, for goal g",
            "the setting level, for goal g"
        ])
    );
    assert_eq!(
        project.ok("audit plan --goal-id g")["settings"],
        json!({"level": "007"})
    );
}

#[test]
fn a_pin_that_was_edited_back_waits_for_a_rollback() {
    let project = project();
    let first = project.registry();
    upgrade(&project, 2);
    project.set_registry(&first);
    let refusal = project.refused("audit count --goal-id g", "pack_incompatible");
    assert!(text(&refusal["hint"]).contains("pack rollback audit"));
    project.ok(ROLLBACK);
    assert_eq!((open(&project), findings(&project).len()), (5, 5));
}

#[test]
fn a_rollback_without_its_component_changes_nothing() {
    let project = project();
    upgrade(&project, 2);
    let digest = digest::of_bytes(component(&manifest(1), ""));
    project.shell(&format!("rm first.wasm .loopx/packs/{digest}.wasm"));
    project.refused(ROLLBACK, "not_found");
    assert_eq!(project.ok("pack inspect audit")["version"], "2.0.0");
    assert_eq!(open(&project), 5);
}
