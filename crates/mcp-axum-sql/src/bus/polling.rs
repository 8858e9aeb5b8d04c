//! Hears the bus by polling, where `LISTEN` is not to be had.
//!
//! A message is a record whose key starts with the id of its transaction. Each poll reads those of
//! the transactions that had not ended at the poll before, so one that commits late is not missed.

use std::sync::Arc;
use std::time::Duration;

use futures_util::{StreamExt, stream};
use mcp_axum::host::warn_repeated;
use mcp_axum::store::{BusStream, StoreError};
use tokio::time::{Instant, sleep};

use crate::deadline::Deadline;
use crate::driver::Execute;
use crate::error::SqlError;
use crate::pool::Pool;
use crate::query::{Kind, Param, Query, Row};

const PERIOD: Duration = Duration::from_millis(200);
/// How long a message lasts.
const LIFETIME_MS: u32 = 60_000;
/// How long the record lasts that says that some instance polls. It outlasts restarts, since a
/// transaction that began before it was written stores no message.
const POLLED_MS: u32 = 24 * 3_600_000;
/// That record is renewed this often. After a longer pause between polls, the stream ends.
const RENEWAL: Duration = Duration::from_secs(20);
/// A subscriber that is further behind has its stream ended.
const MOST_MESSAGES: usize = 10_000;

/// The statement that stores the message `$2`, if `$3` is 1 or some instance is known to poll.
pub(super) fn keep_message(now: &str) -> String {
    format!(
        "INSERT INTO mcp_axum_records (key, version, value, expires_at_ms) \
         SELECT 'bus:' || lpad(pg_current_xact_id()::text, 20, '0') || ':' || gen_random_uuid(), \
           0, convert_to($2, 'UTF8'), {now} + {LIFETIME_MS} \
         WHERE $3 = 1 OR EXISTS ( \
           SELECT FROM mcp_axum_records WHERE key = 'bus-polled' AND expires_at_ms > {now})"
    )
}

/// Takes the last poll's snapshot. Each row has this poll's, whether the server has gone back in
/// time since, as at a failover, and a message or null.
const POLL: &str = "SELECT pg_current_snapshot()::text, \
      (pg_snapshot_xmax(pg_current_snapshot()) < pg_snapshot_xmax($1::pg_snapshot))::int::bigint, new.message \
    FROM (SELECT) AS one LEFT JOIN ( \
      SELECT kept.message FROM ( \
        SELECT id::text AS first, id::text AS last FROM pg_snapshot_xip($1::pg_snapshot) AS id \
        UNION ALL SELECT pg_snapshot_xmax($1::pg_snapshot)::text, repeat('9', 20) \
      ) AS unseen, LATERAL ( \
        SELECT convert_from(value, 'UTF8') AS message FROM mcp_axum_records \
        WHERE key > 'bus:' || lpad(first, 20, '0') AND key < 'bus:' || lpad(last, 20, '0') || ';' \
        ORDER BY key LIMIT $2 \
      ) AS kept LIMIT $2 \
    ) AS new ON true";

struct Poller {
    pool: Arc<Pool>,
    timeout: Duration,
    snapshot: String,
    polled: Instant,
    renewed: Instant,
}

pub(super) async fn subscribe(pool: Arc<Pool>, timeout: Duration) -> Result<BusStream, StoreError> {
    let now = Instant::now();
    let snapshot = Deadline::after(timeout)
        .bound("the bus", announce(&pool))
        .await?;
    let poller = Poller {
        pool,
        timeout,
        snapshot,
        polled: now,
        renewed: now,
    };
    let batches = stream::unfold(poller, |mut poller| async move {
        sleep(PERIOD).await;
        match Deadline::after(poller.timeout)
            .bound("the bus", poller.poll())
            .await
        {
            Ok(messages) => return Some((stream::iter(messages), poller)),
            Err(_) if poller.pool.is_closed() => {}
            Err(error) => warn_repeated("the bus could not be polled", &error),
        }
        None
    });
    Ok(Box::pin(batches.flatten()))
}

/// Tells instances that listen to store their messages too, and gives a snapshot.
async fn announce(pool: &Arc<Pool>) -> Result<String, SqlError> {
    let sql = format!(
        "INSERT INTO mcp_axum_records (key, version, value, expires_at_ms) \
         VALUES ('bus-polled', 0, '', {} + {POLLED_MS}) ON CONFLICT (key) \
         DO UPDATE SET expires_at_ms = excluded.expires_at_ms RETURNING pg_current_snapshot()::text",
        pool.sql.now
    );
    let mut connection = pool.acquire().await?;
    connection.begin(pool.sql.begin_write).await?;
    let rows = connection
        .query(Query::new(&sql, &[], &[Kind::Text]).once())
        .await?;
    connection.commit().await?;
    Row::only(rows)?.text(0)
}

impl Poller {
    async fn poll(&mut self) -> Result<Vec<String>, SqlError> {
        let started = Instant::now();
        if self.renewed.elapsed() >= RENEWAL {
            announce(&self.pool).await?;
            self.renewed = started;
        }
        let params = [Param::Text(&self.snapshot), Param::number(MOST_MESSAGES)];
        let poll = Query::new(POLL, &params, &[Kind::Text, Kind::Int, Kind::Text]);
        let mut rows = self.pool.acquire().await?.query(poll).await?;
        let is_behind = rows.len() >= MOST_MESSAGES || self.polled.elapsed() >= RENEWAL;
        let messages = rows.iter_mut().filter(|row| !row.is_null(2));
        let messages = messages.map(|row| row.text(2)).collect();
        let mut last = Row::only(rows)?;
        if is_behind || last.int(1)? != 0 {
            return Err(SqlError::new("messages may have been missed"));
        }
        (self.snapshot, self.polled) = (last.text(0)?, started);
        messages
    }
}
