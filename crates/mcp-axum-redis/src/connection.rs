//! The connection for commands. While it is down they fail at once, so no call waits for it.

use std::time::Duration;

use mcp_axum::store::StoreError;
use parking_lot::Mutex;
use redis::aio::MultiplexedConnection;
use redis::{AsyncConnectionConfig, Client, ErrorKind, RedisError, RedisResult};
use tokio::sync::Notify;

/// The time for the server to accept a connection, and to answer a command.
pub(crate) const TIMEOUT: Duration = Duration::from_secs(1);
const RECONNECT_PAUSE: Duration = Duration::from_secs(1);

pub(crate) struct CommandConnection {
    pub(crate) client: Client,
    connection: Mutex<Option<MultiplexedConnection>>,
    /// Notified when the connection has been dropped after an error.
    pub(crate) broken: Notify,
}

impl CommandConnection {
    pub(crate) async fn open(client: Client) -> Result<Self, StoreError> {
        let connection = match connect(&client).await {
            Ok(connection) => Some(connection),
            Err(error) if error.is_io_error() || error.code() == Some("LOADING") => {
                report_down(&error);
                None
            }
            Err(error) => return Err(StoreError::new(error)),
        };
        set_gauge(connection.is_some());
        Ok(Self {
            client,
            connection: Mutex::new(connection),
            broken: Notify::new(),
        })
    }

    /// Any error drops the connection. After a failover, the old server still answers, but
    /// only with refusals.
    pub(crate) async fn run<T, F>(
        &self,
        command: impl FnOnce(MultiplexedConnection) -> F,
    ) -> Result<T, StoreError>
    where
        F: Future<Output = RedisResult<T>>,
    {
        let connection = self.connection.lock().clone();
        let connection = connection.ok_or_else(|| StoreError::new("Redis is unavailable"))?;
        command(connection).await.map_err(|error| {
            if self.connection.lock().take().is_some() {
                report_down(&error);
                set_gauge(false);
                self.broken.notify_one();
            }
            StoreError::new(error)
        })
    }

    /// Waits until there is a connection, and says whether it is a new one.
    pub(crate) async fn reconnect(&self) -> bool {
        if self.connection.lock().is_some() {
            return false;
        }
        let mut has_logged_refusal = false;
        loop {
            tokio::time::sleep(RECONNECT_PAUSE).await;
            match connect(&self.client).await {
                Ok(connection) => {
                    *self.connection.lock() = Some(connection);
                    set_gauge(true);
                    tracing::warn!("Redis is back; quotas are shared again");
                    return true;
                }
                Err(error) if !error.is_io_error() && !has_logged_refusal => {
                    report_down(&error);
                    has_logged_refusal = true;
                }
                Err(_) => {}
            }
        }
    }
}

async fn connect(client: &Client) -> RedisResult<MultiplexedConnection> {
    let config = AsyncConnectionConfig::new()
        .set_connection_timeout(Some(TIMEOUT))
        .set_response_timeout(Some(TIMEOUT));
    let mut connection = client
        .get_multiplexed_async_connection_with_config(&config)
        .await?;
    // A server that wants a password accepts a connection without one.
    redis::cmd("PING").exec_async(&mut connection).await?;
    require_single_server(&mut connection).await?;
    Ok(connection)
}

/// Calls a script that does not exist, with keys in two hash slots. A single server answers
/// `NOSCRIPT`. Unlike `INFO`, this also finds a cluster behind a proxy, and needs no more rights.
async fn require_single_server(connection: &mut MultiplexedConnection) -> RedisResult<()> {
    let mut probe = redis::cmd("EVALSHA");
    probe
        .arg("0".repeat(40))
        .arg((2, "mcp-axum:a", "mcp-axum:b"));
    let Err(error) = probe.exec_async(connection).await else {
        return Ok(());
    };
    let problem = match error.code() {
        Some("CROSSSLOT" | "MOVED" | "ASK" | "CLUSTERDOWN") => {
            "Redis Cluster is not supported; give the URL of a server that has cluster mode off"
        }
        Some("ERR") if error.to_string().contains("unknown command") => {
            "this server runs no scripts, and may be a Sentinel; give the URL of the Redis server itself"
        }
        Some(_) => return Ok(()),
        None => return Err(error),
    };
    Err((ErrorKind::InvalidClientConfig, problem).into())
}

fn report_down(error: &RedisError) {
    tracing::error!(%error, "Redis is unavailable; this instance falls back to counting quotas alone");
}

fn set_gauge(is_up: bool) {
    metrics::gauge!("mcp.server.redis.up").set(u8::from(is_up));
}
