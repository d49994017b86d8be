//! The end of a sweep: the owner's promotion gate, and the sync that it alone can grant.

use loopx_sdk::prelude::*;
use loopx_sdk::provider::{JobState, ReceiptState};
use loopx_sdk::records::GateStatus;

use super::launch::narrowed;
use super::progress::{Progress, Stage};
use super::{RETRY, in_doubt, mend};
use crate::actions::{LAUNCH, SYNC};
use crate::experiment::decision::reservations;
use crate::run::Split;
use crate::study::{Lane, Standing};
use crate::words::some_of;

impl Progress<'_> {
    /// Ends a sweep whose experiment the owner has closed with `decide`.
    pub fn closed_by_owner(&self) -> Option<TurnReply> {
        let (id, decision) = (&self.study.experiment_id, self.study.decision.as_ref()?);
        let summary = format!("Sweep {id} is closed: {}.", decision.in_words());
        let done = Candidate::completion(summary).evidence(format!("results:{id}"));
        (!decision.is_of_sweep).then(|| done.into())
    }

    /// For when no run is left to make.
    pub fn conclude(&mut self, standings: &[Standing], stages: &[Stage]) -> Result<TurnReply> {
        let (id, board) = (self.study.experiment_id.clone(), self.setup.board);
        let (mut unjudged, mut faults) = (Vec::new(), Vec::new());
        for standing in standings.iter().filter(|it| it.lane != Lane::Retired) {
            let arm = standing.arm();
            faults.push(match self.broken_run(arm, stages) {
                Some(run) => self.trouble(run),
                None if standing.is_unjudged() => {
                    let obstacle = standing.deciding().1.obstacle(board);
                    format!("{arm} ({})", obstacle.unwrap_or_default())
                }
                None => continue,
            });
            unjudged.push(arm.to_owned());
        }
        let faults = some_of(&faults, 2);
        if let Some(winner) = standings
            .first()
            .filter(|it| it.lane == Lane::PromotionCandidate)
        {
            let tied = self.study.tied_with_leader(board, standings);
            let details = if unjudged.is_empty() {
                String::new()
            } else {
                format!(" Not judged: {faults}.")
            };
            return self.promote(winner, &reservations(&unjudged, &tied), &details);
        }
        if !unjudged.is_empty() {
            let way_on = self.stop_for_failures(stages);
            return Ok(mend(format!(
                "Sweep {id} has no winner. Not judged: {faults}.{way_on}"
            )));
        }
        let finding = |it: &Standing| {
            format!(
                "{} on {}: {}",
                it.arm(),
                it.deciding().0.name(),
                it.deciding().1.finding()
            )
        };
        let findings: Vec<String> = standings.iter().map(finding).collect();
        let findings = if findings.is_empty() {
            "Every arm is retired".into()
        } else {
            some_of(&findings, 3)
        };
        let summary = format!("Sweep {id} has no winner. {findings}.");
        let next = "Look for another idea with `loopx ml-experiment dream`.";
        Ok(Candidate::completion(summary)
            .evidence(format!("results:{id}"))
            .next_action(next)
            .into())
    }

    fn promote(&self, winner: &Standing, lead: &str, remark: &str) -> Result<TurnReply> {
        let (id, arm, finding) = (
            &self.study.experiment_id,
            winner.arm(),
            winner.deciding().1.finding(),
        );
        let (mut kind, syncs) = (format!("promotion/{arm}"), self.setup.syncs(self.cx));
        let prefix = format!("{id}/{arm}/sync/");
        let earlier = self.writes(&prefix, &[Operation::Sync]);
        let done = |how: &str| {
            let summary =
                format!("Sweep {id}: the owner promoted {arm}{how}. On the holdout: {finding}.");
            Ok(Candidate::completion(summary)
                .evidence(format!("results:{id}:{arm}:holdout"))
                .into())
        };
        let mut remark = remark.to_owned();
        if let Some(last) = earlier.last() {
            let effect_ref = &last.effect_ref;
            let syncing = |resume| {
                Ok(
                    Candidate::wait(format!("{arm} is being synced as {effect_ref}."), resume)
                        .into(),
                )
            };
            let fate = match (last.state, last.job_state) {
                (_, Some(JobState::Succeeded)) => {
                    return done(&format!(", and {effect_ref} synced it"));
                }
                (_, Some(JobState::Queued | JobState::Running)) => {
                    return syncing(Resume::Jobs(last.job_id.iter().cloned().collect()));
                }
                (ReceiptState::Pending | ReceiptState::Dispatching, _) => return syncing(RETRY),
                (ReceiptState::Failed, _) => "did not start",
                (_, Some(JobState::Failed | JobState::Stopped)) => "did not succeed",
                (ReceiptState::Done, _) => "may or may not have succeeded",
                _ => return Ok(in_doubt(std::slice::from_ref(effect_ref))),
            };
            remark =
                format!(" The last sync, {effect_ref}, {fate}; approving runs it again.{remark}");
            // Another todo may hold an approval that was given before this attempt.
            kind = format!("promotion{}/{arm}", earlier.len() + 1);
        }
        let gate = self.own_gate(&kind).or_else(|| self.latest_gate(&kind));
        let approved = gate.filter(|gate| gate.status == GateStatus::Approved);
        if !syncs && approved.is_some_and(|gate| gate.grant.is_none()) {
            return done("");
        }
        let first = self
            .study
            .runs_of(arm, Split::Holdout)
            .first()
            .map(|run| (run.seed, run.lineage.task_id.as_deref()));
        let (seed, job_id) = first.unwrap_or_default();
        let params =
            self.setup
                .sync_params(arm, seed.unwrap_or_default(), job_id.unwrap_or("none"));
        if syncs && approved.is_some_and(|gate| self.own_grant(gate).is_some()) {
            if self.has_written() {
                return Ok(Candidate::wait(
                    format!("The sync of {arm} was cancelled before it began."),
                    RETRY,
                )
                .into());
            }
            let mut call = self.write(
                Operation::Sync,
                format!("{prefix}attempt{}", earlier.len() + 1),
            );
            call.params = params;
            return Ok(TurnReply::pass().with(SYNC.call(call)));
        }
        if let Some(why) = approved
            .and_then(|gate| gate.void.as_ref())
            .filter(|_| earlier.is_empty())
        {
            remark += &format!(" The last approval no longer holds: {why}.");
        }
        let (metric, baseline) = (
            &self.setup.board.primary_metric,
            self.setup.board.baseline(),
        );
        let effect = if syncs {
            " and sync it to production"
        } else {
            ""
        };
        let question = format!(
            "{lead}Promote {arm} of sweep {id}{effect}? Its {metric} against {baseline} on the \
             holdout: {finding}.{remark}"
        );
        let gate = self.gate(&kind, question)?;
        let proposal = if syncs {
            let grant = narrowed(
                GrantRequest::new(&self.setup.provider.name, [Operation::Sync], id),
                vec![params],
            );
            SYNC.open_gate(gate.grant(grant.valid_seconds(self.setup.sweep.approval_seconds())))
        } else {
            LAUNCH.open_gate(gate)
        };
        Ok(Candidate::wait_for_gate(format!(
            "{arm} passed its holdout. The owner decides its promotion."
        ))
        .with(proposal))
    }
}
