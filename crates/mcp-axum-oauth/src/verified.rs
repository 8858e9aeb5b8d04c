//! A token that has passed its checks.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use mcp_axum::auth::{Principal, VerifyError};
use tokio::time::Instant;

use crate::cache::from_now;
use crate::claims::{ClaimRules, ClaimSource};
use crate::issuer_http::Object;
use crate::keys::VerifyingKey;

/// A verified principal, with the key and the time that limit how long it is cached.
#[derive(Clone)]
pub(crate) struct Verified {
    pub(crate) principal: Principal,
    pub(crate) key: Option<Arc<VerifyingKey>>,
    pub(crate) recheck_at: Instant,
    pub(crate) needs_proof: bool,
}

impl Verified {
    /// Checks the claims of a token that `key` signed, or else that its issuer vouched for.
    pub(crate) fn new(
        rules: &ClaimRules,
        claims: Object,
        key: Option<Arc<VerifyingKey>>,
        trusted_until: Option<Instant>,
    ) -> Result<Self, VerifyError> {
        let source = key
            .as_ref()
            .map_or(ClaimSource::Introspection, |_| ClaimSource::Jwt);
        let needs_proof = rules.needs_proof(&claims);
        let principal = rules.principal(claims, source)?;
        let expiry = from_now(time_left(&principal));
        let recheck_at = trusted_until.map_or(expiry, |end| end.min(expiry));
        Ok(Self {
            principal,
            key,
            recheck_at,
            needs_proof,
        })
    }

    /// The wall clock is read too, since the monotonic one stands still while the machine sleeps.
    pub(crate) fn still_holds(&self) -> bool {
        self.principal
            .expires_at()
            .is_none_or(|end| SystemTime::now() < end)
            && self.key.as_ref().is_none_or(|key| !key.is_withdrawn())
    }
}

/// How long a principal's token still lasts. With no expiry, that is `Duration::MAX`.
pub(crate) fn time_left(who: &Principal) -> Duration {
    let until = |end: SystemTime| end.duration_since(SystemTime::now()).unwrap_or_default();
    who.expires_at().map_or(Duration::MAX, until)
}
