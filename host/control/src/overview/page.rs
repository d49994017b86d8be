//! A goal's status as Markdown, for the terminal and for `ACTIVE_GOAL_STATE.md`.

use loopx_kernel::Result;
use loopx_kernel::actor::OPERATOR;
use loopx_kernel::markdown::inline;
use loopx_kernel::names::name_of;
use loopx_kernel::registry::Goal;

use super::Status;
use crate::Project;

/// All but the packs' lanes and cards. Users' words are escaped; commands hold only ids.
pub fn status_text(status: &Status) -> String {
    let quota = &status.quota;
    let slots = quota.slots.map_or(
        format!("{} slot(s) spent, with no limit", quota.spent_slots),
        |slots| format!("{} of {slots} slots spent", quota.spent_slots),
    );
    let mut lines = vec![
        format!("# {} ({})", status.goal_id, name_of(&status.goal_status)),
        String::new(),
    ];
    if !status.objective.is_empty() {
        lines.extend([inline(&status.objective), String::new()]);
    }
    lines.extend([
        format!("- Happened: {}", inline(&status.happened)),
        format!("- Blocked: {}", status.blocked),
        format!("- Next: {}", inline(&status.next)),
        format!("- Quota: {slots}, in {} hours", quota.window_hours),
    ]);
    lines.extend(
        status
            .inbox
            .iter()
            .map(|inbox| format!("- Inbox: {}", inbox.text())),
    );
    if !status.owner_actions.is_empty() {
        lines.extend([String::new(), "## For the owner".into(), String::new()]);
        lines.extend(
            status
                .owner_actions
                .iter()
                .map(|action| format!("- {}\n  `{}`", inline(&action.what), action.command)),
        );
    }
    let columns = status.board.named().into_iter().zip(status.counts.named());
    for ((name, cards), (_, count)) in columns.filter(|((_, cards), _)| !cards.is_empty()) {
        let heading = format!("## {}{} ({count})", name[..1].to_uppercase(), &name[1..]);
        lines.extend([String::new(), heading, String::new()]);
        for card in cards {
            let note = card
                .note
                .as_ref()
                .map_or(String::new(), |note| format!(" ({})", inline(note)));
            lines.push(format!("- {}: {}{note}", card.todo_id, inline(&card.text)));
        }
    }
    lines.join("\n") + "\n"
}

impl Project {
    /// Runs no pack, so that every command can afford it.
    pub(crate) fn write_goal_page(&self, goal_id: &str) -> Result<()> {
        let warning = self.durable_store()?.project_goal_page(goal_id, || {
            let goal = self
                .registry()?
                .listed_goal(goal_id)
                .cloned()
                .unwrap_or_else(|| Goal {
                    id: goal_id.into(),
                    ..Goal::default()
                });
            // The page is everyone's, so it does not advise the agent that happens to write it.
            let board = self.board(&goal)?;
            // A conversation's queue does not mark the page as stale, so the page leaves it out.
            let actions = self.goal_actions(&board)?;
            let status =
                self.status_given(&goal, &board, OPERATOR, &self.lacks(&board)?, actions)?;
            Ok(self.credentials().secrets.redact(&status_text(&status)))
        })?;
        warning.into_iter().for_each(|warning| self.warn(warning));
        Ok(())
    }
}
