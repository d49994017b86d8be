//! Reads a type out of a JSON value, in as little code as can be: a pack's first call waits for all of it to compile.
//!
//! Serde derives two readers for a struct, and `serde_json` keeps both. Each function here keeps one.

use serde::de::{
    self, DeserializeOwned, DeserializeSeed, Deserializer, Error as _, Expected, Unexpected,
    Visitor,
};
use serde_json::{Error, Result, Value};

use crate::Object;

/// Reads any type, with the reader that matches each field by its name.
#[inline(never)]
pub(crate) fn decode<T: DeserializeOwned>(value: &Value) -> Result<T> {
    T::deserialize(Json::<false>(value))
}

/// Looks the fields up here, for the reader that takes them in order, which is about half the size. It is for the
/// SDK's own types only: they have no `alias`, and no `Option` with another default than `None`.
#[inline(never)]
pub(crate) fn decode_in_order<T: DeserializeOwned>(value: &Value) -> Result<T> {
    T::deserialize(Json::<true>(value))
}

#[derive(Clone, Copy)]
struct Json<'de, const IN_ORDER: bool>(&'de Value);

impl<'de, const IN_ORDER: bool> Json<'de, IN_ORDER> {
    /// One copy for each type, however many fields have it.
    #[inline(never)]
    fn read<T: DeserializeSeed<'de>>(self, seed: T) -> Result<T::Value> {
        seed.deserialize(self)
    }

    #[inline(never)]
    fn object(self, expected: &dyn Expected) -> Result<&'de Object> {
        self.0.as_object().ok_or_else(|| self.misfit(expected))
    }

    /// A variant is its name, or an object of its name and its contents.
    #[inline(never)]
    fn variant(self, expected: &dyn Expected) -> Result<Variant<'de, IN_ORDER>> {
        let variant = match self.0 {
            Value::String(name) => Some((name, &Value::Null)),
            Value::Object(fields) if fields.len() == 1 => fields.iter().next(),
            _ => None,
        };
        variant
            .map(|(name, contents)| Variant(Name(name), Json(contents)))
            .ok_or_else(|| self.misfit(expected))
    }

    #[cold]
    #[inline(never)]
    fn misfit(self, expected: &dyn Expected) -> Error {
        let found = match self.0 {
            Value::Null => Unexpected::Unit,
            Value::Bool(value) => Unexpected::Bool(*value),
            Value::Number(number) => match (number.as_i64(), number.as_u64()) {
                (Some(whole), _) => Unexpected::Signed(whole),
                (_, Some(whole)) => Unexpected::Unsigned(whole),
                _ => Unexpected::Float(number.as_f64().unwrap_or_default()),
            },
            Value::String(text) => Unexpected::Str(text),
            Value::Array(_) => Unexpected::Seq,
            Value::Object(_) => Unexpected::Map,
        };
        Error::invalid_type(found, expected)
    }
}

macro_rules! as_serde_json_does {
    ($($method:ident($($argument:ident: $type:ty),*))*) => {$(
        fn $method<V: Visitor<'de>>(self, $($argument: $type,)* visitor: V) -> Result<V::Value> {
            self.0.$method($($argument,)* visitor)
        }
    )*};
}

/// JSON Schema counts `1.0` as an integer, and `serde_json` does not.
#[inline(never)]
fn whole_float(value: &Value) -> Option<i64> {
    let float = value.as_f64().filter(|_| value.is_f64())?;
    Some(float as i64).filter(|whole| *whole as f64 == float && *whole != i64::MAX)
}

macro_rules! integers {
    ($($method:ident)*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
            match whole_float(self.0) {
                Some(whole) => visitor.visit_i64(whole),
                None => self.0.$method(visitor),
            }
        }
    )*};
}

