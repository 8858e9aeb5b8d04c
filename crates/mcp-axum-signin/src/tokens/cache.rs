//! Verified tokens, kept so that a call pays for neither a signature check nor a read of the store.

use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::time::Duration;

use dashmap::DashMap;
use mcp_axum::Principal;
use parking_lot::Mutex;
use tokio::time::Instant;

const CAPACITY: usize = 16_384;
/// A token that goes unused for this long is dropped. Most such tokens have been replaced.
const IDLE: Duration = Duration::from_secs(60);

#[derive(Clone)]
pub(crate) struct VerifiedToken {
    pub(crate) principal: Principal,
    pub(crate) grant: String,
}

struct CachedToken {
    token: Box<str>,
    verified: VerifiedToken,
    recheck_at: Instant,
}

/// Keyed by the end of the signature. Only the token's holder knows them, so the time that the
/// comparison of the rest takes tells a guesser nothing.
#[derive(Default)]
pub(super) struct VerifiedTokens {
    entries: DashMap<u128, CachedToken>,
    revocations: AtomicU64,
    swept_at: Mutex<Option<Instant>>,
}

fn key(token: &str) -> u128 {
    let end = token.as_bytes().last_chunk().copied();
    u128::from_ne_bytes(end.unwrap_or_default())
}

impl VerifiedTokens {
    pub(super) fn fresh(&self, token: &str) -> Option<Principal> {
        let entry = self.entries.get(&key(token))?;
        let holds = *entry.token == *token && Instant::now() < entry.recheck_at;
        holds.then(|| entry.verified.principal.clone())
    }

    /// A token whose signature was checked, however long ago.
    pub(super) fn known(&self, token: &str) -> Option<VerifiedToken> {
        let entry = self.entries.get(&key(token))?;
        (*entry.token == *token).then(|| entry.verified.clone())
    }

    pub(super) fn revocations(&self) -> u64 {
        self.revocations.load(SeqCst)
    }

    /// `revocations` is the count from before the grant was read. If it has changed, this grant may
    /// have just ended, so the token is not kept.
    pub(super) fn insert(
        &self,
        token: &str,
        verified: VerifiedToken,
        recheck_at: Instant,
        revocations: u64,
    ) {
        self.sweep_if_due();
        // It costs each token in use one more signature check.
        if self.entries.len() >= CAPACITY {
            self.entries.clear();
        }
        let entry = CachedToken {
            token: token.into(),
            verified,
            recheck_at,
        };
        self.entries.insert(key(token), entry);
        if self.revocations() != revocations {
            self.entries.remove(&key(token));
        }
    }

    fn sweep_if_due(&self) {
        let now = Instant::now();
        let mut swept_at = self.swept_at.lock();
        if swept_at.is_none_or(|last| now >= last + IDLE) {
            *swept_at = Some(now);
            drop(swept_at);
            self.entries
                .retain(|_, entry| now < entry.recheck_at + IDLE);
        }
    }

    pub(super) fn forget(&self, grant: &str) {
        self.revocations.fetch_add(1, SeqCst);
        self.entries
            .retain(|_, entry| entry.verified.grant != grant);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn replaced_tokens_leave_and_one_in_use_stays() {
        let cache = VerifiedTokens::default();
        let present = |token: &str| {
            let verified = VerifiedToken {
                principal: Principal::builder("issuer", "ada").build(),
                grant: "grant".into(),
            };
            cache.insert(token, verified, Instant::now(), cache.revocations());
        };
        present("the token that stays in use");
        for second in 0..1000 {
            tokio::time::advance(Duration::from_secs(1)).await;
            present(&format!("a token of second {second}"));
            assert!(cache.known("the token that stays in use").is_some());
            present("the token that stays in use");
        }
        assert!(cache.entries.len() as u64 <= 2 * IDLE.as_secs() + 1);
    }
}
