//! Drops old entries. The cost depends on how many were added, and not on the size of the log.

use std::collections::{BTreeMap, HashMap};

use mcp_axum::store::StoreError;

use super::{ALL_STREAMS, SqlJournal};
use crate::driver::Execute;
use crate::error::SqlError;
use crate::query::Kind::{Int, Text};
use crate::query::{Param, Query, Row};

/// The most entries that one transaction drops.
const BATCH: usize = 1000;
/// Past this many streams, what is known of their sizes is forgotten.
const REMEMBERED: usize = 100_000;

#[derive(Default)]
pub(super) struct StreamSizes {
    counted_to: Option<i64>,
    /// No stream has more entries than this says. It is counted only once it may have too many.
    at_most: HashMap<String, i64>,
}

impl SqlJournal {
    /// Drops one stream's entries up to a position, or any from before a time.
    pub(super) async fn drop_all(
        &self,
        stream: Option<&str>,
        bound: Param<'_>,
    ) -> Result<(), StoreError> {
        loop {
            let deadline = self.deadline();
            let mut transaction = self.pool.begin_write(deadline).await?;
            let dropping = self.drop_batch(&mut transaction, stream, bound);
            let dropped = deadline.bound("old events to go", dropping).await?;
            deadline.bound("the commit", transaction.commit()).await?;
            if dropped < BATCH {
                return Ok(());
            }
        }
    }

    async fn drop_batch(
        &self,
        on: &mut dyn Execute,
        stream: Option<&str>,
        bound: Param<'_>,
    ) -> Result<usize, SqlError> {
        on.execute(self.pool.sql.log.before_pruning).await?;
        let chosen = match stream {
            Some(_) => format!(
                "mcp_axum_events WHERE stream = $2 AND seq <= $1 \
                 ORDER BY stream, seq LIMIT {BATCH}"
            ),
            None => format!(
                "(SELECT seq, at_ms FROM mcp_axum_events ORDER BY seq LIMIT {BATCH}) \
                 AS oldest WHERE at_ms < $1"
            ),
        };
        let sql = format!(
            "DELETE FROM mcp_axum_events WHERE seq IN (SELECT seq FROM {chosen}) \
             RETURNING stream, seq"
        );

        let params: Vec<_> = [bound].into_iter().chain(stream.map(Param::Text)).collect();
        let mut gone = on
            .query(Query::new(&sql, &params, &[Text, Int]).once())
            .await?;
        let mut last_of = BTreeMap::<String, i64>::new();
        for row in &mut gone {
            for stream in [row.text(0)?, ALL_STREAMS.to_owned()] {
                let last = last_of.entry(stream).or_default();
                *last = (*last).max(row.int(1)?);
            }
        }
        for (stream, last) in last_of {
            let note = "INSERT INTO mcp_axum_events_dropped (stream, seq) VALUES ($1, $2) \
                ON CONFLICT (stream) DO UPDATE SET seq = $2 WHERE mcp_axum_events_dropped.seq < $2";
            let params = [Param::Text(&stream), Param::Int(last)];
            on.query(Query::new(note, &params, &[]).once()).await?;
        }
        Ok(gone.len())
    }

    pub(super) async fn trim_streams(&self, most: i64) -> Result<(), StoreError> {
        let sizes = &mut *self.sizes.lock().await;
        if sizes.at_most.len() > REMEMBERED {
            sizes.at_most.clear();
        }
        let growth = self.growth(sizes.counted_to).await?;
        let last = growth.iter().map(|(_, _, last)| *last).max();
        for (stream, added, _) in growth {
            let size = match sizes.at_most.get(&stream).map(|size| size + added) {
                Some(size) if size <= most => size,
                _ => self.trim(&stream, most).await?,
            };
            sizes.at_most.insert(stream, size);
        }
        sizes.counted_to = last.or(sizes.counted_to);
        Ok(())
    }

    /// The streams that have entries after a position, or else near the end: each with how many,
    /// and the position of its last.
    async fn growth(&self, after: Option<i64>) -> Result<Vec<(String, i64, i64)>, StoreError> {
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

        let params = [Param::Int(after.unwrap_or(100_000))];
        let counting = Query::new(sql, &params, &[Text, Int, Int]).once();
        let rows = self.pool.read(self.deadline(), counting).await?;
        let read = |mut row: Row| Ok((row.text(0)?, row.int(1)?, row.int(2)?));
        let growth: Result<_, SqlError> = rows.into_iter().map(read).collect();
        growth.map_err(StoreError::new)
    }

    /// Gives the number of entries that are left.
    async fn trim(&self, stream: &str, most: i64) -> Result<i64, StoreError> {
        let sql = "SELECT count(*), coalesce(min(seq), 0) FROM ( \
            SELECT seq FROM mcp_axum_events WHERE stream = $1 ORDER BY seq DESC LIMIT $2) AS latest";
        let params = [Param::Text(stream), Param::Int(most.saturating_add(1))];
        let counting = Query::new(sql, &params, &[Int, Int]).once();
        let latest = Row::only(self.pool.read(self.deadline(), counting).await?);
        let latest = latest.and_then(|row| Ok((row.int(0)?, row.int(1)?)));
        let (count, first) = latest.map_err(StoreError::new)?;
        if count > most {
            self.drop_all(Some(stream), Param::Int(first)).await?;
        }
        Ok(count.min(most))
    }
}
