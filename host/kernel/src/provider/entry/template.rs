//! Checks command and URL templates. A parameter may only fill a whole argument, path segment or
//! query value.

use std::collections::BTreeMap;

use super::check::{Checked, named, require};
use super::ray::check_ray_keys;
use super::{OperationEntry, ProviderKind as Kind};
use crate::Object;
use crate::names::{name_of, suggestion};
use crate::provider::{Operation, Param, ParamKind, check_params, placeholder};
use crate::schema::Violation;

const SHELLS: [&str; 5] = ["sh", "bash", "dash", "ksh", "zsh"];

pub(super) fn check_operation(kind: Kind, operation: Operation, entry: &OperationEntry) -> Checked {
    let at = format!("/operations/{operation}");
    let is_template = matches!(operation, Operation::Launch | Operation::Sync);
    let (declarable, hint) = match kind {
        Kind::Exec => (
            !matches!(operation, Operation::Stop | Operation::Restart),
            "Declare `launch` or `sync`; stop and restart come with them.",
        ),
        Kind::Http => (
            !operation.is_write(),
            "It only reads: declare `poll` or `fetch`.",
        ),
        _ => (
            is_template,
            "Declare `launch` or `sync`; poll, fetch, stop and restart come with them.",
        ),
    };
    require(
        declarable,
        &at,
        format!(
            "a provider of kind `{}` cannot declare `{operation}`",
            name_of(&kind)
        ),
        hint,
    )?;
    check_ray_keys(&at, kind, entry)?;
    for (name, param) in &entry.params {
        check_param(&named(&format!("{at}/params"), name)?, name, param)?;
    }

    let mut names: Vec<&str> = entry.params.keys().map(String::as_str).collect();
    let (at_url, at_command) = (format!("{at}/url"), format!("{at}/command"));
    if kind == Kind::Http {
        require(
            entry.command.is_empty(),
            &at_command,
            "an `http` provider runs no command",
            "Use `url`.",
        )?;
        let url = entry
            .url
            .as_ref()
            .ok_or_else(|| Violation::new(&at, format!("`{operation}` needs `url`"), "Add it."))?;
        check_url(&at_url, url, ["https", "http"], &names)?;
        return check_used(&at, entry, "url", |name| {
            url.contains(&format!("{{{name}}}"))
        });
    }
    require(
        entry.url.is_none(),
        &at_url,
        "only an `http` provider's operation has a `url`",
        "Use `command`.",
    )?;
    if kind == Kind::Exec {
        // Its program is told every parameter, whether or not a command uses it.
        return check_command(&at_command, &entry.command, &names);
    }
    let hint = "Give it as a list, such as `[python3, train.py, --out, \"{workspace}\"]`.";
    require(
        !entry.command.is_empty(),
        &at,
        format!("`{operation}` needs `command`"),
        hint,
    )?;
    names.push(OperationEntry::WORKSPACE);
    check_command(&at_command, &entry.command, &names)?;
    check_used(&at, entry, "command", |name| {
        entry
            .command
            .iter()
            .any(|argument| placeholder(argument) == Some(name))
    })
}

/// Refuses an unused parameter: calls would have different receipts but the same effect.
fn check_used(
    at: &str,
    entry: &OperationEntry,
    template: &str,
    is_used: impl Fn(&str) -> bool,
) -> Checked {
    entry.params.keys().try_for_each(|name| {
        let hint = format!("Put `{{{name}}}` in `{template}`, or remove the parameter.");
        require(
            is_used(name),
            &format!("{at}/params/{name}"),
            format!("parameter `{name}` has no effect"),
            hint,
        )
    })
}

fn check_param(at: &str, name: &str, param: &Param) -> Checked {
    require(
        name != OperationEntry::WORKSPACE,
        at,
        "loopx fills `{workspace}` itself",
        "Rename the parameter.",
    )?;
    let bounds: Vec<f64> = param.min.into_iter().chain(param.max).collect();
    let numeric = matches!(param.kind, ParamKind::Integer | ParamKind::Number);
    require(
        numeric || bounds.is_empty(),
        at,
        "only a number has `min` and `max`",
        "List its `values` instead.",
    )?;
    let ordered = bounds.is_sorted() && bounds.iter().all(|bound| bound.is_finite());
    require(
        ordered,
        at,
        format!("the bounds of `{name}` are not a range"),
        "Give finite numbers, with `min` at most `max`.",
    )?;
    let unlisted = Param {
        kind: param.kind,
        min: param.min,
        max: param.max,
        values: Vec::new(),
    };
    let declared = BTreeMap::from([(name.to_owned(), unlisted)]);
    param
        .values
        .iter()
        .enumerate()
        .try_for_each(|(index, value)| {
            let needs_quotes =
                matches!(param.kind, ParamKind::Token | ParamKind::Text) && !value.is_string();
            let hint = if needs_quotes {
                "Put the value in quotes."
            } else {
                "Correct or remove this value."
            };
            check_params(
                &declared,
                &Object::from_iter([(name.to_owned(), value.clone())]),
            )
            .map_err(|message| Violation::new(format!("{at}/values/{index}"), message, hint))
        })
}

