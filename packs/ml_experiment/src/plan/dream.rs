//! `dreaming_experiment_proposal_v1`: what has not been tried, and what can be put away.

use serde::Serialize;

use super::{History, is_tried};
use crate::board::Board;
use crate::hypothesis::{Portability, Status};
use crate::idea::{Idea, Profile, same_words};
use crate::run::{Params, Split};
use crate::study::{Lane, Standing, Study};
use crate::verdict::MetricStatus;
use crate::words::{name_of, number};

pub const SCHEMA: &str = "dreaming_experiment_proposal_v1";
/// Only the best few winners are combined and extended.
const MOST_WINNERS: usize = 6;

#[derive(Clone, Debug, Serialize)]
pub struct Dream {
    pub kind: Kind,
    pub route: String,
    pub text: String,
    #[serde(skip_serializing_if = "Params::is_empty")]
    pub params: Params,
    pub evidence: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Combination,
    Direction,
    /// A portable hypothesis that won elsewhere.
    Transfer,
    Archive,
}

/// Suggestions to try, then suggestions to archive. None is near anything tried or retired.
pub fn dream(
    study: &Study,
    board: &Board,
    standings: &[Standing],
    history: &History,
) -> Vec<Dream> {
    let is_winner = |it: &&Standing| {
        it.lane != Lane::Retired && it.eval.status == MetricStatus::Improved && it.eval.is_sound()
    };
    let winners: Vec<&Standing> = standings
        .iter()
        .filter(is_winner)
        .take(MOST_WINNERS)
        .collect();
    let baseline = study.idea_of(board.baseline());
    let mut ideas = Vec::new();
    for (position, first) in winners.iter().enumerate() {
        ideas.extend(
            winners
                .iter()
                .skip(position + 1)
                .filter_map(|second| combination(first, second, &baseline)),
        );
    }
    if let Some(best) = winners.first() {
        ideas.extend(
            best.idea
                .params
                .keys()
                .filter_map(|name| direction(best, name, study, board, standings)),
        );
    }
    for it in &history.hypotheses {
        if it.status == Status::Supported
            && it.portability == Portability::Portable
            && !is_tried(it, standings)
        {
            let text = format!("Try {} here: it is portable and won elsewhere", it.route);
            let evidence = it.positive_evidence.iter().rev().take(3).cloned();
            let evidence = [format!("hypothesis {} is supported", it.hypothesis_id)]
                .into_iter()
                .chain(evidence);
            ideas.push((Kind::Transfer, it.idea(), text, evidence.collect()));
        }
    }

    let dead_ends = history.all_dead_ends(standings);
    let mut tried: Vec<Profile> = standings
        .iter()
        .map(|it| it.idea.profile())
        .chain([baseline.profile()])
        .collect();
    let mut dreams = Vec::new();
    for (kind, idea, text, evidence) in ideas {
        let anonymous = Idea {
            family: None,
            ..idea.clone()
        };
        let dead = dead_ends.near(&idea).or_else(|| dead_ends.near(&anonymous));
        let profile = idea.profile();
        if dead.is_none() && !tried.iter().any(|old| old.is_near(&profile)) {
            dreams.push(Dream {
                kind,
                route: idea.route.clone(),
                text,
                params: idea.params.clone(),
                evidence,
            });
            tried.push(profile);
        }
    }
    dreams.extend(standings.iter().filter_map(|it| archive(it, study)));
    dreams
}

type Suggestion = (Kind, Idea, String, Vec<String>);

fn finding(standing: &Standing) -> String {
    format!("{}: {}", standing.arm(), standing.deciding().1.finding())
}

