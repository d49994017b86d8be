//! `pack push`, `pack add oci://`, `pack sync` and `pack outdated`.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use loopx_kernel::digest;
use serde_json::{Value, json};

use crate::oci_registry::{OciRegistry, PASSWORD, TOKEN, basic, oci_digest, set_docker_config};
use crate::scripted::{component, first, manifest, project_with, second};
use crate::support::{PLAIN, Project, reply, text};

pub const CHECK: &str = "checker check --goal-id g --name a";

/// A project that has added the registry's tag, and enabled the pack.
pub fn using(registry: &OciRegistry, yaml: &str) -> Project {
    let project = Project::with(yaml);
    project.ok(&format!("pack add {} --as-owner", registry.tag()));
    project.ok("pack enable checker --autonomy advisory --allow-all --as-owner");
    project
}

pub fn kept_count(project: &Project) -> usize {
    fs::read_dir(project.root.join(".loopx/packs")).map_or(0, Iterator::count)
}

/// Checks that adding `source` is refused with this code and these words, and changes nothing.
#[track_caller]
pub fn refuses(project: &Project, source: &str, code: &str, words: &str) -> Value {
    let before = (project.registry(), kept_count(project));
    let refusal = project.refused(&format!("pack add {source} --as-owner"), code);
    assert!(refusal.to_string().contains(words), "{refusal}");
    assert_eq!((project.registry(), kept_count(project)), before);
    refusal
}

fn wider() -> Vec<u8> {
    second(|manifest| manifest["actions"][0]["effects"] = json!(["put_row", "draft_todo"]))
}

#[test]
fn a_push_has_the_wasm_artifact_layout_and_one_digest() {
    let registry = OciRegistry::start();
    let pushed = registry.publish(&first(), None);
    let manifest = registry.json("manifests/1");
    let layer = json!({
        "mediaType": "application/wasm", "digest": oci_digest(&first()), "size": first().len(),
    });
    assert_eq!(manifest["layers"], json!([layer]));
    assert_eq!(
        manifest["config"]["mediaType"],
        "application/vnd.wasm.config.v0+json"
    );
    let config = registry.json(&format!("blobs/{}", text(&manifest["config"]["digest"])));
    assert_eq!([&config["architecture"], &config["os"]], ["wasm", "wasip2"]);
    assert_eq!(config["layerDigests"], json!([layer["digest"]]));
    assert!(
        config["component"]["exports"]
            .as_array()
            .unwrap()
            .contains(&"manifest".into())
    );

    let digest = oci_digest(&registry.state().files["manifests/1"]);
    assert_eq!(pushed["source"], format!("{}@{digest}", registry.tag()));
    assert_eq!(registry.publish(&first(), None), pushed);
}

#[test]
fn a_push_with_a_bad_file_key_or_address_sends_nothing() {
    let (registry, project) = (OciRegistry::start(), Project::empty());
    project.write("pack.wasm", first());
    project.write("notes.txt", "notes");
    let (tag, zeros) = (registry.tag(), "0".repeat(64));
    for (arguments, code) in [
        (format!("notes.txt {tag}"), "pack_invalid"),
        (
            format!("pack.wasm {tag} --sign notes.txt"),
            "invalid_argument",
        ),
        (
            format!("pack.wasm {tag} --sign env://LOOPX_TEST_NO_KEY"),
            "invalid_argument",
        ),
        (
            format!("pack.wasm {tag}@sha256:{zeros}"),
            "invalid_argument",
        ),
        (
            format!("pack.wasm {}/acme/checker:1", registry.host),
            "invalid_argument",
        ),
    ] {
        project.refused(&format!("pack push {arguments}"), code);
    }
    assert_eq!(registry.state().requests, [""; 0]);
}

#[test]
fn a_clone_gets_the_pinned_bytes_after_the_tag_has_moved() {
    let registry = OciRegistry::start();
    let pushed = registry.publish(&first(), None);
    let yaml = using(&registry, PLAIN).registry();
    assert!(yaml.contains(text(&pushed["source"])), "{yaml}");
    registry.publish(&wider(), None);

    let clone = Project::with(&yaml);
    registry.state().requests.clear();
    let missing = clone.refused(CHECK, "not_found");
    assert!(text(&missing["hint"]).contains("loopx pack sync"));
    for line in ["status", "doctor", "pack list", "registry diff"] {
        clone.call(line);
    }
    clone.refused("pack sync --agent-id a1", "owner_only");
    assert_eq!(registry.state().requests, [""; 0]);

    let unconfirmed = clone.refused("pack sync", "owner_only");
    assert!(text(&unconfirmed["hint"]).contains("runs the component"));
    assert_eq!(kept_count(&clone), 0);
    assert_eq!(
        clone.ok("pack sync --as-owner")["packs"][0]["fetched"],
        true
    );
    clone.ok(CHECK);
    assert_eq!(clone.ok("pack inspect checker")["version"], "1.0.0");
    assert_eq!(clone.registry(), yaml);

    registry.state().requests.clear();
    assert_eq!(
        clone.ok("pack sync --as-owner")["packs"][0]["fetched"],
        false
    );
    assert_eq!(registry.state().requests, [""; 0]);

    clone.write(
        &format!(".loopx/packs/{}.wasm", digest::of_bytes(first())),
        "damaged",
    );
    clone.ok("pack sync --as-owner");
    clone.ok(CHECK);
}

