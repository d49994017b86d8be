//! Runs a command apart from the project, and turns its writes into change sets.

mod collect;
mod launch;

use std::fs::{self, File};
use std::io::{self};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use loopx_kernel::error::IoContext;
use loopx_kernel::turn::WorkspaceKind;
use loopx_kernel::{AgentId, Code, Error, Result};
use loopx_store::files::Durability;
use loopx_store::restore::REGISTRY;
use serde::{Deserialize, Serialize};

use crate::change::WriteScope;
use crate::change_set::ChangeSet;
use crate::copy::{Baseline, Copy};
use crate::entry::Entry;
use crate::launcher::Report;
use crate::rules::Rules;
use crate::stored_path::StoredPath;
use crate::{LOOPX_FOLDER, disk, overlay};

/// The most changed paths outside build folders.
const MAX_CHANGES: usize = 200_000;
/// How long processes may take to die after SIGKILL.
const KILL_TIMEOUT: Duration = Duration::from_secs(60);
const STATE_FILE: &str = "workspace.json";
/// The registry as the command was given it.
const GIVEN_REGISTRY: &str = "registry.given";
/// Git's index as it was when an overlay was made. Git replaces that file, and never rewrites it.
const GIT_INDEX: &str = "index.given";
/// A link to the folder with the sockets, whose paths must be short.
const RUNTIME_LINK: &str = "runtime";

/// What a command gets to see and to write.
pub struct Config<'a> {
    /// The project's folder, which holds `.loopx`.
    pub root: &'a Path,
    /// The folder to work in: `root`, or a git worktree of it.
    pub tree: &'a Path,
    pub registry: &'a Path,
    pub scope: &'a WriteScope,
    /// What stays visible of `.loopx` beside the registry, relative to that folder.
    pub shared: Vec<PathBuf>,
    pub hidden: Vec<PathBuf>,
    pub writable: Vec<PathBuf>,
    pub keeps_network: bool,
    /// Refuse to run where there are no namespaces.
    pub needs_namespaces: bool,
    /// `loopx` inside works for this agent, with these variables.
    pub agent_id: &'a AgentId,
    pub env: &'a [(&'a str, &'a str)],
}

/// Earlier changes that a workspace starts with.
#[derive(Default)]
pub struct Seed {
    pub work: Option<ChangeSet>,
    pub build: Option<ChangeSet>,
}

/// How to start a command so that it runs in the workspace.
pub struct Launch<'a> {
    /// These arguments go before the command's own.
    pub prefix: &'a [String],
    pub env: &'a [(&'a str, &'a str)],
    /// Whether namespaces keep it from the project and from loopx's files.
    pub is_confined: bool,
}

/// A command that has run, and whose processes have all ended.
pub struct Ran<T> {
    pub workspace: Workspace,
    /// The error is that of a command that could not be started.
    pub result: io::Result<T>,
    /// The names of the processes that it left behind.
    pub left_running: Vec<String>,
}

/// A path that the command may have changed.
pub(crate) struct Touched {
    pub path: PathBuf,
    pub after: Option<Entry>,
    pub is_stale: bool,
}

#[derive(Serialize, Deserialize)]
struct State {
    tree: StoredPath,
    /// When it was made, by the clock of the file system.
    began: i64,
    protected: Vec<StoredPath>,
    /// An overlay has none.
    baseline: Option<Baseline>,
    has_namespaces: bool,
}

/// A folder that holds an overlay's writes, or a copy of the project.
pub struct Workspace {
    folder: PathBuf,
    state: State,
}

/// Debug builds can act as if the system refused the overlay, or all namespaces.
fn refused_for_test(what: &str) -> bool {
    cfg!(debug_assertions)
        && std::env::var("LOOPX_TEST_REFUSE").is_ok_and(|refused| refused == what)
}

fn may_have_namespaces() -> bool {
    cfg!(target_os = "linux") && !refused_for_test("namespaces")
}

/// Why there can be no overlay in `folder`, if that shows without mounting one.
fn overlay_obstacle(folder: &Path, tree: &Path) -> Result<Option<String>> {
    fs::create_dir_all(folder).doing("create", folder)?;
    let is_refused = !may_have_namespaces() || refused_for_test("overlay");
    let refusal = is_refused.then_some("the system refuses namespaces or overlays");
    Ok(refusal
        .or_else(|| overlay::obstacle(tree, folder))
        .map(Into::into))
}

