//! Checks a caller's arguments against a command, before the pack sees them.

use std::borrow::Cow;

use serde_json::Value;

use super::context::FileFacts;
use super::manifest::{Argument, ArgumentKind, Command};
use crate::names::suggestion;
use crate::safety::{self, clip};
use crate::{Code, Error, Object, Result, schema};

const DEFAULT_MAX_LENGTH: usize = 160;
/// The most values of one repeatable argument.
pub const MAX_VALUES: usize = 10_000;

/// Converts the caller's arguments to the object that the pack gets. Numbers may arrive as text.
/// `open` turns a path into a file handle.
pub fn prepare(
    command: &Command,
    given: &Object,
    open: &mut dyn FnMut(&str) -> Result<FileFacts>,
) -> Result<Object> {
    let names = || command.arguments.iter().map(|argument| &argument.name);
    if let Some(name) = given
        .keys()
        .find(|name| !names().any(|known| known == *name))
    {
        let message = format!("`{}` has no argument `{}`", command.name, clip(name, 60));
        return Err(Error::new(Code::Usage, message, suggestion(name, names())));
    }
    let mut prepared = Object::with_capacity(command.arguments.len());
    for argument in &command.arguments {
        let value = given
            .get(&argument.name)
            .or(argument.default.as_ref())
            .filter(|value| !value.is_null());
        // Scripts pass an unset variable as an empty word.
        let value = value.filter(|value| {
            argument.required || argument.default.is_some() || argument.many || **value != ""
        });
        let values = split(argument, value)?;
        if values.is_empty() && argument.required {
            let flags = argument.flags().join(" or --");
            return Err(Error::new(
                Code::Usage,
                format!("`{}` needs `{}`", command.name, argument.name),
                format!("Add --{flags}."),
            ));
        }
        if value.is_none() && argument.many && argument.own_default {
            continue;
        }
        let mut values = values
            .iter()
            .map(|value| convert(argument, value, open))
            .collect::<Result<Vec<_>>>()?;
        let absent = (argument.kind == ArgumentKind::Flag).then_some(Value::Bool(false));
        let value = if argument.many {
            Some(Value::Array(values))
        } else {
            values.pop().or(absent)
        };
        prepared.extend(value.map(|value| (argument.name.clone(), value)));
    }
    Ok(prepared)
}

fn split<'a>(argument: &Argument, value: Option<&'a Value>) -> Result<Vec<Cow<'a, Value>>> {
    let items = match value {
        Some(Value::Array(items)) if argument.many => items.as_slice(),
        other => other.map_or(&[][..], std::slice::from_ref),
    };
    let numeric = matches!(argument.kind, ArgumentKind::Integer | ArgumentKind::Number);
    let mut values = Vec::new();
    for item in items {
        match item.as_str() {
            Some(text) if numeric && argument.many => values.extend(
                text.trim()
                    .trim_end_matches(',')
                    .split(',')
                    .map(|part| Cow::Owned(part.into())),
            ),
            _ => values.push(Cow::Borrowed(item)),
        }
    }
    if values.len() > MAX_VALUES {
        let message = format!("`{}` has more than {MAX_VALUES} values", argument.name);
        return Err(Error::new(Code::LimitExceeded, message, "Split the call."));
    }
    Ok(values)
}

fn convert(
    argument: &Argument,
    value: &Value,
    open: &mut dyn FnMut(&str) -> Result<FileFacts>,
) -> Result<Value> {
    let name = &argument.name;
    let text = match value {
        Value::String(text) => Cow::Borrowed(text),
        Value::Number(_) | Value::Bool(_) => Cow::Owned(value.to_string()),
        _ => {
            return Err(Error::invalid(
                format!("`{name}` takes one plain value"),
                "Pass a string, a number or a boolean.",
            ));
        }
    };
    let wrong = |wanted: &str, hint: &str| {
        Error::invalid(
            format!(
                "`{name}` must be {wanted}, not `{}`",
                safety::scrub(&text, 60)
            ),
            hint,
        )
    };
    let max_length = argument.max_length.unwrap_or(DEFAULT_MAX_LENGTH);
    match argument.kind {
        ArgumentKind::Token => safety::token(name, &text, max_length).map(Value::from),
        ArgumentKind::Text => safety::text(name, &text, max_length).map(Value::from),
        ArgumentKind::Ref => Ok(safety::reference(&text, max_length).into()),
        ArgumentKind::File => serde_json::to_value(open(&text)?).map_err(Error::internal),
        ArgumentKind::Integer => {
            if let Some(integer) = value.as_number().and_then(schema::as_integer) {
                return Ok(integer.into());
            }
            let signed = text.trim().parse::<i64>().map(Value::from);
            signed
                .or_else(|_| text.trim().parse::<u64>().map(Value::from))
                .map_err(|_| wrong("a whole number", "Write digits only, as in 42."))
        }
        ArgumentKind::Number => {
            let number = text
                .trim()
                .parse::<f64>()
                .ok()
                .filter(|number| number.is_finite());
            number.map(Value::from).ok_or_else(|| {
                wrong(
                    "a finite number",
                    "Write it with a decimal point, as in 0.75 or 1e-5.",
                )
            })
        }
        ArgumentKind::Flag => text
            .parse::<bool>()
            .map(Value::from)
            .map_err(|_| wrong("true or false", "Pass a boolean.")),
        ArgumentKind::Choice | ArgumentKind::Switch if argument.choices.contains(&text) => {
            Ok(text.as_str().into())
        }
        ArgumentKind::Choice | ArgumentKind::Switch => Err(wrong(
            "one of its choices",
            &suggestion(&text, &argument.choices),
        )),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn prepared(given: Value) -> Result<Value> {
        let arguments = json!([
            {"name": "seeds", "type": "integer", "many": true},
            {"name": "kinds", "type": "token", "many": true, "own_default": true},
        ]);
        let command = serde_json::from_value(json!({"name": "c", "arguments": arguments})).unwrap();
        prepare(&command, given.as_object().unwrap(), &mut |_| {
            Err(Error::internal("no files"))
        })
        .map(Value::from)
    }

    #[test]
    fn an_absent_list_is_empty_unless_the_pack_has_its_own_default() {
        assert_eq!(prepared(json!({})), Ok(json!({"seeds": []})));
        assert_eq!(
            prepared(json!({"kinds": []})),
            Ok(json!({"seeds": [], "kinds": []}))
        );
    }

    #[test]
    fn a_whole_float_is_an_integer() {
        assert_eq!(
            prepared(json!({"seeds": [3.0, 1e3]})),
            Ok(json!({"seeds": [3, 1000]}))
        );
        assert!(prepared(json!({"seeds": [3.5]})).is_err());
    }
}
