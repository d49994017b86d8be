//! `dataset_window_contract_v0`: which data a run saw, and whether two runs saw the same.

mod hours;
mod moment;
mod parse;

use hours::Hours;
use loopx_sdk::{Failure, Value};
use moment::Unit;

use crate::compact::object;

pub const SCHEMA: &str = "dataset_window_contract_v0";
/// The words that bring in a window's missing hours.
const EXCEPT: &[&str] = &[" except ", " missing ", " excluding ", " without "];

#[derive(Clone, Debug)]
pub struct Window {
    label: String,
    /// None for an opaque label.
    coverage: Option<Coverage>,
}

#[derive(Clone, Debug)]
struct Coverage {
    present: Hours,
    missing: Hours,
    unit: Unit,
    slice: String,
}

/// How far a baseline and a candidate can be compared, from best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fairness {
    Matched,
    /// Neither arm names its evaluation data.
    Unstated,
    DifferentTrainWindows,
    /// The same evaluation window, with different hours missing.
    DifferentMissingHours,
    PartlyMatched,
    Unmatched,
    EvalOverlapsTrain,
}

/// The windows of one run, or of one arm.
#[derive(Clone, Debug, Default)]
pub struct Windows {
    pub train: Option<Window>,
    pub eval: Option<Window>,
}

impl Window {
    /// The error says why no such window can exist.
    pub fn parse(label: &str) -> Result<Self, String> {
        let text = label.to_lowercase();
        let cuts = EXCEPT.iter().filter_map(|word| text.split_once(word));
        let (whole, gaps) = cuts
            .min_by_key(|(whole, _)| whole.len())
            .unwrap_or((&text, ""));
        let Some(dates) = parse::dates(whole)? else {
            return Ok(Self::opaque(label));
        };
        let coverage = Coverage {
            present: dates.hours,
            missing: Hours::default(),
            unit: dates.unit,
            slice: dates.slice,
        };
        let mut window = Self {
            label: label.into(),
            coverage: Some(coverage),
        };
        if !gaps.is_empty() {
            if parse::dates(gaps)?.is_none() {
                return Ok(Self::opaque(label));
            }
            window.remove(gaps)?;
        }
        Ok(window)
    }

    /// The value of a flag, which is named without its dashes.
    pub fn of_flag(flag: &str, label: &str) -> Result<Self, Failure> {
        let hint = "Write a day as 2026-05-01, an hour as 2026-05-01T13, a week as 2026w18, \
                    and a range as START..END, where END is not part of it.";
        Self::parse(label).map_err(|why| {
            Failure::invalid(
                format!("--{flag} `{label}` is an impossible window: {why}"),
                hint,
            )
        })
    }

    pub fn opaque(label: &str) -> Self {
        Self {
            label: label.into(),
            coverage: None,
        }
    }

    /// Marks some of the window's hours as missing.
    pub fn remove(&mut self, missing: &str) -> Result<(), String> {
        let coverage = self
            .coverage
            .as_mut()
            .ok_or("a label without dates has no hours to miss")?;
        let gaps = parse::dates(&missing.to_lowercase())?
            .ok_or_else(|| format!("`{missing}` is no date or hour"))?;
        if gaps
            .hours
            .without(&coverage.present)
            .without(&coverage.missing)
            .count()
            > 0
        {
            return Err(format!("`{missing}` lies outside it"));
        }
        coverage.missing = coverage.missing.union(&gaps.hours);
        coverage.present = coverage.present.without(&gaps.hours);
        if coverage.present.count() == 0 {
            Err("all of its hours are missing".into())
        } else {
            Ok(())
        }
    }

    /// The same hours of the same slice, however they are spelled. An opaque label matches only
    /// itself.
    pub fn matches(&self, other: &Self) -> bool {
        match (&self.coverage, &other.coverage) {
            (Some(ours), Some(theirs)) => {
                ours.present == theirs.present && ours.slice == theirs.slice
            }
            (None, None) => self.label == other.label,
            _ => false,
        }
    }

