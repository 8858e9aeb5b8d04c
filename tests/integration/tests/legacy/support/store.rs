use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::Duration;

use futures_util::TryFutureExt;
use mcp_axum::store::{Bus, MemoryStore, Record, Store, StoreError, StoreFuture, Write};

/// One instance's link to a store.
#[derive(Clone)]
pub(crate) struct Severable {
    store: MemoryStore,
    severed: Arc<AtomicBool>,
    is_slow: Arc<AtomicBool>,
    keys_read: Arc<AtomicU64>,
}

impl Severable {
    pub(crate) fn new(store: MemoryStore) -> Self {
        Self {
            store,
            severed: Arc::default(),
            is_slow: Arc::default(),
            keys_read: Arc::default(),
        }
    }

    pub(crate) fn sever(&self, severed: bool) {
        self.severed.store(severed, Ordering::Relaxed);
    }

    /// From now on each operation takes 10 ms.
    pub(crate) fn slow_down(&self) {
        self.is_slow.store(true, Ordering::Relaxed);
    }

    /// How many keys were listed or counted.
    pub(crate) fn keys_read(&self) -> u64 {
        self.keys_read.load(Ordering::Relaxed)
    }

    fn note_read(&self, keys: u64) {
        self.keys_read.fetch_add(keys, Ordering::Relaxed);
    }

    fn pass<'a, T: 'a>(&self, operation: StoreFuture<'a, T>) -> StoreFuture<'a, T> {
        let operation: StoreFuture<'a, T> = match self.severed.load(Ordering::Relaxed) {
            true => Box::pin(async { Err(StoreError::new("severed")) }),
            false => operation,
        };
        match self.is_slow.load(Ordering::Relaxed) {
            true => Box::pin(async {
                tokio::time::sleep(Duration::from_millis(10)).await;
                operation.await
            }),
            false => operation,
        }
    }
}

impl Store for Severable {
    fn get<'a>(&'a self, key: &'a str) -> StoreFuture<'a, Option<Record>> {
        self.pass(self.store.get(key))
    }

    fn write<'a>(&'a self, write: &'a Write) -> StoreFuture<'a, bool> {
        self.pass(self.store.write(write))
    }

    fn count<'a>(&'a self, prefix: &'a str) -> StoreFuture<'a, u64> {
        let counting = self.pass(self.store.count(prefix));
        Box::pin(counting.inspect_ok(|count| self.note_read(*count)))
    }

    fn keys<'a>(
        &'a self,
        prefix: &'a str,
        after: &'a str,
        limit: usize,
    ) -> StoreFuture<'a, Vec<String>> {
        let listing = self.pass(self.store.keys(prefix, after, limit));
        Box::pin(listing.inspect_ok(|keys| self.note_read(keys.len() as u64)))
    }

    fn bus(&self) -> Option<Arc<dyn Bus>> {
        self.store.bus()
    }
}
