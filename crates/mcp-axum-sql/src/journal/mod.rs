//! The log of events. Its tables are made at first use, and have a version of their own.

mod pruning;
mod reading;

use std::sync::Arc;
use std::time::Duration;

use mcp_axum::store::journal::{AppTransaction, Entry, Head, Journal, Page, Query as Wanted};
use mcp_axum::store::{StoreError, StoreFuture};
use tokio::sync::{Mutex, OnceCell};

use self::pruning::StreamSizes;
use crate::deadline::Deadline;
use crate::dialect::Failure;
use crate::driver::Execute;
use crate::error::{RUN_MIGRATIONS, SqlError};
use crate::migrations::has_table;
use crate::pool::Pool;
use crate::query::{Kind, Param, Query, Row};
use crate::transaction::SqlTransaction;

/// The version of the tables that this release makes and reads.
const VERSION: i64 = 1;

/// The row of `mcp_axum_events_dropped` that has the last position lost by any stream.
const ALL_STREAMS: &str = "";

pub(crate) struct SqlJournal {
    pool: Arc<Pool>,
    timeout: Duration,
    /// Set once the tables are known to exist.
    secret: OnceCell<String>,
    sizes: Mutex<StreamSizes>,
}

impl SqlJournal {
    pub(crate) fn new(pool: Arc<Pool>, timeout: Duration) -> Self {
        Self {
            pool,
            timeout,
            secret: OnceCell::new(),
            sizes: Mutex::default(),
        }
    }

    fn deadline(&self) -> Deadline {
        Deadline::after(self.timeout)
    }

    /// Makes the tables if there are none, and gives their secret.
    async fn make_tables(&self, on: &mut dyn Execute) -> Result<String, StoreError> {
        let sql = self.pool.sql;
        let making = async {
            if !has_table(on, sql, "mcp_axum_event_log").await? {
                on.execute(sql.log.make)
                    .await
                    .map_err(|error| match sql.failure(&error) {
                        Some(Failure::Forbidden) => SqlError::new(format!(
                            "the tables of events {RUN_MIGRATIONS} ({error})"
                        )),
                        _ => error,
                    })?;
            }
            let select = "SELECT version, secret FROM mcp_axum_event_log";
            let select = Query::new(select, &[], &[Kind::Int, Kind::Text]).once();
            let mut row = Row::only(on.query(select).await?)?;
            match row.int(0)? {
                ..=VERSION => row.text(1),
                found => Err(SqlError::new(format!(
                    "the tables of events have version {found}, and this release knows up to {VERSION}: upgrade mcp-axum"
                ))),
            }
        };
        self.deadline().bound("the tables of events", making).await
    }

    /// Makes sure of the tables, before an append in an open transaction. On SQLite that must make
    /// them itself, since it holds the write lock.
    async fn prepare_to_join(&self, transaction: &mut dyn Execute) -> Result<(), StoreError> {
        if self.pool.is_sqlite && !self.secret.initialized() {
            self.make_tables(transaction).await.map(drop)
        } else {
            self.open().await.map(drop)
        }
    }
}

fn params(entry: &Entry) -> [Param<'_>; 4] {
    let [stream, id, data] = [&entry.stream, &entry.id, &entry.data].map(|text| Param::Text(text));
    [stream, id, Param::number(entry.at_ms), data]
}

impl Journal for SqlJournal {
    fn is_durable(&self) -> bool {
        true
    }

    fn open(&self) -> StoreFuture<'_, &str> {
        Box::pin(async {
            let deadline = self.deadline();
            let opening = self.secret.get_or_try_init(|| async {
                let mut transaction = self
                    .pool
                    .begin(self.pool.sql.begin_migration, deadline)
                    .await?;
                let secret = self.make_tables(&mut transaction).await?;
                deadline
                    .bound("the commit", transaction.commit())
                    .await
                    .map(|()| secret)
            });
            // Waiters retry one after another, so without this their timeouts would add up.
            Ok(deadline.wait("the log of events", opening).await??.as_str())
        })
    }

    fn append<'a>(&'a self, entry: &'a Entry) -> StoreFuture<'a, ()> {
        Box::pin(async move {
            self.open().await?;
            let (deadline, params) = (self.deadline(), params(entry));
            let mut transaction = self.pool.begin_write(deadline).await?;
            let append = Query::new(self.pool.sql.log.append, &params, &[]);
            deadline
                .bound("an event", transaction.query(append))
                .await?;
            deadline.bound("the commit", transaction.commit()).await
        })
    }

    fn append_in<'a>(
        &'a self,
        transaction: AppTransaction<'a>,
        entry: &'a Entry,
    ) -> StoreFuture<'a, ()> {
        Box::pin(async move {
            let params = params(entry);
            let mut append = Query::new(self.pool.sql.log.append, &params, &[]);
            let transaction = match transaction.downcast_mut::<SqlTransaction>() {
                Ok(ours) => {
                    ours.ensure_intact().await?;
                    self.prepare_to_join(&mut ours.pooled).await?;
                    return ours.run("an event", append).await;
                }
                Err(theirs) => theirs,
            };
            let mut theirs = self.pool.driver.join(transaction).ok_or_else(|| {
                StoreError::new(
                    "`emit_in` needs a transaction of the store's driver: `&mut *tx` for sqlx \
                     and diesel-async, `&txn` for SeaORM, or `txn.client()` for tokio-postgres",
                )
            })?;
            self.prepare_to_join(&mut *theirs).await?;
            append.keep = !self.pool.has_pooler;
            self.deadline()
                .bound("an event", theirs.query(append))
                .await
                .map(drop)
        })
    }

    fn number(&self) -> StoreFuture<'_, Head> {
        Box::pin(async {
            self.open().await?;
            let numbering = async {
                let mut connection = self.pool.acquire().await?;
                if let Some(number) = self.pool.sql.log.number {
                    connection.execute(number).await?;
                }
                reading::head(&mut connection, &self.pool.sql.log).await
            };
            self.deadline()
                .bound("events to be numbered", numbering)
                .await
        })
    }

    fn read<'a>(&'a self, wanted: Wanted<'a>) -> StoreFuture<'a, Page> {
        Box::pin(async move {
            self.open().await?;
            let reading = async {
                reading::page(&mut self.pool.acquire().await?, &self.pool.sql.log, wanted).await
            };
            self.deadline().bound("a read of events", reading).await
        })
    }

    fn prune(&self, before_ms: u64, most: u64) -> StoreFuture<'_, ()> {
        Box::pin(async move {
            self.open().await?;
            self.drop_all(None, Param::number(before_ms)).await?;
            self.trim_streams(most.try_into().unwrap_or(i64::MAX)).await
        })
    }
}
