//! The owner's decisions: the form that asks for one, and the request that carries it out.

use loopx_api::{AcceptTodo, ApproveGate, GrantSource, RejectGate, RevokeSource, StopJob};
use loopx_kernel::names::name_of;
use loopx_kernel::{Code, Error, Result};
use maud::{Markup, html};
use serde::{Deserialize, Serialize};

use crate::page_context::PageContext;

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    Approve,
    Reject,
    Accept,
    Stop,
    Grant,
    Revoke,
}

#[derive(Deserialize)]
pub struct Decision {
    act: Action,
    /// The gate, todo, job or address.
    id: String,
    /// The digest that confirms the decision on what the page showed.
    seen: String,
    #[serde(default)]
    note: String,
    #[serde(default)]
    source: String,
}

impl Decision {
    pub fn note(&self) -> Option<&str> {
        Some(self.note.trim()).filter(|note| !note.is_empty())
    }

    pub fn carry_out(&self, context: &PageContext<'_>) -> Result<()> {
        if !context.is_owner() {
            let hint = "The owner can start one that decides with `loopx serve --as-owner`.";
            return Err(Error::new(
                Code::OwnerOnly,
                "this dashboard is read-only",
                hint,
            ));
        }
        let (id, digest) = (self.id.as_str(), Some(self.seen.clone()));
        let (note, from) = (self.note().map(Into::into), self.source.clone());
        match self.act {
            Action::Approve => context
                .send(
                    ApproveGate {
                        gate_id: id.into(),
                        note,
                        goal_id: None,
                    },
                    digest,
                )
                .map(drop),
            Action::Reject => context
                .send(
                    RejectGate {
                        gate_id: id.into(),
                        note,
                        goal_id: None,
                    },
                    digest,
                )
                .map(drop),
            Action::Accept => context
                .send(
                    AcceptTodo {
                        todo_id: id.into(),
                        goal_id: None,
                    },
                    digest,
                )
                .map(drop),
            Action::Stop => context
                .send(
                    StopJob {
                        job_id: id.into(),
                        goal_id: None,
                    },
                    digest,
                )
                .map(drop),
            Action::Grant => context
                .send(
                    GrantSource {
                        from,
                        to: id.into(),
                    },
                    digest,
                )
                .map(drop),
            Action::Revoke => context
                .send(
                    RevokeSource {
                        from,
                        to: id.into(),
                    },
                    digest,
                )
                .map(drop),
        }
    }
}

/// The `controls` for deciding on the subject whose digest is `seen`; if read-only, the `command`
/// that would do it.
pub fn form(
    context: &PageContext<'_>,
    id: &str,
    seen: &str,
    command: &str,
    controls: Markup,
) -> Markup {
    html! {
        @if context.is_owner() {
            form method="post" action=(context.here()) autocomplete="off" {
                input type="hidden" name="id" value=(id);
                input type="hidden" name="seen" value=(seen);
                (controls)
            }
        } @else {
            p.quiet { "This dashboard is read-only. The owner can run " code { "loopx " (command) } }
        }
    }
}

pub fn button(act: Action, label: &str) -> Markup {
    let takes_away = matches!(act, Action::Reject | Action::Stop | Action::Revoke);
    html! { button.button.primary[!takes_away].danger[takes_away] name="act" value=(name_of(&act)) { (label) } }
}
