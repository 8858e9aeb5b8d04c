//! Connects to the database, and creates what is missing. Instances may do so at the same time.
//!
//! An account's name is stored as bytes, since PostgreSQL's text cannot hold a NUL.

use std::time::Duration;

use sqlx::pool::{PoolConnection, PoolOptions};
use sqlx::postgres::PgConnectOptions;
use sqlx::sqlite::SqliteConnectOptions;
use sqlx::{
    AssertSqlSafe, ConnectOptions, Connection, Database, PgPool, Postgres, SqlitePool, Transaction,
    raw_sql,
};
use tokio::time::timeout;

use super::Ledger;
use crate::Failure;
use crate::settings::variable;

const PATIENCE: Duration = Duration::from_secs(10);

pub(crate) async fn connect(url: Option<&str>) -> Result<Ledger, Failure> {
    let Some(url) = url else {
        return Ok(Ledger::Memory(Default::default()));
    };
    match url.split_once(':') {
        Some(("sqlite", _)) => sqlite(url.parse()?).await.map(Ledger::Sqlite),
        Some(("postgres" | "postgresql", _)) => postgres(url.parse()?).await.map(Ledger::Postgres),
        _ => Err("it must be `sqlite://PATH` or `postgres://…`".into()),
    }
}

fn pool<DB: Database>() -> Result<PoolOptions<DB>, Failure> {
    let size = variable("POOL").map_or(Ok(24), |size| size.parse());
    Ok(PoolOptions::new()
        .max_connections(size.map_err(|error| format!("TESTBED_POOL: {error}"))?)
        // Sooner than a silent reply becomes a stream, so that an outage is a 503.
        .acquire_timeout(Duration::from_secs(4)))
}

async fn sqlite(options: SqliteConnectOptions) -> Result<SqlitePool, Failure> {
    if let Some(folder) = options.get_filename().parent() {
        std::fs::create_dir_all(folder)?;
    }
    let options = options.create_if_missing(true);
    let pool = pool()?.connect_with(options).await?;
    let script = "CREATE TABLE IF NOT EXISTS accounts (name BLOB PRIMARY KEY, balance BIGINT NOT NULL); \
        CREATE TABLE IF NOT EXISTS definitions \
        (issuer TEXT, tenant BLOB, name TEXT, reply BLOB NOT NULL, PRIMARY KEY (issuer, tenant, name))";
    raw_sql(script).execute(&pool).await?;
    Ok(pool)
}

async fn postgres(options: PgConnectOptions) -> Result<PgPool, Failure> {
    const NO_SUCH_DATABASE: &[&str] = &["3D000"];
    // pgbouncer refuses this parameter.
    let options = options.extra_float_digits(None);
    if let Err(error) = options.connect().await
        && has_code(&error, NO_SUCH_DATABASE)
    {
        create_database(&options).await?;
    }
    let pool = pool()?.connect_with(options).await?;
    // Without the lock, one of two that create the table at once fails.
    let script = "SELECT pg_advisory_xact_lock(hashtext('testbed accounts')); \
        CREATE TABLE IF NOT EXISTS accounts (name bytea PRIMARY KEY, balance bigint NOT NULL); \
        CREATE TABLE IF NOT EXISTS definitions \
        (issuer text, tenant bytea, name text, reply bytea NOT NULL, PRIMARY KEY (issuer, tenant, name))";
    raw_sql(script).execute(&pool).await?;
    Ok(pool)
}

async fn create_database(options: &PgConnectOptions) -> sqlx::Result<()> {
    const MADE_BY_ANOTHER: &[&str] = &["42P04", "23505"];
    let name = options.get_database().unwrap_or(options.get_username());
    let statement = format!("CREATE DATABASE \"{}\"", name.replace('"', "\"\""));
    let mut server = options.clone().database("postgres").connect().await?;
    match raw_sql(AssertSqlSafe(statement)).execute(&mut server).await {
        Err(error) if !has_code(&error, MADE_BY_ANOTHER) => Err(error),
        _ => Ok(()),
    }
}

fn has_code(error: &sqlx::Error, codes: &[&str]) -> bool {
    let code = error.as_database_error().and_then(|error| error.code());
    code.is_some_and(|code| codes.contains(&&*code))
}

/// A connection for the app's own statements. sqlx would wait for ever to take a dead one back.
pub(super) struct Borrowed(PoolConnection<Postgres>);

impl Borrowed {
    pub(super) async fn from(pool: &PgPool) -> sqlx::Result<Self> {
        pool.acquire().await.map(Self)
    }

    pub(super) async fn begin(&mut self) -> sqlx::Result<Transaction<'_, Postgres>> {
        self.0.begin().await
    }
}

impl Drop for Borrowed {
    fn drop(&mut self) {
        tokio::spawn(timeout(PATIENCE, self.0.return_to_pool()));
    }
}

pub(super) async fn in_time<T>(work: impl Future<Output = sqlx::Result<T>>) -> sqlx::Result<T> {
    timeout(PATIENCE, work)
        .await
        .map_err(std::io::Error::from)?
}
