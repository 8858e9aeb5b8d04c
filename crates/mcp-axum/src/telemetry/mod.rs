//! Spans, metrics and the audit event. Every label value comes from the library or the catalogue,
//! never from a caller.

mod meters;
mod observation;
mod refusals;
mod span;
mod stream;
mod trace_context;

pub(crate) use meters::Meters;
use metrics::counter;
pub(crate) use observation::{Ending, Observation, task_ended};
pub use refusals::refuse;
pub(crate) use refusals::{Caller, Unserved};
pub(crate) use stream::StreamObservation;
pub(crate) use trace_context::trace_id;

use crate::config::Spec;

/// Counts a call whose arguments passed their schema only after a repair.
pub(crate) fn repaired(spec: &Spec) {
    if let Some(label) = observation::name_attribute(spec.kind) {
        counter!("mcp.server.arguments.repaired", label => spec.label()).increment(1);
    }
}

/// Counts a connection, or an HTTP/2 stream, that `serve` dropped.
#[cfg(feature = "serve")]
pub(crate) fn timed_out(reason: &'static str) {
    count_refusal(reason);
    tracing::debug!(reason, "client dropped");
}

pub(crate) fn count_refusal(reason: &'static str) {
    counter!("mcp.server.refusals", "reason" => reason).increment(1);
}
