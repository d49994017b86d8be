//! A todo's state transitions, and the checks on them.

use std::fmt;

use super::{ArtifactHandle, Board, Claim, Resume, Todo, TodoStatus};
use crate::actor::Actor;
use crate::names::name_of;
use crate::{Code, Error, Result, TodoId, TurnId};

/// How long a claim lasts unless its caller says otherwise.
pub const DEFAULT_LEASE_SECONDS: u64 = 3_600;
const NO_SUCCESSOR: &str = "none";
pub(super) const NO_MOVES: &str = "It has no moves left; add a new todo.";

/// A state transition of a todo.
#[derive(Clone, Debug, PartialEq)]
pub enum Move {
    Accept,
    Claim {
        lease_seconds: u64,
    },
    Release,
    Defer(Resume),
    Monitor(ArtifactHandle),
    Complete {
        evidence: Option<String>,
        successor: Option<TodoId>,
    },
    Supersede {
        successor: Option<TodoId>,
    },
    /// Only turns send a todo to review.
    Review,
}

impl Move {
    fn name(&self) -> &'static str {
        match self {
            Self::Accept => "accept",
            Self::Claim { .. } => "claim",
            Self::Release => "release",
            Self::Defer(_) => "defer",
            Self::Monitor(_) => "monitor",
            Self::Complete { .. } => "complete",
            Self::Supersede { .. } => "supersede",
            Self::Review => "review",
        }
    }
}

impl TodoStatus {
    fn legal_moves(self) -> &'static [&'static str] {
        match self {
            Self::Draft | Self::Review => &["accept", "supersede"],
            Self::Open => &[
                "claim",
                "release",
                "defer",
                "monitor",
                "complete",
                "supersede",
            ],
            Self::Deferred => &["accept", "defer", "supersede"],
            Self::Monitoring => &["release", "defer", "monitor", "complete", "supersede"],
            Self::Done | Self::Superseded => &[],
        }
    }
}

impl Board {
    /// The todo as `step` would leave it. `turn_id` is the turn that is making the move, if any.
    pub fn moved(
        &self,
        todo: &Todo,
        step: Move,
        actor: &Actor,
        turn_id: Option<&TurnId>,
    ) -> Result<Todo> {
        self.check_move(todo, &step, actor, turn_id)?;
        let before = todo;
        let mut todo = Todo {
            resume: None,
            deferred_by: None,
            handle: None,
            claim: None,
            ..todo.clone()
        };
        let protected_wait = before
            .resume
            .as_ref()
            .filter(|_| !self.may_loosen(actor, before.deferred_by.as_ref()));
        let ended =
            |successor: Option<TodoId>| Some(successor.as_deref().unwrap_or(NO_SUCCESSOR).into());
        todo.status = match step {
            Move::Accept
                if (before.status == TodoStatus::Draft && before.resume.is_some())
                    || self.is_deferred_in_review(before) =>
            {
                todo.resume.clone_from(&before.resume);
                TodoStatus::Deferred
            }
            Move::Accept => {
                todo.retry = None;
                TodoStatus::Open
            }
            Move::Release => TodoStatus::Open,
            Move::Claim { lease_seconds } => {
                todo.claim = Some(Claim {
                    agent_id: actor.name(),
                    expires_at: self.now.plus_seconds(lease_seconds),
                });
                TodoStatus::Open
            }
            Move::Defer(Resume::Jobs(_)) if protected_wait.is_some() => TodoStatus::Draft,
            Move::Defer(Resume::Jobs(jobs)) => {
                todo.handle = Some(ArtifactHandle::of_jobs(jobs));
                TodoStatus::Monitoring
            }
            Move::Defer(resume) => {
                self.check_no_cycle(&todo.todo_id, resume.todo())?;
                // Only a time replaces a time. A wait for a todo is added, and stays.
                let resume = match (&before.resume, resume) {
                    (Some(earlier), Resume::Todo(id)) if earlier.todo() != Some(&id) => {
                        todo.add_dependencies(&[id], actor.as_author().as_ref());
                        earlier.clone()
                    }
                    (_, Resume::AfterSeconds(seconds)) => {
                        Resume::At(self.now.plus_seconds(seconds))
                    }
                    (_, other) => other,
                };
                if let Some(id) = before
                    .resume
                    .as_ref()
                    .filter(|earlier| **earlier != resume)
                    .and_then(Resume::todo)
                {
                    todo.add_dependencies(std::slice::from_ref(id), before.deferred_by.as_ref());
                }
                let protected_wait =
                    protected_wait.filter(|wait| wait.todo().is_none() || **wait == resume);
                let cut_short = protected_wait.filter(|wait| !resume.lasts_as_long_as(wait));
                todo.deferred_by = if protected_wait.is_some() {
                    before.deferred_by.clone()
                } else {
                    actor.as_author()
                };
                todo.resume = Some(resume);
                match cut_short {
                    Some(wait) => {
                        todo.note = Some(format!(
                            "`{}` proposes not to wait until {wait}",
                            actor.name()
                        ));
                        TodoStatus::Draft
                    }
                    None => TodoStatus::Deferred,
                }
            }
            Move::Monitor(handle) => {
                todo.handle = Some(handle);
                TodoStatus::Monitoring
            }
            Move::Complete {
                evidence,
                successor,
            } => {
                (todo.evidence, todo.successor) = (evidence.or(todo.evidence), ended(successor));
                todo.claim = Some(Claim {
                    agent_id: actor.name(),
                    expires_at: self.now,
                });
                TodoStatus::Done
            }
            Move::Supersede { successor } => {
                todo.successor = ended(successor);
                TodoStatus::Superseded
            }
            Move::Review => TodoStatus::Review,
        };
        Ok(todo)
    }

