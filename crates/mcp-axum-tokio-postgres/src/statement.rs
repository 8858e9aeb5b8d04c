//! Runs the store's statements on a client.

use deadpool_postgres::StatementCache;
use deadpool_postgres::tokio_postgres::types::{ToSql, Type};
use deadpool_postgres::tokio_postgres::{self, Client, Error};
use mcp_axum_sql::driver::{Cell, Kind, Param, Query, Row, SqlError};

pub(crate) async fn execute(on: &Client, script: &str) -> Result<(), SqlError> {
    on.batch_execute(script).await.map_err(sql_error)
}

pub(crate) async fn query(
    on: &Client,
    cache: Option<&StatementCache>,
    query: Query<'_>,
) -> Result<Vec<Row>, SqlError> {
    let params = query.params.iter().map(|param| match param {
        Param::Int(number) => (number as &(dyn ToSql + Sync), Type::INT8),
        Param::Text(text) => (text as _, Type::TEXT),
        Param::Bytes(bytes) => (bytes as _, Type::BYTEA),
    });
    let params: Vec<_> = params.collect();
    let rows = match cache.filter(|_| query.keep) {
        Some(cache) => {
            let (values, types): (Vec<_>, Vec<_>) = params.into_iter().unzip();
            let statement = cache.prepare_typed(on, query.sql, &types).await;
            on.query(&statement.map_err(sql_error)?, &values).await
        }
        None => on.query_typed(query.sql, &params).await,
    };
    let read = |row: &tokio_postgres::Row| {
        query.read_row(|at, kind| {
            Ok(match kind {
                Kind::Int => row.try_get::<_, Option<_>>(at)?.map(Cell::Int),
                Kind::Text => row.try_get::<_, Option<_>>(at)?.map(Cell::Text),
                Kind::Bytes => row.try_get::<_, Option<_>>(at)?.map(Cell::Bytes),
            })
        })
    };
    rows.and_then(|rows| rows.iter().map(read).collect())
        .map_err(sql_error)
}

pub(crate) fn sql_error(error: Error) -> SqlError {
    // The error's own text is only "db error".
    match error.as_db_error() {
        Some(sent) => SqlError::with_code(sent.clone(), Some(sent.code().code().to_owned())),
        None => SqlError::new(error),
    }
}
