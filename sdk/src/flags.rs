//! Reads the manifest's commands out of the JSON Schema of a pack's command enum.

use crate::manifest::description;
use crate::{Failure, Result, Value, json};

pub(crate) fn commands(schema: &Value) -> Result<Vec<Value>> {
    let branches = list(&schema["oneOf"]);
    let mut commands = Vec::new();
    // An enum of undocumented unit variants has no branches. Its own doc comment is no command's
    // help.
    for variant in if branches.is_empty() {
        std::slice::from_ref(schema)
    } else {
        branches
    } {
        let help = if branches.is_empty() {
            String::new()
        } else {
            description(variant)
        };
        if let Some((name, fields)) = only_property(variant).filter(|_| !branches.is_empty()) {
            let help = if help.is_empty() {
                description(fields)
            } else {
                help
            };
            let mut declared = command(name, help, arguments(name, fields)?);
            if variant["last_flag_wins"] == true {
                declared["last_flag_wins"] = true.into();
            }
            commands.push(declared);
            continue;
        }
        let names = choices(variant);
        if names.is_empty() && (variant["type"] == "object" || variant["anyOf"].is_array()) {
            return Err(Failure::bug(
                "`Pack::Command` must be an enum without `tag` or `untagged`".into(),
            ));
        }
        commands.extend(
            names
                .into_iter()
                .map(|name| command(name, help.clone(), Vec::new())),
        );
    }
    Ok(commands)
}

fn command(name: &str, description: String, arguments: Vec<Value>) -> Value {
    json!({"name": name, "description": description, "arguments": arguments})
}

fn only_property(variant: &Value) -> Option<(&String, &Value)> {
    let properties = variant["properties"]
        .as_object()
        .filter(|properties| properties.len() == 1)?;
    properties
        .iter()
        .next()
        .filter(|(_, fields)| !fields["const"].is_string())
}

fn arguments(command: &str, fields: &Value) -> Result<Vec<Value>> {
    if fields["type"] != "object"
        || ["oneOf", "anyOf", "allOf"]
            .iter()
            .any(|keyword| fields[keyword].is_array())
    {
        return Err(Failure::bug(format!(
            "command `{command}` must hold named fields, and flatten only structs"
        )));
    }
    let required = list(&fields["required"]);
    let read = |(name, field): (&String, &Value)| {
        argument(name, field, required.iter().any(|other| other == name)).ok_or_else(|| {
            Failure::bug(format!(
                "the type of `{name}` in command `{command}` cannot be an argument"
            ))
        })
    };
    fields["properties"]
        .as_object()
        .into_iter()
        .flatten()
        .map(read)
        .collect()
}

fn argument(name: &str, field: &Value, required: bool) -> Option<Value> {
    let declared = without_null(field);
    let many = type_of(declared) == Some("array");
    let item = if many { &declared["items"] } else { declared };
    let choices = choices(item);
    let kind = match (item["format"].as_str(), type_of(item)) {
        (Some("switch"), _) if choices.is_empty() => return None,
        (Some(kind @ ("token" | "ref" | "file" | "switch")), _) => kind,
        _ if !choices.is_empty() => "choice",
        (_, Some("string")) => "text",
        (_, Some("boolean")) if !many => "flag",
        (_, Some(kind @ ("integer" | "number"))) => kind,
        _ => return None,
    };
    // Schemars omits a default that it cannot serialise. `own_default` tells the host to send
    // nothing rather than an empty list, so that serde applies the default.
    let own_default = many && !required && field["default"].is_null();
    let required = if many {
        declared["minItems"].as_u64() > Some(0)
    } else {
        required && kind != "flag"
    };
    let mut argument = json!({
        "name": name,
        "type": kind,
        "description": description(field),
        "required": required,
        "many": many,
    });
    let default = &field["default"];
    if kind == "flag" && *default == true {
        return None;
    }
    if !default.is_null()
        && kind != "flag"
        && default != ""
        && default.as_array().is_none_or(|all| !all.is_empty())
    {
        argument["default"] = default.clone();
    }
    if own_default && !required {
        argument["own_default"] = true.into();
    }
    if !choices.is_empty() {
        argument["choices"] = choices.into();
    }
    if let Some(length) = item.get("maxLength") {
        argument["max_length"] = length.clone();
    }
    Some(argument)
}

/// The `T` of an `Option<T>` that is written as `anyOf`.
fn without_null(schema: &Value) -> &Value {
    match list(&schema["anyOf"]) {
        [some, none] if none["type"] == "null" => some,
        _ => schema,
    }
}

fn type_of(schema: &Value) -> Option<&str> {
    let kind = &schema["type"];
    kind.as_str().or_else(|| {
        list(kind)
            .iter()
            .filter_map(Value::as_str)
            .find(|kind| *kind != "null")
    })
}

/// The names of an enum's variants, or none if any holds data.
fn choices(schema: &Value) -> Vec<&str> {
    let branches: Vec<_> = list(&schema["oneOf"]).iter().map(choices).collect();
    if branches.iter().any(Vec::is_empty) {
        return Vec::new();
    }
    let own = list(&schema["enum"])
        .iter()
        .chain(schema.get("const"))
        .filter_map(Value::as_str);
    own.chain(branches.into_iter().flatten()).collect()
}

/// The items of an array; none for any other value.
pub(crate) fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}
