//! Work that a crash left unfinished.

use loopx_api::CheckStatus;
use loopx_kernel::collaboration::{Conversation, Message};
use loopx_kernel::intent::{Intent, IntentState, Receipt};
use loopx_kernel::names::name_of;
use loopx_kernel::turn::Turn;
use loopx_kernel::{GoalId, Result};
use loopx_store::files::Lock;

use super::{Doctor, Findings};
use crate::turns::locks::stopped_turns;

/// Prefixes `hint` with how to add the goal again, if the registry no longer lists it.
fn with_goal_hint(doctor: &Doctor<'_>, goal_id: &GoalId, hint: String) -> String {
    match doctor
        .registry
        .current()
        .map(|registry| registry.goal(goal_id).is_ok())
    {
        Ok(false) => {
            format!(
                "The owner can run `loopx goal add --goal-id {goal_id} --objective Recover` \
                 first. {hint}"
            )
        }
        _ => hint,
    }
}

pub(super) fn turns(doctor: &Doctor<'_>, findings: &mut Findings) -> Result<String> {
    let store = doctor.storage.store()?;
    for goal_id in store.scopes::<Turn>()?.into_iter().map(GoalId::from) {
        for seen in stopped_turns(
            doctor.context,
            &store.board(&goal_id, doctor.context.now())?,
        ) {
            // Its lock is also free if it has just ended.
            let turn: Turn = store.get(&seen.turn_id)?;
            let Some(phase) = turn.next_phase() else {
                continue;
            };
            let message = format!(
                "turn {} on {} stopped without finishing {}",
                turn.turn_id,
                turn.todo_id,
                name_of(&phase)
            );
            let hint = format!("Run `loopx turn resume --goal-id {goal_id}`.");
            let hint = with_goal_hint(doctor, &goal_id, hint);
            findings.add(CheckStatus::Failed, message, hint);
        }
    }
    if let Some(turn_id) = doctor.change_sets.pending_move()?
        && Lock::attempt(&doctor.change_sets.lock_file())?.is_some()
        && doctor.change_sets.pending_move()?.is_some()
    {
        let goal_id = store.get::<Turn>(&turn_id)?.goal_id;
        let message =
            format!("the files of turn {turn_id} were being moved, and may be half in the project");
        let hint = with_goal_hint(
            doctor,
            &goal_id,
            format!("Run `loopx turn resume --goal-id {goal_id}`."),
        );
        findings.add(CheckStatus::Failed, message, hint);
    }
    for conversation in store.live::<Conversation>(Conversation::SCOPE)? {
        let name = &conversation.conversation_id;
        for Message { message_id, .. } in doctor.queues.stopped_messages(&conversation)? {
            let message = format!("conversation `{name}` stopped in the middle of {message_id}");
            let hint = format!(
                "Run `loopx conversation run --conversation-id {name}`, which finishes or fails \
                 it."
            );
            findings.add(CheckStatus::Failed, message, hint);
        }
    }
    Ok("none has stopped halfway".into())
}

pub(super) fn writes(doctor: &Doctor<'_>, findings: &mut Findings) -> Result<String> {
    let store = doctor.storage.store()?;
    for goal_id in store.scopes::<Intent>()?.into_iter().map(GoalId::from) {
        for seen in store
            .live::<Intent>(&goal_id)?
            .iter()
            .filter(|intent| !intent.is_settled())
        {
            let id = &seen.receipt.effect_ref;
            let Some(_idle) = Lock::attempt(&doctor.context.local().lock(id))? else {
                continue;
            };
            let Receipt {
                state,
                operation,
                key,
                provider,
                ..
            } = store.get::<Intent>(id)?.receipt;
            let (fate, hint) = match state {
                IntentState::Unknown => (
                    "may or may not have happened",
                    format!(
                        "Look there. If it happened, the owner can run `loopx job resolve \
                         --job-id {id} --done`; if not, the same with --not-done."
                    ),
                ),
                IntentState::Pending | IntentState::Dispatching => (
                    "was cut off",
                    format!(
                        "Run `loopx job poll --goal-id {goal_id}`, which finishes it at most once."
                    ),
                ),
                _ => continue,
            };
            let message = format!("{operation} {key} through {provider} {fate}");
            let hint = with_goal_hint(doctor, &goal_id, hint);
            findings.add(CheckStatus::Failed, message, hint);
        }
    }
    Ok("none is in doubt".into())
}
