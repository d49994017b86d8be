//! Counts of waiting requests, for `status` and `quota should-run`.

use loopx_api::{InboxNotice, RequestState};
use loopx_kernel::collaboration::{Recipient, Request};
use loopx_kernel::registry::Goal;
use loopx_kernel::{GoalId, Result};

use crate::collaboration::receiving::Receivers;
use crate::context::RequestContext;
use crate::storage::Storage;

/// Counts the requests that wait.
pub struct InboxNotices<'a> {
    pub(crate) context: &'a RequestContext<'a>,
    pub(crate) storage: &'a Storage<'a>,
    pub(crate) receivers: &'a Receivers<'a>,
}

impl InboxNotices<'_> {
    /// None when nothing waits.
    pub fn inbox_notice(&self, goal: &Goal) -> Result<Option<InboxNotice>> {
        // Only listed agents exchange requests.
        if goal.agents.is_empty() {
            return Ok(None);
        }
        let notice = if goal
            .agents
            .iter()
            .any(|listed| self.context.actor().agent_id() == Some(listed))
        {
            let inbox = self.receivers.inbox(Some(&goal.id), 0)?;
            let sent = |state| {
                inbox
                    .sent
                    .iter()
                    .filter(move |request| request.state == state)
            };
            let queued = sent(RequestState::Queued).chain(sent(RequestState::Accepted));
            InboxNotice {
                unanswered_count: inbox.received.len(),
                unread_count: sent(RequestState::Answered).count(),
                queued_count: queued
                    .filter(|request| matches!(request.to.recipient, Recipient::Conversation(_)))
                    .count(),
                held_count: sent(RequestState::Held).count(),
                failed_count: sent(RequestState::Failed).count(),
                next: format!("loopx inbox list --goal-id {}", goal.id),
            }
        } else {
            let unanswered_count = self.count_open_requests(&goal.id)?;
            InboxNotice {
                unanswered_count,
                next: "loopx conversation show".into(),
                ..InboxNotice::default()
            }
        };
        Ok(Some(notice).filter(|notice| notice.counts().next().is_some()))
    }

    fn count_open_requests(&self, goal_id: &GoalId) -> Result<usize> {
        let concerns_goal = |request: &&Request| {
            let to = &request.current.to.recipient;
            request.from.goal_id == *goal_id
                || matches!(to, Recipient::Agent(member) if member.goal_id == *goal_id)
        };
        let store = self.storage.store()?;
        let open_at = |recipient: &String| {
            Ok(store
                .live::<Request>(recipient)?
                .iter()
                .filter(concerns_goal)
                .count())
        };
        store.scopes::<Request>()?.iter().map(open_at).sum()
    }
}
