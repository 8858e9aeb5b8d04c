use deadpool_postgres::tokio_postgres::NoTls;
use deadpool_postgres::tokio_postgres::types::Type;
use deadpool_postgres::{GenericClient, Manager, Pool};
use mcp_axum_sql::SqlStore;
use mcp_axum_tokio_postgres::{PgStore, Tx};

use crate::Failure;
use crate::database::{ByHand, Database, Found, Settings, Statement};

#[derive(Clone)]
pub struct TokioPostgres {
    pool: Pool,
    prepares: bool,
}

impl TokioPostgres {
    async fn run(&self, on: &impl GenericClient, it: Statement<'_>) -> Found {
        let types = [Type::BYTEA, Type::INT8];
        let statement = match self.prepares {
            true => on.prepare_typed_cached(it.sql, &types).await?,
            false => on.prepare_typed(it.sql, &types).await?,
        };
        let row = on.query_opt(&statement, &[&it.name, &it.number]).await?;
        Ok(row.map(|row| row.get("n")))
    }
}

impl Database for TokioPostgres {
    type Tx = Tx;

    async fn open(settings: &Settings) -> Result<(Self, SqlStore), Failure> {
        let pool = Pool::builder(Manager::new(settings.url.parse()?, NoTls));
        let (pool, prepares) = (
            pool.max_size(settings.pool_size as usize).build()?,
            settings.prepares,
        );
        let store = PgStore::new(pool.clone()).await?;
        Ok((Self { pool, prepares }, store.as_ref().clone()))
    }

    async fn on_pool(&self, statement: Statement<'_>) -> Found {
        self.run(&self.pool.get().await?, statement).await
    }

    async fn in_tx(&self, tx: &mut Tx, statement: Statement<'_>) -> Found {
        self.run(tx.transaction(), statement).await
    }

    async fn undone(&self, tx: &mut Tx, statement: Statement<'_>) -> Result<(), Failure> {
        let savepoint = tx.savepoint().await?;
        self.run(&savepoint, statement).await?;
        Ok(savepoint.rollback().await?)
    }

    async fn by_hand(&self, work: ByHand<'_>) -> Found {
        let mut client = self.pool.get().await?;
        let (txn, mut found) = (client.transaction().await?, None);
        for statement in work.statements {
            found = self.run(&txn, *statement).await?;
        }
        if let Some((emitter, event)) = work.event {
            emitter.emit_in(txn.client(), event).await?;
        }
        if work.commits {
            txn.commit().await?;
        }
        Ok(found)
    }
}
