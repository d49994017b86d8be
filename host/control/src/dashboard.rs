//! Answers the requests that only the dashboard sends.

use std::collections::HashSet;
use std::fs;

use loopx_api::{
    ActivityList, AuthorizeDashboard, Authorized, BoardOverview, Collaboration, Decision,
    DecisionRecord, Decisions, Draft, GateReply, GetDraft, GetGate, GetGoal, GetGoalOverview,
    GetJobDetail, GetStamp, GoalActivity, GoalOverview, GoalOverviews, GoalSummary, JobDetail,
    JobDetails, ListActivity, ListDecisions, ListGoalOverviews, ListJobDetails, ListRecipients,
    ListTurnDetails, Look, RecordVisit, Stamp, Status, Subject, TurnDetails, Visit,
};
use loopx_kernel::actor::Actor;
use loopx_kernel::gate::Gate;
use loopx_kernel::goal::GoalStatus;
use loopx_kernel::intent::Intent;
use loopx_kernel::todo::Board;
use loopx_kernel::{Code, Error, Result, Time, digest};
use loopx_store::files::{self, Durability};
use serde::{Deserialize, Serialize};

use crate::collaboration::views::RequestViews;
use crate::context::RequestContext;
use crate::gates::Gates;
use crate::goals::Goals;
use crate::overview::activity::activity;
use crate::overview::status::Statuses;
use crate::packs::views::PackViews;
use crate::registry::source::RegistrySource;
use crate::storage::Storage;
use crate::turns::history::TurnHistory;
use crate::worker::presence;

/// How long someone must stay away from the first page for their visit to end.
const VISIT_GAP_SECONDS: u64 = 3_600;

/// One viewer's file in `.loopx/local/visits/`. A browser cannot keep it, because its storage
/// belongs to a port, and the port changes.
#[derive(Default, Serialize, Deserialize)]
struct VisitFile {
    previous_visit: Option<Time>,
    last_look: Option<Time>,
}

/// The order of decisions. Drafts come last, because there can be thousands.
fn rank(subject: &Subject) -> u8 {
    match subject {
        Subject::HeldAuthority | Subject::PendingUpgrade | Subject::SuspendedExecutor(_) => 0,
        Subject::WriteInDoubt(_) => 1,
        Subject::Gate(_) => 2,
        Subject::PausedGoal | Subject::Other => 3,
        Subject::Review(_) => 4,
        Subject::Draft(_) => 5,
    }
}

fn job_detail(intent: Intent) -> JobDetail {
    JobDetail {
        receipt: intent.receipt,
        goal_id: intent.goal_id,
        pack: intent.pack,
        action: intent.action,
        turn_id: intent.turn_id,
    }
}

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
    RecordVisit => visit, ListActivity => activity, GetGoal => goal, GetGate => gate,
    GetJobDetail => job,
    GetDraft => draft, ListJobDetails => job_details, ListTurnDetails => turn_details,
    ListRecipients => recipients);

