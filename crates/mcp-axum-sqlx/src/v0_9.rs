//! What is particular to sqlx 0.9.

#[path = "shared/connection.rs"]
mod connection;
#[path = "shared/driver.rs"]
mod driver;
#[cfg(feature = "postgres")]
#[path = "shared/postgres.rs"]
mod postgres;

#[cfg(feature = "postgres")]
use sqlx::postgres as pg;
use sqlx_core as base;
use sqlx_core::database::Database;
use sqlx_core::error::BoxDynError;
use sqlx_core::executor::Execute;
use sqlx_core::sql_str::{AssertSqlSafe, SqlSafeStr, SqlStr};

pub use self::connection::{SqlxConnection, SqlxDatabase, Tx};
pub use self::driver::{SqliteStore, SqlxDriver};
#[cfg(feature = "postgres")]
pub use self::postgres::PgStore;

fn begin_statement(script: &'static str) -> SqlStr {
    script.into_sql_str()
}

/// With no arguments it is a script, and is not prepared.
struct Statement<'q, DB: Database> {
    sql: &'q str,
    arguments: Option<DB::Arguments>,
    keep: bool,
}

impl<'q, DB: Database> Execute<'q, DB> for Statement<'q, DB> {
    fn sql(self) -> SqlStr {
        AssertSqlSafe(self.sql).into_sql_str()
    }

    fn statement(&self) -> Option<&DB::Statement> {
        None
    }

    fn take_arguments(&mut self) -> Result<Option<DB::Arguments>, BoxDynError> {
        Ok(self.arguments.take())
    }

    fn persistent(&self) -> bool {
        self.keep
    }
}
