//! Runs the store's statements on a connection of sqlx.

use mcp_axum_sql::driver::{
    Cell, Connection, Execute, Kind, Lend, Param, Query, Row, SqlError, SqlFuture,
};

use super::base::arguments::Arguments;
use super::base::column::ColumnIndex;
use super::base::connection::Connection as _;
use super::base::database::Database;
use super::base::decode::Decode;
use super::base::encode::Encode;
use super::base::error::Error;
use super::base::executor::Executor;
use super::base::pool::PoolConnection;
use super::base::row::Row as _;
use super::base::transaction::TransactionManager;
use super::base::types::Type;
use super::{Statement, begin_statement};

/// Extracts the request's transaction, as `Tx<Sqlite>` or `Tx<Postgres>`.
///
/// It dereferences to the connection, so a query runs on `&mut *tx`, and `tx.begin()` makes a
/// savepoint. The library commits when the handler succeeds, together with the idempotency record,
/// and rolls back otherwise. Do not send `COMMIT` or `ROLLBACK` yourself.
pub type Tx<DB> = mcp_axum_sql::Tx<SqlxConnection<DB>>;

/// A database of sqlx that has the types of the store's columns. It is implemented for you.
pub trait SqlxDatabase: Database<Connection: Sync> {
    #[doc(hidden)]
    fn execute<'a>(on: &'a mut Self::Connection, script: &'a str) -> SqlFuture<'a, ()>;

    #[doc(hidden)]
    fn query<'a>(on: &'a mut Self::Connection, query: Query<'a>) -> SqlFuture<'a, Vec<Row>>;
}

impl<DB: Database<Connection: Sync>> SqlxDatabase for DB
where
    for<'c> &'c mut DB::Connection: Executor<'c, Database = DB>,
    usize: ColumnIndex<DB::Row>,
    for<'q> i64: Type<DB> + Encode<'q, DB> + Decode<'q, DB>,
    for<'q> Vec<u8>: Type<DB> + Decode<'q, DB>,
    for<'q> String: Type<DB> + Decode<'q, DB>,
    for<'q> &'q str: Type<DB> + Encode<'q, DB>,
    for<'q> &'q [u8]: Type<DB> + Encode<'q, DB>,
{
    fn execute<'a>(on: &'a mut DB::Connection, sql: &'a str) -> SqlFuture<'a, ()> {
        let running = on.execute(Statement::<DB> {
            sql,
            arguments: None,
            keep: false,
        });
        Box::pin(async move { running.await.map(drop).map_err(sql_error) })
    }

    fn query<'a>(on: &'a mut DB::Connection, query: Query<'a>) -> SqlFuture<'a, Vec<Row>> {
        Box::pin(async move {
            let Query { sql, keep, .. } = query;
            let mut statement = Statement::<DB> {
                sql,
                arguments: None,
                keep,
            };
            let arguments = statement.arguments.insert(Default::default());
            for param in query.params {
                match *param {
                    Param::Int(number) => arguments.add(number),
                    Param::Text(text) => arguments.add(text),
                    Param::Bytes(bytes) => arguments.add(bytes),
                }
                .map_err(SqlError::new)?;
            }
            let rows = on.fetch_all(statement).await.map_err(sql_error)?;
            let read = |row: &DB::Row| {
                query.read_row(|at, kind| {
                    Ok(match kind {
                        Kind::Int => row.try_get::<Option<_>, _>(at)?.map(Cell::Int),
                        Kind::Text => row.try_get::<Option<_>, _>(at)?.map(Cell::Text),
                        Kind::Bytes => row.try_get::<Option<_>, _>(at)?.map(Cell::Bytes),
                    })
                })
            };
            rows.iter()
                .map(read)
                .collect::<Result<_, _>>()
                .map_err(sql_error)
        })
    }
}

pub(super) fn sql_error(error: Error) -> SqlError {
    let code = error.as_database_error().and_then(|error| error.code());
    let code = code.map(String::from);
    SqlError::with_code(error, code)
}

