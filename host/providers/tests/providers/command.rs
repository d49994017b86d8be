use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::sync::LazyLock;
use std::time::Duration;

use loopx_providers::command::{self, End, Finished, Spec};
use loopx_providers::{Credentials, os};
use tempfile::tempdir;

use crate::support::{eventually, is_alive, is_host, pid_in, says, signal, start_host};

/// Leaves a grandchild that ignores SIGTERM and holds stdout.
const LINGER: &str = "trap '' TERM; sleep 600 & echo $! >pid";

fn spec(cwd: &Path) -> Spec<'_> {
    let timeout = Duration::from_secs(300);
    Spec {
        argv: &[],
        cwd,
        env: &[],
        credentials: &NO_CREDENTIALS,
        own_credential: None,
        stdin: b"",
        drain: false,
        timeout,
        max_output_bytes: 16 << 20,
        log: None,
        cancellation: &CANCELLATION,
        cancelled: &|| false,
    }
}

static CANCELLATION: LazyLock<os::Cancellation> = LazyLock::new(Default::default);
static NO_CREDENTIALS: LazyLock<Credentials> = LazyLock::new(Credentials::default);

fn run(spec: &Spec) -> loopx_kernel::Result<Finished> {
    command::run(spec, &mut |_| {})
}

fn sh(script: &str, spec: Spec) -> Finished {
    sh_with_stdout(script, spec).0
}

fn sh_with_stdout(script: &str, spec: Spec) -> (Finished, Vec<u8>) {
    let (argv, mut stdout) = (os::shell(script), Vec::new());
    let finished = command::run(
        &Spec {
            argv: &argv,
            ..spec
        },
        &mut |chunk| stdout.extend(chunk),
    );
    (finished.unwrap(), stdout)
}

fn assert_grandchild_ends(folder: &Path) {
    let pid = pid_in(&folder.join("pid"));
    eventually(|| !is_alive(&pid));
}

