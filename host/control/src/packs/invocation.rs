//! One use of a pack's export: its context, and its call on one snapshot.

use std::cell::RefCell;
use std::path::PathBuf;
use std::rc::Rc;
use std::sync::Arc;

use loopx_kernel::pack::context::{CONTEXT_SCHEMA, Context, GoalFacts, Observation, ProviderFacts};
use loopx_kernel::pack::proposal::{Effect, Proposal};
use loopx_kernel::policy::Proposer;
use loopx_kernel::private_text::title_of;
use loopx_kernel::registry::Registry;
use loopx_kernel::safety::{self, Secrets};
use loopx_kernel::todo::Todo;
use loopx_kernel::turn::Turn;
use loopx_kernel::{Code, Error, GoalId, Result, policy};
use loopx_registry::RegistryFile;
use loopx_sandbox::{Call, Export};
use loopx_store::{Applied, Store};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::files::Files;
use super::reads::{ReadSet, Reads, State};
use super::record::Judged;
use super::versions::{check_version, store_once};
use super::{Pack, trace};
use crate::authority::trust::Trust;
use crate::context::RequestContext;
use crate::evidence::Evidence;
use crate::outside::dispatch::Dispatcher;
use crate::outside::providers::Providers;
use crate::registry::source::RegistrySource;
use crate::storage::Storage;

/// An export, with its input as JSON text.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "export", rename_all = "snake_case")]
pub enum Question {
    Detect,
    Command { name: String, arguments: String },
    Step,
    Validate { submission: String },
    View,
}

/// Where a reply's proposals go.
#[derive(Clone, Debug, PartialEq)]
pub enum Target {
    /// They are dropped.
    Nowhere,
    /// They are judged, and then dropped.
    DryRun,
    Store,
    /// The caller's own ledger file.
    File(PathBuf),
}

pub struct Invocation<'a> {
    pub runner: &'a PackRunner<'a>,
    pub pack: Arc<Pack>,
    pub question: Question,
    pub goal_id: Option<GoalId>,
    pub target: Target,
    /// For a dry run: whether the real one would write to the caller's own file.
    pub(super) to_file: bool,
    pub files: Files,
    pub turn: Option<(Turn, Todo)>,
    /// For `view`.
    pub detailed: bool,
    /// The turn wrote to a provider before it was cut off, so it may make no new write.
    pub(crate) slot_is_used: bool,
    /// Set when a reply was refused for that reason.
    pub(crate) needs_new_slot: std::cell::Cell<bool>,
    pub(super) observations: Vec<Observation>,
    /// The last reply, while it waits to be committed.
    pub(super) pending_reply: Option<PackReply>,
    /// How the policy last judged the last reply.
    pub(super) judged: RefCell<Option<Judged>>,
    /// What the rounds so far have stored.
    pub applied: Applied,
    pub suggestions: Vec<String>,
    pub usage: Usage,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Usage {
    pub fuel: u64,
    pub memory_bytes: u64,
    pub log: String,
}

/// What a pack answered, and all that it was told.
pub struct PackReply {
    pub body: String,
    pub proposals: Vec<Proposal>,
    pub context: Context,
    pub registry: Rc<RegistryFile>,
    /// The store's version when the pack read it.
    pub version: i64,
    pub(super) read_set: ReadSet,
    /// How many of the invocation's files were open before the call.
    pub(super) given_files: usize,
}

impl Question {
    pub(crate) fn export(&self) -> Export<'_> {
        match self {
            Self::Detect => Export::Detect,
            Self::Command { name, arguments } => Export::Command { name, arguments },
            Self::Step => Export::Step,
            Self::Validate { submission } => Export::Validate { submission },
            Self::View => Export::View,
        }
    }
}

impl PackReply {
    pub fn calls_providers(&self) -> bool {
        self.proposals
            .iter()
            .any(|proposal| matches!(proposal.effect, Effect::CallProvider(_)))
    }

    pub fn changes_anything(&self) -> bool {
        self.proposals
            .iter()
            .any(|proposal| !matches!(proposal.effect, Effect::Suggest(_)))
    }

    pub fn parse<T: DeserializeOwned>(&self, pack: &str) -> Result<T> {
        serde_json::from_str(&self.body).map_err(|cause| invalid_reply(pack, &cause.to_string()))
    }
}

