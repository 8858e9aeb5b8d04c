//! The app's pool, with connections that are always returned or closed.
//!
//! A connection whose packets are dropped never answers, and would keep its place for ever.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use mcp_axum::host::warn_repeated;
use mcp_axum::store::StoreError;
use tokio::runtime::Handle;
use tokio::sync::{Mutex, OwnedSemaphorePermit, Semaphore};
use tokio::time::{sleep, timeout};

use crate::deadline::Deadline;
use crate::dialect::{Dialect, Failure, Sql};
use crate::driver::{Connection, Driver, Execute, SqlFuture};
use crate::error::{OpenError, SqlError};
use crate::query::{Query, Row};

/// How long a connection has to answer on its way back to the pool, before it is closed.
const RETURN_TIME: Duration = Duration::from_secs(5);
/// A longer wait may be a wait on a dead connection.
const SLOW: Duration = Duration::from_secs(1);
const BUSY_PAUSE: Duration = Duration::from_millis(10);
pub(crate) const PING: &str = "SELECT 1";

pub(crate) struct Pool {
    pub(crate) driver: Arc<dyn Driver>,
    pub(crate) sql: &'static Sql,
    /// SQLite is in the process, and one open transaction holds up every other write.
    pub(crate) is_sqlite: bool,
    /// Whether each transaction gets whichever server session is free.
    pub(crate) has_pooler: bool,
    pub(crate) most_transactions: usize,
    /// One permit for each transaction that may be open, first come, first served. An endpoint's
    /// own queue, which is fair between callers, stands in front of it.
    permits: Arc<Semaphore>,
    checking_idle: Arc<Mutex<()>>,
}

impl Pool {
    pub(crate) fn new(driver: Arc<dyn Driver>, has_pooler: bool) -> Result<Arc<Self>, OpenError> {
        let is_sqlite = driver.dialect() == Dialect::Sqlite;
        // Every open transaction can get a second connection, so none waits on another for one.
        let most_transactions = match driver.status().max_size / 2 {
            0 => return Err(OpenError::PoolTooSmall),
            _ if is_sqlite => 1,
            half => half.min(Semaphore::MAX_PERMITS),
        };
        Ok(Arc::new(Self {
            sql: driver.dialect().sql(),
            driver,
            is_sqlite,
            has_pooler,
            most_transactions,
            permits: Arc::new(Semaphore::new(most_transactions)),
            checking_idle: Arc::default(),
        }))
    }

    pub(crate) fn is_closed(&self) -> bool {
        self.driver.status().is_closed
    }

    /// A connection with no transaction.
    pub(crate) async fn acquire(self: &Arc<Self>) -> Result<Pooled, SqlError> {
        Ok(self.guard(self.watch(self.driver.acquire()).await?))
    }

    /// Runs one statement that changes nothing.
    pub(crate) async fn read(
        self: &Arc<Self>,
        deadline: Deadline,
        query: Query<'_>,
    ) -> Result<Vec<Row>, StoreError> {
        let mut connection = deadline.bound("a connection", self.acquire()).await?;
        deadline.bound("a read", connection.query(query)).await
    }

    /// Starts a transaction of the store's own with this script.
    pub(crate) async fn begin(
        self: &Arc<Self>,
        script: &str,
        deadline: Deadline,
    ) -> Result<Pooled, StoreError> {
        let beginning = self.while_busy(|| async {
            let mut connection = self.acquire().await?;
            connection.begin(script).await.map(|()| connection)
        });
        deadline.bound("a transaction to start", beginning).await
    }

    /// In a transaction, a write that is given up on while it waits never lands later.
    pub(crate) async fn begin_write(
        self: &Arc<Self>,
        deadline: Deadline,
    ) -> Result<Pooled, StoreError> {
        // Writers that waited inside SQLite would each hold a connection.
        let permit = match self.is_sqlite {
            true => Some(self.permit(deadline).await?),
            false => None,
        };
        let mut connection = self.begin(self.sql.begin_write, deadline).await?;
        connection.permit = permit;
        Ok(connection)
    }

    /// Starts a handler's transaction.
    pub(crate) async fn begin_call(
        self: &Arc<Self>,
        script: &'static str,
        deadline: Deadline,
    ) -> Result<Pooled, StoreError> {
        let permit = self.permit(deadline).await?;
        let beginning = self.while_busy(|| self.watch(self.driver.begin(script)));
        let mut connection = self.guard(deadline.bound("a transaction to start", beginning).await?);
        (connection.in_transaction, connection.permit) = (true, Some(permit));
        Ok(connection)
    }

    /// Tries again while another process has SQLite's lock, whatever the pool's busy timeout.
    pub(crate) async fn while_busy<T, F>(&self, attempt: impl Fn() -> F) -> Result<T, SqlError>
    where
        F: Future<Output = Result<T, SqlError>>,
    {
        loop {
            match attempt().await {
                Err(error) if self.sql.failure(&error) == Some(Failure::Busy) => {}
                ended => return ended,
            }
            sleep(BUSY_PAUSE).await;
        }
    }

