//! Whether `validate` would enforce everything that a schema says.

use std::collections::HashMap;

use serde_json::Value;

use super::fault::{key_step, quote};
use super::scalars::weight;
use super::{Violation, resolve, type_names};

const MAX_NODES: usize = 100_000;
const MAX_DEPTH: usize = 64;
const TYPES: [&str; 7] = [
    "null", "boolean", "integer", "number", "string", "array", "object",
];

/// Refuses a schema that is malformed, or has a keyword that `validate` would not enforce.
pub fn check_supported(schema: &Value) -> Result<(), Violation> {
    if weight(schema) > MAX_NODES {
        return Err(Violation::new(
            "",
            format!("the schema has more than {MAX_NODES} parts"),
            "Make it smaller.",
        ));
    }
    Checker {
        root: schema,
        settled: HashMap::new(),
    }
    .check(schema, 0)
}

struct Checker<'a> {
    root: &'a Value,
    /// For each reference met: false while it is being followed, true once it is known to end.
    settled: HashMap<&'a str, bool>,
}

impl<'a> Checker<'a> {
    fn check(&mut self, schema: &'a Value, depth: usize) -> Result<(), Violation> {
        expect(
            depth <= MAX_DEPTH,
            &format!("nested at most {MAX_DEPTH} levels deep"),
        )?;
        expect(
            schema.is_object() || schema.is_boolean(),
            "a map, true or false",
        )?;
        for (keyword, value) in schema.as_object().into_iter().flatten() {
            self.check_keyword(keyword, value, depth)
                .map_err(|violation| violation.under(&key_step(keyword)))?;
        }
        Ok(())
    }

    fn check_keyword(
        &mut self,
        keyword: &str,
        value: &'a Value,
        depth: usize,
    ) -> Result<(), Violation> {
        let list = value.as_array().map_or(&[][..], Vec::as_slice);
        match keyword {
            "$schema" | "$comment" | "title" | "description" | "default" | "examples"
            | "deprecated" | "readOnly" | "writeOnly" | "format" | "contentEncoding"
            | "contentMediaType" | "const" => Ok(()),
            // A nested `$id` would change how references resolve.
            "$id" if depth == 0 => Ok(()),
            _ if keyword.starts_with("x-") => Ok(()),
            "type" => {
                let known = type_names(value)
                    .filter(|name| TYPES.contains(name))
                    .count();
                expect(
                    known == list.len().max(1) && known <= TYPES.len(),
                    &format!("among {}", TYPES.join(", ")),
                )
            }
            "enum" => expect(value.is_array(), "a list"),
            "required" => expect(
                value.is_array() && list.iter().all(Value::is_string),
                "a list of keys",
            ),
            "uniqueItems" => expect(value.is_boolean(), "true or false"),
            "minimum" | "maximum" | "exclusiveMinimum" | "exclusiveMaximum" => {
                expect(value.is_number(), "a number")
            }
            "multipleOf" => expect(
                value.as_f64().is_some_and(|number| number > 0.0),
                "a number above 0",
            ),
            "minLength" | "maxLength" | "minItems" | "maxItems" | "minProperties"
            | "maxProperties" => expect(value.is_u64(), "a whole number, 0 or more"),
            "items"
            | "additionalProperties"
            | "unevaluatedProperties"
            | "propertyNames"
            | "not" => self.check(value, depth + 1),
            "prefixItems" | "allOf" | "anyOf" | "oneOf" => {
                expect(!list.is_empty(), "a list of one or more schemas")?;
                list.iter().enumerate().try_for_each(|(index, schema)| {
                    self.check(schema, depth + 1)
                        .map_err(|violation| violation.under(&format!("/{index}")))
                })
            }
            "properties" | "$defs" | "definitions" => {
                expect(value.is_object(), "a map of schemas")?;
                value
                    .as_object()
                    .into_iter()
                    .flatten()
                    .try_for_each(|(name, schema)| {
                        self.check(schema, depth + 1)
                            .map_err(|violation| violation.under(&key_step(name)))
                    })
            }
            "$ref" => self.follow(value, 0),
            _ => Err(Violation::new(
                "",
                format!("the schema keyword {} is not supported", quote(keyword)),
                "Remove it and make that check in the pack, or start its name with `x-` if it is \
                 only a note.",
            )),
        }
    }

    fn follow(&mut self, reference: &'a Value, depth: usize) -> Result<(), Violation> {
        let name = reference.as_str().unwrap_or_default();
        let Some(target) = resolve(self.root, name) else {
            let message = format!(
                "the reference {} names no definition in this schema",
                quote(name.trim_start_matches("#/"))
            );
            return Err(Violation::new(
                "",
                message,
                "Refer to `#`, or to an entry of the schema's own `$defs`.",
            ));
        };
        match self.settled.get(name) {
            Some(settled) => expect(
                *settled,
                "a reference that does not lead straight back to itself",
            ),
            None => {
                self.settled.insert(name, false);
                self.follow_in_place(target, depth + 1)?;
                self.settled.insert(name, true);
                Ok(())
            }
        }
    }

    /// Follows subschemas that apply to the same value. A cycle through a property or an item is
    /// harmless, because values are finite.
    fn follow_in_place(&mut self, schema: &'a Value, depth: usize) -> Result<(), Violation> {
        expect(
            depth <= MAX_DEPTH,
            &format!("a chain of at most {MAX_DEPTH} references and branches"),
        )?;
        let branches = ["allOf", "anyOf", "oneOf"]
            .into_iter()
            .filter_map(|keyword| schema.get(keyword)?.as_array());
        for part in branches.flatten().chain(schema.get("not")) {
            self.follow_in_place(part, depth + 1)?;
        }
        schema
            .get("$ref")
            .map_or(Ok(()), |reference| self.follow(reference, depth))
    }
}

fn expect(holds: bool, wanted: &str) -> Result<(), Violation> {
    if holds {
        return Ok(());
    }
    Err(Violation::new(
        "",
        format!("this part of the schema must be {wanted}"),
        "Correct the schema.",
    ))
}
