//! Runs the store's statements through diesel. Its `sql_query` would prepare each one anew.

use diesel::deserialize::FromSql;
use diesel::pg::Pg;
use diesel::query_builder::{AstPass, QueryFragment, QueryId};
use diesel::result::Error;
use diesel::row::{Field, Row as _};
use diesel::sql_types::{BigInt, Binary, Text, Untyped};
use diesel_async::{AsyncConnectionCore, AsyncPgConnection, SimpleAsyncConnection};
use futures_util::TryStreamExt;
use mcp_axum_sql::driver::{Cell, Kind, Param, Query, Row, SqlError};

pub(crate) async fn execute(on: &mut AsyncPgConnection, script: &str) -> Result<(), SqlError> {
    on.batch_execute(script).await.map_err(sql_error)
}

pub(crate) async fn query(
    on: &mut AsyncPgConnection,
    query: Query<'_>,
) -> Result<Vec<Row>, SqlError> {
    let mut found = on.load(Statement(query)).await.map_err(sql_error)?;
    let mut rows = Vec::new();
    while let Some(row) = found.try_next().await.map_err(sql_error)? {
        let read = query.read_row(|at, kind| {
            let field = row.get(at).ok_or("a row has too few columns")?;
            let cell = field.value().map(|value| match kind {
                Kind::Int => FromSql::<BigInt, Pg>::from_sql(value).map(Cell::Int),
                Kind::Text => FromSql::<Text, Pg>::from_sql(value).map(Cell::Text),
                Kind::Bytes => FromSql::<Binary, Pg>::from_sql(value).map(Cell::Bytes),
            });
            cell.transpose()
        });
        rows.push(read.map_err(SqlError::new)?);
    }
    Ok(rows)
}

pub(crate) fn sql_error(error: Error) -> SqlError {
    let code = match &error {
        Error::DatabaseError(_, about) => about.sqlstate().map(|code| code.to_string()),
        _ => None,
    };
    SqlError::with_code(error, code)
}

struct Statement<'a>(Query<'a>);

impl QueryFragment<Pg> for Statement<'_> {
    fn walk_ast<'b>(&'b self, mut out: AstPass<'_, 'b, Pg>) -> diesel::QueryResult<()> {
        if !self.0.keep {
            out.unsafe_to_cache_prepared();
        }
        out.push_sql(self.0.sql);
        self.0.params.iter().try_for_each(|param| match param {
            Param::Int(number) => out.push_bind_param_value_only::<BigInt, _>(number),
            Param::Text(text) => out.push_bind_param_value_only::<Text, _>(*text),
            Param::Bytes(bytes) => out.push_bind_param_value_only::<Binary, _>(*bytes),
        })
    }
}

/// With no id of its own, a statement is cached by its text.
impl QueryId for Statement<'_> {
    type QueryId = ();
    const HAS_STATIC_QUERY_ID: bool = false;
}

impl diesel::query_builder::Query for Statement<'_> {
    type SqlType = Untyped;
}
