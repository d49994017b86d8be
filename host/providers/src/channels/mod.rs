//! Delivery channels. Each sends exactly the approved bytes, labelled with the `effect_ref`.

mod directory;
mod smtp;
mod webhook;

use std::path::PathBuf;

pub(crate) use directory::Directory;
use loopx_kernel::digest;
use loopx_kernel::names::suggestion;
use loopx_kernel::policy::Call;
use loopx_kernel::provider::DEFAULT_TARGET;
pub(crate) use smtp::Smtp;
pub(crate) use webhook::Webhook;

use crate::Provider;
use crate::fault::{CallResult, Fault};

const MAX_NAME_BYTES: usize = 120;

/// One delivery: what goes where.
pub(crate) struct Payload<'a> {
    /// Safe as a file name, in a header and in a subject.
    pub name: String,
    pub digest: &'a str,
    /// The target's value: a subfolder, a label or a mail address. A channel that lists no targets
    /// has none.
    pub target: Option<&'a str>,
}

impl<'a> Payload<'a> {
    pub fn of(provider: &Provider<'a>, call: &'a Call) -> CallResult<Self> {
        let content = call
            .content
            .as_ref()
            .filter(|content| digest::is_digest(&content.digest));
        let content = content.ok_or_else(|| Fault::refused("a delivery needs content"))?;
        let wanted = call.target.as_deref().unwrap_or(DEFAULT_TARGET);
        let known = provider.entry.target_names();
        if !known.iter().any(|name| name == wanted) {
            return Err(Fault::refused(format!(
                "its entry lists no such target. {}",
                suggestion(wanted, known)
            )));
        }
        let target = provider.entry.targets.get(wanted).map(String::as_str);
        Ok(Self {
            name: plain_name(&content.name),
            digest: &content.digest,
            target,
        })
    }

    pub fn folder(provider: &Provider) -> PathBuf {
        provider.environment.local.join("content")
    }

    pub fn verified_bytes(&self, provider: &Provider) -> CallResult<Vec<u8>> {
        let bytes = provider.read_file("the content", &Self::folder(provider), self.digest)?;
        if digest::of_bytes(&bytes) == self.digest {
            return Ok(bytes);
        }
        Err(Fault::refused(
            "the kept content no longer has the approved digest",
        ))
    }
}

/// The end of the name, which has the extension, with nothing but letters, digits and `._-`.
fn plain_name(name: &str) -> String {
    let last = name.rsplit('/').next().unwrap_or(name);
    let plain: String = last
        .chars()
        .map(|c| {
            if c.is_alphanumeric() || "._-".contains(c) {
                c
            } else {
                '_'
            }
        })
        .collect();
    let start = plain.ceil_char_boundary(plain.len().saturating_sub(MAX_NAME_BYTES));
    match plain
        .get(start..)
        .unwrap_or_default()
        .trim_start_matches(['.', '-'])
    {
        "" => "content".into(),
        plain => plain.into(),
    }
}
