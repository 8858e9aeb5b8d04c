//! SQLite and PostgreSQL stores for [`mcp_axum`], on your app's own [`sqlx`] pool.
//!
//! | Type | Feature | For |
//! |---|---|---|
//! | `SqliteStore` | `sqlite` | One instance |
//! | `PgStore` | `postgres` | Any number of instances |
//! | `Tx` | either | A handler's writes, committed together with its idempotency record |
//!
//! Both features are on by default. TLS is a feature of `sqlx`, which you choose there.
#![cfg(any(feature = "sqlite", feature = "postgres"))]

mod connection;
mod deadline;
mod dialect;
mod error;
mod journal;
#[cfg(feature = "postgres")]
mod postgres;
mod records;
#[cfg(feature = "sqlite")]
mod sqlite;
mod store;
mod transaction;
mod tx;
mod watchdog;

pub use error::OpenError;
#[cfg(feature = "postgres")]
pub use postgres::{Isolation, PgStore};
#[cfg(feature = "sqlite")]
pub use sqlite::SqliteStore;
pub use tx::Tx;
