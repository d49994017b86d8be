//! Reads `KEY=VALUE` from a command line as the same setting would be read from a file.

use loopx_kernel::names::not_found;
use loopx_kernel::safety::clip;
use loopx_kernel::schema::forms;
use loopx_kernel::{Error, Object, Result};
use serde_json::Value;

use super::coerce::{admits, coerce, schemas_of_key};
use super::{MAX_DEPTH, reader};

/// Sets the dotted `key` in `settings`, whose schema is `root`. It does not validate the result.
///
/// An object on the way that is missing starts as its default, so that its other keys keep theirs.
pub fn assign(settings: &mut Object, root: &Value, key: &str, text: &str) -> Result<()> {
    let names: Vec<&str> = key.split('.').collect();
    if names.len() > MAX_DEPTH / 2 || names.contains(&"") {
        let message = format!("`{}` is not a setting's key", clip(key, 80));
        return Err(Error::invalid(
            message,
            "Write NAME, or NAME.NAME for a nested key.",
        ));
    }
    let (mut object, mut parents) = (settings, forms(root, vec![root]));
    for (depth, name) in names.iter().enumerate() {
        let own = forms(root, schemas_of_key(&parents, name));
        let siblings = parents
            .iter()
            .filter_map(|form| form["properties"].as_object());
        let siblings: Vec<&String> = siblings.flat_map(Object::keys).collect();
        let is_open = depth > 0 && siblings.is_empty();
        if own.iter().all(|form| **form == false) && !is_open {
            let dotted = |known: &&String| [&names[..depth], &[known]].concat().join(".");
            return Err(not_found("setting", key, siblings.iter().map(dotted)));
        }
        if depth + 1 == names.len() {
            object.insert((*name).into(), read(text, root, own)?);
            break;
        }
        let child = object.entry(*name).or_insert(Value::Null);
        if child.is_null() {
            let default = own.iter().find_map(|form| form["default"].as_object());
            *child = default.cloned().unwrap_or_default().into();
        }
        object = child.as_object_mut().ok_or_else(|| {
            let message = format!("`{}` has no keys", clip(&names[..=depth].join("."), 80));
            Error::invalid(message, "Set it as a whole.")
        })?;
        parents = own;
    }
    Ok(())
}

/// Where a string is wanted, the text is taken as it is. Anything else is read as YAML.
fn read(text: &str, root: &Value, forms: Vec<&Value>) -> Result<Value> {
    let takes = |value: &Value| forms.iter().any(|form| admits(form, value));
    let parsed = reader::read(text).map(|node| {
        let mut value = node.to_value();
        coerce(&mut value, &node, root, forms.clone());
        value
    });
    let takes_text = takes(&text.into());
    match parsed {
        Ok(value) if !takes_text => Ok(value),
        Ok(Value::Null) if text != "null" => Ok(text.into()),
        Ok(value) if !value.is_string() && takes(&value) => Ok(value),
        Err(fault) if !takes_text => Err(Error::invalid(
            format!("the value cannot be read: {}", fault.message),
            "Write a list as [a, b], and an object as {key: value}.",
        )),
        _ => Ok(text.into()),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn assigned(key: &str, text: &str) -> Result<Value> {
        let schema = json!({
            "properties": {
                "title": {"type": "string"}, "note": {"type": ["string", "null"]},
                "limit": {"type": "integer"}, "loud": {"type": "boolean"},
                "tags": {"type": "array", "items": {"type": "string"}},
                "scan": {"$ref": "#/$defs/Scan", "default": {"depth": 3, "unit": "m"}},
                "by_name": {"type": "object", "additionalProperties": {"type": "number"}},
            },
            "$defs": {"Scan": {"type": "object",
                "properties": {"depth": {"type": "integer"}, "unit": {"type": "string"}}}},
        });
        let mut settings = Object::new();
        assign(&mut settings, &schema, key, text).map(|()| settings.into())
    }

    #[test]
    fn a_string_is_taken_as_it_is_typed() {
        for text in [
            "007", "1e3", "true", "null", "", "a: b", "[x", "# c", "a #b", " 'q' ", "*a",
        ] {
            assert_eq!(assigned("title", text).unwrap(), json!({"title": text}));
        }
        assert_eq!(assigned("note", "null").unwrap(), json!({"note": null}));
        assert_eq!(assigned("note", "# c").unwrap(), json!({"note": "# c"}));
    }

    #[test]
    fn other_values_are_read_by_their_schema() {
        for (key, text, expected) in [
            ("limit", "1_000", json!({"limit": 1000})),
            ("loud", "yes", json!({"loud": true})),
            ("tags", "[a, 007]", json!({"tags": ["a", "007"]})),
            (
                "scan.depth",
                "5",
                json!({"scan": {"depth": 5, "unit": "m"}}),
            ),
            ("by_name.7", "0.5", json!({"by_name": {"7": 0.5}})),
        ] {
            assert_eq!(assigned(key, text).unwrap(), expected);
        }
    }

    #[test]
    fn an_unknown_key_is_refused_with_the_nearest_one() {
        assert!(
            assigned("scan.dept", "5")
                .unwrap_err()
                .hint
                .contains("scan.depth")
        );
        assert!(assigned("limt", "5").unwrap_err().hint.contains("limit"));
        assert!(assigned("scan.", "5").is_err() && assigned("tags", "[a").is_err());
    }
}
