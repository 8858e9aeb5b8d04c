//! A call's transaction, as the library sees it.

use std::time::Duration;

use mcp_axum::store::{LostFuture, StoreError, StoreFuture, Transaction, Write};
use sqlx::Database;
use tokio::sync::OwnedSemaphorePermit;

use crate::connection::Connection;
use crate::deadline::Deadline;
use crate::records::RecordStatements;

pub(crate) struct SqlTransaction<DB: Database> {
    inner: Connection<DB>,
    _permit: OwnedSemaphorePermit,
    timeout: Duration,
    /// In a mutex only because a future is not `Sync`.
    lost: std::sync::Mutex<Option<LostFuture>>,
    /// Whether a statement may have ended or aborted it since it was last checked.
    needs_check: bool,
    /// The key that it reserved last. A call writes its idempotency key twice.
    locked: Option<String>,
    /// The library's writes so far, for `restart` to repeat. `None` once a handler has had the
    /// connection.
    own_writes: Option<Vec<Write>>,
}

impl<DB: Database> SqlTransaction<DB> {
    pub(crate) fn connection(&self) -> &DB::Connection {
        &self.inner
    }

    /// Gives the connection to a handler.
    pub(crate) fn lend_to_handler(&mut self) -> &mut DB::Connection {
        (self.needs_check, self.own_writes) = (true, None);
        &mut self.inner
    }
}

impl<DB: RecordStatements> SqlTransaction<DB> {
    pub(crate) fn new(
        inner: Connection<DB>,
        permit: OwnedSemaphorePermit,
        timeout: Duration,
        lost: Option<LostFuture>,
    ) -> Self {
        Self {
            inner,
            _permit: permit,
            timeout,
            lost: lost.into(),
            needs_check: false,
            locked: None,
            own_writes: Some(Vec::new()),
        }
    }

    /// Begins again with another statement, and repeats its writes. If that fails, so does the
    /// last write of the call, which expects them.
    #[cfg(feature = "postgres")]
    pub(crate) async fn restart(&mut self, begin: &'static str) -> Result<(), mcp_axum::Error> {
        let writes = self
            .own_writes
            .as_mut()
            .map(std::mem::take)
            .ok_or_else(|| {
                mcp_axum::Error::internal("call `isolate` before any other use of the transaction")
            })?;
        (self.needs_check, self.locked) = (true, None);
        self.inner.roll_back();
        Deadline::after(self.timeout)
            .bound("a transaction to start", self.inner.begin(begin))
            .await?;
        self.needs_check = false;
        for write in &writes {
            if !self.write(write).await? {
                return Err(StoreError::conflict("a duplicate of the call took its key").into());
            }
        }
        Ok(())
    }

    /// A handler can ignore an error that undid its writes. PostgreSQL then answers `COMMIT` with
    /// a silent rollback, and SQLite commits each later statement by itself. Either way the
    /// client would be told of a success that did not happen.
    async fn ensure_intact(&mut self, deadline: Deadline) -> Result<(), StoreError> {
        const ENDED: &str = "the transaction is no longer usable";
        if !self.needs_check {
            return Ok(());
        }
        match deadline
            .bound("the transaction", DB::is_intact(&mut self.inner))
            .await
        {
            Ok(true) => Ok(()),
            Ok(false) => Err(StoreError::new(format!("{ENDED}: the handler ended it"))),
            Err(cause) => Err(StoreError::new(format!("{ENDED}: {cause}"))),
        }
    }

    /// The connection, for a statement of the library's own that [`Self::end_statement`] follows.
    pub(crate) async fn start_statement(
        &mut self,
    ) -> Result<(&mut Connection<DB>, Deadline), StoreError> {
        let deadline = Deadline::after(self.timeout);
        self.ensure_intact(deadline).await?;
        self.needs_check = true;
        Ok((&mut self.inner, deadline))
    }

    pub(crate) fn end_statement(&mut self, result: sqlx::Result<()>) -> Result<(), StoreError> {
        result.map_err(failed_write::<DB>)?;
        // With no lock and no check so far, nothing has made the commit durable. The check will.
        self.needs_check = self.locked.is_none() && self.own_writes.is_some();
        Ok(())
    }

    async fn reserve(&mut self, key: &str, deadline: Deadline) -> Result<bool, StoreError> {
        if self.locked.as_deref() != Some(key) {
            let lock = DB::try_lock(&mut self.inner, key);
            if !deadline.bound("a lock", lock).await? {
                return Ok(false);
            }
            self.locked = Some(key.to_owned());
        }
        Ok(true)
    }
}

impl<DB: RecordStatements> Transaction for SqlTransaction<DB> {
    fn write<'a>(&'a mut self, write: &'a Write) -> StoreFuture<'a, bool> {
        Box::pin(async move {
            let deadline = Deadline::after(self.timeout);
            self.ensure_intact(deadline).await?;
            // It stays so if a statement fails, or this future is dropped.
            self.needs_check = true;
            let applied = self.reserve(&write.key, deadline).await?
                && deadline
                    .wait("a write", DB::write(&mut self.inner, write))
                    .await?
                    .map_err(failed_write::<DB>)?;
            self.needs_check = false;
            if let Some(writes) = self.own_writes.as_mut().filter(|_| applied) {
                writes.push(write.clone());
            }
            Ok(applied)
        })
    }

    fn commit(mut self: Box<Self>) -> StoreFuture<'static, ()> {
        Box::pin(async move {
            let deadline = Deadline::after(self.timeout);
            self.ensure_intact(deadline).await?;
            match deadline.wait("the commit", self.inner.commit()).await? {
                Err(error) if DB::is_constraint_violation(&error) => {
                    Err(StoreError::rejected(error))
                }
                committed => committed.map_err(failed_write::<DB>),
            }
        })
    }

    fn lost(&mut self) -> Option<LostFuture> {
        self.lost.get_mut().ok()?.take()
    }
}

fn failed_write<DB: RecordStatements>(error: sqlx::Error) -> StoreError {
    if DB::is_conflict(&error) {
        StoreError::conflict(error)
    } else {
        StoreError::new(error)
    }
}
