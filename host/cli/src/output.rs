//! Prints a response, and chooses the exit status.

use std::io::{self, Write};
use std::process::ExitCode;

use clap::ValueEnum;
use loopx_api::{Response, json_line};
use loopx_kernel::error::IoContext;
use loopx_kernel::safety::Secrets;
use loopx_kernel::{Code, Error, Result, safety};

use crate::draw::Draw;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum)]
pub enum Format {
    #[default]
    Markdown,
    Json,
}

pub fn print<T: Draw>(response: &Response<T>, format: Format, secrets: &Secrets) -> ExitCode {
    let error = response.outcome.error();
    let (out, notes) = match format {
        Format::Json => (json_line(&response.to_json(secrets)), String::new()),
        Format::Markdown => {
            let reply = response
                .outcome
                .reply()
                .filter(|_| error.is_none() || T::DRAWN_ON_FAILURE);
            let out = T::SANITIZE(&secrets.redact(&reply.map(T::draw).unwrap_or_default()));
            (out, notes(&response.warnings, error, secrets))
        }
    };
    let written = write_out(&out);
    note(&notes);
    exit_status(error, written)
}

/// The warnings and the error, for stderr.
fn notes(warnings: &[String], error: Option<&Error>, secrets: &Secrets) -> String {
    let clip = |text: &str, most| safety::clip(&secrets.redact(text), most);
    let mut notes: String = warnings
        .iter()
        .map(|text| format!("warning: {}\n", clip(text, 2_000)))
        .collect();
    if let Some(Error {
        message,
        code,
        hint,
        ..
    }) = error
    {
        let (message, hint) = (clip(message, 4_000), secrets.redact(hint.trim_end()));
        notes += &format!("error ({code}): {message}\nhint: {hint}\n");
    }
    safety::printable(&notes)
}

fn exit_status(error: Option<&Error>, written: Result<()>) -> ExitCode {
    match (error, written) {
        (Some(error), _) if error.code == Code::Usage => ExitCode::from(2),
        (Some(_), Ok(())) => ExitCode::FAILURE,
        (None, Ok(())) => ExitCode::SUCCESS,
        (_, Err(cause)) => {
            let outcome = error.map_or("was carried out".into(), |it| {
                format!("was refused: {}", it.code)
            });
            note(&format!(
                "error (io_failed): {cause}\nhint: The command itself {outcome}.\n"
            ));
            ExitCode::FAILURE
        }
    }
}

pub fn write_out(text: &str) -> Result<()> {
    let mut stdout = io::stdout().lock();
    let written = stdout
        .write_all(text.as_bytes())
        .and_then(|()| stdout.flush());
    written.doing("write to", "stdout".as_ref())
}

/// Writes to stderr. If that fails, there is nowhere left to say so.
pub fn note(text: &str) {
    io::stderr().write_all(text.as_bytes()).ok();
}
