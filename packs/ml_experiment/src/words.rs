//! Numbers and lists as people read them.

use serde::Serialize;

use crate::compact::sort;

/// Four significant digits, and more before the point where there are more.
pub fn number(value: f64) -> String {
    let size = value.abs();
    if size == 0.0 {
        return "0".into();
    }
    if !(1e-4..1e9).contains(&size) {
        return format!("{value:.2e}");
    }
    let decimals = (3.0 - size.log10().floor()).max(0.0) as usize;
    let text = format!("{value:.decimals$}");
    if decimals == 0 {
        text
    } else {
        text.trim_end_matches('0').trim_end_matches('.').into()
    }
}

pub fn signed(value: f64) -> String {
    format!("{}{}", if value > 0.0 { "+" } else { "" }, number(value))
}

#[inline(never)]
pub fn or_dash(value: Option<f64>) -> String {
    value.map_or_else(|| "-".into(), number)
}

#[inline(never)]
pub fn count(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// The day of a time in RFC 3339.
pub fn date(time: &str) -> &str {
    time.split('T').next().unwrap_or(time)
}

/// Such as `lr=0.01, width=256`.
pub fn settings(params: &crate::run::Params) -> String {
    let pairs = params.iter().map(|(name, value)| format!("{name}={value}"));
    pairs.collect::<Vec<_>>().join(", ")
}

/// The first few items, and how many more there are.
pub fn some_of(items: &[String], most: usize) -> String {
    let shown = items
        .iter()
        .take(most)
        .map(String::as_str)
        .collect::<Vec<_>>()
        .join(", ");
    if items.len() > most {
        format!("{shown} and {} more", items.len() - most)
    } else {
        shown
    }
}

#[inline(never)]
pub fn clip(text: &str, most: usize) -> String {
    if text.chars().count() <= most {
        return text.into();
    }
    text.chars()
        .take(most.saturating_sub(1))
        .chain(['…'])
        .collect()
}

/// The name under which a unit variant is serialised.
#[inline(never)]
pub fn name_of(variant: impl Serialize) -> String {
    serde_json::json!(variant)
        .as_str()
        .unwrap_or_default()
        .into()
}

/// A sentence that offers the names nearest to a mistyped one.
pub fn choices(wanted: &str, known: &[String]) -> String {
    let mut known = known.to_vec();
    sort(&mut known, String::cmp);
    known.dedup();
    sort(&mut known, |a, b| {
        strsim::levenshtein(wanted, a).cmp(&strsim::levenshtein(wanted, b))
    });
    if known.is_empty() {
        "There are none yet.".into()
    } else {
        format!("Choose from: {}.", some_of(&known, 8))
    }
}
