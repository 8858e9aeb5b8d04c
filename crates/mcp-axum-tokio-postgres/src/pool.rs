//! A pool of deadpool-postgres as the store's driver.

use deadpool::managed::Manager;
use deadpool_postgres::tokio_postgres::Client;
use deadpool_postgres::{ClientWrapper, Pool};
use mcp_axum_sql::Dialect;
use mcp_axum_sql::driver::{
    AppTransaction, Connection, Driver, Execute, PoolStatus, Query, Row, SqlError, SqlFuture,
};

use crate::statement;
use crate::transaction::{Pooled, PooledTransaction};

pub(crate) struct Deadpool(pub(crate) Pool);

impl Deadpool {
    async fn pooled(&self) -> Result<Pooled, SqlError> {
        Ok(Pooled(Some(self.0.get().await.map_err(SqlError::new)?)))
    }
}

impl Driver for Deadpool {
    fn dialect(&self) -> Dialect {
        Dialect::Postgres
    }

    fn status(&self) -> PoolStatus {
        let status = self.0.status();
        PoolStatus {
            max_size: status.max_size,
            idle: status.available,
            is_closed: self.0.is_closed(),
        }
    }

    fn acquire(&self) -> SqlFuture<'_, Box<dyn Connection>> {
        Box::pin(async { Ok(Box::new(Plain::Pooled(self.pooled().await?)) as _) })
    }

    fn begin(&self, script: &'static str) -> SqlFuture<'_, Box<dyn Connection>> {
        Box::pin(async move {
            Ok(Box::new(PooledTransaction::begin(self.pooled().await?, script).await?) as _)
        })
    }

    fn connect(&self) -> SqlFuture<'_, Box<dyn Connection>> {
        Box::pin(async {
            let client = self
                .0
                .manager()
                .create()
                .await
                .map_err(statement::sql_error)?;
            Ok(Box::new(Plain::Own(client)) as _)
        })
    }

    fn join<'a>(&self, transaction: AppTransaction<'a>) -> Option<Box<dyn Execute + 'a>> {
        let client = match transaction.downcast_ref::<Client>() {
            Ok(client) => client,
            Err(other) => &**other.downcast_ref::<PooledTransaction>().ok()?,
        };
        Some(Box::new(Joined(client)))
    }
}

enum Plain {
    Pooled(Pooled),
    Own(ClientWrapper),
}

impl Plain {
    fn client(&mut self) -> &ClientWrapper {
        match self {
            Self::Pooled(pooled) => pooled.client(),
            Self::Own(client) => client,
        }
    }
}

impl Execute for Plain {
    fn execute<'a>(&'a mut self, script: &'a str) -> SqlFuture<'a, ()> {
        Box::pin(statement::execute(self.client(), script))
    }

    fn query<'a>(&'a mut self, query: Query<'a>) -> SqlFuture<'a, Vec<Row>> {
        let client = self.client();
        Box::pin(statement::query(
            client,
            Some(&client.statement_cache),
            query,
        ))
    }
}

impl Connection for Plain {
    fn release(self: Box<Self>) -> SqlFuture<'static, ()> {
        if let Self::Pooled(pooled) = *self {
            pooled.release();
        }
        Box::pin(async { Ok(()) })
    }
}

/// The client of a transaction that the app has begun.
struct Joined<'a>(&'a Client);

impl Execute for Joined<'_> {
    fn execute<'a>(&'a mut self, script: &'a str) -> SqlFuture<'a, ()> {
        Box::pin(statement::execute(self.0, script))
    }

    fn query<'a>(&'a mut self, query: Query<'a>) -> SqlFuture<'a, Vec<Row>> {
        Box::pin(statement::query(self.0, None, query))
    }
}
