//! Files and folders: who may read them, which one a path names, and opening them safely.

use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Component, Path};

use rustix::fs::{Access, Mode, OFlags};

/// A file's identity (device and inode), whatever path leads to it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct FileId(u64, u64);

impl FileId {
    pub fn of(metadata: &fs::Metadata) -> Self {
        Self(metadata.dev(), metadata.ino())
    }

    /// None if nothing is there.
    pub fn at(path: &Path) -> Option<Self> {
        path.metadata().ok().as_ref().map(Self::of)
    }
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

/// Makes a new file that only this user can open.
pub fn create_private_file(path: &Path) -> io::Result<File> {
    File::options()
        .read(true)
        .write(true)
        .create_new(true)
        .mode(0o600)
        .open(path)
}

/// Takes away whatever access other users have to a file or a folder.
pub fn make_private(path: &Path) -> io::Result<()> {
    let mode = path.metadata()?.mode();
    if mode & 0o077 == 0 {
        return Ok(());
    }
    fs::set_permissions(path, fs::Permissions::from_mode(mode & !0o077))
}

/// Gives a name to a file that was opened without one, where the system can.
pub fn link_unnamed(file: &File, path: &Path) -> io::Result<()> {
    use std::os::fd::AsRawFd;

    use rustix::fs::{AtFlags, CWD, linkat};
    let own = format!("/proc/self/fd/{}", file.as_raw_fd());
    Ok(linkat(CWD, own, CWD, path, AtFlags::SYMLINK_FOLLOW)?)
}

/// Whether other machines may have the folder mounted too.
#[cfg(target_os = "linux")]
pub fn is_on_network(folder: &Path) -> bool {
    const NETWORK_FILE_SYSTEMS: [u32; 15] = [
        0x6969,      // NFS
        0x517b,      // SMB
        0xff53_4d42, // CIFS
        0xfe53_4d42, // SMB2
        0x0bd0_0bd0, // Lustre
        0x4750_4653, // GPFS
        0x1983_0326, // BeeGFS
        0x00c3_6400, // Ceph
        0xaad7_aaea, // PanFS
        0x5346_414f, // OpenAFS
        0x6b41_4653, // kAFS
        0x7461_636f, // OCFS2
        0x0116_1970, // GFS2
        0x0102_1997, // 9P
        0x6573_5546, // FUSE: SSHFS, GlusterFS, virtiofs and others
    ];
    rustix::fs::statfs(folder)
        .is_ok_and(|found| NETWORK_FILE_SYSTEMS.contains(&(found.f_type as u32)))
}

/// Whether other machines may have the folder mounted too.
#[cfg(not(target_os = "linux"))]
pub fn is_on_network(folder: &Path) -> bool {
    rustix::fs::statfs(folder).is_ok_and(|found| found.f_flags as u64 & libc::MNT_LOCAL as u64 == 0)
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

/// Flushes a folder's entries to disk.
pub fn sync_dir(folder: &Path) -> io::Result<()> {
    File::open(folder)?.sync_all()
}

/// Atomically exchanges two files, where supported. Unlike a rename over a file, this does not make
/// ext4 flush the new one.
#[cfg(target_os = "linux")]
pub fn swap(one: &Path, other: &Path) -> bool {
    use rustix::fs::{CWD, RenameFlags, renameat_with};
    renameat_with(CWD, one, CWD, other, RenameFlags::EXCHANGE).is_ok()
}

#[cfg(not(target_os = "linux"))]
pub fn swap(_: &Path, _: &Path) -> bool {
    false
}
