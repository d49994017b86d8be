//! A recorded command's arguments, as another component's manifest would take them.

use loopx_control::packs::invocation::Question;
use loopx_kernel::names::not_found;
use loopx_kernel::pack::arguments;
use loopx_kernel::pack::context::FileFacts;
use loopx_kernel::pack::manifest::{Argument, ArgumentKind, Command, Manifest};
use loopx_kernel::{Code, Error, Object, Result};
use serde::Deserialize;
use serde_json::Value;

/// The length of `redacted:` and its digest.
const REDACTION_CHARS: usize = 25;

/// `old` is the manifest of the component that made the call, if that is still here.
pub(super) fn question_for(
    new: &Manifest,
    old: Option<&Manifest>,
    recorded: &Question,
) -> Result<Question> {
    let Question::Command { name, arguments } = recorded else {
        return Ok(recorded.clone());
    };
    let names = new.commands.iter().map(|command| &command.name);
    let mut command = new
        .command(name)
        .ok_or_else(|| not_found("command", name, names))?
        .clone();
    let old = old.and_then(|old| old.command(name));
    let (mut given, mut files) = (Object::new(), Vec::new());
    for (key, value) in serde_json::from_str::<Object>(arguments).map_err(Error::internal)? {
        let was = declared(old, &key);
        // A flag or a list is recorded even where the caller left it out.
        let is_blank = value == false || value.as_array().is_some_and(Vec::is_empty);
        let now = command
            .arguments
            .iter_mut()
            .find(|argument| argument.name == key);
        if is_blank && (now.is_none() || was.is_none_or(|was| was.default.is_none())) {
            continue;
        }
        let value = match now {
            Some(now) => as_given(value, was, now, &mut files)?,
            None => value,
        };
        given.insert(key, value);
    }
    // Only the recorded files are given, and `as_given` names each by its place in `files`.
    let mut open = |place: &str| {
        let file = place.parse().ok().and_then(|place: usize| files.get(place));
        file.cloned()
            .ok_or_else(|| Error::internal("a file argument has a default"))
    };
    let arguments = Value::Object(arguments::prepare(&command, &given, &mut open)?).to_string();
    Ok(Question::Command {
        name: name.clone(),
        arguments,
    })
}

fn declared<'a>(command: Option<&'a Command>, name: &str) -> Option<&'a Argument> {
    command?
        .arguments
        .iter()
        .find(|argument| argument.name == name)
}

/// Rebuilds the caller's value from the record, which has only a file's name and a private ref's
/// digest.
fn as_given(
    value: Value,
    was: Option<&Argument>,
    now: &mut Argument,
    files: &mut Vec<FileFacts>,
) -> Result<Value> {
    if let Value::Array(items) = value {
        let items = items
            .into_iter()
            .map(|item| as_given(item, was, now, files));
        let mut items = items.collect::<Result<Vec<_>>>()?;
        return Ok(if items.len() == 1 {
            items.swap_remove(0)
        } else {
            items.into()
        });
    }
    let was_redacted = was.is_some_and(|was| was.kind == ArgumentKind::Ref)
        && value
            .as_str()
            .is_some_and(|text| text.starts_with("redacted:"));
    let name = &now.name;
    match (FileFacts::deserialize(&value), now.kind) {
        (Ok(file), ArgumentKind::File) => {
            files.push(file);
            Ok((files.len() - 1).into())
        }
        (Ok(file), _) => Ok(file.name.into()),
        (Err(_), ArgumentKind::File) => Err(Error::invalid(
            format!("`{name}` is now a file, and the call gave none"),
            "See --help.",
        )),
        (Err(_), ArgumentKind::Ref) if was_redacted => {
            // Raise the limit, or the redacted value would be redacted again.
            now.max_length = now.max_length.map(|most| most.max(REDACTION_CHARS));
            Ok(value)
        }
        (Err(_), _) if was_redacted => {
            let message = format!(
                "`{name}` is no longer a ref, and the call gave one that had to be redacted"
            );
            Err(Error::new(Code::NotPublicSafe, message, "See --help."))
        }
        (Err(_), _) => Ok(value),
    }
}
