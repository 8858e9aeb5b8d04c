//! The SQL store of [`mcp_axum`], over any database driver.
//!
//! An app uses the crate of its driver, which builds on this one: `mcp-axum-sqlx`,
//! `mcp-axum-sea-orm`, `mcp-axum-diesel` or `mcp-axum-tokio-postgres`. This crate has all the SQL,
//! the time limits, the bus and the log of events, so the tables are the same on each.
//!
//! For another driver, implement [`driver::Driver`] and give it to [`SqlStore::new`]. The module
//! `contract`, behind the feature of that name, proves it.
//!
//! # Connections
//!
//! | Use | Connections |
//! |---|---|
//! | A call that takes `Tx` | One, from before the handler until the commit |
//! | Any other read or write of the store | One, briefly |
//! | The PostgreSQL listener | One more, outside the pool, from the first subscription or task |
//! | The PostgreSQL watchdog | One more, outside the pool, until 30 s after the last transaction. While its pings go unanswered it tries others, about five at most |
//!
//! A free place for a transaction goes to the principal who has the fewest. Of four or more places,
//! an eighth, and at least one, is kept for principals who have none. Background work, such as
//! webhooks and running tasks, queues for about a quarter of the pool.
//!
//! # Outages
//!
//! The store closes a connection that does not answer within 5 s of its use, and then checks all idle
//! ones. If the server is silent for 10 s, calls whose transactions were open end with a 503. A reply
//! that is silent for 5 s becomes a stream with status 200, so to keep the 503, have the pool give up
//! on a connection sooner than that.
//!
//! A result that finds no room for 15 s ends as soon as the store takes a write: with the result if it
//! is under 64 KiB and now fits, or else as `unknown` or `failed`.
//!
//! When a process dies in the middle of a statement, PostgreSQL notices when that ends. For a machine
//! that vanishes, the store sets TCP timeouts that add up to 30 s.
//!
//! Between two processes on one SQLite file there is no bus, so an answer or a cancellation takes up
//! to 10 s to reach the other's task.
#![warn(missing_docs)]

mod batch;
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
