//! Lets any instance tell whether the one that started some work is still alive.
//!
//! A record of running work names a lease. One lease covers all of an instance's work, so the
//! cost of renewal does not grow with it, and it expires by the store's clock, so the instances'
//! clocks need not agree.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::sleep;

use crate::store::{Store, StoreError, Write};
use crate::util::digest;

/// How long after its instance dies work is known to be lost.
const LIFETIME: Duration = Duration::from_secs(15);
const RENEWAL: Duration = Duration::from_secs(5);
const RETRY: Duration = Duration::from_secs(1);
/// How many times in a row a store that answers may refuse to record the end of some work.
const MOST_REFUSALS: u32 = 15;

/// The leases of this instance, oldest first.
#[derive(Default)]
pub(crate) struct Presence(Mutex<Vec<Weak<Lease>>>);

/// Is renewed for as long as some work holds it.
#[derive(Debug)]
pub struct Lease {
    /// What a record of running work names.
    pub id: String,
    retired: AtomicBool,
}

fn key(id: &str) -> String {
    format!("lease:{id}")
}

impl Presence {
    /// A lease of this instance's own needs no record, which a long transaction or an outage can
    /// keep from being renewed.
    pub(crate) async fn is_alive(&self, store: &dyn Store, id: &str) -> Result<bool, StoreError> {
        Ok(self.holds(id) || store.get(&key(id)).await?.is_some())
    }

    pub(crate) fn holds(&self, id: &str) -> bool {
        let leases = self.0.lock();
        let mut held = leases.iter().filter_map(Weak::upgrade);
        held.any(|lease| lease.id == id)
    }

    pub(crate) async fn lease(&self, store: &Arc<dyn Store>) -> Result<Arc<Lease>, StoreError> {
        let current = self.0.lock().last().and_then(Weak::upgrade);
        if let Some(lease) = current.filter(|lease| !lease.retired.load(Ordering::Relaxed)) {
            return Ok(lease);
        }
        let lease = Arc::new(Lease {
            id: hex::encode(digest::random::<16>()),
            retired: AtomicBool::new(false),
        });
        store
            .write(&Write::put(key(&lease.id), None, Vec::new(), LIFETIME))
            .await?;
        tokio::spawn(keep_renewed(lease.clone(), store.clone()));
        let mut leases = self.0.lock();
        leases.retain(|lease| lease.strong_count() > 0);
        leases.push(Arc::downgrade(&lease));
        Ok(lease)
    }
}

impl Lease {
    /// Keeps new work off this lease, so that it lapses once its present holders are done. That
    /// ends any record which names it by mistake.
    pub fn retire(&self) {
        self.retired.store(true, Ordering::Relaxed);
    }
}

async fn keep_renewed(mut lease: Arc<Lease>, store: Arc<dyn Store>) {
    let key = key(&lease.id);
    let mut pause = RENEWAL;
    loop {
        sleep(pause).await;
        lease = match Arc::try_unwrap(lease) {
            Ok(_unused) => return,
            Err(held) => held,
        };
        let renewal = async {
            let version = store.get(&key).await?.map(|record| record.version);
            store
                .write(&Write::put(&key, version, Vec::new(), LIFETIME))
                .await
        };
        pause = match renewal.await {
            Ok(_) => RENEWAL,
            Err(error) => {
                tracing::warn!(%error, "the lease on running work could not be renewed");
                lease.retire();
                RETRY
            }
        };
    }
}

/// Records the end of some work in the background, for as long as the store takes to come back.
/// `attempt` says whether it is settled. The lease is held until then.
///
/// A store that answers and still refuses, as a full one does, is given up on, or results would
/// pile up in memory. The lease then lapses, and the work counts as lost.
pub(crate) fn keep_trying<F>(
    lease: Arc<Lease>,
    store: Arc<dyn Store>,
    mut attempt: impl FnMut() -> F + Send + 'static,
) where
    F: Future<Output = bool> + Send,
{
    // With no runtime the process is ending, and the lease lapses by itself.
    if let Ok(runtime) = tokio::runtime::Handle::try_current() {
        runtime.spawn(async move {
            let mut refusals = 0;
            while !attempt().await {
                lease.retire();
                // It names no record, so it changes nothing and needs no room.
                let answers = store.write(&Write::delete(key(""), 0)).await.is_ok();
                refusals = if answers { refusals + 1 } else { 0 };
                if refusals == MOST_REFUSALS {
                    tracing::error!(
                        "the store keeps refusing the end of some work, which now counts as lost"
                    );
                    return;
                }
                sleep(RETRY).await;
            }
        });
    }
}
