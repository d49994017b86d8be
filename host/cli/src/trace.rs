//! Shows the host's spans on stderr, each with its time when it ends.

use tracing::Level;
use tracing_subscriber::filter::{Targets, filter_fn};
use tracing_subscriber::fmt::format::FmtSpan;
use tracing_subscriber::prelude::*;

use crate::terminal;

/// Starts the trace if `LOOPX_LOG` is set, to a level or to a list such as `loopx_sandbox=info`.
pub fn start_from_environment() {
    match std::env::var("LOOPX_LOG").unwrap_or_default().as_str() {
        "" => {}
        wanted => match wanted.parse() {
            Ok(targets) => start(targets),
            Err(_) => terminal::say("warning: LOOPX_LOG was not understood; try LOOPX_LOG=info"),
        },
    }
}

/// Starts the whole trace, unless `LOOPX_LOG` has started one.
pub fn start_verbose() {
    start(Targets::new().with_default(Level::INFO));
}

fn start(targets: Targets) {
    // Libraries log whole messages, which may hold a credential.
    let own = filter_fn(|span| span.target().starts_with("loopx"));
    let lines = tracing_subscriber::fmt::layer()
        .with_writer(std::io::stderr)
        .log_internal_errors(false)
        .with_span_events(FmtSpan::CLOSE);
    tracing_subscriber::registry()
        .with(own)
        .with(targets)
        .with(lines)
        .try_init()
        .ok();
}
