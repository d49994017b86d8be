//! A command's answer, and how it is printed.

use std::io::{self, Write};
use std::process::ExitCode;

use loopx_control::Project;
use loopx_kernel::{Code, Error, Object, Result, safety};
use serde::Serialize;
use serde_json::Value;

use crate::args::Format;
use crate::render;

/// What a command has to say when it succeeds.
#[derive(Debug, Default)]
pub struct Reply {
    pub fields: Object,
    /// For people, in place of the fields.
    text: Option<String>,
    /// The command has printed all that it had to.
    silent: bool,
}

pub struct Answer {
    pub result: Result<Reply>,
    pub warnings: Vec<String>,
}

impl Reply {
    pub fn of(field: &str, value: impl Serialize) -> Self {
        Self::default().and(field, value)
    }

    /// The fields of a struct or a map.
    pub fn flat(value: impl Serialize) -> Self {
        let fields = if let Ok(Value::Object(fields)) = serde_json::to_value(value) {
            fields
        } else {
            Object::new()
        };
        Self {
            fields,
            ..Self::default()
        }
    }

    pub fn silent() -> Self {
        Self {
            silent: true,
            ..Self::default()
        }
    }

    #[must_use]
    pub fn and(mut self, field: &str, value: impl Serialize) -> Self {
        self.fields.insert(
            field.into(),
            serde_json::to_value(value).unwrap_or_default(),
        );
        self
    }

    #[must_use]
    pub fn with_text(self, text: impl Into<String>) -> Self {
        Self {
            text: Some(text.into()),
            ..self
        }
    }

    /// Shows people a table of some of the fields of the list in `field`, or says that it is empty.
    /// The column `a/b` is headed `a`, and shows that field's `b`.
    #[must_use]
    pub fn tabulated(self, field: &str, columns: &[&str], empty: &str) -> Self {
        let cell = |value: &Value| match value {
            Value::Null => String::new(),
            Value::String(text) => safety::clip(text, 120),
            Value::Array(items) => items
                .iter()
                .map(|item| item.as_str().map_or_else(|| item.to_string(), Into::into))
                .collect::<Vec<_>>()
                .join("; "),
            other => other.to_string(),
        };
        let items = self
            .fields
            .get(field)
            .and_then(Value::as_array)
            .map_or(&[][..], Vec::as_slice);
        let at = |item: &Value, column: &str| {
            item.pointer(&format!("/{column}"))
                .map(cell)
                .unwrap_or_default()
        };
        let is_filled = |column: &&str| items.iter().any(|item| !at(item, column).is_empty());
        let filled: Vec<&str> = columns.iter().copied().filter(is_filled).collect();
        let rows: Vec<Vec<String>> = items
            .iter()
            .map(|item| filled.iter().map(|column| at(item, column)).collect())
            .collect();
        let headings: Vec<&str> = filled
            .iter()
            .filter_map(|column| column.split('/').next())
            .collect();
        self.with_text(if rows.is_empty() {
            format!("{empty}\n")
        } else {
            render::table(&headings, &rows)
        })
    }

    pub fn text(&self) -> String {
        self.text
            .clone()
            .unwrap_or_else(|| render::object(&self.fields))
    }
}

impl From<Result<Reply>> for Answer {
    fn from(result: Result<Reply>) -> Self {
        Self {
            result,
            warnings: Vec::new(),
        }
    }
}

impl Answer {
    /// Ends a use case. What was stored before a credential was declared loses it here.
    pub fn of(project: &Project, mut result: Result<Reply>) -> Self {
        let (warnings, credentials) = (project.finish(), project.credentials());
        let secrets = &credentials.secrets;
        if secrets.is_empty() {
            return Self { result, warnings };
        }
        let (fields, texts): (&mut Object, Vec<&mut String>) = match &mut result {
            Ok(reply) => (&mut reply.fields, reply.text.iter_mut().collect()),
            Err(error) => (
                &mut error.details,
                vec![&mut error.message, &mut error.hint],
            ),
        };
        fields
            .values_mut()
            .for_each(|value| secrets.redact_value(value));
        texts
            .into_iter()
            .for_each(|text| *text = secrets.redact(text));
        Self {
            result,
            warnings: warnings
                .iter()
                .map(|warning| secrets.redact(warning))
                .collect(),
        }
    }
    /// The one object of `--format json`.
    pub fn json(&self) -> Object {
        let mut object = Object::from_iter([("ok".into(), self.result.is_ok().into())]);
        object.extend(match &self.result {
            Ok(reply) => reply.fields.clone(),
            Err(error) => Reply::flat(error).fields,
        });
        if !self.warnings.is_empty() {
            object.insert("warnings".into(), self.warnings.clone().into());
        }
        object
    }

    /// For people: what goes to stdout, and what to stderr.
    pub fn text(&self) -> (String, String) {
        let warnings: String = self
            .warnings
            .iter()
            .map(|warning| format!("warning: {}\n", safety::clip(warning, 2_000)))
            .collect();
        let (out, complaint) = match &self.result {
            Ok(reply) => (reply.text(), String::new()),
            Err(Error {
                message,
                code,
                hint,
                ..
            }) => (
                String::new(),
                format!(
                    "error ({code}): {}\nhint: {}\n",
                    safety::clip(message, 4_000),
                    hint.trim_end()
                ),
            ),
        };
        (
            safety::printable(&out),
            safety::printable(&(warnings + &complaint)),
        )
    }

    pub fn print(&self, format: Format) -> ExitCode {
        let (out, complaint) = match (&self.result, format) {
            (Ok(Reply { silent: true, .. }), _) => (String::new(), self.text().1),
            (_, Format::Json) => (json_line(&self.json()), String::new()),
            (_, Format::Markdown) => self.text(),
        };
        let written = write_out(&out);
        note(&complaint);
        match (&self.result, written) {
            (Err(error), _) if error.code == Code::Usage => ExitCode::from(2),
            (Err(_), Ok(())) => ExitCode::FAILURE,
            (Ok(_), Ok(())) => ExitCode::SUCCESS,
            (result, Err(error)) => {
                let outcome = result.as_ref().map_or_else(
                    |refusal| format!("was refused: {refusal}"),
                    |_| "was carried out".into(),
                );
                note(&safety::printable(&format!(
                    "error (io_failed): {error}\nhint: The command itself {outcome}.\n"
                )));
                ExitCode::FAILURE
            }
        }
    }
}

pub fn json_line(object: &Object) -> String {
    let json = serde_json::to_string(object).unwrap_or_default();
    // JSON escapes only the first block of control characters; a terminal obeys more.
    let escape = |c: char| {
        if c.is_control() {
            format!("\\u{:04x}", u32::from(c))
        } else {
            c.into()
        }
    };
    if json.contains(char::is_control) {
        json.chars().map(escape).collect::<String>() + "\n"
    } else {
        json + "\n"
    }
}

pub fn write_out(text: &str) -> Result<()> {
    let mut stdout = io::stdout().lock();
    stdout
        .write_all(text.as_bytes())
        .and_then(|()| stdout.flush())
        .map_err(|cause| Error::io("write to", "stdout".as_ref(), &cause))
}

/// Writes to stderr. If that fails there is nowhere left to say so.
pub fn note(text: &str) {
    io::stderr().write_all(text.as_bytes()).ok();
}
