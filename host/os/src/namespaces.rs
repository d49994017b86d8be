//! Linux's namespaces and mounts. These calls change the calling process for good.

#![allow(
    unsafe_code,
    reason = "the standard library has none of these system calls"
)]

use std::ffi::CString;
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::UnixDatagram;
use std::path::Path;
use std::{fs, io, ptr};

use rustix::process::{getegid, geteuid};

const CAP_SYS_ADMIN: libc::c_ulong = 21;

fn check(result: impl Into<i64>) -> io::Result<()> {
    if result.into() < 0 {
        Err(io::Error::last_os_error())
    } else {
        Ok(())
    }
}

fn c_path(path: &Path) -> io::Result<CString> {
    Ok(CString::new(path.as_os_str().as_bytes())?)
}

fn unshare(flags: libc::c_int) -> io::Result<()> {
    // SAFETY: it takes no pointer, and no flag here affects file descriptors.
    check(unsafe { libc::unshare(flags) })
}

/// Gives this process its own mounts, and its next child its own process ids. Without
/// `keeps_network` it has only a loopback interface. The process must have one thread.
pub fn enter(keeps_network: bool) -> io::Result<()> {
    let network = if keeps_network { 0 } else { libc::CLONE_NEWNET };
    let flags = libc::CLONE_NEWNS | libc::CLONE_NEWPID | network;
    // Root does without a user namespace, in which other users' files would have no owner.
    if unshare(flags).is_err() {
        let (user, group) = (geteuid().as_raw(), getegid().as_raw());
        unshare(libc::CLONE_NEWUSER | flags)?;
        fs::write("/proc/self/setgroups", "deny")?;
        fs::write("/proc/self/uid_map", format!("{user} {user} 1"))?;
        fs::write("/proc/self/gid_map", format!("{group} {group} 1"))?;
    }
    call_mount(
        "none".as_ref(),
        "/".as_ref(),
        "",
        libc::MS_REC | libc::MS_PRIVATE,
        "",
    )?;
    if keeps_network {
        Ok(())
    } else {
        start_loopback()
    }
}

fn start_loopback() -> io::Result<()> {
    let socket = UnixDatagram::unbound()?;
    // SAFETY: all zeroes are a valid `ifreq`, and it outlives the call that reads it.
    unsafe {
        let mut request: libc::ifreq = std::mem::zeroed();
        (request.ifr_name[0], request.ifr_name[1]) = (b'l' as _, b'o' as _);
        request.ifr_ifru.ifru_flags = libc::IFF_UP as _;
        check(libc::ioctl(
            socket.as_raw_fd(),
            libc::SIOCSIFFLAGS as _,
            &raw const request,
        ))
    }
}

fn call_mount(
    source: &Path,
    target: &Path,
    kind: &str,
    flags: libc::c_ulong,
    options: &str,
) -> io::Result<()> {
    let (source, target) = (c_path(source)?, c_path(target)?);
    let (kind, options) = (CString::new(kind)?, CString::new(options)?);
    let options = if options.is_empty() {
        ptr::null()
    } else {
        options.as_ptr().cast()
    };
    // SAFETY: each pointer is null or a C string that outlives the call.
    check(unsafe {
        libc::mount(
            source.as_ptr(),
            target.as_ptr(),
            kind.as_ptr(),
            flags,
            options,
        )
    })
}

/// Mounts a new file system of this kind, such as `tmpfs`.
pub fn mount(kind: &str, target: &Path, options: &str) -> io::Result<()> {
    let no_programs = if kind == "proc" { libc::MS_NOEXEC } else { 0 };
    call_mount(
        kind.as_ref(),
        target,
        kind,
        libc::MS_NOSUID | libc::MS_NODEV | no_programs,
        options,
    )
}

/// Shows `source`, with the mounts below it, at `target`.
pub fn bind(source: &Path, target: &Path) -> io::Result<()> {
    call_mount(source, target, "", libc::MS_BIND | libc::MS_REC, "")
}

/// Makes every mount read-only.
pub fn make_all_read_only() -> io::Result<()> {
    set_attributes("/".as_ref(), libc::AT_RECURSIVE, libc::MOUNT_ATTR_RDONLY, 0)
}

/// Makes one mount writable again.
pub fn make_writable(target: &Path) -> io::Result<()> {
    set_attributes(target, 0, 0, libc::MOUNT_ATTR_RDONLY)
}

fn set_attributes(
    target: &Path,
    flags: libc::c_int,
    attr_set: u64,
    attr_clr: u64,
) -> io::Result<()> {
    let target = c_path(target)?;
    let attributes = libc::mount_attr {
        attr_set,
        attr_clr,
        propagation: 0,
        userns_fd: 0,
    };
    let size = size_of_val(&attributes);
    // SAFETY: both pointers outlive the call, and `size` is that of the structure.
    check(unsafe {
        libc::syscall(
            libc::SYS_mount_setattr,
            libc::AT_FDCWD,
            target.as_ptr(),
            flags,
            &raw const attributes,
            size,
        )
    })
}

/// Keeps the programs that this process starts from changing the mounts, even as root.
pub fn lock_mounts() -> io::Result<()> {
    // SAFETY: it takes no pointer.
    check(unsafe { libc::prctl(libc::PR_CAPBSET_DROP, CAP_SYS_ADMIN, 0, 0, 0) })
}
