//! Running a pack's commands, and listing packs' manifests.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use loopx_api::{
    CommandReply, EnabledPacks, GetManifest, LedgerWrite, ListEnabledPacks, ListManifests,
    ManifestList, ManifestReply, ProposalsOutcome, RunPackCommand, Verdict,
};
use loopx_kernel::error::IoContext;
use loopx_kernel::names::{name_of, not_found};
use loopx_kernel::pack::arguments;
use loopx_kernel::pack::manifest_check::HOST_PREFIX;
use loopx_kernel::pack::proposal::Effect;
use loopx_kernel::pack::reply::CommandBody;
use loopx_kernel::pack::rows::WriteStatus;
use loopx_kernel::pack::view::Card;
use loopx_kernel::record::Record;
use loopx_kernel::safety::{self, MAX_PROSE};
use loopx_kernel::scope::is_reserved;
use loopx_kernel::todo::Todo;
use loopx_kernel::{Code, Error, Result};
use loopx_workspace::FileKind;
use serde_json::Value;

use super::invocation::{Invocation, PackReply, PackRunner, Question, Target};
use crate::context::RequestContext;
use crate::goals::Goals;
use crate::registry::source::RegistrySource;

/// The reply fields that are reserved for the host. A pack cannot set them.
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

pub fn is_host_field(field: &str) -> bool {
    HOST_FIELDS.contains(&field) || field.starts_with(HOST_PREFIX)
}

/// A command whose proposals have been judged, and stored if that was asked for.
pub struct JudgedCommand<'a> {
    invocation: Invocation<'a>,
    reply: PackReply,
}

impl JudgedCommand<'_> {
    /// Reads the pack's output, and makes it printable. Only the caller gets it, so paths and links
    /// stay.
    pub fn report(self) -> Result<CommandReply> {
        let Self { invocation, reply } = self;
        check_reads_were_made(&invocation, &reply)?;
        warn_of_repeated_drafts(&invocation);
        let CommandBody { mut output, card } = reply.parse(invocation.pack.name())?;
        safety::redact_credentials(&mut output);
        safety::clean_object(&mut output, MAX_PROSE);
        output.retain(|field, _| !is_host_field(field));
        let rows = &invocation.applied.rows;
        let mut of_first_collection = rows
            .iter()
            .filter(|row| row.collection == rows[0].collection);
        let ledger_write = match (of_first_collection.next(), of_first_collection.next()) {
            (Some(row), None) => Some(LedgerWrite {
                status: row.status,
                write_performed: row.status != WriteStatus::Unchanged,
                row_count: row.row_count,
                ledger_key: row.key.clone(),
                path_recorded: false,
            }),
            _ => None,
        };
        Ok(CommandReply {
            pack: invocation.pack.name().into(),
            output,
            card: card.map(Card::capped),
            ledger_write,
            proposals: proposals_outcome(&invocation, &reply),
            suggestions: invocation.suggestions,
        })
    }
}

/// Describes and runs packs' commands.
pub struct PackCommands<'a> {
    pub(crate) context: &'a RequestContext<'a>,
    pub(crate) registry: &'a RegistrySource<'a>,
    pub(crate) goals: &'a Goals<'a>,
    pub(crate) runner: &'a PackRunner<'a>,
}

handles!(PackCommands: RunPackCommand => run_command, GetManifest => manifest,
    ListManifests => manifests, ListEnabledPacks => enabled);

