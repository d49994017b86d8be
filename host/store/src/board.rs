//! Reads a goal's board, whole or only its front, and keeps the index that finds the front.

use std::collections::BTreeMap;

use loopx_kernel::goal::GoalState;
use loopx_kernel::record::Record;
use loopx_kernel::todo::{Board, Todo};
use loopx_kernel::turn::Turn;
use loopx_kernel::{GoalId, Result, Time, TodoId};
use rusqlite::params;

use crate::records::{id_at, json_at, sql_count};
use crate::{Store, Tx};

/// How many todos of each lane the front of a board has, unless its reader asks for more.
pub const FRONT_LENGTH: usize = 6;

impl Store {
    /// The board with every unfinished todo.
    pub fn board(&self, goal_id: &GoalId, now: Time) -> Result<Board> {
        let _snapshot = self.snapshot()?;
        Ok(Board {
            todos: self.live(goal_id)?,
            ..self.board_without_todos(goal_id, now)?
        }
        .settled())
    }

    /// The goal's status, gates and turns.
    pub fn board_without_todos(&self, goal_id: &GoalId, now: Time) -> Result<Board> {
        let _snapshot = self.snapshot()?;
        let status = self
            .find::<GoalState>(goal_id)?
            .map(|goal| goal.status)
            .unwrap_or_default();
        Ok(Board {
            goal_id: goal_id.clone(),
            status,
            now,
            gates: self.live(goal_id)?,
            turns: self.live(goal_id)?,
            ..Board::default()
        })
    }

    /// The board with the first few todos of each lane, with those that have a gate or a turn, and
    /// with `wanted`. It takes the same time however long the backlog is.
    pub fn front(&self, goal_id: &GoalId, now: Time, wanted: Option<&TodoId>) -> Result<Board> {
        self.front_of_length(goal_id, now, wanted, FRONT_LENGTH)
    }

    /// Like `front`, with no todos of the lanes. It is enough for a move of `wanted`.
    pub fn board_around(&self, goal_id: &GoalId, now: Time, wanted: &TodoId) -> Result<Board> {
        self.front_of_length(goal_id, now, Some(wanted), 0)
    }

    /// Like `front`, with `length` todos of each lane.
    pub fn front_of_length(
        &self,
        goal_id: &GoalId,
        now: Time,
        wanted: Option<&TodoId>,
        length: usize,
    ) -> Result<Board> {
        let _snapshot = self.snapshot()?;
        let mut board = self.board_without_todos(goal_id, now)?;
        let of_gates = board.gates.iter().filter_map(|gate| gate.todo_id.as_ref());
        let named: Vec<&TodoId> = of_gates
            .chain(board.turns.iter().map(|turn| &turn.todo_id))
            .chain(wanted)
            .collect();

        // By age, each with its lane.
        let mut todos: BTreeMap<i64, (String, Todo)> = BTreeMap::new();
        let read = |row: &rusqlite::Row<'_>| Ok((row.get(0)?, (row.get(1)?, json_at(row, 2)?)));
        for id in &named {
            let sql = "SELECT n, lane, body FROM records JOIN todo_lanes ON record = n WHERE kind \
                       = 'todo' AND id = ? AND scope = ?";
            todos.extend(self.one(sql, [id.as_str(), goal_id], read)?);
        }
        let mut lane = (length > 0).then(String::new);
        while let Some(name) = lane {
            let limit = if name.is_empty() {
                usize::MAX
            } else {
                length + named.len()
            };
            let sql = "SELECT n, lane, body FROM todo_lanes JOIN records ON n = record WHERE \
                       goal_id = ? AND lane = ? ORDER BY priority, record LIMIT ?";
            let first: Vec<(i64, (String, Todo))> =
                self.all(sql, params![goal_id.as_str(), name, sql_count(limit)], read)?;
            let typical = first
                .iter()
                .map(|(_, (_, todo))| &todo.todo_id)
                .find(|id| !named.contains(id));
            let typical = typical.filter(|_| first.len() == limit).cloned();
            todos.extend(first);
            if let Some(typical) = typical {
                let sql = "SELECT count(*) FROM todo_lanes WHERE goal_id = ? AND lane = ?";
                let size = self
                    .one(sql, [goal_id.as_str(), &name], |row| row.get::<_, u32>(0))?
                    .unwrap_or(0) as usize;
                board.omitted.push((
                    typical,
                    size.saturating_sub(todos.values().filter(|(lane, _)| *lane == name).count()),
                ));
            }
            let sql =
                "SELECT lane FROM todo_lanes WHERE goal_id = ? AND lane > ? ORDER BY lane LIMIT 1";
            lane = self.one(sql, [goal_id.as_str(), &name], |row| row.get(0))?;
        }
        board.todos = todos.into_values().map(|(_, todo)| todo).collect();
        for id in board.todos.iter().flat_map(Todo::awaited) {
            board
                .unfinished
                .extend(self.is_unfinished(id)?.then(|| id.clone()));
        }
        Ok(board.settled())
    }

