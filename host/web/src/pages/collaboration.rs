//! Those who can be asked for help: the work that each has received, and apart from it, who may
//! send any.

use loopx_api::{GrantView, ListRecipients, RecipientView, RequestState, RequestView};
use loopx_kernel::Result;
use loopx_kernel::collaboration::{Conclusion, Member, Recipient};
use loopx_kernel::names::not_found;
use maud::{Markup, html};

use crate::act::{self, Act};
use crate::layout::Page;
use crate::page_context::PageContext;
use crate::parts::{Tone, badge, count, empty, label_of, panel, sentence, time, words};

fn name(recipient: &RecipientView) -> String {
    match &recipient.address.recipient {
        Recipient::Conversation(name) => name.to_string(),
        Recipient::Agent(member) => member.to_string(),
    }
}

fn availability(recipient: &RecipientView) -> Markup {
    if recipient.available {
        badge(Tone::Good, "Available")
    } else {
        badge(Tone::Warn, "Unavailable")
    }
}

fn topic(recipient: &RecipientView) -> &str {
    recipient
        .conversation
        .as_ref()
        .map_or("An agent on a goal", |conversation| &conversation.topic)
}

pub fn list(context: &PageContext<'_>) -> Result<Page> {
    // With no newest requests, each recipient has just its open ones.
    let (recipients, pager) =
        context.paged_from_start(|_| Ok(context.ask(ListRecipients { newest: 0 })?.recipients))?;
    let body = html! {
        p.objective {
            "Conversations and agents that can be asked for help, by the sources that the \
             owner has granted."
        }
        @if context.has_none(&recipients) {
            (empty(
                "No one can be asked yet.",
                "Bind a conversation with `loopx conversation add`, or list a goal's `agents` \
                 in the registry.",
            ))
        }
        div.rows {
            @for recipient in &recipients {
                @let path = recipient.address.recipient.to_string().replace(':', "/");
                article {
                    div.line {
                        h2 {
                            a href=(context.link(format!("/collaboration/{path}"))) {
                                (name(recipient))
                            }
                        }
                        (availability(recipient))
                        @if !recipient.requests.is_empty() {
                            (badge(Tone::Busy, format!("{} open", recipient.requests.len())))
                        }
                    }
                    p { (topic(recipient)) }
                    p.meta {
                        span { (recipient.address) }
                        span { (count(recipient.request_count, "request")) }
                        span { (count(recipient.grants.len(), "source grant")) }
                    }
                }
            }
        }
        (pager)
    };
    Ok(Page::titled("Collaboration", body))
}

pub fn page(context: &PageContext<'_>, wanted: &Recipient) -> Result<Page> {
    let all = context.ask(ListRecipients {
        newest: context.items_needed(),
    })?;
    let Some(recipient) = all
        .recipients
        .iter()
        .find(|known| known.address.recipient == *wanted)
    else {
        let known = all
            .recipients
            .iter()
            .map(|known| known.address.recipient.to_string());
        return Err(not_found("recipient", &wanted.to_string(), known));
    };
    let (requests, pager) =
        context.paged_from_start(|_| Ok(recipient.requests.iter().collect()))?;
    let head = html! {
        header.heading {
            h1 { (name(recipient)) } (availability(recipient)) p.objective { (topic(recipient)) }
        }
    };
    let body = html! {
        @if let Some(why) = &recipient.reason {
            div.notice.warn {
                p { strong { "It takes no requests now. " } (words(&sentence(why))) }
                p { "What it received can still be read, and its grants can be revoked." }
            }
        }
        div.beside {
            section #received {
                h2 { "Received work" }
                @if context.has_none(&requests) {
                    (empty(
                        "Nothing has been received.",
                        "A granted source can ask with `loopx inbox request`.",
                    ))
                }
                div.rows { @for it in &requests { (request(context, it)) } }
                (pager)
            }
            section #grants {
                h2 { "Source grants" }
                @if recipient.grants.is_empty() {
                    (empty("No source may send requests.", "Each needs its own grant."))
                }
                div.rows { @for it in &recipient.grants { (grant(context, it)) } }
                @if recipient.available && context.is_owner() {
                    (grant_form(context, recipient, &all.sources))
                }
            }
        }
    };
    Ok(Page::new(&name(recipient), head, body))
}

