//! Fuzzes manifests, from their text to the commands built from them. `PROPTEST_CASES` sets the number of cases.

use clap::CommandFactory;
use clap_complete::Shell;
use loopx_kernel::pack::arguments::prepare;
use loopx_kernel::pack::context::FileFacts;
use loopx_kernel::pack::manifest::Manifest;
use loopx_kernel::pack::rows::Row;
use loopx_kernel::{Code, Error, Object, safety};
use proptest::prelude::*;
use proptest::sample::{Index, select};
use serde_json::{Value, json};

use crate::app::is_host_verb;
use crate::args::Cli;
use crate::pack_commands;

/// Those of real packs.
const MANIFESTS: &str = include_str!("../../../tests/fixtures/manifests.jsonl");

/// Names that clap, the host, a shell or a schema gives a meaning to.
const WORDS: &str = "help version h format goal_id goal-id as_owner dry_run status pack run a a_ a__b a--b a- a_b a-b A 1 \
    a.b token text ref file integer number flag choice switch put_row call_provider launch object array null / /a/~ \
    # #/$defs/a é \u{1b}[2J {n} '\"$(a)";
const FIELDS: &str = "name type many required default choices max_length description settings pointer $ref items enum";

fn word(list: &'static str) -> impl Strategy<Value = &'static str> {
    select(list.split(' ').collect::<Vec<_>>())
}

fn odd_value() -> impl Strategy<Value = Value> {
    let plain = [
        json!(null),
        json!(true),
        json!(0),
        json!(-1),
        json!(u64::MAX),
        json!(1e308),
        json!(""),
        json!([]),
        json!({}),
    ];
    prop_oneof![
        4 => word(WORDS).prop_map(Value::from),
        2 => select(plain.to_vec()),
        1 => prop::collection::vec(word(WORDS), 1..4).prop_map(Value::from),
    ]
}

fn pointers(value: &Value, at: String, found: &mut Vec<String>) {
    match value {
        Value::Array(items) => items
            .iter()
            .enumerate()
            .for_each(|(n, item)| pointers(item, format!("{at}/{n}"), found)),
        Value::Object(fields) => fields
            .iter()
            .for_each(|(name, field)| pointers(field, format!("{at}/{name}"), found)),
        _ => {}
    }
    found.push(at);
}

/// A real manifest, with a few values replaced, added or repeated.
fn mutated() -> impl Strategy<Value = Value> {
    let edits = prop::collection::vec((any::<Index>(), word(FIELDS), odd_value()), 0..4);
    (select(MANIFESTS.lines().collect::<Vec<_>>()), edits).prop_map(|(text, edits)| {
        let mut manifest: Value = serde_json::from_str(text).unwrap();
        for (place, field, value) in edits {
            let mut places = Vec::new();
            pointers(&manifest, String::new(), &mut places);
            match manifest.pointer_mut(place.get::<String>(&places)) {
                Some(Value::Object(fields)) => drop(fields.insert(field.into(), value)),
                Some(Value::Array(items)) if value.is_string() => {
                    items.extend(items.first().cloned())
                }
                Some(other) => *other = value,
                None => {}
            }
        }
        manifest
    })
}

/// Mutation rarely makes two names clash, so these manifests have few names to choose from.
fn crowded() -> impl Strategy<Value = Value> {
    let name = || word("a a_ a_b a__b b h version status run group");
    let kind = word("token text ref file integer number flag choice switch");
    let argument = (
        name(),
        kind,
        any::<[bool; 2]>(),
        prop::collection::vec(name(), 1..3),
        prop::option::of(odd_value()),
    );
    let argument = argument.prop_map(|(name, kind, [required, many], choices, default)| {
        let choices = if matches!(kind, "choice" | "switch") { choices } else { Vec::new() };
        json!({"name": name, "type": kind, "required": required, "many": many, "choices": choices, "default": default})
    });
    let command = (name(), prop::collection::vec(argument, 0..3)).prop_map(
        |(name, arguments)| json!({"name": name.replace('_', "-"), "arguments": arguments}),
    );
    (name(), prop::collection::vec(command, 0..3)).prop_map(|(name, commands)| {
        json!({"schema_version": "pack_manifest_v0", "name": name, "version": "1", "commands": commands})
    })
}

/// Whatever is accepted must be usable in every way that the host uses it.
fn check(text: &str, value: &Value) {
    let manifest = match Manifest::parse("fuzzed", text) {
        Ok(manifest) => manifest,
        Err(error) => {
            return assert!(
                error.code == Code::PackInvalid
                    && safety::printable(&error.message) == error.message
            );
        }
    };
    let mounted = pack_commands::of(&manifest, None);
    let pack = mounted.get_name().to_owned();
    let globals = Cli::command().get_arguments().cloned().collect::<Vec<_>>();
    let mut root = clap::Command::new("loopx")
        .args(globals)
        .subcommand(mounted);
    if pack == "help" {
        return assert!(is_host_verb(&pack));
    }
    root.clone().debug_assert();
    for shell in [Shell::Bash, Shell::Zsh, Shell::Fish] {
        clap_complete::generate(shell, &mut root.clone(), "loopx", &mut Vec::new());
    }
    let mut open = |_: &str| Err::<FileFacts, _>(Error::internal("no files"));
    for command in &manifest.commands {
        let flags = command
            .arguments
            .iter()
            .flat_map(|argument| argument.flags())
            .map(|flag| format!("--{flag}"));
        for rest in flags.chain(["--help".into()]) {
            let parsed = root.try_get_matches_from_mut(["loopx", &pack, &command.name, &rest]);
            drop(parsed.map_err(|error| error.render()));
        }
        let given = command
            .arguments
            .iter()
            .map(|argument| (argument.name.clone(), value.clone()))
            .collect();
        drop([Object::new(), given].map(|given| prepare(command, &given, &mut open)));
    }
    for collection in &manifest.collections {
        for schema in &collection.schemas {
            drop(Row::check(
                collection,
                json!({"schema_version": schema.id, "issue": value, "a": value}),
            ));
        }
    }
}

proptest! {
    #[test]
    fn a_mutated_manifest(manifest in mutated(), value in odd_value()) {
        check(&manifest.to_string(), &value);
    }

    #[test]
    fn names_that_may_clash(manifest in crowded(), value in odd_value()) {
        check(&manifest.to_string(), &value);
    }

    #[test]
    fn a_manifest_with_damaged_text(text in select(MANIFESTS.lines().collect::<Vec<_>>()), at: Index, cut in 0..9_usize, new in ".{0,3}") {
        let (bytes, at) = (text.as_bytes(), at.index(text.len()));
        let damaged = [&bytes[..at], new.as_bytes(), bytes.get(at + cut..).unwrap_or_default()].concat();
        check(&String::from_utf8_lossy(&damaged), &Value::Null);
    }
}

#[test]
fn the_real_manifests_are_accepted() {
    for text in MANIFESTS.lines() {
        Manifest::parse("real", text).unwrap();
    }
}
