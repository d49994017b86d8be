//! The dashboard: pages drawn from the store on each request, and the owner's decisions on what they show.

mod actions;
mod card;
mod guard;
mod layout;
mod pages;
mod parts;
mod routes;
mod server;
mod visit;

use std::net::{Ipv4Addr, TcpListener};

use clap::Args;
use loopx_control::Project;
use loopx_kernel::actor::Actor;
use loopx_kernel::{Code, Error, Result};

use self::guard::Guard;
use self::server::Site;
use crate::args::Format;
use crate::reply::{Answer, Reply, json_line, write_out};

#[derive(Args)]
pub struct Serve {
    /// The port on 127.0.0.1; 0 picks a free one.
    #[arg(long, value_name = "N", default_value_t = 0)]
    port: u16,
}

impl Serve {
    pub fn run(self, project: &Project, format: Format) -> Result<Reply> {
        let taken = |cause| {
            let message = format!("cannot listen on 127.0.0.1:{}: {cause}", self.port);
            Error::new(
                Code::IoFailed,
                message,
                "Choose another --port, or 0 for a free one.",
            )
        };
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, self.port)).map_err(taken)?;
        let guard = Guard::new(listener.local_addr().map_err(taken)?.port())?;
        let powers = "Let whoever opens the dashboard's link decide gates, accept todos, stop jobs and grant sources. \
                      If you decline, the dashboard is read-only.";
        let read_only = project.owner("serve", powers).is_err();
        let url = guard.url();
        let announcement = match (format, project.actor()) {
            (Format::Json, _) => json_line(
                &Answer::from(Ok(Reply::of("url", url).and("read_only", read_only))).json(),
            ),
            (_, Actor::Owner) => {
                format!("{url}\nWhoever has this link decides as the owner. Ctrl-C stops.\n")
            }
            (_, Actor::Operator) => {
                format!("{url}\nRead-only: the owner can add --as-owner to decide. Ctrl-C stops.\n")
            }
            (_, Actor::Agent(_)) => {
                format!("{url}\nRead-only, as an agent started it. Ctrl-C stops.\n")
            }
        };
        let site = Site {
            host: project.host.clone(),
            location: project.location.clone(),
            actor: project.actor(),
            guard,
        };
        server::run(site, listener, || write_out(&announcement)).map(|()| Reply::silent())
    }
}
