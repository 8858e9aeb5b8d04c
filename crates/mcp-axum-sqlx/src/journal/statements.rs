//! The log's statements that both databases share.

use std::collections::BTreeMap;

use mcp_axum::store::journal::{Entry, Head, Page, Query};
use sqlx::database::HasStatementCache;
use sqlx::{
    AssertSqlSafe, ColumnIndex, Decode, Encode, Executor, IntoArguments, Row, Type, query,
    query_as, query_scalar, raw_sql,
};

use crate::connection::Connection;
use crate::dialect::{Dialect, SqlFuture};

/// The most entries that one transaction drops.
pub(super) const PRUNE_BATCH: usize = 1000;

/// The row of `mcp_axum_events_dropped` that has the last position lost by any stream.
const ALL_STREAMS: &str = "";

pub(super) fn signed(number: impl TryInto<i64>) -> i64 {
    number.try_into().unwrap_or(i64::MAX)
}

/// What differs between the databases' logs.
pub(crate) trait JournalDialect: Dialect {
    /// Whether `mcp_axum_event_log` exists, as a count.
    const HAS_LOG: &str;

    /// Makes the tables. Once released it never changes.
    const MAKE_LOG: &str;

    /// Takes the stream, id, time and data.
    const APPEND: &str;

    /// A script that numbers what waits, and whose last row is as that of [`Self::HEAD`].
    const NUMBER: &str;

    /// Selects `head`, and `behind` as 0 or 1.
    const HEAD: &str;

    /// The entries of stream `$1` after `$2` and since `$3`, in order, through the stream's index.
    const OF_STREAM: &str;

    /// Runs before entries are dropped. It keeps other pruners out, and the head from going back.
    const BEFORE_PRUNING: &str;
}

/// A trait only so that sqlx's bounds are spelled once.
pub(crate) trait JournalStatements: JournalDialect {
    /// Makes the tables if there are none, and gives their version and secret.
    fn open_log(connection: &mut Self::Connection) -> SqlFuture<'_, (i64, String)>;

    fn append<'a>(
        connection: &'a mut Self::Connection,
        entry: &'a Entry,
        keeps_statements: bool,
        may_lack_tables: bool,
    ) -> SqlFuture<'a, ()>;

    fn number(connection: &mut Self::Connection) -> SqlFuture<'_, Head>;

    fn read<'a>(connection: &'a mut Connection<Self>, query: Query<'a>) -> SqlFuture<'a, Page>;

    /// The streams that have entries after a position, or else near the end: each with how many,
    /// and the position of its last.
    fn growth(
        connection: &mut Self::Connection,
        after: Option<i64>,
    ) -> SqlFuture<'_, Vec<(String, i64, i64)>>;

    /// Counts a stream's latest entries up to `limit`, and gives the first position among them.
    fn latest<'a>(
        connection: &'a mut Self::Connection,
        stream: &'a str,
        limit: i64,
    ) -> SqlFuture<'a, (i64, i64)>;

    fn drop_entries<'a>(
        connection: &'a mut Self::Connection,
        stream: Option<&'a str>,
        bound: i64,
    ) -> SqlFuture<'a, usize>;
}

fn head_of(position: i64, behind: i64) -> Head {
    Head {
        position: position.unsigned_abs(),
        is_behind: behind != 0,
    }
}

