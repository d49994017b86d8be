use proptest::prelude::*;
use serde_json::json;

use super::*;

fn value(text: &str) -> Value {
    parse(text).unwrap().value
}

#[test]
fn files_read_as_people_save_them() {
    let text = "# note\n---\na: True  # on\nb: [1e-5, -3, 0x1f, .5, ~, yes, '7', !!str 8, \
                12e45678, 1_0]\n名: |\n  x\n---\n";
    let meant = json!({"a": true, "名": "x\n",
                       "b": [1e-5, -3, 31, 0.5, null, "yes", "7", "8", "12e45678", "1_0"]});
    let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let utf16 =
        |unit: fn(u16) -> [u8; 2]| windows.encode_utf16().flat_map(unit).collect::<Vec<u8>>();
    for bytes in [
        text.into(),
        windows.clone().into(),
        utf16(u16::to_le_bytes),
        utf16(u16::to_be_bytes),
    ] {
        assert_eq!(value(&decode(&bytes).unwrap()), meant);
    }
    assert!(
        ["", "\u{feff}", "# only\n", "---\n"]
            .iter()
            .all(|text| value(text).is_null())
    );
    assert_eq!(decode(b"a: 1\nb: \xe9").unwrap_err().line, 2);
    assert!(decode(b"\xff\xfea").is_err());
}

#[test]
fn own_keys_win_over_merged_ones_and_earlier_merges_over_later() {
    let text = "a: &a {x: 1, y: 1}\nb: &b {y: 2, z: 2}\nc: {x: 0, <<: [*a, *b]}\nd: *a\ne: {'<<': \
                1, <<: {}}";
    assert_eq!(value(text)["c"], json!({"x": 0, "y": 1, "z": 2}));
    assert_eq!(
        (&value(text)["d"], &value(text)["e"]),
        (&json!({"x": 1, "y": 1}), &json!({"<<": 1}))
    );
}

#[test]
fn mistakes_are_named_with_their_line() {
    for (text, line, said) in [
        (
            "a:\n  on: 1\n  b: 2\n  'on': 3\n",
            4,
            "`on` is given twice, on lines 2 and 4",
        ),
        ("a: 1\n---\nb: 2\n", 2, "more than one document"),
        ("a:\n\tb: 1\n", 2, "spaces"),
        ("a:\n  b: 1\n\tc: 1\n", 3, "spaces"),
        ("a: 1\n<<<<<<< ours\nb: 1\n=======\n", 2, "merge conflict"),
        ("a: 1\nb: -.inf\n", 2, "finite"),
        ("a:\n  - id:\u{a0}x\n    b: 1\n", 2, "no-break space"),
        ("a:\n\u{a0}\u{a0}b: 1\n", 2, "no-break space"),
        ("a: .NaN\n", 1, "finite"),
        ("a: 1\n\0b: 2\n", 2, "control character"),
        ("a: [*.csv]\n", 1, "in quotes"),
        ("a: !include b\n", 1, "`!include`"),
        ("a: \"C:\\qux\"\n", 1, "single quotes"),
        ("a: b: c\n", 1, "in quotes"),
        ("a: {{name}}\n", 1, "where a key belongs"),
        ("a: &a [*a]\n", 1, "inside the value"),
        ("a: {<<: 1}\n", 1, "takes a map"),
    ] {
        let error = parse(text).unwrap_err();
        assert!(
            error.line == line && format!("{} {}", error.message, error.hint).contains(said),
            "{text:?}: {error:?}"
        );
    }
}

#[test]
fn limits_count_aliases_as_written_out() {
    let nested =
        |depth: usize, inner: &str| format!("{}{inner}{}", "[".repeat(depth), "]".repeat(depth));
    let doubling: String = (1..60)
        .map(|level| format!("k{level}: &k{level} [*k{0}, *k{0}]\n", level - 1))
        .collect();
    assert!(parse(&nested(MAX_DEPTH, "1")).is_ok());
    for (text, said) in [
        (nested(MAX_DEPTH + 1, "1"), "64 levels"),
        ("[".repeat(100_000), "64 levels"),
        ("- ".repeat(100_000), "64 levels"),
        (
            format!("a: &a {}\nb: {}", nested(40, "1"), nested(40, "*a")),
            "64 levels",
        ),
        (format!("k0: &k0 x\n{doubling}"), "100000 keys"),
        (
            format!(
                "a: &a {}\nb: [{}]",
                "x".repeat(10_000),
                "*a, ".repeat(1_000)
            ),
            "8 MiB",
        ),
        ("#".repeat(MAX_BYTES + 1), "1 MiB"),
    ] {
        assert!(parse(&text).unwrap_err().message.contains(said), "{said}");
    }
}

