//! Asking the issuer about a token (RFC 7662).

use std::time::Duration;

use mcp_axum::auth::VerifyError;
use moka::future::Cache;
use serde_json::Value;
use sha2::{Digest, Sha256};
use tokio::sync::Semaphore;

use crate::cache::from_now;
use crate::claims::ClaimRules;
use crate::issuer_http::{EndpointSource, IssuerClient, IssuerError, Object};
use crate::verified::Verified;
use crate::{ClientCredentials, SetupError};

/// Anyone can send made-up tokens, and each costs the issuer a request.
const MAX_IN_FLIGHT: usize = 64;
const REFUSALS_KEPT: u64 = 10_000;
const REFUSAL_TIME: Duration = Duration::from_secs(5);

/// Settings for checking opaque tokens at their issuer. See [`Issuer::introspection`].
///
/// The reply goes through the same checks as a JWT's claims, the audience included.
///
/// [`Issuer::introspection`]: crate::Issuer::introspection
#[derive(Debug, Clone)]
#[must_use]
pub struct Introspection {
    client: ClientCredentials,
    url: Option<String>,
    cache_time: Duration,
    pub(crate) including_jwts: bool,
}

impl Introspection {
    /// Introspects as `client`, at the `introspection_endpoint` of the issuer's metadata.
    pub fn new(client: ClientCredentials) -> Self {
        Self {
            client,
            url: None,
            cache_time: Duration::from_secs(30),
            including_jwts: false,
        }
    }

    /// Gives the endpoint in place of discovery.
    pub fn url(mut self, url: impl Into<String>) -> Self {
        self.url = Some(url.into());
        self
    }

    /// How long an active token is cached, and so how long a revoked one can still work. The
    /// default is 30 seconds. With zero, every request asks the issuer.
    pub fn cache_for(mut self, time: Duration) -> Self {
        self.cache_time = time;
        self
    }

    /// Introspects the issuer's JWTs too, so that they can be revoked. No keys are fetched.
    pub fn including_jwts(mut self) -> Self {
        self.including_jwts = true;
        self
    }
}

pub(crate) struct Introspector {
    settings: Introspection,
    pub(crate) location: EndpointSource,
    timeout: Duration,
    in_flight: Semaphore,
    /// Shares one request among concurrent callers, and remembers refusals for a moment.
    recent: Cache<[u8; 32], Result<Verified, VerifyError>>,
}

struct KeepOnlyRefusals;

impl<K> moka::Expiry<K, Result<Verified, VerifyError>> for KeepOnlyRefusals {
    fn expire_after_create(
        &self,
        _: &K,
        outcome: &Result<Verified, VerifyError>,
        _: std::time::Instant,
    ) -> Option<Duration> {
        let refused = outcome.as_ref().is_err_and(|error| !error.is_unavailable());
        Some(if refused {
            REFUSAL_TIME
        } else {
            Duration::ZERO
        })
    }

    // moka counts an insert over an expired entry as an update.
    fn expire_after_update(
        &self,
        key: &K,
        outcome: &Result<Verified, VerifyError>,
        now: std::time::Instant,
        _: Option<Duration>,
    ) -> Option<Duration> {
        self.expire_after_create(key, outcome, now)
    }
}

impl Introspector {
    pub(crate) fn new(
        issuer: &str,
        settings: Introspection,
        client: IssuerClient,
        timeout: Duration,
    ) -> Result<Self, SetupError> {
        let location = EndpointSource::new(
            issuer,
            "introspection_endpoint",
            "Introspection::url",
            settings.url.as_deref(),
            client,
        )?;
        let recent = Cache::builder()
            .max_capacity(REFUSALS_KEPT)
            .expire_after(KeepOnlyRefusals)
            .build();
        Ok(Self {
            settings,
            location,
            timeout,
            in_flight: Semaphore::new(MAX_IN_FLIGHT),
            recent,
        })
    }

    pub(crate) async fn verify(
        &self,
        token: &str,
        rules: &ClaimRules,
    ) -> Result<Verified, VerifyError> {
        let check = async {
            let recheck_at = Some(from_now(self.settings.cache_time));
            let reply = tokio::time::timeout(self.timeout, self.ask(token))
                .await
                .map_err(|_| {
                    VerifyError::unavailable(format_args!(
                        "introspection at {} timed out",
                        rules.issuer
                    ))
                })?
                .map_err(VerifyError::unavailable)?;
            match reply.get("active").and_then(Value::as_bool) {
                Some(true) => Verified::new(rules, without_token(reply, token), None, recheck_at),
                Some(false) => Err(VerifyError::invalid(
                    "the token is unknown, expired or revoked",
                )),
                None => Err(VerifyError::unavailable(format_args!(
                    "introspection at {} gave no boolean `active`",
                    rules.issuer
                ))),
            }
        };
        self.recent
            .get_with(Sha256::digest(token).into(), check)
            .await
    }

    async fn ask(&self, token: &str) -> Result<Object, IssuerError> {
        let _turn = self.in_flight.acquire().await;
        let form = [("token", token), ("token_type_hint", "access_token")];
        self.location
            .post(&self.settings.client, &form)
            .await?
            .success()
    }
}

/// An opaque token is often its own `jti`, which handlers could then read from the claims.
fn without_token(mut reply: Object, token: &str) -> Object {
    reply.retain(|_, value| value != token);
    reply
}
