//! Launches and deliveries, with their receipts.

use loopx_api::{Confirmation, JobDetail, ListJobDetails};
use loopx_kernel::intent::{IntentState, Receipt};
use loopx_kernel::provider::{JobState, Operation};
use loopx_kernel::{GoalId, Result};
use maud::{Markup, html};

use crate::actions::{Action, button, form};
use crate::page_context::PageContext;
use crate::parts::{Tone, badge, code, empty, facts, label_of, pairs, panel, plain, time};

pub fn body(context: &PageContext<'_>, goal_id: &GoalId) -> Result<Markup> {
    let (jobs, pager) = context.paged(|window| {
        let goal_id = goal_id.clone();
        Ok(context.ask(ListJobDetails { goal_id, window })?.jobs)
    })?;
    Ok(html! {
        section {
            h2 { "Jobs and deliveries" }
            @if context.has_none(&jobs) {
                (empty(
                    "Nothing has been launched or sent.",
                    "That takes a pack with `autonomy: delivery`, and a gate that the owner \
                     approved.",
                ))
            } @else {
                p.quiet {
                    "Each job is shown as last polled. " code { "loopx job poll" }
                    " asks the providers again."
                }
            }
            div.rows { @for detail in &jobs { (row(context, detail)) } }
        }
        (pager)
    })
}

fn state(receipt: &Receipt) -> Markup {
    match (receipt.state, receipt.job_state) {
        (_, Some(job)) => {
            let tone = match job {
                JobState::Queued | JobState::Running => Tone::Busy,
                JobState::Succeeded => Tone::Good,
                JobState::Failed => Tone::Bad,
                JobState::Stopped => Tone::Plain,
                JobState::Unknown => Tone::Warn,
            };
            badge(tone, label_of(&job))
        }
        (IntentState::Done, _) if receipt.operation == Operation::Deliver => {
            badge(Tone::Good, "Delivered")
        }
        (IntentState::Done, _) => badge(Tone::Good, "Done"),
        (IntentState::Pending | IntentState::Dispatching, _) => {
            badge(Tone::Busy, label_of(&receipt.state))
        }
        (IntentState::Failed, _) => badge(Tone::Bad, "Failed"),
        (IntentState::Unknown, _) => badge(Tone::Warn, "Outcome unknown"),
        (IntentState::Cancelled, _) => badge(Tone::Plain, "Cancelled"),
    }
}

pub fn row(context: &PageContext<'_>, detail: &JobDetail) -> Markup {
    let (receipt, id) = (&detail.receipt, &detail.receipt.effect_ref);
    let may_run = receipt
        .job_state
        .is_some_and(|job| job.is_active() || job == JobState::Unknown);
    let receipt_facts = facts([
        ("Effect", code(id.as_str())),
        ("Provider's id", receipt.external_id.as_ref().and_then(code)),
        (
            "Output",
            receipt
                .job_state
                .and_then(|_| code(format!("loopx job log --job-id {id}"))),
        ),
        ("Target", plain(&receipt.target)),
        ("Parameters", pairs(&receipt.params)),
        (
            "SHA-256 sent",
            receipt.content_digest.as_ref().and_then(code),
        ),
        ("Gate", plain(receipt.gate_id.as_str())),
        (
            "Proposed by",
            plain(format!("pack {}, as {}", detail.pack, detail.action)),
        ),
        ("Todo", receipt.todo_id.as_deref().and_then(plain)),
        ("Turn", detail.turn_id.as_deref().and_then(plain)),
    ]);
    let command = format!("job stop --job-id {id}");
    let stop = html! {
        p {
            "Provider " (receipt.provider) " will be asked to stop " strong { (receipt.key) }
            ". This cannot be undone."
        }
        (form(
            context,
            id,
            &Confirmation::digest_of(receipt),
            &command,
            button(Action::Stop, "Stop this job"),
        ))
    };
    html! {
        article.decision[may_run] {
            div.line { (state(receipt)) h3 { (receipt.key) } }
            p.meta {
                span { (receipt.operation) " through " (receipt.provider) }
                span { (time(receipt.updated_at)) }
            }
            @if let Some(cause) = &receipt.job_cause { p { "Cause: " (label_of(cause)) } }
            @if let Some(error) = &receipt.error { p { (error) } }
            div.panels {
                (panel(id, "Receipt", receipt_facts))
                @if may_run { (panel(&format!("stop-{id}"), "Stop…", stop)) }
            }
        }
    }
}
