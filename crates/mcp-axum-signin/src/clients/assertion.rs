//! `private_key_jwt`: a client signs a short-lived JWT about itself (RFC 7523).

use std::time::Duration;

use mcp_axum::Principal;
use mcp_axum::auth::Verifier;
use mcp_axum_oauth::{Issuer, OAuth};
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::profile::KeySource;
use super::{FetchQueue, Fetcher};
use crate::oauth_error::OAuthError;
use crate::site::PublicSite;
use crate::{clock, secret};

const OWN_TYPE: &str = "client-authentication+jwt";
/// An hour, and some difference between clocks.
pub(crate) const MAX_LIFETIME: Duration = Duration::from_secs(3900);
/// How far apart the clocks of instances and of signers may be.
pub(crate) const CLOCK_MARGIN: Duration = Duration::from_secs(60);
/// How old a key set must be for a bad signature to have it fetched again.
const REFETCH_AGE: Duration = Duration::from_secs(10);

pub(super) struct Assertion<'a> {
    pub(super) text: &'a str,
    pub(super) client_id: &'a str,
    pub(super) site: &'a PublicSite,
}

/// An assertion that has passed its checks.
pub(super) struct CheckedAssertion {
    /// The name under which to remember it as used, and for how long.
    pub(super) name: String,
    pub(super) lifetime: Duration,
    /// The key set that verified it.
    pub(super) keys: String,
}

#[derive(Deserialize)]
struct AssertionClaims {
    jti: String,
}

/// Who an assertion says that it is from, before any check.
pub(super) fn claimed_client(text: &str) -> Option<String> {
    let claims: serde_json::Value = jsonwebtoken::dangerous::insecure_decode_claims(text).ok()?;
    Some(claims["sub"].as_str()?.to_owned())
}

/// A client as the issuer of its assertions. `keys` is a key set, or a key in PEM form.
pub(super) fn signed_by(client_id: &str, keys: &str) -> Issuer {
    match keys.trim_start().starts_with('-') {
        true => Issuer::new(client_id).public_key_pem(keys),
        false => Issuer::new(client_id).jwks(keys),
    }
}

impl Assertion<'_> {
    pub(super) async fn verify(
        &self,
        keys: &KeySource,
        fetcher: &Fetcher,
        queue: FetchQueue,
    ) -> Result<CheckedAssertion, OAuthError> {
        let url = match keys {
            KeySource::Inline(set) => return self.verify_with(set.as_bytes()).await,
            KeySource::Url(url) => url,
        };
        let set = fetcher.get(url, queue).await?;
        // As for a document: it may be the host's maintenance page.
        if serde_json::from_slice::<IgnoredAny>(&set.body).is_err() {
            fetcher.forget(url).await;
            return Err(OAuthError::temporary("The client's key set is not JSON."));
        }
        match self.verify_with(&set.body).await {
            Err(_) if set.at.elapsed() > REFETCH_AGE => {
                fetcher.forget(url).await;
                self.verify_with(&fetcher.get(url, queue).await?.body).await
            }
            outcome => outcome,
        }
    }

    pub(super) async fn verify_with(&self, key_set: &[u8]) -> Result<CheckedAssertion, OAuthError> {
        let signer = self.signer(key_set).await?;
        match (signer.claims(), clock::time_left(&signer)) {
            (Ok(AssertionClaims { jti }), Some(lifetime))
                if signer.subject() == self.client_id && lifetime <= MAX_LIFETIME =>
            {
                Ok(CheckedAssertion {
                    name: secret::short_digest(&[self.client_id, &jti]),
                    lifetime: lifetime + CLOCK_MARGIN,
                    keys: String::from_utf8_lossy(key_set).into_owned(),
                })
            }
            _ => Err(OAuthError::client(
                "A client assertion needs the client_id as its sub, a jti, and an exp within an hour.",
            )),
        }
    }

    async fn signer(&self, key_set: &[u8]) -> Result<Principal, OAuthError> {
        let mut issuer = signed_by(self.client_id, &String::from_utf8_lossy(key_set))
            .audiences([self.site.url("token"), self.site.url("revoke")]);
        let header = jsonwebtoken::decode_header(self.text);
        if header.is_ok_and(|header| header.typ.is_some_and(|typ| typ.ends_with(OWN_TYPE))) {
            issuer = issuer.require_type(OWN_TYPE);
        }
        let rules = OAuth::builder(&self.site.issuer)
            .issuer(issuer)
            .cache_size(0);
        let verifier = rules
            .build_lazy()
            .map_err(|_| OAuthError::client("The client has published no usable key."))?;
        verifier.verify(self.text).await.map_err(|problem| {
            OAuthError::client(format!("The client assertion is refused: {problem}."))
        })
    }
}
