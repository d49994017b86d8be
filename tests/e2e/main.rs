//! Packs, the registry and the ledgers, end to end: through the binary and real components.
#![allow(
    clippy::unwrap_used,
    clippy::expect_used,
    clippy::panic,
    reason = "a test fails by panicking"
)]

mod authority;
mod command_line;
mod command_reference;
mod ledgers;
mod misbehaving;
mod registry;
#[path = "../support/mod.rs"]
mod support;
mod surroundings;

use loopx_kernel::digest;
use support::Project;

const ML_ENTRY: &str = "    domain_packs:
      ml_experiment:
        enabled: true
        autonomy: advisory
        allowed_actions: [observe_external_jobs, classify_results]
";

/// A goal on which the ML pack may write its ledger.
fn ml_project() -> Project {
    Project::with(&format!("{}{ML_ENTRY}", support::PLAIN))
}

/// A command that proposes one ledger row, with `more` flags after the usual ones.
fn result(task: &str, more: &str) -> String {
    format!(
        "ml-experiment volc-result-ledger --experiment-id widths --task-id {task} --task-name wide --state Completed \
         --train-window 20270101-20270301 --eval-window 20270301-20270308 --code-ref main@1a2b3c --model-name m \
         --baseline-value 0.5 --candidate-value 0.6 --guardrail-status clean {more}"
    )
}

fn write(task: &str) -> String {
    result(task, "--goal-id g")
}

/// The `packs` section that pins a file as `misbehaving`, and copies it into the project.
fn pin(project: &Project, bytes: &[u8]) -> String {
    project.write("pack.wasm", bytes);
    format!(
        "packs:\n  misbehaving: {{source: pack.wasm, sha256: \"{}\"}}\n",
        digest::of_bytes(bytes)
    )
}

/// Goals `g` and `other`, and the misbehaving pack enabled for both, with `more` keys in its entry.
fn misbehaving_project(more: &str) -> Project {
    let project = Project::empty();
    let pinned = pin(
        &project,
        &std::fs::read(support::packs::component("misbehaving")).unwrap(),
    );
    let actions = "[advise, write_note, record, ask, plan, observe, just_look]";
    let entry =
        format!("{{enabled: true, autonomy: advisory, allowed_actions: {actions}, {more}}}");
    project.set_registry(&format!(
        "{}{ML_ENTRY}      misbehaving: {entry}\n  - id: other\ndomain_packs:\n  misbehaving: {entry}\n{pinned}",
        support::PLAIN
    ));
    project
}
