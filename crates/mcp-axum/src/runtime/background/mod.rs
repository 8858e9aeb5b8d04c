//! The way to the store for all work that no caller waits for.

mod backoff;
mod health;

use std::fmt;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Semaphore;
use tokio::time::timeout;

pub use self::backoff::Backoff;
use self::health::Health;
pub(super) use self::health::PROBE_KEY;
use crate::store::{Store, StoreError};

/// Work that may wait on something other than the store gives up its turn after this long.
const LONGEST_CHECK_TURN: Duration = Duration::from_millis(20);

/// Keeps an endpoint's background work from taking the connections that calls need.
///
/// A few operations run at once, and the rest wait in order. After a failure one probe finds out
/// whether the store is down. If so, operations fail untried until the probe gets an answer.
///
/// ```
/// # use std::time::Duration;
/// use mcp_axum::host::{Backoff, Host, warn_repeated};
///
/// async fn count_notes(host: &Host) -> u64 {
///     let mut backoff = Backoff::up_to(Duration::from_secs(8));
///     loop {
///         match host.background().run(host.store().count("note:")).await {
///             Ok(count) => return count,
///             Err(error) => warn_repeated("notes cannot be counted; trying again", &error),
///         }
///         backoff.wait().await;
///         host.background().store_is_up().await;
///     }
/// }
/// ```
#[derive(Clone)]
pub struct Background {
    health: Arc<Health>,
    queues: Arc<Queues>,
}

/// Each kind of work has its own queue, so that a crowd of one kind delays no other. Leases are
/// renewed outside them all.
struct Queues {
    items: Semaphore,
    upkeep: Semaphore,
    checks: Semaphore,
    grants: Semaphore,
}

impl Background {
    pub(super) fn new(store: &Arc<dyn Store>) -> Self {
        // Transactions have half of a pool. A local store's waiting writers hold no connection.
        let at_once = match store.capacity().transactions {
            Some((transactions, _)) if store.is_shared() => transactions.div_ceil(3).min(8),
            _ => 4,
        };
        let half = || Semaphore::new(at_once.div_ceil(2));
        Self {
            health: Health::new(store.clone()),
            queues: Arc::new(Queues {
                items: Semaphore::new(at_once),
                upkeep: half(),
                checks: half(),
                grants: Semaphore::new(at_once),
            }),
        }
    }

    /// Runs the work of one subscription, task or other item of which there can be many.
    ///
    /// `work` holds a turn, so it must wait for nothing but the store, and ask for no other turn.
    pub async fn run<T, E: From<StoreError>>(
        &self,
        work: impl Future<Output = Result<T, E>>,
    ) -> Result<T, E> {
        self.run_in(&self.queues.items, work).await
    }

    /// As [`run`](Self::run), for a loop of which an instance has one. It waits behind no item.
    pub async fn run_upkeep<T, E: From<StoreError>>(
        &self,
        work: impl Future<Output = Result<T, E>>,
    ) -> Result<T, E> {
        self.run_in(&self.queues.upkeep, work).await
    }

    /// Runs work that may use the database or wait on something else, such as the app's own access
    /// check. A slow one lets the next start, and an outage stops none.
    pub async fn run_check<T>(&self, work: impl Future<Output = T>) -> T {
        start_in_turn(&self.queues.checks, work).await
    }

    /// As [`run_check`](Self::run_check), and behind no other kind of check.
    pub(super) async fn run_grant_check<T>(&self, work: impl Future<Output = T>) -> T {
        start_in_turn(&self.queues.grants, work).await
    }

    /// Waits until the store answers. However many wait, it is asked about once a second.
    pub async fn store_is_up(&self) {
        self.health.probe();
        self.health.up().await;
    }

    /// Whether the store answers now, in good time.
    pub(crate) async fn store_answers(&self) -> bool {
        self.health.answers().await
    }

    async fn run_in<T, E: From<StoreError>>(
        &self,
        queue: &Semaphore,
        work: impl Future<Output = Result<T, E>>,
    ) -> Result<T, E> {
        let require_up = || match self.health.is_down() {
            true => Err(StoreError::new("the store is down")),
            false => Ok(()),
        };
        require_up()?;
        let _turn = queue.acquire().await;
        require_up()?;
        work.await.inspect_err(|_| self.health.probe())
    }
}

async fn start_in_turn<T>(queue: &Semaphore, work: impl Future<Output = T>) -> T {
    let (turn, mut work) = (queue.acquire().await, pin!(work));
    if let Ok(output) = timeout(LONGEST_CHECK_TURN, &mut work).await {
        return output;
    }
    drop(turn);
    work.await
}

impl fmt::Debug for Background {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Background").finish_non_exhaustive()
    }
}
