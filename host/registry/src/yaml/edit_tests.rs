use proptest::prelude::*;
use serde_json::json;

use super::*;

fn path(dotted: &str) -> Vec<Step> {
    dotted
        .split('.')
        .map(|step| {
            step.parse::<usize>()
                .map_or_else(|_| step.into(), Step::from)
        })
        .collect()
}

fn set(dotted: &str, value: Value) -> Edit {
    Edit::Set(path(dotted), value)
}

fn append(dotted: &str, value: Value) -> Edit {
    Edit::Append(path(dotted), value)
}

fn remove(dotted: &str) -> Edit {
    Edit::Remove(path(dotted))
}

/// Checks each edit as written, and again in a file saved on Windows.
fn check<const N: usize>(cases: [(&str, Edit, &str); N]) {
    let windows = |text: &str| format!("\u{feff}# é\r\n{}", text.replace('\n', "\r\n"));
    for (before, change, after) in cases {
        assert_eq!(
            edit(before, std::slice::from_ref(&change)).as_deref(),
            Ok(after),
            "{before:?}"
        );
        assert_eq!(edit(&windows(before), &[change]), Ok(windows(after)));
    }
}

#[test]
fn a_comment_stays_with_its_item_or_in_its_place() {
    check([
        (
            "a:\n  - x # 1\n  - y # 2\n",
            set("a", json!(["y", "z"])),
            "a:\n  - y # 2\n  - z\n",
        ),
        (
            "a:\n  - x # 1\n  - y # 2\n",
            set("a", json!(["x", "z"])),
            "a:\n  - x # 1\n  - z\n",
        ),
        (
            "a: # 0\n  # why\n  - x # 1\nb: 1\n",
            set("a", json!([])),
            "a: [] # 0\n  # why\nb: 1\n",
        ),
    ]);
}

#[test]
fn setting_changes_only_the_value() {
    check([
        (
            "a:   'x'  # why\nb: 1\n",
            set("a", json!(true)),
            "a:   true  # why\nb: 1\n",
        ),
        ("a: True\n", set("a", json!(true)), "a: True\n"),
        (
            "a: # why\nb: 1\n",
            set("a", json!(["x", "no", "1", "a: b"])),
            "a: [x, \"no\", \"1\", \"a: b\"] # why\nb: 1\n",
        ),
        (
            "a: |\n  long\n  text\n\n# next\nb: 1\n",
            set("a", json!("x")),
            "a: x\n\n# next\nb: 1\n",
        ),
        (
            "a: # why\n  b: 1\nc: 1\n",
            set("a", json!(2)),
            "a: 2 # why\nc: 1\n",
        ),
        (
            "a:\n  b: 1 # kept\n  c: 1\n",
            set("a", json!({"b": 2, "d": 3})),
            "a:\n  b: 2 # kept\n  d: 3\n",
        ),
        (
            "a:\n- x\n- y # kept\n",
            set("a", json!(["y"])),
            "a:\n- y # kept\n",
        ),
        (
            "a: {b: 1, c: [x]}\n",
            set("a.c", json!(["x", "y"])),
            "a: {b: 1, c: [x, y]}\n",
        ),
        (
            "- x # why\n",
            set("0", json!({"a": 1, "b": 2})),
            "- a: 1 # why\n  b: 2\n",
        ),
    ]);
}

#[test]
fn missing_parents_are_created_in_the_style_of_the_file() {
    check([
        ("", set("a.b", json!(1)), "a:\n  b: 1\n"),
        ("# only", set("a", json!(1)), "# only\na: 1\n"),
        ("---\n", append("a", json!(1)), "---\na: [1]\n"),
        ("{}\n", set("a", json!(1)), "a: 1\n"),
        (
            "a:\nz: 1",
            set("a.b.c", json!(1)),
            "a:\n  b:\n    c: 1\nz: 1",
        ),
        ("a: {} # why\n", set("a.b", json!(1)), "a: # why\n  b: 1\n"),
        (
            "a: []\n",
            append("a", json!({"id": "x", "b": {"c": 1}})),
            "a:\n  - id: x\n    b:\n      c: 1\n",
        ),
        (
            "a:\n    b: 1\n    # c: 2\n# end\n",
            set("d.e", json!(1)),
            "a:\n    b: 1\n    # c: 2\nd:\n    e: 1\n# end\n",
        ),
        (
            "a:\n- id: x\nb: 1\n",
            append("a.0.c", json!({"d": 1})),
            "a:\n- id: x\n  c:\n  - d: 1\nb: 1\n",
        ),
        (
            "a: {b: 1}\n",
            set("a.c.d", json!([1])),
            "a: {b: 1, c: {d: [1]}}\n",
        ),
        (
            "a: {\n  b: 1 # one\n}\n",
            set("a.c", json!(2)),
            "a: {\n  b: 1, # one\n  c: 2\n}\n",
        ),
        (
            "a: [\n  x, # one\n]\n",
            append("a", json!("y")),
            "a: [\n  x, # one\n  y,\n]\n",
        ),
    ]);
}

