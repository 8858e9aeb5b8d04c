//! The statements on the table of records.

use mcp_axum::store::{Record, Write};

use crate::dialect::Sql;
use crate::driver::Execute;
use crate::error::SqlError;
use crate::query::Kind::{Bytes, Int, Text};
use crate::query::{Kind, Param, Query, Row};

/// The most records that one transaction of a sweep deletes.
pub(crate) const SWEEP_BATCH: usize = 500;

/// Only the dialect's constants are formatted into a statement. All else is bound.
pub(crate) struct Records {
    get: String,
    count: String,
    keys: String,
    scan: String,
    sweep: String,
    alone: Writes,
    in_call: Writes,
    opening_call: Writes,
}

/// Which transaction a write is in.
#[derive(Clone, Copy)]
pub(crate) enum Within {
    /// One of the store's own.
    Store,
    /// A handler's, where it must reserve its key.
    Call,
    /// A handler's that has had only its `BEGIN`. The write must be an insert.
    OpeningCall,
}

struct Writes {
    insert: String,
    update: String,
    delete: String,
}

impl Writes {
    fn new(now: &str, condition: &str) -> Self {
        let change = format!("SET version = $2, value = $3, expires_at_ms = {now} + $4");
        let is_live = format!("expires_at_ms > {now} AND {condition} RETURNING version");
        Self {
            insert: format!(
                "INSERT INTO mcp_axum_records (key, version, value, expires_at_ms) \
                 SELECT $1, $2, $3, {now} + $4 WHERE {condition} ON CONFLICT (key) DO UPDATE {change} \
                 WHERE mcp_axum_records.expires_at_ms <= {now} RETURNING version"
            ),
            update: format!(
                "UPDATE mcp_axum_records {change} WHERE key = $1 AND version = $5 AND {is_live}"
            ),
            delete: format!(
                "DELETE FROM mcp_axum_records WHERE key = $1 AND version = $2 AND {is_live}"
            ),
        }
    }
}

/// Room is left to add the clock.
pub(crate) fn lifetime_param(lifetime: std::time::Duration) -> Param<'static> {
    Param::number(lifetime.as_millis().min(1 << 62))
}

/// No key with this prefix sorts later. A range uses the index, and has no wildcards.
fn last_with(prefix: &str) -> String {
    format!("{prefix}{}", "\x7f".repeat(255))
}

impl Records {
    pub(crate) fn new(sql: &Sql) -> Self {
        let (now, skip_locked) = (sql.now, sql.skip_locked);
        // Without the sum, PostgreSQL may also walk the index of expiries, which has every record.
        let live = format!("FROM mcp_axum_records WHERE expires_at_ms + 0 > {now}");
        let range = "key BETWEEN $1 AND $2 AND key <> $3 ORDER BY key LIMIT $4";
        Self {
            get: format!("SELECT value, version {live} AND key = $1"),
            count: format!("SELECT count(*) {live} AND key BETWEEN $1 AND $2"),
            keys: format!("SELECT key {live} AND {range}"),
            scan: format!("SELECT key, value, version {live} AND {range}"),
            sweep: format!(
                "DELETE FROM mcp_axum_records WHERE key IN ( \
                   SELECT key FROM mcp_axum_records WHERE expires_at_ms <= {now} \
                   ORDER BY expires_at_ms LIMIT {SWEEP_BATCH} {skip_locked} \
                 ) RETURNING version"
            ),
            alone: Writes::new(now, "true"),
            in_call: Writes::new(now, sql.reserve_key.unwrap_or("true")),
            opening_call: Writes::new(now, sql.begin_by_insert.unwrap_or("true")),
        }
    }

    pub(crate) async fn get(
        &self,
        on: &mut dyn Execute,
        key: &str,
    ) -> Result<Option<Record>, SqlError> {
        let mut rows = on
            .query(Query::new(&self.get, &[Param::Text(key)], &[Bytes, Int]))
            .await?;
        let record = |mut row: Row| Ok(Record::new(row.bytes(0)?, row.int(1)?));
        rows.pop().map(record).transpose()
    }

    pub(crate) async fn write(
        &self,
        on: &mut dyn Execute,
        write: &Write,
        within: Within,
    ) -> Result<bool, SqlError> {
        let writes = match within {
            Within::Store => &self.alone,
            Within::Call => &self.in_call,
            Within::OpeningCall => &self.opening_call,
        };
        let sql = match (&write.new, write.expected) {
            (Some(_), None) => &writes.insert,
            (Some(_), Some(_)) => &writes.update,
            (None, Some(_)) => &writes.delete,
            (None, None) => return Ok(self.get(on, &write.key).await?.is_none()),
        };
        let mut params = vec![Param::Text(&write.key)];
        if let Some((record, lifetime)) = &write.new {
            let lifetime = lifetime_param(*lifetime);
            params.extend([
                Param::Int(record.version),
                Param::Bytes(&record.value),
                lifetime,
            ]);
        }
        params.extend(write.expected.map(Param::Int));
        Ok(!on.query(Query::new(sql, &params, &[Int])).await?.is_empty())
    }

    pub(crate) async fn count(&self, on: &mut dyn Execute, prefix: &str) -> Result<u64, SqlError> {
        let last = last_with(prefix);
        let params = [prefix, &last].map(Param::Text);
        let rows = on.query(Query::new(&self.count, &params, &[Int])).await?;
        Ok(Row::only(rows)?.int(0)?.unsigned_abs())
    }

    pub(crate) async fn keys(
        &self,
        on: &mut dyn Execute,
        prefix: &str,
        after: &str,
        limit: usize,
    ) -> Result<Vec<String>, SqlError> {
        let rows = in_range(on, (&self.keys, &[Text]), prefix, after, limit).await?;
        rows.into_iter().map(|mut row| row.text(0)).collect()
    }

    pub(crate) async fn scan(
        &self,
        on: &mut dyn Execute,
        prefix: &str,
        after: &str,
        limit: usize,
    ) -> Result<Vec<(String, Record)>, SqlError> {
        let rows = in_range(on, (&self.scan, &[Text, Bytes, Int]), prefix, after, limit).await?;
        let record = |mut row: Row| Ok((row.text(0)?, Record::new(row.bytes(1)?, row.int(2)?)));
        rows.into_iter().map(record).collect()
    }

    /// Deletes a batch of expired records, and says how many.
    pub(crate) async fn sweep(&self, on: &mut dyn Execute) -> Result<usize, SqlError> {
        Ok(on.query(Query::new(&self.sweep, &[], &[Int])).await?.len())
    }
}

async fn in_range(
    on: &mut dyn Execute,
    (sql, columns): (&str, &[Kind]),
    prefix: &str,
    after: &str,
    limit: usize,
) -> Result<Vec<Row>, SqlError> {
    let last = last_with(prefix);
    let [first, last, after] = [prefix.max(after), &last, after].map(Param::Text);
    let params = [first, last, after, Param::number(limit)];
    on.query(Query::new(sql, &params, columns)).await
}
