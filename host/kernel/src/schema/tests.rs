use std::collections::BTreeMap;

use proptest::prelude::*;
use schemars::{JsonSchema, schema_for};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::*;

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Speed {
    /// Documented variants become a `oneOf` of constants.
    Careful,
    /// The other one.
    Hasty,
}

// Undocumented, because schemars lists a map's keys only for such an enum.
#[derive(Serialize, Deserialize, JsonSchema, PartialEq, Eq, PartialOrd, Ord)]
#[serde(rename_all = "snake_case")]
enum Style {
    Careful,
    Hasty,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "snake_case", deny_unknown_fields)]
enum Source {
    Folder { name: String },
    Server { port: u16 },
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Trigger {
    Never,
    Every(u8),
    After(String),
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Flattened {
    label: String,
    #[serde(flatten)]
    trigger: Trigger,
}

#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct Settings {
    enabled: bool,
    speed: Option<Speed>,
    source: Option<Source>,
    trigger: Option<Trigger>,
    flattened: Option<Flattened>,
    weights: BTreeMap<Style, f64>,
    pair: Option<(u8, String)>,
    children: Vec<Settings>,
}

#[test]
fn what_schemars_emits_is_supported_and_fits_good_values() {
    let schema = schema_for!(Settings).to_value();
    assert_eq!(check_supported(&schema), Ok(()));
    let good = json!({"speed": "hasty", "source": {"kind": "server", "port": 1},
        "trigger": {"every": 2}, "pair": [1, "a"], "flattened": {"label": "a", "after": "b"},
        "weights": {"careful": 1}, "children": [{"speed": null}]});
    assert_eq!(validate(&schema, &good), Ok(()));
}

#[test]
fn mistakes_are_placed_quoted_and_corrected() {
    let schema = schema_for!(Settings).to_value();
    for (value, pointer, message, hint) in [
        (
            json!({"enbled": true}),
            "/enbled",
            "unknown key `enbled`",
            "`enabled`?",
        ),
        (
            json!({"enabled": "kiwi"}),
            "/enabled",
            "`enabled` must be true or false, not `kiwi`",
            "true or false",
        ),
        (
            json!({"enabled": "true"}),
            "/enabled",
            "not the text `true`",
            "true or false",
        ),
        (
            json!({"children": [{}, {"speed": "hastey"}]}),
            "/children/1/speed",
            "`hastey`",
            "`hasty`?",
        ),
        (
            json!({"speed": "zzz"}),
            "/speed",
            "`zzz`",
            "careful, hasty.",
        ),
        (
            json!({"source": {"kind": "servr", "port": 1}}),
            "/source/kind",
            "`servr`",
            "`server`?",
        ),
        (
            json!({"source": {"kind": "server", "prot": 1}}),
            "/source/prot",
            "`prot`",
            "`port`?",
        ),
        (
            json!({"source": {"kind": "server"}}),
            "/source",
            "lacks the key `port`",
            "Add `port`",
        ),
        (
            json!({"source": {"port": 1}}),
            "/source",
            "lacks the key `kind`",
            "Add `kind`",
        ),
        (
            json!({"source": {"kind": "server", "port": -1}}),
            "/source/port",
            "at least 0, unlike `-1`",
            "at least 0",
        ),
        (
            json!({"source": 3}),
            "/source",
            "must be a map, not `3`",
            "a map",
        ),
        (json!({"trigger": "nevr"}), "/trigger", "`nevr`", "`never`?"),
        (
            json!({"trigger": {"aftr": "x"}}),
            "/trigger/aftr",
            "`aftr`",
            "`after`?",
        ),
        (
            json!({"trigger": {"after": 1}}),
            "/trigger/after",
            "must be text",
            "quotes",
        ),
        (
            json!({"flattened": {"label": "a", "every": 1, "lable": 1}}),
            "/flattened/lable",
            "`lable`",
            "`label`?",
        ),
        (
            json!({"weights": {"carful": 1}}),
            "/weights/carful",
            "unknown key `carful`",
            "`careful`?",
        ),
        (
            json!({"pair": [1, 2]}),
            "/pair/1",
            "item 2 of `pair` must be text",
            "quotes",
        ),
    ] {
        let found = validate(&schema, &value).expect_err(message);
        assert!(
            found.pointer == pointer
                && found.message.contains(message)
                && found.hint.contains(hint),
            "{value}: {found:?}"
        );
    }
}

#[test]
fn each_keyword_accepts_and_refuses() {
    for (schema, good, bad) in [
        (json!({"type": "integer"}), json!(2), json!(2.5)),
        (json!({"type": "integer"}), json!(u64::MAX), json!(1e30)),
        (
            json!({"type": "integer", "format": "uint32"}),
            json!(u32::MAX),
            json!(1_u64 << 32),
        ),
        (
            json!({"type": ["integer", "null"], "format": "int32"}),
            json!(i32::MIN),
            json!(1_u64 << 31),
        ),
        (
            json!({"type": "integer", "format": "int64"}),
            json!(i64::MAX),
            json!(1_u64 << 63),
        ),
        (
            json!({"type": "integer", "format": "uint64"}),
            json!(u64::MAX),
            json!(-1),
        ),
        (
            json!({"const": {"a": [1]}}),
            json!({"a": [1.0]}),
            json!({"a": [2]}),
        ),
        (json!({"enum": [1, null]}), json!(null), json!("1")),
        (
            json!({"maximum": 9_007_199_254_740_992_u64}),
            json!(9_007_199_254_740_992_u64),
            json!(9_007_199_254_740_993_u64),
        ),
        (json!({"exclusiveMinimum": 0}), json!(1e-300), json!(-0.0)),
        (json!({"exclusiveMaximum": 1}), json!(0.5), json!(1)),
        (json!({"multipleOf": 0.1}), json!(0.3), json!(0.35)),
        (json!({"multipleOf": 3}), json!(-9), json!(10)),
        (json!({"maxLength": 2}), json!("特征"), json!("abc")),
        (json!({"minLength": 1}), json!(0), json!("")),
        (
            json!({"minItems": 1, "maxItems": 1}),
            json!([0]),
            json!([0, 0]),
        ),
        (json!({"minProperties": 1}), json!({"a": 0}), json!({})),
        (
            json!({"uniqueItems": true}),
            json!([1, "1"]),
            json!([{"a": 1, "b": 2}, {"b": 2, "a": 1.0}]),
        ),
        (
            json!({"prefixItems": [true], "items": false}),
            json!([1]),
            json!([1, 2]),
        ),
        (
            json!({"additionalProperties": {"type": "null"}}),
            json!({"a": null}),
            json!({"a": 1}),
        ),
        (
            json!({"propertyNames": {"enum": ["a"]}}),
            json!({"a": 1}),
            json!({"b": 1}),
        ),
        (
            json!({"oneOf": [{"minimum": 1}, {"maximum": 2}]}),
            json!(3),
            json!(1),
        ),
        (
            json!({"allOf": [{"minimum": 1}, {"maximum": 2}]}),
            json!(1),
            json!(3),
        ),
        (json!({"not": {"type": "null"}}), json!(1), json!(null)),
        (
            json!({"$ref": "#/$defs/a%20~1b", "$defs": {"a /b": {"type": "null"}}}),
            json!(null),
            json!(1),
        ),
    ] {
        assert_eq!(
            (check_supported(&schema), validate(&schema, &good)),
            (Ok(()), Ok(())),
            "{schema}"
        );
        assert!(validate(&schema, &bad).is_err(), "{schema} accepts {bad}");
    }
}

#[test]
fn a_whole_float_becomes_an_integer_only_where_the_schema_needs_one() {
    let tagged =
        |tag: &str, kind: &str| json!({"properties": {"n": {"type": kind}}, "required": [tag]});
    let schema = json!({"properties": {
        "seeds": {"items": {"type": ["integer", "null"]}},
        "score": {"type": "number"},
        "either": {"anyOf": [{"type": "integer"}, {"type": "number"}]},
        "tagged": {"items": {"oneOf": [tagged("count", "integer"), tagged("share", "number")]}},
    }});
    let value = json!({"seeds": [1.0, -0.0, 1e3, null], "score": -0.0, "either": 2.0, "free": 3.0,
        "tagged": [{"n": 4.0, "count": true}, {"n": 4.0, "share": true}]});
    let conformed = conform(&schema, &value).unwrap().unwrap();
    let expected = json!({"seeds": [1, 0, 1000, null], "score": -0.0, "either": 2.0, "free": 3.0,
        "tagged": [{"n": 4, "count": true}, {"n": 4.0, "share": true}]});
    assert_eq!(conformed.to_string(), expected.to_string());
    assert_eq!(conform(&schema, &conformed), Ok(None));
    assert_eq!(validate(&schema, &value).unwrap_err().pointer, "/seeds/0");
}

#[test]
fn private_keys_and_values_are_not_echoed() {
    let schema = schema_for!(Settings).to_value();
    for value in [
        json!({"/home/zebra": 1}),
        json!({"speed": "/home/zebra"}),
        json!({"enabled": "a\u{1b}".repeat(9_000)}),
    ] {
        let said = format!("{:?}", validate(&schema, &value).unwrap_err());
        assert!(
            !said.contains("zebra") && !said.contains("1b}") && said.len() < 400,
            "{said}"
        );
    }
}

#[test]
fn unsupported_and_malformed_schemas_are_refused_where_they_go_wrong() {
    for (schema, pointer) in [
        (json!(3), ""),
        (
            json!({"properties": {"a": {"pattern": "x"}}}),
            "/properties/a/pattern",
        ),
        (json!({"$ref": "other.json"}), "/$ref"),
        (
            json!({"$ref": "#/default", "default": {"pattern": "x"}}),
            "/$ref",
        ),
        (json!({"anyOf": [{"$ref": "#"}]}), "/anyOf/0/$ref"),
        (json!({"type": ["string", "text"]}), "/type"),
        (json!({"items": [true]}), "/items"),
        (json!({"multipleOf": 0}), "/multipleOf"),
        (json!({"oneOf": []}), "/oneOf"),
    ] {
        assert_eq!(
            check_supported(&schema).unwrap_err().pointer,
            pointer,
            "{schema}"
        );
    }
    assert_eq!(
        check_supported(&json!({"x-unit": {"pattern": 1}, "properties": {"pattern": true}})),
        Ok(())
    );
}

#[test]
fn a_multiple_is_exact_at_any_size() {
    for (value, of, fits) in [
        (json!(0.3), json!(0.1), true),
        (json!(1e300), json!(0.125), true),
        (json!(-4.5), json!(1.5), true),
        (json!(0), json!(1e300), true),
        (json!(1_000_000_000_000_000.5), json!(1), false),
        (json!(9_007_199_254_740_992_u64), json!(1.5), false),
        (json!(1e300), json!(3), false),
        (json!(1e-300), json!(1e300), false),
    ] {
        let outcome = validate(&json!({"multipleOf": of}), &value);
        assert_eq!(outcome.is_ok(), fits, "{value} of {of}");
    }
}

#[test]
fn cycles_and_exponential_schemas_end_in_a_refusal() {
    let twice =
        |level: usize| json!({"allOf": vec![json!({"$ref": format!("#/$defs/{}", level + 1)}); 2]});
    let mut levels: crate::Object = (0..60)
        .map(|level| (level.to_string(), twice(level)))
        .collect();
    levels.insert("60".into(), true.into());
    for schema in [
        json!({"$ref": "#"}),
        json!({"not": {"$ref": "#"}}),
        json!({"$ref": "#/$defs/0", "$defs": levels}),
    ] {
        assert!(
            validate(&schema, &json!(1))
                .unwrap_err()
                .message
                .contains("too many steps")
        );
    }
}

#[test]
fn a_large_ordinary_value_is_within_the_budget() {
    let child = json!({"speed": "hasty", "source": {"kind": "server", "port": 1}});
    let value = json!({"children": vec![child; 5_000]});
    assert_eq!(validate(&schema_for!(Settings).to_value(), &value), Ok(()));
}

/// JSON whose keys and strings come from `words`.
fn json_of(words: &'static str) -> impl Strategy<Value = Value> {
    let word = move || {
        prop::sample::select(
            words
                .split_whitespace()
                .map(String::from)
                .collect::<Vec<_>>(),
        )
    };
    let leaf = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        (-2..300).prop_map(Value::from),
        word().prop_map(Value::from),
        word().prop_map(Value::from),
    ];
    leaf.prop_recursive(4, 24, 3, move |inner| {
        prop_oneof![
            1 => prop::collection::vec(inner.clone(), 0..3).prop_map(Value::from),
            3 => prop::collection::vec((word(), inner), 0..3).prop_map(Value::from_iter),
        ]
    })
}

const KEYWORDS: &str = "type object string properties required additionalProperties \
                        unevaluatedProperties items enum propertyNames prefixItems uniqueItems \
                        const minimum multipleOf maxLength anyOf oneOf allOf not $ref $defs # \
                        #/$defs/not";

proptest! {
    #[test]
    fn not_inverts_every_supported_schema(schema in json_of(KEYWORDS), value in json_of(KEYWORDS)) {
        let fits = validate(&schema, &value).is_ok();
        if check_supported(&schema).is_ok() && !schema.to_string().contains("$ref") {
            prop_assert_eq!(validate(&json!({"not": schema}), &value).is_ok(), !fits);
        }
    }

    #[test]
    fn what_fits_deserialises_and_faults_point_into_the_value(
        value in json_of("enabled speed hasty source kind server port trigger never every weights \
            pair children"),
    ) {
        match validate(&schema_for!(Settings).to_value(), &value) {
            Ok(()) => prop_assert!(Settings::deserialize(&value).is_ok()),
            Err(violation) => prop_assert!(value.pointer(&violation.pointer).is_some()),
        }
    }
}
