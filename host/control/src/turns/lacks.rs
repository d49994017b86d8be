//! What todos need from the registry and the machine, so that the board offers only work that can start.

use std::collections::BTreeMap;

use loopx_kernel::todo::{Board, Check, Lack, Todo};
use loopx_kernel::{Code, Error, Result, policy};

use crate::Project;

impl Project {
    pub(crate) fn lacks(&self, board: &Board) -> Result<Vec<Lack>> {
        let required: Vec<&String> = board.todos.iter().flat_map(|todo| &todo.requires).collect();
        let offered = self.capabilities(&required)?;
        let (mut validators, mut packs) = (BTreeMap::new(), BTreeMap::new());
        let mut check = |todo: &Todo| {
            if let Some(Check::Validator(name)) = todo.check() {
                validators.entry(name.clone()).or_insert_with(|| self.ready_validator(name).map(drop)).clone()?;
            }
            if let Some(name) = &todo.pack {
                packs.entry(name.clone()).or_insert_with(|| self.check_may_work(name, &board.goal_id)).clone()?;
            }
            let Some(needed) = todo.requires.iter().find(|needed| !offered.contains(needed)) else { return Ok(()) };
            Err(Error::new(
                Code::CapabilityNotReady,
                format!("{} requires `{needed}`, which nothing ready offers", todo.todo_id),
                "List it under a provider's or an executor's `capabilities`; `loopx provider list` shows what each lacks.",
            ))
        };
        let lack = |todo: &Todo| check(todo).err().map(|refusal| Lack { todo_id: todo.todo_id.clone(), refusal });
        Ok(board.todos.iter().filter_map(lack).collect())
    }

    pub(super) fn check_may_work(&self, pack: &str, goal_id: &str) -> Result<()> {
        policy::check_may_work(&self.registry()?.authority(pack, Some(goal_id)), &self.pack(pack)?.manifest)
    }
}
