//! Effects on the host's own state: rows, results, gates and todos.

use std::sync::Arc;

use serde::Serialize;
use serde_json::Value;

use super::{Change, Evaluator};
use crate::actor::Actor;
use crate::gate::{Gate, GateStatus};
use crate::goal::GoalStatus;
use crate::pack::proposal::{Effect, GateRequest, ResultReport, RowDeletion, TodoDraft, TodoMove};
use crate::pack::rows::{MAX_ROW_BYTES, Row, describe_key, is_too_large};
use crate::record::Record;
use crate::result_event::ValidationStatus;
use crate::safety::{self, MAX_PROSE, clip};
use crate::todo::{
    Board, DEFAULT_LEASE_SECONDS, Move, Resume, Todo, TodoStatus, Validation, ValidationKind,
};
use crate::{Code, Error, GateId, Result, TodoId, nesting};

const MAX_KEY: usize = 200;

/// Refuses a body that is too large or not public-safe.
pub(super) fn check_body(what: &str, body: &impl Serialize) -> Result<()> {
    let body = serde_json::to_value(body).map_err(Error::internal)?;
    if is_too_large(&body) {
        return Err(malformed(format!(
            "a proposed {what} is larger than {} KiB",
            MAX_ROW_BYTES >> 10
        )));
    }
    if nesting::is_too_deep(&body) {
        return Err(malformed(format!(
            "a proposed {what} nests deeper than {} levels",
            nesting::MAX_DEPTH
        )));
    }
    match safety::find_in_value(&body) {
        Some((pointer, shape)) => {
            let key = body["key"].as_str().map(|key| safety::scrub(key, 80));
            let key = key
                .map(|key| format!(" with the key `{key}`"))
                .unwrap_or_default();
            Err(Error::new(
                Code::NotPublicSafe,
                format!("a proposed {what}{key} holds {shape} at `{pointer}`"),
                "The pack must use an alias in its place, or pass the text through `redact`.",
            ))
        }
        None => Ok(()),
    }
}

pub(super) fn check_key(what: &str, key: &str) -> Result<()> {
    if key.is_empty() || clip(key, MAX_KEY) != key {
        return Err(malformed(format!(
            "a proposed {what} must be one line of 1 to {MAX_KEY} printable characters"
        )));
    }
    Ok(())
}

pub(super) fn malformed(message: String) -> Error {
    Error::new(
        Code::SchemaInvalid,
        message,
        "The pack's author must mend this.",
    )
}

pub(super) fn result(report: &ResultReport) -> Result<Change> {
    check_body("result", report)?;
    let mut report = report.clone();
    if let Some(extension) = &mut report.domain_extension {
        if !extension.get("kind").is_some_and(Value::is_string) {
            return Err(malformed(
                "a result's `domain_extension` has no `kind`".into(),
            ));
        }
        safety::clean_object(extension, MAX_PROSE);
    }
    for text in [&mut report.summary]
        .into_iter()
        .chain(&mut report.evidence_pointer)
        .chain(&mut report.next_action)
    {
        *text = clip(text, MAX_PROSE);
    }
    Ok(Change::Result(report))
}

