//! `pack new` and the refusals of `pack build`. `.ci/authoring` builds what they make.

use std::fs;

use crate::scripted::fingerprint;
use crate::support::{Project, reply, repository, text};

#[test]
fn a_new_pack_carries_the_sdk_the_wit_and_its_name() {
    let project = Project::empty();
    assert_eq!(project.ok("pack new my-pack")["pack"], "my_pack");
    assert!(project.read("my-pack/src/lib.rs").contains("\"my_pack\""));
    for folder in ["sdk/src", "sdk/wit"] {
        let digests = |root: &std::path::Path| {
            fingerprint(&root.join(folder))
                .into_values()
                .collect::<Vec<_>>()
        };
        assert_eq!(
            digests(&project.root.join("my-pack")),
            digests(&repository())
        );
    }
    project.ok("pack new other --lang python");
    assert!(
        project.read("other/app.py").contains("\"other\"")
            && project.read("other/wit/pack.wit").contains("world")
    );
    assert_eq!(fs::read_dir(&project.root).unwrap().count(), 2);
}

#[test]
fn a_bad_or_taken_name_changes_nothing() {
    let project = Project::empty();
    project.write("mine/notes.txt", "Keep this.");
    let before = fingerprint(&project.root);
    for (name, code) in [
        ("mine", "conflict"),
        ("ml-experiment", "conflict"),
        ("x --lang go", "usage"),
    ] {
        project.refused(&format!("pack new {name}"), code);
    }
    for name in ["My", "1st", "..", "'a b'", "'a\"b'", "包", "loopx-tools"] {
        project.refused(&format!("pack new {name}"), "invalid_argument");
    }
    assert_eq!(fingerprint(&project.root), before);
}

#[test]
fn a_missing_toolchain_or_a_failed_build_says_what_to_do() {
    let project = Project::empty();
    project.refused("pack build", "not_found");
    for (language, fix) in [
        ("rust", "rustup"),
        ("python", "pip install componentize-py"),
    ] {
        project.ok(&format!("pack new {language} --lang {language}"));
        let before = fingerprint(&project.root);
        let refusal = reply(
            &project
                .command(&format!("pack build {language}"))
                .env("PATH", "")
                .output()
                .unwrap(),
        );
        assert_eq!(refusal["error_code"], "toolchain_missing");
        assert!(text(&refusal["hint"]).contains(fix), "{refusal}");
        assert_eq!(fingerprint(&project.root), before);
    }
    // Building this installs the target, which the next step must find.
    crate::scripted::first();
    project.write("rust/Cargo.toml", "[package");
    project.refused("pack build rust", "build_failed");
}
