//! The rules of a bus.

use std::collections::HashSet;
use std::future::ready;

use futures_util::StreamExt;

use super::{PATIENCE, in_time};
use crate::store::{Bus, BusStream};
use crate::util::{digest, hex};

/// More than the usual buffers between a bus and its subscriber hold.
const FLOOD: usize = 2100;

/// Checks a bus. It publishes about two thousand messages.
///
/// # Panics
///
/// When the bus breaks a rule, fails, or hangs.
pub async fn check_bus(bus: &dyn Bus) {
    reaches_every_subscriber(bus).await;
    has_no_silent_gap(bus).await;
}

async fn subscribe(bus: &dyn Bus) -> BusStream {
    in_time("`subscribe`", bus.subscribe())
        .await
        .expect("subscribe")
}

async fn publish(bus: &dyn Bus, message: &str) {
    in_time("`publish`", bus.publish(message))
        .await
        .expect("publish");
}

async fn reaches_every_subscriber(bus: &dyn Bus) {
    let streams = [subscribe(bus).await, subscribe(bus).await];
    let messages = ["'; -- \"quoted\" \\ %_".to_owned(), "x".repeat(4096)];
    for message in &messages {
        publish(bus, message).await;
    }
    for stream in streams {
        let ours = stream
            .filter(|message| ready(messages.contains(message)))
            .take(2)
            .collect::<Vec<_>>();
        let mut got = tokio::time::timeout(PATIENCE, ours)
            .await
            .expect("every subscriber gets every message");
        got.sort();
        assert_eq!(got, messages, "messages arrive unchanged");
    }
}

/// A subscriber that falls behind gets every message, or else the end of its stream.
async fn has_no_silent_gap(bus: &dyn Bus) {
    let (mut stream, run) = (subscribe(bus).await, hex::encode(digest::random::<8>()));
    let mut missing: HashSet<_> = (0..FLOOD).map(|n| format!("contract {run} {n}")).collect();
    for message in &missing {
        publish(bus, message).await;
    }
    let catch_up = async {
        while !missing.is_empty()
            && let Some(message) = stream.next().await
        {
            missing.remove(&message);
        }
    };
    let ended = tokio::time::timeout(PATIENCE, catch_up).await;
    ended.expect("a stream that has missed a message ends");
}
