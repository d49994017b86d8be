//! A set of hours, kept as sorted ranges that neither touch nor overlap.

use std::ops::Range;

use super::moment::spell;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Hours(Vec<Range<i64>>);

impl Hours {
    pub fn add(&mut self, mut new: Range<i64>) {
        if new.is_empty() {
            return;
        }
        self.0.retain(|old| {
            let apart = old.end < new.start || new.end < old.start;
            if !apart {
                new = new.start.min(old.start)..new.end.max(old.end);
            }
            apart
        });
        let position = self.0.partition_point(|old| old.start < new.start);
        self.0.insert(position, new);
    }

    pub fn count(&self) -> i64 {
        self.0.iter().map(|range| range.end - range.start).sum()
    }

    pub fn union(&self, other: &Self) -> Self {
        let mut all = self.clone();
        other.0.iter().for_each(|range| all.add(range.clone()));
        all
    }

    pub fn intersection(&self, other: &Self) -> Self {
        let mut shared = Self::default();
        for ours in &self.0 {
            for theirs in &other.0 {
                shared.add(ours.start.max(theirs.start)..ours.end.min(theirs.end));
            }
        }
        shared
    }

    pub fn without(&self, other: &Self) -> Self {
        let mut gaps = Self::default();
        let mut start = i64::MIN;
        for range in &other.0 {
            gaps.add(start..range.start);
            start = range.end;
        }
        gaps.add(start..i64::MAX);
        self.intersection(&gaps)
    }

    pub fn start(&self) -> Option<i64> {
        self.0.first().map(|range| range.start)
    }

    /// A spelling that reads back as the same hours.
    pub fn spelling(&self) -> String {
        let one = |range: &Range<i64>| {
            let hourly = range.start % 24 != 0 || range.end % 24 != 0;
            format!(
                "{}..{}",
                spell(range.start, hourly),
                spell(range.end, hourly)
            )
        };
        self.0.iter().map(one).collect::<Vec<_>>().join(", ")
    }
}
