//! `conversation`.

use clap::Subcommand;
use loopx_control::Project;
use loopx_kernel::Result;

use crate::reply::Reply;

#[derive(Subcommand)]
pub enum ConversationVerb {
    List,
}

impl ConversationVerb {
    pub fn run(self, _: &Project) -> Result<Reply> {
        Ok(Reply::silent())
    }
}
