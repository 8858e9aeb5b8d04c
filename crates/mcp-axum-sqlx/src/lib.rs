//! SQLite and PostgreSQL stores for `mcp-axum`, on your app's own sqlx pool.
//!
//! | Type | For |
//! |---|---|
//! | `SqliteStore` | One instance |
//! | `PgStore` | Any number of instances |
//! | `Tx` | A handler's writes, committed together with its idempotency record |
//!
//! | Your app has | Features, with no default ones | The types are in |
//! |---|---|---|
//! | sqlx 0.9 | `postgres` or `sqlite` | The crate's root |
//! | sqlx 0.8 | `postgres-0-8` or `sqlite-0-8` | The module `v0_8` |
//!
//! The default is `postgres`. `SqliteStore` is there with either feature, and uses the SQLite that
//! your own sqlx brings. The runtime and TLS are features of sqlx, which you choose there.
#![warn(missing_docs)]
#![allow(
    clippy::duplicate_mod,
    reason = "`shared/` is compiled once for each version of sqlx"
)]

#[cfg(any(feature = "postgres-0-8", feature = "sqlite-0-8"))]
pub mod v0_8;
#[cfg(any(feature = "postgres", feature = "sqlite"))]
mod v0_9;

pub use mcp_axum_sql::{Isolation, Migration, OpenError};
#[cfg(any(feature = "postgres", feature = "sqlite"))]
pub use v0_9::*;
