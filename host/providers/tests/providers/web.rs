//! `http`, `webhook` and downloads, against local servers that misbehave.

use std::io::{BufRead, BufReader, Read, Write};
use std::sync::{Arc, Mutex};

use loopx_kernel::provider::{Credential, Operation};
use loopx_kernel::{Code, Result};
use loopx_providers::{Lookup, Reading, download};
use serde_json::json;

use crate::jobs;
use crate::support::{
    Project, SECRET, closed_port, eventually, is_host, listen, passes_with, says,
};

/// Sends what comes before it, and then nothing until the client hangs up.
const STALL: &str = "<stall>";

pub struct Server {
    pub url: String,
    /// Each with its head in lower case, and its body.
    requests: Arc<Mutex<Vec<String>>>,
}

impl Server {
    /// Gives the answers in turn, and the last one from then on.
    pub fn answering(answers: &[&str]) -> Self {
        let answers: Vec<String> = answers.iter().map(|answer| answer.to_string()).collect();
        let requests = Arc::new(Mutex::new(Vec::new()));
        let seen = Arc::clone(&requests);
        let port = listen(move |mut stream| {
            let (mut reader, mut request) =
                (BufReader::new(stream.try_clone().unwrap()), String::new());
            while !request.ends_with("\r\n\r\n") {
                if reader.read_line(&mut request).unwrap_or(0) == 0 {
                    return;
                }
            }
            request.make_ascii_lowercase();
            let length = request
                .lines()
                .find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
            reader
                .by_ref()
                .take(length.unwrap_or(0))
                .read_to_string(&mut request)
                .unwrap();
            let answer = {
                let mut seen = seen.lock().unwrap();
                seen.push(request);
                &answers[seen.len().min(answers.len()) - 1]
            };
            let _ = stream.write_all(answer.trim_end_matches(STALL).as_bytes());
            if answer.ends_with(STALL) {
                let _ = reader.read(&mut [0]);
            }
        });
        Self {
            url: format!("http://127.0.0.1:{port}"),
            requests,
        }
    }

    pub fn requests(&self) -> Vec<String> {
        self.requests.lock().unwrap().clone()
    }
}

pub fn reply(status: u16, body: &str) -> String {
    format!(
        "HTTP/1.1 {status} X\r\nLocation: /moved\r\nConnection: close\r\nContent-Length: {}\r\n\r\n{body}",
        body.len()
    )
}

fn patience_for(answer: &str) -> u64 {
    if answer.ends_with(STALL) { 3 } else { 120 }
}

pub fn poller(url: &str, timeout_seconds: u64) -> Project {
    let poll = json!({"url": format!("{url}/runs/{{run}}?q={{run}}&n=1"), "params": {"run": {"type": "text"}}});
    Project::new(
        json!({"kind": "http", "credential": {"file": "secret"}, "max_mib": 1,
        "timeout_seconds": timeout_seconds, "operations": {"poll": poll}}),
    )
}

pub fn poll(project: &Project, run: &str) -> Result<Reading> {
    project.read(&project.call(Operation::Poll, "", json!({"run": run})))
}

pub fn webhook(url: &str, timeout_seconds: u64) -> Project {
    Project::new(
        json!({"kind": "webhook", "url": format!("{url}/in"), "readback": format!("{url}/in/{{effect_ref}}"),
        "credential": {"file": "secret"}, "timeout_seconds": timeout_seconds, "targets": {"team": "room 4"}}),
    )
}

#[test]
fn a_poll_encodes_its_parameters_and_retries_a_passing_fault() {
    let server = Server::answering(&[&reply(503, "RAW"), "", &reply(200, "fine")]);
    let project = poller(&server.url, 120);
    assert_eq!(project.provider().missing(), [""; 0]);
    says(poll(&project, "a/.."), &["not a usable path segment"]);
    assert_eq!(
        poll(&project, "a/b?c&d=#e f"),
        Ok(Reading::Bytes(b"fine".into()))
    );
    let encoded = "a%2fb%3fc%26d%3d%23e%20f";
    says(
        &server.requests()[2],
        &[
            &format!("get /runs/{encoded}?q={encoded}&n=1 "),
            &format!("bearer {SECRET}"),
        ],
    );
}