pub(crate) fn invalid_reply(pack: &str, why: &str) -> Error {
    let message = format!(
        "pack `{pack}` gave a malformed reply: {}",
        safety::scrub(why, 300)
    );
    let hint = "The pack's author must mend this.";
    Error::new(Code::PackReplyInvalid, message, hint)
}

/// A body that is not JSON is left for its reader to refuse.
fn redacted_json(secrets: &Secrets, body: String) -> String {
    let Ok(original) = serde_json::from_str::<serde_json::Value>(&body) else {
        return body;
    };
    let mut redacted = original.clone();
    secrets.redact_value(&mut redacted);
    if redacted == original {
        body
    } else {
        redacted.to_string()
    }
}

/// All that an [`Invocation`] needs.
pub struct PackRunner<'a> {
    pub(crate) context: &'a RequestContext<'a>,
    pub(crate) registry: &'a RegistrySource<'a>,
    pub(crate) storage: &'a Storage<'a>,
    pub(crate) providers: &'a Providers<'a>,
    pub(crate) evidence: &'a Evidence<'a>,
    pub(crate) dispatcher: &'a Dispatcher<'a>,
    pub(crate) trust: &'a Trust<'a>,
}

impl PackRunner<'_> {
    /// Prepares a call of the pack. Nothing runs yet.
    pub fn invocation(
        &self,
        pack: Arc<Pack>,
        question: Question,
        goal_id: Option<&GoalId>,
        target: Target,
    ) -> Invocation<'_> {
        Invocation {
            runner: self,
            pack,
            question,
            goal_id: goal_id.cloned(),
            target,
            to_file: false,
            files: Files::new(
                self.context.location.files.clone(),
                self.registry.credentials(),
            ),
            turn: None,
            detailed: false,
            slot_is_used: false,
            needs_new_slot: false.into(),
            observations: Vec::new(),
            pending_reply: None,
            judged: RefCell::default(),
            applied: Applied::default(),
            suggestions: Vec::new(),
            usage: Usage::default(),
        }
    }
}

