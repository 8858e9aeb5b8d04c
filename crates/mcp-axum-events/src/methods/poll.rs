//! `events/poll`.

use axum::Json;
use mcp_axum::Error;
use serde::Deserialize;
use serde_json::{Value, json};

use super::EventsRequest;
use crate::subscriber::Decision;
use crate::telemetry;
use crate::wire::{self, Mode};

/// The entries that one poll looks at.
const PAGE: usize = 100;
/// The payloads in one reply, past which the rest wait for the next.
const MOST_BYTES: usize = 512 << 10;
const NEXT_POLL_MS: u64 = 1000;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct PollParams {
    max_events: Option<f64>,
}

pub(super) async fn poll(
    request: EventsRequest,
    Json(params): Json<Value>,
) -> Result<Json<Value>, Error> {
    let (subscriber, mut start) = request.admit(&params, Mode::Poll).await?;
    let most = match wire::parse::<PollParams>(&params)?.max_events {
        Some(..1.0) => return Err(Error::invalid("`maxEvents` must be at least 1")),
        most => most.map_or(PAGE, |most| most as usize),
    };
    let (name, mut events, mut bytes) = (subscriber.name(), Vec::new(), 0);
    if start.has_more {
        let log = &request.service.log;
        let page = log
            .read(&subscriber.streams, start.position, PAGE + 1)
            .await?;
        start.truncated |= page.dropped > start.position;
        start.position = start.position.max(page.dropped);
        start.has_more = false;
        let kept = page.entries.iter().filter(|it| it.position > page.dropped);
        for (seen, entry) in kept.enumerate() {
            let decision = match subscriber.decide(entry).await {
                // The events before it go out, and the next poll has the error.
                Err(_) if seen > 0 => {
                    start.has_more = true;
                    break;
                }
                decision => decision?,
            };
            match decision {
                _ if seen == PAGE => start.has_more = true,
                Decision::Send if events.len() == most || bytes > MOST_BYTES => {
                    start.has_more = true
                }
                Decision::Send => {
                    telemetry::delivered(name, Mode::Poll, entry);
                    events.push(wire::occurrence(name, entry, None));
                    bytes += entry.data.len();
                }
                Decision::Skip => {}
                Decision::Unreadable => start.truncated = true,
            }
            if start.has_more {
                break;
            }
            start.position = entry.position;
        }
        start.has_more |= page.entries.len() > PAGE;
    }
    if start.truncated {
        telemetry::gap(name, Mode::Poll);
    }
    Ok(Json(json!({
        "events": events,
        "cursor": start.cursors.at(start.position),
        "truncated": start.truncated,
        "hasMore": start.has_more,
        "nextPollMs": NEXT_POLL_MS,
    })))
}
