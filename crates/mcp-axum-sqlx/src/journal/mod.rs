//! The log of events. Its tables are made at first use, and have a version of their own.

mod pruning;
mod statements;

use std::any::{Any, type_name};

use mcp_axum::store::journal::{Entry, Head, Journal, Page, Query};
use mcp_axum::store::{StoreError, StoreFuture};
use tokio::sync::{Mutex, OnceCell};

use self::pruning::StreamSizes;
pub(crate) use self::statements::JournalDialect;
use self::statements::{JournalStatements, signed};
use crate::deadline::Deadline;
use crate::records::RecordStatements;
use crate::store::SqlStore;
use crate::transaction::SqlTransaction;

/// The version of the tables that this release makes and reads.
const VERSION: i64 = 1;

pub(crate) struct SqlJournal<DB: sqlx::Database> {
    store: SqlStore<DB>,
    /// Set once the tables are known to exist.
    secret: OnceCell<String>,
    sizes: Mutex<StreamSizes>,
}

impl<DB: RecordStatements + JournalStatements> SqlJournal<DB> {
    pub(crate) fn new(store: SqlStore<DB>) -> Self {
        Self {
            store,
            secret: OnceCell::new(),
            sizes: Mutex::default(),
        }
    }

    async fn make_tables(&self) -> Result<String, StoreError> {
        let deadline = Deadline::after(self.store.timeout);
        let mut transaction = self.store.start(DB::BEGIN_MIGRATION, deadline).await?;
        let opening = DB::open_log(&mut transaction);
        let (found, secret) = deadline.bound("the tables of events", opening).await?;
        deadline.bound("the commit", transaction.commit()).await?;
        if found > VERSION {
            return Err(StoreError::new(format!(
                "the tables of events have version {found}, and this release knows up to {VERSION}: upgrade mcp-axum-sqlx"
            )));
        }
        Ok(secret)
    }

    /// Says whether the caller's own transaction must create the tables. On SQLite, another
    /// connection could not, since that transaction holds the write lock.
    async fn prepare_to_join(&self) -> Result<bool, StoreError> {
        if !DB::ONE_WRITER {
            self.open().await?;
        }
        Ok(!self.secret.initialized())
    }
}

impl<DB: RecordStatements + JournalStatements> Journal for SqlJournal<DB> {
    fn is_durable(&self) -> bool {
        true
    }

    fn open(&self) -> StoreFuture<'_, &str> {
        Box::pin(async {
            let opening = self.secret.get_or_try_init(|| self.make_tables());
            // Waiters retry one after another, so without this their timeouts would add up.
            let deadline = Deadline::after(self.store.timeout);
            Ok(deadline.wait("the log of events", opening).await??.as_str())
        })
    }

    fn append<'a>(&'a self, entry: &'a Entry) -> StoreFuture<'a, ()> {
        Box::pin(async move {
            self.open().await?;
            let deadline = Deadline::after(self.store.timeout);
            let (_permit, mut transaction) = self.store.start_write(deadline).await?;
            let appending = DB::append(&mut transaction, entry, self.store.keeps_sessions, false);
            deadline.bound("an event", appending).await?;
            deadline.bound("the commit", transaction.commit()).await
        })
    }

    fn append_in<'a>(
        &'a self,
        transaction: &'a mut (dyn Any + Send),
        entry: &'a Entry,
    ) -> StoreFuture<'a, ()> {
        Box::pin(async move {
            let (keeps, makes) = (self.store.keeps_sessions, self.prepare_to_join().await?);
            if let Some(ours) = transaction.downcast_mut::<SqlTransaction<DB>>() {
                let (connection, deadline) = ours.start_statement().await?;
                let appending = DB::append(connection, entry, keeps, makes);
                let appended = deadline.wait("an event", appending).await?;
                return ours.end_statement(appended);
            }
            let connection = transaction.downcast_mut().ok_or_else(|| {
                let wanted = type_name::<DB::Connection>();
                StoreError::new(format!("the endpoint's store needs a `{wanted}`"))
            })?;
            Deadline::after(self.store.timeout)
                .bound("an event", DB::append(connection, entry, keeps, makes))
                .await
        })
    }

    fn number(&self) -> StoreFuture<'_, Head> {
        Box::pin(async {
            self.open().await?;
            let deadline = Deadline::after(self.store.timeout);
            let mut connection = self.store.acquire(deadline).await?;
            deadline
                .bound("events to be numbered", DB::number(&mut connection))
                .await
        })
    }

    fn read<'a>(&'a self, query: Query<'a>) -> StoreFuture<'a, Page> {
        Box::pin(async move {
            self.open().await?;
            let (mut connection, deadline) = self.store.connect().await?;
            deadline
                .bound("a read of events", DB::read(&mut connection, query))
                .await
        })
    }

    fn prune(&self, before_ms: u64, most: u64) -> StoreFuture<'_, ()> {
        Box::pin(async move {
            self.open().await?;
            self.drop_all(None, signed(before_ms)).await?;
            self.trim_streams(signed(most)).await
        })
    }
}
