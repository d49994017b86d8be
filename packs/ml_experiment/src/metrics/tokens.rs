//! A streaming JSON scanner.
//!
//! `serde_json` refuses the bare `NaN` and `Infinity` that Python writes. This also takes comments,
//! a comma after the last item and Python's single quotes, none of which changes a value.

use super::{
    ReadError,
    error::quote,
    number::{self, Cell, Mark},
    source::{BOM, Source, is_line_end},
};

/// The code of the error for a file that ends inside a value.
pub const CUT_SHORT: &str = "truncated_metric_file";

pub struct Tokens<'s, 'a> {
    source: &'s mut Source<'a>,
    pub line: u64,
}

impl<'s, 'a> Tokens<'s, 'a> {
    pub fn new(source: &'s mut Source<'a>) -> Self {
        Self { source, line: 1 }
    }

    /// The first byte of the next token; zero at the end of the file.
    #[inline(always)]
    pub fn peek(&mut self) -> Result<u8, ReadError> {
        match *self.source.rest() {
            [byte, ..] if starts_token(byte) => Ok(byte),
            [b' ', byte, ..] if starts_token(byte) => {
                self.source.skip(1);
                Ok(byte)
            }
            _ => self.peek_past_blanks(),
        }
    }

    fn peek_past_blanks(&mut self) -> Result<u8, ReadError> {
        let (mut in_remark, mut after_return) = (false, false);
        loop {
            let rest = self.source.rest();
            for (at, &byte) in rest.iter().enumerate() {
                if is_line_end(byte) {
                    self.line += u64::from(!(after_return && byte == b'\n'));
                    in_remark = false;
                } else if byte > b' ' && !in_remark && !BOM.contains(&byte) {
                    if starts_token(byte) {
                        self.source.skip(at);
                        return Ok(byte);
                    }
                    in_remark = true;
                }
                after_return = byte == b'\r';
            }
            self.source.skip(rest.len());
            if !self.source.more()? {
                return Ok(0);
            }
        }
    }

    /// Passes the byte that `peek` gave.
    #[inline(always)]
    pub fn advance(&mut self) {
        self.source.skip(1);
    }

    /// Whether another item follows in this array or object; if not, passes its closing bracket.
    #[inline(always)]
    pub fn has_item(&mut self, close: u8, is_first: bool) -> Result<bool, ReadError> {
        let mut next = self.peek()?;
        if next == b',' && !is_first {
            self.advance();
            next = self.peek()?;
        } else if next != close && !is_first {
            return Err(self.unexpected("a comma or a closing bracket"));
        }
        if next == close {
            self.advance();
        }
        Ok(next != close)
    }

    /// Appends an object's key, and passes its colon.
    #[inline(always)]
    pub fn key(&mut self, out: &mut Vec<u8>) -> Result<(), ReadError> {
        match self.peek()? {
            mark @ (b'"' | b'\'') => self.string(mark, out)?,
            _ => return Err(self.unexpected("a name in quotes")),
        }
        if self.peek()? != b':' {
            return Err(self.unexpected("a colon"));
        }
        self.advance();
        Ok(())
    }

    /// Appends the text of the string, number or word that begins with `first`.
    #[inline(always)]
    pub fn scalar(&mut self, first: u8, out: &mut Vec<u8>) -> Result<(), ReadError> {
        if matches!(first, b'"' | b'\'') {
            return self.string(first, out);
        }
        let mut length = 0;
        loop {
            let rest = self.source.rest();
            while length < rest.len() && IN_WORD[usize::from(rest[length])] {
                length += 1;
            }
            if length < rest.len() {
                break;
            }
            if !self.source.more()? {
                return Err(self.cut_short());
            }
        }
        let word = &self.source.rest()[..length];
        let known = match word {
            [b'0'..=b'9' | b'-', ..]
            | b"true"
            | b"false"
            | b"null"
            | b"NaN"
            | b"True"
            | b"False" => true,
            _ => matches!(
                (length, number::parse(word, Mark::Unknown)),
                (1.., Cell::Number(_) | Cell::Missing)
            ),
        };
        if !known {
            return Err(self.unexpected("a value"));
        }
        out.extend_from_slice(word);
        self.source.skip(length);
        Ok(())
    }

