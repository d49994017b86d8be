//! The registry as a file: reading it, editing it, and journaling its changes.

use std::fs::File;
use std::io::{ErrorKind, Read};
use std::ops::Deref;
use std::rc::Rc;

use loopx_kernel::actor::Owner;
use loopx_kernel::registry::Registry;
use loopx_kernel::schema::{self, Violation};
use loopx_kernel::{Code, Error, Object, Result, digest, safety};
use loopx_store::Tx;
use loopx_store::files::{self, Durability};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::yaml::{self, Document, Edit, YamlError};
use crate::{Entry, Project};

const MAX_BYTES: u64 = 1 << 20;
const SEEN_NOTE: &str = "registry";
const TEMPLATE: &str = "\
# What the owner has decided for this project. Commit this file.
# Absent means off; `loopx schema registry` describes every key.
goals: []
";

/// A registry that passed every check.
pub struct RegistryFile {
    registry: Registry,
    /// None when there is no file, which means that everything is off.
    bytes: Option<Vec<u8>>,
    /// As written, with aliases expanded.
    written: Value,
}

impl Deref for RegistryFile {
    type Target = Registry;

    fn deref(&self) -> &Registry {
        &self.registry
    }
}

impl RegistryFile {
    pub fn exists(&self) -> bool {
        self.bytes.is_some()
    }

    pub fn bytes(&self) -> &[u8] {
        self.bytes.as_deref().unwrap_or_default()
    }

    pub fn digest(&self) -> String {
        digest::of_bytes(self.bytes())
    }

    /// Whether the file has something at this JSON pointer.
    pub(crate) fn written(&self, pointer: &str) -> Option<&Value> {
        self.written.pointer(pointer)
    }
}

impl Project {
    /// The registry as last read.
    pub fn registry(&self) -> Result<Rc<RegistryFile>> {
        let loaded = self.registry.borrow().clone();
        loaded.map_or_else(|| self.reload_registry(), Ok)
    }

    /// The registry as it is now.
    pub fn reload_registry(&self) -> Result<Rc<RegistryFile>> {
        let bytes = self.read_registry()?;
        let loaded = self.registry.borrow().clone();
        let current = match loaded.filter(|loaded| loaded.bytes == bytes) {
            Some(unchanged) => unchanged,
            None => Rc::new(self.parse_registry(bytes)?),
        };
        self.registry.replace(Some(current.clone()));
        Ok(current)
    }

    /// Goes on as if there were no registry, for calls that need none.
    pub(crate) fn ignore_registry(&self) -> Result<()> {
        self.registry.replace(Some(Rc::new(self.parse_registry(None)?)));
        Ok(())
    }

    pub(crate) fn read_registry(&self) -> Result<Option<Vec<u8>>> {
        loopx_store::restore::settle(&self.location.folder())?;
        let path = &self.location.registry;
        let mut bytes = Vec::new();
        match File::open(path).and_then(|file| file.take(MAX_BYTES + 1).read_to_end(&mut bytes)) {
            Ok(length) if length as u64 > MAX_BYTES => {
                Err(self.invalid(1, "the file is larger than 1 MiB", "Split the project."))
            }
            Ok(_) => Ok(Some(bytes)),
            Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(None),
            Err(cause) => Err(Error::io("read", path, &cause)),
        }
    }

    fn invalid(&self, line: usize, message: &str, hint: &str) -> Error {
        let file = self.location.show(&self.location.registry);
        Error::new(Code::RegistryInvalid, format!("{file} line {line}: {message}"), hint)
            .with("file", file)
            .with("line", line)
    }

    fn unreadable(&self, fault: &YamlError) -> Error {
        self.invalid(fault.line, &fault.message, &fault.hint)
    }

