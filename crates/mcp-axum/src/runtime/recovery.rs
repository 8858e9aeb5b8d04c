//! Background work on the store, which must outlast an outage and not cause the next one.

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
pub(crate) const WORTH_KEEPING: usize = 64 << 10;

/// Lets only a few background reads and retries at the store at once.
pub(crate) struct Pace(Semaphore);

impl Default for Pace {
    fn default() -> Self {
        Self(Semaphore::new(8))
    }
}

impl Pace {
    pub(crate) async fn turn(&self) -> SemaphorePermit<'_> {
        self.0.acquire().await.expect("it is never closed")
    }
}

/// The write that ends some work.
pub(crate) trait LastWrite: Send + Sync + 'static {
    /// Tries to record the outcome, and says whether the work is now settled.
    fn whole(&self, runtime: &Runtime) -> impl Future<Output = bool> + Send;

    /// Tries to record only that the outcome could not be kept.
    fn brief(&self, runtime: &Runtime) -> impl Future<Output = bool> + Send;

    /// Lets go of all that should not wait for a full store, such as a large result.
    fn lighten(&mut self);
}

/// Records the end of some work in the background, for as long as the store takes to come back.
/// The lease is held until then.
///
/// A store that answers and still refuses is full. Large results would then pile up in memory, so
/// they are let go, and the work ends with as much as the store will take.
pub(crate) fn keep_trying(runtime: Arc<Runtime>, lease: Arc<Lease>, mut write: impl LastWrite) {
    // With no runtime the process is ending, and the lease lapses by itself.
    let Ok(tokio) = tokio::runtime::Handle::try_current() else {
        return;
    };
    tokio.spawn(async move {
        let (mut refusals, mut turn) = (0, None);
        while !write.whole(&runtime).await {
            if refusals >= MOST_REFUSALS && write.brief(&runtime).await {
                tracing::error!("the store had no room for the outcome of some work");
                return;
            }
            lease.retire();
            // It names no record, so it changes nothing and needs no room.
            let probe = Write::delete("lease:", 0);
            if runtime.store.write(&probe).await.is_ok() {
                (refusals, turn) = (refusals + 1, None);
                if refusals == MOST_REFUSALS {
                    write.lighten();
                }
            }
            // While the store is down the turn is kept, so only a few go on asking.
            sleep(clock::jittered(RETRY)).await;
            drop(turn);
            turn = Some(runtime.pace.turn().await);
        }
    });
}

/// Makes `attempt` until it is not refused for now, as it is in an outage.
pub(crate) async fn patiently<T, F>(mut attempt: impl FnMut() -> F) -> Result<T, Error>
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
