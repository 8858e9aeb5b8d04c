//! The SQL store of [`mcp_axum`], over any database driver.
//!
//! An app uses the crate of its driver, which builds on this one: `mcp-axum-sqlx`,
//! `mcp-axum-sea-orm`, `mcp-axum-diesel` or `mcp-axum-tokio-postgres`. This crate has all the SQL,
//! the time limits, the bus and the log of events, so the tables are the same on each.
//!
//! For another driver, implement [`driver::Driver`] and give it to [`SqlStore::new`]. The module
//! `contract`, behind the feature of that name, proves it.
#![warn(missing_docs)]

mod bus;
#[cfg(feature = "contract")]
pub mod contract;
mod deadline;
mod dialect;
pub mod driver;
mod error;
mod journal;
mod migrations;
mod named;
mod pool;
mod pooler;
mod query;
mod records;
mod store;
mod transaction;
mod tx;
mod watchdog;

pub use dialect::Dialect;
pub use error::OpenError;
#[doc(hidden)]
pub use mcp_axum::store as __store;
pub use migrations::Migration;
pub use store::SqlStore;
pub use tx::{Isolation, Tx};
