//! `pack new`, `pack build`, `pack test` and `pack replay`.

use loopx_api::{
    Built, CreatedPack, Difference, Finding, MAX_REPLAY_FINDINGS, NewPack, Replay, ScenarioReport,
    TestReport,
};
use loopx_control::Services;
use loopx_kernel::pack::limits::MIB;
use loopx_kernel::safety;
use serde_json::Value;

use crate::draw::Draw;

const SDK: loopx_authoring::Sources = include!(concat!(env!("OUT_DIR"), "/sdk.rs"));

/// Runs `pack new` with the SDK's sources, which only this crate embeds.
pub fn new_pack(services: &Services<'_>, request: NewPack) -> loopx_kernel::Result<CreatedPack> {
    loopx_authoring::new_pack(services, request, SDK)
}

impl Draw for CreatedPack {
    fn draw(&self) -> String {
        let Self {
            pack,
            folder,
            run_as,
        } = self;
        let quoted = shlex::try_quote(folder).unwrap_or(folder.into());
        format!(
            "Wrote pack {pack} to {folder}. Once added, it runs as `{run_as}`.\nNext: `loopx pack \
             test {quoted}`.\n"
        )
    }
}

impl Draw for Built {}

impl Draw for TestReport {
    const DRAWN_ON_FAILURE: bool = true;

    fn draw(&self) -> String {
        let text = self.scenarios.iter().map(scenario_text).collect::<String>();
        let total = self.scenarios.len();
        if self.scenarios.iter().all(|report| report.passed) {
            format!("{text}{total} of {total} scenarios passed.\n")
        } else {
            text
        }
    }
}

fn scenario_text(report: &ScenarioReport) -> String {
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
        if !call.unanswered.is_empty() {
            let keys = safety::clip(&call.unanswered.join(", "), 400);
            text += &format!("    stopped at provider calls, as it has no `replies`: {keys}\n");
        }
        for todo_id in &call.already_drafted {
            text += &format!("    not drafted again: {todo_id} has that key\n");
        }
        text += &difference_lines(&call.differences, "expected ", ", got ");
        text.extend(call.error.iter().map(|error| format!("    {error}\n")));
        text.extend(call.log.lines().map(|line| format!("    log: {line}\n")));
    }
    text.extend(report.error.iter().map(|error| format!("  {error}\n")));
    text
}

/// One line each: the place, `lead`, the old value, `link`, the new value.
fn difference_lines(differences: &[Difference], lead: &str, link: &str) -> String {
    let side = |value: &Option<Value>| {
        value.as_ref().map_or("nothing".into(), |value| {
            safety::clip(&value.to_string(), 400)
        })
    };
    let line = |it: &Difference| {
        let place = it.pointer.trim_start_matches('/');
        format!(
            "    {place}: {lead}{}{link}{}\n",
            side(&it.before),
            side(&it.after)
        )
    };
    differences.iter().map(line).collect()
}

fn heading<T>(state: &str, finding: &Finding<T>) -> String {
    let Finding {
        seq,
        recorded_at,
        goal_id,
        call,
        ..
    } = finding;
    let goal = goal_id
        .as_ref()
        .map_or(String::new(), |id| format!(" in {id}"));
    format!("{state}: {call}{goal} (journal entry {seq}, {recorded_at})\n")
}

impl Draw for Replay {
    fn draw(&self) -> String {
        let Self {
            total,
            identical,
            changed,
            not_replayable,
            ..
        } = *self;
        let mut text = String::new();
        for change in &self.changes {
            text += &(heading("changed", change)
                + &difference_lines(&change.what.differences, "", " -> "));
            text.extend(
                change
                    .what
                    .error
                    .iter()
                    .map(|error| format!("    {error}\n")),
            );
        }
        for skip in &self.skips {
            text += &format!(
                "{}    {}\n",
                heading("not replayable", skip),
                skip.what.reason
            );
        }
        if changed.max(not_replayable) > MAX_REPLAY_FINDINGS {
            text += &format!("Only the newest {MAX_REPLAY_FINDINGS} of each kind are listed.\n");
        }
        text += &format!(
            "Calls: {total}. Identical: {identical}. Changed: {changed}. Not replayable: \
             {not_replayable}.\n"
        );
        text
    }
}
