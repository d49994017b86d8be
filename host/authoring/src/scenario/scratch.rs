//! A scenario's scratch project. Admitted provider calls are stored there and never made, and its
//! host knows of no installs, so nothing that its registry names can run.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use loopx_api::{AcceptTodos, AddTodo, ApproveGate, Caller, Input, TodoFields, TodoSelection};
use loopx_control::packs::Pack;
use loopx_control::packs::command::is_host_field;
use loopx_control::packs::files::relative_name;
use loopx_control::packs::invocation::{Invocation, PackReply, Question, Target, Usage};
use loopx_control::{Envelope, Host, Location, Project, Served, Services, crash};
use loopx_kernel::actor::Actor;
use loopx_kernel::error::IoContext;
use loopx_kernel::names::{name_of, not_found};
use loopx_kernel::pack::arguments;
use loopx_kernel::pack::context::{Context, Submission};
use loopx_kernel::pack::reply::{CommandBody, Signals, TurnBody};
use loopx_kernel::pack::rows::Row;
use loopx_kernel::pack::view::View;
use loopx_kernel::registry::{Autonomy, PackEntry};
use loopx_kernel::schema::{self, pointer_step};
use loopx_kernel::scope::is_reserved;
use loopx_kernel::todo::Todo;
use loopx_kernel::turn::{Executor, ExecutorReceipt, Slot, Turn};
use loopx_kernel::{Code, Error, GoalId, Object, Result, Time, safety};
use loopx_registry::yaml::Document;
use loopx_store::Tx;
use loopx_store::files::{self, Durability};
use serde::Deserialize;
use serde_json::{Value, json};
use tempfile::TempDir;

use super::format::{Call, Export, Scenario};
use super::prefix_line_number;

const GOAL: &str = "test";
const TURN: &str = "turn-1";
/// 2030-01-01T00:00:00Z.
const NOW_MILLIS: i64 = 1_893_456_000_000;

pub(super) struct ScratchProject {
    project: Project,
    pack: Arc<Pack>,
    location: Location,
    goal_id: GoalId,
    _folder: TempDir,
}

pub(super) struct CallResult {
    /// `output`, `card` and `proposals`, as far as the call got.
    pub fields: Object,
    pub error: Option<Error>,
    pub usage: Usage,
    /// Whether a second run gave the same bytes.
    pub is_deterministic: bool,
}

fn registry_of(scenario: &Scenario, pack: &Pack) -> Result<Value> {
    match &scenario.registry {
        Some(_) if !scenario.entry.is_empty() => Err(Error::invalid(
            "a scenario has both `registry` and `entry`",
            "Move the entry into the registry.",
        )),
        Some(registry)
            if registry["packs"]
                .as_object()
                .is_some_and(|pins| !pins.is_empty()) =>
        {
            let message = "a scenario's registry pins packs";
            let hint = "Leave out `packs`: the tested pack needs no pin.";
            Err(Error::invalid(message, hint))
        }
        Some(registry) => Ok(registry.clone()),
        None => {
            let actions = pack
                .manifest
                .actions
                .iter()
                .filter(|action| action.autonomy() <= Autonomy::Advisory);
            let allowed: Vec<&String> = actions.map(|action| &action.name).collect();
            let mut entry = json!({
                "enabled": true, "autonomy": Autonomy::Advisory, "allowed_actions": allowed
            });
            scenario
                .entry
                .iter()
                .for_each(|(key, value)| entry[key] = value.clone());
            let packs = json!({pack.name(): entry});
            Ok(json!({"goals": [{"id": GOAL, "read_scope": ["**"], "domain_packs": packs}]}))
        }
    }
}

/// The pointer to what is wrong in `entry`; empty if the fault lies elsewhere.
fn entry_error_pointer(scenario: &Scenario, pack: &Pack) -> String {
    let entry = Value::Object(scenario.entry.clone());
    let fault = match PackEntry::deserialize(&entry) {
        Ok(typed) => typed.check_against(&pack.manifest),
        Err(_) => schema::validate(schemars::schema_for!(PackEntry).as_value(), &entry),
    };
    fault.err().map(|fault| fault.pointer).unwrap_or_default()
}

