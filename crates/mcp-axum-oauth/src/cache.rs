//! Verified tokens, kept so that a request does not pay for a signature check.
//!
//! Every request comes through here, so this is a fixed table that a hit only reads. moka's `get`
//! takes two to five times the instructions, and reports each read to one shared channel.

use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use arc_swap::ArcSwapOption;
use mcp_axum::auth::Principal;
use tokio::time::Instant;

use crate::keys::VerifyingKey;

/// A token is in one of this many consecutive slots, starting at its hash.
const WAYS: usize = 8;
/// How much of a token's end is hashed. A JWT's signature is there.
const HASHED_BYTES: usize = 64;
const LONGEST: Duration = Duration::from_secs(10 * 365 * 24 * 3600);

/// `duration` from now, where a duration such as `Duration::MAX` means never.
pub(crate) fn from_now(duration: Duration) -> Instant {
    Instant::now() + duration.min(LONGEST)
}

/// A verified principal, with the key and the time that limit how long it is cached.
#[derive(Clone)]
pub(crate) struct Verified {
    pub(crate) principal: Principal,
    pub(crate) key: Option<Arc<VerifyingKey>>,
    pub(crate) recheck_at: Option<Instant>,
}

impl Verified {
    fn is_valid(&self) -> bool {
        self.principal
            .expires_at()
            .is_none_or(|end| SystemTime::now() < end)
            && self.recheck_at.is_none_or(|end| Instant::now() < end)
            && self.key.as_ref().is_none_or(|key| !key.is_withdrawn())
    }
}

struct CacheEntry {
    hash: u64,
    token: Box<str>,
    verified: Verified,
    added: Instant,
}

type CacheSlot = ArcSwapOption<CacheEntry>;

pub(crate) struct TokenCache {
    slots: Box<[CacheSlot]>,
    hasher: RandomState,
}

impl TokenCache {
    pub(crate) fn new(capacity: usize) -> Self {
        Self {
            slots: (0..capacity).map(|_| CacheSlot::empty()).collect(),
            hasher: RandomState::new(),
        }
    }

    pub(crate) fn get(&self, token: &str) -> Option<Principal> {
        let hash = self.hash(token);
        self.slots_for(hash).find_map(|slot| {
            let slot = slot.load();
            // The keyed hash comes first, so the time that `==` takes tells a guesser nothing.
            let entry = slot
                .as_ref()
                .filter(|entry| entry.hash == hash && *entry.token == *token)?;
            entry
                .verified
                .is_valid()
                .then(|| entry.verified.principal.clone())
        })
    }

    /// Takes the token's own slot, or else a free one, or else the oldest.
    pub(crate) fn insert(&self, token: &str, verified: Verified) {
        let hash = self.hash(token);
        let eviction_order = |slot: &&CacheSlot| match &*slot.load() {
            Some(entry) if entry.hash == hash => (false, None),
            entry => (
                true,
                entry
                    .as_ref()
                    .filter(|entry| entry.verified.is_valid())
                    .map(|entry| entry.added),
            ),
        };
        if verified.is_valid()
            && let Some(slot) = self.slots_for(hash).min_by_key(eviction_order)
        {
            slot.store(Some(Arc::new(CacheEntry {
                hash,
                token: token.into(),
                verified,
                added: Instant::now(),
            })));
        }
    }

    fn hash(&self, token: &str) -> u64 {
        self.hasher
            .hash_one(&token.as_bytes()[token.len().saturating_sub(HASHED_BYTES)..])
    }

    fn slots_for(&self, hash: u64) -> impl Iterator<Item = &CacheSlot> {
        let first = (hash as usize)
            .checked_rem(self.slots.len())
            .unwrap_or_default();
        let (before, after) = self.slots.split_at(first);
        after.iter().chain(before).take(WAYS)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn verified(subject: &str) -> Verified {
        Verified {
            principal: Principal::builder("issuer", subject).build(),
            key: None,
            recheck_at: None,
        }
    }

    fn kept_of(tokens: usize, capacity: usize) -> usize {
        let cache = TokenCache::new(capacity);
        let tokens: Vec<_> = (0..tokens).map(|n| format!("token-{n}")).collect();
        tokens
            .iter()
            .for_each(|token| cache.insert(token, verified(token)));
        let found = tokens
            .iter()
            .filter_map(|token| Some((token, cache.get(token)?)));
        found
            .inspect(|(token, principal)| assert_eq!(principal.subject(), *token))
            .count()
    }

    #[test]
    fn holds_no_more_than_its_capacity() {
        for capacity in [0, 1, 3, 100] {
            assert_eq!(kept_of(5000, capacity), capacity);
        }
    }

    #[test]
    fn keeps_nearly_all_at_half_its_capacity() {
        assert!(kept_of(5000, 10_000) > 4900);
    }

    #[test]
    fn a_token_with_the_same_end_is_another_token() {
        let cache = TokenCache::new(16);
        let end = "s".repeat(HASHED_BYTES);
        cache.insert(&format!("alice.{end}"), verified("alice"));
        assert!(cache.get(&format!("alice.{end}")).is_some());
        assert!(cache.get(&format!("admin.{end}")).is_none());
    }
}
