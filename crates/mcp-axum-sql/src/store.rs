//! The store on any driver.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use mcp_axum::store::journal::Journal;
use mcp_axum::store::{
    Bus, Capacity, Endpoints, MemoryBus, Record, Store, StoreError, StoreFuture, Transaction, Write,
};
use tokio_util::task::AbortOnDropHandle;

use crate::bus::{self, Channel, PgBus};
use crate::deadline::Deadline;
use crate::dialect::Dialect;
use crate::driver::{BEGIN, Driver};
use crate::error::OpenError;
use crate::journal::SqlJournal;
use crate::pool::{Pool, Pooled};
use crate::records::{Records, SWEEP_BATCH, Within};
use crate::transaction::SqlTransaction;
use crate::watchdog::Watchdog;
use crate::{batch, migrations, pooler};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);
const OPEN_TIMEOUT: Duration = Duration::from_secs(30);
const SWEEP_INTERVAL: Duration = Duration::from_secs(60);
/// A pooler's sessions are shared by all instances, and pgbouncer has 20 by default. So one caller
/// leaves some free on up to six instances.
const PER_CALLER_BEHIND_POOLER: usize = 3;

/// A [`Store`] in an app's PostgreSQL or SQLite database. Its clones are the same store.
///
/// The crate of each driver wraps it as a `PgStore` or a `SqliteStore`.
#[derive(Clone)]
pub struct SqlStore {
    pub(crate) pool: Arc<Pool>,
    pub(crate) timeout: Duration,
    per_caller: Option<usize>,
    listen_on: Option<Arc<dyn Driver>>,
    shared: Arc<Shared>,
}

struct Shared {
    records: Arc<Records>,
    reach: Reach,
    endpoints: Endpoints,
    _sweeper: AbortOnDropHandle<()>,
}

enum Reach {
    Process(MemoryBus),
    Server(Arc<Channel>, Arc<Watchdog>),
}

impl SqlStore {
    /// Creates or migrates the store's tables, and starts sweeping expired records.
    ///
    /// On SQLite this puts the database in WAL mode, and each connection that the store writes on
    /// is set to `synchronous = FULL`.
    pub async fn new(driver: impl Driver) -> Result<Self, OpenError> {
        Self::open(Arc::new(driver)).await
    }

    async fn open(driver: Arc<dyn Driver>) -> Result<Self, OpenError> {
        let deadline = Deadline::after(OPEN_TIMEOUT);
        let has_pooler =
            driver.dialect() == Dialect::Postgres && pooler::is_present(&*driver).await;
        let pool = Pool::new(driver, has_pooler)?;
        if pool.is_sqlite {
            migrations::switch_to_wal(&pool, deadline).await?;
        }
        migrations::migrate(&pool, deadline).await?;
        let reach = match pool.is_sqlite {
            true => Reach::Process(MemoryBus::new()),
            false => Reach::Server(bus::channel(&pool, deadline).await?, Arc::default()),
        };
        let records = Arc::new(Records::new(pool.sql));
        let sweeper = tokio::spawn(keep_sweeping(pool.clone(), records.clone()));
        Ok(Self {
            pool,
            timeout: DEFAULT_TIMEOUT,
            per_caller: has_pooler.then_some(PER_CALLER_BEHIND_POOLER),
            listen_on: None,
            shared: Arc::new(Shared {
                records,
                reach,
                endpoints: Endpoints::default(),
                _sweeper: AbortOnDropHandle::new(sweeper),
            }),
        })
    }

    /// Limits each operation, with its wait for other transactions and for a connection. The
    /// default is 10 s.
    #[must_use]
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.timeout = timeout;
        self
    }

    /// Limits one caller's open transactions on this instance. Behind a pooler the default is 3,
    /// and elsewhere a caller can have all but an eighth of them.
    #[must_use]
    pub fn transactions_per_caller(mut self, most: usize) -> Self {
        self.per_caller = Some(most);
        self
    }

    /// Has the bus listen through this driver, which must reach the same database with no pooler.
    #[must_use]
    pub fn listen_on(mut self, direct: impl Driver) -> Self {
        self.listen_on = Some(Arc::new(direct));
        self
    }

    async fn begin_call(&self, script: &'static str) -> Result<Box<SqlTransaction>, StoreError> {
        let connection = self
            .pool
            .begin_call(script, Deadline::after(self.timeout))
            .await?;
        let lost = match &self.shared.reach {
            Reach::Process(_) => None,
            Reach::Server(_, watchdog) => Some(watchdog.watch(&self.pool.driver, self.timeout)),
        };
        let records = self.shared.records.clone();
        Ok(Box::new(SqlTransaction::new(
            connection,
            records,
            self.timeout,
            lost,
        )))
    }

    async fn connect(&self) -> Result<(Pooled, Deadline), StoreError> {
        let deadline = Deadline::after(self.timeout);
        Ok((
            deadline.bound("a connection", self.pool.acquire()).await?,
            deadline,
        ))
    }
}

impl Store for SqlStore {
    fn get<'a>(&'a self, key: &'a str) -> StoreFuture<'a, Option<Record>> {
        Box::pin(async move {
            let (mut connection, deadline) = self.connect().await?;
            let reading = self.shared.records.get(&mut connection, key);
            deadline.bound("a read", reading).await
        })
    }

