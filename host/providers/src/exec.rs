//! `exec`: any other system, through a program that reads one JSON request and prints one JSON
//! reply.

use std::fs;

use loopx_kernel::intent::Job;
use loopx_kernel::names::from_name;
use loopx_kernel::policy::Call;
use loopx_kernel::provider::{JobReport, JobState, Operation};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

use crate::channels::Payload;
use crate::command::End;
use crate::credentials::CREDENTIAL_VARIABLE;
use crate::fault::{CallResult, Fault};
use crate::provider::Kind;
use crate::record::Record;
use crate::{Provider, Reading, jobs, template};

const PROTOCOL: &str = "loopx_exec_provider_v0";
const MAX_MISSING: usize = 10;
const OWN_ID: &str = "external_id";

pub(crate) struct Exec;

#[derive(Deserialize)]
#[serde(tag = "result", rename_all = "snake_case")]
enum Reply<T> {
    Ok(T),
    Absent,
    Failed { reason: Option<String> },
    Unknown { reason: Option<String> },
}

#[derive(Deserialize)]
struct Probed {
    #[serde(default)]
    missing: Vec<String>,
}

#[derive(Deserialize)]
struct Polled {
    state: JobState,
    cause: Option<String>,
    exit_code: Option<i32>,
    #[serde(default)]
    workspace_created: bool,
    #[serde(default)]
    artifacts: Vec<String>,
}

#[derive(Deserialize)]
struct Written {
    external_id: Option<Id>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Id {
    Text(String),
    Number(serde_json::Number),
}

#[derive(Deserialize)]
struct Nothing {}

impl Kind for Exec {
    fn probe(&self, provider: &Provider) -> Vec<String> {
        match ask::<Probed>(provider, "probe", json!({})).and_then(present) {
            Ok(probed) => {
                let unmet =
                    |word: &String| format!("the program lacks {}", shown(provider, Some(word)));
                probed.missing.iter().take(MAX_MISSING).map(unmet).collect()
            }
            Err(fault) => vec![fault.message],
        }
    }

    fn preflight(&self, provider: &Provider, call: &Call) -> CallResult<()> {
        ask::<Nothing>(provider, "preflight", describe_in_full(provider, call)?)
            .and_then(present)
            .map(drop)
    }

    fn read(&self, provider: &Provider, call: &Call) -> CallResult<Reading> {
        let mut request = describe_in_full(provider, call)?;
        if call.operation == Operation::Poll && call.job.is_some() {
            let Polled {
                state,
                cause,
                exit_code,
                workspace_created,
                artifacts,
            } = present(ask(provider, "read", request)?)?;
            let artifacts = provider
                .entry
                .artifacts
                .keys()
                .filter(|name| artifacts.contains(name))
                .cloned()
                .collect();
            return Ok(Reading::Job(JobReport {
                state,
                cause: cause.and_then(|word| from_name(&word).ok()),
                exit_code,
                workspace_created,
                artifacts,
            }));
        }
        let local = &provider.environment.local;
        let scratch = fs::create_dir_all(local).and_then(|()| tempfile::tempdir_in(local));
        let scratch = scratch
            .map_err(|cause| Fault::io("make a folder for the reply")(cause.kind().into()))?;
        request["output"] = json!(scratch.path().join("output").to_string_lossy());
        present(ask::<Nothing>(provider, "read", request)?)?;
        provider
            .read_file("the program's output file", scratch.path(), "output")
            .map(Reading::Bytes)
    }

    fn write(&self, provider: &Provider, call: &Call) -> CallResult<String> {
        let written = present(ask(provider, "write", describe_in_full(provider, call)?)?)?;
        Ok(id_of(provider, call, written))
    }

