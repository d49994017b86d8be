//! What the registry lets each pack do, and the owner's verbs that change it.

use loopx_api::{
    DisablePack, DisabledPack, EnablePack, ExplainPack, Explanation, Input, ListPacks, PackList,
    PackSummary,
};
use loopx_kernel::names::not_found;
use loopx_kernel::pack::manifest::Manifest;
use loopx_kernel::registry::{Autonomy, PackEntry, Registry};
use loopx_kernel::safety::{self, clip};
use loopx_kernel::schema::Violation;
use loopx_kernel::{Code, Error, GoalId, Object, Result, policy};
use loopx_registry::RegistryFile;
use loopx_registry::yaml::{self, Edit, Step};
use serde_json::{Value, json};

use super::inspect::Inspector;
use crate::context::RequestContext;
use crate::registry::editor::RegistryEditor;
use crate::registry::source::RegistrySource;

/// The entry with what `pack enable` asks for. All else in it stays.
fn enabled(wanted: &EnablePack, entry: &PackEntry, manifest: &Manifest) -> Result<PackEntry> {
    let mut named = wanted.allow.iter().chain(&wanted.deny);
    if let Some(unknown) = named.find(|name| manifest.action(name).is_none()) {
        return Err(not_found(
            "action",
            unknown,
            manifest.actions.iter().map(|action| &action.name),
        ));
    }
    let autonomy = wanted.autonomy.unwrap_or(entry.autonomy);
    let mut entry = PackEntry {
        enabled: true,
        autonomy,
        ..entry.clone()
    };
    let permitted = manifest
        .actions
        .iter()
        .filter(|action| wanted.allow_all && action.autonomy() <= autonomy);
    let added = wanted
        .allow
        .iter()
        .chain(permitted.map(|action| &action.name));
    add_missing(&mut entry.allowed_actions, added);
    add_missing(&mut entry.providers, &wanted.providers);
    entry
        .allowed_actions
        .retain(|action| !wanted.deny.contains(action));
    let schema = manifest.settings.clone().unwrap_or_else(|| json!({}));
    for Input { key, value } in &wanted.set {
        yaml::assign(&mut entry.settings, &schema, key, value)?;
    }
    entry.check_against(manifest).map_err(|violation| {
        let code = if wanted.set.is_empty() {
            Code::RegistryInvalid
        } else {
            Code::InvalidArgument
        };
        let (
            name,
            Violation {
                pointer,
                message,
                hint,
            },
        ) = (&manifest.name, violation);
        let key = pointer.replace('/', ".");
        let message = format!("`{name}{key}` does not fit the pack's settings: {message}");
        let hint = format!("{hint} `loopx pack inspect {name}` lists the keys for --set.");
        Error::new(code, message, hint)
    })?;
    Ok(entry)
}

/// The entry with only what `pack enable` takes away.
fn narrowed_entry(wanted: &EnablePack, entry: &PackEntry) -> PackEntry {
    let mut entry = entry.clone();
    entry.autonomy = wanted
        .autonomy
        .map_or(entry.autonomy, |most| most.min(entry.autonomy));
    entry
        .allowed_actions
        .retain(|action| !wanted.deny.contains(action));
    entry
}

/// The goals on which the pack's project-wide entry has no effect.
fn goals_with_own_entry<'a>(
    registry: &'a Registry,
    pack: &'a str,
) -> impl Iterator<Item = &'a GoalId> {
    registry
        .goals
        .iter()
        .filter(move |goal| goal.domain_packs.contains_key(pack))
        .map(|goal| &goal.id)
}

fn add_missing<'a>(list: &mut Vec<String>, names: impl IntoIterator<Item = &'a String>) {
    for name in names {
        if !list.contains(name) {
            list.push(name.clone());
        }
    }
}

/// Lists, explains, enables and disables packs.
pub struct PackSettings<'a> {
    pub(crate) context: &'a RequestContext<'a>,
    pub(crate) registry: &'a RegistrySource<'a>,
    pub(crate) editor: &'a RegistryEditor<'a>,
    pub(crate) inspector: &'a Inspector<'a>,
}

handles!(PackSettings: ListPacks => list, ExplainPack => explain, EnablePack => enable,
    DisablePack => disable);

