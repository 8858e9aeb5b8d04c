//! The records under one prefix, and the one loop that retries a compare-and-set.

use std::fmt;
use std::time::Duration;

use super::{Record, Store, StoreError, Write};

/// How often a change is tried. Each round has a winner, so this many writers can race.
const ATTEMPTS: usize = 256;

/// Runs `attempt` on what was `found`, and on what `read` gives after each that lost a race.
pub(super) async fn retry<S, R, E, Reading, Attempt>(
    mut found: S,
    read: impl Fn() -> Reading,
    mut attempt: impl FnMut(S) -> Attempt,
) -> Result<R, E>
where
    E: From<StoreError>,
    Reading: Future<Output = Result<S, E>>,
    Attempt: Future<Output = Result<Option<R>, E>>,
{
    for _ in 0..ATTEMPTS {
        if let Some(result) = attempt(found).await? {
            return Ok(result);
        }
        found = read().await?;
    }
    Err(StoreError::new("too many writes to one record at once").into())
}

#[derive(Clone, Copy)]
pub(super) struct Prefixed<'a> {
    pub(super) store: &'a dyn Store,
    pub(super) prefix: &'a str,
}

impl Prefixed<'_> {
    pub(super) fn key(self, id: &str) -> String {
        [self.prefix, id].concat()
    }

    pub(super) async fn get(self, id: &str) -> Result<Option<Record>, StoreError> {
        self.store.get(&self.key(id)).await
    }

    pub(super) async fn version(self, id: &str) -> Result<Option<i64>, StoreError> {
        Ok(self.get(id).await?.map(|record| record.version))
    }

    /// Stores a value over whatever is there, and gives its version. `guess` is tried first.
    pub(super) async fn overwrite(
        self,
        id: &str,
        guess: Option<i64>,
        value: Vec<u8>,
        lifetime: Duration,
    ) -> Result<i64, StoreError> {
        // Attempts share the write, whose value may be large.
        let write = &tokio::sync::Mutex::new(Write::put(self.key(id), guess, value, lifetime));
        let attempt = |expected| async move {
            let mut write = write.lock().await;
            write.expected = expected;
            let applied = self.store.write(&write).await?;
            Ok(write.version().filter(|_| applied))
        };
        retry(guess, || self.version(id), attempt).await
    }

    /// Deletes a record, whatever it holds, and gives what it was.
    pub(super) async fn remove(self, id: &str) -> Result<Option<Record>, StoreError> {
        let attempt = |found: Option<Record>| async move {
            let Some(record) = found else {
                return Ok(Some(None));
            };
            let delete = Write::delete(self.key(id), record.version);
            let applied = self.store.write(&delete).await?;
            Ok(applied.then_some(Some(record)))
        };
        retry(self.get(id).await?, || self.get(id), attempt).await
    }

    pub(super) async fn ids(self, after: &str, limit: usize) -> Result<Vec<String>, StoreError> {
        let keys = self
            .store
            .keys(self.prefix, &self.key(after), limit)
            .await?;
        let id = |mut key: String| key.split_off(self.prefix.len());
        Ok(keys.into_iter().map(id).collect())
    }
}

impl fmt::Debug for Prefixed<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.prefix.fmt(f)
    }
}
