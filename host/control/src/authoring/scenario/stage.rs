//! A scenario's scratch project. Admitted provider calls are stored there and never made, and its host knows of no
//! installs, so nothing that its registry names can run.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, PoisonError};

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
use loopx_kernel::{Code, Error, Object, Result, Time, safety};
use loopx_registry::yaml::Document;
use loopx_store::files::{self, Durability};
use serde::Deserialize;
use serde_json::{Value, json};
use tempfile::TempDir;

use super::at_line;
use super::format::{Call, Export, Scenario};
use crate::crash;
use crate::packs::Pack;
use crate::packs::command::is_host_field;
use crate::packs::files::relative_name;
use crate::packs::invocation::{Invocation, Question, Reply, Target, Usage};
use crate::todos::{NewTodo, TodoRef};
use crate::{BuiltIn, Host, Location, Project};

const GOAL: &str = "test";
const TURN: &str = "turn-1";
/// 2030-01-01T00:00:00Z.
const NOW_MILLIS: i64 = 1_893_456_000_000;

pub(super) struct Stage {
    project: Project,
    pack: Arc<Pack>,
    goal_id: String,
    _folder: TempDir,
}

pub(super) struct Played {
    /// `output`, `card` and `proposals`, as far as the call got.
    pub fields: Object,
    pub error: Option<Error>,
    pub usage: Usage,
    /// Whether a second run gave the same bytes.
    pub is_steady: bool,
}

/// A host whose only pack is this one, loaded already, whatever its name.
fn host_of(pack: &Arc<Pack>, outer: &Host, now: Time) -> Result<Arc<Host>> {
    pack.component(outer)?;
    let only = BuiltIn {
        name: pack.name().to_owned().leak(),
        digest: pack.digest.clone().leak(),
        bytes: &[],
    };
    let mut host = Host::new(vec![only].leak(), outer.progress);
    (host.state_folder, host.fixed_time) = (None, Some(now));
    host.packs
        .lock()
        .unwrap_or_else(PoisonError::into_inner)
        .insert(pack.digest.clone(), pack.clone());
    Ok(Arc::new(host))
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
            Err(Error::invalid(
                "a scenario's registry pins packs",
                "Leave out `packs`: the tested pack needs no pin.",
            ))
        }
        Some(registry) => Ok(registry.clone()),
        None => {
            let actions = pack
                .manifest
                .actions
                .iter()
                .filter(|action| action.autonomy() <= Autonomy::Advisory);
            let allowed: Vec<&String> = actions.map(|action| &action.name).collect();
            let mut entry = json!({"enabled": true, "autonomy": Autonomy::Advisory, "allowed_actions": allowed});
            scenario
                .entry
                .iter()
                .for_each(|(key, value)| entry[key] = value.clone());
            Ok(
                json!({"goals": [{"id": GOAL, "read_scope": ["**"], "domain_packs": {pack.name(): entry}}]}),
            )
        }
    }
}

/// The pointer to what is wrong in `entry`; empty if the fault lies elsewhere.
fn fault_in_entry(scenario: &Scenario, pack: &Pack) -> String {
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
        Error::invalid(
            message,
            "Use a relative path without `..`, `.loopx` or `.git`.",
        )
    })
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
        return Err(Error::new(
            Code::PackReplyInvalid,
            message,
            "No caller would see it. Rename the field.",
        ));
    }
    Ok(output)
}

