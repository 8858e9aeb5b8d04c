//! Quotas and a bus that the instances of an [`mcp_axum`] endpoint share, on Redis or Valkey.
//!
//! ```no_run
//! use mcp_axum::{Mcp, McpRouter};
//! use mcp_axum_redis::Redis;
//!
//! # async fn build(tools: McpRouter) -> Result<Mcp, Box<dyn std::error::Error>> {
//! let redis = Redis::connect("redis://127.0.0.1", "orders").await?;
//! let mcp = Mcp::builder("orders", "1.0.0")
//!     .shared_quotas(redis.clone())
//!     .bus(redis)
//!     .build(tools)?;
//! # Ok(mcp) }
//! ```
//!
//! | Limit | Counted |
//! |---|---|
//! | `call_rate`, `call_burst` | Over all instances, by the server's clock |
//! | `calls_per_principal`, `subscriptions_per_principal`, `tasks_per_principal` | Over all instances |
//! | `calls`, `subscriptions`, `tasks`, and all that anonymous callers do | On each instance |
//!
//! A request that its own instance refuses does not reach Redis. Each instance renews its places
//! every 5 s, and those of an instance that dies come back within 15 s. Instances on different buses
//! do not hear each other, so change all of them together.
//!
//! A command has 1 s. After one fails, the instance counts alone, logs an error, sets the gauge
//! `mcp.server.redis.up` to 0, and connects again each second. Once it is back it reports the work
//! that is running, so a server that lost its data is right again at once.

mod bus;
mod connection;
mod quotas;
mod slots;

use std::fmt;
use std::sync::Arc;

use mcp_axum::store::{Admission, Bus, BusStream, Demand, SharedQuotas, StoreError, StoreFuture};
use redis::ConnectionAddr;
use tokio_util::task::AbortOnDropHandle;

use self::connection::CommandConnection;
use self::quotas::RedisQuotas;

/// A connection to Redis or Valkey, which is both [`SharedQuotas`] and a [`Bus`]. Its clones are
/// the same connection.
///
/// It keeps nothing there that must last, so the server needs no persistence.
#[derive(Clone)]
pub struct Redis {
    link: Arc<CommandConnection>,
    quotas: Arc<RedisQuotas>,
    channel: Arc<str>,
    _upkeep: Arc<AbortOnDropHandle<()>>,
}

impl Redis {
    /// Connects to `url`. Instances with the same `app` share their quotas and their bus.
    ///
    /// It fails if the URL is malformed, or the server refuses the login or is a Cluster or a
    /// Sentinel. A server that cannot be reached is logged, and used when it is back.
    ///
    /// `rediss://` uses rustls's default crypto provider, and makes that aws-lc if there is none.
    pub async fn connect(url: &str, app: &str) -> Result<Self, StoreError> {
        let client = redis::Client::open(url.trim()).map_err(StoreError::new)?;
        if let ConnectionAddr::TcpTls { .. } = client.get_connection_info().addr() {
            // Without a provider rustls can panic. An error means that the app has chosen one.
            let _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
        }
        // Channels span the server's databases.
        let database = client.get_connection_info().redis_settings().db();
        let link = Arc::new(CommandConnection::open(client).await?);
        let quotas = Arc::new(RedisQuotas::new(link.clone(), format!("mcp-axum:{app}"))?);
        let upkeep = tokio::spawn(quotas.clone().keep_reporting());
        Ok(Self {
            link,
            quotas,
            channel: format!("mcp-axum:{app}:bus:{database}").into(),
            _upkeep: Arc::new(AbortOnDropHandle::new(upkeep)),
        })
    }
}

impl SharedQuotas for Redis {
    fn admit<'a>(&'a self, demand: &'a Demand) -> StoreFuture<'a, Admission> {
        Box::pin(async move { Ok(self.quotas.admit(demand).await) })
    }
}

impl Bus for Redis {
    fn publish<'a>(&'a self, message: &'a str) -> StoreFuture<'a, ()> {
        Box::pin(bus::publish(&self.link, &self.channel, message))
    }

    fn subscribe(&self) -> StoreFuture<'_, BusStream> {
        Box::pin(bus::subscribe(&self.link.client, &self.channel))
    }
}

impl fmt::Debug for Redis {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Redis").finish_non_exhaustive()
    }
}
