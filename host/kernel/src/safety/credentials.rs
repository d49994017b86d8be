//! Credentials known by the name in front of them: `name=value`, `name: value`, `--name value`, `Bearer value`.

use std::ops::Range;

use super::scan::{IDEOGRAPH, SYMBOL, Scan, is_one_of, is_quote};

const PASSWORD_ENDINGS: [&str; 4] = ["password", "passwd", "passphrase", "passcode"];
const KEY_ENDINGS: [&str; 19] = [
    "token",
    "secret",
    "credential",
    "credentials",
    "authorization",
    "cookie",
    "apikey",
    "accesskey",
    "accesskeyid",
    "secretkey",
    "privatekey",
    "accountkey",
    "signingkey",
    "encryptionkey",
    "licensekey",
    "masterkey",
    "appkey",
    "authkey",
    "subscriptionkey",
];
const PLACEHOLDERS: &str = "none null nil true false yes no unset empty required optional missing hidden masked \
    redacted password secret token string todo";

#[derive(Clone, Copy, PartialEq)]
enum Secret {
    /// Chosen by a person, so it may be short.
    Password,
    Key,
}

pub fn at(scan: &Scan, at: usize) -> Option<Range<usize>> {
    let (secret, assigned) = match scan.byte(at) {
        b'=' => (named_before(scan, at)?, scan.before(at, 1) != b' '),
        b':' => (named_before(scan, at)?, false),
        b' ' => match scan.run_back(at, is_name) {
            word if word.eq_ignore_ascii_case(b"bearer") => (Secret::Key, false),
            word if word.starts_with(b"--") => (secret_named(word)?, false),
            _ => return None,
        },
        _ => return None,
    };
    let skip_padding = |from: usize| from + scan.run(from, |byte| matches!(byte, b' ' | b'\\') || is_quote(byte)).len();
    let mut start = skip_padding(at + 1 + usize::from(scan.byte(at + 1) == b'>'));
    // After `name= `, the next word is not the value.
    let assigned = assigned && scan.byte(at + 1) != b' ';
    let scheme = scan.run(start, is_value);
    if scheme.len() < 8 && is_one_of(&scheme.to_ascii_lowercase(), "basic bearer token digest apikey") {
        start = skip_padding(start + scheme.len());
    }
    looks_real(scan.run(start, is_value), secret, assigned).then(|| scan.extent(start, is_value))
}

/// Whether a JSON key and its string are a credential together.
pub fn is_pair(key: &str, value: &str) -> bool {
    secret_named(key.as_bytes()).is_some_and(|_| super::find(&format!("{key}: {value}")) == Some(super::CREDENTIAL))
}

fn is_name(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-' | b'.')
}

fn is_value(byte: u8) -> bool {
    !matches!(byte, b' ' | IDEOGRAPH | SYMBOL) && !is_quote(byte)
}

fn named_before(scan: &Scan, sign: usize) -> Option<Secret> {
    let end = sign - scan.run_back(sign, |byte| matches!(byte, b' ' | b'\\' | b']' | b'*') || is_quote(byte)).len();
    let name = scan.run_back(end, is_name);
    // "API key: ..." has its name in two words.
    let spaced = || secret_named(scan.run_back(end, |byte| is_name(byte) || byte == b' '));
    if name.eq_ignore_ascii_case(b"key") { spaced() } else { secret_named(name) }
}

/// Only a name's ending counts: `db_password` holds a secret, and `password_reset_ctr` does not.
fn secret_named(name: &[u8]) -> Option<Secret> {
    let ends_with = |ending: &&str| {
        let mut letters = name.iter().rev().filter(|byte| byte.is_ascii_alphanumeric());
        ending.bytes().rev().all(|wanted| letters.next().is_some_and(|byte| byte.eq_ignore_ascii_case(&wanted)))
    };
    let last_word = name.rsplit(|byte| !byte.is_ascii_alphanumeric()).next()?;
    let is_word = |word: &&str| last_word.eq_ignore_ascii_case(word.as_bytes());
    if PASSWORD_ENDINGS.iter().any(ends_with) || is_word(&"pwd") {
        return Some(Secret::Password);
    }
    let is_key_variable = name.ends_with(b"_KEY") || name.ends_with(b"_PASS");
    (KEY_ENDINGS.iter().any(ends_with) || ["ak", "sk", "auth"].iter().any(is_word) || is_key_variable)
        .then_some(Secret::Key)
}

/// `assigned` is true for `name=value`, which unlike `name: value` is never a sentence.
fn looks_real(value: &[u8], secret: Secret, assigned: bool) -> bool {
    let value = &value[..value.iter().rposition(|byte| !b".,;:!?)]}".contains(byte)).map_or(0, |last| last + 1)];
    let has = |test: fn(&u8) -> bool| value.iter().any(test);
    if value.len() < 4 || is_placeholder(value) {
        return false;
    }
    let has_letter = has(u8::is_ascii_alphabetic);
    let has_digit = has(u8::is_ascii_digit);
    let humps = value.windows(2).filter(|pair| pair[0].is_ascii_lowercase() && pair[1].is_ascii_uppercase()).count();
    let longest_part = value.split(|byte| !byte.is_ascii_alphanumeric()).map(<[u8]>::len).max().unwrap_or(0);
    if secret == Secret::Password {
        let mixed = has_digit || humps > 1 || has(|byte| b"!@#$%^&*+".contains(byte));
        return assigned || (value.len() >= 6 && mixed) || longest_part >= 16;
    }
    let is_number = str::from_utf8(value).is_ok_and(|text| text.parse::<f64>().is_ok());
    if is_number || !has_letter {
        return value.len() >= 12 && value.iter().all(u8::is_ascii_digit);
    }
    value.len() >= 8 && (has_digit || humps > 1 || longest_part >= if assigned { 10 } else { 16 })
}

/// A variable, a template, a mask or an expression in place of the secret.
fn is_placeholder(value: &[u8]) -> bool {
    let lower = value.to_ascii_lowercase();
    let is_variable = value.contains(&b'_') && value.iter().all(|byte| byte.is_ascii_uppercase() || *byte == b'_');
    let openings =
        ["$", "<", "{", "[", "(", "%", "redacted:", "your", "env:", "env.", "os.", "process.env", "secrets."];
    is_variable
        || is_one_of(&lower, PLACEHOLDERS)
        || openings.iter().any(|opening| lower.starts_with(opening.as_bytes()))
        || lower.iter().all(|byte| b"x*.-_#".contains(byte))
}
