//! The registry: the owner's configuration. Anything that it does not enable is off.

mod accepted;
mod check;
mod public_key;
#[cfg(test)]
mod tests;
mod widening;

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;

pub use public_key::PublicKey;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
pub(crate) use widening::is_within;
pub use widening::{Manifests, Widening, widenings};

use crate::names::{check_id, name_of, suggestion};
use crate::notification::Notify;
use crate::pack::context::Contract;
use crate::pack::limits::{Limit, Limits};
use crate::provider::{Credential, ProviderEntry};
use crate::quota::Quota;
use crate::{AgentId, Code, Error, GoalId, Object, Result, digest};

/// The owner's configuration of a project: its goals, packs, providers and commands.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Registry {
    /// Pack entries that apply to every goal.
    pub domain_packs: BTreeMap<String, PackEntry>,
    /// With none listed, any well-formed goal id is accepted.
    pub goals: Vec<Goal>,
    /// Third-party packs, as `loopx pack add` pins them.
    pub packs: BTreeMap<String, Pin>,
    /// If given, a third-party pack is added or synced only if one of these keys has signed it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub trusted_keys: Option<Vec<PublicKey>>,
    pub providers: BTreeMap<String, ProviderEntry>,
    /// Named agent commands.
    pub executors: BTreeMap<String, CommandEntry>,
    /// Named validation commands.
    pub validators: BTreeMap<String, CommandEntry>,
}

/// A goal: its objective, and what agents and packs may do for it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Goal {
    pub id: GoalId,
    #[serde(default)]
    pub objective: String,
    /// If listed, only these agents may act on the goal.
    #[serde(default)]
    pub agents: Vec<AgentId>,
    /// Globs of the project files that packs, and agents over MCP, may read.
    #[serde(default)]
    pub read_scope: Vec<String>,
    /// Globs of the project files that a turn may change.
    #[serde(default)]
    pub write_scope: Vec<String>,
    /// With none, turns are counted but not limited.
    pub quota: Option<Quota>,
    /// Unless this is `none`, commands run in a workspace, and only validated work is applied.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub isolation: Option<Isolation>,
    /// The executor that works on its todos, unless a todo or a command line names another.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub executor: Option<String>,
    /// Where a worker tells the owner what waits for them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub notify: Option<Notify>,
    /// Makes a git commit of each change set that is applied.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub commit: bool,
    /// An entry here replaces the project-wide entry whole.
    #[serde(default)]
    pub domain_packs: BTreeMap<String, PackEntry>,
}

/// How a goal's executors are kept from the project.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Isolation {
    /// They run in the project's own folder, as the user.
    None,
}

/// `domain_pack_contract_v0`. Other keys are the pack's own settings.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct PackEntry {
    pub enabled: bool,
    pub autonomy: Autonomy,
    pub allowed_actions: Vec<String>,
    /// For provider calls: a ready provider must offer each.
    pub capability_requirements: Vec<String>,
    /// The providers that the pack may call.
    pub providers: Vec<String>,
    pub limits: Limits,
    #[serde(flatten)]
    pub settings: Object,
}

/// How much a pack may do without the owner.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum Autonomy {
    /// The pack may only suggest.
    #[default]
    SuggestOnly,
    /// It may also write conclusions, ask the owner, and read through providers.
    Advisory,
    /// It may also write through providers, under a grant. Only on a goal.
    Delivery,
}

/// A third-party pack, pinned to the SHA-256 of its component.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Pin {
    /// The path, URL or `oci://` address that the component came from. An address ends in the
    /// digest of its manifest, so it names the same bytes after its tag has moved.
    pub source: String,
    pub sha256: String,
}

/// An executor or a validator: a named command that the owner can install and enable.
// Installs hold a digest of this, so a key that is not set must serialise to nothing.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct CommandEntry {
    /// The program and its arguments, run in the project's root without a shell.
    pub command: Vec<String>,
    /// 3,600 unless given.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timeout_seconds: Option<u64>,
    /// For stdout and stderr together; 16 unless given.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_output_mib: Option<u64>,
    /// Named capabilities that it offers to todos that require them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub capabilities: Vec<String>,
    /// A secret that must exist for it to be ready. The program reads it for itself.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub credential: Option<Credential>,
    /// Changes what it can reach from its workspace.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sandbox: Option<SandboxEntry>,
    /// How an executor is told of its turn. Unless given, `claude`, `codex` and `gemini` get a
    /// prompt, and any other program JSON.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub input: Option<InputFormat>,
}

