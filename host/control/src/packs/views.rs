//! The two read-only exports: `view` and `detect`.

use loopx_api::{Detection, PackView};
use loopx_kernel::pack::context::GoalFacts;
use loopx_kernel::pack::reply::Signals;
use loopx_kernel::pack::view::View;
use loopx_kernel::private_text::title_of;
use loopx_kernel::registry::Goal;
use loopx_kernel::todo::Todo;
use loopx_kernel::{Result, digest, names, safety};

use super::invocation::{PackRunner, Question, Target};
use crate::authority::trust::Trust;
use crate::context::RequestContext;
use crate::registry::source::RegistrySource;
use crate::storage::Storage;

pub const DETECTION_SCHEMA: &str = "domain_pack_detection_v0";
const RECENT_TODOS: usize = 50;

/// Calls packs' `view` and `detect` exports for a goal.
pub struct PackViews<'a> {
    pub(crate) context: &'a RequestContext<'a>,
    pub(crate) registry: &'a RegistrySource<'a>,
    pub(crate) storage: &'a Storage<'a>,
    pub(crate) runner: &'a PackRunner<'a>,
    pub(crate) trust: &'a Trust<'a>,
}

impl PackViews<'_> {
    fn packs_where(&self, goal: &Goal, enabled: bool) -> Result<Vec<String>> {
        let registry = self.registry.current()?;
        Ok(self
            .registry
            .pack_names()?
            .into_iter()
            .filter(|name| registry.authority(name, Some(&goal.id)).entry.enabled == enabled)
            .collect())
    }

    /// The views of the enabled packs that have something to show.
    pub fn pack_views(&self, goal: &Goal, detailed: bool) -> Result<Vec<PackView>> {
        let look = |name: &str| -> Result<View> {
            let mut invocation = self.runner.invocation(
                self.registry.pack(name)?,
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

    /// Runs each disabled pack's detector on the goal's public-safe metadata.
    pub fn detect(&self, goal: &Goal) -> Result<Vec<Detection>> {
        let board = self.storage.store()?.front_of_length(
            &goal.id,
            self.context.now(),
            None,
            RECENT_TODOS,
        )?;
        let ended = self
            .storage
            .store()?
            .ended::<Todo>(&goal.id, RECENT_TODOS)?;
        let todos = || board.todos.iter().chain(&ended).take(RECENT_TODOS);
        let handles = || todos().filter_map(|todo| todo.handle.as_ref());
        let facts = GoalFacts {
            id: goal.id.clone(),
            objective: title_of(&goal.objective),
            todo_texts: todos().map(|todo| todo.text.clone()).collect(),
            handles: handles().map(|handle| handle.handle.clone()).collect(),
            artifact_refs: handles()
                .flat_map(|handle| handle.artifact_refs.clone())
                .chain(todos().filter_map(|todo| todo.evidence.clone()))
                .collect(),
        };
        let detect = |name: String| {
            let signals = self.signals(&name, &facts).unwrap_or_else(|error| {
                self.context
                    .warn(format!("pack `{name}` could not look at the goal: {error}"));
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
        let registry = self.registry.current()?;
        let is_accepted = |name: &String| {
            registry
                .packs
                .get(name)
                .is_none_or(|pin| self.trust.knows_component(&pin.sha256))
        };
        Ok(self
            .packs_where(goal, false)?
            .into_iter()
            .filter(is_accepted)
            .filter_map(detect)
            .collect())
    }

    /// A detector is a function of the metadata, so its last answer for a goal is cached.
    fn signals(&self, name: &str, facts: &GoalFacts) -> Result<Option<Signals>> {
        // Reading a manifest takes longer than all the rest.
        let pack_digest = match self.context.host.built_in_pack(name) {
            Some(built_in) => built_in.digest.into(),
            None => self.registry.pack(name)?.digest.clone(),
        };
        let key = format!(
            "detect-{}",
            digest::of_json(&(
                self.context.location.root.to_string_lossy(),
                &facts.id,
                name
            ))
        );
        let input = digest::of_json(&(pack_digest, facts));
        let known = self.context.host.cache().get_based_on(&key, &input);
        if let Some(known) = known.and_then(|body| serde_json::from_slice(&body).ok()) {
            return Ok(known);
        }
        let (pack, registry) = (self.registry.pack(name)?, self.registry.current()?);
        let mut invocation =
            self.runner
                .invocation(pack, Question::Detect, Some(&facts.id), Target::Nowhere);
        let mut context = invocation.call_context(&registry, None)?;
        context.goal = Some(facts.clone());
        let reply = invocation.ask_with(context, registry, None)?;
        let signals = reply.parse(name)?;
        self.context
            .host
            .cache()
            .put_based_on(&key, &input, reply.body.as_bytes());
        Ok(signals)
    }
}
