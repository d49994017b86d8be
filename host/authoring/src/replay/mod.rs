//! `pack replay`: journaled calls, run again on the state as it was then. Nothing is written, and
//! no provider runs.

mod arguments;
mod rerun;

use std::rc::Rc;
use std::sync::Arc;

use loopx_api::{ChangedCall, Finding, MAX_REPLAY_FINDINGS, Replay, ReplayCalls, SkippedCall};
use loopx_control::Services;
use loopx_control::packs::Pack;
use loopx_control::packs::record::{CallRecord, JOURNAL_KIND};
use loopx_kernel::journal::JournalEntry;
use loopx_kernel::names::not_found;
use loopx_kernel::{Code, Error, GoalId, Result, digest};
use loopx_registry::RegistryFile;
use loopx_store::JournalQuery;
use serde::Deserialize;
use serde_json::{Value, json};

use self::rerun::{Outcome, Replayer};
use super::difference::{self, Match};

const PAGE: usize = 256;

fn list<T>(findings: &mut Vec<Finding<T>>, entry: &JournalEntry, what: T) {
    if findings.len() < MAX_REPLAY_FINDINGS {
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

/// Carries out `pack replay`.
pub fn replay(services: &Services<'_>, request: ReplayCalls) -> Result<Replay> {
    let Services {
        context,
        storage,
        goals,
        components,
        ..
    } = *services;
    storage.require_registry()?;
    let goal_id = request
        .goal_id
        .as_ref()
        .map(|id| goals.goal(Some(id)))
        .transpose()?
        .map(|goal| goal.id);
    let component = request
        .with
        .as_deref()
        .map(|path| components.open_component(path))
        .transpose()?;
    let registry = request
        .with_registry
        .as_ref()
        .map(|path| services.registry.read_other(path))
        .transpose()?;
    let named = request.name.as_ref().map(|name| name.replace('-', "_"));
    let pack = component
        .as_ref()
        .map(|pack| pack.name().to_owned())
        .or(named.clone());
    if let Some(named) = named.filter(|named| Some(named) != pack.as_ref()) {
        let message = format!("the component is not pack `{named}`");
        let hint = "Leave out the pack's name.";
        return Err(Error::invalid(message, hint));
    }
    let store = storage.store()?;
    let _snapshot = store.snapshot()?;
    let (mut replayer, mut replay, mut before) =
        (Replayer::new(services, store), Replay::default(), None);
    let is_wanted = |entry: &&JournalEntry| {
        let may_see =
            |id: &GoalId| context.actor().agent_id().is_none() || goals.goal(Some(id)).is_ok();
        pack.as_ref()
            .is_none_or(|pack| entry.detail["pack"] == **pack)
            && (goal_id.is_none() || entry.goal_id == goal_id)
            && entry.goal_id.as_ref().is_none_or(may_see)
    };
    let most = request.limit.unwrap_or(usize::MAX);
    while replay.total < most {
        let query = JournalQuery {
            goal_id: goal_id.as_ref(),
            kind: Some(JOURNAL_KIND),
            before,
            limit: PAGE,
        };
        let page = store.journal(query)?;
        let Some(oldest) = page.last() else { break };
        before = Some(oldest.seq);
        for entry in page.iter().filter(is_wanted).take(most - replay.total) {
            let compared = replayer.compare(entry, component.as_ref(), registry.as_ref());
            count(&mut replay, entry, compared);
        }
    }
    let known = services.registry.pack_names()?;
    match pack.filter(|pack| replay.total == 0 && !known.contains(pack)) {
        Some(unknown) => Err(not_found("pack", &unknown, known)),
        None => Ok(replay),
    }
}

fn count(replay: &mut Replay, entry: &JournalEntry, compared: Result<Option<ChangedCall>>) {
    replay.total += 1;
    match compared {
        Ok(None) => replay.identical += 1,
        Ok(Some(change)) => {
            replay.changed += 1;
            list(&mut replay.changes, entry, change);
        }
        Err(error) => {
            replay.not_replayable += 1;
            let reason = error.message;
            list(&mut replay.skips, entry, SkippedCall { reason });
        }
    }
}

fn verdict(denial: Option<Code>) -> Value {
    denial.map_or("admitted".into(), |code| json!(code))
}

impl Replayer<'_> {
    /// None if the call comes out as it did. An error says why it cannot be replayed.
    fn compare(
        &mut self,
        entry: &JournalEntry,
        component: Option<&Arc<Pack>>,
        registry: Option<&Rc<RegistryFile>>,
    ) -> Result<Option<ChangedCall>> {
        let record = CallRecord::deserialize(&entry.detail)
            .map_err(|_| rerun::not_replayable("its record cannot be read"))?;
        let goal_id = entry.goal_id.as_ref();
        self.check_files(&record)?;
        let original = self.component_of(&record);
        let pinned = match (component, registry) {
            (None, Some(registry)) => self.pinned_instead(registry, &record)?,
            _ => None,
        };
        let pack = match component.or(pinned.as_ref()).or(original.as_ref()) {
            Some(pack) => pack.clone(),
            None => self.fallback_component(&record.pack)?,
        };
        let now = self.run(&pack, &record, goal_id, registry)?;
        // Compare only the policy's verdict, not a later refusal by a provider or the store.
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
            return Err(rerun::not_replayable(
                "the files that it looked for are not those that it found then",
            ));
        }
        let proposals = record
            .proposals
            .as_ref()
            .or(then.as_ref().map(|then| &then.proposals));
        let proposals = proposals.map_or("(not kept)".into(), |proposals| json!(proposals));
        let mut before = json!({"verdict": was, "proposals": proposals});
        let mut after = json!({"verdict": is, "proposals": now.proposals});
        if !same_reply(&now) && now.body.is_some() {
            let old = then.filter(same_reply).map(|then| then.reply());
            let new = now.reply();
            (before["reply"], after["reply"]) = match old.filter(|old| *old != new) {
                Some(old) => (old, new),
                None => ("(the bytes of then)".into(), "(other bytes)".into()),
            };
        }
        let differences = difference::between(&before, &after, Match::Exact);
        Ok(Some(ChangedCall {
            differences,
            error: now.denial.map(|denial| denial.message),
        }))
    }
}
