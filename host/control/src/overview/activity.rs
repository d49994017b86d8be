//! What happened in a goal since some time.

use loopx_api::{Activity, CompletedTodo, FailingTodo};
use loopx_kernel::record::Record;
use loopx_kernel::result_event::{ResultEvent, TerminalState};
use loopx_kernel::safety::clip;
use loopx_kernel::todo::{Todo, TodoStatus};
use loopx_kernel::turn::{ResultKind, Turn};
use loopx_kernel::{GoalId, Result, Time, TodoId};
use loopx_store::Store;

/// The most entries in one of its lists.
pub(super) const LISTED: usize = 50;

pub(crate) fn activity(
    store: &Store,
    goal_id: &GoalId,
    since: Time,
    waiting_count: usize,
) -> Result<Activity> {
    let turns = store.since::<Turn>(goal_id, "finished_at", since)?;
    let millis = |turn: &Turn| {
        turn.finished_at
            .map_or(0, |end| end.millis() - turn.started_at.millis())
            .max(0)
            .unsigned_abs()
    };

    // By todo, the last of its turns or of its results by hand that completed it.
    let by_turns = turns
        .iter()
        .filter(|turn| turn.result_kind == Some(ResultKind::ValidatedCompletion));
    let results = store.since::<ResultEvent>(goal_id, "recorded_at", since)?;
    let by_hand = results
        .iter()
        .filter(|event| event.terminal_state == TerminalState::Done && event.turn_id.is_none());
    let mut completions: Vec<(Time, &TodoId, _)> = by_turns
        .map(|turn| {
            (
                turn.finished_at.unwrap_or_default(),
                &turn.todo_id,
                Some(&turn.turn_id),
            )
        })
        .collect();
    completions.extend(
        by_hand.filter_map(|event| Some((event.recorded_at, event.todo_id.as_ref()?, None))),
    );
    completions.sort();
    let (mut completed, mut seen) = (Vec::new(), std::collections::BTreeSet::new());
    for (_, todo_id, turn_id) in completions
        .into_iter()
        .rev()
        .filter(|(_, id, _)| seen.insert(*id))
    {
        let todo: Todo = store.get(todo_id)?;
        if let Some(validation_status) = todo
            .effective_validation_status()
            .filter(|_| todo.status == TodoStatus::Done)
        {
            completed.push(CompletedTodo {
                todo_id: todo.todo_id,
                text: clip(&todo.text, 120),
                turn_id: turn_id.cloned(),
                validation_status,
            });
        }
    }

    let failed: Vec<&Turn> = turns
        .iter()
        .rev()
        .filter(|turn| turn.result_kind.is_some_and(ResultKind::is_failure))
        .collect();
    let mut failing: Vec<FailingTodo> = Vec::new();
    for Turn {
        todo_id,
        turn_id,
        summary,
        ..
    } in &failed
    {
        let has_room = failing.len() < LISTED;
        match (
            failing.iter_mut().find(|known| known.todo_id == *todo_id),
            store.get::<Todo>(todo_id)?,
        ) {
            (Some(known), _) => known.failure_count += 1,
            (None, todo) if todo.is_live() && has_room => {
                failing.push(FailingTodo {
                    todo_id: todo.todo_id,
                    text: clip(&todo.text, 120),
                    failure_count: 1,
                    turn_id: turn_id.clone(),
                    summary: clip(summary, 200),
                });
            }
            _ => {}
        }
    }
    Ok(Activity {
        since,
        turn_count: turns.len(),
        spent_slots: store.count_spends_since(goal_id, since)?,
        turn_seconds: turns.iter().map(millis).sum::<u64>() / 1_000,
        completed_count: completed.len(),
        completed: completed.into_iter().take(LISTED).collect(),
        failed_turn_count: failed.len(),
        failing,
        waiting_count,
    })
}
