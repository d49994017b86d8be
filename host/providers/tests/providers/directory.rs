use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;
use std::time::Duration;

use loopx_providers::Lookup;
use serde_json::json;

use crate::support::{Project, crash_during_writes, says};

fn project() -> Project {
    Project::new(
        json!({"kind": "directory", "path": "out", "max_mib": 1, "targets": {"team": "a/b"}}),
    )
}

fn names_in(folder: &Path) -> Vec<String> {
    let mut names: Vec<_> = fs::read_dir(folder)
        .unwrap()
        .map(|it| it.unwrap().file_name().into_string().unwrap())
        .collect();
    names.sort();
    names
}

#[test]
fn delivers_once_even_after_the_file_is_collected() {
    let project = Project::new(json!({"kind": "directory", "path": "out"}));
    let call = project.delivery("../drafts/résumé\n$(x).md", b"text", "default");
    assert_eq!(
        (
            project.provider().missing(),
            project.provider().preflight(&call)
        ),
        (vec![], Ok(()))
    );
    assert_eq!(project.look_up(&call), Lookup::Absent);
    assert!(!project.path("out").exists());

    let name = project.done(&call);
    assert_eq!(
        names_in(&project.path("out")),
        [format!("{}-résumé___x_.md", call.effect_ref)]
    );
    assert_eq!(fs::read(project.path("out").join(&name)).unwrap(), b"text");
    fs::remove_file(project.path("out").join(&name)).unwrap();
    assert_eq!(
        project.look_up(&call),
        Lookup::Done {
            external_id: project.done(&call)
        }
    );
    assert_eq!(names_in(&project.path("out")), [""; 0]);

    // As after a crash just behind the rename.
    fs::remove_file(
        project
            .environment
            .local
            .join("effects")
            .join(call.effect_ref.as_str())
            .join("delivered"),
    )
    .unwrap();
    says(project.look_up(&call), &["Unknown", "collected"]);
}

#[test]
fn a_host_killed_at_any_instant_leaves_each_file_once_and_whole() {
    let (project, bytes) = (project(), vec![9; 100_000]);
    let calls = crash_during_writes(&project, 40, Duration::from_micros(150), |key| {
        project.delivery(key, &bytes, "team")
    });
    let names = names_in(&project.path("out/a/b"));
    assert_eq!(names.len(), calls.len());
    assert!(
        names
            .iter()
            .all(|name| fs::read(project.path("out/a/b").join(name)).unwrap() == bytes)
    );
}

#[test]
fn waits_for_an_earlier_attempt_no_longer_than_its_timeout() {
    let project = Project::new(json!({"kind": "directory", "path": "out", "timeout_seconds": 1}));
    let call = project.delivery("a.md", b"a", "default");
    let record = project
        .environment
        .local
        .join("effects")
        .join(call.effect_ref.as_str());
    fs::create_dir_all(&record).unwrap();
    let lock = fs::File::create(record.join("lock")).unwrap();
    lock.lock().unwrap();
    says(project.write(&call), &["Unknown", "still under way"]);
    assert!(!project.path("out").exists());
}

#[test]
fn never_overwrites() {
    let project = project();
    let call = project.delivery("a.md", b"ours", "team");
    let file = project.path(&format!("out/a/b/{}-a.md", call.effect_ref));
    fs::create_dir_all(file.parent().unwrap()).unwrap();
    fs::write(&file, "theirs").unwrap();
    says(project.write(&call), &["Failed", "never overwritten"]);
    says(project.look_up(&call), &["Unknown"]);
    assert_eq!(fs::read(file).unwrap(), b"theirs");
}

#[test]
fn sends_only_approved_bytes_to_a_listed_target_inside_its_folder() {
    let project = project();
    let call = project.delivery("a.md", b"approved", "team");
    fs::write(
        project
            .environment
            .local
            .join("content")
            .join(&call.content.as_ref().unwrap().digest),
        "edited",
    )
    .unwrap();
    says(project.provider().preflight(&call), &["approved digest"]);
    says(project.write(&call), &["Failed", "approved digest"]);
    says(
        project.write(&project.delivery("b.md", b"b", "teams")),
        &["Failed", "Did you mean `team`"],
    );
    says(
        project.write(&project.delivery("c.md", &vec![0; (1 << 20) + 1], "team")),
        &["Failed", "`max_mib`"],
    );
    assert!(!project.path("out").exists());

    let elsewhere = tempfile::tempdir().unwrap();
    for link in ["out", "out/a"] {
        symlink(elsewhere.path(), project.path(link)).unwrap();
        says(
            project.write(&project.delivery("d.md", b"d", "team")),
            &["Failed", "symbolic link"],
        );
        fs::remove_file(project.path(link)).unwrap();
        fs::create_dir(project.path(link)).unwrap();
    }
    assert_eq!(names_in(elsewhere.path()), [""; 0]);
}
