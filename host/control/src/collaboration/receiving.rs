//! An agent's inbox: the conclusions that came back, and the requests that it is asked.

use loopx_kernel::Result;
use loopx_kernel::collaboration::{
    Conclusion, Decision, MessageState, Outstanding, Recipient, Request, prose,
};
use loopx_kernel::names::name_of;
use loopx_store::{Store, Tx};
use serde::Serialize;

use super::routes::{find_request, not_yours};
use super::sending::close_continuation;
use super::{ReceiverInput, RequestSummary, RequestView};
use crate::Project;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Inbox {
    /// Those that are open or unread, newest first; then the last to be read or cancelled.
    pub sent: Vec<RequestSummary>,
    /// Those that the caller may answer now, oldest first.
    pub received: Vec<RequestSummary>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Reading {
    /// For the sender.
    Request(RequestView),
    /// For the receiver.
    Input(ReceiverInput),
}

impl Project {
    /// All that is open or unread, and at most `limit` finished requests.
    pub fn inbox(&self, goal_id: Option<&str>, limit: usize) -> Result<Inbox> {
        let (me, store) = (self.member(goal_id)?, self.store()?);
        let _snapshot = store.snapshot()?;
        let mut inbox = Inbox {
            sent: Vec::new(),
            received: Vec::new(),
        };
        let (open, finished) = (
            store.live(&me.to_string())?,
            store.ended(&me.to_string(), limit)?,
        );
        for Outstanding { id, .. } in open.into_iter().rev().chain(finished) {
            inbox
                .sent
                .push(self.request_summary(store, &find_request(store, &id)?)?);
        }
        for request in store.live(&Recipient::Agent(me).to_string())? {
            // A purpose is input too, so a request that is held is not shown.
            if self.hold_on(store, &request)?.is_none() {
                inbox.received.push(self.request_summary(store, &request)?);
            }
        }
        Ok(inbox)
    }

    /// The sender gets the conclusions, which then count as read. The receiver gets the current revision as input.
    pub fn read_request(&self, goal_id: Option<&str>, request_id: &str) -> Result<Reading> {
        self.write(|tx| {
            let mut request = find_request(tx, request_id)?;
            if self.is_caller(&request.from, goal_id)? {
                if request.current.conclusion.is_some() && request.current.read_at.is_none() {
                    request.current.read_at = Some(self.now());
                    tx.put(&request)?;
                    tx.put(&Outstanding::request(&request))?;
                }
                let mut view = self.request_view(tx, request)?;
                // The sender wrote them, and would pay for each again at every reading.
                view.earlier_revisions
                    .iter_mut()
                    .for_each(|past| past.brief = None);
                return Ok(Reading::Request(view));
            }
            self.check_receivable(tx, goal_id, &request)?;
            if let Some(message) = self
                .enqueue(tx, &request)?
                .filter(|message| message.state == MessageState::Queued)
            {
                tx.put(&message.moved(MessageState::Running, None))?;
            }
            Ok(Reading::Input(ReceiverInput::from_collaborator(&request)))
        })
    }

    /// Repeating an answer changes nothing.
    pub fn answer_request(
        &self,
        goal_id: Option<&str>,
        (request_id, revision): (&str, u32),
        decision: Decision,
        conclusion: &str,
    ) -> Result<RequestSummary> {
        self.credentials().secrets.check("conclusion", conclusion)?;
        let text = prose::checked("conclusion", conclusion)?;
        self.write(|tx| {
            let mut request = find_request(tx, request_id)?;
            self.check_receivable(tx, goal_id, &request)?;
            request.check_current(revision)?;
            if !request
                .current
                .conclusion
                .as_ref()
                .is_some_and(|same| same.decision == decision && same.text == text)
            {
                self.publish(tx, &mut request, revision, (decision, text))?;
            }
            self.request_summary(tx, &request)
        })
    }

    fn check_receivable(
        &self,
        store: &Store,
        goal_id: Option<&str>,
        request: &Request,
    ) -> Result<()> {
        match &request.current.to.recipient {
            Recipient::Agent(member) if self.is_caller(member, goal_id)? => {
                self.check_standing(store, request)
            }
            _ => Err(not_yours(&request.request_id)),
        }
    }

    /// The caller has checked, in this transaction, that the request stands.
    pub(super) fn publish(
        &self,
        tx: &Tx<'_>,
        request: &mut Request,
        revision: u32,
        (decision, text): (Decision, String),
    ) -> Result<()> {
        request.conclude(
            revision,
            Conclusion {
                decision,
                text,
                concluded_at: self.now(),
            },
        )?;
        close_continuation(tx, request, MessageState::Done)?;
        self.put_request(
            tx,
            request,
            &format!("was answered: {}", name_of(&decision)),
        )
    }
}
