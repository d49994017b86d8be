//! Gathers what the policy needs to know in order to judge a reply.

use std::collections::BTreeMap;

use loopx_kernel::intent::{Content, Intent, effect_ref};
use loopx_kernel::pack::limits::{Limit, MIB};
use loopx_kernel::pack::proposal::{Effect, Proposal, TodoMove};
use loopx_kernel::policy::{self, Admitted, Facts};
use loopx_kernel::provider::{ProviderState, Readiness};
use loopx_kernel::todo::{Board, Resume};
use loopx_kernel::{Result, Time, digest};
use loopx_store::Store;

use super::invocation::{Invocation, PackReply, Target};
use super::record::Judged;

/// The facts that need I/O, and so are gathered before any transaction.
#[derive(Clone, Default)]
pub(crate) struct ExternalFacts {
    pub providers: BTreeMap<String, Readiness>,
    pub contents: BTreeMap<u32, Content>,
}

fn content_handle(proposal: &Proposal) -> Option<u32> {
    match &proposal.effect {
        Effect::CallProvider(call) => call.content,
        Effect::OpenGate(gate) => gate.grant.as_ref()?.content,
        _ => None,
    }
}

impl Invocation<'_> {
    /// Asks the policy, and records its inputs for the journal.
    pub(super) fn admit<'b>(
        &'b self,
        store: &Store,
        reply: &'b PackReply,
        outside: ExternalFacts,
    ) -> Result<Admitted<'b>> {
        let _snapshot = store.snapshot()?;
        let bare = |(name, known): (&String, &Readiness)| {
            let (state, missing) = (known.state, vec![]);
            (name.clone(), Readiness { state, missing })
        };
        let providers = outside.providers.iter().map(bare).collect();
        let moment = self.judged_now(store)?;
        let facts = self.facts(store, reply, outside, moment.at)?;
        let verdict = policy::admit(self.proposer(&reply.registry), &facts, &reply.proposals);
        self.judged.replace(Some(Judged {
            providers,
            admitted: verdict.is_ok(),
            ..moment
        }));
        verdict
    }

    /// Asks the policy without probing anything: a provider that is not among `known` counts as
    /// ready.
    pub fn admit_without_probing<'b>(
        &'b self,
        store: &Store,
        reply: &'b PackReply,
        known: &BTreeMap<String, Readiness>,
        now: Time,
    ) -> Result<Admitted<'b>> {
        let proposer = self.proposer(&reply.registry);
        policy::check_authority(proposer, &reply.proposals)?;
        let facts = self.facts_without_probing(store, reply, known, now)?;
        policy::admit(proposer, &facts, &reply.proposals)
    }

    /// The policy's answer to each proposal of a reply that was refused.
    pub(super) fn verdicts(&self, reply: &PackReply) -> Result<Vec<Result<()>>> {
        let known = self.judged.borrow().clone().unwrap_or_default().providers;
        let (store, now) = (self.runner.storage.store()?, self.runner.context.now());
        let facts = self.facts_without_probing(store, reply, &known, now)?;
        Ok(policy::verdicts(
            self.proposer(&reply.registry),
            &facts,
            &reply.proposals,
        ))
    }

    fn facts_without_probing(
        &self,
        store: &Store,
        reply: &PackReply,
        known: &BTreeMap<String, Readiness>,
        now: Time,
    ) -> Result<Facts> {
        let proposer = self.proposer(&reply.registry);
        let ready = |name: &String| {
            let (state, missing) = (ProviderState::Ready, vec![]);
            (name.clone(), Readiness { state, missing })
        };
        let providers = proposer
            .authority()
            .entry
            .providers
            .iter()
            .map(ready)
            .chain(known.clone())
            .collect();
        let outside = self.with_contents(
            reply,
            ExternalFacts {
                providers,
                ..ExternalFacts::default()
            },
        )?;
        self.facts(store, reply, outside, now)
    }

    pub(crate) fn external_facts(&self, reply: &PackReply) -> Result<ExternalFacts> {
        let authority = self.proposer(&reply.registry).authority();
        let mut outside = ExternalFacts::default();
        if reply.calls_providers() {
            let calls = |name: &str| {
                reply
                    .proposals
                    .iter()
                    .any(|proposal| match &proposal.effect {
                        Effect::CallProvider(call) => call.provider == name,
                        _ => false,
                    })
            };
            outside.providers = self
                .runner
                .providers
                .readiness_for(&authority.entry, calls)?;
        }
        self.with_contents(reply, outside)
    }

    fn with_contents(
        &self,
        reply: &PackReply,
        mut outside: ExternalFacts,
    ) -> Result<ExternalFacts> {
        let mut total = 0u64;
        let limits = self.proposer(&reply.registry).authority().entry.limits;
        for handle in reply.proposals.iter().filter_map(content_handle) {
            let (Ok(file), false) = (
                self.files.handle(handle),
                outside.contents.contains_key(&handle),
            ) else {
                continue;
            };
            total = total.saturating_add(file.facts.size);
            if total > limits.read_mib.saturating_mul(MIB) {
                return Err(limits.overrun(self.pack.name(), Limit::Read));
            }
            // The bytes are kept now, so that what is sent later is what the owner was shown.
            let bytes = self.files.read(handle, 0, file.facts.size)?;
            let digest = if self.target == Target::Store {
                self.runner.context.local().keep(&bytes)?
            } else {
                digest::of_bytes(&bytes)
            };
            let name = loopx_kernel::safety::clip(&file.facts.name, 300);
            let size = bytes.len() as u64;
            let content = Content { name, size, digest };
            outside.contents.insert(handle, content);
        }
        Ok(outside)
    }

    pub(super) fn facts(
        &self,
        store: &Store,
        reply: &PackReply,
        outside: ExternalFacts,
        now: Time,
    ) -> Result<Facts> {
        let mut facts = Facts {
            providers: outside.providers,
            contents: outside.contents,
            board: Board {
                now,
                ..Board::default()
            },
            ..Facts::default()
        };
        let Some(goal_id) = self.goal_id.as_ref() else {
            return Ok(facts);
        };
        // A backlog can be long, and has no bearing on these effects.
        let needs_no_todos = reply.proposals.iter().all(|proposal| {
            matches!(
                proposal.effect,
                Effect::Suggest(_)
                    | Effect::PutRow { .. }
                    | Effect::DeleteRow(_)
                    | Effect::RecordResult(_)
            )
        });
        facts.board = if needs_no_todos {
            store.board_without_todos(goal_id, now)?
        } else {
            store.board(goal_id, now)?
        };
        facts.turn_id = self.turn.as_ref().map(|(turn, _)| turn.turn_id.clone());
        if !reply.proposals.iter().any(|proposal| {
            matches!(
                proposal.effect,
                Effect::CallProvider(_) | Effect::MoveTodo(_)
            )
        }) {
            return Ok(facts);
        }
        let pack = self.pack.name();
        facts.store_id = store.id()?;
        facts.quota = store.quota_use(goal_id, reply.registry.goal(goal_id)?.quota, now)?;
        facts.gates = store.of_pack(goal_id, pack)?;
        for proposal in &reply.proposals {
            let named = match &proposal.effect {
                Effect::CallProvider(call) => call
                    .job_id
                    .iter()
                    .cloned()
                    .chain([effect_ref(
                        &facts.store_id,
                        goal_id,
                        pack,
                        &call.provider,
                        call.operation,
                        &call.key,
                    )])
                    .collect(),
                Effect::MoveTodo(
                    TodoMove::Monitor { jobs, .. }
                    | TodoMove::Defer {
                        until: Resume::Jobs(jobs),
                        ..
                    },
                ) => jobs.clone(),
                _ => Vec::new(),
            };
            for id in named {
                facts
                    .intents
                    .extend(store.find::<Intent>(&id)?.map(|intent| (id, intent)));
            }
        }
        Ok(facts)
    }
}
