//! Reads the turns that have run.

use std::fs::File;
use std::io::{ErrorKind, Read, Seek, SeekFrom};

use loopx_api::{
    ListTurns, ShowTurn, ShowTurnLog, TurnDetail, TurnList, TurnLog, TurnRecord, TurnReport,
};
use loopx_kernel::record::Record;
use loopx_kernel::result_event::ResultEvent;
use loopx_kernel::safety::hide_credentials;
use loopx_kernel::turn::Turn;
use loopx_kernel::{Error, GoalId, Result, TurnId};
use loopx_store::files::Lock;

use super::progress::{CHECK_LOG, EXECUTOR_LOG, TurnProgress};
use crate::context::RequestContext;
use crate::goals::Goals;
use crate::storage::Storage;

/// Lists and shows turns.
pub struct TurnHistory<'a> {
    pub(crate) context: &'a RequestContext<'a>,
    pub(crate) storage: &'a Storage<'a>,
    pub(crate) goals: &'a Goals<'a>,
}

handles!(TurnHistory: ListTurns => list, ShowTurn => show, ShowTurnLog => log);

impl TurnHistory<'_> {
    fn list(&self, ListTurns { goal_id, limit }: ListTurns) -> Result<TurnList> {
        let turns =
            self.storage
                .store()?
                .newest(&self.goals.goal(goal_id.as_ref())?.id, 0, limit)?;
        Ok(TurnList {
            turns: turns.iter().map(TurnReport::without_recovery).collect(),
        })
    }

    fn show(&self, request: ShowTurn) -> Result<TurnDetail> {
        self.turn_detail(self.turn(request.goal_id.as_ref(), &request.turn_id)?)
    }

    fn log(&self, request: ShowTurnLog) -> Result<TurnLog> {
        let file = |name| self.context.local().turn_file(&request.turn_id, name);
        // The turn is read before its logs, so that those are whole if it has ended.
        let turn = self.turn(request.goal_id.as_ref(), &request.turn_id)?;
        let is_running =
            turn.is_live() && (turn.awaits_submission() || Lock::is_held(&file("lock")));
        let read = |name, offset| -> Result<(String, u64)> {
            let (path, mut bytes) = (file(name), Vec::new());
            match File::open(&path).and_then(|mut log| {
                log.seek(SeekFrom::Start(offset))
                    .and_then(|_| log.read_to_end(&mut bytes))
            }) {
                Err(cause) if cause.kind() != ErrorKind::NotFound => {
                    return Err(Error::io("read", &path, cause));
                }
                // A line that is still being written may end inside a character or a credential.
                _ if is_running => bytes.truncate(
                    bytes
                        .iter()
                        .rposition(|byte| b"\r\n".contains(byte))
                        .map_or(0, |end| end + 1),
                ),
                _ => {}
            }
            Ok((
                hide_credentials(&String::from_utf8_lossy(&bytes)),
                offset + bytes.len() as u64,
            ))
        };
        let ((executor, executor_end), (check, check_end)) = (
            read(EXECUTOR_LOG, request.offsets.0)?,
            read(CHECK_LOG, request.offsets.1)?,
        );

        Ok(TurnLog {
            turn: TurnReport::without_recovery(&turn),
            executor,
            check,
            is_running,
            offsets: request.offsets,
            next_offsets: (executor_end, check_end),
        })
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
