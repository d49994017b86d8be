//! URLs of any scheme, and remote locations that have none.

use std::ops::Range;

use super::scan::{Scan, is_one_of, is_path_byte};

/// Whoever has one of these addresses can post to it.
const WEBHOOKS: [&str; 4] = [
    "hooks.slack.com/services/",
    "hooks.slack.com/workflows/",
    "hooks.slack.com/triggers/",
    "discord.com/api/webhooks/",
];

/// The link or remote location that matches at this byte, if any.
pub fn at(scan: &Scan, at: usize) -> Option<Range<usize>> {
    let start = match scan.byte(at) {
        b':' => url(scan, at).or_else(|| remote(scan, at))?,
        b'/' => private_host(scan, at)?,
        b'w' if is_web_address(scan, at) => at,
        _ => return None,
    };
    let found = scan.extent(start, is_path_byte);
    Some(start..found.end.max(at + 1))
}

/// The parts of a link that are credentials: `user:password` before the host, and a webhook's
/// address.
pub fn credential_at(scan: &Scan, at: usize) -> Option<Range<usize>> {
    if scan.rest(at).starts_with(b"://") {
        let server = scan.run(at + 3, |byte| is_path_byte(byte) && byte != b'/');
        let login = &server[..server.iter().rposition(|byte| *byte == b'@')?];
        return login.contains(&b':').then(|| at + 3..at + 3 + login.len());
    }
    let start = (scan.byte(at) == b'/').then(|| at - scan.run_back(at, is_host).len())?;
    let is_webhook = WEBHOOKS
        .iter()
        .any(|hook| scan.rest(start).starts_with(hook.as_bytes()));
    is_webhook.then(|| scan.extent(start, is_path_byte))
}

/// Whether the byte can be part of a host name.
pub fn is_host(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'.' | b'-' | b'_')
}

fn url(scan: &Scan, colon: usize) -> Option<usize> {
    if !scan.rest(colon).starts_with(b"://") || !is_path_byte(scan.byte(colon + 3)) {
        return None;
    }
    Some(
        colon
            - scan
                .run_back(colon, |byte| is_host(byte) || byte == b'+')
                .len(),
    )
}

fn is_web_address(scan: &Scan, at: usize) -> bool {
    scan.rest(at).starts_with(b"www.")
        && scan.starts_word(at)
        && is_domain(trim_dots(scan.run(at + 4, is_host)))
}

/// `user@host:path`, `host.example.com:path/x` or `10.0.0.7:8080`.
fn remote(scan: &Scan, colon: usize) -> Option<usize> {
    let host = scan.run_back(colon, is_host);
    if host.is_empty() {
        return None;
    }
    let path = scan.run(colon + 1, |byte| {
        is_host(byte) || matches!(byte, b'/' | b'~')
    });
    let (has_folder, host_start) = (path.contains(&b'/'), colon - host.len());
    let opens_with = *path.first()?;
    if scan.before(host_start, 1) != b'@' {
        let named = matches!(opens_with, b'/' | b'~')
            || (has_folder && is_one_of(last_label(host), "com org net io"));
        return (is_ip_address(host) || is_internal(host) || (named && is_domain(host)))
            .then_some(host_start);
    }
    let user = scan.run_back(host_start - 1, is_host);
    let start = host_start - 1 - user.len();
    // `team/repo@abc1234:src/a.py` names a revision, and `mail:ann@example.org:7` an address.
    let qualified = matches!(scan.before(start, 1), b'/' | b':');
    let is_machine = host.first().is_some_and(u8::is_ascii_alphabetic)
        && !host.iter().all(u8::is_ascii_hexdigit);
    let is_remote = is_ip_address(host)
        || user == b"git"
        || (is_domain(host) && (has_folder || !qualified))
        || (is_machine && has_folder && (!qualified || opens_with == b'/'));
    (is_remote && !user.is_empty()).then_some(start)
}

/// `wiki.corp/page`, `10.0.0.7/admin` or a webhook, unlike the network `10.0.0.0/8`.
fn private_host(scan: &Scan, slash: usize) -> Option<usize> {
    let host = scan.run_back(slash, is_host);
    let is_address =
        (is_internal(host) || is_ip_address(host)) && scan.byte(slash + 1).is_ascii_alphabetic();
    let start = slash - host.len();
    (is_address
        || WEBHOOKS
            .iter()
            .any(|hook| scan.rest(start).starts_with(hook.as_bytes())))
    .then_some(start)
}

fn trim_dots(host: &[u8]) -> &[u8] {
    &host[..host
        .iter()
        .rposition(|byte| *byte != b'.')
        .map_or(0, |last| last + 1)]
}

fn last_label(host: &[u8]) -> &[u8] {
    host.rsplit(|byte| *byte == b'.').next().unwrap_or_default()
}

/// Whether `host` ends in a dot and two or more letters.
pub fn is_domain(host: &[u8]) -> bool {
    let ending = last_label(host);
    ending.len() > 1 && host.len() > ending.len() + 1 && ending.iter().all(u8::is_ascii_alphabetic)
}

fn is_internal(host: &[u8]) -> bool {
    is_domain(host) && is_one_of(last_label(host), "internal intranet corp lan")
}

/// Whether `host` is an IPv4 address.
pub fn is_ip_address(host: &[u8]) -> bool {
    str::from_utf8(host).is_ok_and(|host| host.parse::<std::net::Ipv4Addr>().is_ok())
}
