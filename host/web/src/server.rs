//! The HTTP server. It checks a request, then hands it to a thread that may block.

use std::net::TcpListener;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::{Form, FromRequest, Request, State};
use axum::http::{HeaderValue, Method, StatusCode, header};
use axum::response::{IntoResponse, Response};
use loopx_control::{Envelope, Host, Location};
use loopx_kernel::{Code, Error, Result};

use crate::guard::{Guard, HEADERS};
use crate::page_context::ServerState;
use crate::routes;

const WORKERS: usize = 8;
/// As much as the main thread has, on which commands call packs.
const WORKER_STACK: usize = 8 << 20;
/// How long Ctrl-C waits for requests that are under way.
const GRACE: Duration = Duration::from_secs(5);

/// A console that has its port, and does not answer yet.
pub struct Server {
    listener: TcpListener,
    guard: Guard,
}

impl Server {
    /// Listens on 127.0.0.1. Port 0 picks a free one.
    pub fn bind(port: u16) -> Result<Self> {
        let taken = |cause| {
            let message = format!("cannot listen on 127.0.0.1:{port}: {cause}");
            let hint = "Choose another --port, or 0 for a free one.";
            Error::new(Code::IoFailed, message, hint)
        };
        let listener = TcpListener::bind((std::net::Ipv4Addr::LOCALHOST, port)).map_err(taken)?;
        Ok(Self {
            guard: Guard::new(listener.local_addr().map_err(taken)?.port())?,
            listener,
        })
    }

    /// The link, with its secret token.
    pub fn url(&self) -> String {
        self.guard.url()
    }

    /// Serves until Ctrl-C or SIGTERM. `announce` is called once either would end it cleanly.
    /// Every request goes with `envelope`, so only the owner's server decides anything.
    pub fn run(
        self,
        host: Arc<Host>,
        location: Location,
        envelope: Envelope,
        announce: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        let state = ServerState {
            host,
            location,
            envelope,
            guard: self.guard,
            has_been_visited: false.into(),
        };
        serve(state, self.listener, announce)
    }
}

fn serve(
    state: ServerState,
    listener: TcpListener,
    announce: impl FnOnce() -> Result<()>,
) -> Result<()> {
    let mut builder = tokio::runtime::Builder::new_current_thread();
    builder
        .enable_all()
        .max_blocking_threads(WORKERS)
        .thread_stack_size(WORKER_STACK);
    let runtime = builder.build().map_err(Error::internal)?;
    let served = runtime.block_on(async {
        listener.set_nonblocking(true).map_err(Error::internal)?;
        let listener = tokio::net::TcpListener::from_std(listener).map_err(Error::internal)?;
        let cancellation = state.envelope.cancellation.clone();
        cancellation.catch_signals();
        let interrupted = async {
            while !cancellation.is_cancelled() {
                tokio::time::sleep(Duration::from_millis(100)).await;
            }
        };
        announce()?;
        let router = Router::new().fallback(handle).with_state(Arc::new(state));
        tokio::select! {
            served = axum::serve(listener, router) => served.map_err(Error::internal),
            () = interrupted => Ok(()),
        }
    });
    runtime.shutdown_timeout(GRACE);
    served
}

async fn handle(State(state): State<Arc<ServerState>>, request: Request) -> Response {
    let mut response = respond(state, request).await;
    response
        .headers_mut()
        .extend(HEADERS.map(|(name, value)| (name, HeaderValue::from_static(value))));
    response
}

async fn respond(state: Arc<ServerState>, request: Request) -> Response {
    let (head, body) = request.into_parts();
    if let Err(refusal) = state.guard.check(&head) {
        return refusal.into_response();
    }
    let uri = head.uri.clone();
    let form = match head.method {
        Method::GET | Method::HEAD => None,
        Method::POST => Some(
            match Form::from_request(Request::from_parts(head, body), &()).await {
                Ok(Form(form)) => Ok(form),
                Err(rejection) => Err(Error::invalid(
                    rejection.body_text(),
                    "Use the page's own buttons.",
                )),
            },
        ),
        _ => {
            return (
                StatusCode::METHOD_NOT_ALLOWED,
                [(header::ALLOW, "GET, HEAD, POST")],
            )
                .into_response();
        }
    };
    let answer = tokio::task::spawn_blocking(move || routes::answer(&state, &uri, form));
    let internal_error = (
        StatusCode::INTERNAL_SERVER_ERROR,
        "loopx could not answer. Reload; if it recurs, please report it.\n",
    );
    answer
        .await
        .unwrap_or_else(|_| internal_error.into_response())
}
