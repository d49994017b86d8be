//! Answers the requests that only the dashboard sends.

use std::collections::HashSet;

use loopx_api::{
    AuthorizeDashboard, Authorized, BoardOverview, Collaboration, Decisions, Draft, GetDraft,
    GetGoalOverview, GetStamp, GoalOverview, GoalOverviews, JobDetail, JobDetails, ListDecisions,
    ListGoalOverviews, ListJobDetails, ListRecipients, ListTurnDetails, Stamp, Status, TurnDetails,
};
use loopx_kernel::actor::Actor;
use loopx_kernel::gate::Gate;
use loopx_kernel::goal::GoalStatus;
use loopx_kernel::intent::Intent;
use loopx_kernel::todo::{Board, TodoStatus};
use loopx_kernel::{Code, Error, Result, digest};

use crate::collaboration::views::RequestViews;
use crate::context::RequestContext;
use crate::gates::Gates;
use crate::goals::Goals;
use crate::overview::status::Statuses;
use crate::packs::views::PackViews;
use crate::registry::source::RegistrySource;
use crate::storage::Storage;
use crate::turns::history::TurnHistory;

/// Gathers what the dashboard's pages show.
pub struct Dashboard<'a> {
    pub(crate) context: &'a RequestContext<'a>,
    pub(crate) registry: &'a RegistrySource<'a>,
    pub(crate) storage: &'a Storage<'a>,
    pub(crate) goals: &'a Goals<'a>,
    pub(crate) pack_views: &'a PackViews<'a>,
    pub(crate) history: &'a TurnHistory<'a>,
    pub(crate) request_views: &'a RequestViews<'a>,
    pub(crate) statuses: &'a Statuses<'a>,
    pub(crate) gates: &'a Gates<'a>,
}

handles!(Dashboard: AuthorizeDashboard => authorize, GetStamp => stamp,
    ListGoalOverviews => goal_overviews, GetGoalOverview => overview, ListDecisions => decisions,
    GetDraft => draft, ListJobDetails => job_details, ListTurnDetails => turn_details,
    ListRecipients => recipients);

impl Dashboard<'_> {
    fn authorize(&self, _: AuthorizeDashboard) -> Result<Authorized> {
        let terms = "Let whoever opens the dashboard's link decide gates, accept todos, stop jobs \
                     and grant sources. If you decline, the dashboard is read-only.";
        self.context.confirm(terms).map(|_| Authorized {})
    }

    /// Errors are hashed too, so that an error page reloads when its cause is gone.
    fn stamp(&self, _: GetStamp) -> Result<Stamp> {
        let registry = self.registry.current().map(|registry| registry.digest());
        let store = self
            .storage
            .store()
            .and_then(|store| Ok((store.version()?, store.last_seq()?)));
        let minute = self.context.now().millis() / 60_000;
        Ok(Stamp {
            stamp: digest::short(&digest::of_json(&(registry, store, minute))).into(),
        })
    }

    fn goal_overviews(
        &self,
        ListGoalOverviews { window }: ListGoalOverviews,
    ) -> Result<GoalOverviews> {
        let mut all = Vec::new();
        for goal in self.goals.list_goals()? {
            let board = self.storage.board(&goal.goal_id)?;
            all.push((self.statuses.owner_actions(&board)?, goal, board));
        }
        all.sort_by_key(|(actions, goal, _)| {
            (actions.is_empty(), goal.status == GoalStatus::Closed)
        });
        // A conversation's action can be listed under several goals.
        let actions = all.iter().flat_map(|(actions, ..)| actions);
        let decision_count = actions
            .map(|action| &action.command)
            .collect::<HashSet<_>>()
            .len();
        let mut goals = Vec::new();
        for (owner_actions, goal, board) in all.into_iter().skip(window.skip).take(window.limit) {
            let status = self
                .statuses
                .basic_status(&self.goals.goal(Some(&goal.goal_id))?, &board)?;
            goals.push(GoalOverview {
                goal,
                status,
                owner_actions,
            });
        }
        Ok(GoalOverviews {
            is_project: self.registry.current()?.exists(),
            decision_count,
            goals,
        })
    }

    fn overview(&self, GetGoalOverview { goal_id }: GetGoalOverview) -> Result<BoardOverview> {
        let goal = self.goals.goal(Some(&goal_id))?;
        let board = self.storage.board(&goal_id)?;
        let status = Status {
            packs: self.pack_views.pack_views(&goal, true)?,
            ..self.statuses.basic_status(&goal, &board)?
        };
        Ok(BoardOverview {
            status,
            has_unfinished_turn: !board.turns.is_empty(),
        })
    }

    fn decisions(&self, ListDecisions { goal_id }: ListDecisions) -> Result<Decisions> {
        let goal = self
            .goals
            .goal_summary(&self.goals.goal(Some(&goal_id))?.id)?;
        let mut board = match goal.status {
            GoalStatus::Closed => Board {
                status: goal.status,
                ..Board::default()
            },
            _ => self.storage.board(&goal_id)?,
        };
        let gates = board
            .gates
            .drain(..)
            .map(|gate| self.gates.gate_view(gate))
            .collect::<Result<_>>()?;
        let mut todos = std::mem::take(&mut board.todos);
        todos.retain(|todo| matches!(todo.status, TodoStatus::Draft | TodoStatus::Review));
        Ok(Decisions {
            goal,
            commands: self.statuses.owner_actions(&board)?,
            gates,
            todos,
        })
    }

    fn draft(&self, GetDraft { gate_id }: GetDraft) -> Result<Draft> {
        let gate: Gate = self.storage.store()?.get(&gate_id)?;
        self.goals.goal_of(&gate, None)?;
        let content = gate.grant.and_then(|grant| grant.content).ok_or_else(|| {
            let message = format!("{gate_id} sends no file");
            let hint = "Its terms say what it allows.";
            Error::new(Code::NotFound, message, hint)
        })?;
        Ok(Draft {
            bytes: self.context.local().kept(&content.digest)?,
            name: content.name,
        })
    }

    fn job_details(
        &self,
        ListJobDetails { goal_id, window }: ListJobDetails,
    ) -> Result<JobDetails> {
        let goal = self.goals.goal(Some(&goal_id))?;
        let intents = self
            .storage
            .store()?
            .newest(&goal.id, window.skip, window.limit)?;
        let detail = |intent: Intent| JobDetail {
            receipt: intent.receipt,
            pack: intent.pack,
            action: intent.action,
            turn_id: intent.turn_id,
        };
        Ok(JobDetails {
            jobs: intents.into_iter().map(detail).collect(),
        })
    }

    fn turn_details(
        &self,
        ListTurnDetails { goal_id, window }: ListTurnDetails,
    ) -> Result<TurnDetails> {
        let goal = self.goals.goal(Some(&goal_id))?;
        let turns = self
            .storage
            .store()?
            .newest(&goal.id, window.skip, window.limit)?;
        let turns = turns
            .into_iter()
            .map(|turn| self.history.turn_detail(turn))
            .collect::<Result<_>>()?;
        Ok(TurnDetails { turns })
    }

    fn recipients(&self, request: ListRecipients) -> Result<Collaboration> {
        let mut all = self.request_views.collaboration(request.newest)?;
        if self.context.actor() != &Actor::Owner {
            for request in all.recipients.iter_mut().flat_map(|it| &mut it.requests) {
                request.brief.clear();
                request.conclusion = None;
                request.earlier_revisions.clear();
            }
        }
        Ok(all)
    }
}