    pub(crate) fn parse_registry(&self, bytes: Option<Vec<u8>>) -> Result<RegistryFile> {
        let text = yaml::decode(bytes.as_deref().unwrap_or_default()).map_err(|fault| self.unreadable(&fault))?;
        let mut document = yaml::parse(&text).map_err(|fault| self.unreadable(&fault))?;
        match self.interpret(&mut document) {
            Ok(registry) => Ok(RegistryFile { registry, bytes, written: document.value }),
            Err(violation) => {
                Err(self.invalid(document.line_of(&violation.pointer), &violation.message, &violation.hint))
            }
        }
    }

    fn interpret(&self, document: &mut Document) -> Result<Registry, Violation> {
        let mut registry = typed(document)?;
        registry.check(&self.host.built_in.iter().map(|pack| pack.name).collect::<Vec<_>>())?;
        let entries: Vec<(String, String)> =
            registry.pack_entries().map(|(pack, _, pointer)| (pack.into(), pointer)).collect();
        for (name, pointer) in entries {
            // A pack that does not load fails only its own commands.
            let Ok(pack) = self.pack_in(&registry, &name) else { continue };
            let check = |registry: &Registry| {
                let entry = registry.pack_entries().find(|(.., at)| *at == pointer);
                entry.map_or(Ok(()), |(_, entry, _)| {
                    entry.check_against(&pack.manifest).map_err(|violation| violation.under(&pointer))
                })
            };
            if check(&registry).is_err() {
                pack.manifest.settings.iter().for_each(|settings| document.coerce(&pointer, settings));
                registry = typed(document)?;
                check(&registry)?;
            }
        }
        Ok(registry)
    }

    /// Creates the registry if there is none, and says whether it did.
    pub fn init(&self) -> Result<bool> {
        self.durable_store()?.write(|_| {
            let created = self.read_registry()?.is_none();
            if created {
                files::replace(&self.location.registry, TEMPLATE.as_bytes(), Durability::Synced)?;
            }
            Ok(created)
        })
    }

    /// Applies the edits that `plan` makes for the registry as it is then. The store's write lock
    /// orders racing edits, and keeps a pack's commit from slipping past one.
    pub(crate) fn edit_registry(&self, by: Owner, plan: impl FnOnce(&RegistryFile) -> Result<Vec<Edit>>) -> Result<()> {
        self.mend_registry(by, || plan(&*self.reload_registry()?))
    }

    /// The registry with only its shape checked, for the verbs that can make it valid.
    pub(crate) fn unchecked_registry(&self) -> Result<(Registry, Document)> {
        let mut document = yaml::parse(&self.registry_text()?).map_err(|fault| self.unreadable(&fault))?;
        match typed(&mut document) {
            Ok(registry) => Ok((registry, document)),
            Err(fault) => Err(self.invalid(document.line_of(&fault.pointer), &fault.message, &fault.hint)),
        }
    }

    fn registry_text(&self) -> Result<String> {
        let Some(bytes) = self.read_registry()? else { return Ok(TEMPLATE.into()) };
        yaml::decode(&bytes).map_err(|fault| self.unreadable(&fault))
    }

    /// Like `edit_registry`, for a registry that need only be valid afterwards.
    pub(crate) fn mend_registry(&self, _: Owner, plan: impl FnOnce() -> Result<Vec<Edit>>) -> Result<()> {
        self.durable_store()?.write(|tx| {
            if self.reload_registry().is_ok() {
                self.journal_registry(tx)?;
            }
            let edited = yaml::edit(&self.registry_text()?, &plan()?).map_err(|fault| self.unreadable(&fault))?;
            let new = Rc::new(self.parse_registry(Some(edited.into_bytes()))?);
            self.registry.replace(Some(new.clone()));
            self.journal_change(tx, "owner")?;
            let path = &self.location.registry;
            files::replace(&path.canonicalize().unwrap_or_else(|_| path.clone()), new.bytes(), Durability::Synced)
        })
    }

    /// Journals a change that was made by hand, if there is one.
    pub fn notice_registry(&self) -> Result<()> {
        let registry = self.registry()?;
        if registry.exists() && self.store()?.note(SEEN_NOTE)? != Some(registry.digest()) {
            self.write(|_| Ok(()))?;
        }
        Ok(())
    }

