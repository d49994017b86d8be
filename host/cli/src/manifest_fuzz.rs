//! Fuzzes manifests, from their text to the commands built from them.
//! `PROPTEST_CASES` sets the number of cases.

use clap::CommandFactory;
use clap::error::ErrorKind;
use clap_complete::Shell;
use loopx_api::is_host_command;
use loopx_kernel::pack::arguments::prepare;
use loopx_kernel::pack::context::FileFacts;
use loopx_kernel::pack::manifest::{Command, Manifest};
use loopx_kernel::pack::rows::Row;
use loopx_kernel::{Code, Error, Object, safety, schema};
use proptest::prelude::*;
use proptest::sample::{Index, select};
use serde_json::{Value, json};

use crate::args::Cli;
use crate::pack_commands;

/// The manifests of real packs.
const MANIFESTS: &str = include_str!("../../../tests/fixtures/manifests.jsonl");

/// Names that clap, the host, a shell or a schema gives a meaning to.
const WORDS: &str = "help version h format goal_id goal-id as_owner dry_run status pack run a a_ \
                     a__b a--b a- a_b a-b A 1 a.b token text ref file integer number flag choice \
                     switch put_row call_provider launch object array null / /a/~ # #/$defs/a é \
                     \u{1b}[2J {n} '\"$(a)";
const FIELDS: &str = "name type many required default choices max_length description settings \
                      pointer $ref items enum";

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
    (real(), edits).prop_map(|(text, edits)| {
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
        let choices = if matches!(kind, "choice" | "switch") {
            choices
        } else {
            Vec::new()
        };
        json!({"name": name, "type": kind, "required": required, "many": many,
               "choices": choices, "default": default})
    });
    let command = (name(), prop::collection::vec(argument, 0..3)).prop_map(
        |(name, arguments)| json!({"name": name.replace('_', "-"), "arguments": arguments}),
    );
    (name(), prop::collection::vec(command, 0..3)).prop_map(|(name, commands)| {
        json!({"schema_version": "pack_manifest_v0", "name": name, "version": "1",
               "commands": commands})
    })
}

/// The manifest, or none if it is refused as it should be: by its code, and in printable words.
fn parse(text: &str) -> Option<Manifest> {
    let refused = |error: &Error| {
        assert_eq!(error.code, Code::PackInvalid);
        assert_eq!(safety::printable(&error.message), error.message);
    };
    Manifest::parse("fuzzed", text).inspect_err(refused).ok()
}

/// An accepted manifest must be usable in every way that the host uses it.
fn assert_usable(manifest: &Manifest, value: &Value) {
    let mounted = pack_commands::of(manifest, None);
    let pack = mounted.get_name().to_owned();
    let globals = Cli::command().get_arguments().cloned().collect::<Vec<_>>();
    let mut root = clap::Command::new("loopx")
        .args(globals)
        .subcommand(mounted);
    if pack == "help" {
        return assert!(is_host_command(&pack));
    }
    root.clone().debug_assert();
    for shell in [Shell::Bash, Shell::Zsh, Shell::Fish] {
        clap_complete::generate(shell, &mut root.clone(), "loopx", &mut Vec::new());
    }
    for command in &manifest.commands {
        let mut error_of = |flag: &str| {
            let words = ["loopx", &pack, &command.name, &format!("--{flag}")];
            root.try_get_matches_from_mut(words)
                .err()
                .map(|error| error.kind())
        };
        assert_eq!(error_of("help"), Some(ErrorKind::DisplayHelp));
        assert_eq!(error_of("undeclared"), Some(ErrorKind::UnknownArgument));
        for flag in command.arguments.iter().flat_map(|it| it.flags()) {
            let kind = error_of(&flag);
            assert_ne!(kind, Some(ErrorKind::UnknownArgument), "--{flag}");
            assert_ne!(kind, Some(ErrorKind::DisplayHelp), "--{flag}");
        }
        let names = command.arguments.iter().map(|it| it.name.clone());
        assert_prepared(command, &names.map(|name| (name, value.clone())).collect());
        assert_prepared(command, &Object::new());
    }
    for collection in &manifest.collections {
        for declared in &collection.schemas {
            let row = json!({"schema_version": declared.id, "issue": value, "a": value});
            let fits = schema::conform(&declared.schema, &row).is_ok();
            assert!(fits || Row::check(collection, row).is_err());
        }
    }
}

/// The arguments are refused as the caller's mistake, or else hold every required one.
fn assert_prepared(command: &Command, given: &Object) {
    let mut open = |_: &str| Err::<FileFacts, _>(Error::invalid("no files", ""));
    match prepare(command, given, &mut open) {
        Ok(prepared) => {
            for argument in &command.arguments {
                let value = prepared.get(&argument.name);
                assert!(value.is_some() || !argument.required, "{argument:?}");
                assert!(
                    value.is_none_or(|it| it.is_array() == argument.many),
                    "{argument:?}"
                );
            }
        }
        Err(error) => assert_ne!(error.code, Code::Internal, "{error}"),
    }
}

fn has_repeat(items: &Value) -> bool {
    let names: Vec<_> = items
        .as_array()
        .unwrap()
        .iter()
        .map(|it| &it["name"])
        .collect();
    (1..names.len()).any(|index| names[..index].contains(&names[index]))
}

fn real() -> impl Strategy<Value = &'static str> {
    select(MANIFESTS.lines().collect::<Vec<_>>())
}

proptest! {
    #[test]
    fn a_mutated_manifest_is_refused_or_usable(manifest in mutated(), value in odd_value()) {
        if let Some(accepted) = parse(&manifest.to_string()) {
            assert_usable(&accepted, &value);
        }
    }

    #[test]
    fn names_that_clash_are_refused(manifest in crowded(), value in odd_value()) {
        if let Some(accepted) = parse(&manifest.to_string()) {
            let commands = &manifest["commands"];
            prop_assert!(!has_repeat(commands));
            for command in commands.as_array().unwrap() {
                prop_assert!(!has_repeat(&command["arguments"]));
            }
            assert_usable(&accepted, &value);
        }
    }

    #[test]
    fn a_manifest_that_is_cut_off_or_runs_on_is_refused(
        text in real(),
        at: Index,
        more in "[!-~].{0,3}",
    ) {
        let cut = String::from_utf8_lossy(&text.as_bytes()[..at.index(text.len())]);
        prop_assert_eq!(parse(&cut), None);
        prop_assert_eq!(parse(&format!("{text}{more}")), None);
    }

    #[test]
    fn any_description_is_accepted_and_made_printable(
        text in real(),
        description in "(\\PC|[\0-\x1f\u{9b}\u{202e}]){0,20}",
    ) {
        let mut manifest: Value = serde_json::from_str(text).unwrap();
        manifest["description"] = description.into();
        let accepted = parse(&manifest.to_string()).unwrap();
        prop_assert_eq!(&safety::printable(&accepted.description), &accepted.description);
        let original = parse(text).unwrap();
        let description = original.description.clone();
        prop_assert_eq!(Manifest { description, ..accepted }, original);
    }
}

#[test]
fn the_real_manifests_are_accepted() {
    for text in MANIFESTS.lines() {
        assert_usable(&Manifest::parse("real", text).unwrap(), &json!("a"));
    }
}
