//! `reward_style_hint_preview`: an advisory ranking of runnable todos from past results.

use schemars::JsonSchema;
use serde::Serialize;

use crate::TodoId;
use crate::result_event::{Outcome, ResultEvent, TerminalState};
use crate::safety::clip;
use crate::todo::{Priority, Todo};

/// The `schema_version` of the ranking.
pub const HINTS_SCHEMA: &str = "reward_style_hint_preview";

/// A runnable todo's score, with the reasons for it.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Hint {
    pub todo_id: TodoId,
    pub text: String,
    /// Higher is more promising.
    pub score: i64,
    pub reasons: Vec<String>,
}

/// Ranks todos, best first. `waiting_on` counts the todos deferred until a given one ends.
pub fn rank(
    runnable: &[&Todo],
    results: &[ResultEvent],
    waiting_on: impl Fn(&TodoId) -> usize,
) -> Vec<Hint> {
    let hint = |todo: &&Todo| {
        let own = || {
            results
                .iter()
                .filter(|event| event.todo_id.as_ref() == Some(&todo.todo_id))
        };
        let progress = own()
            .filter(|event| event.outcome_classification == Outcome::Progress)
            .count();
        let failures = own()
            .filter(|event| event.terminal_state == TerminalState::Failed)
            .count();
        let mut score = 10 * (Priority::P4 as i64 - todo.priority as i64);
        let mut reasons = vec![format!("priority {:?}", todo.priority)];
        let evidence = [
            (progress, 4, "turn(s) made progress"),
            (failures, -6, "turn(s) failed"),
            (waiting_on(&todo.todo_id), 5, "todo(s) wait for it"),
        ];
        for (count, weight, what) in evidence.into_iter().filter(|(count, ..)| *count > 0) {
            score += weight * count.min(3) as i64;
            reasons.push(format!("{count} {what}"));
        }
        Hint {
            todo_id: todo.todo_id.clone(),
            text: clip(&todo.text, 200),
            score,
            reasons,
        }
    };
    let mut hints: Vec<Hint> = runnable.iter().map(hint).collect();
    hints.sort_by_key(|hint| -hint.score);
    hints
}
