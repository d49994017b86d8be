//! Fills an operator's templates. A value is always one whole argument, path segment or query
//! value.

use loopx_kernel::Object;
use loopx_kernel::policy::Call;
use loopx_kernel::provider::{Operation, OperationEntry, check_params, placeholder};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;

use crate::Provider;
use crate::fault::{CallResult, Fault};

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'.')
    .remove(b'_')
    .remove(b'~');

/// The template that a call uses, and its checked parameters. A restart uses those of its job.
pub(crate) fn of<'a>(
    provider: &Provider<'a>,
    call: &'a Call,
) -> CallResult<(&'a OperationEntry, &'a Object)> {
    let (operation, params) = match &call.job {
        Some(job) if call.operation == Operation::Restart => (job.template, &job.params),
        _ => (call.operation, &call.params),
    };
    let template = provider.entry.operations.get(&operation);
    let template = template
        .ok_or_else(|| Fault::refused(format!("its entry has no template for `{operation}`")))?;
    check_params(&template.params, params).map_err(Fault::refused)?;
    Ok((template, params))
}

pub(crate) fn fill_command(template: &[String], params: &Object) -> CallResult<Vec<String>> {
    template
        .iter()
        .map(|argument| {
            placeholder(argument).map_or(Ok(argument.clone()), |name| text_of(params, name))
        })
        .collect()
}

pub(crate) fn fill_url(template: &str, params: &Object) -> CallResult<String> {
    let mut url = String::new();
    for piece in template.split_inclusive(['/', '?', '&', '=']) {
        let part = piece.trim_end_matches(['/', '?', '&', '=']);
        let Some(name) = placeholder(part) else {
            url.push_str(piece);
            continue;
        };
        let value = text_of(params, name)?;
        // Servers normalise these segments even when encoded, which would change the path.
        if !url.contains('?')
            && value
                .split(['/', '\\'])
                .any(|step| matches!(step, "" | "." | ".."))
        {
            return Err(Fault::refused(format!(
                "parameter `{name}` is not a usable path segment"
            )));
        }
        url.push_str(&piece.replacen(part, &encode(&value), 1));
    }
    Ok(url)
}

pub(crate) fn encode(text: &str) -> String {
    utf8_percent_encode(text, RESERVED).to_string()
}

fn text_of(params: &Object, name: &str) -> CallResult<String> {
    match params.get(name) {
        Some(Value::String(text)) => Ok(text.clone()),
        Some(other) => Ok(other.to_string()),
        None => Err(Fault::refused(format!("parameter `{name}` is missing"))),
    }
}
