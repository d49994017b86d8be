//! Small pieces that several pages use.

use loopx_kernel::names::name_of;
use loopx_kernel::{Object, Time, safety};
use maud::{Markup, Render, html};
use serde::Serialize;
use serde_json::Value;

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Tone {
    Plain,
    Good,
    Busy,
    Warn,
    Bad,
}

/// A coloured label. The label must make sense without the colour.
pub fn badge(tone: Tone, label: impl Render) -> Markup {
    html! { span class={ "badge " (name_of(&tone)) } { (label) } }
}

/// `promotion_candidate` as "Promotion candidate".
pub fn humanize(name: &str) -> String {
    let spaced = name.replace('_', " ");
    let mut letters = spaced.chars();
    letters
        .next()
        .into_iter()
        .flat_map(char::to_uppercase)
        .chain(letters)
        .collect()
}

pub fn label_of(variant: &impl Serialize) -> String {
    humanize(&name_of(variant))
}

/// A host message as a sentence: capitalised, unless it starts with a name or a path, and with a
/// full stop.
pub fn sentence(message: &str) -> String {
    let (first, rest) = message.split_at(message.find(' ').unwrap_or(message.len()));
    let first = if first.bytes().all(|byte| byte.is_ascii_lowercase()) {
        humanize(first)
    } else {
        first.into()
    };
    format!(
        "{first}{rest}{}",
        if message.ends_with(['.', '?', '!', '…', '。', '？']) {
            ""
        } else {
            "."
        }
    )
}

/// A host message, with its backticked parts as `<code>`.
pub fn words(text: &str) -> Markup {
    html! {
        @for (index, part) in text.split('`').enumerate() {
            @if index % 2 == 0 { (part) } @else { code { (part) } }
        }
    }
}

/// `10000` as "10,000".
pub fn number(value: usize) -> String {
    match value / 1_000 {
        0 => value.to_string(),
        thousands => format!("{},{:03}", number(thousands), value % 1_000),
    }
}

pub fn count(value: usize, noun: &str) -> String {
    format!(
        "{} {noun}{}",
        number(value),
        if value == 1 { "" } else { "s" }
    )
}

/// A text that the owner decides on. A character that would be invisible, or reorder the text, is
/// spelled out.
pub fn exact_text(text: &str) -> Markup {
    let is_hidden = |c: char| {
        matches!(c, '\u{200b}' | '\u{2060}'..='\u{2064}' | '\u{feff}' | '\u{e0000}'..='\u{e007f}')
            || (!matches!(c, ' '..='~') && safety::printable(c.encode_utf8(&mut [0; 4])).is_empty())
    };
    html! {
        @for run in text.split_inclusive(is_hidden) {
            (run.strip_suffix(is_hidden).unwrap_or(run))
            @if let Some(hidden) = run.chars().next_back().filter(|last| is_hidden(*last)) {
                mark { (format!("U+{:04X}", u32::from(hidden))) }
            }
        }
    }
}

/// A list to choose from. `options` are values with their labels.
pub fn select(
    name: &str,
    chosen: &str,
    options: impl IntoIterator<Item = (String, String)>,
) -> Markup {
    html! {
        select name=(name) {
            @for (value, label) in options {
                option value=(value) selected[value == chosen] { (label) }
            }
        }
    }
}

/// The options of a `select` for these variants, after an empty one if that has a label.
pub fn options<T: Serialize>(none: Option<&str>, variants: &[T]) -> Vec<(String, String)> {
    let named = variants.iter().map(|it| (name_of(it), label_of(it)));
    none.map(|label| (String::new(), label.into()))
        .into_iter()
        .chain(named)
        .collect()
}

pub fn time(at: Time) -> Markup {
    let exact = at.to_string();
    let minute = exact
        .rsplit_once(':')
        .map_or(exact.as_str(), |(minute, _)| minute)
        .replace('T', " ");
    html! { time datetime=(exact) { (minute) " UTC" } }
}

/// The notice for an empty list. `next` says how to fill it.
pub fn empty(what: &str, next: &str) -> Markup {
    html! { p.empty { strong { (what) } " " (words(next)) } }
}

/// A button that opens more in place. The script finds it again by `id` after an update.
/// A name that a user chose needs a prefix, or it could be the id of something else on the page.
pub fn panel(id: &str, label: impl Render, content: Markup) -> Markup {
    html! { details.panel { summary.button #(id) { (label) } div.inside { (content) } } }
}

/// Labels and their values; one with no value is left out.
pub fn facts<'a>(facts: impl IntoIterator<Item = (&'a str, Option<Markup>)>) -> Markup {
    html! {
        dl.facts {
            @for (label, value) in facts {
                @if let Some(value) = value { div { dt { (label) } dd { (value) } } }
            }
        }
    }
}

pub fn plain(value: impl Render) -> Option<Markup> {
    Some(value.render())
}

pub fn code(value: impl Render) -> Option<Markup> {
    Some(html! { code { (value) } })
}

/// A JSON object, with a line for each value.
pub fn pairs(object: &Object) -> Option<Markup> {
    (!object.is_empty()).then(|| pairs_under("", object))
}

fn pairs_under(path: &str, object: &Object) -> Markup {
    html! {
        @for (name, value) in object {
            @match value {
                Value::Object(inner) if !inner.is_empty() => {
                    (pairs_under(&format!("{path}{name}."), inner))
                },
                Value::String(text) => p { span.quiet { (path) (name) ": " } (text) },
                other => p { span.quiet { (path) (name) ": " } (other) },
            }
        }
    }
}

/// In place of what is private, for a link that is not the owner's.
pub fn withheld(what: &str) -> Markup {
    html! { p.quiet { "Only the owner's link shows " (what) "." } }
}
