//! The bus on PostgreSQL. An instance hears it by `LISTEN` where it can, and else by polling.
//!
//! A message is always a notification. While any instance polls, it is a record too.

mod listening;
mod polling;

use std::any::Any;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use mcp_axum::store::{Bus, BusStream, StoreError, StoreFuture, Transaction};

use crate::deadline::Deadline;
use crate::driver::{Driver, Execute};
use crate::pool::Pool;
use crate::query::{Kind, Param, Query, Row};
use crate::transaction::SqlTransaction;

pub(crate) struct Channel {
    name: String,
    /// Takes the channel, the message, and 1 if the sender knows that some instance polls.
    publish: String,
}

/// Channels span the database, so each schema has its own. `name` cuts it to the legal length.
pub(crate) async fn channel(
    pool: &Arc<Pool>,
    deadline: Deadline,
) -> Result<Arc<Channel>, StoreError> {
    let name = "SELECT ('mcp_axum_' || current_schema())::name::text";
    let rows = pool
        .read(deadline, Query::new(name, &[], &[Kind::Text]).once())
        .await?;
    let name = Row::only(rows).and_then(|mut row| row.text(0));
    Ok(Arc::new(Channel {
        name: name.map_err(StoreError::new)?,
        publish: format!(
            "WITH kept AS ({}) SELECT pg_notify($1, $2)::text",
            polling::keep_message(pool.sql.now)
        ),
    }))
}

pub(crate) struct PgBus {
    pool: Arc<Pool>,
    channel: Arc<Channel>,
    /// The driver that the app has named for listening.
    direct: Option<Arc<dyn Driver>>,
    timeout: Duration,
    /// Set once it is known that this instance cannot listen.
    polls: AtomicBool,
    /// Whether the error that no notifications arrive has been logged.
    has_logged_failure: AtomicBool,
}

impl PgBus {
    pub(crate) fn new(
        pool: Arc<Pool>,
        channel: Arc<Channel>,
        direct: Option<Arc<dyn Driver>>,
        timeout: Duration,
    ) -> Self {
        let cannot_listen = pool.has_pooler || pool.driver.listen([""; 2]).is_none();
        Self {
            polls: AtomicBool::new(cannot_listen && direct.is_none()),
            pool,
            channel,
            direct,
            timeout,
            has_logged_failure: AtomicBool::new(false),
        }
    }

    fn params<'a>(&'a self, message: &'a str) -> [Param<'a>; 3] {
        let polls = Param::Int(self.polls.load(Ordering::Relaxed).into());
        [Param::Text(&self.channel.name), Param::Text(message), polls]
    }

    /// Runs a statement that changes something.
    async fn send(&self, query: Query<'_>) -> Result<(), StoreError> {
        let sending = async {
            let mut connection = self.pool.acquire().await?;
            connection.query(query).await?;
            connection.commit().await
        };
        Deadline::after(self.timeout)
            .bound("the bus", sending)
            .await
    }
}

impl Bus for PgBus {
    fn publish<'a>(&'a self, message: &'a str) -> StoreFuture<'a, ()> {
        Box::pin(async move {
            let params = self.params(message);
            self.send(Query::new(&self.channel.publish, &params, &[Kind::Text]))
                .await
        })
    }

    fn publish_in<'a>(
        &'a self,
        transaction: &'a mut dyn Transaction,
        message: &'a str,
    ) -> StoreFuture<'a, bool> {
        Box::pin(async move {
            let ours = (transaction as &mut dyn Any).downcast_mut::<SqlTransaction>();
            let Some(ours) = ours else { return Ok(false) };
            let params = self.params(message);
            let publish = Query::new(&self.channel.publish, &params, &[Kind::Text]);
            ours.run("the bus", publish).await.map(|()| true)
        })
    }

    fn subscribe(&self) -> StoreFuture<'_, BusStream> {
        Box::pin(async move {
            if !self.polls.load(Ordering::Relaxed) {
                if let Some(messages) = self.listen().await? {
                    return Ok(messages);
                }
                tracing::info!("the bus hears no notifications on this pool, so it polls");
                self.polls.store(true, Ordering::Relaxed);
            }
            polling::subscribe(self.pool.clone(), self.timeout).await
        })
    }
}
