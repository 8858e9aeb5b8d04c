//! Reads the log. Only constants are formatted into a statement, and all else is bound.

use mcp_axum::store::journal::{Entry, Head, Page, Query as Wanted};

use super::ALL_STREAMS;
use crate::dialect::LogSql;
use crate::driver::Execute;
use crate::error::SqlError;
use crate::query::Kind::{Int, Text};
use crate::query::{Param, Query, Row};

pub(super) async fn head(on: &mut dyn Execute, log: &LogSql) -> Result<Head, SqlError> {
    head_in(&Row::only(
        on.query(Query::new(log.head, &[], &[Int, Int])).await?,
    )?)
}

fn head_in(row: &Row) -> Result<Head, SqlError> {
    Ok(Head {
        position: row.int(0)?.unsigned_abs(),
        is_behind: row.int(1)? != 0,
    })
}

pub(super) async fn page(
    on: &mut dyn Execute,
    log: &LogSql,
    wanted: Wanted<'_>,
) -> Result<Page, SqlError> {
    let entries = match wanted.streams {
        Some(_) => format!(
            "SELECT * FROM ({} LIMIT $4) AS one \
             UNION ALL SELECT * FROM ({} LIMIT $4) AS other",
            log.of_stream,
            log.of_stream.replace("$1", "$5")
        ),
        None => "SELECT * FROM mcp_axum_events WHERE seq > $2 AND at_ms >= $3".to_owned(),
    };
    let sql = format!(
        "SELECT head, behind, \
           (SELECT coalesce(max(seq), 0) FROM mcp_axum_events_dropped WHERE stream IN ($1, $5)), \
           found.seq, found.stream, found.id, found.at_ms, found.data \
         FROM ({}) AS state LEFT JOIN ({entries} ORDER BY seq LIMIT $4) AS found ON true \
         ORDER BY found.seq",
        log.head
    );
    let [one, other] = wanted.streams.unwrap_or([ALL_STREAMS; 2]).map(Param::Text);

    let [after, since] = [wanted.after, wanted.since_ms].map(Param::number);
    let params = [one, after, since, Param::number(wanted.limit), other];
    let columns = [Int, Int, Int, Int, Text, Text, Int, Text];
    let mut rows = on.query(Query::new(&sql, &params, &columns)).await?;
    let entry = |row: &mut Row| {
        Ok(Entry {
            position: row.int(3)?.unsigned_abs(),
            stream: row.text(4)?,
            id: row.text(5)?,
            at_ms: row.int(6)?.unsigned_abs(),
            data: row.text(7)?,
        })
    };
    let found = rows.iter_mut().filter(|row| !row.is_null(3));
    let entries = found.map(entry).collect::<Result<_, SqlError>>()?;
    let state = Row::only(rows)?;
    Ok(Page {
        head: head_in(&state)?,
        dropped: state.int(2)?.unsigned_abs(),
        entries,
    })
}
