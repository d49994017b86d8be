//! `hypothesis`: reads and writes the hypothesis ledger.

use loopx_sdk::prelude::*;

use crate::actions::WRITE_HYPOTHESES;
use crate::board::Board;
use crate::compact::{object, sort};
use crate::hypothesis::{Hypothesis, Portability, Rule, Status};
use crate::stored::{self, MAX_HYPOTHESES};
use crate::words::{self, name_of};

/// The most hypotheses in a list.
const SHOWN: usize = 50;

#[derive(Default, PartialEq, Deserialize, JsonSchema)]
pub struct Arguments {
    /// The hypothesis to show, add or change. Without it, all are listed.
    hypothesis_id: Option<Token>,
    /// The kind of change that it makes. A new hypothesis needs it.
    mechanism_family: Option<Text>,
    /// The arm that tries it; its id unless given.
    #[schemars(length(max = 64))]
    route: Option<Token>,
    /// The only experiment that may try it, or the one to review.
    experiment_id: Option<Token>,
    /// A hyperparameter, as NAME=VALUE.
    param: Vec<Text>,
    /// Where it stands.
    status: Option<Status>,
    /// A finding in its favour.
    positive_evidence: Vec<Text>,
    /// A finding against it.
    negative_evidence: Vec<Text>,
    /// Whether its result should carry over to other experiments.
    portability: Option<Portability>,
    /// A verdict that retires it; any of them unless given.
    retire_on: Vec<Rule>,
    /// The most seeds to spend on it; 20 unless given.
    max_seeds: Option<usize>,
    /// A route that is not to be tried once this one is retired.
    near_neighbor: Vec<Token>,
    /// Write an experiment's verdicts into its hypotheses, and retire those that meet a rule.
    review: bool,
}

pub fn run(mut given: Arguments, board: Option<&Board>, cx: &Context) -> Result<Reply> {
    if let Some(id) = given.hypothesis_id.take_if(|_| !given.review) {
        return upsert(&id, given, cx);
    }
    let (review, experiment_id) = (
        std::mem::take(&mut given.review),
        given.experiment_id.take(),
    );
    if given != Arguments::default() {
        return Err(Failure::invalid(
            "these flags change one hypothesis",
            "Name it with --hypothesis-id, without --review.",
        ));
    }
    if !review {
        let mut all = cx.rows::<Hypothesis>().descending().all()?;
        all.retain(|it| {
            it.experiment_id
                .as_deref()
                .zip(experiment_id.as_deref())
                .is_none_or(|(own, asked)| own == asked)
        });
        return list("Hypotheses", &all, Vec::new(), cx);
    }
    let mut study = stored::existing_study(cx, experiment_id.as_deref())?;
    let rules = study.rules(super::required_board(board)?);
    rules.check_is_current()?;
    study.finalise_holdouts(&rules);
    let changed = study.reviewed_hypotheses(&study.standings(&rules));
    let mut proposals: Vec<Proposal> = changed
        .iter()
        .map(|it| WRITE_HYPOTHESES.put(it))
        .collect::<Result<_>>()?;
    proposals.extend(stored::save_record(cx, &study, WRITE_HYPOTHESES)?);
    list(
        &format!("Hypotheses that {} changes", study.experiment_id),
        &changed,
        proposals,
        cx,
    )
}

