//! What the dashboard asks for, beyond the verbs that the command line has too.

use std::collections::BTreeMap;

use loopx_kernel::intent::Receipt;
use loopx_kernel::todo::Todo;
use loopx_kernel::{EffectRef, GateId, GoalId, Time, TurnId};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Activity, Collaboration, GateReply, GateView, GoalSummary, OwnerAction, Status, TurnDetail,
};

verbs! {
    "serve": AuthorizeDashboard -> Authorized, Owner;
    "serve stamp": GetStamp -> Stamp, Anyone;
    "serve visit": RecordVisit -> Visit, Shell;
    "serve activity": ListActivity -> ActivityList, Anyone;
    "serve goals": ListGoalOverviews -> GoalOverviews, Anyone;
    "serve goal": GetGoal -> GoalSummary, Anyone;
    "serve overview": GetGoalOverview -> BoardOverview, Anyone;
    "serve decisions": ListDecisions -> Decisions, Anyone;
    "serve gate": GetGate -> GateReply, Anyone;
    "serve job": GetJobDetail -> JobDetail, Anyone;
    "serve draft": GetDraft -> Draft, Shell;
    "serve jobs": ListJobDetails -> JobDetails, Anyone;
    "serve turns": ListTurnDetails -> TurnDetails, Anyone;
    "serve recipients": ListRecipients -> Collaboration, Person;
}

/// Let whoever has the console's link decide as the owner.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct AuthorizeDashboard {}

/// The owner has agreed.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Authorized {}

/// Find out whether anything that a page shows may have changed.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct GetStamp {}

/// A value that changes with each write, registry edit and minute, and when a worker comes or goes.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Stamp {
    pub stamp: String,
}

/// Note that the caller is looking at the first page, and find when their last visit ended.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct RecordVisit {
    pub look: Look,
}

/// How the first page came to be drawn.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Look {
    /// For the first time since the server started. This begins a visit.
    First,
    /// Someone opened it again. This begins a visit if they last did so over an hour ago.
    Again,
    /// It updated itself, perhaps with nobody there. Nothing is noted.
    Automatic,
}

/// The caller's visits.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Visit {
    /// When they last opened the first page before this visit. Null on their first visit.
    pub previous: Option<Time>,
    pub now: Time,
}

/// Say what happened in each goal since some time.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct ListActivity {
    pub since: Time,
}

/// Every goal that the caller may see, in the registry's order.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct ActivityList {
    pub goals: Vec<GoalActivity>,
}

/// What happened in a goal, and whether a worker is running for it.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct GoalActivity {
    pub goal_id: GoalId,
    pub worker_alive: bool,
    pub activity: Activity,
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

    pub goals: Vec<GoalOverview>,
}

/// A goal, and where it stands.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct GoalOverview {
    pub goal: GoalSummary,
    pub status: Status,
}

/// Get a goal's objective and status.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct GetGoal {
    pub goal_id: GoalId,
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

/// List what waits for the owner, the most urgent first.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct ListDecisions {
    /// The goal [default: all].
    pub goal_id: Option<GoalId>,
    pub window: Window,
}

/// Some of what waits for the owner.
#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
pub struct Decisions {
    pub decisions: Vec<Decision>,
    /// How many there are, inside the window or not.
    pub total: usize,
    /// How many of those are drafts.
    pub draft_count: usize,
    /// How many each goal has. One that is about the whole project counts in every goal.
    pub counts: BTreeMap<GoalId, usize>,
}

/// One thing that waits for the owner.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Decision {
    /// The first goal that lists it.
    pub goal_id: Option<GoalId>,
    pub action: OwnerAction,
    pub record: Option<DecisionRecord>,
}

/// The stored thing that a decision is about.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum DecisionRecord {
    Gate(Box<GateView>),
    /// A draft, or a todo in review.
    Todo {
        todo: Box<Todo>,
        last_turn: Option<TurnId>,
    },
    /// A write whose outcome is unknown.
    Write(Box<JobDetail>),
}

/// Get one gate, open or decided.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct GetGate {
    pub gate_id: GateId,
}

/// Get one launch or delivery.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct GetJobDetail {
    pub job_id: EffectRef,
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
    pub goal_id: GoalId,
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
