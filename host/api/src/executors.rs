//! Setting up the agent programs that people use.

use clap::{Args, ValueEnum};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::ProviderReply;

verbs! {
    "executor add": AddExecutor -> ProviderReply, Owner;
    "mcp config": GetMcpConfig -> McpConfig, Shell;
}

/// An agent program that loopx knows how to run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum AgentProgram {
    Claude,
    Codex,
    Gemini,
}

/// Write a working entry for an agent program into the registry, and install it (owner).
#[derive(Clone, Debug, Args, Deserialize, JsonSchema)]
pub struct AddExecutor {
    /// The program.
    pub program: AgentProgram,
    /// The entry's name [default: the program's].
    #[arg(long, value_name = "NAME")]
    pub name: Option<String>,
}

/// Get the settings with which Codex starts the MCP server, for this project and the calling agent.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct GetMcpConfig {}

/// Settings for an MCP client.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct McpConfig {
    /// For the project's `.codex/config.toml`. It names variables, and has none of their values.
    pub config: String,
}