/// Two winners that change different things.
fn combination(first: &Standing, second: &Standing, baseline: &Idea) -> Option<Suggestion> {
    let changes = |it: &Standing| {
        let mut params = Params::new();
        params.extend(
            it.idea
                .params
                .clone()
                .into_iter()
                .filter(|(name, own)| baseline.params.get(name) != Some(own)),
        );
        params
    };
    let (ours, theirs) = (changes(first), changes(second));
    let families = first.idea.family.as_ref().zip(second.idea.family.as_ref());
    let same_knob = if ours.is_empty() || theirs.is_empty() {
        families.is_some_and(|(a, b)| same_words(a, b)) || first.idea.is_near(&second.idea)
    } else {
        ours.keys().any(|name| theirs.contains_key(name))
    };
    // Half of the settings would describe one parent, not the combination.
    let known = !ours.is_empty() && !theirs.is_empty();
    let mut params = Params::new();
    if known {
        [baseline.params.clone(), ours, theirs]
            .into_iter()
            .for_each(|part| params.extend(part));
    }
    let [a, b] = [first.arm().min(second.arm()), first.arm().max(second.arm())];
    let idea = Idea {
        route: format!("{a}_{b}"),
        params,
        ..Idea::default()
    };
    let text = format!("Combine {a} and {b}: each beat the baseline on its own");
    (!same_knob).then(|| {
        (
            Kind::Combination,
            idea,
            text,
            vec![finding(first), finding(second)],
        )
    })
}

/// Where the best arm has the highest or lowest value of a parameter, one more step that way.
/// Only arms that differ from it in that parameter alone say which way is better.
fn direction(
    best: &Standing,
    name: &str,
    study: &Study,
    board: &Board,
    standings: &[Standing],
) -> Option<Suggestion> {
    let setting = |idea: &Idea| {
        idea.params
            .get(name)?
            .parse::<f64>()
            .ok()
            .filter(|value| value.is_finite())
    };
    let value = setting(&best.idea)?;
    let baseline = study.idea_of(board.baseline());
    let rest = |idea: &Idea| {
        let mut params = idea.params.clone();
        params.remove(name);
        params
    };
    let ideas = standings.iter().map(|it| &it.idea).chain([&baseline]);
    let contrasts: Vec<(&str, f64)> = ideas
        .filter(|idea| rest(idea) == rest(&best.idea))
        .filter_map(|idea| Some((idea.route.as_str(), setting(idea)?)))
        .filter(|(_, other)| *other != value)
        .collect();
    let distance = |it: &(&str, f64)| (it.1 - value).abs();
    let (neighbor, nearest) = *contrasts
        .iter()
        .min_by(|a, b| distance(a).total_cmp(&distance(b)))?;
    let contrast = study.head_to_head(board, neighbor, best.arm(), Split::Eval)?;
    if contrast.status != MetricStatus::Improved {
        return None;
    }
    let others: Vec<f64> = contrasts.iter().map(|(_, other)| *other).collect();
    let upward = value > nearest;
    if others.iter().any(|other| (value > *other) != upward) || value <= 0.0 || nearest < 0.0 {
        return None;
    }
    // The step that was last taken, but far enough not to be a near neighbour.
    let factor = (value / nearest).max(nearest / value).clamp(3.0, 10.0);
    let whole = others
        .iter()
        .chain([&value])
        .all(|value| value.fract() == 0.0);
    let next = if upward {
        value * factor
    } else {
        value / factor
    };
    let next = if whole { next.round() } else { next };
    // A parameter that has only ever been a fraction may be a probability.
    if !next.is_finite() || next <= 0.0 || (upward && value < 1.0 && next >= 1.0) {
        return None;
    }
    let (next, edge) = (number(next), if upward { "highest" } else { "lowest" });
    let mut idea = Idea {
        route: format!("{name}_{next}"),
        ..best.idea.clone()
    };
    idea.params.insert(name.into(), next.clone());
    let text = format!(
        "Try {} with {name} at {next}: the best arm has the {edge} value tried",
        best.arm()
    );
    Some((
        Kind::Direction,
        idea,
        text,
        vec![
            finding(best),
            format!(
                "{name} alone went from {} in {neighbor} to {}: {}",
                number(nearest),
                number(value),
                contrast.finding()
            ),
        ],
    ))
}

/// An arm that its rules have retired, while the ledger does not say so yet.
fn archive(standing: &Standing, study: &Study) -> Option<Dream> {
    let reason = standing.retired_because?;
    let recorded = study
        .hypothesis_of(standing.arm())
        .is_some_and(|it| it.status == Status::Retired);
    (!recorded).then(|| Dream {
        kind: Kind::Archive,
        route: standing.arm().into(),
        text: format!("Archive {}: {reason}", standing.arm()),
        params: Params::new(),
        evidence: vec![finding(standing)],
    })
}

impl Dream {
    pub fn key(&self, experiment_id: &str) -> String {
        format!("{}:{experiment_id}:{}", name_of(self.kind), self.route)
    }
}
