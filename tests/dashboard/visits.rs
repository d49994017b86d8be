//! What counts as the last visit.

use std::process::Stdio;

use crate::client::Server;
use crate::support::{PLAIN, Project};

#[test]
fn a_visit_ends_after_an_hour_away_or_with_its_server_and_not_by_a_refresh() {
    let project = Project::with(PLAIN);
    let clock = project.root.with_file_name("clock");
    let set_clock = |time: &str| std::fs::write(&clock, format!("2030-01-01T{time}:00Z")).unwrap();
    let command = |line: &str| {
        let mut command = project.command(line);
        command.env("LOOPX_TEST_CLOCK", &clock);
        command
    };
    let complete = |name: &str| {
        let add = format!("todo add --text {name} --validation-command true");
        for line in [&add, "turn run -- true"] {
            assert!(
                command(line)
                    .stdout(Stdio::null())
                    .status()
                    .unwrap()
                    .success()
            );
        }
    };
    let listed = |server: &Server, path: &str| {
        let page = server.page(path);
        let names = ["Evening", "Night"].into_iter();
        names.filter(|name| page.contains(name)).collect::<Vec<_>>()
    };

    set_clock("01:00");
    complete("Evening");
    set_clock("01:10");
    let server = Server::run(command("serve --as-owner"));
    assert_eq!(listed(&server, "/"), ["Evening"]);
    set_clock("03:00");
    complete("Night");
    set_clock("05:00");
    assert_eq!(listed(&server, "/?live=1"), ["Evening", "Night"]);
    for time in ["08:00", "08:01", "08:50"] {
        set_clock(time);
        assert_eq!(listed(&server, "/"), ["Night"], "{time}");
    }
    assert_eq!(
        listed(&Server::run(command("serve")), "/").len(),
        2,
        "another viewer"
    );
    let server = Server::run(command("serve --as-owner"));
    assert_eq!(listed(&server, "/").len(), 0);
    assert_eq!(listed(&server, "/?hours=24").len(), 2);
}
