//! The owner's decisions: the button that leads to each, and the request that carries it out.

use loopx_api::{
    AcceptRegistry, AcceptTodos, ApplyTurn, ApproveGate, DropTodos, EnableProvider, GrantSource,
    Outcome, PauseGoal, RejectGate, ResolveJob, ResumeGoal, RevokeGate, RevokeSource, StopJob,
    TodoSelection, UndoTurn,
};
use loopx_control::{Envelope, Served};
use loopx_kernel::names::name_of;
use maud::{Markup, html};
use serde::{Deserialize, Serialize};

use crate::fields::Fields;
use crate::page_context::PageContext;

/// The path of the page on which every decision is confirmed.
pub const PATH: &str = "/decide";

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Act {
    ApproveGate,
    RejectGate,
    RevokeGate,
    AcceptTodo,
    DropTodo,
    AcceptDrafts,
    DropDrafts,
    AcceptRegistry,
    ApplyTurn,
    UndoTurn,
    StopJob,
    ResolveDone,
    ResolveNotDone,
    PauseGoal,
    ResumeGoal,
    EnableExecutor,
    GrantSource,
    RevokeSource,
}

/// How a decision is worded. `{}` stands for the id of its subject.
pub struct Wording {
    pub button: &'static str,
    pub title: &'static str,
    pub done: &'static str,
}

impl Act {
    pub fn wording(self) -> Wording {
        #[rustfmt::skip]
        let (button, title, done) = match self {
            Self::ApproveGate => ("Approve", "Approve {}", "{} was approved."),
            Self::RejectGate => ("Reject", "Reject {}", "{} was rejected."),
            Self::RevokeGate => ("Revoke", "Revoke the grant of {}", "{} was revoked."),
            Self::AcceptTodo => ("Accept", "Accept {}", "{} was accepted."),
            Self::DropTodo => ("Drop", "Drop {}", "{} was dropped."),
            Self::AcceptDrafts =>
                ("Accept all drafts", "Accept all drafts of {}", "The drafts were accepted."),
            Self::DropDrafts =>
                ("Drop all drafts", "Drop all drafts of {}", "The drafts were dropped."),
            Self::AcceptRegistry =>
                ("Accept", "Accept the held authority", "The authority is now in force."),
            Self::ApplyTurn => ("Apply", "Apply the changes of {}", "{} was applied."),
            Self::UndoTurn => ("Undo", "Undo the changes of {}", "{} was undone."),
            Self::StopJob => ("Stop", "Stop job {}", "{} was asked to stop."),
            Self::ResolveDone => ("It happened", "It happened: {}", "{} is recorded as done."),
            Self::ResolveNotDone =>
                ("It did not happen", "It did not happen: {}", "{} is recorded as not done."),
            Self::PauseGoal => ("Pause", "Pause goal {}", "Goal {} was paused."),
            Self::ResumeGoal => ("Resume", "Resume goal {}", "Goal {} was resumed."),
            Self::EnableExecutor => ("Enable", "Enable executor {}", "{} was enabled."),
            Self::GrantSource => ("Grant", "Grant a source to {}", "The source was granted."),
            Self::RevokeSource => ("Revoke", "Revoke a grant to {}", "The grant was revoked."),
        };
        Wording {
            button,
            title,
            done,
        }
    }

    pub fn title(self, id: &str) -> String {
        self.wording().title.replace("{}", id)
    }

    /// Whether it ends or takes back something.
    pub fn is_destructive(self) -> bool {
        use Act::*;
        matches!(
            self,
            RejectGate | RevokeGate | DropTodo | DropDrafts | UndoTurn | StopJob | RevokeSource
        )
    }

