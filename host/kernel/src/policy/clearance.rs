//! Provider calls, and the proof that one is authorised.

use std::ops::Deref;

use crate::actor::Owner;
use crate::intent::{Content, Job};
use crate::notification::Notify;
use crate::provider::Operation;
use crate::{EffectRef, Object};

/// One call to a provider, with the pack's handles and job ids resolved.
#[derive(Clone, Debug, PartialEq)]
pub struct Call {
    pub provider: String,
    pub operation: Operation,
    /// The id of a write; empty for a read.
    pub effect_ref: EffectRef,
    pub params: Object,
    pub target: Option<String>,
    /// What a poll, fetch, stop or restart is about.
    pub job: Option<Job>,
    pub artifact: Option<String>,
    pub content: Option<Content>,
}

/// An authorised call. Only the policy can construct one.
#[derive(Clone, Debug, PartialEq)]
pub struct Cleared(pub(super) Call);

impl Call {
    /// Whether it is a message for a person to read, and no document.
    pub fn is_notification(&self) -> bool {
        self.effect_ref.starts_with(NOTIFICATION_PREFIX)
    }
    /// A call about an existing job, without parameters.
    pub fn on_job(provider: &str, operation: Operation, job: Job) -> Self {
        Self {
            provider: provider.into(),
            operation,
            effect_ref: EffectRef::default(),
            params: Object::new(),
            target: None,
            job: Some(job),
            artifact: None,
            content: None,
        }
    }
}

/// How the id of a notification starts, as that of no pack's write does.
const NOTIFICATION_PREFIX: &str = "notice-";

impl Cleared {
    /// Authorises the host's own message to the channel that the owner named for it.
    pub fn notification(notify: &Notify, id: &str, content: Content) -> Self {
        Self(Call {
            provider: notify.provider.clone(),
            operation: Operation::Deliver,
            effect_ref: format!("{NOTIFICATION_PREFIX}{id}").into(),
            params: Object::new(),
            target: Some(notify.target().into()),
            job: None,
            artifact: None,
            content: Some(content),
        })
    }
    /// Authorises a call by the owner, who needs no pack, grant or quota.
    pub fn by_owner(_: Owner, call: Call) -> Self {
        Self(call)
    }

    /// Authorises a poll. The host may always poll a job that it started.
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
