//! `serve` and `mcp`, which run until they are stopped.

use std::process::ExitCode;

use loopx_api::{AuthorizeDashboard, Caller, GetMcpConfig, McpConfig};
use loopx_kernel::actor::Actor;
use loopx_kernel::{Code, Error, Result};
use serde_json::json;

use crate::client::Client;
use crate::draw::Draw;
use crate::output::{Format, write_out};

pub fn dashboard(client: &Client, port: u16) -> Result<()> {
    let server = loopx_web::Server::bind(port)?;
    let mut envelope = client.envelope.clone();
    let read_only = client.ask(AuthorizeDashboard {}).is_err();
    if !read_only {
        envelope.caller = Caller::with_shell(Actor::Owner);
    }
    let url = server.url();
    let powers = match envelope.caller.actor() {
        Actor::Owner => "Whoever has this link decides as the owner.",
        Actor::Operator => "Read-only: the owner can add --as-owner to decide.",
        Actor::Agent(_) => "Read-only, as an agent started it.",
    };
    let announcement = match client.format {
        Format::Json => format!(
            "{}\n",
            json!({"ok": true, "url": url, "read_only": read_only})
        ),
        Format::Markdown => format!("{url}\n{powers} Ctrl-C stops.\n"),
    };
    server.run(
        client.host.clone(),
        client.location.clone(),
        envelope,
        || write_out(&announcement),
    )
}

impl Draw for McpConfig {
    fn draw(&self) -> String {
        self.config.clone()
    }
}

/// With `only_config` it prints how to start the server, and does not start it.
pub fn mcp(client: &Client, only_config: bool) -> Result<ExitCode> {
    let Some(agent_id) = client.envelope.caller.actor().agent_id() else {
        let hint = "Run `loopx mcp --agent-id ID`, or set LOOPX_AGENT_ID.";
        let message = "an MCP server acts for one agent, and none was named";
        return Err(Error::new(Code::Usage, message, hint));
    };
    if only_config {
        return Ok(client.send(GetMcpConfig {}));
    }
    loopx_mcp::serve(
        client.host.clone(),
        client.location.clone(),
        agent_id,
        &client.envelope,
    )
    .map(|()| ExitCode::SUCCESS)
}