#[test]
fn a_credential_may_bring_its_own_scheme_and_is_still_kept_from_packs_and_the_log() {
    let server = Server::answering(&[&reply(200, SECRET), &reply(400, &format!("bad {SECRET}"))]);
    let project = poller(&server.url, 120);
    std::fs::write(
        project.path("secret"),
        format!("\u{feff}Basic {SECRET}\r\n"),
    )
    .unwrap();
    says(poll(&project, "r"), &["holds a declared credential"]);
    says(
        &server.requests()[0],
        &[&format!("authorization: basic {SECRET}")],
    );
    says(poll(&project, "r"), &["status 400"]);
    says(project.log(), &["bad [credential]"]);
}

#[test]
fn a_credential_file_may_lie_in_the_home_folder() {
    if is_host() {
        let server = Server::answering(&[&reply(200, "fine")]);
        let mut project = poller(&server.url, 120);
        project.entry.credential = Some(Credential::File("~/token".into()));
        poll(&project, "r").unwrap();
        return says(&server.requests()[0], &["bearer from-home"]);
    }
    let home = tempfile::tempdir().unwrap();
    std::fs::write(home.path().join("token"), "from-home").unwrap();
    passes_with(&[("HOME", home.path().to_str().unwrap())]);
}

#[test]
fn a_failed_poll_says_why_and_retries_only_what_may_pass() {
    for (answer, why, tries) in [
        (reply(500, "RAW"), "status 500", 3),
        (reply(404, "RAW"), "status 404", 1),
        (reply(401, "RAW"), "`credential`", 1),
        (reply(307, "RAW"), "redirects are not followed", 1),
        (reply(200, &"x".repeat((1 << 20) + 1)), "`max_mib`", 1),
        (reply(200, SECRET), "holds a declared credential", 1),
        (
            reply(200, "RAW cut").replace(" cut", ""),
            "connection ended",
            3,
        ),
        (
            reply(200, "RAW cut").replace(" cut", STALL),
            "`timeout_seconds`",
            1,
        ),
        ("RAW garbage\r\n\r\n".into(), "not HTTP", 3),
        (STALL.into(), "`timeout_seconds`", 1),
    ] {
        let server = Server::answering(&[&answer]);
        says(
            poll(&poller(&server.url, patience_for(&answer)), "r"),
            &["ProviderFailed", why],
        );
        assert_eq!(server.requests().len(), tries, "{why}");
    }
}

#[test]
fn a_server_that_is_down_is_not_ready_and_certainly_got_nothing() {
    for scheme in ["http", "https"] {
        let url = format!("{scheme}://127.0.0.1:{}", closed_port());
        says(poll(&poller(&url, 120), "r"), &["cannot be reached"]);
        let project = webhook(&url, 120);
        says(project.provider().missing(), &["cannot be reached"]);
        says(
            project.write(&project.delivery("a.md", b"a", "team")),
            &["Failed", "cannot be reached"],
        );
    }
}

#[test]
fn https_never_falls_back_to_plain_text() {
    let port = listen(|mut stream| {
        let _ = stream.write_all(reply(200, "RAW").as_bytes());
        let _ = stream.read_to_end(&mut Vec::new());
    });
    says(
        poll(&poller(&format!("https://127.0.0.1:{port}"), 120), "r"),
        &["TLS"],
    );
}

