//! From what an export returned to the kernel's types.

use loopx_kernel::pack::limits::Limit;
use loopx_kernel::pack::proposal::{Effect, Proposal};
use loopx_kernel::safety::{MAX_PROSE, scrub};
use loopx_kernel::{Code, Error, Result};
use serde_json::from_str;

use crate::Call;
use crate::bindings::types as wit;
use crate::fault::AUTHOR_HINT;

/// The failure code with which an interpreted pack reports an exception that it did not catch.
const EXCEPTION_CODE: &str = "loopx_exception";

#[derive(Clone, Debug, PartialEq)]
pub struct Answer {
    /// JSON text, not yet parsed; `null` when `detect` found nothing.
    pub body: String,
    pub proposals: Vec<Proposal>,
}

pub fn answer(call: &Call<'_>, reply: wit::Reply) -> Result<Answer> {
    let (pack, count) = (call.pack, reply.proposals.len());
    if count as u64 > call.limits.proposals {
        return Err(call.limits.overrun(pack, Limit::Proposals));
    }
    let lift = |(wit::Proposal { action, effect }, position): (_, usize)| {
        let effect = lift_effect(effect).map_err(|cause| {
            let cause = scrub(&cause.to_string(), 300);
            let message =
                format!("proposal {position} of {count} from pack `{pack}` is malformed: {cause}");
            Error::new(
                Code::PackReplyInvalid,
                message,
                "Nothing was written. Tell the pack's author, or upgrade loopx.",
            )
        })?;
        Ok(Proposal { action, effect })
    };
    Ok(Answer {
        body: reply.body,
        proposals: reply
            .proposals
            .into_iter()
            .zip(1..)
            .map(lift)
            .collect::<Result<_>>()?,
    })
}

fn lift_effect(effect: wit::Effect) -> serde_json::Result<Effect> {
    Ok(match effect {
        wit::Effect::Suggest(words) => Effect::Suggest(words),
        wit::Effect::PutRow(row) => Effect::PutRow {
            collection: row.collection,
            row: from_str(&row.value)?,
        },
        wit::Effect::RecordResult(body) => Effect::RecordResult(from_str(&body)?),
        wit::Effect::OpenGate(body) => Effect::OpenGate(from_str(&body)?),
        wit::Effect::DraftTodo(body) => Effect::DraftTodo(from_str(&body)?),
        wit::Effect::MoveTodo(body) => Effect::MoveTodo(from_str(&body)?),
        wit::Effect::CallProvider(body) => Effect::CallProvider(from_str(&body)?),
        wit::Effect::Other(other) if other.kind == "delete_row" => {
            Effect::DeleteRow(from_str(&other.body)?)
        }
        wit::Effect::Other(other) => Effect::Other { kind: other.kind },
    })
}

/// The error for a pack's own failure. The hint is attributed to the pack, so that it cannot pass
/// for the host's advice.
pub fn refusal(pack: &str, failure: &wit::Failure) -> Error {
    if failure.code == EXCEPTION_CODE {
        let message = format!("pack `{pack}` threw {}", scrub(&failure.message, MAX_PROSE));
        return Error::new(Code::PackPanicked, message, AUTHOR_HINT);
    }
    let hint = match scrub(&failure.hint, MAX_PROSE) {
        hint if hint.is_empty() => format!("See `loopx pack inspect {pack}`."),
        hint => format!("The pack suggests: {hint}"),
    };
    Error::new(
        Code::PackRefused,
        format!("pack `{pack}` says: {}", scrub(&failure.message, MAX_PROSE)),
        hint,
    )
    .with("pack_error_code", scrub(&failure.code, 80))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_exception_is_a_fault_and_no_refusal() {
        let error = |code: &str| {
            let failure = wit::Failure {
                code: code.into(),
                message: "KeyError: 7, at check (app.py:3)".into(),
                hint: String::new(),
            };
            refusal("p", &failure)
        };
        let thrown = error("loopx_exception");
        assert_eq!(thrown.code, Code::PackPanicked);
        assert_eq!(
            thrown.message,
            "pack `p` threw KeyError: 7, at check (app.py:3)"
        );
        assert_eq!(error("exception").code, Code::PackRefused);
    }
}
