//! One public key, read from a JWK or from PEM.

use std::sync::atomic::{AtomicBool, Ordering};

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use jsonwebtoken::DecodingKey;
// Named directly: the process-wide provider panics when an app's features enable two.
use jsonwebtoken::crypto::aws_lc::DEFAULT_PROVIDER;
use serde::Deserialize;
use serde_json::Value;

use super::Algorithm;

const RSA_MODULUS_BYTES: std::ops::RangeInclusive<usize> = 256..=1024;

pub(crate) struct VerifyingKey {
    id: Option<String>,
    algorithms: Vec<Algorithm>,
    material: Material,
    withdrawn: AtomicBool,
}

#[derive(PartialEq)]
enum Material {
    Rsa {
        modulus: Vec<u8>,
        exponent: Vec<u8>,
    },
    /// An uncompressed point.
    Ec(Vec<u8>),
    Ed(Vec<u8>),
}

#[derive(Deserialize)]
struct Jwk {
    kty: String,
    kid: Option<String>,
    alg: Option<String>,
    r#use: Option<String>,
    key_ops: Option<Vec<String>>,
    crv: Option<String>,
    n: Option<String>,
    e: Option<String>,
    x: Option<String>,
    y: Option<String>,
}

impl VerifyingKey {
    /// `None` for a key that is malformed, weak, symmetric or not meant for signatures.
    pub(crate) fn from_jwk(jwk: &Value) -> Option<Self> {
        let jwk = Jwk::deserialize(jwk).ok()?;
        if jwk.r#use.is_some_and(|usage| usage != "sig")
            || jwk
                .key_ops
                .is_some_and(|ops| !ops.iter().any(|op| op == "verify"))
        {
            return None;
        }
        let bytes = |text: Option<String>| URL_SAFE_NO_PAD.decode(text?.trim_end_matches('=')).ok();
        // Some issuers write integers with a sign byte.
        let integer = |text| {
            Some(
                bytes(text)?
                    .into_iter()
                    .skip_while(|&byte| byte == 0)
                    .collect(),
            )
        };
        let material = match (jwk.kty.as_str(), jwk.crv.as_deref()) {
            ("RSA", _) => Material::Rsa {
                modulus: integer(jwk.n)?,
                exponent: integer(jwk.e)?,
            },
            ("EC", Some("P-256" | "P-384")) => {
                Material::Ec([vec![4], bytes(jwk.x)?, bytes(jwk.y)?].concat())
            }
            ("OKP", Some("Ed25519")) => Material::Ed(bytes(jwk.x)?),
            _ => return None,
        };
        let mut key = Self::new(jwk.kid, material)?;
        if let Some(name) = jwk.alg {
            key.algorithms =
                vec![Algorithm::named(&name).filter(|named| key.algorithms.contains(named))?];
        }
        Some(key)
    }

    pub(crate) fn from_pem(pem: &str) -> Option<Self> {
        let bytes = |key: jsonwebtoken::errors::Result<DecodingKey>| {
            Some(key.ok()?.try_get_as_bytes().ok()?.to_vec())
        };
        let pem = pem.as_bytes();
        let material = if let Some(der) = bytes(DecodingKey::from_rsa_pem(pem)) {
            let (modulus, exponent) = (DEFAULT_PROVIDER
                .key_utils
                .rsa_pub_components_from_public_key)(&der)
            .ok()?;
            Material::Rsa { modulus, exponent }
        } else if let Some(point) = bytes(DecodingKey::from_ec_pem(pem)) {
            Material::Ec(point)
        } else {
            Material::Ed(bytes(DecodingKey::from_ed_pem(pem))?)
        };
        Self::new(None, material)
    }

    fn new(id: Option<String>, material: Material) -> Option<Self> {
        let algorithms = match &material {
            Material::Rsa { modulus, .. } if RSA_MODULUS_BYTES.contains(&modulus.len()) => {
                Algorithm::RSA.to_vec()
            }
            Material::Ec(point) if point.len() == 65 => vec![Algorithm::ES256],
            Material::Ec(point) if point.len() == 97 => vec![Algorithm::ES384],
            Material::Ed(point) if point.len() == 32 => vec![Algorithm::EdDSA],
            _ => return None,
        };
        Some(Self {
            id,
            algorithms,
            material,
            withdrawn: AtomicBool::new(false),
        })
    }

    pub(super) fn id(&self) -> Option<&str> {
        self.id.as_deref()
    }

    pub(crate) fn verifies(&self, algorithm: Algorithm, message: &str, signature: &[u8]) -> bool {
        if !self.algorithms.contains(&algorithm) {
            return false;
        }
        let key = match &self.material {
            Material::Rsa { modulus, exponent } => {
                DecodingKey::from_rsa_raw_components(modulus, exponent)
            }
            Material::Ec(point) => DecodingKey::from_ec_der(point),
            Material::Ed(point) => DecodingKey::from_ed_der(point),
        };
        (DEFAULT_PROVIDER.verifier_factory)(&algorithm.backend(), &key).is_ok_and(|verifier| {
            verifier
                .verify(message.as_bytes(), &signature.to_vec())
                .is_ok()
        })
    }

    pub(super) fn is_same(&self, other: &Self) -> bool {
        self.id == other.id
            && self.algorithms == other.algorithms
            && self.material == other.material
    }

    /// Ends the cache entries of every token that this key verified.
    pub(super) fn withdraw(&self) {
        self.withdrawn.store(true, Ordering::Release);
    }

    pub(crate) fn is_withdrawn(&self) -> bool {
        self.withdrawn.load(Ordering::Acquire)
    }
}
