//! Compares what came of a call with its `expect`, and renews that on request.

use loopx_api::CallReport;
use loopx_kernel::{Code, Object};
use serde_json::{Value, json};

use super::calls::CallResult;
use crate::difference::{self, Match};

/// `--update` never records one of these as expected. They can be expected by hand.
const FAULTS: [Code; 8] = [
    Code::PackPanicked,
    Code::PackTrapped,
    Code::PackStackOverflow,
    Code::PackReplyInvalid,
    Code::PackFuelExhausted,
    Code::PackTimedOut,
    Code::PackMemoryExceeded,
    Code::Internal,
];

/// The report, and with `update` the `expect` to write, if it needs writing.
pub(super) fn check(
    written: Option<&Value>,
    result: CallResult,
    update: bool,
) -> (CallReport, Option<Value>) {
    let CallResult {
        fields,
        error,
        usage,
        is_deterministic,
        unanswered,
        already_drafted,
    } = result;
    let mut expected = json!({"verdict": "admitted"});
    for (field, value) in written.and_then(Value::as_object).into_iter().flatten() {
        expected[field] = value.clone();
    }
    let mut actual =
        json!({"verdict": error.as_ref().map_or("admitted".into(), |error| json!(error.code))});
    if let Some(error) = &error {
        let words = expected["error"]
            .as_str()
            .filter(|words| error.message.contains(words));
        actual["error"] = words.unwrap_or(&error.message).into();
    }
    fields
        .into_iter()
        .for_each(|(field, value)| actual[field] = value);

    let mut report = CallReport {
        fuel: usage.fuel,
        memory_bytes: usage.memory_bytes,
        unanswered,
        already_drafted,
        ..CallReport::default()
    };
    let differences = difference::between(&expected, &actual, Match::Named);
    let is_checked = written
        .and_then(Value::as_object)
        .is_some_and(|fields| !fields.is_empty());
    if is_deterministic && is_checked && differences.is_empty() {
        report.passed = true;
        return (report, None);
    }
    if is_deterministic
        && update
        && error
            .as_ref()
            .is_none_or(|error| !FAULTS.contains(&error.code))
    {
        let snapshot = if is_checked && expected["verdict"] == actual["verdict"] {
            renewed(written.unwrap_or(&expected), &actual)
        } else {
            actual
                .as_object_mut()
                .map(|fields| fields.shift_remove("card"));
            actual
        };
        (report.passed, report.updated, report.differences) = (true, true, differences);
        return (report, Some(snapshot));
    }
    let error = match error {
        _ if !is_deterministic => Some("two runs of this call gave different bytes".into()),
        Some(error) => Some(format!("{error}. {}", error.hint)),
        None => (!is_checked)
            .then(|| "the call has no `expect`. Write one, or run with --update.".into()),
    };
    (report.differences, report.error, report.log) = (differences, error, usage.log);
    (report, None)
}

/// The actual values of the fields that `expected` names.
fn renewed(expected: &Value, actual: &Value) -> Value {
    match (expected, actual) {
        (Value::Object(named), Value::Object(_)) => named
            .iter()
            .map(|(field, value)| (field.clone(), renewed(value, &actual[field])))
            .collect::<Object>()
            .into(),
        (Value::Array(_), Value::Array(items)) => items
            .iter()
            .enumerate()
            .map(|(index, item)| renewed(&expected[index], item))
            .collect(),
        _ => actual.clone(),
    }
}
