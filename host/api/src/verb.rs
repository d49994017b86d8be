//! What makes a type a request, and the table that lists a module's verbs.

use loopx_kernel::Error;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::Authority;

/// A verb's arguments.
pub trait Request: Clone + DeserializeOwned + JsonSchema {
    /// What the verb answers.
    type Reply: Serialize + JsonSchema;

    /// The verb's words on the command line, such as `todo add`.
    const NAME: &'static str;
    /// The least authority that it needs. Its service may ask for more.
    const AUTHORITY: Authority;

    /// The error for a reply that reports a failure, such as that of a failed turn.
    fn failure(_reply: &Self::Reply) -> Option<Error> {
        None
    }
}

/// A request type, described for code that goes over all of them.
pub struct Verb {
    /// See [`Request::NAME`].
    pub name: &'static str,
    /// See [`Request::AUTHORITY`].
    pub authority: Authority,
    /// Makes the request's schema.
    pub request: fn(&mut SchemaGenerator) -> Schema,
    /// Makes the reply's schema.
    pub reply: fn(&mut SchemaGenerator) -> Schema,
}

/// Implements [`Request`] for each line, and lists the lines in the module's `VERBS`.
macro_rules! verbs {
    ($($name:literal: $request:ident -> $reply:ident, $authority:ident
        $(, fails by $failure:path)?;)*) => {
        $(impl $crate::Request for $request {
            type Reply = $reply;

            const NAME: &'static str = $name;
            const AUTHORITY: $crate::Authority = $crate::Authority::$authority;

            $(fn failure(reply: &$reply) -> Option<loopx_kernel::Error> {
                $failure(reply)
            })?
        })*

        pub(crate) const VERBS: &[$crate::Verb] = &[$($crate::Verb {
            name: $name,
            authority: $crate::Authority::$authority,
            request: schemars::SchemaGenerator::subschema_for::<$request>,
            reply: schemars::SchemaGenerator::subschema_for::<$reply>,
        }),*];
    };
}
