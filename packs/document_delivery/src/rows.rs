//! Each todo has one row: first its draft, which its delivery later replaces.

use loopx_sdk::prelude::*;

/// A checked file that the owner was asked to approve.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct DraftReady {
    /// The todo that the document belongs to.
    pub todo_id: String,
    /// The file, from the project's root.
    pub path: String,
    /// The SHA-256 of the file.
    pub digest: String,
    /// Who generated it.
    pub generation_receipt: GenerationReceipt,
    /// Where it goes.
    pub target_scope: TargetScope,
    /// The file was found changed, and the todo was sent to the owner for review.
    pub changed: bool,
}

/// The host's record of the generator's run.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct GenerationReceipt {
    /// The turn in which it ran.
    pub turn_id: String,
    /// Its name in the registry.
    pub executor: String,
    /// When it exited.
    pub finished_at: String,
    /// The SHA-256 as generated. It differs from the draft's once the owner accepts an edit.
    pub digest: String,
}

/// Where a document goes.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct TargetScope {
    /// A provider's name in the registry.
    pub channel: String,
    /// One of that channel's targets.
    pub target: String,
}

/// Approved bytes that a channel took.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct DeliveryCompleted {
    /// The todo that the document belongs to.
    pub todo_id: String,
    /// The file, from the project's root.
    pub path: String,
    /// SHA-256 of what was sent.
    pub digest: String,
    /// Who generated it.
    pub generation_receipt: GenerationReceipt,
    /// Where it goes.
    pub target_scope: TargetScope,
    /// The approval that allowed the send.
    pub approval_receipt: ApprovalReceipt,
    /// The channel's own name for the message.
    pub message_id: String,
    /// The host's id of the send.
    pub effect_ref: String,
    /// When the host recorded the send.
    pub delivered_at: String,
}

/// The owner's approval that a delivery used.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct ApprovalReceipt {
    /// The approved gate.
    pub gate_id: String,
    /// When the owner approved it.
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
pub fn short_digest(digest: &str) -> &str {
    digest.get(..12).unwrap_or(digest)
}
