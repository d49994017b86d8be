//! Normalises text to one byte per visible character, for the patterns to match against.

use std::borrow::Cow;
use std::ops::Range;

use super::display::{is_plain, is_unprintable};

/// Stands for a letter of a script that puts spaces between words.
pub const LETTER: u8 = 0x80;
/// Stands for a letter of a script without spaces, so a path may start right after it.
pub const IDEOGRAPH: u8 = 0x81;
/// Stands for any other punctuation or symbol.
pub const SYMBOL: u8 = 0x82;

/// The most bytes read to match one pattern. This keeps the scan linear.
const MAX_RUN: usize = 128;

/// Normalised text, with a map back to the original offsets.
pub struct Scan<'a> {
    text: &'a str,
    bytes: Cow<'a, [u8]>,
    /// The text offset of each byte, then the text's length. Empty if nothing was normalised.
    origins: Vec<usize>,
    /// For each byte, whether an invisible character or an escape sequence precedes it.
    boundaries: Vec<bool>,
}

impl<'a> Scan<'a> {
    /// Normalises `text`. Plain ASCII is borrowed as it is.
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
                boundaries: Vec::new(),
            };
        }
        Self::normalised(text)
    }

    /// As `new`, with no short cut.
    pub fn normalised(text: &'a str) -> Self {
        let size = text.len() + 1;
        let mut scan = Self {
            text,
            bytes: Vec::with_capacity(size).into(),
            origins: Vec::with_capacity(size),
            boundaries: Vec::with_capacity(size),
        };
        let (mut boundary, mut in_colour_code) = (false, false);
        for (origin, c) in text.char_indices() {
            let Some(byte) =
                normalise_char(c).filter(|byte| *byte != b' ' || !scan.bytes.is_empty())
            else {
                boundary = true;
                in_colour_code |= c == '\u{1b}';
                continue;
            };
            let ends_escape = in_colour_code
                || (matches!(byte, b'n' | b't') && scan.bytes.last() == Some(&b'\\'));
            scan.push(byte, origin, boundary);
            boundary = ends_escape && byte.is_ascii_alphabetic();
            in_colour_code &= !boundary;
        }
        scan.origins.push(text.len());
        scan
    }

    /// Appends a byte, decoding a URL-escaped or JSON-escaped separator.
    fn push(&mut self, byte: u8, origin: usize, boundary: bool) {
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
        self.boundaries.resize(at + 1, boundary);
    }

    /// The offset in the original text of a normalised byte.
    pub fn origin(&self, at: usize) -> usize {
        self.origins.get(at).copied().unwrap_or(at)
    }

    /// The number of normalised bytes.
    pub fn len(&self) -> usize {
        self.bytes.len()
    }

    /// Past either end, the text reads as spaces.
    pub fn byte(&self, at: usize) -> u8 {
        self.bytes.get(at).copied().unwrap_or(b' ')
    }

    /// The byte `distance` places before `at`.
    pub fn before(&self, at: usize, distance: usize) -> u8 {
        at.checked_sub(distance).map_or(b' ', |at| self.byte(at))
    }

    /// The bytes from `at` on.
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

    /// Whether an invisible character or an escape sequence precedes this byte.
    pub fn has_boundary(&self, at: usize) -> bool {
        self.boundaries.get(at) == Some(&true)
    }

    /// Whether a word can start at this byte.
    pub fn starts_word(&self, at: usize) -> bool {
        self.has_boundary(at) || !is_alphanumeric(self.before(at, 1))
    }

    /// The run of bytes from `at` that pass `test`, up to `MAX_RUN` of them.
    pub fn run(&self, at: usize, test: impl Fn(u8) -> bool) -> &[u8] {
        let rest = self.rest(at);
        &rest[..rest
            .iter()
            .take(MAX_RUN)
            .take_while(|byte| test(**byte))
            .count()]
    }

    /// The run of bytes before `at` that pass `test`, up to `MAX_RUN` of them.
    pub fn run_back(&self, at: usize, test: impl Fn(u8) -> bool) -> &[u8] {
        let head = self.bytes.get(..at).unwrap_or_default();
        &head[head.len()
            - head
                .iter()
                .rev()
                .take(MAX_RUN)
                .take_while(|byte| test(**byte))
                .count()..]
    }

    /// The end of the run that passes `test`. It is unbounded, so call it only after a match.
    pub fn end_of(&self, at: usize, test: impl Fn(u8) -> bool) -> usize {
        at + self.rest(at).iter().take_while(|byte| test(**byte)).count()
    }

    /// The range of a match from `start`: to its closing quote, or else while `test` holds, without
    /// trailing punctuation.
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

/// Whether the byte is a digit, or a letter of a script that uses spaces.
pub fn is_alphanumeric(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == LETTER
}

/// Whether the byte is a quote or a backtick.
pub fn is_quote(byte: u8) -> bool {
    matches!(byte, b'"' | b'\'' | b'`')
}

/// Whether this byte can be part of a path or an address.
pub fn is_path_byte(byte: u8) -> bool {
    !matches!(byte, b' ' | b'<' | b'>' | b'|' | SYMBOL) && !is_quote(byte)
}

/// Whether `word` is one of the space-separated `words`.
pub fn is_one_of(word: &[u8], words: &str) -> bool {
    words
        .as_bytes()
        .split(|byte| *byte == b' ')
        .any(|known| known == word)
}

/// The normalised byte for `c`, or `None` if it is invisible.
fn normalise_char(c: char) -> Option<u8> {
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
        0xad | 0x300..=0x36f | 0x115f | 0x1160 | 0x17b4 | 0x17b5 | 0x180b..=0x180f
            | 0x200b..=0x200d | 0x2060..=0x206f | 0x3164 | 0xfe00..=0xfe0f | 0xfeff | 0xffa0
            | 0xfff0..=0xfffb | 0x1bca0..=0x1bca3 | 0x1d173..=0x1d17a | 0xe0000..=0xe0fff
    )
}
