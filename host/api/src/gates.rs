//! Asking the owner, and the owner's decisions.

use clap::Args;
use loopx_kernel::gate::Gate;
use loopx_kernel::{GateId, GoalId, TodoId};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::values::count;

verbs! {
    "gate open": OpenGate -> GateReply, Anyone;
    "gate list": ListGates -> GateList, Anyone;
    "gate approve": ApproveGate -> GateReply, Owner;
    "gate reject": RejectGate -> GateReply, Owner;
    "gate revoke": RevokeGate -> GateReply, Owner;
}

/// Ask the owner. The gate blocks its todo, or else the whole goal, until they decide.
#[derive(Clone, Debug, Args, Deserialize, JsonSchema)]
pub struct OpenGate {
    /// What the owner is to decide.
    #[arg(long, value_name = "TEXT")]
    pub question: String,
    /// The todo to block.
    #[arg(long, value_name = "ID")]
    pub todo_id: Option<TodoId>,
    /// The goal [default: the only one].
    #[arg(long, value_name = "ID")]
    pub goal_id: Option<GoalId>,
}

/// List the open gates, with what approving each would grant.
#[derive(Clone, Debug, Args, Deserialize, JsonSchema)]
pub struct ListGates {
    /// The goal [default: the only one].
    #[arg(long, value_name = "ID")]
    pub goal_id: Option<GoalId>,
    /// How many decided gates to show after the open ones.
    #[arg(long, value_name = "N", default_value_t = 5)]
    #[serde(default = "count::<5>")]
    pub decided: usize,
}

/// Say yes (owner).
#[derive(Clone, Debug, Args, Deserialize, JsonSchema)]
pub struct ApproveGate {
    /// The gate.
    #[arg(long, value_name = "ID")]
    pub gate_id: GateId,
    /// Your answer, for whoever works on the todo next.
    #[arg(long, value_name = "TEXT")]
    pub note: Option<String>,
    /// The goal [default: the only one].
    #[arg(long, value_name = "ID")]
    pub goal_id: Option<GoalId>,
}

/// Say no: the gate's todo goes to review, or its goal pauses (owner).
#[derive(Clone, Debug, Args, Deserialize, JsonSchema)]
pub struct RejectGate {
    /// The gate.
    #[arg(long, value_name = "ID")]
    pub gate_id: GateId,
    /// Your answer, for whoever works on the todo next.
    #[arg(long, value_name = "TEXT")]
    pub note: Option<String>,
    /// The goal [default: the only one].
    #[arg(long, value_name = "ID")]
    pub goal_id: Option<GoalId>,
}

/// End an approved gate's grant for good, and cancel its writes that have not left (owner).
#[derive(Clone, Debug, Args, Deserialize, JsonSchema)]
pub struct RevokeGate {
    /// The gate.
    #[arg(long, value_name = "ID")]
    pub gate_id: GateId,
    /// The goal [default: the only one].
    #[arg(long, value_name = "ID")]
    pub goal_id: Option<GoalId>,
}

/// The gate after the change.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct GateReply {
    pub gate: GateView,
}

/// The open gates, oldest first, then the last to be decided.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct GateList {
    pub gates: Vec<GateView>,
}

/// A gate, with what approving it means.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct GateView {
    #[serde(flatten)]
    pub gate: Gate,
    /// Its grant, in the host's words.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub terms: Option<String>,
    /// Why its grant allows nothing now.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub void: Option<String>,
}
