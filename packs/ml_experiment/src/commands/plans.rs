//! `replan` and `dream`: drafts, which do nothing until the owner accepts them.

use loopx_sdk::effects::ValidationKind;
use loopx_sdk::prelude::*;
use loopx_sdk::records::Priority;

use crate::actions::REPLAN;
use crate::board::Board;
use crate::compact::object;
use crate::hypothesis::Hypothesis;
use crate::plan::drafts::{DREAM_KINDS, Drafts, REPLAN_KINDS, Work};
use crate::plan::replan::{Candidate, Kind};
use crate::plan::{History, dream, replan};
use crate::run::Split;
use crate::stored;
use crate::study::{Standing, Study};
use crate::words::{count, name_of, settings};

const DEFAULT_DRAFTS: usize = 6;
const MAX_DRAFTS: usize = 100;

#[derive(Deserialize, JsonSchema)]
pub struct Arguments {
    /// The experiment; the latest unless given.
    #[schemars(length(max = 64))]
    experiment_id: Option<Token>,
    /// The most todos to draft, up to 100; 6 unless given.
    limit: Option<usize>,
}

impl Arguments {
    fn limit(&self) -> usize {
        self.limit.unwrap_or(DEFAULT_DRAFTS).min(MAX_DRAFTS)
    }

    fn load(
        &self,
        official: Option<&Board>,
        cx: &Context,
    ) -> Result<(Study, Board, Vec<Standing>, History)> {
        let official = super::required_board(official)?;
        // An experiment can be planned from hypotheses alone, before it has runs.
        let mut study = match &self.experiment_id {
            Some(id) if cx.rows::<Hypothesis>().first()?.is_some() => stored::study(cx, id)?,
            id => stored::existing_study(cx, id.as_deref())?,
        };
        let rules = study.rules(official);
        rules.check_is_current()?;
        study.finalise_holdouts(&rules);
        let standings = study.standings(&rules);
        let history = stored::history(cx, &study.experiment_id)?;
        Ok((study, rules.board, standings, history))
    }
}

pub fn replan(given: &Arguments, official: Option<&Board>, cx: &Context) -> Result<Reply> {
    let (mut study, board, standings, history) = given.load(official, cx)?;
    let slots = cx
        .remaining_slots
        .map_or(given.limit(), |left| given.limit().min(left as usize));
    let plan = match study.decision {
        None => replan::plan(&study, &board, &standings, &history),
        Some(_) => replan::Plan::default(),
    };
    let batch = &plan.queue[..plan.queue.len().min(slots)];
    let deferred = plan.queue.len() - batch.len();
    let baseline = study.idea_of(board.baseline());
    let work: Vec<Work> = plan
        .queue
        .iter()
        .map(|it| it.work(&study, &baseline))
        .collect();
    let drafts = Drafts::load(cx, &study.experiment_id, &REPLAN_KINDS)?;
    let mut proposals = drafts.withdraw_others(&work);
    let replaced = proposals.len();

    let slot_count = count(slots, "slot");
    let id = &study.experiment_id;
    let mut card = Card::new(format!("Next for {id}: {} of {slot_count}", batch.len()));
    let mut allocation = object! { "holdout": 0, "repair": 0, "confirm": 0, "explore": 0 };
    for (candidate, work) in batch.iter().zip(&work) {
        let kind = name_of(candidate.kind);
        allocation[&kind] = (allocation[&kind].as_u64().unwrap_or(0) + 1).into();
        card = card.text(format!("{kind}: {}", work.text));
        let is_holdout = candidate.kind == Kind::Holdout;
        let draft = draft(&drafts, work, &study)
            .priority(if is_holdout {
                Priority::P1
            } else {
                Priority::P2
            })
            .validation(ValidationKind::ExternalEvidence);
        proposals.push(REPLAN.draft(draft.input("candidate", json!(candidate))));
        if is_holdout {
            fix_holdout_size(&mut study, candidate);
        }
    }
    proposals.extend(stored::save_record(cx, &study, REPLAN)?);
    if let Some(decision) = &study.decision {
        card = card.text(format!("It is closed: {}.", decision.in_words()));
    } else if plan.queue.is_empty() {
        card =
            card.text("Nothing is left to run. Add a `hypothesis`, or see what `dream` suggests.");
    }
    if deferred > 0 {
        card = card.fact("Deferred", format!("{deferred} more, for want of slots"));
    }
    if replaced > 0 {
        card = card.fact("Withdrawn", count(replaced, "stale draft"));
    }
    let excluded = &plan.excluded[..plan.excluded.len().min(MAX_DRAFTS)];
    for it in excluded {
        let reason = format!("{}, as it is near the retired {}", it.arm, it.near);
        card = card.fact("Excluded", reason);
    }
    let output = object! { "replan": object! {
        "schema_version": replan::SCHEMA,
        "experiment_id": study.experiment_id,
        "slots": slots,
        "allocation": allocation,
        "batch": batch,
        "deferred": deferred,
        "excluded": excluded,
        "withdrawn_drafts": replaced,
        "launch_actions_enabled": false,
    } };
    super::reply(output, card, proposals, cx)
}

/// An arm that is one run, with folds or a standard error, may be one run on the holdout too.
fn fix_holdout_size(study: &mut Study, planned: &Candidate) {
    if study.runs_of(&planned.arm, Split::Eval).len() > 1 {
        let record = study.record.arm_mut(&planned.arm, Split::Holdout);
        record.planned_size.get_or_insert(planned.size as u32);
    }
}

fn draft(drafts: &Drafts, work: &Work, study: &Study) -> TodoDraft {
    TodoDraft::new(drafts.key_for(work), &work.text)
        .input("experiment_id", study.experiment_id.as_str())
        .input("text_hash", work.text_hash())
}

pub fn dream(given: &Arguments, official: Option<&Board>, cx: &Context) -> Result<Reply> {
    let (study, board, standings, history) = given.load(official, cx)?;
    let mut dreams = dream::dream(&study, &board, &standings, &history);
    let work_of = |it: &dream::Dream| {
        let params = match settings(&it.params) {
            params if params.is_empty() => params,
            params => format!(" Parameters: {params}."),
        };
        Work {
            key: it.key(&study.experiment_id),
            text: format!("{}.{params} Evidence: {}.", it.text, it.evidence.join("; ")),
        }
    };
    let work: Vec<Work> = dreams.iter().map(work_of).collect();
    let drafts = Drafts::load(cx, &study.experiment_id, &DREAM_KINDS)?;
    let mut proposals = drafts.withdraw_others(&work);
    let deferred = dreams.len().saturating_sub(given.limit());
    dreams.truncate(given.limit());
    let mut card = Card::new(format!("Ideas for {}", study.experiment_id));
    for (it, work) in dreams.iter().zip(&work) {
        card = card.text(format!("{}: {}", name_of(it.kind), work.text));
        let validation = if it.kind == dream::Kind::Archive {
            ValidationKind::ReviewPacket
        } else {
            ValidationKind::ExternalEvidence
        };
        let draft = draft(&drafts, work, &study)
            .priority(Priority::P3)
            .validation(validation);
        proposals.push(REPLAN.draft(draft.input("proposal", json!(it))));
    }
    if dreams.is_empty() {
        card = card.text(
            "The history suggests nothing yet: ideas come from winners, their parameters and \
             portable hypotheses.",
        );
    }
    let output = object! { "dream": object! {
        "schema_version": dream::SCHEMA,
        "experiment_id": study.experiment_id,
        "proposals": dreams,
        "deferred": deferred,
        "requires_owner_review": true,
    } };
    super::reply(output, card, proposals, cx)
}
