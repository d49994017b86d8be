//! The backup that loopx keeps in the user's state folder without being asked.

use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use loopx_kernel::error::IoContext;
use loopx_kernel::{Code, Error, Result};
use loopx_os as os;
use loopx_store::files::{self, Durability, Lock};
use loopx_store::{JournalQuery, Store};

use super::last_seen::StoreWatch;
use super::sent::SentLog;
use crate::context::RequestContext;

const INTERVAL: Duration = Duration::from_secs(300);
/// A large project is backed up less often, so that backups take a small share of its time.
const SECONDS_PER_MIB: u64 = 5;
/// Up to this size a backup is quick, and so also follows growth and the owner's decisions.
const QUICK_MIB: u64 = 4;
const DECISION_KINDS: [&str; 4] = ["authority", "goal", "gate", "restore"];

/// Keeps a recent backup.
pub struct AutomaticBackup<'a> {
    pub(crate) context: &'a RequestContext<'a>,
    pub(crate) watch: &'a StoreWatch<'a>,
    pub(crate) sent_log: &'a SentLog<'a>,
}

impl AutomaticBackup<'_> {
    /// Renews the automatic backup if one is due, and gives its path.
    pub(crate) fn keep_backed_up(&self, store: &Store) -> Result<PathBuf> {
        let no_home = || {
            let message = "this user has no home folder";
            let hint = "Set HOME or XDG_STATE_HOME.";
            Error::new(Code::IoFailed, message, hint)
        };
        let path = self.watch.backup_path(&store.id()?).ok_or_else(no_home)?;
        let (seq, seq_file) = (store.last_seq()?, path.with_extension("seq"));
        let saved_seq = fs::read_to_string(&seq_file)
            .ok()
            .and_then(|seq| seq.parse().ok());
        if let (Some(saved_seq), Ok(file)) = (saved_seq, path.metadata())
            && !is_due(store, seq, saved_seq, &file)?
        {
            return Ok(path);
        }
        path.parent().map_or(Ok(()), |folder| {
            os::create_private_dir(folder).doing("create", folder)
        })?;
        let Some(_only_one) = Lock::attempt(&path.with_extension("lock"))? else {
            return Ok(path);
        };
        self.sent_log.begin_sent_log(store)?;
        let new = path.with_extension("new");
        fs::remove_file(&new).ok();
        super::write_backup(
            &self.context.location.folder(),
            &self.context.location.registry,
            &new,
        )?;
        fs::rename(&new, &path).doing("write", &path)?;
        files::replace(&seq_file, seq.to_string().as_bytes(), Durability::Derived)?;
        Ok(path)
    }
}

fn is_due(store: &Store, seq: i64, saved_seq: i64, backup: &fs::Metadata) -> Result<bool> {
    let mib = backup.len() >> 20;
    let age = backup.modified().ok().and_then(|time| time.elapsed().ok());
    let is_old =
        age.is_none_or(|age| age >= INTERVAL.max(Duration::from_secs(mib * SECONDS_PER_MIB)));
    if seq == saved_seq || is_old || mib >= QUICK_MIB {
        return Ok(seq != saved_seq && is_old);
    }
    for kind in DECISION_KINDS {
        let last = store.journal(JournalQuery {
            kind: Some(kind),
            limit: 1,
            ..JournalQuery::default()
        })?;
        if last.iter().any(|entry| entry.seq > saved_seq) {
            return Ok(true);
        }
    }
    Ok(seq - saved_seq > saved_seq / 10)
}
