//! A connection of diesel-async, as the store holds it.

use std::pin::pin;

use diesel_async::{
    AnsiTransactionManager, AsyncConnection, AsyncPgConnection, TransactionManager,
};
use futures_util::StreamExt;
use mcp_axum_sql::driver::{Connection, Execute, Lend, Listener, Query, Row, SqlError, SqlFuture};

use crate::statement::{self, sql_error};

#[cfg(feature = "bb8")]
pub(crate) type Bb8Connection =
    diesel_async::pooled_connection::bb8::PooledConnection<'static, AsyncPgConnection>;
#[cfg(feature = "deadpool")]
pub(crate) type DeadpoolConnection =
    diesel_async::pooled_connection::deadpool::Object<AsyncPgConnection>;

/// The connection inside a [`Tx`](crate::Tx).
pub struct DieselConnection {
    held: Option<Held>,
    /// Whether a statement that must not stay prepared was dropped before it could be closed.
    has_stray_statement: bool,
}

pub(crate) enum Held {
    #[cfg(feature = "bb8")]
    Bb8(Bb8Connection),
    #[cfg(feature = "deadpool")]
    Deadpool(DeadpoolConnection),
    Own(AsyncPgConnection),
}

impl DieselConnection {
    pub(crate) fn new(held: Held) -> Box<Self> {
        Box::new(Self {
            held: Some(held),
            has_stray_statement: false,
        })
    }

    pub(crate) async fn begin(&mut self, script: &str) -> Result<(), SqlError> {
        let beginning = AnsiTransactionManager::begin_transaction_sql(self.lend_mut(), script);
        beginning.await.map_err(sql_error)
    }
}

impl Lend for DieselConnection {
    type Transaction = AsyncPgConnection;

    fn lend(&self) -> &AsyncPgConnection {
        match self.held.as_ref().expect("it is held until its end") {
            #[cfg(feature = "bb8")]
            Held::Bb8(connection) => connection,
            #[cfg(feature = "deadpool")]
            Held::Deadpool(connection) => connection,
            Held::Own(connection) => connection,
        }
    }

    fn lend_mut(&mut self) -> &mut AsyncPgConnection {
        match self.held.as_mut().expect("it is held until its end") {
            #[cfg(feature = "bb8")]
            Held::Bb8(connection) => connection,
            #[cfg(feature = "deadpool")]
            Held::Deadpool(connection) => connection,
            Held::Own(connection) => connection,
        }
    }
}

impl Execute for DieselConnection {
    fn execute<'a>(&'a mut self, script: &'a str) -> SqlFuture<'a, ()> {
        Box::pin(statement::execute(self.lend_mut(), script))
    }

    fn query<'a>(&'a mut self, query: Query<'a>) -> SqlFuture<'a, Vec<Row>> {
        Box::pin(async move {
            self.has_stray_statement = !query.keep;
            let rows = statement::query(self.lend_mut(), query).await;
            self.has_stray_statement = false;
            rows
        })
    }
}

impl Connection for DieselConnection {
    fn commit(&mut self) -> SqlFuture<'_, ()> {
        Box::pin(async {
            let status = AnsiTransactionManager::transaction_manager_status_mut(self.lend_mut());
            // A savepoint whose future was dropped is still open, with half of its writes.
            if status
                .transaction_depth()
                .map_err(sql_error)?
                .is_some_and(|depth| depth.get() > 1)
            {
                return Err(SqlError::new("the handler has left a savepoint open"));
            }
            self.execute("COMMIT").await
        })
    }

    fn roll_back(&mut self) -> SqlFuture<'_, ()> {
        // A pooler would hand its name on with the session, to collide with another instance's.
        // It ends a session whose client leaves in a transaction.
        if self.has_stray_statement {
            return Box::pin(async { Err(SqlError::new("a dropped statement is still prepared")) });
        }
        self.execute("ROLLBACK")
    }

    fn release(mut self: Box<Self>) -> SqlFuture<'static, ()> {
        // The store has ended the transaction by a plain statement, whatever diesel had counted.
        *self.lend_mut().transaction_state() = AnsiTransactionManager::default();
        drop(self.held.take());
        Box::pin(async { Ok(()) })
    }
}

impl Listener for DieselConnection {
    fn next(&mut self) -> SqlFuture<'_, (String, String)> {
        Box::pin(async {
            let heard = pin!(self.lend_mut().notifications_stream()).next().await;
            let heard = heard.ok_or_else(|| SqlError::new("the server closed the listener"))?;
            heard
                .map(|heard| (heard.channel, heard.payload))
                .map_err(sql_error)
        })
    }

    fn ping(&mut self) -> SqlFuture<'_, ()> {
        self.execute("")
    }
}

impl Drop for DieselConnection {
    fn drop(&mut self) {
        match self.held.take() {
            // bb8 closes a connection that says that it is broken.
            #[cfg(feature = "bb8")]
            Some(Held::Bb8(mut connection)) => {
                AnsiTransactionManager::transaction_manager_status_mut(&mut *connection)
                    .set_in_error();
            }
            #[cfg(feature = "deadpool")]
            Some(Held::Deadpool(connection)) => drop(DeadpoolConnection::take(connection)),
            Some(Held::Own(_)) | None => {}
        }
    }
}

impl std::fmt::Debug for DieselConnection {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("DieselConnection").finish_non_exhaustive()
    }
}

/// A connection on which the app has begun a transaction.
pub(crate) struct Joined<'a>(pub(crate) &'a mut AsyncPgConnection);

impl Execute for Joined<'_> {
    fn execute<'a>(&'a mut self, script: &'a str) -> SqlFuture<'a, ()> {
        Box::pin(statement::execute(self.0, script))
    }

    fn query<'a>(&'a mut self, query: Query<'a>) -> SqlFuture<'a, Vec<Row>> {
        Box::pin(statement::query(self.0, query))
    }
}
