//! An issuer's signing keys.

mod algorithm;
mod key;
mod remote;

use std::sync::Arc;

use mcp_axum::auth::VerifyError;
use serde_json::Value;
use tokio::time::Instant;

pub use algorithm::Algorithm;
pub(crate) use key::VerifyingKey;
pub(crate) use remote::{RefreshTiming, RemoteKeys};

use crate::issuer_http::Object;
use crate::jwt::Jwt;

pub(crate) const USABLE: &str =
    "a public signing key: RSA of 2048 bits or more, P-256, P-384 or Ed25519";

pub(crate) enum IssuerKeys {
    Fixed(Vec<Arc<VerifyingKey>>),
    Remote(Arc<RemoteKeys>),
}

/// The key that signed a token.
pub(crate) struct MatchedKey {
    pub(crate) key: Arc<VerifyingKey>,
    pub(crate) trusted_until: Option<Instant>,
}

enum KeyMismatch {
    /// The token names a known key, so fetching the keys again would not help.
    BadSignature,
    UnknownKey,
}

impl IssuerKeys {
    pub(crate) async fn signing_key_of(
        &self,
        jwt: &Jwt<'_>,
        algorithm: Algorithm,
    ) -> Result<MatchedKey, VerifyError> {
        match self {
            Self::Fixed(keys) => Ok(MatchedKey {
                key: find_signing_key(keys, jwt, algorithm)?,
                trusted_until: None,
            }),
            Self::Remote(remote) => remote.signing_key_of(jwt, algorithm).await,
        }
    }
}

/// The usable keys of a key set. One key that cannot be used does not spoil the others.
pub(crate) fn parse_set(set: &Object) -> Option<Vec<Arc<VerifyingKey>>> {
    let keys = set.get("keys").and_then(Value::as_array)?;
    Some(
        keys.iter()
            .filter_map(VerifyingKey::from_jwk)
            .map(Arc::new)
            .collect(),
    )
}

fn find_signing_key(
    keys: &[Arc<VerifyingKey>],
    jwt: &Jwt<'_>,
    algorithm: Algorithm,
) -> Result<Arc<VerifyingKey>, KeyMismatch> {
    let named = jwt.key_id();
    let mut candidates = keys
        .iter()
        .filter(|key| named.is_none() || key.id().is_none() || key.id() == named);
    match candidates.find(|key| key.verifies(algorithm, jwt.signed, &jwt.signature)) {
        Some(key) => Ok(key.clone()),
        None if named.is_some() && keys.iter().any(|key| key.id() == named) => {
            Err(KeyMismatch::BadSignature)
        }
        None => Err(KeyMismatch::UnknownKey),
    }
}

impl From<KeyMismatch> for VerifyError {
    fn from(mismatch: KeyMismatch) -> Self {
        Self::invalid(match mismatch {
            KeyMismatch::BadSignature => "the token's signature is wrong",
            KeyMismatch::UnknownKey => "the token is not signed by a key of its issuer",
        })
    }
}
