//! A pool that works behind pgbouncer in transaction mode, with no `max_prepared_statements`.
//!
//! diesel-async prepares each statement under a name, runs it, and closes it, in three messages.
//! Outside a transaction pgbouncer can send those to different sessions. The statement then fails,
//! and its name stays behind to fail some later one. That goes for the two statements that set up a
//! new connection, for the pool's check, and for your own: run each of those in a transaction.
//!
//! ```
//! use diesel_async::pooled_connection::AsyncDieselConnectionManager;
//!
//! # let url = "postgres://localhost:6432/app";
//! let config = mcp_axum_diesel::pgbouncer::config();
//! let manager = AsyncDieselConnectionManager::new_with_config(url, config);
//! ```

use std::pin::pin;

use diesel::connection::CacheSize;
use diesel::{ConnectionError, ConnectionResult};
use diesel_async::pooled_connection::{ManagerConfig, RecyclingMethod};
use diesel_async::{AsyncConnection, AsyncPgConnection, SimpleAsyncConnection};
use futures_util::future::{Either, select};
use tokio_postgres::tls::TlsStream;
use tokio_postgres::{Client, Connection, NoTls, Socket};

/// The configuration of a pool's manager. Like diesel-async's default, it connects without TLS. For
/// TLS, replace its `custom_setup` with one that ends in [`establish`].
pub fn config() -> ManagerConfig<AsyncPgConnection> {
    let mut config = ManagerConfig::<AsyncPgConnection>::default();
    config.recycling_method = RecyclingMethod::CustomFunction(Box::new(|connection| {
        Box::pin(connection.batch_execute("SELECT 1"))
    }));
    config.custom_setup = Box::new(|url| {
        Box::pin(async {
            let (client, connection) = tokio_postgres::connect(url, NoTls).await.map_err(failed)?;
            establish(client, connection).await
        })
    });
    config
}

/// Takes the place of `AsyncPgConnection::try_from_client_and_connection`. It sets the connection up
/// inside a transaction, and turns its cache of statements off.
pub async fn establish<S>(
    client: Client,
    mut connection: Connection<Socket, S>,
) -> ConnectionResult<AsyncPgConnection>
where
    S: TlsStream + Unpin + Send + 'static,
{
    // Nothing else polls the connection until diesel-async has it.
    match select(pin!(client.batch_execute("BEGIN")), &mut connection).await {
        Either::Left((begun, _)) => begun.map_err(failed)?,
        Either::Right((ended, _)) => {
            ended.map_err(failed)?;
            return Err(ConnectionError::BadConnection(
                "the server closed the connection".to_owned(),
            ));
        }
    }
    let mut connection =
        AsyncPgConnection::try_from_client_and_connection(client, connection).await?;
    (connection.batch_execute("COMMIT").await)
        .map_err(ConnectionError::CouldntSetupConfiguration)?;
    connection.set_prepared_statement_cache_size(CacheSize::Disabled);
    Ok(connection)
}

fn failed(error: tokio_postgres::Error) -> ConnectionError {
    // The error's own text gives only its kind.
    let cause = std::error::Error::source(&error).map(|cause| format!(": {cause}"));
    ConnectionError::BadConnection(format!("{error}{}", cause.unwrap_or_default()))
}
