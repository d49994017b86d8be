//! Text as a reader sees it, one byte a character, and the single pass that looks for shapes in it.

use std::borrow::Cow;
use std::ops::Range;

use super::display::{is_plain, is_unprintable};
use super::{CREDENTIAL, LINK, PATH, credentials, links, paths, tokens};

/// Stands for a letter of a script that puts spaces between words.
pub const LETTER: u8 = 0x80;
/// Stands for a letter of a script that does not, so a path may start right after it.
pub const IDEOGRAPH: u8 = 0x81;
/// Stands for any other punctuation or symbol.
pub const SYMBOL: u8 = 0x82;

/// How far a shape is read before it is judged. This keeps the pass linear.
const REACH: usize = 128;

/// A range of bytes, and what kind of private thing it holds.
pub type Finding = (Range<usize>, &'static str);

pub struct Scan<'a> {
    text: &'a str,
    bytes: Cow<'a, [u8]>,
    /// Where each byte starts in the text, and then the text's length. Empty when the bytes are the text's own.
    origins: Vec<usize>,
    /// Whether something unseen, or an escape sequence, comes just before each byte.
    seams: Vec<bool>,
}

impl<'a> Scan<'a> {
    pub fn new(text: &'a str) -> Self {
        if !text.starts_with(' ')
            && text
                .bytes()
                .all(|byte| is_plain(byte) && !matches!(byte, b'\\' | b'%'))
        {
            return Self {
                text,
                bytes: text.as_bytes().into(),
                origins: Vec::new(),
                seams: Vec::new(),
            };
        }
        Self::undisguised(text)
    }

    fn undisguised(text: &'a str) -> Self {
        let size = text.len() + 1;
        let mut scan = Self {
            text,
            bytes: Vec::with_capacity(size).into(),
            origins: Vec::with_capacity(size),
            seams: Vec::with_capacity(size),
        };
        let (mut seam, mut in_colour_code) = (false, false);
        for (origin, c) in text.char_indices() {
            let Some(byte) = appearance(c).filter(|byte| *byte != b' ' || !scan.bytes.is_empty())
            else {
                seam = true;
                in_colour_code |= c == '\u{1b}';
                continue;
            };
            let ends_escape = in_colour_code
                || (matches!(byte, b'n' | b't') && scan.bytes.last() == Some(&b'\\'));
            scan.push(byte, origin, seam);
            seam = ends_escape && byte.is_ascii_alphabetic();
            in_colour_code &= !seam;
        }
        scan.origins.push(text.len());
        scan
    }

    /// Adds a byte, and reads a separator that URLs or JSON have escaped as the separator itself.
    fn push(&mut self, byte: u8, origin: usize, seam: bool) {
        let (meant, escape_length) = match (&*self.bytes, byte) {
            ([.., b'\\'], b'/') => (b'/', 1),
            ([.., b'%', b'2'], b'f' | b'F') => (b'/', 2),
            ([.., b'%', b'3'], b'a' | b'A') => (b':', 2),
            ([.., b'%', b'5'], b'c' | b'C') => (b'\\', 2),
            _ => (byte, 0),
        };
        let at = self.len() - escape_length;
        self.bytes.to_mut().truncate(at);
        self.bytes.to_mut().push(meant);
        self.origins.resize(at + 1, origin);
        self.seams.resize(at + 1, seam);
    }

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
                .filter(|at| may_mark(self.rest(*at)))
                .find_map(|at| shape_at(self, at))?;
            let start = self.origin(found.start.max(next));
            next = found.end.max(next + 1).min(self.len());
            Some((start..self.origin(next), kind))
        })
    }

    fn origin(&self, at: usize) -> usize {
        self.origins.get(at).copied().unwrap_or(at)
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

    pub fn len(&self) -> usize {
        self.bytes.len()
    }

    /// Past either end, the text reads as spaces.
    pub fn byte(&self, at: usize) -> u8 {
        self.bytes.get(at).copied().unwrap_or(b' ')
    }

    pub fn before(&self, at: usize, distance: usize) -> u8 {
        at.checked_sub(distance).map_or(b' ', |at| self.byte(at))
    }

    pub fn rest(&self, at: usize) -> &[u8] {
        self.bytes.get(at..).unwrap_or_default()
    }

    /// Whether the characters that a reader sees before a byte end in `word`.
    pub fn follows(&self, at: usize, word: &str) -> bool {
        let written = |at: usize| {
            self.text
                .get(self.origin(at)..)
                .and_then(|rest| rest.chars().next())
        };
        (0..at)
            .rev()
            .map_while(written)
            .take(word.chars().count())
            .eq(word.chars().rev())
    }

    pub fn has_seam(&self, at: usize) -> bool {
        self.seams.get(at) == Some(&true)
    }

    pub fn starts_word(&self, at: usize) -> bool {
        self.has_seam(at) || !is_alphanumeric(self.before(at, 1))
    }

    /// The bytes from `at` that pass `test`, within reach.
    pub fn run(&self, at: usize, test: impl Fn(u8) -> bool) -> &[u8] {
        let rest = self.rest(at);
        &rest[..rest
            .iter()
            .take(REACH)
            .take_while(|byte| test(**byte))
            .count()]
    }

    /// The bytes up to `at` that pass `test`, within reach.
    pub fn run_back(&self, at: usize, test: impl Fn(u8) -> bool) -> &[u8] {
        let head = self.bytes.get(..at).unwrap_or_default();
        &head[head.len()
            - head
                .iter()
                .rev()
                .take(REACH)
                .take_while(|byte| test(**byte))
                .count()..]
    }

    /// Where the bytes that pass `test` end, however far. Only for a shape that is already found.
    pub fn end_of(&self, at: usize, test: impl Fn(u8) -> bool) -> usize {
        at + self.rest(at).iter().take_while(|byte| test(**byte)).count()
    }

    /// A found shape from `start`: up to its closing quote, or else while `test` holds, less a sentence's punctuation.
    pub fn extent(&self, start: usize, test: impl Fn(u8) -> bool) -> Range<usize> {
        let mut end = self.end_of(start, test);
        let opener = self.before(start, 1);
        let quoted_end = end + self.run(end, |byte| byte != opener).len();
        if is_quote(opener) && self.byte(quoted_end) == opener {
            return start..quoted_end;
        }
        while end > start + 1 && b".,;:)]}".contains(&self.before(end, 1)) {
            end -= 1;
        }
        start..end
    }
}

