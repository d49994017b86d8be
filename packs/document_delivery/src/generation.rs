//! The first turn: a named executor writes the draft, and the pack checks its claim.

use loopx_sdk::prelude::*;
use loopx_sdk::turn::Executor;

use crate::rows::{DeliveryCompleted, DraftReady, GenerationReceipt, short_digest};
use crate::{DocumentDelivery, approval, delivery, route};

/// Passes the turn to the generator, unless the todo has no valid channel and target.
pub fn start(settings: &DocumentDelivery, cx: &Context) -> Result<TurnReply> {
    let todo = cx.todo()?;
    // The todo's own validation, or its closeout, can fail after the delivery was recorded.
    if let Some(delivered) = cx.rows::<DeliveryCompleted>().get(todo.todo_id.as_str())? {
        return Ok(delivery::completion(&delivered).into());
    }
    Ok(route::resolve(settings, todo, cx)
        .map_or_else(|why| Candidate::repair(why).into(), |_| TurnReply::pass()))
}

/// Checks the generator's claim. If it holds, records the draft and asks the owner.
pub fn validate(
    settings: &DocumentDelivery,
    submission: &Submission,
    cx: &Context,
) -> Result<TurnReply> {
    // A generator that says it failed, or must wait, claims no draft.
    if !submission.candidate.result_kind.is_validated() {
        return Ok(TurnReply::pass());
    }
    let todo = cx.todo()?;
    let receipts = cx.receipts().of_todo(&todo.todo_id).all()?;
    if let Some(sent) = receipts
        .iter()
        .find(|receipt| delivery::may_have_arrived(receipt))
    {
        let why = format!(
            "conflict: this todo has sent its document as {}. Run a turn to settle it.",
            sent.effect_ref
        );
        return Ok(Candidate::invalid(why).into());
    }
    let executor = match generator(settings, submission) {
        Ok(executor) => executor.into(),
        Err(why) => return Ok(Candidate::invalid(why).into()),
    };
    let wanted = todo.input_str("path").or(settings.path.as_deref());
    let checked = route::resolve(settings, todo, cx)
        .and_then(|scope| Ok((scope, claimed_file(submission, wanted, cx)?)));
    let (target_scope, (file, digest)) = match checked {
        Ok(checked) => checked,
        Err(why) => return Ok(Candidate::repair(why).into()),
    };
    let (turn_id, finished_at) = (
        submission.receipt.turn_id.clone(),
        submission.receipt.finished_at.clone(),
    );
    let generation_receipt = GenerationReceipt {
        turn_id,
        executor,
        finished_at,
        digest: digest.clone(),
    };
    let (todo_id, path) = (todo.todo_id.clone(), file.name().into());
    let draft = DraftReady {
        todo_id,
        path,
        digest,
        generation_receipt,
        target_scope,
        changed: false,
    };
    let summary = format!(
        "draft_ready: {} (SHA-256 {}) waits for the owner.",
        draft.path,
        short_digest(&draft.digest)
    );
    let progress = Candidate::progress(summary)
        .evidence(&draft.path)
        .next_action(approval::NEXT_ACTION);
    Ok(TurnReply::from(progress).with_all(approval::request(settings, &draft, &file, "")?))
}

/// The generator's name, if the right executor ran and exited with 0.
fn generator<'a>(
    settings: &DocumentDelivery,
    submission: &'a Submission,
) -> Result<&'a str, String> {
    let wanted = settings.generator.as_deref();
    match &submission.receipt.executor {
        Executor::Named(name) if wanted.is_none_or(|wanted| wanted == name) => {
            match submission.receipt.exit_code {
                Some(0) => Ok(name),
                _ => Err(format!(
                    "The generator `{name}` did not exit with 0, \
                     so its draft has no generation receipt."
                )),
            }
        }
        _ => Err(format!(
            "A draft needs the receipt of an installed generator. \
             Run the turn with `--executor {}`.",
            wanted.unwrap_or("NAME")
        )),
    }
}

/// The claimed file and its digest, if it is the wanted file and the digest is right.
fn claimed_file(
    submission: &Submission,
    wanted: Option<&str>,
    cx: &Context,
) -> Result<(File, String), String> {
    let field = |name| {
        let missing = || {
            format!(
                "The generator's candidate has no `data.{name}`. It must give `path` and `digest`."
            )
        };
        submission.candidate.data_str(name).ok_or_else(missing)
    };
    let (path, claimed) = (field("path")?, field("digest")?);
    let (file, digest) = open(path, cx)?;
    if let Some(wanted) = wanted.filter(|wanted| {
        !cx.open_file(wanted)
            .is_ok_and(|it| it.name() == file.name())
    }) {
        return Err(format!(
            "The generator wrote {}, and the todo is for {wanted}.",
            file.name()
        ));
    }
    if !claimed
        .trim()
        .trim_start_matches("sha256:")
        .eq_ignore_ascii_case(&digest)
    {
        return Err(format!(
            "The SHA-256 of {} is {digest}, which is not the generator's `data.digest`.",
            file.name()
        ));
    }
    Ok((file, digest))
}

/// Opens a draft and computes its digest. The error says why it cannot be sent.
pub fn open(path: &str, cx: &Context) -> Result<(File, String), String> {
    let opened = cx
        .open_file(path)
        .and_then(|file| file.digest().map(|digest| (file, digest)));
    match opened {
        Ok((file, _)) if file.size() == 0 => Err(format!("The draft {} is empty.", file.name())),
        other => other.map_err(|failure| format!("The draft cannot be read: {failure}.")),
    }
}
