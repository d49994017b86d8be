//! Checksummed files in the user's private cache directory. Any of them can be made again, so a
//! damaged entry is a miss and a failed write is no error.

use std::fs::{self, File, TryLockError};
use std::hash::Hasher;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use loopx_kernel::digest;
use twox_hash::XxHash3_64;

/// It names the checksum, so that another version's entries do not count as damaged.
const EXTENSION: &str = "xxh3";
const LOCK_EXTENSION: &str = "lock";
const UNUSED_AFTER: Duration = Duration::from_secs(90 * 86_400);
const CHECKSUM_BYTES: usize = size_of::<u64>();
/// After this long, the holder of a lock is taken to be stuck.
const LOCK_TIMEOUT: Duration = Duration::from_secs(120);

/// An entry is its bytes and then their checksum, so that compiled code can be mapped in place.
#[derive(Clone, Debug)]
pub struct Cache {
    dir: Option<PathBuf>,
}

impl Cache {
    /// Entries hold native code, so `dir` must be private to the user. With none, nothing is kept.
    pub fn new(dir: Option<PathBuf>) -> Self {
        Self { dir }
    }

    pub fn get(&self, key: &str) -> Option<Vec<u8>> {
        let mut bytes = Vec::new();
        read_checked(&self.path(key)?, |chunk| bytes.extend_from_slice(chunk)).ok()?;
        Some(bytes)
    }

    pub fn put(&self, key: &str, bytes: &[u8]) {
        if let (Some(dir), Some(path)) = (&self.dir, self.path(key)) {
            write_atomically(dir, &path, bytes).ok();
        }
    }

    /// The entry for `key`, if it was stored with the same `basis`.
    pub fn get_based_on(&self, key: &str, basis: &str) -> Option<Vec<u8>> {
        Some(
            self.get(key)?
                .strip_prefix(basis.as_bytes())?
                .strip_prefix(b"\n")?
                .to_vec(),
        )
    }

    pub fn put_based_on(&self, key: &str, basis: &str, bytes: &[u8]) {
        self.put(key, &[basis.as_bytes(), b"\n", bytes].concat());
    }

    pub fn damaged_entries(&self) -> Vec<PathBuf> {
        let mut damaged: Vec<PathBuf> = self
            .files()
            .filter(|path| path.extension().is_some_and(|found| found == EXTENSION))
            .filter(|path| read_checked(path, |_| ()).is_err())
            .collect();
        damaged.sort();
        damaged
    }

    /// Deletes entries unused for 90 days. Without access times, entries in use are deleted too,
    /// and are then rebuilt.
    pub fn drop_unused(&self) {
        let is_unused = |path: &PathBuf| {
            let used = path
                .metadata()
                .and_then(|file| Ok(file.accessed()?.max(file.modified()?)));
            used.is_ok_and(|used| used.elapsed().is_ok_and(|idle| idle > UNUSED_AFTER))
        };
        for path in self.files().filter(is_unused) {
            fs::remove_file(path).ok();
        }
    }

    /// Entries and their locks.
    fn files(&self) -> impl Iterator<Item = PathBuf> {
        let listing = self.dir.iter().flat_map(fs::read_dir).flatten().flatten();
        listing.map(|entry| entry.path()).filter(|path| {
            path.file_stem()
                .and_then(|stem| stem.to_str())
                .is_some_and(digest::is_digest)
        })
    }

    /// The entry's file, if it is intact.
    pub(crate) fn checked_path(&self, key: &str) -> Option<PathBuf> {
        self.path(key)
            .filter(|path| read_checked(path, |_| ()).is_ok())
    }

    /// Locks an entry until the file is dropped. Best effort: it only avoids duplicate work.
    pub(crate) fn lock(&self, key: &str) -> Option<File> {
        let file = File::create(self.path(key)?.with_extension(LOCK_EXTENSION)).ok()?;
        let started = Instant::now();
        while matches!(file.try_lock(), Err(TryLockError::WouldBlock))
            && started.elapsed() < LOCK_TIMEOUT
        {
            std::thread::sleep(Duration::from_millis(10));
        }
        Some(file)
    }

    fn path(&self, key: &str) -> Option<PathBuf> {
        Some(
            self.dir
                .as_ref()?
                .join(digest::of_bytes(key))
                .with_extension(EXTENSION),
        )
    }
}

/// The checksum detects damage, not forgery. It covers the file name, to detect swapped entries.
fn hasher_for(path: &Path) -> XxHash3_64 {
    let mut hasher = XxHash3_64::default();
    hasher.write(path.file_name().unwrap_or_default().as_encoded_bytes());
    hasher
}

fn read_checked(path: &Path, mut each_chunk: impl FnMut(&[u8])) -> io::Result<()> {
    let mut file = File::open(path)?;
    let length = file.metadata()?.len().saturating_sub(CHECKSUM_BYTES as u64);
    let (mut hasher, mut buffer) = (hasher_for(path), vec![0; length.min(32 << 10) as usize]);
    let mut content = (&mut file).take(length);
    while let count @ 1.. = content.read(&mut buffer)? {
        hasher.write(&buffer[..count]);
        each_chunk(&buffer[..count]);
    }
    let mut checksum = [0; CHECKSUM_BYTES];
    file.read_exact(&mut checksum)?;
    if checksum == hasher.finish().to_le_bytes() {
        Ok(())
    } else {
        Err(io::ErrorKind::InvalidData.into())
    }
}

/// There is no sync: an entry torn by a power cut fails its checksum.
fn write_atomically(dir: &Path, path: &Path, bytes: &[u8]) -> io::Result<()> {
    let mut hasher = hasher_for(path);
    hasher.write(bytes);
    let mut file = tempfile::NamedTempFile::new_in(dir)?;
    file.write_all(bytes)?;
    file.write_all(&hasher.finish().to_le_bytes())?;
    file.persist(path)?;
    Ok(())
}
