//! The two exports that only look: `view` and `detect`.

use loopx_kernel::pack::context::GoalFacts;
use loopx_kernel::pack::reply::{Confidence, Signals};
use loopx_kernel::pack::view::View;
use loopx_kernel::registry::Goal;
use loopx_kernel::todo::{Board, Todo};
use loopx_kernel::{Result, digest, names, safety};
use schemars::JsonSchema;
use serde::Serialize;

use super::invocation::{Invocation, Question, Target};
use crate::Project;

pub const DETECTION_SCHEMA: &str = "domain_pack_detection_v0";
const RECENT_TODOS: usize = 50;

/// One enabled pack's words about a goal.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct PackView {
    pub pack: String,
    #[serde(flatten)]
    pub view: View,
    /// Why there is no view. A failing pack costs only its own card.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
}

/// `domain_pack_detection_v0`: a suggestion, never a permission.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Detection {
    /// Always `domain_pack_detection_v0`.
    pub schema_version: &'static str,
    pub suggested_pack: String,
    pub confidence: Confidence,
    pub reason_codes: Vec<String>,
    /// Always `suggest_enablement`.
    pub allowed_next_action: &'static str,
    /// Always true.
    pub requires_owner_or_registry_decision: bool,
}

impl Project {
    fn packs_where(&self, goal: &Goal, enabled: bool) -> Result<Vec<String>> {
        let registry = self.registry()?;
        Ok(self
            .pack_names()?
            .into_iter()
            .filter(|name| registry.authority(name, Some(&goal.id)).entry.enabled == enabled)
            .collect())
    }

    /// The views of the enabled packs that have something to show.
    pub fn pack_views(&self, goal: &Goal, detailed: bool) -> Result<Vec<PackView>> {
        let look = |name: &str| -> Result<View> {
            let mut invocation = Invocation::new(
                self,
                self.pack(name)?,
                Question::View,
                Some(&goal.id),
                Target::Nowhere,
            );
            invocation.detailed = detailed;
            Ok(invocation
                .ask()?
                .parse::<Option<View>>(name)?
                .unwrap_or_default()
                .capped())
        };
        let views = self
            .packs_where(goal, true)?
            .into_iter()
            .map(|pack| match look(&pack) {
                Ok(view) => PackView {
                    pack,
                    view,
                    error: None,
                },
                Err(error) => PackView {
                    pack,
                    view: View::default(),
                    error: Some(safety::clip(&error.message, 300)),
                },
            });
        Ok(views
            .filter(|shown| shown.error.is_some() || shown.view != View::default())
            .collect())
    }

    /// What each pack that is not enabled makes of the goal's public-safe metadata.
    pub fn detect(&self, goal: &Goal, board: &Board) -> Result<Vec<Detection>> {
        let ended = self.store()?.ended::<Todo>(&goal.id, RECENT_TODOS)?;
        let todos = || board.todos.iter().chain(&ended).take(RECENT_TODOS);
        let handles = || todos().filter_map(|todo| todo.handle.as_ref());
        let facts = GoalFacts {
            id: goal.id.clone(),
            objective: safety::scrub(&goal.objective, safety::MAX_PROSE),
            todo_texts: todos().map(|todo| todo.text.clone()).collect(),
            handles: handles().map(|handle| handle.handle.clone()).collect(),
            artifact_refs: handles()
                .flat_map(|handle| handle.artifact_refs.clone())
                .chain(todos().filter_map(|todo| todo.evidence.clone()))
                .collect(),
        };
        let detect = |name: String| {
            let signals = self.signals(&name, &facts).unwrap_or_else(|error| {
                self.warn(format!("pack `{name}` could not look at the goal: {error}"));
                None
            })?;
            Some(Detection {
                schema_version: DETECTION_SCHEMA,
                suggested_pack: name,
                confidence: signals.confidence,
                reason_codes: signals
                    .reason_codes
                    .into_iter()
                    .filter(|code| names::is_snake_case(code))
                    .take(16)
                    .collect(),
                allowed_next_action: "suggest_enablement",
                requires_owner_or_registry_decision: true,
            })
        };
        Ok(self
            .packs_where(goal, false)?
            .into_iter()
            .filter_map(detect)
            .collect())
    }

    /// A detector is a function of the metadata, so its last answer for a goal is cached.
    fn signals(&self, name: &str, facts: &GoalFacts) -> Result<Option<Signals>> {
        let (pack, registry) = (self.pack(name)?, self.registry()?);
        let key = format!(
            "detect-{}",
            digest::of_json(&(self.location.root.to_string_lossy(), &facts.id, name))
        );
        let input = digest::of_json(&(&pack.digest, facts));
        let known = self.host.cache().get_based_on(&key, &input);
        if let Some(known) = known.and_then(|body| serde_json::from_slice(&body).ok()) {
            return Ok(known);
        }
        let mut invocation = Invocation::new(
            self,
            pack,
            Question::Detect,
            Some(&facts.id),
            Target::Nowhere,
        );
        let mut context = invocation.context(&registry, None)?;
        context.goal = Some(facts.clone());
        let reply = invocation.ask_with(context, registry, None)?;
        let signals = reply.parse(name)?;
        self.host
            .cache()
            .put_based_on(&key, &input, reply.body.as_bytes());
        Ok(signals)
    }
}
