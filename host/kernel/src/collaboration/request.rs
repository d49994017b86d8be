//! Requests, their revisions and their conclusions. Past revisions and conclusions are immutable.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Address, Member};
use crate::record::Record;
use crate::{Code, Error, MessageId, RequestId, Result, Time, digest};

const MAX_REVISIONS: u32 = 20;

/// A request from an agent to another agent or to a conversation.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Request {
    pub request_id: RequestId,
    recipient: String,
    /// The sender, who gets the conclusion.
    pub from: Member,
    /// The request that its sender was working on.
    pub parent_request_id: Option<RequestId>,
    pub current: Revision,
    /// Oldest first.
    pub earlier: Vec<Revision>,
    pub cancelled_at: Option<Time>,
}

/// One version of a request's text, and its conclusion if there is one.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Revision {
    pub number: u32,
    pub to: Address,
    pub purpose: String,
    pub brief: String,
    pub accepted_at: Time,
    pub conclusion: Option<Conclusion>,
    /// When the sender first read the conclusion.
    pub read_at: Option<Time>,
}

/// The receiver's final answer to one revision.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Conclusion {
    pub decision: Decision,
    pub text: String,
    pub concluded_at: Time,
}

/// The receiver's decision on a request.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Decision {
    Adopt,
    Defer,
    Reject,
    NoChange,
}

/// Maps a sender's operation id to its request, so that a retry has no second effect.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Operation {
    pub key: String,
    pub source: String,
    /// The digest of the call's arguments.
    pub digest: String,
    pub request_id: RequestId,
}

impl Revision {
    /// An unanswered revision, accepted at `now`.
    pub fn new(number: u32, to: Address, purpose: String, brief: String, now: Time) -> Self {
        Self {
            number,
            to,
            purpose,
            brief,
            accepted_at: now,
            conclusion: None,
            read_at: None,
        }
    }

    /// A digest of its number, address, purpose and brief.
    pub fn digest(&self) -> String {
        digest::of_json(&(self.number, &self.to, &self.purpose, &self.brief))
    }
}

impl Request {
    /// A request with one revision.
    pub fn new(
        request_id: RequestId,
        from: Member,
        parent_request_id: Option<RequestId>,
        first: Revision,
    ) -> Self {
        let recipient = first.to.recipient.to_string();
        Self {
            request_id,
            recipient,
            from,
            parent_request_id,
            current: first,
            earlier: Vec::new(),
            cancelled_at: None,
        }
    }

    /// The id of the message that delivers the current revision.
    pub fn message_id(&self) -> MessageId {
        format!("{}.{}", self.request_id, self.current.number).into()
    }

    /// Fails if the request was cancelled.
    pub fn check_not_cancelled(&self) -> Result<()> {
        self.cancelled_at.map_or(Ok(()), |_| {
            let message = format!("{} was cancelled", self.request_id);
            Err(Error::new(
                Code::IllegalTransition,
                message,
                "Nothing more is done for it. Its sender can ask anew.",
            ))
        })
    }

    /// Fails if the request was cancelled, or if `number` is not its current revision.
    pub fn check_current(&self, number: u32) -> Result<()> {
        self.check_not_cancelled()?;
        if number == self.current.number {
            return Ok(());
        }
        let message = format!(
            "{} is at revision {}, not {number}",
            self.request_id, self.current.number
        );
        Err(Error::new(
            Code::Conflict,
            message,
            "Read the request again, and answer what it says now.",
        ))
    }

    fn check_unanswered(&self, hint: &str) -> Result<()> {
        if self.current.conclusion.is_none() {
            return Ok(());
        }
        let message = format!(
            "revision {} of {} is already answered",
            self.current.number, self.request_id
        );
        Err(Error::new(Code::IllegalTransition, message, hint))
    }

    /// Adds a revision. Fields that are `None` keep their previous value.
    pub fn revise(
        &mut self,
        to: Option<Address>,
        purpose: Option<String>,
        brief: Option<String>,
        now: Time,
    ) -> Result<()> {
        self.check_not_cancelled()?;
        let (last, anew) = (&self.current, "Send a new request.");
        let to = to.unwrap_or_else(|| last.to.clone());
        if to.recipient != last.to.recipient {
            return Err(Error::invalid(
                format!("{} stays with {}", self.request_id, self.recipient),
                anew,
            ));
        }
        if last.number >= MAX_REVISIONS {
            let message = format!(
                "{} has {MAX_REVISIONS} revisions, which is the most",
                self.request_id
            );
            return Err(Error::new(Code::LimitExceeded, message, anew));
        }
        let purpose = purpose.unwrap_or_else(|| last.purpose.clone());
        let next = Revision::new(
            last.number + 1,
            to,
            purpose,
            brief.unwrap_or_else(|| last.brief.clone()),
            now,
        );
        self.earlier
            .push(std::mem::replace(&mut self.current, next));
        Ok(())
    }

    /// Answers revision `number`, which must be current and unanswered.
    pub fn conclude(&mut self, number: u32, conclusion: Conclusion) -> Result<()> {
        self.check_current(number)?;
        self.check_unanswered(
            "A conclusion is final. The sender can revise the request to get another.",
        )?;
        self.current.conclusion = Some(conclusion);
        Ok(())
    }

    /// Cancels the request, unless it is already answered.
    pub fn cancel(&mut self, now: Time) -> Result<()> {
        self.check_unanswered("There is nothing to stop. Read its conclusion, or revise it.")?;
        self.cancelled_at.get_or_insert(now);
        Ok(())
    }
}

impl Record for Request {
    type Id = RequestId;

    const KIND: &'static str = "request";
    const SCOPE_IS_GOAL: bool = false;

    fn id(&self) -> &RequestId {
        &self.request_id
    }

    fn scope(&self) -> &str {
        &self.recipient
    }

    fn is_live(&self) -> bool {
        self.cancelled_at.is_none() && self.current.conclusion.is_none()
    }
}

impl Record for Operation {
    type Id = str;

    const KIND: &'static str = "request_operation";
    const SCOPE_IS_GOAL: bool = false;

    fn id(&self) -> &str {
        &self.key
    }

    fn scope(&self) -> &str {
        &self.source
    }

    fn is_live(&self) -> bool {
        false
    }
}
