//! What a pack needs from its owner.

use crate::provider::Operation;
use crate::{Value, json};

/// A provider or some files that the pack uses, for [`Pack::NEEDS`](crate::Pack::NEEDS).
///
/// It allows nothing. The host shows the owner what is missing, and holds the pack's todos back
/// until all that is not optional is there.
///
/// ```
/// use loopx_sdk::prelude::*;
///
/// const NEEDS: &[Need] = &[
///     Need::provider(&[Operation::Poll], "The advisory feed.").named("feed"),
///     Need::path("Cargo.lock", "The dependencies to check."),
///     Need::path("audit.toml", "Advisories to ignore.").optional(),
/// ];
/// ```
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Need {
    /// None for a provider.
    glob: Option<&'static str>,
    name: Option<&'static str>,
    operations: &'static [Operation],
    description: &'static str,
    optional: bool,
}

impl Need {
    /// A provider that offers these operations. The owner reads the description.
    pub const fn provider(operations: &'static [Operation], description: &'static str) -> Self {
        Self {
            glob: None,
            name: None,
            operations,
            description,
            optional: false,
        }
    }

    /// Project files, which `read_scope` must cover.
    pub const fn path(glob: &'static str, description: &'static str) -> Self {
        Self {
            glob: Some(glob),
            ..Self::provider(&[], description)
        }
    }

    /// The name that the provider must have in the registry.
    pub const fn named(self, name: &'static str) -> Self {
        Self {
            name: Some(name),
            ..self
        }
    }

    /// The pack's todos can run without it.
    pub const fn optional(self) -> Self {
        Self {
            optional: true,
            ..self
        }
    }
}

/// The manifest's `needs`.
pub(crate) fn declaration(needs: &[Need]) -> Value {
    let (mut providers, mut paths) = (Vec::new(), Vec::new());
    for Need {
        glob,
        name,
        operations,
        description,
        optional,
    } in needs
    {
        let mut need = json!({"description": description, "optional": optional});
        if glob.is_some() {
            need["glob"] = json!(glob);
            paths.push(need);
        } else {
            (need["name"], need["operations"]) = (json!(name), json!(operations));
            providers.push(need);
        }
    }
    json!({"providers": providers, "paths": paths})
}
