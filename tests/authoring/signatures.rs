//! `pack push --sign` and `trusted_keys`. `.ci/distribution` checks the formats against cosign.

use base64::prelude::{BASE64_STANDARD, Engine};
use loopx_kernel::digest;
use loopx_kernel::registry::PublicKey;
use ring::rand::SystemRandom;
use ring::signature::{ECDSA_P256_SHA256_ASN1_SIGNING as P256, EcdsaKeyPair, KeyPair};
use serde_json::json;

use crate::distribution::{CHECK, kept_count, refuses, using};
use crate::oci_registry::{OciRegistry, oci_digest};
use crate::scripted::{first, second};
use crate::support::{PLAIN, Project, text};

const UNTRUSTED: &str = "pack_not_trusted";

struct Key {
    pair: EcdsaKeyPair,
    pem: String,
    public: PublicKey,
}

impl Key {
    fn new() -> Self {
        let random = SystemRandom::new();
        let der = EcdsaKeyPair::generate_pkcs8(&P256, &random).unwrap();
        let pair = EcdsaKeyPair::from_pkcs8(&P256, der.as_ref(), &random).unwrap();
        let (label, body) = ("PRIVATE KEY-----", BASE64_STANDARD.encode(der));
        Self {
            pem: format!("\u{feff}-----BEGIN {label}\r\n{body}\r\n-----END {label}\r\n"),
            public: PublicKey::from_point(pair.public_key().as_ref()),
            pair,
        }
    }

    /// The part of a `cosign sign-blob` bundle that is checked.
    fn bundle_for(&self, bytes: &[u8]) -> String {
        let signature = self.pair.sign(&SystemRandom::new(), bytes).unwrap();
        let digest = ring::digest::digest(&ring::digest::SHA256, bytes);
        let signed = json!({
            "messageDigest": {"digest": BASE64_STANDARD.encode(digest)},
            "signature": BASE64_STANDARD.encode(signature),
        });
        json!({"messageSignature": signed}).to_string()
    }
}

fn trusting(keys: &[&Key]) -> String {
    let keys: Vec<_> = keys.iter().map(|key| &key.public).collect();
    format!("trusted_keys: {}\n{PLAIN}", json!(keys))
}

#[test]
fn only_what_a_trusted_key_signed_is_added() {
    for has_referrers_api in [false, true] {
        let (registry, ours, theirs) = (OciRegistry::start(), Key::new(), Key::new());
        registry.state().has_referrers_api = has_referrers_api;
        let (project, tag) = (Project::with(&trusting(&[&ours])), registry.tag());
        registry.publish(&first(), None);
        refuses(&project, &tag, UNTRUSTED, "is not signed");
        registry.publish(&first(), Some(&theirs.pem));
        refuses(&project, &tag, UNTRUSTED, "by none of");
        let layer = format!("GET /v2/acme/checker/blobs/{}", oci_digest(&first()));
        assert!(!registry.state().requests.contains(&layer));

        let pushed = registry.publish(&first(), Some(&ours.pem));
        assert_eq!(pushed["public_key"], json!(ours.public));
        let files = registry.state().files.clone();
        registry.publish(&first(), Some(&ours.pem));
        assert!(registry.state().files == files, "it signed twice");
        let has_list = files.keys().any(|it| it.starts_with("manifests/sha256-"));
        assert_eq!(has_list, !has_referrers_api);
        for key in [&ours, &theirs] {
            using(&registry, &trusting(&[key]));
        }
        refuses(
            &Project::with(&trusting(&[])),
            &tag,
            UNTRUSTED,
            "by none of",
        );

        registry.state().failure = Some(("referrers", 503, String::new()));
        refuses(&project, &tag, "io_failed", "503");
    }
}

#[test]
fn a_signature_does_not_carry_over_to_another_version() {
    let (registry, key) = (OciRegistry::start(), Key::new());
    let list_of = |pushed: &serde_json::Value| {
        let hex = text(&pushed["source"]).rsplit(':').next().unwrap();
        format!("manifests/sha256-{hex}")
    };
    let signed = registry.publish(&first(), Some(&key.pem));
    let project = using(&registry, &trusting(&[&key]));
    let unsigned = registry.publish(&second(|_| {}), None);
    registry.put(
        &list_of(&unsigned),
        registry.json(&list_of(&signed)).to_string(),
    );
    refuses(&project, &registry.tag(), UNTRUSTED, "for another digest");
    let report = project.ok("pack outdated")["packs"][0].take();
    assert_eq!(
        [&report["status"], &report["problem"]["error_code"]],
        ["moved", UNTRUSTED]
    );
}

#[test]
fn the_tag_stays_if_signing_fails() {
    let (registry, key, author) = (OciRegistry::start(), Key::new(), Project::empty());
    registry.publish(&first(), Some(&key.pem));
    let tagged = registry.json("manifests/1");
    author.write("pack.wasm", second(|_| {}));
    author.write("cosign.key", &key.pem);
    registry.state().failure = Some(("referrers", 500, String::new()));
    let push = format!("pack push pack.wasm {} --sign cosign.key", registry.tag());
    author.refused(&push, "io_failed");
    assert_eq!(registry.json("manifests/1"), tagged);
}

