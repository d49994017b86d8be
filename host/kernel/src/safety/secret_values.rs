//! Tells a real secret from a placeholder, a measurement or plain words.

use super::scan::is_one_of;
use super::secret_names::{Secret, secret_named};
use super::tokens::{case_changes, digit_changes, is_wordlike};

const PLACEHOLDERS: &str = "none null nil true false yes no unset empty required optional missing \
                            hidden masked redacted password secret token string todo";
/// Prefixes that introduce a variable's name.
const REFERENCES: [&str; 7] = [
    "$env:",
    "$",
    "env:",
    "env.",
    "os.",
    "process.env",
    "secrets.",
];
const UNITS: &str =
    "ns us ms s sec secs seconds min h b kb mb gb kib mib gib bytes flops tok tokens";

/// Whether `written` looks like a real secret. `after` is the text that follows it. `assigned` is
/// true for `name=value`, which unlike `name: value` is never prose.
pub fn looks_real(written: &[u8], after: &[u8], secret: Secret, assigned: bool) -> bool {
    let end = written
        .iter()
        .rposition(|byte| !b".,;:!?)]}".contains(byte))
        .map_or(0, |last| last + 1);
    let value = &written[..end];
    if value.len() < 4 || is_placeholder(value) || is_template(written, after) {
        return false;
    }
    let has = |test: fn(&u8) -> bool| value.iter().any(test);
    let (has_letter, has_digit) = (has(u8::is_ascii_alphabetic), has(u8::is_ascii_digit));
    let longest_part = parts(value).map(<[u8]>::len).max().unwrap_or(0);
    let is_mixed = has_digit || case_changes(value) > 1;
    let like_password = (value.len() >= 6 && (is_mixed || has(|byte| b"!@#$%^&*+".contains(byte))))
        || longest_part >= 16;
    let like_key = value.len() >= 8 && (is_mixed || longest_part >= if assigned { 10 } else { 16 });
    match secret {
        Secret::Password => assigned || like_password,
        _ if !has_letter || is_quantity(value) => {
            matches!(secret, Secret::Key | Secret::MaybeKey)
                && value.len() >= 12
                && value.iter().all(u8::is_ascii_digit)
        }
        Secret::Key => like_key,
        Secret::PasswordOrKey => like_password || like_key,
        Secret::MaybePassword => like_password && !is_phrase(value),
        Secret::MaybeKey => like_key && !is_phrase(value),
        Secret::IfRandom => !parts(value).all(is_wordlike),
        // Test runners print `PASS: TestName`.
        Secret::IfMixed => {
            assigned && parts(value).any(|part| case_changes(part) > 0 && digit_changes(part) > 3)
        }
    }
}

fn parts(value: &[u8]) -> impl Iterator<Item = &[u8]> {
    value.split(|byte| !byte.is_ascii_alphanumeric())
}

fn split_while(bytes: &[u8], test: impl Fn(&u8) -> bool) -> (&[u8], &[u8]) {
    bytes.split_at(bytes.iter().take_while(|byte| test(byte)).count())
}

/// `eval_top1_acc` or `perplexity`, unlike `hunter22`.
fn is_phrase(value: &[u8]) -> bool {
    value
        .iter()
        .all(|byte| byte.is_ascii_alphanumeric() || b"_-./".contains(byte))
        && parts(value).all(is_wordlike)
        && (parts(value).count() > 1 || !value.iter().any(u8::is_ascii_digit))
}

/// `1.5e-05`, `120.53ms`, `12ms/step`, or one of these at the head of a list.
fn is_quantity(value: &[u8]) -> bool {
    let first = value
        .split(|byte| b",;".contains(byte))
        .next()
        .unwrap_or_default();
    let (number, rest) = split_while(first, |byte| {
        byte.is_ascii_digit() || b".-+~".contains(byte)
    });
    let (unit, rate) = split_while(rest, |byte| *byte != b'/');
    let is_number =
        |text: &[u8]| str::from_utf8(text).is_ok_and(|text| text.parse::<f64>().is_ok());
    let is_unit = is_one_of(&unit.to_ascii_lowercase(), UNITS)
        || (number.contains(&b'.') && unit.len() <= 8 && !unit.iter().any(u8::is_ascii_digit));
    is_number(first)
        || (number.iter().any(u8::is_ascii_digit) && is_unit && parts(rate).all(is_wordlike))
}

/// Whether the whole value is a variable, a mask or an instruction. `$uperS3cret` is none.
fn is_placeholder(value: &[u8]) -> bool {
    let lower = value.to_ascii_lowercase();
    let is_reference = |opening: &&str| {
        lower.starts_with(opening.as_bytes()) && is_variable(&value[opening.len()..])
    };
    let is_redaction = |digest: &[u8]| parts(digest).take(1).flatten().all(u8::is_ascii_hexdigit);
    // `your-key-here` and `yourpassword`, unlike `yourdog123`.
    let is_instruction = |rest: &[u8]| {
        let noun = rest.strip_suffix(b"here").unwrap_or(rest);
        is_phrase(&lower)
            && (parts(rest).count() > 1 || noun == b"key" || secret_named(noun).is_some())
    };
    (value.contains(&b'_')
        && value
            .iter()
            .all(|byte| byte.is_ascii_uppercase() || *byte == b'_'))
        || is_one_of(&lower, PLACEHOLDERS)
        || lower.iter().all(|byte| b"x*.-_#".contains(byte))
        || REFERENCES.iter().any(is_reference)
        || lower.strip_prefix(b"redacted:").is_some_and(is_redaction)
        || lower.strip_prefix(b"your").is_some_and(is_instruction)
        || value.strip_prefix(b"%").is_some_and(is_percent_template)
}

/// Whether `text` is an identifier, alone or followed by a delimiter.
fn is_variable(text: &[u8]) -> bool {
    let (name, rest) = split_while(text, |byte| {
        byte.is_ascii_alphanumeric() || b"_.".contains(byte)
    });
    let unnumbered = &name[..name
        .iter()
        .rposition(|byte| !byte.is_ascii_digit())
        .map_or(0, |last| last + 1)];
    let reads_as_name = !name.iter().any(u8::is_ascii_lowercase)
        || !name.iter().any(u8::is_ascii_digit)
        || is_phrase(name)
        || secret_named(unnumbered).is_some();
    !name.is_empty()
        && reads_as_name
        && rest
            .first()
            .is_none_or(|next| b",;:&|/\\$%([)]}>-".contains(next))
}

/// What follows the `%` of `%NAME%` or `%s`.
fn is_percent_template(text: &[u8]) -> bool {
    let (name, rest) = split_while(text, |byte| byte.is_ascii_alphanumeric() || *byte == b'_');
    name.len() == 1 || (rest.starts_with(b"%") && is_variable(name))
}

/// `<key>`, `${KEY}`, `%(key)s`, or `<your key>`, which closes in a later word.
fn is_template(written: &[u8], after: &[u8]) -> bool {
    let inside = written
        .strip_prefix(b"$")
        .or(written.strip_prefix(b"%"))
        .unwrap_or(written);
    let closer = match inside.first() {
        Some(b'<') => b'>',
        Some(b'{') => b'}',
        Some(b'[') => b']',
        Some(b'(') => b')',
        _ => return false,
    };
    match inside.iter().rposition(|byte| *byte == closer) {
        Some(at) => parts(&inside[at + 1..]).take(1).flatten().count() <= 1,
        None => after.contains(&closer) && parts(inside).all(is_wordlike),
    }
}
