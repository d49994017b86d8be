//! One row for each todo: its draft, and later its delivery in the draft's place.

use loopx_sdk::prelude::*;

/// A file that was checked, and put to the owner.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct DraftReady {
    pub todo_id: String,
    pub path: String,
    /// SHA-256.
    pub digest: String,
    pub generation_receipt: GenerationReceipt,
    pub target_scope: TargetScope,
    /// The file was found changed, and the todo was sent to the owner for review.
    pub changed: bool,
}

/// The host's record of the generator's run.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct GenerationReceipt {
    pub turn_id: String,
    pub executor: String,
    pub finished_at: String,
    /// Of the file as generated. It differs from the draft's once the owner has accepted an edit.
    pub digest: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct TargetScope {
    pub channel: String,
    pub target: String,
}

/// Approved bytes that a channel took.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct DeliveryCompleted {
    pub todo_id: String,
    pub path: String,
    /// SHA-256 of what was sent.
    pub digest: String,
    pub generation_receipt: GenerationReceipt,
    pub target_scope: TargetScope,
    pub approval_receipt: ApprovalReceipt,
    /// The channel's own name for the message.
    pub message_id: String,
    pub effect_ref: String,
    pub delivered_at: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct ApprovalReceipt {
    pub gate_id: String,
    pub approved_at: String,
}

impl Row for DraftReady {
    const COLLECTION: &str = "documents";
    const SCHEMA: &str = "draft_ready_v0";
    const KEY: &[Key] = &[Key::field("todo_id")];
}

impl Row for DeliveryCompleted {
    const COLLECTION: &str = DraftReady::COLLECTION;
    const SCHEMA: &str = "delivery_completed_v0";
    const KEY: &[Key] = DraftReady::KEY;
}

impl std::fmt::Display for TargetScope {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "target {} of channel {}", self.target, self.channel)
    }
}

/// Enough of a digest for people to tell two apart.
pub fn short(digest: &str) -> &str {
    digest.get(..12).unwrap_or(digest)
}
