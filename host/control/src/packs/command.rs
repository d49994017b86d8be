//! Running one of a pack's commands.

use std::path::{Path, PathBuf};

use loopx_kernel::error::IoContext;
use loopx_kernel::names::not_found;
use loopx_kernel::pack::arguments;
use loopx_kernel::pack::manifest_check::HOST_PREFIX;
use loopx_kernel::pack::proposal::Proposal;
use loopx_kernel::pack::reply::CommandBody;
use loopx_kernel::pack::view::Card;
use loopx_kernel::safety::{self, MAX_PROSE};
use loopx_kernel::scope::is_reserved;
use loopx_kernel::{Code, Error, Object, Result};
use loopx_store::WriteStatus;
use serde_json::{Value, json};

pub use super::invocation::Usage;
use super::invocation::{Invocation, Question, Reply, Target};
use crate::Project;

/// The fields of a reply in which the host speaks. A pack cannot set them.
const HOST_FIELDS: [&str; 8] = [
    "ok",
    "error",
    "error_code",
    "hint",
    "warnings",
    "ledger_write",
    "proposals",
    "suggestions",
];

pub(crate) fn is_host_field(field: &str) -> bool {
    HOST_FIELDS.contains(&field) || field.starts_with(HOST_PREFIX)
}

#[derive(Clone, Debug, Default)]
pub struct CommandRequest {
    pub pack: String,
    pub command: String,
    pub arguments: Object,
    pub goal_id: Option<String>,
    pub ledger_path: Option<PathBuf>,
    pub dry_run: bool,
}

#[derive(Clone, Debug)]
pub struct CommandReport {
    /// The pack's own fields.
    pub output: Object,
    pub card: Option<Card>,
    /// The host's fields: what became of the proposals.
    pub outcome: Object,
    /// Those of the last reply.
    pub proposals: Vec<Proposal>,
    pub usage: Usage,
}

/// A command whose proposals have been judged, and stored if that was asked for.
pub struct JudgedCommand<'a> {
    invocation: Invocation<'a>,
    reply: Reply,
}

impl JudgedCommand<'_> {
    /// Reads the pack's output, and makes it printable. Only the caller gets it, so paths and links stay.
    pub fn report(self) -> Result<CommandReport> {
        let Self { invocation, reply } = self;
        let CommandBody { mut output, card } = reply.parse(invocation.pack.name())?;
        safety::redact_credentials(&mut output);
        safety::clean_object(&mut output, MAX_PROSE);
        output.retain(|field, _| !is_host_field(field));
        let outcome = outcome(&invocation, &reply);
        Ok(CommandReport {
            output,
            card: card.map(Card::capped),
            outcome,
            proposals: reply.proposals,
            usage: invocation.usage,
        })
    }
}

impl Project {
    pub fn run_command(&self, request: &CommandRequest) -> Result<CommandReport> {
        self.judge_command(request)?.report()
    }

