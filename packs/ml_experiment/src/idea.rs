//! What an arm or a hypothesis tries, and when two of them are too alike to be worth trying both.

use serde::{Deserialize, Serialize};

use crate::compact::{hash, sort};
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

/// An idea, parsed once so that it compares quickly with thousands of others. Words are hashes.
pub struct Profile {
    family: Option<u32>,
    name: u32,
    near_neighbors: Vec<u32>,
    /// None without parameters.
    param_names: Option<u32>,
    param_values: Vec<Setting>,
    route: Route,
}

#[derive(Clone, Copy)]
enum Setting {
    Number(f64),
    Word(u32),
}

impl Idea {
    pub fn profile(&self) -> Profile {
        let setting = |value: &String| match value.parse::<f64>() {
            Ok(number) if !number.is_nan() => Setting::Number(number),
            _ => Setting::Word(hash(value.to_ascii_lowercase().into_bytes())),
        };
        let names = self.params.keys().flat_map(|name| name.bytes().chain([0]));
        Profile {
            family: self.family.as_deref().map(letters),
            name: letters(&self.route),
            near_neighbors: self.near_neighbors.iter().map(|it| letters(it)).collect(),
            param_names: (!self.params.is_empty()).then(|| hash(names)),
            param_values: self.params.values().map(setting).collect(),
            route: Route::of(&self.route),
        }
    }

    pub fn is_near(&self, other: &Self) -> bool {
        self.profile().is_near(&other.profile())
    }
}

impl Profile {
    pub fn is_near(&self, other: &Self) -> bool {
        let names = |one: &Self, another: &Self| one.near_neighbors.contains(&another.name);
        if names(self, other) || names(other, self) {
            return true;
        }
        let same_family = self.family.zip(other.family).map(|(a, b)| a == b);
        if same_family != Some(false)
            && self.param_names.is_some()
            && self.param_names == other.param_names
        {
            let mut pairs = self.param_values.iter().zip(&other.param_values);
            return pairs.all(|pair| match pair {
                (Setting::Number(a), Setting::Number(b)) => are_near(*a, *b),
                (Setting::Word(a), Setting::Word(b)) => a == b,
                _ => false,
            });
        }
        let (ours, theirs) = (&self.route, &other.route);
        let inside =
            |part: &Route, whole: &Route| part.words.iter().all(|word| whole.words.contains(word));
        let words_agree = match same_family {
            Some(true) => inside(ours, theirs) || inside(theirs, ours),
            _ => ours.words == theirs.words,
        };
        let mut numbers = ours.numbers.iter().zip(&theirs.numbers);
        words_agree
            && (ours.numbers.len() != theirs.numbers.len()
                || numbers.all(|(a, b)| are_near(*a, *b)))
    }
}

/// A route's name without its punctuation, word order and version marks.
struct Route {
    words: Vec<u32>,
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
                route.words.extend((!versioned).then(|| hash(word.bytes())));
                word.len()
            };
            rest = &rest[length..];
        }
        sort(&mut route.words, u32::cmp);
        if route.words.is_empty() && route.numbers.is_empty() {
            route.words.push(hash(name.into_bytes()));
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
    letters(one) == letters(another)
}

/// A hash of the letters and digits alone, in lower case.
fn letters(text: &str) -> u32 {
    let mut text = text.to_lowercase();
    text.retain(char::is_alphanumeric);
    hash(text.into_bytes())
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
