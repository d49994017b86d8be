//! `pack history` and `pack rollback`.

use std::collections::BTreeSet;

use loopx_api::{AddedPack, PackHistory, RollBackPack, ShowPackHistory, VersionSummary};
use loopx_kernel::names::not_found;
use loopx_kernel::pack::version::{PackVersion, VersionChange};
use loopx_kernel::{Code, Error, Result};

use super::catalog::{Catalog, read_component};
use super::component::{Components, Fetched};
use super::install::{Install, PackInstaller};
use super::rehearsal::Rehearsals;
use crate::authority::trust::Trust;
use crate::context::RequestContext;
use crate::registry::source::RegistrySource;

/// The fewest hex digits that `--to` takes for a digest.
const MIN_DIGITS: usize = 6;

/// Lists a pack's versions, and returns to one.
pub struct Rollbacks<'a> {
    pub(crate) context: &'a RequestContext<'a>,
    pub(crate) trust: &'a Trust<'a>,
    pub(crate) components: &'a Components<'a>,
    pub(crate) catalog: &'a Catalog<'a>,
    pub(crate) registry: &'a RegistrySource<'a>,
    pub(crate) rehearsals: &'a Rehearsals<'a>,
    pub(crate) installer: &'a PackInstaller<'a>,
}

handles!(Rollbacks: ShowPackHistory => history, RollBackPack => roll_back);

impl Rollbacks<'_> {
    fn versions(&self, name: &str) -> Result<Vec<PackVersion>> {
        if self.context.host.built_in_pack(name).is_some() {
            let message = format!("pack `{name}` is built in, and has loopx's own version");
            return Err(Error::invalid(message, "Name a pack that was added."));
        }
        let (versions, (registry, _)) =
            (self.rehearsals.history(name)?, self.registry.unchecked()?);
        if versions.is_empty() && !registry.packs.contains_key(name) {
            return Err(not_found("added pack", name, registry.packs.keys()));
        }
        Ok(versions)
    }

    fn history(&self, ShowPackHistory { name }: ShowPackHistory) -> Result<PackHistory> {
        let pack = name.replace('-', "_");
        let versions = self.versions(&pack)?;
        let count = versions.len();
        let summary = |it: PackVersion| VersionSummary {
            current: it.number == count,
            since: Some(it.since).filter(|_| it.change != VersionChange::Found),
            version: it.version,
            sha256: it.pin.sha256,
            source: it.pin.source,
            change: it.change,
        };
        Ok(PackHistory {
            pack,
            versions: versions.into_iter().map(summary).collect(),
        })
    }

    /// The kept copy. If that is missing, or its signature is still to be checked, it is fetched.
    fn component_of(&self, PackVersion { pack, pin, .. }: &PackVersion) -> Result<Fetched> {
        let limits = self.registry.unchecked()?.0.loading_limits(Some(pack));
        let keys = self.components.trusted_keys()?;
        let keys = keys.filter(|_| !self.trust.knows_component(&pin.sha256));
        match self.catalog.verified_file(pack, pin, &limits) {
            Ok(path) if keys.is_none() => Ok(Fetched::new(
                read_component(pack, &path, &limits)?,
                pin.source.clone(),
            )),
            _ => self.components.fetch_pinned(pin, keys.as_deref()),
        }
    }

    fn roll_back(&self, request: RollBackPack) -> Result<AddedPack> {
        let name = request.name.replace('-', "_");
        let versions = self.versions(&name)?;
        let target = choose(&name, &versions, request.to.as_deref())?;
        let fetched = self.component_of(target)?;
        let later = versions
            .iter()
            .rev()
            .take_while(|it| it.number > target.number);
        self.installer.install(Install {
            pack: &self.components.load_fetched(&fetched)?,
            bytes: &fetched.bytes,
            source: &target.pin.source,
            change: VersionChange::RolledBack,
            put_back: later.flat_map(|it| it.dropped.clone()).collect(),
            keep_old_rows: false,
            dry_run: request.dry_run,
        })
    }
}

/// The latest period of the component that `wanted` names, or else of the one that the present
/// component was added over. So each rollback goes further back.
fn choose<'a>(
    name: &str,
    versions: &'a [PackVersion],
    wanted: Option<&str>,
) -> Result<&'a PackVersion> {
    let is_wanted = |it: &PackVersion| {
        wanted.is_none_or(|wanted| {
            let digits = wanted.trim_start_matches("sha256:").to_ascii_lowercase();
            it.version == wanted
                || (digits.len() >= MIN_DIGITS && it.pin.sha256.starts_with(&digits))
        })
    };
    let is_other = |it: &PackVersion| {
        versions
            .last()
            .is_some_and(|last| last.pin.sha256 != it.pin.sha256)
    };
    let arrival = versions
        .iter()
        .rposition(|it| !is_other(it) && it.change != VersionChange::RolledBack)
        .filter(|_| wanted.is_none());
    let found: Vec<_> = versions[..arrival.unwrap_or(versions.len())]
        .iter()
        .rev()
        .filter(|it| is_other(it) && is_wanted(it))
        .collect();
    let hint = format!("`loopx pack history {name}` lists its versions with their digests.");
    let digests: BTreeSet<_> = found.iter().map(|it| &it.pin.sha256).collect();
    if wanted.is_some() && digests.len() > 1 {
        let message = format!(
            "{} components of pack `{name}` match --to; give a digest",
            digests.len()
        );
        return Err(Error::invalid(message, hint));
    }
    found.first().copied().ok_or_else(|| {
        let what = match wanted {
            None => "has no earlier version to return to",
            Some(_) if versions.last().is_some_and(is_wanted) => "is at that version already",
            Some(_) => "has no version that matches --to",
        };
        Error::new(Code::NotFound, format!("pack `{name}` {what}"), hint)
    })
}
