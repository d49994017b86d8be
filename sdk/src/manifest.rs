//! Derives `pack_manifest_v0` from a pack's types. Only the `manifest` export runs this.

use schemars::generate::SchemaSettings;
use schemars::{Schema, SchemaGenerator};

use crate::row::{BY_AGE, VERSION_FIELD};
use crate::{Action, Failure, Index, Migration, Pack, Result, RowType, Value, flags, json, need};

/// The pack's manifest, as the host reads it. It fails when a declaration cannot be expressed, such
/// as a map among a command's arguments. [`arguments`](crate::arguments) has an example.
pub fn manifest<P: Pack>() -> Result<Value> {
    let settings = schema(SchemaGenerator::into_root_schema_for::<P>, false);
    let command = schema(SchemaGenerator::into_root_schema_for::<P::Command>, true);
    let mut manifest = json!({
        "schema_version": "pack_manifest_v0",
        "name": P::NAME,
        "version": P::VERSION,
        "description": description(&settings),
        "commands": flags::commands(&command)?,
        "collections": collections(P::ROWS)?,
        "actions": P::ACTIONS.iter().map(Action::declaration).collect::<Vec<_>>(),
    });
    if settings["type"] != "null" {
        manifest["settings"] = settings;
    }
    for migration in P::MIGRATIONS {
        declare_migration(&mut manifest["collections"], migration)?;
    }
    if !P::NEEDS.is_empty() {
        manifest["needs"] = need::declaration(P::NEEDS);
    }
    Ok(manifest)
}

fn declare_migration(collections: &mut Value, migration: &Migration) -> Result<()> {
    let Migration {
        collection: name,
        id,
        ..
    } = *migration;
    let mut collections = collections.as_array_mut().into_iter().flatten();
    let collection = collections.find(|it| it["name"] == name && migration.to_collection == name);
    let collection = collection.ok_or_else(|| {
        Failure::bug(format!(
            "`{id}` must migrate to a row of `{name}`, which `Pack::ROWS` lists"
        ))
    })?;
    collection["migrates"] = [flags::list(&collection["migrates"]), &[id.into()]]
        .concat()
        .into();
    Ok(())
}

fn schema(generate: fn(SchemaGenerator) -> Schema, inline: bool) -> Value {
    let mut settings = SchemaSettings::draft2020_12();
    (settings.inline_subschemas, settings.meta_schema) = (inline, None);
    generate(settings.into_generator()).to_value()
}

/// The first paragraph of a doc comment, on one line.
pub(crate) fn description(schema: &Value) -> String {
    let lines = schema["description"]
        .as_str()
        .unwrap_or_default()
        .lines()
        .map(str::trim);
    lines
        .take_while(|line| !line.is_empty())
        .collect::<Vec<_>>()
        .join(" ")
}

fn collections(rows: &[RowType]) -> Result<Vec<Value>> {
    let mut names = Vec::new();
    for row in rows {
        if !names.contains(&row.collection) {
            names.push(row.collection);
        }
    }
    names
        .into_iter()
        .map(|name| collection(name, rows))
        .collect()
}

fn collection(name: &str, rows: &[RowType]) -> Result<Value> {
    let (mut schemas, mut indexes) = (Vec::new(), vec![&BY_AGE]);
    for row in rows.iter().filter(|row| row.collection == name) {
        let mut schema = schema(row.schema, false);
        allow_version(&mut schema, row.id);
        let key: Vec<_> = row
            .key
            .iter()
            .map(|key| json!({"name": key.name, "pointer": key.pointer()}))
            .collect();
        schemas.push(json!({"id": row.id, "schema": schema, "key": key}));
        for index in row.indexes {
            match indexes.iter().find(|other| other.name == index.name) {
                None => indexes.push(index),
                Some(other) if other.fields == index.fields => {}
                Some(_) => {
                    return Err(Failure::bug(format!(
                        "`{name}` has two indexes named `{}`",
                        index.name
                    )));
                }
            }
        }
    }
    let indexes: Vec<_> = indexes.into_iter().map(index).collect();
    Ok(json!({"name": name, "schemas": schemas, "indexes": indexes}))
}

/// Each index starts with the row's type, so that one type is counted and paged without reading the
/// others.
fn index(index: &Index) -> Value {
    let fields: Vec<_> = ["/schema_version"].iter().chain(index.fields).collect();
    json!({"name": index.name, "fields": fields})
}

/// A type that denies unknown fields must still admit the field that the SDK adds.
fn allow_version(schema: &mut Value, id: &str) {
    if let Some(Value::Object(properties)) = schema.get_mut("properties") {
        properties.insert(VERSION_FIELD.into(), json!({"const": id}));
    }
    for keyword in ["oneOf", "anyOf"] {
        if let Some(Value::Array(branches)) = schema.get_mut(keyword) {
            branches
                .iter_mut()
                .for_each(|branch| allow_version(branch, id));
        }
    }
}
