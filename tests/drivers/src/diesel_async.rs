use diesel::pg::Pg;
use diesel::query_builder::{AstPass, Query, QueryFragment, QueryId};
use diesel::result::Error::RollbackTransaction;
use diesel::sql_types::{BigInt, Binary};
use diesel_async::pooled_connection::{AsyncDieselConnectionManager, ManagerConfig, bb8, deadpool};
use diesel_async::{AsyncConnection, AsyncPgConnection, RunQueryDsl};
use mcp_axum_diesel::{PgStore, Tx};
use mcp_axum_sql::SqlStore;

use crate::Failure;
use crate::database::{ByHand, Database, Found, Settings, Statement};

/// Unlike `sql_query`, and like a query of diesel's DSL, it stays prepared if the cache is on.
impl QueryFragment<Pg> for Statement<'_> {
    fn walk_ast<'b>(&'b self, mut out: AstPass<'_, 'b, Pg>) -> diesel::QueryResult<()> {
        out.push_sql(self.sql);
        out.push_bind_param_value_only::<Binary, _>(self.name)?;
        out.push_bind_param_value_only::<BigInt, _>(&self.number)
    }
}

impl QueryId for Statement<'_> {
    type QueryId = ();
    const HAS_STATIC_QUERY_ID: bool = false;
}

impl Query for Statement<'_> {
    type SqlType = BigInt;
}

impl diesel::query_dsl::RunQueryDslSupport for Statement<'_> {}

async fn run(on: &mut AsyncPgConnection, it: Statement<'_>) -> Found {
    Ok(it.load(on).await?.pop())
}

/// diesel's own way to roll back is an error.
fn unless_rolled_back(ended: Found) -> Found {
    match ended {
        Err(error) if matches!(error.downcast_ref(), Some(RollbackTransaction)) => Ok(None),
        ended => ended,
    }
}

fn manager(settings: &Settings) -> AsyncDieselConnectionManager<AsyncPgConnection> {
    let config = match settings.prepares {
        true => ManagerConfig::default(),
        false => mcp_axum_diesel::pgbouncer::config(),
    };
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

database!(Bb8, bb8, |settings| {
    let pool = bb8::Pool::builder().max_size(settings.pool_size);
    pool.build(manager(settings)).await?
});
