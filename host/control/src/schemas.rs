//! The JSON Schemas of the public formats, generated from the types that implement them.

use loopx_kernel::Result;
use loopx_kernel::names::not_found;
use loopx_kernel::pack::context::Context;
use loopx_kernel::pack::manifest::Manifest;
use loopx_kernel::registry::Registry;
use loopx_kernel::result_event::ResultEvent;
use loopx_kernel::todo::ArtifactHandle;
use loopx_kernel::turn::Candidate;
use schemars::JsonSchema;
use serde_json::Value;

use crate::authoring::scenario::Scenario;
use crate::collaboration::ReceiverInput;
use crate::overview::{Handoff, HintPreview, Status, ValidationMap};
use crate::packs::views::Detection;
use crate::turns::TurnInput;

type Generate = fn() -> Value;

fn of<T: JsonSchema>() -> Value {
    schemars::schema_for!(T).to_value()
}

const SCHEMAS: &[(&str, Generate)] = &[
    ("registry", of::<Registry>),
    ("error", of::<loopx_kernel::Error>),
    ("pack_manifest_v0", of::<Manifest>),
    ("pack_context_v0", of::<Context>),
    ("pack_scenario_v0", of::<Scenario>),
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

pub fn names() -> Vec<&'static str> {
    SCHEMAS.iter().map(|(name, _)| *name).collect()
}

pub fn named(name: &str) -> Result<Value> {
    let found = SCHEMAS.iter().find(|(known, _)| *known == name);
    found
        .map(|(_, generate)| generate())
        .ok_or_else(|| not_found("schema", name, names()))
}
