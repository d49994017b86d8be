//! `registry`.

use std::process::ExitCode;

use clap::Subcommand;
use loopx_api::{
    AcceptRegistry, CheckRegistry, DiffRegistry, RegistryAccepted, RegistryDiff, RegistryProblem,
    RegistryReport,
};
use loopx_kernel::safety;

use crate::client::Client;
use crate::draw::Draw;

#[derive(Subcommand)]
pub enum RegistryVerb {
    Check(CheckRegistry),
    Diff(DiffRegistry),
    Accept(AcceptRegistry),
}

impl RegistryVerb {
    pub fn run(self, client: &Client) -> ExitCode {
        match self {
            Self::Check(request) => client.send(request),
            Self::Diff(request) => client.send(request),
            Self::Accept(request) => client.send(request),
        }
    }
}

impl Draw for RegistryReport {
    const DRAWN_ON_FAILURE: bool = true;

    fn draw(&self) -> String {
        let file = &self.file;
        let line = |RegistryProblem {
                        line,
                        message,
                        hint,
                    }: &RegistryProblem| {
            format!(
                "{file}:{line}: {}\n",
                safety::clip(&format!("{message}. {hint}"), 2_000)
            )
        };
        if self.problems.is_empty() {
            format!("{file} is valid.\n")
        } else {
            self.problems.iter().map(line).collect()
        }
    }
}

impl Draw for RegistryDiff {
    fn draw(&self) -> String {
        Some(self.to_markdown())
            .filter(|text| !text.is_empty())
            .unwrap_or("Nothing differs in what is allowed.\n".into())
    }
}

impl Draw for RegistryAccepted {
    fn draw(&self) -> String {
        let mut done = self.clone();
        done.accepted.held_because = None;
        match done.to_markdown() {
            nothing if nothing.is_empty() => "Nothing was held.\n".into(),
            text => format!("This is now in force.\n\n{text}"),
        }
    }
}