    fn is_unfinished(&self, todo_id: &TodoId) -> Result<bool> {
        let sql = "SELECT live FROM records WHERE kind = 'todo' AND id = ?";
        Ok(self
            .one(sql, [todo_id.as_str()], |row| row.get(0))?
            .unwrap_or(false))
    }

    /// A todo's turns, newest first.
    pub fn turns_of(&self, todo_id: &TodoId, limit: usize) -> Result<Vec<Turn>> {
        let sql = "SELECT body FROM records INDEXED BY turns_by_todo WHERE kind = 'turn' AND body \
                   ->> 'todo_id' = ? ORDER BY n DESC LIMIT ?";
        self.all(sql, params![todo_id.as_str(), sql_count(limit)], |row| {
            json_at(row, 0)
        })
    }
}

impl Tx<'_> {
    /// Brings the index up to date with a todo that was just stored.
    pub(crate) fn index_todo(&self, todo_id: &str) -> Result<()> {
        if self.place_in_lane(&todo_id.into())? {
            let waiters = self.all(
                "SELECT waiter FROM todo_waiters WHERE awaited = ?",
                [todo_id],
                |row| id_at(row, 0),
            )?;
            waiters
                .iter()
                .try_for_each(|waiter| self.place_in_lane(waiter).map(drop))?;
        }
        Ok(())
    }

    /// Indexes every todo, for a store of an earlier format.
    pub(crate) fn index_all_todos(&self) -> Result<()> {
        self.every_live::<Todo>()?
            .iter()
            .try_for_each(|todo| self.place_in_lane(&todo.todo_id).map(drop))
    }

    /// Says whether the todo has just ended, or become unfinished.
    fn place_in_lane(&self, todo_id: &TodoId) -> Result<bool> {
        let sql = "SELECT n, body FROM records WHERE kind = 'todo' AND id = ?";
        let Some((n, todo)) = self.one(sql, [todo_id.as_str()], |row| {
            Ok((row.get::<_, i64>(0)?, json_at::<Todo>(row, 1)?))
        })?
        else {
            return Ok(false);
        };
        let was_live = self.run("DELETE FROM todo_lanes WHERE record = ?", [n])? > 0;
        if todo.is_live() {
            let mut is_waiting = false;
            for awaited in &todo.after {
                self.run(
                    "INSERT OR IGNORE INTO todo_waiters VALUES (?, ?)",
                    [awaited.as_str(), todo_id],
                )?;
                is_waiting = is_waiting || self.is_unfinished(awaited)?;
            }
            self.run(
                "INSERT INTO todo_lanes VALUES (?, ?, ?, ?)",
                params![
                    todo.goal_id.as_str(),
                    todo.lane(is_waiting),
                    todo.priority as i64,
                    n
                ],
            )?;
        }
        Ok(was_live != todo.is_live())
    }
}

#[cfg(test)]
mod tests {
    use loopx_kernel::todo::{Priority, TodoStatus, Validation, ValidationKind};
    use proptest::prelude::*;

    use super::*;

    /// One version of one of forty todos. It waits only for todos with lower numbers.
    fn any_todo() -> impl Strategy<Value = Todo> {
        use TodoStatus::{Done, Draft, Open, Review};
        let status = prop::sample::select(vec![Open, Open, Open, Open, Done, Done, Draft, Review]);
        let priority = prop::sample::select(vec![Priority::P0, Priority::P2]);
        let traits = (
            0..40_usize,
            status,
            priority,
            prop::collection::vec(0..200_usize, 0..4),
            prop::bool::weighted(0.8),
        );
        traits.prop_map(|(n, status, priority, after, is_checked)| Todo {
            todo_id: format!("todo-{n}").into(),
            goal_id: "g".into(),
            status,
            priority,
            after: after
                .iter()
                .filter(|other| **other < n)
                .map(|other| format!("todo-{other}").into())
                .collect(),
            validation: is_checked.then_some(Validation {
                kind: ValidationKind::ReviewPacket,
                check: None,
            }),
            ..Todo::default()
        })
    }

    proptest! {
        #![proptest_config(ProptestConfig::with_cases(64))]

        #[test]
        fn the_front_starts_as_the_whole_board_does(writes in prop::collection::vec(any_todo(), 0..150)) {
            let (store, goal, now) = (Store::in_memory().unwrap(), &"g".into(), Time::default());
            store.write(|tx| writes.iter().try_for_each(|todo| tx.put(todo))).unwrap();
            let (whole, front) = (store.board(goal, now).unwrap(), store.front(goal, now, None).unwrap());
            let next = |board: &Board| Vec::from_iter(board.frontier(None, &[]).into_iter().take(FRONT_LENGTH).cloned());
            prop_assert_eq!(next(&front), next(&whole));
            let omitted: usize = front.omitted.iter().map(|(_, count)| count).sum();
            prop_assert_eq!(front.todos.len() + omitted, whole.todos.len());
        }
    }
}
