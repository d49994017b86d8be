//! Makes one call of a scenario, through its rounds of provider calls.

use std::collections::{BTreeMap, BTreeSet};

use loopx_control::packs::command::is_host_field;
use loopx_control::packs::invocation::{Invocation, PackReply, Question, Target, Usage};
use loopx_control::{Services, crash};
use loopx_kernel::names::{name_of, not_found};
use loopx_kernel::pack::arguments;
use loopx_kernel::pack::context::{Context, Observation, Submission};
use loopx_kernel::pack::limits::Limit;
use loopx_kernel::pack::manifest::Manifest;
use loopx_kernel::pack::proposal::{Effect, Proposal};
use loopx_kernel::pack::reply::{CommandBody, Signals, TurnBody};
use loopx_kernel::pack::view::View;
use loopx_kernel::policy::Change;
use loopx_kernel::todo::Todo;
use loopx_kernel::turn::{Executor, ExecutorReceipt, Slot, Turn};
use loopx_kernel::{Code, Error, Object, Result, Time, TodoId, safety};
use serde_json::{Value, json};

use super::fixtures::inside;
use super::format::{Call, Export};
use super::providers::{Providers, advance_jobs};
use super::scratch::{GOAL, ScratchProject};

const TURN: &str = "turn-1";

#[derive(Default)]
pub(super) struct CallResult {
    /// `output`, `card` and `proposals`, as far as the call got.
    pub fields: Object,
    pub error: Option<Error>,
    pub usage: Usage,
    /// Whether a second run gave the same bytes.
    pub is_deterministic: bool,
    /// The keys of the provider calls at which it stopped.
    pub unanswered: Vec<String>,
    pub already_drafted: Vec<TodoId>,
}

/// A placeholder turn on `todo`. The policy needs one, since a grant holds only for its own todo.
fn turn_on(todo: &Todo, now: Time) -> Turn {
    let turn = Turn::new(
        TURN.into(),
        todo,
        GOAL.into(),
        Executor::Agent(GOAL.into()),
        now,
    );
    Turn {
        slot: Slot::Released,
        ..turn
    }
}

/// A command's output as its caller gets it. A field that the host would drop is a fault.
fn as_shown(mut output: Object) -> Result<Object> {
    safety::clean_object(&mut output, safety::MAX_PROSE);
    // The host says `ok: true` itself, so nothing is lost with that.
    let is_dropped = |(field, value): &(&String, &Value)| {
        is_host_field(field) && !(*field == "ok" && **value == true)
    };
    if let Some((field, _)) = output.iter().find(is_dropped) {
        let message = format!(
            "the output has the field `{}`, which is the host's",
            safety::clip(field, 60)
        );
        let hint = "No caller would see it. Rename the field.";
        return Err(Error::new(Code::PackReplyInvalid, message, hint));
    }
    Ok(output)
}

/// A command's arguments are filled in later.
fn question(manifest: &Manifest, call: &Call, now: Time) -> Result<Question> {
    if let Some(key) = call.ignored_key() {
        let message = format!(
            "`{key}` has no effect on the export `{}`",
            name_of(&call.export)
        );
        let hint = "Delete it, or name the `export` that it is meant for.";
        return Err(Error::invalid(message, hint));
    }
    let commands = || manifest.commands.iter().map(|command| &command.name);
    Ok(match (call.export, &call.command, &call.candidate) {
        (Export::Command, Some(name), _) => {
            manifest
                .command(name)
                .ok_or_else(|| not_found("command", name, commands()))?;
            Question::Command {
                name: name.clone(),
                arguments: String::new(),
            }
        }
        (Export::Validate, _, Some(candidate)) => {
            let receipt = ExecutorReceipt {
                turn_id: TURN.into(),
                executor: call
                    .executor
                    .clone()
                    .map_or(Executor::Agent(GOAL.into()), Executor::Named),
                exit_code: call.executor.as_ref().map(|_| 0),
                finished_at: now,
            };
            Question::Validate {
                submission: json!(Submission {
                    candidate: candidate.clone(),
                    receipt
                })
                .to_string(),
            }
        }
        (Export::Step, ..) => Question::Step,
        (Export::View, ..) => Question::View,
        (Export::Detect, ..) => Question::Detect,
        (Export::Command | Export::Validate, ..) => {
            let hint = "Give a `command`; or `export: validate` and a `candidate`; or another \
                        `export` alone.";
            let message = "the call does not say what to ask the pack";
            return Err(Error::invalid(message, hint));
        }
    })
}

