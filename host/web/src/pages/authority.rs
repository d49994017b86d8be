//! What each pack may do in a goal and why, the providers' states, and what the policy said to
//! recent proposals.

use loopx_api::{ExplainPack, ListPacks, ListProviders, PackSummary, ProviderReport, ShowLog};
use loopx_kernel::journal::JournalEntry;
use loopx_kernel::names::name_of;
use loopx_kernel::pack::proposal::{Effect, Proposal};
use loopx_kernel::policy::ActionVerdict;
use loopx_kernel::provider::ProviderState;
use loopx_kernel::safety::clip;
use loopx_kernel::{Code, GoalId, Result, TurnId};
use maud::{Markup, html};
use serde::Deserialize;

use super::turn_link;
use crate::page_context::{PAGE_SIZE, PageContext};
use crate::parts::{Tone, badge, count, empty, label_of, panel, sentence, time, words};

pub fn body(context: &PageContext<'_>, goal_id: &GoalId) -> Result<Markup> {
    let mut packs = context
        .ask(ListPacks {
            goal_id: Some(goal_id.clone()),
        })?
        .packs;
    let providers = context.ask(ListProviders {})?.providers;
    packs.sort_by_key(|pack| !pack.enabled);
    let (calls, pager) = context.paged_from_start(|limit| {
        let (goal_id, kind) = (Some(goal_id.clone()), Some("pack_call".into()));
        let log = context.ask(ShowLog {
            goal_id,
            kind,
            limit,
            before: None,
            detail: true,
            results: false,
        })?;
        Ok(log.into_entries().into_iter().rev().collect())
    })?;
    Ok(html! {
        @if context.is_first_page() {
            section {
                h2 { "What each pack may do here" }
                div.stack { @for summary in &packs { (pack(context, summary, goal_id)?) } }
            }
            section {
                h2 { "Providers" }
                @if providers.is_empty() {
                    (empty(
                        "None is declared.",
                        "A pack reaches the outside only through `providers` in the registry.",
                    ))
                }
                div.rows { @for report in &providers { (provider(report)) } }
            }
        }
        section {
            h2 { "Recent proposals" }
            @if context.has_none(&calls) {
                (empty(
                    "No pack has proposed anything.",
                    "Each reply appears here with the policy's verdict.",
                ))
            }
            div.rows { @for entry in &calls { (call(context, entry)) } }
        }
        (pager)
    })
}

fn pack(context: &PageContext<'_>, pack: &PackSummary, goal_id: &GoalId) -> Result<Markup> {
    let explanation = pack
        .error
        .is_none()
        .then(|| {
            context.ask(ExplainPack {
                name: pack.name.clone(),
                goal_id: Some(goal_id.clone()),
            })
        })
        .transpose()?;
    Ok(html! {
        article.box {
            header.line {
                h3 { (pack.name) }
                @if pack.enabled {
                    (badge(Tone::Good, "Enabled")) (badge(Tone::Plain, label_of(&pack.autonomy)))
                } @else {
                    (badge(Tone::Plain, "Disabled"))
                }
                p.meta {
                    span { @if pack.built_in { "built in" } @else { "third party" } }
                    @if let Some(version) = &pack.version { span { (version) } }
                }
            }
            @if let Some(error) = &pack.error {
                p.notice.bad {
                    "It does not load: " (words(error)) ". Run " code { "loopx doctor" } "."
                }
            }
            @if let Some(explanation) = explanation {
                @let (allowed, denied): (Vec<_>, Vec<_>) =
                    explanation.actions.iter().partition(|it| it.allowed);
                p.quiet {
                    @if pack.enabled { "Decided by " code { (explanation.registry_field) } ". " }
                    @else {
                        "It can only suggest. The owner can run "
                        code { "loopx pack enable " (pack.name) " --goal-id " (goal_id) } ". "
                    }
                    @if !explanation.providers.is_empty() {
                        "Its providers: " (explanation.providers.join(", ")) "."
                    }
                }
                (verdicts(&allowed))
                @if !denied.is_empty() {
                    (panel(
                        &format!("denied-{}", pack.name),
                        count(denied.len(), "denied action"),
                        verdicts(&denied),
                    ))
                }
            }
        }
    })
}

