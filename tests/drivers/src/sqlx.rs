//! sqlx, whose two versions and two databases read the same.

macro_rules! database {
    ($name:ident, $store:ident, $options:expr) => {
        #[derive(Clone)]
        pub struct $name(sqlx::Pool<sqlx::$name>, bool);

        impl $name {
            async fn run(
                &self,
                on: &mut <sqlx::$name as sqlx::Database>::Connection,
                it: Statement<'_>,
            ) -> Found {
                let query = sqlx::query_scalar(it.sql).bind(it.name).bind(it.number);
                Ok(query.persistent(self.1).fetch_all(on).await?.pop())
            }
        }

        impl Database for $name {
            type Tx = stores::Tx<sqlx::$name>;

            async fn open(settings: &Settings) -> Result<(Self, SqlStore), Failure> {
                let pool = sqlx::pool::PoolOptions::<sqlx::$name>::new()
                    .max_connections(settings.pool_size);
                let pool = pool.acquire_timeout(Duration::from_secs(4));
                let pool = pool.connect_with($options(settings.url.parse()?)).await?;
                let store = stores::$store::new(pool.clone()).await?;
                Ok((Self(pool, settings.prepares), store.as_ref().clone()))
            }

            async fn on_pool(&self, statement: Statement<'_>) -> Found {
                self.run(&mut *self.0.acquire().await?, statement).await
            }

            async fn in_tx(&self, tx: &mut Self::Tx, statement: Statement<'_>) -> Found {
                self.run(tx, statement).await
            }

            async fn undone(
                &self,
                tx: &mut Self::Tx,
                statement: Statement<'_>,
            ) -> Result<(), Failure> {
                let mut savepoint = sqlx::Connection::begin(&mut **tx).await?;
                self.run(&mut savepoint, statement).await?;
                Ok(savepoint.rollback().await?)
            }

            async fn by_hand(&self, work: ByHand<'_>) -> Found {
                let (mut tx, mut found) = (self.0.begin().await?, None);
                for statement in work.statements {
                    found = self.run(&mut tx, *statement).await?;
                }
                if let Some((emitter, event)) = work.event {
                    emitter.emit_in(&mut *tx, event).await?;
                }
                if work.commits {
                    tx.commit().await?;
                }
                Ok(found)
            }
        }
    };
}

macro_rules! databases {
    () => {
        use std::time::Duration;

        use mcp_axum_sql::SqlStore;

        use crate::Failure;
        use crate::database::{ByHand, Database, Found, Settings, Statement};

        database!(Sqlite, SqliteStore, std::convert::identity);
        // pgbouncer refuses this parameter.
        database!(Postgres, PgStore, |it: sqlx::postgres::PgConnectOptions| it
            .extra_float_digits(None));
    };
}

pub mod v0_9 {
    use mcp_axum_sqlx as stores;
    databases!();
}

pub mod v0_8 {
    use mcp_axum_sqlx::v0_8 as stores;
    use sqlx_0_8 as sqlx;
    databases!();
}