/// An error is a fault in the scenario. A refusal by the pack or the policy is part of the result.
pub(super) fn call_pack(
    scratch: &ScratchProject,
    services: &Services<'_>,
    call: &Call,
) -> Result<CallResult> {
    advance_jobs(services, &call.jobs, &mut scratch.jobs.borrow_mut())?;
    let mut rounds = Rounds::new(scratch, services, call)?;
    let mut providers = Providers {
        services,
        fixtures: &scratch.fixtures,
        replies: &call.replies.clone().unwrap_or_default(),
        jobs: &scratch.jobs.borrow(),
        used: BTreeSet::new(),
    };
    let registry = services.registry.current()?;
    let authority = registry.authority(scratch.pack.name(), Some(&scratch.goal_id));
    let mut refusal = rounds.open_arguments().err();
    for round in 1.. {
        if refusal.is_some() {
            break;
        }
        match rounds.run_one() {
            Err(error) => refusal = Some(error),
            Ok(_) if rounds.result.unanswered.is_empty() => break,
            Ok(_) if call.replies.is_none() && call.jobs.is_empty() => break,
            Ok(_) if round > authority.entry.limits.rounds => {
                refusal = Some(authority.overrun(Limit::Rounds));
            }
            Ok(changes) => {
                for change in &changes {
                    let seen = providers.answer(change, &mut rounds.invocation.files)?;
                    rounds.observations.extend(seen);
                }
            }
        }
    }
    if refusal.is_none() {
        providers.check_all_were_used()?;
    }
    Ok(CallResult {
        error: refusal,
        usage: rounds.invocation.usage,
        ..rounds.result
    })
}

/// One call, between its rounds.
struct Rounds<'a> {
    scratch: &'a ScratchProject,
    services: &'a Services<'a>,
    call: &'a Call,
    invocation: Invocation<'a>,
    observations: Vec<Observation>,
    /// Those of every round so far.
    proposals: Vec<Proposal>,
    result: CallResult,
}

impl<'a> Rounds<'a> {
    fn new(
        scratch: &'a ScratchProject,
        services: &'a Services<'a>,
        call: &'a Call,
    ) -> Result<Self> {
        let (pack, now) = (scratch.pack.clone(), services.context.now());
        let question = question(&pack.manifest, call, now)?;
        let target = match call.export {
            Export::View | Export::Detect => Target::Nowhere,
            Export::Command | Export::Step | Export::Validate => Target::DryRun,
        };
        let mut invocation =
            services
                .runner
                .invocation(pack, question, Some(&scratch.goal_id), target);
        invocation.detailed = call.export == Export::View;
        if matches!(call.export, Export::Step | Export::Validate) {
            let todo_id = call.todo_id.clone().unwrap_or_else(|| "todo-1".into());
            let todo: Todo = services.storage.store()?.get(&todo_id)?;
            invocation.turn = Some((turn_on(&todo, now), todo));
        }
        Ok(Self {
            scratch,
            services,
            call,
            invocation,
            observations: call.observations.clone(),
            proposals: Vec::new(),
            result: CallResult {
                is_deterministic: true,
                ..CallResult::default()
            },
        })
    }

    fn open_arguments(&mut self) -> Result<()> {
        let (manifest, root) = (&self.scratch.pack.manifest, &self.scratch.location.root);
        let Some(command) = self
            .call
            .command
            .as_ref()
            .and_then(|name| manifest.command(name))
        else {
            return Ok(());
        };
        let files = &mut self.invocation.files;
        let mut open = |path: &str| files.open_named(&inside(root, path)?.to_string_lossy());
        let arguments = arguments::prepare(command, &self.call.arguments, &mut open)?;
        self.invocation.question = Question::Command {
            name: command.name.clone(),
            arguments: Value::Object(arguments).to_string(),
        };
        Ok(())
    }