    fn check_move(
        &self,
        todo: &Todo,
        step: &Move,
        actor: &Actor,
        turn_id: Option<&TurnId>,
    ) -> Result<()> {
        let id = &todo.todo_id;
        // An admitted turn may finish in a paused goal, and renew its lease behind a gate.
        let renews = matches!(step, Move::Claim { .. })
            && todo.claim.is_some()
            && self
                .turn_on(id)
                .is_some_and(|turn| turn.awaits_submission() && turn.agent_id == actor.name());
        if renews {
            self.status.check_not_closed(&self.goal_id)?;
        } else if turn_id.is_none() {
            self.status.check_active(&self.goal_id)?;
        }
        if let Some(gate) = self.blocking_gate(todo).filter(|_| !renews) {
            return Err(gate.refusal(id));
        }
        let legal = todo.status.legal_moves();
        if !legal.contains(&step.name()) && (todo.status, step) != (TodoStatus::Open, &Move::Review)
        {
            let hint = if legal.is_empty() {
                NO_MOVES.into()
            } else {
                format!("Legal moves: {}.", legal.join(", "))
            };
            return Err(Error::new(
                Code::IllegalTransition,
                format!(
                    "cannot {} {id}: it is {}",
                    step.name(),
                    name_of(&todo.status)
                ),
                hint,
            ));
        }
        if turn_id.is_none()
            && !renews
            && matches!(step, Move::Claim { .. } | Move::Complete { .. })
        {
            self.check_dependencies_have_ended(todo)?;
        }
        if *step == Move::Accept {
            actor.owner("todo accept")?;
        }
        // Otherwise an agent could bypass the owner by replacing a draft with a runnable copy.
        if matches!(step, Move::Supersede { successor: Some(_) })
            && todo.status == TodoStatus::Draft
        {
            actor.owner("todo supersede")?;
        }
        let is_bound_by_claims = *actor != Actor::Owner && turn_id.is_none();
        if let Some(claim) = todo
            .claim
            .as_ref()
            .filter(|claim| is_bound_by_claims && claim.agent_id != actor.name())
        {
            return Err(claim.refusal(id));
        }
        match self
            .turn_on(id)
            .filter(|turn| Some(&turn.turn_id) != turn_id)
        {
            // An agent that is its own executor renews its lease, or gives the turn up.
            Some(turn)
                if turn.awaits_submission()
                    && matches!(step, Move::Claim { .. } | Move::Release)
                    && (turn.agent_id == actor.name() || *step == Move::Release) =>
            {
                Ok(())
            }
            Some(turn) => Err(turn.refusal()),
            None => Ok(()),
        }
    }
}

impl fmt::Display for Resume {
    /// In words that follow "until".
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::At(at) => at.fmt(f),
            Self::AfterSeconds(seconds) => write!(f, "{seconds} s have passed"),
            Self::Todo(id) => write!(f, "{id} ends"),
            Self::Gate(id) => write!(f, "{id} is approved"),
            Self::Jobs(_) => f.write_str("a job ends"),
        }
    }
}

impl Resume {
    fn lasts_as_long_as(&self, other: &Self) -> bool {
        self == other || matches!((self, other), (Self::At(own), Self::At(other)) if own >= other)
    }
    /// The todo that it waits for, if any.
    pub fn todo(&self) -> Option<&TodoId> {
        match self {
            Self::Todo(id) => Some(id),
            _ => None,
        }
    }
}

impl Claim {
    /// The error for another agent that wants the claimed todo.
    pub fn refusal(&self, todo_id: &TodoId) -> Error {
        let message = format!(
            "{todo_id} is claimed by `{}` until {}",
            self.agent_id, self.expires_at
        );
        Error::new(
            Code::ClaimHeld,
            message,
            "Take another todo, or wait until the lease ends or is released.",
        )
    }
}
