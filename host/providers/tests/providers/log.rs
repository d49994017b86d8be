//! Reading a job's output in pages.

use std::fs;

use loopx_providers::read_job_log;
use serde_json::json;

use crate::jobs;
use crate::support::SECRET;

#[test]
fn pages_tear_no_character_and_show_no_part_of_a_credential() {
    let project = jobs::project(json!({"kind": "process", "credential": {"file": "secret"}}));
    let read = |offset, has_ended| {
        read_job_log(&project.environment, &"fx-1".into(), offset, has_ended).unwrap()
    };
    assert_eq!(read(0, false).text, "");

    let record = project.environment.local.join("effects/fx-1");
    fs::create_dir_all(&record).unwrap();
    let head = format!("a{}", "é".repeat(1 << 19));
    let output = format!("{head} {SECRET} {}", &SECRET[..6]);
    fs::write(record.join("output.log"), output).unwrap();
    let stars = "*".repeat(SECRET.len());
    assert_eq!(
        read(head.len() as u64 + 3, false).text,
        format!("{} ", &stars[2..])
    );

    let first = read(0, false);
    let second = read(first.next_offset, false);
    assert!(first.has_more && !second.has_more);
    assert!(first.text + &second.text == format!("{head} {stars} "));
    assert_eq!(read(second.next_offset, true).text, SECRET[..6]);
    assert_eq!(read(u64::MAX, true).text, "");
}
