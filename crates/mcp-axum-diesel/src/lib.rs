//! A PostgreSQL store for `mcp-axum`, on your app's own diesel-async pool.
//!
//! Turn on the feature of your pool: `deadpool` or `bb8`. None is on by default.
#![cfg(any(feature = "bb8", feature = "deadpool"))]
#![warn(missing_docs)]

#[cfg(feature = "bb8")]
mod bb8;
mod connection;
pub mod pgbouncer;
mod pool;
mod statement;

pub use connection::DieselConnection;
pub use mcp_axum_sql::{Isolation, Migration, OpenError};
use mcp_axum_sql::{SqlStore, named_store};
pub use pool::DieselPool;

/// Extracts the request's transaction. It dereferences to an `AsyncPgConnection`, so a query runs
/// on `&mut *tx`, and `tx.transaction(…)` makes a savepoint.
///
/// The library commits when the handler succeeds, together with the idempotency record, and rolls
/// back otherwise.
pub type Tx = mcp_axum_sql::Tx<DieselConnection>;

named_store! {
    /// A store in your app's PostgreSQL database, which instances share. Its clones are the same
    /// store.
    PgStore, Postgres
}

impl PgStore {
    /// Takes a deadpool or bb8 pool of `AsyncPgConnection`. It creates or migrates the store's
    /// tables, and starts sweeping expired records.
    pub async fn new(pool: impl Into<DieselPool>) -> Result<Self, OpenError> {
        SqlStore::new(pool.into()).await.map(Self)
    }

    /// Has the bus listen on a connection like those of this pool, which must reach the same
    /// database with no pooler. Behind a pooler the bus otherwise polls.
    #[must_use]
    pub fn listen_on(self, direct: impl Into<DieselPool>) -> Self {
        Self(self.0.listen_on(direct.into()))
    }
}
