//! The toolsets that this instance holds, within a count and a size.

use std::collections::{HashMap, VecDeque};
use std::hash::BuildHasher;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use foldhash::fast::RandomState;
use parking_lot::RwLock;
use tokio::time::Instant;

use super::Owner;
use crate::config::Limits;
use crate::error::Error;
use crate::routing::Entries;
use crate::runtime::Watch;

/// An owner's compiled toolset, or the error from loading it.
pub(crate) struct LoadedToolset {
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

impl LoadedToolset {
    pub(crate) fn entries(&self) -> Result<&Entries, Error> {
        self.entries.as_ref().map_err(Error::clone)
    }
}

#[derive(Default)]
pub(super) struct Cache {
    hasher: RandomState,
    held: RwLock<CacheState>,
}

#[derive(Default)]
struct CacheState {
    /// By a hash of the owner, so that a lookup builds no key. Owners that collide take turns.
    versions: HashMap<u64, Arc<LoadedToolset>, RandomState>,
    /// Every key of `versions` once, the next to be evicted first.
    queue: VecDeque<u64>,
    bytes: usize,
}

impl Cache {
    fn key(&self, issuer: &str, id: &str) -> u64 {
        self.hasher.hash_one((issuer, id))
    }

    pub(super) fn fresh(&self, issuer: &str, id: &str) -> Option<Arc<LoadedToolset>> {
        let key = self.key(issuer, id);
        let version = self.held.read().versions.get(&key)?.clone();
        if !version.used.load(Relaxed) {
            version.used.store(true, Relaxed);
        }
        let is_fresh = !version.changes.has_changed() && Instant::now() < version.expires;
        (is_fresh && version.owner.id() == id && version.owner.issuer() == issuer)
            .then_some(version)
    }

    /// Gives the versions that made room, for the caller to drop outside its locks.
    pub(super) fn insert(
        &self,
        version: Arc<LoadedToolset>,
        limits: &Limits,
    ) -> Vec<Arc<LoadedToolset>> {
        let key = self.key(version.owner.issuer(), version.owner.id());
        let mut held = self.held.write();
        held.bytes += version.bytes;
        let mut gone = Vec::from_iter(held.versions.insert(key, version));
        match gone.first() {
            Some(replaced) => held.bytes -= replaced.bytes,
            None => held.queue.push_back(key),
        }
        // Second-chance eviction. The chances are counted, since callers keep marking entries as used.
        let mut chances = held.queue.len();
        while (held.queue.len() > limits.toolsets || held.bytes > limits.toolset_memory)
            && let Some(next) = held.queue.pop_front()
        {
            let is_idle = chances == 0 || !held.versions[&next].used.swap(false, Relaxed);
            match is_idle.then(|| held.versions.remove(&next)).flatten() {
                Some(evicted) => {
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
