//! The one error type: a stable code, the cause, and the fix.

use std::path::Path;
use std::sync::Arc;
use std::{fmt, io};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Object;
use crate::names::name_of;

/// A result whose error is [`Error`] by default.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The public `error_code`. A released code keeps its name and meaning.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Code {
    /// The pack is not enabled for this goal.
    PackDisabled,
    /// The effect needs a higher `autonomy`.
    AutonomyTooLow,
    /// The action is not in `allowed_actions`.
    ActionNotAllowed,
    /// The registry does not list the goal.
    UnknownGoal,
    /// The registry or the store allows it, and the owner has not accepted that on this machine.
    AuthorityPending,
    /// The component's bytes are not the pinned ones.
    PackDigestMismatch,
    /// None of the registry's `trusted_keys` is known to have signed the component.
    PackNotTrusted,
    /// The pack proposed an action that its manifest lacks.
    ActionNotDeclared,
    /// The action does not declare this effect, collection or operation.
    EffectNotDeclared,
    /// A provider, executor, validator or capability is not ready.
    CapabilityNotReady,
    /// A path, todo, job, target or parameter lies outside what was allowed.
    OutOfScope,
    /// A gate is open, or no grant covers the call.
    OwnerGateRequired,
    /// No slot is free in the window.
    QuotaExhausted,
    /// A value does not fit its schema.
    SchemaInvalid,
    /// Text holds a private path, a link or a credential.
    NotPublicSafe,
    /// The provider's check before a write failed.
    PreflightFailed,

    /// The command line is malformed.
    Usage,
    /// An argument has an unusable value.
    InvalidArgument,
    /// Only the owner may do this.
    OwnerOnly,
    /// The goal's `agents` do not include this agent.
    UnknownAgent,
    /// Nothing has this id or name.
    NotFound,
    /// The id is already in use, or the subject changed during the command.
    Conflict,
    /// Another agent holds the todo's lease.
    ClaimHeld,
    /// The move is not legal from the current state.
    IllegalTransition,
    /// No todo can run now.
    NotRunnable,
    /// The todo's validation did not pass.
    ValidationFailed,
    /// The turn ended without a validated result; `turn.result_kind` says how.
    TurnFailed,
    /// The caller interrupted the command.
    Interrupted,
    /// A size or nesting limit was exceeded.
    LimitExceeded,
    /// The registry cannot be read as written.
    RegistryInvalid,
    /// A ledger file exists that the store has never seen.
    LedgerNeedsImport,
    /// A file to import has a line or a field that cannot be read.
    ImportInvalid,
    /// A newer loopx wrote the store.
    StoreTooNew,
    /// The project had a store, which is gone or was replaced while the command ran.
    StoreMissing,
    /// The store lacks work that was acknowledged.
    StoreBehind,
    /// The store is on a network file system, and another machine holds it.
    StoreHeld,
    /// The store cannot be read or written.
    StoreFailed,
    /// A file or stream cannot be read or written.
    IoFailed,
    /// An OCI registry asks for a login, or refuses the stored one.
    LoginRequired,
    /// A provider is down, slow or answered with garbage.
    ProviderFailed,
    /// The address names an earlier binding of its recipient.
    StaleAddress,
    /// The owner has not granted this source access to this recipient.
    GrantRequired,
    /// A program that builds packs is missing.
    ToolchainMissing,
    /// The pack's own build failed.
    BuildFailed,
    /// A scenario or a `doctor` check failed.
    CheckFailed,

    /// The pack returned an error of its own.
    PackRefused,
    /// The file is not a pack, or its manifest is malformed.
    PackInvalid,
    /// The pack needs an import or an interface version that this host lacks.
    PackIncompatible,
    /// The pack panicked.
    PackPanicked,
    /// The pack trapped, or exited.
    PackTrapped,
    /// The pack recursed too deeply.
    PackStackOverflow,
    /// The pack's reply is malformed.
    PackReplyInvalid,
    /// The pack exceeded `limits.fuel`.
    PackFuelExhausted,
    /// The pack exceeded `limits.wall_seconds`.
    PackTimedOut,
    /// The pack exceeded `limits.memory_mib`.
    PackMemoryExceeded,
    /// The pack exceeded `limits.reply_mib`.
    PackReplyTooLarge,
    /// The pack exceeded `limits.proposals`.
    PackTooManyProposals,
    /// The pack exceeded `limits.read_mib`.
    PackReadExceeded,
    /// The pack exceeded `limits.handles`.
    PackTooManyHandles,
    /// The pack exceeded `limits.rounds`.
    PackTooManyRounds,
    /// The component is larger than `limits.component_mib`.
    PackTooLarge,

    /// A fault in loopx itself.
    Internal,
}

