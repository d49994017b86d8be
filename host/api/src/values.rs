//! Arguments that are written as text, in a flag and in JSON alike.

use std::str::FromStr;

use loopx_kernel::Object;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

/// A length of at least one second, written as `90`, `15m` or `2h`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(try_from = "Value")]
#[schemars(with = "String", !try_from, inline)]
pub struct TimeLimit {
    pub seconds: u64,
}

impl FromStr for TimeLimit {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match seconds(text)? {
            0 => Err("The least is one second.".into()),
            seconds => Ok(Self { seconds }),
        }
    }
}

impl TryFrom<Value> for TimeLimit {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        value
            .as_str()
            .map_or_else(|| value.to_string().parse(), str::parse)
    }
}

/// One named value for whoever works on a todo, written as `KEY=VALUE`.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(inline)]
pub struct Input {
    pub key: String,
    pub value: String,
}

impl FromStr for Input {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (key, value) = text.split_once('=').ok_or("write KEY=VALUE")?;
        Ok(Self {
            key: key.into(),
            value: value.into(),
        })
    }
}

impl TryFrom<String> for Input {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse()
    }
}

/// The bytes of a JSON object, not yet parsed. In a JSON request it is the object itself.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(from = "Object")]
#[schemars(inline)]
pub struct JsonText(pub Vec<u8>);

impl From<Object> for JsonText {
    fn from(object: Object) -> Self {
        Value::Object(object).to_string().into()
    }
}

impl From<String> for JsonText {
    fn from(text: String) -> Self {
        Self(text.into_bytes())
    }
}

/// Parses a length such as `90`, `15m` or `2h`.
pub(crate) fn seconds(text: &str) -> Result<u64, String> {
    loopx_kernel::time::seconds_in(text).map_err(|error| error.hint)
}

/// A count's default, for `#[serde(default = "count::<20>")]`.
pub(crate) fn count<const N: usize>() -> usize {
    N
}
