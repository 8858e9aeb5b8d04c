//! Runs the store's statements in a transaction of SeaORM.

use mcp_axum_sql::driver::{
    Cell, Connection, Execute, Kind, Lend, Param, Query, Row, SqlError, SqlFuture, after_own_begin,
};
use sea_orm::{
    ConnectionTrait, DatabaseConnection, DatabaseTransaction, DbBackend, DbErr, QueryResult,
    RuntimeErr, Statement, TransactionTrait, Value,
};

use crate::closing::{Closing, or_close};

/// The transaction inside a [`Tx`](crate::Tx).
#[derive(Debug)]
pub struct SeaTransaction(Closing<DatabaseTransaction>);

impl SeaTransaction {
    pub(crate) async fn begin(db: &DatabaseConnection, script: &str) -> Result<Self, SqlError> {
        let begun = or_close(db.begin()).await.map_err(sql_error)?;
        let mut transaction = Self(Closing(Some(begun)));
        if let Some(rest) = after_own_begin(script) {
            transaction.execute(&rest).await?;
        }
        Ok(transaction)
    }

    async fn end(&mut self) -> Result<(), SqlError> {
        match self.0.0.take() {
            Some(transaction) => or_close(transaction.rollback()).await.map_err(sql_error),
            None => Ok(()),
        }
    }
}

impl Lend for SeaTransaction {
    type Transaction = DatabaseTransaction;

    fn lend(&self) -> &DatabaseTransaction {
        self.0.0.as_ref().expect("it is held until its end")
    }

    fn lend_mut(&mut self) -> &mut DatabaseTransaction {
        self.0.0.as_mut().expect("it is held until its end")
    }
}

impl Execute for SeaTransaction {
    fn execute<'a>(&'a mut self, script: &'a str) -> SqlFuture<'a, ()> {
        Box::pin(execute(self.lend(), script))
    }

    fn query<'a>(&'a mut self, statement: Query<'a>) -> SqlFuture<'a, Vec<Row>> {
        Box::pin(query(self.lend(), statement))
    }
}

/// SeaORM returns the connection to the pool as its transaction ends, however it does.
impl Connection for SeaTransaction {
    /// SeaORM's own commit would only release a savepoint that has outlived the handler, and report
    /// a success. So it is left an empty transaction to end.
    fn commit(&mut self) -> SqlFuture<'_, ()> {
        self.execute("COMMIT; BEGIN")
    }

    fn roll_back(&mut self) -> SqlFuture<'_, ()> {
        Box::pin(async {
            // After a handler's own `ROLLBACK`, SQLite refuses another, and sqlx would go on counting
            // the transaction. This fails while the connection can still be closed.
            if self.lend().get_database_backend() == DbBackend::Sqlite {
                self.execute("ROLLBACK; BEGIN").await?;
            }
            self.end().await
        })
    }

    fn release(mut self: Box<Self>) -> SqlFuture<'static, ()> {
        Box::pin(async move { self.end().await })
    }
}

/// A transaction that the app has begun.
pub(crate) struct Joined<'a>(pub(crate) &'a DatabaseTransaction);

impl Execute for Joined<'_> {
    fn execute<'a>(&'a mut self, script: &'a str) -> SqlFuture<'a, ()> {
        Box::pin(execute(self.0, script))
    }

    fn query<'a>(&'a mut self, statement: Query<'a>) -> SqlFuture<'a, Vec<Row>> {
        Box::pin(query(self.0, statement))
    }
}

async fn execute(on: &DatabaseTransaction, script: &str) -> Result<(), SqlError> {
    on.execute_unprepared(script)
        .await
        .map(drop)
        .map_err(sql_error)
}

/// SeaORM keeps every statement prepared, unless the pool's cache of statements is off.
async fn query(on: &DatabaseTransaction, query: Query<'_>) -> Result<Vec<Row>, SqlError> {
    let values = query.params.iter().map(|param| match *param {
        Param::Int(number) => Value::from(number),
        Param::Text(text) => text.into(),
        Param::Bytes(bytes) => bytes.into(),
    });
    let statement = Statement::from_sql_and_values(on.get_database_backend(), query.sql, values);
    let rows = on.query_all_raw(statement).await.map_err(sql_error)?;
    let read = |row: &QueryResult| {
        query.read_row(|at, kind| {
            Ok(match kind {
                Kind::Int => row.try_get_by_index::<Option<_>>(at)?.map(Cell::Int),
                Kind::Text => row.try_get_by_index::<Option<_>>(at)?.map(Cell::Text),
                Kind::Bytes => row.try_get_by_index::<Option<_>>(at)?.map(Cell::Bytes),
            })
        })
    };
    rows.iter()
        .map(read)
        .collect::<Result<_, _>>()
        .map_err(sql_error)
}

fn sql_error(error: DbErr) -> SqlError {
    let code = match &error {
        DbErr::Exec(RuntimeErr::SqlxError(cause)) | DbErr::Query(RuntimeErr::SqlxError(cause)) => {
            cause.as_database_error().and_then(|cause| cause.code())
        }
        _ => None,
    };
    let code = code.map(String::from);
    SqlError::with_code(error, code)
}