impl<'de, const IN_ORDER: bool> Deserializer<'de> for Json<'de, IN_ORDER> {
    type Error = Error;

    integers! {
        deserialize_i8 deserialize_i16 deserialize_i32 deserialize_i64 deserialize_i128
        deserialize_u8 deserialize_u16 deserialize_u32 deserialize_u64 deserialize_u128
    }

    as_serde_json_does! {
        deserialize_any() deserialize_ignored_any() deserialize_identifier() deserialize_bool()
        deserialize_f32() deserialize_f64() deserialize_char() deserialize_str() deserialize_string()
        deserialize_bytes() deserialize_byte_buf() deserialize_unit() deserialize_unit_struct(name: &'static str)
        deserialize_tuple(length: usize) deserialize_tuple_struct(name: &'static str, length: usize)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        if self.0.is_null() {
            visitor.visit_none()
        } else {
            visitor.visit_some(self)
        }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        visitor: V,
    ) -> Result<V::Value> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        let items = self.0.as_array().ok_or_else(|| self.misfit(&visitor))?;
        visitor.visit_seq(Items::<IN_ORDER>(items.iter()))
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        let rest = self.object(&visitor)?.iter();
        visitor.visit_map(Fields { rest, value: self })
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &str,
        names: &'static [&str],
        visitor: V,
    ) -> Result<V::Value> {
        if !IN_ORDER {
            return self.deserialize_map(visitor);
        }
        let object = self.object(&visitor)?;
        visitor.visit_seq(InOrder {
            object,
            names: names.iter(),
        })
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &str,
        _: &[&str],
        visitor: V,
    ) -> Result<V::Value> {
        let variant = self.variant(&visitor)?;
        visitor.visit_enum(variant)
    }
}

struct Items<'de, const IN_ORDER: bool>(std::slice::Iter<'de, Value>);

impl<'de, const IN_ORDER: bool> de::SeqAccess<'de> for Items<'de, IN_ORDER> {
    type Error = Error;

    fn next_element_seed<T: DeserializeSeed<'de>>(&mut self, seed: T) -> Result<Option<T::Value>> {
        self.0
            .next()
            .map(|item| Json::<IN_ORDER>(item).read(seed))
            .transpose()
    }
}

struct Fields<'de, const IN_ORDER: bool> {
    rest: serde_json::map::Iter<'de>,
    /// Of the name that was read last.
    value: Json<'de, IN_ORDER>,
}

impl<'de, const IN_ORDER: bool> de::MapAccess<'de> for Fields<'de, IN_ORDER> {
    type Error = Error;

    #[inline(never)]
    fn next_key_seed<K: DeserializeSeed<'de>>(&mut self, seed: K) -> Result<Option<K::Value>> {
        let Some((name, value)) = self.rest.next() else {
            return Ok(None);
        };
        self.value = Json(value);
        seed.deserialize(Name(name)).map(Some)
    }

    fn next_value_seed<T: DeserializeSeed<'de>>(&mut self, seed: T) -> Result<T::Value> {
        self.value.read(seed)
    }
}

struct InOrder<'de> {
    object: &'de Object,
    names: std::slice::Iter<'static, &'static str>,
}

impl<'de> InOrder<'de> {
    #[inline(never)]
    fn next_value(&mut self) -> Option<&'de Value> {
        let wanted = self.names.next()?;
        self.object
            .iter()
            .find(|(name, _)| name == wanted)
            .map(|(_, value)| value)
    }
}

impl<'de> de::SeqAccess<'de> for InOrder<'de> {
    type Error = Error;

    #[inline(never)]
    fn next_element_seed<T: DeserializeSeed<'de>>(&mut self, seed: T) -> Result<Option<T::Value>> {
        let value = self.next_value();
        match Json::<true>(value.unwrap_or(&Value::Null)).read(seed) {
            // It is absent and no `Option`, so it takes its default.
            Err(_) if value.is_none() => Ok(None),
            read => read.map(Some),
        }
    }
}

/// Of a field, a map's entry or a variant.
struct Name<'de>(&'de str);

impl<'de> Deserializer<'de> for Name<'de> {
    type Error = Error;

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf option unit unit_struct
        seq tuple tuple_struct map struct identifier ignored_any
    }

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        visitor.visit_borrowed_str(self.0)
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: &str, visitor: V) -> Result<V::Value> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &str,
        _: &[&str],
        visitor: V,
    ) -> Result<V::Value> {
        visitor.visit_enum(Variant(self, Json::<false>(&Value::Null)))
    }
}

struct Variant<'de, const IN_ORDER: bool>(Name<'de>, Json<'de, IN_ORDER>);

impl<'de, const IN_ORDER: bool> de::EnumAccess<'de> for Variant<'de, IN_ORDER> {
    type Error = Error;
    type Variant = Json<'de, IN_ORDER>;

    fn variant_seed<T: DeserializeSeed<'de>>(
        self,
        seed: T,
    ) -> Result<(T::Value, Json<'de, IN_ORDER>)> {
        Ok((seed.deserialize(self.0)?, self.1))
    }
}

