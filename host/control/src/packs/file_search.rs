//! Finds the files in a goal's `read_scope` that match a pack's glob.

use std::path::{Path, PathBuf};

use loopx_kernel::safety::scrub;
use loopx_kernel::scope::{Scope, is_reserved, may_match_below};
use loopx_kernel::{Code, Error, Result};
use loopx_workspace::{FileKind, FileView};

use super::files::{link_out_of_scope, name_in};

/// The most matches, and the most links followed, in one search.
const MAX_FOUND: usize = 10_000;

struct Search<'a> {
    files: &'a FileView,
    read_scope: &'a [String],
    pattern: &'a str,
    scope: Scope,
    wanted: Scope,
    /// The real paths of the folders being read, so that a link to one of them is not followed.
    open_folders: Vec<PathBuf>,
    links_followed: usize,
    found: Vec<String>,
}

/// The matches, sorted. A link that could hold a match is followed or refused, never skipped.
pub(super) fn find(files: &FileView, read_scope: &[String], pattern: &str) -> Result<Vec<String>> {
    let mut search = Search {
        files,
        read_scope,
        pattern,
        scope: Scope::new(read_scope)?,
        wanted: Scope::new(&[pattern])?,
        open_folders: Vec::new(),
        links_followed: 0,
        found: Vec::new(),
    };
    search.read_folder("", files.root().to_owned())?;
    search.found.sort();
    Ok(search.found)
}

impl Search<'_> {
    fn matches(&self, name: &str) -> bool {
        self.scope.covers(name) && self.wanted.covers(name)
    }

    fn scope_reaches_below(&self, folder: &str) -> bool {
        self.read_scope
            .iter()
            .any(|glob| may_match_below(glob, folder))
    }

    fn may_hold_matches(&self, folder: &str) -> bool {
        may_match_below(self.pattern, folder) && self.scope_reaches_below(folder)
    }

    fn read_folder(&mut self, prefix: &str, real: PathBuf) -> Result<()> {
        if self.open_folders.contains(&real) {
            return Ok(());
        }
        self.open_folders.push(real.clone());
        for (own_name, kind) in self.files.entries(&real) {
            let Some(own_name) = own_name.to_str().filter(|name| !is_reserved(name)) else {
                continue;
            };
            let (name, path) = (format!("{prefix}{own_name}"), real.join(own_name));
            match kind {
                FileKind::Link => self.follow(&name, &path)?,
                FileKind::Folder if self.may_hold_matches(&name) => {
                    self.read_folder(&format!("{name}/"), path)?
                }
                FileKind::File if self.matches(&name) => self.add(name, &path)?,
                _ => {}
            }
        }
        self.open_folders.pop();
        Ok(())
    }

    fn follow(&mut self, name: &str, link: &Path) -> Result<()> {
        let Ok(real) = self.files.canonicalize(link) else {
            let may_be_a_folder = link.extension().is_none() && self.may_hold_matches(name);
            if !self.matches(name) && !may_be_a_folder {
                return Ok(());
            }
            let message = format!("`{}` is a broken symbolic link", scrub(name, 200));
            return Err(Error::new(Code::NotFound, message, "Mend or remove it."));
        };
        let kind = self.files.kind(&real);
        let is_folder = kind == Some(FileKind::Folder);
        let is_wanted = |name: &str| {
            if is_folder {
                self.may_hold_matches(name)
            } else {
                kind == Some(FileKind::File) && self.matches(name)
            }
        };
        if !is_wanted(name) {
            return Ok(());
        }
        let target =
            name_in(self.files.root(), &real).ok_or_else(|| link_out_of_scope(name, false))?;
        // Skip an alias of a sibling, such as `latest`, or every match would count twice.
        if real.parent() == link.parent() && is_wanted(&target) {
            return Ok(());
        }
        if !is_folder {
            return self.add(name.into(), &real);
        }
        if !self.open_folders.contains(&real) && !self.scope_reaches_below(&target) {
            return Err(link_out_of_scope(name, true));
        }
        self.links_followed += 1;
        if self.links_followed > MAX_FOUND {
            return Err(too_many("symbolic links lie on the way"));
        }
        self.read_folder(&format!("{name}/"), real)
    }

    fn add(&mut self, name: String, real: &Path) -> Result<()> {
        if !name_in(self.files.root(), real).is_some_and(|real| self.scope.covers(&real)) {
            return Err(link_out_of_scope(&name, true));
        }
        self.found.push(name);
        if self.found.len() > MAX_FOUND {
            Err(too_many("files match"))
        } else {
            Ok(())
        }
    }
}

fn too_many(what: &str) -> Error {
    let message = format!("more than {MAX_FOUND} {what}");
    Error::new(Code::LimitExceeded, message, "Use a narrower pattern.")
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::os::unix::fs::symlink;

    use super::*;

    fn found(links: &[(&str, &str)], pattern: &str) -> Result<Vec<String>> {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().canonicalize().unwrap().join("project");
        for file in [
            "runs/a/seed1/m.csv",
            "runs/jobs/9/m.csv",
            "private/m.csv",
            "../far/m.csv",
        ] {
            fs::create_dir_all(root.join(file).parent().unwrap()).unwrap();
            fs::write(root.join(file), "").unwrap();
        }
        for (link, target) in links {
            symlink(root.join(target), root.join(link)).unwrap();
        }
        find(&FileView::of(&root), &["runs/**".into()], pattern)
    }

    #[test]
    fn a_link_inside_the_scope_is_found_under_its_own_name() {
        let links = [("runs/a/seed2", "runs/jobs/9"), ("runs/a/logs", "../far")];
        let expected = ["runs/a/seed1/m.csv", "runs/a/seed2/m.csv"];
        assert_eq!(found(&links, "runs/*/seed*/m.csv").unwrap(), expected);
    }

    #[test]
    fn aliases_and_loops_add_nothing() {
        let links = [("runs/a/latest", "runs/a/seed1"), ("runs/a/up", "runs")];
        assert_eq!(
            found(&links, "runs/a/**/m.csv").unwrap(),
            ["runs/a/seed1/m.csv"]
        );
    }

    #[test]
    fn a_link_that_cannot_be_followed_is_named() {
        for (target, cause) in [
            ("../far", "leads out of the project"),
            ("private", "leads out of the goal's `read_scope`"),
            ("gone", "is a broken symbolic link"),
        ] {
            let error = found(&[("runs/a/seed2", target)], "runs/*/seed*/m.csv").unwrap_err();
            assert!(
                error
                    .message
                    .starts_with(&format!("`runs/a/seed2` {cause}")),
                "{error}"
            );
        }
    }
}
