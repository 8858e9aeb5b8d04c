//! Lets any instance tell whether the one that started some work is still alive.
//!
//! A record of running work names a lease. One lease covers all of an instance's work, so the
//! cost of renewal does not grow with it, and it expires by the store's clock, so the instances'
//! clocks need not agree.

use std::fmt;

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::sleep;

use crate::store::{Index, Store, StoreError};
use crate::util::repeats::warn_repeated;
use crate::util::{clock, digest, hex};

/// How long after its instance dies work is known to be lost.
const LIFETIME: Duration = Duration::from_secs(15);
const RENEWAL: Duration = Duration::from_secs(5);
const RETRY: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(crate) struct Leases {
    /// The leases of this instance, oldest first.
    leases: Mutex<Vec<Weak<Lease>>>,
    /// Is held while a lease is made, so that all who wait share the one attempt.
    making: tokio::sync::Mutex<()>,
    failures: AtomicU64,
}

/// A record in the store that shows this instance to be alive. It is renewed while work holds it.
pub struct Lease {
    /// What a record of running work names.
    pub id: String,
    retired: AtomicBool,
    store: Arc<dyn Store>,
    /// Is locked during a renewal, so that none lands after the release.
    is_released: tokio::sync::Mutex<bool>,
}

fn living(store: &dyn Store) -> Index<'_> {
    Index::new(store, "lease:")
}

impl Leases {
    /// This instance's own leases are not looked up in the store, where a long transaction or an
    /// outage can have delayed their renewal.
    pub(crate) async fn is_alive(&self, store: &dyn Store, id: &str) -> Result<bool, StoreError> {
        Ok(self.holds(id) || living(store).contains(id).await?)
    }

    pub(crate) fn holds(&self, id: &str) -> bool {
        let leases = self.leases.lock();
        let mut held = leases.iter().filter_map(Weak::upgrade);
        held.any(|lease| lease.id == id)
    }

    fn current(&self) -> Option<Arc<Lease>> {
        let leases = self.leases.lock();
        let mut newest_first = leases.iter().rev().filter_map(Weak::upgrade);
        newest_first.find(|lease| !lease.retired.load(Ordering::Relaxed))
    }

    pub(crate) async fn lease(&self, store: &Arc<dyn Store>) -> Result<Arc<Lease>, StoreError> {
        if let Some(lease) = self.current() {
            return Ok(lease);
        }
        let failures = self.failures.load(Ordering::Relaxed);
        let _making = self.making.lock().await;
        if let Some(lease) = self.current() {
            return Ok(lease);
        }
        if self.failures.load(Ordering::Relaxed) != failures {
            return Err(StoreError::new("the store has just refused a lease"));
        }
        let made = self.make_lease(store, true).await;
        self.failures
            .fetch_add(made.is_err().into(), Ordering::Relaxed);
        made
    }

    pub(crate) async fn make_lease(
        &self,
        store: &Arc<dyn Store>,
        is_shared: bool,
    ) -> Result<Arc<Lease>, StoreError> {
        let lease = Arc::new(Lease {
            id: hex::encode(digest::random::<16>()),
            retired: AtomicBool::new(!is_shared),
            store: store.clone(),
            is_released: false.into(),
        });
        living(&**store).insert(&lease.id, LIFETIME).await?;
        tokio::spawn(keep_renewed(lease.clone()));
        let mut leases = self.leases.lock();
        leases.retain(|lease| lease.strong_count() > 0);
        leases.push(Arc::downgrade(&lease));
        Ok(lease)
    }
}

impl Lease {
    /// An outage lets every lease lapse. Once the store is back, leave the living this long to renew
    /// theirs before you take over any work.
    pub const GRACE: Duration = Duration::from_secs(4);

    /// Keeps new work off this lease, so that it lapses once its present holders are done. That
    /// ends any record which names it by mistake.
    pub fn retire(&self) {
        self.retired.store(true, Ordering::Relaxed);
    }

    /// Ends an [exclusive](crate::host::Host::exclusive_lease) lease now, so that other instances
    /// can take over its work without waiting for it to lapse.
    pub async fn release(&self) -> Result<(), StoreError> {
        self.retire();
        *self.is_released.lock().await = true;
        living(&*self.store).remove(&self.id).await.map(drop)
    }

    /// It waits in no queue of background work, where a crowd could keep it until it has lapsed.
    async fn renew(&self) -> Result<(), StoreError> {
        let is_released = self.is_released.lock().await;
        if !*is_released {
            living(&*self.store).renew(&self.id, LIFETIME).await?;
        }
        Ok(())
    }
}

impl fmt::Debug for Lease {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Lease").field(&self.id).finish()
    }
}

async fn keep_renewed(mut lease: Arc<Lease>) {
    let mut pause = RENEWAL;
    loop {
        sleep(pause).await;
        lease = match Arc::try_unwrap(lease) {
            Ok(_unused) => return,
            Err(held) => held,
        };
        pause = match lease.renew().await {
            Ok(()) => RENEWAL,
            Err(error) => {
                warn_repeated("the lease on running work could not be renewed", &error);
                lease.retire();
                clock::jittered(RETRY)
            }
        };
    }
}
