//! Gates: an open one, what helps to decide it, and a decided one.

use loopx_api::{GateView, GetDraft};
use loopx_kernel::gate::{Gate, GateStatus};
use loopx_kernel::intent::Content;
use loopx_kernel::safety::clip;
use maud::{Markup, html};

use super::todo_link;
use crate::act::{Act, buttons};
use crate::layout;
use crate::page_context::PageContext;
use crate::parts::{Tone, badge, code, exact_text, facts, label_of, plain, time, words};

/// A larger draft is read by downloading it.
const LARGEST_DRAFT_SHOWN: u64 = 256 << 10;
/// In a list, a question with more characters scrolls.
const LONG_QUESTION: usize = 600;

fn content(gate: &Gate) -> Option<&Content> {
    gate.grant.as_ref()?.content.as_ref()
}

fn download(context: &PageContext<'_>, gate: &Gate, label: &str) -> Markup {
    html! { a href=(context.link(format!("/gates/{}/draft", gate.gate_id))) { (label) } }
}

fn void_notice(void: Option<&str>) -> Markup {
    html! {
        @if let Some(why) = void {
            p.notice.warn {
                "Approving would grant nothing, because " (words(why))
                ". The pack has to ask again."
            }
        }
    }
}

/// `goal` is the link to its goal, if the page needs one.
pub fn open(context: &PageContext<'_>, goal: Markup, view: &GateView) -> Markup {
    let GateView { gate, terms, void } = view;
    let question = context.private_text(&gate.question);
    let is_long = question.len() > LONG_QUESTION;
    html! {
        p.meta {
            (goal) span { (gate.gate_id) } span { (gate.opened_by) " asks" }
            span { (time(gate.opened_at)) }
            @if let Some(id) = &gate.todo_id { span { "holds " (todo_link(context, id)) } }
            @if gate.covers_goal() { span { "holds the whole goal" } }
            @if content(gate).is_some() { (download(context, gate, "Download the draft")) }
        }
        p.lead.prose.scroll[is_long] tabindex=[is_long.then_some(0)] { (question) }
        @if let Some(terms) = terms {
            p.terms { strong { "Approving allows exactly this. " } (terms) }
        }
        (void_notice(void.as_deref()))
    }
}

/// What the owner needs to know, beside the terms, to approve or reject it.
pub fn background(context: &PageContext<'_>, view: &GateView, act: Act) -> Markup {
    let gate = &view.gate;
    html! {
        @if gate.status != GateStatus::Open {
            p.notice.warn { "This gate is decided already: " (label_of(&gate.status)) "." }
        } @else if act == Act::ApproveGate {
            (void_notice(view.void.as_deref()))
        } @else {
            p {
                @match &gate.todo_id {
                    Some(id) => { "Rejecting sends " (todo_link(context, id)) " to review." },
                    None if gate.covers_goal() => "Rejecting pauses the goal.",
                    None => "Rejecting grants nothing.",
                }
            }
        }
        @if let Some(content) = content(gate) { (draft(context, gate, content)) }
    }
}

/// The bytes that the host kept and would send, whatever has become of the file.
fn draft(context: &PageContext<'_>, gate: &Gate, content: &Content) -> Markup {
    let gate_id = gate.gate_id.clone();
    let kept = (content.size <= LARGEST_DRAFT_SHOWN).then(|| context.ask(GetDraft { gate_id }));
    let text = kept.transpose().map(|draft| {
        String::from_utf8(draft?.bytes)
            .ok()
            .filter(|text| !text.contains('\0'))
    });
    html! {
        section.box {
            h2 { "The draft" }
            (facts([("File", plain(&content.name)), ("SHA-256", code(&content.digest))]))
            @match text {
                Ok(Some(text)) => div.scroll.listing tabindex="0" role="group"
                    aria-label="The draft"
                {
                    // A browser drops the first line break of a `pre`.
                    pre.draft { "\n" (exact_text(&text.replace("\r\n", "\n"))) }
                },
                Ok(None) => p {
                    "The draft is not text, or is too large to show here. Download it to read it."
                },
                Err(error) => (layout::error(context, &error)),
            }
            p { (download(context, gate, &format!("Download these {} bytes", content.size))) }
        }
    }
}

pub fn decided(context: &PageContext<'_>, GateView { gate, terms, void }: &GateView) -> Markup {
    let approved = gate.status == GateStatus::Approved;
    html! {
        article.decision {
            div.stack {
                div.line {
                    (badge(if approved { Tone::Good } else { Tone::Bad }, label_of(&gate.status)))
                    p.meta {
                        span { (gate.gate_id) } span { (gate.opened_by) " asked" }
                        @if let Some(at) = gate.decided_at { span { (time(at)) } }
                    }
                }
                p { (clip(&context.private_text(&gate.question), LONG_QUESTION)) }
                @if let Some(note) = &gate.note {
                    p { span.quiet { "Owner's note: " } (context.private_text(note)) }
                }
                @let granted = terms.as_ref().zip(gate.grant.as_ref()).filter(|_| approved);
                @if let Some((terms, grant)) = granted {
                    p.quiet {
                        (terms) " Used " (grant.used) " of " (grant.uses) "."
                        @if let Some(why) = void { " It allows no more, as " (words(why)) "." }
                    }
                }
            }
            @if approved && gate.grant.as_ref().is_some_and(|grant| grant.ended.is_none()) {
                div.line { (buttons(context, &[Act::RevokeGate], &gate.gate_id)) }
            }
        }
    }
}
