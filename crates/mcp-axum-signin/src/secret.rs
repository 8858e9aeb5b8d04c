//! Random secrets and their digests, all as URL-safe text.

use aws_lc_rs::{constant_time, digest, hmac, rand};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;

/// 132 bits.
const SHORT_DIGEST_LENGTH: usize = 22;

pub(crate) fn encode(bytes: impl AsRef<[u8]>) -> String {
    URL_SAFE_NO_PAD.encode(bytes)
}

pub(crate) fn decode(text: &str) -> Option<Vec<u8>> {
    URL_SAFE_NO_PAD.decode(text).ok()
}

pub(crate) fn random_bytes<const N: usize>() -> [u8; N] {
    let mut bytes = [0; N];
    rand::fill(&mut bytes).expect("the system gives random bytes");
    bytes
}

pub(crate) fn random() -> String {
    encode(random_bytes::<32>())
}

/// SHA-256, which is also PKCE's `S256`.
pub(crate) fn digest(text: &str) -> String {
    encode(digest::digest(&digest::SHA256, text.as_bytes()))
}

/// HMAC-SHA-256: a secret that only the holder of `key` can make.
pub(crate) fn derive(key: &str, purpose: &str) -> String {
    let key = hmac::Key::new(hmac::HMAC_SHA256, key.as_bytes());
    encode(hmac::sign(&key, purpose.as_bytes()))
}

pub(crate) fn same(one: &str, other: &str) -> bool {
    constant_time::verify_slices_are_equal(one.as_bytes(), other.as_bytes()).is_ok()
}

/// A truncated SHA-256 of these parts, for use in a store key.
pub(crate) fn short_digest(parts: &[&str]) -> String {
    let mut name = digest(&serde_json::Value::from(parts).to_string());
    name.truncate(SHORT_DIGEST_LENGTH);
    name
}

pub(crate) fn is_short_digest(text: &str) -> bool {
    text.len() == SHORT_DIGEST_LENGTH && is_encoded(text)
}

pub(crate) fn is_encoded(text: &str) -> bool {
    text.bytes()
        .all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_'))
}
