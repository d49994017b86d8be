//! The committed JSON Schemas are those of this binary.

use std::collections::BTreeMap;
use std::{env, fs};

use crate::support::{Project, repository, text};

const REFRESH: &str = "LOOPX_REFRESH";

#[test]
fn the_committed_schemas_are_fresh() {
    let (project, folder) = (Project::empty(), repository().join("schemas"));
    let names = project.ok("schema")["schemas"].take();
    let file = |name: &str| {
        (
            folder.join(format!("{name}.json")),
            project.shown(&format!("schema {name}")),
        )
    };
    let wanted: BTreeMap<_, _> = names
        .as_array()
        .unwrap()
        .iter()
        .map(text)
        .map(file)
        .collect();
    let committed = fs::read_dir(&folder)
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let is_stale =
        |path: &std::path::PathBuf| fs::read_to_string(path).ok().as_ref() != wanted.get(path);
    let mut stale: Vec<_> = committed
        .filter(|path| !wanted.contains_key(path))
        .collect();
    stale.extend(wanted.keys().filter(|path| is_stale(path)).cloned());
    if env::var_os(REFRESH).is_none() {
        assert!(
            stale.is_empty(),
            "{stale:?} are stale: run `{REFRESH}=1 cargo test --workspace --test authoring schemas`"
        );
    }
    for path in stale {
        wanted
            .get(&path)
            .map_or_else(|| fs::remove_file(&path), |schema| fs::write(&path, schema))
            .unwrap();
    }
}
