//! Says why a file is not a pack that this host can run.

use loopx_kernel::safety::clip;
use loopx_kernel::{Code, Error, Result};
use wasmtime::component::Component;

/// The version of the `loopx:pack` package in `wit/`.
pub const WIT_VERSION: &str = "1.1.0";
/// Each of these has a subset of its functions, with the same types.
const EARLIER_VERSIONS: [&str; 1] = ["1.0.0"];

const BUILD_HINT: &str =
    "Build the pack with `loopx pack build`, and add the .wasm file that it names.";

pub fn check_header(pack: &str, bytes: &[u8]) -> Result<()> {
    let what = match bytes {
        [] => "an empty file",
        [0, b'a', b's', b'm', 1, 0, 0, 0, ..] => "a core WebAssembly module",
        [0, b'a', b's', b'm', ..] => return Ok(()),
        _ if !bytes.contains(&0) && str::from_utf8(bytes).is_ok() => "a text file",
        _ => "some other kind of file",
    };
    Err(Error::new(
        Code::PackInvalid,
        format!("pack `{pack}` is {what}, not a WebAssembly component"),
        BUILD_HINT,
    ))
}

/// Requires a known interface version. wasmtime would link any 1.x to any other, and ignores
/// versions that appear only in types or exports.
pub fn check_version(pack: &str, component: &Component) -> Result<()> {
    let (engine, shape) = (component.engine(), component.component_type());
    let names = shape
        .imports(engine)
        .chain(shape.exports(engine))
        .map(|(name, _)| name);
    let mut versions =
        names.filter_map(|name| Some(name.strip_prefix("loopx:pack/")?.split_once('@')?.1));
    let Some(version) = versions
        .find(|version| *version != WIT_VERSION && !EARLIER_VERSIONS.contains(version))
        .map(|version| clip(version, 40))
    else {
        return Ok(());
    };
    Err(Error::new(
        Code::PackIncompatible,
        format!(
            "pack `{pack}` was built for loopx:pack@{version}, and this loopx has \
             loopx:pack@{WIT_VERSION}"
        ),
        format!("Upgrade loopx, or rebuild the pack for loopx:pack@{WIT_VERSION}."),
    ))
}

pub fn malformed(pack: &str, cause: &wasmtime::Error) -> Error {
    let cause = error_text(cause);
    if cause.contains("unexpected end") || cause.contains("section range") {
        let message = format!("pack `{pack}` is a truncated WebAssembly component: {cause}");
        return Error::new(Code::PackInvalid, message, "Copy or build the file again.");
    }
    Error::new(
        Code::PackInvalid,
        format!("pack `{pack}` is not a valid WebAssembly component: {cause}"),
        BUILD_HINT,
    )
}

pub fn unmet_import(pack: &str, cause: &wasmtime::Error) -> Error {
    Error::new(
        Code::PackIncompatible,
        format!(
            "pack `{pack}` needs an import that this loopx does not have: {}",
            error_text(cause)
        ),
        format!(
            "A pack can import only loopx:pack@{WIT_VERSION} and WASI 0.2 without HTTP. Rebuild \
             it without the rest."
        ),
    )
}

pub fn unmet_export(pack: &str, cause: &wasmtime::Error) -> Error {
    Error::new(
        Code::PackInvalid,
        format!(
            "pack `{pack}` does not have the exports of loopx:pack@{WIT_VERSION}: {}",
            error_text(cause)
        ),
        BUILD_HINT,
    )
}

/// The error's text, clipped and made printable because it quotes names from the file.
fn error_text(cause: &wasmtime::Error) -> String {
    clip(&format!("{cause:#}"), 400)
}
