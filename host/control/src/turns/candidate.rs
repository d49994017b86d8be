//! Finds the typed result in what an executor printed.

use loopx_kernel::safety::scrub;
use loopx_kernel::turn::Candidate;
use loopx_kernel::{Error, Result};
use serde_json::Value;

pub const MAX_CANDIDATE_BYTES: usize = 64 << 10;
/// How many lines from the end a result is looked for.
const MAX_LINES: usize = 400;

/// The JSON object that the output ends with, or else its last line that is one with `field`.
/// Output with neither is plain, unless it looks like a failed attempt at one.
pub(crate) fn object_in(stdout: &[u8], field: &str) -> Result<Option<Value>, String> {
    let tail =
        String::from_utf8_lossy(&stdout[stdout.len().saturating_sub(2 * MAX_CANDIDATE_BYTES)..]);
    // Models like to fence their JSON.
    let text = tail
        .trim_start_matches('\u{feff}')
        .trim_end()
        .trim_end_matches("```")
        .trim_end();
    let starts = text
        .rmatch_indices('\n')
        .map(|(at, _)| at + 1)
        .chain([0])
        .take(MAX_LINES);
    let openings: Vec<&str> = starts
        .map(|start| text[start..].trim_start())
        .filter(|rest| rest.starts_with('{'))
        .collect();
    let parse = |json: &str| serde_json::from_str::<Value>(json).ok();
    let names_field =
        |text: &str| text.contains(&format!("\"{field}\"")) || text.contains(&format!("'{field}'"));
    let (before_closing, closing) = openings
        .iter()
        .find_map(|rest| Some((&text[..text.len() - rest.len()], parse(rest)?)))
        .unzip();
    let on_one_line = openings.iter().filter_map(|rest| {
        let (line, after) = rest.split_once('\n')?;
        // An earlier result does not stand in for a later one that was cut off.
        parse(line).filter(|_| !names_field(after))
    });
    if let Some(found) = closing
        .into_iter()
        .chain(on_one_line)
        .find(|object| object.get(field).is_some())
    {
        return Ok(Some(found));
    }
    let last = text.lines().next_back().unwrap_or_default().trim_start();
    if let Some(before) = before_closing {
        let is_attempt = |line: &str| names_field(line) && parse(line).is_none();
        match before.lines().any(is_attempt) {
            true => Err("the result is not on a line of its own, and other JSON follows it".into()),
            false => Ok(None),
        }
    } else if text.contains('\0') || last.contains(char::REPLACEMENT_CHARACTER) {
        Err("the output is not text".into())
    } else if names_field(text) || (last.starts_with('{') && !last.starts_with("{'")) {
        Err("the output ends in something that is not one whole JSON object".into())
    } else if last.ends_with('}') && names_field(&String::from_utf8_lossy(stdout)) {
        Err(too_large())
    } else {
        Ok(None)
    }
}

fn too_large() -> String {
    format!("it is larger than {} KiB", MAX_CANDIDATE_BYTES >> 10)
}

pub(super) fn parse_candidate(value: Value) -> Result<Candidate, String> {
    if value.to_string().len() > MAX_CANDIDATE_BYTES {
        return Err(too_large());
    }
    serde_json::from_value::<Candidate>(value)
        .map_err(|cause| cause.to_string())?
        .sanitised()
}

/// None for a plain command's output; an error for garbage.
pub fn read_output(stdout: &[u8]) -> Result<Option<Candidate>, String> {
    object_in(stdout, "result_kind")?
        .map(parse_candidate)
        .transpose()
}

/// The candidate of `turn submit`, which cannot be left out.
pub fn read_submission(json: &[u8]) -> Result<Candidate> {
    read_output(json)
        .map_err(|why| unusable(&why))?
        .ok_or_else(|| unusable("it has no `result_kind`"))
}

pub(super) fn unusable(why: &str) -> Error {
    let hint = "`loopx schema turn_candidate_v0` describes it. The turn is still open.";
    Error::invalid(
        format!("the candidate is not usable: {}", scrub(why, 300)),
        hint,
    )
}

#[cfg(test)]
mod tests {
    use loopx_kernel::turn::ResultKind;

    use super::*;

    #[test]
    fn finds_the_result_wherever_a_model_puts_it() {
        for output in [
            "{\"result_kind\":\"replan_required\"}",
            "working...\r\n{\"result_kind\":\"replan_required\"}\r\n\r\n",
            "Done.\n```json\n{\n  \"result_kind\": \"replan_required\",\n  \"data\":\n  {\"a\": 1}\n}\n```\n",
            "{\"result_kind\":\"wait\"}\n{\"result_kind\":\"replan_required\"}\nThat is all.",
        ] {
            assert_eq!(
                read_output(output.as_bytes()).unwrap().unwrap().result_kind,
                ResultKind::ReplanRequired,
                "{output}"
            );
        }
    }

    #[test]
    fn ordinary_output_is_no_result() {
        let listing = "{\"turn\": {\"result_kind\": \"wait\"}}\n".repeat(2);
        for output in [
            &listing,
            "",
            "ok\n",
            "{'loss': 0.1}\n",
            "{\"loss\": 0.1}\n",
            "{\"help\": \"print \\\"result_kind\\\"\"}",
        ] {
            assert_eq!(read_output(output.as_bytes()), Ok(None), "{output}");
        }
    }

    #[test]
    fn garbage_is_refused() {
        let huge = format!(
            "{{\"result_kind\": \"repair_required\", \"summary\": \"{}\"}}",
            "x".repeat(200_000)
        );
        let outputs: [&[u8]; 11] = [
            b"{\n \"result_kind\": \"user_action_required\"\n}\n{\"tokens\": 12}\n",
            b"Result: {\"result_kind\": \"wait\"}\n{\"tokens\": 12}\n",
            huge.as_bytes(),
            b"{\"result_kind\": \"validated_completion\"}\n{\"result_kind\": \"repair_re",
            b"{not json",
            b"{\"result_kind\": \"validated_completion\"",
            b"{'result_kind': 'wait'}",
            b"{\"result_kind\": \"triumph\"}",
            b"{\"result_kind\": \"writeback_failed\"}",
            b"{\"result_kind\": \"wait\", \"validation_status\": \"validated\"}",
            b"\xff\xfe\x00\x01",
        ];
        for output in outputs {
            assert!(read_output(output).is_err(), "{output:?}");
        }
    }
}
