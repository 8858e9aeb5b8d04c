//! Verified tokens, kept so that a call pays for neither a signature check nor a read of the store.

use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use mcp_axum::Principal;
use mcp_axum_oauth::parts::TokenCache;
use tokio::time::Instant;

const CAPACITY: usize = 16_384;

#[derive(Clone)]
pub(crate) struct VerifiedToken {
    pub(crate) principal: Principal,
    pub(crate) grant: String,
    pub(super) is_bound: bool,
}

pub(super) struct VerifiedTokens {
    tokens: TokenCache<VerifiedToken>,
    revocations: AtomicU64,
}

impl Default for VerifiedTokens {
    fn default() -> Self {
        Self {
            tokens: TokenCache::new(CAPACITY),
            revocations: AtomicU64::new(0),
        }
    }
}

impl VerifiedTokens {
    pub(super) fn fresh(&self, token: &str, has_proof: bool) -> Option<Principal> {
        self.tokens.get(token, |verified, is_fresh| {
            (is_fresh && (has_proof || !verified.is_bound)).then(|| verified.principal.clone())
        })
    }

    /// A token whose signature was checked, however long ago.
    pub(super) fn known(&self, token: &str) -> Option<VerifiedToken> {
        self.tokens.get(token, |verified, _| Some(verified.clone()))
    }

    pub(super) fn revocations(&self) -> u64 {
        self.revocations.load(SeqCst)
    }

    /// `revocations` is the count from before the grant was read. If it has changed, this grant may
    /// have just ended, so the token's next use reads it again.
    pub(super) fn insert(
        &self,
        token: &str,
        verified: VerifiedToken,
        recheck_at: Instant,
        revocations: u64,
    ) {
        let grant = verified.grant.clone();
        self.tokens.insert(token, verified, recheck_at);
        if self.revocations() != revocations {
            self.tokens.remove(|verified| verified.grant == grant);
        }
    }

    pub(super) fn forget(&self, grant: &str) {
        self.revocations.fetch_add(1, SeqCst);
        self.tokens.remove(|verified| verified.grant == grant);
    }
}
