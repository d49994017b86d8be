//! Texts that may hold links, paths and code. Only their first line is public, and that redacted.

use serde::{Deserialize, Serialize};

use crate::record::Record;
use crate::safety::{self, MAX_PROSE, Secrets};
use crate::{Code, Error, GateId, Result, TodoId, digest};

/// The most bytes in a todo's text, a question, a note or an objective.
pub const MAX_TEXT_BYTES: usize = 256 << 10;

/// A text as its author wrote it. It is stored apart from the record that has its title.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PrivateText {
    /// The text's digest, or else the [`Slot`] that it fills.
    pub id: String,
    /// What everyone may see of it.
    pub title: String,
    pub text: String,
}

/// A field whose whole text is kept beside its record.
#[derive(Clone, Copy)]
pub enum Slot<'a> {
    Question(&'a GateId),
    Decision(&'a GateId),
    Note(&'a TodoId),
}

impl Slot<'_> {
    /// The id of the text that fills it.
    pub fn id(self) -> String {
        match self {
            Self::Question(id) => format!("question:{id}"),
            Self::Decision(id) => format!("decision:{id}"),
            Self::Note(id) => format!("note:{id}"),
        }
    }
}

/// The first line that is not blank, without its private paths, links and credentials.
pub fn title_of(text: &str) -> String {
    let titles = text
        .split(['\n', '\r'])
        .map(|line| safety::scrub(line, MAX_PROSE));
    titles
        .into_iter()
        .find(|title| !title.is_empty())
        .unwrap_or_default()
}

impl PrivateText {
    /// Refuses a text that is blank, too long, not text, or holds a credential.
    pub fn new(field: &str, text: &str, secrets: &Secrets) -> Result<Self> {
        if text.len() > MAX_TEXT_BYTES {
            let message = format!(
                "{field} has {} bytes, and the most is {} KiB",
                text.len(),
                MAX_TEXT_BYTES >> 10
            );
            return Err(Error::new(
                Code::LimitExceeded,
                message,
                "Put the rest in a file of the project, and name that.",
            ));
        }
        if text.contains('\0') {
            return Err(Error::invalid(
                format!("{field} holds NUL bytes, so it is not text"),
                "Save it as UTF-8.",
            ));
        }
        secrets.check(field, text)?;
        safety::check_no_credential(field, text)?;
        match title_of(text) {
            title if title.is_empty() => Err(Error::invalid(
                format!("{field} is empty"),
                format!("Give {field} a value."),
            )),
            title => Ok(Self {
                id: digest::of_bytes(text),
                title,
                text: text.into(),
            }),
        }
    }

    /// The digest under which a todo finds it. None if its title says it all.
    pub fn digest(&self) -> Option<String> {
        (self.text != self.title).then(|| self.id.clone())
    }

    /// The same text, to be stored for one field.
    #[must_use]
    pub fn in_slot(&self, slot: Slot<'_>) -> Self {
        Self {
            id: slot.id(),
            ..self.clone()
        }
    }

    /// `public` with the whole text in place of the title, if it ends with that.
    pub fn expand(&self, public: &str) -> String {
        public
            .strip_suffix(&self.title)
            .map_or_else(|| public.into(), |head| format!("{head}{}", self.text))
    }
}

impl Record for PrivateText {
    type Id = str;

    const KIND: &'static str = "private_text";
    const NOUN: &'static str = "text";
    const SCOPE_IS_GOAL: bool = false;

    fn id(&self) -> &str {
        &self.id
    }

    fn scope(&self) -> &str {
        "project"
    }

    fn is_live(&self) -> bool {
        false
    }
}
