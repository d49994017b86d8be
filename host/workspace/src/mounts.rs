//! What a command sees of the machine: a list of mounts, and how to make them.

use std::io;
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::stored_path::StoredPath;

/// One mount. All that no mount makes writable is read-only.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Mount {
    pub target: StoredPath,
    pub source: Source,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Source {
    Writable(StoredPath),
    ReadOnly(StoredPath),
    /// The target's own files, with every write going to `upper`.
    Overlay {
        upper: StoredPath,
        work: StoredPath,
    },
    /// An empty folder, whose contents end with the command.
    Empty,
}

impl Mount {
    pub fn new(target: &Path, source: Source) -> Self {
        Self {
            target: target.into(),
            source,
        }
    }

    pub fn writable(path: &Path) -> Self {
        Self::new(path, Source::Writable(path.into()))
    }

    pub fn read_only(path: &Path) -> Self {
        Self::new(path, Source::ReadOnly(path.into()))
    }
}

#[cfg(target_os = "linux")]
pub use loopx_os::namespaces::enter;

/// Makes the mounts. A deeper one lies over a shallower one, and of two at one path the later does.
#[cfg(target_os = "linux")]
pub fn make(mut mounts: Vec<Mount>) -> io::Result<()> {
    use std::fs::{self, File};
    use std::os::fd::{AsRawFd, OwnedFd};

    use loopx_os::namespaces;
    use rustix::fs::{Mode, OFlags};

    mounts.sort_by_key(|mount| mount.target.components().count());
    // The sources are opened first, since a mount may cover them. A descriptor's name also has no
    // comma or colon, which an overlay's options could not hold.
    let open = |mount: &Mount| -> io::Result<Vec<OwnedFd>> {
        let paths = match &mount.source {
            Source::Writable(path) | Source::ReadOnly(path) => vec![path],
            Source::Overlay { upper, work } => vec![&mount.target, upper, work],
            Source::Empty => vec![],
        };
        paths
            .into_iter()
            .map(|path| {
                Ok(rustix::fs::open(
                    &**path,
                    OFlags::PATH | OFlags::CLOEXEC,
                    Mode::empty(),
                )?)
            })
            .collect()
    };
    let opened = mounts.iter().map(open).collect::<io::Result<Vec<_>>>()?;

    for (Mount { target, .. }, sources) in mounts.iter().zip(&opened) {
        let names: Vec<String> = sources
            .iter()
            .map(|fd| format!("/proc/self/fd/{}", fd.as_raw_fd()))
            .collect();
        match (&names[..], target.parent()) {
            _ if target.exists() => {}
            ([file], Some(folder)) if !Path::new(file).is_dir() => fs::create_dir_all(folder)
                .and_then(|()| File::create(target))
                .map(drop)?,
            _ => fs::create_dir_all(target)?,
        }
        match &names[..] {
            [source] => namespaces::bind(source.as_ref(), target),
            // Without `volatile`, unmounting would flush the whole file system.
            [lower, upper, work] => namespaces::mount(
                "overlay",
                target,
                &format!("lowerdir={lower},upperdir={upper},workdir={work},userxattr,volatile"),
            ),
            _ => namespaces::mount("tmpfs", target, "mode=700"),
        }
        .map_err(|cause| io::Error::other(format!("cannot mount {}: {cause}", target.display())))?;
    }
    namespaces::mount("proc", "/proc".as_ref(), "")?;
    namespaces::make_all_read_only()?;
    namespaces::make_writable("/proc".as_ref())?;
    for (index, mount) in mounts.iter().enumerate() {
        let is_covered = mounts[index + 1..]
            .iter()
            .any(|later| later.target == mount.target);
        if !is_covered && !matches!(mount.source, Source::ReadOnly(_)) {
            // This fails for what was read-only to begin with.
            namespaces::make_writable(&mount.target).ok();
        }
    }
    namespaces::lock_mounts()
}

#[cfg(not(target_os = "linux"))]
pub fn enter(_: bool) -> io::Result<()> {
    Err(io::Error::other("only Linux has namespaces"))
}

#[cfg(not(target_os = "linux"))]
pub fn make(_: Vec<Mount>) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}
