//! Stores a reply that the policy admitted.

use loopx_kernel::actor::Actor;
use loopx_kernel::gate::Gate;
use loopx_kernel::intent::Intent;
use loopx_kernel::pack::proposal::{ResultReport, RowDeletion};
use loopx_kernel::pack::rows::{Row, WriteStatus};
use loopx_kernel::policy::{Admitted, Change};
use loopx_kernel::record::Record;
use loopx_kernel::result_event::{RESULT_EVENT_SCHEMA, ResultEvent, ValidationStatus};
use loopx_kernel::todo::{Todo, TodoStatus};
use loopx_kernel::turn::Turn;
use loopx_kernel::{Error, GateId, GoalId, Object, Result, Time, TodoId};

use crate::records::json_at;
use crate::{LedgerName, Tx};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Applied {
    pub rows: Vec<RowWrite>,
    /// For each deletion, whether there was such a row.
    pub deletions: Vec<bool>,
    /// The gates asked for, new or already open.
    pub gate_ids: Vec<GateId>,
    /// The todos drafted or moved.
    pub todo_ids: Vec<TodoId>,
    /// The todos that a draft's key had made before. They are left as they are.
    pub repeated_drafts: Vec<Todo>,
    pub results: Vec<ResultEvent>,
}

impl Applied {
    /// Adds what a later reply stored.
    pub fn extend(&mut self, later: Self) {
        self.rows.extend(later.rows);
        self.deletions.extend(later.deletions);
        self.gate_ids.extend(later.gate_ids);
        self.todo_ids.extend(later.todo_ids);
        self.results.extend(later.results);
        let is_earlier = |todo: &Todo| !self.todo_ids.contains(&todo.todo_id);
        self.repeated_drafts
            .extend(later.repeated_drafts.into_iter().filter(is_earlier));
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct RowWrite {
    pub collection: String,
    pub status: WriteStatus,
    pub key: Object,
    /// The size of its collection afterwards.
    pub row_count: u32,
}

impl Tx<'_> {
    /// `turn` is the turn that the reply belongs to.
    pub fn apply(
        &self,
        admitted: &Admitted<'_>,
        now: Time,
        turn: Option<&Turn>,
    ) -> Result<Applied> {
        let goal_id = admitted
            .goal_id()
            .ok_or_else(|| Error::internal("a reply without a goal reached the store"))?;
        let mut applied = Applied::default();
        for change in admitted.changes() {
            match change {
                Change::Row { collection, row } => applied
                    .rows
                    .push(self.apply_row(admitted, goal_id, collection, row)?),
                Change::Deletion(RowDeletion { collection, key }) => {
                    let name = self.checked_name(admitted, goal_id, collection)?;
                    let deleted = self.ledger(name)?.map(|it| self.delete_row(&it, key));
                    applied.deletions.push(deleted.unwrap_or(Ok(false))?);
                }
                Change::Result(report) => applied.results.push(self.record(
                    admitted.pack(),
                    goal_id,
                    report,
                    now,
                    turn,
                )?),
                Change::NewGate(gate) => applied.gate_ids.push(self.open_once(gate)?),
                Change::NewDraft(todo) => match self.drafted_before(admitted.pack(), todo)? {
                    Some(earlier) => applied.repeated_drafts.push(earlier),
                    None => {
                        let todo_id: TodoId = self.new_id("todo")?;
                        applied.todo_ids.push(todo_id.clone());
                        self.put(&Todo {
                            todo_id,
                            ..todo.clone()
                        })?;
                    }
                },
                Change::Moved(todo) => {
                    if todo.status == TodoStatus::Superseded {
                        let pack = Actor::Agent(format!("pack:{}", admitted.pack()).into());
                        let waiters =
                            self.board(goal_id, now)?
                                .waiters_after(&todo.todo_id, None, &pack)?;
                        waiters.iter().try_for_each(|waiter| self.put(waiter))?;
                    }
                    self.put(todo)?;
                    applied.todo_ids.push(todo.todo_id.clone());
                }
                Change::Write(intent) => self.reserve(intent)?,
                Change::Suggestion(_) | Change::Read { .. } | Change::Repeat(_) => {}
            }
        }
        // A turn's slot covers its writes. Outside a turn, a reply that writes costs one slot.
        if turn.is_none() && admitted.new_writes().next().is_some() {
            self.spend(&self.new_id::<String>("command:")?, goal_id, now)?;
        }
        Ok(applied)
    }

    /// The name of a ledger that needs no import.
    fn checked_name<'a>(
        &self,
        admitted: &Admitted<'a>,
        goal_id: &'a GoalId,
        collection: &'a str,
    ) -> Result<LedgerName<'a>> {
        let name = LedgerName {
            goal_id,
            pack: admitted.pack(),
            collection,
        };
        self.folder()
            .map_or(Ok(()), |folder| self.check_imported(folder, name))?;
        Ok(name)
    }

    fn apply_row(
        &self,
        admitted: &Admitted<'_>,
        goal_id: &GoalId,
        collection: &str,
        row: &Row,
    ) -> Result<RowWrite> {
        let name = self.checked_name(admitted, goal_id, collection)?;
        let declared = admitted
            .collection(collection)
            .ok_or_else(|| Error::internal("an admitted row has no collection"))?;
        let ledger = self.open_ledger(name, declared)?;
        let status = self.put_row(&ledger, row)?;
        Ok(RowWrite {
            collection: collection.into(),
            status,
            key: row.key().clone(),
            row_count: ledger.row_count + u32::from(status == WriteStatus::Inserted),
        })
    }

    fn record(
        &self,
        pack: &str,
        goal_id: &GoalId,
        report: &ResultReport,
        now: Time,
        turn: Option<&Turn>,
    ) -> Result<ResultEvent> {
        let outside_a_turn = if report.evidence_pointer.is_some() {
            ValidationStatus::Attested
        } else {
            ValidationStatus::NotValidated
        };
        let event = ResultEvent {
            schema_version: RESULT_EVENT_SCHEMA.into(),
            event_id: self.new_id("result")?,
            goal_id: goal_id.clone(),
            recorded_at: now,
            todo_id: turn.map(|turn| turn.todo_id.clone()),
            turn_id: turn.map(|turn| turn.turn_id.clone()),
            pack: Some(pack.into()),
            terminal_state: report.terminal_state,
            validation_status: turn
                .and_then(|turn| turn.validation_status)
                .unwrap_or(outside_a_turn),
            outcome_classification: report.outcome_classification,
            summary: report.summary.clone(),
            evidence_pointer: report.evidence_pointer.clone(),
            evidence_files: Vec::new(),
            next_action: report.next_action.clone(),
            domain_extension: report.domain_extension.clone(),
        };
        self.put(&event)?;
        Ok(event)
    }

    fn open_once(&self, gate: &Gate) -> Result<GateId> {
        if let Some(open) = self
            .live::<Gate>(gate.scope())?
            .into_iter()
            .find(|open| (&open.pack, &open.key) == (&gate.pack, &gate.key))
        {
            return Ok(open.gate_id);
        }
        let gate = Gate {
            gate_id: self.new_id("gate")?,
            ..gate.clone()
        };
        self.put(&gate)?;
        Ok(gate.gate_id)
    }

    fn drafted_before(&self, pack: &str, todo: &Todo) -> Result<Option<Todo>> {
        let sql = "SELECT body FROM records WHERE kind = ? AND scope = ? AND body ->> 'pack' = ? \
                   AND body ->> 'key' = ?";
        let key = todo.key.as_deref().unwrap_or_default();
        self.one(sql, [Todo::KIND, todo.scope(), pack, key], |row| {
            json_at(row, 0)
        })
    }

    fn reserve(&self, intent: &Intent) -> Result<()> {
        self.count_grant_use(&intent.receipt.gate_id, 1)?;
        self.put(intent)
    }

    /// A negative `change` gives back the use of a write that never happened.
    pub fn count_grant_use(&self, gate_id: &GateId, change: i32) -> Result<()> {
        let mut gate: Gate = self.get(gate_id)?;
        gate.grant
            .iter_mut()
            .for_each(|grant| grant.used = grant.used.saturating_add_signed(change));
        self.put(&gate)
    }
}
