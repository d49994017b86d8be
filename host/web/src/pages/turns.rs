//! A goal's turns, and one turn with its output, its changes and its phases.

use loopx_api::{ListTurnDetails, ShowTodo, ShowTurn, ShowTurnLog, TurnDetail, TurnReport};
use loopx_kernel::digest::short;
use loopx_kernel::result_event::ValidationStatus;
use loopx_kernel::todo::TodoStatus;
use loopx_kernel::turn::{ChangeState, Executor, Phase, ResultKind, Slot, Turn};
use loopx_kernel::{GoalId, Result, TurnId};
use maud::{Markup, html};

use super::{Tab, changes, todo_link, turn_link};
use crate::act::{Act, buttons};
use crate::excerpt;
use crate::layout::Page;
use crate::page_context::PageContext;
use crate::parts::{
    Tone, badge, code, count, empty, facts, label_of, plain, time, withheld, words,
};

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
            div.rows { @for turn in &turns { (row(context, turn)) } }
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

pub fn state(result_kind: Option<ResultKind>, is_finished: bool) -> Markup {
    match result_kind {
        Some(kind) if kind.is_failure() => badge(Tone::Bad, label_of(&kind)),
        Some(kind) if is_finished && kind.is_validated() => badge(Tone::Good, label_of(&kind)),
        Some(kind) if is_finished => badge(Tone::Plain, label_of(&kind)),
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

pub fn row(context: &PageContext<'_>, detail: &TurnDetail) -> Markup {
    let turn = &detail.turn.record;
    html! {
        article {
            div.line {
                (state(turn.result_kind, detail.turn.finished))
                h3 { (turn_link(context, &turn.turn_id, &turn.turn_id)) }
            }
            (summary(context, turn))
        }
    }
}

fn summary(context: &PageContext<'_>, turn: &Turn) -> Markup {
    html! {
        @if !turn.summary.is_empty() { p { (turn.summary) } }
        p.meta {
            (todo_link(context, &turn.todo_id)) span { (executor(&turn.executor)) }
            span { (time(turn.started_at)) }
            @if let Some(changes) = turn.changes.as_ref().filter(|it| it.path_count > 0) {
                span {
                    (count(changes.path_count, "change")) ", "
                    (label_of(&changes.state).to_lowercase())
                }
            }
        }
    }
}

pub fn page(context: &PageContext<'_>, id: &TurnId) -> Result<Page> {
    let detail = context.ask(ShowTurn {
        turn_id: id.clone(),
        goal_id: None,
    })?;
    let log = context.ask(ShowTurnLog {
        turn_id: id.clone(),
        follow: false,
        goal_id: None,
        offsets: (0, 0),
    })?;
    let (turn, is_finished) = (&detail.turn.record, detail.turn.finished);
    let todo = context.ask(ShowTodo {
        todo_id: turn.todo_id.clone(),
        goal_id: None,
    })?;
    let is_latest = todo
        .turns
        .first()
        .is_some_and(|latest| latest.turn_id == *id);
    let awaits_review = is_latest && todo.todo.status == TodoStatus::Review;
    let recovery = match TurnReport::of(turn, false) {
        report if report.failed() => report.recovery.filter(|_| is_latest && !awaits_review),
        _ if is_finished || log.is_running => None,
        _ => Some(format!(
            "It has stopped. `loopx turn resume --turn-id {id}` does the rest."
        )),
    };
    let movable = turn
        .changes
        .as_ref()
        .filter(|it| it.path_count > 0 && !turn.ran_in_place());
    let moves: &[Act] = match movable.map(|changes| changes.state) {
        Some(ChangeState::Applied) => &[Act::UndoTurn],
        Some(ChangeState::Kept | ChangeState::Undone) => &[Act::ApplyTurn],
        _ => &[],
    };
    let body = html! {
        section.box.decision.needs[awaits_review] aria-label="Result" {
            div.stack {
                h2 { (todo.title) }
                (summary(context, turn))
                @if let Some(recovery) = recovery { p.quiet { (words(&recovery)) } }
                @if awaits_review {
                    p.quiet { "The todo is in review. Accepting it lets it run again." }
                }
            }
            @if awaits_review {
                div.line { (buttons(context, &[Act::AcceptTodo, Act::DropTodo], &turn.todo_id)) }
            }
        }
        @if context.is_owner() {
            (output(context, "executor", "The executor's output", &log.executor)?)
            @if !log.check.is_empty() {
                (output(context, "check", "The check's output", &log.check)?)
            }
            @if is_finished { (changes::section(context, id, moves)?) }
        } @else {
            (withheld("a turn's output and changes"))
        }
        (receipt(context, &detail))
    };
    let head = Tab::Turns.head_of_entry(
        context,
        &turn.goal_id,
        id,
        state(turn.result_kind, is_finished),
    );
    Ok(Page {
        is_growing: log.is_running,
        ..Page::new(id, head, body)
    })
}

fn output(context: &PageContext<'_>, param: &str, title: &str, text: &str) -> Result<Markup> {
    let text = context.redact(text);
    let start = excerpt::log_start(context, param, text.len())?;
    let is_default = context.query.get(param).is_empty();
    Ok(html! {
        section.box #(param) {
            h2 { (title) }
            @if text.is_empty() { p.quiet { "Nothing was printed." } } @else {
                (excerpt::pager(context, param, start, text.len()))
                (excerpt::output(title, excerpt::part(&text, start), is_default))
            }
        }
    })
}

fn receipt(context: &PageContext<'_>, detail: &TurnDetail) -> Markup {
    let (turn, results) = (&detail.turn.record, &detail.results);
    let written =
        html! { @for event in results { p { code { (event.event_id) } " " (event.summary) } } };
    html! {
        section.box {
            h2 { "Phases and receipt" }
            ol.phases { @for it in Phase::ALL { (phase(turn, it)) } }
            (facts([
                ("Agent", plain(turn.agent_id.as_str())),
                ("Exit code", turn.receipt.as_ref().and_then(|receipt| code(receipt.exit_code?))),
                ("Validation", turn.validation_status.and_then(|status| plain(label_of(&status)))),
                ("Evidence", turn.candidate.as_ref().and_then(|it| code(it.evidence.as_ref()?))),
                ("Results", (!results.is_empty()).then_some(written)),
                ("Quota slot", plain(label_of(&turn.slot))),
                ("Finished", turn.finished_at.map(time)),
                ("Next in line", turn.next_todo_id.as_ref().map(|id| todo_link(context, id))),
            ]))
        }
    }
}
