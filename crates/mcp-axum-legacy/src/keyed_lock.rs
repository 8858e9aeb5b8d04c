//! Serializes the writers of a record, most of whom would otherwise lose a race and retry.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use tokio::sync::OwnedMutexGuard;
use tokio::time::Instant;

/// When a holder of the lock last found the store down.
type FailedAt = Option<Instant>;

/// One lock for each name that is in use.
#[derive(Default)]
pub(crate) struct KeyedLock(Mutex<HashMap<String, Weak<tokio::sync::Mutex<FailedAt>>>>);

impl KeyedLock {
    pub(crate) fn lock(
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
