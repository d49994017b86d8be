//! One cell's text as a number, in the spellings that tools and spreadsheets write.

use super::{
    Decimal,
    source::{narrow, trim},
};

/// The most characters of a number that needs rewriting.
const LONGEST: usize = 48;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cell {
    Missing,
    /// May be NaN or infinite.
    Number(f64),
    /// Already divided by 100.
    Percent(f64),
    /// Such as `1,234`, which has two readings.
    Ambiguous,
    Text,
}

/// What is known of a file's decimal mark.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mark {
    Unknown,
    /// Shown by other cells.
    Seen(Decimal),
    /// Given by the user.
    Stated(Decimal),
}

impl Mark {
    pub fn is_comma(self) -> bool {
        matches!(
            self,
            Self::Seen(Decimal::Comma) | Self::Stated(Decimal::Comma)
        )
    }
}

#[inline(always)]
pub fn parse(text: &[u8], mark: Mark) -> Cell {
    if text.is_empty() {
        return Cell::Missing;
    }
    match plain(text, if mark.is_comma() { b',' } else { b'.' }) {
        Some(value) => Cell::Number(value),
        None => unusual(text, mark),
    }
}

/// The decimal mark that this cell proves, if it has only one reading.
pub fn mark_shown(text: &[u8]) -> Option<Decimal> {
    let at = text.iter().rposition(|byte| matches!(byte, b'.' | b','))?;
    let once = !text[..at].contains(&text[at]);
    let number = matches!(
        unusual(text, Mark::Unknown),
        Cell::Number(_) | Cell::Percent(_)
    );
    (once && number && !is_grouped(text, text[at])).then_some(if text[at] == b'.' {
        Decimal::Point
    } else {
        Decimal::Comma
    })
}

/// Up to 15 digits and a power of ten are both exact in a float, so one division rounds correctly.
/// This costs a fraction of the standard parser's fuel, which large files of short cells need.
#[inline(always)]
fn plain(text: &[u8], mark: u8) -> Option<f64> {
    let (sign, digits) = match text {
        [b'-', rest @ ..] => (-1.0, rest),
        _ => (1.0, text),
    };
    if digits.len() > 15 {
        return None;
    }
    let (mut whole, mut scale, mut factor) = (0_i64, 1_i64, 1);
    for &byte in digits {
        let digit = byte.wrapping_sub(b'0');
        if digit < 10 {
            whole = whole * 10 + i64::from(digit);
            scale *= factor;
        } else if byte == mark && factor == 1 {
            factor = 10;
        } else {
            return None;
        }
    }
    (digits.len() > usize::from(factor == 10)).then(|| sign * (whole as f64 / scale as f64))
}

fn standard(text: &[u8]) -> Option<f64> {
    let value: f64 = str::from_utf8(text).ok()?.parse().ok()?;
    // MLflow's databases cannot hold infinity, and store the largest float in its place.
    Some(if value.abs() == f64::MAX {
        value * 2.0
    } else {
        value
    })
}

fn standard_with_comma(text: &[u8]) -> Option<f64> {
    let mut copy = [0; LONGEST];
    let copy = copy.get_mut(..text.len())?;
    copy.copy_from_slice(text);
    *copy.iter_mut().find(|byte| **byte == b',')? = b'.';
    standard(copy)
}

#[inline(never)]
fn unusual(text: &[u8], mark: Mark) -> Cell {
    if let Some(value) = if mark.is_comma() {
        standard_with_comma(text)
    } else {
        standard(text)
    } {
        return Cell::Number(value);
    }
    let is_any = |words: &[&str]| {
        words
            .iter()
            .any(|word| word.as_bytes().eq_ignore_ascii_case(text))
    };
    if !text.first().is_some_and(u8::is_ascii_digit) {
        if is_any(&[
            "na", "n/a", "null", "none", "-", "--", "<na>", "#n/a", "\u{2014}", "\u{2013}",
        ]) {
            return Cell::Missing;
        }
        if is_any(&["#div/0!", "#num!", "nan(ind)", "-nan(ind)", ".nan"]) {
            return Cell::Number(f64::NAN);
        }
    }
    if let Some(inner) = unwrap(text) {
        return standard(inner).map_or(Cell::Text, Cell::Number);
    }
    match text {
        [number @ .., b'%'] => match localised(trim(number), mark, b"e-2") {
            Cell::Number(value) => Cell::Percent(value),
            other => other,
        },
        _ => localised(text, mark, b""),
    }
}

