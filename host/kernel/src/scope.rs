//! Scopes: sets of project files, as globs relative to the project's root.

use globset::{Glob, GlobBuilder, GlobSet, GlobSetBuilder};

use crate::safety::clip;
use crate::{Error, Result};

const MAX_GLOB: usize = 1_024;
const MAX_GROUPS: usize = 16;

/// A compiled set of globs. It never covers `.git` or `.loopx`.
pub struct Scope(GlobSet);

impl Scope {
    /// Compiles the globs. One that names a folder covers everything below it.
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

    /// Refuses a glob that is malformed, too large or leads out of the project.
    pub fn check_glob(text: &str) -> Result<()> {
        parse(text).map(drop)
    }

    /// Whether the scope includes `path`, which is relative and has forward slashes.
    pub fn covers(&self, path: &str) -> bool {
        !path.starts_with('/')
            && !path
                .split('/')
                .any(|part| part == ".." || is_reserved(part))
            && self.0.is_match(path)
    }
}

/// Whether `glob` could match something below `folder`. True when unsure.
pub fn may_match_below(glob: &str, folder: &str) -> bool {
    let mut parts = glob
        .trim_start_matches("./")
        .split('/')
        .filter(|part| !part.is_empty());
    let is_plain = !glob.contains(['*', '?', '[', '{']) || glob.ends_with('/');
    for name in folder.split('/') {
        match parts.next().map(|part| (part, Glob::new(part))) {
            None => return is_plain,
            Some((part, Ok(one))) if !part.contains("**") => {
                if !one.compile_matcher().is_match(name) {
                    return false;
                }
            }
            // `**`, or a `{}` group with a slash in it.
            Some(_) => return true,
        }
    }
    is_plain || parts.next().is_some()
}

/// Whether `name` is `.loopx` or `.git`, which no scope covers.
pub fn is_reserved(name: &str) -> bool {
    name.eq_ignore_ascii_case(".loopx") || name.eq_ignore_ascii_case(".git")
}

fn parse(text: &str) -> Result<Glob> {
    let refuse = |why: &str| {
        let hint = "Write a glob relative to the project, with forward slashes, such as `runs/**`.";
        Error::invalid(format!("the glob `{}` {why}", clip(text, 60)), hint)
    };
    if text.is_empty() {
        return Err(refuse("is empty"));
    }
    let too_much = |what: String| {
        let message = format!("the glob `{}` has more than {what}", clip(text, 60));
        Err(Error::invalid(message, "Split it into several globs."))
    };
    if text.len() > MAX_GLOB {
        return too_much(format!("{MAX_GLOB} bytes"));
    }
    if text.matches('{').count() > MAX_GROUPS {
        return too_much(format!("{MAX_GROUPS} `{{}}` groups"));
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

    #[test]
    fn names_the_limit_that_a_glob_passes() {
        let message = |glob: String| Scope::check_glob(&glob).unwrap_err().message;
        assert!(message("{a,b}".repeat(17)).ends_with("more than 16 `{}` groups"));
        assert!(message("a".repeat(1_025)).ends_with("more than 1024 bytes"));
    }

    #[test]
    fn knows_the_folders_below_which_a_glob_cannot_match() {
        for (glob, folder, expected) in [
            ("runs/*/seed*/m.csv", "runs/wide/seed4", true),
            ("runs/*/seed*/m.csv", "runs/wide/logs", false),
            ("runs/*.csv", "runs/a.csv", false),
            ("runs/**/m.csv", "runs/a/b/c", true),
            ("runs", "runs/a", true),
            ("{a/b,c}/*", "a", true),
        ] {
            assert_eq!(may_match_below(glob, folder), expected, "{glob} {folder}");
        }
    }
}
