//! Opens the project's store.

use std::cell::OnceCell;

use loopx_kernel::Result;
use loopx_kernel::registry::Registry;
use loopx_registry::{parse_unchecked, yaml};
use loopx_store::files::Durability;
use loopx_store::{Store, files};

use crate::authority::trust::Trust;
use crate::backup::last_seen::StoreWatch;
use crate::context::RequestContext;

const GITIGNORE: &str =
    "# Only the registry is shared; all else here is local.\n*\n!.gitignore\n!registry.yaml\n";
/// The store's note with the digest of the registry that was last in force. Its bytes are a local
/// file.
pub(crate) const IN_FORCE: &str = "registry";

/// The connections that a project keeps between requests.
#[derive(Default)]
pub(crate) struct Connections {
    on_disk: OnceCell<Store>,
    /// Stands in for the store of a project that has stored nothing.
    in_memory: OnceCell<Store>,
    /// Whether a server will take the connection over, and do its upkeep later.
    may_be_kept: bool,
}

/// A connection that a server keeps for a moment while many write at once. Its goal pages,
/// checkpoint and automatic backup wait until it is given to [`crate::Project::close`].
pub struct KeptStore(Store);

impl Connections {
    pub(crate) fn resumed(kept: Option<KeptStore>, may_be_kept: bool) -> Self {
        let store = kept.filter(|kept| kept.0.check_not_replaced().is_ok());
        store.iter().for_each(|kept| kept.0.overlap_syncs());
        Self {
            on_disk: store.map_or_else(OnceCell::new, |kept| kept.0.into()),
            in_memory: OnceCell::new(),
            may_be_kept,
        }
    }

    pub(crate) fn is_to_be_kept(&self) -> bool {
        self.may_be_kept && self.on_disk.get().is_some_and(Store::has_waited)
    }

    pub(crate) fn into_kept(self) -> Option<KeptStore> {
        let is_kept = self.is_to_be_kept();
        self.on_disk.into_inner().filter(|_| is_kept).map(KeptStore)
    }
}

/// Opens it once, for reading or for writing.
pub struct Stores<'a> {
    pub(crate) context: &'a RequestContext<'a>,
    pub(crate) connections: &'a Connections,
    pub(crate) watch: &'a StoreWatch<'a>,
    pub(crate) trust: &'a Trust<'a>,
}

impl Stores<'_> {
    /// The store on disk, if there is one.
    pub(crate) fn existing(&self) -> Result<Option<&Store>> {
        let exists = self.opened().is_some() || Store::exists(&self.context.location.folder());
        exists
            .then(|| open_once(&self.connections.on_disk, || self.open()))
            .transpose()
    }

    /// A project that has stored nothing reads as empty, and gets no files.
    pub(crate) fn for_reading(&self) -> Result<&Store> {
        if let Some(store) = self.existing()? {
            return Ok(store);
        }
        self.watch.check_store_is_not_lost()?;
        open_once(&self.connections.in_memory, Store::in_memory)
    }

    /// Creates the store if there is none.
    pub(crate) fn for_writing(&self) -> Result<&Store> {
        open_once(&self.connections.on_disk, || {
            self.watch.check_store_is_not_lost()?;
            self.keep_out_of_git()?;
            self.open()
        })
    }

    /// The store on disk, if a request has opened it.
    pub(crate) fn opened(&self) -> Option<&Store> {
        self.connections.on_disk.get()
    }

    pub(crate) fn keep_out_of_git(&self) -> Result<()> {
        let ignore = self.context.location.folder().join(".gitignore");
        if ignore.exists() {
            Ok(())
        } else {
            files::replace(&ignore, GITIGNORE.as_bytes(), Durability::Derived)
        }
    }

    /// A store that holds no command and no grant, such as a new one, becomes this user's.
    fn open(&self) -> Result<Store> {
        let store = self.watch.open_checked_store()?;
        if self.trust.owns(&store) == Ok(false)
            && self.trust.inherited(&store).is_ok_and(|all| all.is_empty())
        {
            // If this fails, what needs it says so.
            self.trust.accept_store(&store).ok();
        }
        Ok(store)
    }
}

fn open_once(cell: &OnceCell<Store>, open: impl FnOnce() -> Result<Store>) -> Result<&Store> {
    match cell.get() {
        Some(store) => Ok(store),
        None => open().map(|store| cell.get_or_init(|| store)),
    }
}

/// The registry that was in force at the store's last write.
pub(crate) fn last_in_force(context: &RequestContext<'_>, store: &Store) -> Option<Registry> {
    let bytes = context.local().kept(&store.note(IN_FORCE).ok()??).ok()?;
    parse_unchecked(&yaml::decode(&bytes).ok()?)
        .ok()
        .map(|(registry, _)| registry)
}
