//! `ray`: jobs through the Jobs REST API. The job's id is its `submission_id`, which Ray accepts
//! only once.

use loopx_kernel::provider::{JobCause, JobState};
use serde_json::{Value, json};

use super::{Launch, Run, Scheduler, Status};
use crate::fault::{CallResult, Fault, probe_result};
use crate::{Provider, web};

const JSON: [(&str, &str); 1] = [("Content-Type", "application/json")];

pub(crate) struct Ray;

impl Scheduler for Ray {
    fn probe(&self, provider: &Provider) -> Vec<String> {
        probe_result(check_server(provider))
    }

    fn preflight(&self, run: &Run, _: &Launch) -> CallResult<()> {
        check_server(run.provider)
    }

    fn submit(&self, run: &Run, launch: &Launch) -> CallResult<String> {
        let job = submission(run, launch)?;
        let reply = web::post(
            run.provider,
            &url(run.provider, "jobs/"),
            &JSON,
            job.to_string().as_bytes(),
        )?;
        if reply.is_success() && reply.json()["submission_id"] == run.id {
            return Ok(run.id.into());
        }
        // Ray answers a duplicate id with a generic 500, so look the job up to tell.
        match self.find(run) {
            Ok(Some(id)) => Ok(id),
            _ if reply.is_success() => Err(not_ray()),
            _ => Err(reply.fault()),
        }
    }

    fn find(&self, run: &Run) -> CallResult<Option<String>> {
        // A head node that restarts forgets its jobs, but the record does not.
        Ok((run.has_started() || self.status(run)?.is_some()).then(|| run.id.into()))
    }

    fn status(&self, run: &Run) -> CallResult<Option<Status>> {
        let reply = web::get(
            run.provider,
            &url(run.provider, &format!("jobs/{}", run.id)),
        )?;
        if reply.status == 404 {
            // Any web server says 404, and only Ray's means that the job is not there.
            return check_server(run.provider).map(|()| None);
        }
        let job = reply.json();
        reply.into_success()?;
        let state = match job["status"].as_str() {
            Some("PENDING") => JobState::Queued,
            Some("RUNNING") => JobState::Running,
            Some("SUCCEEDED") => JobState::Succeeded,
            Some("FAILED") => JobState::Failed,
            Some("STOPPED") => JobState::Stopped,
            _ => return Err(not_ray()),
        };
        let message = job["message"].as_str().map(|message| {
            // Once the job has its own log, Ray's holds only the wrapper script.
            let summary = message.split_once(", last available logs");
            summary
                .filter(|_| run.has_started())
                .map_or(message, |it| it.0)
                .into()
        });
        Ok(Some(Status {
            state,
            cause: cause_of(&job).filter(|_| state == JobState::Failed),
            message,
        }))
    }

    fn cancel(&self, run: &Run) -> CallResult<()> {
        let url = url(run.provider, &format!("jobs/{}/stop", run.id));
        web::post(run.provider, &url, &JSON, b"{}")?
            .into_success()
            .map(drop)
    }
}

fn submission(run: &Run, launch: &Launch) -> CallResult<Value> {
    let resources = launch.operation.resources.clone().unwrap_or_default();
    let runtime_env = &launch.operation.runtime_env;
    let mut job = json!({
        "submission_id": run.id,
        "entrypoint": run.shell_line(&launch.argv)?,
        "entrypoint_num_cpus": resources.cpus,
        "entrypoint_num_gpus": resources.gpus,
        "entrypoint_memory": resources.memory_mib.map(|mib| mib << 20),
        "entrypoint_resources": (!resources.custom.is_empty()).then_some(&resources.custom),
        "runtime_env": (!runtime_env.is_empty()).then_some(runtime_env),
    });
    // An older Ray refuses a field that it does not know, even if it is null.
    if let Some(fields) = job.as_object_mut() {
        fields.retain(|_, value| !value.is_null());
    }
    Ok(job)
}

/// Why a job failed. Ray tells the ways in which a job's supervisor dies apart only in `message`.
fn cause_of(job: &Value) -> Option<JobCause> {
    let message = job["message"].as_str().unwrap_or_default().to_lowercase();
    let says = |words: &str| message.contains(words);
    Some(match job["error_type"].as_str().unwrap_or_default() {
        // This message quotes the command line, so only its last line, from prologue.sh, counts.
        _ if job["driver_exit_code"].is_number() => {
            let last_line = message.trim_end().lines().last()?;
            let is_unseen = job["driver_exit_code"] == 125 && last_line.starts_with("loopx: node");
            is_unseen.then_some(JobCause::ProjectNotVisible)?
        }
        "JOB_SUPERVISOR_ACTOR_START_TIMEOUT" | "JOB_SUPERVISOR_ACTOR_UNSCHEDULABLE" => {
            JobCause::Unschedulable
        }
        "RUNTIME_ENV_SETUP_FAILURE"
        | "JOB_SUPERVISOR_ACTOR_START_FAILURE"
        | "JOB_ENTRYPOINT_COMMAND_START_ERROR" => JobCause::LaunchFailed,
        _ if says("running low on memory") => JobCause::OutOfMemory,
        _ if says("preempted") => JobCause::Preempted,
        _ if says("node has died") || says("node was terminated") => JobCause::NodeFailure,
        _ => return None,
    })
}

fn check_server(provider: &Provider) -> CallResult<()> {
    let reply = web::get(provider, &url(provider, "version"))?;
    let is_ray = reply.json()["ray_version"].is_string();
    reply.into_success()?;
    if is_ray { Ok(()) } else { Err(not_ray()) }
}

fn url(provider: &Provider, path: &str) -> String {
    format!(
        "{}/api/{path}",
        provider
            .entry
            .url
            .as_deref()
            .unwrap_or_default()
            .trim_end_matches('/')
    )
}

fn not_ray() -> Fault {
    Fault::unsure("the server's answer is not one of Ray's Jobs API")
}