    /// The label of the text that the owner can send along.
    pub fn note_label(self) -> Option<&'static str> {
        match self {
            Self::ApproveGate | Self::RejectGate => {
                Some("Note for whoever works on it next (optional)")
            }
            Self::ResolveDone => Some("The provider's own id of the job or the message (optional)"),
            _ => None,
        }
    }

    /// Sends the request about the subject that the page's query names.
    pub fn send(
        self,
        context: &PageContext<'_>,
        envelope: &Envelope,
        note: Option<String>,
    ) -> Outcome<()> {
        let sender = Sender { context, envelope };
        let (id, source) = (context.query.get("id"), context.query.get("source"));
        let (gate_id, turn_id, job_id, goal_id) = (id.into(), id.into(), id.into(), None);
        let (from, to) = (source.into(), id.into());
        let selection = match self {
            Self::AcceptDrafts | Self::DropDrafts => TodoSelection {
                all_drafts: true,
                goal_id: Some(id.into()),
                ..TodoSelection::default()
            },
            _ => TodoSelection {
                todo_id: vec![id.into()],
                ..TodoSelection::default()
            },
        };
        match self {
            Self::ApproveGate => sender.send(ApproveGate {
                gate_id,
                note,
                goal_id,
            }),
            Self::RejectGate => sender.send(RejectGate {
                gate_id,
                note,
                goal_id,
            }),
            Self::RevokeGate => sender.send(RevokeGate { gate_id, goal_id }),
            Self::AcceptTodo | Self::AcceptDrafts => sender.send(AcceptTodos { selection }),
            Self::DropTodo | Self::DropDrafts => sender.send(DropTodos { selection }),
            Self::AcceptRegistry => sender.send(AcceptRegistry {}),
            Self::ApplyTurn => sender.send(ApplyTurn { turn_id, goal_id }),
            Self::UndoTurn => sender.send(UndoTurn { turn_id, goal_id }),
            Self::StopJob => sender.send(StopJob { job_id, goal_id }),
            Self::ResolveDone | Self::ResolveNotDone => sender.send(ResolveJob {
                job_id,
                goal_id,
                done: self == Self::ResolveDone,
                not_done: self == Self::ResolveNotDone,
                external_id: note,
            }),
            Self::PauseGoal => sender.send(PauseGoal {
                goal_id: Some(id.into()),
            }),
            Self::ResumeGoal => sender.send(ResumeGoal {
                goal_id: Some(id.into()),
            }),
            Self::EnableExecutor => sender.send(EnableProvider { name: id.into() }),
            Self::GrantSource => sender.send(GrantSource { from, to }),
            Self::RevokeSource => sender.send(RevokeSource { from, to }),
        }
    }

    /// The query of the page that confirms this decision on `id`, and then returns here.
    pub fn query(self, context: &PageContext<'_>, id: &str) -> Fields {
        Fields::default()
            .with("act", name_of(&self))
            .with("id", id)
            .with("back", context.path)
            .with("page", context.query.get("page"))
    }

    /// A link to the page that has this `query`.
    pub fn link(self, context: &PageContext<'_>, query: &Fields, is_primary: bool) -> Markup {
        html! {
            a.button.primary[is_primary].danger[self.is_destructive()]
                href=(context.link_with(PATH, query)) aria-label=(self.title(query.get("id")))
            {
                (self.wording().button) "…"
            }
        }
    }
}

struct Sender<'a> {
    context: &'a PageContext<'a>,
    envelope: &'a Envelope,
}

impl Sender<'_> {
    fn send(&self, request: impl Served) -> Outcome<()> {
        match self.context.run(self.envelope, request) {
            Outcome::Done(_) => Outcome::Done(()),
            Outcome::Confirm(confirmation) => Outcome::Confirm(confirmation),
            Outcome::Unsuccessful(_, error) | Outcome::Failed(error) => Outcome::Failed(error),
        }
    }
}

/// A button for each of these decisions on `id`. A read-only console has none.
pub fn buttons(context: &PageContext<'_>, acts: &[Act], id: &str) -> Markup {
    html! {
        @if context.is_owner() {
            @for act in acts {
                @let is_primary = matches!(
                    act,
                    Act::ApproveGate | Act::AcceptTodo | Act::AcceptRegistry | Act::ResumeGoal
                        | Act::EnableExecutor
                );
                (act.link(context, &act.query(context, id), is_primary))
            }
        }
    }
}

/// What the query says was just done.
pub fn done(context: &PageContext<'_>) -> Option<String> {
    let act: Act = context
        .query
        .choice("done")
        .ok()?
        .filter(|_| context.is_owner())?;
    Some(act.wording().done.replace("{}", context.query.get("about")))
}
