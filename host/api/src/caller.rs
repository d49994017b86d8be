//! Who sends a request, and what a verb demands of them.

use loopx_kernel::actor::Actor;
use loopx_kernel::{Code, Error, Result};
use schemars::JsonSchema;
use serde::Serialize;

/// Who sends a request. It has no default, so that every front end must choose.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Caller {
    actor: Actor,
    has_shell: bool,
}

/// The least that a verb demands of its caller.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Authority {
    /// Nothing.
    Anyone,
    /// A shell, because the verb reads or writes any file that it is given.
    Shell,
    /// A shell, and not to be an agent.
    Person,
    /// To be a person who confirms the verb's terms as the owner.
    Owner,
}

impl Caller {
    /// A caller who can run any program as this user, and so may spell out commands and paths.
    pub fn with_shell(actor: Actor) -> Self {
        Self {
            actor,
            has_shell: true,
        }
    }

    /// A caller who has only loopx's verbs. They may name the registry's commands, and files
    /// inside `read_scope`.
    pub fn without_shell(actor: Actor) -> Self {
        Self {
            actor,
            has_shell: false,
        }
    }

    /// The owner, an operator or an agent.
    pub fn actor(&self) -> &Actor {
        &self.actor
    }

    /// Whether they may spell out commands and paths.
    pub fn has_shell(&self) -> bool {
        self.has_shell
    }

    /// Refuses a caller who could never run the verb. An operator passes for an owner's verb,
    /// because they can still confirm its terms.
    pub fn check(&self, verb: &str, needs: Authority) -> Result<()> {
        let needs_person = matches!(needs, Authority::Person | Authority::Owner);
        if needs_person && self.actor.agent_id().is_some() {
            return Err(self.actor.owner_only_error(verb));
        }
        if needs != Authority::Anyone && !self.has_shell {
            let message = format!("`{verb}` needs a shell");
            let hint = "Run it on the command line.";
            return Err(Error::new(Code::OutOfScope, message, hint));
        }
        Ok(())
    }
}
