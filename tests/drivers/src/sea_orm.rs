use std::time::Duration;

use mcp_axum_sea_orm::{PgStore, SqliteStore, Tx};
use mcp_axum_sql::SqlStore;
use sea_orm::{ConnectOptions, ConnectionTrait, DatabaseConnection, TransactionTrait};

use crate::Failure;
use crate::database::{ByHand, Database, Found, Settings, Statement};

#[derive(Clone)]
pub struct SeaOrm(DatabaseConnection);

async fn run(on: &impl ConnectionTrait, it: Statement<'_>) -> Found {
    let values = [it.name.into(), it.number.into()];
    let statement =
        sea_orm::Statement::from_sql_and_values(on.get_database_backend(), it.sql, values);
    let row = on.query_all_raw(statement).await?.pop();
    Ok(row.map(|row| row.try_get("", "n")).transpose()?)
}

impl Database for SeaOrm {
    type Tx = Tx;

    async fn open(settings: &Settings) -> Result<(Self, SqlStore), Failure> {
        let cache = if settings.prepares { 100 } else { 0 };
        let mut options = ConnectOptions::new(&settings.url);
        options
            .max_connections(settings.pool_size)
            .acquire_timeout(Duration::from_secs(4))
            .sqlx_logging(false)
            .map_sqlx_postgres_opts(move |it| {
                it.extra_float_digits(None).statement_cache_capacity(cache)
            });
        let db = sea_orm::Database::connect(options).await?;
        let store = match settings.is_sqlite() {
            true => SqliteStore::new(db.clone()).await?.as_ref().clone(),
            false => PgStore::new(db.clone()).await?.as_ref().clone(),
        };
        Ok((Self(db), store))
    }

    async fn on_pool(&self, statement: Statement<'_>) -> Found {
        run(&self.0, statement).await
    }

    async fn in_tx(&self, tx: &mut Tx, statement: Statement<'_>) -> Found {
        run(&**tx, statement).await
    }

    async fn undone(&self, tx: &mut Tx, statement: Statement<'_>) -> Result<(), Failure> {
        let savepoint = tx.begin().await?;
        run(&savepoint, statement).await?;
        Ok(savepoint.rollback().await?)
    }

    async fn by_hand(&self, work: ByHand<'_>) -> Found {
        let (txn, mut found) = (self.0.begin().await?, None);
        for statement in work.statements {
            found = run(&txn, *statement).await?;
        }
        if let Some((emitter, event)) = work.event {
            emitter.emit_in(&txn, event).await?;
        }
        if work.commits {
            txn.commit().await?;
        }
        Ok(found)
    }
}
