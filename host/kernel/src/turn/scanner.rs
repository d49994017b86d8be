//! Finds the JSON result in a command's stdout, as it streams by.

use serde_json::{Deserializer, Value};

/// An object that is larger than this may not be read.
const WINDOW_BYTES: usize = 1 << 20;

/// Looks for the last object that starts a line and has a given field.
pub struct ResultScanner {
    field: &'static str,
    /// The field in double and in single quotes.
    quoted: [String; 2],
    unread: Vec<u8>,
    /// Whether `unread` starts inside a line that was too long to keep.
    mid_line: bool,
    /// The last result, or the error of a later attempt at one.
    found: Option<Result<Value, String>>,
    /// Whether the output has NUL bytes, as UTF-16 does. A result in it would be missed.
    has_nul: bool,
    /// What is wrong with the last line that was not blank, if the output has no result.
    bad_ending: Option<&'static str>,
}

impl ResultScanner {
    /// A scanner for objects that have the key `field`.
    pub fn new(field: &'static str) -> Self {
        let quoted = [format!("\"{field}\""), format!("'{field}'")];
        Self {
            field,
            quoted,
            unread: Vec::new(),
            mid_line: false,
            found: None,
            has_nul: false,
            bad_ending: None,
        }
    }

    /// Scans output that is already in memory, in one call.
    pub fn scan(field: &'static str, output: &[u8]) -> Result<Option<Value>, String> {
        Self {
            unread: output.into(),
            ..Self::new(field)
        }
        .finish()
    }

    /// Adds the next chunk of output.
    pub fn feed(&mut self, chunk: &[u8]) {
        self.unread.extend_from_slice(chunk);
        if self.unread.len() > 2 * WINDOW_BYTES {
            self.read_leaving(WINDOW_BYTES);
        }
    }

    /// The last result: `None` if there is none, an error if the output has a malformed one.
    pub fn finish(mut self) -> Result<Option<Value>, String> {
        self.read_leaving(0);
        self.found
            .or(self.bad_ending.map(|why| Err(why.into())))
            .transpose()
    }

    /// Reads whole lines and objects until at most `lookahead` bytes are left.
    fn read_leaving(&mut self, lookahead: usize) {
        let mut unread = std::mem::take(&mut self.unread);
        let mut rest = unread
            .strip_prefix("\u{feff}".as_bytes())
            .unwrap_or(&unread);
        while rest.len() > lookahead {
            let length = self
                .read_object(rest)
                .unwrap_or_else(|| self.read_line(rest, lookahead > 0));
            rest = &rest[length..];
        }
        let read = unread.len() - rest.len();
        unread.drain(..read);
        self.unread = unread;
    }

    /// The length of the JSON object that `text` starts with, if it does.
    fn read_object(&mut self, text: &[u8]) -> Option<usize> {
        let first = text.iter().find(|byte| !matches!(byte, b' ' | b'\t'));
        if self.mid_line || first != Some(&b'{') {
            return None;
        }
        let mut values = Deserializer::from_slice(text).into_iter::<Value>();
        let object = values.next()?.ok()?;
        self.bad_ending = None;
        let result = if object.get(self.field).is_some() {
            Some(object)
        } else {
            self.wrapped_in(&object)
        };
        if let Some(result) = result {
            self.found = Some(Ok(result));
        }
        Some(values.byte_offset())
    }

    /// Finds a result inside a JSON string, where an agent's JSON mode puts the model's text.
    fn wrapped_in(&self, value: &Value) -> Option<Value> {
        match value {
            Value::String(text) if text.contains(&self.quoted[0]) => {
                Self::scan(self.field, text.as_bytes()).ok()?
            }
            Value::Array(items) => items.iter().rev().find_map(|item| self.wrapped_in(item)),
            Value::Object(fields) => fields.values().rev().find_map(|item| self.wrapped_in(item)),
            _ => None,
        }
    }