impl Stage {
    pub fn set(
        outer: &Host,
        pack: &Arc<Pack>,
        scenario: &Scenario,
        document: &Document,
    ) -> Result<Self> {
        let at = |pointer: String| at_line(document.line_of(&pointer));
        let folder = TempDir::new().doing("create", &std::env::temp_dir())?;
        let location = Location::at(&folder.path().canonicalize().doing("open", folder.path())?);
        let host = host_of(
            pack,
            outer,
            scenario.now.unwrap_or(Time::from_millis(NOW_MILLIS)),
        )?;
        let project = Project::new(host, location, Actor::Owner);

        let section = if scenario.registry.is_some() {
            "/registry"
        } else {
            "/entry"
        };
        let text = registry_of(scenario, pack)
            .map_err(at(section.into()))?
            .to_string();
        files::replace(
            &project.location.registry,
            text.as_bytes(),
            Durability::Derived,
        )?;
        let registry = project.registry().map_err(|error| {
            // The file and line are those of the scratch copy.
            let message = error
                .message
                .split_once(": ")
                .map_or(error.message.clone(), |(_, why)| why.into());
            at(format!("{section}{}", fault_in_entry(scenario, pack)))(Error { message, ..error })
        })?;
        let goal_id = registry
            .goals
            .first()
            .map_or(GOAL, |goal| &goal.id)
            .to_owned();

        for (path, text) in &scenario.files {
            inside(&project.location.root, path)
                .and_then(|path| files::replace(&path, text.as_bytes(), Durability::Derived))
                .map_err(at(format!("/files{}", pointer_step(path))))?;
        }
        let (owner, manifest) = (project.owner("pack test", "")?, &pack.manifest);
        project.write(|tx| {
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
                    tx.import_row(owner, &goal_id, pack.name(), collection, &row)?;
                }
            }
            Ok(())
        })?;
        for (index, todo) in scenario.todos.iter().enumerate() {
            let (text, pack) = (Some(todo.text.clone()), Some(pack.name().into()));
            let new = NewTodo {
                text,
                pack,
                input: todo.input.clone(),
                ..NewTodo::default()
            };
            project
                .add_todo(Some(&goal_id), &new)
                .map_err(at(format!("/todos/{index}")))?;
        }
        Ok(Self {
            project,
            pack: pack.clone(),
            goal_id,
            _folder: folder,
        })
    }

    /// An error is the scenario's own. What the pack or the policy refuses is part of what was played.
    pub fn play(&self, call: &Call) -> Result<Played> {
        let (project, goal_id) = (&self.project, Some(self.goal_id.as_str()));
        call.approve
            .iter()
            .try_for_each(|gate| project.decide_gate(goal_id, gate, true, None).map(drop))?;
        call.accept
            .iter()
            .try_for_each(|todo_id| project.accept_todo(TodoRef { todo_id, goal_id }).map(drop))?;
        let question = self.question(call)?;
        let takes_part = matches!(call.export, Export::Step | Export::Validate);
        let todo_id = call.todo_id.as_deref().unwrap_or("todo-1");
        let todo: Option<Todo> = takes_part
            .then(|| project.store()?.get("todo", todo_id))
            .transpose()?;
        let looks = matches!(call.export, Export::View | Export::Detect);
        let target = if looks {
            Target::Nowhere
        } else {
            Target::DryRun
        };
        let run = || {
            let mut invocation = Invocation::new(
                project,
                self.pack.clone(),
                question.clone(),
                goal_id,
                target.clone(),
            );
            (self.ask(&mut invocation, call, todo.clone()), invocation)
        };
        let ((asked, mut invocation), again) =
            (run(), crash::point("second_run").and_then(|()| run().0));
        let bytes = |asked: &Result<Reply>| {
            asked
                .as_ref()
                .map(|reply| (reply.body.clone(), json!(reply.proposals).to_string()))
                .map_err(Clone::clone)
        };
        invocation.turn = todo.map(|todo| (self.turn_on(&todo), todo));
        let (is_steady, mut fields) = (bytes(&asked) == bytes(&again), Object::new());
        let error = asked
            .and_then(|reply| self.commit(&invocation, &reply, &mut fields))
            .err();
        Ok(Played {
            fields,
            error,
            usage: invocation.usage,
            is_steady,
        })
    }

    /// The policy must know whose turn a reply belongs to, since a todo's grant serves no other.
    fn turn_on(&self, todo: &Todo) -> Turn {
        Turn {
            turn_id: TURN.into(),
            goal_id: self.goal_id.clone(),
            todo_id: todo.todo_id.clone(),
            agent_id: GOAL.into(),
            executor: Executor::Agent(GOAL.into()),
            started_at: self.project.now(),
            completed_phases: Vec::new(),
            result_kind: None,
            summary: String::new(),
            slot: Slot::Released,
            finished_at: None,
            receipt: None,
            candidate: None,
            validation_status: None,
            evidence_files: Vec::new(),
            next_todo_id: None,
        }
    }

    /// A command's arguments are filled in later.
    fn question(&self, call: &Call) -> Result<Question> {
        if let Some(key) = call.idle_key() {
            let message = format!(
                "`{key}` has no effect on the export `{}`",
                name_of(&call.export)
            );
            return Err(Error::invalid(
                message,
                "Delete it, or name the `export` that it is meant for.",
            ));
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
                    finished_at: self.project.now(),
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
                let hint = "Give a `command`; or `export: validate` and a `candidate`; or another `export` alone.";
                return Err(Error::invalid(
                    "the call does not say what to ask the pack",
                    hint,
                ));
            }
        })
    }

    fn ask(
        &self,
        invocation: &mut Invocation<'_>,
        call: &Call,
        todo: Option<Todo>,
    ) -> Result<Reply> {
        let (project, root) = (&self.project, &self.project.location.root);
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
        let (registry, store) = (project.registry()?, project.store()?);
        let enabled = registry
            .authority(self.pack.name(), Some(&self.goal_id))
            .entry
            .enabled;
        let state = Some(store).filter(|_| enabled && call.export != Export::Detect);
        let mut context = Context {
            detailed: call.export == Export::View,
            ..invocation.context(&registry, state)?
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
        invocation: &Invocation<'_>,
        reply: &Reply,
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
        let now = self.project.now();
        let turn = invocation.turn.as_ref().map(|(turn, _)| turn);
        self.project.write(|tx| {
            turn.iter().try_for_each(|turn| tx.put(*turn))?;
            tx.apply(
                &invocation.rehearse(tx, reply, &BTreeMap::new(), now)?,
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
