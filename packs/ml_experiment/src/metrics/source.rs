//! A file as a stream of bytes or numbered lines, with UTF-16 turned into UTF-8.

use std::io::{self, Read};

use super::ReadError;

const CHUNK: usize = 256 << 10;
/// How much of a file decides its format.
const HEAD: usize = 1 << 20;
/// The longest line, string or record.
pub const MAX_RECORD: usize = 64 << 20;

pub struct Source<'a> {
    inner: Box<dyn Read + 'a>,
    chunk: Vec<u8>,
    buffer: Vec<u8>,
    at: usize,
    /// The number of the line last returned by `line`.
    lines: u64,
}

pub struct Line<'a> {
    pub text: &'a [u8],
    pub number: u64,
    /// False for a last line with no line end.
    pub ended: bool,
}

impl<'a> Source<'a> {
    pub fn open(inner: Box<dyn Read + 'a>) -> Result<Self, ReadError> {
        let mut source = Self {
            inner,
            chunk: vec![0; CHUNK],
            buffer: Vec::new(),
            at: 0,
            lines: 0,
        };
        source.need(HEAD)?;
        Ok(source)
    }

    /// The same file as UTF-8 with no byte-order mark, if it was in any Unicode form.
    pub fn into_text(mut self) -> Result<Self, ReadError> {
        let big_endian = match self.rest() {
            [0xFF, 0xFE, ..] | [9..=126, 0, 9..=126, 0, ..] => Some(false),
            [0xFE, 0xFF, ..] | [0, 9..=126, 0, 9..=126, ..] => Some(true),
            _ => None,
        };
        if let Some(big_endian) = big_endian {
            self = Self::open(Box::new(Utf16 {
                source: self,
                big_endian,
            }))?;
        }
        while self.rest().starts_with(BOM) {
            self.skip(BOM.len());
        }
        Ok(self)
    }

    /// What has been read from the file and not yet skipped.
    #[inline(always)]
    pub fn rest(&self) -> &[u8] {
        self.buffer.get(self.at..).unwrap_or_default()
    }

    #[inline(always)]
    pub fn skip(&mut self, count: usize) {
        self.at += count;
    }

    /// Makes `rest` longer; false at the end of the file.
    pub fn more(&mut self) -> Result<bool, ReadError> {
        self.buffer.drain(..self.at.min(self.buffer.len()));
        self.at = 0;
        if self.buffer.len() > MAX_RECORD {
            return Err(ReadError::too_large(
                "a line, string or record of more than 64 MiB",
            ));
        }
        let count = loop {
            match self.inner.read(&mut self.chunk) {
                Ok(count) => break count,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => {
                    let hint = "Check that the file can be read, and try again.";
                    return Err(ReadError::new("unreadable_file", error.to_string(), hint));
                }
            }
        };
        self.buffer.extend_from_slice(&self.chunk[..count]);
        Ok(count > 0)
    }

    /// Makes `rest` at least this long; false if the file ends first.
    pub fn need(&mut self, count: usize) -> Result<bool, ReadError> {
        while self.rest().len() < count {
            if !self.more()? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// The next line, ended by LF, CRLF or CR.
    pub fn line(&mut self) -> Result<Option<Line<'_>>, ReadError> {
        let mut length = 0;
        let ending = loop {
            let rest = self.rest();
            while length < rest.len() && !is_line_end(rest[length]) {
                length += 1;
            }
            let seen = (rest.get(length).copied(), rest.get(length + 1).copied());
            match seen {
                (Some(b'\r'), Some(b'\n')) => break 2,
                (Some(b'\n'), _) | (Some(_), Some(_)) => break 1,
                _ if self.more()? => {}
                (Some(_), None) => break 1,
                _ if length == 0 => return Ok(None),
                _ => break 0,
            }
        };
        let start = self.at;
        self.at += length + ending;
        self.lines += 1;
        Ok(Some(Line {
            text: &self.buffer[start..start + length],
            number: self.lines,
            ended: ending > 0,
        }))
    }

    /// The first lines, without consuming them. A line cut off by the head's end is left out.
    pub fn first_lines(&self) -> Vec<&[u8]> {
        let (mut rest, mut lines) = (self.rest(), Vec::new());
        let whole = rest.len() < HEAD - BOM.len();
        while lines.len() < 200 && !rest.is_empty() {
            let Some(end) = rest.iter().position(|&byte| is_line_end(byte)) else {
                if whole || lines.len() < 2 {
                    lines.push(rest);
                }
                break;
            };
            lines.push(&rest[..end]);
            rest = &rest[end + 1 + usize::from(rest[end..].starts_with(b"\r\n"))..];
        }
        lines
    }
}

pub const BOM: &[u8] = b"\xEF\xBB\xBF";

#[inline(always)]
pub fn is_line_end(byte: u8) -> bool {
    byte <= b'\r' && (byte == b'\n' || byte == b'\r')
}

/// Without padding, nor the NULs that a crash leaves.
#[inline(always)]
pub fn trim(mut text: &[u8]) -> &[u8] {
    while let [0..=b' ', rest @ ..] = text {
        text = rest;
    }
    while let [rest @ .., 0..=b' '] = text {
        text = rest;
    }
    text
}

/// UTF-8 where it is valid, else Latin-1, which loses no byte and keeps distinct names distinct.
pub fn decode(text: &[u8]) -> String {
    match str::from_utf8(text) {
        Ok(text) => text.to_owned(),
        Err(_) => text.iter().copied().map(char::from).collect(),
    }
}

/// The ASCII form of a full-width character, as East Asian keyboards type them.
pub fn narrow(letter: char) -> char {
    match letter {
        '\u{ff01}'..='\u{ff5e}' => char::from((u32::from(letter) - 0xFEE0) as u8),
        _ => letter,
    }
}

/// Refuses a line that Git wrote into the file.
#[inline(always)]
pub fn refuse_conflict(line: &[u8], number: u64) -> Result<(), ReadError> {
    match line {
        [b'<', b'<', b'<', b'<', b'<', b'<', b'<', ..]
        | [b'>', b'>', b'>', b'>', b'>', b'>', b'>', ..] => Err(ReadError::conflict(number)),
        _ => Ok(()),
    }
}

/// A comment, or the code fence around text that was copied from a page.
#[inline(always)]
pub fn is_remark(line: &[u8]) -> bool {
    matches!(
        line,
        [b'`', b'`', b'`', ..] | [b'/', b'/', ..] | [b'#'] | [b'#', b' ' | b'#', ..]
    )
}

struct Utf16<'a> {
    source: Source<'a>,
    big_endian: bool,
}

impl Read for Utf16<'_> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        // Four bytes hold any one character, so a surrogate pair is never split.
        self.source
            .need(4)
            .map_err(|error| io::Error::other(error.message))?;
        let unit = |pair: [u8; 2]| {
            if self.big_endian {
                u16::from_be_bytes(pair)
            } else {
                u16::from_le_bytes(pair)
            }
        };
        let (mut units, _) = self.source.rest().as_chunks::<2>();
        units = &units[..units.len().min(out.len() / 3)];
        if let [whole @ .., last] = units
            && !whole.is_empty()
            && (0xD800..0xDC00).contains(&unit(*last))
        {
            units = whole;
        }
        let mut written = 0;
        for letter in char::decode_utf16(units.iter().copied().map(unit)) {
            written += letter
                .unwrap_or(char::REPLACEMENT_CHARACTER)
                .encode_utf8(&mut out[written..])
                .len();
        }
        let used = units.len() * 2;
        self.source.skip(used);
        Ok(written)
    }
}