#[test]
fn a_webhook_gets_the_bytes_and_the_key_and_no_injected_header() {
    let server = Server::answering(&[&reply(201, r#"{"id": "m-7"}"#)]);
    let project = webhook(&server.url, 120);
    let call = project.delivery("a\r\nEvil: 1.md", b"Exact\r\nbytes\n", "team");
    assert_eq!(project.provider().preflight(&call), Ok(()));
    assert_eq!(project.done(&call), "m-7");
    let [request] = server.requests().try_into().unwrap();
    let (key, digest) = (
        format!("idempotency-key: {}", call.effect_ref),
        call.content.unwrap().digest,
    );
    says(
        &request,
        &[
            "post /in ",
            &key,
            &digest,
            "loopx-name: a__evil__1.md",
            "loopx-target: room%204",
        ],
    );
    assert!(request.ends_with("\r\n\r\nExact\r\nbytes\n"));
}

#[test]
fn a_webhook_is_posted_once_and_doubt_is_never_called_failure() {
    for (answer, outcome) in [
        (reply(200, "RAW garbage"), "Done"),
        (reply(200, r#"{"id": "RAW /a/b"}"#), "Done"),
        (reply(400, &format!("RAW {SECRET}")), "Failed"),
        (reply(429, "RAW"), "Failed"),
        (reply(308, "RAW"), "Failed"),
        (reply(303, "RAW"), "Unknown"),
        (reply(409, "RAW"), "Unknown"),
        (reply(502, "RAW"), "Unknown"),
        ("RAW garbage\r\n\r\n".into(), "Unknown"),
        (String::new(), "Unknown"),
        (STALL.into(), "Unknown"),
    ] {
        let server = Server::answering(&[&answer]);
        let project = webhook(&server.url, patience_for(&answer));
        says(
            project.write(&project.delivery("a.md", b"a", "team")),
            &[outcome],
        );
        eventually(|| server.requests().len() == 1);
        assert!(outcome == "Done" || !project.log().contains(SECRET));
    }
}

#[test]
fn a_readback_counts_only_if_it_names_the_delivery() {
    let mut project = webhook("http://127.0.0.1", 120);
    let call = project.delivery("a.md", b"a", "team");
    let named = json!({"effect_ref": call.effect_ref, "id": 12}).to_string();
    let server = Server::answering(&[
        &reply(404, &named),
        &reply(200, &named),
        &reply(404, "RAW"),
        &reply(200, "{}"),
        &reply(500, &named),
    ]);
    project.entry = webhook(&server.url, 120).entry;
    assert_eq!(project.look_up(&call), Lookup::Absent);
    assert_eq!(
        project.look_up(&call),
        Lookup::Done {
            external_id: "12".into()
        }
    );
    for _ in 0..3 {
        says(project.look_up(&call), &["Unknown"]);
    }
    says(
        server.requests(),
        &[&format!("get /in/{} ", call.effect_ref)],
    );
    project.entry.readback = None;
    says(project.look_up(&call), &["Unknown", "no `readback`"]);
}

#[test]
fn a_server_that_is_not_ray_is_not_believed() {
    for answer in [reply(200, "RAW"), reply(404, "RAW")] {
        let server = Server::answering(&[&answer]);
        let project = jobs::project(json!({"kind": "ray", "url": server.url}));
        let call = jobs::launch(&project, "one", "0");
        says(project.look_up(&call), &["Unknown"]);
        says(project.write(&call), &["Failed"]);
        assert!(
            server
                .requests()
                .iter()
                .all(|request| request.starts_with("get "))
        );
    }
}

#[test]
fn a_download_follows_a_few_redirects_and_keeps_to_its_limit() {
    let server = Server::answering(&[&reply(302, ""), &reply(200, "12345")]);
    assert_eq!(download(&server.url, 5), Ok(b"12345".into()));
    assert_eq!(
        download(&server.url, 4).unwrap_err().code,
        Code::LimitExceeded
    );
    says(
        download(&Server::answering(&[&reply(302, "")]).url, 5),
        &["redirects too often"],
    );
    says(
        download(&Server::answering(&[&reply(404, "")]).url, 5),
        &["status 404"],
    );
    says(download("no url", 5), &["malformed"]);
}
