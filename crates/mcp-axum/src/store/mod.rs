//! State that outlives a request: a [`Store`] of expiring records, and a [`Bus`] that reaches
//! every instance.
//!
//! Idempotency, stored handles, tasks and the sessions of older revisions are all written on
//! these two traits. `mcp-axum-sqlx` implements them for SQLite and PostgreSQL.

mod bus;
pub mod contract;
pub(crate) mod format;
mod memory;
mod transaction;

use std::sync::Arc;
use std::time::Duration;

use axum::BoxError;
pub use bus::{Bus, BusStream, MemoryBus};
pub(crate) use format::{Format, decode};
pub use memory::MemoryStore;
pub use transaction::{OpenTransaction, Transaction};

use crate::error::Error;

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
        const CENTURY: Duration = Duration::from_secs(100 * 365 * 24 * 3600);
        let version = i64::from_be_bytes(crate::util::digest::random());
        Self {
            key: key.into(),
            expected,
            new: Some((Record { value, version }, lifetime.min(CENTURY))),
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

    /// The version that the record has after this write.
    pub fn version(&self) -> Option<i64> {
        self.new.as_ref().map(|(record, _)| record.version)
    }
}

/// The store or the bus failed. Clients get a retryable error, and the cause goes to the log.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub struct StoreError(BoxError);

impl StoreError {
    /// Wraps the cause.
    pub fn new(cause: impl Into<BoxError>) -> Self {
        Self(cause.into())
    }
}

impl From<StoreError> for Error {
    fn from(error: StoreError) -> Self {
        Self::not_now("store_unavailable", "the server's store is unavailable").with_detail(error)
    }
}
