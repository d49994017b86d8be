//! Reads the journal, as far as the caller may see it.

use loopx_api::{LogReply, ShowLog};
use loopx_kernel::Result;
use loopx_kernel::journal::JournalEntry;
use loopx_store::JournalQuery;
use serde_json::Value;

use crate::context::RequestContext;
use crate::goals::Goals;
use crate::registry::source::RegistrySource;
use crate::storage::Storage;

const JOURNAL_PAGE: usize = 100;

/// Carries out `log`.
pub struct Journal<'a> {
    pub(crate) context: &'a RequestContext<'a>,
    pub(crate) registry: &'a RegistrySource<'a>,
    pub(crate) storage: &'a Storage<'a>,
    pub(crate) goals: &'a Goals<'a>,
}

handles!(Journal: ShowLog => show);

impl Journal<'_> {
    fn show(&self, request: ShowLog) -> Result<LogReply> {
        let ShowLog {
            goal_id,
            kind,
            limit,
            before,
            detail,
            results,
        } = request;
        if results {
            let mut results = self
                .storage
                .store()?
                .ended(&self.goals.goal(goal_id.as_ref())?.id, limit)?;
            results.reverse();
            return Ok(LogReply::Results { results });
        }
        let query = JournalQuery {
            goal_id: goal_id.as_ref(),
            kind: kind.as_deref(),
            before,
            limit,
        };
        let mut entries = self.visible_entries(query)?;
        entries.reverse();
        if !detail {
            entries
                .iter_mut()
                .for_each(|entry| entry.detail = Value::Null);
        }
        Ok(LogReply::Entries {
            entries,
            detailed: detail,
        })
    }
    /// Newest first. A change that was made to the registry by hand is journaled before it is read.
    fn visible_entries(&self, query: JournalQuery<'_>) -> Result<Vec<JournalEntry>> {
        query
            .goal_id
            .map(|id| self.goals.goal(Some(id)))
            .transpose()?;
        if let Err(error) = self.storage.journal_manual_edit() {
            self.context.warn(format!(
                "the registry's last change is not in the journal: {error}"
            ));
        }
        let (store, actor) = (self.storage.store()?, self.context.actor());
        if actor.agent_id().is_none() || query.goal_id.is_some() {
            return store.journal(query);
        }
        let registry = self.registry.current()?;
        let is_visible = |entry: &JournalEntry| {
            entry
                .goal_id
                .as_ref()
                .is_none_or(|id| registry.is_visible_to(id, actor.agent_id()))
        };
        let (mut entries, mut before) = (Vec::new(), query.before);
        while entries.len() < query.limit {
            let page = store.journal(JournalQuery {
                before,
                limit: query.limit.max(JOURNAL_PAGE),
                ..query
            })?;
            let Some(last) = page.last() else { break };
            before = Some(last.seq);
            entries.extend(page.into_iter().filter(is_visible));
        }
        entries.truncate(query.limit);
        Ok(entries)
    }
}
