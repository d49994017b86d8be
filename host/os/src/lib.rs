//! Everything that only Unix offers: signals, process groups, resource limits and file modes.

mod cancellation;
mod files;
mod group;
#[cfg(target_os = "linux")]
pub mod namespaces;
mod process;

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Once};

pub use cancellation::{Cancellation, StopSignals};
pub use files::*;
pub use group::{Group, Stream, detach};
pub use process::*;
use rustix::fs::Access;
use signal_hook::consts::SIGXFSZ;

/// Makes a write past `ulimit -f` an I/O error instead of the end of this process.
pub fn survive_file_size_limit() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| drop(signal_hook::flag::register(SIGXFSZ, Arc::default())));
}

/// Whether the address space is limited, as by `ulimit -v`.
pub fn address_space_is_capped() -> bool {
    rustix::process::getrlimit(rustix::process::Resource::As)
        .current
        .is_some()
}

/// This machine's host name.
pub fn host_name() -> String {
    rustix::system::uname()
        .nodename()
        .to_string_lossy()
        .into_owned()
}

/// The kernel's boot id, which all containers on one running Linux share.
pub fn boot_id() -> Option<String> {
    Some(
        fs::read_to_string("/proc/sys/kernel/random/boot_id")
            .ok()?
            .trim()
            .into(),
    )
}

/// Where a shell in `cwd` would find this program.
pub fn find_program(name: &str, cwd: &Path) -> Option<PathBuf> {
    let runnable =
        |path: &PathBuf| path.is_file() && rustix::fs::access(path, Access::EXEC_OK).is_ok();
    if name.contains('/') {
        return Some(cwd.join(name)).filter(runnable);
    }
    let folders = std::env::var_os("PATH").unwrap_or_else(|| "/usr/bin:/bin".into());
    std::env::split_paths(&folders)
        .map(|folder| cwd.join(folder).join(name))
        .find(runnable)
}

pub fn shell(script: &str) -> Vec<String> {
    vec!["sh".into(), "-c".into(), script.into()]
}
