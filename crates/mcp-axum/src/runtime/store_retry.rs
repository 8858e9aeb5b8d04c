//! Retries the writes of running work through an outage.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::sleep;
use tracing::Level;

use super::background::PROBE_KEY;
use super::{Backoff, Lease, Runtime};
use crate::error::Error;
use crate::store::{StoreError, Write};
use crate::util::clock;
use crate::util::repeats::log_repeated;

const RETRY: Duration = Duration::from_secs(1);
/// How many times in a row a store that answers may refuse the whole record of some work.
const MOST_REFUSALS: u32 = 15;
/// A result up to this size stays in memory for as long as the store is full.
pub(crate) const LARGEST_RETRIED: usize = 64 << 10;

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
        let (mut refusals, mut is_settled) = (0, write.whole(&runtime).await);
        while !is_settled {
            lease.retire();
            sleep(clock::jittered(RETRY)).await;
            runtime.background.store_is_up().await;
            let attempt = async {
                runtime.store.write(&Write::delete(PROBE_KEY, 0)).await?;
                if write.whole(&runtime).await {
                    return Ok::<_, StoreError>(true);
                }
                refusals += 1;
                if refusals == MOST_REFUSALS {
                    write.drop_large_result();
                }
                let is_brief = refusals > MOST_REFUSALS && write.brief(&runtime).await;
                if is_brief {
                    log_repeated(
                        Level::ERROR,
                        "the store had no room for the outcome of some work",
                        &"it is full",
                    );
                }
                Ok(is_brief)
            };
            is_settled = runtime.background.run(attempt).await.unwrap_or(false);
        }
    });
}

/// Makes `attempt` until it is not refused for now, as it is in an outage.
pub(crate) async fn retry_during_outage<T, F>(
    runtime: &Runtime,
    mut attempt: impl FnMut() -> F,
) -> Result<T, Error>
where
    F: Future<Output = Result<T, Error>>,
{
    let (mut backoff, background) = (Backoff::up_to(2 * RETRY), &runtime.background);
    let mut is_first = true;
    loop {
        // An attempt can wait for a transaction, so it must not hold an item's turn.
        let ended = match std::mem::take(&mut is_first) {
            true => attempt().await,
            false => background.run_check(attempt()).await,
        };
        match ended {
            Err(error) if error.retry_after().is_some() => {
                tracing::debug!(?error, "a resumable task waits for the store");
            }
            ended => return ended,
        }
        backoff.wait().await;
        background.store_is_up().await;
    }
}
