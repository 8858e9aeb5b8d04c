//! A signed JWT, parsed but not yet verified.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use mcp_axum::auth::VerifyError;
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::Value;

use crate::Algorithm;
use crate::issuer_http::Object;

pub(crate) struct Jwt<'a> {
    header: Header,
    pub(crate) claims: Object,
    pub(crate) signed: &'a str,
    pub(crate) signature: Vec<u8>,
}

/// `jku`, `x5u` and `x5c` are not read: a token has no say in where its key comes from.
#[derive(Deserialize)]
struct Header {
    alg: String,
    kid: Option<String>,
    typ: Option<String>,
    crit: Option<IgnoredAny>,
    jwk: Option<Value>,
}

/// What an issuer's JWT headers must say.
#[derive(Debug, Clone)]
pub(crate) struct HeaderRules {
    pub(crate) algorithms: Vec<Algorithm>,
    pub(crate) required_type: Option<String>,
}

impl<'a> Jwt<'a> {
    pub(crate) fn parse(token: &'a str) -> Option<Self> {
        let (signed, signature) = token.rsplit_once('.')?;
        let (header, claims) = signed.split_once('.')?;
        Some(Self {
            header: decode(header)?,
            claims: decode(claims)?,
            signed,
            signature: URL_SAFE_NO_PAD.decode(signature).ok()?,
        })
    }

    pub(crate) fn key_id(&self) -> Option<&str> {
        self.header.kid.as_deref()
    }

    /// The key in its header, which only a DPoP proof may be checked with.
    pub(crate) fn own_key(&self) -> Option<&Value> {
        self.header.jwk.as_ref()
    }

    /// Whether it says that it was issued longer ago than `age`.
    pub(crate) fn is_older_than(&self, age: Duration) -> bool {
        let issued = self.claims.get("iat").and_then(Value::as_f64);
        let now = SystemTime::now().duration_since(UNIX_EPOCH);
        issued.is_some_and(|issued| {
            issued + age.as_secs_f64() < now.unwrap_or_default().as_secs_f64()
        })
    }

    /// Gives the algorithm to check the signature with.
    pub(crate) fn check_header(&self, rules: &HeaderRules) -> Result<Algorithm, VerifyError> {
        if self.header.crit.is_some() {
            return Err(VerifyError::invalid(
                "the token needs a JWT extension that is not supported",
            ));
        }
        match (
            &rules.required_type,
            self.header.typ.as_deref().map(media_type),
        ) {
            (Some(required), typ) if typ != Some(media_type(required)) => {
                return Err(VerifyError::invalid(format!(
                    "the token's type is not {required}"
                )));
            }
            (None, Some(typ)) if !may_be_access_token(&typ) => {
                return Err(VerifyError::invalid(
                    "the token is not an access token, by the typ in its header",
                ));
            }
            _ => {}
        }
        Algorithm::named(&self.header.alg)
            .filter(|algorithm| rules.algorithms.contains(algorithm))
            .ok_or_else(|| VerifyError::invalid("the token's algorithm is not accepted"))
    }
}

fn decode<T: DeserializeOwned>(part: &str) -> Option<T> {
    serde_json::from_slice(&URL_SAFE_NO_PAD.decode(part).ok()?).ok()
}

/// RFC 8725, section 3.11: an issuer signs other things with the same key, such as `logout+jwt`.
fn may_be_access_token(typ: &str) -> bool {
    const TYPES: [&str; 8] = [
        "",
        "jwt",
        "jws",
        "jose",
        "at+jwt",
        "at",
        "bearer",
        "access_token",
    ];
    TYPES.contains(&typ) || typ.ends_with("-at+jwt")
}

/// RFC 7515, section 4.1.9: letter case and the `application/` prefix do not count.
fn media_type(typ: &str) -> String {
    let typ = typ.to_ascii_lowercase();
    typ.strip_prefix("application/").unwrap_or(&typ).to_owned()
}
