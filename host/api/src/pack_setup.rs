//! What an operator must supply for a pack, and what they can set.

use loopx_kernel::markdown::inline;
use loopx_kernel::pack::needs::NeedReport;
use loopx_kernel::pack::settings::Setting;
use schemars::JsonSchema;
use serde::Serialize;

use crate::additions::titled_list;

/// A pack's needs and settings, in one goal or for the project.
#[derive(Clone, Debug, Default, PartialEq, Serialize, JsonSchema)]
pub struct Setup {
    pub needs: Vec<NeedReport>,
    pub settings: Vec<Setting>,
}

impl Setup {
    /// The needs and the settings as Markdown lists. Empty if there are none.
    pub fn to_markdown(&self) -> String {
        let needs = self.needs.iter().map(|it| {
            let state = match (&it.missing, it.optional) {
                (None, _) => "is there.".into(),
                (Some(fix), true) => format!("is optional, and missing. {fix}"),
                (Some(fix), false) => format!("is MISSING. {fix}"),
            };
            format!("{}: {state}{}", it.need, packs_words(&it.description))
        });
        let settings = self.settings.iter().map(|it| {
            let facts = [
                Some(it.kind.clone()).filter(|kind| !kind.is_empty()),
                it.required.then(|| "required".into()),
                it.default.as_ref().map(|value| format!("default {value}")),
                it.value.as_ref().map(|value| format!("now {value}")),
            ];
            let facts: Vec<String> = facts.into_iter().flatten().collect();
            let line = inline(&format!("{} ({})", it.key, facts.join(", ")));
            line + &packs_words(&it.description)
        });
        titled_list("It needs", needs) + &titled_list("Its settings", settings)
    }
}

/// The pack's own text is quoted, so that it cannot pass for the host's.
fn packs_words(text: &str) -> String {
    if text.is_empty() {
        return String::new();
    }
    format!(" \"{}\"", inline(&text.replace('"', "'")))
}
