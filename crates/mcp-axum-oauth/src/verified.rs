//! A token that has passed its checks.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use mcp_axum::auth::Principal;
use tokio::time::Instant;

use crate::cache::from_now;
use crate::keys::VerifyingKey;

/// A verified principal, with the key and the time that limit how long it is cached.
#[derive(Clone)]
pub(crate) struct Verified {
    pub(crate) principal: Principal,
    pub(crate) key: Option<Arc<VerifyingKey>>,
    pub(crate) recheck_at: Instant,
}

impl Verified {
    pub(crate) fn new(
        principal: Principal,
        key: Option<Arc<VerifyingKey>>,
        trusted_until: Option<Instant>,
    ) -> Self {
        let left = |end: SystemTime| end.duration_since(SystemTime::now()).unwrap_or_default();
        let expiry = from_now(principal.expires_at().map_or(Duration::MAX, left));
        let recheck_at = trusted_until.map_or(expiry, |end| end.min(expiry));
        Self {
            principal,
            key,
            recheck_at,
        }
    }

    /// The wall clock is read too, since the monotonic one stands still while the machine sleeps.
    pub(crate) fn still_holds(&self) -> bool {
        self.principal
            .expires_at()
            .is_none_or(|end| SystemTime::now() < end)
            && self.key.as_ref().is_none_or(|key| !key.is_withdrawn())
    }
}
