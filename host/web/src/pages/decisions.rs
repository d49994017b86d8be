//! What waits for the owner, in one goal or in all.

use loopx_api::{
    Decision, DecisionRecord, Decisions, DiffRegistry, JobDetail, ListDecisions, ListGates,
    RegistryDiff, Subject, Window,
};
use loopx_kernel::gate::GateStatus;
use loopx_kernel::todo::{Todo, TodoStatus};
use loopx_kernel::{GoalId, Result, TurnId};
use maud::{Markup, html};

use super::{Tab, gates, jobs, todo_link, turn_link};
use crate::act::{Act, buttons};
use crate::layout::{self, Page};
use crate::page_context::PageContext;
use crate::parts::{count, empty, exact_text, number, time, words};

fn none() -> Markup {
    empty(
        "Nothing is waiting.",
        "Gates, drafted todos and todos in review appear here as they come.",
    )
}

/// The decisions of all goals.
pub fn page(context: &PageContext<'_>) -> Result<Page> {
    let mut total = 0;
    let (decisions, pager) = context.paged(|window| {
        let reply = context.ask(ListDecisions {
            goal_id: None,
            window,
        })?;
        total = reply.total;
        Ok(reply.decisions)
    })?;
    let body = html! {
        @if total == 0 { (none()) } @else {
            p.objective { "Waiting for the owner: " (count(total, "decision")) "." }
        }
        (cards(context, &decisions))
        (pager)
    };
    Ok(Page::titled("Decisions", body))
}

/// A goal's decisions, and after them its decided gates, as one paged list.
pub fn body(context: &PageContext<'_>, goal_id: &GoalId, waiting: &Decisions) -> Result<Markup> {
    let (mut open, mut decided) = (Vec::new(), Vec::new());
    let (shown, pager) = context.paged(|window @ Window { skip, limit }| {
        let goal_id = Some(goal_id.clone());
        let reply = context.ask(ListDecisions {
            goal_id: goal_id.clone(),
            window,
        })?;
        open = reply.decisions;
        let (skip, limit) = (skip.saturating_sub(reply.total), limit - open.len());
        let gates = context
            .ask(ListGates {
                goal_id,
                decided: skip.saturating_add(limit),
            })?
            .gates;
        let gates = gates
            .into_iter()
            .filter(|it| it.gate.status != GateStatus::Open);
        decided = gates.skip(skip).collect();
        Ok(vec![(); open.len() + decided.len()])
    })?;
    open.truncate(shown.len());
    decided.truncate(shown.len() - open.len());
    Ok(html! {
        @if !open.is_empty() || context.is_first_page() {
            section {
                header.section {
                    h2 { "Needs the owner" }
                    @if waiting.draft_count > 1 {
                        div.line {
                            (buttons(context, &[Act::AcceptDrafts, Act::DropDrafts], goal_id))
                        }
                    }
                }
                @if open.is_empty() { (none()) }
                (cards(context, &open))
            }
        }
        @if !decided.is_empty() {
            section {
                h2 { "Decided gates" }
                div.rows { @for gate in &decided { (gates::decided(context, gate)) } }
            }
        }
        (pager)
    })
}

/// The decisions that were asked for, with a link to `all` of them.
pub fn first_few(context: &PageContext<'_>, waiting: &Decisions, all: &str) -> Markup {
    html! {
        @if waiting.total > 0 {
            section {
                header.section {
                    h2 { "Needs the owner" }
                    a href=(all) { "All decisions (" (number(waiting.total)) ")" }
                }
                (cards(context, &waiting.decisions))
            }
        }
    }
}

fn cards(context: &PageContext<'_>, decisions: &[Decision]) -> Markup {
    html! { div.stack { @for decision in decisions { (card(context, decision)) } } }
}

