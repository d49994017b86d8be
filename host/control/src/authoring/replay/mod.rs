//! `pack replay`: journaled calls, run again on the state as it was then. Nothing is written, and no provider runs.

mod arguments;
mod rerun;

use std::path::PathBuf;
use std::rc::Rc;
use std::sync::Arc;

use loopx_kernel::names::not_found;
use loopx_kernel::{Code, Error, Result, Time, digest};
use loopx_store::Entry;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use self::rerun::{Outcome, Rerunner};
use super::difference::{self, Difference, Match};
use crate::packs::Pack;
use crate::packs::record::{CallRecord, JOURNAL_KIND};
use crate::registry_file::RegistryFile;
use crate::{JournalQuery, Location, Project};

const PAGE: usize = 256;
/// Further calls are only counted.
pub const MAX_LISTED: usize = 100;

#[derive(Clone, Debug, Default)]
pub struct ReplayRequest {
    pub pack: Option<String>,
    pub goal_id: Option<String>,
    pub component: Option<PathBuf>,
    pub registry: Option<PathBuf>,
    pub limit: Option<usize>,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Replay {
    pub total: usize,
    pub identical: usize,
    pub changed: usize,
    pub not_replayable: usize,
    /// The newest of the calls that changed, oldest first.
    pub changes: Vec<Finding<Change>>,
    pub skips: Vec<Finding<Skip>>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Finding<T> {
    /// Its place in the journal.
    pub seq: i64,
    pub recorded_at: Time,
    pub goal_id: Option<String>,
    pub call: String,
    #[serde(flatten)]
    pub what: T,
}

#[derive(Clone, Debug, Serialize)]
pub struct Change {
    /// In `verdict` (`admitted` or an error code), `proposals` and `reply`.
    pub differences: Vec<Difference>,
    /// Why it would be refused.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Skip {
    pub reason: String,
}

fn list<T>(findings: &mut Vec<Finding<T>>, entry: &Entry, what: T) {
    if findings.len() < MAX_LISTED {
        let call = entry.summary.split(':').next().unwrap_or_default().into();
        findings.insert(
            0,
            Finding {
                seq: entry.seq,
                recorded_at: entry.recorded_at,
                goal_id: entry.goal_id.clone(),
                call,
                what,
            },
        );
    }
}

impl Project {
    pub fn replay(&self, request: &ReplayRequest) -> Result<Replay> {
        self.require_registry()?;
        let goal_id = request
            .goal_id
            .as_deref()
            .map(|id| self.goal(Some(id)))
            .transpose()?
            .map(|goal| goal.id);
        let component = request
            .component
            .as_deref()
            .map(|path| self.open_component(path))
            .transpose()?;
        let registry = request
            .registry
            .as_ref()
            .map(|path| self.other_registry(path.clone()))
            .transpose()?;
        let named = request.pack.as_ref().map(|name| name.replace('-', "_"));
        let pack = component
            .as_ref()
            .map(|pack| pack.name().to_owned())
            .or(named.clone());
        if let Some(named) = named.filter(|named| Some(named) != pack.as_ref()) {
            return Err(Error::invalid(
                format!("the component is not pack `{named}`"),
                "Leave out the pack's name.",
            ));
        }
        let store = self.store()?;
        let _snapshot = store.snapshot()?;
        let (mut rerunner, mut replay, mut before) =
            (Rerunner::new(self, store), Replay::default(), None);
        let is_wanted = |entry: &&Entry| {
            let may_see =
                |id: &str| self.actor().agent_id().is_none() || self.goal(Some(id)).is_ok();
            pack.as_ref()
                .is_none_or(|pack| entry.detail["pack"] == **pack)
                && (goal_id.is_none() || entry.goal_id == goal_id)
                && entry.goal_id.as_deref().is_none_or(may_see)
        };
        let most = request.limit.unwrap_or(usize::MAX);
        while replay.total < most {
            let query = JournalQuery {
                goal_id: goal_id.as_deref(),
                kind: Some(JOURNAL_KIND),
                before,
                limit: PAGE,
            };
            let page = store.journal(query)?;
            let Some(oldest) = page.last() else { break };
            before = Some(oldest.seq);
            for entry in page.iter().filter(is_wanted).take(most - replay.total) {
                replay.count(
                    entry,
                    rerunner.compare(entry, component.as_ref(), registry.as_ref()),
                );
            }
        }
        match pack.filter(|_| replay.total == 0) {
            Some(pack) if !self.pack_names()?.contains(&pack) => {
                Err(not_found("pack", &pack, self.pack_names()?))
            }
            _ => Ok(replay),
        }
    }

    /// Read as this project's, so that its pins resolve and its errors name it.
    fn other_registry(&self, path: PathBuf) -> Result<Rc<RegistryFile>> {
        let missing = Error::new(
            Code::NotFound,
            format!("there is no file {}", path.display()),
            "Check the path.",
        );
        let other = Self::new(
            self.host.clone(),
            Location {
                registry: path,
                ..self.location.clone()
            },
            self.actor(),
        );
        Some(other.registry()?)
            .filter(|registry| registry.exists())
            .ok_or(missing)
    }
}

impl Replay {
    fn count(&mut self, entry: &Entry, compared: Result<Option<Change>>) {
        self.total += 1;
        match compared {
            Ok(None) => self.identical += 1,
            Ok(Some(change)) => {
                self.changed += 1;
                list(&mut self.changes, entry, change);
            }
            Err(error) => {
                self.not_replayable += 1;
                list(
                    &mut self.skips,
                    entry,
                    Skip {
                        reason: error.message,
                    },
                );
            }
        }
    }
}

fn verdict(denial: Option<Code>) -> Value {
    denial.map_or("admitted".into(), |code| json!(code))
}

impl Rerunner<'_> {
    /// None if the call comes out as it did. An error says why it cannot be replayed.
    fn compare(
        &mut self,
        entry: &Entry,
        component: Option<&Arc<Pack>>,
        registry: Option<&Rc<RegistryFile>>,
    ) -> Result<Option<Change>> {
        let record = CallRecord::deserialize(&entry.detail)
            .map_err(|_| rerun::cannot("its record cannot be read"))?;
        let goal_id = entry.goal_id.as_deref();
        self.check_files(&record)?;
        let original = self.component_of(&record);
        let pinned = match (component, registry) {
            (None, Some(registry)) => self.pinned_instead(registry, &record)?,
            _ => None,
        };
        let pack = match component.or(pinned.as_ref()).or(original.as_ref()) {
            Some(pack) => pack.clone(),
            None => self.stand_in(&record.pack)?,
        };
        let now = self.run(&pack, &record, goal_id, registry)?;
        // What a provider or the store refused after the policy had admitted it is not the policy's verdict.
        let was = verdict(record.denial.filter(|_| !record.judged.admitted));
        let is = verdict(now.denial.as_ref().map(|denial| denial.code));
        let same_reply = |outcome: &Outcome| {
            outcome.body.as_ref().map(digest::of_bytes).as_ref() == Some(&record.body_digest)
        };
        if was == is
            && same_reply(&now)
            && digest::of_json(&now.proposals) == record.proposals_digest
        {
            return Ok(None);
        }

        // The journal has only a digest of the reply, and of the file names that the pack was told.
        let then = original
            .map(|pack| self.run(&pack, &record, goal_id, None))
            .transpose()?;
        if then
            .as_ref()
            .unwrap_or(&now)
            .lookups
            .as_ref()
            .is_some_and(|lookups| *lookups != record.lookups)
        {
            return Err(rerun::cannot(
                "the files that it looked for are not those that it found then",
            ));
        }
        let proposals = record
            .proposals
            .as_ref()
            .or(then.as_ref().map(|then| &then.proposals));
        let proposals = proposals.map_or("(not kept)".into(), |proposals| json!(proposals));
        let (mut before, mut after) = (
            json!({"verdict": was, "proposals": proposals}),
            json!({"verdict": is, "proposals": now.proposals}),
        );
        if !same_reply(&now) && now.body.is_some() {
            let (old, new) = (
                then.filter(same_reply).map(|then| then.reply()),
                now.reply(),
            );
            (before["reply"], after["reply"]) = match old.filter(|old| *old != new) {
                Some(old) => (old, new),
                None => ("(the bytes of then)".into(), "(other bytes)".into()),
            };
        }
        let differences = difference::between(&before, &after, Match::Exact);
        Ok(Some(Change {
            differences,
            error: now.denial.map(|denial| denial.message),
        }))
    }
}
