//! `directory`: a delivery is a file, created atomically and named after its `effect_ref`.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use loopx_kernel::digest;
use loopx_kernel::policy::Call;
use tempfile::TempPath;

use super::Payload;
use crate::fault::{CallResult, Fault, probe_result};
use crate::provider::Kind;
use crate::record::Record;
use crate::settings::{check_writable, inside};
use crate::{Provider, os};

/// A consumer may remove a file, so these markers tell "never delivered" from "collected".
const STAGED: &str = "staged";
const DELIVERED: &str = "delivered";

pub(crate) struct Directory;

struct Delivery<'a> {
    payload: Payload<'a>,
    folder: PathBuf,
    name: String,
    /// Holds the bytes until they are complete.
    staging: PathBuf,
    record: Record,
}

impl Kind for Directory {
    fn probe(&self, provider: &Provider) -> Vec<String> {
        probe_result(provider.folder().and_then(|folder| check_writable(&folder)))
    }

    fn preflight(&self, provider: &Provider, call: &Call) -> CallResult<()> {
        let delivery = Delivery::of(provider, call)?;
        delivery.payload.verified_bytes(provider)?;
        check_writable(&delivery.folder)
    }

    fn write(&self, provider: &Provider, call: &Call) -> CallResult<String> {
        let delivery = Delivery::of(provider, call)?;
        let _lock = delivery.record.lock_unless(|| false)?;
        if !delivery.has_arrived(provider)? {
            delivery.send(&delivery.payload.verified_bytes(provider)?)?;
        }
        // Best effort: without the marker, the file itself shows the delivery.
        let _ = delivery.record.mark(DELIVERED);
        Ok(delivery.name)
    }

    fn look_up(&self, provider: &Provider, call: &Call) -> CallResult<Option<String>> {
        let delivery = Delivery::of(provider, call)?;
        let _lock = delivery.record.lock_unless(|| false)?;
        if delivery.has_arrived(provider)? {
            Ok(Some(delivery.name))
        } else if delivery.record.has(STAGED) && !delivery.staging.exists() {
            Err(Fault::unsure(
                "the file is not in the folder, but it may have been there and been collected",
            ))
        } else {
            Ok(None)
        }
    }
}

impl<'a> Delivery<'a> {
    fn of(provider: &Provider<'a>, call: &'a Call) -> CallResult<Self> {
        let payload = Payload::of(provider, call)?;
        let folder = inside(
            &provider.folder()?,
            Path::new(payload.target.unwrap_or_default()),
        )?;
        Ok(Self {
            name: format!("{}-{}", call.effect_ref, payload.name),
            staging: folder.join(format!(".{}.part", call.effect_ref)),
            record: Record::of(provider, &call.effect_ref),
            payload,
            folder,
        })
    }

    fn has_arrived(&self, provider: &Provider) -> CallResult<bool> {
        if self.record.has(DELIVERED) {
            return Ok(true);
        }
        match self.folder.join(&self.name).symlink_metadata() {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(false),
            _ if digest::of_bytes(provider.read_file(
                "the folder",
                &self.folder,
                &self.name,
            )?) == self.payload.digest =>
            {
                Ok(true)
            }
            _ => Err(Fault::refused(
                "the folder has other content under this delivery's name, and it is never \
                 overwritten",
            )),
        }
    }

    fn send(&self, bytes: &[u8]) -> CallResult<()> {
        let failed = Fault::io("write to the folder");
        self.unstage();
        let sent = self
            .stage(bytes)
            .map_err(&failed)
            .and_then(|()| self.record.mark(STAGED))
            .and_then(|()| {
                let mut staged = TempPath::try_from_path(&self.staging).map_err(&failed)?;
                staged.disable_cleanup(true);
                staged
                    .persist_noclobber(self.folder.join(&self.name))
                    .map_err(|refusal| failed(refusal.error))
            });
        sent.inspect_err(|_| self.unstage())?;
        os::sync_dir(&self.folder).map_err(|cause| failed(cause).after_sending())
    }

    fn stage(&self, bytes: &[u8]) -> io::Result<()> {
        fs::create_dir_all(&self.folder)?;
        let mut file = File::create_new(&self.staging)?;
        file.write_all(bytes)?;
        file.sync_all()
    }

    /// Removes the marker first: a marker with no staged file means "may have been delivered".
    fn unstage(&self) {
        let _ = fs::remove_file(self.record.path(STAGED));
        let _ = fs::remove_file(&self.staging);
    }
}
