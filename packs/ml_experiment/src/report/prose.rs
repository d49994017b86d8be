//! A report's sentences.

use super::Report;
use crate::run::{Params, Split};
use crate::stats::Method;
use crate::study::{Lane, Standing};
use crate::words::{clip, count, date, number, settings, some_of};

impl Report<'_> {
    /// What was compared, and by what.
    pub(super) fn setting(&self) -> String {
        let (board, study) = (self.board, &self.summary.study);
        let [first, last] = self.summary.dates().map(|it| date(it.unwrap_or_default()));
        let mut text = format!(
            "{} against {}",
            count(self.summary.standings.len(), "candidate"),
            board.baseline()
        );
        if let Some(earlier) = &study.record.follows {
            text += &format!(" (from experiment {earlier})");
        }
        let (metric, better) = (&board.primary_metric, board.direction.word());
        text += &format!(", judged by {metric}, where {better} is better.");
        if board.min_effect > 0.0 {
            let least = number(board.min_effect);
            text += &format!(" A difference below {least} does not matter.");
        }
        for rule in &board.guardrails {
            let percent = rule.tolerance_percent.map(|it| format!("{}%", number(it)));
            let limits: Vec<String> = rule
                .tolerance
                .map(number)
                .into_iter()
                .chain(percent)
                .collect();
            let change = if rule.direction.is_higher() {
                "fall"
            } else {
                "rise"
            };
            text += &format!(" As a guardrail, {} may not {change}", rule.metric);
            if !limits.is_empty() {
                text += &format!(" by more than {}", limits.join(" or "));
            }
            text.push('.');
        }
        let shared = self.shared_params();
        if !shared.is_empty() {
            text += &format!(" Every arm has {}.", clip(&settings(&shared), 600));
        }
        if first == last {
            text + &format!(" The runs were recorded on {first}.")
        } else {
            text + &format!(" The runs were recorded from {first} to {last}.")
        }
    }

    pub(super) fn shared_params(&self) -> Params {
        let mut shared = self
            .eval
            .first()
            .map(|it| it.params.clone())
            .unwrap_or_default();
        shared.retain(|name, value| {
            self.eval
                .iter()
                .all(|it| it.params.get(name) == Some(value))
        });
        shared
    }

    pub(super) fn conclusion(&self) -> String {
        let (story, decision) = (&self.summary.story, &self.summary.study.decision);
        let mut text = String::new();
        if !story.unjudged.is_empty() {
            text = format!("Not judged: {}. ", some_of(&story.unjudged, 5));
        }
        let mut standings = self.summary.standings.iter();
        if let Some(best) = standings.find(|it| Some(it.arm()) == story.best_route.as_deref()) {
            let (arm, finding) = (best.arm(), best.eval.finding());
            text += &format!("The best candidate is {arm}: {finding}. ");
            if let Some(holdout) = &best.holdout {
                text += &format!("On the holdout: {}. ", holdout.finding());
            }
        }
        match decision {
            Some(decision) => {
                let note = decision.note.as_ref().map(|note| format!(" (\"{note}\")"));
                text + &format!(
                    "Decision: {}{}.",
                    decision.in_words(),
                    note.unwrap_or_default()
                )
            }
            None if story.is_winner() => {
                text + &format!(
                    "It is a winner: {}. The owner has yet to decide.",
                    story.why
                )
            }
            None => {
                text + &format!(
                    "There is no winner: {}. Pending: {}.",
                    story.why, story.pending
                )
            }
        }
    }

    /// Each retired arm, and why.
    pub(super) fn retired(&self) -> Vec<(&str, String)> {
        let reason = |it: &Standing| {
            let (split, verdict) = it.deciding();
            let place = if split == Split::Holdout {
                "on the holdout, "
            } else {
                ""
            };
            let mut checks = verdict.evidence.guardrails.iter();
            let broken = checks.find_map(|check| check.blocker().filter(|_| check.beyond_doubt));
            let detail = broken.map_or_else(|| verdict.finding(), |it| it.message);
            Some(format!("{place}{}: {detail}", it.retired_because?))
        };
        let standings = self.summary.standings.iter();
        standings
            .filter_map(|it| Some((it.arm(), reason(it)?)))
            .collect()
    }

    /// What the tables cannot show: why arms are undecided, and what was changed on the way.
    pub(super) fn notes(&self) -> Vec<String> {
        let study = &self.summary.study;
        let open = self
            .summary
            .standings
            .iter()
            .filter(|it| it.lane != Lane::Retired);
        let obstacles = open.filter_map(|it| {
            let (split, verdict) = it.deciding();
            // The conclusion says this once, for all arms.
            if verdict
                .blockers()
                .first()
                .is_some_and(|it| it.code.is_about_authority())
            {
                return None;
            }
            let place = if split == Split::Holdout {
                " on the holdout"
            } else {
                ""
            };
            Some(format!(
                "for {}{place}, {}",
                it.arm(),
                verdict.obstacle(self.board)?
            ))
        });
        let mut notes: Vec<String> = obstacles.collect();
        let dropped = study.dropped_labels();
        if !dropped.is_empty() {
            notes.push(format!("withdrawn runs are {}", some_of(&dropped, 20)));
        }
        let changes = study.record.board_changes.iter();
        notes.extend(changes.map(|change| format!("the board changed on {change}")));
        notes
    }

    /// In two sentences.
    pub(super) fn method(&self) -> String {
        let verdicts = || self.summary.standings.iter().map(|it| &it.eval);
        let tests = [
            (Method::Paired, "a t-test paired by seed"),
            (Method::Welch, "Welch's t-test over seeds"),
            (
                Method::CorrectedResampled,
                "the corrected resampled t-test over folds",
            ),
            (Method::Normal, "a z-test on standard errors"),
        ];
        let used: Vec<&str> = (tests.into_iter())
            .filter(|(method, _)| verdicts().any(|it| it.test.map(|it| it.method) == Some(*method)))
            .map(|(_, name)| name)
            .collect();
        let used = if used.is_empty() {
            "a t-test".into()
        } else {
            used.join(" or ")
        };
        let candidates = verdicts().map(|it| it.candidates).max().unwrap_or(0);
        let looks = match verdicts().map(|it| it.evidence.look).max() {
            Some(looks @ 2..) => format!(" and by alpha spending for {looks} looks at the data"),
            _ => String::new(),
        };
        format!(
            "Each candidate is compared with the baseline by {used}, two-sided, and the intervals \
             are not corrected. The p-values are corrected by Holm's method for {}{looks}; a gain \
             needs p below 0.05, and is confirmed when it repeats on a holdout of unseen data.",
            count(candidates, "candidate")
        )
    }
}
