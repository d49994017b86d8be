//! The entry point: runs one request against one project.

use std::sync::Arc;

use loopx_api::{Caller, Confirmation, Outcome, Request, Response};
use loopx_kernel::Result;
use loopx_kernel::actor::Actor;
use loopx_kernel::safety::Secrets;

use crate::context::{Envelope, RequestContext};
use crate::host::Host;
use crate::location::Location;
use crate::services::{Caches, Served, Services};
use crate::stores::{Connections, KeptStore};

/// A handle on a project. It reads the registry once, and again before each write, so a server
/// makes a new one for each call.
pub struct Project {
    host: Arc<Host>,
    location: Location,
    caches: Caches,
}

impl Project {
    /// Reads nothing yet.
    pub fn new(host: Arc<Host>, location: Location) -> Self {
        Self {
            host,
            location,
            caches: Caches::default(),
        }
    }

    /// Like `new`, for a server's call. The server must then ask `into_kept`.
    pub fn with_kept(host: Arc<Host>, location: Location, kept: Option<KeptStore>) -> Self {
        let mut project = Self::new(host, location);
        project.caches.connections = Connections::resumed(kept, true);
        project
    }

    /// The connection, if other writers have held it up.
    pub fn into_kept(self) -> Option<KeptStore> {
        self.caches.connections.into_kept()
    }

    /// Does the upkeep that was put off for a kept connection, and closes it. Gives its warnings.
    pub fn close(mut self, envelope: &Envelope, kept: KeptStore) -> Vec<String> {
        self.caches.connections = Connections::resumed(Some(kept), false);
        self.with_services(envelope, |services| {
            services.projections.refresh();
            services.projections.context.take_warnings()
        })
    }

    /// Runs a request.
    pub fn run<R: Served>(&self, envelope: &Envelope, request: R) -> Response<R::Reply> {
        self.run_with(envelope, request, |services, request| {
            request.serve(services)
        })
    }

    /// Like `run`, for a request that another crate carries out.
    pub fn run_with<R: Request>(
        &self,
        envelope: &Envelope,
        request: R,
        handler: impl FnOnce(&Services<'_>, R) -> Result<R::Reply>,
    ) -> Response<R::Reply> {
        let caller = &envelope.caller;
        let _span = tracing::info_span!("request", verb = R::NAME, caller = %caller.actor().name())
            .entered();
        let context = RequestContext::new(&self.host, &self.location, envelope, R::NAME);
        let result = Services::with(&context, &self.caches, |services| {
            caller.check(R::NAME, R::AUTHORITY)?;
            let result = handler(services, request);
            services.projections.refresh();
            result
        });
        let outcome = match (result, context.take_unconfirmed()) {
            (Ok(reply), _) => match R::failure(&reply) {
                Some(error) => Outcome::Unsuccessful(reply, error),
                None => Outcome::Done(reply),
            },
            (Err(refusal), Some((terms, digest))) => Outcome::Confirm(Confirmation {
                terms,
                digest,
                refusal,
            }),
            (Err(error), None) => {
                let source = std::error::Error::source(&error).map(ToString::to_string);
                tracing::info!(code = %error.code, source, "failed");
                Outcome::Failed(error)
            }
        };
        Response {
            outcome,
            warnings: context.take_warnings(),
        }
    }

    /// Runs `work` with the services, outside any request: for a scratch project or a benchmark.
    pub fn with_services<T>(
        &self,
        envelope: &Envelope,
        work: impl FnOnce(&Services<'_>) -> T,
    ) -> T {
        let context = RequestContext::new(&self.host, &self.location, envelope, "");
        Services::with(&context, &self.caches, work)
    }

    /// Whether the registry's file pins a pack of this name. It loads no pack, and accepts nothing.
    pub fn pins(&self, pack: &str) -> bool {
        let envelope = Envelope::new(Caller::without_shell(Actor::Operator));
        let file = self.with_services(&envelope, |services| services.registry.unchecked());
        file.is_ok_and(|(registry, _)| registry.packs.contains_key(pack))
    }

    /// The values of the declared credentials, which a front end redacts from all that it shows.
    pub fn secrets(&self) -> Secrets {
        let envelope = Envelope::new(Caller::without_shell(Actor::Operator));
        self.with_services(&envelope, |services| {
            services.registry.credentials().secrets.clone()
        })
    }
}
