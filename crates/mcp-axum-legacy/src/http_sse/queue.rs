//! The messages on their way to a stream that is open on another instance.

use std::time::Duration;

use http::StatusCode;
use mcp_axum::Error;
use mcp_axum::store::record::Format;
use mcp_axum::store::{Change, Row, Table};
use serde::{Deserialize, Serialize};
use tokio::time::Instant;

use crate::refusal::over_quota;
use crate::session::{Session, Signal};

const POLL: Duration = Duration::from_secs(1);

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Queue {
    format: Format<1>,
    messages: Vec<String>,
}

impl Queue {
    fn is_full(&self, session: &Session) -> bool {
        self.messages.iter().map(String::len).sum::<usize>() >= session.server.limits.queue_size
    }
}

/// By the name of the session.
fn queues(session: &Session) -> Table<'_, Queue> {
    session.server.table("queue:")
}

pub(super) fn full(session: &Session) -> Error {
    let limit = format!("{} bytes", session.server.limits.queue_size);
    over_quota(StatusCode::TOO_MANY_REQUESTS, "queue_size", limit, POLL)
}

/// The queue's record, once it has room.
pub(super) async fn with_room(
    session: &Session,
    time_limit: Duration,
) -> Result<Option<Row<Queue>>, Error> {
    let deadline = Instant::now() + time_limit;
    let mut drained = session.watch(Signal::Drained);
    loop {
        let found = queues(session).get(session.name()).await?;
        if found.as_ref().is_none_or(|row| !row.value.is_full(session)) {
            return Ok(found);
        }
        if Instant::now() >= deadline {
            return Err(full(session));
        }
        drained.stale(POLL).await;
    }
}

pub(super) async fn push(
    session: &Session,
    messages: Vec<String>,
    time_limit: Duration,
) -> Result<(), Error> {
    if messages.is_empty() {
        return Ok(());
    }
    let found = with_room(session, time_limit).await?;
    // Nothing would take a queue from a session that has ended.
    session.renew().await?;
    let append = |queue: Option<Queue>| {
        let mut queue = queue.unwrap_or_default();
        queue.messages.extend_from_slice(&messages);
        Ok((Change::Put(queue, session.server.limits.idle_time), ()))
    };
    queues(session)
        .update_from(session.name(), found, append)
        .await?;
    session.hint(Signal::Queued).await;
    Ok(())
}

pub(super) async fn take(session: &Session) -> Result<Vec<String>, Error> {
    let queue = queues(session)
        .remove(session.name())
        .await?
        .unwrap_or_default();
    if queue.is_full(session) {
        session.hint(Signal::Drained).await;
    }
    Ok(queue.messages)
}
