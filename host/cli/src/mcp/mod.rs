//! The MCP server: an agent's verbs and the packs' commands, on stdio.

mod packs;
mod transport;
mod verbs;

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use clap::Args;
use loopx_control::{Host, Location, Project};
use loopx_kernel::actor::Actor;
use loopx_kernel::{Code, Error, Object, Result};
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation,
    ListToolsResult, PaginatedRequestParams, ServerCapabilities, ServerConfig, SubscriptionFilter,
    Tool,
};
use rmcp::service::{
    NotificationContext, RequestContext, ServerInitializeError, SubscriptionContext,
};
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use serde_json::{Value, json};
use tokio::sync::watch;

use crate::reply::{Answer, Reply, json_line};

const INSTRUCTIONS: &str = "Call quota_should_run. If it says yes, follow its `next`; then ask again. \
After turn_begin, do the work and call turn_submit. Ask the owner with gate_open. \
goal_id is needed only where there are several goals, or to record a pack's command. \
An argument is described only in the first tool that has it. \
In a reply, `loopx turn run --todo-id X` is the tool turn_run with todo_id X; what it leaves to the owner, you cannot do.";
const REGISTRY_POLL: Duration = Duration::from_secs(1);
const STACK_BYTES: usize = 8 << 20;

#[derive(Args)]
pub struct Mcp {}

#[derive(Clone)]
struct Server {
    host: Arc<Host>,
    location: Location,
    agent: Actor,
    /// The packs behind the last list of tools that the client got.
    listed: watch::Sender<Option<packs::Enabled>>,
}

impl Mcp {
    pub fn run(self, project: &Project) -> Result<Reply> {
        let agent @ Actor::Agent(_) = project.actor() else {
            let hint = "Run `loopx mcp --agent-id ID`, or set LOOPX_AGENT_ID.";
            return Err(Error::new(
                Code::Usage,
                "an MCP server acts for one agent, and none was named",
                hint,
            ));
        };
        let server = Server {
            host: project.host.clone(),
            location: project.location.clone(),
            agent,
            listed: watch::Sender::default(),
        };
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_time()
            .thread_stack_size(STACK_BYTES)
            .build();
        runtime.map_err(Error::internal)?.block_on(async {
            match server.serve(transport::Stdio::start()?).await {
                Ok(running) => running.waiting().await.map(drop).map_err(Error::internal),
                Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
                Err(cause) => Err(Error::new(
                    Code::IoFailed,
                    cause.to_string(),
                    "Start it from an MCP client.",
                )),
            }
        })?;
        Ok(Reply::silent())
    }
}

/// A tool that takes these properties and no others.
fn tool(name: String, description: String, properties: Object, required: &[String]) -> Tool {
    let mut schema = Object::from_iter([
        ("type".into(), "object".into()),
        ("properties".into(), properties.into()),
    ]);
    schema.extend((!required.is_empty()).then(|| ("required".into(), json!(required))));
    Tool::new(name, description, schema)
}

fn property(kind: &str, many: bool, description: &str) -> Value {
    let mut property = if many {
        json!({"type": "array", "items": {"type": kind}})
    } else {
        json!({"type": kind})
    };
    if !description.is_empty() {
        property["description"] = description.trim_end_matches('.').into();
    }
    property
}

/// Agents pay for the list in every context, so it leaves out a description that an earlier tool has given.
fn without_repeats(mut tools: Vec<Tool>) -> Vec<Tool> {
    let mut said = HashSet::new();
    for tool in &mut tools {
        let properties = Arc::make_mut(&mut tool.input_schema)
            .get_mut("properties")
            .and_then(Value::as_object_mut);
        for (name, property) in properties.into_iter().flatten() {
            if !said.insert((name.clone(), property["description"].to_string())) {
                property
                    .as_object_mut()
                    .map(|fields| fields.shift_remove("description"));
            }
        }
    }
    tools
}

fn call(project: &mut Project, name: &str, arguments: Object) -> Result<Reply> {
    verbs::call(project, name, &arguments).unwrap_or_else(|| packs::call(project, name, arguments))
}

impl Server {
    /// Each use case gets a project of its own, and so the registry as it is now.
    async fn with_project<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Project) -> T + Send + 'static,
    ) -> Result<T> {
        let Self {
            host,
            location,
            agent,
            ..
        } = self.clone();
        let confined = move || {
            let mut project = Project::new(host, location, agent);
            project.confined = true;
            work(&mut project)
        };
        tokio::task::spawn_blocking(confined)
            .await
            .map_err(|_| Error::internal("loopx panicked"))
    }

    /// Calls `notify` whenever the client's list of tools goes stale, until it says that the client has gone.
    async fn watch_tools<F: Future<Output = bool>>(&self, notify: impl Fn() -> F) {
        let mut announced = None;
        loop {
            tokio::time::sleep(REGISTRY_POLL).await;
            let now = self
                .with_project(|project| packs::enabled(project))
                .await
                .ok();
            let stale = self.listed.borrow().is_some() && *self.listed.borrow() != now;
            if stale && announced != now && !notify().await {
                return;
            }
            announced = now.filter(|_| stale);
        }
    }
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(
            ServerCapabilities::builder()
                .enable_tools()
                .enable_tool_list_changed()
                .build(),
        )
        .with_server_info(Implementation::new("loopx", env!("CARGO_PKG_VERSION")))
        .with_instructions(INSTRUCTIONS)
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let listed = self
            .with_project(|project| (packs::enabled(project), packs::tools(project)))
            .await;
        let (enabled, of_packs) =
            listed.map_err(|error| ErrorData::internal_error(error.message, None))?;
        self.listed.send_replace(Some(enabled));
        Ok(ListToolsResult::with_all_items(without_repeats(
            [verbs::tools(), of_packs].concat(),
        )))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let answered = self.with_project(move |project| {
            let mut arguments = request.arguments.unwrap_or_default();
            arguments.retain(|_, value| !value.is_null());
            let result = call(project, &request.name, arguments);
            Answer::of(project, result)
        });
        let answer = answered.await.unwrap_or_else(|error| Err(error).into());
        let content = vec![ContentBlock::text(json_line(&answer.json()).trim_end())];
        Ok(if answer.result.is_ok() {
            CallToolResult::success(content)
        } else {
            CallToolResult::error(content)
        }
        .into())
    }

    async fn on_initialized(&self, context: NotificationContext<RoleServer>) {
        let server = self.clone();
        tokio::spawn(async move {
            server
                .watch_tools(|| async { context.peer.notify_tool_list_changed().await.is_ok() })
                .await;
        });
    }

    fn accepted_subscription_filter(
        &self,
        requested: &SubscriptionFilter,
    ) -> Option<SubscriptionFilter> {
        Some(requested.clone())
    }

    async fn listen(&self, context: SubscriptionContext) -> Result<(), ErrorData> {
        tokio::select! {
            () = context.cancelled() => {}
            () = self.watch_tools(|| async { context.sink().notify_tool_list_changed().await.is_ok() }) => {}
        }
        Ok(())
    }
}
