//! Link options that make a release start sooner.

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::Path;
use std::process::Command;
use std::{env, fs};

use super::{Result, watch};

/// Gives cargo each option that this machine's linker takes. mold, for one, reads no such script.
pub fn tune(package: &Path, out: &Path) -> Result<()> {
    if env::var("PROFILE")? != "release" || env::var("CARGO_CFG_TARGET_OS")? != "linux" {
        return Ok(());
    }
    let options = [
        // The functions that most commands run lie together, so fewer pages are mapped.
        format!("-T{}", watch(package.join("link/order.ld"))?.display()),
        // With its own unwinder, the program loads one library fewer.
        "-Wl,--whole-archive,-l:libgcc_eh.a,--no-whole-archive".into(),
    ];
    for option in options {
        if links_with(&option, out)? {
            writeln!(io::stdout(), "cargo::rustc-link-arg-bins={option}")?;
        }
    }
    Ok(())
}

/// Whether an empty program links with this option, and the build's own linker and flags.
fn links_with(option: &str, out: &Path) -> Result<bool> {
    fs::write(out.join("probe.rs"), "fn main() {}")?;
    let flags = env::var("CARGO_ENCODED_RUSTFLAGS")?;
    let linker = env::var_os("RUSTC_LINKER");
    let probe = Command::new(env::var("RUSTC")?)
        .current_dir(out)
        .args(["probe.rs", "--target", &env::var("TARGET")?])
        .args(linker.map(|path| OsString::from_iter(["-Clinker=".into(), path])))
        .args(flags.split_terminator('\x1f'))
        .arg(format!("-Clink-arg={option}"))
        .output()?;
    Ok(probe.status.success())
}
