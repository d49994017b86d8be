//! Why a call failed, and what that says about its effect.

use std::io;

pub(crate) type CallResult<T> = Result<T, Fault>;

/// A failed call. Packs see the message, so it must hold no URL, absolute path or raw reply.
#[derive(Debug)]
pub(crate) struct Fault {
    pub message: String,
    certainty: Certainty,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Certainty {
    Refused,
    Down,
    Unsure,
}

impl Fault {
    /// Nothing happened, and asking again would not help.
    pub fn refused(message: impl Into<String>) -> Self {
        Self {
            message: message.into(),
            certainty: Certainty::Refused,
        }
    }

    /// Nothing happened, but a later try may work.
    pub fn down(message: impl Into<String>) -> Self {
        Self {
            message: message.into(),
            certainty: Certainty::Down,
        }
    }

    /// The other side may have acted.
    pub fn unsure(message: impl Into<String>) -> Self {
        Self {
            message: message.into(),
            certainty: Certainty::Unsure,
        }
    }

    /// For `map_err`. `doing` follows "cannot", such as "read the artifact".
    pub fn io(doing: &str) -> impl Fn(io::Error) -> Self {
        // Some libraries add the path to an error, and the kind alone has none.
        move |cause| match cause.kind() {
            kind if cause.raw_os_error().is_none() && kind != io::ErrorKind::Other => {
                Self::refused(format!("cannot {doing}: {kind}"))
            }
            _ => Self::refused(format!("cannot {doing}: {cause}")),
        }
    }

    /// The same fault, for a step before anything was sent: the write cannot have happened.
    pub fn before_sending(self) -> Self {
        if self.may_have_happened() {
            Self::down(self.message)
        } else {
            self
        }
    }

    /// The same fault, for a step after sending: the write may have happened.
    pub fn after_sending(self) -> Self {
        Self::unsure(self.message)
    }

    pub fn is_transient(&self) -> bool {
        self.certainty != Certainty::Refused
    }

    pub fn may_have_happened(&self) -> bool {
        self.certainty == Certainty::Unsure
    }
}

/// Turns a failed check into a readiness probe's list of what is missing.
pub(crate) fn probe_result<T>(check: CallResult<T>) -> Vec<String> {
    check.err().map(|fault| fault.message).into_iter().collect()
}
