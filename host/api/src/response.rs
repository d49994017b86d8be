//! What comes back for a request, and its one JSON form.

use loopx_kernel::safety::Secrets;
use loopx_kernel::{Error, Object, Result};
use serde::Serialize;
use serde_json::Value;

/// How a request ended, with the warnings that it gave on the way.
#[derive(Clone, Debug)]
pub struct Response<T> {
    pub outcome: Outcome<T>,
    pub warnings: Vec<String>,
}

/// How a request ended.
#[derive(Clone, Debug)]
pub enum Outcome<T> {
    /// It was carried out.
    Done(T),
    /// It was carried out, and its reply reports a failure, such as that of a turn.
    Unsuccessful(T, Error),
    /// Nothing was done. The owner can agree to the terms by sending the request again.
    Confirm(Confirmation),
    /// It was refused, or it could not be finished.
    Failed(Error),
}

/// What the owner is asked to agree to.
#[derive(Clone, Debug)]
pub struct Confirmation {
    /// The decision, in words for a person.
    pub terms: String,
    /// Send this with the request to agree. It changes when the thing to decide does.
    pub digest: String,
    /// What to tell a caller who does not agree.
    pub refusal: Error,
}

impl<T> From<Result<T>> for Response<T> {
    fn from(result: Result<T>) -> Self {
        Self {
            outcome: result.map_or_else(Outcome::Failed, Outcome::Done),
            warnings: Vec::new(),
        }
    }
}

impl<T> Outcome<T> {
    /// The reply, if the request was carried out.
    pub fn reply(&self) -> Option<&T> {
        match self {
            Self::Done(reply) | Self::Unsuccessful(reply, _) => Some(reply),
            Self::Confirm(_) | Self::Failed(_) => None,
        }
    }

    /// The error to report, unless the request succeeded.
    pub fn error(&self) -> Option<&Error> {
        match self {
            Self::Done(_) => None,
            Self::Confirm(confirmation) => Some(&confirmation.refusal),
            Self::Unsuccessful(_, error) | Self::Failed(error) => Some(error),
        }
    }

    /// The reply of a request that succeeded, or else the error to report.
    pub fn into_result(self) -> Result<T> {
        match self {
            Self::Done(reply) => Ok(reply),
            Self::Confirm(confirmation) => Err(confirmation.refusal),
            Self::Unsuccessful(_, error) | Self::Failed(error) => Err(error),
        }
    }
}

impl<T: Serialize> Response<T> {
    /// One object with `ok`, the error's fields, the reply's fields and `warnings`.
    ///
    /// `secrets` are redacted, because a text may have been stored before they were declared.
    pub fn to_json(&self, secrets: &Secrets) -> Object {
        let error = self.outcome.error();
        let mut object = Object::from_iter([("ok".into(), error.is_none().into())]);
        object.extend(error.map(fields_of).unwrap_or_default());
        object.extend(self.outcome.reply().map(fields_of).unwrap_or_default());
        if !self.warnings.is_empty() {
            object.insert("warnings".into(), self.warnings.clone().into());
        }
        if !secrets.is_empty() {
            let texts = object.iter_mut().filter(|(name, _)| *name != "error_code");
            texts.for_each(|(_, value)| secrets.redact_value(value));
        }
        object
    }
}

/// The fields of a reply, as its JSON has them.
pub fn fields_of(reply: &impl Serialize) -> Object {
    match serde_json::to_value(reply) {
        Ok(Value::Object(fields)) => fields,
        _ => Object::new(),
    }
}

/// One line of JSON that is safe to print on a terminal.
pub fn json_line(object: &Object) -> String {
    let json = serde_json::to_string(object).unwrap_or_default();
    if !json.contains(char::is_control) {
        return json + "\n";
    }
    // JSON escapes only the first block of control characters, and a terminal obeys more.
    let escape = |c: char| {
        if c.is_control() {
            format!("\\u{:04x}", u32::from(c))
        } else {
            c.into()
        }
    };
    json.chars().map(escape).collect::<String>() + "\n"
}