    fn look_up(&self, provider: &Provider, call: &Call) -> CallResult<Option<String>> {
        Ok(ask(provider, "look_up", describe(provider, call))?
            .map(|written| id_of(provider, call, written)))
    }
}

fn describe(provider: &Provider, call: &Call) -> Value {
    let job = call.job.clone().map(|job| {
        let kept = fs::read_to_string(Record::of(provider, &job.job_id).path(OWN_ID)).ok();
        Job {
            external_id: kept.or(job.external_id),
            ..job
        }
    });
    json!({"operation": call.operation, "effect_ref": call.effect_ref,
        "params": call.params, "job": job})
}

/// Adds what is needed to carry the call out.
fn describe_in_full(provider: &Provider, call: &Call) -> CallResult<Value> {
    let mut request = describe(provider, call);
    request["artifacts"] = json!(provider.entry.artifacts);
    if call.job.is_none() || call.operation == Operation::Restart {
        let (operation, params) = template::of(provider, call)?;
        request["command"] = json!(template::fill_command(&operation.command, params)?);
    }
    if call.operation == Operation::Fetch && call.job.is_some() {
        request["artifact"] = json!(jobs::artifact(provider, call)?.0);
    }
    if call.operation == Operation::Deliver {
        let payload = Payload::of(provider, call)?;
        payload.verified_bytes(provider)?;
        let path = Payload::folder(provider).join(payload.digest);
        request["target"] = json!(payload.target);
        request["content"] =
            json!({"name": payload.name, "digest": payload.digest, "path": path.to_string_lossy()});
    }
    Ok(request)
}

/// `None` is the reply `absent`.
fn ask<T: DeserializeOwned>(
    provider: &Provider,
    step: &str,
    mut request: Value,
) -> CallResult<Option<T>> {
    request["schema_version"] = json!(PROTOCOL);
    request["request"] = json!(step);
    let secret = provider.secret()?;
    let env: Vec<_> = secret
        .iter()
        .map(|secret| (CREDENTIAL_VARIABLE, secret.as_str()))
        .collect();
    let (finished, stdout) = provider.run(
        &provider.entry.command,
        &env,
        format!("{request}\n").as_bytes(),
    )?;
    let note = || {
        provider.note(
            step,
            &format!(
                "{}\n{}",
                String::from_utf8_lossy(&stdout),
                finished.stderr_tail
            ),
        )
    };
    if finished.end != End::Exited(0) {
        note();
        return Err(Fault::unsure(format!(
            "the program {}; the provider's log has its words",
            finished.end
        )));
    }
    // Many languages print null for a field that they leave out.
    let fields = serde_json::from_slice::<Map<String, Value>>(&stdout).map(|mut fields| {
        fields.retain(|_, value| !value.is_null());
        fields
    });
    if fields.as_ref().is_ok_and(|fields| {
        fields
            .get("missing")
            .is_some_and(|missing| *missing != json!([]))
    }) {
        note();
    }
    let fault = match fields.and_then(|fields| serde_json::from_value(fields.into())) {
        Ok(Reply::Ok(answer)) => return Ok(Some(answer)),
        Ok(Reply::Absent) => return Ok(None),
        Ok(Reply::Failed { reason }) => Fault::refused(format!(
            "the program refused: {}",
            shown(provider, reason.as_ref())
        )),
        Ok(Reply::Unknown { reason }) => Fault::unsure(format!(
            "the program cannot say: {}",
            shown(provider, reason.as_ref())
        )),
        Err(_) => Fault::unsure(format!(
            "the program's answer is not a reply to `{step}`; the provider's log has it"
        )),
    };
    note();
    Err(fault)
}

fn present<T>(answer: Option<T>) -> CallResult<T> {
    answer.ok_or_else(|| Fault::unsure("the program answered `absent`, which only `look_up` may"))
}

fn shown(provider: &Provider, word: Option<&String>) -> String {
    word.filter(|word| provider.can_show(word))
        .map_or("(not given as one word)".into(), |word| format!("`{word}`"))
}

/// The id to show for a write. The program's own id may be private, such as an ARN, so it is also
/// saved locally for later calls.
fn id_of(provider: &Provider, call: &Call, written: Written) -> String {
    let id = match written.external_id {
        Some(Id::Text(id)) if !provider.reveals_secret(id.as_bytes()) => id,
        Some(Id::Number(id)) => id.to_string(),
        _ => return call.effect_ref.to_string(),
    };
    if call.operation.starts_job()
        && let Err(cause) = Record::of(provider, &call.effect_ref).keep(OWN_ID, &id)
    {
        provider.note("write", &format!("the id {id} was not kept: {cause}"));
    }
    if provider.can_show(&id) {
        id
    } else {
        call.effect_ref.to_string()
    }
}
