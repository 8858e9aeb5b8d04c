//! Hears the bus by `LISTEN`.

use std::hash::{BuildHasher, RandomState};
use std::sync::atomic::Ordering;
use std::time::Duration;

use futures_util::stream;
use mcp_axum::host::warn_repeated;
use mcp_axum::store::{BusStream, StoreError};
use tokio::time::timeout;

use super::PgBus;
use crate::deadline::Deadline;
use crate::driver::Listener;
use crate::pool::Pool;
use crate::query::{Kind, Param, Query};

/// How long a listener stays quiet before it checks that the server is still there.
const PING_AFTER: Duration = Duration::from_secs(5);
/// How long a new listener has to hear a notification that the server has accepted.
const CHECK_TIME: Duration = Duration::from_secs(2);

const NO_NOTIFICATIONS: &str = "the bus hears no notifications, so subscribers miss the updates of other \
    instances; give `listen_on` a direct connection to the same database, or leave it out";

impl PgBus {
    /// Gives `None` if the pool's own connections hear nothing.
    pub(super) async fn listen(&self) -> Result<Option<BusStream>, StoreError> {
        let own_channel = format!("mcp_axum:{:x}", RandomState::new().hash_one(0));
        let driver = self.direct.as_ref().unwrap_or(&self.pool.driver);
        let Some(listening) = driver.listen([&self.channel.name, &own_channel]) else {
            return Ok(None);
        };
        let mut listener = Deadline::after(self.timeout)
            .bound("LISTEN", listening)
            .await?;
        let hears = self.hears(&mut *listener, &own_channel).await?;
        let has_logged = self.has_logged_failure.swap(!hears, Ordering::Relaxed);
        match (hears, &self.direct) {
            (true, _) => {}
            (false, None) => return Ok(None),
            (false, Some(_)) => {
                if !has_logged {
                    tracing::error!("{NO_NOTIFICATIONS}");
                }
                return Err(StoreError::new(NO_NOTIFICATIONS));
            }
        }
        let time_limit = self.timeout;
        let next = move |(mut listener, pool): (Box<dyn Listener>, std::sync::Arc<Pool>)| async move {
            let message = next_message(&mut *listener, &pool, time_limit).await;
            let message =
                message.inspect_err(|error| warn_repeated("the bus lost its connection", error));
            Some((message.ok()??, (listener, pool)))
        };
        Ok(Some(Box::pin(stream::unfold(
            (listener, self.pool.clone()),
            next,
        ))))
    }

    /// `LISTEN` also succeeds through a pooler, and on another database. So the listener must
    /// hear a notification that was sent as all others are.
    async fn hears(
        &self,
        listener: &mut dyn Listener,
        own_channel: &str,
    ) -> Result<bool, StoreError> {
        let params = [Param::Text(own_channel)];
        let notify = Query::new("SELECT pg_notify($1, '')::text", &params, &[Kind::Text]);
        self.send(notify.once()).await?;
        let hearing = async {
            while listener.next().await.map_err(StoreError::new)?.0 != own_channel {}
            Ok(true)
        };
        timeout(CHECK_TIME, hearing).await.unwrap_or(Ok(false))
    }
}

/// Gives `None` once the app has closed its pool.
async fn next_message(
    listener: &mut dyn Listener,
    pool: &Pool,
    time_limit: Duration,
) -> Result<Option<String>, StoreError> {
    while !pool.is_closed() {
        if let Ok(received) = timeout(PING_AFTER, listener.next()).await {
            return Ok(Some(received.map_err(StoreError::new)?.1));
        }
        Deadline::after(time_limit)
            .bound("the answer to a ping", listener.ping())
            .await?;
    }
    Ok(None)
}
