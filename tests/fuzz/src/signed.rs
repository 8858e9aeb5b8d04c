//! The targets for DPoP proofs and client assertions. The input is signed, so that its header and
//! claims are read. In it, `KEY`, `NOW` and `SOON` stand for the signer's key and two times.

use std::sync::LazyLock;
use std::time::UNIX_EPOCH;

use aws_lc_rs::digest::{SHA256, digest};
use aws_lc_rs::rand::SystemRandom;
use aws_lc_rs::signature::{ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair, KeyPair};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use http::{HeaderMap, Method};
use mcp_axum_signin::Machine;
use serde_json::{Value, json};
use url::Url;
use url::form_urlencoded::Serializer;

use crate::sign_in::{FORM, post, send, server};
use crate::{edited, lines};

const RESOURCE: &str = "https://api.example/mcp";

static KEY: LazyLock<EcdsaKeyPair> =
    LazyLock::new(|| EcdsaKeyPair::generate(&ECDSA_P256_SHA256_FIXED_SIGNING).unwrap());

fn encode(bytes: impl AsRef<[u8]>) -> String {
    URL_SAFE_NO_PAD.encode(bytes)
}

fn hash(text: &str) -> String {
    encode(digest(&SHA256, text.as_bytes()))
}

/// In the order of its thumbprint.
fn jwk() -> Value {
    let (x, y) = KEY.public_key().as_ref()[1..].split_at(32);
    json!({"crv": "P-256", "kty": "EC", "x": encode(x), "y": encode(y)})
}

fn now() -> f64 {
    UNIX_EPOCH.elapsed().unwrap().as_secs_f64().floor()
}

struct Signed {
    /// After the input's edit.
    text: String,
    is_intact: bool,
    header: Value,
    claims: Value,
}

/// An edit to the signed text, its header, and its claims.
fn sign(input: &[u8]) -> Option<Signed> {
    let [at, removed, rest @ ..] = input else {
        return None;
    };
    let [inserted, parts @ ..] = lines::<3>(rest);
    let parts = parts.map(|part| {
        let part = part.replace("KEY", &jwk().to_string());
        let part = part.replace("SOON", &(now() + 300.0).to_string());
        part.replace("NOW", &now().to_string())
    });
    let signed = parts.each_ref().map(encode).join(".");
    let signature = KEY.sign(&SystemRandom::new(), signed.as_bytes()).unwrap();
    let real = format!("{signed}.{}", encode(signature));
    // A space removes nothing, so that a seed can be text.
    let text = edited(&real, *at, removed ^ b' ', &inserted);
    let [header, claims] = parts.map(|part| part.parse().unwrap_or_default());
    let is_intact = text.trim() == real;
    Some(Signed {
        text,
        is_intact,
        header,
        claims,
    })
}

impl Signed {
    fn assert_sound(&self) {
        let Self { header, claims, .. } = self;
        assert!(self.is_intact && header["alg"] == "ES256", "{}", self.text);
        assert!(header["crit"].is_null() && claims["jti"].is_string());
    }
}

/// A proof for a POST to `RESOURCE` with the token `token`.
pub fn proofs(input: &[u8]) {
    let Some(signed) = sign(input) else {
        return;
    };
    let Ok(line) = signed.text.parse() else {
        return;
    };
    let headers = HeaderMap::from_iter([("dpop".parse().unwrap(), line)]);
    let dpop = mcp_axum_oauth::parts::dpop();
    let Ok(proof) = dpop.proof(&headers, &Method::POST, &[RESOURCE.into()], Some("token")) else {
        return;
    };
    signed.assert_sound();
    let (proof, Signed { header, claims, .. }) = (proof.unwrap(), signed);
    assert_eq!(proof.key(), hash(&jwk().to_string()));
    let kind = header["typ"].as_str().unwrap().to_ascii_lowercase();
    assert!(
        kind.ends_with("dpop+jwt") && claims["htm"] == "POST" && claims["ath"] == hash("token")
    );
    let url = Url::parse(claims["htu"].as_str().unwrap()).unwrap();
    assert_eq!(url.origin(), Url::parse(RESOURCE).unwrap().origin());
    assert!(url.path().contains('%') || url.path().trim_end_matches('/') == "/mcp");
    // It is remembered for as long as it would pass.
    let passes_for = claims["iat"].as_f64().unwrap() + 60.0 - now();
    assert!((-2.0..=122.0).contains(&passes_for) && proof.lifetime().as_secs_f64() > passes_for);
}

/// An assertion of the machine `robot`, which is sent twice.
pub fn assertions(input: &[u8]) {
    let Some(signed) = sign(input) else {
        return;
    };
    let keys = json!({"keys": [jwk()]}).to_string();
    let server =
        server(|builder| builder.machine(Machine::new("robot").jwks(keys).scopes(["read"])));
    let form = Serializer::new(String::new())
        .append_pair("grant_type", "client_credentials")
        .append_pair(
            "client_assertion_type",
            "urn:ietf:params:oauth:client-assertion-type:jwt-bearer",
        )
        .append_pair("client_assertion", &signed.text)
        .finish();
    let gets_token = || {
        let (_, reply) = send(&server, post("/oauth/token", FORM), form.clone());
        reply.contains(r#""access_token":"#)
    };
    if gets_token() {
        signed.assert_sound();
        let claims = &signed.claims;
        assert!(claims["iss"] == "robot" && claims["sub"] == "robot");
        assert!(
            claims["aud"]
                .to_string()
                .to_lowercase()
                .contains("\"http://localhost")
        );
        assert!((-2.0..=3902.0).contains(&(claims["exp"].as_f64().unwrap() - now())));
        assert!(!gets_token(), "it worked twice");
    }
}
