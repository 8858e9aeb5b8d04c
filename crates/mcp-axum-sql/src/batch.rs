//! Many writes to the table of records, in few statements.

use mcp_axum::store::Write;

use crate::dialect::Sql;
use crate::driver::Execute;
use crate::error::SqlError;
use crate::query::{Kind, Param, Query};
use crate::records::{Records, Within, lifetime_param};

/// SQLite looks each parameter's name up in a list.
const ROWS_AT_ONCE: usize = 64;

/// Says whether every write applied. If not, the transaction must be rolled back.
pub(crate) async fn write_all(
    on: &mut dyn Execute,
    sql: &Sql,
    records: &Records,
    writes: &[Write],
) -> Result<bool, SqlError> {
    let kind = |write: &Write| (write.expected.is_some(), write.new.is_some());
    let runs = writes.chunk_by(|a, b| kind(a) == kind(b) && kind(a).0 != kind(a).1);
    let runs: Vec<_> = runs.flat_map(|run| run.chunks(ROWS_AT_ONCE)).collect();
    for run in runs {
        let applied = match run {
            [only] => records.write(on, only, Within::Store).await?,
            _ => {
                let (text, params) = statement(sql.now, run);
                let query = Query::new(&text, &params, &[Kind::Int]).once();
                on.query(query).await?.len() == run.len()
            }
        };
        if !applied {
            return Ok(false);
        }
    }
    Ok(true)
}

/// For writes that all insert, or all delete.
fn statement<'a>(now: &str, writes: &'a [Write]) -> (String, Vec<Param<'a>>) {
    let (mut rows, mut params) = (Vec::new(), Vec::new());
    for write in writes {
        let [key, version, value, lifetime] = [1, 2, 3, 4].map(|at| params.len() + at);
        params.push(Param::Text(&write.key));
        params.extend(write.expected.map(Param::Int));
        rows.push(match &write.new {
            Some((record, lasts)) => {
                params.extend([
                    Param::Int(record.version),
                    Param::Bytes(&record.value),
                    lifetime_param(*lasts),
                ]);
                format!("(${key}, ${version}, ${value}, {now} + ${lifetime})")
            }
            None => format!("(key = ${key} AND version = ${version})"),
        });
    }
    let text = match writes[0].new {
        Some(_) => format!(
            "INSERT INTO mcp_axum_records (key, version, value, expires_at_ms) VALUES {} \
             ON CONFLICT (key) DO UPDATE SET version = excluded.version, value = excluded.value, \
             expires_at_ms = excluded.expires_at_ms \
             WHERE mcp_axum_records.expires_at_ms <= {now} RETURNING version",
            rows.join(", ")
        ),
        None => format!(
            "DELETE FROM mcp_axum_records WHERE ({}) AND expires_at_ms + 0 > {now} RETURNING version",
            rows.join(" OR ")
        ),
    };
    (text, params)
}
