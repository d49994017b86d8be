//! The host's verbs as tools. Each is described, parsed and run by the command line's own definition.

use clap::{Arg, ArgAction, Command, FromArgMatches, Subcommand};
use loopx_control::Project;
use loopx_kernel::names::suggestion;
use loopx_kernel::{Code, Error, Object, Result, safety};
use rmcp::model::Tool;
use serde_json::{Value, json};

use super::{property, tool};
use crate::args::Format;
use crate::reply::Reply;
use crate::verbs::Verb;

/// Only what is listed here can be reached: no owner verb, and no flag that spells out a command.
struct Offer {
    /// Its words, joined by underscores, are the tool's name.
    verb: &'static [&'static str],
    /// The verb's subcommands, one of which the argument `action` chooses.
    actions: &'static [&'static str],
    /// Beside `goal_id` where the verb has it, separated by spaces.
    arguments: &'static str,
}

const OFFERS: &[Offer] = &[
    Offer {
        verb: &["status"],
        actions: &[],
        arguments: "",
    },
    Offer {
        verb: &["quota", "should-run"],
        actions: &[],
        arguments: "",
    },
    Offer {
        verb: &["handoff"],
        actions: &[],
        arguments: "",
    },
    Offer {
        verb: &["todo"],
        actions: &[
            "list",
            "add",
            "claim",
            "release",
            "defer",
            "monitor",
            "complete",
            "supersede",
        ],
        arguments: "todo_id text priority validation validator requires pack input lease until until_todo until_gate \
                    note handle terminal_marker poll_validator evidence successor",
    },
    Offer {
        verb: &["gate", "open"],
        actions: &[],
        arguments: "question todo_id",
    },
    Offer {
        verb: &["turn", "begin"],
        actions: &[],
        arguments: "todo_id turn_id lease",
    },
    Offer {
        verb: &["turn", "submit"],
        actions: &[],
        arguments: "turn_id result_kind summary evidence candidate",
    },
    Offer {
        verb: &["turn", "run"],
        actions: &[],
        arguments: "todo_id turn_id executor",
    },
    Offer {
        verb: &["turn", "resume"],
        actions: &[],
        arguments: "turn_id",
    },
    Offer {
        verb: &["inbox"],
        actions: &[
            "discover", "request", "revise", "cancel", "list", "read", "answer",
        ],
        arguments: "to purpose brief parent_request_id operation_id request_id revision decision conclusion limit",
    },
    Offer {
        verb: &["conversation", "run"],
        actions: &[],
        arguments: "conversation_id",
    },
];

/// On the command line its text may be `-`, which reads stdin. Here it is an object and nothing else.
const CANDIDATE: &str = "candidate";

fn root() -> Command {
    let mut root = Verb::augment_subcommands(Command::new("loopx")).no_binary_name(true);
    // Some verbs get their flags only now.
    root.build();
    root
}

fn name_of(flag: &Arg) -> String {
    flag.get_long().unwrap_or_default().replace('-', "_")
}

fn is_many(flag: &Arg) -> bool {
    matches!(flag.get_action(), ArgAction::Append)
}

fn is_written(flag: &Arg, value_name: &str) -> bool {
    flag.get_value_names()
        .is_some_and(|names| names == [value_name])
}

fn usage(message: String, hint: impl Into<String>) -> Error {
    Error::new(Code::Usage, safety::scrub(&message, 400), hint)
}

impl Offer {
    fn name(&self) -> String {
        self.verb.join("_").replace('-', "_")
    }

