//! Reads an unquoted scalar as the type that its schema wants, where YAML's own guess does not fit.

use std::collections::HashMap;

use loopx_kernel::schema::{MAX_FORMS, forms, has_type, type_names};
use serde_json::{Number, Value, json};

use super::node::{Kind, Node};
use super::scalar;

/// `schemas` are the parts of `root` that may apply to this value.
pub fn coerce<'a>(value: &mut Value, node: &Node, root: &'a Value, schemas: Vec<&'a Value>) {
    let forms = forms(root, schemas);
    if forms.is_empty() {
        return;
    }
    match (value, &node.target().kind) {
        (Value::Object(object), Kind::Map { .. }) => {
            let nodes: HashMap<&str, &Node> = node
                .entries()
                .into_iter()
                .map(|entry| (&*entry.key, &*entry.node))
                .collect();
            for (key, value) in object.iter_mut() {
                if let Some(node) = nodes.get(key.as_str()) {
                    coerce(value, node, root, schemas_of_key(&forms, key));
                }
            }
            object.retain(|key, value| !(value.is_null() && is_blank(root, &forms, key)));
        }
        (Value::Array(items), Kind::List { entries, .. }) => {
            for (index, (value, entry)) in items.iter_mut().zip(entries).enumerate() {
                let schema_in =
                    |form: &&'a Value| form["prefixItems"].get(index).or_else(|| form.get("items"));
                coerce(
                    value,
                    &entry.node,
                    root,
                    forms.iter().filter_map(schema_in).collect(),
                );
            }
        }
        (value, Kind::Scalar { text, plain: true }) => {
            if let Some(meant) = readings(text)
                .into_iter()
                .find(|reading| forms.iter().any(|form| admits(form, reading)))
            {
                *value = meant;
            }
        }
        _ => {}
    }
}

/// The schemas for one key of an object that has these forms.
pub(super) fn schemas_of_key<'a>(forms: &[&'a Value], key: &str) -> Vec<&'a Value> {
    let schema_in = |form: &&'a Value| {
        form["properties"]
            .get(key)
            .or_else(|| form.get("additionalProperties"))
            .or_else(|| form.get("unevaluatedProperties"))
    };
    forms.iter().filter_map(schema_in).collect()
}

/// Whether a known key that has no value counts as left out, because its schema has no use for
/// null.
fn is_blank(root: &Value, parents: &[&Value], key: &str) -> bool {
    let own = forms(
        root,
        parents
            .iter()
            .filter_map(|parent| parent["properties"].get(key))
            .collect(),
    );
    !own.is_empty() && !own.iter().any(|form| admits(form, &Value::Null))
}

/// Whether the form takes values of this type. Whether it takes this very value is for the
/// validator to say.
pub(super) fn admits(form: &Value, reading: &Value) -> bool {
    if let Some(types) = form.get("type") {
        // `2e10` is a whole number, but serde reads an integer only from an integer.
        return type_names(types)
            .take(7)
            .any(|name| has_type(reading, name) && !(name == "integer" && reading.is_f64()));
    }
    let choices = form
        .get("const")
        .map(std::slice::from_ref)
        .or(form["enum"].as_array().map(Vec::as_slice));
    match choices {
        Some(choices) => choices
            .iter()
            .take(MAX_FORMS)
            .any(|choice| choice == reading),
        None => {
            *form != false
                && ["$ref", "allOf", "anyOf", "oneOf"]
                    .iter()
                    .all(|keyword| form.get(keyword).is_none())
        }
    }
}

/// What the author may have meant, YAML's own reading first.
fn readings(plain: &str) -> Vec<Value> {
    let own = scalar::resolve(plain);
    if own.is_null() {
        return vec![own, json!({}), json!([])];
    }
    let number = scalar::number(&plain.replace('_', "")).filter(|_| !plain.starts_with('_'));
    let whole = number
        .as_ref()
        .and_then(Number::as_f64)
        .filter(|float| float.fract() == 0.0);
    let whole = whole.and_then(|float| Number::from_i128(float as i128));
    let others = [
        number.map(Value::from),
        whole.map(Value::from),
        scalar::boolean_word(plain).map(Value::from),
    ];
    [own]
        .into_iter()
        .chain(others.into_iter().flatten())
        .chain([plain.into()])
        .collect()
}
