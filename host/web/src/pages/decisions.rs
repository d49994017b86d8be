//! What waits for the owner, and the gates that were decided.

use loopx_api::{Confirmation, Decisions, GateView, GetDraft, ListGates, OwnerAction};
use loopx_kernel::gate::{Gate, GateStatus};
use loopx_kernel::intent::Content;
use loopx_kernel::todo::{Check, Todo, TodoStatus};
use loopx_kernel::{GoalId, Result, safety};
use maud::{Markup, html};

use crate::actions::{Action, button, form};
use crate::layout;
use crate::page_context::PageContext;
use crate::parts::{Tone, badge, code, empty, facts, label_of, pairs, panel, plain, time, words};

/// A larger draft is read by downloading it.
const LARGEST_DRAFT_SHOWN: u64 = 256 << 10;

pub enum Pending<'a> {
    Gate(&'a GateView),
    /// A draft, or one in review.
    Todo(&'a Todo),
    /// One that is decided on the command line.
    Command(&'a OwnerAction),
}

/// The decisions, in the order in which they are shown.
pub fn pending(decisions: &Decisions) -> Vec<Pending<'_>> {
    let commands = decisions.commands.iter().map(Pending::Command);
    let gates = decisions.gates.iter().map(Pending::Gate);
    commands
        .chain(gates)
        .chain(decisions.todos.iter().map(Pending::Todo))
        .collect()
}

pub fn body(
    context: &PageContext<'_>,
    goal_id: &GoalId,
    needs: Vec<Pending<'_>>,
) -> Result<Markup> {
    enum Listed<'a> {
        Open(Pending<'a>),
        Decided(Box<GateView>),
    }
    let nothing_waits = needs.is_empty();
    let (listed, pager) = context.paged_from_start(|most| {
        let gates = context
            .ask(ListGates {
                goal_id: Some(goal_id.clone()),
                decided: most,
            })?
            .gates;
        let decided = gates
            .into_iter()
            .filter(|it| it.gate.status != GateStatus::Open)
            .map(Box::new);
        Ok(needs
            .into_iter()
            .map(Listed::Open)
            .chain(decided.map(Listed::Decided))
            .collect())
    })?;
    Ok(html! {
        section {
            h2 { "Needs the owner" }
            @if nothing_waits {
                (empty(
                    "Nothing is waiting.",
                    "Gates, drafted todos and todos in review appear here as they come.",
                ))
            }
            div.stack {
                @for item in &listed { @if let Listed::Open(need) = item { (need.draw(context)) } }
            }
        }
        @if matches!(listed.last(), Some(Listed::Decided(_))) {
            section {
                h2 { "Decided gates" }
                div.rows {
                    @for item in &listed {
                        @if let Listed::Decided(gate) = item { (decided(gate)) }
                    }
                }
            }
        }
        (pager)
    })
}

impl Pending<'_> {
    pub fn draw(&self, context: &PageContext<'_>) -> Markup {
        let content = match self {
            Self::Gate(gate) => open_gate(context, gate),
            Self::Todo(todo) => held_todo(context, todo),
            Self::Command(OwnerAction { what, command, .. }) => {
                html! { p.lead { (what) } p { "On the command line: " code { (command) } } }
            }
        };
        html! { article.box.needs.decision { (content) } }
    }
}

fn open_gate(context: &PageContext<'_>, GateView { gate, terms, void }: &GateView) -> Markup {
    let id = &gate.gate_id;
    let on_rejection = match &gate.todo_id {
        Some(todo_id) => format!("Rejecting sends {todo_id} to review."),
        None if gate.covers_goal() => "Rejecting pauses the goal.".into(),
        None => "Rejecting grants nothing.".into(),
    };
    let controls = html! {
        label { "Note for whoever works on it next (optional)" textarea name="note" rows="2" {} }
        div.line {
            (button(Action::Approve, "Approve")) (button(Action::Reject, "Reject"))
            span.quiet { (on_rejection) }
        }
    };
    let content = gate.grant.as_ref().and_then(|grant| grant.content.as_ref());
    let inside = html! {
        @if let Some(content) = content { (draft(context, gate, content)) }
        (form(
            context,
            id,
            &Confirmation::digest_of(gate),
            &format!("gate approve --gate-id {id}"),
            controls,
        ))
    };
    html! {
        p.meta {
            span { (id) } span { (gate.opened_by) " asks" } span { (time(gate.opened_at)) }
            @if let Some(todo_id) = &gate.todo_id { span { "holds " (todo_id) } }
            @if gate.covers_goal() { span { "holds the whole goal" } }
        }
        p.lead { (gate.question) }
        @if let Some(terms) = terms {
            p.terms { strong { "Approving allows exactly this. " } (terms) }
        }
        @if let Some(why) = void {
            p.notice.warn {
                "Approving would grant nothing, because " (words(why))
                ". The pack has to ask again."
            }
        }
        (panel(id, if content.is_some() { "Read the draft" } else { "Decide" }, inside))
    }
}

