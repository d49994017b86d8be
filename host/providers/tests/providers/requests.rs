//! Extra headers, `Retry-After`, and webhooks in Slack's format.

use std::fs;
use std::time::{Duration, Instant, SystemTime};

use serde_json::{Value, json};

use crate::support::{Project, SECRET, says};
use crate::web::{Server, poll, poller, reply, webhook};

fn busy(status: u16, retry_after: &str) -> String {
    reply(status, "RAW").replace("Location: /moved", &format!("Retry-After: {retry_after}"))
}

fn slack(url: &str) -> Project {
    let project = Project::new(json!({"kind": "webhook", "format": "slack",
        "url": "{credential}", "credential": {"file": "secret"}}));
    fs::write(project.path("secret"), url).unwrap();
    project
}

#[test]
fn headers_are_sent_and_one_can_carry_the_credential() {
    let server = Server::answering(&[&reply(200, "fine")]);
    let mut project = poller(&server.url, 120);
    project
        .entry
        .headers
        .insert("X-Team".into(), "vision".into());
    poll(&project, "r").unwrap();
    project
        .entry
        .headers
        .insert("X-Api-Key".into(), "v1 {credential}".into());
    poll(&project, "r").unwrap();
    let [bearer, keyed] = server.requests().try_into().unwrap();
    says(bearer, &["x-team: vision", "authorization: bearer"]);
    says(&keyed, &[&format!("x-api-key: v1 {SECRET}")]);
    assert!(!keyed.contains("authorization"));
}

#[test]
fn a_short_retry_after_is_waited_for() {
    let server = Server::answering(&[&busy(429, "2"), &reply(200, "fine")]);
    let (project, started) = (webhook(&server.url, 120), Instant::now());
    project.done(&project.delivery("a.md", b"a", "team"));
    assert!(started.elapsed() >= Duration::from_millis(1990));
    assert_eq!(server.requests().len(), 2);
}

#[test]
fn a_long_retry_after_holds_back_later_calls_to_that_server() {
    let date = httpdate::fmt_http_date(SystemTime::now() + Duration::from_secs(1800));
    for answer in [
        busy(429, "1800"),
        busy(503, &date),
        busy(429, &u64::MAX.to_string()),
    ] {
        let server = Server::answering(&[&answer]);
        let mut project = poller(&server.url, 120);
        says(poll(&project, "r"), &["Retry-After"]);
        says(poll(&project, "r"), &["Retry-After"]);
        assert_eq!(server.requests().len(), 1);
        project.entry = poller(&Server::answering(&[&reply(200, "fine")]).url, 120).entry;
        poll(&project, "r").unwrap();
    }
}

#[test]
fn only_a_post_that_certainly_did_nothing_is_repeated() {
    for (answer, outcome, posts) in [
        (busy(429, "0"), "Failed", 3),
        (busy(503, "0"), "Unknown", 1),
    ] {
        let server = Server::answering(&[&answer]);
        let project = webhook(&server.url, 120);
        says(
            project.write(&project.delivery("a.md", b"a", "team")),
            &[outcome],
        );
        assert_eq!(server.requests().len(), posts);
    }
}

#[test]
fn a_slack_webhook_gets_escaped_text_and_its_url_stays_secret() {
    let echo = reply(404, &format!("Cannot POST /services/{SECRET}"));
    let server = Server::answering(&[&reply(200, "ok"), &echo]);
    let project = slack(&format!("{}/services/{SECRET}\n", server.url));
    assert_eq!(project.provider().missing(), [""; 0]);
    let call = project.delivery("note", "<!channel> \"é\" &\nmore".as_bytes(), "default");
    project.done(&call);
    let request = server.requests().remove(0);
    let (head, body) = request.split_once("\r\n\r\n").unwrap();
    says(
        head,
        &[&format!("post /services/{SECRET} "), "application/json"],
    );
    assert!(!head.contains("authorization"));
    assert_eq!(
        serde_json::from_str::<Value>(body).unwrap(),
        json!({"text": "&lt;!channel&gt; \"é\" &amp;\nmore"})
    );

    says(project.write(&call), &["Failed", "404"]);
    assert!(!project.log().contains("services"));
    for (bytes, why) in [(vec![0xff], "UTF-8"), (vec![b'a'; 40_001], "40000")] {
        says(
            project.write(&project.delivery("a", &bytes, "default")),
            &["Failed", why],
        );
    }
    assert_eq!(server.requests().len(), 2);
}

#[test]
fn a_secret_url_must_be_a_url_and_travel_encrypted() {
    for (url, why) in [
        ("http://hooks.invalid/x", "unencrypted"),
        ("xoxb-1", "not the webhook's"),
        ("file:///x", "not the webhook's"),
    ] {
        let project = slack(url);
        says(project.provider().missing(), &[why]);
        says(
            project.write(&project.delivery("a", b"a", "default")),
            &["Failed", why],
        );
    }
}
