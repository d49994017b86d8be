//! `replan` and `dream`: drafts, which do nothing until the owner accepts them.

use loopx_sdk::effects::ValidationKind;
use loopx_sdk::prelude::*;
use loopx_sdk::records::Priority;

use crate::actions::REPLAN;
use crate::board::Board;
use crate::compact::object;
use crate::plan::{History, dream, replan};
use crate::stored;
use crate::study::{Standing, Study};
use crate::words::{count, name_of};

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

    fn load(&self, board: &Board, cx: &Context) -> Result<(Study, Vec<Standing>, History)> {
        // An experiment can be planned from hypotheses alone, before it has runs.
        let study = match &self.experiment_id {
            Some(id)
                if cx
                    .rows::<crate::hypothesis::Hypothesis>()
                    .first()?
                    .is_some() =>
            {
                stored::study(cx, id)?
            }
            id => stored::existing_study(cx, id.as_deref())?,
        };
        let (standings, history) = (
            study.standings(&board.clone().into()),
            stored::history(cx, &study.experiment_id)?,
        );
        Ok((study, standings, history))
    }
}

pub fn replan(given: &Arguments, board: Option<&Board>, cx: &Context) -> Result<Reply> {
    let board = super::required_board(board)?;
    let (study, standings, history) = given.load(board, cx)?;
    let slots = cx
        .remaining_slots
        .map_or(given.limit(), |left| given.limit().min(left as usize));
    let plan = replan::plan(&study, board, &standings, &history, slots);
    let mut card = Card::new(format!(
        "Next for {}: {} of {}",
        study.experiment_id,
        plan.batch.len(),
        count(slots, "slot")
    ));
    let (mut allocation, mut drafts) = (
        object! { "holdout": 0, "repair": 0, "confirm": 0, "explore": 0 },
        Vec::new(),
    );
    for candidate in &plan.batch {
        let kind = name_of(candidate.kind);
        allocation[&kind] = (allocation[&kind].as_u64().unwrap_or(0) + 1).into();
        let (task, reason, need) = (
            candidate.task(board.baseline()),
            &candidate.reason,
            &candidate.validation_need,
        );
        let text = format!("{task}. Why: {reason}. Needs {need}.");
        card = card.fact(kind, &text);
        let priority = if candidate.kind == replan::Kind::Holdout {
            Priority::P1
        } else {
            Priority::P2
        };
        let draft = TodoDraft::new(candidate.key(&study), text)
            .priority(priority)
            .validation(ValidationKind::ExternalEvidence);
        drafts.push(
            REPLAN.draft(
                draft
                    .input("experiment_id", study.experiment_id.as_str())
                    .input("candidate", json!(candidate)),
            ),
        );
    }
    if plan.batch.is_empty() && plan.deferred == 0 {
        card =
            card.text("Nothing is left to run. Add a `hypothesis`, or see what `dream` suggests.");
    }
    if plan.deferred > 0 {
        card = card.fact(
            "Deferred",
            format!("{} more, for want of slots", plan.deferred),
        );
    }
    let excluded = &plan.excluded[..plan.excluded.len().min(MAX_DRAFTS)];
    card = excluded.iter().fold(card, |card, it| {
        card.fact(
            "Excluded",
            format!("{}, as it is near the retired {}", it.arm, it.near),
        )
    });
    let output = object! { "replan": object! {
        "schema_version": replan::SCHEMA,
        "experiment_id": study.experiment_id,
        "slots": slots,
        "allocation": allocation,
        "batch": plan.batch,
        "deferred": plan.deferred,
        "excluded": excluded,
        "launch_actions_enabled": false,
    } };
    super::reply(output, card, drafts, cx)
}

pub fn dream(given: &Arguments, board: Option<&Board>, cx: &Context) -> Result<Reply> {
    let board = super::required_board(board)?;
    let (study, standings, history) = given.load(board, cx)?;
    let mut dreams = dream::dream(&study, board, &standings, &history);
    let deferred = dreams.len().saturating_sub(given.limit());
    dreams.truncate(given.limit());
    let mut card = Card::new(format!("Ideas for {}", study.experiment_id));
    let mut drafts = Vec::new();
    for it in &dreams {
        let text = format!("{}. Evidence: {}.", it.text, it.evidence.join("; "));
        card = card.fact(name_of(it.kind), &text);
        let validation = if it.kind == dream::Kind::Archive {
            ValidationKind::ReviewPacket
        } else {
            ValidationKind::ExternalEvidence
        };
        let draft = TodoDraft::new(it.key(&study.experiment_id), text)
            .priority(Priority::P3)
            .validation(validation);
        drafts.push(
            REPLAN.draft(
                draft
                    .input("experiment_id", study.experiment_id.as_str())
                    .input("proposal", json!(it)),
            ),
        );
    }
    if dreams.is_empty() {
        card = card.text(
            "The history suggests nothing yet: ideas come from winners, their parameters and portable hypotheses.",
        );
    }
    let output = object! { "dream": object! {
        "schema_version": dream::SCHEMA,
        "experiment_id": study.experiment_id,
        "proposals": dreams,
        "deferred": deferred,
        "requires_owner_review": true,
    } };
    super::reply(output, card, drafts, cx)
}
