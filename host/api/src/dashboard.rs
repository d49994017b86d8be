//! What the dashboard asks for, beyond the verbs that the command line has too.

use loopx_kernel::intent::Receipt;
use loopx_kernel::todo::Todo;
use loopx_kernel::{GateId, GoalId, TurnId};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Collaboration, GateView, GoalSummary, OwnerAction, Status, TurnDetail};

verbs! {
    "serve": AuthorizeDashboard -> Authorized, Owner;
    "serve stamp": GetStamp -> Stamp, Anyone;
    "serve goals": ListGoalOverviews -> GoalOverviews, Anyone;
    "serve overview": GetGoalOverview -> BoardOverview, Anyone;
    "serve decisions": ListDecisions -> Decisions, Anyone;
    "serve draft": GetDraft -> Draft, Shell;
    "serve jobs": ListJobDetails -> JobDetails, Anyone;
    "serve turns": ListTurnDetails -> TurnDetails, Anyone;
    "serve recipients": ListRecipients -> Collaboration, Person;
}

/// Let whoever has the dashboard's link decide as the owner.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct AuthorizeDashboard {}

/// The owner has agreed.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Authorized {}

/// Find out whether anything that a page shows may have changed.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct GetStamp {}

/// A value that changes with each write, each registry edit and each minute (for leases).
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Stamp {
    pub stamp: String,
}

/// The part of a list to return.
#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
pub struct Window {
    pub skip: usize,
    pub limit: usize,
}

/// List the goals, those that need the owner first.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct ListGoalOverviews {
    pub window: Window,
}

/// Some of the project's goals.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct GoalOverviews {
    /// False if the folder has no registry.
    pub is_project: bool,
    /// How many decisions wait for the owner, in all goals.
    pub decision_count: usize,
    pub goals: Vec<GoalOverview>,
}

/// A goal, where it stands, and all that waits for the owner in it.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct GoalOverview {
    pub goal: GoalSummary,
    pub status: Status,
    pub owner_actions: Vec<OwnerAction>,
}

/// Get a goal's status, with its packs' detailed views.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct GetGoalOverview {
    pub goal_id: GoalId,
}

/// A goal's status, and whether it is being worked on.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct BoardOverview {
    pub status: Status,
    pub has_unfinished_turn: bool,
}

/// List what waits for the owner in a goal.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct ListDecisions {
    pub goal_id: GoalId,
}

/// What waits for the owner in a goal. A closed goal has nothing.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Decisions {
    pub goal: GoalSummary,
    /// Those that are made on the command line.
    pub commands: Vec<OwnerAction>,
    pub gates: Vec<GateView>,
    /// Drafts, and todos in review.
    pub todos: Vec<Todo>,
}

/// Get the bytes that a gate's grant would let its pack send.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct GetDraft {
    pub gate_id: GateId,
}

/// A file as the host kept it when its gate was opened.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Draft {
    pub name: String,
    pub bytes: Vec<u8>,
}

/// List a goal's launches and deliveries, newest first.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct ListJobDetails {
    pub goal_id: GoalId,
    pub window: Window,
}

/// Some of a goal's launches and deliveries.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct JobDetails {
    pub jobs: Vec<JobDetail>,
}

/// A receipt, and where its write came from.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct JobDetail {
    pub receipt: Receipt,
    pub pack: String,
    pub action: String,
    pub turn_id: Option<TurnId>,
}

/// List a goal's turns, newest first.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct ListTurnDetails {
    pub goal_id: GoalId,
    pub window: Window,
}

/// Some of a goal's turns.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct TurnDetails {
    pub turns: Vec<TurnDetail>,
}

/// List every recipient. Only the owner gets the requests' briefs and conclusions.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct ListRecipients {
    /// How many requests of each, beside its open ones.
    pub newest: usize,
}
