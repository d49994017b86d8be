//! `status`, `detect`, `handoff`, `hints` and `quota`.

use clap::Subcommand;
use loopx_control::Project;
use loopx_control::goals::GoalSummary;
use loopx_control::overview::{InboxNotice, OwnerAction, Status, status_text};
use loopx_control::packs::views::PackView;
use loopx_kernel::Result;
use loopx_kernel::markdown::inline;
use serde::Serialize;

use crate::args::GoalFlag;
use crate::render;
use crate::reply::Reply;

#[derive(Subcommand)]
pub enum QuotaVerb {
    /// Show the slots spent, reserved and free.
    Status(GoalFlag),
    /// Say whether to run now, what, and why. It exits 0 either way.
    ShouldRun(GoalFlag),
}

impl QuotaVerb {
    pub fn run(self, project: &Project) -> Result<Reply> {
        match self {
            Self::Status(goal) => Ok(Reply::of(
                "quota",
                project.quota(&project.goal(goal.id())?)?,
            )),
            Self::ShouldRun(goal) => {
                let advice = project.should_run(&project.goal(goal.id())?)?;
                let (answer, reason) = (
                    if advice.should_run { "Yes" } else { "No" },
                    inline(&advice.reason),
                );
                let inbox = advice
                    .inbox
                    .as_ref()
                    .map_or(String::new(), |inbox| format!("Inbox: {}\n", inbox.text()));
                let text = format!("{answer}: {reason}\nNext: {}\n{inbox}", advice.next);
                Ok(Reply::flat(advice).with_text(text))
            }
        }
    }
}

fn pack_text(shown: &PackView) -> String {
    let lanes = shown
        .view
        .lanes
        .iter()
        .filter(|lane| lane.count > 0 || !lane.items.is_empty())
        .map(|lane| {
            let items = if lane.items.is_empty() {
                String::new()
            } else {
                format!(": {}", inline(&lane.items.join(", ")))
            };
            let more = if (1..lane.count).contains(&(lane.items.len() as u64)) {
                ", …"
            } else {
                ""
            };
            format!("- {} ({}){items}{more}\n", inline(&lane.name), lane.count)
        });
    let parts = [
        shown
            .error
            .as_ref()
            .map(|error| format!("Its card failed: {}\n", inline(error))),
        Some(lanes.collect()),
        shown.view.card.as_ref().map(render::card),
    ];
    let parts: String = parts
        .into_iter()
        .flatten()
        .filter(|part| !part.is_empty())
        .map(|part| format!("\n{part}"))
        .collect();
    format!("\n## Pack {} says\n{parts}", shown.pack)
}

fn text(status: &Status) -> String {
    let suggestions: String = status
        .suggestions
        .iter()
        .map(|line| format!("\n{line}\n"))
        .collect();
    status_text(status) + &status.packs.iter().map(pack_text).collect::<String>() + &suggestions
}

/// A goal as `goal list` gives it, and where it stands.
#[derive(Serialize)]
struct Standing {
    #[serde(flatten)]
    goal: GoalSummary,
    happened: String,
    blocked: String,
    next: String,
    owner_actions: Vec<OwnerAction>,
    #[serde(skip_serializing_if = "Option::is_none")]
    inbox: Option<InboxNotice>,
}

/// With several goals and none named, each gets a few lines.
pub fn status(project: &Project, goal: &GoalFlag) -> Result<Reply> {
    if goal.id().is_some() || project.goal_ids()?.len() < 2 {
        let status = project.status(&project.goal(goal.id())?)?;
        return Ok(Reply::flat(status.within_budget()).with_text(text(&status)));
    }
    let (mut goals, mut texts) = (Vec::new(), Vec::new());
    for summary in project.list_goals()? {
        let goal = project.goal(Some(&summary.goal_id))?;
        let inbox = project.inbox_notice(&goal)?;
        let status = Status {
            inbox,
            board: Default::default(),
            ..project.kernel_status(&goal, &project.board(&goal)?)?
        };
        texts.push(status_text(&status));
        let Status {
            objective,
            happened,
            blocked,
            next,
            owner_actions,
            inbox,
            ..
        } = status;
        goals.push(Standing {
            goal: GoalSummary {
                objective,
                ..summary
            },
            happened,
            blocked,
            next,
            owner_actions,
            inbox,
        });
    }
    texts.push("Add --goal-id to see a goal's board and its packs' cards.\n".into());
    Ok(Reply::of("goals", goals).with_text(texts.join("\n")))
}

pub fn detect(project: &Project, goal: &GoalFlag) -> Result<Reply> {
    let goal = project.goal(goal.id())?;
    let detections = Reply::of("detections", project.detect(&goal, &project.board(&goal)?)?);
    Ok(detections.tabulated(
        "detections",
        &["suggested_pack", "confidence", "reason_codes"],
        "No pack that is switched off looks useful for this goal.",
    ))
}

pub fn handoff(project: &Project, goal: &GoalFlag) -> Result<Reply> {
    project.handoff(&project.goal(goal.id())?).map(Reply::flat)
}

pub fn hints(project: &Project, goal: &GoalFlag) -> Result<Reply> {
    Ok(
        Reply::flat(project.hints(&project.goal(goal.id())?)?).tabulated(
            "hints",
            &["todo_id", "score", "text", "reasons"],
            "No todo is runnable.",
        ),
    )
}
