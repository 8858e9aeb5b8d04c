//! What differs between the databases.

use futures_util::future::BoxFuture;
use sqlx::Database;
use sqlx::error::ErrorKind;

use crate::connection::Connection;

pub(crate) type SqlFuture<'a, T> = BoxFuture<'a, sqlx::Result<T>>;

pub(crate) trait Dialect: Database {
    /// Whether one open transaction holds up every other write.
    const ONE_WRITER: bool;

    /// Whether a network lies between the store and the database.
    const IS_REMOTE: bool;

    /// The scripts that take the tables from each version to the next. A released one never
    /// changes.
    const MIGRATIONS: &[&str];

    /// Whether `mcp_axum_schema` exists, as a count.
    const HAS_TABLES: &str;

    /// Starts a durable transaction that migrates, while no other instance does.
    const BEGIN_MIGRATION: &str;

    /// Starts a durable transaction for one write of the store's own.
    const BEGIN_WRITE: &str;

    /// Starts a durable transaction for a handler, and leaves a mark that ends with it.
    const BEGIN_CALL: &str;

    /// The database's clock, in milliseconds since 1970.
    const NOW: &str;

    /// Makes a `SELECT` lock its rows and pass over those that others have locked.
    const SKIP_LOCKED: &str;

    /// Whether a transaction could not start only because another is open.
    fn is_busy(_: &sqlx::Error) -> bool {
        false
    }

    /// Whether a transaction failed only because of another one.
    fn is_conflict(_: &sqlx::Error) -> bool {
        false
    }

    /// Whether a commit failed on a rule that is checked last, such as a deferred constraint.
    fn is_constraint_violation(error: &sqlx::Error) -> bool {
        let kind = error.as_database_error().map(|error| error.kind());
        kind.is_some_and(|kind| kind != ErrorKind::Other)
    }

    /// Whether the transaction of [`Self::BEGIN_CALL`] is still open and can commit. An error
    /// means that it cannot.
    fn is_intact(connection: &mut Connection<Self>) -> SqlFuture<'_, bool>;

    /// Reserves a key until the transaction ends, unless another transaction has it.
    fn try_lock<'a>(connection: &'a mut Connection<Self>, key: &'a str) -> SqlFuture<'a, bool>;
}
