//! Stores and finds the whole texts behind public titles.

use loopx_kernel::Result;
use loopx_kernel::gate::Gate;
use loopx_kernel::private_text::{PrivateText, Slot};
use loopx_kernel::todo::Todo;
use loopx_store::{Store, Tx};

/// Stores a todo's text, unless its title says it all.
pub(crate) fn save_text(tx: &Tx<'_>, text: Option<&PrivateText>) -> Result<()> {
    match text.filter(|text| text.digest().is_some()) {
        Some(text) if tx.find::<PrivateText>(&text.id)?.is_none() => tx.put(text),
        _ => Ok(()),
    }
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
