//! Fuzzes the reader of what executors print. `PROPTEST_CASES` sets the number of cases.

use loopx_kernel::turn::Candidate;
use loopx_kernel::{nesting, safety};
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

/// A candidate whose `data.a` is a number inside `depth` lists.
fn candidate(depth: impl Strategy<Value = usize>) -> impl Strategy<Value = Value> {
    let kinds = &[
        "validated_progress",
        "validated_completion",
        "wait",
        "replan_required",
    ];
    let texts = [words(), words(), words(), words()];
    (select(kinds), texts, any::<f64>(), depth).prop_map(|(kind, texts, number, depth)| {
        let data = (0..depth).fold(json!(number), |inner, _| json!([inner]));
        json!({"result_kind": kind, "summary": texts[0], "evidence": texts[1],
               "next_action": texts[2], "successor_text": texts[3], "data": {"a": data}})
    })
}

/// An accepted candidate must be public-safe, and read back the same from inside a record.
fn assert_storable(candidate: Candidate) {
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
    fn a_whole_candidate_is_read(given in candidate(0..=nesting::MAX_DEPTH)) {
        let read = Candidate::in_output(given.to_string().as_bytes()).unwrap().unwrap();
        prop_assert_eq!(&json!(read.result_kind), &given["result_kind"]);
        prop_assert_eq!(&json!(read.data), &given["data"]);
        assert_storable(read);
    }

    #[test]
    fn too_deep_a_candidate_is_refused(given in candidate(nesting::MAX_DEPTH + 1..140)) {
        prop_assert!(Candidate::in_output(given.to_string().as_bytes()).is_err());
    }

    #[test]
    fn a_candidate_that_is_cut_off_is_refused_even_after_a_whole_one(
        given in candidate(0..4_usize),
        at: Index,
    ) {
        let whole = given.to_string().into_bytes();
        let start = r#"{"result_kind""#.len();
        let cut = &whole[..start + at.index(whole.len() - start)];
        prop_assert!(Candidate::in_output(cut).is_err());
        prop_assert!(Candidate::in_output(&[&whole[..], b"\n", cut].concat()).is_err());
    }

    #[test]
    fn output_that_names_no_result_is_plain_unless_it_is_binary(
        bytes: Vec<u8>,
        pieces in words(),
    ) {
        let mut noise = [&bytes, pieces.replace("result_kind", "kind").as_bytes()].concat();
        noise.retain(|byte| *byte != 0);
        let plain = Candidate::in_output(&[&noise[..], b"\nDone.\n"].concat());
        prop_assert_eq!(plain, Ok(None));
        let binary = Candidate::in_output(&[&noise[..], b"\n\xff\0"].concat());
        prop_assert_eq!(binary, Err("the output is not text".into()));
    }

    #[test]
    fn a_damaged_candidate_is_refused_or_storable(
        given in candidate(0..4_usize),
        edits in prop::collection::vec((any::<Index>(), 0..4_usize, words()), 1..3),
    ) {
        let mut output = given.to_string().into_bytes();
        for (at, length, new) in edits {
            let start = at.index(output.len());
            output.splice(start..output.len().min(start + length), new.into_bytes());
        }
        if let Ok(Some(read)) = Candidate::in_output(&output) {
            assert_storable(read);
        }
    }

    #[test]
    fn what_comes_before_a_result_does_not_change_it(
        noise: Vec<u8>,
        more in words(),
        summary in words(),
        pretty: bool,
    ) {
        let said = json!({"result_kind": "replan_required", "summary": summary,
                          "data": {"list": [{"a": 1}]}});
        let said = if pretty { format!("{said:#}") } else { said.to_string() };
        let alone = Candidate::in_output(said.as_bytes());
        prop_assert!(matches!(alone, Ok(Some(_))));
        let output = [&noise, more.as_bytes(), b"\n", said.as_bytes()].concat();
        prop_assert_eq!(Candidate::in_output(&output), alone);
    }
}
