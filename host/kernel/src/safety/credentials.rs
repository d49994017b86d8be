//! Finds credentials by their context: `name=value`, `name: value`, `--name value`, `Bearer value`,
//! and `user:password` after `-u` or before `@host`.

use std::ops::Range;

use super::links::{is_domain, is_host, is_ip_address};
use super::scan::{IDEOGRAPH, SYMBOL, Scan, is_one_of, is_quote};
use super::secret_names::{Secret, is_account, secret_named};
use super::secret_values::looks_real;

/// Labels that precede a mail address or a message id, and so are not user names.
const ADDRESS_LABELS: &str = "mail mailto email from to cc bcc id message-id thread redacted";

/// The credential that the separator at this byte introduces, if any.
pub fn at(scan: &Scan, at: usize) -> Option<Range<usize>> {
    after_name(scan, at).or_else(|| (scan.byte(at) == b':').then(|| after_user(scan, at))?)
}

fn after_name(scan: &Scan, at: usize) -> Option<Range<usize>> {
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
    let skip_padding = |from: usize| {
        from + scan
            .run(from, |byte| matches!(byte, b' ' | b'\\') || is_quote(byte))
            .len()
    };
    let mut start = skip_padding(at + 1 + usize::from(scan.byte(at + 1) == b'>'));
    // After `name= `, the next word is not the value.
    let assigned = assigned && scan.byte(at + 1) != b' ';
    let scheme = scan.run(start, is_value);
    if scheme.len() < 8
        && is_one_of(
            &scheme.to_ascii_lowercase(),
            "basic bearer token digest apikey",
        )
    {
        start = skip_padding(start + scheme.len());
    }
    let value = scan.run(start, is_value);
    looks_real(
        value,
        scan.run(start + value.len(), |_| true),
        secret,
        assigned,
    )
    .then(|| scan.extent(start, is_value))
}

fn after_user(scan: &Scan, colon: usize) -> Option<Range<usize>> {
    let user = Some(scan.run_back(colon, |byte| is_name(byte) || byte == b'@'))
        .filter(|user| !user.is_empty())?;
    let (start, value) = (colon + 1, scan.run(colon + 1, is_value));
    if follows_user_flag(scan, colon - user.len()) {
        let after = scan.run(start + value.len(), |_| true);
        return looks_real(value, after, Secret::MaybePassword, false)
            .then(|| scan.extent(start, is_value));
    }
    let password = &value[..value.iter().rposition(|byte| *byte == b'@')?];
    let end = start + password.len();
    let host = scan.run(end + 1, is_host);
    let (next, host) = (
        scan.byte(end + 1 + host.len()),
        host.strip_suffix(b".").unwrap_or(host),
    );
    let is_server = is_ip_address(host) || host == b"localhost";
    // People's addresses are at `mail.` hosts too.
    let is_service = host
        .split(|byte| *byte == b'.')
        .take(1)
        .any(|label| is_account(label) && label != b"mail");
    let secret = match next {
        b'(' if is_one_of(host, "tcp unix") => Secret::Password,
        // A later colon is checked separately, and a slash suggests `image:tag@digest`.
        _ if !(is_server || is_domain(host))
            || password.iter().any(|byte| b":/".contains(byte)) =>
        {
            return None;
        }
        _ if is_one_of(&user.to_ascii_lowercase(), ADDRESS_LABELS) => return None,
        _ if is_server || is_account(user) || is_service => Secret::MaybePassword,
        _ => Secret::IfRandom,
    };
    looks_real(password, &[], secret, secret == Secret::Password).then_some(start..end)
}

fn follows_user_flag(scan: &Scan, user: usize) -> bool {
    let end = user
        - scan
            .run_back(user, |byte| matches!(byte, b' ' | b'=') || is_quote(byte))
            .len();
    matches!(
        scan.run_back(end, is_name),
        b"-u" | b"--user" | b"--proxy-user"
    )
}

/// Whether a JSON key and its string are a credential together.
pub fn is_pair(key: &str, value: &str) -> bool {
    secret_named(key.as_bytes())
        .is_some_and(|_| super::find(&format!("{key}: {value}")) == Some(super::CREDENTIAL))
}

fn is_name(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-' | b'.')
}

fn is_value(byte: u8) -> bool {
    !matches!(byte, b' ' | IDEOGRAPH | SYMBOL) && !is_quote(byte)
}

fn named_before(scan: &Scan, sign: usize) -> Option<Secret> {
    let end = sign
        - scan
            .run_back(sign, |byte| {
                matches!(byte, b' ' | b'\\' | b']' | b'*') || is_quote(byte)
            })
            .len();
    let name = scan.run_back(end, is_name);
    // "API key: ..." has its name in two words.
    let spaced = || secret_named(scan.run_back(end, |byte| is_name(byte) || byte == b' '));
    if name.eq_ignore_ascii_case(b"key") {
        spaced()
    } else {
        secret_named(name)
    }
}
