//! A bus on `LISTEN` and `NOTIFY`.

use std::any::Any;
use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use futures_util::{StreamExt, stream};
use mcp_axum::store::{Bus, BusStream, StoreError, StoreFuture, Transaction};
use sqlx::postgres::{PgConnectOptions, PgListener, PgPoolOptions};
use sqlx::{Acquire, Connection as _, PgPool, Postgres, Row};

use crate::connection::Connection;
use crate::deadline::Deadline;
use crate::store::SqlStore;
use crate::transaction::SqlTransaction;

/// How long a listener stays quiet before it checks that the server is still there.
const PING_AFTER: Duration = Duration::from_secs(5);
/// How long a new listener has to hear a notification that the server has accepted.
const CHECK_TIME: Duration = Duration::from_secs(2);

const NO_NOTIFICATIONS: &str = "the bus hears no notifications, so subscribers miss the updates of other \
    instances; behind a pooler in transaction mode, give `PgStore::listen_on` a direct connection \
    to the same database";

pub(super) struct PgBus {
    pub(super) store: SqlStore<Postgres>,
    pub(super) channel: String,
    pub(super) listen_on: Option<Arc<PgConnectOptions>>,
    /// Whether the error that no notifications arrive has been logged.
    pub(super) has_logged_failure: AtomicBool,
}

/// Channels span the database, so each schema has its own. `name` cuts it to the legal length.
pub(super) async fn channel(pool: &PgPool) -> sqlx::Result<String> {
    let mut connection = Connection::acquire(pool, false).await?;
    let name = sqlx::raw_sql("SELECT ('mcp_axum_' || current_schema())::name::text");
    name.fetch_one(&mut *connection).await?.try_get(0)
}

async fn notify(
    connection: &mut Connection<Postgres>,
    channel: &str,
    message: &str,
) -> sqlx::Result<()> {
    let notify = sqlx::query("SELECT pg_notify($1, $2)")
        .bind(channel)
        .bind(message)
        .persistent(connection.keeps_statements);
    notify.execute(&mut **connection).await.map(drop)
}

impl Bus for PgBus {
    fn publish<'a>(&'a self, message: &'a str) -> StoreFuture<'a, ()> {
        Box::pin(self.notify(&self.channel, message))
    }

    fn publish_in<'a>(
        &'a self,
        transaction: &'a mut dyn Transaction,
        message: &'a str,
    ) -> StoreFuture<'a, bool> {
        Box::pin(async move {
            let ours = (transaction as &mut dyn Any).downcast_mut::<SqlTransaction<Postgres>>();
            let Some(ours) = ours else { return Ok(false) };
            let (connection, deadline) = ours.start_statement().await?;
            let sending = notify(connection, &self.channel, message);
            let sent = deadline.wait("NOTIFY", sending).await?;
            ours.end_statement(sent).map(|()| true)
        })
    }

    fn subscribe(&self) -> StoreFuture<'_, BusStream> {
        Box::pin(async move {
            let timeout = self.store.timeout;
            let own_channel = format!("mcp_axum:{:x}", RandomState::new().hash_one(0));
            let mut listener = Deadline::after(timeout)
                .bound("LISTEN", self.listen(&own_channel))
                .await?;
            self.check_delivery(&mut listener, &own_channel).await?;
            let messages = stream::unfold(listener, move |mut listener| async move {
                let message = next_message(&mut listener, timeout).await;
                let message = message
                    .inspect_err(|error| tracing::warn!(%error, "the bus lost its connection"));
                Some((message.ok()?, listener))
            });
            Ok(Box::pin(messages.take_until(self.store.pool.close_event())) as BusStream)
        })
    }
}

impl PgBus {
    async fn notify(&self, channel: &str, message: &str) -> Result<(), StoreError> {
        let (mut connection, deadline) = self.store.connect().await?;
        let sending = async {
            notify(&mut connection, channel, message).await?;
            connection.commit().await
        };
        deadline.bound("NOTIFY", sending).await
    }

    async fn listen(&self, own_channel: &str) -> sqlx::Result<PgListener> {
        if self.store.pool.is_closed() {
            return Err(sqlx::Error::PoolClosed);
        }
        let options = self.listen_on.clone();
        let options = options.unwrap_or_else(|| self.store.pool.connect_options());
        // A listener keeps its connection, so it does not take one of the app's.
        let own_pool = PgPoolOptions::new()
            .max_connections(1)
            .max_lifetime(None)
            .idle_timeout(None)
            .connect_lazy_with(options.as_ref().clone());
        let mut listener = PgListener::connect_with(&own_pool).await?;
        listener.eager_reconnect(false);
        listener.listen_all([&self.channel, own_channel]).await?;
        Ok(listener)
    }

    /// `LISTEN` also succeeds through a pooler, and on another database. So the listener must
    /// hear a notification that was sent as all others are.
    async fn check_delivery(
        &self,
        listener: &mut PgListener,
        own_channel: &str,
    ) -> Result<(), StoreError> {
        self.notify(own_channel, "").await?;
        let hearing = async {
            loop {
                match listener.try_recv().await.map_err(StoreError::new)? {
                    Some(heard) if heard.channel() == own_channel => return Ok(()),
                    Some(_) => {}
                    None => return Err(StoreError::new("the server closed the listener")),
                }
            }
        };
        let heard = tokio::time::timeout(CHECK_TIME, hearing).await;
        if !self
            .has_logged_failure
            .swap(heard.is_err(), Ordering::Relaxed)
            && heard.is_err()
        {
            tracing::error!("{NO_NOTIFICATIONS}");
        }
        heard.map_err(|_| StoreError::new(NO_NOTIFICATIONS))?
    }
}

/// After an error the listener must not be used: it would reconnect, and hide the gap.
async fn next_message(listener: &mut PgListener, timeout: Duration) -> Result<String, StoreError> {
    loop {
        if let Ok(received) = tokio::time::timeout(PING_AFTER, listener.try_recv()).await {
            let notification = received.map_err(StoreError::new)?;
            let notification =
                notification.ok_or_else(|| StoreError::new("the server closed it"))?;
            return Ok(notification.payload().to_owned());
        }
        let ping = async { listener.acquire().await?.ping().await };
        Deadline::after(timeout)
            .bound("the answer to a ping", ping)
            .await?;
    }
}