impl Evaluator<'_> {
    pub(super) fn check_goal_is_open(&self, effect: &Effect) -> Result<()> {
        let board = &self.facts.board;
        if self.proposer.goal_id.is_none() && !matches!(effect, Effect::PutRow { .. }) {
            return Err(Error::new(
                Code::UnknownGoal,
                "only rows can be written without a goal",
                "Add --goal-id.",
            ));
        }
        // A turn that was admitted may finish in a paused goal.
        if board.status == GoalStatus::Closed || self.facts.turn_id.is_none() {
            board.status.check_active(&board.goal_id)?;
        }
        board
            .gates
            .iter()
            .find(|gate| gate.covers_goal())
            .map_or(Ok(()), |gate| Err(gate.refusal("the goal")))
    }

    pub(super) fn row(&self, collection: &str, row: &Arc<Value>) -> Result<Change> {
        let declared = self
            .proposer
            .manifest
            .collection(collection)
            .ok_or_else(|| malformed("a row names no collection".into()))?;
        Ok(Change::Row {
            collection: collection.into(),
            row: Row::check_shared(declared, row.clone())?,
        })
    }

    pub(super) fn deletion(&self, deletion: &RowDeletion) -> Result<Change> {
        let RowDeletion { collection, key } = deletion;
        check_body("deletion", deletion)?;
        let names = key.keys().map(String::as_str).collect();
        let declared = self.proposer.manifest.collection(collection);
        let mut schemas = declared.iter().flat_map(|declared| &declared.schemas);
        if !schemas.any(|schema| schema.key_names() == names) {
            let row = describe_key(collection, key);
            return Err(malformed(format!(
                "{row} has other key fields than its manifest declares"
            )));
        }
        Ok(Change::Deletion(deletion.clone()))
    }

    /// The name under which the pack acts. No agent id has a colon.
    fn actor(&self) -> Actor {
        Actor::Agent(format!("pack:{}", self.authority.pack).into())
    }

    fn own_todo(&self, todo_id: &TodoId) -> Result<&Todo> {
        let pack = self.authority.pack;
        self.facts
            .board
            .todo(todo_id)
            .filter(|todo| todo.pack.as_deref() == Some(pack))
            .ok_or_else(|| {
                let message = format!(
                    "`{}` is not an unfinished todo of pack `{pack}`",
                    clip(todo_id, 60)
                );
                Error::new(
                    Code::OutOfScope,
                    message,
                    format!("A todo is assigned with `loopx todo add --pack {pack}`."),
                )
            })
    }

    pub(super) fn gate(&mut self, request: &GateRequest) -> Result<Change> {
        check_body("gate", request)?;
        check_key("gate's key", &request.key)?;
        if let Some(todo_id) = &request.todo_id {
            self.own_todo(todo_id)?;
            self.gated.push(todo_id.clone());
        }
        Ok(Change::NewGate(Gate {
            gate_id: GateId::default(),
            goal_id: self.facts.board.goal_id.clone(),
            status: GateStatus::Open,
            question: clip(&request.question, MAX_PROSE),
            todo_id: request.todo_id.clone(),
            opened_by: self.actor().name().to_string(),
            opened_at: self.facts.board.now,
            pack: Some(self.authority.pack.into()),
            key: Some(request.key.clone()),
            grant: request
                .grant
                .as_ref()
                .map(|grant| self.grant(grant))
                .transpose()?,
            decided_at: None,
            note: None,
        }))
    }

    pub(super) fn draft(&self, draft: &TodoDraft) -> Result<Change> {
        check_body("todo", draft)?;
        check_key("todo's key", &draft.key)?;
        let mut input = draft.input.clone();
        safety::clean_object(&mut input, MAX_PROSE);
        Ok(Change::NewDraft(Todo {
            goal_id: self.facts.board.goal_id.clone(),
            text: clip(&draft.text, MAX_PROSE),
            status: TodoStatus::Draft,
            priority: draft.priority,
            created_at: self.facts.board.now,
            validation: Some(Validation {
                kind: draft.validation.unwrap_or(ValidationKind::ExternalEvidence),
                check: None,
            }),
            pack: Some(self.authority.pack.into()),
            key: Some(draft.key.clone()),
            input,
            ..Todo::default()
        }))
    }

    pub(super) fn move_todo(&mut self, proposed: &TodoMove) -> Result<Change> {
        check_body("move", proposed)?;
        let todo = self.own_todo(proposed.todo_id())?;
        if self.gated.contains(&todo.todo_id) {
            let message = format!(
                "the reply opens a gate on {}, and then moves it",
                todo.todo_id
            );
            return Err(Error::new(
                Code::OwnerGateRequired,
                message,
                "The pack must wait for the owner's answer.",
            ));
        }
        let (step, note) = match proposed {
            TodoMove::Claim { .. } => (
                Move::Claim {
                    lease_seconds: DEFAULT_LEASE_SECONDS,
                },
                None,
            ),
            TodoMove::Defer { until, .. } => (Move::Defer(self.check_resume(until.clone())?), None),
            TodoMove::Monitor { jobs, .. } => (
                Move::Defer(self.check_resume(Resume::Jobs(jobs.clone()))?),
                None,
            ),
            TodoMove::Complete { evidence, .. } => {
                if todo
                    .validation
                    .as_ref()
                    .is_none_or(|validation| validation.check.is_some())
                {
                    let message = format!(
                        "{} has a validation that a pack cannot stand in for",
                        todo.todo_id
                    );
                    return Err(Error::new(
                        Code::OutOfScope,
                        message,
                        "Complete it in a turn, where its validation runs.",
                    ));
                }
                (
                    Move::Complete {
                        evidence: Some(clip(evidence, MAX_PROSE)),
                        successor: None,
                    },
                    None,
                )
            }
            TodoMove::Supersede { reason, .. } => (
                Move::Supersede { successor: None },
                Some(clip(reason, MAX_PROSE)),
            ),
        };
        // Pass no turn id: only a turn's result may move that turn's own todo.
        let validation_status =
            matches!(step, Move::Complete { .. }).then_some(ValidationStatus::Attested);
        let noted = Todo {
            note,
            validation_status,
            ..todo.clone()
        };
        let moved = self.facts.board.moved(&noted, step, &self.actor(), None)?;
        let Board {
            todos, unfinished, ..
        } = &mut self.facts.to_mut().board;
        unfinished.retain(|id| *id != moved.todo_id || moved.is_live());
        todos.retain(|todo| todo.todo_id != moved.todo_id);
        todos.extend(Some(moved.clone()).filter(Record::is_live));
        Ok(Change::Moved(moved))
    }

    /// A pack can only wait for its own todos, gates and jobs.
    fn check_resume(&self, resume: Resume) -> Result<Resume> {
        match &resume {
            Resume::Todo(id) => self.own_todo(id).map(drop)?,
            Resume::Gate(id)
                if !self
                    .facts
                    .gates
                    .iter()
                    .any(|gate| gate.gate_id == *id && gate.is_live()) =>
            {
                return Err(Error::new(
                    Code::OutOfScope,
                    format!("`{}` is not an open gate of this pack", clip(id, 60)),
                    "The pack's author must mend this.",
                ));
            }
            Resume::Jobs(jobs) if jobs.is_empty() => {
                return Err(malformed("a todo cannot monitor no jobs".into()));
            }
            Resume::Jobs(jobs) => jobs.iter().try_for_each(|id| self.own_job(id).map(drop))?,
            _ => {}
        }
        Ok(resume)
    }
}