/// What an executor gets on stdin.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum InputFormat {
    /// `turn_input_v0`. Exit status 0 is a claim of completion.
    Json,
    /// Text for a language model, which must print its result.
    Prompt,
}

/// What a command can reach of the machine, beyond the defaults.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct SandboxEntry {
    /// Paths outside the project that it may write to: absolute, or starting with `~/`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub writable: Vec<String>,
    /// Paths that it cannot read: absolute, starting with `~/`, or relative to the project.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub hidden: Vec<String>,
    /// With `false`, it has no network but its own loopback.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub network: Option<bool>,
}

impl SandboxEntry {
    /// Whether it takes something away, which only namespaces can enforce.
    pub fn restricts(&self) -> bool {
        !self.hidden.is_empty() || self.network == Some(false)
    }
}

/// The registry entry that governs one pack in one goal.
#[derive(Clone, Debug)]
pub struct Authority<'a> {
    pub pack: &'a str,
    pub entry: Cow<'a, PackEntry>,
    /// The entry's path in the registry, for errors. The entry itself may be absent.
    pub field: String,
    /// The goal that `pack enable` should name.
    pub goal_id: Option<&'a GoalId>,
    pin: Option<&'a Pin>,
}

impl Registry {
    /// Whether the agent may see this goal in listings that span goals.
    pub fn is_visible_to(&self, goal_id: &GoalId, agent_id: Option<&AgentId>) -> bool {
        self.listed_goal(goal_id)
            .is_none_or(|goal| goal.check_agent(agent_id).is_ok())
    }

    /// The goal with this id, if the registry lists it.
    pub fn listed_goal(&self, id: &GoalId) -> Option<&Goal> {
        self.goals.iter().find(|goal| goal.id == *id)
    }

