//! The contract of stores and buses catches those that break it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use futures_util::{StreamExt, stream};
use mcp_axum::store::contract::{check_bus, check_outage, check_store};
use mcp_axum::store::{
    Bus, BusStream, MemoryBus, MemoryStore, Record, Store, StoreError, StoreFuture, Write,
};

/// Its streams stay open after a gap.
struct Lossy(MemoryBus);

impl Bus for Lossy {
    fn publish<'a>(&'a self, message: &'a str) -> StoreFuture<'a, ()> {
        self.0.publish(message)
    }

    fn subscribe(&self) -> StoreFuture<'_, BusStream> {
        Box::pin(async { Ok(self.0.subscribe().await?.chain(stream::pending()).boxed()) })
    }
}

/// When it is down its methods fail, but for `count` if that `hangs`.
#[derive(Default)]
struct Fragile {
    store: MemoryStore,
    down: Arc<AtomicBool>,
    hangs: bool,
}

impl Fragile {
    fn pass<'a, T: 'a>(&self, hangs: bool, call: StoreFuture<'a, T>) -> StoreFuture<'a, T> {
        match self.down.load(Ordering::Relaxed) {
            false => call,
            true if hangs => Box::pin(std::future::pending()),
            true => Box::pin(async { Err(StoreError::new("down")) }),
        }
    }

    async fn check(&self) {
        check_store(self).await;
        check_outage(self, async || self.down.store(true, Ordering::Relaxed)).await;
    }
}

impl Store for Fragile {
    fn get<'a>(&'a self, key: &'a str) -> StoreFuture<'a, Option<Record>> {
        self.pass(false, self.store.get(key))
    }

    fn write<'a>(&'a self, write: &'a Write) -> StoreFuture<'a, bool> {
        self.pass(false, self.store.write(write))
    }

    fn count<'a>(&'a self, prefix: &'a str) -> StoreFuture<'a, u64> {
        self.pass(self.hangs, self.store.count(prefix))
    }

    fn keys<'a>(
        &'a self,
        prefix: &'a str,
        after: &'a str,
        limit: usize,
    ) -> StoreFuture<'a, Vec<String>> {
        self.pass(self.hangs, self.store.keys(prefix, after, limit))
    }
}

#[tokio::test(start_paused = true)]
async fn the_memory_store_and_bus_keep_it() {
    check_store(&MemoryStore::new()).await;
    check_bus(&MemoryBus::new()).await;
    Fragile::default().check().await;
}

#[tokio::test(start_paused = true)]
#[should_panic = "a stream that has missed a message ends"]
async fn a_bus_that_hides_a_gap_fails() {
    check_bus(&Lossy(MemoryBus::new())).await;
}

#[tokio::test(start_paused = true)]
#[should_panic = "`count` hangs"]
async fn a_store_that_hangs_in_an_outage_fails() {
    let hangs = true;
    Fragile {
        hangs,
        ..Fragile::default()
    }
    .check()
    .await;
}
