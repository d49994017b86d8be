//! What an entry's common keys mean on this machine: limits, the credential, folders and the log.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use loopx_kernel::names::is_id;
use loopx_kernel::provider::Credential;
use loopx_kernel::safety::{clip, printable};

use crate::command::{self, End, Finished, Spec};
use crate::credentials::value_of;
use crate::fault::{CallResult, Fault};
use crate::{Provider, os};

const MAX_NOTE_CHARS: usize = 4096;
const MAX_LOG_BYTES: u64 = 4 << 20;

impl Provider<'_> {
    pub(crate) fn timeout(&self) -> Duration {
        Duration::from_secs(self.entry.timeout_seconds.unwrap_or(30))
    }

    pub(crate) fn max_bytes(&self) -> u64 {
        self.entry.max_mib.unwrap_or(64).saturating_mul(1 << 20)
    }

    pub(crate) fn too_slow(&self) -> String {
        format!(
            "there was no answer within {} s (`timeout_seconds`)",
            self.timeout().as_secs()
        )
    }

    pub(crate) fn too_large(&self, what: &str) -> String {
        format!(
            "{what} is larger than {} MiB (`max_mib`)",
            self.max_bytes() >> 20
        )
    }

    /// Reads a regular file below `folder`, up to the size cap. `what` names it, such as "the
    /// artifact".
    pub(crate) fn read_file(
        &self,
        what: &str,
        folder: &Path,
        relative: &str,
    ) -> CallResult<Vec<u8>> {
        let mut bytes = Vec::new();
        os::open_beneath(folder, Path::new(relative))
            .and_then(|file| {
                file.take(self.max_bytes().saturating_add(1))
                    .read_to_end(&mut bytes)
            })
            .map_err(Fault::io(&format!("read {what}")))?;
        if bytes.len() as u64 > self.max_bytes() {
            Err(Fault::refused(self.too_large(what)))
        } else {
            Ok(bytes)
        }
    }

    /// Read afresh for each call, so a rotated secret needs no restart.
    pub(crate) fn secret(&self) -> CallResult<Option<String>> {
        let Some(credential) = &self.entry.credential else {
            return Ok(None);
        };
        let place = match credential {
            Credential::Env(name) => format!("environment variable {name}"),
            Credential::File(_) => "the file that `credential` names".into(),
        };
        match value_of(&self.environment.root, credential)
            .as_deref()
            .map(|secret| secret.trim_start_matches('\u{feff}').trim())
        {
            None | Some("") => Err(Fault::refused(format!(
                "the credential is missing from {place}"
            ))),
            Some(secret) if secret.contains(char::is_control) => Err(Fault::refused(format!(
                "the credential in {place} is not one line of text"
            ))),
            Some(secret) => Ok(Some(secret.into())),
        }
    }

    pub(crate) fn reveals_secret(&self, bytes: &[u8]) -> bool {
        self.environment.credentials.secrets.occur_in(bytes)
    }

    /// Whether a token from the remote system is safe to store and show.
    pub(crate) fn can_show(&self, word: &str) -> bool {
        is_id(&word.replace(':', "-")) && !self.reveals_secret(word.as_bytes())
    }

    /// Appends raw remote output, with secrets redacted, to the provider's local log.
    pub(crate) fn note(&self, about: &str, raw: &str) {
        let raw = self.environment.credentials.secrets.redact(raw);
        let raw: String = raw.trim().chars().take(MAX_NOTE_CHARS).collect();
        let path = self.state_path("log");
        if fs::metadata(&path).is_ok_and(|log| log.len() > MAX_LOG_BYTES) {
            let _ = fs::rename(&path, path.with_extension("log.old"));
        }
        // Ignore logging errors: the call's own fault is the one to report.
        let _ = self.open_state("log").and_then(|mut log| {
            log.write_all(format!("{about}: {}\n", printable(&raw)).as_bytes())
        });
    }

    /// A local file of this provider, which all threads and processes in the project share.
    pub(crate) fn state_path(&self, extension: &str) -> PathBuf {
        let name = format!("providers/{}.{extension}", self.name);
        self.environment.local.join(name)
    }

    /// Opens that file to read and append, and creates it if need be.
    pub(crate) fn open_state(&self, extension: &str) -> io::Result<File> {
        os::create_private_dir(&self.environment.local.join("providers"))?;
        File::options()
            .create(true)
            .read(true)
            .append(true)
            .open(self.state_path(extension))
    }

    /// The entry's `path`, which only a job provider may leave out. A relative one may not lead out
    /// of the project.
    pub(crate) fn folder(&self) -> CallResult<PathBuf> {
        match self.entry.path.as_deref().map(Path::new) {
            None => Ok(self.environment.local.join("jobs")),
            Some(path) if path.is_absolute() => Ok(path.into()),
            Some(path) => inside(&self.environment.root, path),
        }
    }

    pub(crate) fn find_program(&self, name: &str) -> CallResult<PathBuf> {
        os::find_program(name, &self.environment.root).ok_or_else(|| {
            Fault::refused(format!(
                "program `{}` is missing or not executable",
                short_name(name)
            ))
        })
    }

    /// Runs a program under the entry's limits and returns its stdout. Fails unless it exits.
    pub(crate) fn run(
        &self,
        argv: &[String],
        env: &[(&str, &str)],
        stdin: &[u8],
    ) -> CallResult<(Finished, Vec<u8>)> {
        let program = argv.first().map_or("", String::as_str);
        self.find_program(program)?;
        let (timeout, max_output_bytes) = (self.timeout(), self.max_bytes());
        let spec = Spec {
            argv,
            cwd: &self.environment.root,
            env,
            credentials: &self.environment.credentials,
            cancellation: &self.environment.cancellation,
            own_credential: self.entry.credential.as_ref(),
            stdin,
            drain: false,
            timeout,
            max_output_bytes,
            log: None,
            cancelled: &|| false,
        };
        let (name, mut stdout) = (short_name(program), Vec::new());
        let finished =
            command::run(&spec, &mut |chunk| stdout.extend_from_slice(chunk)).map_err(|error| {
                self.note(&name, &error.message);
                Fault::refused(format!(
                    "program `{name}` cannot start; the provider's log has the cause"
                ))
            })?;
        if finished.end != End::Exited(0) {
            self.note(&format!("{name} {}", finished.end), &finished.stderr_tail);
        }
        match finished.end {
            End::Exited(_) => Ok((finished, stdout)),
            End::TimedOut => Err(Fault::unsure(self.too_slow())),
            End::Flooded => Err(Fault::unsure(self.too_large("the reply"))),
            end => Err(Fault::unsure(format!("program `{name}` {end}"))),
        }
    }
}

fn short_name(program: &str) -> String {
    clip(program.rsplit('/').next().unwrap_or(program), 60)
}

/// `base/relative`, which need not exist yet, unless a symbolic link takes it somewhere else.
pub(crate) fn inside(base: &Path, relative: &Path) -> CallResult<PathBuf> {
    let path = base.join(relative);
    let existing = path
        .ancestors()
        .take_while(|step| *step != base)
        .find(|step| step.symlink_metadata().is_ok());
    let stays = existing.is_none_or(|step| match (step.canonicalize(), base.canonicalize()) {
        (Ok(step), Ok(base)) => step.starts_with(base),
        _ => false,
    });
    if stays {
        Ok(path)
    } else {
        Err(Fault::refused(
            "a symbolic link leads out of the provider's folder",
        ))
    }
}

/// Whether files could be made in `folder`, once it is created.
pub(crate) fn check_writable(folder: &Path) -> CallResult<()> {
    let existing = folder
        .ancestors()
        .find(|step| step.symlink_metadata().is_ok());
    if existing.is_some_and(os::can_write_in) {
        return Ok(());
    }
    Err(Fault::refused(
        "the provider's `path` is not a folder that this user can write to",
    ))
}