impl Dashboard<'_> {
    fn authorize(&self, _: AuthorizeDashboard) -> Result<Authorized> {
        let terms = "Let whoever opens the console's link decide as the owner, and add and edit \
                     todos, whose checks can run any command. If you decline, it is read-only.";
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
        let mut with_worker = self.goals.goal_ids().unwrap_or_default();
        with_worker.retain(|id| presence::is_alive(self.context, id));
        Ok(Stamp {
            stamp: digest::short(&digest::of_json(&(registry, store, minute, with_worker))).into(),
        })
    }

    fn visit(&self, RecordVisit { look }: RecordVisit) -> Result<Visit> {
        let (local, now) = (self.context.local().0, self.context.now());
        let viewer = match self.context.actor() {
            Actor::Owner => loopx_kernel::actor::OWNER.into(),
            other => other.name(),
        };
        let path = local.join("visits").join(viewer.as_str());
        let saved = fs::read(&path).unwrap_or_default();
        let mut file: VisitFile = serde_json::from_slice(&saved).unwrap_or_default();
        // Until work has made the local folder, nothing has happened.
        if look != Look::Automatic && local.is_dir() {
            let was_away = |last: Time| last.plus_seconds(VISIT_GAP_SECONDS) < now;
            if look == Look::First || file.last_look.is_some_and(was_away) {
                file.previous_visit = file.last_look;
            }
            file.last_look = Some(now);
            let bytes = serde_json::to_vec(&file).map_err(Error::internal)?;
            if let Err(error) = files::replace(&path, &bytes, Durability::Derived) {
                self.context
                    .warn(format!("this visit was not noted: {error}"));
            }
        }
        Ok(Visit {
            previous: file.previous_visit,
            now,
        })
    }

    fn activity(&self, ListActivity { since }: ListActivity) -> Result<ActivityList> {
        let of_goal = |GoalSummary { goal_id, .. }| {
            Ok(GoalActivity {
                worker_alive: presence::is_alive(self.context, &goal_id),
                activity: activity(self.storage.store()?, &goal_id, since, 0)?,
                goal_id,
            })
        };
        let goals = self.goals.list_goals()?.into_iter().map(of_goal);
        Ok(ActivityList {
            goals: goals.collect::<Result<_>>()?,
        })
    }

    fn goal(&self, GetGoal { goal_id }: GetGoal) -> Result<GoalSummary> {
        self.goals
            .goal_summary(&self.goals.goal(Some(&goal_id))?.id)
    }

    fn goal_overviews(
        &self,
        ListGoalOverviews { window }: ListGoalOverviews,
    ) -> Result<GoalOverviews> {
        let mut all = Vec::new();
        for goal in self.goals.list_goals()? {
            let board = self.storage.front(&goal.goal_id, None)?;
            all.push((self.statuses.owner_actions(&board)?.is_empty(), goal, board));
        }
        all.sort_by_key(|(is_calm, goal, _)| (*is_calm, goal.status == GoalStatus::Closed));
        let mut goals = Vec::new();
        for (_, goal, board) in all.into_iter().skip(window.skip).take(window.limit) {
            let status = self
                .statuses
                .basic_status(&self.goals.goal(Some(&goal.goal_id))?, &board)?;
            goals.push(GoalOverview { goal, status });
        }
        Ok(GoalOverviews {
            is_project: self.registry.current()?.exists(),
            goals,
        })
    }

    fn overview(&self, GetGoalOverview { goal_id }: GetGoalOverview) -> Result<BoardOverview> {
        let goal = self.goals.goal(Some(&goal_id))?;
        let board = self.storage.front(&goal_id, None)?;
        let status = Status {
            packs: self.pack_views.pack_views(&goal, true)?,
            ..self.statuses.basic_status(&goal, &board)?
        };
        Ok(BoardOverview {
            status,
            has_unfinished_turn: !board.turns.is_empty(),
        })
    }

    fn decisions(&self, ListDecisions { goal_id, window }: ListDecisions) -> Result<Decisions> {
        let goal_ids = match goal_id {
            Some(id) => vec![self.goals.goal(Some(&id))?.id],
            None => self
                .goals
                .list_goals()?
                .into_iter()
                .map(|goal| goal.goal_id)
                .collect(),
        };
        let (mut reply, mut all) = (Decisions::default(), Vec::new());
        // Authority can be held while no goal is in force.
        if goal_ids.is_empty() && self.registry.current()?.exists() {
            let no_board = Board {
                status: GoalStatus::Closed,
                ..Board::default()
            };
            let actions = self.statuses.owner_actions(&no_board)?;
            all.extend(actions.into_iter().map(|action| (None, action)));
        }
        for id in &goal_ids {
            let actions = self.statuses.owner_actions(&self.storage.board(id)?)?;
            reply.counts.insert(id.clone(), actions.len());
            all.extend(actions.into_iter().map(|action| (Some(id), action)));
        }
        // Every goal lists the actions that are about the whole project.
        let mut seen = HashSet::new();
        all.retain(|(_, action)| seen.insert((action.command.clone(), action.what.clone())));
        all.sort_by_key(|(_, action)| rank(&action.subject));
        reply.total = all.len();
        let drafts = all
            .iter()
            .filter(|(_, it)| matches!(it.subject, Subject::Draft(_)));
        reply.draft_count = drafts.count();
        for (goal_id, action) in all.into_iter().skip(window.skip).take(window.limit) {
            reply.decisions.push(Decision {
                goal_id: goal_id.cloned(),
                record: self.record_of(&action.subject)?,
                action,
            });
        }
        Ok(reply)
    }

    fn record_of(&self, subject: &Subject) -> Result<Option<DecisionRecord>> {
        let store = self.storage.store()?;
        Ok(Some(match subject {
            Subject::Gate(id) => DecisionRecord::Gate(self.gates.gate_view(store.get(id)?)?.into()),
            Subject::WriteInDoubt(id) => DecisionRecord::Write(job_detail(store.get(id)?).into()),
            Subject::Review(id) | Subject::Draft(id) => DecisionRecord::Todo {
                todo: Box::new(store.get(id)?),
                last_turn: store.turns_of(id, 1)?.pop().map(|turn| turn.turn_id),
            },
            _ => return Ok(None),
        }))
    }

    fn gate(&self, GetGate { gate_id }: GetGate) -> Result<GateReply> {
        let gate: Gate = self.storage.store()?.get(&gate_id)?;
        self.goals.goal_of(&gate, None)?;
        self.gates.gate_view(gate).map(|gate| GateReply { gate })
    }

    fn job(&self, GetJobDetail { job_id }: GetJobDetail) -> Result<JobDetail> {
        let intent: Intent = self.storage.store()?.get(&job_id)?;
        self.goals.goal_of(&intent, None)?;
        Ok(job_detail(intent))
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
        Ok(JobDetails {
            jobs: intents.into_iter().map(job_detail).collect(),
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
