//! The journal's record of a pack call: all that is needed to run it again.

use std::collections::BTreeMap;

use loopx_kernel::journal::JournalEntry;
use loopx_kernel::pack::context::Context;
use loopx_kernel::pack::limits::MIB;
use loopx_kernel::pack::proposal::{Effect, Proposal};
use loopx_kernel::provider::{Operation, Readiness};
use loopx_kernel::{Code, Error, Result, Time, TurnId, digest, nesting, safety};
use loopx_store::{Store, Tx};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::files::Origin;
use super::invocation::{Invocation, PackReply, Question, Target};

pub const JOURNAL_KIND: &str = "pack_call";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CallRecord {
    pub pack: String,
    /// The component's digest.
    pub component: String,
    #[serde(flatten)]
    pub question: Question,
    pub context: Context,
    /// The registry's digest; its text is kept with the local files.
    pub registry: String,
    /// The store's version when the pack read it.
    pub version: i64,
    pub turn_id: Option<TurnId>,
    /// Whether rows went to the caller's own file.
    pub to_file: bool,
    /// By handle.
    pub files: Vec<FileRecord>,
    /// A digest of the file names that the pack was told.
    pub lookups: String,
    pub body_digest: String,
    pub proposals_digest: String,
    pub actions: Vec<String>,
    /// Left out when they are not public-safe, or too deep to be read again.
    pub proposals: Option<Vec<Proposal>>,
    /// The reply was admitted, and did nothing but poll.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub only_polled: bool,
    /// None when the reply was admitted.
    pub denial: Option<Code>,
    /// The setting that decided a denial.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub registry_field: Option<Value>,
    /// A denial's cause and what would allow it, made public-safe.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub explanation: Option<String>,
    pub judged: Judged,
}

/// The moment at which a reply was judged, which may be later than the one at which the pack read.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Judged {
    pub at: Time,
    pub version: i64,
    /// How many slots the goal had ever spent.
    pub spends: u32,
    /// The probed providers' states, without the `missing` texts, which may be private.
    pub providers: BTreeMap<String, Readiness>,
    /// By the policy. A preflight or the store may still have refused it.
    pub admitted: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FileRecord {
    pub name: String,
    pub size: u64,
    /// Empty if it could not be read, or lay past the call's `limits.read_mib`.
    pub digest: String,
    /// False for a file that the pack opened itself.
    pub given: bool,
    /// For a file that is not at `name` in the project: the digest under which its path is kept
    /// locally.
    pub path: Option<String>,
}

impl Invocation<'_> {
    pub(super) fn call_record(&self, reply: &PackReply) -> Result<CallRecord> {
        let root = self.files.view.root();
        let mut room = self
            .proposer(&reply.registry)
            .authority()
            .entry
            .limits
            .read_mib
            .saturating_mul(MIB);
        let files = self.files.handles.iter().enumerate().map(|(index, file)| {
            let path = match &file.origin {
                Origin::Path(path) | Origin::External(path)
                    if *path != root.join(&file.facts.name) =>
                {
                    let local = self.runner.context.local();
                    Some(local.keep(path.to_string_lossy().as_bytes())?)
                }
                _ => None,
            };
            let digest = room.checked_sub(file.facts.size).and_then(|left| {
                room = left;
                self.files.digest(file.facts.handle).ok()
            });
            Ok(FileRecord {
                name: file.facts.name.clone(),
                size: file.facts.size,
                digest: digest.unwrap_or_default(),
                given: index < reply.given_files,
                path,
            })
        });
        let proposals = serde_json::to_value(&reply.proposals).map_err(Error::internal)?;
        let can_keep = !nesting::is_too_deep_to_wrap(&proposals)
            && safety::find_in_value(&proposals).is_none()
            && !self
                .runner
                .registry
                .credentials()
                .secrets
                .occur_in(proposals.to_string());
        let mut actions: Vec<String> = reply
            .proposals
            .iter()
            .map(|proposal| safety::scrub(&proposal.action, 64))
            .collect();
        actions.sort();
        actions.dedup();
        Ok(CallRecord {
            pack: self.pack.name().into(),
            component: self.pack.digest.clone(),
            question: self.question.clone(),
            context: reply.context.clone(),
            registry: reply.registry.digest(),
            version: reply.version,
            turn_id: self.turn.as_ref().map(|(turn, _)| turn.turn_id.clone()),
            to_file: matches!(self.target, Target::File(_)),
            files: files.collect::<Result<_>>()?,
            lookups: self.files.lookups.clone(),
            body_digest: digest::of_bytes(&reply.body),
            proposals_digest: digest::of_json(&proposals),
            actions,
            proposals: can_keep.then(|| reply.proposals.clone()),
            only_polled: reply
                .proposals
                .iter()
                .all(|proposal| match &proposal.effect {
                    Effect::CallProvider(call) => call.operation == Operation::Poll,
                    effect => matches!(effect, Effect::Suggest(_)),
                }),
            denial: None,
            registry_field: None,
            explanation: None,
            judged: Judged::default(),
        })
    }

    pub(super) fn judged_now(&self, store: &Store) -> Result<Judged> {
        let spends = self
            .goal_id
            .as_ref()
            .map_or(Ok(0), |goal_id| store.count_spends(goal_id))?;
        Ok(Judged {
            at: self.runner.context.now(),
            version: store.version()?,
            spends,
            ..Judged::default()
        })
    }

    pub(super) fn journal(
        &self,
        tx: &Tx<'_>,
        record: CallRecord,
        denial: Option<&Error>,
    ) -> Result<()> {
        let export = match &record.question {
            Question::Command { name, .. } => name,
            Question::Validate { .. } => "validate",
            _ => "step",
        };
        let verdict = denial.map_or("admitted".into(), |denial| {
            format!("denied ({})", denial.code)
        });
        let summary = safety::clip(
            &format!(
                "{} {export}: {verdict}: {}",
                record.pack,
                record.actions.join(", ")
            ),
            300,
        );
        let judged = self
            .judged
            .borrow()
            .clone()
            .map_or_else(|| self.judged_now(tx), Ok)?;
        let secrets = &self.runner.registry.credentials().secrets;
        let explain =
            |denial: &Error| safety::scrub(&secrets.redact(&denial.with_hint()), safety::MAX_PROSE);
        let detail = serde_json::to_value(CallRecord {
            explanation: denial.map(explain),
            only_polled: record.only_polled && denial.is_none(),
            denial: denial.map(|denial| denial.code),
            registry_field: denial.and_then(|denial| denial.details.get("registry_field").cloned()),
            judged,
            ..record
        })
        .map_err(Error::internal)?;
        tx.log(&JournalEntry {
            detail,
            ..self
                .runner
                .context
                .entry(self.goal_id.as_ref(), JOURNAL_KIND, summary)
        })
        .map(drop)
    }
}
