//! The store on either database: connections, the limit on open transactions, and timeouts.

use std::sync::Arc;
use std::time::Duration;

use mcp_axum::store::{Capacity, Record, StoreError, Transaction, Write};
use sqlx::{Database, Pool};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio_util::task::AbortOnDropHandle;

use crate::OpenError;
use crate::connection::Connection;
use crate::deadline::Deadline;
use crate::records::{RecordStatements, SWEEP_BATCH};
use crate::transaction::SqlTransaction;
use crate::watchdog::Watchdog;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);
pub(crate) const OPEN_TIMEOUT: Duration = Duration::from_secs(30);
const SWEEP_INTERVAL: Duration = Duration::from_secs(60);
pub(crate) const BUSY_PAUSE: Duration = Duration::from_millis(10);

#[derive(Debug)]
pub(crate) struct SqlStore<DB: Database> {
    pub(crate) pool: Pool<DB>,
    pub(crate) timeout: Duration,
    /// Unset behind a pooler that gives each transaction whichever server session is free.
    pub(crate) keeps_sessions: bool,
    /// One permit for each transaction that may be open, first come, first served. An endpoint's
    /// own queue, which is fair between callers, stands in front of it.
    permits: Arc<Semaphore>,
    most_transactions: usize,
    watchdog: Arc<Watchdog>,
    /// Absent from the sweeper's own copy, so that it ends with the last of the others.
    sweeper: Option<Arc<AbortOnDropHandle<()>>>,
}

impl<DB: Database> Clone for SqlStore<DB> {
    fn clone(&self) -> Self {
        Self {
            pool: self.pool.clone(),
            timeout: self.timeout,
            keeps_sessions: self.keeps_sessions,
            permits: self.permits.clone(),
            most_transactions: self.most_transactions,
            watchdog: self.watchdog.clone(),
            sweeper: self.sweeper.clone(),
        }
    }
}

impl<DB: RecordStatements> SqlStore<DB> {
    pub(crate) async fn open(
        pool: Pool<DB>,
        keeps_sessions: bool,
        deadline: Deadline,
    ) -> Result<Self, OpenError> {
        // Every open transaction can get a second connection, so none waits on another for one.
        let half = pool.options().get_max_connections() as usize / 2;
        if half == 0 {
            return Err(OpenError::PoolTooSmall);
        }
        let permits = if DB::ONE_WRITER {
            1
        } else {
            half.min(Semaphore::MAX_PERMITS)
        };
        let mut store = Self {
            pool,
            timeout: DEFAULT_TIMEOUT,
            keeps_sessions,
            permits: Arc::new(Semaphore::new(permits)),
            most_transactions: permits,
            watchdog: Arc::default(),
            sweeper: None,
        };

        let mut transaction = store.start(DB::BEGIN_MIGRATION, deadline).await?;
        let found = deadline
            .bound("the migrations", DB::migrate(&mut transaction))
            .await?;
        deadline.bound("the commit", transaction.commit()).await?;
        let known = DB::MIGRATIONS.len() as i64;
        if found > known {
            return Err(OpenError::NewerTables { found, known });
        }

        let sweeper = tokio::spawn(store.clone().keep_sweeping());
        store.sweeper = Some(Arc::new(AbortOnDropHandle::new(sweeper)));
        Ok(store)
    }

    pub(crate) async fn get(&self, key: &str) -> Result<Option<Record>, StoreError> {
        let (mut connection, deadline) = self.connect().await?;
        deadline
            .bound("a read", DB::get(&mut connection, key))
            .await
    }

    pub(crate) async fn count(&self, prefix: &str) -> Result<u64, StoreError> {
        let (mut connection, deadline) = self.connect().await?;
        deadline
            .bound("a count", DB::count(&mut connection, prefix))
            .await
    }

    pub(crate) async fn keys(
        &self,
        prefix: &str,
        after: &str,
        limit: usize,
    ) -> Result<Vec<String>, StoreError> {
        let (mut connection, deadline) = self.connect().await?;
        deadline
            .bound(
                "a list of keys",
                DB::keys(&mut connection, prefix, after, limit),
            )
            .await
    }

