//! No input panics, and what is read is consistent.

use proptest::{collection::vec, prelude::*, sample::Index};

use super::*;

const SAMPLES: [&[u8]; 7] = [
    formats::TRAINER_STATE.as_bytes(),
    formats::TRIALS.as_bytes(),
    saved::CLEAN.as_bytes(),
    EVENTS,
    b"1700000000001 0.5 1\n1700000000002 nan 2 a b\n",
    b"{\"step\": 1, \"val_loss\": {\"_type\": \"x\"}}\n{\"key\": \"\\u00e9\", \"value\": \"1,5%\"}\n",
    b"{\"run\": {\"data\": {\"params\": [{\"key\": \"seed\", \"value\": \"1\"}]}}, \"val_loss\": [1, 2.5]}",
];

fn check(bytes: &[u8]) {
    for options in [
        Options::default(),
        selecting("val_loss", true),
        selecting("score", false),
    ] {
        match try_read(bytes, &options) {
            Err(error) => assert!(error.message.starts_with("score: ") && !error.hint.is_empty()),
            Ok(file) => {
                for metric in &file.metrics {
                    assert_eq!(metric.last.is_some(), metric.count > 0);
                    for point in [metric.first, metric.last, metric.selected]
                        .into_iter()
                        .flatten()
                    {
                        assert!(
                            (metric.min.unwrap().value..=metric.max.unwrap().value)
                                .contains(&point.value)
                        );
                    }
                }
            }
        }
    }
}

fn insertion() -> impl Strategy<Value = Vec<u8>> {
    prop_oneof![
        vec(any::<u8>(), 0..3),
        r#"[\[\]{}",;.\n\\0-9]{0,3}"#.prop_map(String::into_bytes)
    ]
}

proptest! {
    #[test]
    fn arbitrary_bytes(bytes in vec(any::<u8>(), 0..200)) {
        check(&bytes);
    }

    #[test]
    fn arbitrary_punctuation(text in r#"[\[\]{}"',;:.% \t\r\n\\#/()0-2aeu-]{0,60}"#) {
        check(text.as_bytes());
    }

    #[test]
    fn mutated_samples(
        sample in any::<Index>(),
        edits in vec((any::<Index>(), 0..4_usize, insertion()), 0..4),
        cut in proptest::option::of(any::<Index>()),
    ) {
        let mut bytes = sample.get(&SAMPLES).to_vec();
        for (place, removed, inserted) in edits {
            let start = place.index(bytes.len() + 1);
            bytes.splice(start..(start + removed).min(bytes.len()), inserted);
        }
        check(&bytes[..cut.map_or(bytes.len(), |cut| cut.index(bytes.len() + 1))]);
    }

    #[test]
    fn numbers_keep_every_bit(text in r"-?[0-9]{1,9}\.[0-9]{1,12}(e-?[0-9]{1,2})?") {
        let exact: f64 = text.parse().unwrap();
        let european = format!("step;a\n1;0,5\n2;{}\n", text.replace('.', ","));
        for file in [format!("a\n{text}\n"), format!("{{\"a\": {text}}}"), european] {
            prop_assert_eq!(last(&read(file), "a").to_bits(), exact.to_bits());
        }
    }
}
