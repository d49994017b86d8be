//! Finds every mistake in a registry, where reading it stops at the first.

use std::sync::Arc;

use loopx_kernel::pack::manifest::Manifest;
use loopx_kernel::registry::Registry;
use serde_json::Value;

use crate::file::check;
use crate::yaml::{self, YamlError};

/// More than this are not listed.
pub const MAX_PROBLEMS: usize = 100;

/// Every mistake, by line. A file that is not YAML has just one.
///
/// Each wrong value is taken out, and the rest is checked again. What follows only from that, such
/// as a key that is then missing, is not reported.
pub fn problems<P: AsRef<Manifest>>(
    bytes: &[u8],
    built_in: &[&str],
    load_pack: impl Fn(&Registry, &str) -> Option<Arc<P>>,
) -> Vec<YamlError> {
    let mut document = match yaml::decode(bytes).and_then(|text| yaml::parse(&text)) {
        Ok(document) => document,
        Err(error) => return vec![error],
    };
    let (mut found, mut removed) = (Vec::new(), Vec::<String>::new());
    while found.len() < MAX_PROBLEMS && removed.len() < 4 * MAX_PROBLEMS {
        let Err(violation) = check(&mut document, built_in, &load_pack) else {
            break;
        };
        let mut pointer = violation.pointer.clone();
        // A missing key's pointer may lead nowhere. Its parent is then what is wrong.
        while document.value.pointer(&pointer).is_none() {
            pointer.truncate(pointer.rfind('/').unwrap_or(0));
        }
        if !follows_from(&removed, &pointer, &document.value) {
            found.push(document.locate(violation));
        }
        if !document.remove(&pointer) {
            break;
        }
        removed.push(pointer);
    }
    found.sort_by_key(|problem| problem.line);
    found
}

/// Whether the value at `pointer` lacks a part that was removed, or names an entry that was.
fn follows_from(removed: &[String], pointer: &str, whole: &Value) -> bool {
    let last_step = pointer.rsplit('/').next().unwrap_or_default();
    let name = whole
        .pointer(pointer)
        .and_then(Value::as_str)
        .unwrap_or(last_step);
    let was_declared = |section| removed.contains(&format!("/{section}/{name}"));
    let is_inside = |gone: &String| {
        gone.strip_prefix(pointer)
            .is_some_and(|rest| rest.starts_with('/'))
    };
    removed.iter().any(is_inside) || was_declared("providers") || was_declared("packs")
}
