//! What an executor is told: as JSON, or as a prompt for a language model.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::Path;

use loopx_api::TurnInput;
use loopx_kernel::registry::InputFormat;
use loopx_kernel::turn::{ResultKind, Turn};
use loopx_kernel::{Result, safety};

use super::driver::Driver;
use super::progress::CHECK_LOG;
use crate::commands::Runnable;
use crate::texts::{whole_note, whole_text};

/// How much of a failed check's output the next turn gets.
const CHECK_OUTPUT_BYTES: u64 = 4 << 10;
/// The programs that get a prompt, unless their entry says otherwise.
const AGENT_PROGRAMS: [&str; 3] = ["claude", "codex", "gemini"];

const REPORTING: &str = "Do the todo, changing only files in write_scope. You may end your output \
                         with one line of JSON such as \
                         {\"result_kind\":\"validated_completion\",\"summary\":\"what you \
                         did\",\"evidence\":\"out/report.md\"}. Other kinds: validated_progress, \
                         wait (add \"resume\":{\"after_seconds\":600}), user_action_required (the \
                         summary is your question), replan_required, repair_required.";

const SUBMITTING: &str = "Do the todo, changing only files in write_scope. Before your lease ends, submit this turn \
     (`turn submit`) with a summary and your evidence. Its result_kind is validated_completion \
     unless you give another: validated_progress, wait (with a resume condition), \
     user_action_required (the summary is your question), replan_required, repair_required.";

const HOW_TO_ANSWER: &str = "\
Nobody can answer you while you work. End your last message with one JSON object on a line of its \
                             own, such as: {\"result_kind\": \"validated_completion\", \
                             \"summary\": \"what you did\"}
- validated_completion: the todo is done.
- validated_progress: the check passes, and the todo needs another turn.
- user_action_required: the owner must decide. Put your question in the summary.
- wait: something else must happen first. Add \"resume\": {\"after_seconds\": 600}.
- replan_required or repair_required: the todo is wrong, or something that it needs is broken.
";

impl Runnable {
    pub(super) fn input_format(&self) -> InputFormat {
        let program = self
            .argv
            .first()
            .and_then(|path| Path::new(path).file_name()?.to_str());
        let is_agent = program.is_some_and(|name| AGENT_PROGRAMS.contains(&name));
        self.input.unwrap_or(if is_agent {
            InputFormat::Prompt
        } else {
            InputFormat::Json
        })
    }
}

/// The last lines of a log, at most `bytes` of them.
fn tail(log: &Path, bytes: u64) -> Option<String> {
    let (mut file, mut end) = (File::open(log).ok()?, Vec::new());
    file.seek(SeekFrom::Start(
        file.metadata().ok()?.len().saturating_sub(bytes),
    ))
    .ok()?;
    file.read_to_end(&mut end).ok()?;
    Some(safety::hide_credentials(&String::from_utf8_lossy(&end)))
        .filter(|text| !text.trim().is_empty())
}

impl Driver<'_> {
    pub fn input(&self, earlier_work: Option<String>) -> Result<TurnInput> {
        let (engine, todo, goal) = (self.engine, self.todo()?, self.goal());
        let (store, secrets) = (
            engine.storage.store()?,
            &engine.registry.credentials().secrets,
        );
        let last = store
            .turns_of(&todo.todo_id, 2)?
            .into_iter()
            .find(|turn| turn.turn_id != self.turn.turn_id);
        let check_output = |turn: &Turn| {
            tail(
                &engine.context.local().turn_file(&turn.turn_id, CHECK_LOG),
                CHECK_OUTPUT_BYTES,
            )
        };
        let failed = last
            .as_ref()
            .filter(|turn| turn.result_kind == Some(ResultKind::ValidationFailed));
        let last_result = |turn: &Turn| {
            Vec::from_iter(
                [turn.summary.clone()]
                    .into_iter()
                    .chain(turn.verdict().next_action),
            )
            .join(". Next: ")
        };
        Ok(TurnInput {
            schema_version: "turn_input_v0",
            turn_id: self.turn.turn_id.clone(),
            objective: safety::hide_credentials(&secrets.redact(&goal.objective)),
            goal_id: goal.id,
            text: secrets.redact(&whole_text(store, &todo)?),
            note: whole_note(store, &todo)?.map(|note| secrets.redact(&note)),
            last_result: last.as_ref().map(last_result),
            last_check_output: failed.and_then(check_output),
            check: todo
                .check()
                .and_then(|check| engine.commands.describe(check)),
            earlier_work,
            validation_kind: todo.validation.as_ref().map(|validation| validation.kind),
            needs_evidence: todo.check().is_none(),
            todo_id: todo.todo_id,
            input: todo.input,
            read_scope: goal.read_scope,
            write_scope: self.progress.write_scope.clone(),
            instructions: if self.turn.awaits_submission() {
                SUBMITTING
            } else {
                REPORTING
            },
        })
    }
}

/// Sets a text apart from the host's words, with a fence that it cannot close.
fn fenced(heading: &str, text: &str) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    format!("{heading}\n{fence}\n{text}\n{fence}\n")
}

pub(super) fn prompt(input: &TurnInput) -> String {
    let optional = |heading: &str, text: Option<&str>| {
        text.filter(|text| !text.is_empty())
            .map(|text| fenced(heading, text))
    };
    let scope = match input.write_scope.join(", ") {
        none if none.is_empty() => "Change no file.".into(),
        globs => {
            format!("Change only files that match: {globs}. Any other change fails your turn.")
        }
    };
    let values = (!input.input.is_empty()).then(|| serde_json::json!(input.input).to_string());
    let evidence = "No command checks your work, so add \"evidence\" to your result: the file or \
                    the reference that shows it.\n";
    let parts = [
        Some(fenced(
            &format!("Do this todo ({}) in the current folder:", input.todo_id),
            &input.text,
        )),
        optional("It is part of this goal:", Some(&input.objective)),
        optional("Its inputs:", values.as_deref()),
        optional("A note on it:", input.note.as_deref()),
        optional(
            "The last turn on it ended so:",
            input.last_result.as_deref(),
        ),
        optional(
            "Its check then printed:",
            input.last_check_output.as_deref(),
        ),
        input.earlier_work.as_ref().map(|text| format!("{text}\n")),
        Some(format!("{scope} Make no git commit.\n")),
        optional(
            "Your work counts only if this command then succeeds:",
            input.check.as_deref(),
        ),
        input.needs_evidence.then(|| evidence.into()),
        Some(HOW_TO_ANSWER.into()),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join("\n")
}
