//! The requests that wait, in brief, so that whoever only asks for the status hears of them.

use loopx_kernel::Result;
use loopx_kernel::collaboration::{Recipient, Request};
use loopx_kernel::registry::Goal;
use schemars::JsonSchema;
use serde::Serialize;

use crate::Project;
use crate::collaboration::RequestState;

#[derive(Clone, Debug, Default, PartialEq, Serialize, JsonSchema)]
pub struct InboxNotice {
    /// The requests that the calling agent is to answer; for anyone else, all to or from the goal's agents.
    pub unanswered_count: usize,
    /// The answers that the calling agent has not read.
    pub unread_count: usize,
    /// The calling agent's requests that wait for `conversation run`.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub queued_count: usize,
    /// The calling agent's requests that are held.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub held_count: usize,
    /// The calling agent's requests that have failed.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub failed_count: usize,
    /// The command that shows them.
    pub next: String,
}

fn is_zero(count: &usize) -> bool {
    *count == 0
}

impl InboxNotice {
    fn counts(&self) -> impl Iterator<Item = (usize, &'static str)> {
        let counts = [
            (self.unanswered_count, "request(s) not answered"),
            (self.unread_count, "answer(s) not read"),
            (self.queued_count, "of yours queued"),
            (self.held_count, "of yours held"),
            (self.failed_count, "of yours failed"),
        ];
        counts.into_iter().filter(|(count, _)| *count > 0)
    }

    pub fn text(&self) -> String {
        let said: Vec<String> = self
            .counts()
            .map(|(count, what)| format!("{count} {what}"))
            .collect();
        format!("{}. See `{}`.", said.join(", "), self.next)
    }
}

impl Project {
    /// None when nothing waits.
    pub fn inbox_notice(&self, goal: &Goal) -> Result<Option<InboxNotice>> {
        // Only listed agents exchange requests.
        if goal.agents.is_empty() {
            return Ok(None);
        }
        let notice = if goal
            .agents
            .iter()
            .any(|listed| self.actor().agent_id() == Some(listed))
        {
            let inbox = self.inbox(Some(&goal.id), 0)?;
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

    fn count_open_requests(&self, goal_id: &str) -> Result<usize> {
        let concerns_goal = |request: &&Request| {
            request.from.goal_id == goal_id
                || matches!(&request.current.to.recipient, Recipient::Agent(member) if member.goal_id == goal_id)
        };
        let store = self.store()?;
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