impl fmt::Display for Code {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&name_of(self))
    }
}

/// A refusal or a failure.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Error {
    #[serde(rename = "error")]
    pub message: String,
    #[serde(rename = "error_code")]
    pub code: Code,
    pub hint: String,
    /// Further fields of the JSON reply.
    #[serde(flatten)]
    pub details: Box<Object>,
    /// The failure in a library or the system that led to it. Callers are never shown it.
    #[serde(skip)]
    pub source: Option<Source>,
}

/// The underlying cause of an [`Error`].
#[derive(Clone, Debug)]
pub struct Source(Arc<dyn std::error::Error + Send + Sync>);

impl PartialEq for Source {
    fn eq(&self, other: &Self) -> bool {
        self.0.to_string() == other.0.to_string()
    }
}

impl Error {
    /// An error whose `message` gives the cause and whose `hint` gives the fix.
    pub fn new(code: Code, message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self {
            code,
            message: message.into(),
            hint: hint.into(),
            details: Box::default(),
            source: None,
        }
    }

    /// Keeps the failure that led to this error.
    #[must_use]
    pub fn caused_by(self, source: impl std::error::Error + Send + Sync + 'static) -> Self {
        Self {
            source: Some(Source(Arc::new(source))),
            ..self
        }
    }

    /// Whether the whole request must stop: the store is unusable, or the caller interrupted. Any
    /// other error affects only the piece of work that raised it.
    pub fn is_fatal(&self) -> bool {
        matches!(
            self.code,
            Code::StoreFailed | Code::StoreMissing | Code::Interrupted
        )
    }

    /// The message and the hint, as one text.
    pub fn with_hint(&self) -> String {
        format!("{self}. {}", self.hint)
    }

    /// Adds a field to the JSON reply.
    #[must_use]
    pub fn with(mut self, field: &str, value: impl Serialize) -> Self {
        self.details.insert(
            field.into(),
            serde_json::to_value(value).unwrap_or_default(),
        );
        self
    }

    /// An `InvalidArgument` error.
    pub fn invalid(message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self::new(Code::InvalidArgument, message, hint)
    }

    /// The refusal of something that waits for `registry accept`.
    pub fn pending(message: impl Into<String>) -> Self {
        let hint =
            "The owner can read `loopx registry diff`, and then run `loopx registry accept`.";
        Self::new(Code::AuthorityPending, message, hint)
    }

    /// An `Internal` error, for a bug in loopx.
    pub fn internal(cause: impl fmt::Display) -> Self {
        Self::new(
            Code::Internal,
            cause.to_string(),
            "This is a fault in loopx; please report it.",
        )
    }

    /// An `IoFailed` error with a hint for its cause. `doing` is a verb, such as "read".
    pub fn io(doing: &str, path: &Path, cause: io::Error) -> Self {
        use io::ErrorKind as Kind;
        let hint = match cause.kind() {
            Kind::NotFound => "Check the path.",
            Kind::PermissionDenied | Kind::ReadOnlyFilesystem => {
                "Give this user access to it, then run the command again."
            }
            Kind::StorageFull | Kind::QuotaExceeded | Kind::FileTooLarge => {
                "Free some disk space, then run the command again."
            }
            Kind::IsADirectory => "Name a file, not a folder.",
            _ => "Mend the cause, then run the command again.",
        };
        Self::new(
            Code::IoFailed,
            format!("cannot {doing} {}: {cause}", path.display()),
            hint,
        )
        .caused_by(cause)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        self.source.as_ref().map(|source| &*source.0 as _)
    }
}

/// Adds the path to an I/O failure.
pub trait IoContext<T> {
    fn doing(self, verb: &str, path: &Path) -> Result<T>;
}

impl<T> IoContext<T> for io::Result<T> {
    fn doing(self, verb: &str, path: &Path) -> Result<T> {
        self.map_err(|cause| Error::io(verb, path, cause))
    }
}
