//! `turn`.

use std::io::Read;
use std::process::ExitCode;

use clap::Subcommand;
use loopx_api::{
    BeginTurn, JsonText, ListTurns, LoopReport, ResumeReply, ResumeTurns, RunReply, RunTurn,
    ShowTurn, SubmitTurn, TurnDetail, TurnList, TurnReply, TurnReport, fields_of,
};
use loopx_kernel::error::IoContext;
use loopx_kernel::markdown::inline;
use loopx_kernel::names::name_of;
use loopx_kernel::turn::MAX_CANDIDATE_BYTES;

use crate::client::Client;
use crate::draw::{Draw, table};

#[derive(Subcommand)]
pub enum TurnVerb {
    Run(RunTurn),
    Begin(BeginTurn),
    Submit(SubmitTurn),
    Resume(ResumeTurns),
    List(ListTurns),
    Show(ShowTurn),
}

impl TurnVerb {
    pub fn run(self, client: &Client) -> ExitCode {
        match self {
            Self::Run(request) => client.send(request),
            Self::Begin(request) => client.send(request),
            Self::Submit(request) => match with_stdin(request) {
                Ok(request) => client.send(request),
                Err(error) => client.fail(error),
            },
            Self::Resume(request) => client.send(request),
            Self::List(request) => client.send(request),
            Self::Show(request) => client.send(request),
        }
    }
}

/// Replaces `--candidate -` with what stdin holds.
fn with_stdin(mut request: SubmitTurn) -> loopx_kernel::Result<SubmitTurn> {
    if let Some(JsonText(json)) = request.candidate.as_mut().filter(|given| given.0 == b"-") {
        json.clear();
        let read = std::io::stdin()
            .take(2 * MAX_CANDIDATE_BYTES as u64)
            .read_to_end(json);
        read.doing("read", "stdin".as_ref())?;
    }
    Ok(request)
}

fn line(report: &TurnReport) -> String {
    let kind = report.result_kind.map_or("is under way".into(), |kind| {
        format!("ended in {}", name_of(&kind))
    });
    let again = if report.replayed {
        ", earlier; nothing ran now"
    } else {
        ""
    };
    let summary = if report.summary.is_empty() {
        ".".into()
    } else {
        format!(": {}", inline(&report.summary))
    };
    format!(
        "Turn {} on {} {kind} (slot {}{again}){summary}\n",
        report.turn_id,
        report.todo_id,
        name_of(&report.slot)
    )
}

impl Draw for TurnReply {
    fn draw(&self) -> String {
        let Self { turn, input } = self;
        if let Some(input) = input {
            let (id, told) = (&turn.turn_id, loopx_render::object(&fields_of(input)));
            return format!(
                "Turn {id} is yours. End it with `loopx turn submit --turn-id {id}`.\n\n{told}"
            );
        }
        let next = turn
            .next_todo_id
            .as_ref()
            .map(|id| format!("Next is {id}."));
        line(turn)
            + &turn
                .recovery
                .clone()
                .or(next)
                .map_or(String::new(), |next| next + "\n")
    }
}

impl Draw for RunReply {
    fn draw(&self) -> String {
        match self {
            Self::One(reply) => reply.draw(),
            Self::UntilIdle(LoopReport {
                turn_count,
                reason,
                next,
                ..
            }) => format!(
                "Stopped after {turn_count} turn(s): {}\n{next}\n",
                inline(reason)
            ),
        }
    }
}

impl Draw for ResumeReply {
    fn draw(&self) -> String {
        match self {
            Self::One(reply) => reply.draw(),
            Self::All { turns } if turns.is_empty() => "No turn had stopped.\n".into(),
            Self::All { turns } => turns.iter().map(line).collect(),
        }
    }
}

impl Draw for TurnList {
    fn draw(&self) -> String {
        table(
            &self.turns,
            &["turn_id", "todo_id", "result_kind", "slot", "summary"],
            "No turn has run yet.",
        )
    }
}

impl Draw for TurnDetail {}