#[test]
fn pointers_lead_to_lines() {
    let document = parse(
        "# c\nbase: &b\n  a/b: 1\nlist:\n  - x\n  - <<: *b\n    empty:\n    flow: [1,\n      2]\n",
    )
    .unwrap();
    let pointers = [
        "",
        "/nope",
        "/list",
        "/list/0",
        "/list/1/empty/deeper",
        "/list/1/flow/1",
        "/list/1/a~1b",
        "/list/9",
    ];
    assert_eq!(
        pointers.map(|pointer| document.line_of(pointer)),
        [2, 2, 4, 5, 7, 9, 3, 4]
    );
}

#[test]
fn scalars_are_read_as_the_schema_wants() {
    let optional_flag = json!({"anyOf": [{"$ref": "#/$defs/flag"}, {"type": "null"}]});
    for (text, schema, meant) in [
        (
            "[yes, Off, 'yes', ~, maybe]",
            json!({"items": optional_flag, "$defs": {"flag": {"type": "boolean"}}}),
            json!([true, false, "yes", null, "maybe"]),
        ),
        (
            "[007, 1.50, True, no, ~]",
            json!({"items": {"type": "string"}}),
            json!(["007", "1.50", "True", "no", null]),
        ),
        (
            "[20_000, 2e10, 2.5, '3', 1e40]",
            json!({"items": {"type": "integer"}}),
            json!([20_000, 20_000_000_000_u64, 2.5, "3", 1e40]),
        ),
        (
            "[007, yes]",
            json!({"items": {"type": ["string", "integer", "boolean"]}}),
            json!([7, "yes"]),
        ),
        ("[007, yes]", json!({"items": true}), json!([7, "yes"])),
        (
            "[1, 1]",
            json!({"prefixItems": [{"enum": ["1"]}]}),
            json!(["1", 1]),
        ),
        (
            "{a: , b: }",
            json!({"properties": {"a": {"type": "array"}},
                   "additionalProperties": {"type": "object"}}),
            json!({"a": [], "b": {}}),
        ),
        (
            "{<<: {a: &n 1.0}, b: *n}",
            json!({"additionalProperties": {"type": "string"}}),
            json!({"a": "1.0", "b": "1.0"}),
        ),
        (
            "{a: , b: ~, c: , d: }",
            json!({"properties": {"a": {"type": "string"}, "b": {"type": "integer"}, "c": true}}),
            json!({"c": null, "d": null}),
        ),
        (
            "1",
            json!({"anyOf": [{"$ref": "#"}, {"$ref": "#"}]}),
            json!(1),
        ),
    ] {
        let mut document = parse(&format!("in: {text}\nout: yes\n")).unwrap();
        document.coerce("/in", &schema);
        document.coerce("/missing", &schema);
        assert_eq!(document.value, json!({"in": meant, "out": "yes"}), "{text}");
    }
    let mut empty = parse("# nothing\n").unwrap();
    empty.coerce("", &json!({"type": "object"}));
    assert_eq!(empty.value, json!({}));
}

/// Text that is often YAML, and often nearly.
pub(super) fn fragments() -> impl Strategy<Value = String> {
    let pieces = "a: ,b: ,a:\n  ,\n,\r\n,\r,\n  ,- ,? ,: ,[,],{,},&x ,*x ,<<: ,!!str ,|\n  ,>+\n \
                  ,'é',\",# c,1,名,---\n,...\n,\t, ";
    let pieces: Vec<&str> = pieces.split(',').chain([", "]).collect();
    prop::collection::vec(prop::sample::select(pieces), 0..12).prop_map(|pieces| pieces.concat())
}

proptest! {
    #[test]
    fn any_text_is_read_or_refused_at_one_of_its_lines(
        text in prop_oneof![fragments(), any::<String>()],
    ) {
        let line = parse(&text).map_or_else(|error| error.line, |mut document| {
            let itself = json!({"$ref": "#"});
            let schema = json!({"type": "string", "items": itself, "additionalProperties": itself});
            document.coerce("", &schema);
            document.line_of("/a/0")
        });
        prop_assert!((1..=text.matches(['\n', '\r']).count() + 2).contains(&line));
    }

    #[test]
    fn decoding_agrees_with_utf8(bytes in prop::collection::vec(any::<u8>(), 0..8)) {
        let decoded = decode(&bytes).ok();
        prop_assert!(bytes.first() >= Some(&0xfe) || decoded == String::from_utf8(bytes).ok());
    }
}