/// The number in `tensor(0.5, device='cuda:0')`, `np.float64(0.5)`, `[0.5]` or Keras's `""[0.5]""`.
fn unwrap(text: &[u8]) -> Option<&[u8]> {
    let inner = match text {
        [b'"', b'"', list @ .., b'"', b'"'] => list,
        [b'[', .., b']'] => text,
        [call @ .., b')'] => {
            let (name, arguments) = call.split_at(call.iter().position(|&byte| byte == b'(')?);
            let known = [
                &b"tensor"[..],
                b"tf.Tensor",
                b"array",
                b"Array",
                b"np.float",
                b"np.int",
            ];
            known.iter().find(|known| name.starts_with(known))?;
            arguments[1..].split(|&byte| byte == b',').next()?
        }
        _ => return None,
    };
    Some(trim(match inner {
        [b'[', number @ .., b']'] => number,
        _ => inner,
    }))
}

/// Whether the digits are in groups of three: `1,234` or `-12,345,678`, but not `0,123`.
fn is_grouped(text: &[u8], separator: u8) -> bool {
    let digits = text
        .strip_prefix(b"-")
        .or(text.strip_prefix(b"+"))
        .unwrap_or(text);
    let mut groups = digits.split(|&byte| byte == separator);
    digits.contains(&separator)
        && digits
            .iter()
            .all(|&byte| byte == separator || byte.is_ascii_digit())
        && groups
            .next()
            .is_some_and(|first| matches!(first, [b'1'..=b'9', ..]) && first.len() <= 3)
        && groups.all(|group| group.len() == 3)
}

/// Reads thousands separators, decimal commas and typographic digits and signs.
fn localised(text: &[u8], mark: Mark, exponent: &[u8]) -> Cell {
    let Some(text) = str::from_utf8(text)
        .ok()
        .filter(|text| text.len() <= LONGEST * 3 && text.chars().count() <= LONGEST)
    else {
        return Cell::Text;
    };
    let (mut ascii, mut length) = ([0; LONGEST], 0);
    for letter in text.trim().chars().map(narrow) {
        ascii[length] = match letter {
            '\u{2212}' | '\u{2013}' => b'-',
            '\u{a0}' | '\u{202f}' | '\u{2009}' | '\'' | '\u{2019}' => b' ',
            ' '..='~' => letter as u8,
            _ => return Cell::Text,
        };
        length += 1;
    }
    let text = &ascii[..length];
    let last = text.iter().rposition(|byte| matches!(byte, b'.' | b','));
    let decimal_at = match last {
        Some(at) if is_grouped(text, text[at]) => {
            let is_comma = text[at] == b',';
            match mark {
                _ if text[..at].contains(&text[at]) => {
                    // A spreadsheet in another locale turns 0.974836 into 974.836 and the like.
                    if !is_comma && mark != Mark::Stated(Decimal::Comma) {
                        return Cell::Ambiguous;
                    }
                    None
                }
                Mark::Unknown if is_comma => return Cell::Ambiguous,
                Mark::Seen(Decimal::Comma) if !is_comma => return Cell::Ambiguous,
                _ => (is_comma == mark.is_comma()).then_some(at),
            }
        }
        other => other,
    };
    let (whole, fraction) = text.split_at(decimal_at.unwrap_or(length));
    let separator = whole
        .iter()
        .copied()
        .find(|byte| matches!(byte, b'.' | b',' | b' '));
    if separator.is_some_and(|separator| {
        !is_grouped(whole, separator) || fraction.first() == Some(&separator)
    }) {
        return Cell::Text;
    }
    let (mut clean, mut length) = ([0; LONGEST + 3], 0);
    for &byte in whole
        .iter()
        .filter(|&&byte| Some(byte) != separator)
        .chain(fraction)
        .chain(exponent)
    {
        clean[length] = if byte == b',' { b'.' } else { byte };
        length += 1;
    }
    standard(&clean[..length]).map_or(Cell::Text, Cell::Number)
}