    pub(crate) fn journal_registry(&self, tx: &Tx<'_>) -> Result<()> {
        self.journal_change(tx, "file")
    }

    fn journal_change(&self, tx: &Tx<'_>, actor: &str) -> Result<()> {
        let (new, seen) = (self.registry()?, tx.note(SEEN_NOTE)?);
        if seen == Some(new.digest()) {
            return Ok(());
        }
        let earlier =
            |digest: String| typed(&mut yaml::parse(&yaml::decode(&self.local().kept(&digest).ok()?).ok()?).ok()?).ok();
        let (before, after) = (settings(&seen.and_then(earlier).unwrap_or_default()), settings(&new));
        let fields = after.keys().chain(before.keys().filter(|field| !after.contains_key(*field)));
        let changed = fields.filter(|field| before.get(*field) != after.get(*field));
        let changes: Object =
            changed.map(|field| (field.clone(), json!({"from": before.get(field), "to": after.get(field)}))).collect();
        tx.set_note(SEEN_NOTE, &self.local().keep(new.bytes())?)?;
        if !changes.is_empty() {
            let words: Vec<String> =
                changes.iter().map(|(field, change)| format!("{field} = {}", change["to"])).collect();
            let entry = self.entry(None, "authority", safety::clip(&words.join("; "), 400));
            tx.log(&Entry { actor: actor.into(), detail: changes.into(), ..entry })?;
        }
        Ok(())
    }
}

/// The schema is only needed to forgive, or to explain, a file that serde refuses.
pub(crate) fn typed(document: &mut Document) -> Result<Registry, Violation> {
    if document.value.is_null() {
        return Ok(Registry::default());
    }
    if let Some(registry) = Registry::deserialize(&document.value).ok().filter(|_| document.value.is_object()) {
        return Ok(registry);
    }
    let schema = schemars::schema_for!(Registry).to_value();
    document.coerce("", &schema);
    schema::validate(&schema, &document.value)?;
    Registry::deserialize(&document.value)
        .map_err(|cause| Violation::new("", cause.to_string(), "`loopx schema registry` describes every key."))
}

/// Every setting that differs from its default, by field. Commands and addresses appear only as digests.
fn settings(registry: &Registry) -> Object {
    fn add(settings: &mut Object, prefix: &str, value: &impl serde::Serialize, default: &impl serde::Serialize) {
        let (value, default) = (json!(value), json!(default));
        for (key, value) in
            value.as_object().into_iter().flatten().filter(|(key, value)| default.get(key) != Some(value))
        {
            let shown = if safety::find_in_value(value).is_some() {
                digest::short(&digest::of_json(value)).into()
            } else {
                value.clone()
            };
            settings.insert(format!("{prefix}.{key}"), shown);
        }
    }
    let mut settings = Object::new();
    let goals = registry.goals.iter().map(|goal| (format!("goals[{}].", goal.id), &goal.domain_packs));
    for goal in &registry.goals {
        let own = loopx_kernel::registry::Goal { domain_packs: Default::default(), ..goal.clone() };
        add(&mut settings, &format!("goals[{}]", goal.id), &own, &loopx_kernel::registry::Goal::default());
    }
    for (parent, entries) in goals.chain([(String::new(), &registry.domain_packs)]) {
        for (pack, entry) in entries {
            let field = format!("{parent}domain_packs.{pack}");
            settings.insert(format!("{field}.enabled"), entry.enabled.into());
            add(&mut settings, &field, entry, &loopx_kernel::registry::PackEntry::default());
        }
    }
    let whole = json!({"packs": registry.packs, "providers": registry.providers, "executors": registry.executors, "validators": registry.validators});
    for (section, entries) in whole.as_object().into_iter().flatten() {
        for (name, entry) in entries.as_object().into_iter().flatten() {
            settings.insert(format!("{section}.{name}"), digest::short(&digest::of_json(entry)).into());
        }
    }
    settings
}
