//! `turn`.

use std::io::Read;
use std::time::Duration;

use clap::{ArgGroup, Args, Subcommand};
use loopx_control::Project;
use loopx_control::turns::{ExecutorRequest, TurnInput, TurnReport, TurnRequest, read_submission};
use loopx_kernel::markdown::inline;
use loopx_kernel::names::name_of;
use loopx_kernel::turn::{Candidate, MAX_CANDIDATE_BYTES, ResultKind};
use loopx_kernel::{Error, Result};

use super::{named, seconds, time_limit};
use crate::args::GoalFlag;
use crate::reply::Reply;
use crate::terminal;

#[derive(Subcommand)]
pub enum TurnVerb {
    /// Run one turn: an executor works on a todo, and the host validates, records and charges.
    Run(Run),
    /// Start a turn that you work on yourself, under a lease.
    Begin {
        #[command(flatten)]
        choice: Choice,
        /// How long you may take; `todo claim` renews it [default: 1h].
        #[arg(long, value_name = "LENGTH", value_parser = time_limit)]
        lease: Option<u64>,
    },
    /// End a turn that you began.
    Submit(Submit),
    /// Run the missing phases of a turn that stopped, or of all that did.
    Resume {
        /// The turn [default: every stopped one].
        #[arg(long, value_name = "ID")]
        turn_id: Option<String>,
        #[command(flatten)]
        goal: GoalFlag,
    },
    /// List turns, newest first.
    List {
        #[command(flatten)]
        goal: GoalFlag,
        /// How many.
        #[arg(long, value_name = "N", default_value_t = 20)]
        limit: usize,
    },
    /// Show a turn's phases, receipt and results (result_event_v0).
    Show {
        /// The turn.
        #[arg(long, value_name = "ID")]
        turn_id: String,
        #[command(flatten)]
        goal: GoalFlag,
    },
}

#[derive(Args)]
pub struct Choice {
    /// The todo [default: the first runnable one].
    #[arg(long, value_name = "ID")]
    todo_id: Option<String>,
    /// Makes the call safe to repeat: the same id returns its receipt.
    #[arg(long, value_name = "ID")]
    turn_id: Option<String>,
    #[command(flatten)]
    goal: GoalFlag,
}

#[derive(Args)]
pub struct Run {
    #[command(flatten)]
    choice: Choice,
    /// One of the registry's executors, or a pack [default: the todo's pack].
    #[arg(long, value_name = "NAME", conflicts_with = "command")]
    executor: Option<String>,
    /// The executor's time limit [default: its entry's, or 1h].
    #[arg(long, value_name = "LENGTH", value_parser = time_limit)]
    timeout: Option<u64>,
    /// The most that COMMAND may print [default: 16].
    #[arg(long, value_name = "MIB", requires = "command", value_parser = clap::value_parser!(u64).range(1..))]
    max_output_mib: Option<u64>,
    /// Keep going until no todo is left to run or to wait for, or no slot is free.
    #[arg(long, conflicts_with = "turn_id")]
    until_idle: bool,
    /// Stop after this many turns.
    #[arg(
        long,
        value_name = "N",
        default_value_t = 1_000,
        requires = "until_idle"
    )]
    max_turns: usize,
    /// Stop after one wait of this length [default: no limit].
    #[arg(long, value_name = "LENGTH", value_parser = seconds, requires = "until_idle")]
    max_wait: Option<u64>,
    /// The executor. It gets the turn as JSON on stdin (turn_input_v0).
    #[arg(last = true)]
    command: Vec<String>,
}

#[derive(Args)]
#[command(group = ArgGroup::new("flags").multiple(true).conflicts_with("candidate"))]
pub struct Submit {
    /// The turn.
    #[arg(long, value_name = "ID")]
    turn_id: String,
    /// How it ended [default: validated_completion].
    #[arg(long, value_name = "KIND", value_parser = named::<ResultKind>, group = "flags")]
    result_kind: Option<ResultKind>,
    /// What you did; for user_action_required, your question.
    #[arg(long, value_name = "TEXT", group = "flags")]
    summary: Option<String>,
    /// Where to see the work.
    #[arg(long, value_name = "REF", group = "flags")]
    evidence: Option<String>,
    /// The whole result as JSON (turn_candidate_v0), or - to read it from stdin.
    #[arg(long, value_name = "JSON")]
    candidate: Option<String>,
    #[command(flatten)]
    goal: GoalFlag,
}

