//! The signature of a DPoP proof (RFC 9449).

use aws_lc_rs::digest::{SHA256, digest};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use mcp_axum::auth::{Dpop, VerifyError};
use serde_json::Value;

use crate::Algorithm;
use crate::issuer_http::Object;
use crate::jwt::{HeaderRules, Jwt};
use crate::keys::{USABLE, VerifyingKey};

const ALGORITHMS: [&str; 9] = [
    "ES256", "ES384", "EdDSA", "PS256", "PS384", "PS512", "RS256", "RS384", "RS512",
];

/// DPoP with every [`Algorithm`].
pub fn dpop() -> Dpop {
    Dpop::new(&ALGORITHMS, check_signature)
}

fn check_signature(proof: &str) -> Result<(String, Object), VerifyError> {
    let refuse = |problem: &str| VerifyError::invalid(format!("the DPoP proof {problem}"));
    let jwt = Jwt::parse(proof).ok_or_else(|| refuse("is not a signed JWT"))?;
    let rules = HeaderRules {
        algorithms: Algorithm::ALL.into(),
        required_type: Some("dpop+jwt".to_owned()),
    };
    let algorithm = jwt
        .check_header(&rules)
        .map_err(|_| refuse("needs the typ dpop+jwt, an asymmetric alg, and no crit"))?;
    let jwk = jwt
        .own_key()
        .filter(|jwk| jwk.get("d").is_none())
        .and_then(required_members);
    let key = jwk.as_ref().and_then(VerifyingKey::from_jwk);
    let (key, jwk) = key
        .zip(jwk)
        .ok_or_else(|| refuse(&format!("needs a jwk that is {USABLE}")))?;
    if !key.verifies(algorithm, jwt.signed, &jwt.signature) {
        return Err(refuse("is not signed by its own key"));
    }
    let thumbprint = digest(&SHA256, jwk.to_string().as_bytes());
    Ok((URL_SAFE_NO_PAD.encode(thumbprint), jwt.claims))
}

/// What a key's thumbprint covers, in its order (RFC 7638).
fn required_members(jwk: &Value) -> Option<Value> {
    let names: &[&str] = match jwk["kty"].as_str()? {
        "RSA" => &["e", "kty", "n"],
        "EC" => &["crv", "kty", "x", "y"],
        _ => &["crv", "kty", "x"],
    };
    names
        .iter()
        .map(|&name| Some((name, jwk[name].as_str()?)))
        .collect()
}
