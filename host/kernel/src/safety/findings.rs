//! Goes through normalised text once, and tries each private pattern at each byte.

use std::ops::Range;

use super::scan::Scan;
use super::{CREDENTIAL, LINK, PATH, credentials, links, paths, tokens};

/// A range of bytes, and what kind of private thing it holds.
pub type Finding = (Range<usize>, &'static str);

impl Scan<'_> {
    /// The private parts, in order.
    pub fn findings(&self) -> impl Iterator<Item = Finding> {
        self.find_all(Self::shape_at)
    }

    /// The credentials alone, in order, also inside a path or a link.
    pub fn credentials(&self) -> impl Iterator<Item = Finding> {
        self.find_all(|scan, at| {
            let in_link = || links::credential_at(scan, at).map(|found| (found, CREDENTIAL));
            in_link().or_else(|| scan.credential_at(at))
        })
    }

    fn find_all(
        &self,
        shape_at: fn(&Self, usize) -> Option<Finding>,
    ) -> impl Iterator<Item = Finding> {
        let mut next = 0;
        std::iter::from_fn(move || {
            let (found, kind) = (next..self.len())
                .filter(|at| may_start_match(self.rest(*at)))
                .find_map(|at| shape_at(self, at))?;
            let start = self.origin(found.start.max(next));
            next = found.end.max(next + 1).min(self.len());
            Some((start..self.origin(next), kind))
        })
    }

    fn shape_at(&self, at: usize) -> Option<Finding> {
        (links::at(self, at).map(|found| (found, LINK)))
            .or_else(|| paths::at(self, at).map(|found| (found, PATH)))
            .or_else(|| self.credential_at(at))
    }

    fn credential_at(&self, at: usize) -> Option<Finding> {
        tokens::at(self, at)
            .or_else(|| credentials::at(self, at))
            .map(|found| (found, CREDENTIAL))
    }
}

/// A fast filter. Inside a word, only a drive, `www.` or a token prefix can start a match.
fn may_start_match(rest: &[u8]) -> bool {
    rest.first().is_some_and(|byte| !is_in_word(*byte))
        || matches!(rest, [_, b':', ..] | [b'w', b'w', ..])
        || tokens::may_start_token(rest)
}

fn is_in_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_'
}

/// Whether the text is one word that cannot match. Most keys and values are, and skip the scan.
pub fn is_bare_word(text: &str) -> bool {
    let bytes = text.as_bytes();
    bytes.iter().all(|byte| is_in_word(*byte))
        && (bytes.len() < tokens::MIN_LENGTH || !bytes.windows(3).any(tokens::may_start_token))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const PIECES: &str = "(www\\.|ghp_|sk-|AKIA|eyJ|C:|://|/home/|\\.\\.|token=|a\\.\
                          com|[A-Z0-9]{16}|[a-z_]|[ -~]|%2f|é){0,12}";

    proptest! {
        #![proptest_config(ProptestConfig::with_cases(4_000))]

        #[test]
        fn the_short_cuts_change_no_finding(text in PIECES) {
            let (quick, full) = (Scan::new(&text), Scan::normalised(&text));
            let found: Vec<_> = quick.findings().collect();
            prop_assert_eq!(found, full.findings().collect::<Vec<_>>());
            let words = text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
            for word in words.filter(|word| is_bare_word(word)) {
                prop_assert_eq!(Scan::normalised(word).findings().next(), None);
            }
            for at in 0..full.len() {
                prop_assert!(may_start_match(full.rest(at)) || full.shape_at(at).is_none());
            }
        }
    }
}
