//! A cursor is a position, enciphered with the log's own secret. So it holds on every instance and
//! after a restart, names one log and stream, and tells nothing of other callers' traffic.
//!
//! Format 1 is the unpadded URL-safe Base64 of `0x01 | tag (12) | position (8) ^ mask`. The tag is
//! an HMAC of the stream and position, and the mask an HMAC of the tag.

use aws_lc_rs::{constant_time, hmac};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use mcp_axum::Error;

const FORMAT: u8 = 1;
const TAG: usize = 12;

/// The cursors of one stream.
#[derive(Clone)]
pub(crate) struct Cursors(hmac::Key);

impl Cursors {
    pub(super) fn new(secret: &str, stream: &str) -> Self {
        let key =
            mcp_axum::store::record::digest(&[b"cursor", secret.as_bytes(), stream.as_bytes()]);
        Self(hmac::Key::new(hmac::HMAC_SHA256, &key))
    }

    fn flip(&self, tag: &[u8], bytes: [u8; 8]) -> [u8; 8] {
        let mask = hmac::sign(&self.0, tag);
        std::array::from_fn(|at| bytes[at] ^ mask.as_ref()[at])
    }

    pub(crate) fn at(&self, position: u64) -> String {
        let signed = hmac::sign(&self.0, &position.to_be_bytes());
        let tag = &signed.as_ref()[..TAG];
        URL_SAFE_NO_PAD.encode([&[FORMAT], tag, &self.flip(tag, position.to_be_bytes())].concat())
    }

    /// Gives `None` for the cursor of another log or stream.
    pub(super) fn position(&self, cursor: &str) -> Result<Option<u64>, Error> {
        let bytes = URL_SAFE_NO_PAD.decode(cursor).unwrap_or_default();
        let Some(([FORMAT, tag @ ..], masked)) = bytes
            .split_last_chunk::<8>()
            .filter(|(head, _)| head.len() == 1 + TAG)
        else {
            return Err(Error::invalid(
                "`cursor` is not one that this server gave out; send `null` to start from now",
            ));
        };
        let position = self.flip(tag, *masked);
        let signed = hmac::sign(&self.0, &position);
        let is_ours = constant_time::verify_slices_are_equal(&signed.as_ref()[..TAG], tag).is_ok();
        Ok(is_ours.then(|| u64::from_be_bytes(position)))
    }
}
