//! The idempotency keys that this instance has claimed in open transactions.
//!
//! The store shows nothing of such a key until the commit. Without this, a duplicate would start a
//! transaction to find out, and on SQLite wait there for the whole of the first call.

use std::collections::HashSet;
use std::sync::Arc;

use parking_lot::Mutex;

type Keys = Arc<Mutex<HashSet<String>>>;

#[derive(Default)]
pub(crate) struct KeysInTransaction(Keys);

/// Keeps a key in the set until it is dropped.
pub(crate) struct KeyGuard(Keys, String);

impl KeysInTransaction {
    pub(crate) fn enter(&self, key: &str) -> Option<KeyGuard> {
        let is_new = self.0.lock().insert(key.to_owned());
        is_new.then(|| KeyGuard(self.0.clone(), key.to_owned()))
    }

    pub(crate) fn contains(&self, key: &str) -> bool {
        self.0.lock().contains(key)
    }
}

impl Drop for KeyGuard {
    fn drop(&mut self) {
        self.0.lock().remove(&self.1);
    }
}
