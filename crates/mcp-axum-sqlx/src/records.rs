//! The statements that both databases share.

use mcp_axum::store::{Record, Write};
use sqlx::database::HasStatementCache;
use sqlx::{
    AssertSqlSafe, ColumnIndex, Decode, Encode, Executor, IntoArguments, Type, query_as,
    query_scalar,
};

use crate::connection::Connection;
use crate::dialect::{Dialect, SqlFuture};

/// The most records that one transaction of a sweep deletes.
pub(crate) const SWEEP_BATCH: usize = 500;

/// No key with this prefix sorts later. A range uses the index, and has no wildcards.
fn last_with(prefix: &str) -> String {
    format!("{prefix}{}", "\x7f".repeat(255))
}

/// A trait only so that sqlx's bounds are spelled once.
pub(crate) trait RecordStatements: Dialect {
    fn get<'a>(connection: &'a mut Connection<Self>, key: &'a str)
    -> SqlFuture<'a, Option<Record>>;

    fn write<'a>(connection: &'a mut Connection<Self>, write: &'a Write) -> SqlFuture<'a, bool>;

    fn count<'a>(connection: &'a mut Connection<Self>, prefix: &'a str) -> SqlFuture<'a, u64>;

    fn keys<'a>(
        connection: &'a mut Connection<Self>,
        prefix: &'a str,
        after: &'a str,
        limit: usize,
    ) -> SqlFuture<'a, Vec<String>>;

    /// Deletes a batch of expired records, and says how many.
    fn sweep(connection: &mut Connection<Self>) -> SqlFuture<'_, usize>;

    /// Runs the migrations that are due, and gives the version that the tables had.
    fn migrate(connection: &mut Connection<Self>) -> SqlFuture<'_, i64>;
}

