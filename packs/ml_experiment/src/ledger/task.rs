//! `volc-task-packet`: the facts about one task on an external training system.

use loopx_sdk::prelude::*;

use super::{
    NO_ACTIONS, NO_RAW_LOGS, PROVIDER, TaskRow, contract, dataset_window, denying,
    resting_on_one_run, with_ok,
};
use crate::actions::OBSERVE;
use crate::compact::{moved, object, reply};
use crate::words::name_of;

#[derive(Deserialize, JsonSchema)]
pub struct Arguments {
    /// The task's id where it runs.
    pub(super) task_id: Token,
    /// A short name for it.
    task_name: Text,
    /// Its state there.
    #[serde(default)]
    pub(super) state: State,
    /// Its priority in the queue.
    priority: Option<u64>,
    /// How often it has been retried.
    retried_times: Option<u64>,
    /// The training data, as dates or a label.
    train_window: Text,
    /// The evaluation data, as dates or a label.
    eval_window: Text,
    /// The branch or commit that it runs.
    code_ref: Text,
    /// The model that it trains.
    model_name: Token,
    /// The kind of change that it makes; unknown unless given.
    mechanism_family: Option<Text>,
    /// The task that it was cloned from.
    pub(super) source_task_id: Option<Token>,
    /// Its workspace. A private path or a link is redacted.
    workspace_ref: Option<Ref>,
    /// Where its metrics are. A private path or a link is redacted.
    metric_ref: Vec<Ref>,
    /// The metric that decides; offline_auc unless given.
    primary_metric: Option<Text>,
    /// A metric that must not get worse.
    pub(super) guardrail_metric: Vec<Text>,
    /// Replaces the recommended next action.
    pub(super) next_action: Option<Text>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum State {
    Creating,
    Waiting,
    Queueing,
    Deploying,
    Running,
    Stopping,
    Completed,
    Failed,
    Stopped,
    #[default]
    Unknown,
}

pub fn run(given: &Arguments, cx: &Context) -> Result<Reply> {
    let next_action = given
        .next_action
        .as_deref()
        .unwrap_or("monitor_task_until_terminal_metrics");
    let packet = resting_on_one_run(given.packet(next_action, cx)?.0);
    let card = given.card().fact("Next", next_action);
    Ok(reply(packet.clone(), card).with(OBSERVE.put(&TaskRow(with_ok(packet)))?))
}

impl Arguments {
    pub(super) fn primary_metric(&self) -> &str {
        self.primary_metric.as_deref().unwrap_or("offline_auc")
    }

    /// The packet, and whether the evaluation saw training data.
    pub(super) fn packet(&self, next_action: &str, cx: &Context) -> Result<(Value, bool)> {
        let (window, overlaps) = dataset_window(&self.train_window, &self.eval_window, "daily")?;
        let observations = [
            "task_state",
            "workspace_created",
            "fail_marker",
            "done_marker",
            "compact_train_metrics",
            "compact_eval_metrics",
        ];
        let poll_contract = denying(
            object! { "allowed_observations": observations },
            NO_RAW_LOGS,
        );
        let packet = object! {
            "schema_version": TaskRow::SCHEMA,
            "provider": PROVIDER,
            "pack": moved(contract(cx)),
            "mode": "default_off_external_task_fact_packet",
            "observable_handle": object! {
                "task_id": self.task_id,
                "task_name": self.task_name,
                "state": self.state,
                "priority": self.priority,
                "retried_times": self.retried_times,
                "source_task_id": self.source_task_id,
            },
            "dataset_window": moved(window),
            "lineage": object! {
                "code_ref": self.code_ref,
                "model_name": self.model_name,
                "mechanism_family": self.mechanism_family.as_deref().unwrap_or("unknown"),
                "workspace_ref": self.workspace_ref.as_ref().and_then(artifact),
            },
            "metric_artifacts": self.metric_ref.iter().filter_map(artifact).collect::<Value>(),
            "decision_boundary": object! {
                "primary_metric": self.primary_metric(),
                "guardrail_metrics": self.guardrail_metric,
                "conclusion_eligibility": "aligned_eval_window_and_guardrails_required",
                "train_metrics_are_guardrails_only": true,
            },
            "poll_contract": moved(denying(poll_contract, &["private_artifacts_recorded"])),
            "recommended_next_action": next_action,
        };
        Ok((denying(packet, NO_ACTIONS), overlaps))
    }

    pub(super) fn card(&self) -> Card {
        let card = Card::new(format!("Task {}: {}", self.task_id, self.task_name))
            .fact("State", name_of(self.state))
            .fact(
                "Windows",
                format!("train {}, eval {}", self.train_window, self.eval_window),
            )
            .fact(
                "Lineage",
                format!("{} from {}", self.model_name, self.code_ref),
            );
        self.workspace_ref
            .iter()
            .chain(&self.metric_ref)
            .fold(card, |card, it| card.fact("Artifact", it))
    }
}

fn artifact(reference: &Ref) -> Option<Value> {
    let digest = reference.strip_prefix("redacted:");
    let redacted = digest.is_some_and(|digest| {
        digest.len() == 16 && digest.bytes().all(|byte| byte.is_ascii_hexdigit())
    });
    let kind = if redacted { "redacted_ref" } else { "alias" };
    (!reference.is_empty())
        .then(|| object! { "kind": kind, "value": reference, "raw_recorded": false })
}
