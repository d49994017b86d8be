//! Reads a manifest, and refuses one that the host could not serve safely.

use std::collections::BTreeSet;

use serde_json::Value;

use super::manifest::{Argument, ArgumentKind, Collection, Command, MANIFEST_SCHEMA, Manifest};
use super::needs::Needs;
use super::proposal::EffectKind;
use crate::names::{is_id, is_snake_case};
use crate::safety::{self, clip};
use crate::scope::Scope;
use crate::{Code, Error, Object, Result, schema};

/// The flags that the host adds to every pack command.
pub const HOST_FLAGS: [&str; 9] = [
    "format",
    "project",
    "registry",
    "agent-id",
    "as-owner",
    "goal-id",
    "ledger-path",
    "dry-run",
    "help",
];
/// The host's keys in a pack's registry entry.
const HOST_KEYS: [&str; 6] = [
    "enabled",
    "autonomy",
    "allowed_actions",
    "capability_requirements",
    "providers",
    "limits",
];
/// The prefix reserved for flags, settings and reply fields that later hosts may add.
pub const HOST_PREFIX: &str = "loopx_";
/// The prefix reserved in pack names and top-level row fields, for later hosts.
pub const HOST_NAME: &str = "loopx";
/// The largest manifest, as JSON.
pub const MAX_MANIFEST_BYTES: usize = 1 << 20;
/// The longest list of commands, collections, actions, arguments, schemas or indexes.
pub const MAX_ITEMS: usize = 128;

type Checked = std::result::Result<(), String>;

impl Manifest {
    /// Parses and checks a manifest. `pack` names the component in errors.
    pub fn parse(pack: &str, json: &str) -> Result<Self> {
        let invalid = |why: String| {
            let message = format!(
                "the manifest of `{pack}` is not usable: {}",
                clip(&why, 400)
            );
            Error::new(
                Code::PackInvalid,
                message,
                "The pack's author must mend the manifest and build it again.",
            )
        };
        if json.len() > MAX_MANIFEST_BYTES {
            return Err(invalid("it is larger than 1 MiB".into()));
        }
        let mut manifest: Self =
            serde_json::from_str(json).map_err(|cause| invalid(cause.to_string()))?;
        manifest.check().map_err(invalid)?;
        manifest.clean_descriptions();
        Ok(manifest)
    }

    fn check(&self) -> Checked {
        if self.schema_version != MANIFEST_SCHEMA {
            return Err(format!(
                "its schema is `{}`, and this loopx reads `{MANIFEST_SCHEMA}`",
                self.schema_version
            ));
        }
        check_names("pack", [&self.name], is_snake_case)?;
        if self.name.starts_with(HOST_NAME) {
            return Err(format!(
                "names that start with `{HOST_NAME}` are the host's; rename the pack"
            ));
        }
        check_names("version", [&self.version], |version| {
            is_id(&version.replace('+', "-"))
        })?;
        check_names(
            "command",
            self.commands.iter().map(|command| &command.name),
            |name| is_flag(name) && name != "help",
        )?;
        check_names(
            "collection",
            self.collections.iter().map(|collection| &collection.name),
            is_snake_case,
        )?;
        check_names(
            "action",
            self.actions.iter().map(|action| &action.name),
            is_snake_case,
        )?;
        self.settings
            .iter()
            .try_for_each(|settings| check_schema("settings", settings))?;
        let settings = self
            .settings
            .iter()
            .filter_map(|schema| schema.get("properties")?.as_object());
        let is_reserved =
            |key: &&String| HOST_KEYS.contains(&key.as_str()) || key.starts_with(HOST_PREFIX);
        if let Some(key) = settings
            .flat_map(|properties| properties.keys())
            .find(is_reserved)
        {
            return Err(format!(
                "the setting `{key}` clashes with one of the host's; rename it"
            ));
        }
        for command in &self.commands {
            command
                .check()
                .map_err(|why| format!("in command `{}`, {why}", command.name))?;
        }
        for collection in &self.collections {
            collection
                .check()
                .map_err(|why| format!("in collection `{}`, {why}", collection.name))?;
        }
        for action in &self.actions {
            if let Some(name) = action
                .collections
                .iter()
                .find(|name| self.collection(name).is_none())
            {
                return Err(format!(
                    "action `{}` names the undeclared collection `{name}`",
                    action.name
                ));
            }
            if action.effects.iter().any(|effect| effect.changes_rows())
                == action.collections.is_empty()
                || action.effects.contains(&EffectKind::CallProvider)
                    == action.operations.is_empty()
            {
                return Err(format!(
                    "action `{}` must pair `put_row` and `delete_row` with collections, and \
                     `call_provider` with operations",
                    action.name
                ));
            }
        }
        self.needs
            .check()
            .map_err(|why| format!("in `needs`, {why}"))
    }