// Only the dialect's constants are formatted into a statement. All else is bound.
impl<DB: Dialect + HasStatementCache> RecordStatements for DB
where
    for<'c> &'c mut DB::Connection: Executor<'c, Database = DB>,
    DB::Arguments: IntoArguments<DB>,
    usize: ColumnIndex<DB::Row>,
    for<'q> i64: Type<DB> + Encode<'q, DB> + Decode<'q, DB>,
    for<'q> Vec<u8>: Type<DB> + Decode<'q, DB>,
    for<'q> String: Type<DB> + Decode<'q, DB>,
    for<'q> &'q str: Type<DB> + Encode<'q, DB>,
    for<'q> &'q [u8]: Type<DB> + Encode<'q, DB>,
{
    fn get<'a>(connection: &'a mut Connection<DB>, key: &'a str) -> SqlFuture<'a, Option<Record>> {
        Box::pin(async move {
            let sql = format!(
                "SELECT value, version FROM mcp_axum_records WHERE key = $1 AND expires_at_ms > {}",
                DB::NOW
            );
            let row = query_as(AssertSqlSafe(sql))
                .bind(key)
                .persistent(connection.keeps_statements)
                .fetch_optional(&mut **connection)
                .await?;
            Ok(row.map(|(value, version)| Record::new(value, version)))
        })
    }

    fn write<'a>(connection: &'a mut Connection<DB>, write: &'a Write) -> SqlFuture<'a, bool> {
        Box::pin(async move {
            let now = DB::NOW;
            let sql = match (&write.new, write.expected) {
                (Some(_), None) => format!(
                    "INSERT INTO mcp_axum_records (key, version, value, expires_at_ms) \
                     VALUES ($1, $2, $3, {now} + $4) ON CONFLICT (key) DO UPDATE \
                     SET version = $2, value = $3, expires_at_ms = {now} + $4 \
                     WHERE mcp_axum_records.expires_at_ms <= {now} RETURNING version"
                ),
                (Some(_), Some(_)) => format!(
                    "UPDATE mcp_axum_records \
                     SET version = $2, value = $3, expires_at_ms = {now} + $4 \
                     WHERE key = $1 AND version = $5 AND expires_at_ms > {now} RETURNING version"
                ),
                (None, Some(_)) => format!(
                    "DELETE FROM mcp_axum_records \
                     WHERE key = $1 AND version = $2 AND expires_at_ms > {now} RETURNING version"
                ),
                (None, None) => return Ok(Self::get(connection, &write.key).await?.is_none()),
            };
            let mut statement =
                query_scalar::<DB, i64>(AssertSqlSafe(sql)).bind(write.key.as_str());
            if let Some((record, lifetime)) = &write.new {
                // Room is left to add the clock.
                let lifetime = lifetime.as_millis().min(1 << 62) as i64;
                statement = statement
                    .bind(record.version)
                    .bind(record.value.as_slice())
                    .bind(lifetime);
            }
            if let Some(expected) = write.expected {
                statement = statement.bind(expected);
            }
            Ok(!statement
                .persistent(connection.keeps_statements)
                .fetch_all(&mut **connection)
                .await?
                .is_empty())
        })
    }

    fn count<'a>(connection: &'a mut Connection<DB>, prefix: &'a str) -> SqlFuture<'a, u64> {
        Box::pin(async move {
            let last = last_with(prefix);
            let sql = format!(
                "SELECT count(*) FROM mcp_axum_records WHERE key BETWEEN $1 AND $2 AND expires_at_ms > {}",
                DB::NOW
            );
            let count: i64 = query_scalar(AssertSqlSafe(sql))
                .bind(prefix)
                .bind(last.as_str())
                .persistent(connection.keeps_statements)
                .fetch_one(&mut **connection)
                .await?;
            Ok(count.unsigned_abs())
        })
    }

    fn keys<'a>(
        connection: &'a mut Connection<DB>,
        prefix: &'a str,
        after: &'a str,
        limit: usize,
    ) -> SqlFuture<'a, Vec<String>> {
        Box::pin(async move {
            let (first, above) = if after < prefix {
                (prefix, ">=")
            } else {
                (after, ">")
            };
            let sql = format!(
                "SELECT key FROM mcp_axum_records WHERE key {above} $1 AND key <= $2 AND expires_at_ms > {} ORDER BY key LIMIT $3",
                DB::NOW
            );
            query_scalar(AssertSqlSafe(sql))
                .bind(first)
                .bind(last_with(prefix).as_str())
                .bind(i64::try_from(limit).unwrap_or(i64::MAX))
                .persistent(connection.keeps_statements)
                .fetch_all(&mut **connection)
                .await
        })
    }

    fn sweep(connection: &mut Connection<DB>) -> SqlFuture<'_, usize> {
        Box::pin(async move {
            let (now, skip_locked) = (DB::NOW, DB::SKIP_LOCKED);
            let sql = format!(
                "DELETE FROM mcp_axum_records WHERE key IN ( \
                   SELECT key FROM mcp_axum_records WHERE expires_at_ms <= {now} \
                   ORDER BY expires_at_ms LIMIT {SWEEP_BATCH} {skip_locked} \
                 ) RETURNING version"
            );
            Ok(query_scalar::<DB, i64>(AssertSqlSafe(sql))
                .persistent(connection.keeps_statements)
                .fetch_all(&mut **connection)
                .await?
                .len())
        })
    }

    fn migrate(connection: &mut Connection<DB>) -> SqlFuture<'_, i64> {
        Box::pin(async move {
            // Not `CREATE TABLE IF NOT EXISTS`, which needs the right to create at every start.
            let has_tables: i64 = query_scalar(DB::HAS_TABLES)
                .persistent(false)
                .fetch_one(&mut **connection)
                .await?;
            let found = match has_tables {
                0 => 0,
                _ => {
                    query_scalar("SELECT version FROM mcp_axum_schema")
                        .persistent(false)
                        .fetch_one(&mut **connection)
                        .await?
                }
            };
            for (version, script) in (1_i64..)
                .zip(DB::MIGRATIONS)
                .filter(|(version, _)| *version > found)
            {
                connection.execute(sqlx::raw_sql(*script)).await?;
                sqlx::query("UPDATE mcp_axum_schema SET version = $1")
                    .bind(version)
                    .persistent(false)
                    .execute(&mut **connection)
                    .await?;
            }
            Ok(found)
        })
    }
}
