//! `status` and `detect`.

use loopx_api::{
    Columns, DetectPacks, Detection, DetectionList, GetStatus, GoalStanding, GoalSummary, Status,
    StatusReply,
};
use loopx_kernel::Result;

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
    fn status(&self, GetStatus { goal_id }: GetStatus) -> Result<StatusReply> {
        let has_several = self.goals.goal_ids()?.len() > 1;
        if goal_id.is_none() && has_several {
            let goals = self
                .goals
                .list_goals()?
                .into_iter()
                .map(|goal| self.standing(goal));
            return Ok(StatusReply::Several {
                goals: goals.collect::<Result<_>>()?,
            });
        }
        let goal = &self.goals.goal(goal_id.as_ref())?;
        let board = self.storage.board(&goal.id)?;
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
            suggestions: self
                .pack_views
                .detect(goal, &board)?
                .iter()
                .map(suggest)
                .collect(),
            packs: self.pack_views.pack_views(goal, false)?,
            inbox: self.notices.inbox_notice(goal)?,
            ..self.statuses.basic_status(goal, &board)?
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

    fn standing(&self, summary: GoalSummary) -> Result<GoalStanding> {
        let goal = self.goals.goal(Some(&summary.goal_id))?;
        let status = Status {
            inbox: self.notices.inbox_notice(&goal)?,
            board: Columns::default(),
            ..self
                .statuses
                .basic_status(&goal, &self.storage.board(&goal.id)?)?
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
            status,
        })
    }

    fn detect_packs(&self, request: DetectPacks) -> Result<DetectionList> {
        let goal = self.goals.goal(request.goal_id.as_ref())?;
        Ok(DetectionList {
            detections: self
                .pack_views
                .detect(&goal, &self.storage.board(&goal.id)?)?,
        })
    }
}