    async fn permit(&self, deadline: Deadline) -> Result<OwnedSemaphorePermit, StoreError> {
        let turn = self.permits.clone().acquire_owned();
        deadline.bound("other transactions to end", turn).await
    }

    pub(crate) fn guard(self: &Arc<Self>, connection: Box<dyn Connection>) -> Pooled {
        Pooled {
            connection: Some(connection),
            pool: self.clone(),
            permit: None,
            in_transaction: false,
            in_doubt: false,
        }
    }

    /// Waits for `step`, and has the idle connections checked if it is slow.
    async fn watch<T>(&self, step: impl Future<Output = T>) -> T {
        let mut step = pin!(step);
        if let Ok(ended) = timeout(SLOW, &mut step).await {
            return ended;
        }
        self.check_idle();
        step.await
    }

    /// Pings all idle connections at once. Connections die together, and otherwise each dead one
    /// would cost some call its whole time limit.
    fn check_idle(&self) {
        let alone = self.checking_idle.clone().try_lock_owned();
        let (false, Ok(alone)) = (self.is_sqlite, alone) else {
            return;
        };
        let driver = self.driver.clone();
        tokio::spawn(async move {
            let ping = || async {
                let mut connection = driver.acquire().await?;
                connection.execute(PING).await?;
                connection.release().await
            };
            join_all((0..driver.status().idle).map(|_| timeout(RETURN_TIME, ping()))).await;
            drop(alone);
        });
    }
}

/// A connection of the pool. Dropping it rolls back its transaction.
pub(crate) struct Pooled {
    /// Present until the drop.
    connection: Option<Box<dyn Connection>>,
    pub(crate) pool: Arc<Pool>,
    permit: Option<OwnedSemaphorePermit>,
    in_transaction: bool,
    /// Whether a statement was dropped before its answer came.
    in_doubt: bool,
}

impl Pooled {
    pub(crate) fn connection(&self) -> &dyn Connection {
        self.connection
            .as_deref()
            .expect("it is taken only by the drop")
    }

    pub(crate) fn connection_mut(&mut self) -> &mut dyn Connection {
        self.connection
            .as_deref_mut()
            .expect("it is taken only by the drop")
    }

    async fn run<'a, T>(
        &'a mut self,
        start: impl FnOnce(&'a mut dyn Connection) -> SqlFuture<'a, T>,
    ) -> Result<T, SqlError> {
        let connection = self
            .connection
            .as_deref_mut()
            .expect("it is taken only by the drop");
        self.in_doubt = true;
        let ended = self.pool.watch(start(connection)).await;
        self.in_doubt = false;
        ended
    }

    pub(crate) async fn begin(&mut self, script: &str) -> Result<(), SqlError> {
        // Set first, since this future can be dropped after the statement has left.
        self.in_transaction = true;
        let begun = self.execute(script).await;
        // On SQLite the `BEGIN` is last, so a script that failed has left nothing open.
        self.in_transaction = begun.is_ok() || !self.pool.is_sqlite;
        begun
    }

    /// Commits the transaction, if there is one.
    pub(crate) async fn commit(&mut self) -> Result<(), SqlError> {
        if self.in_transaction {
            self.run(|connection| connection.commit()).await?;
            (self.in_transaction, self.permit) = (false, None);
        }
        Ok(())
    }
}

impl Execute for Pooled {
    fn execute<'a>(&'a mut self, script: &'a str) -> SqlFuture<'a, ()> {
        Box::pin(self.run(|connection| connection.execute(script)))
    }

    /// If the statement changes anything, commit afterwards.
    fn query<'a>(&'a mut self, mut query: Query<'a>) -> SqlFuture<'a, Vec<Row>> {
        Box::pin(async move {
            query.keep &= !self.pool.has_pooler;
            // A statement is prepared and run in two steps, which must reach one session.
            if self.pool.has_pooler && !self.in_transaction {
                self.begin("BEGIN").await?;
            }
            self.run(|connection| connection.query(query)).await
        })
    }
}

impl Drop for Pooled {
    fn drop(&mut self) {
        let (Some(mut connection), Ok(runtime)) = (self.connection.take(), Handle::try_current())
        else {
            return;
        };
        let (pool, permit) = (self.pool.clone(), self.permit.take());
        let (in_transaction, in_doubt) = (self.in_transaction, self.in_doubt);
        let returning = async move {
            if in_transaction {
                connection.roll_back().await?;
            } else if in_doubt {
                connection.execute(PING).await?;
            }
            drop(permit);
            connection.release().await
        };
        runtime.spawn(async move {
            match timeout(RETURN_TIME, returning).await {
                Ok(Ok(())) => {}
                Ok(Err(error)) => tracing::debug!(%error, "closed a database connection"),
                Err(elapsed) => {
                    warn_repeated("closed a database connection that did not answer", &elapsed);
                    pool.check_idle();
                }
            }
        });
    }
}
