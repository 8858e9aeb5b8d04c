//! The stores for an app on sqlx 0.8, from 0.8.6 on.

#[path = "shared/connection.rs"]
mod connection;
#[path = "shared/driver.rs"]
mod driver;
#[cfg(feature = "postgres-0-8")]
#[path = "shared/postgres.rs"]
mod postgres;

use std::borrow::Cow;

use sqlx_core_0_8 as base;
use sqlx_core_0_8::database::Database;
use sqlx_core_0_8::error::BoxDynError;
use sqlx_core_0_8::executor::Execute;
#[cfg(feature = "postgres-0-8")]
use sqlx_postgres_0_8 as pg;

pub use self::connection::{SqlxConnection, SqlxDatabase, Tx};
pub use self::driver::{SqliteStore, SqlxDriver};
#[cfg(feature = "postgres-0-8")]
pub use self::postgres::PgStore;

fn begin_statement(script: &'static str) -> Cow<'static, str> {
    script.into()
}

/// With no arguments it is a script, and is not prepared.
struct Statement<'q, DB: Database> {
    sql: &'q str,
    arguments: Option<DB::Arguments<'q>>,
    keep: bool,
}

impl<'q, DB: Database> Execute<'q, DB> for Statement<'q, DB> {
    fn sql(&self) -> &'q str {
        self.sql
    }

    fn statement(&self) -> Option<&DB::Statement<'q>> {
        None
    }

    fn take_arguments(&mut self) -> Result<Option<DB::Arguments<'q>>, BoxDynError> {
        Ok(self.arguments.take())
    }

    fn persistent(&self) -> bool {
        self.keep
    }
}