    /// The goal with this id. If the registry lists no goals, any valid id gets a default one.
    pub fn goal(&self, id: &GoalId) -> Result<Cow<'_, Goal>> {
        self.goal_for(id, None)
    }

    /// Like `goal`, but its error suggests only goals that this agent may see.
    pub fn goal_for(&self, id: &GoalId, agent_id: Option<&AgentId>) -> Result<Cow<'_, Goal>> {
        check_id("goal id", id)?;
        match self.listed_goal(id) {
            Some(goal) => Ok(Cow::Borrowed(goal)),
            None if self.goals.is_empty() => Ok(Cow::Owned(Goal {
                id: id.clone(),
                ..Goal::default()
            })),
            None => {
                let visible = self
                    .goals
                    .iter()
                    .filter(|goal| goal.check_agent(agent_id).is_ok());
                let near = suggestion(id, visible.map(|goal| &goal.id));
                let hint = format!(
                    "{near} The owner can add it with `loopx goal add --goal-id {id} --objective \
                     ...`."
                );
                let message = format!("the registry's `goals` do not list `{id}`");
                Err(Error::new(Code::UnknownGoal, message, hint).with("registry_field", "goals"))
            }
        }
    }

    /// The entry that governs a pack: the goal's, else the project's, else a disabled one.
    pub fn authority<'a>(&'a self, pack: &'a str, goal_id: Option<&GoalId>) -> Authority<'a> {
        let goal = goal_id.and_then(|id| self.listed_goal(id));
        let on_goal = goal.and_then(|goal| goal.domain_packs.get(pack));
        let for_all = self.domain_packs.get(pack);
        let field = match goal {
            Some(goal) if on_goal.is_some() || for_all.is_none() => {
                format!("goals[{}].domain_packs.{pack}", goal.id)
            }
            _ => format!("domain_packs.{pack}"),
        };
        let entry = on_goal.or(for_all).map_or_else(Cow::default, Cow::Borrowed);
        Authority {
            pack,
            entry,
            field,
            goal_id: goal.map(|goal| &goal.id),
            pin: self.packs.get(pack),
        }
    }

    /// Every pack entry, with its pack and its JSON pointer.
    pub fn pack_entries(&self) -> impl Iterator<Item = (&str, &PackEntry, String)> {
        let on_goals = self
            .goals
            .iter()
            .enumerate()
            .map(|(index, goal)| (format!("/goals/{index}"), &goal.domain_packs));
        std::iter::once((String::new(), &self.domain_packs))
            .chain(on_goals)
            .flat_map(|(parent, entries)| {
                entries.iter().map(move |(pack, entry)| {
                    (
                        pack.as_str(),
                        entry,
                        format!("{parent}/domain_packs/{pack}"),
                    )
                })
            })
    }

    /// The limits for reading and compiling a component: the most generous of the pack's entries.
    /// With no `pack`, as before its name is known, those of every entry count.
    pub fn loading_limits(&self, pack: Option<&str>) -> Limits {
        let entries = self
            .pack_entries()
            .filter(|(name, ..)| pack.is_none_or(|pack| pack == *name));
        let most = entries
            .map(|(_, entry, _)| entry.limits)
            .reduce(Limits::max)
            .unwrap_or_default();
        let default = Limits::default();
        Limits {
            component_mib: most.component_mib.max(default.component_mib),
            compile_seconds: most.compile_seconds,
            compile_mib: most.compile_mib,
            ..default
        }
    }

    /// The names of the providers, executors and validators.
    pub fn runnable_names(&self) -> impl Iterator<Item = &str> {
        let commands = self.executors.keys().chain(self.validators.keys());
        self.providers.keys().chain(commands).map(String::as_str)
    }

    /// The credentials of all providers, executors and validators.
    pub fn credentials(&self) -> impl Iterator<Item = &Credential> {
        let commands = self.executors.values().chain(self.validators.values());
        let of_providers = self.providers.values().flat_map(|entry| &entry.credential);
        of_providers.chain(commands.flat_map(|entry| &entry.credential))
    }

    /// The digest of a provider's entry, if there is one.
    pub fn provider_digest(&self, name: &str) -> Option<String> {
        self.providers.get(name).map(digest::of_json)
    }
}

impl Authority<'_> {
    /// A digest of the entry and the pinned component. Changing either voids the pack's grants.
    pub fn digest(&self) -> String {
        digest::of_json(&(&self.entry, self.pin.map(|pin| &pin.sha256)))
    }

    /// Rewrites the hint of a limit error to name this entry, which may be a goal's own.
    pub fn qualify_limit_hint(&self, error: Error) -> Error {
        let project_wide = format!("`domain_packs.{}.limits.", self.pack);
        Error {
            hint: error
                .hint
                .replace(&project_wide, &format!("`{}.limits.", self.field)),
            ..error
        }
    }

    /// The error for passing one of this entry's limits.
    pub fn overrun(&self, limit: Limit) -> Error {
        let error = self.qualify_limit_hint(self.entry.limits.overrun(self.pack, limit));
        error.with("registry_field", format!("{}.limits", self.field))
    }

    /// The part of the entry that the pack is shown.
    pub fn contract(&self) -> Contract {
        Contract {
            enabled: self.entry.enabled,
            autonomy: self.entry.autonomy,
            allowed_actions: self.entry.allowed_actions.clone(),
            capability_requirements: self.entry.capability_requirements.clone(),
        }
    }
}

impl Goal {
    /// Fails if the goal lists agents and this one is not among them. `operator` always passes,
    /// because the operator's executors and validations call under that name.
    pub fn check_agent(&self, agent_id: Option<&AgentId>) -> Result<()> {
        match agent_id.filter(|id| id.as_str() != crate::actor::OPERATOR) {
            Some(id)
                if !self.agents.is_empty() && !self.agents.iter().any(|listed| listed == id) =>
            {
                Err(Error::new(
                    Code::UnknownAgent,
                    format!("goal `{}` does not list agent `{id}`", self.id),
                    format!(
                        "{} The owner can add it to `goals[{}].agents`.",
                        suggestion(id, &self.agents),
                        self.id
                    ),
                ))
            }
            _ => Ok(()),
        }
    }
}

impl fmt::Display for Autonomy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&name_of(self))
    }
}
