//! `turn`.

use std::io::Read;
use std::process::ExitCode;
use std::time::Duration;

use clap::Subcommand;
use loopx_api::{
    ApplyTurn, BeginTurn, ChangedFile, DiffTurn, JsonText, ListTurns, LoopReport, MovedChanges,
    ResumeReply, ResumeTurns, RunReply, RunTurn, ShowTurn, ShowTurnLog, Standing, SubmitTurn,
    TurnDetail, TurnDiff, TurnList, TurnLog, TurnReply, TurnReport, UndoTurn, fields_of,
};
use loopx_kernel::error::IoContext;
use loopx_kernel::markdown::inline;
use loopx_kernel::names::name_of;
use loopx_kernel::safety;
use loopx_kernel::turn::{ChangeState, Changes, MAX_CANDIDATE_BYTES};

use crate::client::Client;
use crate::draw::{Draw, table};

const FOLLOW_INTERVAL: Duration = Duration::from_millis(200);

#[derive(Subcommand)]
pub enum TurnVerb {
    Run(RunTurn),
    Begin(BeginTurn),
    Submit(SubmitTurn),
    Resume(ResumeTurns),
    List(ListTurns),
    Show(ShowTurn),
    Log(ShowTurnLog),
    Diff(DiffTurn),
    Undo(UndoTurn),
    Apply(ApplyTurn),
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
            Self::Log(request) => print_log(client, request),
            Self::Diff(request) => client.send(request),
            Self::Undo(request) => client.send(request),
            Self::Apply(request) => client.send(request),
        }
    }
}

/// With `--follow` it prints each new part. As JSON, each part is a reply.
fn print_log(client: &Client, mut request: ShowTurnLog) -> ExitCode {
    loop {
        let response = client.project.run(&client.envelope, request.clone());
        let Some(log) = response
            .outcome
            .reply()
            .filter(|log| request.follow && log.is_running)
        else {
            return client.print(&response);
        };
        if log.next_offsets != request.offsets && client.print(&response) != ExitCode::SUCCESS {
            return ExitCode::FAILURE;
        }
        request.offsets = log.next_offsets;
        std::thread::sleep(FOLLOW_INTERVAL);
    }
}

impl Draw for TurnLog {
    fn draw(&self) -> String {
        let part = |heading: &str, text: &str, offset: u64| {
            // Progress bars redraw with a carriage return, which is not printed.
            let text = text.replace("\r\n", "\n").replace('\r', "\n");
            let heading = if offset == 0 {
                format!("--- {heading} ---\n")
            } else {
                String::new()
            };
            (!text.is_empty())
                .then(|| format!("{heading}{}\n", text.strip_suffix('\n').unwrap_or(&text)))
        };
        let parts = [
            part("executor", &self.executor, self.offsets.0),
            part("check", &self.check, self.offsets.1),
        ];
        parts
            .into_iter()
            .flatten()
            .chain((!self.is_running).then(|| line(&self.turn)))
            .collect()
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
            + &turn.changes.as_ref().map(changes_text).unwrap_or_default()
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
/// What became of a turn's files and processes. Nothing, if it has neither.
fn changes_text(changes: &Changes) -> String {
    let Changes {
        state,
        path_count,
        not_applied,
        ended_processes,
        commit,
        ..
    } = changes;
    let state = if *state == ChangeState::Kept {
        "kept, and not in the project".into()
    } else {
        name_of(state)
    };
    let commit = commit
        .as_ref()
        .map_or(String::new(), |id| format!(" (commit {id:.12})"));
    let list = |heading: &str, names: &[String]| {
        (!names.is_empty()).then(|| format!("{heading}: {}.\n", inline(&names.join(", "))))
    };
    let lines = [
        (*path_count > 0).then(|| format!("Its changes are {state}{commit}.\n")),
        list("Never applied, being outside the scope", not_applied),
        list("Left running, and ended with the turn", ended_processes),
    ];
    lines.into_iter().flatten().collect()
}

impl Draw for MovedChanges {
    fn draw(&self) -> String {
        let Self {
            turn_id,
            changes,
            todo_id,
            todo_status,
        } = self;
        let changes = changes.as_ref().map(changes_text).unwrap_or_default();
        format!(
            "Turn {turn_id}: {changes}{todo_id} is {}.\n",
            name_of(todo_status)
        )
    }
}

impl Draw for TurnDiff {
    const SANITIZE: fn(&str) -> String = safety::visible;

    /// `git apply` skips the lines before the patch.
    fn draw(&self) -> String {
        let Some(changes) = self
            .changes
            .as_ref()
            .filter(|changes| changes.path_count > 0)
        else {
            return format!("Turn {} has changed no file.\n", self.turn_id);
        };
        let kept_in = self.kept_in.as_ref().map_or(String::new(), |folder| {
            format!("Its files are in {folder}.\n")
        });
        let is_listed =
            |file: &&ChangedFile| self.patch.is_none() || file.standing == Standing::OutOfScope;
        let listed: String = self.files.iter().filter(is_listed).map(stat_line).collect();
        format!(
            "Turn {}: {}{kept_in}{listed}\n{}",
            self.turn_id,
            changes_text(changes),
            self.patch.as_deref().unwrap_or_default()
        )
    }
}

fn stat_line(file: &ChangedFile) -> String {
    let amount = match file.lines_added.zip(file.lines_removed) {
        Some((added, removed)) => format!("+{added} -{removed}"),
        None => format!(
            "{} -> {} bytes",
            file.bytes_before.unwrap_or(0),
            file.bytes_after.unwrap_or(0)
        ),
    };
    let event = match (file.bytes_before, file.bytes_after) {
        (None, _) => ", new",
        (_, None) => ", deleted",
        _ => "",
    };
    let standing = match file.standing {
        Standing::InScope => "",
        Standing::OutOfScope => ", outside write_scope",
        Standing::Skipped => ", ignored by git and not applied",
    };
    format!(
        " {} | {amount}{event}{standing}\n",
        file.path.replace('\n', "\\n")
    )
}