#[test]
fn a_sync_checks_every_pin_against_the_present_keys() {
    let (registry, key, other) = (OciRegistry::start(), Key::new(), Key::new());
    registry.publish(&first(), Some(&key.pem));
    let yaml = using(&registry, &trusting(&[&key])).registry();
    let replaced = yaml.replace(&key.public.to_string(), &other.public.to_string());

    let clone = Project::with(&replaced);
    clone.refused("pack sync --as-owner", UNTRUSTED);
    assert_eq!(kept_count(&clone), 0);
    clone.set_registry(&yaml);
    assert_eq!(
        clone.ok("pack sync --as-owner")["packs"][0]["verified"],
        true
    );
    clone.ok(CHECK);
    clone.set_registry(&replaced);
    clone.refused("pack sync --as-owner", UNTRUSTED);
}

#[test]
fn a_file_or_a_url_needs_a_bundle_beside_it() {
    let (server, key) = (OciRegistry::start(), Key::new());
    let project = Project::with(&trusting(&[&key]));
    project.write("a.wasm", first());
    server.put("a.wasm", first());
    let sha256 = digest::of_bytes(first());
    let url = format!(
        "http://{}/v2/acme/checker/a.wasm --sha256 {sha256}",
        server.host
    );
    let publish = |bundle: &str| {
        project.write("a.wasm.sigstore.json", bundle);
        server.put("a.wasm.sigstore.json", bundle);
    };
    for (bundle, words) in [
        (None, "cosign sign-blob"),
        (Some("[]".into()), "no such bundle"),
        (Some(Key::new().bundle_for(&first())), "by none of"),
        (Some(key.bundle_for(b"other")), "for another digest"),
    ] {
        bundle.inspect(|it: &String| publish(it));
        refuses(&project, "a.wasm", UNTRUSTED, words);
        refuses(&project, &url, UNTRUSTED, words);
    }
    publish(&key.bundle_for(&first()));
    project.ok(&format!("pack add {url} --as-owner"));
    project.ok("pack add a.wasm --as-owner");
    Project::with(&project.registry()).ok("pack sync --as-owner");
}

#[test]
fn registry_accept_does_not_skip_the_signature() {
    let (key, sha256) = (Key::new(), digest::of_bytes(first()));
    let pin = format!("packs:\n  checker: {{source: a.wasm, sha256: {sha256}}}\n");
    let clone = Project::with(&(trusting(&[&key]) + &pin));
    clone.write("a.wasm", first());
    clone.refused("registry accept --as-owner", UNTRUSTED);
    clone.refused("pack sync --as-owner", UNTRUSTED);
    clone.write("a.wasm.sigstore.json", key.bundle_for(&first()));
    clone.ok("pack sync --as-owner");
    clone.ok("registry accept --as-owner");
}

#[test]
fn git_cannot_add_a_key_or_drop_the_list_unseen() {
    let (registry, ours, theirs) = (OciRegistry::start(), Key::new(), Key::new());
    registry.publish(&first(), Some(&theirs.pem));
    let fingerprint = theirs.public.fingerprint();
    for (pulled, shown) in [
        (PLAIN.into(), "packs need no signature"),
        (trusting(&[&ours, &theirs]), fingerprint.as_str()),
        (trusting(&[&theirs]), fingerprint.as_str()),
        // It is invalid until the pack is pinned.
        (format!("{PLAIN}domain_packs: {{checker: {{}}}}\n"), ""),
    ] {
        let project = Project::with(&pulled);
        project.git("init -b theirs");
        project.git("add .loopx/registry.yaml");
        project.git("commit -m Theirs");
        project.git("checkout -b ours");
        project.set_registry(&trusting(&[&ours]));
        project.git("commit -am Ours");
        project.ok("status");
        project.git("checkout theirs");
        refuses(&project, &registry.tag(), UNTRUSTED, "by none of");
        if !shown.is_empty() {
            let terms = project.refused("pack sync", "owner_only").to_string();
            assert!(terms.contains(shown), "{terms}");
            project.ok("registry accept --as-owner");
            let journal = project.ok("log --limit 2").to_string();
            assert!(journal.contains("trusted_keys = "), "{journal}");
            project.ok(&format!("pack add {} --as-owner", registry.tag()));
        }
    }
}

#[test]
fn a_key_is_written_out_in_any_yaml_style() {
    let (registry, key) = (OciRegistry::start(), Key::new());
    registry.publish(&first(), Some(&key.pem));
    let body = key.public.to_string();
    let (start, end) = body.split_at(64);
    let lines = [
        "-----BEGIN PUBLIC KEY-----",
        start,
        end,
        "-----END PUBLIC KEY-----",
    ];
    for style in ["|", ">"] {
        let block = lines.join("\n    ");
        let yaml = format!("trusted_keys:\n  - {style}\n    {block}\n{PLAIN}");
        using(&registry, &yaml.replace('\n', "\r\n"));
    }
    for wrong in ["cosign.pub", start, ""] {
        let project = Project::with(&format!("{PLAIN}trusted_keys: ['{wrong}']\n"));
        let refusal = project.refused("status", "registry_invalid");
        assert!(text(&refusal["hint"]).contains("not its path"), "{refusal}");
    }
}
