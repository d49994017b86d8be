//! A pack's own refusal.

use std::fmt;

/// The result of anything that a pack does.
pub type Result<T, E = Failure> = std::result::Result<T, E>;

/// Why a pack gives no answer. The call fails, and nothing that it would have proposed happens.
///
/// `?` turns any [`std::error::Error`] into a failure with the code `pack_error`.
///
/// ```
/// use loopx_sdk::{Failure, Result};
///
/// fn seeds(text: &str) -> Result<u32> {
///     match text.parse()? {
///         0 => Err(Failure::invalid("there are no seeds", "Give at least one.")),
///         count => Ok(count),
///     }
/// }
/// assert_eq!(seeds("0").unwrap_err().code, "invalid_argument");
/// assert_eq!(seeds("many").unwrap_err().code, "pack_error");
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Failure {
    /// For programs, in snake case. The caller sees it as `pack_error_code`, under the `error_code`
    /// `pack_refused`.
    pub code: String,
    /// What is wrong.
    pub message: String,
    /// What to do about it.
    pub hint: String,
}

impl Failure {
    /// A failure with a code of the pack's own.
    #[inline(never)]
    pub fn new(
        code: impl Into<String>,
        message: impl Into<String>,
        hint: impl Into<String>,
    ) -> Self {
        Self {
            code: code.into(),
            message: message.into(),
            hint: hint.into(),
        }
    }

    /// The caller's input makes no sense: the code is `invalid_argument`.
    #[inline(never)]
    pub fn invalid(message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self::new("invalid_argument", message, hint)
    }

    /// Replaces the hint.
    #[must_use]
    pub fn with_hint(self, hint: impl Into<String>) -> Self {
        Self {
            hint: hint.into(),
            ..self
        }
    }

    #[inline(never)]
    pub(crate) fn bug(message: String) -> Self {
        Self::new("pack_error", message, "Report this to the pack's author.")
    }

    #[inline(never)]
    pub(crate) fn unreadable(message: String) -> Self {
        Self::new(
            "read_refused",
            message,
            "A pack reads only its own state, its file arguments and `read_scope`.",
        )
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl<E: std::error::Error> From<E> for Failure {
    #[inline(never)]
    fn from(error: E) -> Self {
        Self::new(
            "pack_error",
            error.to_string(),
            "Check the input. If it is right, report this to the pack's author.",
        )
    }
}
