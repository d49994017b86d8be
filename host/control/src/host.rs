//! What all projects share in one process: the user's folders, the clock and the loaded packs.

use std::collections::HashMap;
use std::env;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::SystemTime;

use loopx_kernel::{Result, Time};
use loopx_providers::os;
use loopx_sandbox::{Cache, Sandbox};

use crate::packs::Pack;

/// A pack that is compiled into the binary. It is trusted no more than any other.
#[derive(Clone, Copy)]
pub struct BuiltIn {
    pub name: &'static str,
    pub digest: &'static str,
    pub bytes: &'static [u8],
}

/// The state that outlives a request.
pub struct Host {
    pub built_in: &'static [BuiltIn],

    /// Where the owner's installs are recorded.
    pub state_folder: Option<PathBuf>,
    /// Stops the clock, for scenarios and tests.
    pub fixed_time: Option<Time>,
    /// In tests, a file that holds the time, so that it can move under a running process.
    clock_file: Option<PathBuf>,
    cache: OnceLock<Cache>,
    sandbox: OnceLock<Result<Sandbox>>,
    /// By digest.
    pub(crate) packs: Mutex<HashMap<String, Arc<Pack>>>,
}

fn user_folder(variable: &str, under_home: &str) -> Option<PathBuf> {
    let given = env::var_os(variable)
        .map(PathBuf::from)
        .filter(|path| path.is_absolute());
    let home = || env::home_dir().filter(|home| home.is_absolute());
    let base = given.or_else(|| Some(home()?.join(under_home)))?;
    Some(base.join("loopx"))
}

impl Host {
    pub fn new(built_in: &'static [BuiltIn]) -> Self {
        let simulated = cfg!(debug_assertions)
            .then(|| env::var("LOOPX_TEST_NOW").ok()?.parse().ok())
            .flatten();
        Self {
            built_in,
            state_folder: user_folder("XDG_STATE_HOME", ".local/state"),
            fixed_time: simulated,
            clock_file: env::var_os("LOOPX_TEST_CLOCK")
                .filter(|_| cfg!(debug_assertions))
                .map(Into::into),
            cache: OnceLock::new(),
            sandbox: OnceLock::new(),
            packs: Mutex::default(),
        }
    }

    /// A host whose only pack is this one, which is loaded already. Its clock stands still, and it
    /// knows of no installs, so nothing that a registry names can run.
    pub fn isolated(pack: &Arc<Pack>, now: Time) -> Self {
        let only = BuiltIn {
            name: pack.name().to_owned().leak(),
            digest: pack.digest.clone().leak(),
            bytes: &[],
        };
        Self {
            state_folder: None,
            fixed_time: Some(now),
            packs: HashMap::from([(pack.digest.clone(), pack.clone())]).into(),
            ..Self::new(vec![only].leak())
        }
    }

    pub fn now(&self) -> Time {
        let since_1970 = || {
            SystemTime::UNIX_EPOCH
                .elapsed()
                .unwrap_or_default()
                .as_millis()
        };
        let from_file = || {
            std::fs::read_to_string(self.clock_file.as_ref()?)
                .ok()?
                .parse()
                .ok()
        };
        self.fixed_time
            .or_else(from_file)
            .unwrap_or_else(|| Time::from_millis(i64::try_from(since_1970()).unwrap_or(i64::MAX)))
    }

    pub(crate) fn built_in_names(&self) -> impl Iterator<Item = &str> {
        self.built_in.iter().map(|pack| pack.name)
    }

    pub fn built_in_pack(&self, name: &str) -> Option<&BuiltIn> {
        self.built_in.iter().find(|pack| pack.name == name)
    }

    pub fn cache_folder() -> Option<PathBuf> {
        user_folder("XDG_CACHE_HOME", ".cache")
    }

    /// The cache holds native code, so a folder that others could write to is not used.
    pub fn cache(&self) -> &Cache {
        self.cache.get_or_init(|| {
            Cache::new(Self::cache_folder().filter(|folder| os::create_private_dir(folder).is_ok()))
        })
    }

    pub(crate) fn sandbox(&self) -> Result<&Sandbox> {
        self.sandbox
            .get_or_init(|| Sandbox::new(self.cache().clone()))
            .as_ref()
            .map_err(Clone::clone)
    }
}
