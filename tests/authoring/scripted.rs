//! Versions of the `scripted` pack, and projects that have it.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use loopx_kernel::digest;
use serde_json::{Value, json};

use crate::support::{PLAIN, Project, packs};

const SCRIPT_BYTES: usize = 4096;

pub fn manifest() -> Value {
    json!({
        "schema_version": "pack_manifest_v0", "name": "checker", "version": "1.0.0",
        "settings": {"type": "object", "properties": {"limit": {"type": "number"}}},
        "commands": [{"name": "check", "arguments": [{"name": "name", "type": "token", "required": true}]}],
        "collections": [{"name": "checks", "schemas": [
            {"id": "check_v0", "schema": {"type": "object"}, "key": [{"name": "name", "pointer": "/given/name"}]},
        ]}],
        "actions": [
            {"name": "record", "effects": ["put_row"], "collections": ["checks"]},
            {"name": "advise", "effects": ["suggest"]},
        ],
    })
}

/// A component whose checks fail for names that hold `failing`.
pub fn component(manifest: &Value, failing: &str) -> Vec<u8> {
    with_script("scripted", manifest, failing)
}

/// One of the packs whose data is a manifest and a word.
pub fn with_script(pack: &str, manifest: &Value, word: &str) -> Vec<u8> {
    let mut bytes = fs::read(packs::component(pack)).unwrap();
    let start = bytes
        .windows(SCRIPT_BYTES)
        .position(|window| window.iter().all(|byte| *byte == b'~'))
        .unwrap();
    let script = format!("{manifest}\n{word}\n");
    assert!(script.len() <= SCRIPT_BYTES);
    bytes[start..start + script.len()].copy_from_slice(script.as_bytes());
    bytes
}

pub fn first() -> Vec<u8> {
    component(&manifest(), "slow")
}

/// Version 2.0.0, with this change to its manifest.
pub fn second(change: impl FnOnce(&mut Value)) -> Vec<u8> {
    let mut manifest = manifest();
    manifest["version"] = "2.0.0".into();
    change(&mut manifest);
    component(&manifest, "slow")
}

/// A project in which the component is added and may do all that `advisory` allows.
pub fn project_with(name: &str, component: Vec<u8>) -> Project {
    let project = Project::with(PLAIN);
    project.write("first.wasm", component);
    project.ok("pack add first.wasm --as-owner");
    project.ok(&format!(
        "pack enable {name} --autonomy advisory --allow-all --as-owner"
    ));
    project
}

pub fn misbehaving() -> Vec<u8> {
    fs::read(packs::component("misbehaving")).unwrap()
}

/// The digest of every file under a folder, but for SQLite's shared memory, which readers write to.
pub fn fingerprint(folder: &Path) -> BTreeMap<PathBuf, String> {
    let paths = fs::read_dir(folder)
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let of = |path: PathBuf| match path.is_dir() {
        true => fingerprint(&path),
        false => BTreeMap::from([(path.clone(), digest::of_bytes(fs::read(path).unwrap()))]),
    };
    paths
        .filter(|path| !path.ends_with("state.db-shm"))
        .flat_map(of)
        .collect()
}