    fn command<'a>(&self, root: &'a Command, action: Option<&str>) -> Option<&'a Command> {
        self.verb
            .iter()
            .copied()
            .chain(action)
            .try_fold(root, |command, word| command.find_subcommand(word))
    }

    fn flags<'a>(&self, command: &'a Command) -> Vec<&'a Arg> {
        let offered = |name: &str| {
            name == "goal_id" || self.arguments.split_whitespace().any(|known| known == name)
        };
        command
            .get_arguments()
            .filter(|flag| flag.get_action().takes_values() && offered(&name_of(flag)))
            .collect()
    }

    fn required(&self, command: &Command) -> Vec<String> {
        self.flags(command)
            .into_iter()
            .filter(|flag| flag.is_required_set())
            .map(name_of)
            .collect()
    }

    fn tool(&self, root: &Command) -> Option<Tool> {
        let command = self.command(root, None)?;
        let (mut about, mut required) = (command.get_about()?.to_string(), self.required(command));
        let mut properties = Object::new();
        if !self.actions.is_empty() {
            properties.insert(
                "action".into(),
                json!({"type": "string", "enum": self.actions}),
            );
            required.push("action".into());
        }
        let actions: Vec<_> = self
            .actions
            .iter()
            .filter_map(|action| command.find_subcommand(action))
            .collect();
        for action in &actions {
            about += &format!(
                "; {}({})",
                action.get_name(),
                self.required(action).join(", ")
            );
        }
        for flag in actions
            .into_iter()
            .chain([command])
            .flat_map(|command| self.flags(command))
        {
            let help = flag.get_help().map(ToString::to_string).unwrap_or_default();
            let pairs = if is_written(flag, "KEY=VALUE") {
                ", as KEY=VALUE"
            } else {
                ""
            };
            properties
                .entry(name_of(flag))
                .or_insert(match name_of(flag).as_str() {
                    "goal_id" => property("string", false, ""),
                    CANDIDATE => property(
                        "object",
                        false,
                        "The whole result, in place of the other fields",
                    ),
                    _ if is_written(flag, "N") => property("integer", false, &help),
                    _ => property(
                        "string",
                        is_many(flag),
                        &help.replace(" (repeatable)", pairs),
                    ),
                });
        }
        Some(tool(self.name(), about, properties, &required))
    }

    fn argv(&self, root: &Command, arguments: &Object) -> Result<Vec<String>> {
        let chosen = arguments
            .get("action")
            .and_then(Value::as_str)
            .unwrap_or_default();
        let action = self
            .actions
            .iter()
            .copied()
            .find(|action| *action == chosen);
        if action.is_none() && !self.actions.is_empty() {
            return Err(usage(
                format!("`{}` has no action `{chosen}`", self.name()),
                suggestion(chosen, self.actions),
            ));
        }
        let command = self
            .command(root, action)
            .ok_or_else(|| Error::internal("a tool has no verb"))?;
        let called = action.map_or_else(|| self.name(), String::from);
        if let Some(missing) = self
            .required(command)
            .iter()
            .find(|name| !arguments.contains_key(*name))
        {
            return Err(usage(format!("`{called}` needs `{missing}`"), "Add it."));
        }
        let (flags, mut argv) = (self.flags(command), Vec::new());
        argv.extend(self.verb.iter().copied().chain(action).map(String::from));
        for (name, value) in arguments
            .iter()
            .filter(|(name, _)| action.is_none() || *name != "action")
        {
            let flag = flags
                .iter()
                .find(|flag| name_of(flag) == *name)
                .ok_or_else(|| {
                    let known = suggestion(name, flags.iter().map(|flag| name_of(flag)));
                    usage(format!("`{called}` has no argument `{name}`"), known)
                })?;
            let values = value
                .as_array()
                .filter(|_| is_many(flag))
                .map_or(std::slice::from_ref(value), Vec::as_slice);
            for value in values {
                let text = match (value, name == CANDIDATE) {
                    (Value::String(text), false) => text.clone(),
                    (Value::Number(_), false) | (Value::Object(_), true) => value.to_string(),
                    _ => {
                        return Err(usage(
                            format!("`{name}` has the wrong type"),
                            "See the tool's schema.",
                        ));
                    }
                };
                // Joined to its flag, a value cannot be taken for another flag.
                argv.push(format!("--{}={text}", flag.get_long().unwrap_or_default()));
            }
        }
        Ok(argv)
    }

    fn parse(&self, arguments: &Object) -> Result<Verb> {
        let root = root();
        let argv = self.argv(&root, arguments)?;
        root.try_get_matches_from(argv)
            .and_then(|matches| Verb::from_arg_matches(&matches))
            .map_err(|error| {
                let text = error.to_string();
                let cause = text
                    .trim_start_matches("error: ")
                    .split("\n\n")
                    .next()
                    .unwrap_or_default();
                usage(
                    cause.into(),
                    "A flag such as --todo-id is the argument todo_id.",
                )
            })
    }
}

pub fn names() -> impl Iterator<Item = String> {
    OFFERS.iter().map(Offer::name)
}

pub fn tools() -> Vec<Tool> {
    let root = root();
    OFFERS
        .iter()
        .filter_map(|offer| offer.tool(&root))
        .collect()
}

/// None if no verb has this name.
pub fn call(project: &mut Project, name: &str, arguments: &Object) -> Option<Result<Reply>> {
    let offer = OFFERS.iter().find(|offer| offer.name() == name)?;
    Some(
        offer
            .parse(arguments)
            .and_then(|verb| verb.run(project, Format::Json)),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A flag that is renamed on the command line would otherwise just vanish from its tool.
    #[test]
    fn every_offered_action_and_argument_is_on_the_command_line() {
        let root = root();
        for offer in OFFERS {
            let schema = offer.tool(&root).unwrap().input_schema;
            let goal_id = (offer.verb[0] != "conversation").then_some("goal_id");
            for name in offer.arguments.split_whitespace().chain(goal_id) {
                assert!(
                    schema["properties"].get(name).is_some(),
                    "{} has no {name}",
                    offer.name()
                );
            }
            assert!(
                offer
                    .actions
                    .iter()
                    .all(|action| offer.command(&root, Some(action)).is_some())
            );
        }
    }
}
