//! `pack build`: the ordinary toolchain, with the right flags.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{fs, io};

use loopx_api::{BuildPack, Built, Language};
use loopx_control::Services;
use loopx_kernel::error::IoContext;
use loopx_kernel::{Code, Error, Result, digest};
use loopx_os as os;
use loopx_store::files::{self, Durability};
use serde_json::Value;

use crate::templates::WIT;

const TARGET: &str = "wasm32-wasip2";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rebuild {
    Always,
    /// Skips an up-to-date TypeScript or Python pack. No two of its builds have the same bytes, so
    /// the host would compile each anew.
    IfChanged,
}

/// Carries out `pack build`.
pub fn build_pack(_: &Services<'_>, request: BuildPack) -> Result<Built> {
    build(&request.dir, Rebuild::Always)
}

/// Writes `<folder>/<its name>.wasm`. The toolchain's own words go to stderr.
pub fn build(folder: &Path, rebuild: Rebuild) -> Result<Built> {
    let real = folder.canonicalize().doing("open", folder)?;
    let component = folder.join(format!(
        "{}.wasm",
        real.file_name().unwrap_or_default().to_string_lossy()
    ));
    let bytes = match language_of(folder)? {
        Language::Rust => rust(&real)?,
        _ if rebuild == Rebuild::IfChanged && is_newer_than_sources(&component, &real) => {
            fs::read(&component).doing("read", &component)?
        }
        Language::TypeScript => typescript(&real)?,
        Language::Python => python(&real)?,
    };
    if fs::read(&component).ok().as_ref() != Some(&bytes) {
        files::replace(&component, &bytes, Durability::Derived)?;
    }
    Ok(Built {
        component,
        sha256: digest::of_bytes(bytes),
    })
}

fn language_of(folder: &Path) -> Result<Language> {
    let markers = [
        ("Cargo.toml", Language::Rust),
        ("app.py", Language::Python),
        ("package.json", Language::TypeScript),
    ];
    let found = markers.iter().find(|(file, _)| folder.join(file).is_file());
    found.map(|(_, language)| *language).ok_or_else(|| {
        let message = format!(
            "{} has no Cargo.toml, package.json or app.py",
            folder.display()
        );
        let hint = "Name a pack's folder. `loopx pack new NAME` makes one.";
        Error::new(Code::NotFound, message, hint)
    })
}

fn missing(what: &str, hint: &str) -> Error {
    let message = format!("{what} is not installed");
    Error::new(Code::ToolchainMissing, message, hint)
}

fn tool(name: &str, folder: &Path, hint: &str) -> Result<Command> {
    let here = std::env::current_dir().unwrap_or_else(|_| folder.into());
    let mut command = Command::new(
        os::find_program(name, &here).ok_or_else(|| missing(&format!("`{name}`"), hint))?,
    );
    command
        .current_dir(folder)
        .stdin(Stdio::null())
        .stderr(Stdio::inherit());
    Ok(command)
}

