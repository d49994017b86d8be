use std::io::{BufRead, BufReader, Write};
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use loopx_kernel::digest;
use serde_json::json;

use crate::support::{Project, closed_port, listen, says};

/// A mail server that answers the line starting with `at` with `instead`. Returns all that it
/// hears.
fn serve(at: &'static str, instead: &'static str) -> (u16, Arc<Mutex<String>>) {
    let heard = Arc::new(Mutex::new(String::new()));
    let transcript = Arc::clone(&heard);
    let port = listen(move |mut stream| {
        let mut in_text = false;
        let _ = stream.write_all(b"220 hello\r\n");
        for line in BufReader::new(stream.try_clone().unwrap())
            .lines()
            .map_while(Result::ok)
        {
            transcript.lock().unwrap().push_str(&format!("{line}\n"));
            let answer = match line.split(' ').next().unwrap() {
                word if in_text && word != "." => continue,
                word if word == at => instead,
                "EHLO" => "250-hello\r\n250 AUTH PLAIN",
                "AUTH" => "235 ok",
                "DATA" => "354 go on",
                _ => "250 ok",
            };
            in_text = answer.starts_with("354");
            while answer == "trickle" && stream.write_all(b"250-wait\r\n").is_ok() {
                thread::sleep(Duration::from_millis(200));
            }
            if answer == "hang up" || write!(stream, "{answer}\r\n").is_err() {
                return;
            }
        }
    });
    (port, heard)
}

fn project(port: u16, timeout_seconds: u64) -> Project {
    Project::new(
        json!({"kind": "smtp", "url": format!("smtp://127.0.0.1:{port}"), "from": "loopx@example.com",
        "username": "ann", "credential": {"file": "secret"}, "timeout_seconds": timeout_seconds,
        "targets": {"team": "team@example.com"}}),
    )
}

/// Python's mail parser is the independent reader.
fn digest_of_attachment(mail: &str) -> String {
    let script = "import email, hashlib, sys
part = email.message_from_file(sys.stdin).get_payload(1)
print(hashlib.sha256(part.get_payload(decode=True)).hexdigest(), end='')";
    let mut python = Command::new("python3")
        .args(["-c", script])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    python
        .stdin
        .take()
        .unwrap()
        .write_all(mail.as_bytes())
        .unwrap();
    String::from_utf8(python.wait_with_output().unwrap().stdout).unwrap()
}

#[test]
#[ignore = "needs python3"]
fn a_mail_carries_the_exact_bytes_and_its_effect_ref() {
    let (port, heard) = serve("", "");
    let (project, bytes) = (project(port, 120), b"one\n.\r\ntwo\r\xff");
    let call = project.delivery("a\r\nBcc: x@example.com", bytes, "team");
    assert_eq!(
        (
            project.provider().missing(),
            project.provider().preflight(&call)
        ),
        (vec![], Ok(()))
    );
    assert!(!heard.lock().unwrap().contains("MAIL"));

    assert_eq!(project.done(&call), call.effect_ref.as_str());
    let heard = heard.lock().unwrap().clone();
    let message_id = format!("Message-ID: <{}@example.com>", call.effect_ref);
    says(
        &heard,
        &[
            "AUTH PLAIN AGFubgBvcGVuLXNlc2FtZS00NzEx",
            "RCPT TO:<team@example.com>",
            &message_id,
        ],
    );
    assert!(heard.matches("RCPT").count() == 1 && !heard.contains("Bcc:"));
    assert_eq!(
        digest_of_attachment(heard.split_once("DATA\n").unwrap().1),
        digest::of_bytes(bytes)
    );
    says(project.look_up(&call), &["Unknown", "no readback"]);
}

#[test]
fn only_a_mail_whose_text_left_is_in_doubt() {
    for (at, instead, expected, mails) in [
        ("AUTH", "535 RAW", ["Failed", "535"], 0),
        ("RCPT", "550 RAW", ["Failed", "550"], 0),
        ("MAIL", "RAW garbage", ["Failed", "log"], 0),
        ("DATA", "hang up", ["Failed", "log"], 0),
        ("MAIL", "trickle", ["Failed", "`timeout_seconds`"], 0),
        (".", "451 RAW", ["Failed", "451"], 1),
        (".", "hang up", ["Unknown", "did not confirm"], 1),
        (".", "trickle", ["Unknown", "`timeout_seconds`"], 1),
    ] {
        let (port, heard) = serve(at, instead);
        let project = project(port, if instead == "trickle" { 4 } else { 120 });
        says(
            project.write(&project.delivery("a.md", b"a", "team")),
            &expected,
        );
        assert_eq!(
            heard.lock().unwrap().matches("Message-ID").count(),
            mails,
            "{at} {instead}"
        );
    }
    says(
        project(closed_port(), 120).provider().missing(),
        &["cannot be reached"],
    );
}

#[test]
fn the_greeting_names_a_host_and_the_entry_can_choose_it() {
    let (port, heard) = serve("", "");
    let mut project = project(port, 120);
    assert_eq!(project.provider().missing(), [""; 0]);
    let greeting = heard.lock().unwrap().lines().next().unwrap().to_owned();
    assert!(
        greeting.contains('.') && !greeting.contains('['),
        "{greeting}"
    );
    project.entry.helo_name = Some("lab.example.org".into());
    assert_eq!(project.provider().missing(), [""; 0]);
    says(heard.lock().unwrap(), &["EHLO lab.example.org"]);
}

#[test]
fn smtps_sends_no_password_to_a_server_without_tls() {
    let (port, heard) = serve("", "");
    let mut project = project(port, 120);
    project.entry.url = Some(format!("smtps://127.0.0.1:{port}"));
    says(
        project.write(&project.delivery("a.md", b"a", "team")),
        &["Failed", "not safely"],
    );
    assert!(!heard.lock().unwrap().contains("AUTH"));
}
