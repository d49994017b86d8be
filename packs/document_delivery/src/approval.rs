//! Asks the owner to approve exactly the draft's bytes, and sends them once approved.

use loopx_sdk::prelude::*;
use loopx_sdk::provider::Receipt;
use loopx_sdk::records::{Gate, GateStatus};

use crate::rows::{DraftReady, short_digest};
use crate::{DocumentDelivery, RECORD_DRAFT, REQUEST_APPROVAL, delivery, generation, route};

/// The `next_action` of a draft that waits for the owner.
pub const NEXT_ACTION: &str = "The owner reads the draft, and decides its gate.";

fn gate_key(todo_id: &str) -> String {
    format!("{todo_id}/approval")
}

/// The gate of the todo's current draft. It is the newest, as the two are written together.
pub fn latest_gate(todo_id: &str, cx: &Context) -> Result<Option<Gate>> {
    cx.gates()
        .of_todo(todo_id)
        .key_prefix(&gate_key(todo_id))
        .last()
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
    let gate = GateRequest::new(gate_key(&draft.todo_id), question)
        .blocking(&draft.todo_id)
        .grant(grant);
    Ok([RECORD_DRAFT.put(draft)?, REQUEST_APPROVAL.open_gate(gate)])
}

/// The next step for a draft that has not been sent, or whose sends all failed.
pub fn step(
    settings: &DocumentDelivery,
    draft: DraftReady,
    receipts: &[Receipt],
    cx: &Context,
) -> Result<TurnReply> {
    let gate = match latest_gate(&draft.todo_id, cx)? {
        Some(gate) if gate.status == GateStatus::Approved => gate,
        Some(gate) if gate.status == GateStatus::Open => return Ok(waiting(&draft).into()),
        _ => return generation::start(settings, cx),
    };
    let (file, digest) = match (generation::open(&draft.path, cx), draft.changed) {
        (Ok((file, digest)), reviewed) if reviewed || digest == draft.digest => (file, digest),
        (Err(_), true) => return generation::start(settings, cx),
        (Err(why), false) => {
            return send_to_review(
                draft,
                &format!("{why} Nothing was sent."),
                "generates it again",
            );
        }
        (Ok((_, digest)), _) => {
            let (path, approved, now) = (
                &draft.path,
                short_digest(&draft.digest),
                short_digest(&digest),
            );
            let why = format!(
                "{path} has changed: SHA-256 {approved} was approved, and it is {now}. \
                 Nothing was sent."
            );
            return send_to_review(draft, &why, "asks for a new approval");
        }
    };
    let is_approved = gate
        .usable_grant()
        .and_then(|grant| grant.content.as_ref())
        .is_some_and(|it| it.digest == digest);
    if is_approved {
        let clear_changed = draft.changed.then(|| {
            RECORD_DRAFT.put(&DraftReady {
                changed: false,
                ..draft.clone()
            })
        });
        return Ok(delivery::send(&draft, &file, receipts).with_all(clear_changed.transpose()?));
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
        (Some(receipt), _) => format!(
            " The last try sent nothing: {}.",
            delivery::failure_reason(receipt)
        ),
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

/// Puts the todo in review, and marks its draft as changed. Only the owner can accept the todo
/// again, so a later turn that finds the mark knows that the owner has seen the change.
pub fn send_to_review(draft: DraftReady, why: &str, next_turn: &str) -> Result<TurnReply> {
    let next = format!(
        "After `loopx todo accept --todo-id {}`, the next turn {next_turn}.",
        draft.todo_id
    );
    Ok(Candidate::repair(why)
        .next_action(next)
        .with(RECORD_DRAFT.put(&DraftReady {
            changed: true,
            ..draft
        })?))
}
