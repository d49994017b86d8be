//! Starts a command in a workspace, with the mounts that it sees.

use std::fs::{self};
use std::io::Read;
use std::net::Shutdown;
use std::os::unix::fs::symlink;
use std::os::unix::net::UnixListener;
use std::path::{Path, PathBuf};

use loopx_kernel::error::IoContext;
use loopx_kernel::{Error, Result};
use serde::Deserialize;

use super::{Config, KILL_TIMEOUT, Launch, RUNTIME_LINK, Workspace};
use crate::LOOPX_FOLDER;
use crate::git::Repository;
use crate::launcher::{LAUNCHER_FLAG, Plan, Report};
use crate::mounts::{Mount, Source};
use crate::relay::{self, Address, Binding, Server};
use crate::stored_path::StoredPath;

impl Workspace {
    pub(super) fn launch<T>(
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
        // Git must not find the project's repository above a copy, and must above an overlay.
        env.push(match self.state.baseline {
            Some(_) => ("GIT_CEILING_DIRECTORIES", &*ceiling),
            None => ("GIT_DISCOVERY_ACROSS_FILESYSTEM", "1"),
        });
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
