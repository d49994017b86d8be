//! The owner's decisions: the form that asks for one, and the use case that carries it out.

use loopx_control::Project;
use loopx_control::todos::TodoRef;
use loopx_kernel::actor::Actor;
use loopx_kernel::names::name_of;
use loopx_kernel::{Code, Error, Result};
use maud::{Markup, html};
use serde::{Deserialize, Serialize};

use super::visit::Visit;

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Act {
    Approve,
    Reject,
    Accept,
    Stop,
    Grant,
    Revoke,
}

#[derive(Deserialize)]
pub struct Decision {
    act: Act,
    /// The gate, todo, job or address.
    id: String,
    /// The subject's digest when the page was drawn.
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

    pub fn carry_out(&self, project: &mut Project) -> Result<()> {
        if project.actor() != Actor::Owner {
            let hint = "The owner can start one that decides with `loopx serve --as-owner`.";
            return Err(Error::new(
                Code::OwnerOnly,
                "this dashboard is read-only",
                hint,
            ));
        }
        project.seen = Some(self.seen.clone());
        let id = self.id.as_str();
        match self.act {
            Act::Approve => project.decide_gate(None, id, true, self.note()).map(drop),
            Act::Reject => project.decide_gate(None, id, false, self.note()).map(drop),
            Act::Accept => project
                .accept_todo(TodoRef {
                    todo_id: id,
                    goal_id: None,
                })
                .map(drop),
            Act::Stop => project.stop_job(None, id).map(drop),
            Act::Grant => project.grant_source(&self.source, id).map(drop),
            Act::Revoke => project.revoke_source(&self.source, id).map(drop),
        }
    }
}

/// The `controls` for deciding on the subject whose digest is `seen`; if read-only, the `command` that would do it.
pub fn form(visit: &Visit<'_>, id: &str, seen: &str, command: &str, controls: Markup) -> Markup {
    html! {
        @if visit.is_owner() {
            form method="post" action=(visit.here()) autocomplete="off" {
                input type="hidden" name="id" value=(id);
                input type="hidden" name="seen" value=(seen);
                (controls)
            }
        } @else {
            p.quiet { "This dashboard is read-only. The owner can run " code { "loopx " (command) } }
        }
    }
}

pub fn button(act: Act, label: &str) -> Markup {
    let takes_away = matches!(act, Act::Reject | Act::Stop | Act::Revoke);
    html! { button.button.primary[!takes_away].danger[takes_away] name="act" value=(name_of(&act)) { (label) } }
}
