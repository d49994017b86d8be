//! From a pack's replies to committed changes: judging, retrying on a changed state, and the
//! rounds in which provider calls become observations.

use std::rc::Rc;

use loopx_kernel::pack::context::Observation;
use loopx_kernel::pack::limits::Limit;
use loopx_kernel::pack::proposal::{Effect, TodoMove};
use loopx_kernel::policy::{self, Admitted, Change};
use loopx_kernel::safety::{self, MAX_PROSE};
use loopx_kernel::{Code, Error, Result};
use loopx_store::files::Lock;
use loopx_store::{Applied, LedgerName, Tx, ledger_file};

use super::facts::ExternalFacts;
use super::invocation::{Invocation, PackReply, Target};
use super::reads::State;
use super::trace;
use crate::crash;

const MAX_ATTEMPTS: usize = 8;

/// A hook that runs in the transaction that stores a reply. Its error rolls everything back.
pub(crate) type CommitHook<'a> = &'a mut dyn FnMut(&Tx<'_>, &PackReply, &Applied) -> Result<()>;

impl Invocation<'_> {
    /// Runs the rounds, and gives the last reply without committing it.
    pub fn settle(&mut self) -> Result<&PackReply> {
        let reply = self.retrying(|this| this.last_reply())?;
        Ok(self.pending_reply.insert(reply))
    }

    /// Commits the last reply and runs `hook` in the same transaction. If what the pack read has
    /// changed, it is asked again.
    pub fn commit(&mut self, hook: CommitHook<'_>) -> Result<PackReply> {
        self.retrying(|this| {
            let Some(reply) = this.last_reply()? else {
                return Ok(None);
            };
            Ok(this.try_commit(&reply, hook)?.map(|_| reply))
        })
    }

    fn retrying(
        &mut self,
        mut attempt: impl FnMut(&mut Self) -> Result<Option<PackReply>>,
    ) -> Result<PackReply> {
        // Callers who lost a race retry one at a time, so that each gets through.
        let mut retry_guard = None;
        for _ in 0..MAX_ATTEMPTS {
            if let Some(reply) = attempt(self)? {
                return Ok(reply);
            }
            if retry_guard.is_none() {
                retry_guard = Some(Lock::wait(&self.retry_lock())?);
            }
        }
        let message = format!(
            "what pack `{}` reads changed under it {MAX_ATTEMPTS} times in a row",
            self.pack.name()
        );
        let hint = "Run the command again.";
        Err(Error::new(Code::Conflict, message, hint))
    }

    fn retry_lock(&self) -> std::path::PathBuf {
        self.runner.context.local().lock(&format!(
            "retry-{}-{}",
            self.goal_id.as_deref().unwrap_or_default(),
            self.pack.name()
        ))
    }

    /// Runs the provider rounds and returns the final reply. None if the state changed meanwhile.
    fn last_reply(&mut self) -> Result<Option<PackReply>> {
        if let Some(held) = self.pending_reply.take() {
            return Ok(Some(held));
        }
        for round in 1.. {
            let reply = self.ask()?;
            if !reply.calls_providers() || self.target != Target::Store {
                return Ok(Some(reply));
            }
            let authority = self.proposer(&reply.registry).authority();
            let limits = authority.entry.limits;
            if round > limits.rounds {
                return Err(
                    authority.qualify_limit_hint(limits.overrun(self.pack.name(), Limit::Rounds))
                );
            }
            let Some(changes) = self.try_commit(&reply, &mut |_, _, _| Ok(()))? else {
                break;
            };
            crash::point("intents_stored")?;
            for change in &changes {
                let observation = self.runner.dispatcher.perform(change, &mut self.files)?;
                if let Some(Observation {
                    operation,
                    key,
                    provider,
                    error: Some(why),
                    ..
                }) = &observation
                {
                    self.runner.context.warn(format!(
                        "the {operation} `{key}` through `{provider}` failed: {why}"
                    ));
                }
                self.observations.extend(observation);
            }
        }
        Ok(None)
    }

    /// The admitted changes, or none if the reply is stale. A denial is journaled.
    fn try_commit(
        &mut self,
        reply: &PackReply,
        hook: CommitHook<'_>,
    ) -> Result<Option<Vec<Change>>> {
        let committed = self.judge_and_store(reply, hook);
        if trace::is_on() {
            self.trace_verdicts(reply, &committed);
        }
        if let (Err(denial), Target::Store | Target::File(_)) = (&committed, &self.target)
            && reply.changes_anything()
            && reply.registry.exists()
        {
            // The caller must learn of the denial even if the journal cannot.
            self.call_record(reply)
                .and_then(|record| {
                    self.runner
                        .storage
                        .write(|tx| self.journal(tx, record, Some(denial)))
                })
                .ok();
        }
        self.files.handles.truncate(reply.given_files);
        let Some((changes, applied)) = committed? else {
            return Ok(None);
        };
        self.applied.extend(applied);
        let secrets = &self.runner.registry.credentials().secrets;
        self.suggestions.extend(reply.proposals.iter().filter_map(
            |proposal| match &proposal.effect {
                Effect::Suggest(text) => Some(safety::scrub(&secrets.redact(text), MAX_PROSE)),
                _ => None,
            },
        ));
        Ok(Some(changes))
    }

    fn trace_verdicts<T>(&self, reply: &PackReply, committed: &Result<Option<T>>) {
        let for_all = |answer: &str| vec![answer.to_owned(); reply.proposals.len()];
        let answers = match (committed, &self.target) {
            (Ok(None), _) => for_all("not judged, as what the pack read has changed"),
            (Ok(_), Target::Nowhere) => for_all("dropped, as the call names no goal"),
            (Ok(_), Target::DryRun) => for_all("would be admitted"),
            (Ok(_), Target::Store | Target::File(_)) => for_all("admitted"),
            (Err(_), _) => {
                let answer = |verdict: Result<()>| match verdict {
                    Ok(()) => "allowed, but not stored, as the reply was refused".into(),
                    Err(denial) => format!("denied ({}): {denial}", denial.code),
                };
                self.verdicts(reply).map_or_else(
                    |error| for_all(&format!("not judged: {error}")),
                    |verdicts| verdicts.into_iter().map(answer).collect(),
                )
            }
        };
        let secrets = &self.runner.registry.credentials().secrets;
        trace::proposals(secrets, &reply.proposals, answers.into_iter());
    }

    fn judge_and_store(
        &self,
        reply: &PackReply,
        hook: CommitHook<'_>,
    ) -> Result<Option<(Vec<Change>, Applied)>> {
        if self.target == Target::Nowhere || (!reply.changes_anything() && self.turn.is_none()) {
            return Ok(Some(Default::default()));
        }
        let proposer = self.proposer(&reply.registry);
        self.check_authority(reply)?;
        self.check_completions(reply)?;
        if self.proposes_a_secret(reply) {
            let message = format!(
                "pack `{}` proposed to store a declared credential",
                self.pack.name()
            );
            let hint = "Remove it from what the pack reads.";
            return Err(Error::new(Code::NotPublicSafe, message, hint));
        }
        let outside = self
            .external_facts(reply)
            .map_err(|error| proposer.authority().qualify_limit_hint(error))?;
        if self.target == Target::DryRun {
            return self
                .judge_dry_run(reply, outside)
                .map(|()| Some(Default::default()));
        }
        if reply.calls_providers() {
            self.preflight(&self.admit(self.runner.storage.store()?, reply, outside.clone())?)?;
        }
        let record = reply
            .changes_anything()
            .then(|| self.call_record(reply))
            .transpose()?;
        let mut stored = None;
        let committed = self.runner.storage.write(|tx| {
            if !Rc::ptr_eq(&reply.registry, &self.runner.registry.current()?)
                || !self.reads_still_hold(tx, reply)?
            {
                return Ok(());
            }
            let admitted = self.admit(tx, reply, outside)?;
            let mut applied = match &self.target {
                Target::File(_) => Applied::default(),
                _ => tx.apply(
                    &admitted,
                    self.runner.context.now(),
                    self.turn.as_ref().map(|(turn, _)| turn),
                )?,
            };
            self.charge_budgets(tx, reply, &admitted, &applied)?;
            record.map_or(Ok(()), |record| self.journal(tx, record, None))?;
            hook(tx, reply, &applied)?;
            // Last, as a file does not roll back.
            if let Target::File(path) = &self.target {
                applied.rows = ledger_file::upsert(path, &admitted)?;
                let is_row = |change: &&Change| matches!(change, Change::Row { .. });
                let left_out =
                    admitted.changes().iter().filter(is_row).count() - applied.rows.len();
                if left_out > 0 {
                    self.runner.context.warn(format!(
                        "--ledger-path takes one collection, so {left_out} row(s) of others were \
                         not written; --goal-id alone writes all"
                    ));
                }
            }
            stored = Some((admitted.changes().to_vec(), applied));
            crash::point("file_replaced")
        });
        match self.target {
            Target::File(_) => self.runner.storage.tolerate_late_failure(committed, stored),
            _ => committed.map(|()| stored),
        }
    }

    /// A todo that a pack completes outside its turn needs evidence that exists, like any other.
    fn check_completions(&self, reply: &PackReply) -> Result<()> {
        for proposal in &reply.proposals {
            if let (Effect::MoveTodo(TodoMove::Complete { evidence, .. }), Some(goal_id)) =
                (&proposal.effect, &self.goal_id)
            {
                self.runner
                    .evidence
                    .check_evidence(&self.files.view, &*reply.registry.goal(goal_id)?, evidence)
                    .map_err(|why| {
                        let message =
                            format!("pack `{}` cannot complete a todo: {why}", self.pack.name());
                        let hint = "Name evidence that exists.";
                        Error::new(Code::ValidationFailed, message, hint)
                    })?;
            }
        }
        Ok(())
    }

    fn reads_still_hold(&self, tx: &Tx<'_>, reply: &PackReply) -> Result<bool> {
        let Some(goal_id) = self
            .goal_id
            .as_ref()
            .filter(|_| reply.context.contract.enabled)
        else {
            return Ok(true);
        };
        let state = State {
            store: tx,
            registry: &reply.registry,
            manifest: &self.pack.manifest,
            goal_id,
            now: reply.context.now,
        };
        Ok(tx.version()? == reply.version || reply.read_set.still_holds(state)?)
    }

    fn preflight(&self, admitted: &Admitted<'_>) -> Result<()> {
        admitted
            .new_writes()
            .try_for_each(|intent| self.runner.dispatcher.preflight(intent))
    }

    /// It fails where a provider's preflight, the store or the caller's file would.
    fn judge_dry_run(&self, reply: &PackReply, outside: ExternalFacts) -> Result<()> {
        let store = self.runner.storage.store()?;
        let snapshot = store.snapshot()?;
        let facts = self.facts(store, reply, outside, self.runner.context.now())?;
        let admitted = policy::admit(self.proposer(&reply.registry), &facts, &reply.proposals)?;
        if self.to_file {
            return ledger_file::rows_of(&admitted).map(drop);
        }
        let mut new_ledgers = Vec::new();
        for change in admitted.changes() {
            if let (Change::Row { collection, .. }, Some(goal_id)) = (change, self.goal_id.as_ref())
            {
                let name = LedgerName {
                    goal_id,
                    pack: self.pack.name(),
                    collection,
                };
                new_ledgers.extend((!store.has_ledger(name)?).then_some(name));
            }
        }
        drop(snapshot);
        self.preflight(&admitted)?;
        new_ledgers
            .into_iter()
            .try_for_each(|name| store.check_imported(&self.runner.context.location.folder(), name))
    }
}
