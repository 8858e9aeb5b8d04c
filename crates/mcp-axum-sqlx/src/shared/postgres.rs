//! What only PostgreSQL has.

use mcp_axum_sql::driver::{Listener, SqlError, SqlFuture};
use mcp_axum_sql::{Dialect, OpenError, SqlStore, named_store};

use super::base::acquire::Acquire;
use super::base::connection::Connection;
use super::connection::sql_error;
use super::driver::SqlxDriver;
use super::pg::{PgConnectOptions, PgListener, PgPool, PgPoolOptions, Postgres};

named_store! {
    /// A store in your app's PostgreSQL database, which instances share. Its clones are the same
    /// store.
    ///
    /// Transactions use at most half of the pool. The bus listens on a connection of its own, and
    /// behind a pooler it polls.
    PgStore, Postgres
}

impl PgStore {
    /// Creates or migrates the store's tables, and starts sweeping expired records.
    pub async fn new(pool: PgPool) -> Result<Self, OpenError> {
        SqlStore::new(SqlxDriver::postgres(pool)).await.map(Self)
    }

    /// Has the bus listen on a connection with these options, and not the pool's.
    ///
    /// A pooler in transaction mode, such as pgbouncer, passes on no notifications. To spare the
    /// bus from polling, give the server's own address here, with the same database.
    #[must_use]
    pub fn listen_on(self, options: PgConnectOptions) -> Self {
        Self(self.0.listen_on(SqlxDriver::postgres(pool_of_one(options))))
    }
}

impl SqlxDriver<Postgres> {
    /// Takes a `PgPool`.
    pub fn postgres(pool: PgPool) -> Self {
        Self {
            pool,
            dialect: Dialect::Postgres,
            listen: Some(listen),
        }
    }
}

fn pool_of_one(options: PgConnectOptions) -> PgPool {
    let pool = PgPoolOptions::new().max_connections(1);
    pool.max_lifetime(None)
        .idle_timeout(None)
        .connect_lazy_with(options)
}

fn listen<'a>(pool: &'a PgPool, channels: [&'a str; 2]) -> SqlFuture<'a, Box<dyn Listener>> {
    Box::pin(async move {
        let own_pool = pool_of_one(pool.connect_options().as_ref().clone());
        let mut listener = PgListener::connect_with(&own_pool)
            .await
            .map_err(sql_error)?;
        listener.eager_reconnect(false);
        listener.listen_all(channels).await.map_err(sql_error)?;
        Ok(Box::new(Listening(listener)) as _)
    })
}

struct Listening(PgListener);

impl Listener for Listening {
    fn next(&mut self) -> SqlFuture<'_, (String, String)> {
        Box::pin(async {
            let heard = self.0.try_recv().await.map_err(sql_error)?;
            let heard = heard.ok_or_else(|| SqlError::new("the server closed the listener"))?;
            Ok((heard.channel().to_owned(), heard.payload().to_owned()))
        })
    }

    fn ping(&mut self) -> SqlFuture<'_, ()> {
        Box::pin(async {
            let connection = (&mut self.0).acquire().await.map_err(sql_error)?;
            connection.ping().await.map_err(sql_error)
        })
    }
}