/// The connection inside a [`Tx`].
pub struct SqlxConnection<DB: Database>(Option<Held<DB>>);

enum Held<DB: Database> {
    Pooled(PoolConnection<DB>),
    Own(DB::Connection),
}

impl<DB: SqlxDatabase> SqlxConnection<DB> {
    pub(super) fn pooled(connection: PoolConnection<DB>) -> Box<Self> {
        Box::new(Self(Some(Held::Pooled(connection))))
    }

    pub(super) fn own(connection: DB::Connection) -> Box<Self> {
        Box::new(Self(Some(Held::Own(connection))))
    }

    pub(super) async fn begin(&mut self, script: &'static str) -> Result<(), SqlError> {
        let beginning =
            DB::TransactionManager::begin(self.lend_mut(), Some(begin_statement(script)));
        beginning.await.map_err(sql_error)
    }

    async fn roll_back_once(&mut self) -> Result<(), SqlError> {
        if self.depth() == 0 {
            return self.execute("ROLLBACK").await;
        }
        while self.depth() > 0 {
            let rolling_back = DB::TransactionManager::rollback(self.lend_mut());
            rolling_back.await.map_err(sql_error)?;
        }
        Ok(())
    }

    /// How many transactions and savepoints sqlx knows of. The store's own are not among them.
    fn depth(&self) -> usize {
        DB::TransactionManager::get_transaction_depth(self.lend())
    }
}

impl<DB: Database> Lend for SqlxConnection<DB> {
    type Transaction = DB::Connection;

    fn lend(&self) -> &DB::Connection {
        match self.0.as_ref().expect("it is held until its end") {
            Held::Pooled(connection) => connection,
            Held::Own(connection) => connection,
        }
    }

    fn lend_mut(&mut self) -> &mut DB::Connection {
        match self.0.as_mut().expect("it is held until its end") {
            Held::Pooled(connection) => connection,
            Held::Own(connection) => connection,
        }
    }
}

impl<DB: SqlxDatabase> Execute for SqlxConnection<DB> {
    fn execute<'a>(&'a mut self, script: &'a str) -> SqlFuture<'a, ()> {
        DB::execute(self.lend_mut(), script)
    }

    fn query<'a>(&'a mut self, query: Query<'a>) -> SqlFuture<'a, Vec<Row>> {
        DB::query(self.lend_mut(), query)
    }
}

impl<DB: SqlxDatabase> Connection for SqlxConnection<DB> {
    fn commit(&mut self) -> SqlFuture<'_, ()> {
        Box::pin(async {
            match self.depth() {
                0 => self.execute("COMMIT").await,
                1 => DB::TransactionManager::commit(self.lend_mut())
                    .await
                    .map_err(sql_error),
                _ => Err(SqlError::new("the handler has left a savepoint open")),
            }
        })
    }

    fn roll_back(&mut self) -> SqlFuture<'_, ()> {
        Box::pin(async {
            let ended = self.roll_back_once().await;
            if ended.is_ok() || DB::NAME != "SQLite" {
                return ended;
            }
            // On a full disk SQLite rolls back by itself, and then refuses to do so again. The
            // connection is kept, since a new one could not even read.
            self.execute("BEGIN").await?;
            self.roll_back_once().await
        })
    }

    fn release(mut self: Box<Self>) -> SqlFuture<'static, ()> {
        Box::pin(async move {
            match self.0.take() {
                // Its own drop would do this too, but where no time limit can reach it.
                Some(Held::Pooled(mut connection)) => connection.return_to_pool().await,
                Some(Held::Own(connection)) => connection.close().await.map_err(sql_error)?,
                None => {}
            }
            Ok(())
        })
    }
}

impl<DB: Database> Drop for SqlxConnection<DB> {
    fn drop(&mut self) {
        if let Some(Held::Pooled(connection)) = self.0.take() {
            drop(connection.detach());
        }
    }
}

impl<DB: Database> std::fmt::Debug for SqlxConnection<DB> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("SqlxConnection").finish_non_exhaustive()
    }
}
