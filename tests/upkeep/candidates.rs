//! Fuzzes the reader of what executors print. `PROPTEST_CASES` sets the number of cases.

use loopx_control::turns::read_output;
use loopx_kernel::safety;
use loopx_kernel::turn::Candidate;
use proptest::prelude::*;
use proptest::sample::{Index, select};

use super::*;

const PIECES: &[&str] = &[
    "{",
    "}",
    "[",
    "]",
    "\"",
    ":",
    ",",
    "\n",
    "\r\n",
    "```",
    "```json\n",
    "\u{feff}",
    "\u{1b}[2J",
    "\u{202e}",
    "\0",
    "é",
    "特",
    "\\ud800",
    "\\u001b",
    "1e999",
    "-0",
    "null",
    "\"result_kind\"",
    "'result_kind'",
    "/home/someone/key",
    "/ho\\u200bme/someone/key",
    "https://example.com/a?token=1",
    "password=hunter22",
    " ",
    "word",
];

fn words() -> impl Strategy<Value = String> {
    prop::collection::vec(select(PIECES), 0..8).prop_map(|pieces| pieces.concat())
}

fn candidate() -> impl Strategy<Value = Value> {
    let kind = select(
        &[
            "validated_progress",
            "validated_completion",
            "wait",
            "replan_required",
        ][..],
    );
    (kind, [words(), words(), words(), words()], any::<f64>(), 0..130_usize).prop_map(|(kind, texts, number, depth)| {
        let data = (0..depth).fold(json!(number), |inner, _| json!([inner]));
        json!({"result_kind": kind, "summary": texts[0], "evidence": texts[1], "next_action": texts[2],
               "successor_text": texts[3], "data": {"a": data}})
    })
}

/// What is accepted is public-safe, and reads back the same from inside a record.
fn check(output: &[u8]) {
    let Ok(Some(candidate)) = read_output(output) else {
        return;
    };
    assert!(!candidate.result_kind.is_host_only());
    assert_eq!(safety::find_in_value(&json!(candidate)), None);
    let texts = [
        &candidate.evidence,
        &candidate.next_action,
        &candidate.successor_text,
    ];
    for text in texts.into_iter().flatten().chain([&candidate.summary]) {
        assert!(
            safety::printable(text) == *text && text.chars().count() <= safety::MAX_PROSE,
            "{text:?}"
        );
    }
    let stored = serde_json::to_string(&[[[&candidate]]]).unwrap();
    assert_eq!(
        serde_json::from_str::<[[[Candidate; 1]; 1]; 1]>(&stored).unwrap(),
        [[[candidate]]]
    );
}

proptest! {
    #[test]
    fn any_bytes(bytes: Vec<u8>, pieces in prop::collection::vec(words(), 0..8)) {
        check(&bytes);
        check(pieces.concat().as_bytes());
    }

    #[test]
    fn a_damaged_candidate(candidate in candidate(), edits in prop::collection::vec((any::<Index>(), 0..4_usize, words()), 0..3)) {
        let mut output = candidate.to_string().into_bytes();
        for (at, length, new) in edits {
            let start = at.index(output.len());
            output.splice(start..output.len().min(start + length), new.into_bytes());
        }
        check(&output);
    }

    #[test]
    fn what_comes_before_a_result_does_not_change_it(noise: Vec<u8>, more in words(), summary in words(), pretty: bool) {
        let said = json!({"result_kind": "replan_required", "summary": summary, "data": {"list": [{"a": 1}]}});
        let said = if pretty { format!("{said:#}") } else { said.to_string() };
        let alone = read_output(said.as_bytes());
        prop_assert!(matches!(alone, Ok(Some(_))));
        prop_assert_eq!(read_output(&[&noise, more.as_bytes(), b"\n", said.as_bytes()].concat()), alone);
    }
}
