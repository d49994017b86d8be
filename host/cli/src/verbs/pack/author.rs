//! `pack new`, `pack build` and `pack test`.

use std::path::{Path, PathBuf};

use clap::Args;
use loopx_control::Project;
use loopx_control::authoring::scenario::{self, ScenarioReport};
use loopx_control::authoring::{self, Language, Rebuild, Sources};
use loopx_kernel::pack::limits::MIB;
use loopx_kernel::{Code, Error, Result};

use super::install::invocation;
use super::replay::difference_lines;
use crate::args::Format;
use crate::reply::{Reply, write_out};
use crate::verbs::named;

const SDK: Sources = include!(concat!(env!("OUT_DIR"), "/sdk.rs"));

#[derive(Args)]
pub struct New {
    /// The pack's name, and the folder to make.
    name: PathBuf,
    /// rust or python.
    #[arg(long, value_name = "LANGUAGE", default_value = "rust", value_parser = named::<Language>)]
    lang: Language,
}

#[derive(Args)]
pub struct Test {
    /// The pack's folder, with its `scenarios/*.yaml`.
    #[arg(default_value = ".")]
    dir: PathBuf,
    /// Write each `expect` that is missing or out of date.
    #[arg(long)]
    update: bool,
    /// Test this component, and build nothing.
    #[arg(long, value_name = "FILE")]
    component: Option<PathBuf>,
    /// Test this built-in or added pack, and build nothing.
    #[arg(long, value_name = "NAME", conflicts_with = "component")]
    pack: Option<String>,
}

impl New {
    pub fn run(self, project: &Project) -> Result<Reply> {
        let name = authoring::scaffold(&project.host, &self.name, self.lang, SDK)?;
        let (folder, run) = (self.name.to_string_lossy(), invocation(&name));
        let quoted = shlex::try_quote(&folder).unwrap_or(folder.clone());
        let text = format!(
            "Wrote pack {name} to {folder}. Once added, it runs as `{run}`.\nNext: `loopx pack test {quoted}`.\n"
        );
        Ok(Reply::of("pack", name)
            .and("folder", &folder)
            .and("run_as", run)
            .with_text(text))
    }
}

pub fn build(folder: &Path) -> Result<Reply> {
    let built = authoring::build(folder, Rebuild::Always)?;
    Ok(Reply::of("component", built.component.to_string_lossy()).and("sha256", built.sha256))
}

impl Test {
    pub fn run(self, project: &Project, format: Format) -> Result<Reply> {
        let files = scenario::find(&self.dir)?;
        let pack = match (self.pack, self.component) {
            (Some(name), _) => project.pack(&name)?,
            (None, Some(path)) => project.open_component(&path)?,
            (None, None) => project
                .open_component(&authoring::build(&self.dir, Rebuild::IfChanged)?.component)?,
        };
        let reports: Vec<_> = files
            .iter()
            .map(|file| scenario::run(&project.host, &pack, file, self.update))
            .collect();
        let (text, total) = (reports.iter().map(words).collect::<String>(), reports.len());
        let failed = reports.iter().filter(|report| !report.passed).count();
        if failed == 0 {
            let text = format!("{text}{total} of {total} scenarios passed.\n");
            return Ok(Reply::of("pack", pack.name())
                .and("scenarios", reports)
                .with_text(text));
        }
        if format == Format::Markdown {
            write_out(&loopx_kernel::safety::printable(&text))?;
        }
        let hint =
            "Mend the pack or the scenario. If the new answers are right, run again with --update.";
        Err(Error::new(
            Code::CheckFailed,
            format!("{failed} of {total} scenarios failed"),
            hint,
        )
        .with("scenarios", reports))
    }
}

fn words(report: &ScenarioReport) -> String {
    let mut text = format!(
        "{} {}\n",
        if report.passed { "ok" } else { "FAILED" },
        report.file
    );
    for call in &report.calls {
        let state = match (call.updated, call.passed) {
            (true, _) => "updated",
            (false, true) => "ok",
            (false, false) => "FAILED",
        };
        let memory = call.memory_bytes as f64 / MIB as f64;
        text += &format!(
            "  {state} {} (line {}): {} fuel, {memory:.1} MiB\n",
            call.call, call.line, call.fuel
        );
        text += &difference_lines(&call.differences, "expected ", ", got ");
        text.extend(call.error.iter().map(|error| format!("    {error}\n")));
        text.extend(call.log.lines().map(|line| format!("    log: {line}\n")));
    }
    text.extend(report.error.iter().map(|error| format!("  {error}\n")));
    text
}