#[test]
fn removing_takes_the_entry_and_its_line() {
    check([
        ("a: 1 # gone\n# kept\nb: 2\n", remove("a"), "# kept\nb: 2\n"),
        (
            "a: # why\n  b: 1\nc: 1\n",
            remove("a.b"),
            "a: {} # why\nc: 1\n",
        ),
        ("- a: 1\n  b: 2\n", remove("0.a"), "- b: 2\n"),
        ("- a: 1\n  b: 2\n- x\n", remove("0"), "- x\n"),
        ("a: [x, y, z]\n", remove("a.1"), "a: [x, z]\n"),
        ("a: {x: 1, y: 2}\n", remove("a.y"), "a: {x: 1}\n"),
        (
            "a: [\n  x, # gone\n  y # kept\n]\n",
            remove("a.0"),
            "a: [\n  y # kept\n]\n",
        ),
        ("a: 1\n", remove("b.c"), "a: 1\n"),
    ]);
}

#[test]
fn a_shared_value_changes_only_where_addressed() {
    let aliased = "a: &s\n  p: no\n  id: 007\nb: *s # same\n";
    let merged = "a: &s\n  p: [x]\n  q: 1\nb:\n  <<: *s\n";
    check([
        (
            aliased,
            set("b.p", json!(true)),
            "a: &s\n  p: no\n  id: 007\nb: # same\n  p: true\n  id: 007\n",
        ),
        (
            aliased,
            set("a.p", json!(true)),
            "a: &s\n  p: true\n  id: 007\nb: # same\n  p: no\n  id: 007\n",
        ),
        (aliased, remove("a"), "b: # same\n  p: no\n  id: 007\n"),
        (
            merged,
            append("b.p", json!("y")),
            "a: &s\n  p: [x]\n  q: 1\nb:\n  <<: *s\n  p: [x, y]\n",
        ),
        (
            merged,
            set("a.q", json!(2)),
            "a: &s\n  p: [x]\n  q: 2\nb:\n  <<:\n    p: [x]\n    q: 1\n",
        ),
        (
            merged,
            remove("b.p"),
            "a: &s\n  p: [x]\n  q: 1\nb:\n  <<:\n    q: 1\n",
        ),
    ]);
}

#[test]
fn what_cannot_be_done_safely_is_refused() {
    for (text, change) in [
        ("a: text\n", set("a.b", json!(1))),
        ("a: {b: 1}\n", append("a", json!(1))),
        ("a: [1]\n", set("a.3", json!(1))),
        ("a: |+\n  kept\n\n", set("b", json!(1))),
    ] {
        assert_eq!(
            edit(text, &[change]).unwrap_err().hint,
            "Edit the file by hand.",
            "{text:?}"
        );
    }
}

fn values() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![
        Just(Value::Null),
        any::<i64>().prop_map(Value::from),
        any::<f64>().prop_map(Value::from),
        prop_oneof![tests::fragments(), "(?s).{0,4}", "yes|null|1e3|\\.inf|a b"]
            .prop_map(Value::from),
    ];
    leaf.prop_recursive(3, 10, 3, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..3).prop_map(Value::from),
            prop::collection::vec(("[abc]|<<|.{0,2}", inner), 0..3).prop_map(Value::from_iter),
        ]
    })
}

const LAYOUTS: [&str; 3] = [
    "# top\na: &s # one\n  a: &l [1, 'é' ] # two\n  b:\nb:\n- <<: *s\n  c: *l\n-\n  - \"x\"\n  \
     -\nc: *s\n",
    "# top\r\n{a: &s {a: [], b: },\r\n b: [\r\n  {<<: [*s, {c: 1}]}, # one\r\n  [x, y],\r\n ], c: \
     *s}",
    "# top\n---\n  a:\n      a: >\n        folded\n      b: two\n        lines\n  b:\n      -   \
     a: !!str 1\n          b: {}\n",
];

proptest! {
    #[test]
    fn every_edit_that_makes_sense_is_made_and_no_other_value_moves(
        layout in prop::sample::select(LAYOUTS.as_slice()),
        changes in prop::collection::vec(("[abc](\\.[abc01]){0,2}", values(), 0..3), 1..4),
    ) {
        let mut text = layout.to_owned();
        for (dotted, value, verb) in changes {
            let before = parse(&text).unwrap().value;
            let change = match verb {
                0 => set(&dotted, value.clone()),
                1 => append(&dotted, value.clone()),
                _ => remove(&dotted),
            };
            match edit(&text, &[change]) {
                Ok(edited) => text = edited,
                Err(error) => {
                    prop_assert!(error.message.contains("another kind"), "{:?} in {}", error, text);
                    continue;
                }
            }
            let after = parse(&text).unwrap().value;
            let there = after.pointer(&format!("/{}", dotted.replace('.', "/")));
            match verb {
                0 => prop_assert_eq!(there, Some(&value)),
                1 => prop_assert_eq!(there.and_then(|list| list.as_array()?.last()), Some(&value)),
                _ => prop_assert!(there.is_none() || dotted.contains(['0', '1'])),
            }
            for key in ["a", "b", "c"].into_iter().filter(|key| !dotted.starts_with(key)) {
                prop_assert_eq!(before.get(key), after.get(key));
            }
            prop_assert!(text.starts_with("# top"));
        }
    }

    #[test]
    fn odd_files_are_edited_rightly_or_refused(text in tests::fragments(), value in values()) {
        if let Ok(edited) = edit(&text, &[remove("b"), set("a.b", value.clone())]) {
            let after = parse(&edited).unwrap().value;
            prop_assert_eq!((after.pointer("/a/b"), after.get("b")), (Some(&value), None));
        }
    }
}