    /// Calls the pack twice, to see that it is deterministic, and commits one of the replies.
    fn run_one(&mut self) -> Result<Vec<Change>> {
        let (given, usage) = (
            self.invocation.files.handles.len(),
            self.invocation.usage.clone(),
        );
        let first = crash::point("second_run").and_then(|()| self.ask());
        self.invocation.files.handles.truncate(given);
        self.invocation.usage = usage;
        let second = self.ask();
        let bytes = |asked: &Result<PackReply>| {
            let of = |reply: &PackReply| (reply.body.clone(), json!(reply.proposals).to_string());
            asked.as_ref().map(of).map_err(Clone::clone)
        };
        self.result.is_deterministic &= bytes(&first) == bytes(&second);
        self.result.unanswered.clear();
        let reply = second?;
        self.note(&reply)?;
        let changes = self.commit(&reply)?;
        self.invocation.files.handles.truncate(given);
        let calls = reply
            .proposals
            .into_iter()
            .filter_map(|proposal| match proposal.effect {
                Effect::CallProvider(call) => Some(call.key),
                _ => None,
            });
        self.result.unanswered = calls.collect();
        Ok(changes)
    }

    fn ask(&mut self) -> Result<PackReply> {
        let (registry, store) = (
            self.services.registry.current()?,
            self.services.storage.store()?,
        );
        let (goal_id, is_detect) = (&self.scratch.goal_id, self.call.export == Export::Detect);
        let enabled = registry
            .authority(self.scratch.pack.name(), Some(goal_id))
            .entry
            .enabled;
        let state = Some(store).filter(|_| enabled && !is_detect);
        let mut context: Context = self.invocation.call_context(&registry, state)?;
        if enabled {
            context.observations.clone_from(&self.observations);
        }
        if let (true, Some(goal)) = (is_detect, &mut context.goal) {
            let todos = store.list::<Todo>(goal_id)?;
            goal.todo_texts = todos.into_iter().map(|todo| todo.text).collect();
        }
        self.invocation.ask_with(context, registry, state)
    }

    /// Takes the fields that `expect` is compared with.
    fn note(&mut self, reply: &PackReply) -> Result<()> {
        let name = self.scratch.pack.name();
        let (output, card) = match self.call.export {
            Export::Command => {
                let CommandBody { output, card } = reply.parse(name)?;
                (as_shown(output)?.into(), card)
            }
            Export::View => (
                json!(
                    reply
                        .parse::<Option<View>>(name)?
                        .unwrap_or_default()
                        .capped()
                ),
                None,
            ),
            Export::Detect => (json!(reply.parse::<Option<Signals>>(name)?), None),
            Export::Step | Export::Validate => (json!(reply.parse::<TurnBody>(name)?), None),
        };
        self.proposals.extend(reply.proposals.clone());
        let fields = [
            ("output".into(), output),
            ("proposals".into(), json!(self.proposals)),
        ];
        let card = card.map(|card| ("card".into(), json!(card.capped())));
        self.result.fields = fields.into_iter().chain(card).collect();
        Ok(())
    }

    fn commit(&mut self, reply: &PackReply) -> Result<Vec<Change>> {
        if !reply.changes_anything() {
            return Ok(Vec::new());
        }
        let now = self.services.context.now();
        let turn = self.invocation.turn.as_ref().map(|(turn, _)| turn);
        self.services.storage.write(|tx| {
            turn.iter().try_for_each(|turn| tx.put(*turn))?;
            let admitted =
                self.invocation
                    .admit_without_probing(tx, reply, &BTreeMap::new(), now)?;
            let repeated = tx.apply(&admitted, now, None)?.repeated_drafts.into_iter();
            self.result
                .already_drafted
                .extend(repeated.map(|todo| todo.todo_id));
            let finished_at = Some(now);
            turn.iter().try_for_each(|turn| {
                tx.put(&Turn {
                    finished_at,
                    ..(*turn).clone()
                })
            })?;
            Ok(admitted.changes().to_vec())
        })
    }
}