/// The bytes that the host kept and would send, whatever has become of the file.
fn draft(context: &PageContext<'_>, gate: &Gate, content: &Content) -> Markup {
    let kept = if content.size > LARGEST_DRAFT_SHOWN {
        Ok(None)
    } else {
        context
            .ask(GetDraft {
                gate_id: gate.gate_id.clone(),
            })
            .map(|draft| Some(draft.bytes))
    };
    let text = kept.map(|bytes| {
        String::from_utf8(bytes?)
            .ok()
            .filter(|text| !text.contains('\0'))
    });
    html! {
        (facts([("File", plain(&content.name)), ("SHA-256", code(&content.digest))]))
        @match text {
            // A browser drops the first line break of a `pre`.
            Ok(Some(text)) => pre.draft tabindex="0" aria-label="The draft" {
                "\n" (with_hidden_marked(&text))
            },
            Ok(None) => p {
                "The draft is not text, or is too large to show here. Download it to read it."
            },
            Err(error) => (layout::error(&error)),
        }
        p {
            a href=(context.link(format!("/gates/{}/draft", gate.gate_id))) {
                "Download these " (content.size) " bytes"
            }
        }
    }
}

/// The owner approves every character, so one that would be invisible or reorder the text is
/// spelled out.
fn with_hidden_marked(text: &str) -> Markup {
    let is_hidden = |c: char| {
        matches!(c, '\u{200b}' | '\u{2060}'..='\u{2064}' | '\u{feff}' | '\u{e0000}'..='\u{e007f}')
            || (!matches!(c, ' '..='~') && safety::printable(c.encode_utf8(&mut [0; 4])).is_empty())
    };
    html! {
        @for run in text.replace("\r\n", "\n").split_inclusive(is_hidden) {
            (run.strip_suffix(is_hidden).unwrap_or(run))
            @if let Some(hidden) = run.chars().next_back().filter(|last| is_hidden(*last)) {
                mark { (format!("U+{:04X}", u32::from(hidden))) }
            }
        }
    }
}

fn held_todo(context: &PageContext<'_>, todo: &Todo) -> Markup {
    let id = &todo.todo_id;
    let accept = button(Action::Accept, "Accept and let it run");
    let inside = html! {
        (facts([
            ("Priority", plain(label_of(&todo.priority))),
            ("Pack", todo.pack.as_ref().and_then(plain)),
            ("Checked by", Some(checked_by(todo))),
            ("Input", pairs(&todo.input)),
        ]))
        (form(
            context,
            id,
            &Confirmation::digest_of(todo),
            &format!("todo accept --todo-id {id}"),
            accept,
        ))
        p.quiet { "To drop it instead: " code { "loopx todo supersede --todo-id " (id) } }
    };
    html! {
        p.meta {
            span { (id) }
            span {
                @if todo.status == TodoStatus::Draft {
                    "a draft, not yet accepted"
                } @else {
                    "stopped for review"
                }
            }
        }
        p.lead { (todo.text) }
        @if let Some(note) = &todo.note { p.quiet { (note) } }
        (panel(id, "Decide", inside))
    }
}

/// A command line never leaves the local files, so the owner is told where to read it.
fn checked_by(todo: &Todo) -> Markup {
    let Some(validation) = &todo.validation else {
        return html! { "Nothing" };
    };
    html! {
        (label_of(&validation.kind)) ": "
        @match (&validation.check, &todo.pack) {
            (Some(Check::Validator(name)), _) => { "validator " code { (name) } },
            (Some(Check::Command(digest)), _) => {
                "a shell command, kept in " code { ".loopx/local/content/" (digest) }
            },
            (None, Some(pack)) => { "pack " (pack) ", or else the evidence that the work names" },
            (None, None) => "the evidence that the work names; nothing is run",
        }
    }
}

fn decided(GateView { gate, terms, void }: &GateView) -> Markup {
    let approved = gate.status == GateStatus::Approved;
    html! {
        article {
            div.line {
                (badge(if approved { Tone::Good } else { Tone::Bad }, label_of(&gate.status)))
                p.meta {
                    span { (gate.gate_id) } span { (gate.opened_by) " asked" }
                    @if let Some(at) = gate.decided_at { span { (time(at)) } }
                }
            }
            p { (gate.question) }
            @if let Some(note) = &gate.note { p { span.quiet { "Owner's note: " } (note) } }
            @let granted = terms.as_ref().zip(gate.grant.as_ref()).filter(|_| approved);
            @if let Some((terms, grant)) = granted {
                p.quiet {
                    (terms) " Used " (grant.used) " of " (grant.uses) "."
                    @if let Some(why) = void { " It allows no more, as " (words(why)) "." }
                }
            }
        }
    }
}
