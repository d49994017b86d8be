//! Reads the turns that have run.

use loopx_api::{ListTurns, ShowTurn, TurnDetail, TurnList, TurnRecord, TurnReport};
use loopx_kernel::result_event::ResultEvent;
use loopx_kernel::turn::Turn;
use loopx_kernel::{GoalId, Result, TurnId};

use super::progress::TurnProgress;
use crate::goals::Goals;
use crate::storage::Storage;

/// Lists and shows turns.
pub struct TurnHistory<'a> {
    pub(crate) storage: &'a Storage<'a>,
    pub(crate) goals: &'a Goals<'a>,
}

handles!(TurnHistory: ListTurns => list, ShowTurn => show);

impl TurnHistory<'_> {
    fn list(&self, ListTurns { goal_id, limit }: ListTurns) -> Result<TurnList> {
        let turns =
            self.storage
                .store()?
                .newest(&self.goals.goal(goal_id.as_ref())?.id, 0, limit)?;
        let report = |turn| TurnReport {
            recovery: None,
            ..TurnReport::of(turn, false)
        };
        Ok(TurnList {
            turns: turns.iter().map(report).collect(),
        })
    }

    fn show(&self, request: ShowTurn) -> Result<TurnDetail> {
        self.turn_detail(self.turn(request.goal_id.as_ref(), &request.turn_id)?)
    }

    /// A turn of a goal that the caller may act on.
    pub fn turn(&self, goal_id: Option<&GoalId>, turn_id: &TurnId) -> Result<Turn> {
        let turn = self.storage.store()?.get(turn_id)?;
        self.goals.goal_of(&turn, goal_id).map(|_| turn)
    }

    /// The turn, with the result events that it wrote back.
    pub fn turn_detail(&self, record: Turn) -> Result<TurnDetail> {
        let store = self.storage.store()?;
        let since = store
            .find::<TurnProgress>(&record.turn_id)?
            .unwrap_or_default()
            .version;
        let mut results = store.live_since::<ResultEvent>(&record.goal_id, since)?;
        results.retain(|event| event.turn_id.as_ref() == Some(&record.turn_id));
        Ok(TurnDetail {
            turn: TurnRecord {
                finished: record.finished_at.is_some(),
                record,
            },
            results,
        })
    }
}
