//! `job`.

use std::process::ExitCode;

use clap::Subcommand;
use loopx_api::{JobList, JobReply, ListJobs, PollJobs, PolledJobs, ResolveJob, StopJob};

use crate::client::Client;
use crate::draw::{Draw, table};

#[derive(Subcommand)]
pub enum JobVerb {
    List(ListJobs),
    Poll(PollJobs),
    Stop(StopJob),
    Resolve(ResolveJob),
}

impl JobVerb {
    pub fn run(self, client: &Client) -> ExitCode {
        match self {
            Self::List(request) => client.send(request),
            Self::Poll(request) => client.send(request),
            Self::Stop(request) => client.send(request),
            Self::Resolve(request) => client.send(request),
        }
    }
}

const COLUMNS: &[&str] = &[
    "effect_ref",
    "provider",
    "operation",
    "key",
    "state",
    "job_state",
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
