//! A set of ids, as records that hold nothing.

use std::time::Duration;

use super::prefixed::Prefixed;
use super::{Store, StoreError, Write};

/// A set of ids under one prefix, each with an expiry: records that hold nothing.
#[derive(Debug, Clone, Copy)]
pub struct Index<'a>(Prefixed<'a>);

impl<'a> Index<'a> {
    /// The set whose keys are `prefix` and an id.
    pub fn new(store: &'a dyn Store, prefix: &'a str) -> Self {
        Self(Prefixed { store, prefix })
    }

    /// Adds an id unless it is there, and says whether it did.
    pub async fn insert(self, id: &str, lifetime: Duration) -> Result<bool, StoreError> {
        self.0.store.write(&self.put(id, lifetime)).await
    }

    /// Adds an id, or makes it last this long from now.
    pub async fn renew(self, id: &str, lifetime: Duration) -> Result<(), StoreError> {
        let version = self.0.version(id).await?;
        self.0
            .overwrite(id, version, Vec::new(), lifetime)
            .await
            .map(drop)
    }

    /// Whether the id is there.
    pub async fn contains(self, id: &str) -> Result<bool, StoreError> {
        Ok(self.0.get(id).await?.is_some())
    }

    /// Takes an id out, and says whether it was there.
    pub async fn remove(self, id: &str) -> Result<bool, StoreError> {
        Ok(self.0.remove(id).await?.is_some())
    }

    /// The first `limit` ids, in byte order, that sort after `after`.
    pub async fn ids(self, after: &str, limit: usize) -> Result<Vec<String>, StoreError> {
        self.0.ids(after, limit).await
    }

    /// The write that adds an id, for a transaction.
    pub fn put(self, id: &str, lifetime: Duration) -> Write {
        Write::put(self.0.key(id), None, Vec::new(), lifetime)
    }
}
