//! `events/stream`.
//!
//! A task reads the log, and the reply's body adds the heartbeats. So a slow database delays no
//! heartbeat, and a reader that has stalled holds no connection of the pool.

use std::sync::Arc;
use std::time::Duration;

use axum::{Extension, Json};
use futures_util::{StreamExt, stream};
use mcp_axum::Error;
use mcp_axum::host::{Backoff, Notification, SubscriptionSlot, warn_repeated};
use mcp_axum::store::record::millis;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep_until, timeout};
use tokio_util::task::AbortOnDropHandle;

use super::EventsRequest;
use crate::log::{Batch, Cursors, LogReader};
use crate::service::EventService;
use crate::subscriber::{Decision, Subscriber};
use crate::telemetry;
use crate::wire::{self, EventsError, Mode};

const SHORTEST_HEARTBEAT: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);
/// The payloads in one write, past which the rest wait for the reader.
const MOST_BYTES: usize = 64 << 10;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct StreamParams {
    heartbeat_ms: Option<f64>,
}

/// Notifications, and the position that a client has reached once it has them.
type Update = (Vec<Notification>, u64);

pub(super) async fn open(
    request: EventsRequest,
    Extension(slot): Extension<SubscriptionSlot>,
    Json(params): Json<Value>,
) -> Result<(), Error> {
    let (subscriber, start) = request.admit(&params, Mode::Push).await?;
    let service = request.service;
    // The operator has chosen the keep-alive to suit its proxies, so no heartbeat is slower.
    let longest = service.host.keep_alive();
    let asked = wire::parse::<StreamParams>(&params)?.heartbeat_ms;
    let asked = asked.map_or(longest, wire::milliseconds);
    let heartbeat = asked.max(SHORTEST_HEARTBEAT).min(longest);
    let reader = StreamTask {
        log_reader: LogReader::new(&service.log, &subscriber.streams, start.position),
        recheck_at: Instant::now() + service.limits.recheck_time,
        cursors: start.cursors.clone(),
        heartbeat,
        subscriber,
        service,
    };
    let active = reader.active(start.truncated);
    let (sender, updates) = mpsc::channel(1);
    let reading = AbortOnDropHandle::new(tokio::spawn(reader.run(sender)));
    let state = (updates, start.cursors, start.position, reading);
    let rest = stream::unfold(state, move |mut state| async move {
        let (updates, cursors, position, _) = &mut state;
        let batch = next_batch(updates, cursors, position, heartbeat).await?;
        Some((batch, state))
    });
    let batches = stream::iter([vec![active]]).chain(rest);
    slot.fill(batches.boxed(), terminated(&EventsError::revoked()));
    Ok(())
}

async fn next_batch(
    updates: &mut mpsc::Receiver<Update>,
    cursors: &Cursors,
    position: &mut u64,
    heartbeat: Duration,
) -> Option<Vec<Notification>> {
    let notifications = timeout(heartbeat, async {
        loop {
            let batch;
            (batch, *position) = updates.recv().await?;
            if !batch.is_empty() {
                return Some(batch);
            }
        }
    });
    notifications.await.unwrap_or_else(|_| {
        let params = json!({"cursor": cursors.at(*position)});
        Some(vec![Notification::new(
            "notifications/events/heartbeat",
            &params,
        )])
    })
}

fn terminated(why: &EventsError) -> Notification {
    let params = json!({"error": why.to_json()});
    Notification::new("notifications/events/terminated", &params)
}

struct StreamTask {
    service: Arc<EventService>,
    subscriber: Subscriber,
    log_reader: LogReader,
    cursors: Cursors,
    heartbeat: Duration,
    recheck_at: Instant,
}

impl StreamTask {
    async fn run(mut self, updates: mpsc::Sender<Update>) {
        let closing = self.service.host.closing().clone();
        let mut backoff = Backoff::up_to(LONGEST_PAUSE);
        let reading = async {
            loop {
                let mut notifications = Vec::new();
                let is_allowed = self.step(&mut notifications).await;
                match &is_allowed {
                    Ok(true) => {}
                    Ok(false) => notifications.push(terminated(&EventsError::revoked())),
                    Err(error) => {
                        warn_repeated("a stream of events is held up; trying again", error);
                        let error = json!({"code": error.code(), "message": error.message()});
                        notifications.push(Notification::new(
                            "notifications/events/error",
                            &json!({"error": error}),
                        ));
                    }
                }
                let sent = updates
                    .send((notifications, self.log_reader.position()))
                    .await;
                match (sent, is_allowed) {
                    (Err(_), _) | (_, Ok(false)) => return,
                    (_, Err(_)) => backoff.wait().await,
                    (_, Ok(true)) => backoff.reset(),
                }
            }
        };
        closing.run_until_cancelled(reading).await;
    }

    /// Waits for the next events or the next access check. Gives `false` if access has ended.
    async fn step(&mut self, notifications: &mut Vec<Notification>) -> Result<bool, Error> {
        if self.recheck_at <= Instant::now() {
            if !self.subscriber.is_allowed().await? {
                return Ok(false);
            }
            self.recheck_at = Instant::now() + self.service.limits.recheck_time;
        }
        tokio::select! {
            biased;
            batch = self.log_reader.peek() => self.add_notifications(batch?, notifications).await?,
            () = sleep_until(self.recheck_at) => {}
        }
        Ok(true)
    }

    async fn add_notifications(
        &mut self,
        batch: Batch,
        notifications: &mut Vec<Notification>,
    ) -> Result<(), Error> {
        if let Some(position) = batch.gap {
            self.log_reader.advance(position);
            notifications.push(self.active(true));
        }
        let (name, mut bytes) = (self.subscriber.name(), 0);
        for entry in batch.entries {
            let decision = self.subscriber.decide(&entry).await?;
            self.log_reader.advance(entry.position);
            match decision {
                Decision::Send => {
                    telemetry::delivered(name, Mode::Push, &entry);
                    let cursor = Some(self.cursors.at(entry.position));
                    let event = wire::occurrence(name, &entry, cursor);
                    notifications.push(Notification::new("notifications/events/event", &event));
                    bytes += entry.data.len();
                }
                Decision::Skip => {}
                Decision::Unreadable => notifications.push(self.active(true)),
            }
            if bytes > MOST_BYTES {
                break;
            }
        }
        Ok(())
    }

    fn active(&self, truncated: bool) -> Notification {
        if truncated {
            telemetry::gap(self.subscriber.name(), Mode::Push);
        }
        let params = json!({
            "cursor": self.cursors.at(self.log_reader.position()),
            "truncated": truncated,
            "heartbeatMs": millis(self.heartbeat),
        });
        Notification::new("notifications/events/active", &params)
    }
}
