//! Checks the project paths that a piece of evidence names.

use std::fs::File;
use std::io;
use std::path::Path;

use loopx_kernel::registry::Goal;
use loopx_kernel::result_event::EvidenceFile;
use loopx_kernel::safety::clip;
use loopx_kernel::scope::Scope;
use loopx_kernel::turn::Candidate;
use loopx_workspace::{FileKind, FileView};
use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::context::RequestContext;
use crate::packs::files::{name_in, relative_name};
use crate::registry::source::RegistrySource;

/// Checks what a result claims about the project.
pub struct Evidence<'a> {
    pub(crate) context: &'a RequestContext<'a>,
    pub(crate) registry: &'a RegistrySource<'a>,
}

impl Evidence<'_> {
    /// An executor's result, made fit to store. The error says why it is not usable.
    pub(crate) fn candidate_from(&self, mut value: Value, cwd: &Path) -> Result<Candidate, String> {
        self.registry.credentials().secrets.redact_value(&mut value);
        let mut candidate = Candidate::from_json(value)?;
        candidate.evidence = candidate
            .evidence
            .map(|evidence| relative_evidence(&evidence, cwd));
        candidate.sanitised()
    }

    /// The files that the evidence names, with their digests. The error names a path that does not
    /// exist.
    pub(crate) fn check_evidence(
        &self,
        files: &FileView,
        goal: &Goal,
        evidence: &str,
    ) -> Result<Vec<EvidenceFile>, String> {
        let root = files.root();
        let globs = [goal.read_scope.clone(), goal.write_scope.clone()].concat();
        let is_known_folder = |name: &str| {
            files.kind_behind(&root.join(name)) == Some(FileKind::Folder)
                || globs
                    .iter()
                    .any(|glob| glob.split('/').next() == Some(name))
        };
        let exists = |name: &str| files.kind_behind(&root.join(name)).is_some();
        let whole =
            relative_name(Path::new(evidence)).filter(|name| !name.is_empty() && exists(name));
        let names = whole.map_or_else(
            || paths_in(evidence, &exists, &is_known_folder),
            |name| vec![name],
        );
        if let Some(missing) = names.iter().find(|name| !exists(name)) {
            return Err(format!(
                "its evidence `{}` does not exist in the project",
                clip(missing, 200)
            ));
        }
        // A digest would let a caller with no shell test guesses at a file that it cannot read.
        let scope = Scope::new(&globs).map_err(|error| error.message)?;
        let file = |path: String| {
            let real = files.canonicalize(&root.join(&path)).ok()?;
            let (name, real) = (name_in(root, &real)?, files.on_disk(&real));
            let metadata = real.metadata().ok()?;
            if !metadata.is_file()
                || self.registry.credentials().is_file(&metadata)
                || (!self.context.has_shell() && !scope.covers(&name))
            {
                return None;
            }
            let mut hash = Sha256::new();
            io::copy(&mut File::open(real).ok()?, &mut hash).ok()?;
            Some(EvidenceFile {
                path,
                sha256: hex::encode(hash.finalize()),
            })
        };
        Ok(names.into_iter().filter_map(file).collect())
    }
}

/// Shortens absolute paths below `cwd`, which would otherwise be redacted and go unchecked.
pub(crate) fn relative_evidence(evidence: &str, cwd: &Path) -> String {
    evidence.replace(&format!("{}/", cwd.display()), "")
}

/// The words that are project paths, unlike `run-7`, `ci:4411`, `team/repo@abc1234` or `fix/login`.
fn paths_in(
    evidence: &str,
    exists: &dyn Fn(&str) -> bool,
    is_known_folder: &dyn Fn(&str) -> bool,
) -> Vec<String> {
    let words: Vec<&str> = evidence
        .split([' ', ',', ';'])
        .filter(|word| !word.is_empty())
        .collect();
    let path = |word: &&str| {
        let word = word.trim_start_matches(['(', '[', '"', '\'', '`']);
        let word = word.trim_end_matches([')', ']', '"', '\'', '`', '.']);
        // What follows names a place in the file: `#L3`, `:12` or `::test_login`.
        let (word, place) = word.split_at(word.find(['#', ':']).unwrap_or(word.len()));
        let name = relative_name(Path::new(word)).filter(|name| !name.contains(['@', '*', '=']))?;
        let has_extension = Path::new(&name)
            .extension()
            .and_then(|end| end.to_str())
            .is_some_and(|end| {
                end.len() <= 12
                    && end.starts_with(char::is_alphabetic)
                    && end.chars().all(char::is_alphanumeric)
            });
        let is_path = match word.split_once('/') {
            Some((first, _)) if first == "." || is_known_folder(first) => true,
            // A first part with a dot is a site.
            Some((first, _)) => has_extension && !first.contains('.'),
            // In a sentence, `Node.js` is a name.
            None => has_extension && (words.len() == 1 || exists(&name)),
        };
        (is_path && !name.is_empty() && (has_extension || place.is_empty())).then_some(name)
    };
    words.iter().filter_map(path).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tells_paths_from_other_references() {
        let paths =
            |evidence| paths_in(evidence, &|name| name == "a.md", &|name| name == "out").join(" ");
        for (evidence, expected) in [
            ("report.md", "report.md"),
            ("./out/report", "out/report"),
            ("docs/plan.md#L3", "docs/plan.md"),
            ("tests/test_a.py::test_login", "tests/test_a.py"),
            (
                "See `out/a.csv`, a.md and (out/plots).",
                "out/a.csv a.md out/plots",
            ),
            ("upgraded Node.js and/or npm", ""),
            (
                "run-7 ci:4411 v1.2.3 team/repo@abc1234 team/repo#12 fix/login example.com/a.html",
                "",
            ),
            ("../elsewhere/report.md", ""),
        ] {
            assert_eq!(paths(evidence), expected, "{evidence}");
        }
    }
}
