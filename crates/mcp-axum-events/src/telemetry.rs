//! The metrics. Every label comes from the library or from an event type's name.

use mcp_axum::store::journal::Entry;
use mcp_axum::store::record::now_ms;
use metrics::{counter, gauge, histogram};

use crate::wire::Mode;

pub(crate) fn emitted(event: &'static str) {
    counter!("mcp.server.events.emitted", "event" => event).increment(1);
}

pub(crate) fn delivered(event: &'static str, mode: Mode, entry: &Entry) {
    let lag = now_ms().saturating_sub(entry.at_ms) as f64 / 1000.0;
    histogram!("mcp.server.events.lag", "event" => event, "mode" => mode.name()).record(lag);
}

pub(crate) fn gap(event: &'static str, mode: Mode) {
    counter!("mcp.server.events.gaps", "event" => event, "mode" => mode.name()).increment(1);
}

pub(crate) fn webhook_failed(reason: &'static str) {
    counter!("mcp.server.webhooks.failures", "reason" => reason).increment(1);
}

pub(crate) fn webhook_suspended() {
    counter!("mcp.server.webhooks.suspensions").increment(1);
}

pub(crate) fn webhooks_running(count: usize) {
    gauge!("mcp.server.webhooks.subscriptions").set(count as f64);
}
