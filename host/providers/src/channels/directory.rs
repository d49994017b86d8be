//! `directory`: a delivery is a file that appears whole, under a name that starts with its `effect_ref`.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use loopx_kernel::digest;
use loopx_kernel::policy::Call;
use tempfile::TempPath;

use super::Parcel;
use crate::fault::{Answer, Fault, lacking};
use crate::provider::Kind;
use crate::record::Record;
use crate::settings::{check_writable, inside};
use crate::{Provider, os};

/// Whoever reads the folder may take a file away, so these markers tell "never there" from "collected".
const STAGED: &str = "staged";
const DELIVERED: &str = "delivered";

pub(crate) struct Directory;

struct Delivery<'a> {
    parcel: Parcel<'a>,
    folder: PathBuf,
    name: String,
    /// Holds the bytes until they are complete.
    staging: PathBuf,
    record: Record,
}

impl Kind for Directory {
    fn probe(&self, provider: &Provider) -> Vec<String> {
        lacking(provider.folder().and_then(|folder| check_writable(&folder)))
    }

    fn preflight(&self, provider: &Provider, call: &Call) -> Answer<()> {
        let delivery = Delivery::of(provider, call)?;
        delivery.parcel.verified_bytes(provider)?;
        check_writable(&delivery.folder)
    }

    fn write(&self, provider: &Provider, call: &Call) -> Answer<String> {
        let delivery = Delivery::of(provider, call)?;
        let _lock = delivery.record.lock_unless(|| false)?;
        if !delivery.has_arrived(provider)? {
            delivery.send(&delivery.parcel.verified_bytes(provider)?)?;
        }
        // Without this marker the file itself still tells.
        let _ = delivery.record.mark(DELIVERED);
        Ok(delivery.name)
    }

    fn look_up(&self, provider: &Provider, call: &Call) -> Answer<Option<String>> {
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
    fn of(provider: &Provider<'a>, call: &'a Call) -> Answer<Self> {
        let parcel = Parcel::of(provider, call)?;
        let folder = inside(
            &provider.folder()?,
            Path::new(parcel.target.unwrap_or_default()),
        )?;
        Ok(Self {
            name: format!("{}-{}", call.effect_ref, parcel.name),
            staging: folder.join(format!(".{}.part", call.effect_ref)),
            record: Record::of(provider, &call.effect_ref),
            parcel,
            folder,
        })
    }

    fn has_arrived(&self, provider: &Provider) -> Answer<bool> {
        if self.record.has(DELIVERED) {
            return Ok(true);
        }
        match self.folder.join(&self.name).symlink_metadata() {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(false),
            _ if digest::of_bytes(provider.read_file(
                "the folder",
                &self.folder,
                &self.name,
            )?) == self.parcel.digest =>
            {
                Ok(true)
            }
            _ => Err(Fault::refused(
                "the folder has other content under this delivery's name, and it is never overwritten",
            )),
        }
    }

    fn send(&self, bytes: &[u8]) -> Answer<()> {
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

    /// The marker goes first: without the staged file it would mean that the delivery may have happened.
    fn unstage(&self) {
        let _ = fs::remove_file(self.record.path(STAGED));
        let _ = fs::remove_file(&self.staging);
    }
}