    /// Strips control characters and truncates, as descriptions are shown to people and agents.
    fn clean_descriptions(&mut self) {
        let clean = |text: &mut String| *text = clip(text, 600);
        clean(&mut self.description);
        self.actions
            .iter_mut()
            .for_each(|action| clean(&mut action.description));
        let Needs { providers, paths } = &mut self.needs;
        providers
            .iter_mut()
            .for_each(|need| clean(&mut need.description));
        paths
            .iter_mut()
            .for_each(|need| clean(&mut need.description));
        for command in &mut self.commands {
            clean(&mut command.description);
            for argument in &mut command.arguments {
                clean(&mut argument.description);
                argument
                    .default
                    .iter_mut()
                    .for_each(|default| safety::clean_value(default, 600));
            }
        }
    }
}

impl Command {
    fn check(&self) -> Checked {
        check_names(
            "argument",
            self.arguments.iter().map(|argument| &argument.name),
            is_snake_case,
        )?;
        let flags: Vec<String> = self.arguments.iter().flat_map(Argument::flags).collect();
        check_names("flag", &flags, is_flag)?;
        let names = self
            .arguments
            .iter()
            .map(|argument| argument.name.replace('_', "-"));
        let is_reserved = |flag: &String| {
            HOST_FLAGS.contains(&flag.as_str()) || flag.replace('-', "_").starts_with(HOST_PREFIX)
        };
        if let Some(flag) = flags.iter().cloned().chain(names).find(is_reserved) {
            return Err(format!(
                "the flag --{flag} clashes with one of the host's; rename the argument"
            ));
        }
        self.arguments.iter().try_for_each(|argument| {
            argument
                .check()
                .map_err(|why| format!("argument `{}` {why}", argument.name))
        })
    }
}

impl Argument {
    fn check(&self) -> Checked {
        let has_choices = matches!(self.kind, ArgumentKind::Choice | ArgumentKind::Switch);
        if has_choices == self.choices.is_empty() {
            return Err("must list `choices` exactly when it is a choice or a switch".into());
        }
        if self.many && matches!(self.kind, ArgumentKind::Flag | ArgumentKind::Switch) {
            return Err("is a flag or a switch, and cannot repeat".into());
        }
        // A default would let the pack choose a file that the caller never named.
        if self.kind == ArgumentKind::File
            && self
                .default
                .as_ref()
                .is_some_and(|value| !value.is_null() && *value != Value::Array(vec![]))
        {
            return Err("is a file, and cannot have a default".into());
        }
        check_names("choice", &self.choices, is_id).map_err(|why| format!("has a fault: {why}"))
    }
}

impl Needs {
    fn check(&self) -> Checked {
        if self.providers.len().max(self.paths.len()) > MAX_ITEMS {
            return Err(format!("a list has more than {MAX_ITEMS} items"));
        }
        for need in &self.providers {
            check_names("provider", &need.name, is_id)?;
            if !(1..=MAX_ITEMS).contains(&need.operations.len()) {
                return Err("each provider must list its operations".into());
            }
        }
        self.paths
            .iter()
            .try_for_each(|need| Scope::check_glob(&need.glob).map_err(|error| error.message))
    }
}

