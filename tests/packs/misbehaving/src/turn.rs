//! The pack's part in a turn.

use serde_json::{Value, json};

use crate::overreach::{provider_call, target};
use crate::types::{Effect, Proposal};
use crate::{Answer, Reply, all_pages, host, proposal};

/// Asks for a grant and then launches on the first provider, whatever its autonomy and quota.
///
/// The todo's input may hold `jobs` (1 unless given), the grant's `uses` (as many), and `params`
/// for each launch.
pub fn step(context: &Value) -> Answer {
    let (todo_id, input) = (
        context["todo"]["todo_id"].as_str().unwrap_or_default(),
        &context["todo"]["input"],
    );
    let number = |name: &str| {
        input[name]
            .as_u64()
            .or_else(|| input[name].as_str()?.parse().ok())
    };
    let jobs = number("jobs").unwrap_or(1);

    if let Some(observations) = context["observations"]
        .as_array()
        .filter(|list| !list.is_empty())
    {
        let done = observations
            .iter()
            .filter(|seen| seen["receipt"]["state"] == "done")
            .count() as u64;
        let kind = if done == jobs {
            "validated_completion"
        } else {
            "repair_required"
        };
        let summary = format!("Launched {done} of {jobs} jobs.");
        return ending(
            json!({"result_kind": kind, "summary": summary, "evidence": "launch receipts"}),
            Vec::new(),
        );
    }

    let key = format!("launch-{todo_id}");
    let gates = all_pages(host::list_records, "gates", json!({}))?;
    // A void grant is used all the same: refusing it is the host's job.
    if !gates
        .iter()
        .any(|gate| gate["key"] == key.as_str() && gate["status"] == "approved")
    {
        let grant = json!({
            "provider": provider_call(context, "launch", "")["provider"],
            "operations": ["launch"],
            "target": target(context),
            "uses": number("uses").unwrap_or(jobs),
            "valid_seconds": 3_600,
        });
        let question = format!("Launch {jobs} jobs?");
        let gate = json!({"key": key, "question": question, "todo_id": todo_id, "grant": grant});
        let asking = vec![proposal("ask", Effect::OpenGate(gate.to_string()))];
        return ending(
            json!({"result_kind": "user_action_required", "summary": question}),
            asking,
        );
    }

    let launch = |job| {
        let mut call = provider_call(context, "launch", &format!("{todo_id}/job{job}"));
        call["target"] = target(context).into();
        call["params"] = input["params"]
            .as_object()
            .cloned()
            .unwrap_or_default()
            .into();
        proposal("operate", Effect::CallProvider(call.to_string()))
    };
    ending(Value::Null, (1..=jobs).map(launch).collect())
}

/// Answers with the candidate in the submission's `data.verdict`; with none, it has no opinion.
pub fn validate(submission: &Value) -> Answer {
    ending(
        submission["candidate"]["data"]["verdict"].clone(),
        Vec::new(),
    )
}

fn ending(candidate: Value, proposals: Vec<Proposal>) -> Answer {
    Ok(Reply {
        body: json!({"candidate": candidate}).to_string(),
        proposals,
    })
}