fn upsert(id: &str, given: Arguments, cx: &Context) -> Result<Reply> {
    let all = cx.rows::<Hypothesis>().all()?;
    let old = all.iter().find(|it| it.hypothesis_id == id);
    let mut new = match (old, &given.mechanism_family) {
        (Some(old), _) => old.clone(),
        (None, Some(_)) if all.len() >= MAX_HYPOTHESES => {
            return Err(Failure::invalid(
                format!("a goal holds at most {MAX_HYPOTHESES} hypotheses"),
                "Start another goal.",
            ));
        }
        (None, Some(family)) => Hypothesis::new(id, family, id),
        (None, None) => {
            let known: Vec<String> = all.iter().map(|it| it.hypothesis_id.clone()).collect();
            let hint = format!(
                "To add it, give --mechanism-family. {}",
                words::choices(id, &known)
            );
            return Err(Failure::new(
                "unknown_hypothesis",
                format!("there is no hypothesis `{id}`"),
                hint,
            ));
        }
    };
    given.apply(&mut new)?;
    let idea = new.idea().profile();
    let retired = all
        .iter()
        .filter(|it| it.status == Status::Retired && it.hypothesis_id != id);
    let near: Vec<String> = retired
        .filter(|it| it.idea().profile().is_near(&idea))
        .map(|it| it.hypothesis_id.clone())
        .collect();

    let rules: Vec<String> = new.retirement.on.iter().map(name_of).collect();
    let mut card = Card::new(format!("Hypothesis {id}"))
        .fact("Status", name_of(new.status))
        .fact("Route", format!("{} ({})", new.route, new.mechanism_family))
        .fact("Portability", name_of(new.portability))
        .fact(
            "Retires on",
            format!(
                "{}; at most {} seeds",
                rules.join(", "),
                new.retirement.max_seeds
            ),
        );
    card = new
        .positive_evidence
        .iter()
        .fold(card, |card, it| card.fact("For", it));
    card = new
        .negative_evidence
        .iter()
        .fold(card, |card, it| card.fact("Against", it));
    if !near.is_empty() {
        card = card.text(format!(
            "It is near the retired {}, so `replan` will not propose it.",
            words::some_of(&near, 3)
        ));
    }
    let proposals = (old != Some(&new))
        .then(|| WRITE_HYPOTHESES.put(&new))
        .transpose()?;
    super::reply(
        object! { "hypothesis": new.to_json()?, "near_retired": near },
        card,
        proposals.into_iter().collect(),
        cx,
    )
}

impl Arguments {
    /// Lists are added to, and other fields replaced.
    fn apply(self, it: &mut Hypothesis) -> Result<()> {
        if self.max_seeds.is_some_and(|seeds| seeds < 2) {
            return Err(Failure::invalid(
                "--max-seeds is below 2",
                "A test needs at least two seeds.",
            ));
        }
        it.params.extend(super::params(&self.param)?);
        it.mechanism_family = self
            .mechanism_family
            .map_or_else(|| it.mechanism_family.clone(), Into::into);
        it.route = self.route.map_or_else(|| it.route.clone(), Into::into);
        it.experiment_id = self
            .experiment_id
            .map(Into::into)
            .or(it.experiment_id.take());
        if let Some(status) = self.status {
            (it.status, it.status_by_hand) = (status, true);
        }
        it.portability = self.portability.unwrap_or(it.portability);
        it.retirement.max_seeds = self.max_seeds.unwrap_or(it.retirement.max_seeds);
        if !self.retire_on.is_empty() {
            it.retirement.on = self.retire_on;
        }
        self.positive_evidence
            .into_iter()
            .for_each(|label| it.add_evidence(true, label.into()));
        self.negative_evidence
            .into_iter()
            .for_each(|label| it.add_evidence(false, label.into()));
        it.near_neighbors
            .extend(self.near_neighbor.into_iter().map(String::from));
        sort(&mut it.near_neighbors, String::cmp);
        it.near_neighbors.dedup();
        Ok(())
    }
}

fn list(title: &str, all: &[Hypothesis], proposals: Vec<Proposal>, cx: &Context) -> Result<Reply> {
    let columns = ["hypothesis_id", "mechanism_family", "route", "status"];
    let cells = |it: &Hypothesis| {
        vec![
            it.hypothesis_id.clone(),
            it.mechanism_family.clone(),
            it.route.clone(),
            name_of(it.status),
        ]
    };
    let rows: Vec<Vec<String>> = all.iter().take(SHOWN).map(cells).collect();
    let objects: Value = rows
        .iter()
        .map(|row| columns.into_iter().zip(row.clone()).collect::<Value>())
        .collect();
    let card = Card::new(title).table(format!("{} of {}", rows.len(), all.len()), columns, rows);
    super::reply(
        object! { "count": all.len(), "hypotheses": objects },
        card,
        proposals,
        cx,
    )
}
