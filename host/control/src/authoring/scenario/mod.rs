//! `pack test`: scenarios, run on the real component under the real limits and policy.

mod expectation;
mod format;
mod stage;

use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use loopx_kernel::error::IoContext;
use loopx_kernel::pack::manifest::{Argument, ArgumentKind, Manifest};
use loopx_kernel::registry::PackEntry;
use loopx_kernel::{Code, Error, Object, Result, safety, schema};
use loopx_registry::yaml::{self, Document, Edit, YamlError};
use loopx_store::files::{self, Durability};
use serde::{Deserialize, Serialize};
use serde_json::json;

pub use self::format::Scenario;
use self::stage::Stage;
use super::Difference;
use crate::Host;
use crate::packs::Pack;

#[derive(Clone, Debug, Default, Serialize)]
pub struct ScenarioReport {
    pub file: String,
    pub passed: bool,
    /// Why the scenario could not be set up or finished.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    pub calls: Vec<CallReport>,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct CallReport {
    pub call: String,
    pub line: usize,
    pub passed: bool,
    pub fuel: u64,
    pub memory_bytes: u64,
    /// Its `expect` was written anew.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub updated: bool,
    /// `before` is what was expected.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub differences: Vec<Difference>,
    /// For a call that did not pass: its error, such as a panic's message and line.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// For a call that did not pass: what the pack logged.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub log: String,
}

/// The scenario files of the pack in `folder`, by name.
pub fn find(folder: &Path) -> Result<Vec<PathBuf>> {
    let folder = folder.join("scenarios");
    let entries = fs::read_dir(&folder)
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path());
    let mut found: Vec<PathBuf> = entries
        .filter(|path| {
            path.is_file()
                && path
                    .extension()
                    .is_some_and(|end| end == "yaml" || end == "yml")
        })
        .collect();
    found.sort();
    if found.is_empty() {
        let hint = "Name the pack's folder. `loopx pack new` makes one with a scenario.";
        return Err(Error::new(
            Code::NotFound,
            format!("there is no .yaml file in {}", folder.display()),
            hint,
        ));
    }
    Ok(found)
}

/// With `update`, an `expect` that is missing or out of date is written into the file.
pub fn run(host: &Host, pack: &Arc<Pack>, path: &Path, update: bool) -> ScenarioReport {
    let file = safety::clip(&path.file_name().unwrap_or_default().to_string_lossy(), 200);
    let mut calls = Vec::new();
    let error = play(host, pack, path, update, &mut calls)
        .err()
        .map(|error| format!("{error}. {}", error.hint));
    ScenarioReport {
        file,
        passed: error.is_none() && calls.iter().all(|call| call.passed),
        error,
        calls,
    }
}

fn at_line(line: usize) -> impl Fn(Error) -> Error {
    move |error| Error {
        message: format!("line {line}: {error}"),
        ..error
    }
}

fn unreadable(fault: YamlError) -> Error {
    at_line(fault.line)(Error::invalid(fault.message, fault.hint))
}

/// The scratch registry is written as JSON, so its scalars must be read here as those of a registry file would be.
fn coerce_entries(document: &mut Document, manifest: &Manifest) {
    document.coerce("/entry", schemars::schema_for!(PackEntry).as_value());
    let Some(settings) = &manifest.settings else {
        return;
    };
    document.coerce("/entry", settings);
    for parent in ["/registry", "/registry/goals/0"] {
        document.coerce(
            &format!("{parent}/domain_packs/{}", manifest.name),
            settings,
        );
    }
}

/// YAML alone would read the token `1.10` as the number 1.1.
fn coerce_arguments(document: &mut Document, manifest: &Manifest) {
    let declare = |argument: &Argument| {
        let kind = match argument.kind {
            ArgumentKind::Integer => "integer",
            ArgumentKind::Number => "number",
            ArgumentKind::Flag => "boolean",
            _ => "string",
        };
        (
            argument.name.clone(),
            json!({"type": kind, "items": {"type": kind}}),
        )
    };
    for index in 0..document.value["calls"].as_array().map_or(0, Vec::len) {
        let name = document.value["calls"][index]["command"].as_str();
        let Some(command) = name.and_then(|name| manifest.command(name)) else {
            continue;
        };
        let properties: Object = command.arguments.iter().map(declare).collect();
        document.coerce(
            &format!("/calls/{index}/arguments"),
            &json!({"properties": properties}),
        );
    }
}

fn read(path: &Path, manifest: &Manifest) -> Result<(String, Document, Scenario)> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| {
            file.take(yaml::MAX_BYTES as u64 + 1)
                .read_to_end(&mut bytes)
        })
        .doing("read", path)?;
    if bytes.len() > yaml::MAX_BYTES {
        return Err(Error::new(
            Code::LimitExceeded,
            "the file is larger than 1 MiB",
            "Split the scenario.",
        ));
    }
    let text = yaml::decode(&bytes).map_err(unreadable)?;
    let (mut document, shape) = (
        yaml::parse(&text).map_err(unreadable)?,
        schemars::schema_for!(Scenario).to_value(),
    );
    document.coerce("", &shape);
    coerce_entries(&mut document, manifest);
    coerce_arguments(&mut document, manifest);
    schema::validate(&shape, &document.value).map_err(|fault| {
        at_line(document.line_of(&fault.pointer))(Error::invalid(fault.message, fault.hint))
    })?;
    let scenario = Scenario::deserialize(&document.value).map_err(|cause| {
        Error::invalid(
            cause.to_string(),
            "`loopx schema pack_scenario_v0` describes every key.",
        )
    })?;
    Ok((text, document, scenario))
}

fn play(
    host: &Host,
    pack: &Arc<Pack>,
    path: &Path,
    update: bool,
    reports: &mut Vec<CallReport>,
) -> Result<()> {
    let (text, document, scenario) = read(path, &pack.manifest)?;
    let stage = Stage::set(host, pack, &scenario, &document)?;
    let mut edits = Vec::new();
    let finished = scenario
        .calls
        .iter()
        .enumerate()
        .try_for_each(|(index, call)| {
            let line = document.line_of(&format!("/calls/{index}"));
            let played = stage.play(call).map_err(at_line(line))?;
            let written = document.value["calls"][index]
                .get("expect")
                .filter(|expect| !expect.is_null());
            let (mut report, snapshot) = expectation::check(written, played, update);
            edits.extend(snapshot.map(|value| {
                Edit::Set(vec!["calls".into(), index.into(), "expect".into()], value)
            }));
            (report.call, report.line) = (call.name(), line);
            reports.push(report);
            Ok(())
        });
    // The calls before a faulty one are reported as updated, so they are written.
    if !edits.is_empty() {
        let edited = yaml::edit(&text, &edits).map_err(unreadable)?;
        files::replace(
            &path.canonicalize().doing("write", path)?,
            edited.as_bytes(),
            Durability::Synced,
        )?;
    }
    finished
}
