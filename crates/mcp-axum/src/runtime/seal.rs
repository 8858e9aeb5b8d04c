//! State that a client carries but can neither read nor change.
//!
//! Format 1 is the unpadded URL-safe Base64 of
//! `0x01 | key id (4) | nonce (24) | XChaCha20-Poly1305(expiry in Unix ms (8) | payload)`.
//! The associated data is a digest of the first five bytes and of the context.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use chacha20poly1305::aead::{Aead, Payload};
use chacha20poly1305::{KeyInit, XChaCha20Poly1305};
use data_encoding::BASE64URL_NOPAD;

use crate::error::{BuildError, Error};
use crate::util::digest::{self, Digest};
use crate::util::{clock, hex};

const FORMAT: u8 = 1;

/// The secret that seals handles and request state: 32 random bytes.
///
/// It parses from 64 hex digits, as `openssl rand -hex 32` prints them.
#[derive(Clone)]
pub struct SealingKey([u8; 32]);

impl From<[u8; 32]> for SealingKey {
    fn from(bytes: [u8; 32]) -> Self {
        Self(bytes)
    }
}

impl FromStr for SealingKey {
    type Err = BuildError;

    fn from_str(text: &str) -> Result<Self, BuildError> {
        let bytes = hex::decode(text.trim());
        bytes.map(Self).ok_or_else(|| {
            BuildError::setting(
                "sealing_key",
                "it must be 64 hex digits; `openssl rand -hex 32` makes one",
            )
        })
    }
}

impl fmt::Debug for SealingKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SealingKey").finish_non_exhaustive()
    }
}

struct Cipher {
    /// The format and the key's id.
    header: [u8; 5],
    aead: XChaCha20Poly1305,
}

impl Cipher {
    fn new(SealingKey(key): SealingKey) -> Self {
        let [a, b, c, d, ..] = digest::of(&[b"key id", &key]);
        Self {
            header: [FORMAT, a, b, c, d],
            aead: XChaCha20Poly1305::new(&key.into()),
        }
    }

    fn associated_data(&self, context: &Digest) -> Digest {
        digest::of(&[&self.header, context])
    }
}

pub(crate) struct Sealer {
    current: Cipher,
    accepted: Vec<Cipher>,
}

impl Sealer {
    pub(crate) fn new(current: SealingKey, accepted: Vec<SealingKey>) -> Self {
        Self {
            current: Cipher::new(current),
            accepted: accepted.into_iter().map(Cipher::new).collect(),
        }
    }

    /// `context` is all that the text is bound to. It is not in the text.
    pub(crate) fn seal(
        &self,
        context: &Digest,
        lifetime: Duration,
        payload: &[u8],
    ) -> Result<String, Error> {
        let (cipher, nonce) = (&self.current, digest::random::<24>());
        let plain = [&clock::ms_from_now(lifetime).to_be_bytes(), payload].concat();
        let sealed = cipher
            .aead
            .encrypt(
                &nonce.into(),
                Payload {
                    msg: &plain,
                    aad: &cipher.associated_data(context),
                },
            )
            .map_err(Error::internal)?;
        Ok(BASE64URL_NOPAD.encode(&[&cipher.header[..], &nonce, &sealed].concat()))
    }

    /// Gives no reason for a refusal, so that no caller can tell one from another.
    pub(crate) fn open(&self, context: &Digest, text: &str) -> Option<Vec<u8>> {
        let bytes = BASE64URL_NOPAD.decode(text.trim().as_bytes()).ok()?;
        let (header, rest) = bytes.split_first_chunk::<5>()?;
        let (nonce, sealed) = rest.split_first_chunk::<24>()?;
        let mut ciphers = std::iter::once(&self.current)
            .chain(&self.accepted)
            .filter(|cipher| cipher.header == *header);
        let plain = ciphers.find_map(|cipher| {
            cipher
                .aead
                .decrypt(
                    nonce.into(),
                    Payload {
                        msg: sealed,
                        aad: &cipher.associated_data(context),
                    },
                )
                .ok()
        })?;
        let (expiry, payload) = plain.split_first_chunk::<8>()?;
        (clock::now_ms() < u64::from_be_bytes(*expiry)).then(|| payload.to_vec())
    }
}
