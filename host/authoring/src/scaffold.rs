//! `pack new`: a folder with a working pack, its scenario, and all that it needs from loopx to
//! build.

use std::fs;
use std::path::{Path, PathBuf};

use loopx_api::{CreatedPack, Language, NewPack, pack_command_line};
use loopx_control::Services;
use loopx_kernel::error::IoContext;
use loopx_kernel::names::is_snake_case;
use loopx_kernel::pack::manifest_check::HOST_NAME;
use loopx_kernel::safety::clip;
use loopx_kernel::{Code, Error, Result};
use loopx_store::files::create_parent;

use crate::scenario::Scenario;
use crate::templates::{self, Sources, WIT};

/// Stands for the pack's name in the templates.
const PLACEHOLDER: &str = "pack_name";

/// Writes the whole folder or nothing. The pack's name is the folder's, in snake case.
/// `rust_sdk` has the Rust SDK's sources. No SDK is on a registry, so the pack gets a copy.
pub fn new_pack(
    services: &Services<'_>,
    request: NewPack,
    rust_sdk: Sources,
) -> Result<CreatedPack> {
    let (host, folder, language) = (services.context.host, &request.name, request.lang);
    let name = folder
        .file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .replace('-', "_");
    if !is_snake_case(&name) {
        let hint = "Use up to 64 lower-case letters, digits, dashes and underscores, and start \
                    with a letter.";
        return Err(Error::invalid(
            format!(
                "`{}` cannot name a pack",
                clip(&folder.to_string_lossy(), 80)
            ),
            hint,
        ));
    }
    if name.starts_with(HOST_NAME) {
        let message = format!("names that start with `{HOST_NAME}` are the host's");
        let hint = "Choose another name.";
        return Err(Error::invalid(message, hint));
    }
    if host.built_in_pack(&name).is_some() {
        let message = format!("`{name}` is a built-in pack");
        let hint = "Choose another name.";
        return Err(Error::new(Code::Conflict, message, hint));
    }
    if folder.symlink_metadata().is_ok() {
        let message = format!("{} exists already", folder.display());
        let hint = "Choose another name.";
        return Err(Error::new(Code::Conflict, message, hint));
    }
    let (own, wit, sdk) = match language {
        Language::Rust => (templates::RUST, "sdk/wit/pack.wit", rust_sdk),
        Language::TypeScript => (
            templates::TYPESCRIPT,
            "wit/pack.wit",
            templates::TYPESCRIPT_SDK,
        ),
        Language::Python => (templates::PYTHON, "wit/pack.wit", templates::PYTHON_SDK),
    };
    let filled = templates::COMMON
        .iter()
        .chain(own)
        .map(|(path, text)| (PathBuf::from(path), text.replace(PLACEHOLDER, &name)));
    let copied = sdk
        .iter()
        .map(|(path, text)| (Path::new("sdk").join(path), (*text).to_owned()));
    let schema = format!("{:#}\n", schemars::schema_for!(Scenario).to_value());
    let generated = [
        (wit.into(), WIT.into()),
        ("scenario.schema.json".into(), schema),
    ];

    let scratch = tempfile::Builder::new()
        .prefix(".loopx-")
        .tempdir_in(create_parent(folder)?)
        .doing("create", folder)?;
    let draft = scratch.path().join(&name);
    for (path, text) in filled.chain(copied).chain(generated) {
        let path = draft.join(path);
        create_parent(&path)?;
        fs::write(&path, text).doing("write", &path)?;
    }
    fs::rename(&draft, folder).doing("create", folder)?;
    Ok(CreatedPack {
        run_as: pack_command_line(&name),
        pack: name,
        folder: folder.to_string_lossy().into(),
    })
}
