//! Spans, metrics and the audit event. Every label value comes from the library or the catalogue,
//! never from a caller.

mod meters;
mod observation;
mod stream;
mod trace_context;

use axum::response::Response;
pub(crate) use meters::Meters;
use metrics::counter;
pub(crate) use observation::{Ending, Observation, task_ended};
pub(crate) use stream::StreamObservation;

use crate::error::Error;

/// Counts a request that an HTTP layer turned away, and makes its reply. `id` is JSON text.
pub fn refuse(error: &Error, id: Option<&str>) -> Response {
    let reason = error.reason().unwrap_or("other");
    count_refusal(reason);
    tracing::debug!(reason, cause = error.message(), "request refused");
    error.with_status(id)
}

/// Counts a connection, or an HTTP/2 stream, that `serve` dropped.
#[cfg(feature = "serve")]
pub(crate) fn timed_out(reason: &'static str) {
    count_refusal(reason);
    tracing::debug!(reason, "client dropped");
}

fn count_refusal(reason: &'static str) {
    counter!("mcp.server.refusals", "reason" => reason).increment(1);
}