    pub fn judge_command(&self, request: &CommandRequest) -> Result<JudgedCommand<'_>> {
        let mut invocation = self.command_invocation(request)?;
        let reply = invocation
            .commit(&mut |_, reply, _| reply.parse::<CommandBody>(&request.pack).map(drop))?;
        Ok(JudgedCommand { invocation, reply })
    }

    pub(crate) fn command_invocation(&self, request: &CommandRequest) -> Result<Invocation<'_>> {
        let pack = self.pack(&request.pack)?;
        let names = pack.manifest.commands.iter().map(|command| &command.name);
        let command = pack
            .manifest
            .command(&request.command)
            .ok_or_else(|| not_found("command", &request.command, names))?;
        let own_ledger = request
            .ledger_path
            .as_deref()
            .map(|path| self.own_ledger(path))
            .transpose()?;
        let target = match (&request.goal_id, own_ledger) {
            (None, None) => Target::Nowhere,
            _ if request.dry_run => Target::DryRun,
            (_, Some(path)) => Target::File(path),
            (Some(_), None) => Target::Store,
        };
        if let (Target::Nowhere, Err(error)) = (&target, self.registry()) {
            self.warn(format!("the registry was not used: {error}"));
            self.ignore_registry()?;
        }
        // With no goal named, the only one listed is read; its entry also decides on --ledger-path.
        let goal = match (&request.goal_id, self.registry()?.goals.as_slice()) {
            (Some(id), _) => Some(self.goal(Some(id))?),
            (None, [only]) if target == Target::Nowhere => self.goal(Some(&only.id)).ok(),
            (None, [only]) => Some(self.goal(Some(&only.id))?),
            (None, _) => None,
        };
        let mut invocation = Invocation::new(
            self,
            pack.clone(),
            Question::View,
            goal.as_ref().map(|goal| goal.id.as_str()),
            target,
        );
        invocation.to_file = request.ledger_path.is_some();
        let read_scope = goal.map(|goal| goal.read_scope).unwrap_or_default();
        let mut open = |path: &str| {
            if self.confined {
                invocation.files.open_scoped(&read_scope, path)
            } else {
                invocation.files.open_named(path)
            }
        };
        let arguments =
            Value::Object(arguments::prepare(command, &request.arguments, &mut open)?).to_string();
        self.credentials()
            .secrets
            .check("an argument", &arguments)?;
        invocation.question = Question::Command {
            name: command.name.clone(),
            arguments,
        };
        Ok(invocation)
    }

    fn own_ledger(&self, path: &Path) -> Result<PathBuf> {
        // The file may be new, so links are resolved in as much of its path as exists.
        let path = std::path::absolute(path).doing("open", path)?;
        let resolve = |start: &Path| {
            Some(
                start
                    .canonicalize()
                    .ok()?
                    .iter()
                    .chain(path.strip_prefix(start).ok()?)
                    .collect(),
            )
        };
        let path: PathBuf = path
            .ancestors()
            .find_map(resolve)
            .unwrap_or_else(|| path.clone());
        if self.confined || path.iter().any(|part| is_reserved(&part.to_string_lossy())) {
            let message = "--ledger-path cannot lie inside `.loopx` or `.git`";
            return Err(Error::new(
                Code::OutOfScope,
                message,
                "Use --goal-id for the goal's own ledger, or name a file of yours.",
            ));
        }
        // Past a missing folder, `..` would lead back to links that were not resolved.
        if path.iter().any(|part| part == "..")
            || path.metadata().is_ok_and(|found| !found.is_file())
        {
            let message = format!(
                "--ledger-path {} is not a regular file, or the place for one",
                path.display()
            );
            return Err(Error::invalid(
                message,
                "Name a file, such as results.jsonl.",
            ));
        }
        Ok(path)
    }
}

fn outcome(invocation: &Invocation<'_>, reply: &Reply) -> Object {
    let (applied, mut outcome) = (&invocation.applied, Object::new());
    if let [row] = applied.rows.as_slice() {
        let performed = row.status != WriteStatus::Unchanged;
        let write = json!({"status": row.status, "write_performed": performed, "row_count": row.row_count, "ledger_key": row.key, "path_recorded": false});
        outcome.insert("ledger_write".into(), write);
    }
    if reply.changes_anything() || *applied != Default::default() {
        let verdict = match invocation.target {
            Target::Nowhere => "not_written",
            Target::DryRun => "would_be_admitted",
            _ => "admitted",
        };
        let rows = |status| {
            json!(
                applied
                    .rows
                    .iter()
                    .filter(|row| row.status == status)
                    .count()
            )
        };
        let event_ids: Vec<&String> = applied
            .results
            .iter()
            .map(|event| &event.event_id)
            .collect();
        let planned = (verdict != "admitted").then(|| {
            reply
                .proposals
                .iter()
                .map(|proposal| &proposal.action)
                .collect::<std::collections::BTreeSet<_>>()
        });
        let facts = [
            ("verdict", json!(verdict)),
            ("actions", json!(planned)),
            ("rows_inserted", rows(WriteStatus::Inserted)),
            ("rows_updated", rows(WriteStatus::Updated)),
            ("rows_unchanged", rows(WriteStatus::Unchanged)),
            ("event_ids", json!(event_ids)),
            ("gate_ids", json!(applied.gate_ids)),
            ("todo_ids", json!(applied.todo_ids)),
        ];
        let said = facts
            .into_iter()
            .filter(|(_, value)| ![json!(null), json!(0), json!([])].contains(value));
        outcome.insert(
            "proposals".into(),
            said.map(|(name, value)| (name.to_owned(), value))
                .collect::<Object>()
                .into(),
        );
    }
    if !invocation.suggestions.is_empty() {
        outcome.insert("suggestions".into(), json!(invocation.suggestions));
    }
    outcome
}
