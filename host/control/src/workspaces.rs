//! Decides what a command can reach from its workspace.

use std::env;
use std::path::{Path, PathBuf};

use loopx_kernel::provider::Credential;
use loopx_kernel::registry::Goal;
use loopx_kernel::{AgentId, Result};
use loopx_providers::credential_path;
use loopx_workspace::{Config, Seed, WriteScope};

use crate::commands::Runnable;
use crate::context::RequestContext;
use crate::host::Host;
use crate::registry::source::RegistrySource;

/// What stays writable outside the project: temporary folders, and tools' usual homes.
const WRITABLE: [&str; 4] = ["/tmp", "/dev/shm", "~/.cache", "~/.claude.json"];
/// The programs whose `~/.NAME` stays writable too.
const TOOLS: [&str; 5] = ["cargo", "npm", "claude", "codex", "gemini"];
/// The variables that move those.
const WRITABLE_VARIABLES: [&str; 6] = [
    "TMPDIR",
    "XDG_CACHE_HOME",
    "CARGO_HOME",
    "npm_config_cache",
    "CLAUDE_CONFIG_DIR",
    "CODEX_HOME",
];

/// The workspace that one command is to get.
pub(crate) struct WorkspaceRequest<'a> {
    pub folder: &'a Path,
    /// The project's folder, or a git worktree of it.
    pub tree: &'a Path,
    pub goal: &'a Goal,
    pub seed: &'a Seed,
}

/// Configures workspaces.
pub struct Workspaces<'a> {
    pub(crate) context: &'a RequestContext<'a>,
    pub(crate) registry: &'a RegistrySource<'a>,
}

impl Workspaces<'_> {
    /// Calls `work` with the configuration of the command's workspace.
    /// `env` names the command's agent and its turn.
    pub(crate) fn with_config<T>(
        &self,
        request: &WorkspaceRequest<'_>,
        command: &Runnable,
        agent_id: &AgentId,
        env: &[(&str, &str)],
        work: impl FnOnce(&Config<'_>) -> Result<T>,
    ) -> Result<T> {
        let (location, sandbox) = (
            self.context.location,
            command.sandbox.clone().unwrap_or_default(),
        );
        let path_of = |name: &str| credential_path(&location.root, name);
        let file_of = |credential: &Credential| match credential {
            Credential::File(name) => path_of(name),
            Credential::Env(_) => None,
        };

        let own_folders = self
            .context
            .host
            .state_folder
            .clone()
            .into_iter()
            .chain(Host::cache_folder());
        // A folder that is missing could not be hidden, and the command could make it.
        let mut hidden: Vec<PathBuf> = own_folders
            .inspect(|folder| drop(loopx_os::create_private_dir(folder)))
            .collect();
        let own_credential = command.credential.as_ref().and_then(file_of);
        let registry = self.registry.as_written()?;
        hidden.extend(
            registry
                .credentials()
                .filter_map(file_of)
                .filter(|file| Some(file) != own_credential.as_ref()),
        );
        hidden.extend(
            sandbox
                .hidden
                .iter()
                .flat_map(|name| [path_of(name), credential_path(request.tree, name)])
                .flatten(),
        );
        hidden.dedup();

        let named = WRITABLE
            .into_iter()
            .chain(sandbox.writable.iter().map(String::as_str))
            .filter_map(path_of);
        let homes = TOOLS.into_iter().filter_map(|tool| {
            let home = path_of(&format!("~/.{tool}"))?;
            let is_own = || {
                command
                    .argv
                    .first()
                    .is_some_and(|program| Path::new(program).ends_with(tool))
            };
            // A tool that has never run could not make its home from inside.
            if !home.exists() && (is_own() || loopx_os::find_program(tool, request.tree).is_some())
            {
                loopx_os::create_private_dir(&home).ok();
            }
            Some(home)
        });
        let moved = WRITABLE_VARIABLES
            .into_iter()
            .filter_map(env::var_os)
            .map(PathBuf::from)
            .filter(|path| path.is_absolute());
        let projections =
            ["goals", "domain-state"].map(|kind| Path::new(kind).join(request.goal.id.as_str()));
        let credential_in_state = own_credential
            .as_ref()
            .and_then(|file| file.strip_prefix(location.folder()).ok());

        let config = Config {
            root: &location.root,
            tree: request.tree,
            registry: &location.registry,
            scope: &WriteScope::new(&request.goal.write_scope)?,
            shared: projections
                .into_iter()
                .chain(credential_in_state.map(Into::into))
                .collect(),
            hidden,
            writable: named.chain(homes).chain(moved).collect(),
            keeps_network: sandbox.network != Some(false),
            needs_namespaces: sandbox.restricts(),
            agent_id,
            env,
        };
        work(&config)
    }
}
