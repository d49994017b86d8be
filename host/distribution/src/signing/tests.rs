use ring::rand::SystemRandom;
use ring::signature::{ECDSA_P256_SHA256_ASN1_SIGNING, EcdsaKeyPair};

use super::*;

fn pem(label: &str, content: impl AsRef<[u8]>) -> String {
    let body = BASE64_STANDARD.encode(content);
    format!("-----BEGIN {label}-----\n{body}\n-----END {label}-----\n")
}

fn new_key() -> SigningKey {
    let der = EcdsaKeyPair::generate_pkcs8(&ECDSA_P256_SHA256_ASN1_SIGNING, &SystemRandom::new());
    SigningKey::from_pem(&pem("PRIVATE KEY", der.unwrap()), b"").unwrap()
}

#[test]
fn an_attestation_or_an_altered_statement_is_no_signature() {
    let key = new_key();
    let keys = [key.public_key().clone()];
    let bundle: Value = serde_json::from_str(&make_bundle("sha256:aa", &key).unwrap()).unwrap();
    let statement = String::from_utf8(decode(&bundle["dsseEnvelope"]["payload"]).unwrap()).unwrap();
    let check = |statement: &str, signed: &str, digest| {
        let signature = BASE64_STANDARD.encode(key.sign(&dsse_message(signed.as_bytes())).unwrap());
        let payload = BASE64_STANDARD.encode(statement);
        let envelope = json!({"payload": payload, "signatures": [{"sig": signature}]});
        let bundle = json!({"dsseEnvelope": envelope}).to_string();
        check_bundle(bundle.as_bytes(), digest, &keys)
    };
    assert_eq!(check(&statement, &statement, "sha256:aa"), Verdict::Trusted);
    let altered = statement.replace("aa", "bb");
    assert_eq!(check(&altered, &statement, "sha256:bb"), Verdict::OtherKey);
    let scan = statement.replace("cosign/sign", "vuln");
    assert_eq!(check(&scan, &scan, "sha256:aa"), Verdict::Unsigned);
}

#[test]
fn a_legacy_signature_needs_its_key_and_its_digest() {
    let (key, other) = (new_key(), new_key());
    let image = json!({"docker-manifest-digest": "sha256:aa"});
    let payload = json!({"critical": {"type": LEGACY_TYPE, "image": image}}).to_string();
    let signature = BASE64_STANDARD.encode(key.sign(payload.as_bytes()).unwrap());
    let check = |digest, by: &SigningKey| {
        let keys = [by.public_key().clone()];
        check_legacy(payload.as_bytes(), &signature, digest, &keys)
    };
    assert_eq!(check("sha256:aa", &key), Verdict::Trusted);
    assert_eq!(check("sha256:bb", &key), Verdict::OtherDigest);
    assert_eq!(check("sha256:aa", &other), Verdict::OtherKey);
}

#[test]
fn an_unusable_key_is_explained() {
    let encrypted = |cost: u64| {
        let file = json!({
            "kdf": {"name": "scrypt", "params": {"N": cost, "r": 8, "p": 1}, "salt": "AAAA"},
            "cipher": {"name": "nacl/secretbox", "nonce": BASE64_STANDARD.encode([0; 24])},
            "ciphertext": BASE64_STANDARD.encode([0; 40]),
        });
        pem("ENCRYPTED SIGSTORE PRIVATE KEY", file.to_string())
    };
    for (text, words) in [
        (encrypted(1 << 15), "COSIGN_PASSWORD"),
        (encrypted(1 << 40), "damaged"),
        (pem("PUBLIC KEY", "x"), "a public key"),
        (pem("PRIVATE KEY", "x"), "P-256"),
        (String::new(), "cosign's format"),
    ] {
        let refusal = SigningKey::from_pem(&text, b"").err().unwrap().with_hint();
        assert!(refusal.contains(words), "{refusal}");
    }
}
