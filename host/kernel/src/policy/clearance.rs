//! The value that providers accept. Only the policy can construct one.

use std::ops::Deref;

use crate::Object;
use crate::actor::Owner;
use crate::intent::{Content, Job};
use crate::provider::Operation;

/// One call to a provider, with the host's facts in place of the pack's handles.
#[derive(Clone, Debug, PartialEq)]
pub struct Call {
    pub provider: String,
    pub operation: Operation,
    /// Of a write; empty for a read.
    pub effect_ref: String,
    pub params: Object,
    pub target: Option<String>,
    /// What a poll, fetch, stop or restart is about.
    pub job: Option<Job>,
    pub artifact: Option<String>,
    pub content: Option<Content>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Cleared(pub(super) Call);

impl Call {
    pub fn on_job(provider: &str, operation: Operation, job: Job) -> Self {
        Self {
            provider: provider.into(),
            operation,
            effect_ref: String::new(),
            params: Object::new(),
            target: None,
            job: Some(job),
            artifact: None,
            content: None,
        }
    }
}

impl Cleared {
    /// The owner needs no pack, grant or quota.
    pub fn by_owner(_: Owner, call: Call) -> Self {
        Self(call)
    }

    /// The host may always look at a job that it started.
    pub fn poll_of(provider: &str, job: Job) -> Self {
        Self(Call::on_job(provider, Operation::Poll, job))
    }
}

impl Deref for Cleared {
    type Target = Call;

    fn deref(&self) -> &Call {
        &self.0
    }
}
