use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use mcp_axum::store::{MemoryStore, Record, Store, StoreError, StoreFuture, Write};

/// A store that notes what it is asked, can be down, and lets other tasks run at each step.
#[derive(Clone, Default)]
pub(crate) struct Watched {
    pub(crate) inner: MemoryStore,
    pub(crate) is_down: Arc<AtomicBool>,
    /// Has the next read answer a second late, with what it found.
    pub(crate) lags: Arc<AtomicBool>,
    /// The store goes down after this many more steps, unless it is zero.
    pub(crate) fails_in: Arc<AtomicUsize>,
    pub(crate) reads: Arc<AtomicUsize>,
    pub(crate) writes: Arc<Mutex<Vec<Write>>>,
}

impl Watched {
    pub(crate) async fn grants(&self) -> usize {
        let keys = self.inner.keys("", "", usize::MAX).await.unwrap();
        keys.iter().filter(|key| key.contains(":grant:")).count()
    }

    async fn step(&self) -> Result<(), StoreError> {
        tokio::task::yield_now().await;
        if self
            .fails_in
            .fetch_update(SeqCst, SeqCst, |left| left.checked_sub(1))
            == Ok(1)
        {
            self.is_down.store(true, SeqCst);
        }
        if self.is_down.load(SeqCst) {
            return Err(StoreError::new("it is down"));
        }
        Ok(())
    }
}

impl Store for Watched {
    fn get<'a>(&'a self, key: &'a str) -> StoreFuture<'a, Option<Record>> {
        assert!(key.is_ascii() && key.len() <= 255, "{key}");
        Box::pin(async {
            self.reads.fetch_add(1, SeqCst);
            let lags = self.lags.swap(false, SeqCst);
            self.step().await?;
            let found = self.inner.get(key).await;
            if lags {
                tokio::time::sleep(Duration::from_secs(1)).await;
            }
            found
        })
    }

    fn write<'a>(&'a self, write: &'a Write) -> StoreFuture<'a, bool> {
        Box::pin(async {
            self.step().await?;
            self.writes.lock().unwrap().push(write.clone());
            self.inner.write(write).await
        })
    }

    fn count<'a>(&'a self, prefix: &'a str) -> StoreFuture<'a, u64> {
        self.inner.count(prefix)
    }

    fn keys<'a>(
        &'a self,
        prefix: &'a str,
        after: &'a str,
        limit: usize,
    ) -> StoreFuture<'a, Vec<String>> {
        self.inner.keys(prefix, after, limit)
    }
}
