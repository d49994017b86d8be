//! Builds tools' descriptions.

use loopx_kernel::Object;
use rmcp::model::{Tool, ToolAnnotations};
use serde_json::{Value, json};

/// What a tool's calls can do. Clients decide by this whether to ask their user.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reach {
    /// It changes nothing.
    Reads,
    /// It adds to the project's records, whose history is kept, or runs a check.
    Records,
    /// It can also reach a provider's service.
    Providers,
    /// It runs an executor, which can change or delete files and use the network.
    Executors,
}

/// A tool that takes these properties and no others.
pub fn tool(
    name: String,
    title: String,
    description: String,
    reach: Reach,
    properties: Object,
    required: &[String],
) -> Tool {
    let mut schema = Object::from_iter([
        ("type".into(), "object".into()),
        ("properties".into(), properties.into()),
    ]);
    schema.extend((!required.is_empty()).then(|| ("required".into(), json!(required))));
    let annotations = ToolAnnotations::new()
        .read_only(reach == Reach::Reads)
        .destructive(reach == Reach::Executors)
        .open_world(matches!(reach, Reach::Providers | Reach::Executors));
    Tool::new(name, description, schema)
        .with_title(title)
        .with_annotations(annotations)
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

/// The arguments that have a value. Models fill those that they do not need with null or `""`.
pub fn given(mut arguments: Object) -> Object {
    arguments.retain(|_, value| !value.is_null() && *value != "");
    arguments
}
