//! What to do next: whether to run, what to try first, and what to tell whoever takes over.

use clap::Args;
use loopx_kernel::goal::GoalStatus;
use loopx_kernel::hints::Hint;
use loopx_kernel::pack::reply::Confidence;
use loopx_kernel::pack::view::Lane;
use loopx_kernel::quota::QuotaUse;
use loopx_kernel::{Code, GoalId, Object, TodoId};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{BoardItem, InboxNotice, OwnerAction, ValidationMap};

verbs! {
    "quota status": GetQuota -> QuotaReply, Anyone;
    "quota should-run": AskShouldRun -> ShouldRun, Anyone;
    "detect": DetectPacks -> DetectionList, Anyone;
    "handoff": GetHandoff -> Handoff, Anyone;
    "hints": GetHints -> HintPreview, Anyone;
}

/// Show the slots spent, reserved and free.
#[derive(Clone, Debug, Args, Deserialize, JsonSchema)]
pub struct GetQuota {
    /// The goal [default: the only one].
    #[arg(long, value_name = "ID")]
    pub goal_id: Option<GoalId>,
}

/// Say whether to run now, what, and why. It exits 0 either way.
#[derive(Clone, Debug, Args, Deserialize, JsonSchema)]
pub struct AskShouldRun {
    /// The goal [default: the only one].
    #[arg(long, value_name = "ID")]
    pub goal_id: Option<GoalId>,
}

/// Suggest packs that might help a goal. It enables nothing.
#[derive(Clone, Debug, Args, Deserialize, JsonSchema)]
pub struct DetectPacks {
    /// The goal [default: the only one].
    #[arg(long, value_name = "ID")]
    pub goal_id: Option<GoalId>,
}

/// Print what a person or an agent needs in order to take over.
#[derive(Clone, Debug, Args, Deserialize, JsonSchema)]
pub struct GetHandoff {
    /// The goal [default: the only one].
    #[arg(long, value_name = "ID")]
    pub goal_id: Option<GoalId>,
}

/// Rank the runnable todos from past results. It overrides nothing.
#[derive(Clone, Debug, Args, Deserialize, JsonSchema)]
pub struct GetHints {
    /// The goal [default: the only one].
    #[arg(long, value_name = "ID")]
    pub goal_id: Option<GoalId>,
}

/// A goal's slots.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct QuotaReply {
    pub quota: QuotaUse,
}

/// The packs that are switched off and look useful.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct DetectionList {
    pub detections: Vec<Detection>,
}

/// Whether an agent should run now, what, and why.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct ShouldRun {
    pub should_run: bool,
    pub goal_id: GoalId,
    /// Left out while the goal is active.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub goal_status: Option<GoalStatus>,
    /// What to run; also given when only quota stands in the way.
    pub todo_id: Option<TodoId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub text: Option<String>,
    pub reason: String,
    /// The error code that `turn run` would give.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason_code: Option<Code>,
    /// When it should run, the command; else what would change that.
    pub next: String,
    pub quota: QuotaUse,
    /// Requests cost no slot, and do not change `should_run`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub inbox: Option<InboxNotice>,
}

/// `domain_pack_detection_v0`: a suggestion, never a permission.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Detection {
    /// Always `domain_pack_detection_v0`.
    pub schema_version: &'static str,
    pub suggested_pack: String,
    pub confidence: Confidence,
    pub reason_codes: Vec<String>,
    /// Always `suggest_enablement`.
    pub allowed_next_action: &'static str,
    /// Always true.
    pub requires_owner_or_registry_decision: bool,
}

/// `handoff_packet_v0`.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Handoff {
    /// Always `handoff_packet_v0`.
    pub schema_version: &'static str,
    pub goal_id: GoalId,
    pub objective: String,
    pub current_state: String,
    /// The first twenty unfinished todos.
    pub todos: Vec<BoardItem>,
    pub validation: ValidationMap,
    pub risks: Vec<String>,
    pub next_action: String,
    pub stop_condition: String,
    pub write_scope: Vec<String>,
    pub owner_actions: Vec<OwnerAction>,
    /// What each enabled pack adds, in its own words.
    pub packs: Vec<PackHandoff>,
}

/// One pack's part of a handoff.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct PackHandoff {
    pub pack: String,
    pub lanes: Vec<Lane>,
    pub fields: Object,
}

/// `reward_style_hint_preview`.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct HintPreview {
    /// Always `reward_style_hint_preview`.
    pub schema_version: &'static str,
    pub goal_id: GoalId,
    /// Only todos that could run anyway, the most promising first.
    pub hints: Vec<Hint>,
}