fn run(command: &mut Command) -> Result<String> {
    let program = PathBuf::from(command.get_program());
    let output = command.output().doing("run", &program)?;
    if !output.status.success() {
        let message = format!(
            "{} failed ({})",
            program.file_name().unwrap_or_default().display(),
            output.status
        );
        let hint = "Mend what it reports on stderr, then build again.";
        return Err(Error::new(Code::BuildFailed, message, hint));
    }
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

fn rust(folder: &Path) -> Result<Vec<u8>> {
    let get_rust = "Install Rust with rustup.";
    let get_target = format!("Run `rustup target add {TARGET}`.");
    let mut cargo = tool("cargo", folder, get_rust)?;
    let libraries = run(tool("rustc", folder, get_rust)?.args([
        "--print",
        "target-libdir",
        "--target",
        TARGET,
    ]));
    if !Path::new(
        libraries
            .map_err(|_| missing("a working Rust toolchain", get_rust))?
            .trim(),
    )
    .is_dir()
    {
        return Err(missing(&format!("Rust's target {TARGET}"), &get_target));
    }
    // Cargo skips link-time optimisation for a crate that is also built as an rlib.
    cargo.args([
        "rustc",
        "--lib",
        "--release",
        "--crate-type",
        "cdylib",
        "--target",
        TARGET,
    ]);
    let messages = run(cargo.arg("--message-format=json-render-diagnostics"))?;
    let built = messages.lines().rev().find_map(|line| {
        let message: Value = serde_json::from_str(line).ok()?;
        let mut names = message["filenames"]
            .as_array()?
            .iter()
            .filter_map(Value::as_str);
        names
            .find(|name| name.ends_with(".wasm"))
            .map(PathBuf::from)
    });
    let hint = "Build in the folder of the pack's own crate.";
    let path =
        built.ok_or_else(|| Error::new(Code::BuildFailed, "cargo made no .wasm file", hint))?;
    fs::read(&path).doing("read", &path)
}

/// Runs the package's `build` script, which checks the types and then calls the SDK's builder.
fn typescript(folder: &Path) -> Result<Vec<u8>> {
    let get_node = "Install Node.js 18 or later, with npm.";
    tool("node", folder, get_node)?;
    let npm = || tool("npm", folder, get_node);
    // npm links programs last, so an install that was cut short is made again.
    if !folder.join("node_modules/.bin/loopx-build").exists() {
        let flags = [
            "--include=dev",
            "--ignore-scripts",
            "--no-audit",
            "--no-fund",
        ];
        run(npm()?.arg("install").args(flags).stdout(io::stderr())).map_err(|error| {
            let hint = "The first build downloads the compilers. Check that npm reaches its \
                        registry, and mend what it reports on stderr.";
            Error::new(error.code, format!("`npm install`: {error}"), hint)
        })?;
    }
    let scratch = tempfile::tempdir().doing("create", &std::env::temp_dir())?;
    let output = scratch.path().join("pack.wasm");
    run(npm()?
        .args(["run", "build", "--loglevel=error", "--", "--output"])
        .arg(&output)
        .stdout(io::stderr()))?;
    fs::read(&output).map_err(|_| {
        let hint = "End the `build` script in package.json with `loopx-build`.";
        Error::new(Code::BuildFailed, "`npm run build` made no component", hint)
    })
}

fn python(folder: &Path) -> Result<Vec<u8>> {
    let mut componentize = tool(
        "componentize-py",
        folder,
        "Run `pip install componentize-py==0.25.1`.",
    )?;
    let scratch = tempfile::tempdir().doing("create", &std::env::temp_dir())?;
    let (mut wit, output) = (folder.join("wit"), scratch.path().join("pack.wasm"));
    if !wit.is_dir() {
        wit = scratch.path().join("wit");
        files::replace(&wit.join("pack.wit"), WIT.as_bytes(), Durability::Derived)?;
    }
    // A world's every export must be defined, and a pack without the SDK may have no `migrate`.
    let (has_sdk, app) = (folder.join("sdk/loopx_sdk").is_dir(), folder.join("app.py"));
    let source = fs::read(&app).doing("read", &app)?;
    let world = if has_sdk || String::from_utf8_lossy(&source).contains("def migrate(") {
        "migrating-pack"
    } else {
        "pack"
    };
    componentize
        .arg("-d")
        .arg(wit)
        .args(["-w", world, "componentize", "app", "-p", ".", "-o"])
        .arg(&output);
    if has_sdk {
        componentize.args(["-p", "sdk"]);
    }
    // Its own backtrace would bury the pack's traceback.
    componentize.env("RUST_LIB_BACKTRACE", "0");
    run(componentize.stdout(io::stderr()))?;
    fs::read(&output).doing("read", &output)
}

fn is_newer_than_sources(component: &Path, folder: &Path) -> bool {
    let changed = |path: &Path| path.metadata().and_then(|file| file.modified()).ok();
    let mut walk = ignore::WalkBuilder::new(folder);
    walk.standard_filters(false).hidden(true).follow_links(true);
    walk.filter_entry(|entry| {
        !["scenarios", "__pycache__", "node_modules"]
            .iter()
            .any(|name| entry.file_name() == *name)
    });
    let mut sources = walk.build().flatten().filter(|entry| entry.depth() > 0);
    changed(component).is_some_and(|built| {
        sources.all(|entry| changed(entry.path()).is_some_and(|at| at <= built))
    })
}
