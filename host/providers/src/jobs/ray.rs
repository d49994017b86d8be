//! `ray`: jobs through the Jobs REST API. The job's id is its `submission_id`, which Ray accepts
//! only once.

use loopx_kernel::provider::JobState;
use serde_json::json;

use super::{Run, Scheduler};
use crate::fault::{CallResult, Fault, probe_result};
use crate::{Provider, web};

const JSON: [(&str, &str); 1] = [("Content-Type", "application/json")];

pub(crate) struct Ray;

impl Scheduler for Ray {
    fn probe(&self, provider: &Provider) -> Vec<String> {
        probe_result(check_server(provider))
    }

    fn preflight(&self, run: &Run, _: &[String]) -> CallResult<()> {
        check_server(run.provider)
    }

    fn submit(&self, run: &Run, argv: &[String]) -> CallResult<String> {
        let job = json!({"submission_id": run.id, "entrypoint": run.shell_line(argv)?});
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
        Ok((run.has_started() || self.state(run)?.is_some()).then(|| run.id.into()))
    }

    fn state(&self, run: &Run) -> CallResult<Option<JobState>> {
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
        Ok(Some(match job["status"].as_str() {
            Some("PENDING") => JobState::Queued,
            Some("RUNNING") => JobState::Running,
            Some("SUCCEEDED") => JobState::Succeeded,
            Some("FAILED") => JobState::Failed,
            Some("STOPPED") => JobState::Stopped,
            _ => return Err(not_ray()),
        }))
    }

    fn cancel(&self, run: &Run) -> CallResult<()> {
        let url = url(run.provider, &format!("jobs/{}/stop", run.id));
        web::post(run.provider, &url, &JSON, b"{}")?
            .into_success()
            .map(drop)
    }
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
