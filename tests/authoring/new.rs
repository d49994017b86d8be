//! `pack new` and the refusals of `pack build`. `.ci/authoring` builds what they make.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use crate::scripted::fingerprint;
use crate::support::{Project, reply, repository, text};

#[test]
fn a_new_pack_carries_the_sdk_the_wit_and_its_name() {
    let project = Project::empty();
    assert_eq!(project.ok("pack new my-pack")["pack"], "my_pack");
    assert!(project.read("my-pack/src/lib.rs").contains("\"my_pack\""));
    for folder in ["sdk/src", "sdk/wit"] {
        assert_eq!(
            sources(&project.root.join("my-pack").join(folder)),
            sources(&repository().join(folder))
        );
    }
    assert_eq!(fs::read_dir(&project.root).unwrap().count(), 1);
}

/// The digests of a folder's files by their relative paths, less what Python caches.
fn sources(folder: &Path) -> BTreeMap<PathBuf, String> {
    fingerprint(folder)
        .into_iter()
        .map(|(path, digest)| (path.strip_prefix(folder).unwrap().to_owned(), digest))
        .filter(|(path, _)| !path.iter().any(|part| part == "__pycache__"))
        .collect()
}

#[test]
fn a_new_typescript_or_python_pack_carries_its_whole_sdk() {
    let project = Project::empty();
    for (language, source, copy, original) in [
        ("typescript", "src/pack.ts", "sdk", "loopx-sdk"),
        ("python", "app.py", "sdk/loopx_sdk", "loopx_sdk"),
    ] {
        project.ok(&format!("pack new my-{language} --lang {language}"));
        let pack = project.root.join(format!("my-{language}"));
        let source = fs::read_to_string(pack.join(source)).unwrap();
        assert!(source.contains(&format!("\"my_{language}\"")));
        let original = repository().join("sdk").join(language).join(original);
        assert_eq!(sources(&pack.join(copy)), sources(&original));
        assert_eq!(
            sources(&pack.join("wit")),
            sources(&repository().join("wit"))
        );
    }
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
        ("typescript", "Node.js"),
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
