//! Each caller's running work and rate limit.

use std::sync::atomic::AtomicUsize;
use std::sync::{Arc, OnceLock};

use parking_lot::RwLock;
use tokio::sync::Semaphore;

use super::bucket::Bucket;
use super::tenants::{TenantUsage, Tenants};
use crate::auth::Principal;
use crate::util::digest::Digest;
use crate::util::swept_map::SweptMap;

const SHARDS: usize = 16;

/// Indexed by `Work`.
pub(super) type Counts = [AtomicUsize; 3];

pub(super) struct CallerUsage {
    pub(super) running: Counts,
    /// Unset for anonymous callers, who have no rate limit.
    pub(super) principal: Option<Digest>,
    pub(super) bucket: Bucket,
    /// Set where tenants have limits.
    pub(super) tenant: Option<Arc<TenantUsage>>,
    /// The 429s that it gets at once.
    pub(super) refusals: Bucket,
    /// A permit for each of its large requests that can be worked on at once.
    pub(super) cores: OnceLock<Arc<Semaphore>>,
}

#[derive(Default)]
pub(super) struct Callers([RwLock<Shard>; SHARDS]);

/// Each has a cache line of its own.
#[derive(Default)]
#[repr(align(64))]
struct Shard {
    /// By `Principal::identity_hash`, which a caller cannot choose.
    by_owner: SweptMap<u64, Arc<CallerUsage>, { 4096 / SHARDS }>,
}

impl Callers {
    /// `now` is on the buckets' clock.
    pub(super) fn of(
        &self,
        who: Option<&Principal>,
        tenants: Option<&Tenants>,
        now: impl Fn() -> u64,
    ) -> Arc<CallerUsage> {
        let owner = who.map_or(0, Principal::identity_hash);
        let shard = &self.0[owner as usize % SHARDS];
        if let Some(caller) = shard.read().by_owner.get(&owner) {
            return caller.clone();
        }
        let new = || {
            Arc::new(CallerUsage {
                running: Counts::default(),
                principal: who.map(|who| *who.owner()),
                bucket: Bucket::default(),
                tenant: tenants.zip(who).and_then(|(all, who)| all.of(who, now())),
                refusals: Bucket::default(),
                cores: OnceLock::new(),
            })
        };
        let (by_owner, now) = (&mut shard.write().by_owner, now());
        by_owner.sweep(|_, it| Arc::strong_count(it) > 1 || !it.bucket.is_full(now));
        by_owner.entry(owner).or_insert_with(new).clone()
    }
}
