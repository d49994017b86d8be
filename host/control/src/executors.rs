//! Sets up the agent programs that people use, as executors and as MCP clients.

use std::collections::BTreeSet;

use loopx_api::{AddExecutor, AgentProgram, GetMcpConfig, McpConfig, ProviderReply};
use loopx_kernel::error::IoContext;
use loopx_kernel::names::{check_id, name_of};
use loopx_kernel::provider::Credential;
use loopx_kernel::{Code, Error, Result};
use loopx_registry::yaml::Edit;
use serde_json::json;

use crate::context::RequestContext;
use crate::outside::providers::Providers;
use crate::registry::editor::RegistryEditor;
use crate::registry::source::RegistrySource;

/// What loopx and the commands that it runs need of the environment, beside what Codex passes on.
const FORWARDED: [&str; 16] = [
    "XDG_STATE_HOME",
    "XDG_CACHE_HOME",
    "XDG_CONFIG_HOME",
    "CARGO_HOME",
    "RUSTUP_HOME",
    "VIRTUAL_ENV",
    "CODEX_HOME",
    "CLAUDE_CONFIG_DIR",
    "SSL_CERT_FILE",
    "HTTP_PROXY",
    "HTTPS_PROXY",
    "ALL_PROXY",
    "NO_PROXY",
    "http_proxy",
    "https_proxy",
    "no_proxy",
];

/// The command line with which a program edits files and runs commands without asking.
fn command_of(program: AgentProgram) -> &'static [&'static str] {
    match program {
        AgentProgram::Claude => &[
            "claude",
            "--print",
            "--permission-mode",
            "acceptEdits",
            "--allowedTools",
            "Bash",
        ],
        AgentProgram::Codex => &[
            "codex",
            "exec",
            "--sandbox",
            "workspace-write",
            "--skip-git-repo-check",
            // Without these, its commands could neither reach nor find `loopx`.
            "--config",
            "sandbox_workspace_write.network_access=true",
            "--config",
            "allow_login_shell=false",
            "-",
        ],
        AgentProgram::Gemini => &[
            "gemini",
            "--skip-trust",
            "--approval-mode",
            "yolo",
            "--prompt",
            "Do as is said above.",
        ],
    }
}

/// Carries out `executor add` and `mcp --codex-config`.
pub struct Executors<'a> {
    pub(crate) context: &'a RequestContext<'a>,
    pub(crate) registry: &'a RegistrySource<'a>,
    pub(crate) editor: &'a RegistryEditor<'a>,
    pub(crate) providers: &'a Providers<'a>,
}

handles!(Executors: AddExecutor => add, GetMcpConfig => mcp_config);

impl Executors<'_> {
    fn add(&self, AddExecutor { program, name }: AddExecutor) -> Result<ProviderReply> {
        let (name, command) = (
            name.unwrap_or_else(|| name_of(&program)),
            command_of(program),
        );
        check_id("name", &name)?;
        let terms = format!(
            "Add the executor `{name}`, and let loopx run it on this machine, as you. It runs \
             commands without asking:\n{}",
            command.join(" ")
        );
        let owner = self.context.confirm(&terms)?;
        self.editor.edit(owner, |registry| {
            if registry.runnable_names().any(|taken| taken == name) {
                return Err(Error::new(
                    Code::Conflict,
                    format!("the registry has an entry `{name}` already"),
                    "Add --name, or edit that entry.",
                ));
            }
            Ok(vec![Edit::Set(
                vec!["executors".into(), name.as_str().into()],
                json!({"command": command}),
            )])
        })?;
        self.providers.install_as(owner, &name)
    }

    fn mcp_config(&self, _: GetMcpConfig) -> Result<McpConfig> {
        let (location, registry) = (self.context.location, self.registry.current()?);
        let program = std::env::current_exe().doing("find", "this program".as_ref())?;
        let declared = registry.credentials().filter_map(|credential| {
            if let Credential::Env(name) = credential {
                Some(name.as_str())
            } else {
                None
            }
        });
        let variables: BTreeSet<&str> = FORWARDED.into_iter().chain(declared).collect();
        let mut arguments = vec![
            "mcp".into(),
            "--agent-id".into(),
            self.context.actor().name().to_string(),
            "--project".into(),
            location.tree().display().to_string(),
        ];
        if location.registry.parent() != Some(&location.folder()) {
            arguments.extend(["--registry".into(), location.registry.display().to_string()]);
        }
        // A string or a list of strings in JSON is one in TOML too.
        let (command, arguments, variables) = (
            json!(program.to_string_lossy()),
            json!(arguments),
            json!(variables),
        );
        let config = format!(
            "[mcp_servers.loopx]\ncommand = {command}\nargs = {arguments}\nenv_vars = \
             {variables}\ndefault_tools_approval_mode = \"approve\"\n"
        );
        Ok(McpConfig { config })
    }
}
