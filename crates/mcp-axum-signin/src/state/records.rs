//! One server's tables, whose values are wrapped with a format version.

use std::marker::PhantomData;
use std::sync::Arc;
use std::time::Duration;

use mcp_axum::store::record::Format;
use mcp_axum::store::{Change, Store, Table};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::site::PublicSite;
use crate::{Unavailable, secret};

#[derive(Clone)]
pub(crate) struct RecordStore {
    store: Arc<dyn Store>,
    prefix: Arc<str>,
}

impl RecordStore {
    /// Servers for different resources can share a store, and see nothing of each other.
    pub(crate) fn new(store: Arc<dyn Store>, site: &PublicSite) -> Self {
        let server = secret::short_digest(&[&site.issuer, &site.resource]);
        let prefix = format!("signin:{server}:").into();
        Self { store, prefix }
    }

    /// The records whose keys start with `prefix`.
    pub(crate) fn table<T>(&self, prefix: &str) -> Records<T> {
        Records {
            store: self.store.clone(),
            prefix: [&self.prefix, prefix].concat().into(),
            kind: PhantomData,
        }
    }
}

/// A [`Table`] that wraps and unwraps its values.
#[derive(Clone)]
pub(crate) struct Records<T> {
    store: Arc<dyn Store>,
    prefix: Arc<str>,
    kind: PhantomData<fn() -> T>,
}

#[derive(Serialize, Deserialize)]
struct Stored<T> {
    format: Format<1>,
    value: T,
}

fn stored<T>(value: T) -> Stored<T> {
    let format = Format;
    Stored { format, value }
}

fn unavailable(error: impl Into<mcp_axum::Error>) -> Unavailable {
    let error = error.into();
    Unavailable::new(error.detail().unwrap_or(error.message()))
}

impl<T: Serialize + DeserializeOwned> Records<T> {
    fn table(&self) -> Table<'_, Stored<T>> {
        Table::new(&*self.store, &self.prefix)
    }

    pub(crate) async fn get(&self, id: &str) -> Result<Option<T>, Unavailable> {
        let row = self.table().get(id).await.map_err(unavailable)?;
        Ok(row.map(|row| row.value.value))
    }

    /// Stores a record unless there is one, and says whether it did.
    pub(crate) async fn insert(
        &self,
        id: &str,
        value: T,
        lifetime: Duration,
    ) -> Result<bool, Unavailable> {
        let inserted = self.table().insert(id, &stored(value), lifetime).await;
        inserted.map_err(unavailable)
    }

    /// `change` runs again whenever another writer came first.
    pub(crate) async fn update<R>(
        &self,
        id: &str,
        mut change: impl FnMut(Option<T>) -> (Change<T>, R),
    ) -> Result<R, Unavailable> {
        let updated = self.table().update(id, |found| {
            Ok(match change(found.map(|found| found.value)) {
                (Change::Put(value, lifetime), result) => {
                    (Change::Put(stored(value), lifetime), result)
                }
                (Change::Keep, result) => (Change::Keep, result),
                (Change::Delete, result) => (Change::Delete, result),
            })
        });
        updated.await.map_err(unavailable)
    }

    /// Deletes a record if `is_chosen` picks it, and says whether this call did.
    pub(crate) async fn remove_if(
        &self,
        id: &str,
        is_chosen: impl Fn(&T) -> bool,
    ) -> Result<bool, Unavailable> {
        let remove = |found: Option<T>| match found.filter(&is_chosen) {
            Some(_) => (Change::Delete, true),
            None => (Change::Keep, false),
        };
        self.update(id, remove).await
    }

    pub(crate) async fn ids(&self, limit: usize) -> Result<Vec<String>, Unavailable> {
        self.table().ids("", limit).await.map_err(unavailable)
    }

    pub(crate) async fn count(&self) -> Result<u64, Unavailable> {
        self.table().count().await.map_err(unavailable)
    }
}