    /// Whether the two are known to share data.
    pub fn overlaps(&self, other: &Self) -> bool {
        self.shared(other).map_or_else(
            || self.label.eq_ignore_ascii_case(&other.label),
            |hours| hours.count() > 0,
        )
    }

    fn shared(&self, other: &Self) -> Option<Hours> {
        Some(
            self.coverage
                .as_ref()?
                .present
                .intersection(&other.coverage.as_ref()?.present),
        )
    }

    /// The hours that both hold; null where a label hides them.
    pub fn intersection(&self, other: &Self) -> Value {
        self.shared(other).map_or(
            Value::Null,
            |hours| object! { "hours": hours.count(), "ranges": hours.spelling() },
        )
    }

    /// Whether this window begins before the other does.
    pub fn starts_before(&self, other: &Self) -> bool {
        let start = |window: &Self| window.coverage.as_ref()?.present.start();
        start(self)
            .zip(start(other))
            .is_some_and(|(ours, theirs)| ours < theirs)
    }

    pub fn describe(&self) -> Value {
        let Some(Coverage {
            present,
            missing,
            unit,
            ..
        }) = &self.coverage
        else {
            return object! { "label": self.label, "granularity": "opaque" };
        };
        let granularity = match unit {
            Unit::Hour => "hourly",
            Unit::Day => "daily",
            Unit::Week => "weekly",
            Unit::Month => "monthly",
        };
        object! {
            "label": self.label,
            "granularity": granularity,
            "ranges": present.spelling(),
            "hours": present.count(),
            "missing_hours": missing.count(),
            "coverage": present.count() as f64 / (present.count() + missing.count()) as f64,
        }
    }

    fn fairness_to(&self, other: &Self) -> Fairness {
        let whole = |coverage: &Coverage| coverage.present.union(&coverage.missing);
        match (&self.coverage, &other.coverage) {
            _ if self.matches(other) => Fairness::Matched,
            (Some(ours), Some(theirs)) if ours.slice != theirs.slice => Fairness::Unmatched,
            (Some(ours), Some(theirs)) if whole(ours) == whole(theirs) => {
                Fairness::DifferentMissingHours
            }
            (Some(_), Some(_)) if self.overlaps(other) => Fairness::PartlyMatched,
            _ => Fairness::Unmatched,
        }
    }
}

impl Windows {
    pub fn eval_overlaps_train(&self) -> bool {
        self.train
            .as_ref()
            .zip(self.eval.as_ref())
            .is_some_and(|(train, eval)| train.overlaps(eval))
    }

    pub fn fairness_to(&self, other: &Self) -> Fairness {
        if self.eval_overlaps_train() || other.eval_overlaps_train() {
            return Fairness::EvalOverlapsTrain;
        }
        let compare = |ours: &Option<Window>, theirs: &Option<Window>| match (ours, theirs) {
            (Some(ours), Some(theirs)) => ours.fairness_to(theirs),
            (None, None) => Fairness::Unstated,
            _ => Fairness::Unmatched,
        };
        let eval = compare(&self.eval, &other.eval);
        let same_training = compare(&self.train, &other.train) <= Fairness::Unstated;
        if same_training {
            eval
        } else {
            eval.max(Fairness::DifferentTrainWindows)
        }
    }
}

impl Fairness {
    pub fn name(self) -> &'static str {
        match self {
            Self::Matched => "matched",
            Self::Unstated => "unstated",
            Self::DifferentTrainWindows => "different_train_windows",
            Self::DifferentMissingHours => "different_missing_hours",
            Self::PartlyMatched => "partly_matched",
            Self::Unmatched => "unmatched",
            Self::EvalOverlapsTrain => "eval_overlaps_train",
        }
    }

    pub fn allows_conclusion(self, train_windows_may_differ: bool) -> bool {
        self <= if train_windows_may_differ {
            Self::DifferentTrainWindows
        } else {
            Self::Unstated
        }
    }
}

#[cfg(test)]
mod tests;
