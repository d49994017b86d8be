//! `pack add`, `pack inspect` and `pack remove`.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;

use loopx_kernel::digest;
use serde_json::json;

use crate::scripted::{component, fingerprint, first, manifest, project_with, second};
use crate::support::{PLAIN, Project, packs, text};

const CHECK: &str = "checker check --goal-id g --name search";

#[test]
fn a_pack_is_inspected_then_added_disabled_and_kept_by_digest() {
    let project = Project::with(&format!("# Ours.\n{PLAIN}"));
    let (file, before) = (project.write("c.wasm", first()), fingerprint(&project.root));
    let inspected = project.ok("pack inspect c.wasm");
    assert_eq!(
        inspected["actions"][0]["powers"],
        json!(["write rows to checks"])
    );
    assert_eq!(inspected["sha256"], digest::of_bytes(first()));
    assert_eq!(project.ok("pack add c.wasm --dry-run")["status"], "added");
    assert!(
        text(&project.refused("pack add c.wasm", "owner_only")["hint"])
            .contains("write rows to checks")
    );
    project.refused("pack add c.wasm --as-owner --agent-id a1", "owner_only");
    assert_eq!(fingerprint(&project.root), before);

    assert_eq!(project.ok("pack add c.wasm --as-owner")["enabled"], false);
    assert!(project.registry().starts_with("# Ours.\n"));
    fs::remove_file(file).unwrap();
    project.refused(CHECK, "pack_disabled");
    project.ok("pack enable checker --autonomy advisory --allow record --as-owner");
    assert_eq!(project.ok(CHECK)["ledger_write"]["status"], "inserted");
}

#[test]
fn an_entry_that_was_written_beforehand_does_not_enable_a_new_pack() {
    let entry = "domain_packs:\n  checker: {enabled: true, autonomy: advisory, allowed_actions: [record], limit: 3}\n";
    let project = Project::with(&format!("{PLAIN}{entry}"));
    project.write("c.wasm", first());
    project.ok("pack add c.wasm --as-owner");
    assert!(project.registry().contains(&entry.replace("true", "false")));
    project.refused(CHECK, "pack_disabled");
}

#[test]
fn a_kept_copy_that_was_changed_is_refused_until_it_is_added_again() {
    let project = project_with("checker", first());
    project.write(
        &format!(".loopx/packs/{}.wasm", digest::of_bytes(first())),
        second(|_| {}),
    );
    project.refused(CHECK, "pack_digest_mismatch");
    let added = project.ok("pack add first.wasm --as-owner");
    assert_eq!(
        (&added["status"], &added["newly_asks_for"]),
        (&json!("restored"), &json!([]))
    );
    project.ok(CHECK);
}

#[test]
fn a_url_needs_its_digest_and_is_pinned_without_its_secrets() {
    let (project, server) = (
        Project::with(PLAIN),
        TcpListener::bind("127.0.0.1:0").unwrap(),
    );
    let address = server.local_addr().unwrap();
    std::thread::spawn(move || {
        for mut stream in server.incoming().flatten() {
            BufReader::new(&stream)
                .lines()
                .map_while(Result::ok)
                .find(String::is_empty);
            let head = format!(
                "HTTP/1.1 200 OK\r\nContent-Length: {}\r\nConnection: close\r\n\r\n",
                first().len()
            );
            stream
                .write_all(&[head.into_bytes(), first()].concat())
                .unwrap();
        }
    });
    let add = format!(
        "pack add 'http://me:hunter2@{address}/v1/c.wasm?signature=hunter3#hunter4' --as-owner"
    );
    project.refused(&add, "usage");
    project.refused(&format!("{add} --sha256 abc"), "invalid_argument");
    project.refused(
        &format!("{add} --sha256 {}", "0".repeat(64)),
        "pack_digest_mismatch",
    );
    assert_eq!(project.registry(), PLAIN);
    project.ok(&format!(
        "{add} --sha256 {}",
        digest::of_bytes(first()).to_uppercase()
    ));
    assert!(
        project
            .registry()
            .contains(&format!("http://{address}/v1/c.wasm"))
    );
    assert!(!project.registry().contains("hunter"));
    assert_eq!(project.ok("checker check --name search")["earlier"], 0);
}

#[test]
fn a_bad_file_is_explained_and_changes_nothing() {
    let project = Project::with(PLAIN);
    let built = |name| fs::read(packs::component(name)).unwrap();
    let cases = [
        (Vec::new(), "pack_invalid", "empty file"),
        (b"name: checker".into(), "pack_invalid", "text file"),
        (
            first()[..first().len() / 2].into(),
            "pack_invalid",
            "truncated",
        ),
        (
            built("core_module"),
            "pack_invalid",
            "core WebAssembly module",
        ),
        (built("newer_version"), "pack_incompatible", "was built for"),
        (built("scripted"), "pack_invalid", "manifest"),
        (
            second(|it| it["name"] = "../up".into()),
            "pack_invalid",
            "well-formed",
        ),
        (
            second(|it| it["commands"][0]["arguments"][0]["name"] = "goal_id".into()),
            "pack_invalid",
            "--goal-id",
        ),
        (
            second(|it| it["name"] = "ml_experiment".into()),
            "conflict",
            "built-in",
        ),
    ];
    for (bytes, code, words) in cases {
        project.write("bad.wasm", bytes);
        let before = fingerprint(&project.root);
        let refusal = project.refused("pack add bad.wasm --as-owner", code);
        assert!(text(&refusal["error"]).contains(words), "{refusal}");
        assert_eq!(fingerprint(&project.root), before);
    }
    fs::File::create(project.root.join("huge.wasm"))
        .unwrap()
        .set_len(65 << 20)
        .unwrap();
    project.refused("pack add huge.wasm --as-owner", "pack_too_large");
    project.refused("pack add absent.wasm --as-owner", "io_failed");
    project.refused("pack add . --as-owner", "io_failed");
    assert_eq!(project.registry(), PLAIN);
}

#[test]
fn a_name_that_a_host_verb_has_taken_works_through_pack_run() {
    let (project, mut named) = (Project::with(PLAIN), manifest());
    named["name"] = "status".into();
    project.write("c.wasm", component(&named, "slow"));
    assert_eq!(
        project.ok("pack add c.wasm --as-owner")["run_as"],
        "loopx pack run status"
    );
    assert_eq!(project.ok("pack run status check --name a")["earlier"], 0);
    assert!(project.ok("status").get("earlier").is_none());
}

#[test]
fn removing_a_pack_takes_out_its_entries_and_keeps_its_rows() {
    let project = project_with("checker", first());
    project.set_registry(&(project.registry() + "domain_packs:\n  checker: {enabled: true}\n"));
    project.ok(CHECK);
    project.refused("pack remove checker", "owner_only");
    project.refused("pack remove ml_experiment --as-owner", "invalid_argument");
    project.ok("pack remove checker --as-owner");
    project.refused("pack remove checker --as-owner", "not_found");
    assert!(!project.registry().contains("checker"));
    project.ok("todo list");
    assert_eq!(project.rows("checker", "checks").len(), 1);

    project.ok("pack add first.wasm --as-owner");
    project.refused(CHECK, "pack_disabled");
    project.ok("pack enable checker --autonomy advisory --allow record --as-owner");
    assert_eq!(project.ok(CHECK)["earlier"], 1);
}

#[test]
fn a_pack_is_named_as_the_registry_spells_it() {
    let project = project_with("my_checker", second(|it| it["name"] = "my_checker".into()));
    assert_eq!(
        project.ok("pack remove my-checker --as-owner")["pack"],
        "my_checker"
    );
}
