//! What every service knows of the request that it is carrying out.

use std::any::Any;
use std::cell::RefCell;

use loopx_api::Caller;
use loopx_kernel::actor::{Actor, OWNER, Owner};
use loopx_kernel::journal::JournalEntry;
use loopx_kernel::{Code, Error, GoalId, Result, Time, TurnId, digest};
use loopx_os::Cancellation;
use serde::Serialize;

use crate::host::Host;
use crate::local::Local;
use crate::location::Location;

/// What a front end (command line, MCP or dashboard) sends along with each request.
#[derive(Clone)]
pub struct Envelope {
    pub caller: Caller,
    /// The turn whose executor sends the request, if one does.
    pub turn_id: Option<TurnId>,
    /// The digest of the `Confirmation` that the owner agrees to.
    pub confirmed: Option<String>,
    pub cancellation: Cancellation,
    pub progress: Progress,
}

/// Where a request reports what it is doing.
#[derive(Clone, Copy)]
pub struct Progress {
    /// Shows that slow work is going on, until the result is dropped.
    pub begin: fn(&str) -> Box<dyn Any>,
    /// Shows one line.
    pub say: fn(&str),
}

impl Envelope {
    /// For a caller outside any turn, who has confirmed nothing and is shown no progress.
    pub fn new(caller: Caller) -> Self {
        let progress = Progress {
            begin: |_| Box::new(()),
            say: |_| {},
        };
        Self {
            caller,
            turn_id: None,
            confirmed: None,
            cancellation: Cancellation::default(),
            progress,
        }
    }
}

/// One request's caller, clock and warnings.
pub struct RequestContext<'a> {
    pub host: &'a Host,
    pub location: &'a Location,
    pub envelope: &'a Envelope,
    verb: &'static str,
    warnings: RefCell<Vec<String>>,
    /// The terms and the digest for which the request stopped.
    unconfirmed: RefCell<Option<(String, String)>>,
    saw_registry_change: std::cell::Cell<bool>,
}

impl<'a> RequestContext<'a> {
    pub(crate) fn new(
        host: &'a Host,
        location: &'a Location,
        envelope: &'a Envelope,
        verb: &'static str,
    ) -> Self {
        let (warnings, unconfirmed, saw_registry_change) = Default::default();
        Self {
            host,
            location,
            envelope,
            verb,
            warnings,
            unconfirmed,
            saw_registry_change,
        }
    }

    pub fn now(&self) -> Time {
        self.host.now()
    }

    pub fn actor(&self) -> &'a Actor {
        self.envelope.caller.actor()
    }

    pub(crate) fn has_shell(&self) -> bool {
        self.envelope.caller.has_shell()
    }

    /// Fails once the request is cancelled.
    pub(crate) fn check_not_cancelled(&self) -> Result<()> {
        if self.envelope.cancellation.is_cancelled() {
            Err(interrupted())
        } else {
            Ok(())
        }
    }

    pub fn local(&self) -> Local {
        Local(self.location.folder().join("local"))
    }

    /// Returns proof that the owner agrees to these terms. If the error is propagated, even
    /// reworded, the request ends in a `Confirmation`, unless its caller is an agent.
    pub(crate) fn confirm(&self, terms: &str) -> Result<Owner> {
        self.confirm_about(terms, &terms)
    }

    /// Like `confirm`, where the agreement holds only while `subject` is as the owner saw it.
    pub(crate) fn confirm_about(&self, terms: &str, subject: &impl Serialize) -> Result<Owner> {
        let digest = digest::of_json(subject);
        let is_agreed = self.envelope.confirmed.as_ref() == Some(&digest);
        let refusal = match self.actor().owner(self.verb) {
            Ok(owner) if is_agreed => return Ok(owner),
            Ok(_) => Error::new(
                Code::Conflict,
                "this has changed since you looked at it",
                "Look again, then decide.",
            ),
            Err(refusal) => refusal,
        };
        if self.actor().agent_id().is_none() {
            self.unconfirmed.replace(Some((terms.into(), digest)));
        }
        Err(refusal)
    }

    /// The terms and the digest of the last `confirm` that failed.
    pub(crate) fn take_unconfirmed(&self) -> Option<(String, String)> {
        self.unconfirmed.take()
    }

    /// A journal entry by this caller, now.
    pub(crate) fn entry(
        &self,
        goal_id: Option<&GoalId>,
        kind: &str,
        summary: String,
    ) -> JournalEntry {
        let actor = match self.actor() {
            Actor::Owner => OWNER.into(),
            other => other.name().to_string(),
        };
        JournalEntry {
            recorded_at: self.now(),
            goal_id: goal_id.cloned(),
            actor,
            kind: kind.into(),
            summary,
            ..JournalEntry::default()
        }
    }

    /// Adds a warning to the response, unless it has that one already.
    pub fn warn(&self, warning: impl Into<String>) {
        let warning = warning.into();
        if !self.warnings.borrow().contains(&warning) {
            self.warnings.borrow_mut().push(warning);
        }
    }

    pub(crate) fn take_warnings(&self) -> Vec<String> {
        self.warnings.take()
    }

    /// Notes that this request was the first to see the registry as it is.
    pub(crate) fn note_registry_change(&self) {
        self.saw_registry_change.set(true);
    }

    pub(crate) fn take_registry_change(&self) -> bool {
        self.saw_registry_change.take()
    }
}

/// The error of a request that was cancelled.
pub(crate) fn interrupted() -> Error {
    let hint = "Run it again; `loopx turn resume` finishes any turn that was cut off.";
    Error::new(Code::Interrupted, "the command was interrupted", hint)
}
