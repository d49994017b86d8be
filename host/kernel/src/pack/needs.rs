//! What a pack needs from its owner, and which of it a goal's registry entry lacks.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::manifest::Manifest;
use super::settings;
use crate::provider::{Operation, ProviderState, Readiness};
use crate::registry::{Authority, Registry, is_within};
use crate::safety::clip;
use crate::scope::Scope;
use crate::{Code, Error, GoalId};

/// The providers and files that a pack declares that it uses. Declaring them allows nothing.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Needs {
    pub providers: Vec<ProviderNeed>,
    pub paths: Vec<PathNeed>,
}

/// A provider that a pack calls.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ProviderNeed {
    /// The name that it must have in the registry. Without one, any provider will do.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    pub operations: Vec<Operation>,
    #[serde(default)]
    pub description: String,
    /// The pack's todos can run without it.
    #[serde(default)]
    pub optional: bool,
}

/// Project files that a pack reads.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct PathNeed {
    /// What `read_scope` must cover.
    pub glob: String,
    #[serde(default)]
    pub description: String,
    /// The pack's todos can run without them.
    #[serde(default)]
    pub optional: bool,
}

/// One need, and whether a goal meets it.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct NeedReport {
    /// In the host's words, such as "a provider that can poll".
    pub need: String,
    /// In the pack's words.
    pub description: String,
    pub optional: bool,
    /// What the owner can do to supply it. None if it is there.
    pub missing: Option<String>,
}

impl Needs {
    /// Whether it declares nothing.
    pub fn is_empty(&self) -> bool {
        self.providers.is_empty() && self.paths.is_empty()
    }
}

/// What a pack's needs are checked against.
pub struct Supply<'a> {
    pub registry: &'a Registry,
    /// None for the project-wide entry.
    pub goal_id: Option<&'a GoalId>,
    /// A provider that is not here counts as ready.
    pub readiness: &'a BTreeMap<String, Readiness>,
}

impl Supply<'_> {
    /// The pack's providers, paths and required settings.
    pub fn check(&self, manifest: &Manifest) -> Vec<NeedReport> {
        let authority = self.registry.authority(&manifest.name, self.goal_id);
        let providers = provider_needs(manifest).into_iter().map(|need| NeedReport {
            need: need.describe(),
            missing: self.missing_provider(&authority, &need),
            description: need.description,
            optional: need.optional,
        });
        let paths = manifest.needs.paths.iter().map(|need| NeedReport {
            need: format!("to read `{}`", clip(&need.glob, 200)),
            description: need.description.clone(),
            optional: need.optional,
            missing: self.missing_path(&need.glob),
        });
        let required = settings::describe(manifest, &authority.entry.settings)
            .into_iter()
            .filter(|setting| setting.required)
            .map(|setting| NeedReport {
                need: format!("the setting `{}`", setting.key),
                missing: setting
                    .value
                    .is_none()
                    .then(|| enable_with(&authority, &format!("--set {}=VALUE", setting.key))),
                description: setting.description,
                optional: false,
            });
        providers.chain(paths).chain(required).collect()
    }

    /// Refuses work for a pack that lacks something that is not optional.
    pub fn require(&self, manifest: &Manifest) -> crate::Result<()> {
        if manifest.needs.is_empty() {
            return Ok(());
        }
        let mut required = self.check(manifest).into_iter().filter(|it| !it.optional);
        match required.find_map(|report| Some((report.need, report.missing?))) {
            Some((need, hint)) => {
                let message = format!("pack `{}` needs {need}", manifest.name);
                Err(Error::new(Code::CapabilityNotReady, message, hint))
            }
            None => Ok(()),
        }
    }

    fn missing_provider(&self, authority: &Authority<'_>, need: &ProviderNeed) -> Option<String> {
        let able = self.registry.providers.iter().filter(|(name, entry)| {
            let offered = entry.offered();
            need.name.as_ref().is_none_or(|wanted| wanted == *name)
                && need.operations.iter().all(|it| offered.contains_key(it))
        });
        let (listed, unlisted): (Vec<_>, Vec<_>) = able
            .map(|(name, _)| name)
            .partition(|name| authority.entry.providers.contains(name));
        let obstacle = |name: &&String| {
            let known = self.readiness.get(*name)?;
            (known.state != ProviderState::Ready).then(|| known.refusal("provider", name).hint)
        };
        match (listed.is_empty(), unlisted.first()) {
            // One that is ready is enough.
            (false, _) => listed.iter().map(obstacle).min().flatten(),
            (true, Some(name)) => Some(enable_with(authority, &format!("--provider {name}"))),
            (true, None) => Some("The owner can declare one under `providers`.".into()),
        }
    }

    fn missing_path(&self, glob: &str) -> Option<String> {
        let covers = |scope: &[String]| {
            // A glob that stays in one folder is covered where its text, taken as a path, is.
            let is_flat = !glob.contains("**") && !glob.contains('{');
            is_within(glob, scope) || (is_flat && Scope::new(scope).is_ok_and(|it| it.covers(glob)))
        };
        let goals = self.registry.goals.iter();
        let mut goals = goals.filter(|goal| self.goal_id.is_none_or(|id| *id == goal.id));
        let field = match goals.find(|goal| !covers(&goal.read_scope)) {
            Some(goal) => format!("`goals[{}].read_scope`", goal.id),
            None if self.registry.goals.is_empty() => "a goal's `read_scope`".into(),
            None => return None,
        };
        Some(format!("The owner can add it to {field}."))
    }
}

fn enable_with(authority: &Authority<'_>, flag: &str) -> String {
    let goal = authority.goal_id.map(|id| format!(" --goal-id {id}"));
    format!(
        "The owner can run `loopx pack enable {}{} {flag}`.",
        authority.pack,
        goal.unwrap_or_default()
    )
}

/// The providers that the pack declares. If it declares none, those that its actions imply.
fn provider_needs(manifest: &Manifest) -> Vec<ProviderNeed> {
    if !manifest.needs.providers.is_empty() {
        return manifest.needs.providers.clone();
    }
    let calling = manifest
        .actions
        .iter()
        .filter(|it| !it.operations.is_empty());
    calling
        .map(|action| ProviderNeed {
            name: None,
            operations: action.operations.clone(),
            description: format!("For the action {}.", action.name),
            optional: true,
        })
        .collect()
}

impl ProviderNeed {
    fn describe(&self) -> String {
        let operations: Vec<_> = self.operations.iter().map(Operation::to_string).collect();
        let name = self.name.as_ref().map(|name| format!(" named `{name}`"));
        format!(
            "a provider{} that can {}",
            name.unwrap_or_default(),
            operations.join(", ")
        )
    }
}
