//! Private keys, as `cosign generate-key-pair` writes them.

use base64::prelude::{BASE64_STANDARD, Engine};
use loopx_kernel::registry::PublicKey;
use loopx_kernel::{Error, Result};
use poly1305::Poly1305;
use poly1305::universal_hash::KeyInit;
use ring::rand::SystemRandom;
use ring::signature::{ECDSA_P256_SHA256_ASN1_SIGNING, EcdsaKeyPair, KeyPair};
use salsa20::XSalsa20;
use salsa20::cipher::{KeyIvInit, StreamCipher};
use serde_json::Value;

use super::decode;

/// An ECDSA P-256 private key.
pub struct SigningKey {
    pair: EcdsaKeyPair,
    public: PublicKey,
}

fn unusable(what: &str) -> Error {
    let hint = "Give the cosign.key that `cosign generate-key-pair` writes.";
    Error::invalid(format!("the signing key is {what}"), hint)
}

/// The label and the content of a file's first PEM block.
fn read_pem(text: &str) -> Option<(&str, Vec<u8>)> {
    let (label, rest) = text.split_once("-----BEGIN ")?.1.split_once("-----")?;
    let body: String = rest.split_once("-----END")?.0.split_whitespace().collect();
    Some((label, BASE64_STANDARD.decode(body).ok()?))
}

impl SigningKey {
    /// Reads cosign's encrypted key, or a plain PKCS #8 one, which needs no password.
    pub fn from_pem(text: &str, password: &[u8]) -> Result<Self> {
        let pkcs8 = match read_pem(text) {
            Some(("ENCRYPTED SIGSTORE PRIVATE KEY" | "ENCRYPTED COSIGN PRIVATE KEY", json)) => {
                let encrypted = EncryptedKey::parse(&json).ok_or_else(|| unusable("damaged"))?;
                encrypted.decrypt(password).ok_or_else(|| {
                    let message = "the signing key's password is missing or wrong";
                    Error::invalid(message, "Set COSIGN_PASSWORD to it.")
                })?
            }
            Some(("PRIVATE KEY", der)) => der,
            Some(("PUBLIC KEY", _)) => return Err(unusable("a public key")),
            _ => return Err(unusable("not in cosign's format")),
        };
        let algorithm = &ECDSA_P256_SHA256_ASN1_SIGNING;
        let pair = EcdsaKeyPair::from_pkcs8(algorithm, &pkcs8, &SystemRandom::new())
            .map_err(|_| unusable("not an ECDSA P-256 key"))?;
        let public = PublicKey::from_point(pair.public_key().as_ref());
        Ok(Self { pair, public })
    }

    /// The key that verifies its signatures.
    pub fn public_key(&self) -> &PublicKey {
        &self.public
    }

    pub(super) fn sign(&self, message: &[u8]) -> Result<Vec<u8>> {
        let signature = self.pair.sign(&SystemRandom::new(), message);
        Ok(signature.map_err(Error::internal)?.as_ref().into())
    }
}

/// A NaCl secretbox, whose key comes from the password through scrypt.
struct EncryptedKey {
    params: scrypt::Params,
    salt: Vec<u8>,
    nonce: [u8; 24],
    tag: [u8; 16],
    ciphertext: Vec<u8>,
}

impl EncryptedKey {
    fn parse(json: &[u8]) -> Option<Self> {
        let file: Value = serde_json::from_slice(json).ok()?;
        let (kdf, cipher) = (&file["kdf"], &file["cipher"]);
        // Only the costs that cosign has used, so that a file cannot ask for all memory.
        let log_n = (15..=17).find(|log_n| kdf["params"]["N"] == 1_u32 << log_n)?;
        let is_known = kdf["name"] == "scrypt"
            && kdf["params"]["r"] == 8
            && kdf["params"]["p"] == 1
            && cipher["name"] == "nacl/secretbox";
        let sealed = decode(&file["ciphertext"]).filter(|_| is_known)?;
        let (tag, ciphertext) = sealed.split_first_chunk()?;
        Some(Self {
            params: scrypt::Params::new(log_n, 8, 1).ok()?,
            salt: decode(&kdf["salt"])?,
            nonce: decode(&cipher["nonce"])?.try_into().ok()?,
            tag: *tag,
            ciphertext: ciphertext.into(),
        })
    }

    /// None if the password is wrong.
    fn decrypt(mut self, password: &[u8]) -> Option<Vec<u8>> {
        let (mut key, mut mac_key) = ([0; 32], [0; 32]);
        scrypt::scrypt(password, &self.salt, &self.params, &mut key).ok()?;
        let mut stream = XSalsa20::new(&key.into(), &self.nonce.into());
        stream.apply_keystream(&mut mac_key);
        let tag = Poly1305::new(&mac_key.into()).compute_unpadded(&self.ciphertext);
        stream.apply_keystream(&mut self.ciphertext);
        (tag == self.tag).then_some(self.ciphertext)
    }
}
