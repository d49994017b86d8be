//! Whole numbers that are written as floats.

use serde_json::json;

use crate::scripted::{project_with, second};
use crate::support::text;

#[test]
fn an_imported_whole_float_is_the_integer_that_the_pack_wrote() {
    let component = second(|it| {
        it["commands"][0]["arguments"][0]["type"] = "integer".into();
        let given = json!({"properties": {"name": {"type": "integer", "format": "uint32"}}});
        it["collections"][0]["schemas"][0]["schema"] = json!({"properties": {"given": given}});
    });
    let project = project_with("checker", component);
    project.ok("checker check --goal-id g --name 1");
    project.write(
        "old.jsonl",
        r#"{"schema_version": "check_v0", "given": {"name": 1.0}, "score": 2.0}"#,
    );
    project.ok("state import --goal-id g --pack checker --file old.jsonl --as-owner");
    let rows = project.rows("checker", "checks");
    assert_eq!(
        (rows.len(), &rows[0]["given"]["name"], &rows[0]["score"]),
        (1, &json!(1), &json!(2.0))
    );
    project.refused(
        "checker check --goal-id g --name 4294967296",
        "schema_invalid",
    );
}

#[test]
fn a_whole_float_in_the_registry_is_an_integer_setting() {
    let settings = json!({"properties": {"limit": {"type": "integer", "format": "uint32"}}});
    let project = project_with("checker", second(|it| it["settings"] = settings));
    let registry = project.registry();
    let indent = registry
        .lines()
        .find_map(|line| line.strip_suffix("enabled: true"))
        .unwrap();
    let set = |limit: &str| {
        project.set_registry(&registry.replace(
            "enabled: true",
            &format!("enabled: true\n{indent}limit: {limit}"),
        ));
    };
    set("1e3");
    project.ok("checker check --goal-id g --name search");
    let journal = project.ok("log --kind pack_call --detail").to_string();
    assert!(
        journal.contains(r#""settings":{"limit":1000}"#),
        "{journal}"
    );
    set("1e10");
    assert!(
        text(&project.refused("status", "registry_invalid")["error"])
            .contains("at most 4294967295")
    );
}
