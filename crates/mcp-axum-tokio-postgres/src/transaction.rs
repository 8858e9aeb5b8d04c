//! A transaction of tokio-postgres borrows its client, so the two are kept in one cell.

use std::fmt;
use std::ops::Deref;
use std::pin::Pin;

use deadpool_postgres::tokio_postgres::{Client, Error};
use deadpool_postgres::{Object, Transaction};
use mcp_axum_sql::driver::{
    Connection, Execute, Lend, Query, Row, SqlError, SqlFuture, after_own_begin,
};
use self_cell::{MutBorrow, self_cell};

use crate::statement::{self, sql_error};

/// A client that leaves its pool for good, unless it is released.
pub(crate) struct Pooled(pub(crate) Option<Object>);

impl Pooled {
    pub(crate) fn client(&mut self) -> &mut Object {
        self.0.as_mut().expect("it is held until its end")
    }

    pub(crate) fn release(mut self) {
        self.0 = None;
    }
}

impl Drop for Pooled {
    fn drop(&mut self) {
        drop(self.0.take().map(Object::take));
    }
}

type Open<'a> = Option<Transaction<'a>>;

self_cell! {
    struct Cell {
        owner: MutBorrow<Pooled>,
        #[covariant, async_builder]
        dependent: Open,
    }
}

/// What a [`Tx`](crate::Tx) dereferences to. It dereferences in turn to the transaction's `Client`.
pub struct PooledTransaction(Cell);

type Savepoint<'a> = Pin<Box<dyn Future<Output = Result<Transaction<'a>, Error>> + Send + 'a>>;

impl PooledTransaction {
    pub(crate) async fn begin(pooled: Pooled, script: &str) -> Result<Self, SqlError> {
        let cell = Cell::try_new(MutBorrow::new(pooled), async |pooled| {
            pooled.borrow_mut().client().transaction().await.map(Some)
        });
        let mut transaction = Self(cell.await.map_err(sql_error)?);
        if let Some(rest) = after_own_begin(script) {
            transaction.execute(&rest).await?;
        }
        Ok(transaction)
    }

    /// The transaction, for a function that takes a `&Transaction` or a `GenericClient`.
    pub fn transaction(&self) -> &Transaction<'_> {
        self.0
            .borrow_dependent()
            .as_ref()
            .expect("it is open until its end")
    }

    /// Makes a savepoint.
    pub async fn savepoint(&mut self) -> Result<Transaction<'_>, Error> {
        let making = self.0.with_dependent_mut(|_, open| -> Savepoint<'_> {
            Box::pin(
                open.as_mut()
                    .expect("it is open until its end")
                    .transaction(),
            )
        });
        making.await
    }

    fn end(&mut self, commits: bool) -> SqlFuture<'_, ()> {
        self.0.with_dependent_mut(|_, open| -> SqlFuture<'_, ()> {
            Box::pin(async move {
                // Nothing more can be sent after a commit that failed, so its client is closed.
                let open = open
                    .take()
                    .ok_or_else(|| SqlError::new("the transaction has ended"))?;
                match commits {
                    true => open.commit().await.map_err(sql_error),
                    false => open.rollback().await.map_err(sql_error),
                }
            })
        })
    }
}

impl Deref for PooledTransaction {
    type Target = Client;

    fn deref(&self) -> &Client {
        self.transaction().client()
    }
}

impl Lend for PooledTransaction {
    type Transaction = Self;

    fn lend(&self) -> &Self {
        self
    }

    fn lend_mut(&mut self) -> &mut Self {
        self
    }
}

impl Execute for PooledTransaction {
    fn execute<'a>(&'a mut self, script: &'a str) -> SqlFuture<'a, ()> {
        Box::pin(statement::execute(self, script))
    }

    fn query<'a>(&'a mut self, query: Query<'a>) -> SqlFuture<'a, Vec<Row>> {
        Box::pin(statement::query(
            self,
            Some(&self.transaction().statement_cache),
            query,
        ))
    }
}

impl Connection for PooledTransaction {
    fn commit(&mut self) -> SqlFuture<'_, ()> {
        self.end(true)
    }

    fn roll_back(&mut self) -> SqlFuture<'_, ()> {
        self.end(false)
    }

    fn release(self: Box<Self>) -> SqlFuture<'static, ()> {
        self.0.into_owner().into_inner().release();
        Box::pin(async { Ok(()) })
    }
}

impl fmt::Debug for PooledTransaction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PooledTransaction").finish_non_exhaustive()
    }
}
