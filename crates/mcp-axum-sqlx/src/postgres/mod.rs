mod bus;
mod dialect;
mod isolation;
mod journal;
mod pooler;

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use mcp_axum::store::journal::Journal;
use mcp_axum::store::{Bus, Capacity, Record, Store, StoreFuture, Transaction, Write};
use sqlx::postgres::PgConnectOptions;
use sqlx::{PgPool, Postgres};

use self::bus::PgBus;
pub use self::isolation::Isolation;
use crate::OpenError;
use crate::deadline::Deadline;
use crate::journal::SqlJournal;
use crate::store::{OPEN_TIMEOUT, SqlStore};

/// A [`Store`] in your app's PostgreSQL database, which instances share. Its clones are the same
/// store.
///
/// Transactions use at most half of the pool. The bus is `LISTEN`/`NOTIFY`, and listens on a
/// connection of its own. Behind a pooler in transaction mode, that needs
/// [`listen_on`](Self::listen_on).
///
/// ```no_run
/// # async fn open() -> Result<(), Box<dyn std::error::Error>> {
/// let pool = sqlx::PgPool::connect("postgres://localhost/app").await?;
/// let store = mcp_axum_sqlx::PgStore::new(pool.clone()).await?;
/// # Ok(()) }
/// ```
#[derive(Clone)]
pub struct PgStore {
    store: SqlStore<Postgres>,
    channel: String,
    listen_on: Option<Arc<PgConnectOptions>>,
}

impl PgStore {
    /// Creates or migrates the store's tables, and starts sweeping expired records.
    pub async fn new(pool: PgPool) -> Result<Self, OpenError> {
        let deadline = Deadline::after(OPEN_TIMEOUT);
        let keeps_sessions = pooler::keeps_sessions(&pool).await;
        let store = SqlStore::open(pool, keeps_sessions, deadline).await?;
        let channel = deadline
            .bound("the bus's channel", bus::channel(&store.pool))
            .await?;
        Ok(Self {
            store,
            channel,
            listen_on: None,
        })
    }

    /// Has the bus listen on a connection with these options, and not the pool's.
    ///
    /// A pooler in transaction mode, such as pgbouncer, passes on no notifications. Give the
    /// server's own address here, with the same database.
    #[must_use]
    pub fn listen_on(mut self, options: PgConnectOptions) -> Self {
        self.listen_on = Some(Arc::new(options));
        self
    }

    /// Limits each operation, with its wait for other transactions and for a connection. The
    /// default is 10 s.
    #[must_use]
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.store.timeout = timeout;
        self
    }
}

impl Store for PgStore {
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

    fn is_shared(&self) -> bool {
        true
    }

    fn bus(&self) -> Option<Arc<dyn Bus>> {
        Some(Arc::new(PgBus {
            store: self.store.clone(),
            channel: self.channel.clone(),
            listen_on: self.listen_on.clone(),
            has_logged_failure: Default::default(),
        }))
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

impl fmt::Debug for PgStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PgStore")
            .field("timeout", &self.store.timeout)
            .finish_non_exhaustive()
    }
}
