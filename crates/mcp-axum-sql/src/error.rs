use axum::BoxError;
use mcp_axum::store::StoreError;

/// A driver's error.
#[derive(Debug, thiserror::Error)]
#[error("{cause}{}", advice(.code.as_deref()))]
pub struct SqlError {
    cause: BoxError,
    pub(crate) code: Option<String>,
}

impl SqlError {
    /// An error of the pool, the connection or the driver itself.
    pub fn new(cause: impl Into<BoxError>) -> Self {
        Self::with_code(cause, None)
    }

    /// An error that the database may have sent. `code` is PostgreSQL's SQLSTATE, or SQLite's
    /// result code in decimal.
    pub fn with_code(cause: impl Into<BoxError>, code: Option<String>) -> Self {
        let cause = cause.into();
        Self { cause, code }
    }
}

/// What to do about an error whose own text does not say.
fn advice(code: Option<&str>) -> &'static str {
    match code {
        // A prepared statement that is missing, or whose name is taken.
        Some("26000" | "42P05") => {
            "; behind a pooler in transaction mode, set the pool up as the manual's page on drivers says for pgbouncer"
        }
        _ => "",
    }
}

/// What to do about tables that are missing and cannot be made.
pub(crate) const RUN_MIGRATIONS: &str = "are missing or out of date, and this role cannot change that; \
    run the SQL of the store's `migrations()` as a role that can";

/// Why a store could not be opened.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum OpenError {
    /// The pool allows only one connection.
    #[error(
        "the store reads while a transaction is open, so its pool needs `max_connections` of 2 or more"
    )]
    PoolTooSmall,

    /// The SQLite database cannot use a write-ahead log, as when it is in memory.
    #[error(
        "the SQLite database stays in journal mode `{mode}`, and the store needs WAL: use a file, \
         as in `sqlite://app.db?mode=rwc`, or `mcp_axum::store::MemoryStore` for tests"
    )]
    #[non_exhaustive]
    NoWriteAheadLog {
        /// The database's journal mode.
        mode: String,
    },

    /// A later release has migrated the tables. They are left untouched.
    #[error(
        "the store's tables have version {found}, and this release knows up to {known}: upgrade mcp-axum"
    )]
    #[non_exhaustive]
    NewerTables {
        /// The version in the database.
        found: i64,
        /// The last version that this release can use.
        known: i64,
    },

    /// The pool is for a database that this store does not run on.
    #[error(
        "the store runs on PostgreSQL and SQLite, each behind its own feature, and the pool is for {0}"
    )]
    OtherDatabase(String),

    /// The tables have to be made or migrated, and the pool's role may not do that.
    #[error("the store's tables {RUN_MIGRATIONS} ({0})")]
    MissingTables(StoreError),

    /// The database failed or did not answer.
    #[error("cannot open the store: {0}")]
    Database(StoreError),
}

impl From<StoreError> for OpenError {
    fn from(error: StoreError) -> Self {
        Self::Database(error)
    }
}
