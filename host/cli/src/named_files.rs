//! Reads the text files that flags name.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use loopx_api::TodoFields;
use loopx_kernel::error::IoContext;
use loopx_kernel::private_text::MAX_TEXT_BYTES;
use loopx_kernel::{Code, Error, Result};

use crate::client::Client;

/// The text of a file, or of stdin for `-`. A byte-order mark selects the encoding, and is dropped.
pub fn read_text(client: &Client, path: &Path, max_bytes: usize) -> Result<String> {
    let source: Box<dyn Read> = match path.to_str() {
        Some("-") => Box::new(io::stdin()),
        _ => Box::new(
            client
                .location
                .files
                .locate(path)
                .and_then(File::open)
                .doing("open", path)?,
        ),
    };
    let mut bytes = Vec::new();
    source
        .take(max_bytes as u64 + 1)
        .read_to_end(&mut bytes)
        .doing("read", path)?;
    if bytes.len() > max_bytes {
        return Err(Error::new(
            Code::LimitExceeded,
            format!("{} is larger than {} KiB", path.display(), max_bytes >> 10),
            "Shorten it, or split it.",
        ));
    }
    match encoding_rs::UTF_8.decode(&bytes) {
        (text, _, false) if !text.contains('\0') => Ok(text.into()),
        _ => Err(Error::invalid(
            format!("{} is not UTF-8 text", path.display()),
            "Save it as UTF-8.",
        )),
    }
}

/// Replaces `--text-file` with the text that it holds.
pub fn read_text_file(client: &Client, fields: &mut TodoFields) -> Result<()> {
    if let Some(path) = fields.text_file.take() {
        // UTF-16 takes twice the bytes.
        fields.text = Some(read_text(client, &path, 2 * MAX_TEXT_BYTES)?);
    }
    Ok(())
}
