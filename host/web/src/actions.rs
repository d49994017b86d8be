//! The owner's decisions: the form that asks for one, and the request that carries it out.

use loopx_api::{
    AcceptTodos, ApproveGate, GrantSource, RejectGate, RevokeSource, StopJob, TodoSelection,
};
use loopx_control::Served;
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
            let message = "this dashboard is read-only";
            return Err(Error::new(Code::OwnerOnly, message, hint));
        }
        let (id, goal_id) = (self.id.as_str(), None);
        let (note, from, to) = (self.note().map(Into::into), self.source.clone(), id.into());
        let (gate_id, todo_id, job_id) = (id.into(), id.into(), id.into());
        match self.act {
            Action::Approve => {
                let request = ApproveGate {
                    gate_id,
                    note,
                    goal_id,
                };
                self.send(context, request)
            }
            Action::Reject => {
                let request = RejectGate {
                    gate_id,
                    note,
                    goal_id,
                };
                self.send(context, request)
            }
            Action::Accept => self.send(
                context,
                AcceptTodos {
                    selection: TodoSelection {
                        todo_id: vec![todo_id],
                        ..TodoSelection::default()
                    },
                },
            ),
            Action::Stop => self.send(context, StopJob { job_id, goal_id }),
            Action::Grant => self.send(context, GrantSource { from, to }),
            Action::Revoke => self.send(context, RevokeSource { from, to }),
        }
    }

    fn send(&self, context: &PageContext<'_>, request: impl Served) -> Result<()> {
        context.send(request, Some(self.seen.clone())).map(drop)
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
            p.quiet {
                "This dashboard is read-only. The owner can run " code { "loopx " (command) }
            }
        }
    }
}

pub fn button(act: Action, label: &str) -> Markup {
    let is_destructive = matches!(act, Action::Reject | Action::Stop | Action::Revoke);
    html! {
        button.button.primary[!is_destructive].danger[is_destructive] name="act"
            value=(name_of(&act)) {
            (label)
        }
    }
}
