//! A scenario's scratch project. Its host knows of no installs, so nothing that its registry names
//! can run.

use std::cell::RefCell;
use std::sync::Arc;

use loopx_api::{
    AcceptTodos, AddTodo, ApproveGate, Caller, Input, RejectGate, TodoFields, TodoSelection,
};
use loopx_control::packs::Pack;
use loopx_control::packs::migration::Migration;
use loopx_control::{Envelope, Host, Location, Project, RequestContext, Served};
use loopx_kernel::actor::Actor;
use loopx_kernel::error::IoContext;
use loopx_kernel::names::not_found;
use loopx_kernel::registry::{Autonomy, PackEntry};
use loopx_kernel::safety::Secrets;
use loopx_kernel::schema::{self, pointer_step};
use loopx_kernel::{Error, GoalId, Result, Time};
use loopx_registry::yaml::Document;
use loopx_store::Tx;
use loopx_store::files::{self, Durability};
use serde::Deserialize;
use serde_json::{Value, json};
use tempfile::TempDir;

use super::calls::{CallResult, call_pack};
use super::fixtures::Fixtures;
use super::format::{Call, Scenario};
use super::prefix_line_number;
use super::providers::JobReports;

pub(super) const GOAL: &str = "test";
/// 2030-01-01T00:00:00Z.
const NOW_MILLIS: i64 = 1_893_456_000_000;

pub(super) struct ScratchProject {
    project: Project,
    pub pack: Arc<Pack>,
    pub location: Location,
    pub goal_id: GoalId,
    pub fixtures: Fixtures,
    pub jobs: RefCell<JobReports>,
    _folder: TempDir,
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
    pub fn new(
        pack: &Arc<Pack>,
        scenario: &Scenario,
        document: &Document,
        fixtures: Fixtures,
    ) -> Result<Self> {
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

        for (path, content) in &scenario.files {
            fixtures
                .write(&location.root, path, content)
                .map_err(at(format!("/files{}", pointer_step(path))))?;
        }
        let (proof, manifest) = (Actor::Owner.owner("pack test")?, &pack.manifest);
        let limits = registry.authority(pack.name(), Some(&goal_id)).entry.limits;
        let import_rows = |context: &RequestContext<'_>, tx: &Tx<'_>| {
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
                let secrets = &Secrets::default();
                let migration = Migration {
                    context,
                    pack,
                    collection,
                    limits,
                    secrets,
                };
                for (index, row) in rows.iter().enumerate() {
                    let migrated = migration.migrate(vec![row.clone().into()]);
                    for row in migrated.map_err(at(format!("{pointer}/{index}")))? {
                        tx.import_row(proof, &goal_id, pack.name(), collection, &row)?;
                    }
                }
            }
            Ok(())
        };
        project.with_services(&owner(), |services| {
            services
                .storage
                .write(|tx| import_rows(services.context, tx))
        })?;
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
            fixtures,
            jobs: RefCell::default(),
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
        for id in &call.reject {
            let request = RejectGate {
                gate_id: id.as_str().into(),
                note: None,
                goal_id: goal_id(),
            };
            send(&self.project, request)?;
        }
        for (path, content) in &call.files {
            self.fixtures.write(&self.location.root, path, content)?;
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
            .with_services(&owner(), |services| call_pack(self, services, call))
    }
}