    fn string(&mut self, mark: u8, out: &mut Vec<u8>) -> Result<(), ReadError> {
        self.advance();
        loop {
            let rest = self.source.rest();
            let mut length = 0;
            while length < rest.len()
                && rest[length] != mark
                && rest[length] != b'\\'
                && rest[length] > b'\r'
            {
                length += 1;
            }
            // Longer strings are prose or images, and their start is enough to tell so.
            if out.len() < 4096 {
                out.extend_from_slice(&rest[..length]);
            }
            let stop = rest.get(length).copied();
            self.source.skip(length);
            match stop {
                Some(b'\\') => self.escape(out)?,
                Some(b'\n' | b'\r') => return Err(self.unexpected("a closing quote")),
                Some(byte) => {
                    self.advance();
                    if byte == mark {
                        return Ok(());
                    }
                }
                None if self.source.more()? => {}
                None => return Err(self.cut_short()),
            }
        }
    }

    fn escape(&mut self, out: &mut Vec<u8>) -> Result<(), ReadError> {
        self.source.need(12)?;
        let rest = self.source.rest();
        let unit = |at: usize| {
            let digits = rest.get(at..at + 6)?.strip_prefix(b"\\u")?;
            u16::from_str_radix(str::from_utf8(digits).ok()?, 16).ok()
        };
        let (letter, length) = match (unit(0), rest.get(1)) {
            (Some(first), _) => match char::decode_utf16([first, unit(6).unwrap_or(0)]).next() {
                Some(Ok(letter)) => (letter, letter.len_utf16() * 6),
                _ => (char::REPLACEMENT_CHARACTER, 6),
            },
            (_, Some(b'n' | b'r' | b't' | b'b' | b'f')) => (' ', 2),
            (_, Some(&byte @ (b'"' | b'\'' | b'/' | b'\\'))) => (char::from(byte), 2),
            _ => ('\\', 1),
        };
        if out.len() < 4096 {
            out.extend_from_slice(letter.encode_utf8(&mut [0; 4]).as_bytes());
        }
        self.source.skip(length);
        Ok(())
    }

    fn cut_short(&self) -> ReadError {
        let hint = "Wait until the run has written the file, or copy it again.";
        ReadError::new(
            CUT_SHORT,
            format!("the JSON breaks off at line {}", self.line),
            hint,
        )
    }

    pub fn unexpected(&mut self, expected: &str) -> ReadError {
        if let Err(error) = self.source.need(80) {
            return error;
        }
        let (line, rest) = (self.line, self.source.rest());
        if [b"<<<<<<<", b"=======", b">>>>>>>"]
            .iter()
            .any(|marker| rest.starts_with(*marker))
        {
            return ReadError::conflict(line);
        }
        if rest.len() < 80 && rest.iter().all(|&byte| byte <= b' ') {
            return self.cut_short();
        }
        let found = match rest.split(|&byte| is_line_end(byte)).next() {
            Some([]) | None => "its end".to_owned(),
            Some(text) => quote(&text[..text.len().min(30)]),
        };
        let message = format!("line {line} has {found} where JSON needs {expected}");
        ReadError::malformed(
            message,
            "Mend that line, or delete it if a crash cut it short.",
        )
    }
}

/// Anything but a blank, a byte-order mark or the start of a comment or code fence.
#[inline(always)]
fn starts_token(byte: u8) -> bool {
    STARTS_TOKEN[usize::from(byte)]
}

const STARTS_TOKEN: [bool; 256] = all_but(b"/#`\xEF\xBB\xBF");
const IN_WORD: [bool; 256] = all_but(b",:[]{}\"/");

/// Marks every byte above a space, except these.
const fn all_but(mut excepted: &[u8]) -> [bool; 256] {
    let mut table = [true; 256];
    let mut byte = 0;
    while byte <= b' ' as usize {
        table[byte] = false;
        byte += 1;
    }
    while let [first, rest @ ..] = excepted {
        table[*first as usize] = false;
        excepted = rest;
    }
    table
}
