//! `inbox`.

use clap::Subcommand;
use loopx_control::Project;
use loopx_kernel::Result;

use crate::reply::Reply;

#[derive(Subcommand)]
pub enum InboxVerb {
    List,
}

impl InboxVerb {
    pub fn run(self, _: &Project) -> Result<Reply> {
        Ok(Reply::silent())
    }
}
