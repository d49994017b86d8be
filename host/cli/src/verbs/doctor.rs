//! `doctor`.

use clap::Args;
use loopx_control::Project;
use loopx_kernel::Result;

use crate::reply::Reply;

#[derive(Args)]
pub struct Doctor {}

impl Doctor {
    pub fn run(self, _: &Project) -> Result<Reply> {
        Ok(Reply::silent())
    }
}
