//! The host's verbs as tools. Their schemas come from the request types.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};

use loopx_api::{
    AddTodo, AnswerRequest, AskShouldRun, BeginTurn, CancelRequest, ClaimTodo, CompleteTodo,
    DeferTodo, DiscoverRecipients, EditTodo, GetHandoff, GetStatus, ImportTodos, ListInbox,
    ListTodos, MonitorTodo, OpenGate, ReadRequest, ReleaseTodo, ResumeTurns, ReviseRequest,
    RunConversation, RunTurn, SendRequest, ShowTodo, SubmitTurn, SupersedeTodo,
};
use loopx_control::Served;
use loopx_kernel::names::suggestion;
use loopx_kernel::pack::arguments::MAX_VALUES;
use loopx_kernel::{Code, Error, Object, Result, safety};
use rmcp::model::Tool;
use schemars::generate::SchemaSettings;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::calls::{DEFAULT_WAIT_SECONDS, RESUMABLE_TOOLS, WAIT_ARGUMENT};
use crate::connection::Connection;
use crate::tools::{Reach, property, tool};

/// One tool. Only what is listed here can be reached.
struct Offer {
    title: &'static str,
    reach: Reach,
    /// For a tool with several verbs, one of which its argument `action` chooses.
    description: Option<&'static str>,
    verbs: &'static [OfferedVerb],
    /// The fields that can be given beside `goal_id`, separated by spaces.
    arguments: &'static str,
}

struct OfferedVerb {
    name: &'static str,
    make_schema: fn() -> Value,
    send: fn(&Connection, Object) -> serde_json::Result<Object>,
}

const fn verb<R: Served>() -> OfferedVerb {
    OfferedVerb {
        name: R::NAME,
        make_schema: || {
            let settings = SchemaSettings::default().with(|it| it.inline_subschemas = true);
            settings
                .into_generator()
                .into_root_schema_for::<R>()
                .to_value()
        },
        send: |connection, fields| Ok(connection.send(serde_json::from_value::<R>(fields.into())?)),
    }
}

const fn offer(
    title: &'static str,
    reach: Reach,
    verbs: &'static [OfferedVerb],
    arguments: &'static str,
) -> Offer {
    Offer {
        title,
        reach,
        description: None,
        verbs,
        arguments,
    }
}

const OFFERS: &[Offer] = &[
    offer("Goal status", Reach::Reads, &[verb::<GetStatus>()], "since"),
    offer(
        "Ask what to do next",
        Reach::Records,
        &[verb::<AskShouldRun>()],
        "",
    ),
    offer("Handoff packet", Reach::Reads, &[verb::<GetHandoff>()], ""),
    Offer {
        title: "Todos",
        reach: Reach::Records,
        description: Some("Add, show, list, edit and move todos"),
        verbs: &[
            verb::<AddTodo>(),
            verb::<ListTodos>(),
            verb::<ShowTodo>(),
            verb::<EditTodo>(),
            verb::<ImportTodos>(),
            verb::<ClaimTodo>(),
            verb::<ReleaseTodo>(),
            verb::<DeferTodo>(),
            verb::<MonitorTodo>(),
            verb::<CompleteTodo>(),
            verb::<SupersedeTodo>(),
        ],
        arguments: "todo_id text priority validation validator requires executor pack input after \
                    not_after content search status agent limit offset lease until until_todo \
                    until_gate note handle terminal_marker poll_validator evidence successor",
    },
    offer(
        "Ask the owner",
        Reach::Records,
        &[verb::<OpenGate>()],
        "question todo_id",
    ),
    offer(
        "Begin a turn",
        Reach::Records,
        &[verb::<BeginTurn>()],
        "todo_id turn_id lease",
    ),
    offer(
        "Submit a turn",
        Reach::Records,
        &[verb::<SubmitTurn>()],
        "turn_id result_kind summary evidence candidate",
    ),
    offer(
        "Run an executor's turn",
        Reach::Executors,
        &[verb::<RunTurn>()],
        "todo_id turn_id executor",
    ),
    offer(
        "Resume stopped turns",
        Reach::Executors,
        &[verb::<ResumeTurns>()],
        "turn_id",
    ),
    Offer {
        title: "Requests for help",
        reach: Reach::Records,
        description: Some(
            "Ask a conversation or another agent for help, and answer what you are asked",
        ),
        verbs: &[
            verb::<DiscoverRecipients>(),
            verb::<SendRequest>(),
            verb::<ReviseRequest>(),
            verb::<CancelRequest>(),
            verb::<ListInbox>(),
            verb::<ReadRequest>(),
            verb::<AnswerRequest>(),
        ],
        arguments: "to purpose brief parent_request_id operation_id request_id revision decision \
                    conclusion limit",
    },
    offer(
        "Run a conversation's queue",
        Reach::Executors,
        &[verb::<RunConversation>()],
        "conversation_id",
    ),
];

/// Whether a call runs no command and no pack's command, and so ends soon.
pub fn is_quick(name: &str, arguments: &Object) -> bool {
    match name {
        "todo" => arguments
            .get("action")
            .is_none_or(|action| action != "complete"),
        _ => matches!(name, "status" | "handoff" | "gate_open" | "inbox"),
    }
}

fn usage(message: String, hint: impl Into<String>) -> Error {
    Error::new(Code::Usage, safety::scrub(&message, 400), hint)
}

/// The JSON type of a field that is given. Enums are strings.
fn type_of(field: &Value) -> &str {
    field["type"]
        .as_str()
        .or(field["type"][0].as_str())
        .unwrap_or("string")
}

