//! The project as one call sees it.

use loopx_api::Response;
use loopx_control::{Envelope, Project, Served};
use loopx_kernel::{Object, Result};
use serde::Serialize;

/// A project and a caller. Each call gets a new one, so that it reads the current registry.
pub struct Connection {
    pub project: Project,
    pub envelope: Envelope,
}

impl Connection {
    /// Runs a request, and gives the JSON that the command line would print.
    pub fn send<R: Served>(&self, request: R) -> Object {
        self.to_json(&self.project.run(&self.envelope, request))
    }

    /// Runs a request whose reply the server itself needs.
    pub fn ask<R: Served>(&self, request: R) -> Result<R::Reply> {
        self.project
            .run(&self.envelope, request)
            .outcome
            .into_result()
    }

    pub fn to_json(&self, response: &Response<impl Serialize>) -> Object {
        response.to_json(&self.project.secrets())
    }
}
