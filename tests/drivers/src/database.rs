//! What the server needs of a driver. Each is written with that driver's own API.

use axum::extract::FromRequestParts;
use mcp_axum::Error;
use mcp_axum_events::{Emitter, Event};
use mcp_axum_sql::{Dialect, SqlStore};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sqlx::postgres::PgConnectOptions;
use sqlx::sqlite::SqliteConnectOptions;
use sqlx::{AssertSqlSafe, ConnectOptions, raw_sql};

use crate::Failure;

/// Every statement here takes a name and a number, and may give a row whose column `n` is a number.
#[derive(Clone, Copy)]
pub struct Statement<'a> {
    pub sql: &'static str,
    pub name: &'a [u8],
    pub number: i64,
}

pub type Found = Result<Option<i64>, Failure>;

/// The name of an account.
#[derive(Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Account(#[schemars(length(max = 512))] pub String);

impl Account {
    /// Gives the new balance, or no row if it would overflow.
    pub fn add(&self, number: i64) -> Statement<'_> {
        let sql = "INSERT INTO accounts (name, balance) VALUES ($1, $2) ON CONFLICT (name) DO UPDATE \
            SET balance = accounts.balance + $2 WHERE CASE WHEN $2 >= 0 \
            THEN accounts.balance <= 9223372036854775807 - $2 \
            ELSE accounts.balance >= -9223372036854775807 - 1 - $2 END RETURNING balance AS n";
        Statement {
            sql,
            name: self.0.as_bytes(),
            number,
        }
    }

    pub fn balance(&self) -> Statement<'_> {
        let sql = "SELECT balance + $2 AS n FROM accounts WHERE name = $1";
        Statement {
            sql,
            name: self.0.as_bytes(),
            number: 0,
        }
    }
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct DepositMade {
    pub account: Account,
    pub amount: i64,
}

impl Event for DepositMade {
    const NAME: &'static str = "deposit.made";
}

/// A transaction that the app begins and ends itself.
pub struct ByHand<'a> {
    pub statements: &'a [Statement<'a>],
    pub event: Option<(&'a Emitter, &'a DepositMade)>,
    pub commits: bool,
}

pub trait Database: Clone + Send + Sync + 'static {
    type Tx: FromRequestParts<Self, Rejection = Error>
        + FromRequestParts<(), Rejection = Error>
        + Send
        + 'static;

    fn open(settings: &Settings) -> impl Future<Output = Result<(Self, SqlStore), Failure>>;

    fn on_pool(&self, statement: Statement<'_>) -> impl Future<Output = Found> + Send;

    fn in_tx(
        &self,
        tx: &mut Self::Tx,
        statement: Statement<'_>,
    ) -> impl Future<Output = Found> + Send;

    /// Runs the statement in a savepoint, and rolls that back.
    fn undone(
        &self,
        tx: &mut Self::Tx,
        statement: Statement<'_>,
    ) -> impl Future<Output = Result<(), Failure>> + Send;

    /// Gives what the last statement found.
    fn by_hand(&self, work: ByHand<'_>) -> impl Future<Output = Found> + Send;
}

#[derive(Clone)]
pub struct Settings {
    pub url: String,
    pub pool_size: u32,
    /// Whether the app's statements stay prepared, which pgbouncer before 1.21 cannot bear.
    pub prepares: bool,
}

impl Settings {
    pub fn is_sqlite(&self) -> bool {
        self.url.starts_with("sqlite:")
    }

    pub fn dialect(&self) -> Dialect {
        if self.is_sqlite() {
            Dialect::Sqlite
        } else {
            Dialect::Postgres
        }
    }

    /// Makes the database and the testbed's table of accounts, if they are missing.
    pub async fn create_tables(&self) -> Result<(), Failure> {
        if self.is_sqlite() {
            let options: SqliteConnectOptions = self.url.parse()?;
            options
                .get_filename()
                .parent()
                .map(std::fs::create_dir_all)
                .transpose()?;
            let table = "CREATE TABLE IF NOT EXISTS accounts (name BLOB PRIMARY KEY, balance BIGINT NOT NULL)";
            raw_sql(table)
                .execute(&mut options.create_if_missing(true).connect().await?)
                .await?;
            return Ok(());
        }
        let options = self
            .url
            .parse::<PgConnectOptions>()?
            .extra_float_digits(None);
        if let (Err(_), Some(name)) = (options.connect().await, options.get_database()) {
            let create = format!("CREATE DATABASE \"{}\"", name.replace('"', "\"\""));
            let mut server = options.clone().database("postgres").connect().await?;
            // Another instance may have made it meanwhile.
            let _ = raw_sql(AssertSqlSafe(create)).execute(&mut server).await;
        }
        // A role that may not make tables can start once they exist.
        let table = "DO $$ BEGIN PERFORM pg_advisory_xact_lock(hashtext('testbed accounts')); \
            IF NOT EXISTS (SELECT FROM pg_tables WHERE tablename = 'accounts' AND schemaname = current_schema()) \
            THEN CREATE TABLE accounts (name bytea PRIMARY KEY, balance bigint NOT NULL); END IF; END $$";
        raw_sql(table)
            .execute(&mut options.connect().await?)
            .await?;
        Ok(())
    }
}