/// Most bytes lie inside words, where only a drive, `www.` or an issuer's prefix can mark a shape.
fn may_mark(rest: &[u8]) -> bool {
    rest.first().is_some_and(|byte| !is_in_word(*byte))
        || matches!(rest, [_, b':', ..] | [b'w', b'w', ..])
        || tokens::may_open(rest)
}

fn is_in_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_'
}

/// Whether the text is one word in which no shape can start, as most keys and values are. It then needs no scan.
pub fn is_bare_word(text: &str) -> bool {
    let bytes = text.as_bytes();
    bytes.iter().all(|byte| is_in_word(*byte))
        && (bytes.len() < tokens::SHORTEST || !bytes.windows(3).any(tokens::may_open))
}

pub fn is_alphanumeric(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == LETTER
}

pub fn is_quote(byte: u8) -> bool {
    matches!(byte, b'"' | b'\'' | b'`')
}

/// Whether a path or an address goes on through this byte.
pub fn is_unbroken(byte: u8) -> bool {
    !matches!(byte, b' ' | b'<' | b'>' | b'|' | SYMBOL) && !is_quote(byte)
}

/// Whether `word` is one of the space-separated `words`.
pub fn is_one_of(word: &[u8], words: &str) -> bool {
    words
        .as_bytes()
        .split(|byte| *byte == b' ')
        .any(|known| known == word)
}

/// The byte for what `c` looks like, or nothing if it cannot be seen.
fn appearance(c: char) -> Option<u8> {
    Some(match c {
        ' '..='~' => c as u8,
        '\n' | '\t' => b' ',
        _ if is_unprintable(c) || is_invisible(c) => return None,
        _ if c.is_whitespace() => b' ',
        // Full-width forms of ASCII.
        '\u{ff01}'..='\u{ff5e}' => (u32::from(c) - 0xfee0) as u8,
        '\u{2215}' | '\u{29f8}' => b'/',
        _ if !c.is_alphanumeric() => SYMBOL,
        '\u{e00}'..='\u{eff}' | '\u{2e80}'.. => IDEOGRAPH,
        _ => LETTER,
    })
}

/// Unicode's default-ignorable characters, and combining accents.
fn is_invisible(c: char) -> bool {
    matches!(
        u32::from(c),
        0xad | 0x300..=0x36f | 0x115f | 0x1160 | 0x17b4 | 0x17b5 | 0x180b..=0x180f | 0x200b..=0x200d | 0x2060..=0x206f
            | 0x3164 | 0xfe00..=0xfe0f | 0xfeff | 0xffa0 | 0xfff0..=0xfffb | 0x1bca0..=0x1bca3 | 0x1d173..=0x1d17a
            | 0xe0000..=0xe0fff
    )
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const PIECES: &str = "(www\\.|ghp_|sk-|AKIA|eyJ|C:|://|/home/|\\.\\.|token=|a\\.com|[A-Z0-9]{16}|[a-z_]|[ -~]|%2f|é){0,12}";

    proptest! {
        #![proptest_config(ProptestConfig::with_cases(4_000))]

        #[test]
        fn the_short_cuts_change_no_finding(text in PIECES) {
            let (quick, thorough) = (Scan::new(&text), Scan::undisguised(&text));
            prop_assert_eq!(quick.findings().collect::<Vec<_>>(), thorough.findings().collect::<Vec<_>>());
            for word in text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').filter(|word| is_bare_word(word)) {
                prop_assert_eq!(Scan::undisguised(word).findings().next(), None);
            }
            for at in 0..thorough.len() {
                prop_assert!(may_mark(thorough.rest(at)) || thorough.shape_at(at).is_none());
            }
        }
    }
}
