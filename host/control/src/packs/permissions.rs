//! What the registry lets each pack do, and the owner's verbs that change it.

use loopx_kernel::names::not_found;
use loopx_kernel::pack::manifest::Manifest;
use loopx_kernel::policy::{self, ActionVerdict};
use loopx_kernel::registry::{Autonomy, PackEntry, Registry};
use loopx_kernel::safety::clip;
use loopx_kernel::{Code, Error, Result};
use loopx_registry::yaml::{Edit, Step};
use serde::Serialize;
use serde_json::json;

use crate::Project;
use crate::registry_file::RegistryFile;

#[derive(Clone, Debug, Serialize)]
pub struct PackSummary {
    pub name: String,
    pub version: Option<String>,
    pub built_in: bool,
    pub enabled: bool,
    pub autonomy: Autonomy,
    /// Why the pack does not load.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Explanation {
    pub pack: String,
    pub goal_id: Option<String>,
    /// The entry that decides.
    pub registry_field: String,
    pub enabled: bool,
    pub autonomy: Autonomy,
    pub providers: Vec<String>,
    pub actions: Vec<ActionVerdict>,
}

/// What `pack enable` changes. All else in the entry stays.
#[derive(Clone, Debug, Default)]
pub struct Enablement {
    pub autonomy: Option<Autonomy>,
    pub allow: Vec<String>,
    /// Every action that the autonomy is enough for.
    pub allow_all: bool,
    pub deny: Vec<String>,
    pub providers: Vec<String>,
}

impl Enablement {
    fn applied_to(&self, entry: &PackEntry, manifest: &Manifest) -> Result<PackEntry> {
        if let Some(unknown) = self
            .allow
            .iter()
            .chain(&self.deny)
            .find(|name| manifest.action(name).is_none())
        {
            return Err(not_found(
                "action",
                unknown,
                manifest.actions.iter().map(|action| &action.name),
            ));
        }
        let mut entry = PackEntry {
            enabled: true,
            autonomy: self.autonomy.unwrap_or(entry.autonomy),
            ..entry.clone()
        };
        let within_reach = manifest
            .actions
            .iter()
            .filter(|action| self.allow_all && action.autonomy() <= entry.autonomy);
        let added: Vec<&String> = self
            .allow
            .iter()
            .chain(within_reach.map(|action| &action.name))
            .collect();
        add_missing(&mut entry.allowed_actions, added);
        add_missing(&mut entry.providers, &self.providers);
        entry
            .allowed_actions
            .retain(|action| !self.deny.contains(action));
        Ok(entry)
    }

    /// Only what it takes away.
    fn narrowing(&self, entry: &PackEntry) -> PackEntry {
        let mut entry = entry.clone();
        entry.autonomy = self
            .autonomy
            .map_or(entry.autonomy, |most| most.min(entry.autonomy));
        entry
            .allowed_actions
            .retain(|action| !self.deny.contains(action));
        entry
    }
}

/// The goals on which the pack's project-wide entry has no effect.
fn goals_with_own_entry<'a>(
    registry: &'a Registry,
    pack: &'a str,
) -> impl Iterator<Item = &'a str> {
    registry
        .goals
        .iter()
        .filter(move |goal| goal.domain_packs.contains_key(pack))
        .map(|goal| goal.id.as_str())
}

fn add_missing<'a>(list: &mut Vec<String>, names: impl IntoIterator<Item = &'a String>) {
    for name in names {
        if !list.contains(name) {
            list.push(name.clone());
        }
    }
}

impl Project {
    /// The goal named; or the only one; or none, for the project-wide entries.
    fn goal_in_view(&self, goal_id: Option<&str>) -> Result<Option<String>> {
        match (goal_id, self.registry()?.goals.as_slice()) {
            (Some(id), _) => Ok(Some(self.registry()?.goal(id)?.id.clone())),
            (None, [only]) => Ok(Some(only.id.clone())),
            (None, _) => Ok(None),
        }
    }

    /// The project-wide entry must not pass for the whole truth.
    fn warn_of_own_entries(&self, registry: &Registry, pack: &str, goal_id: Option<&str>) {
        let goals = goals_with_own_entry(registry, pack)
            .collect::<Vec<_>>()
            .join(", ");
        if goal_id.is_none() && !goals.is_empty() {
            self.warn(format!(
                "these goals have their own entry for {pack}; add --goal-id: {}",
                clip(&goals, 200)
            ));
        }
    }

    pub fn list_packs(&self, goal_id: Option<&str>) -> Result<Vec<PackSummary>> {
        let (registry, goal_id) = (self.registry()?, self.goal_in_view(goal_id)?);
        let summary = |name: String| {
            let (pack, entry) = (
                self.pack(&name),
                registry
                    .authority(&name, goal_id.as_deref())
                    .entry
                    .into_owned(),
            );
            self.warn_of_own_entries(&registry, &name, goal_id.as_deref());
            PackSummary {
                version: pack.as_ref().ok().map(|pack| pack.manifest.version.clone()),
                built_in: !registry.packs.contains_key(&name),
                enabled: entry.enabled,
                autonomy: entry.autonomy,
                error: pack.err().map(|error| error.message),
                name,
            }
        };
        Ok(self.pack_names()?.into_iter().map(summary).collect())
    }

    pub fn explain_pack(&self, name: &str, goal_id: Option<&str>) -> Result<Explanation> {
        let (pack, registry, goal_id) = (
            self.pack(name)?,
            self.registry()?,
            self.goal_in_view(goal_id)?,
        );
        let authority = registry.authority(pack.name(), goal_id.as_deref());
        self.warn_of_own_entries(&registry, pack.name(), goal_id.as_deref());
        Ok(Explanation {
            pack: pack.name().into(),
            actions: policy::explain(&authority, &pack.manifest),
            enabled: authority.entry.enabled,
            autonomy: authority.entry.autonomy,
            providers: authority.entry.providers.clone(),
            registry_field: authority.field,
            goal_id,
        })
    }

