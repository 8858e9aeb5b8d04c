//! Standard Webhooks' symmetric secrets and signatures.

use aws_lc_rs::hmac;
use base64::Engine;
use base64::engine::general_purpose::{STANDARD, STANDARD_NO_PAD};
use mcp_axum::Error;
use serde::{Deserialize, Serialize};

/// It is serialized only to be sealed.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Secret(Vec<u8>);

impl Secret {
    pub(crate) fn parse(text: &str) -> Result<Self, Error> {
        let decode = |text| {
            STANDARD
                .decode(text)
                .or_else(|_| STANDARD_NO_PAD.decode(text))
        };
        let bytes = text.strip_prefix("whsec_").and_then(|it| decode(it).ok());
        let bytes = bytes.filter(|bytes| (24..=64).contains(&bytes.len()));
        bytes.map(Self).ok_or_else(|| {
            Error::invalid("`delivery.secret` must be `whsec_` and the Base64 of 24 to 64 bytes")
        })
    }

    pub(super) fn sign(&self, id: &str, seconds: u64, body: &str) -> String {
        let key = hmac::Key::new(hmac::HMAC_SHA256, &self.0);
        let signature = hmac::sign(&key, format!("{id}.{seconds}.{body}").as_bytes());
        format!("v1,{}", STANDARD.encode(signature))
    }
}
