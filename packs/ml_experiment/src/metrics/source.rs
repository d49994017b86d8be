//! A file as a stream of bytes or numbered lines. Text with a byte-order mark becomes UTF-8.

use std::io::{self, Read};

use encoding_rs_io::DecodeReaderBytesBuilder;

use super::ReadError;

const CHUNK: usize = 256 << 10;
/// How much of a file decides its format.
const HEAD: usize = 1 << 20;
/// And how many of its lines.
pub const FIRST_LINES: usize = 200;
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
    pub fn open(bytes: &'a mut dyn Read) -> Result<Self, ReadError> {
        let text = DecodeReaderBytesBuilder::new()
            .utf8_passthru(true)
            .strip_bom(true)
            .build(bytes);
        let mut source = Self {
            inner: Box::new(text),
            chunk: vec![0; CHUNK],
            ..Self::of(&[])
        };
        source.need(HEAD)?;
        Ok(source)
    }

    /// Text that is already at hand, such as the rest of a line.
    pub fn of(text: &[u8]) -> Self {
        Self {
            inner: Box::new(io::empty()),
            chunk: Vec::new(),
            buffer: text.to_vec(),
            at: 0,
            lines: 0,
        }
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

    /// The start of the line that `line` would give next.
    pub fn peek_line(&mut self) -> Result<&[u8], ReadError> {
        self.need(4096)?;
        Ok(self
            .rest()
            .split(|&byte| is_line_end(byte))
            .next()
            .unwrap_or_default())
    }

    /// The first lines, without consuming them. A line cut off by the head's end is left out.
    pub fn first_lines(&self) -> Vec<&[u8]> {
        let (mut rest, mut lines) = (self.rest(), Vec::new());
        let whole = rest.len() < HEAD;
        while lines.len() < FIRST_LINES && !rest.is_empty() {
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

/// Files that were joined have one before each part.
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
