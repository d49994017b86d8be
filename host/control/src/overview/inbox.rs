//! The requests that wait, in brief, so that whoever only asks for the status hears of them.

use loopx_kernel::Result;
use loopx_kernel::collaboration::{Recipient, Request};
use loopx_kernel::registry::Goal;
use schemars::JsonSchema;
use serde::Serialize;

use crate::Project;
use crate::collaboration::RequestState;

/// How many of an agent's requests are looked at.
const RECENT: usize = 20;

#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct InboxNotice {
    /// The requests that the calling agent is to answer; for anyone else, all to or from the goal's agents.
    pub unanswered_count: usize,
    /// The answers that the calling agent has not read.
    pub unread_count: usize,
    /// The command that shows them.
    pub next: String,
}

impl InboxNotice {
    pub fn text(&self) -> String {
        let counts = [(self.unanswered_count, "request(s) not answered"), (self.unread_count, "answer(s) not read")];
        let said: Vec<String> =
            counts.iter().filter(|(count, _)| *count > 0).map(|(count, what)| format!("{count} {what}")).collect();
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
        let notice = if self.actor().agent_id().is_some() {
            let inbox = self.inbox(Some(&goal.id), RECENT)?;
            InboxNotice {
                unanswered_count: inbox.received.len(),
                unread_count: inbox.sent.iter().filter(|request| request.state == RequestState::Answered).count(),
                next: format!("loopx inbox list --goal-id {}", goal.id),
            }
        } else {
            let unanswered_count = self.count_open_requests(&goal.id)?;
            InboxNotice { unanswered_count, unread_count: 0, next: "loopx conversation show".into() }
        };
        Ok(Some(notice).filter(|notice| notice.unanswered_count + notice.unread_count > 0))
    }

    fn count_open_requests(&self, goal_id: &str) -> Result<usize> {
        let concerns_goal = |request: &&Request| {
            request.from.goal_id == goal_id
                || matches!(&request.current.to.recipient, Recipient::Agent(member) if member.goal_id == goal_id)
        };
        let store = self.store()?;
        let open_at = |recipient: &String| Ok(store.live::<Request>(recipient)?.iter().filter(concerns_goal).count());
        store.scopes::<Request>()?.iter().map(open_at).sum()
    }
}
