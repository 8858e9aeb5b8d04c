mod journal;

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use mcp_axum::store::journal::Journal;
use mcp_axum::store::{Bus, Capacity, MemoryBus, Record, Store, StoreFuture, Transaction, Write};
use sqlx::{Executor, Sqlite, SqlitePool};

use crate::OpenError;
use crate::connection::Connection;
use crate::deadline::Deadline;
use crate::dialect::{Dialect, SqlFuture};
use crate::journal::SqlJournal;
use crate::store::{BUSY_PAUSE, OPEN_TIMEOUT, SqlStore};

/// A [`Store`] in your app's SQLite file. Its clones are the same store.
///
/// SQLite has one writer, so transactions take turns. The bus stays within this process.
///
/// ```no_run
/// # async fn open() -> Result<(), Box<dyn std::error::Error>> {
/// let pool = sqlx::SqlitePool::connect("sqlite://app.db?mode=rwc").await?;
/// let store = mcp_axum_sqlx::SqliteStore::new(pool.clone()).await?;
/// # Ok(()) }
/// ```
#[derive(Clone)]
pub struct SqliteStore {
    store: SqlStore<Sqlite>,
    bus: MemoryBus,
}

impl SqliteStore {
    /// Creates or migrates the store's tables, and starts sweeping expired records.
    ///
    /// This puts the database in WAL mode, so that reads go on while a transaction is open. Each
    /// connection that the store writes on is set to `synchronous = FULL`.
    pub async fn new(pool: SqlitePool) -> Result<Self, OpenError> {
        let deadline = Deadline::after(OPEN_TIMEOUT);
        let mode = deadline
            .bound("the switch to WAL mode", switch_to_wal(&pool))
            .await?;
        if mode != "wal" {
            return Err(OpenError::NoWriteAheadLog { mode });
        }
        Ok(Self {
            store: SqlStore::open(pool, true, deadline).await?,
            bus: MemoryBus::new(),
        })
    }

    /// Limits each operation, with its wait for other transactions and for a connection. The
    /// default is 10 s.
    #[must_use]
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.store.timeout = timeout;
        self
    }
}

/// Gives the mode that the database ends up in.
async fn switch_to_wal(pool: &SqlitePool) -> sqlx::Result<String> {
    loop {
        // When two processes switch at once, one fails without regard to its busy timeout.
        match sqlx::query_scalar("PRAGMA journal_mode = WAL")
            .fetch_all(pool)
            .await
        {
            Err(error) if Sqlite::is_busy(&error) => tokio::time::sleep(BUSY_PAUSE).await,
            other => return other?.pop().ok_or(sqlx::Error::RowNotFound),
        }
    }
}

impl Store for SqliteStore {
    fn get<'a>(&'a self, key: &'a str) -> StoreFuture<'a, Option<Record>> {
        Box::pin(self.store.get(key))
    }

    fn write<'a>(&'a self, write: &'a Write) -> StoreFuture<'a, bool> {
        Box::pin(self.store.write(write))
    }

    fn count<'a>(&'a self, prefix: &'a str) -> StoreFuture<'a, u64> {
        Box::pin(self.store.count(prefix))
    }

    fn keys<'a>(
        &'a self,
        prefix: &'a str,
        after: &'a str,
        limit: usize,
    ) -> StoreFuture<'a, Vec<String>> {
        Box::pin(self.store.keys(prefix, after, limit))
    }

    fn bus(&self) -> Option<Arc<dyn Bus>> {
        Some(Arc::new(self.bus.clone()))
    }

    fn begin(&self) -> StoreFuture<'_, Option<Box<dyn Transaction>>> {
        Box::pin(self.store.begin())
    }

    fn journal(&self) -> Option<Arc<dyn Journal>> {
        Some(Arc::new(SqlJournal::new(self.store.clone())))
    }

    fn capacity(&self) -> Capacity {
        self.store.capacity()
    }
}

impl fmt::Debug for SqliteStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SqliteStore")
            .field("timeout", &self.store.timeout)
            .finish_non_exhaustive()
    }
}

impl Dialect for Sqlite {
    const ONE_WRITER: bool = true;

    const IS_REMOTE: bool = false;

    const MIGRATIONS: &[&str] = &["
        CREATE TABLE mcp_axum_schema (version INTEGER PRIMARY KEY) STRICT;
        INSERT INTO mcp_axum_schema VALUES (0);
        CREATE TABLE mcp_axum_records (
            key TEXT PRIMARY KEY,
            version INTEGER NOT NULL,
            expires_at_ms INTEGER NOT NULL,
            value BLOB NOT NULL
        ) STRICT;
        CREATE INDEX mcp_axum_records_expiry ON mcp_axum_records (expires_at_ms);
    "];

    const HAS_TABLES: &str = "SELECT count(*) FROM sqlite_schema WHERE name = 'mcp_axum_schema'";

    const BEGIN_MIGRATION: &str = Self::BEGIN_WRITE;

    // A deferred transaction that reads first can be refused the write lock, with no wait.
    const BEGIN_WRITE: &str = "PRAGMA synchronous = FULL; BEGIN IMMEDIATE";

    const BEGIN_CALL: &str = "PRAGMA synchronous = FULL; BEGIN IMMEDIATE; SAVEPOINT mcp_axum_call";

    const NOW: &str = "CAST(unixepoch('subsec') * 1000 AS INTEGER)";

    const SKIP_LOCKED: &str = "";

    fn is_busy(error: &sqlx::Error) -> bool {
        const SQLITE_BUSY: i32 = 5;
        let extended_code = error
            .as_database_error()
            .and_then(|error| error.code()?.parse::<i32>().ok());
        extended_code.is_some_and(|code| code & 0xff == SQLITE_BUSY)
    }

    fn is_intact(connection: &mut Connection<Self>) -> SqlFuture<'_, bool> {
        Box::pin(async move {
            connection
                .execute("RELEASE mcp_axum_call; SAVEPOINT mcp_axum_call")
                .await?;
            Ok(true)
        })
    }

    fn try_lock<'a>(_: &'a mut Connection<Self>, _: &'a str) -> SqlFuture<'a, bool> {
        // The transaction holds the lock on the whole database.
        Box::pin(async { Ok(true) })
    }
}
