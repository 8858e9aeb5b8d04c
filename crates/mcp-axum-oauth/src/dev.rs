//! An issuer that lives in the process, for development and tests.

use std::fmt;
use std::sync::Arc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use aws_lc_rs::signature::{Ed25519KeyPair, KeyPair};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use serde_json::{Value, json};

use crate::issuer::strings;
use crate::issuer_http::Object;
use crate::{Issuer, OAuth, SetupError};

/// A name that no server can have (RFC 2606).
const ISSUER: &str = "https://dev-issuer.invalid";

/// Signs real JWTs with a throwaway key that never leaves the process.
///
/// It has no endpoints, so clients cannot log in: hand them a token. Tokens die with the key.
///
/// ```
/// use mcp_axum::auth::Verifier;
/// use mcp_axum_oauth::DevIssuer;
///
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// let dev = DevIssuer::new("http://127.0.0.1:3000/mcp")?;
/// let token = dev.token("alice").tenant("acme").scopes(["orders:read"]).sign();
///
/// let who = dev.oauth().verify(&token).await?;
/// assert_eq!(who.tenant(), Some("acme"));
/// # Ok(()) }
/// ```
#[derive(Clone)]
pub struct DevIssuer {
    key: Arc<Ed25519KeyPair>,
    resource: String,
    oauth: OAuth,
}

/// A token that a [`DevIssuer`] is about to sign.
#[derive(Debug, Clone)]
#[must_use = "call `sign` to get the token"]
pub struct DevToken<'a> {
    issuer: &'a DevIssuer,
    claims: Object,
}

impl DevIssuer {
    /// Makes a key, for tokens whose audience is `resource`.
    pub fn new(resource: impl Into<String>) -> Result<Self, SetupError> {
        let resource = resource.into();
        let key = Ed25519KeyPair::generate()
            .map_err(|_| SetupError::new("could not make a signing key"))?;
        let oauth = OAuth::builder(&resource)
            .issuer(settings(&key))
            .build_lazy()?;
        Ok(Self {
            key: Arc::new(key),
            resource,
            oauth,
        })
    }

    /// A verifier for this issuer's tokens.
    pub fn oauth(&self) -> OAuth {
        self.oauth.clone()
    }

    /// This issuer's settings, for use with [`OAuth::builder`]. The tenant claim is `tenant`.
    pub fn issuer(&self) -> Issuer {
        settings(&self.key)
    }

    /// Starts a token for `subject` that lasts an hour.
    pub fn token(&self, subject: impl Into<String>) -> DevToken<'_> {
        DevToken {
            issuer: self,
            claims: Object::new(),
        }
        .claim("iss", ISSUER)
        .claim("aud", self.resource.as_str())
        .claim("sub", subject.into())
        .lifetime(Duration::from_secs(3600))
    }
}

fn settings(key: &Ed25519KeyPair) -> Issuer {
    let jwk =
        json!({"kty": "OKP", "crv": "Ed25519", "x": URL_SAFE_NO_PAD.encode(key.public_key())});
    let mut issuer = Issuer::new(ISSUER).jwks(json!({"keys": [jwk]}).to_string());
    // Not by the setter, which the app may still call once.
    issuer.claims.tenant_claim = Some("tenant".to_owned());
    issuer
}

impl DevToken<'_> {
    /// Sets the tenant.
    pub fn tenant(self, tenant: impl Into<String>) -> Self {
        self.claim("tenant", tenant.into())
    }

    /// Sets the OAuth client.
    pub fn client(self, client: impl Into<String>) -> Self {
        self.claim("client_id", client.into())
    }

    /// Sets the scopes.
    pub fn scopes(self, scopes: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.claim("scope", strings(scopes).collect::<Vec<_>>().join(" "))
    }

    /// Sets how long from now the token lasts. With zero it has already expired.
    pub fn lifetime(self, lifetime: Duration) -> Self {
        let now = SystemTime::now()
            .duration_since(UNIX_EPOCH)
            .unwrap_or_default();
        // Whole milliseconds, rounded down, so that a short lifetime is kept to.
        self.claim(
            "exp",
            now.saturating_add(lifetime).as_millis() as f64 / 1000.0,
        )
    }

    /// Sets or replaces any claim. A null removes it.
    pub fn claim(mut self, name: impl Into<String>, value: impl Into<Value>) -> Self {
        match value.into() {
            Value::Null => self.claims.remove(&name.into()),
            value => self.claims.insert(name.into(), value),
        };
        self
    }

    /// The signed JWT.
    #[must_use]
    pub fn sign(self) -> String {
        let header = URL_SAFE_NO_PAD.encode(r#"{"alg":"EdDSA","typ":"at+jwt"}"#);
        let signed = format!(
            "{header}.{}",
            URL_SAFE_NO_PAD.encode(Value::Object(self.claims).to_string())
        );
        let signature = URL_SAFE_NO_PAD.encode(self.issuer.key.sign(signed.as_bytes()));
        format!("{signed}.{signature}")
    }
}

impl fmt::Debug for DevIssuer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("DevIssuer")
            .field("resource", &self.resource)
            .finish_non_exhaustive()
    }
}