    pub fn enable_pack(
        &self,
        name: &str,
        goal_id: Option<&str>,
        wanted: &Enablement,
    ) -> Result<Explanation> {
        let (pack, registry, goal_id) = (
            self.pack(name)?,
            self.registry()?,
            self.goal_in_view(goal_id)?,
        );
        let (manifest, goal_id) = (&pack.manifest, goal_id.as_deref());
        let entry = wanted.applied_to(&registry.authority(pack.name(), goal_id).entry, manifest)?;
        if let Some(unknown) = wanted
            .providers
            .iter()
            .find(|name| !registry.providers.contains_key(*name))
        {
            return Err(not_found("provider", unknown, registry.providers.keys()));
        }
        if entry.autonomy == Autonomy::Delivery && goal_id.is_none() {
            return Err(Error::new(
                Code::Usage,
                "`delivery` is only allowed on a goal",
                "Add --goal-id.",
            ));
        }
        let place = goal_id.map_or("every goal without its own entry".into(), |id| {
            format!("goal {id}")
        });
        let mut what = format!(
            "Enable pack {} for {place}, at autonomy {}.",
            pack.name(),
            entry.autonomy
        );
        for action in entry
            .allowed_actions
            .iter()
            .filter_map(|name| manifest.action(name))
        {
            what += &format!("\n  {}: {}", action.name, action.powers().join("; "));
        }
        let loses = |own: &&str| {
            let entry = registry.authority(pack.name(), Some(own)).entry;
            goal_id.is_none() && wanted.narrowing(&entry) != *entry
        };
        let narrowed = goals_with_own_entry(&registry, pack.name())
            .filter(loses)
            .collect::<Vec<_>>()
            .join(", ");
        let loss = format!(
            "the own entries of these goals are narrowed too, which voids their grants: {narrowed}"
        );
        if !narrowed.is_empty() {
            what += &format!("\nAlso, {loss}.");
        }
        self.edit_registry(self.owner("pack enable", &what)?, |registry| {
            let mut edits = entry_edits(self, registry, pack.name(), goal_id, |it| {
                wanted.applied_to(it, manifest)
            })?;
            // What is taken away from all goals is taken away from each.
            for own in goals_with_own_entry(registry, pack.name()).filter(|_| goal_id.is_none()) {
                edits.extend(entry_edits(self, registry, pack.name(), Some(own), |it| {
                    Ok(wanted.narrowing(it))
                })?);
            }
            Ok(edits)
        })?;
        if !narrowed.is_empty() {
            self.warn(loss);
        }
        self.explain_pack(name, goal_id)
    }

    /// With no goal named, disables the pack everywhere. It works on a pack that does not load.
    pub fn disable_pack(&self, name: &str, goal_id: Option<&str>) -> Result<()> {
        let (name, known) = (name.replace('-', "_"), self.pack_names()?);
        if !known.contains(&name) {
            return Err(not_found("pack", &name, known));
        }
        let owner = self.owner(
            "pack disable",
            &format!("Disable pack {name}. Its rows are kept."),
        )?;
        self.edit_registry(owner, |registry| {
            if goal_id.is_some() {
                return entry_edits(self, registry, &name, goal_id, |entry| {
                    Ok(PackEntry {
                        enabled: false,
                        ..entry.clone()
                    })
                });
            }
            let enabled = registry
                .pack_entries()
                .filter(|(pack, entry, _)| *pack == name && entry.enabled);
            Ok(enabled
                .map(|(.., pointer)| Edit::Set(steps(&format!("{pointer}/enabled")), false.into()))
                .collect())
        })
    }
}

/// For pointers whose only numbers are positions in `goals`.
pub(crate) fn steps(pointer: &str) -> Vec<Step> {
    pointer
        .split('/')
        .skip(1)
        .map(|part| {
            part.parse::<usize>()
                .map_or_else(|_| part.into(), Step::from)
        })
        .collect()
}

fn entry_edits(
    project: &Project,
    registry: &RegistryFile,
    pack: &str,
    goal_id: Option<&str>,
    change: impl FnOnce(&PackEntry) -> Result<PackEntry>,
) -> Result<Vec<Edit>> {
    let mut edits = Vec::new();
    let for_all = format!("/domain_packs/{pack}");
    let pointer = match goal_id {
        None => for_all.clone(),
        Some(id) => {
            registry.goal(id)?;
            let index = registry.goals.iter().position(|goal| goal.id == id);
            if index.is_none() {
                edits = project.edits_to_list(registry, id, json!({"id": id}))?;
            }
            format!("/goals/{}{for_all}", index.unwrap_or(0))
        }
    };
    // A goal's entry replaces the project-wide one whole, so a new one starts as its copy.
    if let (None, Some(inherited)) = (
        registry.written(&pointer),
        registry.written(&for_all).filter(|entry| entry.is_object()),
    ) {
        edits.push(Edit::Set(steps(&pointer), inherited.clone()));
    }
    let old = registry.authority(pack, goal_id).entry;
    let (before, after) = (json!(old), json!(change(&old)?));
    for key in ["enabled", "autonomy", "allowed_actions", "providers"]
        .into_iter()
        .filter(|key| *key == "enabled" || before[key] != after[key])
    {
        edits.push(Edit::Set(
            steps(&format!("{pointer}/{key}")),
            after[key].clone(),
        ));
    }
    Ok(edits)
}
