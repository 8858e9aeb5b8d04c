//! State that outlives a request: a [`Store`] of expiring records, and a [`Bus`] that reaches
//! every instance.
//!
//! Idempotency, stored handles, tasks and the sessions of older revisions are all written on
//! these two traits. `mcp-axum-sql` implements them for SQLite and PostgreSQL, on any driver.

mod bus;
mod capacity;
pub mod contract;
mod error;
mod index;
pub mod journal;
mod memory;
mod prefixed;
mod quotas;
pub mod record;
mod table;
mod transaction;

use std::sync::Arc;
use std::time::Duration;

pub use crate::util::endpoints::Endpoints;
pub use bus::{Bus, BusStream, MemoryBus};
pub use capacity::Capacity;
pub(crate) use error::Failure;
pub use error::StoreError;
pub use index::Index;
pub use memory::MemoryStore;
pub use quotas::{Admission, Demand, Place, Rate, SharedQuotas};
pub(crate) use record::{Format, decode};
pub(crate) use table::SizedRow;
pub use table::{Change, Row, Table};
pub use transaction::{LostFuture, OpenTransaction, Transaction};

use crate::util::{clock, digest};

/// The future of a [`Store`], [`Bus`] or [`Transaction`] method.
pub type StoreFuture<'a, T> =
    std::pin::Pin<Box<dyn Future<Output = Result<T, StoreError>> + Send + 'a>>;

/// Records with an expiry and compare-and-set. A record that has expired is absent, for every
/// method, whether or not it has been swept.
///
/// Keys are ASCII, at most 255 bytes long. No method may hang when the store is down.
/// [`contract::check_store`] and [`contract::check_outage`] test an implementation.
pub trait Store: Send + Sync + 'static {
    /// Reads a record.
    fn get<'a>(&'a self, key: &'a str) -> StoreFuture<'a, Option<Record>>;

    /// Applies the write if its expectation holds, atomically, and says whether it did.
    fn write<'a>(&'a self, write: &'a Write) -> StoreFuture<'a, bool>;

    /// Counts the records whose keys start with `prefix`.
    fn count<'a>(&'a self, prefix: &'a str) -> StoreFuture<'a, u64>;

    /// The first `limit` keys, in byte order, that start with `prefix` and sort after `after`.
    fn keys<'a>(
        &'a self,
        prefix: &'a str,
        after: &'a str,
        limit: usize,
    ) -> StoreFuture<'a, Vec<String>>;

    /// As [`keys`](Self::keys), each with its record.
    fn records<'a>(
        &'a self,
        prefix: &'a str,
        after: &'a str,
        limit: usize,
    ) -> StoreFuture<'a, Vec<(String, Record)>> {
        Box::pin(async move {
            let mut records = Vec::new();
            for key in self.keys(prefix, after, limit).await? {
                records.extend(self.get(&key).await?.map(|record| (key, record)));
            }
            Ok(records)
        })
    }

    /// Applies writes to different keys if all their expectations hold, and says whether it did. On a
    /// store with no [transactions](Self::begin), the default leaves those before a failure applied.
    fn write_all<'a>(&'a self, writes: &'a [Write]) -> StoreFuture<'a, bool> {
        Box::pin(async move {
            let mut transaction = self.begin().await?;
            for write in writes {
                let applied = match &mut transaction {
                    Some(transaction) => transaction.write(write).await?,
                    None => self.write(write).await?,
                };
                if !applied {
                    return Ok(false);
                }
            }
            if let Some(transaction) = transaction {
                transaction.commit().await?;
            }
            Ok(true)
        })
    }

    /// Whether several instances use this store. They must then share a sealing key.
    fn is_shared(&self) -> bool {
        false
    }

    /// The bus that reaches the instances which use this store.
    fn bus(&self) -> Option<Arc<dyn Bus>> {
        None
    }

    /// Starts a transaction that a handler can add its own writes to, or gives `None` if this
    /// store has no transactions.
    fn begin(&self) -> StoreFuture<'_, Option<Box<dyn Transaction>>> {
        Box::pin(async { Ok(None) })
    }

    /// As [`begin`](Self::begin) and then [`Transaction::write`], whose answer comes with the
    /// transaction. An idempotent call starts so, and a store may have a shorter way.
    fn begin_with<'a>(
        &'a self,
        write: &'a Write,
    ) -> StoreFuture<'a, Option<(Box<dyn Transaction>, bool)>> {
        Box::pin(async {
            let Some(mut transaction) = self.begin().await? else {
                return Ok(None);
            };
            let applied = transaction.write(write).await?;
            Ok(Some((transaction, applied)))
        })
    }

    /// What it can take. An endpoint asks once, when it is built.
    fn capacity(&self) -> Capacity {
        Capacity::default()
    }

    /// The log that `mcp-axum-events` needs, if this store has one.
    fn journal(&self) -> Option<Arc<dyn journal::Journal>> {
        None
    }

    /// Where endpoints note that they use this store. With none, a route behind a
    /// [`TxLayer`](crate::layer::TxLayer) finds its endpoint only in an `Extension(mcp)`.
    fn endpoints(&self) -> Option<&Endpoints> {
        None
    }
}

/// A stored value and its version.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Record {
    /// The value.
    pub value: Vec<u8>,
    /// The version that its last write gave it.
    pub version: i64,
}

impl Record {
    /// A record, as a store read it.
    pub fn new(value: Vec<u8>, version: i64) -> Self {
        Self { value, version }
    }
}

/// A change to one record, on condition of its version.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Write {
    /// The record's key.
    pub key: String,
    /// The version that the record must have, or `None` if it must be absent.
    pub expected: Option<i64>,
    /// The new record and how long it lasts from now, or `None` to delete it.
    pub new: Option<(Record, Duration)>,
}

impl Write {
    /// Stores `value` under a new version. Versions are random, so a record that is deleted and
    /// written again never matches an old expectation.
    pub fn put(
        key: impl Into<String>,
        expected: Option<i64>,
        value: Vec<u8>,
        lifetime: Duration,
    ) -> Self {
        let version = i64::from_be_bytes(digest::random());
        Self {
            key: key.into(),
            expected,
            new: Some((Record { value, version }, clock::bounded(lifetime))),
        }
    }

    /// Deletes the record if it has this version.
    pub fn delete(key: impl Into<String>, expected: i64) -> Self {
        Self {
            key: key.into(),
            expected: Some(expected),
            new: None,
        }
    }

    pub(crate) fn value(&self) -> &[u8] {
        self.new.as_ref().map_or(&[], |(record, _)| &record.value)
    }

    /// The version that the record has after this write.
    pub fn version(&self) -> Option<i64> {
        self.new.as_ref().map(|(record, _)| record.version)
    }
}

/// What a record takes in memory, which is also what it takes of its owner's share.
pub(crate) fn weight(key: &str, value: &[u8]) -> usize {
    const BOOKKEEPING: usize = 160;
    2 * key.len() + value.len() + BOOKKEEPING
}
