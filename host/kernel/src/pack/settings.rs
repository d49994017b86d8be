//! A pack's settings, read off their schema for the people who set them.

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

use super::manifest::Manifest;
use crate::Object;
use crate::safety::{self, clip};
use crate::schema::{forms, type_names};

/// A pack's schema may be circular, so the list stops at this depth and this length.
const MAX_DEPTH: usize = 6;
const MAX_SETTINGS: usize = 500;

/// One key that `pack enable --set` can set.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Setting {
    /// With dots between nested keys.
    pub key: String,
    /// Its JSON types or its choices, with `|` between them.
    #[serde(rename = "type")]
    pub kind: String,
    pub description: String,
    /// The pack cannot be enabled without it.
    pub required: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub default: Option<Value>,
    /// What the registry entry has.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub value: Option<Value>,
}

/// The pack's settings, with the values that an entry gives them.
pub fn describe(manifest: &Manifest, values: &Object) -> Vec<Setting> {
    let mut found = Vec::new();
    if let Some(root) = &manifest.settings {
        let top = Place {
            path: Vec::new(),
            forms: forms(root, vec![root]),
            required: true,
            default: None,
            value: Some(values.clone().into()),
        };
        top.list_children(root, &mut found);
    }
    found
}

/// One value in the settings, with the schemas that may apply to it.
struct Place<'a> {
    path: Vec<&'a str>,
    forms: Vec<&'a Value>,
    required: bool,
    default: Option<&'a Value>,
    value: Option<Value>,
}

impl<'a> Place<'a> {
    fn properties(&self) -> impl Iterator<Item = (&'a String, &'a Value)> {
        let objects = self
            .forms
            .iter()
            .filter_map(|form| form["properties"].as_object());
        objects.flatten()
    }

    fn list_children(&self, root: &'a Value, found: &mut Vec<Setting>) {
        let mut seen = Vec::new();
        for (key, schema) in self.properties() {
            if found.len() >= MAX_SETTINGS {
                return;
            }
            if seen.contains(&key) {
                continue;
            }
            seen.push(key);
            let forms = forms(root, vec![schema]);
            let is_required = |form: &&Value| {
                let names = form["required"].as_array();
                names.is_some_and(|names| names.iter().any(|name| name == key))
            };
            let child = Place {
                path: [&self.path[..], &[key]].concat(),
                required: self.required && self.forms.iter().any(is_required),
                default: self
                    .default
                    .and_then(|parent| parent.get(key))
                    .or_else(|| forms.iter().find_map(|form| form.get("default"))),
                value: self.value.as_ref().and_then(|it| it.get(key).cloned()),
                forms,
            };
            if child.path.len() < MAX_DEPTH && child.properties().next().is_some() {
                child.list_children(root, found);
            } else {
                found.push(child.into_setting());
            }
        }
    }

    fn into_setting(self) -> Setting {
        let mut kinds: Vec<String> = Vec::new();
        for form in &self.forms {
            let choices = form.get("const").map(std::slice::from_ref);
            match choices.or(form["enum"].as_array().map(Vec::as_slice)) {
                Some(choices) => kinds.extend(choices.iter().take(32).map(|choice| {
                    choice
                        .as_str()
                        .map_or_else(|| choice.to_string(), Into::into)
                })),
                None => kinds.extend(type_names(&form["type"]).map(String::from)),
            }
        }
        kinds.retain(|kind| kind != "null");
        kinds.dedup();
        let description = self
            .forms
            .iter()
            .find_map(|form| form["description"].as_str());
        let shown = |mut value: Value| {
            safety::clean_value(&mut value, 200);
            Some(value).filter(|value| !value.is_null())
        };
        Setting {
            key: clip(&self.path.join("."), 200),
            kind: clip(&kinds.join("|"), 200),
            description: clip(description.unwrap_or_default(), 600),
            required: self.required,
            default: self.default.cloned().and_then(shown),
            value: self.value.and_then(shown),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn listed(schema: Value, values: Value) -> Value {
        let manifest =
            json!({"schema_version": "", "name": "p", "version": "1", "settings": schema});
        let manifest = serde_json::from_value(manifest).unwrap();
        json!(describe(&manifest, values.as_object().unwrap()))
    }

    #[test]
    fn nested_keys_are_listed_through_references() {
        let schema = json!({
            "required": ["mood"],
            "properties": {
                "mood": {"enum": ["calm", "bold"], "description": "How bold."},
                "scan": {"anyOf": [{"$ref": "#/$defs/Scan"}, {"type": "null"}], "default": {"depth": 3}},
            },
            "$defs": {"Scan": {"required": ["depth"], "properties": {"depth": {"type": "integer"}}}},
        });
        assert_eq!(
            listed(schema, json!({"scan": {"depth": 5}})),
            json!([
                {"key": "mood", "type": "calm|bold", "description": "How bold.", "required": true},
                {"key": "scan.depth", "type": "integer", "description": "", "required": false,
                    "default": 3, "value": 5},
            ])
        );
    }

    #[test]
    fn a_circular_schema_gives_a_list_that_ends() {
        let keys: Object = (0..100)
            .map(|n| (n.to_string(), json!({"$ref": "#"})))
            .collect();
        let settings = listed(json!({"properties": keys}), json!({}));
        assert_eq!(settings.as_array().unwrap().len(), MAX_SETTINGS);
    }
}