impl Invocation<'_> {
    pub(super) fn proposer<'b>(&'b self, registry: &'b Registry) -> Proposer<'b> {
        Proposer {
            manifest: &self.pack.manifest,
            registry,
            goal_id: self.goal_id.as_ref(),
        }
    }

    /// Whether the reply would store a declared credential, which the pack may have read in a file.
    pub(super) fn proposes_a_secret(&self, reply: &PackReply) -> bool {
        let secrets = &self.runner.registry.credentials().secrets;
        let is_stored = |proposal: &&Proposal| !matches!(proposal.effect, Effect::Suggest(_));
        let holds_one =
            |proposal| serde_json::to_vec(proposal).is_ok_and(|json| secrets.occur_in(json));
        !secrets.is_empty() && reply.proposals.iter().filter(is_stored).any(holds_one)
    }

    /// Calls the pack once, on the state as it is now.
    pub fn ask(&mut self) -> Result<PackReply> {
        let registry = self.runner.registry.current()?;
        let enabled = self.proposer(&registry).authority().entry.enabled;
        let Some(goal_id) = self.goal_id.as_ref().filter(|_| enabled) else {
            return self.ask_with(self.call_context(&registry, None)?, registry, None);
        };
        let store = self.runner.storage.store()?;
        let found = check_version(store, &registry, &self.pack, self.runner.context.now())?;
        if let Some(found) = found.filter(|_| self.target == Target::Store) {
            self.runner
                .storage
                .write(|tx| store_once(tx, &found).map(drop))?;
        }
        let store = self.runner.storage.store()?;
        let _snapshot =
            store.indexed_snapshot(goal_id, self.pack.name(), &self.pack.manifest.collections)?;
        self.ask_with(
            self.call_context(&registry, Some(store))?,
            registry,
            Some(store),
        )
    }

    /// Calls the pack with this context. With no `store`, it finds no state and no project files.
    pub fn ask_with(
        &mut self,
        context: Context,
        registry: Rc<RegistryFile>,
        store: Option<&Store>,
    ) -> Result<PackReply> {
        let (pack, goal_id) = (self.pack.clone(), self.goal_id.clone());
        let authority = registry.authority(pack.name(), goal_id.as_ref());
        let limits = &authority.entry.limits;
        pack.check_size(limits)
            .map_err(|error| authority.qualify_limit_hint(error))?;
        self.judged.take();
        self.files.lookups.clear();
        let state = store.zip(goal_id.as_ref()).map(|(store, goal_id)| State {
            store,
            registry: &registry,
            manifest: &pack.manifest,
            goal_id,
            now: context.now,
        });
        self.files.read_scope = state
            .and_then(|state| registry.listed_goal(state.goal_id))
            .map(|goal| goal.read_scope.clone())
            .unwrap_or_default();
        let version = store.map_or(Ok(0), Store::version)?;
        let given_files = self.files.handles.len();

        let json = serde_json::to_string(&context).map_err(Error::internal)?;
        let call = Call {
            pack: pack.name(),
            export: self.question.export(),
            context: &json,
            limits,
            now: context.now,
            seed: context.seed,
        };
        let secrets = &self.runner.registry.credentials().secrets;
        let mut reads = Reads {
            pack: pack.name(),
            limits,
            secrets,
            state,
            files: &mut self.files,
            read_set: ReadSet::default(),
            host_bytes: 0,
        };
        let outcome = pack.component(self.runner.context)?.call(&call, &mut reads);
        let read_set = reads.read_set;
        trace::call(secrets, pack.name(), limits, &outcome);
        self.usage = Usage {
            fuel: self.usage.fuel.saturating_add(outcome.fuel),
            memory_bytes: self.usage.memory_bytes.max(outcome.memory_bytes),
            log: secrets.redact(&outcome.log),
        };

        // A disabled pack reads no state, so its refusal or its empty answer would mislead the
        // caller.
        let may_need_state = outcome.answer.as_ref().map_or_else(
            |error| error.code == Code::PackRefused,
            |answer| answer.proposals.is_empty() && !read_set.is_empty(),
        );
        if may_need_state && self.target != Target::Nowhere {
            self.runner.registry.check(|registry| {
                policy::check_enabled(&self.proposer(registry).authority(), &pack.manifest)
            })?;
        }
        let answer = outcome.answer.map_err(|error| {
            let (message, hint) = (secrets.redact(&error.message), secrets.redact(&error.hint));
            authority.qualify_limit_hint(Error {
                message,
                hint,
                ..error
            })
        })?;
        drop(authority);
        let body = if secrets.is_empty() {
            answer.body
        } else {
            redacted_json(secrets, answer.body)
        };
        Ok(PackReply {
            body,
            proposals: answer.proposals,
            context,
            registry,
            version,
            read_set,
            given_files,
        })
    }

    /// What the pack is told about this call.
    pub fn call_context(&self, registry: &Registry, store: Option<&Store>) -> Result<Context> {
        let now = self.runner.context.now();
        let authority = self.proposer(registry).authority();
        let goal = self
            .goal_id
            .as_ref()
            .map(|id| registry.goal(id))
            .transpose()?;
        let limited = goal.as_ref().filter(|goal| goal.quota.is_some());
        let quota = store
            .zip(limited)
            .map(|(store, goal)| store.quota_use(&goal.id, goal.quota, now))
            .transpose()?;
        let entry = Some(&authority.entry).filter(|entry| entry.enabled);
        let listed = registry
            .providers
            .iter()
            .filter(|(name, _)| entry.is_some_and(|entry| entry.providers.contains(name)));
        let providers = listed.map(|(name, provider)| ProviderFacts {
            name: name.clone(),
            kind: provider.kind,
            operations: provider.offered(),
            targets: provider.target_names(),
            artifacts: provider.artifacts.keys().cloned().collect(),
        });
        Ok(Context {
            schema_version: CONTEXT_SCHEMA.into(),
            now,
            seed: now.millis().cast_unsigned(),
            goal: goal.map(|goal| GoalFacts {
                id: goal.id.clone(),
                objective: title_of(&goal.objective),
                ..GoalFacts::default()
            }),
            contract: authority.contract(),
            settings: entry
                .map(|entry| entry.settings.clone())
                .unwrap_or_default(),
            writes: self.target != Target::Nowhere,
            remaining_slots: quota.and_then(|quota| quota.remaining_slots),
            providers: providers.collect(),
            todo: self
                .turn
                .as_ref()
                .filter(|_| entry.is_some())
                .map(|(_, todo)| todo.clone()),
            observations: if entry.is_some() {
                self.observations.clone()
            } else {
                Vec::new()
            },
            detailed: self.detailed,
        })
    }
}
