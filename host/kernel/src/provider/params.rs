//! The parameters that a pack may fill in an operator's template.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::Object;
use crate::names::{is_id, suggestion};
use crate::safety::clip;

/// The type and the allowed values of a template's parameter.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Param {
    #[serde(rename = "type")]
    pub kind: ParamKind,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub min: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max: Option<f64>,
    /// If given, the only values allowed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub values: Vec<Value>,
}

/// The type of a template's parameter.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ParamKind {
    Integer,
    Number,
    Boolean,
    /// Letters, digits, dots, dashes and underscores, starting with a letter or a digit.
    Token,
    /// One line of up to 200 characters that does not start with a dash.
    Text,
}

/// Limits on a parameter's value.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Bounds {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub min: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max: Option<f64>,
    /// If given, the only values allowed.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub values: Vec<Value>,
}

impl Bounds {
    /// Whether `value` is within the bounds.
    pub fn holds(&self, value: &Value) -> bool {
        let number = value.as_f64();
        let same = |allowed: &Value| {
            allowed == value
                || ((allowed.is_f64() || value.is_f64())
                    && number.is_some()
                    && allowed.as_f64() == number)
        };
        self.min
            .is_none_or(|min| number.is_some_and(|number| number >= min))
            && self
                .max
                .is_none_or(|max| number.is_some_and(|number| number <= max))
            && (self.values.is_empty() || self.values.iter().any(same))
    }

    /// The bounds as a phrase, such as "at least 1 and at most 8".
    pub fn describe(&self) -> String {
        let values: Vec<String> = self.values.iter().map(Value::to_string).collect();
        let parts = [
            (!values.is_empty()).then(|| format!("one of {}", values.join(", "))),
            self.min.map(|min| format!("at least {min}")),
            self.max.map(|max| format!("at most {max}")),
        ];
        let parts: Vec<String> = parts.into_iter().flatten().collect();
        if parts.is_empty() {
            "any value".into()
        } else {
            parts.join(" and ")
        }
    }
}

impl Param {
    /// The bounds that the parameter declares.
    pub fn bounds(&self) -> Bounds {
        Bounds {
            min: self.min,
            max: self.max,
            values: self.values.clone(),
        }
    }
}

impl ParamKind {
    /// The error says what the value would have to be.
    pub(crate) fn check(self, value: &Value) -> Result<(), &'static str> {
        let is_line = |text: &str| {
            let breaks = |c: char| c.is_control() || matches!(c, '\u{2028}' | '\u{2029}');
            text.chars().count() <= 200 && !text.starts_with('-') && !text.contains(breaks)
        };
        let (fits, wanted) = match self {
            Self::Integer => (value.is_i64() || value.is_u64(), "an integer"),
            Self::Number => (value.is_number(), "a number"),
            Self::Boolean => (value.is_boolean(), "true or false"),
            Self::Token => (
                value.as_str().is_some_and(is_id),
                "a token of letters, digits, dots, dashes and underscores",
            ),
            Self::Text => (
                value.as_str().is_some_and(is_line),
                "one line of up to 200 characters that does not start with a dash",
            ),
        };
        if fits { Ok(()) } else { Err(wanted) }
    }
}

/// Checks that `given` has exactly the declared parameters, each with a valid value.
pub fn check_params(declared: &BTreeMap<String, Param>, given: &Object) -> Result<(), String> {
    if let Some(name) = given.keys().find(|name| !declared.contains_key(*name)) {
        return Err(format!(
            "there is no parameter `{}`. {}",
            clip(name, 60),
            suggestion(name, declared.keys())
        ));
    }
    for (name, param) in declared {
        let value = given
            .get(name)
            .ok_or_else(|| format!("parameter `{name}` is missing"))?;
        param
            .kind
            .check(value)
            .map_err(|wanted| format!("parameter `{name}` must be {wanted}"))?;
        if !param.bounds().holds(value) {
            return Err(format!(
                "parameter `{name}` must be {}",
                param.bounds().describe()
            ));
        }
    }
    Ok(())
}

/// The name in a template argument that is exactly `{name}`.
pub fn placeholder(argument: &str) -> Option<&str> {
    argument
        .strip_prefix('{')?
        .strip_suffix('}')
        .filter(|name| is_id(name))
}
