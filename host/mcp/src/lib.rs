//! The MCP server: an agent's verbs and the packs' commands, on stdio.

mod connection;
mod packs;
mod tools;
mod transport;
mod verbs;

use std::sync::Arc;
use std::time::Duration;

use loopx_api::{Caller, EnabledPacks, Response, json_line};
use loopx_control::{Envelope, Host, Location, Project};
use loopx_kernel::actor::Actor;
use loopx_kernel::safety::Secrets;
use loopx_kernel::{AgentId, Code, Error, Object, Result};
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation,
    ListToolsResult, PaginatedRequestParams, ServerCapabilities, ServerConfig, SubscriptionFilter,
};
use rmcp::service::{
    NotificationContext, RequestContext, ServerInitializeError, SubscriptionContext,
};
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use tokio::sync::watch;

use crate::connection::Connection;
use crate::tools::without_repeats;

const INSTRUCTIONS: &str = "Call quota_should_run. If it says yes, follow its `next`; then ask again. After turn_begin, \
     do the work and call turn_submit. Ask the owner with gate_open. goal_id is needed only where \
     there are several goals, or to record a pack's command. An argument is described only in the \
     first tool that has it. In a reply, `loopx turn run --todo-id X` is the tool turn_run with \
     todo_id X; what it leaves to the owner, you cannot do.";
const REGISTRY_POLL: Duration = Duration::from_secs(1);
const STACK_BYTES: usize = 8 << 20;

#[derive(Clone)]
struct Server {
    host: Arc<Host>,
    location: Location,
    envelope: Envelope,
    /// The packs behind the last list of tools that the client got.
    listed: watch::Sender<Option<EnabledPacks>>,
}

/// Serves one agent until its client goes away. Of `base`, all but the caller goes with each
/// request.
pub fn serve(
    host: Arc<Host>,
    location: Location,
    agent_id: &AgentId,
    base: &Envelope,
) -> Result<()> {
    let caller = Caller::without_shell(Actor::Agent(agent_id.clone()));
    let envelope = Envelope {
        caller,
        ..base.clone()
    };
    let server = Server {
        host,
        location,
        envelope,
        listed: watch::Sender::default(),
    };
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_time()
        .thread_stack_size(STACK_BYTES)
        .build();
    runtime.map_err(Error::internal)?.block_on(async {
        match server
            .serve(transport::Stdio::start(base.cancellation.clone())?)
            .await
        {
            Ok(running) => running.waiting().await.map(drop).map_err(Error::internal),
            Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
            Err(cause) => Err(Error::new(
                Code::IoFailed,
                cause.to_string(),
                "Start it from an MCP client.",
            )),
        }
    })
}

fn call(connection: &Connection, name: &str, arguments: Object) -> Object {
    let called = verbs::call(connection, name, &arguments)
        .unwrap_or_else(|| packs::call(connection, name, arguments));
    called.unwrap_or_else(|error| connection.to_json(&Response::<()>::from(Err(error))))
}

impl Server {
    /// Does the work on a thread that may block.
    async fn connect<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Connection) -> T + Send + 'static,
    ) -> Result<T> {
        let Self {
            host,
            location,
            envelope,
            ..
        } = self.clone();
        let work = move || {
            work(&Connection {
                project: Project::new(host, location),
                envelope,
            })
        };
        tokio::task::spawn_blocking(work)
            .await
            .map_err(|_| Error::internal("loopx panicked"))
    }

    /// Calls `notify` whenever the client's list of tools goes stale, until it says that the client
    /// has gone.
    async fn watch_tools<F: Future<Output = bool>>(&self, notify: impl Fn() -> F) {
        let mut announced = None;
        loop {
            tokio::time::sleep(REGISTRY_POLL).await;
            let now = self.connect(packs::enabled).await.ok();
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
            .connect(|connection| (packs::enabled(connection), packs::tools(connection)))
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
        let answered = self.connect(move |connection| {
            let mut arguments = request.arguments.unwrap_or_default();
            arguments.retain(|_, value| !value.is_null());
            call(connection, &request.name, arguments)
        });
        let answer = answered
            .await
            .unwrap_or_else(|error| Response::<()>::from(Err(error)).to_json(&Secrets::default()));
        let content = vec![ContentBlock::text(json_line(&answer).trim_end())];
        Ok(if answer["ok"] == true {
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
        let notify = || async { context.sink().notify_tool_list_changed().await.is_ok() };
        tokio::select! {
            () = context.cancelled() => {}
            () = self.watch_tools(notify) => {}
        }
        Ok(())
    }
}
