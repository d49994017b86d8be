//! Commands and their arguments, as ordinary Rust types.
//!
//! [`Pack::Command`](crate::Pack::Command) is an enum with `#[serde(rename_all = "kebab-case")]`.
//! Each variant is a command, each of its fields a flag (`task_id` is `--task-id`), and doc
//! comments are the help.
//!
//! | Field | Argument |
//! | --- | --- |
//! | [`Token`], [`Text`] or `String`, [`Ref`] | text that the host has checked for public safety |
//! | [`File`](crate::File) | a path, which the host has opened |
//! | an integer, `f64` | a number, always finite |
//! | `bool` | a flag without a value |
//! | an enum of unit variants | one of its names |
//! | [`Switch<E>`] | one of `E`'s names, each a flag of its own |
//! | `Vec<T>` | repeatable; `#[schemars(length(min = 1))]` makes it required |
//! | `Option<T>`, `#[serde(default)]` | optional; the help shows a default if `T` is `Serialize` |
//! | `#[serde(flatten)]` | the fields of another struct |
//! | `#[schemars(length(max = 400))]` | text of up to 400 characters, in place of 160 |
//! | `#[schemars(inner(length(max = 400)))]` | the same for each item of a `Vec` |
//!
//! A second value for a flag that takes one is a usage error. On a variant,
//! `#[schemars(extend("last_flag_wins" = true))]` makes the last value count instead.
//!
//! The host owns `--format`, `--project`, `--registry`, `--agent-id`, `--as-owner`, `--goal-id`,
//! `--ledger-path`, `--dry-run` and `--help`.
//!
//! ```
//! use loopx_sdk::prelude::*;
//!
//! #[derive(Deserialize, JsonSchema)]
//! #[serde(rename_all = "snake_case")]
//! enum Direction {
//!     HigherIsBetter,
//!     LowerIsBetter,
//! }
//!
//! #[derive(Deserialize, JsonSchema)]
//! #[serde(rename_all = "kebab-case")]
//! enum Command {
//!     /// Picks the best value.
//!     PickBest { metric: Token, values: Vec<f64>, direction: Switch<Direction> },
//! }
//! # #[derive(Deserialize, JsonSchema)]
//! # struct Scores;
//! # impl Pack for Scores {
//! #     const NAME: &str = "scores";
//! #     const VERSION: &str = "1.0.0";
//! #     type Command = Command;
//! # }
//!
//! // loopx scores pick-best --metric loss --values 0.3,0.2 --lower-is-better
//! let command = &loopx_sdk::manifest::<Scores>()?["commands"][0];
//! assert_eq!(command["name"], "pick-best");
//! let direction = &command["arguments"][2];
//! assert_eq!(direction["choices"], json!(["higher_is_better", "lower_is_better"]));
//! # Ok::<(), Failure>(())
//! ```

use std::borrow::Cow;
use std::fmt;
use std::ops::Deref;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};

macro_rules! string_argument {
    ($(#[$doc:meta])* $name:ident, $format:literal) => {
        $(#[$doc])*
        #[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(Serialize, Deserialize)]
        #[serde(transparent)]
        pub struct $name(pub String);

        impl $name {
            /// The text.
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl Deref for $name {
            type Target = str;

            fn deref(&self) -> &str {
                &self.0
            }
        }

        impl AsRef<str> for $name {
            fn as_ref(&self) -> &str {
                &self.0
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.fmt(f)
            }
        }

        impl From<&str> for $name {
            fn from(text: &str) -> Self {
                Self(text.into())
            }
        }

        impl From<String> for $name {
            fn from(text: String) -> Self {
                Self(text)
            }
        }

        impl From<$name> for String {
            fn from(text: $name) -> Self {
                text.0
            }
        }

        impl JsonSchema for $name {
            fn inline_schema() -> bool {
                true
            }

            fn schema_name() -> Cow<'static, str> {
                stringify!($name).into()
            }

            fn json_schema(_: &mut SchemaGenerator) -> Schema {
                json_schema!({"type": "string", "format": $format})
            }
        }
    };
}

string_argument! {
    /// One public-safe word, such as an id. The host refuses any other argument.
    Token, "token"
}

string_argument! {
    /// Public-safe text, with white space folded. The host refuses any other argument.
    Text, "text"
}

string_argument! {
    /// A reference. Like [`Text`], but what is not public-safe arrives as `redacted:` and a digest.
    Ref, "ref"
}

/// An enum of unit variants, each of which is a flag of its own: `lower_is_better` is
/// `--lower-is-better`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Switch<E>(pub E);

impl<E> Deref for Switch<E> {
    type Target = E;

    fn deref(&self) -> &E {
        &self.0
    }
}

impl<E: JsonSchema> JsonSchema for Switch<E> {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        format!("Switch_{}", E::schema_name()).into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        let mut schema = E::json_schema(generator);
        schema.insert("format".into(), "switch".into());
        schema
    }
}
