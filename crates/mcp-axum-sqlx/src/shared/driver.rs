//! A pool of sqlx as the store's driver.

use mcp_axum_sql::driver::{
    AppTransaction, Connection, Driver, Execute, Listener, PoolStatus, Query, Row, SqlFuture,
};
use mcp_axum_sql::{Dialect, OpenError, SqlStore, named_store};

use super::base::connection::ConnectOptions;
use super::base::database::Database;
use super::base::pool::Pool;
use super::connection::{SqlxConnection, SqlxDatabase, sql_error};

named_store! {
    /// A store in your app's SQLite file. Its clones are the same store.
    ///
    /// SQLite has one writer, so transactions take turns. The bus stays within this process.
    SqliteStore, Sqlite
}

impl SqliteStore {
    /// Takes a `SqlitePool`. It creates or migrates the store's tables, and starts sweeping expired
    /// records.
    ///
    /// This puts the database in WAL mode, so that reads go on while a transaction is open. Each
    /// connection that the store writes on is set to `synchronous = FULL`.
    pub async fn new<DB: SqlxDatabase>(pool: Pool<DB>) -> Result<Self, OpenError> {
        SqlStore::new(SqlxDriver::sqlite(pool)?).await.map(Self)
    }
}

pub(super) type Listen<DB> =
    for<'a> fn(&'a Pool<DB>, [&'a str; 2]) -> SqlFuture<'a, Box<dyn Listener>>;

/// A pool as a [`Driver`], for a driver that is built on sqlx.
#[derive(Debug)]
pub struct SqlxDriver<DB: Database> {
    pub(super) pool: Pool<DB>,
    pub(super) dialect: Dialect,
    pub(super) listen: Option<Listen<DB>>,
}

impl<DB: Database> SqlxDriver<DB> {
    /// Takes a `SqlitePool`, whose type this crate does not name so as not to compile SQLite.
    pub fn sqlite(pool: Pool<DB>) -> Result<Self, OpenError> {
        if DB::NAME != "SQLite" {
            return Err(OpenError::OtherDatabase(DB::NAME.to_owned()));
        }
        Ok(Self {
            pool,
            dialect: Dialect::Sqlite,
            listen: None,
        })
    }
}

impl<DB: SqlxDatabase> Driver for SqlxDriver<DB> {
    fn dialect(&self) -> Dialect {
        self.dialect
    }

    fn status(&self) -> PoolStatus {
        PoolStatus {
            max_size: self.pool.options().get_max_connections() as usize,
            idle: self.pool.num_idle(),
            is_closed: self.pool.is_closed(),
        }
    }

    fn acquire(&self) -> SqlFuture<'_, Box<dyn Connection>> {
        Box::pin(async {
            Ok(SqlxConnection::pooled(self.pool.acquire().await.map_err(sql_error)?) as _)
        })
    }

    fn begin(&self, script: &'static str) -> SqlFuture<'_, Box<dyn Connection>> {
        Box::pin(async move {
            let mut connection =
                SqlxConnection::pooled(self.pool.acquire().await.map_err(sql_error)?);
            connection.begin(script).await?;
            Ok(connection as _)
        })
    }

    fn connect(&self) -> SqlFuture<'_, Box<dyn Connection>> {
        Box::pin(async {
            let options = self.pool.connect_options();
            Ok(SqlxConnection::<DB>::own(options.connect().await.map_err(sql_error)?) as _)
        })
    }

    fn join<'a>(&self, transaction: AppTransaction<'a>) -> Option<Box<dyn Execute + 'a>> {
        Some(Box::new(Joined::<DB>(transaction.downcast_mut().ok()?)))
    }

    fn listen<'a>(&'a self, channels: [&'a str; 2]) -> Option<SqlFuture<'a, Box<dyn Listener>>> {
        self.listen.map(|listen| listen(&self.pool, channels))
    }
}

struct Joined<'a, DB: Database>(&'a mut DB::Connection);

impl<DB: SqlxDatabase> Execute for Joined<'_, DB> {
    fn execute<'a>(&'a mut self, script: &'a str) -> SqlFuture<'a, ()> {
        DB::execute(self.0, script)
    }

    fn query<'a>(&'a mut self, query: Query<'a>) -> SqlFuture<'a, Vec<Row>> {
        DB::query(self.0, query)
    }
}
