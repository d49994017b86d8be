//! The JSON Schemas of the public formats, generated from the types that implement them.

use loopx_api::{Detection, Handoff, HintPreview, ReceiverInput, Status, TurnInput, ValidationMap};
use loopx_kernel::names::not_found;
use loopx_kernel::pack::manifest::Manifest;
use loopx_kernel::registry::Registry;
use loopx_kernel::result_event::ResultEvent;
use loopx_kernel::todo::ArtifactHandle;
use loopx_kernel::turn::Candidate;
use loopx_kernel::{Object, Result};
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Value, json};

use crate::draw::Draw;

type Generate = fn() -> Value;

fn of<T: JsonSchema>() -> Value {
    schemars::schema_for!(T).to_value()
}

const SCHEMAS: &[(&str, Generate)] = &[
    ("registry", of::<Registry>),
    ("error", of::<loopx_kernel::Error>),
    ("api", api),
    ("pack_manifest_v0", of::<Manifest>),
    (
        "pack_context_v0",
        of::<loopx_kernel::pack::context::Context>,
    ),
    ("pack_scenario_v0", of::<loopx_authoring::Scenario>),
    ("turn_input_v0", of::<TurnInput>),
    ("receiver_input_v0", of::<ReceiverInput>),
    ("turn_candidate_v0", of::<Candidate>),
    ("domain_pack_detection_v0", of::<Detection>),
    ("observable_artifact_handle_v0", of::<ArtifactHandle>),
    ("validation_surface_map_v0", of::<ValidationMap>),
    ("result_event_v0", of::<ResultEvent>),
    ("reward_style_hint_preview", of::<HintPreview>),
    ("handoff_packet_v0", of::<Handoff>),
    ("status_frontstage_plain_language_projection", of::<Status>),
];

/// Every verb, with the authority that it needs and the schemas of its request and its reply.
fn api() -> Value {
    let mut generator = schemars::SchemaGenerator::default();
    let describe = |verb: &loopx_api::Verb| {
        let [request, reply] = [verb.request, verb.reply].map(|schema| schema(&mut generator));
        let parts = json!({"request": request, "reply": reply});
        (
            verb.name.to_owned(),
            json!({"x-authority": verb.authority, "properties": parts}),
        )
    };
    let verbs: Object = loopx_api::verbs().map(describe).collect();
    json!({
        "$schema": generator.settings().meta_schema,
        "title": "Api",
        "description": "Each verb's request and reply. A reply on the command line also has `ok`.",
        "properties": verbs,
        "$defs": generator.definitions(),
    })
}

/// What `loopx schema` prints.
#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Shown {
    Schemas(Vec<&'static str>),
    Schema(Value),
}

impl Draw for Shown {
    fn draw(&self) -> String {
        match self {
            Self::Schemas(names) => names.join("\n") + "\n",
            Self::Schema(schema) => format!("{schema:#}\n"),
        }
    }
}

/// The schema of this name, or with none all the names.
pub fn show(name: Option<&str>) -> Result<Shown> {
    let names = SCHEMAS.iter().map(|(name, _)| *name).collect();
    let Some(name) = name else {
        return Ok(Shown::Schemas(names));
    };
    match SCHEMAS.iter().find(|(known, _)| *known == name) {
        Some((_, generate)) => Ok(Shown::Schema(generate())),
        None => Err(not_found("schema", name, names)),
    }
}
