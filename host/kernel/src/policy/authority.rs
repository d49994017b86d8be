//! The checks of an action that need only the registry and the manifest.

use schemars::JsonSchema;
use serde::Serialize;

use crate::pack::manifest::{Action, Manifest};
use crate::pack::proposal::{Effect, Proposal, RowDeletion};
use crate::registry::{Authority, Autonomy};
use crate::safety::clip;
use crate::{Code, Error, Result, names};

/// What a set of proposals asks of the registry.
pub(super) struct Need<'a> {
    pub autonomy: Autonomy,
    pub actions: Vec<&'a str>,
}

impl Authority<'_> {
    pub(super) fn denial(&self, code: Code, key: &str, message: String, hint: String) -> Error {
        Error::new(code, message, hint).with("registry_field", format!("{}.{key}", self.field))
    }

    /// The command that would meet `need`.
    fn enable_hint(&self, need: &Need<'_>) -> String {
        let mut command = format!("loopx pack enable {}", self.pack);
        match self.goal_id {
            Some(goal_id) => command += &format!(" --goal-id {goal_id}"),
            None if need.autonomy == Autonomy::Delivery => command += " --goal-id GOAL",
            None => {}
        }
        if need.autonomy > self.entry.autonomy {
            command += &format!(" --autonomy {}", need.autonomy);
        }
        for action in need
            .actions
            .iter()
            .filter(|action| names::is_snake_case(action) && !self.allows(action))
        {
            command += &format!(" --allow {action}");
        }
        format!("The owner can run `{command}`.")
    }

    fn allows(&self, action: &str) -> bool {
        self.entry
            .allowed_actions
            .iter()
            .any(|allowed| allowed == action)
    }

    pub(super) fn check(&self, manifest: &Manifest, need: &Need<'_>) -> Result<()> {
        let (pack, field) = (self.pack, &self.field);
        let deny =
            |code, key, message| Err(self.denial(code, key, message, self.enable_hint(need)));
        if !self.entry.enabled {
            return deny(
                Code::PackDisabled,
                "enabled",
                format!("pack `{pack}` is not enabled: `{field}.enabled` is not true"),
            );
        }
        if self.entry.autonomy < need.autonomy {
            let message = format!(
                "pack `{pack}` needs autonomy `{}` for this, and `{field}.autonomy` is `{}`",
                need.autonomy, self.entry.autonomy
            );
            return deny(Code::AutonomyTooLow, "autonomy", message);
        }
        // Check this first. A valid registry never lists an undeclared action, so the
        // `allowed_actions` error would hide the real cause.
        if let Some(action) = need
            .actions
            .iter()
            .find(|action| manifest.action(action).is_none())
        {
            let message = format!(
                "pack `{pack}` proposed the action `{}`, which its manifest does not declare",
                clip(action, 60)
            );
            return Err(self.denial(
                Code::ActionNotDeclared,
                "allowed_actions",
                message,
                author_hint(pack),
            ));
        }
        match need.actions.iter().find(|action| !self.allows(action)) {
            Some(action) => deny(
                Code::ActionNotAllowed,
                "allowed_actions",
                format!("`{field}.allowed_actions` does not list `{action}`"),
            )
            .map_err(|denial| denial.with("action", action)),
            None => Ok(()),
        }
    }
}

fn author_hint(pack: &str) -> String {
    format!(
        "No setting allows this: the pack's author must mend it. `loopx pack inspect {pack}` \
         shows what it declares."
    )
}

pub(super) fn unknown_effect(authority: &Authority<'_>, kind: &str) -> Error {
    let message = format!(
        "pack `{}` proposed an effect of kind `{}`, which this loopx does not know",
        authority.pack,
        clip(kind, 60)
    );
    authority.denial(
        Code::EffectNotDeclared,
        "allowed_actions",
        message,
        "A newer loopx may know it.".into(),
    )
}

