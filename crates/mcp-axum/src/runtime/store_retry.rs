//! Retries background work on the store through an outage, a few attempts at a time.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::sleep;

use super::{Lease, Runtime};
use crate::error::Error;
use crate::store::Write;
use crate::util::clock;

const RETRY: Duration = Duration::from_secs(1);
/// How many times in a row a store that answers may refuse the whole record of some work.
const MOST_REFUSALS: u32 = 15;
/// A result up to this size stays in memory for as long as the store is full.
pub(crate) const LARGEST_RETRIED: usize = 64 << 10;

/// Lets only a few background reads and retries at the store at once.
pub(crate) struct RetryLimit(Semaphore);

impl Default for RetryLimit {
    fn default() -> Self {
        Self(Semaphore::new(8))
    }
}

impl RetryLimit {
    pub(crate) async fn acquire(&self) -> SemaphorePermit<'_> {
        self.0.acquire().await.expect("it is never closed")
    }
}

/// The write that records how a call or a task ended.
pub(crate) trait FinalWrite: Send + Sync + 'static {
    /// Tries to record the outcome, and says whether the work is now settled.
    fn whole(&self, runtime: &Runtime) -> impl Future<Output = bool> + Send;

    /// Tries to record only that the outcome could not be kept.
    fn brief(&self, runtime: &Runtime) -> impl Future<Output = bool> + Send;

    /// Frees a result that is too large to keep in memory while the store is full.
    fn drop_large_result(&mut self);
}

/// Records the end of some work in the background, for as long as the store takes to come back.
/// The lease is held until then.
///
/// A store that answers and still refuses is full. Large results would then pile up in memory, so
/// they are let go, and the work ends with as much as the store will take.
pub(crate) fn write_until_stored(
    runtime: Arc<Runtime>,
    lease: Arc<Lease>,
    mut write: impl FinalWrite,
) {
    // With no runtime the process is ending, and the lease lapses by itself.
    let Ok(tokio) = tokio::runtime::Handle::try_current() else {
        return;
    };
    tokio.spawn(async move {
        let (mut refusals, mut permit) = (0, None);
        while !write.whole(&runtime).await {
            if refusals >= MOST_REFUSALS && write.brief(&runtime).await {
                tracing::error!("the store had no room for the outcome of some work");
                return;
            }
            lease.retire();
            // It names no record, so it changes nothing and needs no room.
            let probe = Write::delete("lease:", 0);
            if runtime.store.write(&probe).await.is_ok() {
                (refusals, permit) = (refusals + 1, None);
                if refusals == MOST_REFUSALS {
                    write.drop_large_result();
                }
            }
            // While the store is down the permit is kept during the sleep, so only a few retry.
            sleep(clock::jittered(RETRY)).await;
            drop(permit);
            permit = Some(runtime.retry_limit.acquire().await);
        }
    });
}

/// Makes `attempt` until it is not refused for now, as it is in an outage.
pub(crate) async fn retry_during_outage<T, F>(mut attempt: impl FnMut() -> F) -> Result<T, Error>
where
    F: Future<Output = Result<T, Error>>,
{
    loop {
        match attempt().await {
            Err(error) if error.retry_after().is_some() => {
                tracing::debug!(?error, "a resumable task waits for the store");
                sleep(clock::jittered(RETRY)).await;
            }
            ended => return ended,
        }
    }
}
