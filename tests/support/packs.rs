//! Builds the components in `tests/packs` on demand. Any crate's tests can include this with
//! `#[path]`.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

const TARGET: &str = "wasm32-wasip2";

/// What the outer build meant for the host's code.
const INHERITED: [&str; 6] = [
    "RUSTFLAGS",
    "CARGO_ENCODED_RUSTFLAGS",
    "CARGO_BUILD_RUSTFLAGS",
    "RUSTC_WRAPPER",
    "RUSTC_WORKSPACE_WRAPPER",
    "CLIPPY_ARGS",
];

static BUILT: LazyLock<PathBuf> = LazyLock::new(build);

/// One of the members of `tests/packs`, by name.
pub fn component(name: &str) -> PathBuf {
    let path = BUILT.join(name).with_extension("wasm");
    assert!(path.is_file(), "tests/packs has no `{name}`");
    path
}

fn build() -> PathBuf {
    let mut folders = Path::new(env!("CARGO_MANIFEST_DIR"))
        .ancestors()
        .map(|folder| folder.join("tests/packs"));
    let sources = folders
        .find(|folder| folder.join("Cargo.toml").is_file())
        .expect("tests/packs is in the checkout");
    // Not the outer target directory itself, whose lock the outer cargo may hold.
    let output = Path::new(env!("CARGO_TARGET_TMPDIR")).with_file_name("packs");

    let libraries =
        run(Command::new("rustc").args(["--print", "target-libdir", "--target", TARGET]));
    if !Path::new(libraries.trim()).is_dir() {
        run(Command::new("rustup").args(["target", "add", TARGET]));
    }
    let mut cargo = Command::new(env!("CARGO"));
    cargo
        .current_dir(sources)
        .args([
            "build",
            "--release",
            "--locked",
            "--target",
            TARGET,
            "--target-dir",
        ])
        .arg(&output);
    for name in INHERITED {
        cargo.env_remove(name);
    }
    run(&mut cargo);
    output.join(TARGET).join("release")
}

fn run(command: &mut Command) -> String {
    let output = command
        .output()
        .unwrap_or_else(|cause| panic!("cannot run {command:?}: {cause}"));
    assert!(
        output.status.success(),
        "{command:?} failed:\n{}",
        String::from_utf8_lossy(&output.stderr)
    );
    String::from_utf8_lossy(&output.stdout).into_owned()
}
