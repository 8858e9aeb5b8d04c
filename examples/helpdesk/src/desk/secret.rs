//! Passwords, API keys and session ids. The app draws all of them at random, so a plain hash
//! keeps them safe. A password that a person chooses would need a slow one, such as Argon2.

use sha2::{Digest, Sha256};

pub(super) fn new() -> String {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes).expect("the system has a source of randomness");
    hex::encode(bytes)
}

pub(super) fn hash(secret: impl AsRef<[u8]>) -> String {
    hex::encode(Sha256::digest(secret))
}
