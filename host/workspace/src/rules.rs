//! Sorts paths into classes, by git's ignore rules and by the names of build folders.

use std::cell::{OnceCell, RefCell};
use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use ignore::gitignore::{Gitignore, GitignoreBuilder};
use loopx_kernel::scope::is_reserved;

use crate::change::{Class, WriteScope};
use crate::stored_path::StoredPath;
use crate::{disk, git};

const BUILD_FOLDERS: [&str; 5] = ["target", "node_modules", ".venv", "build", "dist"];
/// It holds nothing but caches, so it is a build folder even where no rule ignores it.
const PYTHON_CACHE: &str = "__pycache__";
const IGNORE_FILE: &str = ".gitignore";

/// It reads only the files above the paths that it is asked about.
pub struct Rules<'a> {
    tree: &'a Path,
    /// The folder with the command's own files, which may hold new ignore rules.
    written: Option<&'a Path>,
    pub scope: &'a WriteScope,
    protected: &'a [StoredPath],
    by_folder: RefCell<HashMap<PathBuf, Gitignore>>,
    /// The rules from above the project, the nearest first.
    outer: OnceCell<Vec<Gitignore>>,
    tracked: OnceCell<BTreeSet<PathBuf>>,
}

/// Lines that are not valid are skipped, as git does.
fn read_rules(folder: &Path, file: &Path) -> Gitignore {
    let mut rules = GitignoreBuilder::new(folder);
    if file.is_file() {
        rules.add(file);
    }
    rules.build().unwrap_or_else(|_| Gitignore::empty())
}

impl<'a> Rules<'a> {
    pub fn new(
        tree: &'a Path,
        written: Option<&'a Path>,
        scope: &'a WriteScope,
        protected: &'a [StoredPath],
    ) -> Self {
        let (by_folder, outer, tracked) = Default::default();
        Self {
            tree,
            written,
            scope,
            protected,
            by_folder,
            outer,
            tracked,
        }
    }

    pub fn is_hidden(&self, path: &Path) -> bool {
        self.protected
            .iter()
            .any(|protected| path.starts_with(protected))
    }

    pub fn class(&self, path: &Path, is_folder: bool) -> Class {
        if self.is_hidden(path) {
            return Class::Protected;
        }
        let mut is_ignored = false;
        for step in disk::parents(path).into_iter().chain([path]) {
            let (name, is_folder) = (
                step.file_name().unwrap_or_default().to_string_lossy(),
                is_folder || step != path,
            );
            if is_reserved(&name) {
                return Class::Reserved;
            }
            // Inside ignored data, a folder named `build` is data too.
            if is_folder
                && !is_ignored
                && self.is_build_folder(step, &name)
                && !self.holds_tracked(path)
            {
                return Class::Build;
            }
            is_ignored = is_ignored || self.is_ignored(step, is_folder);
        }
        if is_ignored && !self.holds_tracked(path) {
            Class::Ignored
        } else {
            Class::Ordinary
        }
    }

    /// Whether no change below this folder could be applied or be a fault.
    pub fn skips_all_below(&self, folder: &Path) -> bool {
        match self.class(folder, true) {
            Class::Reserved => true,
            Class::Ignored => !self.scope.reaches_below(folder),
            _ => false,
        }
    }

    fn is_build_folder(&self, folder: &Path, name: &str) -> bool {
        let is_tagged = || self.file_for(folder, "CACHEDIR.TAG", false).is_file();
        // Many tools ignore their folder's contents with a rule inside it.
        let ignores_itself = || {
            let own_rules = read_rules(folder, &self.file_for(folder, IGNORE_FILE, false));
            own_rules
                .matched(folder.join("any-file"), false)
                .is_ignore()
        };
        let is_ignored = || self.is_ignored(folder, true) || ignores_itself();
        name == PYTHON_CACHE || ((BUILD_FOLDERS.contains(&name) || is_tagged()) && is_ignored())
    }

    /// The project's file of this name. The command's own counts only in a folder that it made, or
    /// if `is_allowed`: otherwise it could exempt any path from the scope.
    fn file_for(&self, folder: &Path, name: &str, is_allowed: bool) -> PathBuf {
        let own = self.written.map(|written| written.join(folder).join(name));
        own.filter(|own| own.is_file() && (is_allowed || !disk::exists(&self.tree.join(folder))))
            .unwrap_or_else(|| self.tree.join(folder).join(name))
    }

    /// Whether a rule matches this very path. The nearest rule decides.
    fn is_ignored(&self, path: &Path, is_folder: bool) -> bool {
        let absolute = self.tree.join(path);
        let decide = |rules: &Gitignore| {
            let found = rules.matched(&absolute, is_folder);
            (!found.is_none()).then(|| found.is_ignore())
        };
        let mut by_folder = self.by_folder.borrow_mut();
        let inner = path.ancestors().skip(1).find_map(|folder| {
            decide(by_folder.entry(folder.into()).or_insert_with(|| {
                let file = self.file_for(
                    folder,
                    IGNORE_FILE,
                    self.scope.covers(&folder.join(IGNORE_FILE)),
                );
                read_rules(&self.tree.join(folder), &file)
            }))
        });
        inner
            .or_else(|| {
                self.outer
                    .get_or_init(|| self.outer_rules())
                    .iter()
                    .find_map(decide)
            })
            .unwrap_or(false)
    }

    fn outer_rules(&self) -> Vec<Gitignore> {
        let Some(repository) = git::Repository::around(self.tree) else {
            return Vec::new();
        };
        let above = self
            .tree
            .ancestors()
            .skip(1)
            .take_while(|folder| folder.starts_with(&repository.top));
        let mut rules: Vec<_> = above
            .map(|folder| read_rules(folder, &folder.join(IGNORE_FILE)))
            .collect();
        rules.push(read_rules(
            &repository.top,
            &repository.common.join("info/exclude"),
        ));
        rules.push(GitignoreBuilder::new(&repository.top).build_global().0);
        rules
    }

    /// Whether git tracks this path, or one below it.
    fn holds_tracked(&self, path: &Path) -> bool {
        let tracked = self.tracked.get_or_init(|| git::tracked_files(self.tree));
        tracked
            .range(path.to_owned()..)
            .next()
            .is_some_and(|next| next.starts_with(path))
    }
}