impl From<Choice> for TurnRequest {
    fn from(
        Choice {
            todo_id,
            turn_id,
            goal,
        }: Choice,
    ) -> Self {
        Self {
            goal_id: goal.goal_id,
            todo_id,
            turn_id,
            ..Self::default()
        }
    }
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

fn reported(report: TurnReport) -> Result<Reply> {
    let report = report.or_failure()?;
    let next = report.recovery.clone().or(report
        .next_todo_id
        .as_ref()
        .map(|id| format!("Next is {id}.")));
    Ok(Reply::of("turn", &report)
        .with_text(line(&report) + &next.map_or(String::new(), |next| next + "\n")))
}

fn begun(report: &TurnReport, input: &TurnInput) -> Reply {
    let (id, told) = (&report.turn_id, Reply::flat(input).text());
    let text =
        format!("Turn {id} is yours. End it with `loopx turn submit --turn-id {id}`.\n\n{told}");
    Reply::of("turn", report)
        .and("input", input)
        .with_text(text)
}

impl TurnVerb {
    pub fn run(self, project: &Project) -> Result<Reply> {
        match self {
            Self::Run(run) => run.run(project),
            Self::Begin { choice, lease } => {
                match project.begin_turn(&TurnRequest {
                    timeout_seconds: lease,
                    ..choice.into()
                })? {
                    (report, Some(input)) => Ok(begun(&report, &input)),
                    (report, None) => reported(report),
                }
            }
            Self::Submit(submit) => reported(project.submit_turn(
                submit.goal.id(),
                &submit.turn_id,
                submit.candidate()?,
            )?),
            Self::Resume { turn_id, goal } => {
                let mut reports = project.resume_turns(goal.id(), turn_id.as_deref())?;
                if let Some(report) = turn_id.and_then(|_| reports.pop()) {
                    return reported(report);
                }
                if let Some(stuck) = reports.iter().find(|report| !report.finished) {
                    return reported(stuck.clone()).map_err(|error| error.with("turns", &reports));
                }
                let text = if reports.is_empty() {
                    "No turn had stopped.\n".into()
                } else {
                    reports.iter().map(line).collect::<String>()
                };
                Ok(Reply::of("turns", reports).with_text(text))
            }
            Self::List { goal, limit } => {
                let turns: Vec<_> = project
                    .list_turns(goal.id(), 0, limit)?
                    .iter()
                    .map(|turn| TurnReport {
                        recovery: None,
                        ..TurnReport::of(turn, false)
                    })
                    .collect();
                Ok(Reply::of("turns", turns).tabulated(
                    "turns",
                    &["turn_id", "todo_id", "result_kind", "slot", "summary"],
                    "No turn has run yet.",
                ))
            }
            Self::Show { turn_id, goal } => {
                let turn = project.turn(goal.id(), &turn_id)?;
                let shown = Shown {
                    finished: turn.finished_at.is_some(),
                    turn: &turn,
                };
                Ok(Reply::of("turn", shown).and("results", project.results_of(&turn)?))
            }
        }
    }
}

/// The whole record, with the `finished` that every other verb's `turn` has.
#[derive(serde::Serialize)]
struct Shown<'a> {
    #[serde(flatten)]
    turn: &'a loopx_kernel::turn::Turn,
    finished: bool,
}

impl Run {
    fn run(self, project: &Project) -> Result<Reply> {
        let executor = match self.executor {
            Some(name) => ExecutorRequest::Named(name),
            None if self.command.is_empty() => ExecutorRequest::TodosPack,
            None => ExecutorRequest::Command(self.command),
        };
        let request = TurnRequest {
            executor,
            timeout_seconds: self.timeout,
            max_output_mib: self.max_output_mib,
            ..self.choice.into()
        };
        if !self.until_idle {
            return reported(project.run_turn(&request)?);
        }
        let report = project.run_until_idle(
            &request,
            self.max_turns,
            self.max_wait.map(Duration::from_secs),
            &terminal::say,
        )?;
        let text = format!(
            "Stopped after {} turn(s): {}\n{}\n",
            report.turn_count,
            inline(&report.reason),
            report.next
        );
        Ok(Reply::flat(report).with_text(text))
    }
}

impl Submit {
    fn candidate(&self) -> Result<Candidate> {
        match self.candidate.as_deref() {
            Some("-") => {
                let mut json = Vec::new();
                let read = std::io::stdin()
                    .take(2 * MAX_CANDIDATE_BYTES as u64)
                    .read_to_end(&mut json);
                read.map_err(|cause| Error::io("read", "stdin".as_ref(), &cause))?;
                read_submission(&json)
            }
            Some(json) => read_submission(json.as_bytes()),
            None => {
                let kind = self.result_kind.unwrap_or(ResultKind::ValidatedCompletion);
                let plain = Candidate::new(kind, self.summary.clone().unwrap_or_default());
                Ok(Candidate {
                    evidence: self.evidence.clone(),
                    ..plain
                })
            }
        }
    }
}
