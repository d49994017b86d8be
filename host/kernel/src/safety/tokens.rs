//! Credentials that their issuers give a recognisable shape.

use std::ops::Range;

use super::scan::Scan;

/// What must follow an issuer's prefix.
#[derive(Clone, Copy)]
enum Body {
    /// At least so many letters and digits in a row.
    Alphanumeric(usize),
    /// At least so many characters of base64url, which do not read as words.
    Random(usize),
    /// Sixteen capitals and digits.
    KeyId,
    /// The rest of a JSON header in base64url, then a dot.
    Jwt,
}

/// Prefixes that also end ordinary words (`task-`, `ASIA`), so they count only where a word starts.
const AT_WORD_START: [(&str, Body); 10] = [
    ("sk-", Body::Random(20)),
    ("hf_", Body::Alphanumeric(24)),
    ("npm_", Body::Alphanumeric(30)),
    ("gsk_", Body::Alphanumeric(30)),
    ("xai-", Body::Alphanumeric(30)),
    ("ASIA", Body::KeyId),
    ("LTAI", Body::Alphanumeric(12)),
    ("AKLT", Body::Alphanumeric(20)),
    ("dapi", Body::Alphanumeric(32)),
    ("SG.", Body::Random(20)),
];

const ANYWHERE: [(&str, Body); 30] = [
    ("ghp_", Body::Alphanumeric(16)),
    ("gho_", Body::Alphanumeric(16)),
    ("ghu_", Body::Alphanumeric(16)),
    ("ghs_", Body::Alphanumeric(20)),
    ("ghr_", Body::Alphanumeric(16)),
    ("github_pat_", Body::Random(20)),
    ("glpat-", Body::Random(16)),
    ("glrt-", Body::Random(16)),
    ("gldt-", Body::Random(16)),
    ("glptt-", Body::Random(16)),
    ("AKIA", Body::KeyId),
    ("xoxb-", Body::Random(10)),
    ("xoxp-", Body::Random(10)),
    ("xoxa-", Body::Random(10)),
    ("xoxs-", Body::Random(10)),
    ("xoxr-", Body::Random(10)),
    ("xoxe-", Body::Random(10)),
    ("xapp-1-", Body::Random(10)),
    ("sk-ant-api", Body::Random(16)),
    ("sk_live_", Body::Alphanumeric(16)),
    ("sk_test_", Body::Alphanumeric(20)),
    ("rk_live_", Body::Alphanumeric(16)),
    ("AIza", Body::Random(30)),
    ("ya29.", Body::Random(20)),
    ("GOCSPX-", Body::Random(20)),
    ("pypi-AgE", Body::Random(20)),
    ("AGE-SECRET-KEY-", Body::Alphanumeric(20)),
    ("wandb_v1_", Body::Random(20)),
    ("dckr_pat_", Body::Random(20)),
    ("eyJ", Body::Jwt),
];

/// The minimum length of any token above, prefix included.
pub const MIN_LENGTH: usize = 13;

/// For a prefix's first and second byte, a bit set of the bytes that may follow. Most positions
/// fail this test and skip the search through both lists.
static PREFIX_BITS: [[u128; 128]; 2] =
    mark_prefixes(&ANYWHERE, mark_prefixes(&AT_WORD_START, [[0; 128]; 2]));

const fn mark_prefixes(prefixes: &[(&str, Body)], mut marks: [[u128; 128]; 2]) -> [[u128; 128]; 2] {
    let [(prefix, _), rest @ ..] = prefixes else {
        return marks;
    };
    let prefix = prefix.as_bytes();
    marks[0][prefix[0] as usize] |= 1 << prefix[1];
    marks[1][prefix[1] as usize] |= 1 << prefix[2];
    mark_prefixes(rest, marks)
}

/// A fast test of whether `text` could start with an issuer's prefix.
pub fn may_start_token(text: &[u8]) -> bool {
    let follows = |marks: &[u128; 128], byte: u8, next: u8| {
        next.is_ascii()
            && marks
                .get(usize::from(byte))
                .is_some_and(|marked| (marked >> next) & 1 == 1)
    };
    matches!(*text, [a, b, c, ..]
        if follows(&PREFIX_BITS[0], a, b) && follows(&PREFIX_BITS[1], b, c))
}

