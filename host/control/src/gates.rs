//! Opening gates, and the owner's decisions on them.

use loopx_kernel::gate::{Gate, GateStatus};
use loopx_kernel::goal::{GoalState, GoalStatus};
use loopx_kernel::names::name_of;
use loopx_kernel::record::Record;
use loopx_kernel::safety::{self, MAX_PROSE};
use loopx_kernel::todo::{Resume, Todo, TodoStatus};
use loopx_kernel::{Code, Error, Result};
use loopx_store::Tx;

use crate::Project;
use crate::todos::TodoRef;

impl Project {
    /// With no todo, the gate blocks the whole goal.
    pub fn open_gate(
        &self,
        goal_id: Option<&str>,
        todo_id: Option<&str>,
        question: &str,
    ) -> Result<Gate> {
        let question = self.public_text("question", question, MAX_PROSE)?;
        let goal = match todo_id {
            Some(todo_id) => self.todo_and_goal(TodoRef { todo_id, goal_id })?.1,
            None => self.goal(goal_id)?,
        };
        self.write(|tx| self.insert_gate(tx, &goal.id, todo_id, question, self.actor().name()))
    }

    pub(crate) fn insert_gate(
        &self,
        tx: &Tx<'_>,
        goal_id: &str,
        todo_id: Option<&str>,
        question: String,
        opened_by: &str,
    ) -> Result<Gate> {
        let board = tx.board(goal_id, self.now())?;
        board.status.check_not_closed(goal_id)?;
        if let Some(id) = todo_id.filter(|id| board.todo(id).is_none()) {
            return Err(Error::new(
                Code::IllegalTransition,
                format!("{id} has ended, so a gate cannot block it"),
                "Gate an unfinished todo, or the goal.",
            ));
        }
        // An agent that retries its question does not ask the owner twice.
        if let Some(same) = board.gates.into_iter().find(|gate| {
            gate.pack.is_none() && gate.todo_id.as_deref() == todo_id && gate.question == question
        }) {
            return Ok(same);
        }
        let gate = Gate {
            gate_id: tx.new_id("gate")?,
            goal_id: goal_id.into(),
            status: GateStatus::Open,
            question,
            todo_id: todo_id.map(Into::into),
            opened_by: opened_by.into(),
            opened_at: self.now(),
            pack: None,
            key: None,
            grant: None,
            decided_at: None,
            note: None,
        };
        tx.put(&gate)?;
        tx.log(&self.entry(
            Some(goal_id),
            "gate",
            format!(
                "{} was opened: {}",
                gate.gate_id,
                safety::clip(&gate.question, 100)
            ),
        ))?;
        Ok(gate)
    }

    /// The open gates, oldest first; then up to `decided` of the others, the last decided first.
    pub fn list_gates(&self, goal_id: Option<&str>, decided: usize) -> Result<Vec<Gate>> {
        let (goal, store) = (self.goal(goal_id)?, self.store()?);
        Ok([store.live(&goal.id)?, store.ended(&goal.id, decided)?].concat())
    }

    /// Why approving the gate would grant nothing, if so.
    pub fn void_grant(&self, gate: &Gate) -> Result<Option<String>> {
        let (Some(grant), Some(pack), registry) = (&gate.grant, &gate.pack, self.registry()?)
        else {
            return Ok(None);
        };
        Ok(gate.void(
            &registry.authority(pack, Some(&gate.goal_id)).digest(),
            registry.provider_digest(&grant.provider).as_deref(),
            &self.store()?.board(&gate.goal_id, self.now())?,
        ))
    }

    /// The bytes that the gate's grant would let the pack send.
    pub fn gate_content(&self, gate: &Gate) -> Result<Option<Vec<u8>>> {
        gate.grant
            .as_ref()
            .and_then(|grant| grant.content.as_ref())
            .map(|content| self.local().kept(&content.digest))
            .transpose()
    }

    pub fn decide_gate(
        &self,
        goal_id: Option<&str>,
        gate_id: &str,
        approve: bool,
        note: Option<&str>,
    ) -> Result<Gate> {
        let (asked, verb): (Gate, _) = (
            self.store()?.get("gate", gate_id)?,
            if approve { "approve" } else { "reject" },
        );
        self.goal_of(&asked, goal_id)?;
        let note = note
            .map(|note| self.public_text("note", note, MAX_PROSE))
            .transpose()?;
        let terms = asked.terms().map_or(String::new(), |terms| {
            format!("\nApproval grants this: {terms}")
        });
        self.owner(
            &format!("gate {verb}"),
            &format!(
                "You are about to {verb} {gate_id}. {} asks: {}{terms}",
                asked.opened_by, asked.question
            ),
        )?;
        self.write(|tx| {
            let mut gate: Gate = tx.get("gate", gate_id)?;
            self.check_seen(&gate)?;
            gate.decide(approve, note, self.now())?;
            if let Some(why) = self.void_grant(&gate)?.filter(|_| approve) {
                self.warn(format!(
                    "{gate_id} grants nothing, because {why}; the pack has to ask again"
                ));
            }
            self.pass_on(tx, &gate)?;
            tx.put(&gate)?;
            tx.log(&self.entry(
                Some(&gate.goal_id),
                "gate",
                format!(
                    "{gate_id} was {}{}",
                    name_of(&gate.status),
                    terms.replace('\n', ". ")
                ),
            ))?;
            Ok(gate)
        })
    }

    /// Tells what the gate covered. A no must not set it free: its todos go to review, or its goal pauses.
    fn pass_on(&self, tx: &Tx<'_>, gate: &Gate) -> Result<()> {
        let (board, rejected) = (
            tx.board(gate.scope(), self.now())?,
            gate.status == GateStatus::Rejected,
        );
        if rejected && gate.covers_goal() && board.status == GoalStatus::Active {
            tx.put(&GoalState {
                goal_id: gate.goal_id.clone(),
                status: GoalStatus::Paused,
            })?;
        }
        let words = gate
            .note
            .as_ref()
            .map_or(String::new(), |note| format!(": {note}"));
        let answer = format!(
            "the owner {} {}{words}",
            name_of(&gate.status),
            gate.gate_id
        );
        let awaited = Some(Resume::Gate(gate.gate_id.clone()));
        // A turn finishes even in a paused goal, so its todo must hear the no as well.
        let is_told = |todo: &&Todo| {
            gate.todo_id.as_ref() == Some(&todo.todo_id)
                || todo.resume == awaited
                || (rejected && gate.covers_goal() && board.turn_on(&todo.todo_id).is_some())
        };
        for todo in board.todos.iter().filter(is_told) {
            // The answer must not hide why a todo was in review already.
            let note = match todo
                .note
                .as_ref()
                .filter(|_| todo.status == TodoStatus::Review)
            {
                Some(why) => safety::clip(&format!("{why}; {answer}"), MAX_PROSE),
                None => answer.clone(),
            };
            let todo = Todo {
                note: Some(note),
                ..todo.clone()
            };
            // A draft stays one: in review, any agent could replace it with other work that runs.
            tx.put(&if rejected && todo.status != TodoStatus::Draft {
                Todo {
                    status: TodoStatus::Review,
                    claim: None,
                    resume: None,
                    handle: None,
                    ..todo
                }
            } else {
                todo
            })?;
        }
        Ok(())
    }
}