#[test]
fn a_sync_takes_all_pins_or_none() {
    let registry = OciRegistry::start();
    registry.publish(&first(), None);
    let project = using(&registry, PLAIN);
    let mut other = manifest();
    other["name"] = "other".into();
    let other = component(&other, "slow");
    project.write("other.wasm", &other);
    project.ok("pack add other.wasm --as-owner");

    let clone = Project::with(&project.registry());
    assert_eq!(
        clone.refused("pack sync --as-owner", "not_found")["pack"],
        "other"
    );
    clone.write("other.wasm", first());
    clone.refused("pack sync --as-owner", "pack_digest_mismatch");
    assert_eq!(kept_count(&clone), 0);
    clone.write("other.wasm", other);
    clone.ok("pack sync --as-owner");
    assert_eq!(kept_count(&clone), 2);
}

#[test]
fn a_pin_with_only_a_tag_still_needs_its_own_bytes() {
    let registry = OciRegistry::start();
    let pushed = registry.publish(&first(), None);
    let yaml = using(&registry, PLAIN).registry();
    let yaml = yaml.replace(text(&pushed["source"]), &registry.tag());
    Project::with(&yaml).ok("pack sync --as-owner");
    registry.publish(&wider(), None);
    Project::with(&yaml).refused("pack sync --as-owner", "pack_digest_mismatch");
}

#[test]
fn outdated_says_what_a_moved_tag_would_allow() {
    let (registry, project) = (OciRegistry::start(), project_with("checker", first()));
    let report = || project.ok("pack outdated")["packs"][0].take();
    assert_eq!(report()["status"], "untagged");
    registry.publish(&first(), None);
    project.ok(&format!("pack add {} --as-owner", registry.tag()));
    assert_eq!(report()["status"], "current");

    let (yaml, pushed) = (project.registry(), registry.publish(&wider(), None));
    let moved = report();
    assert_eq!(
        (&moved["status"], &moved["latest"]),
        (&"moved".into(), &pushed["source"])
    );
    assert_eq!(
        moved["addition"]["upgrade"]["widened_actions"],
        json!(["record"])
    );
    let shown = project.shown("pack outdated");
    assert!(
        shown.contains("draft todos") && shown.contains(text(&moved["latest"])),
        "{shown}"
    );
    assert_eq!((project.registry(), kept_count(&project)), (yaml, 1));

    registry.publish(&second(|manifest| manifest["name"] = "other".into()), None);
    assert_eq!(report()["problem"]["error_code"], "conflict");
    registry.state().failure = Some(("manifests", 503, String::new()));
    let failed = project.refused("pack outdated", "check_failed");
    assert_eq!(failed["packs"][0]["status"], "unknown");
}

#[test]
fn a_malformed_address_is_refused_and_not_repeated() {
    let (registry, project) = (OciRegistry::start(), Project::with(PLAIN));
    let host = registry.host;
    for (rest, words) in [
        (format!("ana:hunter2@{host}/acme/checker:1"), "docker login"),
        (
            format!("ana:hun/hunter2@{host}/acme/checker:1"),
            "malformed",
        ),
        (format!("{host}/Acme/Checker:1"), "lower case"),
        (format!("{host}/acme/checker@sha256:abc"), "malformed"),
        (format!("{host}"), "a host and a name"),
    ] {
        let refusal = refuses(
            &project,
            &format!("oci://{rest}"),
            "invalid_argument",
            words,
        );
        assert!(!refusal.to_string().contains("hunter2"));
    }
    assert_eq!(registry.state().requests, [""; 0]);
}

