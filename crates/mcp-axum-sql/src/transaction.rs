//! A call's transaction, as the library sees it.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use mcp_axum::Error;
use mcp_axum::store::{LostFuture, StoreError, StoreFuture, Transaction, Write};

use crate::deadline::Deadline;
use crate::dialect::{Deferred, Failure};
use crate::driver::Execute;
use crate::error::SqlError;
use crate::pool::Pooled;
use crate::query::{Kind, Query, Row};
use crate::records::{Records, Within};

pub(crate) struct SqlTransaction {
    pub(crate) pooled: Pooled,
    records: Arc<Records>,
    timeout: Duration,
    /// In a mutex only because a future is not `Sync`.
    lost: Mutex<Option<LostFuture>>,
    /// Whether a statement may have ended or aborted it since it was last checked.
    needs_check: AtomicBool,
    /// Whether a handler has had the connection.
    was_lent: AtomicBool,
    /// The library's writes before that, for `restart` to repeat.
    own_writes: Vec<Write>,
}

impl SqlTransaction {
    pub(crate) fn new(
        pooled: Pooled,
        records: Arc<Records>,
        timeout: Duration,
        lost: Option<LostFuture>,
    ) -> Self {
        Self {
            // On PostgreSQL it is the check that makes the commit durable.
            needs_check: AtomicBool::new(!pooled.pool.is_sqlite),
            pooled,
            records,
            timeout,
            lost: lost.into(),
            was_lent: AtomicBool::new(false),
            own_writes: Vec::new(),
        }
    }

    /// Notes that a handler has the connection, and may do anything with it.
    pub(crate) fn note_lent(&self) {
        self.needs_check.store(true, Ordering::Relaxed);
        self.was_lent.store(true, Ordering::Relaxed);
    }

    /// Begins again with another statement, and repeats its writes. If that fails, so does the
    /// last write of the call, which expects them.
    pub(crate) async fn restart(&mut self, begin: &str) -> Result<(), Error> {
        if *self.was_lent.get_mut() {
            return Err(Error::internal(
                "call `isolate` before any other use of the transaction",
            ));
        }
        *self.needs_check.get_mut() = true;
        let script = format!("ROLLBACK; {begin}");
        Deadline::after(self.timeout)
            .bound("a transaction to start", self.pooled.execute(&script))
            .await?;
        for write in std::mem::take(&mut self.own_writes) {
            if !self.write(&write).await? {
                return Err(StoreError::conflict("a duplicate of the call took its key").into());
            }
        }
        Ok(())
    }

    /// A handler can ignore an error that undid its writes. PostgreSQL then answers `COMMIT` with
    /// a silent rollback, and SQLite commits each later statement by itself. Either way the
    /// client would be told of a success that did not happen.
    pub(crate) async fn ensure_intact(&mut self) -> Result<(), StoreError> {
        if *self.needs_check.get_mut() {
            let (check, deadline) = (
                self.pooled.pool.sql.check_call,
                Deadline::after(self.timeout),
            );
            let checked = deadline
                .bound("the transaction", self.pooled.execute(check))
                .await;
            checked.map_err(|cause| StoreError::new(format!("{ENDED}: {cause}")))?;
            *self.needs_check.get_mut() = false;
        }
        Ok(())
    }

    pub(crate) async fn write_within(
        &mut self,
        write: &Write,
        within: Within,
    ) -> Result<bool, StoreError> {
        if self.pooled.pool.sql.reserve_key.is_none() {
            self.ensure_intact().await?;
        }
        let needed_check = std::mem::replace(self.needs_check.get_mut(), true);
        let writing = self.records.write(&mut self.pooled, write, within);
        let written = Deadline::after(self.timeout)
            .wait("a write", writing)
            .await?;
        let applied = written.map_err(|error| self.failed_write(error))?;
        // A statement that changed a row has passed the check in its condition.
        let has_changed = applied && (write.new.is_some() || write.expected.is_some());
        *self.needs_check.get_mut() = needed_check && !has_changed;
        if applied && !*self.was_lent.get_mut() {
            self.own_writes.push(write.clone());
        }
        Ok(applied)
    }

    /// Runs a statement of the library's own.
    pub(crate) async fn run(&mut self, what: &str, query: Query<'_>) -> Result<(), StoreError> {
        self.ensure_intact().await?;
        // It stays so if the statement fails, or this future is dropped.
        *self.needs_check.get_mut() = true;
        let ran = Deadline::after(self.timeout)
            .wait(what, self.pooled.query(query))
            .await?;
        ran.map_err(|error| self.failed_write(error))?;
        *self.needs_check.get_mut() = false;
        Ok(())
    }

    fn failed_commit(&self, error: SqlError) -> StoreError {
        match self.pooled.pool.sql.failure(&error) {
            Some(Failure::Constraint) => StoreError::rejected(error),
            Some(Failure::Conflict) => StoreError::conflict(error),
            _ => StoreError::new(error),
        }
    }

    fn failed_write(&self, error: SqlError) -> StoreError {
        match self.pooled.pool.sql.failure(&error) {
            Some(Failure::Conflict) => StoreError::conflict(error),
            _ => StoreError::new(format!("{ENDED}: {error}")),
        }
    }
}

const ENDED: &str = "the transaction has failed, or its handler has ended it";

impl Transaction for SqlTransaction {
    fn write<'a>(&'a mut self, write: &'a Write) -> StoreFuture<'a, bool> {
        Box::pin(self.write_within(write, Within::Call))
    }

    fn commit(mut self: Box<Self>) -> StoreFuture<'static, ()> {
        Box::pin(async move {
            self.ensure_intact().await?;
            let committed = Deadline::after(self.timeout).wait("the commit", self.pooled.commit());
            committed.await?.map_err(|error| self.failed_commit(error))
        })
    }

    fn check_constraints(&mut self) -> StoreFuture<'_, ()> {
        Box::pin(async move {
            self.ensure_intact().await?;
            let (pool, deadline) = (self.pooled.pool.clone(), Deadline::after(self.timeout));
            let count = match pool.sql.deferred {
                Deferred::Check(script) => {
                    let checked = deadline
                        .wait("the constraints", self.pooled.execute(script))
                        .await?;
                    return checked.map_err(|error| self.failed_commit(error));
                }
                Deferred::Count(count) => Query::new(count, &[], &[Kind::Int]).once(),
            };
            let number = |rows| {
                Row::only(rows)
                    .and_then(|row| row.int(0))
                    .map_err(StoreError::new)
            };
            let broken = number(
                deadline
                    .bound("the constraints", self.pooled.query(count))
                    .await?,
            )?;
            if broken > 0 && broken > number(pool.read(deadline, count).await?)? {
                return Err(StoreError::rejected("a deferred foreign key is broken"));
            }
            Ok(())
        })
    }

    fn lost(&mut self) -> Option<LostFuture> {
        self.lost.get_mut().ok()?.take()
    }
}
