//! DPoP (RFC 9449): with each request, a client proves that it holds the key of its token.

use std::time::Duration;

use data_encoding::BASE64URL_NOPAD;
use http::{HeaderMap, Method, Uri};
use percent_encoding::percent_decode_str;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use sha2::{Digest, Sha256};

use super::VerifyError;
use crate::util::{clock, digest};

/// How far a proof's time may be from ours, in seconds.
const WINDOW: f64 = 60.0;
/// How far the clocks of two instances may be apart.
const CLOCK_MARGIN: Duration = Duration::from_secs(10);
const MAX_PROOF_BYTES: usize = 8 * 1024;

/// Checks a proof's header and signature, and gives its key's thumbprint and its claims.
type SignatureCheck = fn(&str) -> Result<(String, Map<String, Value>), VerifyError>;

/// How DPoP proofs are checked, for [`ProtectedResource::dpop`](super::ProtectedResource::dpop).
/// `mcp_axum_oauth::parts::dpop` makes one.
///
/// A proof must be within 60 s of the server's clock, and name the request's method and URL. That URL
/// has the resource's origin, whatever the `Host` says. No nonce is asked for. The store remembers a
/// proof for up to 130 s. Callers of the app's own `login` need none.
///
/// An instance takes `call_rate` proofs a second from one principal, at least 200, after a burst of
/// twice `call_burst`. Further ones get 429. `call_rate(None)` lifts that too.
#[derive(Debug, Clone, Copy, Serialize)]
pub struct Dpop {
    #[serde(rename = "dpop_signing_alg_values_supported")]
    algorithms: &'static [&'static str],
    #[serde(
        rename = "dpop_bound_access_tokens_required",
        skip_serializing_if = "std::ops::Not::not"
    )]
    is_required: bool,
    #[serde(skip)]
    check_signature: SignatureCheck,
}

/// A proof that is well signed, recent, and made for its request. It may have been used before.
#[derive(Debug)]
pub struct Proof {
    key: String,
    id: String,
    lifetime: Duration,
}

#[derive(Deserialize)]
struct ProofClaims<'a> {
    jti: &'a str,
    htm: &'a str,
    htu: &'a str,
    iat: f64,
    ath: Option<&'a str>,
}

impl Dpop {
    /// `check_signature` checks a proof's header and its signature by one of `algorithms`. It gives
    /// the thumbprint of the proof's key (RFC 7638), and the proof's claims.
    pub fn new(algorithms: &'static [&'static str], check_signature: SignatureCheck) -> Self {
        Self {
            algorithms,
            is_required: false,
            check_signature,
        }
    }

    /// Refuses tokens that are bound to no key.
    #[must_use]
    pub fn required(self) -> Self {
        Self {
            is_required: true,
            ..self
        }
    }

    /// Whether tokens must be bound.
    pub fn is_required(&self) -> bool {
        self.is_required
    }

    /// The algorithms that can sign a proof.
    pub fn algorithms(&self) -> &'static [&'static str] {
        self.algorithms
    }

    /// Checks a request's proof, if it has one (RFC 9449, section 4.3). The proof must name one of
    /// `urls`, and the access token if the request has one.
    pub fn proof(
        &self,
        headers: &HeaderMap,
        method: &Method,
        urls: &[String],
        token: Option<&str>,
    ) -> Result<Option<Proof>, VerifyError> {
        let mut lines = headers.get_all("dpop").into_iter();
        let Some(line) = lines.next() else {
            return Ok(None);
        };
        let refuse = |problem: &str| VerifyError::invalid(format!("the DPoP proof {problem}"));
        let text = line
            .to_str()
            .ok()
            .filter(|text| text.len() <= MAX_PROOF_BYTES && lines.next().is_none());
        let text = text.ok_or_else(|| refuse("must be one JWT of at most 8 KiB"))?;
        let (key, claims) = (self.check_signature)(text.trim())?;
        let claims = ProofClaims::deserialize(&claims)
            .ok()
            .filter(|claims| !claims.jti.is_empty());
        let claims = claims.ok_or_else(|| refuse("needs the claims jti, htm, htu and iat"))?;
        if claims.htm != method.as_str() {
            return Err(refuse(&format!("must have {method} as its htm")));
        }
        if !urls.iter().any(|url| is_same_url(url, claims.htu)) {
            let url = urls.first().map_or("the request's URL", String::as_str);
            return Err(refuse(&format!("must have {url:.256} as its htu")));
        }
        let age = clock::now_ms() as f64 / 1000.0 - claims.iat;
        if age.abs() > WINDOW {
            return Err(refuse(
                "must have an iat within 60 seconds of the server's time",
            ));
        }
        let hash = |token: &str| BASE64URL_NOPAD.encode(&Sha256::digest(token));
        if token.is_some_and(|token| claims.ath != Some(&hash(token))) {
            return Err(refuse("must have the access token's hash as its ath"));
        }
        let id = digest::of(&[key.as_bytes(), claims.jti.as_bytes()]);
        Ok(Some(Proof {
            key,
            id: BASE64URL_NOPAD.encode(&id[..16]),
            lifetime: Duration::from_secs_f64(WINDOW - age) + CLOCK_MARGIN,
        }))
    }
}

impl Proof {
    /// The thumbprint of its key, which a bound token has as `cnf.jkt`.
    pub fn key(&self) -> &str {
        &self.key
    }

    /// A short name that only a proof with the same key and `jti` has.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// How long it must be remembered as used.
    pub fn lifetime(&self) -> Duration {
        self.lifetime
    }
}

/// The query, the fragment, a default port, a last slash, escapes and the case of the scheme and
/// the host do not count.
fn is_same_url(ours: &str, theirs: &str) -> bool {
    let normal = |text: &str| {
        let url: Uri = text.parse().ok()?;
        let (scheme, authority) = (url.scheme_str()?, url.authority()?.as_str());
        let origin = format!("{scheme}://{authority}").to_ascii_lowercase();
        let default_port = if origin.starts_with("https:") {
            ":443"
        } else {
            ":80"
        };
        let origin = origin
            .strip_suffix(default_port)
            .unwrap_or(&origin)
            .to_owned();
        let path: Vec<u8> = percent_decode_str(url.path().trim_end_matches('/')).collect();
        Some((origin, path))
    };
    ours == theirs || normal(ours).is_some_and(|ours| Some(ours) == normal(theirs))
}
