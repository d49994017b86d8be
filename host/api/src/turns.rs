//! Running, submitting, resuming and listing turns.

use clap::{ArgGroup, Args};
use loopx_kernel::names::from_name;
use loopx_kernel::turn::ResultKind;
use loopx_kernel::{GoalId, TodoId, TurnId};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::values::{count, seconds};
use crate::{JsonText, ResumeReply, RunReply, TimeLimit, TurnDetail, TurnList, TurnLog, TurnReply};

verbs! {
    "turn run": RunTurn -> RunReply, Anyone, fails by RunReply::failure;
    "turn begin": BeginTurn -> TurnReply, Anyone, fails by TurnReply::failure;
    "turn submit": SubmitTurn -> TurnReply, Anyone, fails by TurnReply::failure;
    "turn resume": ResumeTurns -> ResumeReply, Anyone, fails by ResumeReply::failure;
    "turn list": ListTurns -> TurnList, Anyone;
    "turn show": ShowTurn -> TurnDetail, Anyone;
    "turn log": ShowTurnLog -> TurnLog, Shell;
}

/// Run one turn: an executor works on a todo, and the host validates, records and charges.
#[derive(Clone, Debug, Args, Deserialize, JsonSchema)]
pub struct RunTurn {
    /// The todo [default: the first runnable one].
    #[arg(long, value_name = "ID")]
    pub todo_id: Option<TodoId>,
    /// Makes the call safe to repeat: the same id returns its receipt.
    #[arg(long, value_name = "ID")]
    pub turn_id: Option<TurnId>,
    /// The goal [default: the only one].
    #[arg(long, value_name = "ID")]
    pub goal_id: Option<GoalId>,
    /// One of the registry's executors, or a pack [default: the todo's, the goal's, or the todo's
    /// pack].
    #[arg(long, value_name = "NAME", conflicts_with = "command")]
    pub executor: Option<String>,
    /// The executor's time limit [default: its entry's, or 1h].
    #[arg(long, value_name = "LENGTH")]
    pub timeout: Option<TimeLimit>,
    /// The most that COMMAND may print [default: 16].
    #[arg(long, value_name = "MIB", requires = "command")]
    #[arg(value_parser = clap::value_parser!(u64).range(1..))]
    pub max_output_mib: Option<u64>,
    /// Start from the project as it is, without the todo's earlier work that was not applied.
    #[arg(long)]
    #[serde(default)]
    pub fresh: bool,
    /// Keep going until no todo is left to run or to wait for, or no slot is free.
    #[arg(long, conflicts_with = "turn_id")]
    #[serde(default)]
    pub until_idle: bool,
    /// Stop after this many turns.
    #[arg(
        long,
        value_name = "N",
        default_value_t = 1_000,
        requires = "until_idle"
    )]
    #[serde(default = "count::<1_000>")]
    pub max_turns: usize,
    /// Stop after one wait of this length [default: no limit].
    #[arg(long, value_name = "LENGTH", value_parser = seconds, requires = "until_idle")]
    pub max_wait: Option<u64>,
    /// The executor. It gets the turn as JSON on stdin (turn_input_v0).
    #[arg(last = true)]
    #[serde(default)]
    pub command: Vec<String>,
}

/// Start a turn that you work on yourself, under a lease.
#[derive(Clone, Debug, Args, Deserialize, JsonSchema)]
pub struct BeginTurn {
    /// The todo [default: the first runnable one].
    #[arg(long, value_name = "ID")]
    pub todo_id: Option<TodoId>,
    /// Makes the call safe to repeat: the same id returns its receipt.
    #[arg(long, value_name = "ID")]
    pub turn_id: Option<TurnId>,
    /// The goal [default: the only one].
    #[arg(long, value_name = "ID")]
    pub goal_id: Option<GoalId>,
    /// How long you may take; `todo claim` renews it [default: 1h].
    #[arg(long, value_name = "LENGTH")]
    pub lease: Option<TimeLimit>,
}

/// End a turn that you began.
#[derive(Clone, Debug, Args, Deserialize, JsonSchema)]
#[command(group = ArgGroup::new("flags").multiple(true).conflicts_with("candidate"))]
pub struct SubmitTurn {
    /// The turn.
    #[arg(long, value_name = "ID")]
    pub turn_id: TurnId,
    /// How it ended [default: validated_completion].
    #[arg(long, value_name = "KIND", value_parser = from_name::<ResultKind>, group = "flags")]
    pub result_kind: Option<ResultKind>,
    /// What you did; for user_action_required, your question.
    #[arg(long, value_name = "TEXT", group = "flags")]
    pub summary: Option<String>,
    /// Where to see the work.
    #[arg(long, value_name = "REF", group = "flags")]
    pub evidence: Option<String>,
    /// The whole result, in place of the other fields.
    #[arg(
        long,
        value_name = "JSON",
        help = "The whole result as JSON (turn_candidate_v0), or - to read it from stdin"
    )]
    pub candidate: Option<JsonText>,
    /// The goal [default: the only one].
    #[arg(long, value_name = "ID")]
    pub goal_id: Option<GoalId>,
}

/// Run the missing phases of a turn that stopped, or of all that did.
#[derive(Clone, Debug, Args, Deserialize, JsonSchema)]
pub struct ResumeTurns {
    /// The turn [default: every stopped one].
    #[arg(long, value_name = "ID")]
    pub turn_id: Option<TurnId>,
    /// The goal [default: the only one].
    #[arg(long, value_name = "ID")]
    pub goal_id: Option<GoalId>,
}

/// List turns, newest first.
#[derive(Clone, Debug, Args, Deserialize, JsonSchema)]
pub struct ListTurns {
    /// The goal [default: the only one].
    #[arg(long, value_name = "ID")]
    pub goal_id: Option<GoalId>,
    /// How many.
    #[arg(long, value_name = "N", default_value_t = 20)]
    #[serde(default = "count::<20>")]
    pub limit: usize,
}

/// Show a turn's phases, receipt and results (result_event_v0).
#[derive(Clone, Debug, Args, Deserialize, JsonSchema)]
pub struct ShowTurn {
    /// The turn.
    #[arg(long, value_name = "ID")]
    pub turn_id: TurnId,
    /// The goal [default: the only one].
    #[arg(long, value_name = "ID")]
    pub goal_id: Option<GoalId>,
}
/// Show what a turn's executor and its check printed.
#[derive(Clone, Debug, Args, Deserialize, JsonSchema)]
pub struct ShowTurnLog {
    /// The turn.
    #[arg(long, value_name = "ID")]
    pub turn_id: TurnId,
    /// Go on printing until the turn has ended.
    #[arg(long, short)]
    #[serde(default)]
    pub follow: bool,
    /// The goal [default: the only one].
    #[arg(long, value_name = "ID")]
    pub goal_id: Option<GoalId>,
    /// How many bytes of the executor's and of the check's output to skip.
    #[arg(skip)]
    #[serde(default)]
    pub offsets: (u64, u64),
}