fn required(schema: &Value) -> Vec<String> {
    Vec::deserialize(&schema["required"]).unwrap_or_default()
}

impl OfferedVerb {
    /// Each call is checked against it, so it is made only once.
    fn schema(&self) -> Arc<Value> {
        static MADE: Mutex<BTreeMap<&str, Arc<Value>>> = Mutex::new(BTreeMap::new());
        let mut made = MADE.lock().unwrap_or_else(PoisonError::into_inner);
        let schema = made.entry(self.name);
        schema
            .or_insert_with(|| (self.make_schema)().into())
            .clone()
    }

    fn action(&self) -> &'static str {
        self.name.rsplit(' ').next().unwrap_or_default()
    }
}

impl Offer {
    fn name(&self) -> String {
        let words = self.verbs.first().map_or("", |verb| verb.name);
        match (self.description, words.split_once(' ')) {
            (Some(_), Some((group, _))) => group.into(),
            _ => words.replace([' ', '-'], "_"),
        }
    }

    /// The offered fields of a request's schema. No switch is offered.
    fn fields<'a>(&self, schema: &'a Value) -> impl Iterator<Item = (&'a String, &'a Value)> {
        let is_offered = |name: &str| {
            name == "goal_id" || self.arguments.split_whitespace().any(|it| it == name)
        };
        let fields = schema["properties"].as_object().into_iter().flatten();
        fields.filter(move |(name, field)| is_offered(name) && type_of(field) != "boolean")
    }

    /// The schema is cut down to types and descriptions, as agents pay for every byte of it.
    fn tool(&self) -> Tool {
        let (mut about, mut needed) = (self.description.unwrap_or_default().to_owned(), Vec::new());
        let mut properties = Object::new();
        if self.description.is_some() {
            let actions: Vec<_> = self.verbs.iter().map(OfferedVerb::action).collect();
            properties.insert(
                "action".into(),
                json!({"type": "string", "enum": actions, "description": "What to do"}),
            );
            needed.push("action".into());
        }
        for verb in self.verbs {
            let schema = verb.schema();
            if self.description.is_some() {
                about += &format!("; {}({})", verb.action(), required(&schema).join(", "));
            } else {
                (about, needed) = (description(&schema), required(&schema));
            }
            for (name, field) in self.fields(&schema) {
                let text = description(field);
                properties.entry(name).or_insert(match type_of(field) {
                    "array" => property("string", true, &text),
                    kind => property(kind, false, &text),
                });
            }
        }
        if RESUMABLE_TOOLS.contains(&self.name().as_str()) {
            let text = format!(
                "After this long, return `running` while the turn goes on; call again with its \
                 turn_id [default: {DEFAULT_WAIT_SECONDS}]"
            );
            properties.insert(WAIT_ARGUMENT.into(), property("integer", false, &text));
        }
        tool(
            self.name(),
            self.title.into(),
            about,
            self.reach,
            properties,
            &needed,
        )
    }

    fn call(&self, connection: &Connection, mut arguments: Object) -> Result<Object> {
        let chosen = self
            .description
            .and_then(|_| arguments.remove("action"))
            .unwrap_or_default();
        let chosen = chosen.as_str().unwrap_or_default();
        let verb = self
            .verbs
            .iter()
            .find(|verb| self.description.is_none() || verb.action() == chosen);
        let verb = verb.ok_or_else(|| {
            let known = suggestion(chosen, self.verbs.iter().map(OfferedVerb::action));
            usage(format!("`{}` has no action `{chosen}`", self.name()), known)
        })?;
        let (schema, called) = (
            verb.schema(),
            if chosen.is_empty() {
                self.name()
            } else {
                chosen.into()
            },
        );
        if let Some(missing) = required(&schema)
            .iter()
            .find(|name| !arguments.contains_key(*name))
        {
            return Err(usage(format!("`{called}` needs `{missing}`"), "Add it."));
        }
        for (name, value) in &arguments {
            let Some((_, field)) = self.fields(&schema).find(|(known, _)| *known == name) else {
                let known = suggestion(name, self.fields(&schema).map(|(known, _)| known));
                return Err(usage(format!("`{called}` has no argument `{name}`"), known));
            };
            match (type_of(field), value) {
                ("array", Value::Array(values)) if values.len() > MAX_VALUES => {
                    let message = format!("`{name}` has more than {MAX_VALUES} values");
                    return Err(Error::new(Code::LimitExceeded, message, "Split the call."));
                }
                ("array", Value::Array(_))
                | ("object", Value::Object(_))
                | ("string", Value::String(_))
                | ("string" | "integer", Value::Number(_)) => {}
                (kind, _) => {
                    return Err(usage(
                        format!("`{name}` has the wrong type"),
                        format!("Give a JSON {kind}."),
                    ));
                }
            }
        }
        (verb.send)(connection, arguments)
            .map_err(|cause| usage(cause.to_string(), "See the tool's schema."))
    }
}

fn description(schema: &Value) -> String {
    let text = schema["description"].as_str().unwrap_or_default();
    text.replace('\n', " ")
        .replace(" (repeatable)", "")
        .trim_end_matches('.')
        .into()
}

pub fn names() -> impl Iterator<Item = String> {
    OFFERS.iter().map(Offer::name)
}

pub fn tools() -> Vec<Tool> {
    OFFERS.iter().map(Offer::tool).collect()
}

/// None if no verb has this name.
pub fn call(connection: &Connection, name: &str, arguments: &Object) -> Option<Result<Object>> {
    let offer = OFFERS.iter().find(|offer| offer.name() == name)?;
    Some(offer.call(connection, arguments.clone()))
}
