//! Usage: `loopx-call-cost COMPONENT PROJECT`, where the project's goal `g` lets the ML pack write
//! its ledger.
//! Prints the median microseconds of each kind of call, as JSON. `tools/bench.py` runs it.

use std::error::Error;
use std::io::Write;
use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use loopx_api::{Caller, RunPackCommand};
use loopx_control::{BuiltIn, Envelope, Host, Location, Project, Served, Services};
use loopx_kernel::actor::Actor;
use loopx_kernel::digest;
use loopx_kernel::pack::{arguments, context::Context};
use serde_json::json;
use wasmtime::component::{Component, InstancePre, Linker, ResourceTable, Val};
use wasmtime::{Engine, Store};
use wasmtime_wasi::{WasiCtx, WasiCtxView, WasiView};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const COMMAND: &str = "volc-result-ledger";
const CALLS: usize = 2_000;

#[derive(Default)]
struct Guest(WasiCtx, ResourceTable);

impl WasiView for Guest {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        WasiCtxView {
            ctx: &mut self.0,
            table: &mut self.1,
        }
    }
}

/// Wasmtime's defaults: no fuel, no deadline and no limits.
fn bare(bytes: &[u8]) -> wasmtime::Result<InstancePre<Guest>> {
    let engine = Engine::default();
    let (component, mut linker) = (Component::new(&engine, bytes)?, Linker::new(&engine));
    wasmtime_wasi::p2::add_to_linker_sync(&mut linker)?;
    let mut host = linker.instance("loopx:pack/host@1.1.0")?;
    for name in [
        "get-row",
        "count-rows",
        "list-rows",
        "list-records",
        "find-files",
        "open-file",
        "read-file",
        "digest-file",
        "log",
        "redact",
    ] {
        host.func_new(name, |_, _, _, _| {
            wasmtime::bail!("this command reads nothing")
        })?;
    }
    linker.instantiate_pre(&component)
}

fn call_bare(linked: &InstancePre<Guest>, inputs: &[Val]) -> Result<()> {
    let (mut store, mut results) = (
        Store::new(linked.engine(), Guest::default()),
        [Val::Bool(false)],
    );
    let command = linked
        .instantiate(&mut store)?
        .get_func(&mut store, "command")
        .ok_or("the pack has no `command`")?;
    command.call(&mut store, inputs, &mut results)?;
    if matches!(results, [Val::Result(Ok(_))]) {
        Ok(())
    } else {
        Err(format!("the pack refused: {results:?}").into())
    }
}

fn timed(times: &mut Vec<f64>, call: impl FnOnce() -> Result<()>) -> Result<()> {
    let start = Instant::now();
    call().map(|()| times.push(start.elapsed().as_secs_f64() * 1e6))
}

fn median(mut times: Vec<f64>) -> f64 {
    times.sort_by(f64::total_cmp);
    times[times.len() / 2]
}

fn main() -> Result<()> {
    let [_, component, root] = &std::env::args().collect::<Vec<_>>()[..] else {
        return Err("give a component and a project".into());
    };
    let bytes = std::fs::read(component)?.leak();
    let built_in = vec![BuiltIn {
        name: "ml_experiment",
        digest: digest::of_bytes(&bytes).leak(),
        bytes,
    }]
    .leak();
    let location = Location::find(Some(Path::new(root)), None)?;
    let project = Project::new(Arc::new(Host::new(built_in)), location);
    let envelope = Envelope::new(Caller::with_shell(Actor::Operator));
    project.with_services(&envelope, |services| measure(services, bytes))
}

fn measure(services: &Services<'_>, bytes: &[u8]) -> Result<()> {
    let request = RunPackCommand {
        pack: "ml_experiment".into(),
        command: COMMAND.into(),
        arguments: serde_json::from_value(json!({
            "experiment_id": "e", "task_id": "t", "task_name": "n", "state": "Completed", "code_ref": "c", "model_name": "m",
            "train_window": "20270101-20270301", "eval_window": "20270301-20270308", "baseline_value": 0.5, "candidate_value": 0.6,
        }))?,
        goal_id: Some("g".into()),
        dry_run: true,
        ..RunPackCommand::default()
    };
    let pack = services.registry.pack("ml_experiment")?;
    let no_files = &mut |_: &str| Err(loopx_kernel::Error::internal("the command takes no file"));
    let prepared = arguments::prepare(
        pack.manifest.command(COMMAND).ok_or("no such command")?,
        &request.arguments,
        no_files,
    )?;
    let context = Context {
        writes: true,
        contract: services
            .registry
            .current()?
            .authority("ml_experiment", request.goal_id.as_ref())
            .contract(),
        ..Context::default()
    };
    let inputs = [
        COMMAND.into(),
        serde_json::to_string(&prepared)?,
        serde_json::to_string(&context)?,
    ]
    .map(Val::String);

    let (linked, [mut bare_times, mut judged_times, mut reported_times]) =
        (bare(bytes)?, Default::default());
    for _ in 0..CALLS {
        timed(&mut bare_times, || call_bare(&linked, &inputs))?;
        timed(&mut judged_times, || {
            Ok(services.pack_commands.judge_command(&request).map(drop)?)
        })?;
        // Each hosted call follows a bare one, so that neither finds the processor's caches warmer.
        timed(&mut bare_times, || call_bare(&linked, &inputs))?;
        timed(&mut reported_times, || {
            Ok(request.clone().serve(services).map(drop)?)
        })?;
    }
    let [bare, judged, reported] = [bare_times, judged_times, reported_times].map(median);
    Ok(writeln!(
        std::io::stdout(),
        "{}",
        json!({"bare": bare, "judged": judged, "reported": reported})
    )?)
}
