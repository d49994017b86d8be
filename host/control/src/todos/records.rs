//! Reads and stores todos and gates, for the verbs and for turns alike.

use loopx_kernel::gate::{Gate, GateStatus};
use loopx_kernel::goal::GoalState;
use loopx_kernel::intent::Intent;
use loopx_kernel::private_text::{PrivateText, Slot};
use loopx_kernel::record::Record;
use loopx_kernel::todo::{Board, Resume, Todo, TodoStatus};
use loopx_kernel::{Code, Error, GoalId, Result, TodoId, safety};
use loopx_store::{Store, Tx};

use crate::context::RequestContext;
use crate::texts::whole_gate;

/// The todo as the board has it, with expired leases and deferrals ended.
pub(crate) fn current(store: &Store, board: &Board, todo_id: &TodoId) -> Result<Todo> {
    board
        .todo(todo_id)
        .cloned()
        .map_or_else(|| store.get(todo_id), Ok)
}

/// Refuses to wait for what does not exist in this goal, or will never come.
pub(crate) fn check_resume(store: &Store, goal_id: &GoalId, resume: &Resume) -> Result<()> {
    let in_goal = |scope: &str, id: &str| match *goal_id == scope {
        true => Ok(()),
        false => Err(Error::new(
            Code::NotFound,
            format!("{id} is not in goal `{goal_id}`"),
            "Wait for something in the same goal.",
        )),
    };
    match resume {
        Resume::At(_) | Resume::AfterSeconds(_) => Ok(()),
        Resume::Todo(id) => in_goal(store.get::<Todo>(id)?.scope(), id),
        Resume::Gate(id) => match store.get::<Gate>(id)? {
            Gate {
                status: GateStatus::Rejected,
                ..
            } => Err(Error::invalid(
                format!("{id} was rejected"),
                "Open another gate.",
            )),
            gate => in_goal(gate.scope(), id),
        },
        Resume::Jobs(jobs) if jobs.is_empty() => Err(Error::invalid(
            "there are no jobs to wait for",
            "Name at least one.",
        )),
        Resume::Jobs(jobs) => jobs
            .iter()
            .try_for_each(|id| in_goal(store.get::<Intent>(id)?.scope(), id)),
    }
}

/// Stores a new todo under a new id. One that has an id is returned unchanged.
pub(crate) fn insert_todo(context: &RequestContext<'_>, tx: &Tx<'_>, todo: Todo) -> Result<Todo> {
    if !todo.todo_id.is_empty() {
        return Ok(todo);
    }
    if let Some(goal) = tx.find::<GoalState>(&todo.goal_id)? {
        goal.status.check_not_closed(&goal.goal_id)?;
    }
    let todo = Todo {
        todo_id: tx.new_id("todo")?,
        created_at: context.now(),
        ..todo
    };
    tx.put(&todo)?;
    let summary = format!(
        "{} was added: {}",
        todo.todo_id,
        safety::clip(&todo.text, 100)
    );
    tx.log(&context.entry(Some(&todo.goal_id), "todo", summary))?;
    Ok(todo)
}

/// Opens a gate with this question, unless one is open that asks the same.
pub(crate) fn ask_owner(
    context: &RequestContext<'_>,
    tx: &Tx<'_>,
    board: &Board,
    todo_id: Option<&TodoId>,
    question: &PrivateText,
    asker: &str,
) -> Result<Gate> {
    let gates = board
        .gates
        .iter()
        .map(|gate| whole_gate(tx, gate.clone()))
        .collect::<Result<_>>()?;
    let gate = Board {
        gates,
        ..board.clone()
    }
    .ask_owner(todo_id, question.text.clone(), asker)?;
    if !gate.gate_id.is_empty() {
        return tx.get(&gate.gate_id);
    }
    let gate = Gate {
        gate_id: tx.new_id("gate")?,
        question: question.title.clone(),
        ..gate
    };
    tx.put(&gate)?;
    question.digest().map_or(Ok(()), |_| {
        tx.put(&question.in_slot(Slot::Question(&gate.gate_id)))
    })?;
    let summary = format!(
        "{} was opened: {}",
        gate.gate_id,
        safety::clip(&gate.question, 100)
    );
    tx.log(&context.entry(Some(&gate.goal_id), "gate", summary))?;
    Ok(gate)
}

/// The id of the todo that has taken this one's place, or its own.
pub(crate) fn replacement_of(store: &Store, mut todo: Todo) -> Result<TodoId> {
    let mut seen = std::collections::BTreeSet::new();
    while todo.status == TodoStatus::Superseded
        && seen.insert(todo.todo_id.clone())
        && let Some(next) =
            store.find::<Todo>(&todo.successor.clone().unwrap_or_default().into())?
    {
        todo = next;
    }
    Ok(todo.todo_id)
}
