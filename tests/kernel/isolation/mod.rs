//! Executors only propose: workspaces, and the change sets that they leave.

mod change_sets;
mod confinement;
mod git;
mod model;
mod odd_files;
mod recovery;

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use serde_json::Value;

use crate::common::*;
use crate::support::*;

/// Whether this system has overlays. CI insists that it does.
static HAS_OVERLAY: LazyLock<bool> = LazyLock::new(|| {
    let turn = with_todo().ends_in("validated_completion", "turn run -- true");
    let has_overlay = turn["changes"]["workspace"] == "overlay";
    assert!(
        has_overlay || std::env::var_os("LOOPX_TEST_EXPECT_OVERLAY").is_none(),
        "{turn}"
    );
    has_overlay
});

/// A project with `README.md` outside the scope, and `out/old.txt` inside it.
fn project_refusing(refuse: Option<&'static str>) -> Project {
    let project = Project {
        refuse,
        ..Project::with(PLAIN)
    };
    project.write("README.md", "hello\n");
    project.write("out/old.txt", "old\n");
    project
}

/// Runs a test with an overlay, and with a copy that has no namespaces around it.
fn in_each_workspace(test: impl Fn(Project)) {
    for refuse in [None, Some("namespaces")] {
        println!("refusing {refuse:?}");
        test(project_refusing(refuse));
    }
}

/// Runs a test with an overlay, and with a copy inside namespaces, where the system has them.
fn in_each_confinement(test: impl Fn(Project)) {
    for refuse in [None, Some("overlay")].into_iter().filter(|_| *HAS_OVERLAY) {
        println!("refusing {refuse:?}");
        test(project_refusing(refuse));
    }
}

fn quote(text: &str) -> String {
    shlex::try_quote(text).unwrap().into()
}

/// Everything below a folder but `.loopx`: each path's mode, and its bytes or its link's target.
fn snapshot(top: &Path) -> BTreeMap<PathBuf, String> {
    let (mut found, mut folders) = (BTreeMap::new(), vec![top.to_owned()]);
    while let Some(folder) = folders.pop() {
        for path in fs::read_dir(folder)
            .unwrap()
            .map(|entry| entry.unwrap().path())
            .filter(|path| !path.ends_with(".loopx"))
        {
            let metadata = path.symlink_metadata().unwrap();
            let content = match metadata.file_type() {
                kind if kind.is_symlink() => format!("-> {:?}", fs::read_link(&path).unwrap()),
                kind if kind.is_file() => fs::read(&path).unwrap().escape_ascii().to_string(),
                _ => String::new(),
            };
            found.insert(
                path.strip_prefix(top).unwrap().into(),
                format!("{:o} {content}", metadata.permissions().mode()),
            );
            folders.extend(metadata.is_dir().then_some(path));
        }
    }
    found
}

impl Project {
    fn files(&self) -> BTreeMap<PathBuf, String> {
        snapshot(&self.root)
    }

    fn has(&self, path: &str) -> bool {
        self.root.join(path).symlink_metadata().is_ok()
    }

    /// The line that runs a script as the turn `id`, on a new todo with this check.
    fn turn_line(&self, id: &str, body: &str, check: &str) -> String {
        let todo = self.add_todo(&format!("--validation-command {}", quote(check)));
        format!(
            "turn run --turn-id {id} --todo-id {todo} --agent-id a1 -- sh -ec {}",
            quote(body)
        )
    }

    /// Runs a script as the turn `id` on a new todo, and checks the result.
    #[track_caller]
    fn work(&self, kind: &str, id: &str, body: &str) -> Value {
        self.ends_in(kind, &self.turn_line(id, body, "true"))
    }
}
