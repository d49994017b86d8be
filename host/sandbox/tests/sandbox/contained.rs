//! Misbehaviour that comes to nothing, while the call goes on.

use std::fs;
use std::io::ErrorKind;
use std::net::TcpListener;

use loopx_kernel::pack::limits::Limits;
use serde_json::json;

use crate::harness::*;

#[test]
fn a_sleep_passes_on_the_virtual_clock_alone() {
    let outcome = run_within(
        Limits {
            wall_seconds: 50,
            ..*LIMITS
        },
        "sleep",
        "{}",
        nothing(),
    );
    assert_eq!(output(&outcome)["slept_seconds"], 60);
}

#[test]
fn of_a_log_flood_only_the_end_is_kept() {
    let outcome = run("log-flood", "{}");
    assert_eq!(output(&outcome)["done"], true);
    assert_eq!(outcome.log.len(), 64 << 10);
    assert!(
        outcome
            .log
            .ends_with("last on stdout\nlast on stderr\nlast in the log\n")
    );

    let one_line = run_within(
        Limits {
            log_kib: 1,
            ..*LIMITS
        },
        "huge-log",
        r#"{"mib": 3}"#,
        nothing(),
    );
    assert_eq!(
        (output(&one_line)["done"].as_bool(), one_line.log.len()),
        (Some(true), 1024)
    );
}

#[test]
fn the_log_holds_no_terminal_escapes() {
    let log = run("escapes", "{}").log;
    assert!(log.contains("**bold**"));
    assert!(
        !log.contains(['\u{1b}', '\u{7}', '\u{9b}', '\u{202e}', '\r']),
        "{log:?}"
    );
}

#[test]
fn a_huge_request_never_reaches_the_imports() {
    let outcome = PACK.call(
        &command("huge-request", "{}"),
        &mut answering(|_| panic!("it was passed on")),
    );
    assert_eq!(
        output(&outcome)["row"]["refused"],
        "a request holds at most 65536 bytes"
    );
}

#[test]
fn there_are_no_files_sockets_or_environment() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("note.txt");
    fs::write(&file, "for the host alone").unwrap();
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();

    let arguments =
        json!({"file": {"handle": 0}, "port": listener.local_addr().unwrap().port()}).to_string();
    let outcome = PACK.call(
        &command("snoop", &arguments),
        &mut one_file(file.to_str().unwrap().as_bytes()),
    );
    assert_eq!(output(&outcome)["found"], json!([]));
    assert_eq!(listener.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
}

#[test]
fn the_largest_limits_do_not_overflow() {
    let mut limits = json!(Limits::default());
    limits
        .as_object_mut()
        .unwrap()
        .values_mut()
        .for_each(|limit| *limit = u64::MAX.into());
    let outcome = run_within(
        serde_json::from_value(limits).unwrap(),
        "escapes",
        "{}",
        nothing(),
    );
    assert_eq!(outcome.answer.unwrap().proposals.len(), 1);
}