// Only constants are formatted into a statement. All else is bound.
impl<DB: JournalDialect + HasStatementCache> JournalStatements for DB
where
    for<'c> &'c mut DB::Connection: Executor<'c, Database = DB>,
    DB::Arguments: IntoArguments<DB>,
    usize: ColumnIndex<DB::Row>,
    for<'q> i64: Type<DB> + Encode<'q, DB> + Decode<'q, DB>,
    for<'q> String: Type<DB> + Decode<'q, DB>,
    for<'q> &'q str: Type<DB> + Encode<'q, DB>,
{
    fn open_log(connection: &mut DB::Connection) -> SqlFuture<'_, (i64, String)> {
        Box::pin(async move {
            let has_log = query_scalar::<DB, i64>(DB::HAS_LOG).persistent(false);
            if has_log.fetch_one(&mut *connection).await? == 0 {
                (&mut *connection).execute(raw_sql(DB::MAKE_LOG)).await?;
            }
            query_as("SELECT version, secret FROM mcp_axum_event_log")
                .persistent(false)
                .fetch_one(connection)
                .await
        })
    }

    fn append<'a>(
        connection: &'a mut DB::Connection,
        entry: &'a Entry,
        keeps_statements: bool,
        may_lack_tables: bool,
    ) -> SqlFuture<'a, ()> {
        Box::pin(async move {
            if may_lack_tables {
                Self::open_log(connection).await?;
            }
            let insert = query(DB::APPEND)
                .bind(entry.stream.as_str())
                .bind(entry.id.as_str())
                .bind(signed(entry.at_ms))
                .bind(entry.data.as_str())
                .persistent(keeps_statements);
            insert.execute(connection).await.map(drop)
        })
    }

    fn number(connection: &mut DB::Connection) -> SqlFuture<'_, Head> {
        Box::pin(async move {
            let mut rows = connection.fetch_all(raw_sql(DB::NUMBER)).await?;
            let row = rows.pop().ok_or(sqlx::Error::RowNotFound)?;
            Ok(head_of(row.try_get(0)?, row.try_get(1)?))
        })
    }

    fn read<'a>(connection: &'a mut Connection<DB>, wanted: Query<'a>) -> SqlFuture<'a, Page> {
        Box::pin(async move {
            let entries = match wanted.streams {
                Some(_) => format!(
                    "SELECT * FROM ({} LIMIT $4) AS one \
                     UNION ALL SELECT * FROM ({} LIMIT $4) AS other",
                    DB::OF_STREAM,
                    DB::OF_STREAM.replace("$1", "$5")
                ),
                None => "SELECT * FROM mcp_axum_events WHERE seq > $2 AND at_ms >= $3".to_owned(),
            };
            let sql = format!(
                "SELECT head, behind, \
                   (SELECT coalesce(max(seq), 0) FROM mcp_axum_events_dropped WHERE stream IN ($1, $5)), \
                   found.seq, found.stream, found.id, found.at_ms, found.data \
                 FROM ({}) AS state LEFT JOIN ({entries} ORDER BY seq LIMIT $4) AS found ON true \
                 ORDER BY found.seq",
                DB::HEAD
            );
            let [one, other] = wanted.streams.unwrap_or([ALL_STREAMS; 2]);
            let rows = query(AssertSqlSafe(sql))
                .bind(one)
                .bind(signed(wanted.after))
                .bind(signed(wanted.since_ms))
                .bind(signed(wanted.limit))
                .bind(other)
                .persistent(connection.keeps_statements)
                .fetch_all(&mut **connection)
                .await?;
            let first = rows.first().ok_or(sqlx::Error::RowNotFound)?;
            let mut page = Page {
                head: head_of(first.try_get(0)?, first.try_get(1)?),
                dropped: first.try_get::<i64, _>(2)?.unsigned_abs(),
                entries: Vec::new(),
            };
            for row in &rows {
                if let Some(position) = row.try_get::<Option<i64>, _>(3)? {
                    page.entries.push(Entry {
                        position: position.unsigned_abs(),
                        stream: row.try_get(4)?,
                        id: row.try_get(5)?,
                        at_ms: row.try_get::<i64, _>(6)?.unsigned_abs(),
                        data: row.try_get(7)?,
                    });
                }
            }
            Ok(page)
        })
    }

    fn growth(
        connection: &mut DB::Connection,
        after: Option<i64>,
    ) -> SqlFuture<'_, Vec<(String, i64, i64)>> {
        let sql = match after {
            Some(_) => {
                "SELECT stream, count(*), max(seq) FROM ( \
                   SELECT stream, seq FROM mcp_axum_events WHERE seq > $1 ORDER BY seq LIMIT 1000000 \
                 ) AS new GROUP BY stream"
            }
            None => {
                "SELECT stream, count(*), max(seq) FROM ( \
                   SELECT stream, seq FROM mcp_axum_events ORDER BY seq DESC LIMIT $1 \
                 ) AS new GROUP BY stream"
            }
        };
        let counting = query_as(sql).bind(after.unwrap_or(100_000));
        Box::pin(counting.persistent(false).fetch_all(connection))
    }

    fn latest<'a>(
        connection: &'a mut DB::Connection,
        stream: &'a str,
        limit: i64,
    ) -> SqlFuture<'a, (i64, i64)> {
        let sql = "SELECT count(*), coalesce(min(seq), 0) FROM ( \
            SELECT seq FROM mcp_axum_events WHERE stream = $1 ORDER BY seq DESC LIMIT $2) AS latest";
        let counting = query_as(sql).bind(stream).bind(limit).persistent(false);
        Box::pin(counting.fetch_one(connection))
    }

    fn drop_entries<'a>(
        connection: &'a mut DB::Connection,
        stream: Option<&'a str>,
        bound: i64,
    ) -> SqlFuture<'a, usize> {
        Box::pin(async move {
            let before = raw_sql(DB::BEFORE_PRUNING);
            (&mut *connection).execute(before).await?;
            let chosen = match stream {
                Some(_) => format!(
                    "mcp_axum_events WHERE stream = $2 AND seq <= $1 \
                     ORDER BY stream, seq LIMIT {PRUNE_BATCH}"
                ),
                None => format!(
                    "(SELECT seq, at_ms FROM mcp_axum_events ORDER BY seq LIMIT {PRUNE_BATCH}) \
                     AS oldest WHERE at_ms < $1"
                ),
            };
            let sql = format!(
                "DELETE FROM mcp_axum_events WHERE seq IN (SELECT seq FROM {chosen}) \
                 RETURNING stream, seq"
            );
            let mut delete = query_as::<DB, (String, i64)>(AssertSqlSafe(sql)).bind(bound);
            if let Some(stream) = stream {
                delete = delete.bind(stream);
            }
            let gone = delete.persistent(false).fetch_all(&mut *connection).await?;
            let mut last_of = BTreeMap::<&str, i64>::new();
            for (stream, position) in &gone {
                for stream in [stream, ALL_STREAMS] {
                    let last = last_of.entry(stream).or_default();
                    *last = (*last).max(*position);
                }
            }
            for (stream, last) in last_of {
                let note = "INSERT INTO mcp_axum_events_dropped (stream, seq) VALUES ($1, $2) \
                    ON CONFLICT (stream) DO UPDATE SET seq = $2 \
                    WHERE mcp_axum_events_dropped.seq < $2";
                let note = query(note).bind(stream).bind(last).persistent(false);
                note.execute(&mut *connection).await?;
            }
            Ok(gone.len())
        })
    }
}
