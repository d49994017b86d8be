//! Builds tools' descriptions.

use std::collections::HashSet;
use std::sync::Arc;

use loopx_kernel::Object;
use rmcp::model::Tool;
use serde_json::{Value, json};

/// A tool that takes these properties and no others.
pub fn tool(name: String, description: String, properties: Object, required: &[String]) -> Tool {
    let mut schema = Object::from_iter([
        ("type".into(), "object".into()),
        ("properties".into(), properties.into()),
    ]);
    schema.extend((!required.is_empty()).then(|| ("required".into(), json!(required))));
    Tool::new(name, description, schema)
}

pub fn property(kind: &str, many: bool, description: &str) -> Value {
    let mut property = if many {
        json!({"type": "array", "items": {"type": kind}})
    } else {
        json!({"type": kind})
    };
    if !description.is_empty() {
        property["description"] = description.trim_end_matches('.').into();
    }
    property
}

/// Drops each argument description that an earlier tool has given, to save agents' tokens.
pub fn without_repeats(mut tools: Vec<Tool>) -> Vec<Tool> {
    let mut said = HashSet::new();
    for tool in &mut tools {
        let properties = Arc::make_mut(&mut tool.input_schema)
            .get_mut("properties")
            .and_then(Value::as_object_mut);
        for (name, property) in properties.into_iter().flatten() {
            if !said.insert((name.clone(), property["description"].to_string())) {
                property
                    .as_object_mut()
                    .map(|fields| fields.shift_remove("description"));
            }
        }
    }
    tools
}