impl PackCommands<'_> {
    fn manifest(&self, GetManifest { pack: name }: GetManifest) -> Result<ManifestReply> {
        let is_unknown = || {
            self.registry
                .pack_names()
                .is_ok_and(|all| !all.contains(&name.replace('-', "_")))
        };
        match self.registry.pack(&name) {
            Ok(pack) => Ok(ManifestReply::Found {
                manifest: pack.manifest.clone(),
            }),
            Err(refusal) if is_unknown() => Ok(ManifestReply::Unknown { refusal }),
            Err(error) => Err(error),
        }
    }

    fn manifests(&self, _: ListManifests) -> Result<ManifestList> {
        let built_in = |_| {
            self.context
                .host
                .built_in_names()
                .map(String::from)
                .collect()
        };
        let names = self.registry.pack_names().unwrap_or_else(built_in);
        let packs = names
            .iter()
            .filter_map(|name| self.registry.pack(name).ok());
        Ok(ManifestList {
            manifests: packs.map(|pack| pack.manifest.clone()).collect(),
        })
    }

    fn enabled(&self, _: ListEnabledPacks) -> Result<EnabledPacks> {
        let registry = self.registry.current()?;
        let own = registry
            .goals
            .iter()
            .filter(|goal| goal.check_agent(self.context.actor().agent_id()).is_ok());
        let project_wide = registry.goals.is_empty().then_some(None);
        let goals: Vec<_> = own.map(|goal| Some(&goal.id)).chain(project_wide).collect();
        let is_enabled = |name: &String| {
            goals
                .iter()
                .any(|goal_id| registry.authority(name, *goal_id).entry.enabled)
        };
        let with_pin = |name: String| {
            let pin = registry.packs.get(&name).map(|pin| pin.sha256.clone());
            (name, pin)
        };
        Ok(EnabledPacks {
            packs: self
                .registry
                .pack_names()?
                .into_iter()
                .filter(is_enabled)
                .map(with_pin)
                .collect(),
        })
    }

    fn run_command(&self, request: RunPackCommand) -> Result<CommandReply> {
        self.judge_command(&request)?.report()
    }

    pub fn judge_command(&self, request: &RunPackCommand) -> Result<JudgedCommand<'_>> {
        let mut invocation = self.command_invocation(request)?;
        let reply = invocation
            .commit(&mut |_, reply, _| reply.parse::<CommandBody>(&request.pack).map(drop))?;
        Ok(JudgedCommand { invocation, reply })
    }

    pub(crate) fn command_invocation(&self, request: &RunPackCommand) -> Result<Invocation<'_>> {
        let pack = self.registry.pack(&request.pack)?;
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
        if let (Target::Nowhere, Err(error)) = (&target, self.registry.current()) {
            self.context
                .warn(format!("the registry was not used: {error}"));
            self.registry.ignore()?;
        }
        // With no goal named, the only one listed is read; its entry also decides on --ledger-path.
        let goal = match (&request.goal_id, self.registry.current()?.goals.as_slice()) {
            (Some(id), _) => Some(self.goals.goal(Some(id))?),
            (None, [only]) if target == Target::Nowhere => self.goals.goal(Some(&only.id)).ok(),
            (None, [only]) => Some(self.goals.goal(Some(&only.id))?),
            (None, _) => None,
        };
        let mut invocation = self.runner.invocation(
            pack.clone(),
            Question::View,
            goal.as_ref().map(|goal| &goal.id),
            target,
        );
        invocation.to_file = request.ledger_path.is_some();
        let read_scope = goal.map(|goal| goal.read_scope).unwrap_or_default();
        let mut open = |path: &str| {
            if !self.context.has_shell() {
                invocation.files.open_scoped(&read_scope, path)
            } else {
                invocation.files.open_named(path)
            }
        };
        let arguments =
            Value::Object(arguments::prepare(command, &request.arguments, &mut open)?).to_string();
        self.registry
            .credentials()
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
        let files = &self.context.location.files;
        let path = files.absolute(path).doing("open", path)?;
        let resolve = |start: &Path| {
            let (real, rest) = (
                files.canonicalize(start).ok()?,
                path.strip_prefix(start).ok()?,
            );
            Some(real.iter().chain(rest).collect())
        };
        let path: PathBuf = path
            .ancestors()
            .find_map(resolve)
            .unwrap_or_else(|| path.clone());
        if !self.context.has_shell() || path.iter().any(|part| is_reserved(&part.to_string_lossy()))
        {
            let message = "--ledger-path cannot lie inside `.loopx` or `.git`";
            let hint = "Use --goal-id for the goal's own ledger, or name a file of yours.";
            return Err(Error::new(Code::OutOfScope, message, hint));
        }
        // Past a missing folder, `..` would lead back to links that were not resolved.
        if path.iter().any(|part| part == "..")
            || files.kind(&path).is_some_and(|kind| kind != FileKind::File)
        {
            let message = format!(
                "--ledger-path {} is not a regular file, or the place for one",
                path.display()
            );
            let hint = "Name a file, such as results.jsonl.";
            return Err(Error::invalid(message, hint));
        }
        Ok(files.on_disk(&path))
    }
}

