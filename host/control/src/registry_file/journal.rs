//! Records each change of the registry in the journal, field by field.

use loopx_kernel::registry::Registry;
use loopx_kernel::{Result, safety};
use loopx_registry::{diff, parse_unchecked, yaml};
use loopx_store::Tx;

use crate::{Entry, Project};

/// The digest of the registry as last journaled. Its bytes are kept with the local files.
const SEEN_NOTE: &str = "registry";

impl Project {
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

    pub(super) fn journal_change(&self, tx: &Tx<'_>, actor: &str) -> Result<()> {
        let (new, seen) = (self.registry()?, tx.note(SEEN_NOTE)?);
        if seen == Some(new.digest()) {
            return Ok(());
        }
        let old = seen
            .and_then(|digest| self.earlier_registry(&digest))
            .unwrap_or_default();
        let changes = diff(&old, &new);
        tx.set_note(SEEN_NOTE, &self.local().keep(new.bytes())?)?;
        if !changes.is_empty() {
            let words: Vec<String> = changes
                .iter()
                .map(|(field, change)| format!("{field} = {}", change["to"]))
                .collect();
            let entry = self.entry(None, "authority", safety::clip(&words.join("; "), 400));
            tx.log(&Entry {
                actor: actor.into(),
                detail: changes.into(),
                ..entry
            })?;
        }
        Ok(())
    }

    fn earlier_registry(&self, digest: &str) -> Option<Registry> {
        let text = yaml::decode(&self.local().kept(digest).ok()?).ok()?;
        parse_unchecked(&text).ok().map(|(registry, _)| registry)
    }
}
