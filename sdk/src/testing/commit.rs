//! What the host does with proposals and candidates, in memory.

use super::imports::{State, StoredRow, at, digest};
use crate::action::Effect;
use crate::effects::{GateRequest, Move, TodoDraft, TodoMove};
use crate::flags::list;
use crate::provider::{Operation, ProviderCall, Receipt, ReceiptState};
use crate::records::{Content, Gate, GateStatus, Grant, Todo, TodoStatus};
use crate::row::VERSION_FIELD;
use crate::turn::{Candidate, ResultKind};
use crate::{Action, Autonomy, Contract, Failure, Object, Proposal, Result, Value};

pub(super) fn denial(code: &str, message: impl Into<String>) -> Failure {
    Failure::new(
        code,
        message,
        "The harness refused this, as the host would.",
    )
}

pub(super) fn authorise(
    proposal: &Proposal,
    actions: &[Action],
    contract: &Contract,
) -> Result<()> {
    let name = proposal.action;
    let needs = match &proposal.effect {
        Effect::Suggest(_) => Autonomy::SuggestOnly,
        Effect::CallProvider(call) if call.operation.is_write() => Autonomy::Delivery,
        _ => Autonomy::Advisory,
    };
    let free = needs == Autonomy::SuggestOnly;
    let (code, why) = match actions.iter().find(|action| action.name() == name) {
        _ if !free && !contract.enabled => ("pack_disabled", "needs the pack to be enabled"),
        _ if contract.autonomy < needs => ("autonomy_too_low", "needs more autonomy"),
        _ if !free
            && !contract
                .allowed_actions
                .iter()
                .any(|allowed| allowed == name) =>
        {
            ("action_not_allowed", "is not in `allowed_actions`")
        }
        None => ("action_not_declared", "is not in `Pack::ACTIONS`"),
        Some(action) if !action.declares(&proposal.effect) => {
            ("effect_not_declared", "does not declare this effect")
        }
        Some(_) => return Ok(()),
    };
    Err(denial(code, format!("action `{name}` {why}")))
}

impl State {
    pub(super) fn apply(
        &mut self,
        effect: &Effect,
        todo_id: Option<&str>,
        now: &str,
    ) -> Result<()> {
        match effect {
            Effect::PutRow(collection, row) => self.put_row(collection, row.clone())?,
            Effect::RecordResult(report) => self.results.push(report.clone()),
            Effect::OpenGate(request) => self.open_gate(request, now)?,
            Effect::DraftTodo(draft) => self.draft(draft, now),
            Effect::MoveTodo(step) => self.move_todo(step)?,
            Effect::CallProvider(call) if call.operation.is_write() => {
                self.admit_write(call, todo_id, now)?
            }
            Effect::Suggest(_) | Effect::CallProvider(_) => {}
        }
        Ok(())
    }

    pub(super) fn put_row(&mut self, collection: &str, value: Value) -> Result<()> {
        let schemas = &self
            .collection(collection)
            .map_err(|why| denial("schema_invalid", why))?["schemas"];
        let id = &value[VERSION_FIELD];
        let schema = list(schemas).iter().find(|schema| schema["id"] == *id);
        let schema = schema
            .ok_or_else(|| denial("schema_invalid", format!("`Pack::ROWS` does not list {id}")))?;
        let field = |key: &Value| {
            (
                key["name"].as_str().unwrap_or_default().into(),
                at(&value, &key["pointer"]).clone(),
            )
        };
        let key = Value::Object(list(&schema["key"]).iter().map(field).collect::<Object>());
        match self
            .rows
            .iter_mut()
            .find(|row| row.collection == collection && row.key == key)
        {
            Some(row) => row.value = value,
            None => self.rows.push(StoredRow {
                collection: collection.into(),
                key,
                value,
            }),
        }
        Ok(())
    }

    pub(super) fn todo_mut(&mut self, todo_id: &str) -> Result<&mut Todo> {
        let todo = self.todos.iter_mut().find(|todo| todo.todo_id == todo_id);
        todo.ok_or_else(|| denial("out_of_scope", format!("the pack has no todo {todo_id}")))
    }

    pub(super) fn add_todo(&mut self, todo: Todo, now: &str) -> String {
        let todo_id = format!("todo-{}", self.todos.len() + 1);
        self.todos.push(Todo {
            todo_id: todo_id.clone(),
            created_at: now.into(),
            ..todo
        });
        todo_id
    }

    pub(super) fn is_blocked(&self, todo_id: &str) -> bool {
        self.gates
            .iter()
            .any(|gate| gate.status == GateStatus::Open && gate.todo_id.as_deref() == Some(todo_id))
    }

    fn draft(&mut self, draft: &TodoDraft, now: &str) {
        let TodoDraft {
            key,
            text,
            priority,
            input,
            ..
        } = draft.clone();
        let (key, status) = (Some(key), TodoStatus::Draft);
        if !self.todos.iter().any(|todo| todo.key == key) {
            self.add_todo(
                Todo {
                    key,
                    text,
                    priority,
                    input,
                    status,
                    ..Todo::default()
                },
                now,
            );
        }
    }

    fn move_todo(&mut self, step: &TodoMove) -> Result<()> {
        let todo = self.todo_mut(&step.todo_id)?;
        match &step.to {
            Move::Claim => {}
            Move::Defer { .. } => todo.status = TodoStatus::Deferred,
            Move::Monitor { .. } => todo.status = TodoStatus::Monitoring,
            Move::Complete { evidence } => {
                (todo.status, todo.evidence) = (TodoStatus::Done, Some(evidence.clone()))
            }
            Move::Supersede { reason } => {
                (todo.status, todo.note) = (TodoStatus::Superseded, Some(reason.clone()))
            }
        }
        Ok(())
    }

