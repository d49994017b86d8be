//! Turns, with their phases and receipts.

use loopx_api::{ListTurnDetails, TurnDetail, TurnReport};
use loopx_kernel::digest::short;
use loopx_kernel::result_event::ValidationStatus;
use loopx_kernel::turn::{Executor, Phase, Slot, Turn};
use loopx_kernel::{GoalId, Result};
use maud::{Markup, html};

use crate::page_context::PageContext;
use crate::parts::{Tone, badge, code, empty, facts, label_of, panel, plain, time, words};

pub fn body(context: &PageContext<'_>, goal_id: &GoalId) -> Result<Markup> {
    let (turns, pager) = context.paged(|window| {
        let goal_id = goal_id.clone();
        Ok(context.ask(ListTurnDetails { goal_id, window })?.turns)
    })?;
    Ok(html! {
        section {
            h2 { "Turns" }
            @if context.has_none(&turns) {
                (empty(
                    "No turn has run yet.",
                    &format!("`loopx quota should-run --goal-id {goal_id}` says what to run."),
                ))
            }
            div.rows { @for turn in &turns { (row(turn)) } }
        }
        (pager)
    })
}

fn executor(executor: &Executor) -> String {
    match executor {
        Executor::Named(name) => format!("executor {name}"),
        Executor::Command(digest) => format!("command {}", short(digest)),
        Executor::Pack(name) => format!("pack {name}"),
        Executor::Agent(id) => format!("agent {id}"),
    }
}

fn state(turn: &Turn) -> Markup {
    match turn.result_kind {
        Some(kind) if kind.is_failure() => badge(Tone::Bad, label_of(&kind)),
        Some(kind) if turn.finished_at.is_some() => badge(
            if kind.is_validated() {
                Tone::Good
            } else {
                Tone::Plain
            },
            label_of(&kind),
        ),
        _ => badge(Tone::Busy, "Not finished"),
    }
}

/// A turn that fails still goes through every phase, some of which then have nothing to do.
fn phase(turn: &Turn, phase: Phase) -> Markup {
    let skipped = match phase {
        Phase::Validation => turn.validation_status == Some(ValidationStatus::NotValidated),
        Phase::QuotaSpend => turn.slot == Slot::Released,
        _ => false,
    };
    html! {
        @if !turn.completed_phases.contains(&phase) {
            li { (label_of(&phase)) span.unseen { ": not run" } }
        }
        @else if skipped { li { (label_of(&phase)) ": none" } }
        @else { li.passed { (label_of(&phase)) span.unseen { ": done" } } }
    }
}

pub fn row(detail: &TurnDetail) -> Markup {
    let (turn, results) = (&detail.turn.record, &detail.results);
    let recovery = match TurnReport::of(turn, false) {
        report if report.failed() => report.recovery,
        report if report.finished => None,
        _ => Some(format!(
            "If nothing is running it, `loopx turn resume --turn-id {}` does the rest.",
            turn.turn_id
        )),
    };
    let written =
        html! { @for event in results { p { code { (event.event_id) } " " (event.summary) } } };
    let inside = html! {
        ol.phases { @for it in Phase::ALL { (phase(turn, it)) } }
        (facts([
            ("Agent", plain(turn.agent_id.as_str())),
            ("Exit code", turn.receipt.as_ref().and_then(|receipt| code(receipt.exit_code?))),
            ("Validation", turn.validation_status.and_then(|status| plain(label_of(&status)))),
            ("Evidence", turn.candidate.as_ref().and_then(|it| code(it.evidence.as_ref()?))),
            ("Results", (!results.is_empty()).then_some(written)),
            ("Quota slot", plain(label_of(&turn.slot))),
            ("Finished", turn.finished_at.map(time)),
            ("Next in line", turn.next_todo_id.as_deref().and_then(plain)),
        ]))
    };
    html! {
        article {
            div.line { (state(turn)) h3 { (turn.turn_id) } }
            @if !turn.summary.is_empty() { p { (turn.summary) } }
            @if let Some(recovery) = recovery { p.quiet { (words(&recovery)) } }
            p.meta {
                span { (turn.todo_id) } span { (executor(&turn.executor)) }
                span { (time(turn.started_at)) }
            }
            (panel(&format!("turn-{}", turn.turn_id), "Phases and receipt", inside))
        }
    }
}
