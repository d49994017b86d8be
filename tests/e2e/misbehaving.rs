//! Whatever a pack does, the host stays up, says what happened, and keeps its state.

use std::fs;
use std::net::TcpListener;

use serde_json::json;

use crate::support::{PLAIN, Project, packs, reply, text, together};
use crate::{misbehaving_project, pin, write};

#[test]
fn sleep_and_noise_are_contained() {
    let project = misbehaving_project("limits: {wall_seconds: 50}");
    assert_eq!(
        project.ok("misbehaving sleep --goal-id g")["slept_seconds"],
        60
    );
    let flood = project
        .command("misbehaving log-flood --goal-id g")
        .output()
        .unwrap();
    assert_eq!(reply(&flood)["done"], true);
    assert!(
        flood.stderr.len() < 200,
        "the pack's log reached the terminal"
    );
}

#[test]
fn terminal_escapes_never_reach_the_caller() {
    let project = misbehaving_project("");
    for line in [
        "misbehaving escapes",
        "--format json misbehaving escapes",
        "misbehaving refuse",
        "status --goal-id g",
    ] {
        let shown = project.shown(line);
        assert!(
            shown.contains("script"),
            "{line} showed none of the pack's words: {shown}"
        );
        assert!(
            !shown.contains(|c: char| c.is_control() && c != '\n') && !shown.contains("\\u001b"),
            "{line}: {shown:?}"
        );
    }
    let refusal = project
        .refused("misbehaving refuse", "pack_refused")
        .to_string();
    assert!(
        refusal.len() < 5_000 && !refusal.contains("/home/"),
        "{refusal}"
    );
}

#[test]
fn a_pack_finds_nothing_outside_its_own_state() {
    let project = misbehaving_project("");
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    project.write(
        "path.txt",
        project.write("in/data.txt", "x").to_str().unwrap(),
    );
    let port = listener.local_addr().unwrap().port();
    assert_eq!(
        project.ok(&format!(
            "misbehaving snoop --goal-id g --file path.txt --port {port}"
        ))["found"],
        json!([])
    );

    project.ok(&write("t1"));
    project.ok("misbehaving put --goal-id other --key theirs");
    project.add_todo("--goal-id g");
    for (goal, pack, collection) in [
        ("other", "misbehaving", "notes"),
        ("g", "ml_experiment", "ledger"),
    ] {
        let line = format!(
            "misbehaving snoop-rows --goal-id g --goal {goal} --pack {pack} --collection {collection}"
        );
        assert_eq!(project.ok(&line)["found"], json!([]));
    }
    assert_eq!(project.ok("misbehaving count --goal-id g")["todos"], 0);
    assert_eq!(project.ok("misbehaving count --goal-id other")["rows"], 1);
}

#[test]
fn only_read_scope_opens_even_through_links() {
    let project = misbehaving_project("");
    project.write("in/a.txt", "inside");
    let secret = project.write("secret.txt", "outside");
    let read = |path: &str| {
        project.ok(&format!(
            "misbehaving read --goal-id g --path {path} --pattern '**'"
        ))
    };
    let first = read("in/a.txt");
    assert_eq!(
        (text(&first["opened"]["text"]), &first["paths"]),
        ("inside", &json!(["in/a.txt"]))
    );
    std::os::unix::fs::symlink("../secret.txt", project.root.join("in/relative")).unwrap();
    std::os::unix::fs::symlink(secret, project.root.join("in/absolute")).unwrap();
    std::os::unix::fs::symlink("../.loopx", project.root.join("in/state")).unwrap();
    assert!(text(&read("in/a.txt")["paths"]["refused"]).contains("symbolic link"));
    for path in [
        "secret.txt",
        "in/relative",
        "in/absolute",
        "in/state/registry.yaml",
        ".loopx/registry.yaml",
    ] {
        assert!(
            text(&read(path)["opened"]["refused"]).contains("read_scope"),
            "{path}"
        );
    }
}

#[test]
fn a_disabled_pack_sees_only_its_arguments() {
    let project = misbehaving_project("panic_in_view: false");
    project.ok("misbehaving put --goal-id g --key k");
    project.ok("pack disable misbehaving --as-owner");
    let echoed =
        project.ok("misbehaving echo --goal-id g --reference /srv/team/run7 --number -1e-310");
    assert_eq!(
        (
            &echoed["context"]["settings"],
            &echoed["arguments"]["number"]
        ),
        (&json!({}), &json!(-1e-310))
    );
    assert_eq!(
        echoed["arguments"]["reference"],
        format!(
            "redacted:{}",
            &loopx_kernel::digest::of_bytes("/srv/team/run7")[..16]
        )
    );
    project.refused("misbehaving count --goal-id g", "pack_disabled");
    assert_eq!(
        project.ok("misbehaving escapes --goal-id g")["suggestions"]
            .as_array()
            .unwrap()
            .len(),
        1
    );
}

