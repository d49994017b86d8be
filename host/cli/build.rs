//! Compiles the built-in packs from source, and embeds them and the SDK's sources.

mod link;

use std::error::Error;
use std::fmt::Write as _;
use std::io::Write as _;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, io};

use sha2::{Digest, Sha256};

const PACKS: [&str; 2] = ["ml_experiment", "document_delivery"];
const TARGET: &str = "wasm32-wasip2";
/// A folder of `<pack>.wasm` files to embed instead, for packagers who build them separately.
const PREBUILT: &str = "LOOPX_PREBUILT_PACKS";
/// What the outer build meant for the host's code.
const INHERITED: [&str; 7] = [
    "RUSTFLAGS",
    "CARGO_ENCODED_RUSTFLAGS",
    "CARGO_BUILD_RUSTFLAGS",
    "CARGO_BUILD_BUILD_DIR",
    "RUSTC_WRAPPER",
    "RUSTC_WORKSPACE_WRAPPER",
    "CLIPPY_ARGS",
];

type Result<T> = std::result::Result<T, Box<dyn Error>>;

fn main() -> Result<()> {
    let (root, out) = (
        Path::new(&env::var("CARGO_MANIFEST_DIR")?).join("../.."),
        PathBuf::from(env::var("OUT_DIR")?),
    );
    writeln!(io::stdout(), "cargo::rerun-if-env-changed={PREBUILT}")?;
    link::tune(&root.join("host/cli"), &out)?;
    let mut list = String::new();
    for pack in PACKS {
        let component = match env::var_os(PREBUILT) {
            Some(folder) => watch(Path::new(&folder).join(format!("{pack}.wasm")))?,
            None => build(&root, &out, pack)?,
        };
        let (bytes, embedded) = (fs::read(&component)?, out.join(format!("{pack}.wasm")));
        fs::write(&embedded, &bytes)?;
        let digest = hex::encode(Sha256::digest(bytes));
        writeln!(
            list,
            "BuiltIn {{ name: {pack:?}, digest: {digest:?}, bytes: include_bytes!({embedded:?}) }},"
        )?;
    }
    fs::write(out.join("built_in.rs"), format!("&[\n{list}]"))?;
    let sdk = root.join("sdk");
    let sources = [
        embed(&sdk, &watch(sdk.join("Cargo.toml"))?)?,
        embed(&sdk, &watch(sdk.join("src"))?)?,
    ];
    Ok(fs::write(
        out.join("sdk.rs"),
        format!("&[\n{}]", sources.concat()),
    )?)
}

/// A `(name, text)` pair for each file at or under `path`.
fn embed(base: &Path, path: &Path) -> Result<String> {
    if !path.is_dir() {
        return Ok(format!(
            "({:?}, include_str!({path:?})),\n",
            path.strip_prefix(base)?
        ));
    }
    let mut paths = fs::read_dir(path)?
        .map(|entry| Ok(entry?.path()))
        .collect::<Result<Vec<_>>>()?;
    paths.retain(|path| path.is_dir() || path.extension().is_some_and(|end| end == "rs"));
    paths.sort();
    paths.iter().map(|path| embed(base, path)).collect()
}

fn watch(path: PathBuf) -> Result<PathBuf> {
    writeln!(io::stdout(), "cargo::rerun-if-changed={}", path.display())?;
    Ok(path)
}

fn build(root: &Path, out: &Path, pack: &str) -> Result<PathBuf> {
    let own = [
        format!("packs/{pack}/src"),
        format!("packs/{pack}/Cargo.toml"),
    ];
    for source in own.iter().map(String::as_str).chain([
        "sdk/src",
        "sdk/Cargo.toml",
        "wit",
        "Cargo.toml",
        "Cargo.lock",
    ]) {
        watch(root.join(source))?;
    }
    let libraries = run(Command::new(env::var("RUSTC")?).args([
        "--print",
        "target-libdir",
        "--target",
        TARGET,
    ]))?;
    if !Path::new(libraries.trim()).is_dir() {
        run(Command::new("rustup").args(["target", "add", TARGET]))
            .map_err(|cause| format!("Rust's {TARGET} target is missing: {cause}"))?;
    }
    // The outer build holds the lock of its own target directory. This one serves all of its
    // profiles.
    let profile_folder = out
        .ancestors()
        .find(|folder| folder.ends_with("build"))
        .and_then(Path::parent);
    let target_dir = profile_folder
        .and_then(Path::parent)
        .unwrap_or(out)
        .join("packs");
    let mut cargo = Command::new(env::var("CARGO")?);
    // Cargo skips link-time optimisation for a crate that is also built as an rlib.
    cargo.current_dir(root).args([
        "rustc",
        "--locked",
        "--crate-type",
        "cdylib",
        "--profile",
        "pack",
        "--target",
        TARGET,
    ]);
    cargo
        .arg("--package")
        .arg(format!("loopx-pack-{}", pack.replace('_', "-")))
        .arg("--target-dir")
        .arg(&target_dir);
    for name in INHERITED {
        cargo.env_remove(name);
    }
    run(&mut cargo)?;
    Ok(target_dir
        .join(TARGET)
        .join("pack")
        .join(format!("loopx_pack_{pack}.wasm")))
}

fn run(command: &mut Command) -> Result<String> {
    let output = command
        .output()
        .map_err(|cause| format!("cannot run {command:?}: {cause}"))?;
    io::stderr().write_all(&output.stderr)?;
    if !output.status.success() {
        return Err(format!("{command:?} failed").into());
    }
    Ok(String::from_utf8(output.stdout)?)
}
