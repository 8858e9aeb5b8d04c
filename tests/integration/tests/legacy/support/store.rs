use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use mcp_axum::store::{Bus, MemoryStore, Record, Store, StoreError, StoreFuture, Write};

/// One instance's link to a store.
#[derive(Clone)]
pub(crate) struct Severable {
    store: MemoryStore,
    severed: Arc<AtomicBool>,
}

impl Severable {
    pub(crate) fn new(store: MemoryStore) -> Self {
        Self {
            store,
            severed: Arc::default(),
        }
    }

    pub(crate) fn sever(&self, severed: bool) {
        self.severed.store(severed, Ordering::Relaxed);
    }

    fn pass<'a, T: 'a>(&self, operation: StoreFuture<'a, T>) -> StoreFuture<'a, T> {
        match self.severed.load(Ordering::Relaxed) {
            true => Box::pin(async { Err(StoreError::new("severed")) }),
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
        self.pass(self.store.count(prefix))
    }

    fn keys<'a>(
        &'a self,
        prefix: &'a str,
        after: &'a str,
        limit: usize,
    ) -> StoreFuture<'a, Vec<String>> {
        self.pass(self.store.keys(prefix, after, limit))
    }

    fn bus(&self) -> Option<Arc<dyn Bus>> {
        self.store.bus()
    }
}