    /// Consumes one line and returns its length. The tail of an unterminated line is left unread,
    /// as the field's name may span two chunks.
    fn read_line(&mut self, text: &[u8], more_follows: bool) -> usize {
        let end = text.iter().position(|byte| matches!(byte, b'\n' | b'\r'));
        let line = String::from_utf8_lossy(&text[..end.unwrap_or(text.len())]);
        let line = line.trim();
        if self.quoted.iter().any(|name| line.contains(name)) {
            let field = self.field;
            let why = format!(
                "a line names `{field}`, and is not one whole JSON object of a usable size"
            );
            self.found = Some(Err(why));
        }
        self.has_nul |= line.contains('\0');
        if !line.is_empty() && line != "```" {
            self.bad_ending = if self.has_nul || line.contains(char::REPLACEMENT_CHARACTER) {
                Some("the output is not text")
            } else if !self.mid_line && line.starts_with('{') && !line.starts_with("{'") {
                Some("the output ends in something that is not one whole JSON object")
            } else {
                None
            };
        }
        self.mid_line = end.is_none() && more_follows;
        let overlap = if self.mid_line {
            self.quoted[0].len()
        } else {
            0
        };
        end.map_or(text.len() - overlap, |end| end + 1)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    const QUESTION: &str = r#"{"result_kind": "user_action_required"}"#;

    fn streamed(output: &[u8]) -> Result<Option<Value>, String> {
        let mut scanner = ResultScanner::new("result_kind");
        output.chunks(65_521).for_each(|chunk| scanner.feed(chunk));
        assert!(scanner.unread.len() <= 2 * WINDOW_BYTES);
        scanner.finish()
    }

    #[test]
    fn finds_the_result_wherever_a_model_puts_it() {
        let (log, bar) = ("a line of the log\n".repeat(300_000), "=".repeat(5 << 20));
        for output in [
            QUESTION.into(),
            format!("\u{feff}{QUESTION}"),
            format!("working...\r\n  {QUESTION}\r\n\r\n"),
            format!("50%\r{QUESTION}"),
            "Done.\n```json\n{\n  \"result_kind\":\n \"user_action_required\"\n}\n```\nBye\n"
                .into(),
            format!("{{\"result_kind\":\"wait\"}}\n{QUESTION}\n{{\"tokens\": 12}}\nThat is all."),
            format!("{{ a brace\nprint 'result_kind'\n{QUESTION}"),
            format!("{log}{QUESTION}\n{log}"),
            format!("{bar}\n{QUESTION}\n{bar}"),
            json!({"type": "result", "result": format!("I must ask.\n{QUESTION}")}).to_string(),
        ] {
            let expected = json!({"result_kind": "user_action_required"});
            assert_eq!(
                streamed(output.as_bytes()),
                Ok(Some(expected)),
                "{output:.80}"
            );
        }
    }

    #[test]
    fn ordinary_output_is_no_result() {
        let listing = "{\"turn\": {\"result_kind\": \"wait\"}}\n".repeat(2);
        let input = json!({"instructions": format!("End with {QUESTION}.")}).to_string();
        for output in [
            &listing,
            &input,
            "",
            "ok\n",
            "{'loss': 0.1}\n",
            "{\"loss\": 0.1}\n",
        ] {
            assert_eq!(streamed(output.as_bytes()), Ok(None), "{output}");
        }
    }

    #[test]
    fn a_failed_attempt_is_an_error_however_much_follows() {
        let (log, huge) = ("a line of the log\n".repeat(300_000), "x".repeat(5 << 20));
        for output in [
            format!("Result: {QUESTION}\n{{\"tokens\": 12}}\n{log}"),
            format!("{{\"summary\": \"{huge}\", \"result_kind\": \"wait\"}}\n{log}"),
            format!("{QUESTION}\n{{\"result_kind\": \"repair_re"),
            "{not json".into(),
            "{'result_kind': 'wait'}".into(),
            "\0\u{1}".into(),
        ] {
            assert!(streamed(output.as_bytes()).is_err(), "{output:.80}");
        }
    }
}