    fn content(&self, handle: Option<u32>) -> Result<Option<Content>> {
        let Some(handle) = handle else {
            return Ok(None);
        };
        let (name, bytes) = self
            .by_handle(handle)
            .map_err(|why| denial("out_of_scope", why))?;
        Ok(Some(Content {
            name: name.clone(),
            size: bytes.len() as u64,
            digest: digest(bytes),
        }))
    }

    fn open_gate(&mut self, request: &GateRequest, now: &str) -> Result<()> {
        let GateRequest {
            key,
            question,
            todo_id,
            grant,
        } = request.clone();
        if let Some(todo_id) = &todo_id {
            self.todo_mut(todo_id)?;
        }
        if self
            .gates
            .iter()
            .any(|gate| gate.key == key && gate.status == GateStatus::Open)
        {
            return Ok(());
        }
        let content = self.content(grant.as_ref().and_then(|asked| asked.content))?;
        let grant = grant.map(|asked| Grant {
            provider: asked.provider,
            operations: asked.operations,
            target: asked.target,
            params: asked.params,
            uses: asked.uses,
            content,
            ..Grant::default()
        });
        let gate_id = format!("gate-{}", self.gates.len() + 1);
        self.gates.push(Gate {
            gate_id,
            key,
            question,
            todo_id,
            grant,
            opened_at: now.into(),
            ..Gate::default()
        });
        Ok(())
    }

    pub(super) fn receipt_mut(&mut self, call: &ProviderCall) -> Option<&mut Receipt> {
        let name = (&call.provider, call.operation, &call.key);
        self.receipts
            .iter_mut()
            .find(|receipt| (&receipt.provider, receipt.operation, &receipt.key) == name)
    }

    fn admit_write(&mut self, call: &ProviderCall, todo_id: Option<&str>, now: &str) -> Result<()> {
        let content_digest = self.content(call.content)?.map(|content| content.digest);
        let target = call.target.clone().unwrap_or_default();
        // A cancelled write never happened, so its key is free again.
        if let Some(first) = self
            .receipt_mut(call)
            .filter(|first| first.state != ReceiptState::Cancelled)
        {
            let same = first.target == target
                && first.params == call.params
                && first.content_digest == content_digest;
            return same
                .then_some(())
                .ok_or_else(|| denial("conflict", format!("`{}` had another payload", call.key)));
        }
        let covers = |grant: &Grant| {
            (&grant.provider, &grant.target) == (&call.provider, &target)
                && grant.operations.contains(&call.operation)
                && grant.content.as_ref().map(|content| &content.digest) == content_digest.as_ref()
                && call
                    .params
                    .iter()
                    .all(|(name, value)| grant.params.get(name).is_none_or(|it| it.holds(value)))
        };
        let gate = self
            .gates
            .iter_mut()
            .find(|gate| gate.usable_grant().is_some_and(covers));
        let gate = gate.ok_or_else(|| {
            denial(
                "owner_gate_required",
                format!("no grant covers `{}`", call.key),
            )
        })?;
        if let Some(grant) = &mut gate.grant {
            grant.used += 1;
            gate.void = (grant.used >= grant.uses).then(|| "it is used up".into());
        }
        let receipt = Receipt {
            effect_ref: format!("fx-{}", self.receipts.len() + 1),
            key: call.key.clone(),
            provider: call.provider.clone(),
            operation: call.operation,
            state: ReceiptState::Pending,
            target,
            params: call.params.clone(),
            gate_id: gate.gate_id.clone(),
            todo_id: todo_id.map(Into::into),
            content_digest,
            job_id: call
                .job_id
                .clone()
                .filter(|_| call.operation == Operation::Stop),
            updated_at: now.into(),
            ..Receipt::default()
        };
        match self.receipt_mut(call) {
            Some(cancelled) => {
                *cancelled = Receipt {
                    effect_ref: cancelled.effect_ref.clone(),
                    ..receipt
                }
            }
            None => self.receipts.push(receipt),
        }
        Ok(())
    }

    pub(super) fn write_back(
        &mut self,
        todo_id: &str,
        candidate: &Candidate,
        now: &str,
    ) -> Result<()> {
        let status = match (candidate.result_kind, &candidate.resume) {
            (ResultKind::ValidatedCompletion, _) => TodoStatus::Done,
            (ResultKind::RepairRequired | ResultKind::ReplanRequired, _) => TodoStatus::Review,
            (ResultKind::Wait, Some(resume)) if resume.get("jobs").is_some() => {
                TodoStatus::Monitoring
            }
            (ResultKind::Wait, Some(_)) => TodoStatus::Deferred,
            (ResultKind::Wait, None) if !self.is_blocked(todo_id) => {
                return Err(denial(
                    "schema_invalid",
                    "a wait needs a resume condition, or a gate on its todo",
                ));
            }
            _ => TodoStatus::Open,
        };
        if candidate.result_kind == ResultKind::UserActionRequired {
            self.open_gate(
                &GateRequest::new("", &candidate.summary).blocking(todo_id),
                now,
            )?;
        }
        self.spent += u32::from(candidate.result_kind.is_validated());
        let todo = self.todo_mut(todo_id)?;
        (todo.status, todo.note, todo.evidence) = (
            status,
            Some(candidate.summary.clone()),
            candidate.evidence.clone(),
        );
        Ok(())
    }
}
