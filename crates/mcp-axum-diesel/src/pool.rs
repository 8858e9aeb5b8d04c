//! A pool of diesel-async as the store's driver.

use diesel::ConnectionError::CouldntSetupConfiguration;
use diesel_async::AsyncPgConnection;
use diesel_async::pooled_connection::PoolError;
#[cfg(feature = "bb8")]
use diesel_async::pooled_connection::bb8::Pool as Bb8;
#[cfg(feature = "deadpool")]
use diesel_async::pooled_connection::deadpool::Pool as Deadpool;
use mcp_axum_sql::Dialect;
use mcp_axum_sql::driver::{
    AppTransaction, Connection, Driver, Execute, Listener, PoolStatus, SqlError, SqlFuture,
};

use crate::connection::{DieselConnection, Held, Joined};
use crate::statement::sql_error;

/// A deadpool or bb8 pool of `AsyncPgConnection`. Either converts into it.
pub struct DieselPool(Pool);

enum Pool {
    #[cfg(feature = "bb8")]
    Bb8(Bb8<AsyncPgConnection>),
    #[cfg(feature = "deadpool")]
    Deadpool(Deadpool<AsyncPgConnection>),
}

#[cfg(feature = "bb8")]
impl From<Bb8<AsyncPgConnection>> for DieselPool {
    fn from(pool: Bb8<AsyncPgConnection>) -> Self {
        Self(Pool::Bb8(pool))
    }
}

#[cfg(feature = "deadpool")]
impl From<Deadpool<AsyncPgConnection>> for DieselPool {
    fn from(pool: Deadpool<AsyncPgConnection>) -> Self {
        Self(Pool::Deadpool(pool))
    }
}

impl DieselPool {
    async fn pooled(&self) -> Result<Box<DieselConnection>, SqlError> {
        Ok(DieselConnection::new(match &self.0 {
            #[cfg(feature = "bb8")]
            Pool::Bb8(pool) => Held::Bb8(crate::bb8::get(pool).await.map_err(SqlError::new)?),
            #[cfg(feature = "deadpool")]
            Pool::Deadpool(pool) => {
                Held::Deadpool(pool.get().await.map_err(|error| match error {
                    deadpool::managed::PoolError::Backend(error) => pool_error(error),
                    other => SqlError::new(other),
                })?)
            }
        }))
    }

    async fn own(&self) -> Result<Box<DieselConnection>, SqlError> {
        let opened = match &self.0 {
            #[cfg(feature = "bb8")]
            Pool::Bb8(pool) => pool.dedicated_connection().await,
            #[cfg(feature = "deadpool")]
            Pool::Deadpool(pool) => deadpool::managed::Manager::create(pool.manager()).await,
        };
        Ok(DieselConnection::new(Held::Own(
            opened.map_err(pool_error)?,
        )))
    }
}

fn pool_error(error: PoolError) -> SqlError {
    match error {
        PoolError::ConnectionError(CouldntSetupConfiguration(error)) => sql_error(error),
        other => SqlError::new(other),
    }
}

impl Driver for DieselPool {
    fn dialect(&self) -> Dialect {
        Dialect::Postgres
    }

    fn status(&self) -> PoolStatus {
        match &self.0 {
            #[cfg(feature = "bb8")]
            Pool::Bb8(pool) => PoolStatus {
                max_size: pool.config().max_size as usize,
                idle: pool.state().idle_connections as usize,
                is_closed: false,
            },
            #[cfg(feature = "deadpool")]
            Pool::Deadpool(pool) => PoolStatus {
                max_size: pool.status().max_size,
                idle: pool.status().available,
                is_closed: pool.is_closed(),
            },
        }
    }

    fn acquire(&self) -> SqlFuture<'_, Box<dyn Connection>> {
        Box::pin(async { Ok(self.pooled().await? as _) })
    }

    fn begin(&self, script: &'static str) -> SqlFuture<'_, Box<dyn Connection>> {
        Box::pin(async move {
            let mut connection = self.pooled().await?;
            connection.begin(script).await?;
            Ok(connection as _)
        })
    }

    fn connect(&self) -> SqlFuture<'_, Box<dyn Connection>> {
        Box::pin(async { Ok(self.own().await? as _) })
    }

    fn join<'a>(&self, transaction: AppTransaction<'a>) -> Option<Box<dyn Execute + 'a>> {
        let connection = transaction.downcast_mut::<AsyncPgConnection>();
        // The closure of a pooled connection's `transaction` is given the pool's own type.
        #[cfg(feature = "bb8")]
        let connection = connection.or_else(|other| {
            Ok::<_, AppTransaction<'a>>(
                &mut **other.downcast_mut::<crate::connection::Bb8Connection>()?,
            )
        });
        #[cfg(feature = "deadpool")]
        let connection = connection.or_else(|other| {
            Ok::<_, AppTransaction<'a>>(
                &mut **other.downcast_mut::<crate::connection::DeadpoolConnection>()?,
            )
        });
        Some(Box::new(Joined(connection.ok()?)))
    }

    fn listen<'a>(&'a self, channels: [&'a str; 2]) -> Option<SqlFuture<'a, Box<dyn Listener>>> {
        Some(Box::pin(async move {
            let listen = channels.map(|name| format!("LISTEN \"{}\";", name.replace('"', "\"\"")));
            let mut connection = self.own().await?;
            connection.execute(&listen.concat()).await?;
            Ok(connection as _)
        }))
    }
}

impl std::fmt::Debug for DieselPool {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("DieselPool").field(&self.status()).finish()
    }
}
