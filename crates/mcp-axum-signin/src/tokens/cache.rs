//! Verified tokens, kept so that a call pays for neither a signature check nor a read of the store.

use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use dashmap::DashMap;
use mcp_axum::Principal;
use tokio::time::Instant;

const CAPACITY: usize = 16_384;

#[derive(Clone)]
pub(crate) struct Verified {
    pub(crate) principal: Principal,
    pub(crate) grant: String,
}

struct Entry {
    token: Box<str>,
    verified: Verified,
    recheck_at: Instant,
}

/// By the last bytes of the signature. Only the token's holder knows them, so the time that the
/// comparison of the rest takes tells a guesser nothing.
#[derive(Default)]
pub(super) struct Cache {
    entries: DashMap<u128, Entry>,
    revocations: AtomicU64,
}

fn key(token: &str) -> u128 {
    let end = token.as_bytes().last_chunk().copied();
    u128::from_ne_bytes(end.unwrap_or_default())
}

impl Cache {
    pub(super) fn fresh(&self, token: &str) -> Option<Principal> {
        let entry = self.entries.get(&key(token))?;
        let holds = *entry.token == *token && Instant::now() < entry.recheck_at;
        holds.then(|| entry.verified.principal.clone())
    }

    /// A token whose signature was checked, however long ago.
    pub(super) fn known(&self, token: &str) -> Option<Verified> {
        let entry = self.entries.get(&key(token))?;
        (*entry.token == *token).then(|| entry.verified.clone())
    }

    pub(super) fn revocations(&self) -> u64 {
        self.revocations.load(SeqCst)
    }

    /// `revocations` is the count from before the grant was read. One since then may be this grant's.
    pub(super) fn insert(
        &self,
        token: &str,
        verified: Verified,
        recheck_at: Instant,
        revocations: u64,
    ) {
        // Most have expired by now, and each of the others costs one more signature check.
        if self.entries.len() >= CAPACITY {
            self.entries.clear();
        }
        let entry = Entry {
            token: token.into(),
            verified,
            recheck_at,
        };
        self.entries.insert(key(token), entry);
        if self.revocations() != revocations {
            self.entries.remove(&key(token));
        }
    }

    pub(super) fn forget(&self, grant: &str) {
        self.revocations.fetch_add(1, SeqCst);
        self.entries
            .retain(|_, entry| entry.verified.grant != grant);
    }
}
