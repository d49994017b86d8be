//! Gathers what the policy needs to know in order to judge a reply.

use std::collections::BTreeMap;

use loopx_kernel::intent::{Content, Intent, effect_ref};
use loopx_kernel::pack::limits::{Limit, MIB};
use loopx_kernel::pack::proposal::{Effect, Proposal, TodoMove};
use loopx_kernel::policy::Facts;
use loopx_kernel::provider::Readiness;
use loopx_kernel::todo::{Board, Resume};
use loopx_kernel::{Result, digest};
use loopx_store::Store;

use super::invocation::{Invocation, Reply, Target};

/// The facts that take I/O to learn, and so are learnt before any transaction.
#[derive(Clone, Default)]
pub(crate) struct Outside {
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
    pub(crate) fn outside_facts(&self, reply: &Reply) -> Result<Outside> {
        let authority = self.case(&reply.registry).authority();
        let (mut outside, limits) = (Outside::default(), authority.entry.limits);
        if reply.calls_providers() {
            let calls = |name: &str| {
                reply
                    .proposals
                    .iter()
                    .any(|proposal| matches!(&proposal.effect, Effect::CallProvider(call) if call.provider == name))
            };
            outside.providers = self.project.readiness_for(&authority.entry, calls)?;
        }
        let mut total = 0u64;
        for handle in reply.proposals.iter().filter_map(content_handle) {
            let (Ok(file), false) = (self.files.handle(handle), outside.contents.contains_key(&handle)) else {
                continue;
            };
            total = total.saturating_add(file.facts.size);
            if total > limits.read_mib.saturating_mul(MIB) {
                return Err(limits.overrun(self.pack.name(), Limit::Read));
            }
            // The bytes are kept now, so that what is sent later is what the owner was shown.
            let bytes = self.files.read(handle, 0, file.facts.size)?;
            let digest = if self.target == Target::Store {
                self.project.local().keep(&bytes)?
            } else {
                digest::of_bytes(&bytes)
            };
            let name = loopx_kernel::safety::clip(&file.facts.name, 300);
            outside.contents.insert(handle, Content { name, size: bytes.len() as u64, digest });
        }
        Ok(outside)
    }

    pub(crate) fn facts(&self, store: &Store, reply: &Reply, outside: Outside) -> Result<Facts> {
        let now = self.project.now();
        let mut facts = Facts {
            providers: outside.providers,
            contents: outside.contents,
            board: Board { now, ..Board::default() },
            ..Facts::default()
        };
        let Some(goal_id) = self.goal_id.as_deref() else { return Ok(facts) };
        facts.board = store.board(goal_id, now)?;
        facts.turn_id = self.turn.as_ref().map(|(turn, _)| turn.turn_id.clone());
        if !reply
            .proposals
            .iter()
            .any(|proposal| matches!(proposal.effect, Effect::CallProvider(_) | Effect::MoveTodo(_)))
        {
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
                    .chain([effect_ref(&facts.store_id, goal_id, pack, &call.provider, call.operation, &call.key)])
                    .collect(),
                Effect::MoveTodo(
                    TodoMove::Monitor { jobs, .. } | TodoMove::Defer { until: Resume::Jobs(jobs), .. },
                ) => jobs.clone(),
                _ => Vec::new(),
            };
            for id in named {
                facts.intents.extend(store.find::<Intent>(&id)?.map(|intent| (id, intent)));
            }
        }
        Ok(facts)
    }
}