fn check_command(at: &str, command: &[String], names: &[&str]) -> Checked {
    let script = script_position(command);
    for (index, argument) in command.iter().enumerate() {
        let at = format!("{at}/{index}");
        let usable = !argument.contains('\0') && (index > 0 || !argument.is_empty());
        require(
            usable,
            &at,
            "the argument is empty or holds a NUL",
            "Correct it.",
        )?;
        if let Some(name) = placeholder(argument) {
            check_known(&at, name, names)?;
            let hint =
                "Name the program or script here, and pass the parameter to it as an argument.";
            let is_code = index == 0 || Some(index) == script;
            require(
                !is_code,
                &at,
                format!("`{argument}` would let a pack choose what runs"),
                hint,
            )?;
        } else if let Some(name) = names.iter().find(|name| mentions(argument, name)) {
            let hint =
                format!("Make it an argument of its own, as in `[--{name}, \"{{{name}}}\"]`.");
            return Err(Violation::new(
                at,
                format!("`{{{name}}}` is only part of an argument"),
                hint,
            ));
        }
    }
    Ok(())
}

/// The index of the script (inline or a file name) passed to the command's first shell.
fn script_position(command: &[String]) -> Option<usize> {
    let is_shell = |argument: &String| {
        argument
            .rsplit('/')
            .next()
            .is_some_and(|name| SHELLS.contains(&name))
    };
    let shell = command.iter().position(is_shell)?;
    // After the first argument, `bash` may be an option's value, so require `-c` too.
    let mut is_program = shell == 0;
    let mut arguments = command.iter().enumerate().skip(shell + 1);
    while let Some((index, argument)) = arguments.next() {
        if !argument.starts_with(['-', '+']) {
            return is_program.then_some(index);
        }
        if !argument.starts_with("--") {
            is_program |= argument.contains('c');
            // As in `-euo pipefail`.
            if argument.contains(['o', 'O']) {
                arguments.next();
            }
        }
    }
    None
}

/// Whether `argument` contains `{name}`. The shell variable `${name}` does not count.
fn mentions(argument: &str, name: &str) -> bool {
    argument.replace("${", "").contains(&format!("{{{name}}}"))
}

fn check_known(at: &str, name: &str, names: &[&str]) -> Checked {
    require(
        names.contains(&name),
        at,
        format!("`{{{name}}}` names no parameter"),
        suggestion(name, names),
    )
}

/// Returns what follows the server's address. No message repeats the URL, which may hold a secret.
pub(super) fn check_url<'a>(
    at: &str,
    url: &'a str,
    schemes: [&str; 2],
    names: &[&str],
) -> Result<&'a str, Violation> {
    let [secure, plain] = schemes;
    let form = format!(
        "Write it as {secure}://host or {plain}://host:port, and percent-encode other characters."
    );
    let (scheme, rest) = url.split_once("://").unwrap_or_default();
    let (server, rest) = rest.split_at(rest.find(['/', '?']).unwrap_or(rest.len()));
    let (path, query) = rest.split_once('?').unwrap_or((rest, ""));
    let pairs: Vec<(&str, &str)> = query
        .split('&')
        .map(|pair| pair.split_once('=').unwrap_or((pair, "")))
        .collect();

    let has_secret = server.contains('@')
        || pairs
            .iter()
            .any(|(key, value)| names_secret(key) && placeholder(value).is_none());
    let hint = "Remove it, as the registry is committed, and name the secret under `credential`.";
    require(!has_secret, at, "the URL holds a credential", hint)?;
    let whole = "A parameter fills one whole path segment or query value.";
    require(
        !server.contains('{'),
        at,
        "a pack cannot choose the server",
        whole,
    )?;
    let well_formed = url
        .chars()
        .all(|c| c.is_ascii_graphic() && !"\"#<>\\^`|".contains(c));
    require(
        well_formed && schemes.contains(&scheme) && is_server(server),
        at,
        "the URL is malformed",
        form,
    )?;

    let has_brace = |text: &str| text.contains(['{', '}']);
    require(
        !pairs.iter().any(|(key, _)| has_brace(key)),
        at,
        "a pack cannot choose a query's key",
        whole,
    )?;
    for part in path.split('/').chain(pairs.iter().map(|(_, value)| *value)) {
        match placeholder(part) {
            Some(name) => check_known(at, name, names)?,
            None => require(
                !has_brace(part),
                at,
                "a placeholder is only part of a path segment or query value",
                whole,
            )?,
        }
    }
    Ok(rest)
}

pub(super) fn names_secret(key: &str) -> bool {
    let key = key.to_lowercase().replace(['-', '_'], "");
    matches!(key.as_str(), "sig" | "auth")
        || [
            "token",
            "secret",
            "password",
            "apikey",
            "accesskey",
            "signature",
        ]
        .iter()
        .any(|word| key.ends_with(word))
}

fn is_server(server: &str) -> bool {
    let (host, port) = match server.rsplit_once(':') {
        Some((host, port)) if !server.ends_with(']') => (host, Some(port)),
        _ => (server, None),
    };
    let is_host = match host
        .strip_prefix('[')
        .and_then(|host| host.strip_suffix(']'))
    {
        Some(address) => address.parse::<core::net::Ipv6Addr>().is_ok(),
        None => {
            !host.is_empty()
                && host
                    .chars()
                    .all(|c| c.is_ascii_alphanumeric() || "-._".contains(c))
        }
    };
    is_host && port.is_none_or(|port| port.parse::<u16>().is_ok_and(|port| port > 0))
}