/// Fails unless the pack is enabled with at least `advisory` autonomy, which a turn needs.
pub fn check_may_work(authority: &Authority<'_>, manifest: &Manifest) -> Result<()> {
    authority.check(
        manifest,
        &Need {
            autonomy: Autonomy::Advisory,
            actions: Vec::new(),
        },
    )
}

/// Fails unless the pack is enabled, which reading its state needs.
pub fn check_enabled(authority: &Authority<'_>, manifest: &Manifest) -> Result<()> {
    authority.check(
        manifest,
        &Need {
            autonomy: Autonomy::SuggestOnly,
            actions: Vec::new(),
        },
    )
}

pub(super) fn check_all(
    authority: &Authority<'_>,
    manifest: &Manifest,
    proposals: &[Proposal],
) -> Result<()> {
    let acting = || {
        proposals
            .iter()
            .filter(|proposal| !matches!(proposal.effect, Effect::Suggest(_)))
    };
    let Some(autonomy) = acting().map(|proposal| proposal.effect.autonomy()).max() else {
        return Ok(());
    };
    let mut actions: Vec<&str> = acting().map(|proposal| proposal.action.as_str()).collect();
    actions.sort_unstable();
    actions.dedup();
    authority.check(manifest, &Need { autonomy, actions })?;
    acting().try_for_each(|proposal| {
        let Some(undeclared) = undeclared_part(manifest.action(&proposal.action), &proposal.effect)
        else {
            return Ok(());
        };
        if let Effect::Other { kind } = &proposal.effect {
            return Err(unknown_effect(authority, kind));
        }
        let message = format!(
            "action `{}` of pack `{}` does not declare {undeclared}",
            proposal.action, authority.pack
        );
        Err(authority
            .denial(
                Code::EffectNotDeclared,
                "allowed_actions",
                message,
                author_hint(authority.pack),
            )
            .with("action", &proposal.action))
    })
}

fn undeclared_part(action: Option<&Action>, effect: &Effect) -> Option<String> {
    let Some(action) = action.filter(|action| action.effects.contains(&effect.kind())) else {
        return Some(format!("the effect `{}`", names::name_of(&effect.kind())));
    };
    match effect {
        Effect::PutRow { collection, .. } | Effect::DeleteRow(RowDeletion { collection, .. })
            if !action.collections.contains(collection) =>
        {
            Some(format!("the collection `{}`", clip(collection, 60)))
        }
        Effect::CallProvider(call) if !action.operations.contains(&call.operation) => {
            Some(format!("the operation `{}`", call.operation))
        }
        _ => None,
    }
}

/// Whether the registry allows one of a pack's actions, and why.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct ActionVerdict {
    pub action: String,
    pub allowed: bool,
    /// The autonomy that all of its effects need.
    pub needs: Autonomy,
    /// What it lets the pack do.
    pub powers: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error_code: Option<Code>,
    pub why: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hint: Option<String>,
}

/// The registry's verdict on each of a pack's actions.
pub fn explain(authority: &Authority<'_>, manifest: &Manifest) -> Vec<ActionVerdict> {
    let verdict = |action: &Action| {
        let needs = action.autonomy();
        let need = Need {
            autonomy: needs,
            actions: vec![&action.name],
        };
        let denial = authority
            .check(manifest, &need)
            .err()
            .filter(|_| needs > Autonomy::SuggestOnly);
        let why = match (&denial, needs) {
            (Some(denial), _) => denial.message.clone(),
            (None, Autonomy::SuggestOnly) => "a suggestion needs no permission".into(),
            (None, Autonomy::Advisory) => format!("`{}` allows it", authority.field),
            (None, Autonomy::Delivery) => {
                format!(
                    "`{}` allows it; each write also needs a ready provider, a grant and quota",
                    authority.field
                )
            }
        };
        let (error_code, hint) = denial.map(|denial| (denial.code, denial.hint)).unzip();
        ActionVerdict {
            action: action.name.clone(),
            allowed: error_code.is_none(),
            needs,
            powers: action.powers(),
            error_code,
            why,
            hint,
        }
    };
    manifest.actions.iter().map(verdict).collect()
}