fn inside(root: &Path, path: &str) -> Result<PathBuf> {
    let name = relative_name(Path::new(path))
        .filter(|name| !name.is_empty() && !name.split('/').any(is_reserved));
    name.map(|name| root.join(name)).ok_or_else(|| {
        let message = format!(
            "`{}` is not a path inside the scenario's project",
            safety::scrub(path, 200)
        );
        let hint = "Use a relative path without `..`, `.loopx` or `.git`.";
        Error::invalid(message, hint)
    })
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

/// Whoever runs a scenario owns its scratch project.
fn owner() -> Envelope {
    Envelope::new(Caller::with_shell(Actor::Owner))
}

/// Runs a request as the owner, who agrees to its terms.
fn send<R: Served>(project: &Project, request: R) -> Result<()> {
    let mut outcome = project.run(&owner(), request.clone()).outcome;
    if let loopx_api::Outcome::Confirm(asked) = outcome {
        let mut envelope = owner();
        envelope.confirmed = Some(asked.digest);
        outcome = project.run(&envelope, request).outcome;
    }
    outcome.into_result().map(drop)
}

impl ScratchProject {
    pub fn new(pack: &Arc<Pack>, scenario: &Scenario, document: &Document) -> Result<Self> {
        let at = |pointer: String| prefix_line_number(document.line_of(&pointer));
        let folder = TempDir::new().doing("create", &std::env::temp_dir())?;
        let location = Location::at(&folder.path().canonicalize().doing("open", folder.path())?);
        let host = Host::isolated(pack, scenario.now.unwrap_or(Time::from_millis(NOW_MILLIS)));
        let project = Project::new(host.into(), location.clone());

        let section = if scenario.registry.is_some() {
            "/registry"
        } else {
            "/entry"
        };
        let text = registry_of(scenario, pack)
            .map_err(at(section.into()))?
            .to_string();
        files::replace(&location.registry, text.as_bytes(), Durability::Derived)?;
        let registry = project
            .with_services(&owner(), |services| services.registry.current())
            .map_err(|error| {
                // The file and line are those of the scratch copy.
                let message = error
                    .message
                    .split_once(": ")
                    .map_or(error.message.clone(), |(_, why)| why.into());
                at(format!("{section}{}", entry_error_pointer(scenario, pack)))(Error {
                    message,
                    ..error
                })
            })?;
        let goal_id = registry
            .goals
            .first()
            .map_or(GOAL.into(), |goal| goal.id.clone());

        for (path, text) in &scenario.files {
            inside(&location.root, path)
                .and_then(|path| files::replace(&path, text.as_bytes(), Durability::Derived))
                .map_err(at(format!("/files{}", pointer_step(path))))?;
        }
        let (proof, manifest) = (Actor::Owner.owner("pack test")?, &pack.manifest);
        let import_rows = |tx: &Tx<'_>| {
            for (name, rows) in &scenario.rows {
                let pointer = format!("/rows{}", pointer_step(name));
                let unknown = || {
                    not_found(
                        "collection",
                        name,
                        manifest.collections.iter().map(|known| &known.name),
                    )
                };
                let collection = manifest
                    .collection(name)
                    .ok_or_else(unknown)
                    .map_err(at(pointer.clone()))?;
                for (index, row) in rows.iter().enumerate() {
                    let row = Row::check(collection, row.clone().into())
                        .map_err(at(format!("{pointer}/{index}")))?;
                    tx.import_row(proof, &goal_id, pack.name(), collection, &row)?;
                }
            }
            Ok(())
        };
        project.with_services(&owner(), |services| services.storage.write(import_rows))?;
        for (index, todo) in scenario.todos.iter().enumerate() {
            let (text, pack) = (Some(todo.text.clone()), Some(pack.name().into()));
            let as_input = |(key, value): (&String, &Value)| Input {
                key: key.clone(),
                value: value.as_str().map_or_else(|| value.to_string(), Into::into),
            };
            let fields = TodoFields {
                text,
                pack,
                input: todo.input.iter().map(as_input).collect(),
                ..TodoFields::default()
            };
            let goal_id = Some(goal_id.clone());
            send(&project, AddTodo { goal_id, fields }).map_err(at(format!("/todos/{index}")))?;
        }
        Ok(Self {
            project,
            pack: pack.clone(),
            location,
            goal_id,
            _folder: folder,
        })
    }

    /// An error is a fault in the scenario. A refusal by the pack or the policy is part of the
    /// result.
    pub fn run(&self, call: &Call) -> Result<CallResult> {
        let goal_id = || Some(self.goal_id.clone());
        for id in &call.approve {
            let request = ApproveGate {
                gate_id: id.as_str().into(),
                note: None,
                goal_id: goal_id(),
            };
            send(&self.project, request)?;
        }
        for id in &call.accept {
            let (todo_id, goal_id) = (id.as_str().into(), goal_id());
            send(
                &self.project,
                AcceptTodos {
                    selection: TodoSelection {
                        todo_id: vec![todo_id],
                        goal_id,
                        all_drafts: false,
                    },
                },
            )?;
        }
        self.project
            .with_services(&owner(), |services| self.call_pack(services, call))
    }

    /// Calls the pack twice, to see that it is deterministic, and commits the first reply.
    fn call_pack(&self, services: &Services<'_>, call: &Call) -> Result<CallResult> {
        let (goal_id, now) = (Some(&self.goal_id), services.context.now());
        let question = self.question(call, now)?;
        let needs_todo = matches!(call.export, Export::Step | Export::Validate);
        let todo_id = call.todo_id.clone().unwrap_or_else(|| "todo-1".into());
        let todo: Option<Todo> = needs_todo
            .then(|| services.storage.store()?.get(&todo_id.clone()))
            .transpose()?;
        let is_read_only = matches!(call.export, Export::View | Export::Detect);
        let target = if is_read_only {
            Target::Nowhere
        } else {
            Target::DryRun
        };
        let run = || {
            let mut invocation = services.runner.invocation(
                self.pack.clone(),
                question.clone(),
                goal_id,
                target.clone(),
            );
            (
                self.ask(services, &mut invocation, call, todo.clone()),
                invocation,
            )
        };
        let ((asked, mut invocation), again) =
            (run(), crash::point("second_run").and_then(|()| run().0));
        let bytes = |asked: &Result<PackReply>| {
            asked
                .as_ref()
                .map(|reply| (reply.body.clone(), json!(reply.proposals).to_string()))
                .map_err(Clone::clone)
        };
        invocation.turn = todo.map(|todo| (turn_on(&todo, now), todo));
        let (is_deterministic, mut fields) = (bytes(&asked) == bytes(&again), Object::new());
        let error = asked
            .and_then(|reply| self.commit(services, &invocation, &reply, &mut fields))
            .err();
        Ok(CallResult {
            fields,
            error,
            usage: invocation.usage,
            is_deterministic,
        })
    }

    /// A command's arguments are filled in later.
    fn question(&self, call: &Call, now: Time) -> Result<Question> {
        if let Some(key) = call.ignored_key() {
            let message = format!(
                "`{key}` has no effect on the export `{}`",
                name_of(&call.export)
            );
            let hint = "Delete it, or name the `export` that it is meant for.";
            return Err(Error::invalid(message, hint));
        }
        let commands = || {
            self.pack
                .manifest
                .commands
                .iter()
                .map(|command| &command.name)
        };
        Ok(match (call.export, &call.command, &call.candidate) {
            (Export::Command, Some(name), _) => {
                self.pack
                    .manifest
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

    fn ask(
        &self,
        services: &Services<'_>,
        invocation: &mut Invocation<'_>,
        call: &Call,
        todo: Option<Todo>,
    ) -> Result<PackReply> {
        let root = &self.location.root;
        if let Some(command) = call
            .command
            .as_ref()
            .and_then(|name| self.pack.manifest.command(name))
        {
            let mut open = |path: &str| {
                invocation
                    .files
                    .open_named(&inside(root, path)?.to_string_lossy())
            };
            let arguments =
                Value::Object(arguments::prepare(command, &call.arguments, &mut open)?).to_string();
            invocation.question = Question::Command {
                name: command.name.clone(),
                arguments,
            };
        }
        let (registry, store) = (services.registry.current()?, services.storage.store()?);
        let enabled = registry
            .authority(self.pack.name(), Some(&self.goal_id))
            .entry
            .enabled;
        let state = Some(store).filter(|_| enabled && call.export != Export::Detect);
        let mut context = Context {
            detailed: call.export == Export::View,
            ..invocation.call_context(&registry, state)?
        };
        if enabled {
            (context.todo, context.observations) = (todo, call.observations.clone());
        }
        if let (Export::Detect, Some(goal)) = (call.export, &mut context.goal) {
            goal.todo_texts = store
                .list::<Todo>(&self.goal_id)?
                .into_iter()
                .map(|todo| todo.text)
                .collect();
        }
        invocation.ask_with(context, registry, state)
    }

    fn commit(
        &self,
        services: &Services<'_>,
        invocation: &Invocation<'_>,
        reply: &PackReply,
        fields: &mut Object,
    ) -> Result<()> {
        let name = self.pack.name();
        let (output, card) = match invocation.question {
            Question::Command { .. } => {
                let CommandBody { output, card } = reply.parse(name)?;
                (as_shown(output)?.into(), card)
            }
            Question::View => (
                json!(
                    reply
                        .parse::<Option<View>>(name)?
                        .unwrap_or_default()
                        .capped()
                ),
                None,
            ),
            Question::Detect => (json!(reply.parse::<Option<Signals>>(name)?), None),
            Question::Step | Question::Validate { .. } => {
                (json!(reply.parse::<TurnBody>(name)?), None)
            }
        };
        fields.extend([
            ("output".into(), output),
            ("proposals".into(), json!(reply.proposals)),
        ]);
        fields.extend(card.map(|card| ("card".into(), json!(card.capped()))));
        if !reply.changes_anything() {
            return Ok(());
        }
        let now = services.context.now();
        let turn = invocation.turn.as_ref().map(|(turn, _)| turn);
        services.storage.write(|tx| {
            turn.iter().try_for_each(|turn| tx.put(*turn))?;
            tx.apply(
                &invocation.admit_without_probing(tx, reply, &BTreeMap::new(), now)?,
                now,
                None,
            )?;
            turn.iter().try_for_each(|turn| {
                tx.put(&Turn {
                    finished_at: Some(now),
                    ..(*turn).clone()
                })
            })
        })
    }
}
