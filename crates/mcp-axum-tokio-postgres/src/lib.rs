//! A PostgreSQL store for `mcp-axum`, on your app's own pool of tokio-postgres clients.
//!
//! Turn on the feature `deadpool`, for a pool of deadpool-postgres. That pool drops notifications,
//! so the bus polls.
#![cfg(feature = "deadpool")]
#![warn(missing_docs)]

mod pool;
mod statement;
mod transaction;

pub use mcp_axum_sql::{Isolation, Migration, OpenError};
use mcp_axum_sql::{SqlStore, named_store};
pub use transaction::PooledTransaction;

/// Extracts the request's transaction. It dereferences to a [`PooledTransaction`], so
/// `tx.query(…)` runs in it, and `tx.transaction()` gives deadpool's own `Transaction`.
///
/// The library commits when the handler succeeds, together with the idempotency record, and rolls
/// back otherwise.
pub type Tx = mcp_axum_sql::Tx<PooledTransaction>;

named_store! {
    /// A store in your app's PostgreSQL database, which instances share. Its clones are the same
    /// store.
    PgStore, Postgres
}

impl PgStore {
    /// Creates or migrates the store's tables, and starts sweeping expired records.
    pub async fn new(pool: deadpool_postgres::Pool) -> Result<Self, OpenError> {
        SqlStore::new(pool::Deadpool(pool)).await.map(Self)
    }
}
