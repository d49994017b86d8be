//! What an arm or a hypothesis tries, and when two of them are too alike to be worth trying both.

use serde::{Deserialize, Serialize};

use crate::compact::sort;
use crate::run::Params;

/// Numbers within this factor of each other are the same setting.
const NEAR_FACTOR: f64 = 2.0;
/// Words that mark another go at the same thing.
const RETRY_WORDS: &[&str] = &[
    "v", "rev", "try", "retry", "attempt", "rerun", "again", "copy", "new", "final", "fix",
];

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Idea {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub family: Option<String>,
    pub route: String,
    #[serde(skip_serializing_if = "Params::is_empty")]
    pub params: Params,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub near_neighbors: Vec<String>,
}

impl Idea {
    pub fn is_near(&self, other: &Self) -> bool {
        let names = |one: &Self, another: &Self| {
            one.near_neighbors
                .iter()
                .any(|name| same_words(name, &another.route))
        };
        if names(self, other) || names(other, self) {
            return true;
        }
        let families = self
            .family
            .as_ref()
            .zip(other.family.as_ref())
            .map(|(ours, theirs)| same_words(ours, theirs));
        if families != Some(false)
            && !self.params.is_empty()
            && self.params.keys().eq(other.params.keys())
        {
            return self
                .params
                .values()
                .zip(other.params.values())
                .all(|(ours, theirs)| same_setting(ours, theirs));
        }
        let (ours, theirs) = (Route::of(&self.route), Route::of(&other.route));
        let numbers_agree = ours.numbers.len() != theirs.numbers.len()
            || ours
                .numbers
                .iter()
                .zip(&theirs.numbers)
                .all(|(ours, theirs)| are_near(*ours, *theirs));
        let inside =
            |part: &Route, whole: &Route| part.words.iter().all(|word| whole.words.contains(word));
        let variant = inside(&ours, &theirs) || inside(&theirs, &ours);
        numbers_agree && (ours.words == theirs.words || (families == Some(true) && variant))
    }
}

/// A route's name without its punctuation, word order and version marks.
struct Route {
    words: Vec<String>,
    numbers: Vec<f64>,
}

impl Route {
    fn of(name: &str) -> Self {
        let name = name.to_lowercase();
        let mut route = Self {
            words: Vec::new(),
            numbers: Vec::new(),
        };
        let (mut rest, mut versioned) = (name.as_str(), false);
        while let Some(start) = rest.find(char::is_alphanumeric) {
            rest = &rest[start..];
            let length = if let Some((number, length)) = leading_number(rest) {
                route.numbers.extend((!versioned).then_some(number));
                versioned = false;
                length
            } else {
                let word = rest
                    .split(|c: char| !c.is_alphanumeric() || c.is_ascii_digit())
                    .next()
                    .unwrap_or(rest);
                versioned = RETRY_WORDS.contains(&word);
                route.words.extend((!versioned).then(|| word.to_owned()));
                word.len()
            };
            rest = &rest[length..];
        }
        sort(&mut route.words, String::cmp);
        if route.words.is_empty() && route.numbers.is_empty() {
            route.words.push(name);
        }
        route
    }
}

/// The longest number at the front, such as `3e-4`, and its length.
fn leading_number(text: &str) -> Option<(f64, usize)> {
    let digits = text
        .bytes()
        .take_while(|byte| byte.is_ascii_digit() || b".e-".contains(byte))
        .count();
    let starts_well = text.starts_with(|first: char| first.is_ascii_digit());
    (1..=digits)
        .rev()
        .filter(|_| starts_well)
        .find_map(|length| Some((text[..length].parse().ok()?, length)))
}

pub fn same_words(one: &str, another: &str) -> bool {
    let letters = |text: &str| {
        text.to_lowercase()
            .chars()
            .filter(|c| c.is_alphanumeric())
            .collect::<String>()
    };
    letters(one) == letters(another)
}

fn same_setting(one: &str, another: &str) -> bool {
    match (one.parse(), another.parse()) {
        (Ok(one), Ok(another)) => are_near(one, another),
        _ => one.eq_ignore_ascii_case(another),
    }
}

fn are_near(one: f64, another: f64) -> bool {
    one == another || (1.0 / NEAR_FACTOR..=NEAR_FACTOR).contains(&(one / another))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn idea(family: &str, route: &str, params: &[(&str, &str)]) -> Idea {
        let params = params
            .iter()
            .map(|(name, value)| (name.to_string(), value.to_string()))
            .collect();
        Idea {
            family: Some(family.into()),
            route: route.into(),
            params,
            near_neighbors: Vec::new(),
        }
    }

    #[test]
    fn names_decide_where_there_are_no_parameters() {
        let retired = idea("Label smoothing", "smooth_labels_0.1", &[]);
        for (family, route, near) in [
            ("label_smoothing", "smooth_labels_0.15", true),
            ("label smoothing", "Labels-Smooth-0.1-v7", true),
            ("label smoothing", "smooth_labels_late", true),
            ("renamed", "smooth_labels_0.1_retry2", true),
            ("label smoothing", "smooth_labels_1e-3", false),
            ("label smoothing", "mixup", false),
            ("schedule", "smooth_labels_late", false),
        ] {
            let other = idea(family, route, &[]);
            assert_eq!(
                [retired.is_near(&other), other.is_near(&retired)],
                [near; 2],
                "{route}"
            );
        }
    }

    #[test]
    fn parameters_outrank_names() {
        let retired = idea("optimiser", "a", &[("lr", "0.01"), ("kind", "sgd")]);
        assert!(retired.is_near(&idea("optimiser", "b", &[("lr", "2e-2"), ("kind", "SGD")])));
        assert!(!retired.is_near(&idea("optimiser", "a", &[("lr", "0.1"), ("kind", "sgd")])));
        assert!(!retired.is_near(&idea("optimiser", "a", &[("lr", "0.01"), ("kind", "adam")])));
    }

    #[test]
    fn a_named_neighbour_is_near() {
        let retired = Idea {
            near_neighbors: vec!["cut-mix".into()],
            ..idea("augment", "mixup", &[])
        };
        assert!(idea("other", "CutMix", &[]).is_near(&retired));
    }
}
