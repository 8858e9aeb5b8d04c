//! Makes and migrates the table of records, or gives the SQL to an app that does so itself.

use std::sync::Arc;

use mcp_axum::store::StoreError;

use crate::deadline::Deadline;
use crate::dialect::{Dialect, Failure, Sql};
use crate::driver::Execute;
use crate::error::{OpenError, SqlError};
use crate::pool::Pool;
use crate::query::{Kind, Param, Query, Row};

/// One step in making the store's tables, for an app's own migration tool. A released step never
/// changes, and a later release only adds steps.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Migration {
    /// Such as `mcp_axum_records_1`. Only an app with events needs those named `mcp_axum_events_…`.
    pub name: String,
    /// Statements to run once, in the schema that the store will use.
    pub sql: String,
}

impl Dialect {
    /// The steps that make the store's tables, in order.
    pub fn migrations(self) -> Vec<Migration> {
        let events = Migration {
            name: "mcp_axum_events_1".to_owned(),
            sql: self.sql().log.make.to_owned(),
        };
        of_records(self.sql()).chain([events]).collect()
    }
}

fn of_records(sql: &Sql) -> impl Iterator<Item = Migration> + use<> {
    (1..)
        .zip(sql.migrations)
        .map(|(version, script)| Migration {
            name: format!("mcp_axum_records_{version}"),
            sql: format!("{script}UPDATE mcp_axum_schema SET version = {version};\n"),
        })
}

/// Not `CREATE TABLE IF NOT EXISTS`, which needs the right to create at every start.
pub(crate) async fn has_table(
    on: &mut dyn Execute,
    sql: &Sql,
    name: &str,
) -> Result<bool, SqlError> {
    let name = [Param::Text(name)];
    let rows = on
        .query(Query::new(sql.has_table, &name, &[Kind::Int]).once())
        .await?;
    Ok(Row::only(rows)?.int(0)? > 0)
}

/// Runs the migrations that are due.
pub(crate) async fn migrate(pool: &Arc<Pool>, deadline: Deadline) -> Result<(), OpenError> {
    let mut transaction = pool.begin(pool.sql.begin_migration, deadline).await?;
    let found = deadline
        .bound("the tables' version", version(&mut transaction, pool.sql))
        .await?;
    let known = pool.sql.migrations.len() as i64;
    if found > known {
        return Err(OpenError::NewerTables { found, known });
    }
    for migration in of_records(pool.sql).skip(found.try_into().unwrap_or(0)) {
        let migrated = deadline.wait("the migrations", transaction.execute(&migration.sql));
        migrated
            .await?
            .map_err(|error| match pool.sql.failure(&error) {
                Some(Failure::Forbidden) => OpenError::MissingTables(StoreError::new(error)),
                _ => OpenError::Database(StoreError::new(error)),
            })?;
    }
    Ok(deadline.bound("the commit", transaction.commit()).await?)
}

async fn version(on: &mut dyn Execute, sql: &Sql) -> Result<i64, SqlError> {
    if !has_table(on, sql, "mcp_axum_schema").await? {
        return Ok(0);
    }
    let version = Query::new("SELECT version FROM mcp_axum_schema", &[], &[Kind::Int]);
    Row::only(on.query(version.once()).await?)?.int(0)
}

/// With a write-ahead log, SQLite's reads go on while a transaction is open.
pub(crate) async fn switch_to_wal(pool: &Arc<Pool>, deadline: Deadline) -> Result<(), OpenError> {
    // When two processes switch at once, one fails without regard to its busy timeout.
    let switching = pool.while_busy(|| async {
        let switch = Query::new("PRAGMA journal_mode = WAL", &[], &[Kind::Text]);
        Row::only(pool.acquire().await?.query(switch.once()).await?)?.text(0)
    });
    match deadline.bound("the switch to WAL mode", switching).await? {
        mode if mode == "wal" => Ok(()),
        mode => Err(OpenError::NoWriteAheadLog { mode }),
    }
}
