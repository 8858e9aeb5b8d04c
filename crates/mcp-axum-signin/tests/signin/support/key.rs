//! A client's or a provider's signing key.

use std::sync::atomic::{AtomicU32, Ordering};
use std::time::UNIX_EPOCH;

use aws_lc_rs::digest::{SHA256, digest};
use aws_lc_rs::signature::{Ed25519KeyPair, KeyPair};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD as BASE64;
use serde_json::{Value, json};

use super::ORIGIN;

pub(crate) struct Key(pub(crate) Ed25519KeyPair);

pub(crate) fn now() -> u64 {
    UNIX_EPOCH.elapsed().unwrap().as_secs()
}

impl Key {
    pub(crate) fn new() -> Self {
        Self(Ed25519KeyPair::generate().unwrap())
    }

    fn jwk(&self) -> Value {
        json!({"crv": "Ed25519", "kty": "OKP", "x": BASE64.encode(self.0.public_key())})
    }

    pub(crate) fn set(&self) -> Value {
        json!({"keys": [self.jwk()]})
    }

    pub(crate) fn thumbprint(&self) -> String {
        BASE64.encode(digest(&SHA256, self.jwk().to_string().as_bytes()))
    }

    /// An assertion by `issuer` about itself, with these claims added or replaced.
    pub(crate) fn sign(&self, issuer: &str, typ: &str, changes: Value) -> String {
        let claims = json!({"iss": issuer, "sub": issuer, "aud": ORIGIN, "exp": now() + 300});
        self.jwt(json!({"alg": "EdDSA", "typ": typ}), claims, changes)
    }

    /// A DPoP proof for the token endpoint.
    pub(crate) fn proof(&self, changes: Value) -> String {
        let header = json!({"alg": "EdDSA", "typ": "dpop+jwt", "jwk": self.jwk()});
        let claims = json!({"htm": "POST", "htu": format!("{ORIGIN}/oauth/token"), "iat": now()});
        self.jwt(header, claims, changes)
    }

    fn jwt(&self, header: Value, mut claims: Value, changes: Value) -> String {
        static SERIAL: AtomicU32 = AtomicU32::new(0);
        claims["jti"] = json!(SERIAL.fetch_add(1, Ordering::Relaxed).to_string());
        claims
            .as_object_mut()
            .unwrap()
            .extend(changes.as_object().unwrap().clone());
        let signed = [header, claims]
            .map(|part| BASE64.encode(part.to_string()))
            .join(".");
        format!("{signed}.{}", BASE64.encode(self.0.sign(signed.as_bytes())))
    }
}
