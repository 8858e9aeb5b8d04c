use diesel::connection::CacheSize;
use diesel::result::Error::RollbackTransaction;
use diesel::sql_types::{BigInt, Binary};
use diesel::{OptionalExtension, QueryableByName};
use diesel_async::pooled_connection::{
    AsyncDieselConnectionManager, ManagerConfig, RecyclingMethod, bb8, deadpool,
};
use diesel_async::{AsyncConnection, AsyncPgConnection, RunQueryDsl};
use mcp_axum_diesel::{PgStore, Tx};
use mcp_axum_sql::SqlStore;

use crate::Failure;
use crate::database::{ByHand, Database, Found, Settings, Statement};

#[derive(QueryableByName)]
struct Number {
    #[diesel(sql_type = BigInt)]
    n: i64,
}

async fn run(on: &mut AsyncPgConnection, it: Statement<'_>) -> Found {
    let query = diesel::sql_query(it.sql)
        .bind::<Binary, _>(it.name)
        .bind::<BigInt, _>(it.number);
    Ok(query
        .get_result::<Number>(on)
        .await
        .optional()?
        .map(|row| row.n))
}

/// diesel's own way to roll back is an error.
fn unless_rolled_back(ended: Found) -> Found {
    match ended {
        Err(error) if matches!(error.downcast_ref(), Some(RollbackTransaction)) => Ok(None),
        ended => ended,
    }
}

fn manager(settings: &Settings) -> AsyncDieselConnectionManager<AsyncPgConnection> {
    let mut config = ManagerConfig::default();
    if !settings.prepares {
        // The default check is a prepared statement outside any transaction.
        config.recycling_method =
            RecyclingMethod::CustomFunction(Box::new(|connection: &mut AsyncPgConnection| {
                Box::pin(diesel_async::SimpleAsyncConnection::batch_execute(
                    connection, "SELECT 1",
                ))
            }));
        config.custom_setup = Box::new(|url| {
            Box::pin(async {
                let mut connection = AsyncPgConnection::establish(url).await?;
                connection.set_prepared_statement_cache_size(CacheSize::Disabled);
                Ok(connection)
            })
        });
    }
    AsyncDieselConnectionManager::new_with_config(&settings.url, config)
}

macro_rules! database {
    ($name:ident, $pool:ident, |$settings:ident| $build:expr) => {
        #[derive(Clone)]
        pub struct $name($pool::Pool<AsyncPgConnection>);

        impl Database for $name {
            type Tx = Tx;

            async fn open($settings: &Settings) -> Result<(Self, SqlStore), Failure> {
                let pool = $build;
                Ok((
                    Self(pool.clone()),
                    PgStore::new(pool).await?.as_ref().clone(),
                ))
            }

            async fn on_pool(&self, statement: Statement<'_>) -> Found {
                run(&mut *self.0.get().await?, statement).await
            }

            async fn in_tx(&self, tx: &mut Tx, statement: Statement<'_>) -> Found {
                run(tx, statement).await
            }

            async fn undone(&self, tx: &mut Tx, statement: Statement<'_>) -> Result<(), Failure> {
                let undone = tx.transaction(async |connection| {
                    run(connection, statement).await?;
                    Err(RollbackTransaction.into())
                });
                unless_rolled_back(undone.await).map(drop)
            }

            async fn by_hand(&self, work: ByHand<'_>) -> Found {
                let mut pooled = self.0.get().await?;
                let connection: &mut AsyncPgConnection = &mut pooled;
                unless_rolled_back(
                    connection
                        .transaction(async |it| by_hand(it, work).await)
                        .await,
                )
            }
        }
    };
}

async fn by_hand(connection: &mut AsyncPgConnection, work: ByHand<'_>) -> Found {
    let mut found = None;
    for statement in work.statements {
        found = run(connection, *statement).await?;
    }
    if let Some((emitter, event)) = work.event {
        emitter.emit_in(connection, event).await?;
    }
    if work.commits {
        Ok(found)
    } else {
        Err(RollbackTransaction.into())
    }
}

database!(Deadpool, deadpool, |settings| {
    deadpool::Pool::builder(manager(settings))
        .max_size(settings.pool_size as usize)
        .build()?
});
// bb8 puts a connection back when its check is cut short, so a dead one would never leave.
database!(Bb8, bb8, |settings| {
    let pool = bb8::Pool::builder().max_size(settings.pool_size);
    pool.test_on_check_out(false)
        .build(manager(settings))
        .await?
});