    fn write<'a>(&'a self, write: &'a Write) -> StoreFuture<'a, bool> {
        Box::pin(async move {
            let deadline = Deadline::after(self.timeout);
            let mut transaction = self.pool.begin_write(deadline).await?;
            let writing = self
                .shared
                .records
                .write(&mut transaction, write, Within::Store);
            let applied = deadline.bound("a write", writing).await?;
            deadline.bound("the commit", transaction.commit()).await?;
            Ok(applied)
        })
    }

    fn count<'a>(&'a self, prefix: &'a str) -> StoreFuture<'a, u64> {
        Box::pin(async move {
            let (mut connection, deadline) = self.connect().await?;
            let counting = self.shared.records.count(&mut connection, prefix);
            deadline.bound("a count", counting).await
        })
    }

    fn keys<'a>(
        &'a self,
        prefix: &'a str,
        after: &'a str,
        limit: usize,
    ) -> StoreFuture<'a, Vec<String>> {
        Box::pin(async move {
            let (mut connection, deadline) = self.connect().await?;
            let listing = self
                .shared
                .records
                .keys(&mut connection, prefix, after, limit);
            deadline.bound("a list of keys", listing).await
        })
    }

    fn records<'a>(
        &'a self,
        prefix: &'a str,
        after: &'a str,
        limit: usize,
    ) -> StoreFuture<'a, Vec<(String, Record)>> {
        Box::pin(async move {
            let (mut connection, deadline) = self.connect().await?;
            let reading = self
                .shared
                .records
                .scan(&mut connection, prefix, after, limit);
            deadline.bound("a list of records", reading).await
        })
    }

    fn write_all<'a>(&'a self, writes: &'a [Write]) -> StoreFuture<'a, bool> {
        Box::pin(async move {
            let deadline = Deadline::after(self.timeout);
            let mut transaction = self.pool.begin_write(deadline).await?;
            let writing = batch::write_all(
                &mut transaction,
                self.pool.sql,
                &self.shared.records,
                writes,
            );
            let applied = deadline.bound("a batch of writes", writing).await?;
            if applied {
                deadline.bound("the commit", transaction.commit()).await?;
            }
            Ok(applied)
        })
    }

    fn is_shared(&self) -> bool {
        !self.pool.is_sqlite
    }

    fn bus(&self) -> Option<Arc<dyn Bus>> {
        Some(match &self.shared.reach {
            Reach::Process(bus) => Arc::new(bus.clone()),
            Reach::Server(channel, _) => {
                let (pool, direct) = (self.pool.clone(), self.listen_on.clone());
                Arc::new(PgBus::new(pool, channel.clone(), direct, self.timeout))
            }
        })
    }

    fn begin(&self) -> StoreFuture<'_, Option<Box<dyn Transaction>>> {
        Box::pin(async { Ok(Some(self.begin_call(self.pool.sql.begin_call).await? as _)) })
    }

    fn begin_with<'a>(
        &'a self,
        write: &'a Write,
    ) -> StoreFuture<'a, Option<(Box<dyn Transaction>, bool)>> {
        Box::pin(async {
            let is_insert = write.expected.is_none() && write.new.is_some();
            let (script, within) = match self.pool.sql.begin_by_insert {
                Some(_) if is_insert => (BEGIN, Within::OpeningCall),
                _ => (self.pool.sql.begin_call, Within::Call),
            };
            let mut transaction = self.begin_call(script).await?;
            let applied = transaction.write_within(write, within).await?;
            Ok(Some((transaction as _, applied)))
        })
    }

    fn capacity(&self) -> Capacity {
        Capacity::default()
            .transactions(self.pool.most_transactions, self.timeout)
            .transactions_per_caller(self.per_caller.unwrap_or(usize::MAX))
    }

    fn journal(&self) -> Option<Arc<dyn Journal>> {
        Some(Arc::new(SqlJournal::new(self.pool.clone(), self.timeout)))
    }

    fn endpoints(&self) -> Option<&Endpoints> {
        Some(&self.shared.endpoints)
    }
}

impl AsRef<Self> for SqlStore {
    fn as_ref(&self) -> &Self {
        self
    }
}

impl fmt::Debug for SqlStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SqlStore")
            .field("dialect", &self.pool.driver.dialect())
            .field("timeout", &self.timeout)
            .finish_non_exhaustive()
    }
}

async fn keep_sweeping(pool: Arc<Pool>, records: Arc<Records>) {
    while !pool.is_closed() {
        match sweep_batch(&pool, &records).await {
            Ok(SWEEP_BATCH) => continue,
            Err(error) if !pool.is_closed() => {
                tracing::warn!(%error, "cannot sweep expired records")
            }
            _ => {}
        }
        tokio::time::sleep(SWEEP_INTERVAL).await;
    }
}

async fn sweep_batch(pool: &Arc<Pool>, records: &Records) -> Result<usize, StoreError> {
    let deadline = Deadline::after(DEFAULT_TIMEOUT);
    let mut transaction = pool.begin_write(deadline).await?;
    let swept = deadline
        .bound("a sweep", records.sweep(&mut transaction))
        .await?;
    deadline.bound("the commit", transaction.commit()).await?;
    Ok(swept)
}
