//! Prepares a command's arguments as the host does.

use super::imports::{State, find_by_name};
use crate::flags::list;
use crate::{Failure, Object, Result, Value, json};

const DEFAULT_MAX_LENGTH: u64 = 160;

fn refusal(message: String) -> Failure {
    Failure::invalid(
        message,
        "Name arguments as their fields are named, in snake case.",
    )
}

pub(super) fn prepare(
    manifest: &Value,
    command: &str,
    given: &Value,
    state: &mut State,
) -> Result<Value> {
    let declared = find_by_name(&manifest["commands"], command)
        .ok_or_else(|| refusal(format!("no command `{command}`")))?;
    let declared = &declared["arguments"];
    if let Some((name, _)) = given
        .as_object()
        .into_iter()
        .flatten()
        .find(|(name, _)| find_by_name(declared, name).is_none())
    {
        return Err(refusal(format!("`{command}` has no argument `{name}`")));
    }
    let mut prepared = Object::new();
    for argument in list(declared) {
        let name = argument["name"].as_str().unwrap_or_default();
        let values = match given
            .get(name)
            .filter(|value| !value.is_null())
            .or_else(|| argument.get("default"))
        {
            Some(Value::Array(values)) if argument["many"] == true => values.as_slice(),
            Some(value) => std::slice::from_ref(value),
            None if argument["own_default"] == true => continue,
            None => &[],
        };
        if values.is_empty() && argument["required"] == true {
            return Err(refusal(format!("`{command}` needs `{name}`")));
        }
        let values = values.iter().map(|value| convert(argument, value, state));
        let mut values = values
            .collect::<Result<Vec<_>, _>>()
            .map_err(|why| refusal(format!("`{name}`: {why}")))?;
        let absent = (argument["type"] == "flag").then_some(Value::Bool(false));
        let value = if argument["many"] == true {
            Some(values.into())
        } else {
            values.pop().or(absent)
        };
        prepared.extend(value.map(|value| (name.to_owned(), value)));
    }
    Ok(prepared.into())
}

fn convert(argument: &Value, value: &Value, state: &mut State) -> Result<Value, String> {
    let max_length = argument["max_length"]
        .as_u64()
        .unwrap_or(DEFAULT_MAX_LENGTH);
    match (argument["type"].as_str(), value.as_str()) {
        (Some("file"), Some(path)) => {
            let file = state.open(path)?;
            // Of a file outside the project, a pack learns only the bare name.
            let external = path.starts_with('/');
            let name = path.rsplit('/').next().filter(|_| external).unwrap_or(path);
            let (handle, size) = (file.handle, file.size);
            Ok(json!({"handle": handle, "name": name, "size": size, "external": external}))
        }
        (Some("integer"), _) if value.is_f64() => {
            let whole = value
                .as_f64()
                .filter(|float| float.fract() == 0.0 && float.abs() < 1e18);
            Ok(whole.map_or_else(|| value.clone(), |whole| (whole as i64).into()))
        }
        (Some("token" | "text" | "ref"), Some(text))
            if text.chars().count() as u64 > max_length =>
        {
            Err(format!("it is longer than {max_length} characters"))
        }
        _ => Ok(value.clone()),
    }
}