fn request(context: &PageContext<'_>, request: &RequestView) -> Markup {
    let (summary, id) = (&request.summary, &request.summary.request_id);
    let (tone, state) = match summary.state {
        RequestState::Accepted => (Tone::Busy, "Waiting to be queued"),
        RequestState::Queued => (Tone::Busy, "Waiting for an answer"),
        RequestState::Running => (Tone::Busy, "With the receiver"),
        RequestState::Held => (Tone::Warn, "Held"),
        RequestState::Failed => (Tone::Bad, "Failed"),
        RequestState::Answered => (Tone::Good, "Answered, not yet read"),
        RequestState::Read => (Tone::Good, "Answered and read"),
        RequestState::Cancelled => (Tone::Plain, "Cancelled"),
    };
    let earlier = &request.earlier_revisions;
    let history = html! {
        @for past in earlier.iter().rev() {
            h3 { "Revision " (past.revision) ", replaced: " (past.purpose) }
            (exchange(past.brief.as_deref().unwrap_or_default(), past.conclusion.as_ref()))
        }
    };
    let current = if request.conclusion.is_some() {
        "Brief and conclusion"
    } else {
        "Brief"
    };
    html! {
        article {
            div.line {
                (badge(tone, state))
                p.meta { span { (id) } span { "revision " (summary.revision) } }
            }
            h3 { (summary.purpose) }
            @if let Some(reason) = &summary.reason { p { (words(&sentence(reason))) } }
            p.meta {
                span { "from collaborator " (summary.from) } span { (time(request.accepted_at)) }
            }
            // As with `conversation show`, the words themselves are for the owner.
            @if context.is_owner() {
                div.panels {
                    (panel(id, current, exchange(&request.brief, request.conclusion.as_ref())))
                    @if !earlier.is_empty() {
                        (panel(
                            &format!("history-{id}"),
                            count(earlier.len(), "earlier revision"),
                            history,
                        ))
                    }
                }
            } @else {
                p.quiet { "Only the owner's console shows the brief and the conclusion." }
            }
        }
    }
}

fn exchange(brief: &str, conclusion: Option<&Conclusion>) -> Markup {
    html! {
        p.prose { (brief) }
        @if let Some(Conclusion { decision, text, concluded_at }) = conclusion {
            blockquote {
                p.meta {
                    strong { "Conclusion: " (label_of(decision)) } span { (time(*concluded_at)) }
                }
                p.prose { (text) }
            }
        } @else {
            p.quiet { "This revision has no conclusion." }
        }
    }
}

fn grant(context: &PageContext<'_>, grant: &GrantView) -> Markup {
    let (from, to) = (grant.from.to_string(), grant.to.to_string());
    let query = Act::RevokeSource.query(context, &to).with("source", &from);
    html! {
        article {
            h3 { (from) }
            p.meta { span { "to " (to) } span { (time(grant.granted_at)) } }
            @if let Some(why) = &grant.void {
                p { "It lets nothing through now: " (words(why)) "." }
            }
            @if context.is_owner() { (Act::RevokeSource.link(context, &query, false)) }
        }
    }
}

fn grant_form(context: &PageContext<'_>, recipient: &RecipientView, sources: &[Member]) -> Markup {
    let to = &recipient.address;
    let has_grant = |source: &Member| {
        recipient
            .grants
            .iter()
            .any(|grant| grant.from == *source && grant.to == *to)
    };
    let sources: Vec<&Member> = sources
        .iter()
        .filter(|source| !has_grant(source) && source.address() != *to)
        .collect();
    let query = Act::GrantSource
        .query(context, &to.to_string())
        .with("token", &context.server.guard.token);
    let inside = html! {
        form method="get" action=(act::PATH) {
            @for (name, value) in &query.0 { input type="hidden" name=(name) value=(value); }
            label {
                "Source"
                select name="source" required {
                    option value="" selected { "Choose an agent" }
                    @for source in &sources { option { (source) } }
                }
            }
            button.button { "Read the terms" }
        }
    };
    html! {
        @if sources.is_empty() {
            p.quiet { "To grant another source, first list it in a goal's " code { "agents" } "." }
        } @else {
            (panel("grant", "Grant a source…", inside))
        }
    }
}
