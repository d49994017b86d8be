//! Sends the draft, and turns the host's receipt into the turn's result.

use loopx_sdk::prelude::*;
use loopx_sdk::provider::{Receipt, ReceiptState};

use crate::rows::{ApprovalReceipt, DeliveryCompleted, DraftReady, TargetScope, short_digest};
use crate::{DELIVER, approval, generation};

const RETRY_SECONDS: u64 = 30;

/// False only if the send is known not to have happened.
pub fn may_have_arrived(receipt: &Receipt) -> bool {
    !matches!(
        receipt.state,
        ReceiptState::Failed | ReceiptState::Cancelled
    )
}

/// Why the send failed, without a final full stop.
pub fn failure_reason(receipt: &Receipt) -> &str {
    receipt
        .error
        .as_deref()
        .unwrap_or("no reason was given")
        .trim_end_matches('.')
}

/// Proposes the send. Its key names the todo and not the bytes, so the host refuses other bytes
/// under the same key. The key changes only after a send that is known to have failed.
pub fn send(draft: &DraftReady, file: &File, receipts: &[Receipt]) -> TurnReply {
    let attempt = 1 + receipts
        .iter()
        .filter(|receipt| receipt.state == ReceiptState::Failed)
        .count();
    let (key, scope) = (
        format!("{}/attempt{attempt}", draft.todo_id),
        &draft.target_scope,
    );
    let call = ProviderCall::new(&scope.channel, Operation::Deliver, key)
        .target(&scope.target)
        .content(file);
    TurnReply::pass().with(DELIVER.call(call))
}

/// The reply that settles a send from this turn, or from one that crashed. `None` means that no
/// send can have arrived, so another may be tried.
pub fn settle_earlier_send(
    draft: &DraftReady,
    receipts: &[Receipt],
    cx: &Context,
) -> Result<Option<TurnReply>> {
    let observed = cx
        .observations
        .iter()
        .rev()
        .find_map(|seen| seen.receipt.as_ref());
    let Some(receipt) =
        observed.or_else(|| receipts.iter().find(|receipt| may_have_arrived(receipt)))
    else {
        return Ok(None);
    };
    let effect_ref = &receipt.effect_ref;
    // Only a send from an earlier run is compared with the file as it is now.
    match observed
        .is_none()
        .then(|| generation::open(&draft.path, cx).ok())
        .flatten()
    {
        Some((_, digest)) if digest != draft.digest && !draft.changed => {
            let (path, sent, now) = (
                &draft.path,
                short_digest(&draft.digest),
                short_digest(&digest),
            );
            let why = format!(
                "conflict: {effect_ref} carries SHA-256 {sent}, and {path} is now {now}. \
                 The new bytes were not sent; they need a new todo."
            );
            return approval::send_to_review(draft.clone(), &why, "settles the first send")
                .map(Some);
        }
        // Repeating the call sends nothing. It makes the host find out what became of the first.
        Some((file, digest)) if digest == draft.digest && receipt.state != ReceiptState::Done => {
            return Ok(Some(send(draft, &file, receipts)));
        }
        _ => {}
    }
    let (path, scope) = (&draft.path, &draft.target_scope);
    let candidate = match receipt.state {
        ReceiptState::Done => return complete(draft, receipt, cx).map(Some),
        ReceiptState::Pending | ReceiptState::Dispatching => Candidate::wait(
            format!("{effect_ref} is on its way to {scope}."),
            Resume::AfterSeconds(RETRY_SECONDS),
        ),
        ReceiptState::Failed | ReceiptState::Cancelled => Candidate::failed(format!(
            "{path} was not sent to {scope}: {}.",
            failure_reason(receipt)
        ))
        .next_action("Mend the channel and run another turn, which asks for a new approval."),
        _ => Candidate::ask_owner(format!(
            "It is not known whether {path} reached {scope}, so it is not sent again. \
             Look there, settle {effect_ref} with `loopx job resolve`, and then approve this gate."
        )),
    };
    Ok(Some(candidate.into()))
}

fn complete(draft: &DraftReady, receipt: &Receipt, cx: &Context) -> Result<TurnReply> {
    let gates = cx.gates().of_todo(&draft.todo_id).all()?;
    let approved_at = gates
        .into_iter()
        .find(|gate| gate.gate_id == receipt.gate_id)
        .and_then(|gate| gate.decided_at);
    let incomplete_receipt = |what: &str| {
        let why = format!(
            "The receipt {} lacks {what}, so it does not prove the delivery.",
            receipt.effect_ref
        );
        Ok(Candidate::repair(why)
            .next_action("Look in the channel, then supersede the todo.")
            .into())
    };
    let Some(message_id) = receipt.external_id.clone().filter(|id| !id.is_empty()) else {
        return incomplete_receipt("the channel's message id");
    };
    let Some(approved_at) = approved_at else {
        return incomplete_receipt("this todo's approval");
    };
    if receipt.content_digest.as_ref() != Some(&draft.digest) {
        return incomplete_receipt("the draft's digest");
    }
    let DraftReady {
        todo_id,
        path,
        digest,
        generation_receipt,
        ..
    } = draft.clone();
    let delivered = DeliveryCompleted {
        todo_id,
        path,
        digest,
        generation_receipt,
        target_scope: TargetScope {
            channel: receipt.provider.clone(),
            target: receipt.target.clone(),
        },
        approval_receipt: ApprovalReceipt {
            gate_id: receipt.gate_id.clone(),
            approved_at,
        },
        message_id,
        effect_ref: receipt.effect_ref.clone(),
        delivered_at: receipt.updated_at.clone(),
    };
    let candidate = completion(&delivered);
    let result = ResultReport::new(TerminalState::Done, Outcome::Progress, &candidate.summary)
        .evidence(&delivered.effect_ref)
        .extension(DeliveryCompleted::SCHEMA, &delivered)?;
    Ok(candidate
        .with(DELIVER.put(&delivered)?)
        .with(DELIVER.record(result)))
}

/// The candidate that completes the todo of a delivered document.
pub fn completion(delivered: &DeliveryCompleted) -> Candidate {
    let DeliveryCompleted {
        path,
        target_scope,
        message_id,
        effect_ref,
        ..
    } = delivered;
    Candidate::completion(format!(
        "delivery_completed: {path} reached {target_scope} as {message_id}."
    ))
    .evidence(effect_ref)
}
