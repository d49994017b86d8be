//! Everything that only Unix offers: signals, process groups, resource limits and file modes.

mod group;

use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Component, Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock, Once};

pub use group::{Group, Stream, detach};
use rustix::fs::{Access, Mode, OFlags};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM, SIGXFSZ};

static INTERRUPTED: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);

/// From now on SIGINT, SIGTERM and SIGHUP set a flag instead of ending this process.
pub fn catch_interrupts() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        let hangup = (!runs_under_nohup()).then_some(SIGHUP);
        for signal in [SIGINT, SIGTERM].into_iter().chain(hangup) {
            // On failure the signal ends the process, which recovery treats like any crash.
            let _ = signal_hook::flag::register(signal, Arc::clone(&INTERRUPTED));
        }
    });
}

/// Only Linux tells this without unsafe code.
fn runs_under_nohup() -> bool {
    let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
    let ignored = status.lines().find_map(|line| line.strip_prefix("SigIgn:"));
    ignored
        .and_then(|mask| u64::from_str_radix(mask.trim(), 16).ok())
        .is_some_and(|mask| mask & (1 << (SIGHUP - 1)) != 0)
}

pub fn interrupted() -> bool {
    INTERRUPTED.load(Ordering::SeqCst)
}

/// Makes a write past `ulimit -f` an I/O error instead of the end of this process.
pub fn survive_file_size_limit() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| drop(signal_hook::flag::register(SIGXFSZ, Arc::default())));
}

/// As by `ulimit -v`.
pub fn address_space_is_capped() -> bool {
    rustix::process::getrlimit(rustix::process::Resource::As)
        .current
        .is_some()
}

/// Makes a folder for this user alone, and refuses an existing one that others control.
pub fn create_private_dir(path: &Path) -> io::Result<()> {
    fs::DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(path)?;
    let metadata = fs::metadata(path)?;
    let fault = if metadata.uid() != rustix::process::geteuid().as_raw() {
        "it belongs to another user"
    } else if metadata.mode() & 0o022 != 0 {
        "other users can write to it"
    } else {
        return Ok(());
    };
    Err(io::Error::new(io::ErrorKind::PermissionDenied, fault))
}

/// Differs whenever the file changed, even if its modification time was set back.
pub fn change_stamp(metadata: &fs::Metadata) -> u128 {
    let mut rest = DefaultHasher::new();
    (
        metadata.size(),
        metadata.ino(),
        metadata.mtime(),
        metadata.mtime_nsec(),
    )
        .hash(&mut rest);
    let changed = (metadata.ctime() as u64)
        .wrapping_mul(1_000_000_000)
        .wrapping_add(metadata.ctime_nsec() as u64);
    u128::from(changed) << 64 | u128::from(rest.finish())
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

/// Opens a regular file below `folder`. It follows no link below that, and never waits on a pipe.
pub fn open_beneath(folder: &Path, relative: &Path) -> io::Result<File> {
    let flags =
        OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
    let mut opened = rustix::fs::open(
        folder,
        OFlags::RDONLY | OFlags::DIRECTORY | OFlags::CLOEXEC,
        Mode::empty(),
    )?;
    for part in relative.components() {
        match part {
            Component::Normal(name) => {
                opened =
                    rustix::fs::openat(&opened, name, flags, Mode::empty()).map_err(|cause| {
                        match cause {
                            rustix::io::Errno::LOOP => {
                                io::Error::other("it is behind a symbolic link")
                            }
                            other => other.into(),
                        }
                    })?;
            }
            Component::CurDir => {}
            _ => return Err(io::Error::other("it lies outside its folder")),
        }
    }
    let file = File::from(opened);
    if file.metadata()?.is_file() {
        Ok(file)
    } else {
        Err(io::Error::other("it is not a regular file"))
    }
}

/// Whether this user may make files in the folder.
pub fn can_write_in(folder: &Path) -> bool {
    folder.is_dir() && rustix::fs::access(folder, Access::WRITE_OK | Access::EXEC_OK).is_ok()
}

/// Makes the folder's list of names survive a power cut.
pub fn sync_dir(folder: &Path) -> io::Result<()> {
    File::open(folder)?.sync_all()
}

/// Exchanges two files, where the system can. It is as atomic as a rename over a file, for which ext4 would flush the
/// whole new one.
#[cfg(target_os = "linux")]
pub fn swap(one: &Path, other: &Path) -> bool {
    use rustix::fs::{CWD, RenameFlags, renameat_with};
    renameat_with(CWD, one, CWD, other, RenameFlags::EXCHANGE).is_ok()
}

#[cfg(not(target_os = "linux"))]
pub fn swap(_: &Path, _: &Path) -> bool {
    false
}
