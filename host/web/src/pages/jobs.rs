//! A goal's launches and deliveries, and one of them with its output and its receipt.

use loopx_api::{GetJobDetail, JobDetail, ListJobDetails, ShowJobLog};
use loopx_kernel::intent::{IntentState, Receipt};
use loopx_kernel::provider::{JobState, Operation};
use loopx_kernel::{EffectRef, GoalId, Result};
use maud::{Markup, html};

use super::{Tab, todo_link, turn_link};
use crate::act::{Act, buttons};
use crate::excerpt::{self, PART_BYTES};
use crate::layout::Page;
use crate::page_context::PageContext;
use crate::parts::{
    Tone, badge, code, empty, facts, label_of, pairs, plain, sentence, time, withheld, words,
};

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
                p.quiet { "Each job is shown as last polled. Opening one asks its provider again." }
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

pub fn link(context: &PageContext<'_>, receipt: &Receipt, label: &str) -> Markup {
    html! { a href=(context.link(format!("/jobs/{}", receipt.effect_ref))) { (label) } }
}

fn controls(context: &PageContext<'_>, receipt: &Receipt) -> Markup {
    let acts: &[Act] = match receipt.job_state {
        _ if receipt.state == IntentState::Unknown => &[Act::ResolveDone, Act::ResolveNotDone],
        Some(job) if job.is_active() || job == JobState::Unknown => &[Act::StopJob],
        _ => &[],
    };
    buttons(context, acts, &receipt.effect_ref)
}

pub fn row(context: &PageContext<'_>, JobDetail { receipt, .. }: &JobDetail) -> Markup {
    html! {
        article.decision {
            div.stack {
                div.line { (state(receipt)) h3 { (link(context, receipt, &receipt.key)) } }
                p.meta {
                    span { (receipt.operation) " through " (receipt.provider) }
                    span { (time(receipt.updated_at)) }
                }
                @if let Some(cause) = &receipt.job_cause { p { "Cause: " (label_of(cause)) } }
                @if let Some(error) = &receipt.error { p { (error) } }
            }
            div.line { (controls(context, receipt)) }
        }
    }
}

pub fn page(context: &PageContext<'_>, job_id: EffectRef) -> Result<Page> {
    let ask = || {
        context.ask(GetJobDetail {
            job_id: job_id.clone(),
        })
    };
    // Reading the output polls the job, so the receipt is read again after it.
    let output = ask()?.receipt.job_state.map(|_| output(context, &job_id));
    let detail = ask()?;
    let beside_title = html! {
        (state(&detail.receipt)) div.line.aside { (controls(context, &detail.receipt)) }
    };
    let body = html! {
        @if let Some(output) = &output {
            section #output.box {
                h2 { "Output" }
                @match output {
                    Ok(output) => (output),
                    Err(error) => p.quiet { (words(&sentence(&error.with_hint()))) },
                }
            }
        }
        (receipt(context, &detail))
    };
    let Receipt { key, job_state, .. } = &detail.receipt;
    let head = Tab::Jobs.head_of_entry(context, &detail.goal_id, key, beside_title);
    Ok(Page {
        is_growing: matches!(output, Some(Ok(_))) && job_state.is_some_and(JobState::is_active),
        ..Page::new(key, head, body)
    })
}

fn output(context: &PageContext<'_>, job_id: &EffectRef) -> Result<Markup> {
    if !context.is_owner() {
        return Ok(withheld("a job's output"));
    }
    let read = |start: usize| {
        context.ask(ShowJobLog {
            job_id: job_id.clone(),
            goal_id: None,
            offset: start as u64,
            follow: false,
        })
    };
    let wanted = context.query.number("output")?;
    let mut log = read(wanted.unwrap_or(0))?;
    let total = usize::try_from(log.total_bytes).unwrap_or(usize::MAX);
    let start = excerpt::log_start(context, "output", total)?;
    if start != wanted.unwrap_or(0) {
        log = read(start)?;
    }
    // A replacement character may stand for one byte. Counted so, parts overlap and lose nothing.
    let mut bytes = 0;
    let fits = |c: &char| {
        let is_inside = bytes < PART_BYTES;
        bytes += if *c == char::REPLACEMENT_CHARACTER {
            1
        } else {
            c.len_utf8()
        };
        is_inside
    };
    let text: String = log.text.chars().take_while(fits).collect();
    Ok(html! {
        @if let Some(message) = &log.message {
            p { span.quiet { "The scheduler says: " } (message) }
        }
        @if total == 0 { p.quiet { "Nothing was printed." } } @else {
            (excerpt::pager(context, "output", start, total))
            (excerpt::output("Output", &text, wanted.is_none()))
        }
    })
}

pub fn receipt(context: &PageContext<'_>, detail: &JobDetail) -> Markup {
    let receipt = &detail.receipt;
    let proposer = format!("pack {}, as {}", detail.pack, detail.action);
    html! {
        section.box {
            h2 { "Receipt" }
            (facts([
                ("Effect", code(receipt.effect_ref.as_str())),
                ("Operation", plain(format!("{} through {}", receipt.operation, receipt.provider))),
                ("Cause", receipt.job_cause.and_then(|cause| plain(label_of(&cause)))),
                ("Error", receipt.error.as_ref().and_then(plain)),
                ("Provider's id", receipt.external_id.as_ref().and_then(code)),
                ("Target", plain(&receipt.target)),
                ("Parameters", pairs(&receipt.params)),
                ("SHA-256 sent", receipt.content_digest.as_ref().and_then(code)),
                ("Gate", plain(receipt.gate_id.as_str())),
                ("Proposed by", plain(proposer)),
                ("Todo", receipt.todo_id.as_ref().map(|id| todo_link(context, id))),
                ("Turn", detail.turn_id.as_ref().map(|id| turn_link(context, id, id))),
                ("Updated", Some(time(receipt.updated_at))),
            ]))
        }
    }
}
