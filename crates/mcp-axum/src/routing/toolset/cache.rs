//! The toolsets that this instance holds, within a count and a size.

use std::collections::VecDeque;
use std::hash::BuildHasher;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use dashmap::DashMap;
use parking_lot::Mutex;
use tokio::time::Instant;

use super::Owner;
use crate::config::Limits;
use crate::error::Error;
use crate::routing::Entries;
use crate::runtime::Watch;

/// What one load gave.
pub(crate) struct Version {
    pub(super) owner: Owner,
    pub(super) entries: Result<Entries, Error>,
    /// An estimate of its memory.
    pub(super) bytes: usize,
    /// Made before the load began, so that no change can fall between the two.
    pub(super) changes: Arc<Watch>,
    pub(super) expires: Instant,
    /// Whether it was asked for since eviction last passed it.
    pub(super) used: AtomicBool,
}

impl Version {
    pub(crate) fn entries(&self) -> Result<&Entries, Error> {
        self.entries.as_ref().map_err(Error::clone)
    }
}

#[derive(Default)]
pub(super) struct Cache {
    /// By a hash of the owner, so that a lookup builds no key. Owners that collide take turns.
    versions: DashMap<u64, Arc<Version>, foldhash::fast::RandomState>,
    held: Mutex<Held>,
}

#[derive(Default)]
struct Held {
    /// Every key of `versions` once, the next to be evicted first.
    queue: VecDeque<u64>,
    bytes: usize,
}

impl Cache {
    fn key(&self, issuer: &str, id: &str) -> u64 {
        self.versions.hasher().hash_one((issuer, id))
    }

    pub(super) fn fresh(&self, issuer: &str, id: &str) -> Option<Arc<Version>> {
        let version = self.versions.get(&self.key(issuer, id))?.clone();
        if !version.used.load(Relaxed) {
            version.used.store(true, Relaxed);
        }
        let is_fresh = !version.changes.has_changed() && Instant::now() < version.expires;
        (is_fresh && version.owner.id() == id && version.owner.issuer() == issuer)
            .then_some(version)
    }

    /// Gives the versions that made room, for the caller to drop outside its locks.
    pub(super) fn insert(&self, version: Arc<Version>, limits: &Limits) -> Vec<Arc<Version>> {
        let key = self.key(version.owner.issuer(), version.owner.id());
        let mut held = self.held.lock();
        held.bytes += version.bytes;
        let mut gone = Vec::from_iter(self.versions.insert(key, version));
        match gone.first() {
            Some(replaced) => held.bytes -= replaced.bytes,
            None => held.queue.push_back(key),
        }
        // Callers keep using versions meanwhile, so the second chances have an end.
        let mut chances = held.queue.len();
        while (held.queue.len() > limits.toolsets || held.bytes > limits.toolset_memory)
            && let Some(next) = held.queue.pop_front()
        {
            let is_idle =
                |_: &u64, it: &Arc<Version>| chances == 0 || !it.used.swap(false, Relaxed);
            match self.versions.remove_if(&next, is_idle) {
                Some((_, evicted)) => {
                    held.bytes -= evicted.bytes;
                    gone.push(evicted);
                }
                None => held.queue.push_back(next),
            }
            chances = chances.saturating_sub(1);
        }
        metrics::gauge!("mcp.server.toolsets.cached").set(held.queue.len() as f64);
        metrics::gauge!("mcp.server.toolsets.memory").set(held.bytes as f64);
        gone
    }
}
