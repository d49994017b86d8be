//! Runs a command apart from the project, and turns its writes into change sets.

use std::fs::{self, File};
use std::io::{self, Read};
use std::net::Shutdown;
use std::os::unix::fs::symlink;
use std::os::unix::net::UnixListener;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use loopx_kernel::error::IoContext;
use loopx_kernel::turn::WorkspaceKind;
use loopx_kernel::{AgentId, Code, Error, Result};
use loopx_store::files::Durability;
use loopx_store::restore::REGISTRY;
use serde::{Deserialize, Serialize};

use crate::change::{Change, Class, Fate, WriteScope};
use crate::change_set::{ChangeSet, MAX_TEXT_BYTES, with_parent};
use crate::copy::{Baseline, Copy};
use crate::entry::{Entry, are_alike};
use crate::git::Repository;
use crate::launcher::{LAUNCHER_FLAG, Plan, Report};
use crate::mounts::{Mount, Source};
use crate::relay::{self, Address, Binding, Server};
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

    fn launch<T>(
        &self,
        config: &Config<'_>,
        spawn: &mut dyn FnMut(Launch<'_>) -> Result<T>,
    ) -> Result<(T, Report)> {
        // A socket's path has at most about 100 bytes, and a folder on PATH no colon.
        let temporary = Some(std::env::temp_dir()).filter(|it| {
            it.to_str()
                .is_some_and(|it| it.len() < 64 && !it.contains(':'))
                && it.is_dir()
        });
        let temporary = temporary.unwrap_or("/tmp".into());
        let runtime = tempfile::Builder::new()
            .prefix("loopx-")
            .tempdir_in(&temporary)
            .doing("write", &temporary)?;
        let runtime_path = runtime
            .path()
            .canonicalize()
            .doing("open", runtime.path())?;
        let (plan_file, cwd) = (self.folder.join("plan.json"), self.cwd());
        let program = std::env::current_exe().unwrap_or_default();
        let mut token = [0; 16];
        getrandom::fill(&mut token).map_err(Error::internal)?;
        let roots = [config.root, config.tree, &cwd]
            .map(StoredPath::from)
            .into();
        let address = Address {
            socket: StoredPath(runtime_path.join("relay")),
            token: hex::encode(token),
            roots,
        };
        let address_text = serde_json::to_string(&address).map_err(Error::internal)?;
        let plan = Plan {
            mounts: self
                .state
                .has_namespaces
                .then(|| self.mounts(config, &runtime_path, &program)),
            keeps_network: config.keeps_network,
            cwd: cwd.as_path().into(),
            host: StoredPath(runtime_path.join("launcher")),
        };
        let prepare = || {
            fs::remove_file(self.folder.join(RUNTIME_LINK)).ok();
            symlink(&runtime_path, self.folder.join(RUNTIME_LINK))?;
            symlink(&program, runtime_path.join("loopx"))?;
            fs::write(self.folder.join("empty"), "")?;
            fs::write(self.stand_in().join(relay::ADDRESS_FILE), &address_text)?;
            fs::write(&plan_file, serde_json::to_vec(&plan)?)?;
            Ok((UnixListener::bind(&plan.host)?, loopx_os::own_program()?))
        };
        let (listener, launcher) = prepare().doing("write", &self.folder)?;

        let path = format!(
            "{}:{}",
            runtime_path.display(),
            std::env::var("PATH").unwrap_or("/usr/bin:/bin".into())
        );
        let (cwd_text, ceiling) = (cwd.to_string_lossy(), self.folder.to_string_lossy());
        let mut env = vec![
            ("PATH", path.as_str()),
            ("PWD", &cwd_text),
            (relay::ADDRESS_VARIABLE, &address_text),
        ];
        // Otherwise git could find the project's repository above a copy.
        env.extend(
            self.state
                .baseline
                .is_some()
                .then_some(("GIT_CEILING_DIRECTORIES", &*ceiling)),
        );
        env.extend(config.env);
        let prefix = [
            launcher.to_string_lossy().into(),
            LAUNCHER_FLAG.into(),
            StoredPath(plan_file).into(),
        ];

        let binding = Binding {
            agent_id: config.agent_id.clone(),
            root: config.root.into(),
            tree: config.tree.into(),
            registry: config.registry.into(),
            copy: self.state.baseline.is_some().then(|| plan.cwd.clone()),
            has_own_mounts: self.state.has_namespaces,
            caller_pid: None,
            cwd: plan.cwd.clone(),
        };
        let served = Server {
            address: &address,
            binding,
            env: config.env,
        }
        .serve_during(|| {
            let done = spawn(Launch {
                prefix: &prefix,
                env: &env,
                is_confined: self.state.has_namespaces,
            });
            // A launcher that was killed at once has not called.
            let report = hang_up(&listener).unwrap_or(Report::Ended(Vec::new()));
            done.map(|done| (done, report))
        });
        served.doing("listen in", &runtime_path)?
    }

    fn mounts(&self, config: &Config<'_>, runtime: &Path, program: &Path) -> Vec<Mount> {
        let (tree, own) = (config.tree, config.root.join(LOOPX_FOLDER));
        let real = |paths: &[PathBuf]| {
            Vec::from_iter(paths.iter().filter_map(|path| path.canonicalize().ok()))
        };
        let outside = |paths: &[PathBuf]| {
            real(paths)
                .into_iter()
                .filter(|path| !path.starts_with(tree))
                .collect::<Vec<_>>()
        };

        let mut mounts: Vec<_> = outside(&config.writable)
            .iter()
            .map(|path| Mount::writable(path))
            .collect();
        // These may lie in a writable folder, such as /tmp.
        let mut guarded = vec![
            config.root.into(),
            config.registry.into(),
            program.into(),
            runtime.into(),
        ];
        guarded.extend(
            Repository::around(tree)
                .into_iter()
                .flat_map(|it| [it.top, it.common]),
        );
        let guarded = outside(&guarded)
            .into_iter()
            .filter(|path| !config.writable.contains(path));
        mounts.extend(guarded.map(|path| Mount::read_only(&path)));
        mounts.extend(
            real(std::slice::from_ref(&own))
                .iter()
                .map(|path| Mount::new(path, Source::Empty)),
        );

        if let Some(baseline) = &self.state.baseline {
            mounts.extend([
                Mount::read_only(tree),
                Mount::writable(&self.folder.join("tree")),
            ]);
            mounts.extend(
                baseline
                    .linked_builds
                    .iter()
                    .map(|path| Mount::writable(&tree.join(path))),
            );
        } else {
            let (upper, work) = (
                StoredPath(self.written()),
                StoredPath(self.folder.join("work")),
            );
            let stand_in = tree
                .join(LOOPX_FOLDER)
                .canonicalize()
                .unwrap_or(tree.join(LOOPX_FOLDER));
            mounts.push(Mount::new(tree, Source::Overlay { upper, work }));
            mounts.push(Mount::new(
                &stand_in,
                Source::Writable(StoredPath(self.stand_in())),
            ));
            let shared = config.shared.iter().filter(|path| own.join(path).exists());
            mounts.extend(shared.map(|path| {
                Mount::new(
                    &stand_in.join(path),
                    Source::ReadOnly(StoredPath(own.join(path))),
                )
            }));
            // It stays reachable when the temporary folder lies in the project.
            mounts.extend(runtime.starts_with(tree).then(|| Mount::read_only(runtime)));
        }
        let hidden = real(&config.hidden)
            .into_iter()
            .filter(|path| !path.starts_with(&own));
        mounts.extend(hidden.map(|path| {
            let source = if path.is_dir() {
                Source::Empty
            } else {
                Source::ReadOnly(StoredPath(self.folder.join("empty")))
            };
            Mount::new(&path, source)
        }));
        mounts
    }

    /// Saves the command's changes: those to build folders in `build`, and the others in `work` if
    /// that is given. It can be repeated.
    ///
    /// `deleted_meanwhile` are the paths that other turns have deleted since this one began.
    #[tracing::instrument(name = "collect_changes", skip_all)]
    pub fn collect(
        &self,
        root: &Path,
        scope: &WriteScope,
        deleted_meanwhile: &[PathBuf],
        work: Option<&Path>,
        build: &Path,
    ) -> Result<Seed> {
        let (tree, written) = (&*self.state.tree, &self.written());
        let rules = &Rules::new(tree, Some(written), scope, &self.state.protected);
        let mut touched = self.touched(rules).doing("read", written)?;
        touched.sort_by(|one, other| one.path.cmp(&other.path));
        let mut work = work
            .map(|folder| ChangeSet::create(folder, root, tree))
            .transpose()?;
        let mut build = ChangeSet::create(build, root, tree)?;

        for Touched {
            path,
            after,
            is_stale,
        } in touched
        {
            let before = Entry::in_tree(tree, &path).doing("read", &path)?;
            let class = rules.class(&path, before.iter().chain(&after).any(Entry::is_folder));
            let Some(set) = (if class == Class::Build {
                Some(&mut build)
            } else {
                work.as_mut()
            }) else {
                continue;
            };
            let (old, new) = (tree.join(&path), written.join(&path));
            let may_be_alike =
                class != Class::Build || after.as_ref().is_none_or(|after| after.size().is_none());
            if may_be_alike && are_alike((before.as_ref(), &old), (after.as_ref(), &new)) {
                continue;
            }
            let is_stale = is_stale || (before.is_none() && deleted_meanwhile.contains(&path));
            self.keep(
                set,
                Change {
                    path: StoredPath(path),
                    before,
                    after,
                    class,
                    is_stale,
                    is_staged: false,
                },
                &new,
                scope,
            )?;
        }
        if let Some(work) = &mut work {
            self.add_guarded_changes(work, scope)?;
            if work.changes.len() > MAX_CHANGES {
                let message =
                    format!("more than {MAX_CHANGES} paths changed outside build folders");
                return Err(Error::new(
                    Code::LimitExceeded,
                    message,
                    "Have git ignore build output, or set `isolation: none`.",
                ));
            }
            work.save(Durability::Synced)?;
        }
        build.save(Durability::Derived)?;
        Ok(Seed {
            work,
            build: Some(build),
        })
    }

    fn touched(&self, rules: &Rules<'_>) -> io::Result<Vec<Touched>> {
        let (tree, written) = (&*self.state.tree, &self.written());
        disk::open_up(written, &written.metadata()?)?;
        if let Some(baseline) = &self.state.baseline {
            return Copy {
                tree,
                copy: written,
                rules,
            }
            .read(baseline);
        }
        let mut reader = overlay::Reader {
            tree,
            upper: written,
            began: self.state.began,
            rules,
            found: Vec::new(),
        };
        reader.read("".as_ref(), false).map(|()| reader.found)
    }

    /// Adds a change to the set, with the content that is at `new` and in the project.
    fn keep(
        &self,
        set: &mut ChangeSet,
        mut change: Change,
        new: &Path,
        scope: &WriteScope,
    ) -> Result<()> {
        if let Some(Entry::File { .. }) = change.after {
            let kept = set.new_content(&change);
            disk::link(new, with_parent(&kept)?).doing("write", &kept)?;
            if change.class == Class::Build {
                // It was built from the project as that was at the start, and must not look newer.
                let began =
                    SystemTime::UNIX_EPOCH + Duration::from_nanos(self.state.began.unsigned_abs());
                let backdate =
                    |file: File| file.set_modified(file.metadata()?.modified()?.min(began));
                File::open(&kept).and_then(backdate).ok();
            }
        }
        let is_shown = change.class != Class::Build
            && change.class != Class::Protected
            && change.fate(scope) != Fate::Skip;
        let (old, kept) = (set.tree().join(&change.path), set.old_content(&change));
        if let Some(before) = change
            .before
            .as_mut()
            .filter(|it| is_shown && it.size().is_some_and(|size| size <= MAX_TEXT_BYTES))
            && fs::copy(old, with_parent(&kept)?).is_ok()
        {
            before.add_digest(&kept).doing("read", &kept)?;
        }
        set.changes.push(change);
        Ok(())
    }

    /// Adds an edit of the registry's copy, and writes through a copy's links.
    fn add_guarded_changes(&self, work: &mut ChangeSet, scope: &WriteScope) -> Result<()> {
        let change = |path: PathBuf, before, after, class| Change {
            path: StoredPath(path),
            before,
            after,
            class,
            is_stale: false,
            is_staged: false,
        };
        let (given, left) = (
            self.folder.join(GIVEN_REGISTRY),
            self.stand_in().join(REGISTRY),
        );
        if left.is_file() && fs::read(&left).ok() != fs::read(&given).ok() {
            let [before, after] = [&given, &left].map(|file| Entry::at(file).ok().flatten());
            let edit = change(
                Path::new(LOOPX_FOLDER).join(REGISTRY),
                before,
                after,
                Class::Protected,
            );
            fs::copy(&given, with_parent(&work.old_content(&edit))?).doing("read", &given)?;
            self.keep(work, edit, &left, scope)?;
        }
        let linked = self
            .state
            .baseline
            .iter()
            .flat_map(|it| &it.linked_data)
            .filter(|_| !self.state.has_namespaces);
        for path in linked {
            let (folder, is_old) = (self.state.tree.join(path), |found: &_| {
                disk::changed_at(found) <= self.state.began
            });
            if !folder.metadata().is_ok_and(|found| is_old(&found))
                || !disk::all_below(&folder, &mut |_, found| is_old(found))
            {
                work.changes.retain(|other| !other.path.starts_with(path));
                work.changes
                    .push(change(path.0.clone(), None, None, Class::Linked));
            }
        }
        work.changes.sort_by(|one, other| one.path.cmp(&other.path));
        Ok(())
    }
}

/// Tells the launcher that the host is done, and waits until it has ended the command's processes.
fn hang_up(listener: &UnixListener) -> Option<Report> {
    listener.set_nonblocking(true).ok()?;
    let (mut launcher, _) = listener.accept().ok()?;
    launcher.set_nonblocking(false).ok()?;
    launcher.set_read_timeout(Some(KILL_TIMEOUT)).ok();
    launcher.shutdown(Shutdown::Write).ok();
    Report::deserialize(&mut serde_json::Deserializer::from_reader(
        launcher.by_ref(),
    ))
    .ok()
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
