//! Validation failures: cheap to build while branches are tried, and formatted only at the end.

use serde_json::{Number, Value};

use super::{Violation, pointer_step};
use crate::Object;
use crate::names::{nearest, suggestion};
use crate::safety::scrub;

/// The most names that a hint chooses from.
const MAX_NAMES: usize = 500;

/// One step of a path into a value.
#[derive(PartialEq)]
pub enum Step {
    Key(String),
    Index(usize),
}

/// The rule that a value breaks.
pub enum Problem<'a> {
    Type(Vec<&'a str>),
    Choice(Vec<&'a Value>),
    /// The key, and the `properties` that it is not among.
    UnknownKey(String, Vec<&'a Object>),
    /// The key, and why `propertyNames` refused it.
    BadKey(String, Box<Problem<'a>>),
    Missing(&'a str),
    Bound(&'static str, Number),
    Repeated,
    Ambiguous,
    Forbidden,
}

/// A problem, and where in the value it is.
pub struct Fault<'a> {
    /// Innermost first.
    path: Vec<Step>,
    problem: Problem<'a>,
    /// Whether the path is just the tag of an enum.
    wrong_tag: bool,
}

impl<'a> From<Problem<'a>> for Fault<'a> {
    fn from(problem: Problem<'a>) -> Self {
        Self {
            path: Vec::new(),
            problem,
            wrong_tag: false,
        }
    }
}

impl<'a> Fault<'a> {
    /// The same fault, one step further from the root.
    pub fn at(mut self, step: Step) -> Self {
        self.path.push(step);
        Self {
            wrong_tag: false,
            ..self
        }
    }

    /// The same fault, placed at an enum's tag.
    pub fn at_tag(self, key: &str) -> Self {
        Self {
            wrong_tag: true,
            ..self.at(Step::Key(key.into()))
        }
    }

    /// The same fault, as one about the key itself.
    pub fn about_key(self, key: &str) -> Self {
        Problem::BadKey(key.into(), Box::new(self.problem)).into()
    }

    /// Picks the fault of the branch that came closest to matching, merging ties at one path.
    pub fn closest(faults: Vec<Self>) -> Self {
        let best =
            faults
                .into_iter()
                .reduce(|best, next| match next.closeness().cmp(&best.closeness()) {
                    std::cmp::Ordering::Greater => next,
                    std::cmp::Ordering::Equal if next.path == best.path => best.join(next.problem),
                    _ => best,
                });
        best.unwrap_or_else(|| Problem::Forbidden.into())
    }

    fn closeness(&self) -> usize {
        match (&self.problem, self.path.len()) {
            _ if self.wrong_tag => 2,
            (Problem::Type(_) | Problem::Forbidden, 0) => 0,
            (Problem::Choice(_), 0) => 1,
            (Problem::UnknownKey(..), 0) => 3,
            (_, depth) => 4 + depth,
        }
    }

    fn join(mut self, other: Problem<'a>) -> Self {
        match (&mut self.problem, other) {
            (Problem::Type(names), Problem::Type(more)) => {
                names.extend(more);
                names.sort_unstable();
                names.dedup();
            }
            (Problem::Choice(choices), Problem::Choice(more)) if choices.len() < MAX_NAMES => {
                choices.extend(more)
            }
            (Problem::UnknownKey(key, known), Problem::UnknownKey(same, more)) if *key == same => {
                known.extend(more)
            }
            _ => {}
        }
        self
    }

    /// Formats the fault. `whole` is the value that was validated.
    pub fn explain(self, whole: &Value) -> Violation {
        let (mut pointer, mut subject, mut value) = (String::new(), "the value".to_owned(), whole);
        for step in self.path.iter().rev() {
            match step {
                Step::Key(key) => {
                    pointer += &key_step(key);
                    (subject, value) = (quote(key), &value[key]);
                }
                Step::Index(index) => {
                    pointer += &format!("/{index}");
                    (subject, value) = (format!("item {} of {subject}", index + 1), &value[index]);
                }
            }
        }
        if let Problem::UnknownKey(key, _) | Problem::BadKey(key, _) = &self.problem {
            pointer += &key_step(key);
        }
        let (message, hint) = self.problem.describe(&subject, value);
        Violation {
            pointer,
            message,
            hint,
        }
    }
}

impl Problem<'_> {
    /// The message and the hint.
    fn describe(&self, subject: &str, value: &Value) -> (String, String) {
        let shown = show(value);
        match self {
            Self::Type(names) => {
                let wanted: Vec<&str> = names
                    .iter()
                    .filter(|name| **name != "null" || names.len() == 1)
                    .map(|name| describe_type(name))
                    .collect();
                let wanted = wanted.join(" or ");
                let hint = match value {
                    Value::Bool(_) | Value::Number(_) if names.contains(&"string") => {
                        "Put it in quotes.".into()
                    }
                    Value::String(_) if names.contains(&"array") => {
                        "Put it in brackets, as in [a, b].".into()
                    }
                    _ => format!("Write {wanted} there."),
                };
                (format!("{subject} must be {wanted}, not {shown}"), hint)
            }
            Self::Choice(choices) => {
                let known = choices
                    .iter()
                    .filter(|choice| !choice.is_null())
                    .take(MAX_NAMES)
                    .map(|choice| plain(choice));
                (
                    format!("{subject} cannot be {shown}"),
                    suggest(&plain(value), known),
                )
            }
            Self::UnknownKey(key, known) => {
                let known = known
                    .iter()
                    .flat_map(|properties| properties.keys())
                    .take(MAX_NAMES);
                (
                    format!("unknown key {}", quote(key)),
                    suggest(key, known.map(|key| scrub(key, 60))),
                )
            }
            Self::BadKey(key, problem) => {
                let (message, hint) = problem.describe("a key", &key.as_str().into());
                (
                    if matches!(**problem, Self::Choice(_)) {
                        format!("unknown key {}", quote(key))
                    } else {
                        message
                    },
                    hint,
                )
            }
            Self::Missing(key) => {
                let present = value
                    .as_object()
                    .into_iter()
                    .flat_map(Object::keys)
                    .take(MAX_NAMES);
                let hint = match nearest(key, present.map(|key| scrub(key, 60))).first() {
                    Some(near) => {
                        format!("Add {}; `{near}` may be a misspelling of it.", quote(key))
                    }
                    None => format!("Add {}.", quote(key)),
                };
                (format!("{subject} lacks the key {}", quote(key)), hint)
            }
            Self::Bound(keyword, bound) => {
                let rule = describe_bound(keyword, bound);
                let found = if value.is_number() || value.is_string() {
                    format!(", unlike {shown}")
                } else {
                    String::new()
                };
                (
                    format!("{subject} must {rule}{found}"),
                    format!("Change it to {rule}."),
                )
            }
            Self::Repeated => (
                format!("{subject} repeats {shown}"),
                "Remove the repeat.".into(),
            ),
            Self::Ambiguous => (
                format!("{subject} fits more than one of its forms"),
                "Keep the keys of one form only.".into(),
            ),
            Self::Forbidden => (
                format!("{subject} cannot be {shown}"),
                "Remove it, or give another value.".into(),
            ),
        }
    }
}

fn describe_type(name: &str) -> &'static str {
    match name {
        "boolean" => "true or false",
        "integer" => "a whole number",
        "number" => "a number",
        "string" => "text",
        "array" => "a list",
        "object" => "a map",
        _ => "empty",
    }
}

fn describe_bound(keyword: &str, bound: &Number) -> String {
    let side = if keyword.starts_with("min") {
        "at least"
    } else {
        "at most"
    };
    let plural = if bound.as_u64() == Some(1) { "" } else { "s" };
    match keyword {
        "minimum" | "maximum" => format!("be {side} {bound}"),
        "exclusiveMinimum" => format!("be more than {bound}"),
        "exclusiveMaximum" => format!("be less than {bound}"),
        "multipleOf" => format!("be a multiple of {bound}"),
        "minLength" | "maxLength" => format!("have {side} {bound} character{plural}"),
        "minItems" | "maxItems" => format!("have {side} {bound} item{plural}"),
        _ => format!("have {side} {bound} key{plural}"),
    }
}

fn suggest(wanted: &str, known: impl Iterator<Item = String>) -> String {
    let mut distinct = Vec::new();
    for name in known {
        if !distinct.contains(&name) {
            distinct.push(name);
        }
    }
    if distinct.is_empty() {
        "Remove it.".into()
    } else {
        suggestion(wanted, distinct)
    }
}

/// One step of a JSON pointer, scrubbed because pointers appear in errors.
pub fn key_step(key: &str) -> String {
    pointer_step(&scrub(key, 200))
}

/// Scrubbed text in backticks.
pub fn quote(text: &str) -> String {
    format!("`{}`", scrub(text, 60))
}

fn plain(value: &Value) -> String {
    value
        .as_str()
        .map_or_else(|| scrub(&value.to_string(), 60), |text| scrub(text, 60))
}

fn show(value: &Value) -> String {
    match value {
        Value::Null => "empty".into(),
        Value::Array(_) => "a list".into(),
        Value::Object(_) => "a map".into(),
        Value::String(text) if text.trim().is_empty() => "blank text".into(),
        // Say "the text", or the error for a quoted `"true"` would read as a contradiction.
        Value::String(text) if text.parse::<f64>().is_ok() || text.parse::<bool>().is_ok() => {
            format!("the text {}", quote(text))
        }
        _ => format!("`{}`", plain(value)),
    }
}
