//! What differs between the databases.

pub(crate) mod postgres;
mod sqlite;

use crate::error::SqlError;

/// A database that the store runs on.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Dialect {
    /// PostgreSQL 13 or later.
    Postgres,
    /// SQLite 3.42 or later.
    Sqlite,
}

impl Dialect {
    pub(crate) fn sql(self) -> &'static Sql {
        match self {
            Self::Postgres => &postgres::SQL,
            Self::Sqlite => &sqlite::SQL,
        }
    }
}

pub(crate) struct Sql {
    /// The scripts that take the tables from each version to the next. A released one never
    /// changes.
    pub(crate) migrations: &'static [&'static str],
    /// Whether the table `$1` exists, as a count.
    pub(crate) has_table: &'static str,
    /// Starts a durable transaction that migrates, while no other instance does.
    pub(crate) begin_migration: &'static str,
    /// Starts a durable transaction for one write of the store's own.
    pub(crate) begin_write: &'static str,
    /// Starts a transaction for a handler, and leaves a mark that ends with it.
    pub(crate) begin_call: &'static str,
    /// Fails unless the transaction of `begin_call` is still open and can commit, and makes that
    /// commit durable.
    pub(crate) check_call: &'static str,
    /// A condition for a write of the key `$1` in that transaction. It does all that `check_call`
    /// does, and reserves the key, or is false if another transaction has it. Where there is none,
    /// the transaction holds the lock on the whole database.
    pub(crate) reserve_key: Option<&'static str>,
    /// As `reserve_key`, for an insert that follows a plain `BEGIN`. It also does the rest of
    /// `begin_call`.
    pub(crate) begin_by_insert: Option<&'static str>,
    pub(crate) deferred: Deferred,
    /// The database's clock, in milliseconds since 1970.
    pub(crate) now: &'static str,
    /// Makes a `SELECT` lock its rows and pass over those that others have locked.
    pub(crate) skip_locked: &'static str,
    /// What an error's code means.
    pub(crate) failure: fn(&str) -> Option<Failure>,
    pub(crate) log: LogSql,
}

/// How to find, with no commit, a constraint that the commit would break.
pub(crate) enum Deferred {
    /// This script fails as the commit would.
    Check(&'static str),
    /// This counts the rows that break one, including any from before the transaction.
    Count(&'static str),
}

/// What differs between the databases' logs of events.
pub(crate) struct LogSql {
    /// Makes the tables. Once released it never changes.
    pub(crate) make: &'static str,
    /// Takes the stream, id, time and data.
    pub(crate) append: &'static str,
    /// A script that numbers the events that wait for a position, if any ever do.
    pub(crate) number: Option<&'static str>,
    /// Selects `head`, and `behind` as 0 or 1.
    pub(crate) head: &'static str,
    /// The entries of stream `$1` after `$2` and since `$3`, in order, through the stream's index.
    pub(crate) of_stream: &'static str,
    /// Runs before entries are dropped. It keeps other pruners out, and the head from going back.
    pub(crate) before_pruning: &'static str,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Failure {
    /// A transaction could not start only because another is open.
    Busy,
    /// A transaction failed only because of another one.
    Conflict,
    /// A rule that is checked last, such as a deferred constraint, is broken.
    Constraint,
    /// The role, or the connection, may not make tables.
    Forbidden,
}

impl Sql {
    pub(crate) fn failure(&self, error: &SqlError) -> Option<Failure> {
        (self.failure)(error.code.as_deref()?)
    }
}