impl Collection {
    fn check(&self) -> Checked {
        check_names("migrated schema", &self.migrates, is_id)?;
        if let Some(id) = self.migrates.iter().find(|id| self.schema(id).is_some()) {
            return Err(format!(
                "`{id}` is both migrated and declared; give the new shape a new id, and declare \
                 only that"
            ));
        }
        check_names("schema", self.schemas.iter().map(|row| &row.id), is_id)?;
        check_names(
            "index",
            self.indexes.iter().map(|index| &index.name),
            is_snake_case,
        )?;
        for row in &self.schemas {
            check_schema(&row.id, &row.schema)?;
            let mut fields = row.schema["properties"]
                .as_object()
                .into_iter()
                .flat_map(Object::keys);
            if let Some(field) = fields.find(|field| field.starts_with(HOST_NAME)) {
                return Err(format!(
                    "names that start with `{HOST_NAME}` are the host's; rename the field \
                     `{field}`"
                ));
            }
            check_names("key field", row.key.iter().map(|field| &field.name), is_id)?;
            check_pointers(&row.id, row.key.iter().map(|field| &field.pointer))?;
        }
        self.indexes
            .iter()
            .try_for_each(|index| check_pointers(&index.name, index.fields.iter()))
    }
}

fn is_flag(name: &str) -> bool {
    !name.contains('_') && is_snake_case(&name.replace('-', "_"))
}

fn check_names<'a>(
    what: &str,
    names: impl IntoIterator<Item = &'a String>,
    well_formed: impl Fn(&str) -> bool,
) -> Checked {
    let mut seen = BTreeSet::new();
    for name in names {
        if !well_formed(name) {
            return Err(format!(
                "`{}` is not a well-formed {what} name",
                clip(name, 60)
            ));
        }
        if !seen.insert(name) {
            return Err(format!("the {what} `{name}` is declared twice"));
        }
        if seen.len() > MAX_ITEMS {
            return Err(format!("there are more than {MAX_ITEMS} {what} names"));
        }
    }
    Ok(())
}

fn check_pointers<'a>(
    owner: &str,
    mut pointers: impl ExactSizeIterator<Item = &'a String>,
) -> Checked {
    if (1..=16).contains(&pointers.len()) && pointers.all(|pointer| pointer.starts_with('/')) {
        return Ok(());
    }
    Err(format!(
        "`{owner}` needs 1 to 16 JSON pointers, each starting with a slash"
    ))
}

fn check_schema(name: &str, value: &Value) -> Checked {
    schema::check_supported(value).map_err(|fault| {
        format!(
            "the schema of `{name}` fails at `{}`: {}",
            fault.pointer, fault.message
        )
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::registry::PackEntry;

    #[test]
    fn no_pack_or_row_field_starts_with_the_hosts_name() {
        let parse = |name: &str, field: &str| {
            let key = json!([{"name": "id", "pointer": "/id"}]);
            let schemas = json!([{"id": "v0", "schema": {"properties": {field: {}}}, "key": key}]);
            let manifest = json!({"schema_version": MANIFEST_SCHEMA, "name": name, "version": "1",
                "collections": [{"name": "c", "schemas": schemas}]});
            Manifest::parse(name, &manifest.to_string())
        };
        assert!(parse("my_loopx", "my_loopx").is_ok());
        for (name, field) in [("loopx", "id"), ("loopx_tools", "id"), ("p", "loopx_id")] {
            assert!(
                parse(name, field)
                    .unwrap_err()
                    .message
                    .contains("are the host's"),
                "{name} {field}"
            );
        }
    }

    #[test]
    fn a_pack_takes_no_name_that_the_host_has_or_may_add() {
        let fault = |setting: &str, argument: &str| {
            let commands =
                json!([{"name": "c", "arguments": [{"name": argument, "type": "text"}]}]);
            let manifest = json!({"schema_version": MANIFEST_SCHEMA, "name": "p", "version": "1",
                "settings": {"properties": {setting: {}}}, "commands": commands});
            Manifest::parse("p", &manifest.to_string())
                .err()
                .map(|error| error.message)
                .unwrap_or_default()
        };
        assert_eq!(fault("colour", "colour"), "");
        let entry = json!(PackEntry::default());
        for key in entry
            .as_object()
            .unwrap()
            .keys()
            .map(String::as_str)
            .chain(["loopx_later"])
        {
            assert!(fault(key, "colour").contains("clashes"), "{key}");
        }
        for argument in ["goal_id", "loopx_later"] {
            assert!(fault("colour", argument).contains("clashes"), "{argument}");
        }
    }
}
