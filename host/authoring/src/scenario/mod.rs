//! `pack test`: scenarios, run on the real component under the real limits and policy.

mod calls;
mod expectation;
mod fixtures;
mod format;
mod providers;
mod scratch;

use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use loopx_api::{CallReport, ScenarioReport, TestPack, TestReport};
use loopx_control::Services;
use loopx_control::packs::Pack;
use loopx_kernel::error::IoContext;
use loopx_kernel::names::not_found;
use loopx_kernel::pack::manifest::{Argument, ArgumentKind, Manifest};
use loopx_kernel::registry::PackEntry;
use loopx_kernel::{Code, Error, Object, Result, safety, schema};
use loopx_registry::yaml::{self, Document, Edit, YamlError};
use loopx_store::files::{self, Durability};
use serde::Deserialize;
use serde_json::json;

use self::fixtures::{Fixtures, pack_folder_of};
pub use self::format::Scenario;
use self::scratch::ScratchProject;
use crate::build::{Rebuild, build};

/// Carries out `pack test`.
pub fn test_pack(services: &Services<'_>, request: TestPack) -> Result<TestReport> {
    let (dir, files) = select(&request.dir, &request.scenario)?;
    let pack = match (request.pack, request.component) {
        (Some(name), _) => services.registry.pack(&name)?,
        (None, Some(path)) => services.components.open_component(&path)?,
        (None, None) => services
            .components
            .open_component(&build(&dir, Rebuild::IfChanged)?.component)?,
    };
    // Compile it once here; the scratch projects share the result.
    pack.component(services.context)?;
    let scenarios = files
        .iter()
        .map(|file| run(&pack, file, request.update))
        .collect();
    Ok(TestReport {
        pack: pack.name().into(),
        scenarios,
    })
}

/// The pack's folder, and the scenario files to run. `path` is that folder, or one of the files.
fn select(path: &Path, names: &[String]) -> Result<(PathBuf, Vec<PathBuf>)> {
    let (folder, files) = if path.is_file() {
        (pack_folder_of(path)?, vec![path.into()])
    } else {
        (path.into(), find(path)?)
    };
    let name_of = |file: &Path| {
        file.file_stem()
            .unwrap_or_default()
            .to_string_lossy()
            .into_owned()
    };
    let named = |name: &String| {
        let is_named = |file: &&PathBuf| name_of(file) == *name || file.ends_with(name);
        let found = files.iter().find(is_named).cloned();
        found.ok_or_else(|| not_found("scenario", name, files.iter().map(|file| name_of(file))))
    };
    let chosen: Vec<PathBuf> = names.iter().map(named).collect::<Result<_>>()?;
    Ok((folder, if names.is_empty() { files } else { chosen }))
}

/// The scenario files of the pack in `folder`, by name.
fn find(folder: &Path) -> Result<Vec<PathBuf>> {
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
        let message = format!("there is no .yaml file in {}", folder.display());
        return Err(Error::new(Code::NotFound, message, hint));
    }
    Ok(found)
}

/// With `update`, an `expect` that is missing or out of date is written into the file.
fn run(pack: &Arc<Pack>, path: &Path, update: bool) -> ScenarioReport {
    let file = safety::clip(&path.file_name().unwrap_or_default().to_string_lossy(), 200);
    let mut calls = Vec::new();
    let error = run_calls(pack, path, update, &mut calls)
        .err()
        .map(|error| format!("{error}. {}", error.hint));
    ScenarioReport {
        file,
        passed: error.is_none() && calls.iter().all(|call| call.passed),
        error,
        calls,
    }
}

fn prefix_line_number(line: usize) -> impl Fn(Error) -> Error {
    move |error| Error {
        message: format!("line {line}: {error}"),
        ..error
    }
}

fn unreadable(fault: YamlError) -> Error {
    prefix_line_number(fault.line)(Error::invalid(fault.message, fault.hint))
}

/// The scratch registry is written as JSON, so its scalars must be read here as those of a registry
/// file would be.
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
        let message = "the file is larger than 1 MiB";
        let hint = "Split the scenario.";
        return Err(Error::new(Code::LimitExceeded, message, hint));
    }
    let text = yaml::decode(&bytes).map_err(unreadable)?;
    let mut document = yaml::parse(&text).map_err(unreadable)?;
    let shape = schemars::schema_for!(Scenario).to_value();
    document.coerce("", &shape);
    coerce_entries(&mut document, manifest);
    coerce_arguments(&mut document, manifest);
    schema::validate(&shape, &document.value).map_err(|fault| {
        prefix_line_number(document.line_of(&fault.pointer))(Error::invalid(
            fault.message,
            fault.hint,
        ))
    })?;
    let scenario = Scenario::deserialize(&document.value).map_err(|cause| {
        let message = cause.to_string();
        let hint = "`loopx schema pack_scenario_v0` describes every key.";
        Error::invalid(message, hint)
    })?;
    Ok((text, document, scenario))
}

fn run_calls(
    pack: &Arc<Pack>,
    path: &Path,
    update: bool,
    reports: &mut Vec<CallReport>,
) -> Result<()> {
    let (text, document, scenario) = read(path, &pack.manifest)?;
    let scratch = ScratchProject::new(pack, &scenario, &document, Fixtures::beside(path)?)?;
    let mut edits = Vec::new();
    let finished = scenario
        .calls
        .iter()
        .enumerate()
        .try_for_each(|(index, call)| {
            let line = document.line_of(&format!("/calls/{index}"));
            let result = scratch.run(call).map_err(prefix_line_number(line))?;
            let written = document.value["calls"][index]
                .get("expect")
                .filter(|expect| !expect.is_null());
            let (mut report, snapshot) = expectation::check(written, result, update);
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