impl<'de, const IN_ORDER: bool> de::VariantAccess<'de> for Json<'de, IN_ORDER> {
    type Error = Error;

    /// The host has checked the value against its schema, and a command without fields comes with an empty object.
    fn unit_variant(self) -> Result<()> {
        Ok(())
    }

    fn newtype_variant_seed<T: DeserializeSeed<'de>>(self, seed: T) -> Result<T::Value> {
        self.read(seed)
    }

    fn tuple_variant<V: Visitor<'de>>(self, length: usize, visitor: V) -> Result<V::Value> {
        self.deserialize_tuple(length, visitor)
    }

    fn struct_variant<V: Visitor<'de>>(
        self,
        names: &'static [&str],
        visitor: V,
    ) -> Result<V::Value> {
        self.deserialize_struct("", names, visitor)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;
    use std::fmt::Debug;

    use serde::Deserialize;

    use super::*;
    use crate::turn::Submission;
    use crate::{Context, json};

    #[track_caller]
    fn agrees<T: DeserializeOwned + Debug>(
        read: fn(&Value) -> Result<T>,
        fits: bool,
        value: Value,
    ) {
        let shown = |result: Result<T>| {
            result
                .map(|it| format!("{it:?}"))
                .map_err(|error| error.to_string())
        };
        let expected = shown(T::deserialize(&value));
        assert_eq!(expected.is_ok(), fits, "{value}: {expected:?}");
        assert_eq!(shown(read(&value)), expected);
    }

    #[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
    struct Id(String);

    #[derive(Debug, PartialEq, Deserialize)]
    enum Shape {
        Dot,
        Line(f64),
        Pair(u8, u8),
        Ring { width: u8 },
    }

    #[derive(Debug, PartialEq, Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Drawing {
        #[serde(alias = "label")]
        name: Id,
        #[serde(default = "one")]
        layer: Option<u8>,
        #[serde(default)]
        shapes: BTreeMap<Id, Vec<Shape>>,
    }

    fn one() -> Option<u8> {
        Some(1)
    }

    #[test]
    fn a_packs_own_types_read_as_with_serde_json() {
        let shapes = json!({"a": ["Dot", {"Line": 0.5}, {"Pair": [1, 2]}, {"Ring": {"width": 3}}]});
        for (fits, value) in [
            (true, json!({"shapes": shapes, "label": "n"})),
            (true, json!({"name": "n", "layer": null})),
            (false, json!({})),
            (false, json!(-1)),
            (false, json!({"name": "n", "layer": 256})),
            (false, json!({"name": "n", "colour": "red"})),
            (false, json!({"name": "n", "shapes": {"a": "Dot"}})),
            (false, json!({"name": "n", "shapes": {"a": ["Cube"]}})),
        ] {
            agrees(decode::<Drawing>, fits, value);
        }
    }

    #[test]
    fn a_whole_float_reads_as_an_integer() {
        assert_eq!(
            decode::<Vec<Option<u32>>>(&json!([1.0, 1e3, null])).unwrap(),
            [Some(1), Some(1000), None]
        );
        assert!(
            [1.5, -1.0, 1e10, 1e30]
                .iter()
                .all(|float| decode::<u32>(&json!(float)).is_err())
        );
    }

    #[test]
    fn what_any_host_writes_reads_in_order_as_with_serde_json() {
        let context = json!({
            "weather": "fine",
            "seed": u64::MAX,
            "goal": null,
            "contract": {"autonomy": "total", "enabled": true},
            "todo": {"status": "paused", "input": {"a": [1]}},
            "providers": [{"operations": {"fly": {}, "poll": {"id": {"type": "token", "min": 1}}}}],
            "observations": [{"receipt": {"state": "lost"}, "file": {"size": 3, "name": "a", "handle": 1, "mode": 0}}],
        });
        for (fits, value) in [
            (true, context),
            (true, json!({})),
            (false, json!({"now": null})),
        ] {
            agrees(decode_in_order::<Context>, fits, value);
        }
        let submission =
            json!({"candidate": {"resume": {"tide": 1}}, "receipt": {"executor": {"named": "a"}}});
        agrees(decode_in_order::<Submission>, true, submission);
    }
}
