//! The backup file: a heading, each file as `SIZE NAME` and its bytes, and the SHA-256 of all that.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};

use loopx_kernel::error::IoContext;
use loopx_kernel::{Code, Error, Result};
use sha2::{Digest, Sha256};

const HEADING: &str = "loopx-backup ";
const VERSION: u32 = 1;
const END: &str = "end ";
const MAX_LINE_BYTES: u64 = 512;

/// Whether a name fits in one line, after a file's size.
pub fn can_name(name: &str) -> bool {
    name.len() as u64 + 22 <= MAX_LINE_BYTES && !name.contains(char::is_control)
}

/// Hashes what passes through it.
struct Hashing<'a, W> {
    out: W,
    hasher: &'a mut Sha256,
}

impl<W: Write> Write for Hashing<'_, W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let written = self.out.write(bytes)?;
        self.hasher.update(&bytes[..written]);
        Ok(written)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }
}

pub struct Writer<W> {
    out: W,
    hasher: Sha256,
}

impl<W: Write> Writer<W> {
    pub fn new(out: W) -> io::Result<Self> {
        let mut writer = Self {
            out,
            hasher: Sha256::new(),
        };
        writeln!(writer.hashing(), "{HEADING}{VERSION}")?;
        Ok(writer)
    }

    fn hashing(&mut self) -> impl Write {
        Hashing {
            out: &mut self.out,
            hasher: &mut self.hasher,
        }
    }

    pub fn add(&mut self, name: &str, file: File) -> io::Result<()> {
        let (size, mut out) = (file.metadata()?.len(), self.hashing());
        writeln!(out, "{size} {name}")?;
        if io::copy(&mut file.take(size), &mut out)? < size {
            return Err(io::Error::other(format!("{name} shrank while it was read")));
        }
        Ok(())
    }

    pub fn finish(mut self) -> io::Result<()> {
        writeln!(self.out, "{END}{}", hex::encode(self.hasher.finalize()))?;
        self.out.flush()
    }
}

pub fn unusable(path: &Path, why: &str) -> Error {
    let message = format!("{} is not a usable backup: {why}", path.display());
    let hint = "Use a file that `loopx state export` wrote. Nothing was changed.";
    Error::new(Code::ImportInvalid, message, hint)
}

pub struct Reader<'a> {
    path: &'a Path,
    file: BufReader<File>,
    hasher: Sha256,
}

impl<'a> Reader<'a> {
    pub fn open(path: &'a Path) -> Result<Self> {
        let file = BufReader::new(File::open(path).doing("read", path)?);
        let mut reader = Self {
            path,
            file,
            hasher: Sha256::new(),
        };
        match reader
            .line()?
            .and_then(|line| line.strip_prefix(HEADING)?.parse::<u32>().ok())
        {
            Some(VERSION) => Ok(reader),
            Some(newer) if newer > VERSION => Err(Error::new(
                Code::StoreTooNew,
                format!(
                    "the backup has format {newer}, and this loopx reads up to format {VERSION}"
                ),
                "Upgrade loopx. Nothing was changed.",
            )),
            _ => Err(Error {
                hint: "Use a file that `loopx state export` wrote, or add --pack to import a \
                       ledger."
                    .into(),
                ..unusable(path, "it does not begin like one")
            }),
        }
    }

    /// None if what comes next is no whole line of text.
    fn line(&mut self) -> Result<Option<String>> {
        let mut line = Vec::new();
        self.file
            .by_ref()
            .take(MAX_LINE_BYTES)
            .read_until(b'\n', &mut line)
            .doing("read", self.path)?;
        self.hasher.update(&line);
        Ok(line
            .pop_if(|last| *last == b'\n')
            .and_then(|_| String::from_utf8(line).ok()))
    }

    /// Writes each file to where `place` says, and counts them. They are sound only if this
    /// succeeds.
    pub fn unpack(mut self, mut place: impl FnMut(&str) -> Result<PathBuf>) -> Result<usize> {
        let path = self.path;
        let cut = || unusable(path, "it is cut short or damaged");
        let changed = || unusable(path, "it was changed");
        let mut count = 0;
        loop {
            let so_far = hex::encode(self.hasher.clone().finalize());
            let line = self.line()?.ok_or_else(cut)?;
            if let Some(stated) = line.strip_prefix(END) {
                let whole =
                    stated == so_far && self.file.fill_buf().doing("read", path)?.is_empty();
                return if whole { Ok(count) } else { Err(changed()) };
            }
            let entry = line
                .split_once(' ')
                .and_then(|(size, name)| Some((size.parse::<u64>().ok()?, name)));
            let (size, name) = entry.ok_or_else(cut)?;
            let target = place(name)?;
            if target.exists() {
                return Err(changed());
            }
            let file = File::create_new(&target).doing("write", &target)?;
            let mut out = Hashing {
                out: &file,
                hasher: &mut self.hasher,
            };
            if io::copy(&mut self.file.by_ref().take(size), &mut out).doing("write", &target)?
                < size
            {
                return Err(cut());
            }
            file.sync_all().doing("write", &target)?;
            count += 1;
        }
    }
}
