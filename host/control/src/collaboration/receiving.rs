//! An agent's inbox: the conclusions that came back, and the requests that it is asked.

use loopx_api::{AnswerRequest, Inbox, ListInbox, ReadRequest, Reading, RequestReply};
use loopx_kernel::collaboration::{MessageState, Outstanding, Recipient, Request, prose};
use loopx_kernel::{GoalId, Result};
use loopx_store::Store;

use super::input::collaborators_input;
use super::mailbox::Mailbox;
use super::routes::{Routes, find_request, not_yours};
use super::views::RequestViews;
use crate::context::RequestContext;
use crate::registry::source::RegistrySource;
use crate::storage::Storage;

/// Lists, reads and answers requests.
pub struct Receivers<'a> {
    pub(crate) context: &'a RequestContext<'a>,
    pub(crate) registry: &'a RegistrySource<'a>,
    pub(crate) storage: &'a Storage<'a>,
    pub(crate) mailbox: &'a Mailbox<'a>,
    pub(crate) routes: &'a Routes<'a>,
    pub(crate) request_views: &'a RequestViews<'a>,
}

handles!(Receivers: ListInbox => list, ReadRequest => read_request, AnswerRequest => answer);

impl Receivers<'_> {
    fn list(&self, request: ListInbox) -> Result<Inbox> {
        self.inbox(request.goal_id.as_ref(), request.limit)
    }
    /// All that is open or unread, and at most `limit` finished requests.
    pub fn inbox(&self, goal_id: Option<&GoalId>, limit: usize) -> Result<Inbox> {
        let (me, store) = (self.routes.member(goal_id)?, self.storage.store()?);
        let _snapshot = store.snapshot()?;
        let mut inbox = Inbox {
            sent: Vec::new(),
            received: Vec::new(),
        };
        let open = store.live(&me.to_string())?;
        let finished = store.ended(&me.to_string(), limit)?;
        for Outstanding { id, .. } in open.into_iter().rev().chain(finished) {
            inbox.sent.push(
                self.request_views
                    .request_summary(store, &find_request(store, &id.into())?)?,
            );
        }
        for request in store.live(&Recipient::Agent(me).to_string())? {
            // A purpose is input too, so a request that is held is not shown.
            if self.routes.reason_held(store, &request)?.is_none() {
                inbox
                    .received
                    .push(self.request_views.request_summary(store, &request)?);
            }
        }
        Ok(inbox)
    }

    /// The sender gets the conclusions, which then count as read. The receiver gets the current
    /// revision as input.
    fn read_request(&self, asked: ReadRequest) -> Result<Reading> {
        let (goal_id, request_id) = (asked.goal_id.as_ref(), &asked.request_id);
        self.storage.write(|tx| {
            let mut request = find_request(tx, request_id)?;
            if self.routes.is_caller(&request.from, goal_id)? {
                if request.current.conclusion.is_some() && request.current.read_at.is_none() {
                    request.current.read_at = Some(self.context.now());
                    tx.put(&request)?;
                    tx.put(&Outstanding::request(&request))?;
                }
                let mut view = self.request_views.request_view(tx, request)?;
                // Leave out the earlier briefs: the sender wrote them, and they cost tokens.
                view.earlier_revisions
                    .iter_mut()
                    .for_each(|past| past.brief = None);
                return Ok(Reading::Request(view));
            }
            self.check_receivable(tx, goal_id, &request)?;
            if let Some(message) = self
                .mailbox
                .enqueue(tx, &request)?
                .filter(|message| message.state == MessageState::Queued)
            {
                tx.put(&message.moved(MessageState::Running, None))?;
            }
            Ok(Reading::Input(collaborators_input(&request)))
        })
    }

    /// Repeating an answer changes nothing.
    fn answer(&self, answer: AnswerRequest) -> Result<RequestReply> {
        let AnswerRequest {
            request_id,
            conclusion,
            ..
        } = &answer;
        let (goal_id, revision, decision) =
            (answer.goal_id.as_ref(), answer.revision, answer.decision);
        self.registry
            .credentials()
            .secrets
            .check("conclusion", conclusion)?;
        let text = prose::checked("conclusion", conclusion)?;
        self.storage.write(|tx| {
            let mut request = find_request(tx, request_id)?;
            self.check_receivable(tx, goal_id, &request)?;
            request.check_current(revision)?;
            if !request
                .current
                .conclusion
                .as_ref()
                .is_some_and(|same| same.decision == decision && same.text == text)
            {
                self.mailbox
                    .publish(tx, &mut request, revision, (decision, text))?;
            }
            Ok(RequestReply {
                request: self.request_views.request_summary(tx, &request)?,
            })
        })
    }

    fn check_receivable(
        &self,
        store: &Store,
        goal_id: Option<&GoalId>,
        request: &Request,
    ) -> Result<()> {
        match &request.current.to.recipient {
            Recipient::Agent(member) if self.routes.is_caller(member, goal_id)? => {
                self.routes.check_standing(store, request)
            }
            _ => Err(not_yours(&request.request_id)),
        }
    }
}
