//! The messages on their way to a stream that is open on another instance.

use std::time::Duration;

use http::StatusCode;
use mcp_axum::Error;
use mcp_axum::store::record::{Format, decode};
use mcp_axum::store::{Record, Write};
use serde::{Deserialize, Serialize};
use tokio::time::Instant;

use crate::json;
use crate::refusal::over_quota;
use crate::session::{Session, Signal};

const POLL: Duration = Duration::from_secs(1);

#[derive(Default, Serialize, Deserialize)]
struct Queue {
    format: Format<1>,
    messages: Vec<String>,
}

fn key(session: &Session) -> String {
    format!("queue:{}", session.name())
}

pub(super) fn full(session: &Session) -> Error {
    let limit = format!("{} bytes", session.server.limits.queue_size);
    over_quota(StatusCode::TOO_MANY_REQUESTS, "queue_size", limit, POLL)
}

/// The queue's record, once it has room.
pub(super) async fn with_room(
    session: &Session,
    patience: Duration,
) -> Result<Option<Record>, Error> {
    let (limit, deadline) = (session.server.limits.queue_size, Instant::now() + patience);
    let mut drained = session.watch(Signal::Drained);
    loop {
        let record = session.server.store().get(&key(session)).await?;
        if record
            .as_ref()
            .is_none_or(|record| record.value.len() < limit)
        {
            return Ok(record);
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
    patience: Duration,
) -> Result<(), Error> {
    if messages.is_empty() {
        return Ok(());
    }
    loop {
        let record = with_room(session, patience).await?;
        // Nothing would take a queue from a session that has ended.
        session.renew().await?;
        let mut queue: Queue = record.as_ref().map(decode).transpose()?.unwrap_or_default();
        queue.messages.extend_from_slice(&messages);
        let (expected, lifetime) = (
            record.map(|record| record.version),
            session.server.limits.idle_time,
        );
        let write = Write::put(key(session), expected, json::text(&queue).into(), lifetime);
        if session.server.store().write(&write).await? {
            session.hint(Signal::Queued).await;
            return Ok(());
        }
    }
}

pub(super) async fn take(session: &Session) -> Result<Vec<String>, Error> {
    let (store, key) = (session.server.store(), key(session));
    while let Some(record) = store.get(&key).await? {
        if store.write(&Write::delete(&key, record.version)).await? {
            if record.value.len() >= session.server.limits.queue_size {
                session.hint(Signal::Drained).await;
            }
            return Ok(decode::<Queue>(&record)?.messages);
        }
    }
    Ok(Vec::new())
}
