//! `pack replay`.

use std::path::PathBuf;

use clap::Args;
use loopx_control::Project;
use loopx_control::authoring::Difference;
use loopx_control::authoring::replay::{Finding, MAX_LISTED, Replay, ReplayRequest};
use loopx_kernel::{Result, safety};
use serde_json::Value;

use crate::reply::Reply;

#[derive(Args)]
pub struct ReplayFlags {
    /// Only this pack's calls.
    name: Option<String>,
    /// Only this goal's calls.
    #[arg(long, value_name = "ID")]
    goal_id: Option<String>,
    /// Run them on this component, in place of the one that made them.
    #[arg(long, value_name = "FILE")]
    with: Option<PathBuf>,
    /// Run them under this registry, in place of the one of their time.
    #[arg(long, value_name = "FILE")]
    with_registry: Option<PathBuf>,
    /// Only the newest N calls.
    #[arg(long, value_name = "N")]
    limit: Option<usize>,
}

/// One line each: the place, `lead`, the old value, `link`, the new value.
pub fn difference_lines(differences: &[Difference], lead: &str, link: &str) -> String {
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

fn heading<T>(
    state: &str,
    Finding {
        seq,
        recorded_at,
        goal_id,
        call,
        ..
    }: &Finding<T>,
) -> String {
    let goal = goal_id
        .as_ref()
        .map_or(String::new(), |id| format!(" in {id}"));
    format!("{state}: {call}{goal} (journal entry {seq}, {recorded_at})\n")
}

impl ReplayFlags {
    pub fn run(self, project: &Project) -> Result<Reply> {
        let Self {
            name: pack,
            goal_id,
            with: component,
            with_registry: registry,
            limit,
        } = self;
        let replay = project.replay(&ReplayRequest {
            pack,
            goal_id,
            component,
            registry,
            limit,
        })?;
        let Replay {
            total,
            identical,
            changed,
            not_replayable,
            ..
        } = replay;
        let mut text = String::new();
        for change in &replay.changes {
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
        for skip in &replay.skips {
            text += &format!(
                "{}    {}\n",
                heading("not replayable", skip),
                skip.what.reason
            );
        }
        if changed.max(not_replayable) > MAX_LISTED {
            text += &format!("Only the newest {MAX_LISTED} of each kind are listed.\n");
        }
        text += &format!(
            "Calls: {total}. Identical: {identical}. Changed: {changed}. Not replayable: {not_replayable}.\n"
        );
        Ok(Reply::flat(&replay).with_text(text))
    }
}
