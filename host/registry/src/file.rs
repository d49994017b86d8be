//! A registry file, parsed and checked.

use std::collections::BTreeSet;
use std::ops::Deref;
use std::sync::Arc;

use loopx_kernel::digest;
use loopx_kernel::pack::manifest::Manifest;
use loopx_kernel::registry::{Registry, Widening};
use loopx_kernel::schema::Violation;
use serde_json::Value;

use crate::typed;
use crate::yaml::{self, Document, YamlError};

/// What a new registry file holds.
pub const TEMPLATE: &str = "\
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
    /// What the file allows beyond this registry.
    held: Vec<Widening>,
}

impl Deref for RegistryFile {
    type Target = Registry;

    fn deref(&self) -> &Registry {
        &self.registry
    }
}

impl RegistryFile {
    /// Parses and checks a file's bytes; `None` stands for a missing file.
    ///
    /// `load_pack` gives a pack that the registry names, so that its settings can be checked
    /// against its manifest. A pack that does not load is skipped: only its own commands fail.
    pub fn parse<P: AsRef<Manifest>>(
        bytes: Option<Vec<u8>>,
        built_in: &[&str],
        load_pack: impl Fn(&Registry, &str) -> Option<Arc<P>>,
    ) -> Result<Self, YamlError> {
        let text = yaml::decode(bytes.as_deref().unwrap_or_default())?;
        let mut document = yaml::parse(&text)?;
        let registry = check(&mut document, built_in, load_pack)
            .map_err(|violation| document.locate(violation))?;
        Ok(Self {
            registry,
            bytes,
            written: document.value,
            held: Vec::new(),
        })
    }

    /// The registry that is in force while some of a file's widenings are held. Its bytes are JSON.
    pub fn limited(registry: Registry, held: Vec<Widening>) -> Self {
        let written = serde_json::json!(registry);
        Self {
            registry,
            bytes: Some(written.to_string().into_bytes()),
            written,
            held,
        }
    }

    /// The widenings that wait for the owner.
    pub fn held(&self) -> &[Widening] {
        &self.held
    }

    /// Whether the file is missing or empty, as it may be while an editor saves it.
    pub fn is_blank(&self) -> bool {
        self.written.is_null()
    }

    /// Whether parsing `bytes` would give this registry again.
    pub fn was_read_from(&self, bytes: Option<&[u8]>) -> bool {
        self.bytes.as_deref() == bytes
    }

    /// Whether the project has a registry file.
    pub fn exists(&self) -> bool {
        self.bytes.is_some()
    }

    /// The file's contents; empty when there is no file.
    pub fn bytes(&self) -> &[u8] {
        self.bytes.as_deref().unwrap_or_default()
    }

    /// The SHA-256 of the file's contents.
    pub fn digest(&self) -> String {
        digest::of_bytes(self.bytes())
    }

    /// What the file has at this JSON pointer.
    pub fn written(&self, pointer: &str) -> Option<&Value> {
        self.written.pointer(pointer)
    }
}

/// Parses a registry and checks only its shape, for the verbs that repair an invalid one.
pub fn parse_unchecked(text: &str) -> Result<(Registry, Document), YamlError> {
    let mut document = yaml::parse(text)?;
    let registry = typed(&mut document).map_err(|violation| document.locate(violation))?;
    Ok((registry, document))
}

pub(crate) fn check<P: AsRef<Manifest>>(
    document: &mut Document,
    built_in: &[&str],
    load_pack: impl Fn(&Registry, &str) -> Option<Arc<P>>,
) -> Result<Registry, Violation> {
    let mut registry = typed(document)?;
    registry.check(built_in)?;
    let names: BTreeSet<String> = registry
        .pack_entries()
        .map(|(name, ..)| name.into())
        .collect();
    for name in &names {
        let Some(pack) = load_pack(&registry, name) else {
            continue;
        };
        let manifest = P::as_ref(&pack);
        let invalid = invalid_entries(&registry, manifest);
        if invalid.is_empty() {
            continue;
        }
        // A setting such as `version: 1.50` may be valid once it is read as its schema's type.
        if let Some(settings) = &manifest.settings {
            for (pointer, _) in &invalid {
                document.coerce(pointer, settings);
            }
        }
        registry = typed(document)?;
        if let Some((pointer, violation)) = invalid_entries(&registry, manifest).into_iter().next()
        {
            return Err(violation.under(&pointer));
        }
    }
    Ok(registry)
}

/// The pointer of each of the pack's entries that its manifest refuses, and why.
fn invalid_entries(registry: &Registry, manifest: &Manifest) -> Vec<(String, Violation)> {
    registry
        .pack_entries()
        .filter(|(name, ..)| *name == manifest.name)
        .filter_map(|(_, entry, pointer)| Some((pointer, entry.check_against(manifest).err()?)))
        .collect()
}
