//! SeaORM's pool is one of sqlx, so only a handler's transaction needs SeaORM itself.

use mcp_axum_sql::Dialect;
use mcp_axum_sql::driver::{
    AppTransaction, Connection, Driver, Execute, Listener, PoolStatus, SqlFuture,
};
use sea_orm::DatabaseConnection;

use crate::transaction::{Joined, SeaTransaction};

pub(crate) struct SeaDriver<D> {
    pub(crate) db: DatabaseConnection,
    pub(crate) pool: D,
}

impl<D: Driver> Driver for SeaDriver<D> {
    fn dialect(&self) -> Dialect {
        self.pool.dialect()
    }

    fn status(&self) -> PoolStatus {
        self.pool.status()
    }

    fn acquire(&self) -> SqlFuture<'_, Box<dyn Connection>> {
        self.pool.acquire()
    }

    fn begin(&self, script: &'static str) -> SqlFuture<'_, Box<dyn Connection>> {
        Box::pin(async move { Ok(Box::new(SeaTransaction::begin(&self.db, script).await?) as _) })
    }

    fn connect(&self) -> SqlFuture<'_, Box<dyn Connection>> {
        self.pool.connect()
    }

    fn join<'a>(&self, transaction: AppTransaction<'a>) -> Option<Box<dyn Execute + 'a>> {
        Some(Box::new(Joined(transaction.downcast_ref().ok()?)))
    }

    fn listen<'a>(&'a self, channels: [&'a str; 2]) -> Option<SqlFuture<'a, Box<dyn Listener>>> {
        self.pool.listen(channels)
    }
}
