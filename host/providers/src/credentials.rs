//! The credentials that the registry declares, as they are on this machine now.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use loopx_kernel::provider::Credential;
use loopx_kernel::safety::Secrets;

use crate::os::FileId;

/// How a job or an `exec` program gets its provider's secret.
pub(crate) const CREDENTIAL_VARIABLE: &str = "LOOPX_CREDENTIAL";
const MAX_FILE_BYTES: u64 = 64 * 1024;

#[derive(Clone, Debug, Default)]
pub struct Credentials {
    pub secrets: Secrets,
    /// The declared variables, and any other that has the value of one.
    variables: Vec<OsString>,
    files: Vec<FileId>,
}

/// Where a credential's `file` is: below the home folder, absolute, or in the project.
pub fn credential_path(root: &Path, file: &str) -> Option<PathBuf> {
    match file.strip_prefix("~/") {
        Some(rest) => Some(env::home_dir()?.join(rest)),
        None => Some(root.join(file)),
    }
}

pub(crate) fn value_of(root: &Path, credential: &Credential) -> Option<String> {
    match credential {
        Credential::Env(name) => env::var(name).ok(),
        Credential::File(file) => {
            let path = credential_path(root, file)?;
            path.metadata()
                .ok()
                .filter(|found| found.is_file() && found.len() <= MAX_FILE_BYTES)?;
            fs::read_to_string(path).ok()
        }
    }
}

impl Credentials {
    pub fn read<'a>(root: &Path, declared: impl IntoIterator<Item = &'a Credential>) -> Self {
        let (mut all, mut values) = (Self::default(), Vec::new());
        let mut add = |credential: &Credential| {
            match credential {
                Credential::Env(name) => {
                    all.variables.extend(env::var_os(name).map(|_| name.into()))
                }
                Credential::File(file) => {
                    all.files
                        .extend(credential_path(root, file).and_then(|path| FileId::at(&path)));
                }
            }
            values.extend(value_of(root, credential).filter(|value| !value.trim().is_empty()));
        };
        declared.into_iter().for_each(&mut add);
        // A job may itself run loopx.
        add(&Credential::Env(CREDENTIAL_VARIABLE.into()));
        for value in &values {
            all.secrets.add(value);
            let copies = env::vars_os().filter(|(_, other)| other == value.trim());
            all.variables.extend(copies.map(|(name, _)| name));
        }
        all
    }

    /// Keeps every declared variable but `own` out of the command's environment.
    pub fn withhold(&self, command: &mut Command, own: Option<&Credential>) {
        let is_own = |name: &OsString| matches!(own, Some(Credential::Env(own)) if *name == **own);
        for name in self.variables.iter().filter(|name| !is_own(name)) {
            command.env_remove(name);
        }
    }

    /// Whether this is a declared credential's file, by whatever name or link it was reached.
    pub fn is_file(&self, metadata: &fs::Metadata) -> bool {
        self.files.contains(&FileId::of(metadata))
    }
}
