//! Compares our validator with the `jsonschema` crate, on random schemas of the supported subset.
//!
//! Run it with `cargo test -p loopx-kernel --features schema-oracle oracle`.

use proptest::collection::{btree_map, vec};
use proptest::prelude::*;
use proptest::sample::{select, subsequence};
use serde_json::{Value, json};

use super::{check_supported, conform};

/// Few keys, numbers and strings, so that a random value often meets a random rule.
const KEY: &str = "[a-c]|é😀";
const TYPES: &[&str] = &[
    "null", "boolean", "integer", "number", "string", "array", "object",
];

/// All fit in 64 bits: our `integer` stops there on purpose, since no pack can hold more.
fn number() -> impl Strategy<Value = Value> + Clone {
    let odd = json!([
        -0.0,
        0.1,
        0.3,
        0.5,
        1.0,
        1.5,
        2.0,
        -2.5,
        1e-7,
        1e15,
        1_000_000_000_000_000.5,
        9_007_199_254_740_992_u64,
        9_007_199_254_740_993_u64,
        9_007_199_254_740_992.0,
        i64::MIN,
        u64::MAX
    ]);
    let odd = odd.as_array().cloned().unwrap_or_default();
    prop_oneof![(-1..5).prop_map(Value::from), select(odd)]
}

fn value() -> BoxedStrategy<Value> {
    let leaf = prop_oneof![
        1 => Just(Value::Null),
        1 => any::<bool>().prop_map(Value::from),
        3 => number(),
        2 => "[aé😀]{0,3}".prop_map(Value::from),
    ];
    leaf.prop_recursive(2, 8, 3, |inner| {
        prop_oneof![
            vec(inner.clone(), 0..4).prop_map(Value::from),
            btree_map(KEY, inner, 0..4).prop_map(Value::from_iter),
        ]
    })
    .boxed()
}

type Keyword = BoxedStrategy<(&'static str, Value)>;

/// One of the keywords in `names`, with one of these values.
fn keyword(names: &'static str, values: impl Strategy<Value: Into<Value>> + 'static) -> Keyword {
    let names: Vec<_> = names.split(' ').collect();
    (select(names), values.prop_map(Into::into)).boxed()
}

/// The keywords that hold no schema.
fn plain_keyword() -> Keyword {
    let sizes = "minLength maxLength minItems maxItems minProperties maxProperties";
    let positive = number().prop_filter("above 0", |number| number.as_f64() > Some(0.0));
    prop_oneof![
        keyword("type", select(TYPES)),
        keyword("type", subsequence(TYPES, 1..4)),
        keyword("const", value()),
        keyword("enum", vec(value(), 1..3)),
        keyword(
            "minimum maximum exclusiveMinimum exclusiveMaximum",
            number()
        ),
        keyword("multipleOf", positive),
        keyword(sizes, 0..3),
        keyword("uniqueItems", any::<bool>()),
        keyword("required", subsequence(&["a", "b", "c"], 0..3)),
    ]
    .boxed()
}

fn schema(leaf_keyword: Keyword) -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![
        1 => any::<bool>().prop_map(Value::from),
        4 => vec(leaf_keyword.clone(), 0..3).prop_map(Value::from_iter),
    ];
    leaf.prop_recursive(3, 16, 3, move |inner| {
        let single = "items additionalProperties unevaluatedProperties propertyNames not";
        let properties = btree_map(KEY, inner.clone(), 1..3).prop_map(Value::from_iter);
        let keyword = prop_oneof![
            leaf_keyword.clone(),
            keyword(single, inner.clone()),
            keyword("prefixItems allOf anyOf oneOf", vec(inner, 1..3)),
            keyword("properties", properties),
        ];
        vec(keyword, 1..4).prop_map(Value::from_iter)
    })
}

/// A schema that may refer to a definition. The definition's items may refer back to the root.
fn root_schema() -> impl Strategy<Value = Value> {
    let reference = keyword("$ref", select(&["#/$defs/a~1b", "#/$defs/list"][..]));
    let with_references = prop_oneof![4 => plain_keyword(), 1 => reference].boxed();
    (schema(with_references), schema(plain_keyword())).prop_map(|(mut root, definition)| {
        if root.is_object() {
            root["$defs"] = json!({"a/b": definition, "list": {"items": {"$ref": "#"}}});
        }
        root
    })
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(2_000))]

    #[test]
    fn a_value_fits_exactly_when_the_jsonschema_crate_says_so(
        schema in root_schema(),
        values in vec(value(), 16),
    ) {
        prop_assert_eq!(check_supported(&schema), Ok(()));
        let oracle = jsonschema::draft202012::new(&schema).unwrap();
        for value in values {
            let fits = conform(&schema, &value).is_ok();
            prop_assert_eq!(fits, oracle.is_valid(&value), "{} against {}", value, schema);
        }
    }
}
