//! Requests take turns at a record, or most of their writes would lose a race and start over.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use tokio::sync::OwnedMutexGuard;
use tokio::time::Instant;

/// When a holder of the turn last found the store down.
type FailedAt = Option<Instant>;

/// One lock for each name that is in use.
#[derive(Default)]
pub(crate) struct Turns(Mutex<HashMap<String, Weak<tokio::sync::Mutex<FailedAt>>>>);

impl Turns {
    pub(crate) fn take(
        &self,
        name: &str,
    ) -> impl Future<Output = OwnedMutexGuard<FailedAt>> + use<> {
        let mut locks = self.0.lock();
        locks.retain(|_, lock| lock.strong_count() > 0);
        let lock = locks.get(name).and_then(Weak::upgrade).unwrap_or_default();
        locks.insert(name.to_owned(), Arc::downgrade(&lock));
        lock.lock_owned()
    }
}
