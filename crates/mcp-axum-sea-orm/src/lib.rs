//! PostgreSQL and SQLite stores for `mcp-axum`, on your app's own SeaORM connection.
//!
//! | Type | Feature | For |
//! |---|---|---|
//! | `PgStore` | `postgres` | Any number of instances |
//! | `SqliteStore` | `sqlite` | One instance |
//! | `Tx` | either | A handler's writes, committed together with its idempotency record |
//!
//! No feature is on by default.
#![cfg(any(feature = "postgres", feature = "sqlite"))]
#![warn(missing_docs)]

mod closing;
mod driver;
mod transaction;

pub use mcp_axum_sql::{Isolation, Migration, OpenError};
use mcp_axum_sql::{SqlStore, named_store};
use mcp_axum_sqlx::SqlxDriver;
use sea_orm::{DatabaseConnection, DatabaseConnectionType};
pub use transaction::SeaTransaction;

use crate::driver::SeaDriver;

/// Extracts the request's transaction. It dereferences to a `DatabaseTransaction`, so a query runs
/// on `&*tx`, and `tx.begin()` makes a savepoint.
///
/// The library commits when the handler succeeds, together with the idempotency record, and rolls
/// back otherwise. Do not let a savepoint outlive the handler.
pub type Tx = mcp_axum_sql::Tx<SeaTransaction>;

#[cfg(feature = "postgres")]
named_store! {
    /// A store in your app's PostgreSQL database, which instances share. Its clones are the same
    /// store.
    PgStore, Postgres
}

#[cfg(feature = "postgres")]
impl PgStore {
    /// Creates or migrates the store's tables, and starts sweeping expired records.
    pub async fn new(db: DatabaseConnection) -> Result<Self, OpenError> {
        let pool = postgres_pool(&db)?;
        SqlStore::new(SeaDriver { db, pool }).await.map(Self)
    }

    /// Has the bus listen through this connection, which must reach the same database with no
    /// pooler. Behind a pooler the bus otherwise polls.
    pub fn listen_on(self, direct: &DatabaseConnection) -> Result<Self, OpenError> {
        Ok(Self(self.0.listen_on(postgres_pool(direct)?)))
    }
}

#[cfg(feature = "postgres")]
fn postgres_pool(
    db: &DatabaseConnection,
) -> Result<SqlxDriver<sea_orm::sqlx::Postgres>, OpenError> {
    let DatabaseConnectionType::SqlxPostgresPoolConnection(_) = db.inner else {
        return Err(other_database(db));
    };
    Ok(SqlxDriver::postgres(
        db.get_postgres_connection_pool().clone(),
    ))
}

#[cfg(feature = "sqlite")]
named_store! {
    /// A store in your app's SQLite file. Its clones are the same store.
    SqliteStore, Sqlite
}

#[cfg(feature = "sqlite")]
impl SqliteStore {
    /// Creates or migrates the store's tables, puts the database in WAL mode, and starts sweeping
    /// expired records. SeaORM gives SQLite one connection by default, so set `max_connections`.
    pub async fn new(db: DatabaseConnection) -> Result<Self, OpenError> {
        let DatabaseConnectionType::SqlxSqlitePoolConnection(_) = db.inner else {
            return Err(other_database(&db));
        };
        let pool = SqlxDriver::sqlite(db.get_sqlite_connection_pool().clone())?;
        SqlStore::new(SeaDriver { db, pool }).await.map(Self)
    }
}

fn other_database(db: &DatabaseConnection) -> OpenError {
    OpenError::OtherDatabase(format!("{:?}", db.inner))
}
