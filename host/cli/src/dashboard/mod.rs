//! The dashboard.

use clap::Args;
use loopx_control::Project;
use loopx_kernel::Result;

use crate::reply::Reply;

#[derive(Args)]
pub struct Serve {}

impl Serve {
    pub fn run(self, _: &Project, _: crate::args::Format) -> Result<Reply> {
        Ok(Reply::silent())
    }
}
