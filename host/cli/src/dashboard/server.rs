//! The HTTP server. It checks a request, then hands it to a thread that may block.

use std::net::TcpListener;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::{Form, FromRequest, Request, State};
use axum::http::{HeaderValue, Method, StatusCode, header};
use axum::response::{IntoResponse, Response};
use loopx_control::{Host, Location, os};
use loopx_kernel::actor::Actor;
use loopx_kernel::{Error, Result};

use super::guard::{Guard, HEADERS};
use super::routes;

const WORKERS: usize = 8;
/// As much as the main thread has, on which commands call packs.
const WORKER_STACK: usize = 8 << 20;
/// How long Ctrl-C waits for requests that are under way.
const GRACE: Duration = Duration::from_secs(5);

/// All that the server keeps between requests.
pub struct Site {
    pub host: Arc<Host>,
    pub location: Location,
    /// Whoever started it. Only the owner's server decides anything.
    pub actor: Actor,
    pub guard: Guard,
}

/// Serves until Ctrl-C or SIGTERM. `announce` is called once either would end it cleanly.
pub fn run(site: Site, listener: TcpListener, announce: impl FnOnce() -> Result<()>) -> Result<()> {
    let mut builder = tokio::runtime::Builder::new_current_thread();
    builder
        .enable_all()
        .max_blocking_threads(WORKERS)
        .thread_stack_size(WORKER_STACK);
    let runtime = builder.build().map_err(Error::internal)?;
    let served = runtime.block_on(async {
        listener.set_nonblocking(true).map_err(Error::internal)?;
        let listener = tokio::net::TcpListener::from_std(listener).map_err(Error::internal)?;
        os::catch_interrupts();
        let interrupted = async {
            while !os::interrupted() {
                tokio::time::sleep(Duration::from_millis(100)).await;
            }
        };
        announce()?;
        tokio::select! {
            served = axum::serve(listener, Router::new().fallback(handle).with_state(Arc::new(site))) => {
                served.map_err(Error::internal)
            }
            () = interrupted => Ok(()),
        }
    });
    runtime.shutdown_timeout(GRACE);
    served
}

async fn handle(State(site): State<Arc<Site>>, request: Request) -> Response {
    let mut response = respond(site, request).await;
    response
        .headers_mut()
        .extend(HEADERS.map(|(name, value)| (name, HeaderValue::from_static(value))));
    response
}

async fn respond(site: Arc<Site>, request: Request) -> Response {
    let (head, body) = request.into_parts();
    if let Err(refusal) = site.guard.check(&head) {
        return refusal.into_response();
    }
    let uri = head.uri.clone();
    let form = match head.method {
        Method::GET | Method::HEAD => None,
        Method::POST => Some(
            match Form::from_request(Request::from_parts(head, body), &()).await {
                Ok(Form(form)) => Ok(form),
                Err(fault) => Err(Error::invalid(
                    fault.body_text(),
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
    let answer = tokio::task::spawn_blocking(move || routes::answer(&site, &uri, form));
    let fault = (
        StatusCode::INTERNAL_SERVER_ERROR,
        "loopx could not answer. Reload; if it recurs, please report it.\n",
    );
    answer.await.unwrap_or_else(|_| fault.into_response())
}