#[test]
fn reports_status_output_and_log() {
    let folder = tempdir().unwrap();
    let log = folder.path().join("logs/turn.log");
    let given = Spec {
        env: &[("WORD", "b c")],
        stdin: b"a ",
        log: Some(&log),
        ..spec(folder.path())
    };
    let (finished, stdout) = sh_with_stdout(r#"cat; echo "$WORD"; seq 5000 >&2; exit 3"#, given);
    assert_eq!(finished.end.to_string(), "exited with status 3");
    assert_eq!(stdout, b"a b c\n");
    assert!(finished.stderr_tail.ends_with("4999\n5000\n") && finished.stderr_tail.len() == 2048);
    says(fs::read_to_string(log).unwrap(), &["b c", r"\n17\n"]);
    assert_eq!(sh("kill -9 $$", spec(folder.path())).end, End::Signalled(9));
}

#[test]
fn finds_a_relative_program_from_its_folder_and_names_one_that_is_missing() {
    let folder = tempdir().unwrap();
    std::os::unix::fs::symlink("/bin/sh", folder.path().join("sh")).unwrap();
    assert_eq!(
        run(&Spec {
            argv: &["./sh".into()],
            ..spec(folder.path())
        })
        .unwrap()
        .end,
        End::Exited(0)
    );
    says(
        run(&Spec {
            argv: &["./nope".into()],
            ..spec(folder.path())
        }),
        &["cannot start `./nope`", "Install"],
    );
    says(run(&spec(folder.path())), &["the command is empty"]);
}

#[test]
fn large_input_never_blocks_whether_it_is_read_or_not() {
    let (folder, input) = (tempdir().unwrap(), vec![7; 4 << 20]);
    assert!(
        sh_with_stdout(
            "cat",
            Spec {
                stdin: &input,
                ..spec(folder.path())
            }
        )
        .1 == input
    );
    let (deaf, stdout) = sh_with_stdout(
        "head -c 1000000 /dev/zero",
        Spec {
            stdin: &input,
            ..spec(folder.path())
        },
    );
    assert_eq!((deaf.end, stdout.len()), (End::Exited(0), 1_000_000));
}

#[test]
fn the_output_limit_is_exact() {
    let folder = tempdir().unwrap();
    let end = |max_output_bytes| {
        sh(
            "printf 123; printf 45 >&2",
            Spec {
                max_output_bytes,
                ..spec(folder.path())
            },
        )
        .end
    };
    assert_eq!((end(5), end(4)), (End::Exited(0), End::Flooded));
}

#[test]
fn a_worker_behind_a_shell_has_time_to_clean_up() {
    let folder = tempdir().unwrap();
    let worker = "trap 'sleep 0.1; touch clean; exit' TERM; touch ready; sleep 600 & wait";
    let cancelled = || folder.path().join("ready").exists();
    let given = Spec {
        env: &[("WORKER", worker)],
        cancelled: &cancelled,
        ..spec(folder.path())
    };
    assert_eq!(
        sh(r#"sh -c "$WORKER" >/dev/null 2>&1; true"#, given).end,
        End::Cancelled
    );
    assert!(folder.path().join("clean").exists());
}

#[test]
fn every_end_takes_the_whole_group() {
    for (then, end) in [
        ("true", End::Exited(0)),
        ("yes", End::Flooded),
        ("wait", End::Cancelled),
        ("wait", End::TimedOut),
    ] {
        let folder = tempdir().unwrap();
        let cancelled = || end == End::Cancelled && !pid_in(&folder.path().join("pid")).is_empty();
        let timeout = Duration::from_secs(if end == End::TimedOut { 3 } else { 300 });
        let given = Spec {
            cancelled: &cancelled,
            timeout,
            ..spec(folder.path())
        };
        assert_eq!(sh(&format!("{LINGER}; {then}"), given).end, end);
        assert_grandchild_ends(folder.path());
    }
}

#[test]
fn the_group_ends_when_the_host_is_interrupted_or_killed() {
    if is_host() {
        CANCELLATION.catch_signals();
        // `timeout` moves to a process group of its own.
        let script = format!(
            r#"exec {} sh -c "$INNER""#,
            std::env::var("LAUNCHER").unwrap()
        );
        let inner = format!("head -c 1 >/dev/null; {LINGER}; wait");
        let given = Spec {
            env: &[("INNER", &inner)],
            stdin: b"x",
            ..spec(Path::new("."))
        };
        return assert_eq!(sh(&script, given).end, End::Interrupted);
    }
    for (name, launcher) in [
        ("INT", ""),
        ("TERM", "timeout 600"),
        ("KILL", ""),
        ("KILL", "timeout 600"),
    ] {
        let folder = tempdir().unwrap();
        let mut host = start_host(folder.path(), &[("LAUNCHER", launcher)]);
        pid_in(&folder.path().join("pid"));
        signal(name, &host.id().to_string());
        assert_eq!(host.wait().unwrap().success(), name != "KILL");
        assert_grandchild_ends(folder.path());
    }
}

#[test]
fn a_file_size_limit_is_an_error_and_not_a_death() {
    use rustix::process::{Resource, Rlimit, setrlimit};
    if is_host() {
        os::survive_file_size_limit();
        setrlimit(
            Resource::Fsize,
            Rlimit {
                current: Some(10),
                maximum: Some(10),
            },
        )
        .unwrap();
        return says(fs::write("large", [0; 100]), &["FileTooLarge"]);
    }
    let folder = tempdir().unwrap();
    assert!(
        start_host(folder.path(), &[])
            .wait_with_output()
            .unwrap()
            .status
            .success()
    );
    assert_eq!(fs::metadata(folder.path().join("large")).unwrap().len(), 10);
}

#[test]
fn a_private_folder_is_refused_once_others_can_write_to_it() {
    let folder = tempdir().unwrap();
    let private = folder.path().join("a/b");
    os::create_private_dir(&private).unwrap();
    assert_eq!(
        fs::metadata(&private).unwrap().permissions().mode() & 0o777,
        0o700
    );
    fs::set_permissions(&private, fs::Permissions::from_mode(0o770)).unwrap();
    says(os::create_private_dir(&private), &["other users can write"]);
}

#[test]
fn a_change_stamp_sees_an_edit_whose_time_was_set_back() {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, "one").unwrap();
    let before = fs::metadata(&file).unwrap();
    let is_same = || os::change_stamp(&before) == os::change_stamp(&fs::metadata(&file).unwrap());
    assert!(is_same());
    // File times move in ticks of a few milliseconds.
    std::thread::sleep(Duration::from_millis(30));
    fs::write(&file, "two").unwrap();
    file.as_file()
        .set_modified(before.modified().unwrap())
        .unwrap();
    assert!(!is_same());
}