/// An unfinished todo is still on the board, so only those that have ended need a warning.
fn warn_of_repeated_drafts(invocation: &Invocation<'_>) {
    let repeated = invocation.applied.repeated_drafts.iter();
    let describe = |todo: &Todo| format!("{} ({})", todo.todo_id, name_of(&todo.status));
    let ended: Vec<String> = repeated
        .filter(|todo| !todo.is_live())
        .map(describe)
        .collect();
    if !ended.is_empty() {
        invocation.runner.context.warn(format!(
            "a key is drafted only once, so no new draft takes the place of {}",
            safety::clip(&ended.join(", "), 400)
        ));
    }
}

/// A reply that asks a provider is not the pack's answer, which comes in the next round.
fn check_reads_were_made(invocation: &Invocation<'_>, reply: &PackReply) -> Result<()> {
    let read = reply
        .proposals
        .iter()
        .find_map(|proposal| match &proposal.effect {
            Effect::CallProvider(call) if !call.operation.is_write() => Some(call),
            _ => None,
        });
    let Some(call) = read else { return Ok(()) };
    let message = format!(
        "pack `{}` needs a {} through `{}` for its answer, and none was made",
        invocation.pack.name(),
        call.operation,
        safety::scrub(&call.provider, 64)
    );
    if invocation.target == Target::DryRun {
        invocation
            .runner
            .context
            .warn(format!("{message}, as this is a dry run"));
        return Ok(());
    }
    Err(Error::new(Code::UnknownGoal, message, "Add --goal-id."))
}

/// None if the command proposed no change.
fn proposals_outcome(invocation: &Invocation<'_>, reply: &PackReply) -> Option<ProposalsOutcome> {
    let applied = &invocation.applied;
    if !reply.changes_anything() && *applied == Default::default() {
        return None;
    }
    let verdict = match invocation.target {
        Target::Nowhere => Verdict::NotWritten,
        Target::DryRun => Verdict::WouldBeAdmitted,
        Target::Store | Target::File(_) => Verdict::Admitted,
    };
    let not_stored = reply
        .proposals
        .iter()
        .filter(|_| verdict != Verdict::Admitted);
    let actions: BTreeSet<String> = not_stored.map(|proposal| proposal.action.clone()).collect();
    let rows = |status| {
        applied
            .rows
            .iter()
            .filter(|row| row.status == status)
            .count()
    };
    Some(ProposalsOutcome {
        verdict,
        actions: actions.into_iter().collect(),
        rows_inserted: rows(WriteStatus::Inserted),
        rows_updated: rows(WriteStatus::Updated),
        rows_unchanged: rows(WriteStatus::Unchanged),
        rows_deleted: applied.deletions.iter().filter(|found| **found).count(),
        rows_not_found: applied.deletions.iter().filter(|found| !**found).count(),
        event_ids: applied
            .results
            .iter()
            .map(|event| event.event_id.clone())
            .collect(),
        gate_ids: applied.gate_ids.clone(),
        todo_ids: applied.todo_ids.clone(),
        already_drafted: applied
            .repeated_drafts
            .iter()
            .map(|it| it.todo_id.clone())
            .collect(),
    })
}