#[test]
fn what_is_not_the_pack_is_refused() {
    let (registry, project) = (OciRegistry::start(), Project::with(PLAIN));
    let tag = registry.tag();
    refuses(&project, &tag, "not_found", "there is no oci://");
    let pushed = registry.publish(&first(), None);
    let (good, layer) = (
        registry.json("manifests/1"),
        format!("blobs/{}", oci_digest(&first())),
    );

    registry.state().requests.clear();
    for (pointer, value, code, words) in [
        (
            "/config/mediaType",
            json!("application/vnd.oci.image.config.v1+json"),
            "pack_invalid",
            "container image",
        ),
        (
            "/layers",
            json!([]),
            "pack_invalid",
            "one `application/wasm` layer",
        ),
        (
            "/layers/0/size",
            json!(1_u64 << 40),
            "pack_too_large",
            "component_mib",
        ),
        ("/layers/0/size", json!(-1), "io_failed", "OCI registry"),
        (
            "/layers/0/digest",
            json!("sha256:../../x"),
            "io_failed",
            "OCI registry",
        ),
        (
            "",
            json!({"schemaVersion": 2, "manifests": []}),
            "pack_invalid",
            "index of images",
        ),
        ("", json!("<html>"), "io_failed", "OCI registry"),
    ] {
        let mut manifest = good.clone();
        *manifest.pointer_mut(pointer).unwrap() = value;
        registry.put("manifests/1", manifest.to_string());
        refuses(&project, &tag, code, words);
    }
    assert!(!registry.state().requests.concat().contains("blobs"));

    registry.put("manifests/1", good.to_string());
    let zeros = "0".repeat(64);
    refuses(
        &project,
        &format!("{tag} --sha256 {zeros}"),
        "pack_digest_mismatch",
        &zeros,
    );
    for other in [wider(), first()[1..].into(), first().repeat(2)] {
        registry.put(&layer, other);
        refuses(&project, &tag, "pack_digest_mismatch", "served bytes");
    }
    registry.state().files.remove(&layer);
    refuses(&project, &tag, "not_found", "has lost");

    let pinned = text(&pushed["source"]);
    let by_digest = format!("manifests/{}", pinned.rsplit('@').next().unwrap());
    registry.put(&by_digest, format!("{good} "));
    refuses(&project, pinned, "pack_digest_mismatch", "served bytes");
}

#[test]
fn a_login_comes_from_docker_and_is_never_shown() {
    let (registry, project) = (OciRegistry::start(), Project::with(PLAIN));
    registry.state().needs_login = true;
    registry.publish(&first(), None);
    let tag = registry.tag();
    refuses(
        &project,
        &tag,
        "login_required",
        &format!("docker login {}", registry.host),
    );
    registry.log_in(&project, "wrong-password");
    refuses(&project, &tag, "login_required", "refused the stored login");

    registry.log_in(&project, PASSWORD);
    let secrets = [PASSWORD, &basic(PASSWORD), TOKEN];
    let echo = format!("Busy\u{1b}[2J\n{}", secrets.join(" "));
    let envelope = json!({"errors": [{"code": "TOOMANYREQUESTS", "message": echo}]});
    registry.state().failure = Some(("manifests", 429, envelope.to_string()));
    let mut shown = project.shown(&format!("pack add {tag} --as-owner --verbose"));
    assert!(shown.contains("status 429: Busy[2J "), "{shown}");

    registry.state().failure = Some(("token", 200, json!({"token": "a\nb"}).to_string()));
    refuses(&project, &tag, "io_failed", "OCI registry");

    registry.state().failure = None;
    shown += &project.shown(&format!("pack add {tag} --as-owner --verbose"));
    assert_eq!(kept_count(&project), 1);
    shown += &(project.registry() + &project.ok("log").to_string());
    assert!(!secrets.iter().any(|it| shown.contains(it)), "{shown}");
}

#[test]
fn a_credential_helper_is_asked_and_a_missing_one_stops_only_private_packs() {
    let (registry, project) = (OciRegistry::start(), Project::with(PLAIN));
    registry.publish(&first(), None);
    set_docker_config(&project, &json!({"credsStore": "loopx-test"}));
    let add = format!("pack add {} --dry-run", registry.tag());
    project.ok(&add);
    registry.state().needs_login = true;
    refuses(
        &project,
        &registry.tag(),
        "login_required",
        "credential helper",
    );

    let login = json!({"Username": "ana", "Secret": PASSWORD});
    let script = format!(
        "#!/bin/sh\nread host\n[ $host = {} ] && echo '{login}'\n",
        registry.host
    );
    let helper = project.write("bin/docker-credential-loopx-test", script);
    fs::set_permissions(helper, fs::Permissions::from_mode(0o755)).unwrap();
    let output = project
        .command(&add)
        .env("PATH", project.root.join("bin"))
        .output();
    assert_eq!(reply(&output.unwrap())["ok"], true);
}
