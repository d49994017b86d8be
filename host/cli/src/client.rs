//! Sends requests for the command line, asks the owner to confirm them, and prints the responses.

use std::process::ExitCode;
use std::sync::Arc;

use loopx_api::{Caller, Outcome, Request, Response};
use loopx_control::{Envelope, Host, Location, Progress, Project, Served, Services};
use loopx_kernel::actor::Actor;
use loopx_kernel::{Error, Result};

use crate::draw::Draw;
use crate::output::Format;
use crate::{output, terminal};

/// How often the terms may change between being shown and being confirmed.
const MAX_CONFIRMATIONS: usize = 5;

pub struct Client {
    pub host: Arc<Host>,
    pub location: Location,
    pub project: Project,
    pub envelope: Envelope,
    pub format: Format,
}

impl Client {
    /// Its caller is an operator until the command line has been parsed.
    pub fn new(host: Host, location: Location, format: Format) -> Self {
        let host = Arc::new(host);
        let turn_id = std::env::var("LOOPX_TURN_ID").ok().map(Into::into);
        let progress = Progress {
            begin: terminal::progress,
            say: terminal::say,
        };
        let envelope = Envelope {
            turn_id,
            progress,
            ..Envelope::new(Caller::with_shell(Actor::Operator))
        };
        Self {
            project: Project::new(host.clone(), location.clone()),
            host,
            location,
            envelope,
            format,
        }
    }

    /// Runs a request and prints its response.
    pub fn send<R: Served<Reply: Draw>>(&self, request: R) -> ExitCode {
        self.send_with(request, |services, request| request.serve(services))
    }

    /// Like `send`, for a request that `handler` carries out.
    pub fn send_with<R: Request<Reply: Draw>>(
        &self,
        request: R,
        handler: fn(&Services<'_>, R) -> Result<R::Reply>,
    ) -> ExitCode {
        self.print(&self.run_confirmed(request, handler))
    }

    /// Runs a request whose reply the command line itself needs.
    pub fn ask<R: Served>(&self, request: R) -> Result<R::Reply> {
        self.run_confirmed(request, |services, request| request.serve(services))
            .outcome
            .into_result()
    }

    pub fn print<T: Draw>(&self, response: &Response<T>) -> ExitCode {
        output::print(response, self.format, &self.project.secrets())
    }

    pub fn fail(&self, error: Error) -> ExitCode {
        self.print(&Response::<()>::from(Err(error)))
    }

    /// Sends the request again, as the owner, if `--as-owner` or a person agrees to its terms.
    fn run_confirmed<R: Request>(
        &self,
        request: R,
        handler: fn(&Services<'_>, R) -> Result<R::Reply>,
    ) -> Response<R::Reply> {
        let (mut envelope, mut warnings) = (self.envelope.clone(), Vec::new());
        let mut confirmations_left = MAX_CONFIRMATIONS;
        loop {
            let response = self.project.run_with(&envelope, request.clone(), handler);
            warnings.retain(|earlier| !response.warnings.contains(earlier));
            warnings.extend(response.warnings);
            match response.outcome {
                Outcome::Confirm(asked) if confirmations_left > 0 && self.agrees(&asked.terms) => {
                    envelope.caller = Caller::with_shell(Actor::Owner);
                    envelope.confirmed = Some(asked.digest);
                    confirmations_left -= 1;
                }
                outcome => return Response { outcome, warnings },
            }
        }
    }

    fn agrees(&self, terms: &str) -> bool {
        match self.envelope.caller.actor() {
            Actor::Owner => true,
            Actor::Operator => terminal::confirm(&self.project.secrets().redact(terms)),
            Actor::Agent(_) => false,
        }
    }
}
