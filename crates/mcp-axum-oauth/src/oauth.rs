//! The verifier: finds a token's issuer, and has that issuer's rules applied.

use std::fmt;
use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use mcp_axum::auth::{GrantCheck, Principal, ProtectedResource, Verifier, VerifyError};
use sha2::{Digest, Sha256};

use crate::cache::TokenCache;
use crate::claims::ClaimRules;
use crate::introspection::Introspector;
use crate::issuer_http::IssuerError;
use crate::jwt::{HeaderRules, Jwt};
use crate::keys::IssuerKeys;
use crate::verified::Verified;
use crate::{Issuer, OAuthBuilder, SetupError};

const MAX_TOKEN_BYTES: usize = 16 * 1024;

/// Verifies OAuth access tokens. Clones share their keys and cache.
///
/// A JWT needs a trusted issuer's signature, this server as its audience, a subject, and an expiry
/// that has not passed. A bad token gets 401. One that cannot be checked now gets 503.
///
/// The signature is RSA, EC or EdDSA, and a token's `jku`, `x5u` and `jwk` are never read. Requests
/// to an issuer heed `HTTPS_PROXY`, and at most 64 introspections are in flight.
#[derive(Clone)]
pub struct OAuth(Arc<OAuthState>);

struct OAuthState {
    metadata: ProtectedResource,
    issuers: Vec<TrustedIssuer>,
    cache: TokenCache<Verified>,
}

/// An issuer, ready for use.
pub(crate) struct TrustedIssuer {
    pub(crate) claims: ClaimRules,
    pub(crate) header: HeaderRules,
    /// Absent when its JWTs are introspected.
    pub(crate) keys: Option<IssuerKeys>,
    pub(crate) introspector: Option<Introspector>,
}

impl OAuth {
    /// Accepts JWTs that `issuer` made for `resource`, which is the URL that clients call.
    ///
    /// It fetches the issuer's metadata and keys now, and keeps the keys fresh from then on.
    pub async fn discover(
        issuer: impl Into<String>,
        resource: impl Into<String>,
    ) -> Result<Self, SetupError> {
        Self::builder(resource)
            .issuer(Issuer::new(issuer))
            .build()
            .await
    }

    /// Starts the settings for `resource`, the URL that clients call and the audience of tokens.
    pub fn builder(resource: impl Into<String>) -> OAuthBuilder {
        OAuthBuilder::new(resource.into())
    }

    pub(crate) fn new(
        metadata: ProtectedResource,
        issuers: Vec<TrustedIssuer>,
        cache: TokenCache<Verified>,
    ) -> Self {
        Self(Arc::new(OAuthState {
            metadata,
            issuers,
            cache,
        }))
    }

    pub(crate) fn trusted(&self) -> &[TrustedIssuer] {
        &self.0.issuers
    }

    /// Checks a token of either kind, through the cache.
    async fn verified(&self, token: &str) -> Result<Verified, VerifyError> {
        let known = |verified: &Verified, is_fresh| {
            (is_fresh && verified.still_holds()).then(|| verified.clone())
        };
        if let Some(verified) = self.0.cache.get(token, known) {
            return Ok(verified);
        }
        // Boxed, so that a cache hit does not allocate and move the state of an HTTP request.
        let verified = Box::pin(self.check(token)).await?;
        self.0
            .cache
            .insert(token, verified.clone(), verified.recheck_at);
        Ok(verified)
    }

    async fn check(&self, token: &str) -> Result<Verified, VerifyError> {
        if token.len() > MAX_TOKEN_BYTES {
            return Err(VerifyError::invalid(format!(
                "the token is longer than {MAX_TOKEN_BYTES} bytes"
            )));
        }
        let Some(jwt) = Jwt::parse(token) else {
            return self.introspect(self.trusted(), token).await;
        };
        let Some(named) = jwt.claims.get("iss") else {
            return Err(VerifyError::invalid("the token has no issuer (iss)"));
        };
        let Some(issuer) = self
            .trusted()
            .iter()
            .find(|issuer| *named == *issuer.claims.issuer)
        else {
            return Err(VerifyError::invalid("the token's issuer is not trusted"));
        };
        let algorithm = jwt.check_header(&issuer.header)?;
        let Some(keys) = &issuer.keys else {
            return self.introspect(std::slice::from_ref(issuer), token).await;
        };
        let signer = keys.signing_key_of(&jwt, algorithm).await?;
        Verified::new(
            &issuer.claims,
            jwt.claims,
            Some(signer.key),
            signer.trusted_until,
        )
    }

    async fn introspect(
        &self,
        issuers: &[TrustedIssuer],
        token: &str,
    ) -> Result<Verified, VerifyError> {
        let found = issuers
            .iter()
            .find_map(|issuer| Some((issuer.introspector.as_ref()?, &issuer.claims)));
        let Some((introspector, rules)) = found.filter(|_| !token.is_empty()) else {
            return Err(VerifyError::invalid("the token is not a signed JWT"));
        };
        let mut verified = introspector.verify(token, rules).await?;
        verified.principal = verified.principal.with_grant(self.recheck(token));
        Ok(verified)
    }

    /// Ends a token's streams once its issuer calls it inactive. It goes through the cache, so the
    /// issuer is asked no more often than for a client that keeps calling.
    fn recheck(&self, token: &str) -> GrantCheck {
        // The cache holds the principal, and so this check.
        let (shared, token) = (Arc::downgrade(&self.0), Arc::<str>::from(token));
        let id = URL_SAFE_NO_PAD.encode(Sha256::digest(&*token));
        GrantCheck::new(id, move || {
            let (shared, token) = (shared.upgrade(), token.clone());
            async move {
                let gone = || VerifyError::unavailable("the verifier was dropped");
                match Self(shared.ok_or_else(gone)?).verified(&token).await {
                    Err(error) if error.is_unavailable() => Err(error),
                    outcome => Ok(outcome.is_ok()),
                }
            }
        })
    }
}

impl TrustedIssuer {
    pub(crate) async fn connect(&self) -> Result<(), IssuerError> {
        if let Some(IssuerKeys::Remote(keys)) = &self.keys {
            keys.refresh().await?;
        }
        if let Some(introspector) = &self.introspector {
            introspector.location.url().await?;
        }
        Ok(())
    }
}

impl Verifier for OAuth {
    async fn verify(&self, token: &str) -> Result<Principal, VerifyError> {
        match self.verified(token).await? {
            Verified {
                needs_proof: true, ..
            } => Err(VerifyError::needs_proof()),
            verified => Ok(verified.principal),
        }
    }

    async fn verify_bound(&self, token: &str) -> Result<Principal, VerifyError> {
        Ok(self.verified(token).await?.principal)
    }

    fn cached(&self, token: &str) -> Option<Principal> {
        self.0.cache.get(token, |verified, is_fresh| {
            (is_fresh && !verified.needs_proof && verified.still_holds())
                .then(|| verified.principal.clone())
        })
    }

    fn issuers(&self) -> Vec<String> {
        let issuers = self.0.issuers.iter();
        issuers.map(|it| it.claims.issuer.clone()).collect()
    }

    fn protected_resource(&self) -> Option<ProtectedResource> {
        Some(self.0.metadata.clone())
    }
}

impl fmt::Debug for OAuth {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("OAuth")
            .field("metadata", &self.0.metadata)
            .finish_non_exhaustive()
    }
}
