//! The MCP server: an agent's verbs and the packs' commands, on stdio.

mod calls;
mod connection;
mod kept;
mod packs;
mod tools;
mod transport;
mod verbs;

use std::future::pending;
use std::sync::Arc;
use std::time::{Duration, Instant};

use loopx_api::{Caller, EnabledPacks, json_line};
use loopx_control::{Envelope, Host, Location};
use loopx_kernel::actor::Actor;
use loopx_kernel::{AgentId, Code, Error, Object, Result};
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation,
    ListToolsResult, PaginatedRequestParams, ProgressNotificationParam, ServerCapabilities,
    ServerConfig, SubscriptionFilter,
};
use rmcp::service::{
    NotificationContext, RequestContext, ServerInitializeError, SubscriptionContext,
};
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use tokio::sync::watch;

use crate::calls::{Awaited, Calls};

const INSTRUCTIONS: &str = "Call quota_should_run. If it says yes, follow its `next`; then ask again. After turn_begin, \
     do the work and call turn_submit. Ask the owner with gate_open. goal_id is needed only where \
     there are several goals, or to record a pack's command. In a reply, `loopx turn run \
     --todo-id X` is the tool turn_run with todo_id X; what it leaves to the owner, you cannot do.";
const REGISTRY_POLL: Duration = Duration::from_secs(1);
const PROGRESS_EVERY: Duration = Duration::from_secs(2);
const STACK_BYTES: usize = 8 << 20;

#[derive(Clone)]
struct Server {
    calls: Calls,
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
    let calls = Calls::new(host, location, envelope);
    let (stdio, writer) = transport::Stdio::start(base.cancellation.clone())?;
    let server = Server {
        calls: calls.clone(),
        listed: watch::Sender::default(),
    };
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_time()
        .thread_stack_size(STACK_BYTES)
        .build();
    let served = runtime.map_err(Error::internal)?.block_on(async {
        let served = match server.serve(stdio).await {
            Ok(running) => running.waiting().await.map(drop).map_err(Error::internal),
            Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
            Err(cause) => Err(Error::new(
                Code::IoFailed,
                cause.to_string(),
                "Start it from an MCP client.",
            )),
        };
        calls.finish().await;
        served
    });
    writer.join().ok();
    served
}

impl Server {
    /// Waits for a call's answer, and meanwhile reports progress and passes a cancellation on.
    async fn answer(
        &self,
        Awaited {
            mut call,
            early_answer,
        }: Awaited,
        context: RequestContext<RoleServer>,
    ) -> Object {
        let (started, cancellation) = (Instant::now(), call.cancellation.clone());
        let report_progress = async {
            while let Some(token) = context.meta.get_progress_token() {
                tokio::time::sleep(PROGRESS_EVERY).await;
                let seconds = started.elapsed().as_secs();
                let progress = ProgressNotificationParam::new(token, seconds as f64)
                    .with_message(format!("Running for {seconds} s"));
                context.peer.notify_progress(progress).await.ok();
            }
            pending().await
        };
        let return_early = async {
            let Some((wait, answer)) = early_answer else {
                return pending().await;
            };
            tokio::time::sleep(wait).await;
            answer
        };
        let pass_cancellation_on = async {
            context.ct.cancelled().await;
            cancellation.cancel();
            pending().await
        };
        let answer = tokio::select! {
            biased;
            answer = call.answer() => answer,
            answer = return_early => return answer,
            never = report_progress => never,
            never = pass_cancellation_on => never,
        };
        self.calls.forget(&call);
        answer
    }

    /// Calls `notify` whenever the client's list of tools goes stale, until it says that the client
    /// has gone.
    async fn watch_tools<F: Future<Output = bool>>(&self, notify: impl Fn() -> F) {
        let mut announced = None;
        loop {
            tokio::time::sleep(REGISTRY_POLL).await;
            let now = self.calls.ask(packs::enabled).await.ok();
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
            .calls
            .ask(|connection| (packs::enabled(connection), packs::tools(connection)))
            .await;
        let (enabled, of_packs) =
            listed.map_err(|error| ErrorData::internal_error(error.message, None))?;
        self.listed.send_replace(Some(enabled));
        Ok(ListToolsResult::with_all_items(
            [verbs::tools(), of_packs].concat(),
        ))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let answer = match self.calls.begin(
            &request.name,
            tools::given(request.arguments.unwrap_or_default()),
        ) {
            Ok(awaited) => self.answer(awaited, context).await,
            Err(error) => calls::failure(error),
        };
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