impl Workspace {
    /// Makes a workspace in `folder`, and has `spawn` run a command in it. It tries an overlay,
    /// then a copy with the rest of the machine read-only, and then a copy alone.
    #[tracing::instrument(name = "workspace", skip_all)]
    pub fn run<T>(
        folder: &Path,
        config: &Config<'_>,
        seed: &Seed,
        spawn: &mut dyn FnMut(Launch<'_>) -> Result<T>,
    ) -> Result<Ran<T>> {
        let mut why = overlay_obstacle(folder, config.tree)?;
        let mut workspace =
            Self::create(folder, config, seed, why.is_some(), may_have_namespaces())?;
        loop {
            if config.needs_namespaces && !workspace.state.has_namespaces {
                let message = format!(
                    "the entry's `sandbox` cannot be enforced: {}",
                    why.unwrap_or_default()
                );
                return Err(Error::new(
                    Code::CapabilityNotReady,
                    message,
                    "`loopx doctor` says how to get namespaces.",
                ));
            }
            let (done, report) = workspace.launch(config, spawn)?;
            let (result, left_running) = match report {
                Report::Ended(names) => (Ok(done), names),
                Report::NotStarted(number) => {
                    (Err(io::Error::from_raw_os_error(number)), Vec::new())
                }
                Report::Refused(cause) if !workspace.state.has_namespaces => {
                    (Err(io::Error::other(cause)), Vec::new())
                }
                Report::Refused(cause) => {
                    why = Some(cause);
                    if workspace.state.baseline.is_none() {
                        workspace = Self::create(folder, config, seed, true, true)?;
                    } else {
                        workspace.state.has_namespaces = false;
                        workspace.save()?;
                    }
                    continue;
                }
            };
            return Ok(Ran {
                workspace,
                result,
                left_running,
            });
        }
    }

    /// Tries an overlay in `folder`, and says why there can be none, if so. It copies nothing.
    pub fn probe_overlay<T>(
        folder: &Path,
        config: &Config<'_>,
        spawn: &mut dyn FnMut(Launch<'_>) -> Result<T>,
    ) -> Result<Option<String>> {
        let obstacle = match overlay_obstacle(folder, config.tree)? {
            None => match Self::create(folder, config, &Seed::default(), false, true)?
                .launch(config, spawn)?
            {
                (_, Report::Refused(cause)) => Some(format!(
                    "the system refuses namespaces or overlays ({cause})"
                )),
                _ => None,
            },
            known => known,
        };
        Self::remove(folder).map(|()| obstacle)
    }

    /// The workspace in `folder`, if a command may have run in one there.
    pub fn open(folder: &Path) -> Option<Self> {
        Some(Self {
            folder: folder.into(),
            state: disk::read_json(&folder.join(STATE_FILE))?,
        })
    }

    /// Deletes the workspace in `folder`, if there is one.
    pub fn remove(folder: &Path) -> Result<()> {
        if let Ok(runtime) = fs::read_link(folder.join(RUNTIME_LINK))
            && runtime
                .file_name()
                .is_some_and(|name| name.as_encoded_bytes().starts_with(b"loopx-"))
        {
            // The link could be anyone's, so only the files that belong there go.
            for name in ["loopx", "relay", "launcher"] {
                fs::remove_file(runtime.join(name)).ok();
            }
            fs::remove_dir(runtime).ok();
        }
        disk::remove_tree(folder)
    }

    pub fn kind(&self) -> WorkspaceKind {
        if self.state.baseline.is_some() {
            WorkspaceKind::Copy
        } else {
            WorkspaceKind::Overlay
        }
    }

    /// Whether the project and the rest of the machine were out of the command's reach.
    pub fn has_namespaces(&self) -> bool {
        self.state.has_namespaces
    }

    /// The path under which the command saw the project.
    pub fn cwd(&self) -> PathBuf {
        if self.state.baseline.is_some() {
            self.written()
        } else {
            self.state.tree.0.clone()
        }
    }

    /// The folder that holds the command's files: the upper folder, or the copy.
    fn written(&self) -> PathBuf {
        self.folder
            .join("tree")
            .join(self.state.tree.file_name().unwrap_or("project".as_ref()))
    }

    /// The folder that the command sees as `.loopx`.
    fn stand_in(&self) -> PathBuf {
        if self.state.baseline.is_some() {
            self.written().join(LOOPX_FOLDER)
        } else {
            self.folder.join("loopx")
        }
    }

    fn save(&self) -> Result<()> {
        disk::write_json(
            &self.folder.join(STATE_FILE),
            &self.state,
            Durability::Derived,
        )
    }

    fn create(
        folder: &Path,
        config: &Config<'_>,
        seed: &Seed,
        is_copy: bool,
        has_namespaces: bool,
    ) -> Result<Self> {
        Self::remove(folder)?;
        fs::create_dir_all(folder.join("work")).doing("create", folder)?;
        let folder = folder.canonicalize().doing("open", folder)?;
        let began = disk::changed_at(&folder.metadata().doing("open", &folder)?);
        let guarded = config
            .hidden
            .iter()
            .map(PathBuf::as_path)
            .chain([config.registry]);
        let both_names =
            guarded.flat_map(|path| path.canonicalize().into_iter().chain([path.into()]));
        let protected = both_names
            .filter_map(|path| Some(StoredPath::from(path.strip_prefix(config.tree).ok()?)))
            .collect();
        let state = State {
            tree: config.tree.into(),
            began,
            protected,
            baseline: None,
            has_namespaces,
        };
        let mut workspace = Self { folder, state };
        workspace
            .fill(config, seed, is_copy)
            .doing("make a workspace in", &workspace.folder)?;
        workspace.save().map(|()| workspace)
    }

    fn fill(&mut self, config: &Config<'_>, seed: &Seed, is_copy: bool) -> io::Result<()> {
        let (tree, written) = (config.tree, &self.written());
        fs::create_dir(self.folder.join("tree"))?;
        let mut seeds = seed.work.iter().chain(&seed.build);
        if is_copy {
            let rules = Rules::new(tree, None, config.scope, &self.state.protected);
            let baseline = Copy {
                tree,
                copy: written,
                rules: &rules,
            }
            .create()?;
            self.state.baseline = Some(baseline);
            self.wait_for_clock()?;
            seeds.try_for_each(|set| set.write_over(written))?;
        } else {
            if let Some(repository) = crate::git::Repository::around(tree) {
                fs::hard_link(repository.own.join("index"), self.folder.join(GIT_INDEX)).ok();
            }
            overlay::mirror_folder(tree, written, "".as_ref())?;
            seeds.try_for_each(|set| overlay::seed(tree, written, set))?;
        }

        let (own, stand_in) = (config.root.join(LOOPX_FOLDER), self.stand_in());
        fs::create_dir(&stand_in)?;
        let registry = fs::read(config.registry).unwrap_or_default();
        fs::write(stand_in.join(REGISTRY), &registry)?;
        fs::write(self.folder.join(GIVEN_REGISTRY), &registry)?;
        // An overlay has the shared files mounted instead.
        let copied = config
            .shared
            .iter()
            .filter(|_| is_copy)
            .map(PathBuf::as_path);
        copied
            .chain([Path::new(".gitignore")])
            .try_for_each(|path| copy_if_there(&own.join(path), &stand_in.join(path)))
    }

    /// Waits until a write gets a later time than the files that were just copied.
    fn wait_for_clock(&self) -> io::Result<()> {
        let probe = File::create(self.folder.join("clock"))?;
        let first = disk::changed_at(&probe.metadata()?);
        while disk::changed_at(&probe.metadata()?) == first {
            std::thread::sleep(Duration::from_millis(1));
            probe.set_modified(SystemTime::now())?;
        }
        Ok(())
    }
}

fn copy_if_there(from: &Path, to: &Path) -> io::Result<()> {
    if from.is_dir() {
        return disk::names_in(from)?
            .iter()
            .try_for_each(|name| copy_if_there(&from.join(name), &to.join(name)));
    }
    match to
        .parent()
        .map_or(Ok(()), fs::create_dir_all)
        .and_then(|()| fs::copy(from, to))
    {
        Err(cause) if cause.kind() != io::ErrorKind::NotFound => Err(cause),
        _ => Ok(()),
    }
}