/// The token or PEM block that starts at this byte, if any.
pub fn at(scan: &Scan, at: usize) -> Option<Range<usize>> {
    let rest = scan.rest(at);
    if rest.starts_with(b"-----BEGIN ") {
        return Some(at..pem_end(scan, at));
    }
    let first = rest.first().filter(|_| may_start_token(rest))?;
    let guarded = if scan.starts_word(at) {
        AT_WORD_START.as_slice()
    } else {
        &[]
    };
    let matches = |(prefix, body): &(&str, Body)| {
        prefix.as_bytes().first() == Some(first)
            && rest.starts_with(prefix.as_bytes())
            && fits(scan, at + prefix.len(), *body)
    };
    ANYWHERE
        .iter()
        .chain(guarded)
        .any(matches)
        .then(|| scan.extent(at, |byte| is_base64url(byte) || byte == b'.'))
}

fn is_base64url(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-')
}

fn fits(scan: &Scan, at: usize, body: Body) -> bool {
    match body {
        Body::Alphanumeric(least) => {
            scan.run(at, |byte| byte.is_ascii_alphanumeric()).len() >= least
        }
        Body::KeyId => {
            scan.run(at, |byte| {
                byte.is_ascii_uppercase() || byte.is_ascii_digit()
            })
            .len()
                >= 16
        }
        Body::Jwt => {
            let length = scan.run(at, is_base64url).len();
            let goes_on =
                scan.byte(at + length) == b'.' && is_base64url(scan.byte(at + length + 1));
            // Inside a word, as in `SurveyJsonReader.java`, require `eyJ` after the dot too.
            let is_apart =
                scan.starts_word(at - "eyJ".len()) || scan.rest(at + length).starts_with(b".eyJ");
            length >= 100 || (length >= 10 && goes_on && is_apart)
        }
        Body::Random(least) => {
            let body = scan.run(at, is_base64url);
            body.len() >= least
                && !body
                    .split(|byte| !byte.is_ascii_alphanumeric())
                    .all(is_wordlike)
        }
    }
}

/// A word, a date or a version, such as `Baseline`, `20260502` or `resnet50`.
pub fn is_wordlike(part: &[u8]) -> bool {
    let digits = part.iter().filter(|byte| byte.is_ascii_digit()).count();
    part.len() < 16
        && digits <= 8
        && (part.len() < 8 || digit_changes(part) + case_changes(part) <= 2)
}

/// How often a digit is next to a non-digit.
pub fn digit_changes(part: &[u8]) -> usize {
    part.windows(2)
        .filter(|pair| pair[0].is_ascii_digit() != pair[1].is_ascii_digit())
        .count()
}

/// How often a capital follows a lower-case letter.
pub fn case_changes(part: &[u8]) -> usize {
    part.windows(2)
        .filter(|pair| pair[0].is_ascii_lowercase() && pair[1].is_ascii_uppercase())
        .count()
}

/// After the block's closing line, or else the end of the text.
fn pem_end(scan: &Scan, at: usize) -> usize {
    let Some(offset) = scan
        .rest(at)
        .windows(9)
        .position(|window| window == b"-----END ")
    else {
        return scan.len();
    };
    let label_end = scan.end_of(at + offset + 9, |byte| {
        byte.is_ascii_uppercase() || byte == b' '
    });
    scan.end_of(label_end, |byte| byte == b'-')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_token_is_shorter_than_the_shortest() {
        let length = |(prefix, body): &(&str, Body)| match body {
            Body::Alphanumeric(least) | Body::Random(least) => prefix.len() + least,
            Body::KeyId => prefix.len() + 16,
            Body::Jwt => prefix.len() + 10,
        };
        assert_eq!(
            ANYWHERE.iter().chain(&AT_WORD_START).map(length).min(),
            Some(MIN_LENGTH)
        );
    }
}
