//! The product, end to end: through the binary and real components.
#![allow(
    clippy::unwrap_used,
    clippy::expect_used,
    clippy::panic,
    reason = "a test fails by panicking"
)]

#[path = "../support/mod.rs"]
mod support;

mod backup;
mod candidates;
mod compatibility;
mod doctor;
mod limits;
mod loss;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use loopx_kernel::digest;
use serde_json::{Value, json};
use support::*;

const STORE: &str = ".loopx/state.db";
const NOTES: &str = ".loopx/domain-state/g/misbehaving/notes.jsonl";
/// Where SQLite keeps `user_version`, the store's format.
const FORMAT_AT: usize = 60;

/// The test pack, with a provider whose jobs each add a line to `launched`.
const WITH_PACK: &str = r#"
    domain_packs:
      misbehaving:
        enabled: true
        autonomy: delivery
        allowed_actions: [advise, write_note, ask, plan, operate]
        providers: [jobs]
providers:
  jobs:
    kind: process
    operations: {launch: {command: [sh, -c, "echo $LOOPX_JOB_ID >> launched"]}}
"#;

impl Project {
    fn with_pack() -> Self {
        let project = Self::empty();
        let component = fs::read(packs::component("misbehaving")).unwrap();
        let pin = format!(
            "packs:\n  misbehaving: {{source: my pack.wasm, sha256: '{}'}}\n",
            digest::of_bytes(&component)
        );
        project.set_registry(&format!("{}{WITH_PACK}{pin}", PLAIN.trim_end()));
        project.write("my pack.wasm", component);
        project.ok("pack add 'my pack.wasm' --as-owner");
        project.install("jobs");
        project
    }

    fn put(&self, key: &str) {
        self.ok(&format!(
            "misbehaving put --goal-id g --key {key} --value v"
        ));
    }

    /// Adds a todo whose next turn launches one job.
    fn approve_launch(&self) {
        let todo = self.add_todo("--pack misbehaving");
        self.ok(&format!("turn run --todo-id {todo}"));
        self.ok(&format!(
            "gate approve --gate-id {} --as-owner",
            self.open_gate()
        ));
    }

    /// The one number of jobs that have run, once it is above zero.
    fn launches(&self) -> usize {
        eventually("a job ran", || !self.read("launched").is_empty());
        self.read("launched").lines().count()
    }

    /// Leaves the whole store in its one file, as a restore does, and edits that.
    fn edit_store(&self, edit: impl FnOnce(&mut Vec<u8>)) {
        self.ok("state export --file whole.backup");
        self.ok("state import --file whole.backup --as-owner");
        fs::remove_dir_all(self.root.join(".loopx/replaced-1")).unwrap();
        let mut bytes = fs::read(self.root.join(STORE)).unwrap();
        edit(&mut bytes);
        self.write(STORE, bytes);
        self.write(".loopx/state.db-wal", "");
    }

    /// The digest of every file, but for locks and SQLite's shared memory.
    fn files(&self) -> BTreeMap<PathBuf, String> {
        fn walk(folder: &Path, found: &mut BTreeMap<PathBuf, String>) {
            for path in fs::read_dir(folder)
                .unwrap()
                .map(|entry| entry.unwrap().path())
            {
                if path.is_dir() && !path.ends_with("locks") {
                    walk(&path, found);
                } else if path.is_file() && !path.ends_with("state.db-shm") {
                    found.insert(path.clone(), digest::of_bytes(fs::read(path).unwrap()));
                }
            }
        }
        let mut found = BTreeMap::new();
        walk(self.home.path(), &mut found);
        found
    }
}
