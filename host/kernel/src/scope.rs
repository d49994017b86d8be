//! Scopes: sets of project files, as globs relative to the project's root.

use globset::{Glob, GlobBuilder, GlobSet, GlobSetBuilder};

use crate::safety::clip;
use crate::{Error, Result};

const MAX_GLOB: usize = 1_024;

pub struct Scope(GlobSet);

impl Scope {
    /// A glob covers the files that it matches, and all below the folders that it names.
    pub fn new<S: AsRef<str>>(globs: &[S]) -> Result<Self> {
        let mut set = GlobSetBuilder::new();
        for text in globs.iter().map(AsRef::as_ref) {
            set.add(parse(text)?);
            if text.ends_with('/') || !text.contains(['*', '?', '[', '{']) {
                set.add(parse(&format!("{}/**", text.trim_end_matches('/')))?);
            }
        }
        set.build().map(Self).map_err(|cause| {
            Error::invalid(
                format!("the globs cannot be used: {cause}"),
                "Use simpler ones.",
            )
        })
    }

    pub fn check_glob(text: &str) -> Result<()> {
        parse(text).map(drop)
    }

    /// `path` is relative, with forward slashes.
    pub fn covers(&self, path: &str) -> bool {
        !path.starts_with('/')
            && !path
                .split('/')
                .any(|part| part == ".." || is_reserved(part))
            && self.0.is_match(path)
    }
}

/// Folders that no scope covers.
pub fn is_reserved(name: &str) -> bool {
    name.eq_ignore_ascii_case(".loopx") || name.eq_ignore_ascii_case(".git")
}

fn parse(text: &str) -> Result<Glob> {
    let refuse = |why: &str| {
        let hint = "Write a glob relative to the project, with forward slashes, such as `runs/**`.";
        Error::invalid(format!("the glob `{}` {why}", clip(text, 60)), hint)
    };
    if text.is_empty() || text.len() > MAX_GLOB || text.matches('{').count() > 16 {
        return Err(refuse("is empty or too long"));
    }
    if text.starts_with(['/', '~'])
        || text.contains('\\')
        || text.split('/').any(|part| part == "..")
    {
        return Err(refuse("does not stay inside the project"));
    }
    let glob = GlobBuilder::new(text.trim_start_matches("./"))
        .literal_separator(true)
        .build();
    glob.map_err(|cause| refuse(&format!("is malformed: {}", cause.kind())))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn covers_what_a_person_means() {
        let scope = Scope::new(&["out/**", "./docs", "src/", "*.md"]).unwrap();
        for inside in [
            "out/a/b",
            "docs",
            "docs/x/y.txt",
            "src/main.rs",
            "README.md",
        ] {
            assert!(scope.covers(inside), "{inside}");
        }
        for outside in [
            "output/a",
            "out/../secret",
            "other/README.md",
            "/out/a",
            "docs2/x",
        ] {
            assert!(!scope.covers(outside), "{outside}");
        }
    }

    #[test]
    fn nothing_covers_the_hosts_own_folders() {
        let scope = Scope::new(&["**"]).unwrap();
        assert!(scope.covers(".github/ci.yml"));
        for reserved in [".loopx/registry.yaml", ".git/config", "sub/.GIT/config"] {
            assert!(!scope.covers(reserved), "{reserved}");
        }
    }

    #[test]
    fn refuses_globs_that_leave_the_project() {
        for glob in ["../x", "/etc/**", "~/x", "a\\b", "", "a/[b"] {
            assert!(Scope::check_glob(glob).is_err(), "{glob}");
        }
    }
}
