//! `status` and `detect`.

use loopx_api::{
    Columns, DetectPacks, Detection, DetectionList, GetStatus, GoalStanding, GoalSummary, Status,
    StatusReply, TimeLimit,
};
use loopx_kernel::registry::Goal;
use loopx_kernel::{Result, Time};

use super::activity::{LISTED, activity};
use super::inbox::InboxNotices;
use super::page::Projections;
use super::status::Statuses;
use crate::context::RequestContext;
use crate::goals::Goals;
use crate::packs::views::PackViews;
use crate::registry::source::RegistrySource;
use crate::storage::Storage;

/// Carries out `status` and `detect`.
pub struct Overview<'a> {
    pub(crate) context: &'a RequestContext<'a>,
    pub(crate) registry: &'a RegistrySource<'a>,
    pub(crate) storage: &'a Storage<'a>,
    pub(crate) goals: &'a Goals<'a>,
    pub(crate) pack_views: &'a PackViews<'a>,
    pub(crate) notices: &'a InboxNotices<'a>,
    pub(crate) statuses: &'a Statuses<'a>,
    pub(crate) projections: &'a Projections<'a>,
}

handles!(Overview: GetStatus => status, DetectPacks => detect_packs);

impl Overview<'_> {
    fn status(&self, GetStatus { goal_id, since }: GetStatus) -> Result<StatusReply> {
        let has_several = self.goals.goal_ids()?.len() > 1;
        if goal_id.is_none() && has_several {
            let goals = self
                .goals
                .list_goals()?
                .into_iter()
                .map(|goal| self.standing(goal, since));
            return Ok(StatusReply::Several {
                goals: goals.collect::<Result<_>>()?,
            });
        }
        let goal = &self.goals.goal(goal_id.as_ref())?;

        // With several goals, `pack enable` alone would switch the pack on for all of them.
        let flag = if has_several {
            format!(" --goal-id {}", goal.id)
        } else {
            String::new()
        };
        let suggest = |detection: &Detection| {
            let pack = &detection.suggested_pack;
            format!(
                "This goal looks like work for pack {pack}. If so, the owner can run `loopx pack \
                 enable {pack}{flag}`."
            )
        };
        let status = Status {
            suggestions: self.pack_views.detect(goal)?.iter().map(suggest).collect(),
            packs: self.pack_views.pack_views(goal, false)?,
            inbox: self.notices.inbox_notice(goal)?,
            ..self.status_since(goal, since)?
        };
        // A folder that cannot be written to can still be looked at.
        if self.registry.current()?.exists()
            && let Err(error) = self
                .storage
                .journal_manual_edit()
                .and_then(|()| self.projections.write_goal_page(&goal.id))
        {
            self.context
                .warn(format!("ACTIVE_GOAL_STATE.md was not written: {error}"));
        }
        Ok(StatusReply::One(status.into()))
    }

    /// The status without the packs and the inbox. With `since` it has longer lists.
    fn status_since(&self, goal: &Goal, since: Option<TimeLimit>) -> Result<Status> {
        let Some(TimeLimit { seconds }) = since else {
            return self
                .statuses
                .basic_status(goal, &self.storage.front(&goal.id, None)?);
        };
        let board = self.storage.board(&goal.id)?;
        let mut owner_actions = self.statuses.owner_actions(&board)?;
        let since = Time::from_millis(
            board
                .now
                .millis()
                .saturating_sub_unsigned(seconds.saturating_mul(1_000))
                .max(0),
        );
        let activity = Some(activity(
            self.storage.store()?,
            &goal.id,
            since,
            owner_actions.len(),
        )?);
        owner_actions.truncate(LISTED);
        Ok(Status {
            activity,
            owner_actions,
            ..self.statuses.basic_status(goal, &board)?
        })
    }

    fn standing(&self, summary: GoalSummary, since: Option<TimeLimit>) -> Result<GoalStanding> {
        let goal = self.goals.goal(Some(&summary.goal_id))?;
        let status = Status {
            inbox: self.notices.inbox_notice(&goal)?,
            board: Columns::default(),
            ..self.status_since(&goal, since)?
        };
        Ok(GoalStanding {
            goal: GoalSummary {
                objective: status.objective.clone(),
                ..summary
            },
            happened: status.happened.clone(),
            blocked: status.blocked.clone(),
            next: status.next.clone(),
            owner_actions: status.owner_actions.clone(),
            inbox: status.inbox.clone(),
            worker_alive: status.worker_alive == Some(true),
            activity: status.activity.clone(),
            status,
        })
    }

    fn detect_packs(&self, request: DetectPacks) -> Result<DetectionList> {
        let goal = self.goals.goal(request.goal_id.as_ref())?;
        Ok(DetectionList {
            detections: self.pack_views.detect(&goal)?,
        })
    }
}
