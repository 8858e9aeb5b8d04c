//! Verified tokens, kept so that a request does not pay for a signature check.
//!
//! Every request comes through here, so this is a fixed table that a hit only reads. moka's `get`
//! takes two to five times the instructions, and reports each read to one shared channel.

use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use arc_swap::ArcSwapOption;
use tokio::time::Instant;

/// A token is in one of this many consecutive slots, starting at its hash.
const WAYS: usize = 8;
/// How much of a token's end is hashed. A JWT's signature is there.
const HASHED_BYTES: usize = 64;
/// How long an entry stays once it is due for a check. Most such tokens have been replaced.
const IDLE: Duration = Duration::from_secs(60);
const LONGEST: Duration = Duration::from_secs(10 * 365 * 24 * 3600);

/// `duration` from now, where a duration such as `Duration::MAX` means never.
pub(crate) fn from_now(duration: Duration) -> Instant {
    Instant::now() + duration.min(LONGEST)
}

struct CacheEntry<T> {
    hash: u64,
    token: Box<str>,
    value: T,
    recheck_at: Instant,
}

type CacheSlot<T> = ArcSwapOption<CacheEntry<T>>;

/// What is known of each of a bounded number of tokens.
pub struct TokenCache<T> {
    slots: Box<[CacheSlot<T>]>,
    hasher: RandomState,
    /// Where the next search for idle entries starts.
    swept_to: AtomicUsize,
}

impl<T> TokenCache<T> {
    /// A cache of at most this many tokens.
    pub fn new(capacity: usize) -> Self {
        Self {
            slots: (0..capacity).map(|_| CacheSlot::empty()).collect(),
            hasher: RandomState::new(),
            swept_to: AtomicUsize::new(0),
        }
    }

    /// What `read` makes of a token's value, and of whether that is fresh: not yet due for a check.
    #[inline]
    pub fn get<R>(&self, token: &str, read: impl Fn(&T, bool) -> Option<R>) -> Option<R> {
        let hash = self.hash(token);
        self.slots_from(hash as usize).find_map(|slot| {
            let slot = slot.load();
            // The keyed hash comes first, so the time that `==` takes tells a guesser nothing.
            let entry = slot
                .as_ref()
                .filter(|entry| entry.hash == hash && *entry.token == *token)?;
            read(&entry.value, Instant::now() < entry.recheck_at)
        })
    }

    /// Takes the token's own slot, or else a free one, or else the one that is due first.
    pub fn insert(&self, token: &str, value: T, recheck_at: Instant) {
        let (hash, now) = (self.hash(token), Instant::now());
        let swept = self.slots_from(self.swept_to.fetch_add(WAYS, Relaxed));
        clear(swept, |entry| entry.recheck_at + IDLE < now);
        let eviction_order = |slot: &&CacheSlot<T>| match &*slot.load() {
            Some(entry) if entry.hash == hash => (false, None),
            entry => (true, entry.as_ref().map(|entry| entry.recheck_at)),
        };
        if let Some(slot) = self.slots_from(hash as usize).min_by_key(eviction_order) {
            slot.store(Some(Arc::new(CacheEntry {
                hash,
                token: token.into(),
                value,
                recheck_at,
            })));
        }
    }

    /// Forgets every token whose value is chosen.
    pub fn remove(&self, is_chosen: impl Fn(&T) -> bool) {
        clear(self.slots.iter(), |entry| is_chosen(&entry.value));
    }

    fn hash(&self, token: &str) -> u64 {
        self.hasher
            .hash_one(&token.as_bytes()[token.len().saturating_sub(HASHED_BYTES)..])
    }

    fn slots_from(&self, start: usize) -> impl Iterator<Item = &CacheSlot<T>> {
        let first = start.checked_rem(self.slots.len()).unwrap_or_default();
        let (before, after) = self.slots.split_at(first);
        after.iter().chain(before).take(WAYS)
    }
}

fn clear<'a, T: 'a>(
    slots: impl Iterator<Item = &'a CacheSlot<T>>,
    is_chosen: impl Fn(&CacheEntry<T>) -> bool,
) {
    slots
        .filter(|slot| slot.load().as_deref().is_some_and(&is_chosen))
        .for_each(|slot| slot.store(None));
}

impl<T> std::fmt::Debug for TokenCache<T> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("TokenCache").finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn has(cache: &TokenCache<String>, token: &str) -> bool {
        let found = cache.get(token, |value, _| Some(value.clone()));
        found.inspect(|value| assert_eq!(value, token)).is_some()
    }

    fn add(cache: &TokenCache<String>, token: &str) {
        cache.insert(token, token.to_owned(), Instant::now());
    }

    fn kept_of(tokens: usize, capacity: usize) -> usize {
        let cache = TokenCache::new(capacity);
        let tokens: Vec<_> = (0..tokens).map(|n| format!("token-{n}")).collect();
        tokens.iter().for_each(|token| add(&cache, token));
        tokens.iter().filter(|token| has(&cache, token)).count()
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
        add(&cache, &format!("alice.{end}"));
        assert!(has(&cache, &format!("alice.{end}")));
        assert!(!has(&cache, &format!("admin.{end}")));
    }

    #[tokio::test(start_paused = true)]
    async fn replaced_tokens_leave_and_one_in_use_stays() {
        let cache = TokenCache::new(1024);
        for second in 0..1000 {
            add(&cache, "the token in use");
            tokio::time::advance(Duration::from_secs(1)).await;
            add(&cache, &format!("a token of second {second}"));
            assert!(has(&cache, "the token in use"));
        }
        let kept = cache.slots.iter().filter(|slot| slot.load().is_some());
        assert!(kept.count() <= 128);
    }
}