impl PackSettings<'_> {
    /// The goal named; or the only one; or none, for the project-wide entries.
    fn goal_in_view(&self, goal_id: Option<&GoalId>) -> Result<Option<GoalId>> {
        match (goal_id, self.registry.current()?.goals.as_slice()) {
            (Some(id), _) => Ok(Some(self.registry.current()?.goal(id)?.id.clone())),
            (None, [only]) => Ok(Some(only.id.clone())),
            (None, _) => Ok(None),
        }
    }

    /// When the project-wide entry is shown, says which goals it does not apply to.
    fn warn_of_own_entries(&self, registry: &Registry, pack: &str, goal_id: Option<&GoalId>) {
        let goals = goals_with_own_entry(registry, pack)
            .map(GoalId::as_str)
            .collect::<Vec<_>>()
            .join(", ");
        if goal_id.is_none() && !goals.is_empty() {
            self.context.warn(format!(
                "these goals have their own entry for {pack}; add --goal-id: {}",
                clip(&goals, 200)
            ));
        }
    }

    fn list(&self, request: ListPacks) -> Result<PackList> {
        let registry = self.registry.current()?;
        let goal_id = self.goal_in_view(request.goal_id.as_ref())?;
        let summary = |name: String| {
            let (pack, entry) = (
                self.registry.pack(&name),
                registry
                    .authority(&name, goal_id.as_ref())
                    .entry
                    .into_owned(),
            );
            self.warn_of_own_entries(&registry, &name, goal_id.as_ref());
            PackSummary {
                version: pack.as_ref().ok().map(|pack| pack.manifest.version.clone()),
                built_in: !registry.packs.contains_key(&name),
                enabled: entry.enabled,
                autonomy: entry.autonomy,
                error: pack.err().map(|error| error.message),
                name,
            }
        };
        Ok(PackList {
            packs: self
                .registry
                .pack_names()?
                .into_iter()
                .map(summary)
                .collect(),
        })
    }

    fn explain(&self, ExplainPack { name, goal_id }: ExplainPack) -> Result<Explanation> {
        let (pack, registry) = (self.registry.pack(&name)?, self.registry.current()?);
        let goal_id = self.goal_in_view(goal_id.as_ref())?;
        let authority = registry.authority(pack.name(), goal_id.as_ref());
        self.warn_of_own_entries(&registry, pack.name(), goal_id.as_ref());
        Ok(Explanation {
            pack: pack.name().into(),
            actions: policy::explain(&authority, &pack.manifest),
            enabled: authority.entry.enabled,
            autonomy: authority.entry.autonomy,
            providers: authority.entry.providers.clone(),
            registry_field: authority.field,
            setup: self
                .inspector
                .setup(&pack.manifest, &registry, goal_id.as_ref()),
            goal_id,
        })
    }

    fn enable(&self, request: EnablePack) -> Result<Explanation> {
        let (wanted, name, goal_id) = (&request, &request.name, request.goal_id.as_ref());
        let pack = self.registry.pack(name)?;
        for Input { key, value } in &wanted.set {
            let assignment = format!("{key}={value}");
            self.registry
                .credentials()
                .secrets
                .check("--set", &assignment)?;
            safety::check_no_credential("--set", &assignment)?;
        }
        let registry = self.registry.current()?;
        let goal_id = self.goal_in_view(goal_id)?;
        let (manifest, goal_id) = (&pack.manifest, goal_id.as_ref());
        let registry = self.registry.as_written().map(|file| {
            if goal_id.is_none_or(|id| file.goal(id).is_ok()) {
                file
            } else {
                registry
            }
        })?;
        let entry = enabled(
            wanted,
            &registry.authority(pack.name(), goal_id).entry,
            manifest,
        )?;
        if let Some(unknown) = wanted
            .providers
            .iter()
            .find(|name| !registry.providers.contains_key(*name))
        {
            return Err(not_found("provider", unknown, registry.providers.keys()));
        }
        if entry.autonomy == Autonomy::Delivery && goal_id.is_none() {
            let message = "`delivery` is only allowed on a goal";
            let hint = "Add --goal-id.";
            return Err(Error::new(Code::Usage, message, hint));
        }
        let place = goal_id.map_or("every goal without its own entry".into(), |id| {
            format!("goal {id}")
        });
        let mut terms = format!(
            "Enable pack {} for {place}, at autonomy {}.",
            pack.name(),
            entry.autonomy
        );
        for action in entry
            .allowed_actions
            .iter()
            .filter_map(|name| manifest.action(name))
        {
            terms += &format!("\n  {}: {}", action.name, action.powers().join("; "));
        }
        for Input { key, value } in &wanted.set {
            terms += &format!("\nSet {}.", clip(&format!("{key} to {value}"), 300));
        }
        let is_narrowed = |own: &&GoalId| {
            let entry = registry.authority(pack.name(), Some(own)).entry;
            goal_id.is_none() && narrowed_entry(wanted, &entry) != *entry
        };
        let narrowed = goals_with_own_entry(&registry, pack.name())
            .filter(is_narrowed)
            .map(GoalId::as_str)
            .collect::<Vec<_>>()
            .join(", ");
        let loss = format!(
            "the own entries of these goals are narrowed too, which voids their grants: {narrowed}"
        );
        if !narrowed.is_empty() {
            terms += &format!("\nAlso, {loss}.");
        }
        self.editor
            .edit(self.context.confirm(&terms)?, |registry| {
                let mut edits = entry_edits(self.editor, registry, pack.name(), goal_id, |it| {
                    enabled(wanted, it, manifest)
                })?;
                // A project-wide restriction also applies to each goal's own entry.
                for own in goals_with_own_entry(registry, pack.name()).filter(|_| goal_id.is_none())
                {
                    edits.extend(entry_edits(
                        self.editor,
                        registry,
                        pack.name(),
                        Some(own),
                        |it| Ok(narrowed_entry(wanted, it)),
                    )?);
                }
                Ok(edits)
            })?;
        if !narrowed.is_empty() {
            self.context.warn(loss);
        }
        self.explain(ExplainPack {
            name: name.clone(),
            goal_id: goal_id.cloned(),
        })
    }

    /// With no goal named, disables the pack everywhere. It works on a pack that does not load.
    fn disable(&self, request: DisablePack) -> Result<DisabledPack> {
        let (name, goal_id) = (request.name.replace('-', "_"), request.goal_id.as_ref());
        let known = self.registry.pack_names()?;
        if !known.contains(&name) {
            return Err(not_found("pack", &name, known));
        }
        let owner = self
            .context
            .confirm(&format!("Disable pack {name}. Its rows are kept."))?;
        self.editor.edit(owner, |registry| {
            if goal_id.is_some() {
                return entry_edits(self.editor, registry, &name, goal_id, |entry| {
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
        })?;
        Ok(DisabledPack {
            pack: name,
            enabled: false,
            goal_id: request.goal_id,
        })
    }
}

/// Splits a JSON pointer into steps. Every number in it is taken for a list index.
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
    editor: &RegistryEditor<'_>,
    registry: &RegistryFile,
    pack: &str,
    goal_id: Option<&GoalId>,
    change: impl FnOnce(&PackEntry) -> Result<PackEntry>,
) -> Result<Vec<Edit>> {
    let mut edits = Vec::new();
    let for_all = format!("/domain_packs/{pack}");
    let pointer = match goal_id {
        None => for_all.clone(),
        Some(id) => {
            registry.goal(id)?;
            let index = registry.goals.iter().position(|goal| goal.id == *id);
            if index.is_none() {
                edits = editor.edits_to_list(registry, id, json!({"id": id}))?;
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
    let new = change(&old)?;
    let (before, after) = (json!(old), json!(new));
    for key in ["enabled", "autonomy", "allowed_actions", "providers"]
        .into_iter()
        .filter(|key| *key == "enabled" || before[key] != after[key])
    {
        edits.push(Edit::Set(
            steps(&format!("{pointer}/{key}")),
            after[key].clone(),
        ));
    }
    setting_edits(&steps(&pointer), &old.settings, &new.settings, &mut edits);
    Ok(edits)
}

/// Sets only the values that differ, so that the comments around them stay.
fn setting_edits(path: &[Step], old: &Object, new: &Object, edits: &mut Vec<Edit>) {
    for (key, value) in new
        .iter()
        .filter(|(key, value)| old.get(*key) != Some(value))
    {
        let path = [path, &[key.as_str().into()]].concat();
        match (old.get(key).and_then(Value::as_object), value.as_object()) {
            (Some(old), Some(new)) if old.keys().all(|key| new.contains_key(key)) => {
                setting_edits(&path, old, new, edits);
            }
            _ => edits.push(Edit::Set(path, value.clone())),
        }
    }
}
