//! Between the draft and the send: the owner's approval of exactly these bytes.

use loopx_sdk::prelude::*;
use loopx_sdk::provider::Receipt;
use loopx_sdk::records::{Gate, GateStatus};

use crate::rows::{DraftReady, short};
use crate::{DocumentDelivery, RECORD_DRAFT, REQUEST_APPROVAL, delivery, generation, route};

pub const NEXT_ACTION: &str = "The owner reads the draft, and decides its gate.";

fn key(todo_id: &str) -> String {
    format!("{todo_id}/approval")
}

/// A draft and its gate are always written together, so the newest gate is the draft's.
pub fn latest(todo_id: &str, cx: &Context) -> Result<Option<Gate>> {
    cx.gates().of_todo(todo_id).key_prefix(&key(todo_id)).last()
}

/// Records the draft, and asks for one delivery of its bytes.
pub fn request(
    settings: &DocumentDelivery,
    draft: &DraftReady,
    file: &File,
    remark: &str,
) -> Result<[Proposal; 2]> {
    let scope = &draft.target_scope;
    let grant = GrantRequest::new(&scope.channel, [Operation::Deliver], &scope.target)
        .valid_seconds(u64::from(settings.approval_hours) * 3_600)
        .content(file);
    let edited = if draft.digest == draft.generation_receipt.digest {
        ""
    } else {
        " It was edited after generation."
    };
    let question = format!("Deliver {} to {scope}?{edited}{remark}", draft.path);
    let gate = GateRequest::new(key(&draft.todo_id), question)
        .blocking(&draft.todo_id)
        .grant(grant);
    Ok([RECORD_DRAFT.put(draft)?, REQUEST_APPROVAL.open_gate(gate)])
}

/// The next step for a draft of which nothing can have arrived.
pub fn step(
    settings: &DocumentDelivery,
    draft: DraftReady,
    receipts: &[Receipt],
    cx: &Context,
) -> Result<TurnReply> {
    let gate = match latest(&draft.todo_id, cx)? {
        Some(gate) if gate.status == GateStatus::Approved => gate,
        Some(gate) if gate.status == GateStatus::Open => return Ok(waiting(&draft).into()),
        _ => return generation::start(settings, cx),
    };
    let (file, digest) = match (generation::open(&draft.path, cx), draft.changed) {
        (Ok((file, digest)), reviewed) if reviewed || digest == draft.digest => (file, digest),
        (Err(_), true) => return generation::start(settings, cx),
        (Err(why), false) => {
            return hold(
                draft,
                &format!("{why} Nothing was sent."),
                "generates it again",
            );
        }
        (Ok((_, digest)), _) => {
            let (path, approved, now) = (&draft.path, short(&draft.digest), short(&digest));
            let why = format!(
                "{path} has changed: SHA-256 {approved} was approved, and it is {now}. Nothing was sent."
            );
            return hold(draft, &why, "asks for a new approval");
        }
    };
    let is_approved = gate
        .usable_grant()
        .and_then(|grant| grant.content.as_ref())
        .is_some_and(|it| it.digest == digest);
    if is_approved {
        let unflagged = draft.changed.then(|| {
            RECORD_DRAFT.put(&DraftReady {
                changed: false,
                ..draft.clone()
            })
        });
        return Ok(delivery::send(&draft, &file, receipts).with_all(unflagged.transpose()?));
    }
    let target_scope = match route::resolve(settings, cx.todo()?, cx) {
        Ok(scope) => scope,
        Err(why) => return Ok(Candidate::repair(why).into()),
    };
    let remark = match (
        receipts
            .last()
            .filter(|receipt| receipt.gate_id == gate.gate_id),
        &gate.void,
    ) {
        (Some(receipt), _) => format!(" The last try sent nothing: {}.", delivery::reason(receipt)),
        (None, Some(why)) => format!(" The last approval no longer holds: {why}."),
        (None, None) => String::new(),
    };
    let draft = DraftReady {
        digest,
        target_scope,
        changed: false,
        ..draft
    };
    Ok(TurnReply::from(waiting(&draft)).with_all(request(settings, &draft, &file, &remark)?))
}

fn waiting(draft: &DraftReady) -> Candidate {
    Candidate::wait_for_gate(format!("{} waits for the owner's approval.", draft.path))
        .next_action(NEXT_ACTION)
}

/// Stops the todo. Only the owner can accept it again, so the flag then means that the owner has seen the change.
pub fn hold(draft: DraftReady, why: &str, then: &str) -> Result<TurnReply> {
    let next = format!(
        "After `loopx todo accept --todo-id {}`, the next turn {then}.",
        draft.todo_id
    );
    Ok(Candidate::repair(why)
        .next_action(next)
        .with(RECORD_DRAFT.put(&DraftReady {
            changed: true,
            ..draft
        })?))
}
