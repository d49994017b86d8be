//! Todos as they are listed: each with its column, and what holds it up.

use loopx_api::{BoardItem, ListTodos, TodoList, ValidationMap};
use loopx_kernel::Result;
use loopx_kernel::safety::clip;
use loopx_kernel::todo::{Board, Column, Todo, UnmetPrerequisite};

use crate::goals::Goals;
use crate::storage::Storage;
use crate::texts::whole_text;
use crate::turns::prerequisites::Prerequisites;

/// How many ended todos a list without a filter has.
const ENDED_LISTED: usize = 20;

pub(crate) fn board_item(board: &Board, todo: &Todo, unmet: &[UnmetPrerequisite]) -> BoardItem {
    let blocker = board.blocker(todo, None, unmet);
    let column = blocker
        .as_ref()
        .map_or(Column::Runnable, |blocker| blocker.column);
    let reason = blocker
        .filter(|_| column != Column::Done)
        .map(|blocker| blocker.refusal.message);
    BoardItem {
        todo_id: todo.todo_id.clone(),
        text: todo.text.clone(),
        priority: todo.priority,
        status: todo.status,
        column,
        reason: reason.map(|reason| {
            let without_id = reason.strip_prefix(todo.todo_id.as_str());
            clip(without_id.unwrap_or(&reason).trim_start(), 300)
        }),
        claim: todo.claim.clone().filter(|_| column != Column::Done),
        pack: todo.pack.clone(),
        after: todo.after.clone(),
        handle: todo.handle.clone(),
        successor: todo.successor.clone(),
        validation_status: todo.effective_validation_status(),
        evidence_files: todo.evidence_files.clone(),
    }
}

/// Lists todos.
pub struct Boards<'a> {
    pub(crate) storage: &'a Storage<'a>,
    pub(crate) goals: &'a Goals<'a>,
    pub(crate) prerequisites: &'a Prerequisites<'a>,
}

handles!(Boards: ListTodos => list);

impl Boards<'_> {
    fn list(&self, request: ListTodos) -> Result<TodoList> {
        let board = self
            .storage
            .board(&self.goals.goal(request.goal_id.as_ref())?.id)?;
        if request.validation {
            return Ok(TodoList::Validation(ValidationMap::of(&board.todos)));
        }
        let ListTodos {
            search,
            status,
            agent,
            priority,
            limit,
            offset,
            ended,
            titles_only,
            ..
        } = request;
        let is_filtered =
            search.is_some() || !status.is_empty() || agent.is_some() || priority.is_some();
        let store = self.storage.store()?;
        let ended = store.ended::<Todo>(
            &board.goal_id,
            ended.unwrap_or(if is_filtered {
                usize::MAX
            } else {
                ENDED_LISTED
            }),
        )?;
        let words: Vec<String> = search
            .iter()
            .flat_map(|it| it.split_whitespace())
            .map(str::to_lowercase)
            .collect();
        let mut found = Vec::new();
        for todo in board.todos.iter().chain(&ended) {
            let text = if words.is_empty() {
                String::new()
            } else if titles_only {
                todo.text.to_lowercase()
            } else {
                whole_text(store, todo)?.to_lowercase()
            };
            if (status.is_empty() || status.contains(&todo.status))
                && priority.is_none_or(|wanted| todo.priority == wanted)
                && agent.as_ref().is_none_or(|id| {
                    todo.claim
                        .as_ref()
                        .is_some_and(|claim| claim.agent_id == *id)
                })
                && words.iter().all(|word| text.contains(word))
            {
                found.push(todo);
            }
        }
        let (total, unmet) = (found.len(), self.prerequisites.unmet(&board)?);
        let page = found
            .into_iter()
            .skip(offset)
            .take(limit.map_or(usize::MAX, usize::from));
        let todos: Vec<_> = page.map(|todo| board_item(&board, todo, &unmet)).collect();
        Ok(TodoList::Board {
            next_offset: Some(offset.saturating_add(todos.len())).filter(|next| *next < total),
            todos,
            total,
        })
    }

    /// The unfinished todos by priority; then up to `ended` of the others, the last to end first.
    pub(super) fn board_items(
        &self,
        board: &Board,
        ended: usize,
        unmet: &[UnmetPrerequisite],
    ) -> Result<Vec<BoardItem>> {
        let ended = self.storage.store()?.ended::<Todo>(&board.goal_id, ended)?;
        Ok(board
            .todos
            .iter()
            .chain(&ended)
            .map(|todo| board_item(board, todo, unmet))
            .collect())
    }
}