fn card(context: &PageContext<'_>, decision: &Decision) -> Markup {
    let Decision {
        goal_id,
        action,
        record,
    } = decision;
    let goal = html! {
        @if let Some(id) = goal_id.as_ref().filter(|_| !context.path.starts_with("/goals/")) {
            a href=(Tab::Overview.link(context, id)) { strong { (id) } }
        }
    };
    let (acts, id): (&[Act], &str) = match &action.subject {
        Subject::HeldAuthority | Subject::PendingUpgrade => (&[Act::AcceptRegistry], ""),
        Subject::SuspendedExecutor(name) => (&[Act::EnableExecutor], name),
        Subject::WriteInDoubt(id) => (&[Act::ResolveDone, Act::ResolveNotDone], id),
        Subject::Gate(id) => (&[Act::ApproveGate, Act::RejectGate], id),
        Subject::PausedGoal => (&[Act::ResumeGoal], goal_id.as_deref().unwrap_or_default()),
        Subject::Review(id) | Subject::Draft(id) => (&[Act::AcceptTodo, Act::DropTodo], id),
        Subject::Other => (&[], ""),
    };
    let content = match (record, &action.subject) {
        (Some(DecisionRecord::Gate(gate)), _) => gates::open(context, goal, gate),
        (Some(DecisionRecord::Todo { todo, last_turn }), _) => {
            held_todo(context, goal, todo, last_turn.as_ref())
        }
        (Some(DecisionRecord::Write(write)), _) => write_in_doubt(context, goal, write),
        (None, Subject::HeldAuthority) => held_authority(context),
        (None, Subject::PausedGoal) => html! {
            p.meta { (goal) } p.lead { "The goal is paused, so no new work starts." }
        },
        (None, _) => html! { p.lead { (words(&action.what)) } },
    };
    html! {
        article.box.needs.decision {
            div.stack {
                (content)
                @if acts.is_empty() || !context.is_owner() {
                    p.quiet { "On the command line: " code { (action.command) } }
                }
            }
            div.line { (buttons(context, acts, id)) }
        }
    }
}

fn held_todo(
    context: &PageContext<'_>,
    goal: Markup,
    todo: &Todo,
    last_turn: Option<&TurnId>,
) -> Markup {
    let is_draft = todo.status == TodoStatus::Draft;
    html! {
        p.meta {
            (goal) (todo_link(context, &todo.todo_id))
            span { @if is_draft { "a draft, not yet accepted" } @else { "stopped for review" } }
            @if let Some(id) = last_turn { (turn_link(context, id, "Logs and changes")) }
        }
        p.lead { (todo.text) }
        @if let Some(note) = &todo.note { p.quiet { (note) } }
    }
}

fn write_in_doubt(context: &PageContext<'_>, goal: Markup, write: &JobDetail) -> Markup {
    let receipt = &write.receipt;
    html! {
        p.meta {
            (goal) (jobs::link(context, receipt, &receipt.effect_ref))
            span { "a write in doubt" } span { (time(receipt.updated_at)) }
        }
        p.lead { "Did " (receipt.operation) " " (receipt.key) " happen?" }
        p.quiet { "Provider " (receipt.provider) " cannot tell. Look there before you answer." }
    }
}

fn held_authority(context: &PageContext<'_>) -> Markup {
    html! {
        p.lead { "A change of authority is held. Until it is accepted, the earlier one applies." }
        // The changes may be to goals that an agent does not see.
        @if !context.is_agent() {
            @match context.ask(DiffRegistry { against: None }) {
                Ok(diff) => (registry_diff(context, &diff)),
                Err(error) => (layout::error(context, &error)),
            }
        }
    }
}

fn registry_diff(context: &PageContext<'_>, diff: &RegistryDiff) -> Markup {
    let text = |line: &str| exact_text(&context.redact(line));
    html! {
        @if let Some(why) = &diff.held_because {
            p.quiet { "It is held because " (words(why)) "." }
        }
        div.scroll.listing tabindex="0" role="group" aria-label="What would change" {
            pre.diff {
                @for it in &diff.widened { ins { "+ " (it.field) ": " (text(&it.text)) "\n" } }
                @for line in &diff.inherited { ins { "+ " (text(line)) "\n" } }
                @for it in &diff.narrowed { del { "- " (it.field) ": " (text(&it.text)) "\n" } }
            }
        }
    }
}