fn verdicts(verdicts: &[&ActionVerdict]) -> Markup {
    html! {
        ul.verdicts {
            @for verdict in verdicts {
                li {
                    div.line {
                        @if verdict.allowed {
                            (badge(Tone::Good, "Allowed"))
                        } @else {
                            (badge(Tone::Bad, "Denied"))
                        }
                        strong { (verdict.action) }
                    }
                    div {
                        p { (sentence(&verdict.powers.join("; "))) }
                        p.quiet {
                            (words(&sentence(&verdict.why)))
                            @if let Some(hint) = &verdict.hint { " " (words(hint)) }
                        }
                    }
                }
            }
        }
    }
}

fn provider(report: &ProviderReport) -> Markup {
    let ProviderReport {
        name,
        kind,
        readiness,
        capabilities,
    } = report;
    let is_ready = readiness.state == ProviderState::Ready;
    html! {
        article {
            div.line {
                (badge(if is_ready { Tone::Good } else { Tone::Warn }, label_of(&readiness.state)))
                h3 { (name) }
                p.meta { span { (kind) } @for capability in capabilities { span { (capability) } } }
            }
            @if !is_ready {
                p {
                    "Not ready: " (readiness.missing.join("; ")) ". "
                    (words(&readiness.refusal("provider", name).hint))
                }
            }
        }
    }
}

/// The part of a pack call's journal entry that is shown.
#[derive(Deserialize)]
struct CallRecord {
    pack: String,
    turn_id: Option<TurnId>,
    actions: Vec<String>,
    proposals: Option<Vec<Proposal>>,
    denial: Option<Code>,
    registry_field: Option<String>,
    explanation: Option<String>,
}

fn call(context: &PageContext<'_>, entry: &JournalEntry) -> Markup {
    let Ok(record) = CallRecord::deserialize(&entry.detail) else {
        return html! { article { (entry.summary) } };
    };
    let proposals = record.proposals.as_deref().unwrap_or_default();
    let listed = html! {
        ul.bullets {
            @for Proposal { action, effect } in proposals.iter().take(PAGE_SIZE) {
                li { code { (clip(action, 64)) } " " (clip(&describe(effect), 300)) }
            }
            @if proposals.len() > PAGE_SIZE {
                li.quiet { "and " (proposals.len() - PAGE_SIZE) " more" }
            }
        }
    };
    html! {
        article {
            div.line {
                @match record.denial {
                    Some(_) => (badge(Tone::Bad, "Denied")),
                    None => (badge(Tone::Good, "Admitted")),
                }
                h3 {
                    @if record.actions.is_empty() {
                        "No proposals"
                    } @else {
                        (clip(&record.actions.join(", "), 300))
                    }
                }
            }
            @if let Some(why) = &record.explanation { p { (words(&sentence(why))) } }
            @if let Some(field) = &record.registry_field {
                p { "The setting that decided it: " code { (field) } }
            }
            p.meta {
                span { "pack " (record.pack) }
                @if let Some(code) = record.denial { code { (code) } }
                @if let Some(id) = &record.turn_id { (turn_link(context, id, id)) }
                span { "journal entry " (entry.seq) } span { (time(entry.recorded_at)) }
                @if record.proposals.is_none() {
                    span { "not kept, as the proposals were not public-safe" }
                }
            }
            @if !proposals.is_empty() {
                (panel(&format!("call-{}", entry.seq), count(proposals.len(), "proposal"), listed))
            }
        }
    }
}

fn describe(effect: &Effect) -> String {
    match effect {
        Effect::Suggest(text) => format!("Suggest: {text}"),
        Effect::PutRow { collection, .. } => format!("Write a row to {collection}"),
        Effect::DeleteRow(row) => format!("Delete a row from {}", row.collection),
        Effect::RecordResult(report) => format!("Record a result: {}", report.summary),
        Effect::OpenGate(request) => format!("Ask the owner: {}", request.question),
        Effect::DraftTodo(draft) => format!("Draft a todo: {}", draft.text),
        Effect::MoveTodo(step) => format!("Move a todo: {}", serde_json::json!(step)),
        Effect::CallProvider(call) => format!(
            "Ask {} to {} {}",
            call.provider,
            name_of(&call.operation),
            call.key
        ),
        Effect::Other { kind } => format!("An effect of the unknown kind {kind}"),
    }
}