    /// In a transaction, so that a write which is given up on while it waits never lands later.
    pub(crate) async fn write(&self, write: &Write) -> Result<bool, StoreError> {
        let deadline = Deadline::after(self.timeout);
        let (_permit, mut transaction) = self.start_write(deadline).await?;
        let applied = deadline
            .bound("a write", DB::write(&mut transaction, write))
            .await?;
        deadline.bound("the commit", transaction.commit()).await?;
        Ok(applied)
    }

    pub(crate) async fn begin(&self) -> Result<Option<Box<dyn Transaction>>, StoreError> {
        let deadline = Deadline::after(self.timeout);
        let permit = self.permit(deadline).await?;
        let transaction = self.start(DB::BEGIN_CALL, deadline).await?;
        let lost = DB::IS_REMOTE.then(|| self.watchdog.watch(&self.pool, self.timeout));
        Ok(Some(Box::new(SqlTransaction::new(
            transaction,
            permit,
            self.timeout,
            lost,
        ))))
    }

    pub(crate) fn capacity(&self) -> Capacity {
        Capacity::default().transactions(self.most_transactions, self.timeout)
    }

    /// A connection for one statement, and the deadline of both. If the statement changes
    /// anything, commit afterwards.
    pub(crate) async fn connect(&self) -> Result<(Connection<DB>, Deadline), StoreError> {
        let deadline = Deadline::after(self.timeout);
        let connection = if self.keeps_sessions {
            self.acquire(deadline).await?
        } else {
            // A statement is prepared and run in two steps, which must reach one session.
            self.start("BEGIN", deadline).await?
        };
        Ok((connection, deadline))
    }

    /// A connection with no transaction.
    pub(crate) async fn acquire(&self, deadline: Deadline) -> Result<Connection<DB>, StoreError> {
        let acquiring = Connection::acquire(&self.pool, self.keeps_sessions);
        deadline.bound("a connection", acquiring).await
    }

    async fn permit(&self, deadline: Deadline) -> Result<OwnedSemaphorePermit, StoreError> {
        deadline
            .bound(
                "other transactions to end",
                self.permits.clone().acquire_owned(),
            )
            .await
    }

    /// It is rolled back if this future, or the connection, is dropped.
    pub(crate) async fn start(
        &self,
        begin: &'static str,
        deadline: Deadline,
    ) -> Result<Connection<DB>, StoreError> {
        let attempts = async {
            loop {
                let attempt = async {
                    let mut connection =
                        Connection::acquire(&self.pool, self.keeps_sessions).await?;
                    connection.begin(begin).await.map(|()| connection)
                };
                match attempt.await {
                    Err(error) if DB::is_busy(&error) => {}
                    other => return other,
                }
                tokio::time::sleep(BUSY_PAUSE).await;
            }
        };
        deadline.bound("a transaction to start", attempts).await
    }

    pub(crate) async fn start_write(
        &self,
        deadline: Deadline,
    ) -> Result<(Option<OwnedSemaphorePermit>, Connection<DB>), StoreError> {
        // Writers that waited inside the database would each hold a connection.
        let permit = if DB::ONE_WRITER {
            Some(self.permit(deadline).await?)
        } else {
            None
        };
        Ok((permit, self.start(DB::BEGIN_WRITE, deadline).await?))
    }

    async fn keep_sweeping(self) {
        while !self.pool.is_closed() {
            match self.sweep_batch().await {
                Ok(SWEEP_BATCH) => continue,
                Err(error) if !self.pool.is_closed() => {
                    tracing::warn!(%error, "cannot sweep expired records")
                }
                _ => {}
            }
            tokio::time::sleep(SWEEP_INTERVAL).await;
        }
    }

    async fn sweep_batch(&self) -> Result<usize, StoreError> {
        let deadline = Deadline::after(self.timeout);
        let (_permit, mut transaction) = self.start_write(deadline).await?;
        let swept = deadline
            .bound("a sweep", DB::sweep(&mut transaction))
            .await?;
        deadline.bound("the commit", transaction.commit()).await?;
        Ok(swept)
    }
}
