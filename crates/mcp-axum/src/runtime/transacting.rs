//! The keys that this instance has in a transaction.
//!
//! The store shows nothing of such a key until the commit. Without this, a duplicate would start a
//! transaction to find out, and on SQLite wait there for the whole of the first call.

use std::sync::Arc;

use dashmap::DashSet;

#[derive(Default)]
pub(crate) struct Transacting(Arc<DashSet<String>>);

/// A key's place in the set, until this is dropped.
pub(crate) struct Turn(Arc<DashSet<String>>, String);

impl Transacting {
    pub(crate) fn enter(&self, key: &str) -> Option<Turn> {
        self.0
            .insert(key.to_owned())
            .then(|| Turn(self.0.clone(), key.to_owned()))
    }

    pub(crate) fn contains(&self, key: &str) -> bool {
        self.0.contains(key)
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        self.0.remove(&self.1);
    }
}
