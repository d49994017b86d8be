//! Projections (the files that are made from the store), and a goal's status as Markdown.

use loopx_api::{Activity, Status};
use loopx_kernel::actor::OPERATOR;
use loopx_kernel::markdown::inline;
use loopx_kernel::names::name_of;
use loopx_kernel::registry::Goal;
use loopx_kernel::{GoalId, Result};

use super::status::Statuses;
use crate::backup::automatic::AutomaticBackup;
use crate::backup::last_seen::StoreWatch;
use crate::context::RequestContext;
use crate::crash;
use crate::registry::source::RegistrySource;
use crate::storage::Storage;
use crate::stores::Stores;
use crate::turns::prerequisites::Prerequisites;

/// A status as Markdown, without the packs' views. Users' text is escaped; commands hold only ids.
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
    lines.extend(status.worker_alive.map(|is_alive| {
        format!(
            "- Worker: {}",
            if is_alive {
                "running"
            } else {
                "none is running"
            }
        )
    }));
    lines.extend(status.activity.iter().flat_map(activity_lines));
    if !status.owner_actions.is_empty() {
        lines.extend([String::new(), "## For the owner".into(), String::new()]);
        lines.extend(status.owner_actions.iter().map(|action| {
            let terms = action.terms.as_ref().map_or(String::new(), |terms| {
                format!("\n  Approval grants this: {}", inline(terms))
            });
            format!("- {}{terms}\n  `{}`", inline(&action.what), action.command)
        }));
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

fn activity_lines(activity: &Activity) -> Vec<String> {
    let Activity {
        since,
        turn_count,
        spent_slots,
        completed_count,
        failed_turn_count,
        waiting_count,
        ..
    } = activity;
    let minutes = activity.turn_seconds.div_ceil(60);
    let totals = format!(
        "{completed_count} todo(s) were completed. {turn_count} turn(s) ran for {minutes} \
         minute(s) and spent {spent_slots} slot(s); {failed_turn_count} of them failed. \
         {waiting_count} thing(s) wait for the owner."
    );
    let done = activity.completed.iter().map(|it| {
        format!(
            "- Done: {}: {} ({})",
            it.todo_id,
            inline(&it.text),
            name_of(&it.validation_status)
        )
    });
    let failing = activity.failing.iter().map(|it| {
        format!(
            "- Failed {} time(s): {}: {} ({})\n  `loopx turn log --turn-id {}`",
            it.failure_count,
            it.todo_id,
            inline(&it.text),
            inline(&it.summary),
            it.turn_id
        )
    });
    let list: Vec<String> = done.chain(failing).collect();
    let gap = (!list.is_empty()).then(String::new);
    [
        String::new(),
        format!("## Since {since}"),
        String::new(),
        totals,
    ]
    .into_iter()
    .chain(gap)
    .chain(list)
    .collect()
}

/// Writes the files that are made from the store.
pub struct Projections<'a> {
    pub(crate) context: &'a RequestContext<'a>,
    pub(crate) registry: &'a RegistrySource<'a>,
    pub(crate) watch: &'a StoreWatch<'a>,
    pub(crate) storage: &'a Storage<'a>,
    pub(crate) automatic_backup: &'a AutomaticBackup<'a>,
    pub(crate) prerequisites: &'a Prerequisites<'a>,
    pub(crate) statuses: &'a Statuses<'a>,
    pub(crate) stores: &'a Stores<'a>,
}

impl Projections<'_> {
    /// Ends a request: brings the ledger files, the goals' pages and the automatic backup up to
    /// date. The request's commits stand, so a failure here is only a warning.
    pub(crate) fn refresh(&self) {
        // The change may have ended a grant, which must be stored before it is edited back.
        if self.context.take_registry_change() && matches!(self.stores.existing(), Ok(Some(_))) {
            self.storage.journal_manual_edit().ok();
        }
        let Some(store) = self
            .stores
            .opened()
            .filter(|store| store.check_not_replaced().is_ok())
        else {
            return;
        };
        let ledgers = crash::point("projection").and_then(|()| store.project_ledgers());
        let ledgers = ledgers.map(|warnings| {
            warnings
                .into_iter()
                .for_each(|text| self.context.warn(text))
        });
        let is_due = !self.stores.connections.is_to_be_kept();
        let pages = store.stale_goal_pages().and_then(|goals| {
            goals
                .iter()
                .filter(|_| is_due)
                .try_for_each(|goal_id| self.write_goal_page(goal_id))
        });
        if let Err(error) = ledgers.and(pages) {
            let why = error.with_hint();
            self.context.warn(format!(
                "the store is up to date, but a file made from it is not: {why}"
            ));
        }
        // `doctor` reports a state folder that cannot be used.
        self.watch.remember_store(store).ok();
        if is_due {
            store.checkpoint();
            self.automatic_backup.keep_backed_up(store).ok();
        }
    }
    /// Writes the goal's status page. It runs no pack, so that it is cheap enough for every
    /// request.
    pub(crate) fn write_goal_page(&self, goal_id: &GoalId) -> Result<()> {
        let warning = self
            .storage
            .durable_store()?
            .project_goal_page(goal_id, || {
                let goal = self
                    .registry
                    .current()?
                    .listed_goal(goal_id)
                    .cloned()
                    .unwrap_or_else(|| Goal {
                        id: goal_id.clone(),
                        ..Goal::default()
                    });
                // Everyone reads the page, so it advises the operator, not the current caller.
                let board = self.storage.front(&goal.id, None)?;
                // A conversation's queue does not mark the page as stale, so the page leaves it
                // out.
                let actions = self.statuses.goal_actions(&board)?;
                let status = self.statuses.status_for(
                    &goal,
                    &board,
                    &OPERATOR.into(),
                    &self.prerequisites.unmet(&board)?,
                    actions,
                )?;
                Ok(self
                    .registry
                    .credentials()
                    .secrets
                    .redact(&status_text(&status)))
            })?;
        warning
            .into_iter()
            .for_each(|warning| self.context.warn(warning));
        Ok(())
    }
}
