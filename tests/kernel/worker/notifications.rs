//! What the owner is told, and that it is told once.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::mpsc;

use super::*;

#[test]
fn a_burst_is_one_public_safe_message_with_the_commands() {
    let site = Site::new("");
    site.add_todos(5);
    for n in 1..=5 {
        site.ok(&format!(
            "gate open --todo-id todo-{n} --question 'Copy /home/dev/secret.txt?\nA private line'"
        ));
    }
    let worker = site.work("");
    eventually("a message came", || !site.messages().is_empty());
    worker.stop();
    let _worker = site.work("");
    site.ok("gate reject --gate-id gate-1 --as-owner");
    eventually("the next came", || {
        site.mentions("todo-1 is in review") == 1
    });
    assert_eq!(
        [
            site.messages().len(),
            site.mentions("loopx gate approve --gate-id"),
            site.mentions("/home/dev"),
            site.mentions("private line")
        ],
        [2, 5, 0, 0]
    );
}

#[test]
fn only_the_chosen_events_are_sent() {
    let site = Site::with(
        &REGISTRY.replace(
            "{provider: box}",
            "{provider: box, events: [goal_finished]}",
        ),
        "",
    );
    site.add_todos(2);
    site.ok("gate open --todo-id todo-1 --question 'This too?'");
    let _worker = site.work("");
    eventually("the free todo was done", || site.count("done") == 1);
    site.approve();
    eventually("the end was told", || {
        site.mentions("goal is finished") == 1
    });
    assert_eq!(site.mentions("gate"), 0);
}

#[test]
fn a_crash_on_either_side_of_the_send_gives_one_message() {
    for point in ["before_notification", "after_notification"] {
        let site = Site::new("");
        site.ok("gate open --question 'Go on?'");
        site.crash(point, "work");
        let _worker = site.work("");
        eventually("it was settled", || {
            site.ok("log").to_string().contains("was sent")
        });
        assert_eq!(site.mentions("gate-1 is open"), 1);
    }
}

#[test]
fn a_webhook_gets_slacks_json_and_holds_no_work_back_while_it_is_down() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let hook = format!(
        "{{kind: webhook, url: 'http://{}/hook'}}",
        listener.local_addr().unwrap()
    );
    let (bodies, received) = mpsc::channel();
    std::thread::spawn(move || {
        let mut statuses = ["503 Down", "200 OK"].into_iter();
        for stream in listener.incoming() {
            let mut stream = BufReader::new(stream.unwrap());
            let head: Vec<_> = stream
                .by_ref()
                .lines()
                .map_while(Result::ok)
                .take_while(|line| !line.is_empty())
                .collect();
            // A probe only connects.
            let Some(length) = head.iter().find_map(|line| {
                line.to_lowercase()
                    .strip_prefix("content-length: ")?
                    .parse()
                    .ok()
            }) else {
                continue;
            };
            let mut body = vec![0; length];
            stream.read_exact(&mut body).unwrap();
            let Some(status) = statuses.next() else {
                return;
            };
            write!(
                stream.get_mut(),
                "HTTP/1.1 {status}\r\nContent-Length: 2\r\nConnection: close\r\n\r\nok"
            )
            .unwrap();
            bodies
                .send(serde_json::from_slice::<Value>(&body).unwrap())
                .unwrap();
        }
    });
    let site = Site::with(
        &REGISTRY.replace("{kind: directory, path: OUTSIDE/box}", &hook),
        "",
    );
    site.add_todos(1);
    site.ok("gate open --todo-id todo-1 --question 'Tell <!channel> & go?'");
    let _worker = site.work("");
    eventually("the channel failed", || {
        site.ok("log").to_string().contains("will be tried again")
    });
    site.add_todo(PASSES);
    eventually("work went on", || site.count("done") == 1);

    site.pass(10);
    eventually("it was sent", || {
        site.ok("log").to_string().contains("box was sent")
    });
    let (refused, accepted) = (received.recv().unwrap(), received.recv().unwrap());
    assert_eq!(refused, accepted);
    says(&accepted["text"], "Tell &lt;!channel&gt; &amp; go?");
}

#[test]
fn an_edit_that_redirects_notifications_is_held_and_told_to_the_old_channel() {
    let site = Site::with(
        &format!("{REGISTRY}  other: {{kind: directory, path: elsewhere}}\n"),
        "",
    );
    site.install("other");
    site.add_todos(1);
    site.ok("turn begin --agent-id a1");
    site.edit_registry("{provider: box}", "{provider: other}");
    let _worker = site.work("");
    eventually("the owner heard", || {
        site.mentions("loopx registry accept") == 1
    });
    assert!(
        fs::read_dir(site.root.join("elsewhere"))
            .into_iter()
            .flatten()
            .next()
            .is_none()
    );
}

#[test]
fn a_mail_that_is_not_confirmed_is_not_sent_again() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let mail = format!(
        "{{kind: smtp, url: 'smtp://{}', from: a@example.org, targets: {{default: b@example.org}}}}",
        listener.local_addr().unwrap()
    );
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let (lines, mut is_data) = (BufReader::new(stream.try_clone().unwrap()).lines(), false);
            write!(stream, "220 Ready\r\n").ok();
            for line in lines.map_while(Result::ok).take_while(|line| line != ".") {
                if !is_data {
                    is_data = line == "DATA";
                    write!(stream, "{} Go on\r\n", if is_data { 354 } else { 250 }).ok();
                }
            }
        }
    });
    let site = Site::with(
        &REGISTRY.replace("{kind: directory, path: OUTSIDE/box}", &mail),
        "",
    );
    site.ok("gate open --question 'Go on?'");
    site.ok("turn run --until-idle");
    says(&site.ok("log --kind notification"), "may not have arrived");
}

#[test]
fn an_empty_quota_is_told_once_in_a_window_that_spans_midnight() {
    let site = Site::with(
        &REGISTRY.replace(
            "    executor:",
            "    quota: {slots: 1, window_hours: 24}\n    executor:",
        ),
        "",
    );
    site.write("../clock", "2031-01-01T23:59:00Z");
    site.add_todos(3);
    for (seconds, count) in [(0, 1), (120, 1), (DAY, 2)] {
        site.pass(seconds);
        site.ok("turn run --until-idle");
        assert_eq!(site.mentions("quota has run out"), count);
    }
}
