//! Splits one record of a delimited table.
//!
//! The `csv` crate takes a quote after padding for text, cannot split on runs of spaces, and does
//! not say whether the last line was ended; real metric files need all three.

use super::source::trim;

/// The bounds of each cell of a record, without padding or quotes.
#[derive(Default)]
pub struct Cells {
    pub bounds: Vec<(usize, usize)>,
}

impl Cells {
    /// False if the record ends inside quotes. A space as the separator stands for any padding.
    #[inline(always)]
    pub fn split(&mut self, record: &[u8], separator: u8) -> bool {
        self.bounds.clear();
        let length = if separator == b' ' {
            record.trim_ascii_end().len()
        } else {
            record.len()
        };
        let record = &record[..length];
        let mut at = 0;
        loop {
            // Sparse logs are mostly empty cells.
            while at < length && record[at] == separator && separator != b' ' {
                self.bounds.push((at, at));
                at += 1;
            }
            while at < length
                && record[at] <= b' '
                && (record[at] != separator || separator == b' ')
            {
                at += 1;
            }
            let start = at;
            let mut quoted = None;
            if at < length && record[at] == b'"' {
                let Some(close) = closing_quote(record, at + 1) else {
                    return false;
                };
                (quoted, at) = (Some(close), close + 1);
            }
            while at < length && record[at] != separator {
                at += 1;
            }
            let mut end = at;
            while end > start && record[end - 1] <= b' ' {
                end -= 1;
            }
            self.bounds.push(match quoted {
                Some(close) if close + 1 == end => {
                    let inner = &record[start + 1..close];
                    let from = start + 1 + inner.iter().take_while(|&&byte| byte <= b' ').count();
                    (from, from + trim(inner).len())
                }
                _ => (start, end),
            });
            if at >= length {
                return true;
            }
            at += 1;
        }
    }

    /// Empty past the record's end.
    pub fn get<'a>(&self, record: &'a [u8], place: usize) -> &'a [u8] {
        self.bounds
            .get(place)
            .map_or(&[], |&(start, end)| &record[start..end])
    }

    pub fn iter<'a>(
        &'a self,
        record: &'a [u8],
    ) -> impl DoubleEndedIterator<Item = &'a [u8]> + ExactSizeIterator {
        self.bounds
            .iter()
            .map(move |&(start, end)| &record[start..end])
    }
}

/// The first quote that is not doubled.
pub fn closing_quote(record: &[u8], mut at: usize) -> Option<usize> {
    loop {
        at += record.get(at..)?.iter().position(|&byte| byte == b'"')?;
        if record.get(at + 1) != Some(&b'"') {
            return Some(at);
        }
        at += 2;
    }
}
