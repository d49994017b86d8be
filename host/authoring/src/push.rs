//! `pack push`.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use loopx_api::{PushPack, PushedPack};
use loopx_control::Services;
use loopx_distribution::{Access, Metadata, PackSource, Repository, SigningKey, Timeouts};
use loopx_kernel::error::IoContext;
use loopx_kernel::{Error, Result};

const MAX_KEY_BYTES: u64 = 64 << 10;

/// Carries out `pack push`. Nothing is sent unless the file loads as a pack and the key opens.
pub fn push_pack(services: &Services<'_>, request: PushPack) -> Result<PushedPack> {
    let destination = match request.destination.parse()? {
        PackSource::Oci(reference) if reference.digest().is_none() => reference,
        _ => {
            let message = "the destination is not a tag in an OCI registry";
            return Err(Error::invalid(message, "Write oci://HOST/NAME:TAG."));
        }
    };
    let key = request.sign.as_deref().map(read_key).transpose()?;
    let component = services.components.read_file(&request.file)?;
    let pack = services.components.load_fetched(&component)?;
    let (manifest, compiled) = (&pack.manifest, pack.component(services.context)?);
    let metadata = Metadata {
        name: &manifest.name,
        version: &manifest.version,
        description: &manifest.description,
        imports: compiled.imports(),
        exports: compiled.exports(),
    };
    let envelope = services.context.envelope;
    let _progress = (envelope.progress.begin)("Uploading the component");
    let timeouts = Timeouts::default();
    let pushed = Repository::connect(&destination, Access::Push, timeouts, &envelope.cancellation)?
        .push(&component.bytes, &metadata, key.as_ref())?;
    Ok(PushedPack {
        pack: manifest.name.clone(),
        version: manifest.version.clone(),
        sha256: component.digest,
        source: pushed.to_string(),
        public_key: key.map(|key| key.public_key().clone()),
    })
}

/// Reads a key's file, or the variable that `env://NAME` names, as cosign does.
fn read_key(path: &Path) -> Result<SigningKey> {
    let given = path.to_string_lossy();
    let text = if given.contains("-----BEGIN") {
        let message = "--sign was given a key's text";
        return Err(Error::invalid(message, "Give its path, or env://NAME."));
    } else if let Some(name) = given.strip_prefix("env://") {
        std::env::var(name).map_err(|_| {
            Error::invalid(format!("{name} is not set"), "Set it to the key's text.")
        })?
    } else {
        let mut bytes = Vec::new();
        File::open(path)
            .and_then(|file| file.take(MAX_KEY_BYTES).read_to_end(&mut bytes))
            .doing("read", path)?;
        encoding_rs::UTF_8.decode(&bytes).0.into_owned()
    };
    let password = std::env::var_os("COSIGN_PASSWORD").unwrap_or_default();
    SigningKey::from_pem(&text, password.as_encoded_bytes())
}
