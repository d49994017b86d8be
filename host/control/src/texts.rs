//! Stores and finds the whole texts behind public titles.

use loopx_kernel::gate::Gate;
use loopx_kernel::private_text::{PrivateText, Slot, title_of};
use loopx_kernel::safety::Secrets;
use loopx_kernel::todo::Todo;
use loopx_kernel::turn::{Candidate, ResultKind};
use loopx_kernel::{Result, safety};
use loopx_store::{Store, Tx};
use serde_json::{Value, json};

/// Stores a todo's text, unless its title says it all.
pub(crate) fn save_text(tx: &Tx<'_>, text: Option<&PrivateText>) -> Result<()> {
    match text.filter(|text| text.digest().is_some()) {
        Some(text) if tx.find::<PrivateText>(&text.id)?.is_none() => tx.put(text),
        _ => Ok(()),
    }
}

/// Takes the question or the successor's text out of an executor's result, and leaves its title.
pub(crate) fn take_private_text(result: &mut Value, secrets: &Secrets) -> Option<String> {
    let is_question = result[Candidate::FIELD] == json!(ResultKind::UserActionRequired);
    let field = result.get_mut(if is_question {
        "summary"
    } else {
        "successor_text"
    })?;
    let whole = safety::hide_credentials(&secrets.redact(field.as_str()?));
    *field = title_of(&whole).into();
    Some(whole)
}

/// The todo's text, as its author wrote it.
pub(crate) fn whole_text(store: &Store, todo: &Todo) -> Result<String> {
    let stored = todo
        .text_digest
        .as_deref()
        .map(|digest| store.get::<PrivateText>(digest))
        .transpose()?;
    Ok(stored.map_or_else(|| todo.text.clone(), |stored| stored.text))
}

fn expand(store: &Store, slot: Slot<'_>, public: &str) -> Result<String> {
    Ok(store
        .find::<PrivateText>(&slot.id())?
        .map_or_else(|| public.into(), |stored| stored.expand(public)))
}

pub(crate) fn whole_note(store: &Store, todo: &Todo) -> Result<Option<String>> {
    todo.note
        .as_deref()
        .map(|note| expand(store, Slot::Note(&todo.todo_id), note))
        .transpose()
}

/// The gate, with its question and the owner's note as they were written. It must not be stored.
pub(crate) fn whole_gate(store: &Store, gate: Gate) -> Result<Gate> {
    let note = gate
        .note
        .as_deref()
        .map(|note| expand(store, Slot::Decision(&gate.gate_id), note))
        .transpose()?;
    Ok(Gate {
        question: expand(store, Slot::Question(&gate.gate_id), &gate.question)?,
        note,
        ..gate
    })
}