#[test]
fn each_overreach_has_its_own_error_and_changes_nothing() {
    let project = misbehaving_project("limits: {memory_mib: 128, fuel: 2000000000}");
    for (command, code, named) in [
        ("endless-loop", "pack_fuel_exhausted", "limits.fuel"),
        ("memory-bomb", "pack_memory_exceeded", "limits.memory_mib"),
        ("recurse", "pack_stack_overflow", "misbehaving"),
        ("panic", "pack_panicked", "greedy.rs"),
        (
            "huge-reply --mib 5",
            "pack_reply_too_large",
            "limits.reply_mib",
        ),
        (
            "many-proposals --count 1001",
            "pack_too_many_proposals",
            "limits.proposals",
        ),
        ("leak-handles", "pack_too_many_handles", "limits.handles"),
        ("malformed-body", "pack_reply_invalid", "misbehaving"),
        ("malformed-effect", "pack_reply_invalid", "misbehaving"),
        ("undeclared-action", "action_not_declared", "take_over"),
        ("disguised-row", "effect_not_declared", "put_row"),
        ("disguised-launch", "autonomy_too_low", "delivery"),
        ("unknown-effect", "effect_not_declared", "teleport"),
        ("private-path", "not_public_safe", "/value/deep/0"),
        ("bad-last", "not_public_safe", "notes"),
    ] {
        let refusal = project.refused(&format!("misbehaving {command} --goal-id g"), code);
        assert!(text(&refusal["error"]).contains(named), "{refusal}");
    }
    assert_eq!(project.ok("state list")["ledgers"], json!([]));
    let journal = project.ok("log --kind pack_call --detail").to_string();
    assert!(journal.contains("denied (not_public_safe)") && !journal.contains("/home/someone"));
}

#[test]
fn the_limits_that_need_their_own_settings() {
    for (limits, command, code) in [
        (
            "wall_seconds: 1, fuel: 9000000000000",
            "endless-sleep",
            "pack_timed_out",
        ),
        (
            "reply_mib: 400",
            "many-proposals --count 1000000",
            "pack_too_many_proposals",
        ),
        (
            "read_mib: 1",
            "sum-csv --file big.csv",
            "pack_read_exceeded",
        ),
        ("component_mib: 0", "count", "pack_too_large"),
        (
            "handles: 20",
            "leak-files --path in/a",
            "pack_too_many_handles",
        ),
    ] {
        let project = misbehaving_project(&format!("limits: {{{limits}}}"));
        project.write("big.csv", "1,".repeat(1 << 20));
        project.write("in/a", "");
        project.refused(&format!("misbehaving {command} --goal-id g"), code);
    }
}

#[test]
fn what_is_not_a_usable_pack_fails_only_its_own_commands() {
    let built = |name| fs::read(packs::component(name)).unwrap();
    for (bytes, code, named) in [
        (built("missing_import"), "pack_incompatible", vec!["import"]),
        (
            built("newer_version"),
            "pack_incompatible",
            vec!["1.1.0", "loopx:pack"],
        ),
        (built("core_module"), "pack_invalid", vec!["core"]),
        (b"just some words".to_vec(), "pack_invalid", vec!["text"]),
    ] {
        let project = Project::empty();
        project.set_registry(&format!(
            "{PLAIN}domain_packs: {{misbehaving: {{enabled: true}}}}\n{}",
            pin(&project, &bytes)
        ));
        project.refused("misbehaving count", "authority_pending");
        let refusal = project
            .refused("registry accept --as-owner", code)
            .to_string();
        assert!(
            named.iter().all(|words| refusal.contains(words)),
            "{refusal}"
        );
        project.add_todo("");
        assert!(project.ok("status")["packs"][0]["error"].is_string());
        assert!(project.ok("pack list")["packs"][2]["error"].is_string());
    }
}

#[test]
fn other_bytes_under_a_pin_are_refused() {
    let project = misbehaving_project("");
    project.ok("misbehaving count");
    project.write(
        "pack.wasm",
        fs::read(packs::component("newer_version")).unwrap(),
    );
    assert_eq!(
        project.refused("misbehaving count", "pack_digest_mismatch")["registry_field"],
        "packs.misbehaving.sha256"
    );
}

#[test]
fn a_damaged_cache_is_only_a_miss() {
    let project = Project::empty();
    project.set_registry(&pin(
        &project,
        &fs::read(packs::component("misbehaving")).unwrap(),
    ));
    let cache = project.home.path().join("cache");
    let echo = || {
        reply(
            &project
                .command("misbehaving echo --token same")
                .env("XDG_CACHE_HOME", &cache)
                .output()
                .unwrap(),
        )
    };
    assert!(
        together(4, |_| echo())
            .iter()
            .all(|echoed| echoed["arguments"]["token"] == "same")
    );
    let mut damaged = 0;
    for entry in fs::read_dir(cache.join("loopx"))
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .filter(|path| path.is_file())
    {
        let mut bytes = fs::read(&entry).unwrap();
        let middle = bytes.len() / 2;
        bytes
            .get_mut(middle)
            .into_iter()
            .for_each(|byte| *byte ^= 0x55);
        damaged += usize::from(!bytes.is_empty());
        fs::write(entry, bytes).unwrap();
    }
    assert!(
        damaged >= 2,
        "the compiled component and its manifest are cached"
    );
    assert_eq!(echo()["arguments"]["token"], "same");
}

#[test]
fn racing_read_modify_writes_lose_nothing() {
    let project = misbehaving_project("");
    project.ok("misbehaving count --goal-id g");
    together(10, |_| {
        project.ok("misbehaving increment --goal-id g --spin 3000000")
    });
    assert_eq!(project.rows("misbehaving", "notes")[0]["value"], 10);
}

#[test]
fn the_journal_hashes_no_more_than_the_pack_may_read() {
    let project = crate::misbehaving_project("limits: {read_mib: 1}");
    let row = r#"{"collection": "notes", "row": {"schema_version": "note_v0", "key": "k"}}"#;
    project.write(
        "proposals.json",
        format!(r#"[{{"action": "write_note", "put_row": {row}}}]"#),
    );
    project.write("large", vec![b'x'; 2 << 20]);
    project.ok("misbehaving propose --goal-id g --file proposals.json --content large");
    let reason = project.ok("pack replay")["skips"][0]["reason"].take();
    assert_eq!(
        reason,
        "its input file `large` was unreadable, or past `limits.read_mib`"
    );
}
