//! `job`.

use std::process::ExitCode;
use std::thread;
use std::time::Duration;

use clap::Subcommand;
use loopx_api::{
    JobList, JobLog, JobReply, ListJobs, PollJobs, PolledJobs, ResolveJob, ShowJobLog, StopJob,
};
use loopx_kernel::provider::describe_job;
use loopx_kernel::safety::printable;
use loopx_kernel::{Code, Error};

use crate::client::Client;
use crate::draw::{Draw, table};
use crate::output::{self, Format};

const FOLLOW_INTERVAL: Duration = Duration::from_secs(1);

#[derive(Subcommand)]
pub enum JobVerb {
    List(ListJobs),
    Poll(PollJobs),
    Log(ShowJobLog),
    Stop(StopJob),
    Resolve(ResolveJob),
}

impl JobVerb {
    pub fn run(self, client: &Client) -> ExitCode {
        match self {
            Self::List(request) => client.send(request),
            Self::Poll(request) => client.send(request),
            Self::Log(request) => print_log(client, request),
            Self::Stop(request) => client.send(request),
            Self::Resolve(request) => client.send(request),
        }
    }
}

/// Prints page after page. JSON is always one reply, and so one page.
fn print_log(client: &Client, mut request: ShowJobLog) -> ExitCode {
    match client.format {
        Format::Json if request.follow => {
            let hint = "Ask again with `--offset` set to the reply's `next_offset`.";
            let message = "`--follow` cannot print one JSON reply";
            return client.fail(Error::new(Code::Usage, message, hint));
        }
        Format::Json => return client.send(request),
        Format::Markdown => {}
    }
    let (mut warned, mut last_status) = (Vec::new(), String::new());
    loop {
        let mut response = client.project.run(&client.envelope, request.clone());
        response.warnings.retain(|it| !warned.contains(it));
        warned.extend(response.warnings.iter().cloned());
        let Some(page) = response.outcome.reply() else {
            return client.print(&response);
        };
        let exit = client.print(&response);
        if exit != ExitCode::SUCCESS {
            return exit;
        }
        request.offset = page.next_offset;
        if page.has_more {
            continue;
        }
        let status = status_of(page);
        if status != last_status {
            output::note(&printable(&client.project.secrets().redact(&status)));
        }
        if !(request.follow && page.job_state.is_active()) {
            return ExitCode::SUCCESS;
        }
        last_status = status;
        thread::sleep(FOLLOW_INTERVAL);
    }
}

/// The job's state and its scheduler's words. They go to stderr, apart from the job's output.
fn status_of(page: &JobLog) -> String {
    let state = describe_job(page.job_state, page.job_cause);
    let message = page.message.as_deref().unwrap_or_default();
    let status = format!("Job {} is {state}. {message}", page.job_id);
    format!("{}\n", status.trim_end())
}

impl Draw for JobLog {
    fn draw(&self) -> String {
        // Progress bars redraw with a carriage return, which is not printed.
        self.text.replace("\r\n", "\n").replace('\r', "\n")
    }
}

const COLUMNS: &[&str] = &[
    "effect_ref",
    "provider",
    "operation",
    "key",
    "state",
    "job_state",
    "job_cause",
    "error",
];

impl Draw for JobReply {}

impl Draw for JobList {
    fn draw(&self) -> String {
        table(&self.jobs, COLUMNS, "Nothing has been launched or sent.")
    }
}

impl Draw for PolledJobs {
    fn draw(&self) -> String {
        table(&self.jobs, COLUMNS, "No job is active.")
    }
}
